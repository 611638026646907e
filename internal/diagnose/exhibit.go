package diagnose

import (
	"cmp"
	"slices"

	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/model"
)

// The causes of a blocker to which no finding applies.
const (
	slowStatement = "slow-statement"
	UnknownCause  = "unknown"
)

// Habit is how one statement usually holds its lock, over many samples.
type Habit struct {
	Statement model.SQL
	Cut       bool
	// Lock is what it was waited for most.
	Lock model.Lock
	// Typical is how long it held its lock. Idle is the part in which it ran nothing.
	Typical model.Interval
	Idle    float64
	// Pause is where it was idle for longest, and typically for how long. Its statement has its tags before it.
	Pause model.Pause
	// Scans is set when its statement mostly read far more rows than it used.
	Scans bool
	// Transcript is the fullest that was seen, and Exhibit is its hold.
	Transcript model.Transcript
	Exhibit    *model.Exhibit
}

// Cause is why the habit costs the others their time, by the rules that a root's is found by.
func (b Habit) Cause() Finding {
	s := b.suspect()
	if findings := s.examine().findings; len(findings) > 0 {
		return findings[0]
	}
	switch advice := s.letGoSooner(); {
	case advice.Has(remedy.MoveWorkOut):
		return Finding{Summary: reason.GoesOnToOthers, ForGood: advice}.withCode(slowStatement)
	case advice.Has(remedy.ShortStatement) && b.Typical.Least() >= model.QuickHold:
		return Finding{Summary: reason.WhileItRuns, ForGood: advice}.withCode(slowStatement)
	}
	return Finding{Code: UnknownCause}
}

// suspect puts the exhibit on a graph of its own, with the times that are typical in place of those of its moment.
func (b Habit) suspect() suspect {
	e := model.Exhibit{Holder: model.Session{ID: "holder", Trx: &model.Transaction{}}, Wait: model.Wait{
		Waiter: "waiter", Blockers: []string{"holder"}, Lock: b.Lock, Certainty: model.Sure,
	}}
	if e.Holder.Holds = []model.Hold{{Lock: b.Lock, Statement: b.Statement, Certainty: model.Sure}}; b.Exhibit != nil { // older recordings have none
		e = *b.Exhibit
	}
	holder, t := &e.Holder, b.Transcript
	holder.GoesOn = true // only a root is charged
	holder.Earlier, holder.Unseen, holder.Holds = t.Statements, t.Unseen, slices.Clone(holder.Holds)
	if t.Running && len(t.Statements) > 0 {
		holder.Earlier = t.Statements[:len(t.Statements)-1]
	}
	if len(holder.Holds) > 0 {
		holder.Holds[0].Step, holder.Holds[0].Held = t.Locking, b.Typical
	}
	mostlyIdle := b.Idle >= 0.5 || b.Pause.Seconds > 0 && b.Idle == 0
	switch last := len(t.Statements) - 1; {
	case mostlyIdle && !holder.Idle:
		holder.Idle, holder.Earlier, holder.Statement, holder.Time = true, t.Statements, "", model.Exactly(b.Pause.Seconds)
	case !mostlyIdle && holder.Idle && b.Idle > 0 && last >= 0 && t.Locking == last+1:
		holder.Idle, holder.Earlier, holder.Statement = false, t.Statements[:last], t.Statements[last].SQL
	}
	reading := &model.Snapshot{Server: e.Server, Sessions: []model.Session{e.Waiter, *holder}, Waits: []model.Wait{e.Wait}}
	if e.Others {
		reading.Waits = append(reading.Waits, e.Wait)
	}
	g := link(reading)
	g.limits = model.DefaultLimits()
	s := g.suspect(holder.ID, "")
	s.recurs, s.quick = true, b.Typical.Most() < model.QuickHold
	// One hold may have been caught at the start of its scan, or be the only one that was wide.
	switch {
	case !b.Scans:
		s.scan = nil
	case s.scan == nil:
		s.scan = &scan{access: access{*cmp.Or(holder.Access, &model.Access{Table: b.Lock.Object})}, statement: sqltext.Parse(b.Statement, b.Cut)}
	}
	return s
}
