package present

import (
	"cmp"
	"slices"

	"locktop/internal/diagnose"
	"locktop/model"
)

// TreeOrders names the values of View.Order for the tree.
var TreeOrders = []string{"blocked", "wait"}

// mostQueues is how many contended keys of one table a holder lists before they fold into one line.
const mostQueues = 4

// node is one session, or a fold of waiters that block nobody.
type node struct {
	key      string
	ids      []string
	children []*node
	root     *diagnose.Root
	// weight counts the waiters in and under it, and longest is their longest wait.
	weight  int
	longest float64
	// keys counts the different locks that a fold waits for.
	keys int
	// group is set on a fold of like roots, and candidates on one of guesses. Its members are the roots, each with its own waiters.
	group      *diagnose.Group
	candidates bool
	members    []*node
}

func (n *node) fold() bool { return len(n.ids) > 1 }

// forest places each waiter once, under the first root that reaches it.
type forest struct {
	graph  *diagnose.Graph
	view   View
	placed map[string]bool
}

func (f *forest) roots() []*node {
	var roots []*node
	for _, r := range f.graph.Roots {
		f.placed[r.ID] = true
	}
	for i, r := range f.graph.Roots {
		if n := f.grow(r.ID, false); n != nil {
			n.root, n.weight = &f.graph.Roots[i], r.Blocked
			roots = append(roots, n)
		}
	}
	roots = f.foldGroups(roots)
	f.sort(roots)
	return roots
}

// foldGroups makes one node of each group and of each set of candidates, above all of its waiters.
func (f *forest) foldGroups(roots []*node) []*node {
	groupOf := map[string]*node{}
	for i, group := range f.graph.Groups {
		// Two that hold up different waiters read better apart.
		if len(group.Roots) > 2 {
			n := &node{key: "group/" + group.User + "/" + group.Program + "/" + string(group.Statement) + AllTags(f.graph.Locking(group.Roots[0])).Site(), group: &f.graph.Groups[i], weight: group.Blocked}
			for _, id := range group.Roots {
				groupOf[id] = n
			}
		}
	}
	for _, candidates := range f.graph.Candidates {
		n := &node{key: "candidates/" + candidates.Roots[0], candidates: true, weight: candidates.Blocked}
		for _, id := range candidates.Roots {
			groupOf[id] = n
		}
	}
	var folded []*node
	for _, root := range roots {
		n := groupOf[root.key]
		if n == nil {
			folded = append(folded, root)
			continue
		}
		if n.ids == nil {
			folded = append(folded, n)
		}
		n.ids, n.members, n.longest = append(n.ids, root.key), append(n.members, root), max(n.longest, root.longest)
	}
	for i, n := range folded {
		switch {
		case len(n.members) == 1:
			folded[i] = n.members[0]
		case len(n.members) > 1:
			n.children = f.waitersOf(n)
		}
	}
	return folded
}

func (f *forest) waitersOf(group *node) []*node {
	var leaves []*model.Wait
	var branches []*node
	for _, member := range group.members {
		for _, child := range member.children {
			if len(child.children) > 0 {
				branches = append(branches, child)
				continue
			}
			for _, id := range child.ids {
				leaves = append(leaves, f.graph.Wait(id))
			}
		}
	}
	children := append(foldLeaves(group.key, leaves), branches...)
	f.sort(children)
	return children
}

// grow returns nil when the filter matches nothing in or under the session.
func (f *forest) grow(id string, matchedAbove bool) *node {
	matched := matchedAbove || f.view.matches(f.graph, id)
	n := &node{key: id, ids: []string{id}, weight: 1}
	if w := f.graph.Wait(id); w != nil {
		n.longest = w.Age.About()
	}
	var leaves, branches []*model.Wait
	for _, w := range f.graph.Waiters(id) {
		switch {
		case f.placed[w.Waiter]:
		case len(f.graph.Waiters(w.Waiter)) > 0:
			branches = append(branches, w)
		case matched || f.view.matches(f.graph, w.Waiter):
			leaves = append(leaves, w)
		}
		f.placed[w.Waiter] = true
	}
	n.children = foldLeaves(id, leaves)
	for _, w := range branches {
		if child := f.grow(w.Waiter, matched); child != nil {
			n.children = append(n.children, child)
		}
	}
	for _, child := range n.children {
		n.weight, n.longest = n.weight+child.weight, max(n.longest, child.longest)
	}
	if f.sort(n.children); !matched && len(n.children) == 0 {
		return nil
	}
	return n
}

func (f *forest) sort(nodes []*node) {
	slices.SortStableFunc(nodes, func(a, b *node) int {
		if TreeOrders[f.view.Order%len(TreeOrders)] == "wait" {
			return cmp.Compare(b.longest, a.longest)
		}
		return cmp.Compare(b.weight, a.weight)
	})
}

// foldLeaves makes one node of each queue, or of each table that has many.
func foldLeaves(holder string, waits []*model.Wait) []*node {
	type table struct {
		kind   model.Kind
		object string
	}
	type queue struct {
		table
		place string
	}
	slices.SortStableFunc(waits, func(a, b *model.Wait) int { return cmp.Compare(b.Age.About(), a.Age.About()) })
	known, queues := map[queue]bool{}, map[table]int{}
	for _, w := range waits {
		if q := (queue{table{w.Lock.Kind, w.Lock.Object}, w.Lock.Place}); !known[q] {
			known[q] = true
			queues[q.table]++
		}
	}
	var nodes []*node
	byQueue := map[queue]*node{}
	for _, w := range waits {
		q, keys := queue{table{w.Lock.Kind, w.Lock.Object}, w.Lock.Place}, 1
		if queues[q.table] > mostQueues {
			q.place, keys = "", queues[q.table]
		}
		n := byQueue[q]
		if n == nil {
			n = &node{key: w.Waiter, longest: w.Age.About(), keys: keys}
			nodes, byQueue[q] = append(nodes, n), n
		} else if n.weight == 1 {
			n.key = holder + "/" + string(q.kind) + "/" + q.object + "/" + q.place
		}
		n.ids = append(n.ids, w.Waiter)
		n.weight++
	}
	return nodes
}
