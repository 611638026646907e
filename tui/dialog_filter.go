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
	before := f.input.Value()
	switch code := typeInto(&f.input, msg); {
	case code == tea.KeyEnter:
		return filtered{before, true}, nil
	case code == tea.KeyEscape:
		return filtered{"", true}, nil
	case f.input.Value() == before:
		return nil, nil
	}
	return filtered{text: f.input.Value()}, nil
}

// typeInto gives an input a key or a paste, and returns the code of a key.
func typeInto(input *textinput.Model, msg tea.Msg) (code rune) {
	switch typed := msg.(type) {
	case tea.PasteMsg:
		*input, _ = input.Update(tea.PasteMsg{Content: present.Clean(present.OneLine(typed.Content))})
	case tea.KeyPressMsg:
		*input, _ = input.Update(typed)
		return typed.Code
	}
	return 0
}

func (f *filterInput) View() []string {
	return []string{f.input.View() + faint.Render("  enter keeps the filter, esc clears it")}
}
