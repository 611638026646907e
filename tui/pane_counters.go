package tui

import (
	"fmt"
	"strings"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/model"
)

type counterPane struct{}

// series is one measure, as it was over the step that ends with a mark.
type series struct {
	name  string
	at    func(step model.Growth, mark model.Mark) (float64, bool)
	print func(float64) string
	// total, where set, is shown in place of the last step's value.
	total func(model.Growth) model.Delta
}

func count(v float64) string { return fmt.Sprintf("%.0f", v) }

func millis(v float64) string {
	switch {
	case v >= 10_000:
		return fmt.Sprintf("%.0fs", v/1000)
	case v >= 1000:
		return fmt.Sprintf("%.1fs", v/1000)
	}
	return fmt.Sprintf("%.0fms", v)
}

func amount(d model.Delta) (float64, bool) { return float64(d.Amount), d.Known() }

var allSeries = []series{
	{name: "waiting", print: count, at: func(_ model.Growth, m model.Mark) (float64, bool) {
		if m.Counters.Waiting == nil {
			return 0, false
		}
		return float64(*m.Counters.Waiting), true
	}},
	{
		name: "new waits", print: func(v float64) string { return fmt.Sprintf("%.*f/s", max(1-int(v/100), 0), v) },
		at: func(g model.Growth, _ model.Mark) (float64, bool) { return g.RowWaits.Rate(), g.RowWaits.Known() },
	},
	{
		name: "wait time", print: func(v float64) string { return millis(v) + "/s" },
		at: func(g model.Growth, _ model.Mark) (float64, bool) { return g.RowWaitMS.Rate(), g.RowWaitMS.Known() },
	},
	{name: "avg wait", print: millis, at: func(g model.Growth, _ model.Mark) (float64, bool) { return g.AverageWaitMS() }},
	{
		name: "timeouts", total: func(g model.Growth) model.Delta { return g.Timeouts },
		at: func(g model.Growth, _ model.Mark) (float64, bool) { return amount(g.Timeouts) },
	},
	{
		name: "deadlocks", total: func(g model.Growth) model.Delta { return g.Deadlocks },
		at: func(g model.Growth, _ model.Mark) (float64, bool) { return amount(g.Deadlocks) },
	},
}

func (counterPane) fill(s *scene, v present.View, full bool) content {
	// Counters start again with each run of a server.
	marks := s.marks
	for i := len(marks) - 1; i > 0; i-- {
		if !marks[i].Run.Same(marks[i-1].Run) {
			marks = marks[i:]
			break
		}
	}
	c, total := content{title: "Row locks", least: 2}, model.Grow(marks)
	if len(marks) > 1 {
		c.title += " (+ counts over " + words.Span(marks[len(marks)-1].At.Sub(marks[0].At).Seconds()) + ")"
	}
	across := 3
	if full || v.Width < 72 {
		across = 1
	}
	counters, width := s.Snapshot.Counters, v.Width/across
	shown := 0
	for i, one := range allSeries {
		if counters.Scope != "" && counters.RowWaits == nil && i >= 1 && i <= 3 {
			continue // the server has no such counters
		}
		if shown%across == 0 {
			c.notes = append(c.notes, nil)
		}
		last := len(c.notes) - 1
		c.notes[last], shown = append(c.notes[last], one.draw(marks, total, width)...), shown+1
	}
	if counters.Scope != "" {
		c.notes = append(c.notes, present.Faint.Paragraph(present.Sentence(counters.Scope), v.Width)...)
	} else if full {
		c.notes = append(append(c.notes, nil), present.Faint.Paragraph("InnoDB adds to the wait time only when a wait ends, so it is flat during a total stall.", v.Width)...)
	}
	c.notes = append(c.notes, present.Notices(s.Snapshot, v.Width, model.SectionCounters)...)
	return c
}

func (one series) draw(marks []model.Mark, total model.Growth, width int) present.Line {
	const labelWidth = 18
	values, text := make([]float64, max(width-labelWidth-2, 1)), "-"
	for i := range values {
		values[i] = -1
		if end := len(marks) - len(values) + i; end >= 0 {
			if v, known := one.at(model.Grow(marks[max(end-1, 0):end+1]), marks[end]); known {
				values[i] = v
			}
		}
	}
	tone := present.Plain
	switch last := values[len(values)-1]; {
	case one.total != nil && one.total(total).Known():
		if text = fmt.Sprintf("+%d", one.total(total).Amount); text != "+0" {
			tone = present.Warn
		}
	case one.total == nil && last >= 0:
		text = one.print(last)
	}
	label := present.Line{present.Faint.Span(one.name), tone.Span(fmt.Sprintf(" %*s ", labelWidth-2-len(one.name), text))}
	return append(label, present.Plain.Span(strings.Join(spark(values), ""))).Pad(width)
}
