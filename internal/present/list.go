package present

import (
	"slices"
	"strings"

	"locktop/internal/diagnose"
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
	// Group is set when the sessions are roots, which can be killed together.
	Group bool
	// Candidates is set when they are guesses at one holder, the likeliest first.
	Candidates bool
	// Foldable is set when there are rows under it, shown or not.
	Foldable, Open bool
	// Continues is set on the second line of the row above, which the cursor passes over.
	Continues bool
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

func (v View) mentioned(fields ...string) bool {
	filter := strings.ToLower(v.Filter)
	return filter == "" || slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), filter) })
}

// matches also looks at what a session holds: its earlier statements, and the locks that others wait for.
func (v View) matches(g *diagnose.Graph, id string) bool {
	if v.Filter == "" {
		return true
	}
	s, w := g.Session(id), g.Wait(id)
	return v.mentioned(s.ID, string(s.Statement), s.Account(), s.Program, s.PID, s.DB, s.Node) ||
		w != nil && v.mentioned(w.Lock.Object, LockBrief(w.Lock)) ||
		slices.ContainsFunc(s.Earlier, func(st model.Statement) bool { return v.mentioned(string(st.SQL)) }) ||
		slices.ContainsFunc(s.Holds, func(h model.Hold) bool { return v.mentioned(h.Lock.Object) })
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

// table makes each column but the last as wide as its cells, up to a third of the width.
func table(titles []string, rows [][]Line, width int) List {
	columns := make([]column, len(titles))
	for i, title := range titles {
		columns[i].title = title
		for _, cells := range rows {
			if i < len(titles)-1 {
				columns[i].width = min(max(columns[i].width, len(title), cells[i].Width()), width/3)
			}
		}
	}
	return List{Heading: heading(columns), Items: make([]Item, len(rows)), Line: func(i int) Line { return row(columns, rows[i]...) }}
}

func alarm(over bool) Tone {
	if over {
		return Bad
	}
	return Plain
}

// doing is a session's running statement, or else its last.
func doing(s *model.Session) Line {
	switch latest := s.LatestStatement(); {
	case s.Statement != "":
		return Line{Plain.SQL(latest.SQL, latest.Cut)}
	case latest.SQL != "":
		return Line{Faint.Span("last: "), Plain.SQL(latest.SQL, latest.Cut)}
	case s.Role == model.Detached:
		return Faint.Say("no connection")
	case s.Applier != "":
		return Faint.Say(s.State)
	}
	return nil
}

// user is who a session is, in a few columns or in many.
func user(s *model.Session, wide bool) string {
	switch {
	case s.Applier != "":
		return s.Account()
	case wide && s.PID != "":
		return strings.TrimSpace(s.Account()+" "+s.Program) + "[" + s.PID + "]"
	case wide:
		return strings.TrimSpace(s.Account() + " " + s.Program)
	}
	return s.User
}
