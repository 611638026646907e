package model

import (
	"cmp"
	"slices"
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

	cost  time.Duration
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
	t := Target{Server: g.Snapshot.Server, Session: *g.Session(id), SeenAt: g.Snapshot.TakenAt, Shown: PartOf(id, g.Waiters(id), g.Wait(id) != nil)}
	t.cost = g.Snapshot.Cost
	// Copies, so that a kept target does not keep its whole reading.
	longest := slices.SortedFunc(slices.Values(g.Waiters(id)), func(a, b *Wait) int { return cmp.Compare(b.Age.About(), a.Age.About()) })
	for _, w := range longest {
		t.waits = append(t.waits, Wait{Waiter: w.Waiter, Lock: w.Lock, Held: w.Held, Age: w.Age, Queued: w.Queued})
	}
	if g.unmasked != nil {
		t.unmasked = new(g.unmasked().Target(id))
	}
	return t
}

// Cost is how long after SeenAt its reading may have timed it.
func (t Target) Cost() time.Duration { return t.cost }

// Waits are those that named it, the longest first.
func (t Target) Waits() []Wait { return t.waits }

// Facts is the target as every check must see it.
func (t Target) Facts() Target {
	if t.unmasked != nil {
		return *t.unmasked
	}
	return t
}

// PartOf is nil for a session that has none in those waits.
func PartOf(id string, waits []*Wait, waiting bool) *Part {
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
	Detail  Reason    `json:"detail,omitzero"`
	// By is who sent it, as name@host, where that is known.
	By string `json:"by,omitempty"`
	// Observed is set where a reading found it, and its sender did not tell.
	Observed bool `json:"observed,omitempty"`
	// Certainty is that of its having been sent.
	Certainty Certainty `json:"certainty"`
}

// Inferred is true where only the server's count of kills points to it.
func (k Kill) Inferred() bool { return !k.Certainty.IsSure() }

// JoinRollbacks leaves one account of each kill. Its sender gives a second when a long rollback has ended.
func JoinRollbacks(kills []Kill) []Kill {
	type identity struct {
		id     string
		seenAt int64
		mode   KillMode
	}
	identify := func(k Kill) identity { return identity{k.Target.Session.ID, k.Target.SeenAt.UnixNano(), k.Mode} }
	began, ended := map[identity]time.Time{}, map[identity]Reason{}
	for _, kill := range kills {
		if kill.Outcome == RollingBack {
			began[identify(kill)] = kill.At
		}
	}
	var joined []Kill
	for _, kill := range kills {
		if at, found := began[identify(kill)]; found && kill.Outcome == Gone && !kill.Observed && kill.At.After(at) {
			ended[identify(kill)] = kill.Detail
		} else {
			joined = append(joined, kill)
		}
	}
	for i, kill := range joined {
		if detail, found := ended[identify(kill)]; found && kill.Outcome == RollingBack {
			joined[i].Outcome, joined[i].Detail = Gone, detail
		}
	}
	return joined
}

// Futile is true of a KILL QUERY of an idle connection, which keeps its locks.
func (k Kill) Futile() bool { return k.Mode == KillQuery && k.Target.Session.Idle }

// Covers allows for a reading that could not name a lock's object.
func (p *Part) Covers(l Lock) bool {
	return slices.ContainsFunc(p.Blocks, func(shown Lock) bool {
		return shown.Kind == l.Kind && (shown.Object == l.Object || shown.Object == "" || l.Object == "")
	})
}
