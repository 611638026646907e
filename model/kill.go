package model

import (
	"slices"
	"time"

	"locktop/internal/sqltext"
)

// Target is a session as it was seen, frozen so that a later action can check
// that it still means the same thing.
type Target struct {
	Server  Server    `json:"server"`
	Session Session   `json:"session"`
	SeenAt  time.Time `json:"seen_at"`
}

// Target freezes one of the graph's sessions.
func (g *Graph) Target(id string) Target {
	return Target{Server: g.Snapshot.Server, Session: *g.Session(id), SeenAt: g.Snapshot.TakenAt}
}

// KillMode says how much a kill ends.
type KillMode string

// The kill modes.
const (
	KillConnection KillMode = "connection"
	KillQuery      KillMode = "query"
)

// Outcome is what came of a kill.
type Outcome string

// The outcomes.
const (
	// Gone: the connection and its transaction, or the statement, has ended.
	Gone        Outcome = "gone"
	RollingBack Outcome = "rolling back"
	// Unconfirmed: KILL was sent, but its effect was not seen.
	Unconfirmed Outcome = "unconfirmed"
	// Refused: nothing was killed.
	Refused Outcome = "refused"
)

// Kill is one attempt and its result.
type Kill struct {
	At      time.Time `json:"at"`
	Target  Target    `json:"target"`
	Mode    KillMode  `json:"mode"`
	Outcome Outcome   `json:"outcome"`
	Detail  string    `json:"detail"`
}

// Protected says why the session may never be killed, or returns "".
func (t Target) Protected() string {
	switch {
	case t.Session.ID == Unknown:
		return "the holder is not known"
	case t.Session.Role == System:
		return "it is a system or replication thread"
	case t.Session.Role == Detached:
		return "it is a transaction with no connection"
	case t.Session.Role == Job:
		return "it is a DDL job, not a connection; ADMIN CANCEL DDL JOBS cancels it"
	}
	return ""
}

// Differs says why a fresh reading no longer shows the same connection in the
// same transaction, or returns "".
func (t Target) Differs(fresh *Snapshot) string {
	if !t.Server.Run.Same(fresh.Server.Run) {
		return "this is a different server, or it has restarted"
	}
	then, now := &t.Session, fresh.Session(t.Session.ID)
	if now == nil {
		return "the connection has already gone"
	}
	if now.User != then.User || now.Host != then.Host || now.Node != then.Node {
		return "the id now belongs to another connection"
	}
	unmoved := t.unmoved(fresh)
	unseen := slices.ContainsFunc(fresh.Notices, func(n Notice) bool { return n.Section == SectionTransactions })
	switch {
	case then.Trx != nil && now.Trx != nil && then.Trx.ID != "" && now.Trx.ID != "":
		if !then.Trx.same(now.Trx) {
			return "it is now in a different transaction"
		}
	case unseen, then.Trx != nil && now.Trx != nil:
		if !unmoved {
			return "it has run something since, and its transaction cannot be checked"
		}
	case then.Trx != nil:
		return "its transaction has already ended"
	case now.Trx != nil && !unmoved:
		return "it has since begun a transaction"
	}
	return ""
}

// Changed says what in a fresh reading forbids the kill, or returns "".
func (t Target) Changed(fresh *Snapshot, mode KillMode) string {
	switch now, why := fresh.Session(t.Session.ID), t.Differs(fresh); {
	case now != nil && now.Role != Client:
		return Target{Session: *now}.Protected()
	case why != "":
		return why
	case mode == KillQuery && now.Idle:
		return "it is running no statement"
	case mode == KillQuery && !t.unmoved(fresh):
		return "it has moved on to another statement"
	}
	return ""
}

// unmoved reports whether the session is in the same statement or the same idle spell.
func (t Target) unmoved(fresh *Snapshot) bool {
	then, now := &t.Session, fresh.Session(t.Session.ID)
	// The server counts whole seconds, and a reading takes time.
	slack := 1.5 + fresh.Cost.Seconds()
	// The target may have been masked.
	return now.Idle == then.Idle && sqltext.Mask(now.Statement) == sqltext.Mask(then.Statement) &&
		now.Seconds+slack >= then.Seconds+fresh.TakenAt.Sub(t.SeenAt).Seconds()
}

func (t *Transaction) same(other *Transaction) bool {
	return t.ID == other.ID && (t.Started == other.Started || t.Started == 0 || other.Started == 0)
}
