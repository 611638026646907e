package model

import (
	"testing"
	"time"
)

func mark(second, started, waits, waitMS, waiting int64) Mark {
	return Mark{At: time.Unix(second, 0), Run: Run{"a", started}, Counters: Counters{RowWaits: &waits, RowWaitMS: &waitMS, Waiting: &waiting}}
}

func TestGrow(t *testing.T) {
	g := Grow([]Mark{mark(0, 0, 100, 1000, 5), mark(2, 1, 110, 1600, 3)})
	if average, _ := g.AverageWaitMS(); g.RowWaits.Rate() != 5 || g.RowWaitMS.Rate() != 300 || average != 50 {
		t.Errorf("%+v, average %v", g, average)
	}
	if g.Deadlocks.Known() {
		t.Error("a counter that the server lacks reads as known")
	}
	for name, after := range map[string]Mark{"reset": mark(1, 0, 3, 10, 5), "restart with a higher count": mark(1, 50, 9000, 90000, 0)} {
		if g := Grow([]Mark{mark(0, 0, 100, 1000, 5), after}); g.RowWaits.Known() || g.RowWaitMS.Amount != 0 {
			t.Errorf("%s: %+v", name, g)
		}
	}
	if _, known := Grow([]Mark{mark(0, 0, 100, 1000, 5), mark(1, 0, 120, 1000, 25)}).AverageWaitMS(); known {
		t.Error("in a stall no wait has ended, so there is no average")
	}
}

func TestMissedDeadlocks(t *testing.T) {
	marks := []Mark{{At: time.Unix(0, 0), Counters: Counters{Deadlocks: new(int64(10))}}, {At: time.Unix(1, 0), Counters: Counters{Deadlocks: new(int64(14))}}}
	// The first was already there at the first reading.
	j := Journal{Deadlocks: []DeadlockGroup{{Seen: []time.Time{marks[0].At, marks[1].At}}}}
	if missed := j.Missed(marks); missed != 3 {
		t.Errorf("missed %d, want 3", missed)
	}
}
