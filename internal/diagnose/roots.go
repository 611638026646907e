// Package diagnose judges one reading: its roots, their causes, and the ways out. It also finds a deadlock's pattern.
package diagnose

import (
	"cmp"
	"maps"
	"slices"

	"locktop/internal/reason"
	"locktop/model"
)

// Graph is a reading's waits, with their roots.
type Graph struct {
	*model.Graph
	// Roots are sorted by how many they block.
	Roots []Root
	// Groups are the sets of two or more like roots, sorted by how many they block.
	Groups []Group
	// Candidates are the sets of guesses, sorted by how many they block. A guess is never in a group.
	Candidates []Candidates

	limits model.Limits
	// rivals has each candidate's set, and inCycle the certainty of each member's cycle.
	rivals  map[string]*Candidates
	inCycle map[string]model.Certainty
}

// link finds no roots.
func link(s *model.Snapshot) *Graph {
	return &Graph{Graph: model.Link(s), rivals: map[string]*Candidates{}, inCycle: map[string]model.Certainty{}}
}

// Root is a session that blocks others and waits for nobody, or a cycle.
type Root struct {
	ID string
	// Blocked counts the distinct sessions that wait on it, directly or not.
	Blocked int
	// Certainty is that of its being a root: that it is in the way, and does not itself wait.
	Certainty model.Certainty
	// Cycle lists the sessions that wait for each other, when the root is one of them.
	Cycle []string
	// Findings are ordered worst first.
	Findings []Finding
	// Cause is the worst finding, or a plain sentence with no code when none applies.
	Cause Finding
}

// Inferred reports whether the root is a guess.
func (r *Root) Inferred() bool { return r.ID != model.Unknown && !r.Certainty.IsSure() }

// Analyze finds the roots of a snapshot and their causes.
func Analyze(s *model.Snapshot, limits model.Limits) *Graph {
	g := link(s)
	g.limits = limits
	g.findRoots()
	g.findCandidates()
	g.findGroups()

	return g
}

// Blocked counts the distinct sessions that wait on id, directly or not.
func (g *Graph) Blocked(id string) int {
	if len(g.Roots) > 0 && g.Roots[0].ID == id { // asked for on every frame
		return g.Roots[0].Blocked
	}
	return len(g.Below(true, id))
}

// Guessed counts those of Blocked that only inference puts under id.
func (g *Graph) Guessed(id string) int { return g.Blocked(id) - len(g.Below(false, id)) }

// RootOf is the worst root that the session is, or waits on. It may be nil.
func (g *Graph) RootOf(id string) *Root {
	above := g.Above(id)
	for i, r := range g.Roots {
		if r.ID == id || above[r.ID] {
			return &g.Roots[i]
		}
	}
	return nil
}

func (g *Graph) findRoots() {
	for id, n := range g.Nodes() {
		if n.Wait == nil && len(n.Waiters) > 0 {
			g.Roots = append(g.Roots, Root{ID: id})
		}
	}
	for _, cycle := range g.Cycles() {
		g.Roots = append(g.Roots, Root{ID: cycle[0], Cycle: cycle})
		whole := model.Sure
		for _, id := range cycle {
			whole = whole.And(g.Wait(id).Certainty)
		}
		for _, id := range cycle {
			g.inCycle[id] = whole
		}
	}
	d := diagnosis{graph: g, further: make([]*examined, len(g.Nodes()))}
	found, seen := make([]*model.Node, 0, len(g.Nodes())), make([]bool, len(g.Nodes()))
	for i := range g.Roots {
		root := &g.Roots[i]
		below := g.Walk(found, seen, true, root.ID)
		root.Blocked, root.Certainty = len(below), g.Certainty(root.ID)
		d.diagnose(root, below)
	}
	slices.SortFunc(g.Roots, func(a, b Root) int {
		if a.Blocked != b.Blocked {
			return cmp.Compare(b.Blocked, a.Blocked)
		}
		return cmp.Or(cmp.Compare(g.doubt(a), g.doubt(b)), model.CompareIDs(a.ID, b.ID))
	})
}

// Certainty is that of a blocker's place in the graph. A session that blocks nobody has nothing to be unsure of.
func (g *Graph) Certainty(id string) model.Certainty {
	if whole, isMember := g.inCycle[id]; isMember {
		return whole
	}
	if len(g.Waiters(id)) == 0 {
		return model.Sure
	}
	var named model.Certainty
	for _, w := range g.Waiters(id) {
		if named = named.Or(w.Certainty); named.IsSure() {
			break
		}
	}
	if s := g.Session(id); g.Wait(id) == nil && !s.Idle && !s.GoesOn {
		return named.And(model.Guess(reason.MayItselfWait.Of(reason.Witness(g.Snapshot.Server))))
	}
	return named
}

// IsGuess reports whether a session is blamed by inference.
func (g *Graph) IsGuess(id string) bool { return id != model.Unknown && !g.Certainty(id).IsSure() }

// doubt orders roots that block equally many: the certain ones first, then
// candidates in the order in which the source ranked them.
func (g *Graph) doubt(r Root) int {
	switch {
	case r.ID == model.Unknown:
		return len(g.Nodes()) + 1
	case r.Inferred():
		return 1 + slices.Index(g.Waiters(r.ID)[0].Blockers, r.ID)
	}
	return 0
}

// BlockingAppliers lists the roots that hold up an applier.
func (g *Graph) BlockingAppliers() (roots []string) {
	above := map[string]bool{}
	for _, s := range g.Snapshot.Sessions {
		if s.Applier != "" {
			maps.Copy(above, g.Above(s.ID))
		}
	}
	for _, root := range g.Roots {
		if above[root.ID] && g.Session(root.ID).Applier == "" {
			roots = append(roots, root.ID)
		}
	}
	return roots
}
