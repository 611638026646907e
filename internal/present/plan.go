package present

import (
	"slices"
	"strings"

	"locktop/model"
)

// Plan is a plan as a table with its scans flagged, or the reason why there is none.
func Plan(p model.Plan, width int) []Line {
	lines := Field("Statement", Plain.Span(string(p.Statement)), width)
	if !p.Refusal.IsZero() {
		return append(lines, Field("No plan", Warn.Span(Sentence(Say(p.Refusal))), width)...)
	}
	lines = append(append(lines, Field("Plan from", Plain.Span(Say(p.Origin)), width)...), nil)
	cell := func(step model.PlanStep, i int) string {
		if i < len(step.Cells) {
			return step.Cells[i]
		}
		return ""
	}
	// A column that does not fit goes on a line of its own under each step.
	var columns []column
	var spilled []int
	used := 0
	for i, title := range p.Columns {
		size := 0
		for _, step := range p.Steps {
			size = max(size, Width(Clean(cell(step, i))))
		}
		c := column{title: strings.ToUpper(title), width: onlyIf(size > 0, max(size, len(title)))}
		if used+c.width > width && i > 0 {
			spilled, c.width = append(spilled, i), -1
		} else if c.width > 0 {
			used += c.width + 2
		}
		columns = append(columns, c)
	}
	lines = append(lines, heading(columns))
	for _, step := range p.Steps {
		cells := make([]Line, len(columns))
		for i := range cells {
			cells[i] = Plain.Say(cell(step, i))
		}
		lines = append(lines, Plain.Say(row(columns, cells...).Text()))
		for _, i := range slices.DeleteFunc(slices.Clone(spilled), func(i int) bool { return cell(step, i) == "" }) {
			lines = append(lines, Wrap(Faint.Span("    "+p.Columns[i]+": "), Plain.Span(cell(step, i)), width)...)
		}
		if !step.Scan.IsZero() {
			lines = append(lines, Wrap(Bad.Span("    SCAN: "), Bad.Span(Say(step.Scan)), width)...)
		}
	}
	for _, warning := range p.Warnings {
		lines = append(append(lines, nil), Warn.Paragraph(Say(warning), width)...)
	}
	return lines
}
