package diagnose

import (
	"cmp"
	"slices"

	"locktop/internal/reason"
	"locktop/model"
)

// Candidates are the roots that were guessed at for one lock. Any of them may be innocent.
type Candidates struct {
	// Roots has the likeliest first.
	Roots []string
	// Blocked counts the distinct sessions that wait on any of them.
	Blocked int
}

// findCandidates joins the inferred roots that share a wait.
func (g *Graph) findCandidates() {
	isGuess := map[string]bool{}
	for _, root := range g.Roots {
		isGuess[root.ID] = root.Inferred() && root.Cycle == nil
	}
	for _, root := range g.Roots {
		if isGuess[root.ID] && g.rivals[root.ID] == nil {
			g.markRivals(root.ID, isGuess)
		}
	}
	var sets []*Candidates
	for _, root := range g.Roots {
		set := g.rivals[root.ID]
		if set == nil {
			continue
		}
		if set.Roots == nil {
			sets = append(sets, set)
		}
		set.Roots = append(set.Roots, root.ID)
	}
	for _, set := range sets {
		set.Blocked = len(g.Below(true, set.Roots...))
		g.Candidates = append(g.Candidates, *set)
	}
	slices.SortStableFunc(g.Candidates, func(a, b Candidates) int { return cmp.Compare(b.Blocked, a.Blocked) })
}

// markRivals gives one set to a root and to every guess that shares a wait with one of the set.
func (g *Graph) markRivals(id string, isGuess map[string]bool) {
	set, followed := &Candidates{}, map[*model.Wait]bool{}
	for queue := []string{id}; len(queue) > 0; queue = queue[1:] {
		for _, w := range g.Waiters(queue[0]) {
			if followed[w] || !w.HasCandidates() {
				continue
			}
			followed[w] = true
			for _, rival := range w.Blockers {
				if isGuess[rival] && g.rivals[rival] == nil {
					g.rivals[rival] = set
					queue = append(queue, rival)
				}
			}
		}
	}
}

// CandidatesOf is the set that a root is one of, or nil.
func (g *Graph) CandidatesOf(id string) *Candidates { return g.rivals[id] }

// candidateCause stands in for the findings of a root that nothing ties to the lock.
func (g *Graph) candidateCause(id string) Finding {
	lock := g.Waiters(id)[0].Lock
	return Finding{
		Summary: reason.MayHold.With(model.Args{Lock: lock, Parts: []model.Reason{reason.Witness(g.Snapshot.Server)}}),
		Now:     reason.SettleFirst.Of(g.Settles(id)),
	}
}

// Settles says how to find out whether an inferred holder is the true one.
func (g *Graph) Settles(id string) model.Reason {
	byOwner := reason.SettleByOwner
	if g.Snapshot.Server.Pasted && !toRunNext(g.Snapshot).IsZero() {
		return reason.SettleByMoreEvidence
	}
	waits := g.Waiters(id)
	if len(waits) == 0 || g.Snapshot.Server.Flavor != model.MariaDB || !slices.ContainsFunc(g.Snapshot.Notices, listsNoMetadataLocks) {
		return byOwner
	}
	switch waits[0].Lock.Kind {
	case model.KindMetadata, model.KindNamed:
		return reason.SettleByPlugin
	}
	// That statement is a write, so it would wait for a global read lock too.
	return byOwner
}

func listsNoMetadataLocks(n model.Notice) bool { return n.Section == model.SectionMetadata && !n.Blind }

// toRunNext is what a paste's first doubt asks for.
func toRunNext(s *model.Snapshot) model.Reason {
	if len(s.Notices) == 0 {
		return model.Reason{}
	}
	return s.Notices[0].Fix
}
