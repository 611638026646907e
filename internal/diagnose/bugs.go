package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"locktop/model"
)

// Bug is what the deadlocks of one mistake have in common, whatever the form of their statements.
type Bug struct {
	Pattern string
	// Tables are those that were waited for, and Sites the tags of the statements that waited. Both are sorted.
	Tables, Sites []string
	// kind is the same for the patterns that one fix ends.
	kind string
}

// crossings are the ways in which one line of code can meet rows in another order, as the optimizer chooses.
// The fix of the last ends them all.
var crossings = []string{"locking-scan", "index-order", "opposite-order"}

// BugOf sums up a deadlock.
func BugOf(d *model.Deadlock) Bug {
	pattern := PatternOf(d)
	bug := Bug{Pattern: pattern.Code, Tables: slices.Sorted(slices.Values(cycleOf(d).tables)), kind: string(pattern.Fix.Steps()[0].Code)}
	lacksIndex := false
	for _, p := range d.Parties {
		lacksIndex = lacksIndex || p.Access != nil && p.Access.Certain
		if site := p.Running().Tags.Site(); site != "" {
			bug.Sites = addNew(bug.Sites, site)
		}
	}
	if slices.Sort(bug.Sites); bug.Sites != nil && !lacksIndex && slices.Contains(crossings, pattern.Code) {
		bug.kind = "crossing"
	}
	return bug
}

// Key is equal for equal bugs.
func (b Bug) Key() string {
	return cmp.Or(b.kind, b.Pattern) + ": " + strings.Join(slices.Concat(b.Tables, b.Sites), " ")
}

// IsBetterExample compares a later deadlock with an earlier one of its bug: by how much its fix ends, and then by its steps.
func IsBetterExample(later, earlier *model.Deadlock) bool {
	reach := func(d *model.Deadlock) int { return slices.Index(crossings, PatternOf(d).Code) }
	return cmp.Or(cmp.Compare(reach(later), reach(earlier)), cmp.Compare(later.StepsKnown(), earlier.StepsKnown())) >= 0
}
