package timeline

import (
	"cmp"
	"slices"
	"time"

	"locktop/model"
)

// Contention is the time that was lost to locks over some readings.
type Contention struct {
	// Seconds is the time that was watched. It is 0 for a single reading.
	Seconds float64
	// Waits counts those that began.
	Waits int64
	// Waiters is how many wait in the last reading.
	Waiters int

	// These are seconds of waiting: for rows by the samples and by InnoDB's counter, and for other locks.
	sampled, counted, other float64
	// worst is the hold that has cost the most of that, and latest the one that was the worst in the last step.
	worst, latest model.HoldShare
	// stalled is the part that fell beside a reading in which a queue stood still.
	stalled float64
}

// longestStep is the longest time between two readings that still counts as watched.
const longestStep = 90.0

// Contend adds up the waiting between neighbouring marks.
func Contend(marks []model.Mark) Contention {
	var c Contention
	for i, mark := range marks {
		if c.Waiters = mark.Waiters; i == 0 {
			continue
		}
		seconds := mark.At.Sub(marks[i-1].At).Seconds()
		if seconds <= 0 || seconds > longestStep || !mark.Run.Same(marks[i-1].Run) {
			continue
		}
		before := marks[i-1]
		growth, seen := model.Grow(marks[i-1:i+1]), waitedBetween(before, mark, seconds)
		step := Contention{Seconds: seconds, Waits: growth.RowWaits.Amount + int64(seen.Began), Waiters: mark.Waiters, sampled: seen.Row, other: seen.Other}
		// The counter gets a long wait's whole length at its end, most of which belongs to earlier steps.
		if step.counted = float64(growth.RowWaitMS.Amount) / 1000; before.Waiters > 0 {
			step.counted = min(max(step.counted-before.Uncounted, 0), seconds*float64(growth.RowWaits.Amount))
		}
		// Where nothing looked in between, all of that may have been one stall.
		if step.latest = seen.Worst; mark.Sampled == nil {
			step.latest.Amount += step.Unsampled()
		}
		if step.worst = step.latest; before.Stuck || mark.Stuck {
			step.stalled = step.Waited()
		}
		c.Add(step)
	}
	return c
}

// waitedBetween is what the later mark's samples saw. Without any, each mark's waiters stand for half of the time.
func waitedBetween(before, after model.Mark, seconds float64) (seen model.Sampled) {
	if after.Sampled != nil {
		return *after.Sampled
	}
	for _, m := range []model.Mark{before, after} {
		forRows := m.Waiters
		if m.Counters.Waiting != nil {
			forRows = min(forRows, int(*m.Counters.Waiting))
		}
		seen.Row, seen.Other = seen.Row+float64(forRows)*seconds/2, seen.Other+float64(m.Waiters-forRows)*seconds/2
		if worst := (model.HoldShare{Hold: m.Worst.Hold, Amount: m.Worst.Amount * seconds / 2}); worst.Hold == seen.Worst.Hold {
			seen.Worst.Amount += worst.Amount
		} else if worst.Amount > seen.Worst.Amount {
			seen.Worst = worst
		}
	}
	return seen
}

// Add takes in the contention of later readings.
func (c *Contention) Add(more Contention) {
	c.Seconds, c.Waits, c.Waiters = c.Seconds+more.Seconds, c.Waits+more.Waits, more.Waiters
	c.sampled, c.counted, c.other = c.sampled+more.sampled, c.counted+more.counted, c.other+more.other
	c.stalled += more.stalled
	if more.latest.Hold != 0 && more.latest.Hold == c.latest.Hold {
		c.latest.Amount += more.latest.Amount
	} else if more.latest.Amount > 0 {
		c.latest = more.latest
	}
	holds := []model.HoldShare{c.worst, more.worst, c.latest}
	c.worst = slices.MaxFunc(holds, func(a, b model.HoldShare) int { return cmp.Compare(a.Amount, b.Amount) })
}

// Unsampled is the waiting that only InnoDB's counter shows. Samples miss a wait
// that ends while they are being read, but a small difference is only chance.
func (c Contention) Unsampled() float64 {
	if c.counted > c.sampled*1.25 {
		return c.counted - c.sampled
	}
	return 0
}

// Waited adds up everyone's waiting, in seconds.
func (c Contention) Waited() float64 { return c.sampled + c.other + c.Unsampled() }

// WaitedForRows is the part of Waited that was inside InnoDB. Unlike InnoDB's counter, it has the waits that have not ended.
func (c Contention) WaitedForRows() float64 { return max(c.sampled, c.counted) }

// Rate is the seconds of waiting a second. In a single reading, each waiter loses one.
func (c Contention) Rate() float64 {
	if c.Seconds == 0 {
		return float64(c.Waiters)
	}
	return c.Waited() / c.Seconds
}

// Condition is what is wrong with a server, if anything.
type Condition int

// The conditions, from the best.
const (
	Quiet Condition = iota
	// Brief is a few short waits, such as any busy server has.
	Brief
	// Stalled is the pause after a stall: it has only just ended, or its holder is still there.
	Stalled
	// Unseen means that locktop could not look.
	Unseen
	// Chronic is much time lost to waits that come and go.
	Chronic
	// Blocked is waiters who stay behind their roots.
	Blocked
	// Draining is the backlog of a pile-up whose lock is changing hands again. It is no worse than Blocked.
	Draining
)

// ConditionOf judges the reading, with the contention of the last few seconds.
func ConditionOf(s *model.Snapshot, recent Contention, limits model.Limits) Condition {
	costly := recent.Seconds > 0 && recent.Rate() >= limits.WaitingWarning
	comeAndGo := recent.Waits > int64(len(s.Waits))
	// One hold is one stall, however many came and went behind it.
	spread := costly && (recent.Waited()-max(recent.worst.Amount, recent.stalled))/recent.Seconds >= limits.WaitingWarning
	many := len(s.Waits) > limits.MostWaiters(s.Server.Flavor) || len(s.Waits) > 0 && s.Coverage == model.Partial
	slow := slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return w.Age.About() >= model.StuckSeconds && s.QueueOf(&w).Handovers > 1 })
	moving := len(s.Waits) > 0 && s.AllMoving()
	switch {
	case s.Stuck():
		return Blocked
	case s.Backlog() != nil:
		return Draining
	case spread && comeAndGo, moving && (spread || many || slow && costly):
		return Chronic
	case many, costly && len(s.Waits) > 0 && !moving:
		return Blocked
	case len(s.Waits) == 0 && s.Coverage != model.Whole:
		return Unseen
	case s.Stall != nil && (s.Stall.HolderStays || costly):
		return Stalled
	case len(s.Waits) > 0, comeAndGo:
		return Brief
	}
	return Quiet
}

// Recent is the marks of the last so many seconds, and always the last two.
func Recent(marks []model.Mark, window time.Duration) []model.Mark {
	if len(marks) <= 2 {
		return marks
	}
	start := model.MarksUntil(marks, marks[len(marks)-1].At.Add(-window-window/20))
	return marks[min(start, len(marks)-2):]
}
