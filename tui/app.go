package tui

import (
	"context"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/keymap"
	"locktop/source"
)

// app is the root. It routes messages, and does no I/O itself.
type app struct {
	Options
	ctx   context.Context
	keys  keymap.Map
	ascii bool
	clock func() time.Time

	width, height int
	now           time.Time
	status        source.Status
	// toast is the answer to the last key, shown in place of the footer.
	toast present.Span

	playhead
	scene  *scene
	panes  []*paneState
	focus  int
	zoomed bool
	filter string
	masked bool
	// dialog is what is open over the panes, or nil.
	dialog dialog
	// top is the height of the lines above the panes.
	top sticky
	// release ends the hold on polling that a suspend took.
	release func()
}

// dialog takes the keys while it is open.
type dialog interface {
	key(a *app, key tea.KeyPressMsg) tea.Cmd
	// draw returns the lines under the header, and the footer.
	draw(a *app, height int) (body []present.Line, footer present.Line)
}

// reply is the result of work that ran off the UI loop. It is applied on it.
type reply func(a *app) tea.Cmd

func newApp(ctx context.Context, options Options) *app {
	a := &app{Options: options, ctx: ctx, keys: keymap.New(options.Killer == nil), clock: time.Now, masked: options.Redact}
	a.playhead = playhead{following: a.live() || options.Follow, seq: -1, speed: 1}
	for _, p := range panes {
		a.panes = append(a.panes, &paneState{pane: p, toggled: map[string]bool{}})
	}
	return a
}

func (a *app) live() bool { return a.Poller != nil }

func (a *app) Init() tea.Cmd { return tea.Batch(a.awaitNews, tick()) }

func (a *app) awaitNews() tea.Msg {
	if status, open := <-a.News; open {
		return status
	}
	return nil
}

// tick keeps ages moving when no reading arrives.
func tick() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return reply(func(*app) tea.Cmd { return tick() }) })
}

func (a *app) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	a.now = a.clock()
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		a.width, a.height, a.top = msg.Width, msg.Height, sticky{}
		for _, p := range a.panes {
			p.height = sticky{}
		}
		a.relist()
	case tea.KeyPressMsg:
		cmd = a.press(msg)
	case tea.PasteMsg:
		if f, typing := a.dialog.(*filterDialog); typing {
			f.set(a, a.filter+present.OneLine(msg.Content))
		}
	case tea.ResumeMsg:
		if a.release != nil {
			a.release()
			a.release = nil
		}
	case source.Status:
		a.status = msg
		cmd = tea.Batch(a.awaitNews, a.heard())
	case reply:
		cmd = msg(a)
	}
	return a, cmd
}

func (a *app) press(key tea.KeyPressMsg) tea.Cmd {
	a.toast = present.Span{}
	switch action := a.keys.Action(key.String()); {
	case action == keymap.Suspend:
		return a.suspend
	case action == keymap.Quit && key.Text == "":
		return tea.Quit
	case a.dialog != nil:
		return a.dialog.key(a, key)
	default:
		return a.act(action, key.String())
	}
}

// suspend first waits for the server to be left alone: a stopped process could
// otherwise sit in the middle of a transaction.
func (a *app) suspend() tea.Msg {
	release := func() {}
	if a.live() {
		release = sync.OnceFunc(a.Poller.Hold())
		context.AfterFunc(a.ctx, release) // the screen may close before it ever suspends
	}
	return reply(func(a *app) tea.Cmd {
		a.release = release
		return tea.Suspend
	})
}

func (a *app) View() tea.View {
	view := tea.NewView(paint(a.frame(), a.width, a.ascii))
	view.AltScreen = true
	return view
}
