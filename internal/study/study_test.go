package study

import (
	"fmt"
	"os"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/model"
)

// night is three hours with a reading every ten seconds. It has a pile-up across the first hour's end,
// a spell of contention, a burst of deadlocks, and half an hour in which the recorder did not run.
func night(t *testing.T) []recording.Segment {
	f := &recording.Folder{Dir: t.TempDir(), Keep: 24 * time.Hour, MaxSize: 1 << 30}
	labtest.Check(t, f.Open())
	var waits, waitedMS, deadlocks int64
	for second := 0; second < 3*3600; second += 10 {
		during := func(from, until int) bool { return second >= from && second < until }
		s := sample.Reading(second, 0)
		switch {
		case during(3550, 3650):
			s = sample.Reading(second, 20)
		case during(5000, 5100):
			waits, waitedMS = waits+300, waitedMS+30_000
		case during(6000, 6050):
			deadlocks++
		case second == 8000:
			labtest.Check(t, f.Close())
			labtest.Check(t, f.Open())
			second += 1800
			continue
		}
		s.Counters.RowWaits, s.Counters.RowWaitMS, s.Counters.Deadlocks = new(waits), new(waitedMS), new(deadlocks)
		labtest.Check(t, f.Add(recording.Entry{Mark: new(s.Mark()), Reading: s}))
	}
	labtest.Check(t, f.Close())
	segments, err := recording.Segments(f.Dir)
	labtest.Check(t, err)
	return segments
}

func listed(t *testing.T, segments []recording.Segment) (text string) {
	list, err := ListOf(t.Context(), segments, model.DefaultLimits())
	labtest.Check(t, err)
	at := func(then time.Time) int { return int(then.Sub(sample.Start).Seconds()) }
	for _, i := range list.Incidents {
		text += fmt.Sprintf("%d %s %d-%d %s\n", i.Number, i.Trouble, at(i.From), at(i.Until), i.Ending)
	}
	for _, gap := range list.Gaps {
		text += fmt.Sprintf("%d-%d %s\n", at(gap.From), at(gap.Until), gap.Reason)
	}
	return text
}

func TestANightIsListedWithOrWithoutItsIndex(t *testing.T) {
	const want = "1 pile-up 3550-3640 released\n2 contention 5000-5090 subsided\n3 deadlocks 6000-6040 subsided\n7990-9810 the recorder was not running\n"
	segments := night(t)
	for _, spoil := range []func(index string) error{
		func(string) error { return nil },
		func(index string) error { return os.WriteFile(index, []byte("{"), 0o600) },
		func(index string) error { return os.WriteFile(index, []byte("{}"), 0o600) },
		os.Remove,
	} {
		if got := listed(t, segments); got != want {
			t.Fatalf("got\n%swant\n%s", got, want)
		}
		labtest.Check(t, spoil(segments[0].Path+recording.IndexSuffix))
	}
}
