package model

import (
	"slices"
	"time"
)

// Counters are cumulative within a Run. A counter that the server lacks is nil.
type Counters struct {
	RowWaits *int64 `json:"row_waits,omitempty"`
	// RowWaitMS grows only when a wait ends, so it is flat in a total stall.
	RowWaitMS *int64 `json:"row_wait_ms,omitempty"`
	Timeouts  *int64 `json:"timeouts,omitempty"`
	Deadlocks *int64 `json:"deadlocks,omitempty"`
	// DeadlockErrors counts each error 1213, InnoDB's or not.
	DeadlockErrors *int64 `json:"deadlock_errors,omitempty"`
	// Conflicts counts TiDB's write conflicts.
	Conflicts *int64 `json:"conflicts,omitempty"`
	// Waiting is a gauge: the row lock waits in progress.
	Waiting *int64 `json:"waiting,omitempty"`
	// PurgeBacklog is a gauge: the history list length, which an old transaction keeps from shrinking.
	PurgeBacklog *int64 `json:"purge_backlog,omitempty"`
	// Scope says what is counted, where that is not InnoDB's usual meaning.
	Scope Reason `json:"scope,omitzero"`
}

// OtherDeadlocks is how many deadlocks among metadata locks so many errors stand for. The server raises two for each.
// The two counters are read a moment apart, so a small part is none.
func OtherDeadlocks(errors, innoDB int64) int64 {
	if others := errors - innoDB; others > innoDB/10+min(innoDB, 1) {
		return (others + 1) / 2
	}
	return 0
}

// Mark is the little that a timeline keeps of each reading.
type Mark struct {
	// Seq numbers a timeline's readings from 0.
	Seq      int       `json:"-"`
	At       time.Time `json:"at"`
	Waiters  int       `json:"waiters"`
	Blind    bool      `json:"blind,omitempty"`
	Run      Run       `json:"run"`
	Counters Counters  `json:"counters"`
	Sampled  *Sampled  `json:"sampled,omitempty"`
	Stuck    bool      `json:"stuck,omitempty"`
	// Worst is the hold with the most waiters, and their count.
	Worst HoldShare `json:"worst,omitzero"`
	// Uncounted adds up the ages of the waits for rows, which InnoDB counts only as each ends.
	Uncounted float64 `json:"uncounted,omitempty"`
}

// Mark sums up the snapshot for a timeline.
func (s *Snapshot) Mark() Mark {
	m := Mark{At: s.TakenAt, Waiters: len(s.Waits), Blind: s.Coverage == Absent, Run: s.Server.Run, Counters: s.Counters}
	m.Sampled, m.Worst, m.Stuck = s.sampled(), s.WorstHold(), s.Stuck()
	for i := range s.Waits {
		if w := &s.Waits[i]; w.Lock.Kind == KindRow {
			m.Uncounted += w.Age.About()
		}
	}
	return m
}

// Delta is how much a counter grew, over the Seconds in which that is known.
type Delta struct {
	Amount  int64
	Seconds float64
}

// Known reports whether the counter could be compared at all.
func (d Delta) Known() bool { return d.Seconds > 0 }

// Rate is the growth per second, or 0 when it is not known.
func (d Delta) Rate() float64 {
	if !d.Known() {
		return 0
	}
	return float64(d.Amount) / d.Seconds
}

func (d *Delta) add(before, after *int64, seconds float64) {
	if before != nil && after != nil && *after >= *before {
		d.Amount += *after - *before
		d.Seconds += seconds
	}
}

// Growth is the change of every counter over some readings.
type Growth struct {
	RowWaits, RowWaitMS, Timeouts, Deadlocks, Conflicts Delta
	DeadlockErrors                                      Delta
	// Ended counts the waits that ended, which are those that RowWaitMS covers.
	Ended int64
}

// Grow sums the change between neighbouring marks. A step across a restart or
// a counter reset is left out, so it shows as neither a dip nor a spike.
func Grow(marks []Mark) Growth {
	var g Growth
	for i := 1; i < len(marks); i++ {
		seconds := marks[i].At.Sub(marks[i-1].At).Seconds()
		if seconds <= 0 || !marks[i].Run.Same(marks[i-1].Run) {
			continue
		}
		a, b, started := marks[i-1].Counters, marks[i].Counters, g.RowWaits.Amount
		g.RowWaits.add(a.RowWaits, b.RowWaits, seconds)
		g.RowWaitMS.add(a.RowWaitMS, b.RowWaitMS, seconds)
		g.Timeouts.add(a.Timeouts, b.Timeouts, seconds)
		g.Deadlocks.add(a.Deadlocks, b.Deadlocks, seconds)
		g.DeadlockErrors.add(a.DeadlockErrors, b.DeadlockErrors, seconds)
		g.Conflicts.add(a.Conflicts, b.Conflicts, seconds)
		if a.Waiting != nil && b.Waiting != nil {
			g.Ended += max(0, g.RowWaits.Amount-started+*a.Waiting-*b.Waiting)
		}
	}
	return g
}

// MetadataDeadlocks are those that InnoDB did not count.
func (g Growth) MetadataDeadlocks() Delta {
	return Delta{Amount: OtherDeadlocks(g.DeadlockErrors.Amount, g.Deadlocks.Amount), Seconds: g.DeadlockErrors.Seconds}
}

// AverageWaitMS is the mean length of the waits that ended, if any did.
func (g Growth) AverageWaitMS() (float64, bool) {
	if g.Ended == 0 || !g.RowWaitMS.Known() {
		return 0, false
	}
	return float64(g.RowWaitMS.Amount) / float64(g.Ended), true
}

// Add takes in the growth over later readings.
func (g *Growth) Add(more Growth) {
	for _, pair := range [][2]*Delta{
		{&g.RowWaits, &more.RowWaits}, {&g.RowWaitMS, &more.RowWaitMS}, {&g.Timeouts, &more.Timeouts},
		{&g.Deadlocks, &more.Deadlocks}, {&g.Conflicts, &more.Conflicts}, {&g.DeadlockErrors, &more.DeadlockErrors},
	} {
		pair[0].Amount += pair[1].Amount
		pair[0].Seconds += pair[1].Seconds
	}
	g.Ended += more.Ended
}

// MarksUntil counts the marks taken by then.
func MarksUntil(marks []Mark, then time.Time) int {
	n, _ := slices.BinarySearchFunc(marks, then.Add(1), func(m Mark, t time.Time) int { return m.At.Compare(t) })
	return n
}

// MostWaiters is the most that the reading, or a sample that came with it, saw waiting.
func (m Mark) MostWaiters() int {
	if m.Sampled == nil {
		return m.Waiters
	}
	return max(m.Waiters, m.Sampled.Most)
}
