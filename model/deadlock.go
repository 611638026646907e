package model

import (
	"slices"
	"time"

	"locktop/internal/sqltext"
)

// Deadlock is one reported cycle.
type Deadlock struct {
	// ID is equal for two readings of the same deadlock.
	ID string `json:"id"`
	// Stamp is the time as the report prints it, in the server's zone.
	Stamp string `json:"stamp,omitempty"`
	// At is the same moment on the reader's clock. It is zero for a saved report.
	At      time.Time `json:"at,omitzero"`
	Node    string    `json:"node,omitempty"`
	Parties []Party   `json:"parties"`
	// Victim is the Name of the party that was rolled back, where known.
	Victim string `json:"victim,omitempty"`
	// Certainty is that of the victim.
	Certainty Certainty `json:"certainty,omitzero"`
	TooDeep   bool      `json:"too_deep,omitempty"`
	Raw       Report    `json:"raw,omitempty"`
	// Problems name the parts of the report that are missing or not understood.
	Problems []Reason `json:"problems,omitempty"`
	// Conflict is set for a Galera conflict, which has no cycle: the first party, from another node, aborted the second.
	Conflict bool `json:"conflict,omitempty"`
	// Steps are the parties' statements, in the order in which they started. NoSteps says why some or all are missing.
	Steps   []Step `json:"steps,omitempty"`
	NoSteps Reason `json:"no_steps,omitzero"`
}

// Step is one statement of a deadlocked transaction.
type Step struct {
	Connection string `json:"connection"`
	Statement  SQL    `json:"statement"`
	Cut        bool   `json:"cut,omitempty"`
	// Error is the server's number for why it failed, or 0.
	Error int64 `json:"error,omitempty"`
	// Seconds is the time from the first step's start to its own.
	Seconds float64 `json:"seconds"`
	// Took lists the report's locks that this statement is inferred to have taken.
	Took []Lock `json:"took,omitempty"`
	// AfterGap is set when its party may have run other statements just before it.
	AfterGap bool `json:"after_gap,omitempty"`
	// Waits is set on the statement in which its party began to wait.
	Waits bool `json:"waits,omitempty"`
}

// Party is one transaction of a deadlock.
type Party struct {
	Connection string `json:"connection,omitempty"`
	Trx        string `json:"trx,omitempty"`
	// QueryID is the server's number for Statement.
	QueryID   string `json:"query_id,omitempty"`
	User      string `json:"user,omitempty"`
	Host      string `json:"host,omitempty"`
	Statement SQL    `json:"statement,omitempty"`
	Earlier   []SQL  `json:"earlier,omitempty"`
	Holds     []Held `json:"holds,omitempty"`
	Wants     *Lock  `json:"wants,omitempty"`
	// WantsLive is set where the report shows the record, and that is not marked as deleted.
	WantsLive bool `json:"wants_live,omitempty"`
	// Access is what a live server's catalog said of its statement, or of one that took its locks.
	Access *Access `json:"access,omitempty"`
	// ForeignKey names the constraints that point at the table which it wants, and UniqueKey the index that covers what its INSERT looks up.
	// Only a live server's catalog gives them.
	ForeignKey string `json:"foreign_key,omitempty"`
	UniqueKey  string `json:"unique_key,omitempty"`
	// Blocker is the Name of the party that it waited for, where known.
	Blocker string `json:"blocker,omitempty"`
	// RowLocks counts those that it held or wanted, and Changed its undo entries.
	RowLocks int64 `json:"row_locks,omitempty"`
	Changed  int64 `json:"changed,omitempty"`
}

// Held is a lock that stood in another party's way.
type Held struct {
	Lock
	// Implied means that the report omits it: the other party's wait shows it.
	Implied bool `json:"implied,omitempty"`
	// Queued means that it was itself still a request, ahead in the queue.
	Queued bool `json:"queued,omitempty"`
	// Others counts further records that the same lock covers.
	Others int `json:"others,omitempty"`
}

// StepsKnown is how much of the parties' statements it has.
func (d *Deadlock) StepsKnown() Coverage {
	switch {
	case len(d.Steps) == 0:
		return Absent
	case d.NoSteps.IsZero():
		return Whole
	}
	return Partial
}

// VictimInferred reports whether the victim is a guess.
func (d *Deadlock) VictimInferred() bool { return d.Victim != "" && !d.Certainty.IsSure() }

// Name is the connection id, or "trx:<id>" without one.
func (p *Party) Name() string {
	if p.Connection == "" {
		return SessionOfTrx(p.Trx)
	}
	return p.Connection
}

// Running is the statement in which it waited.
func (p *Party) Running() *sqltext.Statement { return sqltext.Parse(p.Statement, false) }

// Party is the one of that name, or nil.
func (d *Deadlock) Party(name string) *Party {
	if at := slices.IndexFunc(d.Parties, func(p Party) bool { return p.Name() == name }); at >= 0 {
		return &d.Parties[at]
	}
	return nil
}

// Parsed is its statement.
func (step Step) Parsed() *sqltext.Statement { return sqltext.Parse(step.Statement, step.Cut) }
