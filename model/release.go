package model

import (
	"cmp"
	"slices"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
)

// Frees counts the waiters that can go on once the session is gone. One that
// still has a second blocker, directly or further up, is not counted.
func (g *Graph) Frees(id string) int { return len(g.Freed(KillConnection, id)) }

// FreesByCancel counts the waiters that can go on once the session's statement
// ends, whatever its transaction still holds.
func (g *Graph) FreesByCancel(id string) int { return len(g.Freed(KillQuery, id)) }

// Freed lists those that stop waiting once the targets are killed, other than
// the targets. It takes for granted that a freed transaction goes on to commit.
func (g *Graph) Freed(mode KillMode, targets ...string) []string {
	r := release{graph: g, mode: mode, progress: map[*node]*progress{}, taken: map[string]*Wait{}}
	for _, id := range targets {
		if n := g.node(id); n != absent && (mode == KillConnection || !g.Session(id).Idle) {
			r.of(n).killed = true
			r.moved = append(r.moved, n)
		}
	}
	for done := 0; done < len(r.moved); r.retry() {
		for ; done < len(r.moved); done++ {
			r.releaseLocksOf(r.moved[done])
		}
	}
	return r.freed
}

// release plays out what follows a kill.
type release struct {
	graph    *Graph
	mode     KillMode
	progress map[*node]*progress
	// moved are the killed and the freed, in order. ready have no blocker left, but may have to wait their turn.
	moved, ready []*node
	freed        []string
	// taken has the objects that a freed statement has locked for good.
	taken map[string]*Wait
}

type progress struct {
	killed, freed bool
	released      int
}

func (r *release) of(n *node) *progress {
	if r.progress[n] == nil {
		r.progress[n] = &progress{}
	}
	return r.progress[n]
}

func (r *release) releaseLocksOf(n *node) {
	s := r.graph.Session(n.id)
	killed, kind := r.of(n).killed, sqltext.Other
	if len(n.waiters) > 0 {
		kind = s.running().Kind
	}
	keepsLocks := len(n.waiters) > 0 && s.goesOnHolding()
	for i, w := range n.waiters {
		var released bool
		switch {
		case killed && kind == sqltext.DDL && n.wait != nil && n.wait.Lock.Kind == KindTable && n.wait.Lock.innoDB().Exclusive():
			// MariaDB cannot interrupt a DDL that waits inside InnoDB to commit.
		case killed && r.mode == KillConnection:
			released = s.Trx == nil || !s.Trx.Prepared || !heldByTransaction(w)
		case killed:
			released = w.Queued || endsWithStatement(s, kind, w)
		default:
			released = !keepsLocks && !r.heldExplicitly(s, w)
		}
		if p := r.of(n.below[i]); released && !p.killed {
			if p.released++; p.released == len(blockersOf(w)) && !w.More {
				r.ready = append(r.ready, n.below[i])
			}
		}
	}
}

// retry frees those that have no blocker left and nobody ahead of them, the longest waiting first.
func (r *release) retry() {
	slices.SortStableFunc(r.ready, func(a, b *node) int {
		if excludesAll(a.wait) != excludesAll(b.wait) { // the server grants that first
			return map[bool]int{true: -1, false: 1}[excludesAll(a.wait)]
		}
		return cmp.Compare(b.wait.Seconds, a.wait.Seconds)
	})
	for before := -1; len(r.ready) != before; {
		before = len(r.ready)
		r.ready = slices.DeleteFunc(r.ready, r.free)
	}
}

func excludesAll(w *Wait) bool { return lockmode.Metadata(w.Lock.Mode) == lockmode.NoReadWrite }

func (r *release) free(n *node) bool {
	w := n.wait
	inWay := func(id string) bool {
		p := r.progress[r.graph.node(id)]
		return p == nil || !p.killed && (!p.freed || r.graph.Session(id).goesOnHolding())
	}
	if slices.ContainsFunc(w.Behind, inWay) || slices.ContainsFunc(w.Next, inWay) {
		return false
	}
	// Only one at a time gets a lock that it then keeps.
	keeps := w.Lock.Kind == KindNamed || excludesAll(w) || lockmode.Metadata(w.Lock.Mode) == lockmode.NoWrite
	if taker := r.taken[w.Lock.Object]; taker != nil && (keeps || excludesAll(taker)) {
		return false
	}
	if keeps && r.graph.Session(n.id).tool().Kind != tools.Migration {
		r.taken[w.Lock.Object] = w
	}
	r.of(n).freed = true
	r.moved, r.freed = append(r.moved, n), append(r.freed, n.id)
	return true
}

// goesOnHolding is true of a statement that keeps the lock which it waits for. A migration's cut-over takes only a moment.
func (s *Session) goesOnHolding() bool {
	return s.running().Kind.KeepsLocks() && s.tool().Kind != tools.Migration
}

// heldExplicitly reports whether the lock stays until its holder unlocks it.
func (r *release) heldExplicitly(holder *Session, w *Wait) bool {
	return w.Lock.Kind == KindNamed || !w.Queued && r.graph.HoldOf(holder.ID, w).parsed().Kind.KeepsLocks()
}

// endsWithStatement reports whether ending the holder's statement releases the lock.
func endsWithStatement(holder *Session, kind sqltext.Kind, w *Wait) bool {
	explicit := slices.ContainsFunc(holder.Earlier, func(st Statement) bool { return st.parsed().Kind.KeepsLocks() })
	switch {
	case w.Lock.Kind == KindNamed, explicit:
		return false
	case kind == sqltext.DDL, kind == sqltext.SetReadOnly, kind.KeepsLocks():
		return true
	case heldByLockTables(w), w.Lock.isServerWide() && !wantsReadLock(w), holder.tool().BacksUp() && w.Lock.Kind != KindFlush:
		return false // an earlier statement took it
	}
	return !heldByTransaction(w) || holder.Autocommit
}
