package tui

import (
	"fmt"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/model"
)

// deadlocks has one row for the latest. Full screen, it has one for each shape, and the chosen one's story under them.
func deadlocks(s *scene, v present.View, full bool) content {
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
	if latest.Victim != "" && !latest.VictimInferred() {
		about += "; victim " + latest.Victim
	}
	if missed := s.journal.Missed(s.marks); seen > 1 || missed > 0 {
		about += fmt.Sprintf("; %d seen, %d missed between polls", seen, missed)
	}
	c.title += " (" + about + ")"
	c.details = func(row, width int) []present.Line { return present.Deadlock(s.deadlock(groups[row].Shape), width) }
	if full {
		c.notes = func(row, _ int) []present.Line { return append([]present.Line{nil}, c.details(row, v.Width)...) }
	} else {
		sides := present.DeadlockSides(latest)
		groups, c.notes = groups[:1], func(_, room int) []present.Line {
			if room == 0 || room >= len(sides) {
				return sides
			}
			return nil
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
