package footprint

import (
	"regexp"
	"strings"

	"locktop/internal/sqltext"
)

// triggers follows those that run before the rows are written, or after. A cascade sets off none.
func (w *walk) triggers(f Footprint, v Visit, before bool) {
	if v.Action < Update || v.Way() == Cascaded {
		return
	}
	for _, trigger := range f.Catalog.Triggers(v.Table) {
		if trigger.Before != before || !v.fires(trigger.Event) {
			continue
		}
		statements, conditional := statementsOf(f.withRowValues(trigger.Body, v))
		inner := v.then(Trigger, trigger.Name, v.Table, v.Action)
		inner.Maybe = inner.Maybe || conditional || v.Action == Insert && trigger.Event != "INSERT"
		for _, statement := range statements {
			w.statement(f.within(v.Table, statement), &inner)
		}
	}
}

func (v Visit) fires(event string) bool {
	switch event {
	case "INSERT":
		return v.Action == Insert
	case "UPDATE":
		return v.assigned != nil
	}
	return v.deletes()
}

var rowColumn = regexp.MustCompile("(?i)\\b(NEW|OLD)\\.`?(\\w+)`?")

// withRowValues writes the row's own values in place of NEW.column and OLD.column, where the statement gives them.
func (f Footprint) withRowValues(body string, v Visit) string {
	return rowColumn.ReplaceAllStringFunc(body, func(reference string) string {
		match := rowColumn.FindStringSubmatch(reference)
		values := valuesOf(f.withColumnNames(v), match[2])
		if changed := valuesOf(v.assigned, match[2]); changed != nil && v.Action == Update && strings.EqualFold(match[1], "NEW") {
			values = changed
		}
		switch {
		case len(values) != 1:
		case values[0].Type == sqltext.Number:
			return values[0].Text
		case values[0].Type == sqltext.String:
			return sqltext.Quote(values[0].Text)
		}
		return "?"
	})
}

var (
	// control is what can stand before a statement of a stored program, in its piece of the text.
	control = regexp.MustCompile(`(?is)^\s*(BEGIN|(?:ELSE)?IF\b.*?\bTHEN|ELSE|CASE\b.*?\bTHEN|WHEN\b.*?\bTHEN|WHILE\b.*?\bDO|LOOP|REPEAT)\b`)
	// lockFree are the pieces that end a block, or only declare something.
	lockFree = regexp.MustCompile(`(?i)^\s*(END|DECLARE|UNTIL|LEAVE|ITERATE|$)`)
)

// statementsOf takes a body apart, and reports whether a condition decides which of them run.
func statementsOf(body string) (statements []string, conditional bool) {
	for _, piece := range sqltext.Split(body) {
		text := piece.Text
		for match := control.FindStringSubmatch(text); match != nil; match = control.FindStringSubmatch(text) {
			text, conditional = text[len(match[0]):], conditional || !strings.EqualFold(match[1], "BEGIN")
		}
		if !lockFree.MatchString(text) {
			statements = append(statements, text)
		}
	}
	return statements, conditional
}
