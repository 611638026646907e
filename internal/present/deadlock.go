package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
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
	summary := words.List(names) + " " + Say(diagnose.PatternOf(d).Story)
	switch {
	case d.VictimInferred():
		return summary + "; " + d.Victim + " rolled back (inferred)"
	case d.Victim != "":
		return summary + "; " + d.Victim + " rolled back"
	}
	return summary
}

// Bug names a deadlock's pattern, its tables and its places in the code.
func Bug(bug diagnose.Bug) string {
	text := bug.Pattern
	if tables := strings.Join(bug.Tables, ", "); tables != "" {
		text += " on " + tables
	}
	var places []string
	for _, site := range bug.Sites {
		places = append(places, place(TagsOf(site)))
	}
	if places != nil {
		text += ", at " + words.List(slices.Compact(places))
	}
	return text
}

// Deadlock tells the cycle, side by side with the fix. What was not understood is shown raw.
func Deadlock(d *model.Deadlock, width int) []Line {
	lines := Strong.Paragraph(DeadlockSummary(d), width)
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("When", d.Stamp)
	add("Node", d.Node)
	if pattern := diagnose.PatternOf(d); len(d.Parties) > 0 {
		add("Pattern", pattern.Code)
		add("Fix", Advice(pattern.Fix))
	}
	for _, problem := range d.Problems {
		lines = append(lines, Field("Note", Warn.Span(Sentence(Say(problem))), width)...)
	}
	lines = append(lines, Field("Note", Faint.Span(Sentence(Say(d.NoSteps))), width)...)
	lines = append(lines, steps(d, width)...)
	for _, p := range d.Parties {
		title := Line{Strong.Span(Who(&model.Session{ID: p.Name(), User: p.User, Host: p.Host}))}
		if p.Connection != "" {
			title = append(title, Faint.Span("  transaction "+p.Trx))
		}
		if p.RowLocks > 0 {
			title = append(title, Faint.Span(", "+words.Count(p.RowLocks, "row lock")))
		}
		if p.Name() == d.Victim {
			title = append(title, Bad.Span("  rolled back"))
		}
		lines = append(lines, nil, title)
		for i, sql := range p.Earlier {
			if len(d.Steps) == 0 {
				add(map[bool]string{true: "  earlier"}[i == 0], string(sql))
			}
		}
		add("  ran", string(cmp.Or(p.Statement, "(the report shows no statement)")))
		add("  from", Origin(TagsOf(p.Statement)))
		for _, h := range p.Holds {
			add("  held", heldInDeadlock(h))
		}
		if p.Wants != nil {
			add("  wanted", strings.TrimSuffix(Lock(*p.Wants)+", from "+p.Blocker, ", from "))
		}
	}
	if len(d.Parties) == 0 {
		lines = append(append(lines, nil), Plain.Paragraph(string(d.Raw), width)...)
	}
	return lines
}

// steps gives each party a column, with time running down.
func steps(d *model.Deadlock, width int) (lines []Line) {
	if len(d.Steps) == 0 {
		return nil
	}
	const clock, widest = 8, 70
	column := max(min((width-clock)/len(d.Parties), widest), 12)
	names := Faint.Say("TIME").Pad(clock)
	for _, p := range d.Parties {
		names = append(names, Strong.Say(p.Name()).Pad(column)...)
	}
	lines = []Line{nil, names}
	for _, step := range d.Steps {
		at := slices.IndexFunc(d.Parties, func(p model.Party) bool { return p.Name() == step.Connection })
		if step.AfterGap {
			lines = append(lines, append(Line{}.Pad(clock+max(at, 0)*column), Faint.Span("⋯ statements not seen")))
		}
		const mostLines = 3
		st := sqltext.Parse(step.Statement, step.Cut)
		cell := Plain.Paragraph(abridge(st, mostLines*(column-2)), column-2)
		note := func(tone Tone, text string) {
			cell = append(cell, Wrap(Plain.Span("  "), tone.Span(text), column-2)...)
		}
		if origin := place(st.Tags); origin != "" {
			note(Strong, "at "+origin)
		}
		if step.Error != 0 && !step.Waits {
			note(Warn, fmt.Sprintf("fails with error %d", step.Error))
		}
		for _, lock := range step.Took {
			note(Faint, "takes "+LockBrief(lock)+" (inferred)")
		}
		if step.Waits && at >= 0 && d.Parties[at].Wants != nil {
			note(Warn, "waits for "+LockBrief(*d.Parties[at].Wants))
		}
		if step.Waits && step.Connection == d.Victim {
			note(Bad, "rolled back")
		}
		margin := Faint.Say("+" + words.Seconds(step.Seconds))
		for _, line := range cell {
			lines, margin = append(lines, append(margin.Pad(clock+max(at, 0)*column), line...)), nil
		}
	}
	return lines
}

func heldInDeadlock(h model.Held) string {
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
			line = append(line, Faint.Span("wanted "+LockBrief(*p.Wants)+"  "))
		}
		lines = append(lines, append(line, Plain.SQL(p.Statement, false)))
	}
	return lines
}
