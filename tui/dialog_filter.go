package tui

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
)

// filterInput answers with the filter as it is typed.
type filterInput struct{ input textinput.Model }

func newFilterInput(text string) *filterInput {
	f := &filterInput{newInput("/")}
	f.input.CharLimit = 200
	f.input.SetValue(text)
	return f
}

func (f *filterInput) Update(msg tea.Msg) (tea.Msg, tea.Cmd) {
	switch typed := msg.(type) {
	case tea.PasteMsg:
		msg = tea.PasteMsg{Content: present.Clean(present.OneLine(typed.Content))}
	case tea.KeyPressMsg:
		switch typed.Code {
		case tea.KeyEnter:
			return filtered{f.input.Value(), true}, nil
		case tea.KeyEscape:
			return filtered{"", true}, nil
		}
	default:
		return nil, nil
	}
	f.input, _ = f.input.Update(msg)
	return filtered{text: f.input.Value()}, nil
}

func (f *filterInput) View() []string {
	return []string{f.input.View() + faint.Render("  enter keeps the filter, esc clears it")}
}
