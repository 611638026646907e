package model

import (
	"slices"
	"time"
)

// Gap is time in which locktop could not look, or was not running.
type Gap struct {
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Reason string    `json:"reason"`
}

// WithGap adds a gap to a list in time order, and joins it to the last if they touch. The list is not changed.
func WithGap(gaps []Gap, gap Gap) []Gap {
	last := len(gaps) - 1
	if last < 0 || gap.From.After(gaps[last].Until) {
		return append(slices.Clip(gaps), gap)
	}
	joined := gaps[last]
	if gap.Until.After(joined.Until) {
		joined.Until = gap.Until
	}
	return append(slices.Clone(gaps[:last]), joined)
}

// Trouble is a kind of incident.
type Trouble string

// The kinds of incident.
const (
	PileUp        Trouble = "pile-up"
	Contended     Trouble = "contention"
	DeadlockBurst Trouble = "deadlocks"
)

// Ending is how an incident ended.
type Ending string

// The endings.
const (
	Ongoing   Ending = "ongoing"
	Released  Ending = "released"
	Subsided  Ending = "subsided"
	Killed    Ending = "killed"
	TimedOut  Ending = "timed out"
	Restarted Ending = "restarted"
	// NotSeen means that a gap begins where it was last seen.
	NotSeen Ending = "not seen"
)

// Incident is a pile-up, a spell of chronic contention or a burst of deadlocks.
type Incident struct {
	Trouble     Trouble
	From, Until time.Time
	MostWaiters int
	// Waited adds up everyone's waiting, and Longest is the longest wait, in seconds.
	Waited, Longest     float64
	Timeouts, Deadlocks int64
	Ending              Ending
	// Peak is a pile-up's last reading with the most waiters.
	Peak *Snapshot
	// Blame is for a spell of contention.
	Blame Blame

	tally Tally
}

// Chronicle finds the incidents among readings that it is given in order.
type Chronicle struct {
	Limits Limits
	// Kills are those that were made while it was being recorded.
	Kills []Kill
	// Found is called as each incident ends.
	Found func(Incident)

	recent []Mark
	open   map[Trouble]*Incident
}

// RecentWindow is how far back a condition looks.
const RecentWindow = 3 * time.Second

// lull is how long each kind of incident may pause and still be one.
var lull = map[Trouble]time.Duration{PileUp: 0, Contended: 10 * time.Second, DeadlockBurst: time.Minute}

var troubles = []Trouble{PileUp, Contended, DeadlockBurst}

// Add takes the next reading. The snapshot may be nil if its mark has neither waiters nor samples.
func (c *Chronicle) Add(mark Mark, s *Snapshot) {
	before := mark
	if len(c.recent) > 0 {
		before = c.recent[len(c.recent)-1]
	}
	c.recent = Recent(append(c.recent, mark), RecentWindow)
	step := []Mark{before, mark}
	growth, condition := Grow(step), Quiet
	if s != nil {
		condition = s.Condition(Contend(c.recent), c.Limits)
	} else if growth.RowWaits.Amount > 0 { // only the counters have seen them
		condition = new(Snapshot).Condition(Contend(c.recent), c.Limits)
	}
	active := map[Trouble]bool{PileUp: condition == Blocked || condition == Draining, Contended: condition == Chronic, DeadlockBurst: growth.Deadlocks.Amount > 0}
	for _, trouble := range troubles {
		if open := c.open[trouble]; open != nil {
			if ending := c.ending(open, before, mark, active[trouble]); ending != Ongoing {
				c.end(open, ending)
			}
		}
		if active[trouble] {
			c.extend(trouble, step, growth, s)
		}
	}
}

func (c *Chronicle) extend(trouble Trouble, step []Mark, growth Growth, s *Snapshot) {
	before, mark := step[0], step[1]
	if c.open == nil {
		c.open = map[Trouble]*Incident{}
	}
	if c.open[trouble] == nil {
		c.open[trouble] = &Incident{Trouble: trouble, From: mark.At}
	}
	i := c.open[trouble]
	i.Until, i.Waited = mark.At, i.Waited+Contend(step).Waited()
	i.Timeouts, i.Deadlocks = i.Timeouts+growth.Timeouts.Amount, i.Deadlocks+growth.Deadlocks.Amount
	if trouble == PileUp && (i.Peak == nil || mark.Waiters >= i.MostWaiters) {
		i.Peak = s
	}
	if i.MostWaiters = max(i.MostWaiters, mark.Waiters); s == nil {
		return
	}
	for _, w := range s.Waits {
		i.Longest = max(i.Longest, w.Seconds)
	}
	if trouble == Contended {
		i.tally.Add(s.SamplesSince(before), s.GaveUp)
	}
}

func (c *Chronicle) ending(i *Incident, before, mark Mark, active bool) Ending {
	killed := slices.ContainsFunc(c.Kills, func(k Kill) bool { return k.Outcome != Refused && !k.At.Before(i.From) && !k.At.After(mark.At) })
	timeouts := Grow([]Mark{before, mark}).Timeouts.Amount
	switch {
	case !mark.Run.Same(before.Run):
		return Restarted
	case mark.At.Sub(before.At).Seconds() > longestStep, mark.Blind && !active && i.Trouble != DeadlockBurst:
		return NotSeen
	case active || mark.At.Sub(i.Until) <= lull[i.Trouble]:
		return Ongoing
	case i.Trouble != PileUp:
		return Subsided
	case killed:
		return Killed
	case timeouts > 0 && timeouts >= int64(before.Waiters):
		i.Timeouts += timeouts
		return TimedOut
	}
	return Released
}

func (c *Chronicle) end(i *Incident, ending Ending) {
	delete(c.open, i.Trouble)
	i.Ending, i.Blame, i.tally = ending, i.tally.Blame(0), Tally{}
	const fewestDeadlocks, shortestSpell = 3, 2 * time.Second
	switch {
	case i.Trouble == PileUp && i.Longest < stuckSeconds && i.MostWaiters <= c.Limits.MostWaiters(i.Peak.Server.Flavor):
	case i.Trouble == Contended && i.Until.Sub(i.From) < shortestSpell:
	case i.Trouble == DeadlockBurst && i.Deadlocks < fewestDeadlocks:
	default:
		c.Found(*i)
	}
}

// Close reports the incidents that have not been seen to end.
func (c *Chronicle) Close() {
	for _, trouble := range troubles {
		if open := c.open[trouble]; open != nil {
			c.end(open, Ongoing)
		}
	}
}

// Continues reports whether an incident that begins then is the rest of one that was ongoing until before.
func (t Trouble) Continues(until, from time.Time) bool {
	return from.Sub(until) <= max(lull[t], 10*time.Second)
}
