package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/model"
)

// content is what a pane shows: rows to choose from, then lines to read.
type content struct {
	title string
	present.List
	// notes may suit themselves to the cursor's row and to the room that is left. With no room, they say what they would like.
	notes func(row, room int) []present.Line
	// details tells all about a row.
	details func(row, width int) []present.Line
	// orders names the ways in which the rows can be sorted.
	orders []string
	// empty is all that a pane with no rows has to say. It goes on the title's line.
	empty string
	// least is the fewest lines worth having, where there are that many.
	least int
}

func fixed(lines ...present.Line) func(int, int) []present.Line {
	return func(int, int) []present.Line { return lines }
}

func (c content) lines() int {
	lines := len(c.Items)
	if c.Heading != nil && lines > 0 {
		lines++
	}
	if c.notes != nil {
		lines += len(c.notes(0, 0))
	}
	return lines
}

const oneMoment = "A paste shows only one moment."

// orEmpty says why a list has no rows. It never says "none" of what could not be read.
func (c content) orEmpty(s *scene, v present.View, none string, sections ...model.Section) content {
	switch blind := s.Snapshot.Blind(sections...); {
	case blind != nil:
		c.notes = fixed(present.Notices(s.Snapshot, v.Width, blind.Section)...)
	case len(c.Items) > 0:
	case v.Filter != "":
		c.empty = "Nothing matches the filter."
	case s.Snapshot.Server.Pasted:
		c.empty = "The paste shows none."
	default:
		c.empty = none
	}
	return c
}

// pane is a list with its reader's place in it. Bubbles' table would style every row, and there can be thousands.
type pane struct {
	content content
	place
	order   int
	toggled map[string]bool
	// chosen is the row that the cursor follows. Until the cursor is moved, it stays on the first.
	chosen         *present.Item
	cursor, offset int
	// lost is set while the chosen row has gone, and the cursor only rests on the first.
	lost    bool
	steady  sticky
	painted []string
}

type (
	// place is a pane's room, with its title. A pane paints itself when it is given one.
	place struct {
		size
		focused bool
		marked  map[string]bool
	}
	// reordered answers that the rows must be listed again.
	reordered struct{}
)

// gutter is the room for the cursor and the mark.
const gutter = 2

func newPane() *pane { return &pane{toggled: map[string]bool{}} }

func (p *pane) Update(msg tea.Msg) (tea.Msg, tea.Cmd) {
	switch msg := msg.(type) {
	case content:
		p.content = msg
		p.find()
	case place:
		if p.place = msg; p.height > 0 {
			p.painted = paint(p.width, p.draw()...)
		}
	case press:
		return p.press(msg.Action), nil
	}
	return nil, nil
}

func (p *pane) View() []string { return exactly(p.painted, p.height) }

func (p *pane) press(action keymap.Action) tea.Msg {
	switch action {
	case keymap.Up, keymap.Down, keymap.PageUp, keymap.PageDown, keymap.Top, keymap.Bottom:
		page := max(p.height-2, 1)
		if len(p.content.Items) == 0 {
			p.offset = moved(action, p.offset, page, p.content.lines())
			return nil
		}
		p.cursor = moved(action, p.cursor, page, len(p.content.Items)-1)
		if p.content.Items[p.cursor].Continues {
			p.cursor--
			if action == keymap.Down && p.cursor+2 < len(p.content.Items) {
				p.cursor += 2
			}
		}
		p.chosen, p.lost = new(p.content.Items[p.cursor]), false
	case keymap.Back:
		p.chosen, p.cursor, p.lost = nil, 0, false
	case keymap.Fold, keymap.Unfold:
		if item, _ := p.selection(); item.Foldable && item.Open != (action == keymap.Unfold) {
			p.chosen, p.toggled[item.Key] = &item, !p.toggled[item.Key]
			return reordered{}
		}
	case keymap.Sort:
		if len(p.content.orders) == 0 {
			return toast(present.Plain.Span("Only the wait tree and the transactions can be sorted."))
		}
		p.order = (p.order + 1) % len(p.content.orders)
		return toast(present.Plain.Span("Sorted by " + p.content.orders[p.order] + "."))
	}
	return nil
}

// find puts the cursor back on its connection, wherever that now is.
func (p *pane) find() {
	items := p.content.Items
	if p.cursor = -1; p.chosen != nil {
		p.cursor = slices.IndexFunc(items, func(item present.Item) bool { return item.Key == p.chosen.Key })
	}
	if p.cursor < 0 && p.chosen != nil && len(p.chosen.Sessions) > 0 {
		p.cursor = slices.IndexFunc(items, func(item present.Item) bool { return slices.Contains(item.Sessions, p.chosen.Sessions[0]) })
	}
	p.cursor, p.lost = max(p.cursor, 0), p.cursor < 0 && p.chosen != nil
}

func (p *pane) selection() (present.Item, bool) {
	if p.cursor >= len(p.content.Items) {
		return present.Item{}, false
	}
	return p.content.Items[p.cursor], true
}

func (p *pane) details(width int) []present.Line {
	if _, chosen := p.selection(); !chosen {
		return nil
	}
	return p.content.details(p.cursor, width)
}

// draw scrolls to the cursor, and puts into words only the rows that show.
func (p *pane) draw() []present.Line {
	c, margin := p.content, present.Plain.Say("  ")
	lines := []present.Line{nil}
	if c.Heading != nil && len(c.Items) > 0 && p.height > 2 {
		lines = append(lines, slices.Concat(margin, c.Heading))
	}
	room := p.height - len(lines)
	var notes []present.Line
	if c.notes != nil {
		notes = c.notes(p.cursor, max(room-len(c.Items), 1))
	}
	if len(c.Items) > 0 {
		p.offset = min(max(p.offset, p.cursor-room+1), p.cursor, len(c.Items)-room)
	}
	total := len(c.Items) + len(notes)
	p.offset = max(min(p.offset, total-room), 0)
	for i := p.offset; len(lines) < p.height && i < total; i++ {
		if i < len(c.Items) {
			lines = append(lines, p.row(i))
		} else {
			lines = append(lines, slices.Concat(margin, notes[i-len(c.Items)]))
		}
	}
	title, tone := c.title, present.Plain
	if hidden := total - p.offset - room; hidden > 0 {
		title += ", " + words.Count(hidden, "more line")
	}
	if c.empty != "" {
		title += ": " + c.empty
	}
	if p.focused {
		tone = present.Strong
	}
	lines[0] = rule(title, tone, p.width)
	return lines
}

func (p *pane) row(i int) present.Line {
	sign := " "
	if item := p.content.Items[i]; !item.Continues && slices.ContainsFunc(item.Sessions, func(id string) bool { return p.marked[id] }) {
		sign = "*"
	}
	if !p.focused || i != p.cursor {
		return slices.Concat(present.Bad.Say(" "+sign), p.content.Line(i))
	}
	line := present.Chosen.Say(">" + sign + p.content.Line(i).Fit(p.width-gutter).Text()).Pad(p.width)
	line[len(line)-1].Tone = present.Chosen
	return line
}
