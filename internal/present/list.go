package present

import (
	"strings"

	"locktop/internal/words"
	"locktop/model"
)

// List is rows that are put into words only when they are shown.
type List struct {
	// Heading is nil where there are no columns.
	Heading Line
	Items   []Item
	Line    func(i int) Line
}

// Item is what a row stands for.
type Item struct {
	// Key stays the same from one reading to the next.
	Key string
	// Sessions has several ids in a folded row, the longest waiting first.
	Sessions []string
	// Foldable is set when there are rows under it, shown or not.
	Foldable, Open bool
}

// Lines puts the heading and up to most rows into words.
func (l List) Lines(most int) []Line {
	var lines []Line
	if l.Heading != nil && len(l.Items) > 0 {
		lines = append(lines, l.Heading)
	}
	for i := range min(len(l.Items), most) {
		lines = append(lines, l.Line(i))
	}
	if rest := len(l.Items) - most; rest > 0 {
		lines = append(lines, Faint.Say("and "+words.Count(rest, "more row")))
	}
	return lines
}

// View is how a reader has asked to see the lists.
type View struct {
	Width  int
	Limits model.Limits
	// Filter keeps the sessions that mention it, in any letter case.
	Filter string
	// Order is a position in the list's own orders.
	Order int
	// Toggled holds the keys of rows that were folded or unfolded by hand.
	Toggled map[string]bool
}

// wide is the width from which lists gain columns.
const wide = 110

func (v View) matches(g *model.Graph, id string) bool {
	if v.Filter == "" {
		return true
	}
	s, filter := g.Session(id), strings.ToLower(v.Filter)
	has := func(field string) bool { return strings.Contains(strings.ToLower(field), filter) }
	if has(s.ID) || has(s.Latest()) || has(s.Account()) || has(s.DB) || has(s.Node) {
		return true
	}
	w := g.Wait(id)
	return w != nil && (has(w.Lock.Object) || has(w.Lock.Brief()))
}

// column has no width when it takes the rest of the line, and a negative one when it is hidden.
type column struct {
	title string
	width int
	right bool
}

func onlyIf(shown bool, width int) int {
	if shown {
		return width
	}
	return -1
}

func heading(columns []column) Line {
	titles := make([]Line, len(columns))
	for i, c := range columns {
		titles[i] = Faint.Say(c.title)
	}
	return row(columns, titles...)
}

func row(columns []column, cells ...Line) Line {
	var line Line
	for i, c := range columns {
		switch cell := cells[i]; {
		case c.width < 0:
		case c.width == 0:
			line = append(line, cell...)
		default:
			cell = cell.Pad(c.width)
			if last := len(cell) - 1; c.right {
				cell = append(cell[last:], cell[:last]...)
			}
			line = append(append(line, cell...), Span{Text: "  "})
		}
	}
	return line
}

func alarm(over bool) Tone {
	if over {
		return Bad
	}
	return Plain
}

// doing is a session's running statement, or else its last.
func doing(s *model.Session) Line {
	switch {
	case s.Statement != "":
		return Plain.Say(OneLine(s.Statement))
	case s.Latest() != "":
		return Line{Faint.Span("last: "), Plain.Span(OneLine(s.Latest()))}
	case s.Role == model.Detached:
		return Faint.Say("no connection")
	}
	return nil
}
