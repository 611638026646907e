package tui

import (
	"fmt"
	"slices"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/model"
)

type deadlockPane struct{}

// fill has one row for the latest deadlock. Full screen, it has one for each
// shape, and the chosen one's story under them.
func (deadlockPane) fill(s *scene, v present.View, full bool) content {
	then := s.Snapshot.TakenAt
	groups, c := s.journal.Groups(then), content{title: "Latest deadlock", least: 1}
	if len(groups) == 0 {
		v.Filter = ""
		return c.orEmpty(s, v, "The server remembers none.", model.SectionDeadlocks)
	}
	latest, seen := s.deadlock(groups[0].Shape), 0
	for i := range groups {
		seen += groups[i].Until(then)
	}
	about := latest.Stamp
	if !latest.At.IsZero() {
		about = words.Span(then.Sub(latest.At).Seconds()) + " ago"
	}
	if latest.Victim != "" && !latest.VictimInferred {
		about += "; victim " + latest.Victim
	}
	if missed := s.journal.Missed(s.marks); seen > 1 || missed > 0 {
		about += fmt.Sprintf("; %d seen, %d missed between polls", seen, missed)
	}
	c.title += " (" + about + ")"
	if !full {
		groups, c.notes = groups[:1], present.DeadlockSides(latest)
	} else {
		c.about = func(i int) []present.Line {
			return append([]present.Line{nil}, present.Deadlock(s.deadlock(groups[i].Shape), v.Width)...)
		}
	}
	for _, g := range groups {
		c.Items = append(c.Items, present.Item{Key: g.Shape})
	}
	c.Line = func(i int) present.Line {
		line := present.Plain.Say(present.DeadlockSummary(s.deadlock(groups[i].Shape)))
		if full {
			return append(present.Strong.Say(fmt.Sprintf("×%-3d ", groups[i].Until(then))), line...)
		}
		return line
	}
	return c
}

// deadlock is the latest of a shape, as far as this reading knew.
func (s *scene) deadlock(shape string) *model.Deadlock {
	group := s.journal.Deadlocks[slices.IndexFunc(s.journal.Deadlocks, func(g model.DeadlockGroup) bool { return g.Shape == shape })]
	latest, exact := group.Latest(s.Snapshot.TakenAt)
	d := redact.Apply(s.level, *latest)
	if !exact {
		d.Problems = append(slices.Clone(d.Problems), "this is a later deadlock of the same shape; the one of that time is not kept")
	}
	return &d
}

// chosenDeadlock is the one under the pane's cursor, or else the latest. It may be nil.
func (a *app) chosenDeadlock() *model.Deadlock {
	groups := a.scene.journal.Groups(a.scene.Snapshot.TakenAt)
	if len(groups) == 0 {
		a.toast = present.Plain.Span("There is no deadlock to show.")
		return nil
	}
	if p := a.panes[a.focus]; p.pane == (deadlockPane{}) {
		if item, ok := p.selection(); ok {
			return a.scene.deadlock(item.Key)
		}
	}
	return a.scene.deadlock(groups[0].Shape)
}
