package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Target is a session as it was seen, frozen so that a later action can check
// that it still means the same thing.
type Target struct {
	Server  Server    `json:"server"`
	Session Session   `json:"session"`
	SeenAt  time.Time `json:"seen_at"`
	// Shown is what was said of its part in the waits. It is nil when it had none.
	Shown *Part `json:"shown,omitempty"`

	// cost is how long after SeenAt its reading may have timed it.
	cost time.Duration
	// waits are those that named it, the longest first.
	waits []Wait
	// unmasked is the same target with its true values, where these have been masked.
	unmasked *Target
}

// Part is a session's place among the waits.
type Part struct {
	// Blocks lists the locks that others wait for, each with only its kind, its object and its place.
	Blocks []Lock `json:"blocks,omitempty"`
	Waits  bool   `json:"waits,omitempty"`
}

// Target freezes one of the graph's sessions.
func (g *Graph) Target(id string) Target {
	t := Target{Server: g.Snapshot.Server, Session: *g.Session(id), SeenAt: g.Snapshot.TakenAt, Shown: partOf(id, g.Waiters(id), g.Wait(id) != nil)}
	t.cost = g.Snapshot.Cost
	// Copies, so that a kept target does not keep its whole reading.
	longest := slices.SortedFunc(slices.Values(g.Waiters(id)), func(a, b *Wait) int { return cmp.Compare(b.Seconds, a.Seconds) })
	for _, w := range longest {
		t.waits = append(t.waits, Wait{Waiter: w.Waiter, Lock: w.Lock, Held: w.Held, Seconds: w.Seconds, Queued: w.Queued})
	}
	if g.unmasked != nil {
		t.unmasked = new(g.unmasked().Target(id))
	}
	return t
}

// facts is the target as every check must see it.
func (t Target) facts() Target {
	if t.unmasked != nil {
		return *t.unmasked
	}
	return t
}

func partOf(id string, waits []*Wait, waiting bool) *Part {
	part := &Part{Waits: waiting}
	for _, w := range waits {
		lock := Lock{Kind: w.Lock.Kind, Object: w.Lock.Object, Place: w.Lock.Place}
		if slices.Contains(w.Blockers, id) && !slices.Contains(part.Blocks, lock) {
			part.Blocks = append(part.Blocks, lock)
		}
	}
	if !waiting && len(part.Blocks) == 0 {
		return nil
	}
	return part
}

// KillProcedure is the managed server's procedure that ends the target, or "".
func (t Target) KillProcedure(mode KillMode) string {
	if !slices.Contains([]string{"rds_kill", "az_kill"}, t.Server.KillProcedure) {
		return ""
	}
	if mode == KillQuery {
		return "mysql." + t.Server.KillProcedure + "_query"
	}
	return "mysql." + t.Server.KillProcedure
}

// KillStatement is the statement that ends the target. On TiDB, the word TIDB
// follows KILL when the target is on the node that is reached.
func (t Target) KillStatement(mode KillMode) string {
	id, _, _ := strings.Cut(t.Session.ID, "@")
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		id = "NULL"
	}
	if procedure := t.KillProcedure(mode); procedure != "" {
		return "CALL " + procedure + "(" + id + ")"
	}
	if mode == KillQuery {
		return "KILL QUERY " + id
	}
	return "KILL CONNECTION " + id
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
	// By is who sent it, as name@host, where that is known.
	By string `json:"by,omitempty"`
	// Observed is set where a reading found it, and its sender did not tell. Inferred is set if only the server's count of kills points to it.
	Observed bool `json:"observed,omitempty"`
	Inferred bool `json:"inferred,omitempty"`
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
	case t.Session.Trx != nil && t.Session.Trx.RollingBack:
		return "it is already rolling back, and a second kill does not shorten that"
	}
	return ""
}
