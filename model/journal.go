package model

import (
	"cmp"
	"slices"
	"time"
)

// Journal is what a timeline keeps beside its readings.
type Journal struct {
	Deadlocks []DeadlockGroup
	Plans     []Plan
	Details   []Details
	Kills     []Kill
	Gaps      []Gap
	Notes     []Note
}

// DeadlockGroup is the deadlocks of one shape.
type DeadlockGroup struct {
	Shape string
	// Seen holds when each was first read, oldest first.
	Seen []time.Time
	// Kept holds the last of them in full.
	Kept []Deadlock
}

// Latest is the last deadlock seen by then. When that one is no longer kept,
// it is a later one of the same shape, and exact is false.
func (g *DeadlockGroup) Latest(then time.Time) (d *Deadlock, exact bool) {
	at := g.Until(then) - 1 - (len(g.Seen) - len(g.Kept))
	return &g.Kept[max(at, 0)], at >= 0
}

// Groups lists the shapes seen by then, the most recent first.
func (j *Journal) Groups(then time.Time) []DeadlockGroup {
	groups := slices.DeleteFunc(slices.Clone(j.Deadlocks), func(g DeadlockGroup) bool { return g.Until(then) == 0 })
	slices.SortStableFunc(groups, func(a, b DeadlockGroup) int {
		first, _ := a.Latest(then)
		second, _ := b.Latest(then)
		return cmp.Or(b.Seen[b.Until(then)-1].Compare(a.Seen[a.Until(then)-1]), second.At.Compare(first.At))
	})
	return groups
}

// Until counts the group's deadlocks that had been seen by then.
func (g *DeadlockGroup) Until(then time.Time) int {
	n, _ := slices.BinarySearchFunc(g.Seen, then.Add(1), time.Time.Compare)
	return n
}

// Missed counts the deadlocks that the server's counter shows over the marks
// but that no reading caught: InnoDB keeps only its latest.
func (j *Journal) Missed(marks []Mark) int {
	if len(marks) == 0 {
		return 0
	}
	missed := int(Grow(marks).Deadlocks.Amount)
	for i := range j.Deadlocks {
		missed -= j.Deadlocks[i].Until(marks[len(marks)-1].At) - j.Deadlocks[i].Until(marks[0].At)
	}
	return max(missed, 0)
}
