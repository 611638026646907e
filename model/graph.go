package model

import (
	"cmp"
	"slices"
	"sync"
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
	// Groups are the sets of two or more like roots, sorted by how many they block.
	Groups []Group
	// Candidates are the sets of guesses, sorted by how many they block. A guess is never in a group.
	Candidates []Candidates

	limits Limits
	nodes  map[string]*node
	// unmasked links the reading as it was before masking. It is nil when nothing was masked.
	unmasked func() *Graph
}

// node is a session's place in the graph.
type node struct {
	id      string
	index   int
	session *Session
	wait    *Wait
	// waiters are the waits that name it, and below has their nodes in the same order.
	waiters []*Wait
	below   []*node
	// rivals is the set of candidates that it is one of, or nil.
	rivals *Candidates
	// cycleEvidence is set in a cycle that rests on a guess.
	cycleEvidence string
}

// absent stands for a session that the graph does not have.
var absent = &node{}

func (g *Graph) node(id string) *node { return cmp.Or(g.nodes[id], absent) }

// Analyze finds the roots of a snapshot and their causes.
func Analyze(s *Snapshot, limits Limits) *Graph {
	g := link(s)
	g.limits = limits
	g.findRoots()
	g.findCandidates()
	g.findGroups()
	if s.unmasked != nil {
		g.unmasked = sync.OnceValue(func() *Graph { return link(s.unmasked) })
	}
	return g
}

// link joins a snapshot's waits and sessions, and works out nothing more.
func link(s *Snapshot) *Graph {
	g := &Graph{Snapshot: s, nodes: make(map[string]*node, len(s.Sessions))}
	nodeOf := func(id string) *node {
		if g.nodes[id] == nil {
			g.nodes[id] = &node{id: id, index: len(g.nodes)}
		}
		return g.nodes[id]
	}
	for i := range s.Sessions {
		nodeOf(s.Sessions[i].ID).session = &s.Sessions[i]
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		waiter := nodeOf(w.Waiter)
		waiter.wait = w
		for _, id := range blockersOf(w) {
			blocker := nodeOf(id)
			blocker.waiters, blocker.below = append(blocker.waiters, w), append(blocker.below, waiter)
		}
	}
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
	if s := g.node(id).session; s != nil {
		return s
	}
	return &Session{ID: id}
}

// Wait is what the session waits for, or nil.
func (g *Graph) Wait(id string) *Wait { return g.node(id).wait }

// Waiters are the waits that name the session as a blocker.
func (g *Graph) Waiters(id string) []*Wait { return g.node(id).waiters }

// Blocked counts the distinct sessions that wait on id, directly or not.
func (g *Graph) Blocked(id string) int {
	if len(g.Roots) > 0 && g.Roots[0].ID == id { // asked for on every frame
		return g.Roots[0].Blocked
	}
	return len(g.below(true, id))
}

// Guessed counts those of Blocked that only inference puts under id.
func (g *Graph) Guessed(id string) int { return g.Blocked(id) - len(g.below(false, id)) }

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

// below lists those that wait on any of the sessions, directly or not, the nearest first.
func (g *Graph) below(inferredToo bool, ids ...string) []*node {
	return g.walk(nil, make([]bool, len(g.nodes)), inferredToo, ids...)
}

// walk is below in the caller's memory, for there can be thousands of roots.
func (g *Graph) walk(found []*node, seen []bool, inferredToo bool, ids ...string) []*node {
	clear(seen)
	for _, id := range ids {
		if n := g.nodes[id]; n != nil {
			found, seen[n.index] = append(found, n), true
		}
	}
	starts := len(found)
	for i := 0; i < len(found); i++ {
		for _, waiter := range found[i].below {
			if !seen[waiter.index] && (inferredToo || !waiter.wait.Inferred()) {
				found, seen[waiter.index] = append(found, waiter), true
			}
		}
	}
	return found[starts:]
}

func (g *Graph) above(id string) map[string]bool {
	seen := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		w := g.Wait(queue[0])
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

func (g *Graph) findRoots() {
	for id, n := range g.nodes {
		if n.wait == nil && len(n.waiters) > 0 {
			g.Roots = append(g.Roots, Root{ID: id})
		}
	}
	for _, cycle := range g.cycles() {
		g.Roots = append(g.Roots, Root{ID: cycle[0], Cycle: cycle})
		// One guessed wait makes a guess of the whole cycle.
		if at := slices.IndexFunc(cycle, func(id string) bool { return g.Wait(id).Inferred() }); at >= 0 {
			for _, id := range cycle {
				g.nodes[id].cycleEvidence = g.Wait(cycle[at]).Evidence
			}
		}
	}
	d := diagnosis{graph: g, further: make([]*examined, len(g.nodes))}
	found, seen := make([]*node, 0, len(g.nodes)), make([]bool, len(g.nodes))
	for i := range g.Roots {
		root := &g.Roots[i]
		below := g.walk(found, seen, true, root.ID)
		root.Blocked, root.Evidence = len(below), g.Evidence(root.ID)
		d.diagnose(root, below)
	}
	slices.SortFunc(g.Roots, func(a, b Root) int {
		if a.Blocked != b.Blocked {
			return cmp.Compare(b.Blocked, a.Blocked)
		}
		return cmp.Or(cmp.Compare(g.doubt(a), g.doubt(b)), CompareIDs(a.ID, b.ID))
	})
}

// Evidence says why the session is thought to block anyone. It is empty when
// the server itself says so.
func (g *Graph) Evidence(id string) string {
	if guess := g.node(id).cycleEvidence; guess != "" {
		return guess
	}
	evidence := ""
	for _, w := range g.Waiters(id) {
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
		return len(g.nodes) + 1
	case r.Inferred():
		return 1 + slices.Index(g.Waiters(r.ID)[0].Blockers, r.ID)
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
		for _, b := range g.Wait(id).Blockers {
			if g.Wait(b) == nil {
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
		if len(members) > 1 || slices.Contains(g.Wait(id).Blockers, id) {
			cycles = append(cycles, slices.SortedFunc(slices.Values(members), CompareIDs))
		}
	}
	for id, n := range g.nodes {
		if n.wait != nil && len(n.waiters) > 0 && index[id] == 0 {
			visit(id)
		}
	}
	return cycles
}

// CompareIDs orders ids as numbers would be, so that 9 comes before 10.
func CompareIDs(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
