package present

import (
	"cmp"
	"fmt"
	"slices"

	"locktop/internal/diagnose"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// AboveInnoDB reports whether a wait belongs with the metadata locks.
func AboveInnoDB(w *model.Wait) bool {
	return w.Lock.Kind != model.KindRow && w.Lock.Kind != model.KindCommitOrder && !lockmode.InnoDB(w.Lock.Mode).AutoInc()
}

// Metadata has a line for each object and holder: who waits first, and how many queue behind.
func Metadata(g *diagnose.Graph, v View) List {
	type line struct {
		first  *model.Wait
		others []string
	}
	var lines []*line
	byLock := map[[3]string]*line{}
	for i := range g.Snapshot.Waits {
		w := &g.Snapshot.Waits[i]
		if !AboveInnoDB(w) || w.Queued || !v.matches(g, w.Waiter) {
			continue
		}
		key := [3]string{string(w.Lock.Kind), w.Lock.Object, words.List(w.Blockers)}
		if len(g.Waiters(w.Waiter)) > 0 {
			key[0] = w.Waiter
		}
		if l := byLock[key]; l == nil {
			byLock[key] = &line{first: w}
			lines = append(lines, byLock[key])
		} else if w.Age.About() > l.first.Age.About() {
			l.first, l.others = w, append(l.others, l.first.Waiter)
		} else {
			l.others = append(l.others, w.Waiter)
		}
	}
	slices.SortStableFunc(lines, func(a, b *line) int { return cmp.Compare(b.first.Age.About(), a.first.Age.About()) })
	var list List
	for _, l := range lines {
		list.Items = append(list.Items, Item{Key: l.first.Waiter, Sessions: []string{l.first.Waiter}})
	}
	list.Line = func(i int) Line {
		w, name := lines[i].first, lines[i].first.Lock.Object
		if w.Lock.Kind != model.KindMetadata || name == "" {
			name = LockBrief(w.Lock)
		}
		waiter := g.Session(w.Waiter)
		who := cmp.Or(sqltext.Parse(waiter.Statement, waiter.Cut).Verb, "connection") + " " + w.Waiter + " waits "
		if n := len(lines[i].others); n > 0 {
			who = fmt.Sprintf("%d wait up to ", n+1)
		}
		holders := cmp.Or(words.List(w.Blockers), "an unknown holder")
		if w.Inferred() && len(w.Blockers) > 1 {
			holders = "some of " + holders
		}
		text := Line{
			Strong.Span(name + "  "), Plain.Span(who), alarm(v.Limits.Overdue(w)).Span(timeCell(w.Age)),
			Plain.Span(" for " + holders),
		}
		if w.Inferred() && len(w.Blockers) <= 1 {
			text = append(text, Warn.Span(" (inferred)"))
		}
		if behind := g.Blocked(w.Waiter); behind > 0 {
			text = append(text, Plain.Span(fmt.Sprintf("; %d queued behind it", behind)))
		}
		return text
	}
	return list
}
