package source_test

import (
	"slices"
	"strings"
	"testing"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/internal/remedy"
)

func TestEveryRemedyKeepsAnInvariant(t *testing.T) {
	for _, r := range remedy.All() {
		kept := slices.ContainsFunc(lab.Workloads, func(p lab.Workload) bool { return slices.Contains(p.Remedies, r) && p.Invariant != "" })
		if reason := lab.NoInvariant[r]; kept == (reason != "") {
			t.Errorf("it needs either a program with an invariant or a reason why it has none: %s", r)
		}
	}
	for _, p := range lab.Workloads {
		for _, r := range p.Remedies {
			if !strings.Contains(present.Advice(r.For()), p.Guard) {
				t.Errorf("%s relies on %q, which the advice does not say: %s", p.Name, p.Guard, r)
			}
		}
	}
}

// With the advice followed, the invariant must hold in any order of the statements. Without its guard, it must break.
func TestWorkloads(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		for _, p := range lab.Workloads {
			if p.On[0] != server.Version && (!labtest.Full() || !slices.Contains(p.On, server.Version)) {
				continue
			}
			t.Run(p.Name, func(t *testing.T) {
				server := server
				if p.Options != nil {
					server = labtest.Start(t, server.Version, p.Options...)
				}
				holds := func(seed uint64, careless bool) bool {
					stage := labtest.Stage(t, server)
					held := stage.Run(p, seed, careless)
					labtest.Check(t, stage.Close())
					return held
				}
				seeds := uint64(1)
				if labtest.Full() {
					seeds = 4
				}
				for seed := range seeds {
					if !holds(seed, false) {
						t.Errorf("with the seed %d, it is not so that %s", seed, p.Invariant)
					}
				}
				if p.Guard != "" && holds(0, true) {
					t.Errorf("even without %q it is so that %s, so that proves nothing", p.Guard, p.Invariant)
				}
			})
		}
	})
}
