package tui

import (
	"slices"
	"time"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/model"
)

// pane is one of the five parts of the screen.
type pane interface {
	fill(s *scene, v present.View, full bool) content
}

// panes are in the order of their keys.
var panes = []pane{treePane{}, transactionPane{}, metadataPane{}, counterPane{}, deadlockPane{}}

// content is what a pane shows: rows to choose from, then lines to read.
type content struct {
	title string
	present.List
	notes []present.Line
	// brief, where set, stands in for notes that must not be cut.
	brief []present.Line
	// about, where set, gives the notes for the row under the cursor.
	about func(row int) []present.Line
	// orders names the ways in which the rows can be sorted.
	orders []string
	// counted is set when the title already says how many rows there are.
	counted bool
	// least is the fewest lines worth having, where there are that many.
	least int
}

func (c content) lines() int {
	if c.Heading != nil && len(c.Items) > 0 {
		return 1 + len(c.Items) + len(c.notes)
	}
	return len(c.Items) + len(c.notes)
}

// orEmpty says why a list has no rows. It never says "none" of what could not be read.
func (c content) orEmpty(s *scene, v present.View, none string, sections ...model.Section) content {
	switch blind := s.Snapshot.Blind(sections...); {
	case blind != nil:
		c.notes = present.Notices(s.Snapshot, v.Width, blind.Section)
	case len(c.Items) > 0:
	case v.Filter != "":
		c.notes = []present.Line{present.Faint.Say("Nothing matches the filter.")}
	default:
		c.notes = []present.Line{present.Faint.Say(none)}
	}
	return c
}

// paneState is a pane with its reader's place in it.
type paneState struct {
	pane
	content content
	order   int
	toggled map[string]bool
	// chosen is the row that the cursor follows. Until the cursor is moved, it stays on the first.
	chosen         *present.Item
	cursor, offset int
	// rows is how many were last drawn.
	rows   int
	height sticky
}

// gutter is the room for the cursor.
const gutter = 2

func (a *app) relist() {
	for _, p := range a.panes {
		a.list(p)
	}
}

func (a *app) list(p *paneState) {
	at := slices.Index(a.panes, p)
	if a.scene == nil || a.zoomed && at != a.focus {
		return
	}
	view := present.View{Width: a.paneWidth(at) - gutter, Limits: a.Limits, Filter: a.filter, Order: p.order, Toggled: p.toggled}
	p.content = p.fill(a.scene, view, a.zoomed)
	p.find()
}

// find puts the cursor back on its connection, wherever that now is.
func (p *paneState) find() {
	items := p.content.Items
	if p.cursor = -1; p.chosen != nil {
		p.cursor = slices.IndexFunc(items, func(item present.Item) bool { return item.Key == p.chosen.Key })
	}
	if p.cursor < 0 && p.chosen != nil && len(p.chosen.Sessions) > 0 {
		p.cursor = slices.IndexFunc(items, func(item present.Item) bool { return slices.Contains(item.Sessions, p.chosen.Sessions[0]) })
	}
	p.cursor = max(p.cursor, 0)
}

func (p *paneState) selection() (present.Item, bool) {
	if p.cursor >= len(p.content.Items) {
		return present.Item{}, false
	}
	return p.content.Items[p.cursor], true
}

// moved is a position after a movement key, within 0 and last.
func moved(action keymap.Action, at, page, last int) int {
	steps := map[keymap.Action]int{keymap.Up: -1, keymap.Down: 1, keymap.PageUp: -page, keymap.PageDown: page, keymap.Top: -at, keymap.Bottom: last}
	return max(min(at+steps[action], last), 0)
}

func (p *paneState) move(action keymap.Action) {
	if len(p.content.Items) == 0 {
		p.offset = moved(action, p.offset, p.rows, len(p.content.notes)-p.rows)
		return
	}
	p.cursor = moved(action, p.cursor, max(p.rows, 1), len(p.content.Items)-1)
	p.chosen = new(p.content.Items[p.cursor])
}

func (p *paneState) fold(open bool) {
	if item, ok := p.selection(); ok && item.Foldable && item.Open != open {
		p.chosen, p.toggled[item.Key] = &item, !p.toggled[item.Key]
	}
}

// draw puts into words only the rows that show.
func (p *paneState) draw(number string, width, height int, focused bool) []present.Line {
	c, margin := p.content, present.Plain.Span("  ")
	if c.about != nil {
		c.notes = c.about(p.cursor)
	}
	var lines []present.Line
	if c.Heading != nil && len(c.Items) > 0 && height > 1 {
		lines = append(lines, append(present.Line{margin}, c.Heading...))
	}
	p.rows = max(height-len(lines), 0)
	if c.brief != nil && len(c.Items)+len(c.notes) > p.rows {
		c.notes = c.brief
	}
	if len(c.Items) > 0 {
		p.offset = min(max(p.offset, p.cursor-p.rows+1), p.cursor, len(c.Items)-p.rows)
	}
	p.offset = max(min(p.offset, len(c.Items)+len(c.notes)-p.rows), 0)
	for i := p.offset; len(lines) < height && i < len(c.Items)+len(c.notes); i++ {
		switch {
		case i >= len(c.Items):
			lines = append(lines, append(present.Line{margin}, c.notes[i-len(c.Items)]...))
		case focused && i == p.cursor:
			lines = append(lines, present.Chosen.Say("> "+c.Line(i).Text()).Pad(width))
			lines[len(lines)-1][1].Tone = present.Chosen
		default:
			lines = append(lines, append(present.Line{margin}, c.Line(i)...))
		}
	}
	title, tone := number+" "+c.title, present.Plain
	if hidden := len(c.Items) - p.offset - p.rows; hidden > 0 && !c.counted {
		title += ", " + words.Count(hidden, "more line")
	}
	if focused {
		tone = present.Strong
	}
	return append([]present.Line{rule(title, tone, width)}, exactly(lines, height)...)
}

// sticky is a height that grows at once and shrinks only after a quiet spell, so
// that waits which come and go do not shake the screen.
type sticky struct {
	lines int
	until time.Time
}

func (s *sticky) fit(lines int, now time.Time, hold bool) int {
	if lines >= s.lines || now.After(s.until) || !hold {
		s.lines = lines
	}
	if lines > 1 {
		s.until = now.Add(15 * time.Second)
	}
	return s.lines
}
