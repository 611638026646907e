package words

import "testing"

func TestSecondsNeverStepBack(t *testing.T) {
	for seconds, want := range map[float64]string{0.45: "450ms", 0.9996: "1s", 1: "1.0s", 9.94: "9.9s", 9.96: "10s", 10: "10s", 48.9: "48s"} {
		if got := Seconds(seconds); got != want {
			t.Errorf("%v seconds read %s, want %s", seconds, got, want)
		}
	}
}
