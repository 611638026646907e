package model

import "time"

// longestPeriod is that of the slowest job whose lock still counts as chronic between its turns.
const longestPeriod = 30 * time.Second

// Lately is the marks that say how the server is now: those of the last few
// seconds, or of a whole period where the waiting comes at regular times.
func Lately(marks []Mark) []Mark {
	recent := Recent(marks, RecentWindow)
	marks = Recent(marks, 4*longestPeriod)
	var starts []int
	for i := 1; i < len(marks); i++ {
		if marks[i].showsWaiting() && !marks[i-1].showsWaiting() {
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
	// Each start is known only to within a reading.
	const slack = 3 * time.Second
	regular := (period-second.Sub(first)).Abs() <= slack && period <= longestPeriod
	overdue := marks[len(marks)-1].At.Sub(third) > period+slack
	if wholePeriod := marks[starts[1]-1:]; regular && !overdue && len(wholePeriod) > len(recent) {
		return wholePeriod
	}
	return recent
}

func (m Mark) showsWaiting() bool {
	return m.Waiters > 0 || m.Sampled != nil && m.Sampled.Row+m.Sampled.Other > 0
}
