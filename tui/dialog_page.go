package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/keymap"
	"locktop/model"
)

// text is lines that can be set to any width.
type text func(width int) []present.Line

// page is a dialog of text that scrolls.
type page struct {
	title string
	text  text
	// links are the page's own keys. It closes with the answer of the one that is pressed.
	links []link
	// cancel stops the question to the server that the page waits for.
	cancel context.CancelFunc
	size
	viewport viewport.Model
}

type link struct {
	key.Binding
	answer func() tea.Msg
}

// rewritten is the server's reply to a page.
type rewritten struct {
	page *page
	text text
}

func newPage(title string, text text, links ...link) *page {
	p := &page{title: title, text: text, links: links, cancel: func() {}, viewport: viewport.New()}
	p.viewport.KeyMap = viewport.KeyMap{
		Up: binding(keymap.Up, ""), Down: binding(keymap.Down, ""), PageUp: binding(keymap.PageUp, ""), PageDown: binding(keymap.PageDown, "more"),
	}
	return p
}

// ask puts a question to the server, until it is answered or the page closes.
func (p *page) ask(ctx context.Context, question func(context.Context) text) tea.Cmd {
	ctx, p.cancel = context.WithCancel(ctx)
	return func() tea.Msg { return rewritten{p, question(ctx)} }
}

func (p *page) Update(msg tea.Msg) (tea.Msg, tea.Cmd) {
	switch msg := msg.(type) {
	case size:
		p.size = msg
		p.set()
	case rewritten:
		if msg.page == p {
			p.text = msg.text
			p.set()
		}
	case tea.KeyPressMsg:
		return p.press(msg), nil
	}
	return nil, nil
}

func (p *page) set() {
	p.viewport.SetWidth(p.width)
	p.viewport.SetHeight(max(p.height-2, 1))
	p.viewport.SetContentLines(paint(p.width, p.text(p.width)...))
}

func (p *page) press(pressed tea.KeyPressMsg) tea.Msg {
	for _, l := range p.links {
		if key.Matches(pressed, l.Binding) {
			p.cancel()
			return l.answer()
		}
	}
	switch action := allKeys.Action(pressed.String()); action {
	case keymap.Back, keymap.Quit, keymap.Details:
		p.cancel()
		return closed{}
	case keymap.Mask, keymap.Help:
		p.cancel()
		return press{Action: action}
	case keymap.Copy:
		return copied(p.text(unwrapped))
	case keymap.Top:
		p.viewport.GotoTop()
	case keymap.Bottom:
		p.viewport.GotoBottom()
	default:
		p.viewport, _ = p.viewport.Update(pressed)
	}
	return nil
}

func (p *page) View() []string {
	var hints []key.Binding
	for _, l := range p.links {
		hints = append(hints, l.Binding)
	}
	title, hints := p.title, append(hints, binding(keymap.Copy, "copy"), binding(keymap.Back, "back"))
	if v := &p.viewport; v.TotalLineCount() > v.Height() {
		hints = append(hints, v.KeyMap.PageDown)
		title += fmt.Sprintf(" (lines %d-%d of %d)", v.YOffset()+1, v.YOffset()+v.Height(), v.TotalLineCount())
	}
	body := strings.Split(p.viewport.View(), "\n")
	for i := range body {
		body[i] = strings.TrimRight(body[i], " ")
	}
	return slices.Concat(paint(p.width, rule(title, present.Strong, p.width)), body, []string{footer(p.width, hints...)})
}

func helpPage(keys keymap.Map) *page {
	return newPage("Keys", func(width int) (lines []present.Line) {
		for _, b := range keys {
			lines = append(lines, present.Wrap(present.Strong.Span(fmt.Sprintf("%-12s", strings.Join(b.Keys, " "))), present.Plain.Span(b.Help), width)...)
		}
		return lines
	})
}

func noticesPage(s *model.Snapshot) *page {
	return newPage("Notices", func(width int) []present.Line {
		if lines := present.Notices(s, width); len(lines) > 0 {
			return lines
		}
		return []present.Line{present.Plain.Say("Nothing was skipped or refused in this reading.")}
	})
}

func deadlockPage(d *model.Deadlock, raw bool) *page {
	other := link{binding(keymap.Raw, "raw text or story"), func() tea.Msg { return deadlockPage(d, !raw) }}
	return newPage("Deadlock", func(width int) []present.Line {
		if raw {
			return present.Plain.Paragraph(string(d.Raw), width)
		}
		return present.Deadlock(d, width)
	}, other)
}
