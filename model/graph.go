package model

import (
	"cmp"
	"slices"
	"sync"
)

// Unknown is the ID of the root that stands for every holder that could not be found.
const Unknown = "unknown"

// Graph is a snapshot's waits, joined across every kind of lock.
type Graph struct {
	Snapshot *Snapshot
	nodes    map[string]*Node
	// unmasked links the reading as it was before masking. It is nil when nothing was masked.
	unmasked func() *Graph
}

// Node is a session's place in the graph.
type Node struct {
	ID string
	// Index counts the nodes from 0.
	Index int
	Wait  *Wait
	// Waiters are the waits that name it, and Below has their nodes in the same order.
	Waiters []*Wait
	Below   []*Node
	session *Session
}

// absent stands for a session that the graph does not have.
var absent = &Node{}

// Node has no ID for a session that the graph does not have.
func (g *Graph) Node(id string) *Node { return cmp.Or(g.nodes[id], absent) }

// Nodes has one for each session and each blocker, by its id.
func (g *Graph) Nodes() map[string]*Node { return g.nodes }

// Link joins a snapshot's waits and sessions, and works out nothing more.
func Link(s *Snapshot) *Graph {
	g := &Graph{Snapshot: s, nodes: make(map[string]*Node, len(s.Sessions))}
	nodeOf := func(id string) *Node {
		if g.nodes[id] == nil {
			g.nodes[id] = &Node{ID: id, Index: len(g.nodes)}
		}
		return g.nodes[id]
	}
	for i := range s.Sessions {
		nodeOf(s.Sessions[i].ID).session = &s.Sessions[i]
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		waiter := nodeOf(w.Waiter)
		waiter.Wait = w
		for _, id := range BlockersOf(w) {
			blocker := nodeOf(id)
			blocker.Waiters, blocker.Below = append(blocker.Waiters, w), append(blocker.Below, waiter)
		}
	}
	if s.unmasked != nil {
		g.unmasked = sync.OnceValue(func() *Graph { return Link(s.unmasked) })
	}
	return g
}

var unknownBlocker = []string{Unknown}

// BlockersOf has Unknown for a wait that names none.
func BlockersOf(w *Wait) []string {
	if len(w.Blockers) == 0 {
		return unknownBlocker
	}
	return w.Blockers
}

// Session never returns nil: a session that was not read has only its ID.
func (g *Graph) Session(id string) *Session {
	if s := g.Node(id).session; s != nil {
		return s
	}
	return &Session{ID: id}
}

// Wait is what the session waits for, or nil.
func (g *Graph) Wait(id string) *Wait { return g.Node(id).Wait }

// Waiters are the waits that name the session as a blocker.
func (g *Graph) Waiters(id string) []*Wait { return g.Node(id).Waiters }

// Below lists those that wait on any of the sessions, directly or not, the nearest first.
func (g *Graph) Below(inferredToo bool, ids ...string) []*Node {
	return g.Walk(nil, make([]bool, len(g.nodes)), inferredToo, ids...)
}

// Walk is below in the caller's memory, for there can be thousands of roots.
func (g *Graph) Walk(found []*Node, seen []bool, inferredToo bool, ids ...string) []*Node {
	clear(seen)
	for _, id := range ids {
		if n := g.nodes[id]; n != nil {
			found, seen[n.Index] = append(found, n), true
		}
	}
	starts := len(found)
	for i := 0; i < len(found); i++ {
		for _, waiter := range found[i].Below {
			if !seen[waiter.Index] && (inferredToo || !waiter.Wait.Inferred()) {
				found, seen[waiter.Index] = append(found, waiter), true
			}
		}
	}
	return found[starts:]
}

// Above has those that a session waits on, directly or not.
func (g *Graph) Above(id string) map[string]bool {
	seen := map[string]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		w := g.Wait(queue[0])
		if w == nil {
			continue
		}
		for _, b := range BlockersOf(w) {
			if !seen[b] {
				seen[b] = true
				queue = append(queue, b)
			}
		}
	}
	return seen
}

// Cycles returns the groups of sessions that wait for each other
// (Tarjan's strongly connected components). Ending a holder outside the group
// would not undo such a knot, so each is a root.
func (g *Graph) Cycles() [][]string {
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
		if n.Wait != nil && len(n.Waiters) > 0 && index[id] == 0 {
			visit(id)
		}
	}
	return cycles
}

// CompareIDs orders ids as numbers would be, so that 9 comes before 10.
func CompareIDs(a, b string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}
