package model

import (
	"cmp"
	"slices"

	"locktop/internal/sqltext"
)

// Unknown is the ID of the root that stands for every holder that could not be found.
const Unknown = "unknown"

// Root is a session that blocks others and waits for nobody, or a cycle.
type Root struct {
	ID string
	// Blocked counts the distinct sessions that wait on it, directly or not.
	Blocked int
	// Evidence is set when no wait names this root for certain.
	Evidence string
	// Cycle lists the sessions that wait for each other, when the root is one of them.
	Cycle []string
	// Findings are ordered worst first.
	Findings []Finding
	// Cause is the worst finding, or a plain sentence with no code when none applies.
	Cause Finding
}

// Inferred reports whether the root is a guess.
func (r *Root) Inferred() bool { return r.Evidence != "" }

// Graph is a snapshot's waits, joined across every kind of lock.
type Graph struct {
	Snapshot *Snapshot
	// Roots are sorted by how many they block.
	Roots []Root

	sessions map[string]*Session
	waits    map[string]*Wait
	waiters  map[string][]*Wait
}

// Analyze finds the roots of a snapshot and their causes.
func Analyze(s *Snapshot, limits Limits) *Graph {
	g := &Graph{
		Snapshot: s,
		sessions: make(map[string]*Session, len(s.Sessions)),
		waits:    make(map[string]*Wait, len(s.Waits)),
		waiters:  map[string][]*Wait{},
	}
	for i := range s.Sessions {
		g.sessions[s.Sessions[i].ID] = &s.Sessions[i]
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		g.waits[w.Waiter] = w
		for _, id := range blockersOf(w) {
			g.waiters[id] = append(g.waiters[id], w)
		}
	}
	g.findRoots(limits)
	return g
}

var unknownBlocker = []string{Unknown}

func blockersOf(w *Wait) []string {
	if len(w.Blockers) == 0 {
		return unknownBlocker
	}
	return w.Blockers
}

// Session never returns nil: a session that was not read has only its ID.
func (g *Graph) Session(id string) *Session {
	if s := g.sessions[id]; s != nil {
		return s
	}
	return &Session{ID: id}
}

// Wait is what the session waits for, or nil.
func (g *Graph) Wait(id string) *Wait { return g.waits[id] }

// Waiters are the waits that name the session as a blocker.
func (g *Graph) Waiters(id string) []*Wait { return g.waiters[id] }

// Blocked counts the distinct sessions that wait on id, directly or not.
func (g *Graph) Blocked(id string) int {
	if len(g.Roots) > 0 && g.Roots[0].ID == id { // asked for on every frame
		return g.Roots[0].Blocked
	}
	return len(g.below(id, true))
}

// Guessed counts those of Blocked that only inference puts under id.
func (g *Graph) Guessed(id string) int { return g.Blocked(id) - len(g.below(id, false)) }

// RootOf is the worst root that the session is, or waits on. It may be nil.
func (g *Graph) RootOf(id string) *Root {
	above := g.above(id)
	for i, r := range g.Roots {
		if r.ID == id || above[r.ID] {
			return &g.Roots[i]
		}
	}
	return nil
}

func (g *Graph) below(id string, inferredToo bool) []*Wait {
	if len(g.waiters[id]) == 0 {
		return nil
	}
	seen := map[string]bool{id: true}
	var found []*Wait
	visit := func(blocker string) {
		for _, w := range g.waiters[blocker] {
			if !seen[w.Waiter] && (inferredToo || !w.Inferred()) {
				seen[w.Waiter] = true
				found = append(found, w)
			}
		}
	}
	visit(id)
	for i := 0; i < len(found); i++ {
		visit(found[i].Waiter)
	}
	return found
}

func (g *Graph) above(id string) map[string]bool {
	seen := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		w := g.waits[queue[0]]
		if w == nil {
			continue
		}
		for _, b := range blockersOf(w) {
			if !seen[b] {
				seen[b] = true
				queue = append(queue, b)
			}
		}
	}
	return seen
}

// Frees counts the waiters that can go on once the session is gone. One that
// still has a second blocker, directly or further up, is not counted.
func (g *Graph) Frees(id string) int {
	return g.frees(id, func(*Wait) bool { return true })
}

// FreesByCancel counts the waiters that can go on once the session's statement
// ends, whatever its transaction still holds.
func (g *Graph) FreesByCancel(id string) int {
	if g.Session(id).Idle {
		return 0
	}
	ddl := sqltext.IsDDL(g.Session(id).Statement) // which is a transaction of its own
	return g.frees(id, func(w *Wait) bool { return ddl || w.Queued || w.Lock.Kind == KindFlush })
}

func (g *Graph) frees(id string, released func(*Wait) bool) int {
	gone := map[string]int{}
	freed := []string{id}
	for i := 0; i < len(freed); i++ {
		for _, w := range g.waiters[freed[i]] {
			if w.Waiter == id || i == 0 && !released(w) {
				continue
			}
			if gone[w.Waiter]++; gone[w.Waiter] == len(blockersOf(w)) && !w.More {
				freed = append(freed, w.Waiter)
			}
		}
	}
	return len(freed) - 1
}

func (g *Graph) findRoots(limits Limits) {
	add := func(id string, cycle []string) {
		below := g.below(id, true)
		root := Root{ID: id, Blocked: len(below), Cycle: cycle, Evidence: g.Evidence(id)}
		g.diagnose(&root, below, limits)
		g.Roots = append(g.Roots, root)
	}
	for id := range g.waiters {
		if g.waits[id] == nil {
			add(id, nil)
		}
	}
	for _, cycle := range g.cycles() {
		add(cycle[0], cycle)
	}
	slices.SortFunc(g.Roots, func(a, b Root) int {
		return cmp.Or(cmp.Compare(b.Blocked, a.Blocked), cmp.Compare(g.doubt(a), g.doubt(b)), CompareIDs(a.ID, b.ID))
	})
}

// Evidence says why the session is thought to block anyone. It is empty when
// the server itself says so.
func (g *Graph) Evidence(id string) string {
	evidence := ""
	for _, w := range g.waiters[id] {
		if !w.Inferred() {
			return ""
		}
		evidence = cmp.Or(evidence, w.Evidence)
	}
	return evidence
}

// doubt orders roots that block equally many: the certain ones first, then
// candidates in the order in which the source ranked them.
func (g *Graph) doubt(r Root) int {
	switch {
	case r.ID == Unknown:
		return len(g.sessions) + 1
	case r.Inferred():
		return 1 + slices.Index(g.waiters[r.ID][0].Blockers, r.ID)
	}
	return 0
}

// cycles returns the groups of sessions that wait for each other
// (Tarjan's strongly connected components). Ending a holder outside the group
// would not undo such a knot, so each is a root.
func (g *Graph) cycles() [][]string {
	index, low, done := map[string]int{}, map[string]int{}, map[string]bool{}
	var stack []string
	var cycles [][]string
	var visit func(id string)
	visit = func(id string) {
		index[id] = len(index) + 1
		low[id] = index[id]
		start := len(stack)
		stack = append(stack, id)
		for _, b := range g.waits[id].Blockers {
			if g.waits[b] == nil {
				continue
			}
			if index[b] == 0 {
				visit(b)
			}
			if !done[b] {
				low[id] = min(low[id], low[b])
			}
		}
		if low[id] != index[id] {
			return
		}
		members := stack[start:]
		stack = stack[:start]
		for _, m := range members {
			done[m] = true
		}
		if len(members) > 1 || slices.Contains(g.waits[id].Blockers, id) {
			cycles = append(cycles, slices.SortedFunc(slices.Values(members), CompareIDs))
		}
	}
	for id := range g.waiters {
		if g.waits[id] != nil && index[id] == 0 {
			visit(id)
		}
	}
	return cycles
}

// CompareIDs orders ids as numbers would be, so that 9 comes before 10.
func CompareIDs(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
