package diagnose

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"locktop/model"
)

func waits(edges map[string][]string) *Graph {
	s := &model.Snapshot{}
	for waiter, blockers := range edges {
		s.Waits = append(s.Waits, model.Wait{Waiter: waiter, Certainty: model.Sure, Blockers: blockers, Lock: model.Lock{Kind: model.KindRow}})
	}
	for id := range model.Link(s).Nodes() {
		s.Sessions = append(s.Sessions, model.Session{ID: id, GoesOn: edges[id] == nil})
	}
	return Analyze(s, model.DefaultLimits())
}

func randomEdges(seed uint64) map[string][]string {
	random, edges := rand.New(rand.NewPCG(seed, 0)), map[string][]string{}
	n := 2 + random.IntN(14)
	for i := range n {
		if random.IntN(4) == 0 {
			continue
		}
		var blockers []string
		for range random.IntN(4) {
			if b := strconv.Itoa(random.IntN(n)); b != strconv.Itoa(i) && !slices.Contains(blockers, b) {
				blockers = append(blockers, b)
			}
		}
		edges[strconv.Itoa(i)] = blockers
	}
	return edges
}

func reaches(edges map[string][]string, from, to string, seen map[string]bool) bool {
	blockers, waiting := edges[from]
	if seen[from] || !waiting {
		return false
	}
	seen[from] = true
	return len(blockers) == 0 && to == model.Unknown || slices.ContainsFunc(blockers, func(b string) bool { return b == to || reaches(edges, b, to, seen) })
}

// simulate ends one session, and then everyone whose blockers have all ended.
func simulate(edges map[string][]string, killed string) int {
	gone := map[string]bool{killed: true}
	for changed := true; changed; {
		changed = false
		for waiter, blockers := range edges {
			if !gone[waiter] && len(blockers) > 0 && !slices.ContainsFunc(blockers, func(b string) bool { return !gone[b] }) {
				gone[waiter], changed = true, true
			}
		}
	}
	return len(gone) - 1
}

func TestEveryFixHasATargetHoweverTheQueuesMove(t *testing.T) {
	for seed := range uint64(500) {
		s, random := waits(randomEdges(seed)).Snapshot, rand.New(rand.NewPCG(seed, 1))
		slices.SortFunc(s.Waits, func(a, b model.Wait) int { return model.CompareIDs(a.Waiter, b.Waiter) })
		s.Queues = []model.Queue{{Handovers: 9}, {Held: 60}}
		for i := range s.Waits {
			s.Waits[i].Queue = 1 + random.IntN(4)/3
		}
		for _, fix := range Analyze(s, model.DefaultLimits()).Fixes() {
			if len(fix.Targets) == 0 {
				t.Fatalf("seed %d: %+v", seed, fix)
			}
		}
	}
}

func TestGraphProperties(t *testing.T) {
	for seed := range uint64(3000) {
		edges := randomEdges(seed)
		g := waits(edges)
		for i, root := range g.Roots {
			blocked := 0
			for waiter := range edges {
				if waiter != root.ID && reaches(edges, waiter, root.ID, map[string]bool{}) {
					blocked++
				}
			}
			_, waiting := edges[root.ID]
			switch {
			case root.Blocked != blocked:
				t.Fatalf("seed %d: %s blocks %d, not %d: %v", seed, root.ID, root.Blocked, blocked, edges)
			case i > 0 && g.Roots[i-1].Blocked < root.Blocked:
				t.Fatalf("seed %d: the roots are out of order", seed)
			case waiting != (root.Cycle != nil), waiting && !reaches(edges, root.ID, root.ID, map[string]bool{}):
				t.Fatalf("seed %d: root %s waits, but not in a cycle: %v", seed, root.ID, edges)
			case root.Cause.Summary.IsZero() || root.Cause.Now.IsZero():
				t.Fatalf("seed %d: root %s has no cause", seed, root.ID)
			}
		}
		for waiter := range edges {
			if g.RootOf(waiter) == nil {
				t.Fatalf("seed %d: %s is under no root: %v", seed, waiter, edges)
			}
			if got, want := g.Frees(waiter), simulate(edges, waiter); got != want {
				t.Fatalf("seed %d: killing %s frees %d, not %d: %v", seed, waiter, got, want, edges)
			}
		}
		// Maps hand out their entries in another order each time.
		if again := waits(edges); !slices.EqualFunc(g.Roots, again.Roots, func(a, b Root) bool { return a.ID == b.ID }) {
			t.Fatalf("seed %d: the roots depend on the order of the waits", seed)
		}
	}
}

func TestAWaiterWithASecondBlockerIsNotFreed(t *testing.T) {
	g := waits(map[string][]string{"3": {"1", "2"}, "4": {"3"}, "5": {"1"}})
	if g.Blocked("1") != 3 || g.Frees("1") != 1 {
		t.Errorf("blocks %d and frees %d, want 3 and 1", g.Blocked("1"), g.Frees("1"))
	}
}
