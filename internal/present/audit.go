package present

import (
	"fmt"
	"slices"
	"strings"

	"locktop/internal/audit"
	"locktop/internal/footprint"
	"locktop/internal/sqltext"
	"locktop/internal/words"
)

// foreseen has what each pattern's code does, for a deadlock that has not happened yet. The tables go in its place.
var foreseen = map[string]string{
	"opposite-order": "rows of %s are locked in either order",
	"index-order":    "a row of %s is reached through two indexes, in opposite order",
	"gap-insert":     "a gap of %s is locked, and a row is inserted into it",
	"lock-upgrade":   "a shared lock on %s becomes an exclusive one",
	"foreign-key":    "a foreign key's check shares a row that is also locked exclusively, in %s",
	"locking-scan":   "a scan of %s meets rows that another transaction has locked",
	"locking-join":   "a write shares rows of %s that it only reads",
	"range-overlap":  "a range of %s runs into another transaction's new row",
}

// RiskSummary is a risk in one sentence.
func RiskSummary(r audit.Risk) string {
	text := Say(r.Cause)
	if r.Kind == audit.Deadlock {
		form, known := foreseen[r.Pattern]
		if !known {
			form = "locks on %s cross"
		}
		text = map[bool]string{false: "Can", true: "Can probably"}[r.Inferred] + " deadlock: " + fmt.Sprintf(form, words.List(r.Tables))
	}
	var places []string
	for _, site := range r.Origins {
		if at := place(TagsOf(site)); at != "" && !slices.Contains(places, at) {
			places = append(places, at)
		}
	}
	if places != nil {
		return Sentence(text) + " At " + words.Few(places) + "."
	}
	return Sentence(text)
}

// Risk tells one with its example and its fix.
func Risk(number int, r audit.Risk, manyFiles bool, width int) []Line {
	const indent = "   "
	code := r.Kind
	if r.Kind == audit.Deadlock {
		code = r.Pattern
	}
	title := fmt.Sprintf("%s  [%s, %s, id %s]", RiskSummary(r), code, words.Count(r.Count, "transaction"), r.ID)
	lines := Wrap(Strong.Span(fmt.Sprintf("%-3d", number)), Strong.Span(title), width)
	if r.Kind == audit.Deadlock {
		lines = append(lines, sideBySide(r.Steps, manyFiles, width)...)
	}
	for _, step := range r.Steps {
		if r.Kind != audit.Deadlock {
			label := "then idle after  "
			if step.Line > 0 {
				label = logPlace(step.Place, manyFiles) + "  "
			}
			lines = append(lines, Wrap(Faint.Span(indent+label), Plain.Span(Brief(step.Statement, step.Cut)), width)...)
		}
	}
	if r.Kind == audit.Deadlock && r.Inferred {
		doubt := "The log does not show that these two can come to the same rows."
		lines = append(lines, Wrap(Faint.Span(indent+"Why? "), Plain.Span(doubt), width)...)
	}
	return append(lines, Wrap(Faint.Span(indent+"Fix  "), Plain.Span(Advice(r.Fix)), width)...)
}

func logPlace(p audit.Place, manyFiles bool) string {
	if manyFiles {
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprint("log line ", p.Line)
}

// sideBySide gives each transaction a column, with time running down.
func sideBySide(steps []audit.Step, manyFiles bool, width int) []Line {
	const margin, widest, mostLines = 6, 70, 3
	column := max(min((width-margin)/2, widest), 12)
	sides := []string{audit.First, audit.Second}
	heading := Line{}.Pad(margin)
	for _, side := range sides {
		first := steps[slices.IndexFunc(steps, func(s audit.Step) bool { return s.Transaction == side })]
		heading = append(heading, Faint.Say(side+", "+logPlace(first.Place, manyFiles)).Pad(column)...)
	}
	lines := []Line{heading}
	for at, step := range steps {
		st := sqltext.Parse(step.Statement, step.Cut)
		cell := Plain.Paragraph(abridge(st, mostLines*(column-2)), column-2)
		for _, note := range []string{prefixed("at ", place(st.Tags)), stepNote(step, at == len(steps)-1)} {
			if note != "" {
				cell = append(cell, Wrap(Plain.Span("  "), Faint.Span(note), column-2)...)
			}
		}
		number := Faint.Say(fmt.Sprint("   ", at+1))
		for _, line := range cell {
			lines, number = append(lines, append(number.Pad(margin+slices.Index(sides, step.Transaction)*column), line...)), nil
		}
	}
	return lines
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

var wayWords = map[footprint.Way]string{
	footprint.View: "the view ", footprint.Parent: "the foreign key ", footprint.Children: "the foreign key ",
	footprint.Cascaded: "the cascade ", footprint.Trigger: "the trigger ",
}

func stepNote(step audit.Step, last bool) string {
	var notes []string
	if step.Via != nil {
		notes = append(notes, "locks "+tableOf(step.Lock)+" through "+wayWords[step.Via[0].Way]+step.Via[0].Name)
	}
	switch {
	case last:
		notes = append(notes, "(deadlock)")
	case step.Waits:
		notes = append(notes, "(waits)")
	}
	return strings.Join(notes, " ")
}

// NotUnderstood lists examples of the statements whose locks are not known.
func NotUnderstood(r audit.Result, manyFiles bool, width int) (lines []Line) {
	for _, u := range r.Unknown {
		lines = append(lines, Wrap(Faint.Span("   "+logPlace(u.Place, manyFiles)+"  "), Plain.Span(Brief(u.Statement, false)), width)...)
		lines = append(lines, Wrap(Plain.Span("      "), Plain.Span(Sentence(Say(u.Why))), width)...)
	}
	return lines
}
