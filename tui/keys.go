package tui

import (
	"slices"

	"charm.land/bubbles/v2/help"
	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textinput"

	"locktop/keymap"
)

var allKeys = keymap.New(false)

// press is a key and what it means.
type press struct {
	keymap.Action
	key string
}

// binding is an action's keys, with the word that the footer gives it.
func binding(action keymap.Action, word string) key.Binding {
	keys := allKeys[slices.IndexFunc(allKeys, func(b keymap.Binding) bool { return b.Action == action })].Keys
	return key.NewBinding(key.WithKeys(keys...), key.WithHelp(keys[0], word))
}

func footer(width int, hints ...key.Binding) string {
	line := help.Model{ShortSeparator: "  ", Styles: help.Styles{ShortKey: strong, ShortDesc: faint}}
	return cut(line.ShortHelpView(hints), width)
}

// newInput neither blinks, which would redraw the screen, nor reads the bastion's clipboard.
func newInput(prompt string) textinput.Model {
	input := textinput.New()
	input.Prompt = prompt
	input.KeyMap.Paste.SetEnabled(false)
	input.SetStyles(textinput.Styles{Focused: textinput.StyleState{Prompt: strong, Text: strong}})
	input.Focus()
	return input
}

// moved is a position after a movement key, within 0 and last.
func moved(action keymap.Action, at, page, last int) int {
	steps := map[keymap.Action]int{keymap.Up: -1, keymap.Down: 1, keymap.PageUp: -page, keymap.PageDown: page, keymap.Top: -at, keymap.Bottom: last}
	return max(min(at+steps[action], last), 0)
}
