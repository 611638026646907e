package tui

import (
	"fmt"
	"slices"
	"strings"

	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// series is one measure, as it was over the step from one mark to the next.
type series struct {
	name  string
	at    func(step model.Growth, marks []model.Mark) (float64, bool)
	print func(float64) string
	// total, where set, is shown in place of the last step's value.
	total func(model.Growth) model.Delta
	// only, where set, says which servers count it.
	only func(model.Flavor) bool
}

func onTiDB(f model.Flavor) bool   { return f == model.TiDB }
func onInnoDB(f model.Flavor) bool { return f != model.TiDB }

func count(v float64) string { return fmt.Sprintf("%.0f", v) }

func rate(v float64) string {
	if v >= 99.95 {
		return fmt.Sprintf("%.0f/s", v)
	}
	return fmt.Sprintf("%.1f/s", v)
}

func millis(v float64) string {
	switch {
	case v >= 9_950:
		return fmt.Sprintf("%.0fs", v/1000)
	case v >= 999.5: // which would round to a fourth digit
		return fmt.Sprintf("%.1fs", v/1000)
	}
	return fmt.Sprintf("%.0fms", v)
}

func amount(d model.Delta) (float64, bool) { return float64(d.Amount), d.Known() }

var allSeries = []series{
	{name: "waiting", print: count, at: func(_ model.Growth, marks []model.Mark) (float64, bool) {
		m := marks[len(marks)-1]
		if m.Counters.Waiting == nil {
			return 0, false
		}
		return float64(*m.Counters.Waiting), true
	}},
	{
		name: "new waits", only: onInnoDB, print: rate,
		at: func(g model.Growth, _ []model.Mark) (float64, bool) { return g.RowWaits.Rate(), g.RowWaits.Known() },
	},
	{
		name: "wait time", only: onInnoDB, print: func(v float64) string { return millis(v) + "/s" },
		at: func(g model.Growth, marks []model.Mark) (float64, bool) {
			if !g.RowWaitMS.Known() {
				return 0, false
			}
			return 1000 * timeline.Contend(marks).WaitedForRows() / g.RowWaitMS.Seconds, true
		},
	},
	{name: "avg wait", only: onInnoDB, print: millis, at: func(g model.Growth, _ []model.Mark) (float64, bool) { return g.AverageWaitMS() }},
	{
		name: "conflicts", only: onTiDB, print: rate,
		at: func(g model.Growth, _ []model.Mark) (float64, bool) { return g.Conflicts.Rate(), g.Conflicts.Known() },
	},
	{
		name: "timeouts", print: count, total: func(g model.Growth) model.Delta { return g.Timeouts },
		at: func(g model.Growth, _ []model.Mark) (float64, bool) { return amount(g.Timeouts) },
	},
	{
		name: "deadlocks", print: count, total: func(g model.Growth) model.Delta { return g.Deadlocks },
		at: func(g model.Growth, _ []model.Mark) (float64, bool) { return amount(g.Deadlocks) },
	},
}

func counters(s *scene, v present.View, full bool) content {
	if s.Snapshot.Server.Pasted {
		return content{title: "Row locks", empty: oneMoment}
	}
	// Counters start again with each run of a server.
	marks := s.marks
	for i := len(marks) - 1; i > 0; i-- {
		if !marks[i].Run.Same(marks[i-1].Run) {
			marks = marks[i:]
			break
		}
	}
	span := func(marks []model.Mark) string { return words.Span(marks[len(marks)-1].At.Sub(marks[0].At).Seconds()) }
	cells := max(v.Width-figureWidth-scaleWidth, 1)
	c, charted := content{title: "Row locks", least: 2}, marks[max(len(marks)-cells-1, 0):]
	switch {
	case len(charted) < len(marks):
		c.title += ", last " + span(charted) + " (+ counts over " + span(marks) + ")"
	case len(marks) > 1:
		c.title += ", last " + span(marks)
	}
	// While all that wait do so for something else, a flat chart would only take rows from the cause.
	isForRow := func(w model.Wait) bool { return w.Lock.Kind == model.KindRow }
	noneForRows := len(s.Snapshot.Waits) > 0 && !slices.ContainsFunc(s.Snapshot.Waits, isForRow)
	if !full && noneForRows && model.Grow(charted).RowWaits.Amount == 0 {
		return content{title: "Row locks", empty: "Nobody waits for a row."}
	}
	var plots []plot
	total, scope := model.Grow(marks), s.Snapshot.Counters.Scope
	for _, one := range allSeries {
		if one.only == nil || one.only(s.Snapshot.Server.Flavor) {
			plots = append(plots, one.plot(charted, total))
		}
	}
	var notes []present.Line
	if !scope.IsZero() {
		notes = present.Faint.Paragraph(present.Sentence(present.Say(scope)), v.Width)
	} else if full {
		notes = present.Faint.Paragraph("The wait time counts the waits that have not ended. The average wait does not.", v.Width)
	}
	notes = append(notes, present.Retries(s.Snapshot.Retries)...)
	notes = append(notes, present.Notices(s.Snapshot, v.Width, model.SectionCounters)...)
	c.notes = func(_, room int) []present.Line {
		if room == 0 {
			return make([]present.Line, len(plots)+len(notes))
		}
		return append(drawPlots(plots, max(room-len(notes), min(room, 2)), cells), notes...)
	}
	return c
}

// The columns to the left and to the right of a chart.
const figureWidth, scaleWidth = 18, 12

// plot is a series as it stands: its figure, and its value at each step.
type plot struct {
	series
	figure present.Span
	values []float64
}

func (one series) plot(marks []model.Mark, total model.Growth) plot {
	p := plot{series: one, figure: present.Plain.Span("-")}
	for end := min(1, len(marks)-1); end < len(marks); end++ {
		pair := marks[max(end-1, 0) : end+1]
		step := model.Grow(pair)
		value, known := one.at(step, pair)
		if !known && !step.RowWaits.Known() {
			value = unknown
		}
		p.values = append(p.values, value)
		if end == len(marks)-1 && known && one.total == nil {
			p.figure.Text = one.print(value)
		}
	}
	if one.total != nil && one.total(total).Known() {
		if p.figure.Text = fmt.Sprintf("+%d", one.total(total).Amount); p.figure.Text != "+0" {
			p.figure.Tone = present.Warn
		}
	}
	return p
}

// drawPlots shares the rows among the charts. With too few, the last row has the remaining figures alone.
func drawPlots(plots []plot, rows, cells int) (lines []present.Line) {
	if rows >= len(plots) {
		spare, moving := rows-len(plots), len(slices.DeleteFunc(slices.Clone(plots), plot.flat))
		for _, p := range plots {
			more := 0
			if !p.flat() {
				more = spare / moving
				spare, moving = spare-more, moving-1
			}
			lines = append(lines, p.draw(1+more, cells)...)
		}
		return lines
	}
	var figures present.Line
	for i, p := range plots {
		if i < rows-1 {
			lines = append(lines, p.draw(1, cells)...)
		} else {
			figures = append(figures, present.Faint.Span(p.name+" "), p.figure, present.Plain.Span("  "))
		}
	}
	return append(lines, figures)
}

func (p plot) flat() bool { return slices.Max(p.values) <= 0 }

func (p plot) draw(height, cells int) []present.Line {
	stretched := make([]float64, cells)
	for i := range stretched {
		stretched[i] = p.values[i*len(p.values)/cells]
	}
	lines := make([]present.Line, height)
	for i, row := range chart(stretched, height) {
		lines[i] = present.Plain.Say(strings.Repeat(" ", figureWidth) + row)
		if i == height-1 {
			figure := p.figure.Tone.Span(fmt.Sprintf(" %*s ", figureWidth-2-len(p.name), p.figure.Text))
			lines[i] = present.Line{present.Faint.Span(p.name), figure, present.Plain.Span(row)}
		}
	}
	if !p.flat() {
		lines[0] = append(lines[0], present.Faint.Span(" max "+p.print(slices.Max(p.values))))
	}
	return lines
}
