package model

import (
	"slices"
	"time"
)

// Episode is an unbroken run of readings that show waiters.
type Episode struct {
	// Peak is the last of the readings with the most waiters, where the waits are oldest.
	First, Peak, Last Mark
}

// Episodes finds the runs of readings with waiters, in order. A Chronicle finds incidents.
func Episodes(marks []Mark) []Episode {
	var episodes []Episode
	for i, m := range marks {
		if m.Waiters == 0 {
			continue
		}
		if i == 0 || marks[i-1].Waiters == 0 {
			episodes = append(episodes, Episode{First: m})
		}
		e := &episodes[len(episodes)-1]
		if e.Last = m; m.Waiters >= e.Peak.Waiters {
			e.Peak = m
		}
	}
	return episodes
}

// MarksUntil counts the marks taken by then.
func MarksUntil(marks []Mark, then time.Time) int {
	n, _ := slices.BinarySearchFunc(marks, then.Add(1), func(m Mark, t time.Time) int { return m.At.Compare(t) })
	return n
}
