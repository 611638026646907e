package model

import (
	"locktop/internal/sqltext"
)

// Masking finds the application's text by these types.
type (
	// SQL is a statement.
	SQL string
	// Value is text that is masked whole.
	Value string
	// Report is InnoDB's account of a deadlock.
	Report string
)

// Hold is how a blocker came by a lock that others wait for.
type Hold struct {
	// Lock has only its kind, its object, its place and, for a row, the mode that is waited for.
	Lock Lock `json:"lock"`
	// Statement is the client's own, by which it took the lock. It is empty where that is not known.
	Statement SQL  `json:"statement,omitempty"`
	Cut       bool `json:"cut,omitempty"`
	// Certainty is that of the statement.
	Certainty Certainty `json:"certainty,omitzero"`
	// Step is its place in the session's transcript, counted from 1, or 0.
	Step int `json:"step,omitempty"`
	// Via is set when stored code took the lock for it.
	Via *Via `json:"via,omitempty"`

	// Grant is the server's number for this taking of the lock, or 0. It changes if the lock is released and taken again.
	Grant int64 `json:"grant,omitempty"`
	// ForeignKey names the constraint whose check took the lock, and its table.
	ForeignKey string `json:"foreign_key,omitempty"`
	// Held is the time since the lock was granted. For IdleSeconds of it, it ran nothing.
	Held        Interval `json:"seconds,omitzero"`
	IdleSeconds float64  `json:"idle_seconds,omitempty"`
	// Pause is the longest time for which it ran nothing, while it held the lock.
	Pause Pause `json:"pause,omitzero"`
}

// Via is the stored code between a client's statement and its lock.
type Via struct {
	// Routines run from the outside in.
	Routines []Routine `json:"routines"`
	// Statement is the innermost, where that is known.
	Statement SQL `json:"statement,omitempty"`
}

// Routine is a procedure, a function, a trigger, an event, or the foreign key of a cascade.
type Routine struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Inferred is set on a cascade that another foreign key could have carried.
	Inferred bool `json:"inferred,omitempty"`
}

// Inferred reports whether the statement is a guess.
func (h Hold) Inferred() bool {
	return h.Certainty.Level == Guessed || h.Statement != "" && !h.Certainty.IsSure()
}

// Parsed is the innermost statement.
func (h Hold) Parsed() *sqltext.Statement {
	if h.Via != nil && h.Via.Statement != "" {
		return sqltext.Parse(h.Via.Statement, false)
	}
	return sqltext.Parse(h.Statement, h.Cut)
}

// Covers reports whether this is the hold that a request for the lock waits for.
func (h Hold) Covers(l Lock) bool {
	// Another statement may have locked the record's gap, or the record in another mode.
	sameMode := h.Lock.Mode == "" || h.Lock.Shared() == l.Shared() && h.Lock.InsertIntention() == l.InsertIntention()
	return sameMode && h.Lock.Kind == l.Kind && h.Lock.Object == l.Object && h.Lock.Place == l.Place
}

// GrantOf numbers the session's taking of a lock, and is 0 where that is not known.
func (s *Session) GrantOf(l Lock) int64 {
	for _, hold := range s.Holds {
		if hold.Covers(l) {
			return hold.Grant
		}
	}
	return 0
}
