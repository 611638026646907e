package model

import (
	"slices"
	"time"
)

// Journal is what a timeline keeps beside its readings.
type Journal struct {
	Deadlocks []DeadlockGroup
	Plans     []Plan
	Details   []Details
	Kills     []Kill
}

// DeadlockGroup is the deadlocks of one shape.
type DeadlockGroup struct {
	Shape  string
	Latest Deadlock
	// Seen holds when each was first read, oldest first.
	Seen []time.Time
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
