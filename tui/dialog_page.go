package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/keymap"
)

// page is a dialog of text that scrolls.
type page struct {
	title string
	lines func(a *app, width int) []present.Line
	// hints are the page's own keys, and act handles them.
	hints []hint
	act   func(a *app, action keymap.Action) tea.Cmd
	// cancel stops the question to the server that the page waits for.
	cancel context.CancelFunc

	offset, rows, total int
}

func (p *page) key(a *app, key tea.KeyPressMsg) tea.Cmd {
	switch action := a.keys.Action(key.String()); action {
	case keymap.Back, keymap.Quit, keymap.Details:
		p.close(a)
	case keymap.Up, keymap.Down, keymap.PageUp, keymap.PageDown, keymap.Top, keymap.Bottom:
		p.offset = moved(action, p.offset, p.rows, p.total-p.rows)
	case keymap.Copy:
		return a.copy(p.lines(a, unwrapped))
	case keymap.Mask, keymap.Help:
		p.close(a)
		return a.act(action, key.String())
	default:
		if p.act != nil {
			return p.act(a, action)
		}
	}
	return nil
}

func (p *page) close(a *app) {
	if a.dialog = nil; p.cancel != nil {
		p.cancel()
	}
}

func (p *page) draw(a *app, height int) ([]present.Line, present.Line) {
	lines, title := p.lines(a, a.width), p.title
	p.rows, p.total = max(height-1, 0), len(lines)
	p.offset = max(min(p.offset, p.total-p.rows), 0)
	hints := slices.Concat(p.hints, []hint{{keymap.Copy, "copy"}, {keymap.Back, "back"}})
	if p.total > p.rows {
		hints = append(hints, hint{keymap.PageDown, "more"})
		title += fmt.Sprintf(" (lines %d-%d of %d)", p.offset+1, p.offset+p.rows, p.total)
	}
	return append([]present.Line{rule(title, present.Strong, a.width)}, lines[p.offset:min(p.offset+p.rows, p.total)]...), a.hints(hints...)
}

func helpPage() *page {
	return &page{title: "Keys", lines: func(a *app, width int) []present.Line {
		var lines []present.Line
		for _, b := range a.keys {
			lines = append(lines, present.Wrap(present.Strong.Span(fmt.Sprintf("%-12s", strings.Join(b.Keys, " "))), present.Plain.Span(b.Help), width)...)
		}
		return lines
	}}
}

func noticesPage() *page {
	return &page{title: "Notices", lines: func(a *app, width int) []present.Line {
		if lines := present.Notices(a.scene.Snapshot, width); len(lines) > 0 {
			return lines
		}
		return []present.Line{present.Plain.Say("Nothing was skipped or refused in this reading.")}
	}}
}

func (a *app) openDeadlock(raw bool) {
	d := a.chosenDeadlock()
	if d == nil {
		return
	}
	p := &page{title: "Deadlock", hints: []hint{{keymap.Raw, "raw text or story"}}}
	p.lines = func(_ *app, width int) []present.Line {
		if raw {
			return present.Plain.Paragraph(d.Raw, width)
		}
		return present.Deadlock(d, width)
	}
	p.act = func(_ *app, action keymap.Action) tea.Cmd {
		if action == keymap.Raw {
			raw, p.offset = !raw, 0
		}
		return nil
	}
	a.dialog = p
}
