package tui

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

var bars = []string{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}

// unknown is a value that could not be read.
const unknown = -1

// chart draws values against their largest, the top row first. One that is unknown is shaded.
func chart(values []float64, height int) []string {
	top, steps := slices.Max(values), len(bars)-1
	rows := make([]string, height)
	for r := range rows {
		var row strings.Builder
		below := (height - 1 - r) * steps
		for _, v := range values {
			level := 1
			if v > 0 {
				level = 2 + int(v/top*float64(height*steps-2))
			}
			if v == unknown && below == 0 {
				row.WriteString("░")
			} else {
				row.WriteString(bars[min(max(level-below, 0), steps)])
			}
		}
		rows[r] = row.String()
	}
	return rows
}

// strip lays a timeline's waiting out by the clock, so that time with no reading shows as unknown.
func strip(marks []model.Mark, recorded []model.Gap, now time.Time, width int) (values []float64, here int) {
	first, last := marks[0].At, marks[len(marks)-1].At
	span := max(last.Sub(first), 1)
	column := func(t time.Time) int {
		return min(max(int(float64(t.Sub(first))/float64(span)*float64(width)), 0), width-1)
	}
	values = make([]float64, width)
	gaps := study.Gaps(marks, recorded)
	ahead := gaps
	for i, m := range marks {
		before := marks[max(i-1, 0)]
		waiting, from := float64(m.Waiters), column(before.At)+1
		if m.Sampled != nil {
			waiting = max(waiting, timeline.Contend([]model.Mark{before, m}).Rate())
		}
		for len(ahead) > 0 && !ahead[0].Until.After(before.At) {
			ahead = ahead[1:]
		}
		if len(ahead) > 0 && ahead[0].From.Before(m.At) { // its waiting does not reach back over a gap
			from = width
		}
		for c := min(from, column(m.At)); c <= column(m.At) && waiting > 0; c++ {
			values[c] = max(values[c], waiting)
		}
	}
	for _, gap := range gaps {
		for c := column(gap.From); c <= column(gap.Until) && gap.Until.After(first) && gap.From.Before(last); c++ {
			if values[c] == 0 {
				values[c] = unknown
			}
		}
	}
	return values, column(now)
}
