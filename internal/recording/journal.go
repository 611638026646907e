package recording

import (
	"slices"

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
	}
}

func noteDeadlock(j *model.Journal, s Sighting) {
	shape := s.Shape()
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
