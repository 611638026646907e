package recording

import (
	"slices"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/timeline"
	"locktop/model"
)

// What a journal keeps in full. Deadlocks past these are still counted.
const (
	mostShapes   = 100
	mostPerShape = 20
	mostNotes    = 500
)

// note files an entry that is not a reading. It never changes what an earlier
// copy of the journal can see.
func note(j *model.Journal, e Entry) {
	switch {
	case e.Deadlock != nil:
		noteDeadlock(j, *e.Deadlock)
	case e.Plan != nil:
		j.Plans = keepLast(j.Plans, *e.Plan, mostNotes)
	case e.Details != nil:
		j.Details = keepLast(j.Details, *e.Details, mostNotes)
	case e.Kill != nil:
		j.Kills = append(j.Kills, *e.Kill)
	case e.Note != nil:
		j.Notes = append(j.Notes, *e.Note)
	case e.Gap != nil:
		j.Gaps = model.WithGap(j.Gaps, *e.Gap)
	}
}

func noteDeadlock(j *model.Journal, s Sighting) {
	// Each of a folder's files begins with the latest deadlock.
	for _, g := range j.Deadlocks {
		if last := g.Kept[len(g.Kept)-1]; last.ID == s.ID && last.Stamp == s.Stamp {
			return
		}
	}
	shape := diagnose.BugOf(&s.Deadlock).Key()
	find := func(g model.DeadlockGroup) bool { return g.Shape == shape }
	if len(j.Deadlocks) >= mostShapes && !slices.ContainsFunc(j.Deadlocks, find) {
		shape = "other shapes"
	}
	j.Deadlocks = slices.Clone(j.Deadlocks)
	at := slices.IndexFunc(j.Deadlocks, find)
	if at < 0 {
		at, j.Deadlocks = len(j.Deadlocks), append(j.Deadlocks, model.DeadlockGroup{Shape: shape})
	}
	g := &j.Deadlocks[at]
	g.Seen, g.Kept = append(g.Seen, s.Seen), keepLast(g.Kept, s.Deadlock, mostPerShape)
}

func keepLast[T any](list []T, item T, most int) []T {
	return append(list[max(len(list)+1-most, 0):], item)
}

// EntriesOf lists the plans, details, kills and notes that a journal has of a window.
func EntriesOf(j model.Journal, w Window) (entries []Entry) {
	add := func(at time.Time, e Entry) {
		if w.Has(at) {
			entries = append(entries, e)
		}
	}
	for _, plan := range j.Plans {
		add(plan.At, Entry{Plan: &plan})
	}
	for _, details := range j.Details {
		add(details.At, Entry{Details: &details})
	}
	for _, kill := range j.Kills {
		add(kill.At, Entry{Kill: &kill})
	}
	for _, note := range j.Notes {
		// It may have been written well after what it is about.
		if note.About.Sub(w.Until) <= timeline.NoteReach && !note.About.Before(w.From) || w.Has(note.About) {
			entries = append(entries, Entry{Note: &note})
		}
	}
	return entries
}

// mostSeen bounds the gaps, and each shape's deadlocks, that memory goes on counting after their readings have gone.
const mostSeen = 10_000

// forget keeps a journal from growing for ever. It drops only what came before then.
func forget(j *model.Journal, then time.Time) {
	if len(j.Gaps) > mostNotes && j.Gaps[0].Until.Before(then) {
		j.Gaps = j.Gaps[1:]
	}
	for i, g := range j.Deadlocks {
		if len(g.Seen) > mostSeen && g.Seen[0].Before(then) {
			j.Deadlocks = slices.Clone(j.Deadlocks)
			j.Deadlocks[i].Seen = g.Seen[1:]
		}
	}
}
