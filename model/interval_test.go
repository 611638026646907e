package model

import (
	"encoding/json"
	"testing"
)

func TestAnAgeAfterAStepOfTheClockIsNotKnown(t *testing.T) {
	for _, figure := range []float64{-6, 9223372036854, 18446744073709551610} {
		if age := Clocked(figure); age.Known() {
			t.Errorf("%v reads as %v", figure, age)
		}
	}
}

func TestAnIntervalIsStoredWhole(t *testing.T) {
	for _, want := range []Interval{Clocked(0), Clocked(7), Exactly(0), Exactly(7), Exactly(0.25), AtLeast(3), Between(0.02, 0.11)} {
		var got Interval
		text, err := json.Marshal(want)
		if err != nil || json.Unmarshal(text, &got) != nil || got != want {
			t.Errorf("%v comes back from %s as %v", want, text, got)
		}
	}
}
