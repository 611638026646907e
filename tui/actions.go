package tui

import (
	"fmt"
	"os"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/keymap"
)

// act does what a key means when no dialog is open.
func (a *app) act(action keymap.Action, key string) tea.Cmd {
	switch action {
	case keymap.Quit, keymap.Back:
		return a.back(action == keymap.Quit)
	case keymap.Help:
		a.dialog = helpPage()
	case keymap.NextPane:
		a.show((a.focus+1)%len(a.panes), a.zoomed)
	case keymap.PreviousPane:
		a.show((a.focus+len(a.panes)-1)%len(a.panes), a.zoomed)
	case keymap.Zoom:
		chosen := int(key[0] - '1')
		a.show(chosen, !a.zoomed || a.focus != chosen)
	case keymap.Filter:
		a.dialog = &filterDialog{}
	case keymap.Mask:
		return a.toggleMask()
	default:
		if a.scene != nil {
			return a.actOnScene(action)
		}
	}
	return nil
}

func (a *app) actOnScene(action keymap.Action) tea.Cmd {
	switch p := a.panes[a.focus]; action {
	case keymap.Up, keymap.Down, keymap.PageUp, keymap.PageDown, keymap.Top, keymap.Bottom:
		p.move(action)
	case keymap.Fold, keymap.Unfold:
		p.fold(action == keymap.Unfold)
		a.list(p)
	case keymap.Sort:
		a.sort(p)
	case keymap.Notices:
		a.dialog = noticesPage()
	case keymap.Report:
		return a.writeReport()
	case keymap.Details, keymap.Explain, keymap.Kill, keymap.Raw, keymap.Copy:
		return a.actOnSelection(action, p)
	default:
		return a.travel(action)
	}
	return nil
}

func (a *app) actOnSelection(action keymap.Action, p *paneState) tea.Cmd {
	_, onDeadlocks := p.pane.(deadlockPane)
	item, chosen := p.selection()
	switch {
	case action == keymap.Raw || onDeadlocks && action == keymap.Details:
		a.openDeadlock(action == keymap.Raw)
	case action == keymap.Copy && onDeadlocks:
		if d := a.chosenDeadlock(); d != nil {
			return a.copy(present.Deadlock(d, unwrapped))
		}
	case !chosen || len(item.Sessions) == 0:
		a.toast = present.Plain.Span("No connection is selected.")
	case action == keymap.Copy:
		return a.copy(newDetails(a.scene, item).lines(a, unwrapped))
	case action == keymap.Details:
		return a.openDetails(item)
	case action == keymap.Explain:
		return a.openPlan(a.scene, item.Sessions[0])
	default:
		a.openKill(a.scene, item)
	}
	return nil
}

func (a *app) back(quit bool) tea.Cmd {
	switch {
	case a.zoomed: // to the tree, so that the next key acts on what the top line names
		a.show(0, false)
	case quit:
		return tea.Quit
	case a.filter != "":
		a.filter = ""
		a.relist()
	default:
		a.show(0, false)
	}
	return nil
}

func (a *app) show(focus int, zoomed bool) {
	changed := zoomed != a.zoomed || zoomed
	if a.focus, a.zoomed = focus, zoomed; changed {
		a.relist()
	}
}

func (a *app) sort(p *paneState) {
	if len(p.content.orders) == 0 {
		a.toast = present.Plain.Span("Only the wait tree and the transactions can be sorted.")
		return
	}
	p.order = (p.order + 1) % len(p.content.orders)
	a.toast = present.Plain.Span("Sorted by " + p.content.orders[p.order] + ".")
	a.list(p)
}

func (a *app) level() redact.Level { return redact.Level(a.masked) }

func (a *app) toggleMask() tea.Cmd {
	if a.Redact {
		a.toast = present.Plain.Span("With --redact, values stay masked.")
		return nil
	}
	if a.masked = !a.masked; a.live() {
		a.Poller.SetMasked(a.masked)
	}
	// The filter may hold a value.
	a.filter = ""
	return a.load(a.seq)
}

// unwrapped is a width at which copied text keeps its own lines.
const unwrapped = 1 << 20

func (a *app) copy(lines []present.Line) tea.Cmd {
	a.toast = present.Plain.Span("Sent to the clipboard, if the terminal allows OSC 52.")
	return tea.SetClipboard(present.Text(lines))
}

func (a *app) writeReport() tea.Cmd {
	ctx, timeline, limits, level, name := a.ctx, a.Timeline, a.Limits, a.level(), a.now.Format("locktop-20060102-150405.md")
	a.toast = present.Plain.Span("Writing " + name + "…")
	return func() tea.Msg {
		study, err := report.NewStudy(ctx, timeline, limits, level)
		if err == nil {
			err = writeNew(name, report.Markdown(study, nil))
		}
		return reply(func(a *app) tea.Cmd {
			if a.toast = present.Good.Span("Wrote " + name); err != nil {
				a.toast = present.Bad.Span(fmt.Sprintf("No report: %v; start locktop in a folder you can write to", err))
			}
			return nil
		})
	}
}

func writeNew(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(text); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}
