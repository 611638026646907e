package diagnose

import (
	"cmp"
	"slices"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/model"
)

// Frees counts the waiters that can go on once the session is gone. One that
// still has a second blocker, directly or further up, is not counted.
func (g *Graph) Frees(id string) int { return len(g.Freed(model.KillConnection, id)) }

// FreesByCancel counts the waiters that can go on once the session's statement
// ends, whatever its transaction still holds.
func (g *Graph) FreesByCancel(id string) int { return len(g.Freed(model.KillQuery, id)) }

// Freed lists those that stop waiting once the targets are killed, other than
// the targets. It takes for granted that a freed transaction goes on to commit.
func (g *Graph) Freed(mode model.KillMode, targets ...string) []string {
	r := release{graph: g, mode: mode, progress: map[*model.Node]*progress{}, taken: map[string]*model.Wait{}}
	for _, id := range targets {
		if n := g.Node(id); n.ID != "" && (mode == model.KillConnection || !g.Session(id).Idle) {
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
	mode     model.KillMode
	progress map[*model.Node]*progress
	// moved are the killed and the freed, in order. ready have no blocker left, but may have to wait their turn.
	moved, ready []*model.Node
	freed        []string
	// taken has the objects that a freed statement has locked for good.
	taken map[string]*model.Wait
}

type progress struct {
	killed, freed bool
	released      int
}

func (r *release) of(n *model.Node) *progress {
	if r.progress[n] == nil {
		r.progress[n] = &progress{}
	}
	return r.progress[n]
}

func (r *release) releaseLocksOf(n *model.Node) {
	s := r.graph.Session(n.ID)
	killed, kind := r.of(n).killed, sqltext.Other
	if len(n.Waiters) > 0 {
		kind = s.Running().Kind
	}
	keepsLocks := len(n.Waiters) > 0 && goesOnHolding(s)
	for i, w := range n.Waiters {
		var released bool
		switch {
		case killed && kind == sqltext.DDL && n.Wait != nil && n.Wait.Lock.Kind == model.KindTable && n.Wait.Lock.InnoDB().Exclusive():
			// MariaDB cannot interrupt a DDL that waits inside InnoDB to commit.
		case killed && r.mode == model.KillConnection:
			released = s.Trx == nil || !s.Trx.Prepared || !w.HeldByTransaction()
		case killed:
			released = w.Queued || endsWithStatement(s, kind, w)
		default:
			released = !keepsLocks && !r.heldExplicitly(s, w)
		}
		if p := r.of(n.Below[i]); released && !p.killed {
			if p.released++; p.released == len(model.BlockersOf(w)) && !w.More {
				r.ready = append(r.ready, n.Below[i])
			}
		}
	}
}

// retry frees those that have no blocker left and nobody ahead of them, the longest waiting first.
func (r *release) retry() {
	slices.SortStableFunc(r.ready, func(a, b *model.Node) int {
		if excludesAll(a.Wait) != excludesAll(b.Wait) { // the server grants that first
			return map[bool]int{true: -1, false: 1}[excludesAll(a.Wait)]
		}
		return cmp.Compare(b.Wait.Age.About(), a.Wait.Age.About())
	})
	for before := -1; len(r.ready) != before; {
		before = len(r.ready)
		r.ready = slices.DeleteFunc(r.ready, r.free)
	}
}

func excludesAll(w *model.Wait) bool { return lockmode.Metadata(w.Lock.Mode) == lockmode.NoReadWrite }

func (r *release) free(n *model.Node) bool {
	w := n.Wait
	inWay := func(id string) bool {
		p := r.progress[r.graph.Node(id)]
		return p == nil || !p.killed && (!p.freed || goesOnHolding(r.graph.Session(id)))
	}
	if slices.ContainsFunc(w.Behind, inWay) || slices.ContainsFunc(w.Next, inWay) {
		return false
	}
	// Only one at a time gets a lock that it then keeps.
	keeps := w.Lock.Kind == model.KindNamed || excludesAll(w) || lockmode.Metadata(w.Lock.Mode) == lockmode.NoWrite
	if taker := r.taken[w.Lock.Object]; taker != nil && (keeps || excludesAll(taker)) {
		return false
	}
	if keeps && r.graph.Session(n.ID).RunsAs().Kind != tools.Migration {
		r.taken[w.Lock.Object] = w
	}
	r.of(n).freed = true
	r.moved, r.freed = append(r.moved, n), append(r.freed, n.ID)
	return true
}

// goesOnHolding is true of a statement that keeps the lock which it waits for. A migration's cut-over takes only a moment.
func goesOnHolding(s *model.Session) bool {
	return s.Running().Kind.KeepsLocks() && s.RunsAs().Kind != tools.Migration
}

// heldExplicitly reports whether the lock stays until its holder unlocks it.
func (r *release) heldExplicitly(holder *model.Session, w *model.Wait) bool {
	return w.Lock.Kind == model.KindNamed || !w.Queued && r.graph.HoldOf(holder.ID, w).Parsed().Kind.KeepsLocks()
}

// endsWithStatement reports whether ending the holder's statement releases the lock.
func endsWithStatement(holder *model.Session, kind sqltext.Kind, w *model.Wait) bool {
	explicit := slices.ContainsFunc(holder.Earlier, func(st model.Statement) bool { return st.Parsed().Kind.KeepsLocks() })
	switch {
	case w.Lock.Kind == model.KindNamed, explicit:
		return false
	case kind == sqltext.DDL, kind == sqltext.SetReadOnly, kind.KeepsLocks():
		return true
	case w.HeldByLockTables(), w.Lock.IsServerWide() && !wantsReadLock(w), holder.RunsAs().BacksUp() && w.Lock.Kind != model.KindFlush:
		return false // an earlier statement took it
	}
	return !w.HeldByTransaction() || holder.Autocommit
}
