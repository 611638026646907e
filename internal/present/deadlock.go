package present

import (
	"cmp"
	"strings"

	"locktop/internal/words"
	"locktop/model"
)

// DeadlockSummary tells a deadlock in one sentence.
func DeadlockSummary(d *model.Deadlock) string {
	if len(d.Parties) == 0 {
		return "A deadlock report that was not understood"
	}
	names := make([]string, len(d.Parties))
	for i := range d.Parties {
		names[i] = d.Parties[i].Name()
	}
	summary := words.List(names) + " " + d.Pattern().Story
	switch {
	case d.VictimInferred:
		return summary + "; " + d.Victim + " rolled back (inferred)"
	case d.Victim != "":
		return summary + "; " + d.Victim + " rolled back"
	}
	return summary
}

// Deadlock tells the cycle, side by side with the fix. What was not understood is shown raw.
func Deadlock(d *model.Deadlock, width int) []Line {
	lines := Strong.Paragraph(DeadlockSummary(d), width)
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("When", d.Stamp)
	add("Node", d.Node)
	if pattern := d.Pattern(); len(d.Parties) > 0 {
		add("Pattern", pattern.Code)
		add("Fix", pattern.Fix)
	}
	for _, problem := range d.Problems {
		lines = append(lines, Field("Note", Warn.Span(Sentence(problem)), width)...)
	}
	for _, p := range d.Parties {
		title := Line{Strong.Span(Who(&model.Session{ID: p.Name(), User: p.User, Host: p.Host}))}
		if p.Connection != "" {
			title = append(title, Faint.Span("  transaction "+p.Trx))
		}
		if p.Name() == d.Victim {
			title = append(title, Bad.Span("  rolled back"))
		}
		lines = append(lines, nil, title)
		for i, sql := range p.Earlier {
			add(map[bool]string{true: "  earlier"}[i == 0], sql)
		}
		add("  ran", cmp.Or(p.Statement, "(the report shows no statement)"))
		for _, h := range p.Holds {
			add("  held", held(h))
		}
		if p.Wants != nil {
			add("  wanted", strings.TrimSuffix(Lock(*p.Wants)+", from "+p.Blocker, ", from "))
		}
	}
	if len(d.Parties) == 0 {
		lines = append(append(lines, nil), Plain.Paragraph(d.Raw, width)...)
	}
	return lines
}

func held(h model.Held) string {
	text := Lock(h.Lock)
	switch {
	case h.Implied:
		text += " (implied: the report omits it)"
	case h.Queued:
		text += " (not yet granted, but ahead in the queue)"
	}
	if h.Others > 0 {
		text += ", and " + words.Count(h.Others, "more record")
	}
	return text
}

// DeadlockSides is a line for each party: its statement, and what it wanted.
func DeadlockSides(d *model.Deadlock) []Line {
	var lines []Line
	for _, p := range d.Parties {
		line := Line{Plain.Span(p.Name() + "  ")}
		if p.Wants != nil {
			line = append(line, Faint.Span("wanted "+p.Wants.Brief()+"  "))
		}
		lines = append(lines, append(line, Plain.Span(OneLine(p.Statement))))
	}
	return lines
}
