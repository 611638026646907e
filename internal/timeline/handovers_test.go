package timeline

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"locktop/internal/diagnose"
	"locktop/model"
)

func TestAHoldWithNoTimerIsTimedByItsHandovers(t *testing.T) {
	const (
		update, other = "UPDATE stock SET qty = ?", "DELETE FROM stock"
		handover      = 1.0 / 3000
	)
	// Each case changes forty samples of one statement that queues behind itself.
	for name, c := range map[string]struct {
		change func(i int, s *model.Sample)
		want   float64
	}{
		"alone":                       {func(int, *model.Sample) {}, handover},
		"two clients that take turns": {func(i int, s *model.Sample) { s.Charges[0].Root = fmt.Sprint(i / 2 % 2) }, handover},
		"a waiter with no root in each sample": {func(_ int, s *model.Sample) {
			s.Charges = append(s.Charges, model.Charge{Waiters: 1, Waiter: update, Row: true, Hold: model.Hold{Lock: s.Charges[0].Hold.Lock}})
		}, handover},
		"some samples with no root":       {func(i int, s *model.Sample) { loseRoot(s, i < 16, update) }, handover},
		"readings without InnoDB's count": {func(i int, s *model.Sample) { s.RowWaits = []*int64{nil, s.RowWaits}[i%2] }, handover},
		"slow holds, each seen to end": {func(i int, s *model.Sample) {
			s.Charges[0].Root, s.RowWaits = fmt.Sprint(i/4), new(int64(max(0, 1-i%4)))
		}, 0.4},

		"another row with no root": {func(_ int, s *model.Sample) {
			s.Charges = append(s.Charges, model.Charge{Waiters: 1, Waiter: update, Row: true, Hold: model.Hold{Lock: model.Lock{Kind: model.KindRow, Key: "id=2"}}})
		}, 0},
		"most samples with no root":      {func(i int, s *model.Sample) { loseRoot(s, i < 28, update) }, 0},
		"another statement with no root": {func(i int, s *model.Sample) { loseRoot(s, i < 16, other) }, 0},
		// They may all get through at one handover.
		"other statements behind it": {func(_ int, s *model.Sample) { s.Charges[0].Waiter = other }, 0},
		"one of two blockers":        {func(i int, s *model.Sample) { s.Charges[0].Hold.Statement = []model.SQL{update, other}[i%2] }, 0},
		"a holder that stays":        {func(_ int, s *model.Sample) { s.Charges[0].Root = "1" }, 0},
		"two holders that stay": {func(_ int, s *model.Sample) {
			s.Charges = append(s.Charges, s.Charges[0])
			s.Charges[0].Root, s.Charges[1].Root = "1", "2"
		}, 0},
		"far more waits than slow handovers": {func(i int, s *model.Sample) { s.Charges[0].Root = fmt.Sprint(i / 4) }, 0},
	} {
		var tally Tally
		for i := range 40 {
			reading := queue(fmt.Sprint(i), update, 10, "")
			reading.Sessions[0].Holds[0].Held, reading.Sessions[0].Idle = model.Clocked(0), false
			sample := diagnose.SampleOf(reading, 0.1)
			sample.RowWaits, sample.Charges[0].Waiter = new(int64(300)), update
			c.change(i, &sample)
			tally.Add([]model.Sample{sample}, nil)
		}
		b := slices.DeleteFunc(tally.Blame(0).Blockers, func(b Blocker) bool { return b.Uncharged })[0]
		if isHot := b.Cause().Code == "hot-row"; math.Abs(b.Typical-c.want) > 1e-9 || b.AtLeast || isHot != (c.want == handover) {
			t.Errorf("%s: the hold is %v (at least: %v), and the cause %s", name, b.Typical, b.AtLeast, b.Cause().Code)
		}
	}
}

// InnoDB counts a wait when it begins, so only in a steady queue are there as many waits as handovers.
func TestSlowHoldsAreTimedWhateverTheQueueDoes(t *testing.T) {
	const update = "UPDATE stock SET qty = ?"
	// Each case is counted in samples of 0.1 s.
	for name, c := range map[string]struct {
		hold, waitedFor, betweenWaits, onOneRow int
		want                                    float64
	}{
		"a steady queue":                {4, 4, 4, 400, 0.4},
		"a queue that drains":           {4, 4, 20, 400, 0.4},
		"a queue that grows":            {5, 5, 3, 400, 0.5},
		"a short queue on each new row": {4, 4, 4, 8, 0.4},
		"holds of one sample":           {1, 1, 1, 400, 0.1},
		// Any number of handovers could lie between two samples.
		"a quick queue that drains": {1, 1, 20, 400, 0},
		// These show how long the waits are, and not the holds.
		"a waiter at the end of each hold": {20, 5, 20, 400, 0},
		"a waiter at the very end":         {20, 1, 20, 400, 0},
		"the same on each new row":         {20, 1, 20, 40, 0},
	} {
		var tally Tally
		for i := range 400 {
			reading := queue(fmt.Sprint(i/c.hold), update, 1, "")
			reading.Sessions[0].Holds[0].Held, reading.Sessions[0].Idle = model.Clocked(0), false
			sample := diagnose.SampleOf(reading, 0.1)
			sample.RowWaits, sample.Charges[0].Waiter = new(int64(max(0, 1-i%c.betweenWaits))), update
			sample.Charges[0].Hold.Lock.Key = fmt.Sprint("id=", i/c.onOneRow)
			if i%c.hold < c.hold-c.waitedFor {
				sample.Charges = nil
			}
			tally.Add([]model.Sample{sample}, nil)
		}
		if b := tally.Blame(0).Blockers[0]; math.Abs(b.Typical-c.want) > 1e-9 || b.AtLeast {
			t.Errorf("%s: the hold is %v (at least: %v)", name, b.Typical, b.AtLeast)
		}
	}
}

// Waits that only lengthen the queue are no handovers, and a backlog is served without new waits.
func TestWaitsStandInForHandoversOnlyWhileTheQueueKeepsItsLength(t *testing.T) {
	const update = "UPDATE stock SET qty = ?"
	// Arrivals and handovers are for each of 100 samples of 0.1 s.
	for name, c := range map[string]struct{ backlog, arrivals, handovers, want float64 }{
		"steady":       {20, 5, 5, 0.02},
		"grows slowly": {20, 10, 9.5, 0.01},
		"grows":        {1, 1, 0.5, 0},
		"drains":       {320, 2, 5, 0},
	} {
		var tally Tally
		for i := range 100 {
			reading := queue(fmt.Sprint(int(float64(i)*c.handovers)), update, 1, "")
			reading.Sessions[0].Holds[0].Held, reading.Sessions[0].Idle = model.Clocked(0), false
			sample := diagnose.SampleOf(reading, 0.1)
			sample.RowWaits, sample.Charges[0].Waiter = new(int64(c.arrivals)), update
			sample.Charges[0].Waiters = math.Ceil(c.backlog + float64(i)*(c.arrivals-c.handovers))
			tally.Add([]model.Sample{sample}, nil)
		}
		if b := tally.Blame(0).Blockers[0]; math.Abs(b.Typical-c.want) > 1e-9 {
			t.Errorf("%s: the hold is %v", name, b.Typical)
		}
	}
}

func loseRoot(s *model.Sample, lost bool, waiter model.SQL) {
	if lost {
		s.Charges = []model.Charge{{Waiters: 10, Waiter: waiter, Row: true, Hold: model.Hold{Lock: s.Charges[0].Hold.Lock}}}
	}
}

func TestTheHoldOfAHolderThatStaysIsALowerBound(t *testing.T) {
	var tally Tally
	for i := range 10 {
		s := queue("1", "UPDATE stock SET qty = 1", 3*(i+1), "")
		s.Sessions[0].Holds[0].Held = model.AtLeast(0.5 + float64(i)/10)
		sample := diagnose.SampleOf(s, 0.1)
		sample.RowWaits = new(int64(3))
		tally.Add([]model.Sample{sample}, nil)
	}
	if b := tally.Blame(0).Blockers[0]; !b.AtLeast {
		t.Errorf("its hold of %v s is given as measured", b.Typical)
	}
}

func TestAHoldSeenToOutlastItsHandoversIsALowerBound(t *testing.T) {
	var tally Tally
	for i := range 10 {
		s := queue(fmt.Sprint(i), "UPDATE stock SET qty = 1", 3, "")
		s.Sessions[0].Holds[0].Held.Max = 0
		sample := diagnose.SampleOf(s, 0.2)
		sample.RowWaits = new(int64(600))
		tally.Add([]model.Sample{sample}, nil)
	}
	if b := tally.Blame(0).Blockers[0]; !b.AtLeast {
		t.Errorf("its hold of %v s is given as measured", b.Typical)
	}
}
