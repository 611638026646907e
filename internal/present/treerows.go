package present

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/diagnose"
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
	// hasSecondLine is set when its locking statement is on the row below, and isSecondLine on that row.
	hasSecondLine, isSecondLine bool
}

// Tree lists the roots, worst first, each above those who wait on it.
func Tree(g *diagnose.Graph, v View) List {
	var list List
	var rows []treeRow
	var walk func(n *node, prefix, below string, depth int)
	walk = func(n *node, prefix, below string, depth int) {
		item := Item{Key: n.key, Sessions: n.ids, Group: n.group != nil, Candidates: n.candidates, Foldable: n.fold() || len(n.children) > 0}
		item.Open = item.Foldable && n.fold() == v.Toggled[n.key]
		list.Items, rows = append(list.Items, item), append(rows, treeRow{node: n, prefix: prefix, closed: item.Foldable && !item.Open})
		children := n.children
		switch {
		case n.members != nil && item.Open:
			children = n.members
		case n.members != nil: // folded, it still shows its waiters
		case !item.Open:
			return
		case n.fold():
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
	columns := treeColumns(g, v, rows)
	room := v.Width - row(columns, make([]Line, len(columns))...).Width()
	const mostSecondLines = 3
	for i, roots := 0, 0; i < len(rows) && roots < mostSecondLines && v.Width > 0; i++ {
		if hold, shown := rows[i].hold(g); shown && rows[i].prefix == "" {
			roots++
			if isCramped(hold, room, v.Width >= wide) {
				second, item := rows[i], list.Items[i]
				rows[i].hasSecondLine, second.isSecondLine, item.Continues = true, true, true
				i++
				rows, list.Items = slices.Insert(rows, i, second), slices.Insert(list.Items, i, item)
			}
		}
	}
	list.Heading = heading(columns)
	list.Line = func(i int) Line {
		if hold, _ := rows[i].hold(g); rows[i].isSecondLine {
			return append(Faint.Say("│ by "), lockedBy(hold)...)
		}
		return row(columns, rows[i].cells(g, v)...)
	}
	return list
}

// isCramped reports whether a statement would lose its table or a part of its WHERE beside its origin.
func isCramped(hold model.Hold, room int, isWide bool) bool {
	room -= originOf(hold, isWide).Width()
	if hold.Inferred() {
		room -= len("? ")
	}
	return hold.Statement != "" && !fitsWhole(sqltext.Parse(hold.Statement, hold.Cut), room)
}

// originOf is the code that took a lock, to stand before its statement.
func originOf(hold model.Hold, isWide bool) (line Line) {
	origin := briefPlace(AllTags(hold))
	if isWide {
		origin = place(AllTags(hold))
	}
	if origin != "" {
		line = Strong.Say(origin + "  ")
	}
	if hold.Via != nil {
		line = append(line, Plain.Span("via "+Via(hold.Via)+"  "))
	}
	return line
}

// hold is what the row's last column tells of, if that is a locking statement.
func (r treeRow) hold(g *diagnose.Graph) (model.Hold, bool) {
	switch {
	case r.group != nil:
		return groupHold(g, r.group), true
	case r.root == nil || r.fold() || g.Wait(r.ids[0]) != nil:
		return model.Hold{}, false
	}
	hold := g.Locking(r.ids[0])
	if r.root.Inferred() {
		hold = unmarked(hold)
	}
	return hold, hold.Statement != "" || DoubtOf(hold) != ""
}

// treeColumns gives the user and the lock what their first rows need, and the statement the rest.
func treeColumns(g *diagnose.Graph, v View, rows []treeRow) []column {
	const measured, leastStatement = 60, 18
	id, wait, who, lock := len("ID"), len("1m00s"), len("USER"), len("LOCK")
	for _, r := range rows[:min(len(rows), measured)] {
		cells := r.cells(g, v)
		id, wait = max(id, cells[0].Width()), max(wait, cells[1].Width())
		who, lock = max(who, cells[3].Width()), max(lock, cells[4].Width())
	}
	if len(rows) > measured {
		last := rows[len(rows)-1]
		id = max(id, Width(last.prefix)+len(last.ids[0])+1)
		wait = len("10m00s")
	}
	id, who = min(id, v.Width*2/5), min(who, v.Width/4)
	const others = 6 + 6 + 5*2
	lock = min(lock, max(v.Width-id-who-others-leastStatement, v.Width/3))
	return []column{{"ID", id, false}, {"WAIT", wait, true}, {"BLOCKS", 6, true}, {"USER", who, false}, {"LOCK", lock, false}, {"STATEMENT", 0, false}}
}

func (r treeRow) cells(g *diagnose.Graph, v View) []Line {
	s, w := g.Session(r.ids[0]), g.Wait(r.ids[0])
	id, statement, who := Line{Faint.Span(r.prefix), Plain.Span(s.ID)}, doing(s), Plain.Say(user(s, v.Width >= wide))
	var wait, blocks, lock Line
	if w != nil {
		wait, lock = alarm(v.Limits.Overdue(w)).Say(timeCell(w.Age)), Plain.Say(LockBrief(w.Lock))
	}
	blocked := r.weight
	if r.root == nil && r.members == nil {
		blocked = g.Blocked(s.ID)
	}
	if blocked > 0 {
		blocks = alarm(blocked > v.Limits.MostWaiters(g.Snapshot.Server.Flavor)).Say(strconv.Itoa(blocked))
		if (r.root != nil || r.members != nil) && g.Snapshot.Coverage == model.Partial {
			blocks[0].Text += "+"
		}
	}
	switch {
	case r.group != nil:
		id[1], who = Strong.Span("×"+strconv.Itoa(len(r.ids))), foldedUsers(g, r.ids, v)
		lock = Plain.Say(heldByGroup(g, r.ids))
		if r.group.Idle {
			wait = Plain.Say("idle")
		}
	case r.candidates:
		id[1], who = Strong.Span("1 of "+strconv.Itoa(len(r.ids))), foldedUsers(g, r.ids, v)
		lock, statement = Plain.Say(holding(g, s, false)), Plain.Say("likeliest first: "+words.List(r.ids))
	case r.fold():
		id[1].Text, statement, who = "×"+strconv.Itoa(len(r.ids)), foldedStatements(g, r.ids), foldedUsers(g, r.ids, v)
		if r.keys > 1 {
			lock = Plain.Say(tableOf(w.Lock) + ", " + words.Count(r.keys, "key"))
		}
	case r.root != nil && w == nil:
		id[1].Tone, wait, lock = Strong, Plain.Say(activity(s)), Plain.Say(holding(g, s, len(r.children) == 0))
	case r.root != nil:
		id[1].Tone, statement = Strong, append(Bad.Say("cycle "), statement...)
	}
	if hold, shown := r.hold(g); shown {
		statement = originOf(hold, v.Width >= wide || r.hasSecondLine)
		if !r.hasSecondLine {
			statement = append(statement, lockedBy(hold)...)
		} else if statement == nil {
			statement = Faint.Say("see below")
		}
	}
	if r.guessed(g) {
		id = append(id, inferredMark)
	}
	if r.closed && !r.fold() {
		id = append(id, Faint.Span("+"))
	}
	return []Line{id, wait, blocks, who, lock, statement}
}

func groupHold(g *diagnose.Graph, group *diagnose.Group) model.Hold {
	hold := g.Locking(group.Roots[0])
	hold.Statement = model.SQL(sqltext.Parse(hold.Statement, hold.Cut).TaggedShape())
	return hold
}

func heldByGroup(g *diagnose.Graph, roots []string) string {
	keys := map[model.Lock]bool{}
	for _, id := range roots {
		for _, w := range g.Waiters(id) {
			keys[model.Lock{Object: w.Lock.Object, Key: w.Lock.Key, Place: w.Lock.Place}] = true
		}
	}
	lock := g.Waiters(roots[0])[0].Lock
	if len(keys) == 1 {
		return LockBrief(lock)
	}
	return tableOf(lock) + ", " + words.Count(len(keys), "key")
}

// guessed marks one that is blamed by inference. Where its blame is otherwise
// certain, it marks the waiters whose part is not.
func (r treeRow) guessed(g *diagnose.Graph) bool {
	asked := "" // a crowd has one blocker, and each answer takes a look at all its waiters
	return g.IsGuess(r.ids[0]) || slices.ContainsFunc(r.ids, func(id string) bool {
		w := g.Wait(id)
		if w == nil || !w.Inferred() || len(w.Blockers) == 0 || w.Blockers[0] == asked {
			return false
		}
		asked = w.Blockers[0]
		return !g.IsGuess(asked)
	})
}

// A sample is enough to say that a folded line does not speak for all.
const foldSample = 50

func foldedStatements(g *diagnose.Graph, ids []string) Line {
	first, sample := g.Session(ids[0]), ids[:min(len(ids), foldSample)]
	if !slices.ContainsFunc(ids, func(id string) bool {
		return g.Session(id).Statement != first.Statement || first.Idle && g.Session(id).Latest() != first.Latest()
	}) {
		return doing(first)
	}
	shapeOf := func(id string) string {
		latest := g.Session(id).LatestStatement()
		return sqltext.Parse(latest.SQL, latest.Cut).Shape
	}
	shape := shapeOf(ids[0])
	statement := Plain.SQL(model.SQL(shape), first.LatestStatement().Cut)
	if slices.ContainsFunc(sample, func(id string) bool { return shapeOf(id) != shape }) {
		return Line{Faint.Span("e.g. "), statement}
	}
	return Line{statement}
}

func foldedUsers(g *diagnose.Graph, ids []string, v View) Line {
	first := *g.Session(ids[0])
	first.PID = ""
	for _, id := range ids {
		switch s := g.Session(id); {
		case s.User != first.User:
			return Faint.Say("several")
		case s.Host != first.Host:
			first.Host = ""
		case s.Program != first.Program && s.Program != "":
			first.Program = ""
		}
	}
	return Plain.Say(user(&first, v.Width >= wide))
}

// tableOf leaves out the schema.
func tableOf(l model.Lock) string { return l.Object[strings.IndexByte(l.Object, '.')+1:] }

func activity(s *model.Session) string {
	switch {
	case s.RollsBack():
		return "undo"
	case s.Awaits != "":
		return "commit"
	case s.Idle:
		return "idle"
	case s.Statement != "", s.Applier != "":
		return "active"
	}
	return ""
}

// holding says what a root has that others want. One whose waiters are all
// shown under an earlier root "also" holds.
func holding(g *diagnose.Graph, s *model.Session, also bool) string {
	lock := g.Waiters(s.ID)[0].Lock
	what := LockBrief(lock)
	switch locked := s.Trx.RowsLocked(); {
	case lock.Kind == model.KindRow && locked > 1:
		what = words.Count(locked, "row")
	case lockmode.InnoDB(lock.Mode).InsertIntention():
		what = tableOf(lock) + " gap"
	case lock.Kind == model.KindFlush:
		what = "a table open"
	case lock.Kind == model.KindCommit:
		what = LockBrief(model.Lock{Kind: model.KindGlobal})
	case lock.Kind != model.KindRow && lock.Kind != model.KindNamed && lock.Object != "":
		what = tableOf(lock)
	}
	switch {
	case s.ID == model.Unknown:
		return "holder not known"
	case also:
		return "also " + what
	case lock.Kind == model.KindRow && s.Trx.RowsLocked() > 1:
		return "holds " + what
	}
	return what
}
