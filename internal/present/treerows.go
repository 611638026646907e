package present

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// deepest is the most levels that the tree indents.
const deepest = 6

type treeRow struct {
	*node
	prefix string
	closed bool
}

// Tree lists the roots, worst first, each above those who wait on it.
func Tree(g *model.Graph, v View) List {
	var list List
	var rows []treeRow
	var walk func(n *node, prefix, below string, depth int)
	walk = func(n *node, prefix, below string, depth int) {
		item := Item{Key: n.key, Sessions: n.ids, Foldable: n.fold() || len(n.children) > 0}
		item.Open = item.Foldable && n.fold() == v.Toggled[n.key]
		list.Items, rows = append(list.Items, item), append(rows, treeRow{n, prefix, item.Foldable && !item.Open})
		if !item.Open {
			return
		}
		children := n.children
		if n.fold() {
			members := make([]node, len(n.ids))
			for i, id := range n.ids {
				members[i] = node{key: id, ids: n.ids[i : i+1]}
				children = append(children, &members[i])
			}
		}
		branch, last, through, after := below+"├─ ", below+"└─ ", below+"│  ", below+"   "
		if depth >= deepest {
			through, after = below, below
		}
		for i, child := range children {
			if i < len(children)-1 {
				walk(child, branch, through, depth+1)
			} else {
				walk(child, last, after, depth+1)
			}
		}
	}
	for _, root := range (&forest{g, v, make(map[string]bool, len(g.Snapshot.Waits))}).roots() {
		walk(root, "", "", 1)
	}
	idWidth := 10
	for _, r := range rows {
		idWidth = max(idWidth, strings.Count(r.prefix, "")+len(r.ids[0]))
	}
	columns := []column{
		{"ID", min(idWidth, v.Width*2/5), false}, {"WAIT", 6, true}, {"BLOCKS", 6, true}, {"LOCK", min(max(v.Width/5, 19), 36), false},
		{"USER", onlyIf(v.Width >= wide, 20), false}, {"STATEMENT", 0, false},
	}
	list.Heading = heading(columns)
	list.Line = func(i int) Line { return row(columns, rows[i].cells(g, v.Limits)...) }
	return list
}

func (r treeRow) cells(g *model.Graph, limits model.Limits) []Line {
	s, w := g.Session(r.ids[0]), g.Wait(r.ids[0])
	id, statement, account := Line{Faint.Span(r.prefix), Plain.Span(s.ID)}, doing(s), Plain.Say(s.Account())
	var wait, blocks, lock Line
	if w != nil {
		wait, lock = alarm(limits.Overdue(w)).Say(words.Span(w.Seconds)), Plain.Say(w.Lock.Brief())
	}
	if blocked := g.Blocked(s.ID); blocked > 0 {
		blocks = Plain.Say(strconv.Itoa(blocked))
		if r.root != nil && g.Snapshot.Incomplete {
			blocks[0].Text += "+"
		}
		blocks[0].Tone = alarm(blocked > limits.MostWaiters(g.Snapshot.Server.Flavor))
	}
	switch {
	case r.fold():
		id[1].Text = "×" + strconv.Itoa(len(r.ids))
		statement, account = foldCells(g, r.ids)
		if r.keys > 1 {
			lock = Plain.Say(tableOf(w.Lock) + " " + words.Count(r.keys, "key"))
		}
	case r.root != nil && w == nil:
		id[1].Tone, wait, lock = Strong, Plain.Say(activity(s)), Plain.Say(holding(g, s, len(r.children) == 0))
	case r.root != nil:
		id[1].Tone, statement = Strong, append(Bad.Say("cycle "), statement...)
	}
	if r.closed && !r.fold() {
		id = append(id, Faint.Span("+"))
	}
	if r.guessed(g) {
		statement = append(Warn.Say("inferred "), statement...)
	}
	return []Line{id, wait, blocks, lock, account, statement}
}

// guessed marks one that is blamed by inference. Where its blame is otherwise
// certain, it marks the waiters whose part is not.
func (r treeRow) guessed(g *model.Graph) bool {
	return g.Evidence(r.ids[0]) != "" || slices.ContainsFunc(r.ids, func(id string) bool {
		w := g.Wait(id)
		return w != nil && w.Inferred() && len(w.Blockers) > 0 && g.Evidence(w.Blockers[0]) == ""
	})
}

func foldCells(g *model.Graph, ids []string) (statement, account Line) {
	first := g.Session(ids[0])
	statement, account = doing(first), Plain.Say(first.Account())
	if slices.ContainsFunc(ids, func(id string) bool { return g.Session(id).Statement != first.Statement }) {
		statement = Plain.Say(sqltext.Shape(first.Statement))
		// A sample is enough to say that the line does not speak for all.
		if slices.ContainsFunc(ids[:min(len(ids), 50)], func(id string) bool { return sqltext.Shape(g.Session(id).Statement) != statement[0].Text }) {
			statement = append(Faint.Say("e.g. "), statement...)
		}
	}
	if slices.ContainsFunc(ids, func(id string) bool { s := g.Session(id); return s.User != first.User || s.Host != first.Host }) {
		account = Faint.Say("several")
	}
	return statement, account
}

// tableOf leaves out the schema.
func tableOf(l model.Lock) string { return l.Object[strings.IndexByte(l.Object, '.')+1:] }

func activity(s *model.Session) string {
	switch {
	case s.Trx != nil && s.Trx.RollingBack:
		return "undo"
	case s.Idle:
		return "idle"
	case s.Statement != "":
		return "active"
	}
	return ""
}

// holding says what a root has that others want. One whose waiters are all
// shown under an earlier root "also" holds.
func holding(g *model.Graph, s *model.Session, also bool) string {
	lock := g.Waiters(s.ID)[0].Lock
	what := lock.Brief()
	switch locked := s.Trx.RowsLocked(); {
	case lock.Kind == model.KindRow && locked > 1:
		what = words.Count(locked, "row")
	case lockmode.InnoDB(lock.Mode).InsertIntention():
		what = tableOf(lock) + " gap"
	case lock.Kind == model.KindFlush:
		what = "a table open"
	case lock.Kind == model.KindCommit:
		what = model.Lock{Kind: model.KindGlobal}.Brief()
	case lock.Kind != model.KindRow && lock.Kind != model.KindNamed && lock.Object != "":
		what = tableOf(lock)
	}
	switch {
	case s.ID == model.Unknown:
		return "holder not known"
	case also:
		return "also " + what
	case lock.Kind == model.KindGlobal, lock.Kind == model.KindCommit:
		return what
	}
	return "holds " + what
}
