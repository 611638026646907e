// Package track says what is the same from one look at a server to the next, and turns the differences into events.
package track

import (
	"time"

	"locktop/model"
)

// Match is whether two sightings are of one thing.
type Match int

// The matches. The zero value cannot tell.
const (
	CannotTell Match = iota
	Different
	// Likely is what began within the same second.
	Likely
	Same
)

// Holds reports whether they are the same as far as anything shows.
func (m Match) Holds() bool { return m >= Likely }

// Transaction compares two sightings of one connection's. One that has only read gets another id with its first write.
func Transaction(then, now *model.Transaction) Match {
	if then == nil || now == nil {
		return Different
	}
	dated := then.Started != 0 && now.Started != 0
	switch own := model.IsOwnID(then.ID); {
	case dated && then.Started != now.Started, own && now.ID != "" && now.ID != then.ID:
		return Different
	case own && now.ID == then.ID:
		return Same
	case dated:
		return Likely
	}
	return CannotTell
}

// Step is the time from one look to the next.
type Step struct {
	Seconds float64
	// Cost is how long after its start the slower of them may have timed something.
	Cost float64
	// NeedsProof counts an age that is not known as a new one. Otherwise only what shows a change counts as one.
	NeedsProof bool
}

// Between is the step from a look at some time, and of some cost, to a reading.
func Between(then time.Time, cost time.Duration, now *model.Snapshot) Step {
	return Step{Seconds: now.TakenAt.Sub(then).Seconds(), Cost: max(cost, now.Cost).Seconds()}
}

// ages reports whether an age has grown by the whole step. Two figures from one start are rounded alike, so only one's error counts.
func (s Step) ages(then, now model.Interval) bool {
	if !then.Bounded() || !now.Bounded() {
		return now.Most() >= then.Least()+s.Seconds && (!s.NeedsProof || now.About() >= s.Seconds)
	}
	const timers = 0.05 // the server's and locktop's
	rounding := max(then.Max-then.Min, now.Max-now.Min) / 2
	return now.About()+rounding+s.Cost+timers > then.About()+s.Seconds
}

// Wait reports whether a connection is still in one wait, and not in its next.
func (s Step) Wait(then, now *model.Wait) bool {
	if s.NeedsProof {
		s.Cost = 0 // a slow reading is no proof that a younger wait is the same
	}
	return then.Waiter == now.Waiter && then.Lock.Object == now.Lock.Object && s.ages(then.Age, now.Age)
}

// IdleThroughout reports whether a holder has run nothing during a wait, but for the end of its last statement.
func IdleThroughout(holder *model.Session, w *model.Wait) bool {
	const lastStatement = 1 // seconds
	return holder.Idle && (!w.Age.Exceeds(holder.Time) || w.Age.About() <= holder.Time.About()+lastStatement)
}

// Statement reports whether a connection is still in one statement, or in one idle spell.
func (s Step) Statement(then, now *model.Session) bool {
	if then.StatementID != "" && now.StatementID != "" && then.StatementID != now.StatementID {
		return false
	}
	return now.Idle == then.Idle && now.Statement == then.Statement && s.ages(then.Time, now.Time)
}
