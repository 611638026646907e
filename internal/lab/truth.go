package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/model"
)

// Compare says how a reading differs from the truth. A root beside the true
// ones is allowed only if it is marked as a guess and comes after them, or with others.
func (t Truth) Compare(g *diagnose.Graph, others bool) error {
	var faults []error
	fault := func(format string, args ...any) { faults = append(faults, fmt.Errorf(format, args...)) }
	is := func(id string) func(diagnose.Root) bool {
		return func(r diagnose.Root) bool { return r.ID == id || id == "trx:" && strings.HasPrefix(r.ID, id) }
	}
	for i, id := range t.Roots {
		at := slices.IndexFunc(g.Roots, is(id))
		if at < 0 {
			fault("%s is not a root", id)
			continue
		}
		root := g.Roots[at]
		if root.Blocked != t.Blocked && t.Blocked >= 0 {
			fault("%s blocks %d, not %d", id, root.Blocked, t.Blocked)
		}
		if i > 0 {
			continue
		}
		if !slices.ContainsFunc(g.Waiters(root.ID), func(w *model.Wait) bool {
			return w.Lock.Kind == t.Kind && (t.Object == "" || w.Lock.Object == t.Object) && (t.Key == "" || w.Lock.Key == t.Key)
		}) {
			fault("nobody waits on %s for %s %s %s", id, t.Kind, t.Object, t.Key)
		}
		for _, code := range slices.Concat(t.Codes, t.Never) {
			found := slices.ContainsFunc(root.Findings, func(f diagnose.Finding) bool { return f.Code == code })
			if found != slices.Contains(t.Codes, code) {
				fault("finding %s: present is %t", code, found)
			}
		}
	}
	innocent := ""
	for _, root := range g.Roots {
		switch guilty := slices.ContainsFunc(t.Roots, func(id string) bool { return is(id)(root) }); {
		case others:
		case guilty && innocent != "":
			fault("%s holds nothing in the way, but is guessed at before %s", innocent, root.ID)
		case guilty:
		case root.Inferred():
			innocent = root.ID
		default:
			fault("%s is blamed, but holds nothing in the way", root.ID)
		}
	}
	return errors.Join(faults...)
}
