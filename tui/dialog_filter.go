package tui

import (
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
)

// filterDialog narrows the panes as it is typed.
type filterDialog struct{}

const longestFilter = 200

func (f *filterDialog) key(a *app, key tea.KeyPressMsg) tea.Cmd {
	switch key.String() {
	case "enter":
		a.dialog = nil
	case "esc":
		a.dialog = nil
		f.set(a, "")
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(a.filter)
		f.set(a, a.filter[:len(a.filter)-size])
	default:
		f.set(a, a.filter+key.Text)
	}
	return nil
}

func (*filterDialog) set(a *app, filter string) {
	if len(filter) <= longestFilter {
		a.filter = filter
		a.relist()
	}
}

func (*filterDialog) draw(a *app, height int) ([]present.Line, present.Line) {
	return a.body(height), present.Line{
		present.Strong.Span("/" + a.filter), present.Chosen.Span(" "), present.Faint.Span("  enter keeps the filter, esc clears it"),
	}
}
