package timeline

import (
	"slices"
	"time"

	"locktop/model"
)

// longestPeriod is that of the slowest job whose lock still counts as chronic between its turns.
const longestPeriod = 30 * time.Second

// lookBack is as far as Lately needs marks.
const lookBack = 4 * longestPeriod

// Lately is the marks that say how the server is now: those of the last few
// seconds, or of a whole period where the waiting comes at regular times.
func Lately(marks []model.Mark) []model.Mark {
	recent := Recent(marks, RecentWindow)
	marks = Recent(marks, lookBack)
	var starts []int
	for i := 1; i < len(marks); i++ {
		if showsWaiting(marks[i]) && !showsWaiting(marks[i-1]) {
			starts = append(starts, i)
		}
	}
	const fewestSpells = 3
	if len(starts) < fewestSpells {
		return recent
	}
	starts = starts[len(starts)-fewestSpells:]
	first, second, third := marks[starts[0]].At, marks[starts[1]].At, marks[starts[2]].At
	period := third.Sub(second)
	// Each start is known only to within a reading, which can come 1.75 s after the last. Two periods can differ by twice that.
	const slack = 3500 * time.Millisecond
	regular := (period-second.Sub(first)).Abs() <= slack && period <= longestPeriod
	overdue := marks[len(marks)-1].At.Sub(third) > period+slack
	wholePeriod := marks[starts[1]-1:]
	// Stalls are told one by one, however regular they are.
	if regular && !slices.ContainsFunc(wholePeriod, func(m model.Mark) bool { return m.Stuck }) && !overdue && len(wholePeriod) > len(recent) {
		return wholePeriod
	}
	return recent
}

func showsWaiting(m model.Mark) bool {
	return m.Waiters > 0 || m.Sampled != nil && m.Sampled.Row+m.Sampled.Other > 0
}
