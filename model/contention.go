package model

import (
	"cmp"
	"slices"
	"time"
)

// Sampled sums up the samples that came with a reading.
type Sampled struct {
	// Row and Other are seconds of waiting, inside InnoDB and above it.
	Row   float64 `json:"row,omitempty"`
	Other float64 `json:"other,omitempty"`
	Began int     `json:"began,omitempty"`
}

func (s *Snapshot) sampled() *Sampled {
	if len(s.Samples) == 0 {
		return nil
	}
	sum := &Sampled{}
	for _, sample := range s.Samples {
		sum.Began += sample.Began
		for _, c := range sample.Charges {
			if c.Row {
				sum.Row += c.Waiters * sample.Seconds
			} else {
				sum.Other += c.Waiters * sample.Seconds
			}
		}
	}
	return sum
}

// Contention is the time that was lost to locks over some readings.
type Contention struct {
	// Seconds is the time that was watched. It is 0 for a single reading.
	Seconds float64
	// Waits counts those that began, and Waited adds up everyone's waiting.
	Waits  int64
	Waited float64
	// Unsampled is the part of Waited that only InnoDB's counter shows.
	Unsampled float64
	// Waiters is how many wait in the last reading.
	Waiters int
}

// longestStep is the longest time between two readings that still counts as watched.
const longestStep = 90.0

// Contend adds up the waiting between neighbouring marks.
func Contend(marks []Mark) Contention {
	var c Contention
	var sampled, counted float64
	for i, mark := range marks {
		if c.Waiters = mark.Waiters; i == 0 {
			continue
		}
		seconds := mark.At.Sub(marks[i-1].At).Seconds()
		if seconds <= 0 || seconds > longestStep || !mark.Run.Same(marks[i-1].Run) {
			continue
		}
		step, seen := Grow(marks[i-1:i+1]), cmp.Or(mark.Sampled, &Sampled{Row: float64(mark.Waiters) * seconds})
		c.Seconds += seconds
		c.Waits += step.RowWaits.Amount + int64(seen.Began)
		c.Waited += seen.Other
		sampled += seen.Row
		// The counter gets a long wait's whole length at its end, most of which was sampled in earlier steps.
		brief := float64(step.RowWaitMS.Amount) / 1000
		if marks[i-1].Waiters > 0 {
			brief = min(brief, seconds*float64(step.RowWaits.Amount))
		}
		counted += brief
	}
	// Samples miss a wait that ends while they are being read. A smaller difference is chance.
	if counted > sampled*1.25 {
		c.Unsampled = counted - sampled
	}
	c.Waited += sampled + c.Unsampled
	return c
}

// Rate is the seconds of waiting a second. In a single reading, each waiter loses one.
func (c Contention) Rate() float64 {
	if c.Seconds == 0 {
		return float64(c.Waiters)
	}
	return c.Waited / c.Seconds
}

// Condition is what is wrong with a server, if anything.
type Condition int

// The conditions, from the best.
const (
	Quiet Condition = iota
	// Brief is a few short waits, such as any busy server has.
	Brief
	// Unseen means that locktop could not look.
	Unseen
	// Chronic is much time lost to waits that come and go.
	Chronic
	// Blocked is waiters who stay behind their roots.
	Blocked
)

// stuckSeconds is the wait from which the tree says more than the blame does.
const stuckSeconds = 2

// Condition judges the reading, with the contention of the last few seconds.
func (g *Graph) Condition(recent Contention) Condition {
	s := g.Snapshot
	costly := recent.Seconds > 0 && recent.Rate() >= g.limits.WaitingWarning
	comeAndGo := recent.Waits > int64(len(s.Waits))
	switch {
	case slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Seconds >= stuckSeconds }):
		return Blocked
	case costly && comeAndGo:
		return Chronic
	case len(s.Waits) > 0 && (costly || s.Incomplete || len(s.Waits) > g.limits.MostWaiters(s.Server.Flavor)):
		return Blocked
	case len(s.Waits) == 0 && (s.Blind() != nil || s.Incomplete):
		return Unseen
	case len(s.Waits) > 0, comeAndGo:
		return Brief
	}
	return Quiet
}

// Recent is the marks of the last so many seconds, and always the last two.
func Recent(marks []Mark, window time.Duration) []Mark {
	if len(marks) <= 2 {
		return marks
	}
	start := MarksUntil(marks, marks[len(marks)-1].At.Add(-window-window/20))
	return marks[min(start, len(marks)-2):]
}
