package tui

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/keymap"
	"locktop/model"
)

// The panes, in the order of their keys. The last has none: it follows the cursor on a large terminal.
const (
	treePane = iota
	transactionPane
	metadataPane
	counterPane
	deadlockPane
	blamePane
	detailsPane
)

// subjects say what each pane shows of a scene, in its place or full screen.
var subjects = [...]func(s *scene, v present.View, full bool) content{
	treePane: waitTree, transactionPane: transactions, metadataPane: metadata, counterPane: counters, deadlockPane: deadlocks, blamePane: blame,
}

// board holds the panes: which of them show, how tall, and which has the keys.
type board struct {
	panes [detailsPane + 1]*pane
	scene *scene
	size
	now time.Time
	// chronicAt is the last reading shown in which the trouble was chronic.
	chronicAt time.Time

	// focus stays on the first pane until it has been chosen.
	focus               int
	focusChosen, zoomed bool
	filter              string
	// marked are the sessions that K will ask about.
	marked map[string]bool
}

// What a board is told, and answers.
type (
	mark     struct{}
	filtered struct {
		text string
		done bool
	}
	// request asks for the details, the plan or the kill of some sessions, as a scene saw them.
	request struct {
		action keymap.Action
		scene  *scene
		present.Item
		// mode is the kill to offer first, where a fix says.
		mode model.KillMode
	}
	copied []present.Line
)

// unwrapped is a width at which copied text keeps its own lines.
const unwrapped = 1 << 20

func newBoard() *board {
	b := &board{marked: map[string]bool{}}
	for at := range b.panes {
		b.panes[at] = newPane()
	}
	return b
}

func (b *board) Update(msg tea.Msg) (answer tea.Msg, _ tea.Cmd) {
	refill := true
	switch msg := msg.(type) {
	case clockTick:
		b.now = time.Time(msg)
		return nil, nil
	case size:
		if msg == b.size {
			return nil, nil
		}
		refill, b.size = msg.width != b.width, msg
	case *scene:
		if b.scene != nil && !b.scene.Snapshot.Server.Run.Same(msg.Snapshot.Server.Run) { // ids start again
			clear(b.marked)
		}
		if b.scene = msg; msg.Condition == timeline.Chronic {
			b.chronicAt = msg.Snapshot.TakenAt
		}
		maps.DeleteFunc(b.marked, func(id string, _ bool) bool { return msg.Snapshot.Session(id) == nil })
	case filtered:
		b.filter = msg.text
	case mark:
		b.mark()
		refill = false
	case press:
		answer, refill = b.press(msg)
	}
	if b.scene != nil {
		b.arrange(refill)
	}
	return answer, nil
}

func (b *board) press(key press) (answer tea.Msg, refill bool) {
	switch key.Action {
	case keymap.Back, keymap.Quit:
		return nil, b.back()
	case keymap.NextPane, keymap.PreviousPane:
		order := slices.DeleteFunc(b.stack(), func(at int) bool { return at == detailsPane })
		if b.zoomed {
			order = []int{treePane, transactionPane, metadataPane, counterPane, deadlockPane, blamePane}
		}
		if key.Action == keymap.PreviousPane {
			slices.Reverse(order)
		}
		b.focus, b.focusChosen = order[(slices.Index(order, b.focus)+1)%len(order)], true
		return nil, b.zoomed
	case keymap.Zoom:
		chosen := int(key.key[0] - '1')
		b.focus, b.focusChosen, b.zoomed = chosen, true, !b.zoomed || b.focus != chosen
		return nil, true
	case keymap.Raw:
		return b.deadlock(true), false
	case keymap.Details, keymap.Explain, keymap.Kill, keymap.Copy:
		return b.ask(key.Action), false
	}
	answer, _ = b.panes[b.focus].Update(key)
	if _, changed := answer.(reordered); changed || key.Action == keymap.Sort {
		b.fill(b.focus)
	}
	return answer, false
}

// back undoes one thing. In the end the next key acts on what the top lines name.
func (b *board) back() (refill bool) {
	switch {
	case b.zoomed:
		b.zoomed, b.focusChosen = false, false
		return true
	case b.filter != "":
		b.filter = ""
		return true
	}
	b.focusChosen = false
	clear(b.marked)
	for _, p := range b.panes {
		p.Update(press{Action: keymap.Back})
	}
	return false
}

// atRest reports whether the reader has chosen nothing, so that K means the first fix.
func (b *board) atRest() bool {
	elsewhere := b.focusChosen && b.focus != treePane
	return !elsewhere && !b.zoomed && b.filter == "" && len(b.marked) == 0 && b.panes[b.focus].chosen == nil
}

func (b *board) canMark() bool {
	item, _ := b.panes[b.focus].selection()
	return !b.atRest() && len(item.Sessions) > 0
}

func (b *board) mark() {
	item, _ := b.panes[b.focus].selection()
	unmark := b.marked[item.Sessions[0]]
	for _, id := range item.Sessions {
		if b.marked[id] = true; unmark {
			delete(b.marked, id)
		}
	}
	b.panes[b.focus].Update(press{Action: keymap.Down})
}

func (b *board) ask(action keymap.Action) tea.Msg {
	p := b.panes[b.focus]
	item, chosen := p.selection()
	r := request{action: action, scene: b.scene, Item: item}
	offered, mode := b.scene.Offer()
	moving := b.scene.Moving() || len(b.scene.Fixes) > 0 && b.scene.Fixes[0].Motion == model.Moving
	switch {
	case action == keymap.Kill && len(b.marked) > 0:
		r.Item = present.Item{Group: true, Sessions: slices.SortedFunc(maps.Keys(b.marked), model.CompareIDs)}
	case action == keymap.Kill && p.lost:
		return toast(present.Warn.Span("The row that you chose has gone. Move to another, or press esc for the fix."))
	case action == keymap.Kill && b.atRest() && offered != nil:
		r.Item, r.mode = present.Item{Group: true, Sessions: offered}, mode
	case action == keymap.Kill && b.atRest() && moving:
		return toast(present.Warn.Span("No kill is advised: the queue is moving. Move to a row to kill it anyway."))
	case action == keymap.Details && b.focus == deadlockPane:
		return b.deadlock(false)
	case action == keymap.Copy && chosen:
		return copied(p.details(unwrapped))
	case action == keymap.Details && chosen && len(item.Sessions) == 0:
		row, details := p.cursor, p.content.details
		return newPage("Blame", func(width int) []present.Line { return details(row, width) })
	case len(item.Sessions) == 0:
		return toast(present.Plain.Span("No connection is selected."))
	}
	return r
}

// deadlock opens the one under its pane's cursor, or else the latest.
func (b *board) deadlock(raw bool) tea.Msg {
	groups := b.scene.journal.Groups(b.scene.Snapshot.TakenAt)
	if len(groups) == 0 {
		return toast(present.Plain.Span("There is no deadlock to show."))
	}
	shape := groups[0].Shape
	if item, chosen := b.panes[deadlockPane].selection(); chosen && b.focus == deadlockPane {
		shape = item.Key
	}
	return deadlockPage(b.scene.deadlock(shape), raw)
}

func (b *board) fill(at int) {
	p := b.panes[at]
	view := present.View{Width: b.width - gutter, Limits: b.scene.Limits, Filter: b.filter, Order: p.order, Toggled: p.toggled}
	c := subjects[at](b.scene, view, b.zoomed)
	c.title = strconv.Itoa(at+1) + " " + c.title
	if c.details == nil {
		scene, items := b.scene, c.Items
		c.details = func(row, width int) []present.Line { return detailsOf(scene, items[row], model.Details{}, width) }
	}
	p.Update(c)
}

func (b *board) View() (rows []string) {
	for _, at := range b.stack() {
		rows = append(rows, b.panes[at].View()...)
	}
	return exactly(rows, b.height)
}

func (b *board) hints(canKill bool) (hints []key.Binding) {
	switch b.focus {
	case deadlockPane:
		hints = append(hints, binding(keymap.Details, "whole story"), binding(keymap.Raw, "raw text"))
	case blamePane:
		hints = append(hints, binding(keymap.Details, "sample transaction"))
	case counterPane:
	default:
		hints = append(hints, binding(keymap.Details, "details"), binding(keymap.Explain, "explain"))
		if canKill && len(b.marked) > 0 {
			hints = append(hints, binding(keymap.Kill, "kill "+strconv.Itoa(len(b.marked))+" marked"))
		} else if canKill {
			hints = append(hints, binding(keymap.Kill, "kill"))
		}
	}
	if b.zoomed {
		hints = append(hints, binding(keymap.Back, "back"))
	}
	if b.zoomed && b.panes[b.focus].content.orders != nil {
		hints = append(hints, binding(keymap.Filter, "filter"), binding(keymap.Sort, "sort"))
	}
	return hints
}
