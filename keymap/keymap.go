// Package keymap is the one table of keys. It drives dispatch, the footer, the
// help screen and the manual's key reference.
package keymap

import "slices"

// Action is what a key does.
type Action string

// The actions.
const (
	Up           Action = "up"
	Down         Action = "down"
	PageUp       Action = "page up"
	PageDown     Action = "page down"
	Top          Action = "top"
	Bottom       Action = "bottom"
	Fold         Action = "fold"
	Unfold       Action = "unfold"
	NextPane     Action = "next pane"
	PreviousPane Action = "previous pane"
	Zoom         Action = "zoom"
	Back         Action = "back"
	Details      Action = "details"
	Explain      Action = "explain"
	Kill         Action = "kill"
	Raw          Action = "raw"
	Filter       Action = "filter"
	Sort         Action = "sort"
	Plus         Action = "plus"
	Minus        Action = "minus"
	Pause        Action = "pause" // on a live server's connection, space marks instead
	Earlier      Action = "earlier"
	Later        Action = "later"
	LastIncident Action = "previous incident"
	NextIncident Action = "next incident"
	Now          Action = "now"
	Copy         Action = "copy"
	Report       Action = "report"
	Note         Action = "note"
	Logbook      Action = "logbook"
	Mask         Action = "mask"
	Notices      Action = "notices"
	Help         Action = "help"
	Suspend      Action = "suspend"
	Quit         Action = "quit"
)

// Binding gives an action its keys, spelled as Bubble Tea spells them.
type Binding struct {
	Action Action
	Keys   []string
	Help   string
}

// Map is a set of bindings, in the order in which help lists them.
type Map []Binding

// New returns the keys. A read-only map has none that kills.
func New(readOnly bool) Map {
	keys := func(names ...string) []string { return names }
	all := Map{
		{Details, keys("enter"), "details: who, the line of code, the timed transaction, locks, cause and remedy"},
		{Explain, keys("e"), "EXPLAIN the waiting statement; on a blocker, the one that took the lock"},
		{Kill, keys("K"), "kill dialog for the marked rows, the row you moved to, or else the first fix"},
		{Up, keys("up", "k"), "move up"},
		{Down, keys("down", "j"), "move down"},
		{Fold, keys("left", "h"), "fold"},
		{Unfold, keys("right", "l"), "unfold"},
		{PageUp, keys("pgup"), "a page up"},
		{PageDown, keys("pgdown"), "a page down"},
		{Top, keys("g", "home"), "the first row"},
		{Bottom, keys("G", "end"), "the last row"},
		{NextPane, keys("tab"), "focus the next pane"},
		{PreviousPane, keys("shift+tab"), "focus the previous pane"},
		{Zoom, keys("1", "2", "3", "4", "5", "6"), "show a pane full screen"},
		{Back, keys("esc"), "go back, or clear the filter and the marks"},
		{Raw, keys("r"), "a deadlock's raw text"},
		{Filter, keys("/"), "filter by id, user, host, program, schema, table or SQL"},
		{Sort, keys("s"), "sort the tree or the transactions another way"},
		{Plus, keys("+", "="), "a longer refresh interval; in a replay, faster"},
		{Minus, keys("-"), "a shorter refresh interval; in a replay, slower"},
		{Pause, keys("space", "p"), "pause, or go on; once you have moved to a connection, space marks it for K"},
		{Earlier, keys("["), "step back one reading"},
		{Later, keys("]"), "step forward one reading"},
		{LastIncident, keys("{"), "jump to the previous incident"},
		{NextIncident, keys("}"), "jump to the next incident"},
		{Now, keys("n"), "return to now; in a replay, follow the end of the file"},
		{Copy, keys("y"), "copy the selection (OSC 52)"},
		{Report, keys("w"), "write the nearest incident's ticket to the current folder"},
		{Note, keys("N"), "add a note, which colleagues' screens show and the ticket keeps"},
		{Logbook, keys("L"), "the logbook: everyone's kills and notes"},
		{Mask, keys("m"), "mask values for screen sharing, or show them again"},
		{Notices, keys("!"), "what was skipped or inferred, and how to mend that"},
		{Help, keys("?"), "help"},
		{Suspend, keys("ctrl+z"), "suspend"},
		{Quit, keys("q", "ctrl+c"), "quit; q first closes what is open"},
	}
	return slices.DeleteFunc(all, func(b Binding) bool { return readOnly && b.Action == Kill })
}

// Action is what the key does, or "".
func (m Map) Action(key string) Action {
	for _, b := range m {
		if slices.Contains(b.Keys, key) {
			return b.Action
		}
	}
	return ""
}

// Key is the action's first key, or "" when it has none.
func (m Map) Key(action Action) string {
	if i := slices.IndexFunc(m, func(b Binding) bool { return b.Action == action }); i >= 0 {
		return m[i].Keys[0]
	}
	return ""
}
