package model

import (
	"cmp"
	"slices"

	"locktop/internal/remedy"
	"locktop/internal/sqltext"
)

// Exhibit is one hold in enough detail for the rules that find a root's cause. Its statements are shapes.
type Exhibit struct {
	// Holder's statements are those of the Transcript that is kept with it.
	Holder Session `json:"holder"`
	Waiter Session `json:"waiter"`
	Wait   Wait    `json:"wait"`
	// Others is set when the holder had more waiters.
	Others bool   `json:"others,omitempty"`
	Server Server `json:"server"`
}

func (g *Graph) exhibit(id string, w *Wait, hold Hold) *Exhibit {
	brief := func(s *Session) Session {
		return Session{
			ID: s.ID, Role: s.Role, User: s.User, Host: s.Host, DB: s.DB, Program: s.Program, Tool: s.Tool, PID: s.PID, Idle: s.Idle, Seconds: s.Seconds,
			Autocommit: s.Autocommit, Applier: s.Applier, Awaits: s.Awaits, Trx: s.Trx, Access: s.Access, Statement: s.running().Shape, Cut: s.running().Cut,
		}
	}
	server := g.Snapshot.Server
	e := &Exhibit{
		Holder: brief(g.Session(id)), Waiter: brief(g.Session(w.Waiter)), Wait: *w, Others: len(g.Waiters(id)) > 1,
		Server: Server{Flavor: server.Flavor, NoWait: server.NoWait, SkipLocked: server.SkipLocked},
	}
	e.Wait.Blockers, e.Wait.Behind, e.Wait.Next, e.Wait.Queue = []string{id}, nil, nil, 0
	e.Holder.Holds = []Hold{{Lock: w.Lock, Statement: hold.Statement, Cut: hold.Cut, Inferred: hold.Inferred, Via: hold.Via, ForeignKey: hold.ForeignKey}}
	return e
}

// The causes of a blocker to which no finding applies.
const (
	slowStatement = "slow-statement"
	unknownCause  = "unknown"
)

// Cause is why the blocker costs the others their time, by the rules that a root's is found by.
func (b Blocker) Cause() Finding {
	if b.Uncharged {
		return Finding{Code: unknownCause}
	}
	s := b.suspect()
	if findings := s.examine().findings; len(findings) > 0 {
		return findings[0]
	}
	switch advice := s.letGoSooner(); {
	case advice == remedy.MoveWorkOut.For():
		return finding{Summary: "goes on to other statements while it holds the lock", ForGood: advice}.withCode(slowStatement)
	case advice == remedy.ShortStatement.For() && b.Typical >= quickHold:
		return finding{Summary: "holds the lock while its statement runs", ForGood: advice}.withCode(slowStatement)
	}
	return Finding{Code: unknownCause}
}

// suspect puts the exhibit on a graph of its own, with the times that are typical in place of those of its moment.
func (b Blocker) suspect() suspect {
	e := Exhibit{Holder: Session{ID: "holder", Trx: &Transaction{}}, Wait: Wait{Waiter: "waiter", Blockers: []string{"holder"}, Lock: b.Lock}}
	if e.Holder.Holds = []Hold{{Lock: b.Lock, Statement: b.Statement}}; b.Exhibit != nil { // older recordings have none
		e = *b.Exhibit
	}
	holder, t := &e.Holder, b.Transcript
	holder.Earlier, holder.Unseen, holder.Holds = t.Statements, t.Unseen, slices.Clone(holder.Holds)
	if t.Running && len(t.Statements) > 0 {
		holder.Earlier = t.Statements[:len(t.Statements)-1]
	}
	if len(holder.Holds) > 0 {
		holder.Holds[0].Step = t.Locking
	}
	mostlyIdle := b.Idle >= 0.5 || b.Pause.Seconds > 0 && b.Idle == 0
	switch last := len(t.Statements) - 1; {
	case mostlyIdle && !holder.Idle:
		holder.Idle, holder.Earlier, holder.Statement, holder.Seconds = true, t.Statements, "", b.Pause.Seconds
	case !mostlyIdle && holder.Idle && b.Idle > 0 && last >= 0 && t.Locking == last+1:
		holder.Idle, holder.Earlier, holder.Statement = false, t.Statements[:last], t.Statements[last].SQL
	}
	reading := &Snapshot{Server: e.Server, Sessions: []Session{e.Waiter, *holder}, Waits: []Wait{e.Wait}}
	if e.Others {
		reading.Waits = append(reading.Waits, e.Wait)
	}
	g := link(reading)
	g.limits = DefaultLimits()
	s := g.suspect(holder.ID, "")
	s.recurs, s.quick = true, b.Typical > 0 && b.Typical < quickHold && !b.AtLeast
	// One hold may have been caught at the start of its scan, or be the only one that was wide.
	switch {
	case !b.Scans:
		s.scan = nil
	case s.scan == nil:
		s.scan = &scan{Access: *cmp.Or(holder.Access, &Access{Table: b.Lock.Object}), statement: sqltext.Parse(string(b.Statement), b.Cut)}
	}
	return s
}

// remedyOf is the coarse form of a cause's advice.
var remedyOf = map[string]Remedy{
	"idle-transaction": MoveWorkOut, "locking-scan": AddIndex, "hot-row": SplitHotRow, slowStatement: ShortenStatement,
	"named-lock": ReleaseSooner, "table-lock": ReleaseSooner, "flushed-table-lock": ReleaseSooner, "global-read-lock": ReleaseSooner,
}
