package tui

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"locktop/internal/present"
	"locktop/keymap"
	"locktop/source"
)

// part is a model that owns its state: a fleet, a server's screen, a pane or a dialog.
type part interface {
	// Update answers its parent at once, so that keys typed ahead find what the last one opened. Work runs off the UI loop.
	Update(msg tea.Msg) (answer tea.Msg, work tea.Cmd)
	// View is painted rows, and changes nothing.
	View() []string
}

// The messages that all parts share.
type (
	// size is a part's room.
	size struct{ width, height int }
	// clockTick tells the time, once a second and before each key and each news.
	clockTick time.Time
	// news is from one of the root's servers.
	news struct {
		server int
		source.Status
	}
	// toast is shown for a while in place of the footer.
	toast present.Span
	// closed answers that the part is done with, and may say why.
	closed struct{ toast toast }
)

// root routes between Bubble Tea, the servers and what is shown.
type root struct {
	ctx     context.Context
	shown   part
	servers []Options
	clock   func() time.Time
	size

	ascii, suspends bool
	// release ends the hold on polling that a suspend took.
	release func()

	// A view is asked for after every message, and most change nothing. So text is kept, with the rows that it was made from.
	rows []string
	text string
}

type (
	second struct{}
	held   struct{ release func() }
)

func newRoot(ctx context.Context, shown part, servers ...Options) *root {
	return &root{ctx: ctx, shown: shown, servers: servers, clock: time.Now, release: func() {}}
}

func (r *root) Init() tea.Cmd {
	work := []tea.Cmd{nextSecond}
	for i := range r.servers {
		work = append(work, r.await(i))
	}
	return tea.Batch(work...)
}

func nextSecond() tea.Msg {
	time.Sleep(time.Second)
	return second{}
}

func (r *root) await(server int) tea.Cmd {
	channel := r.servers[server].News
	return func() tea.Msg {
		if status, open := <-channel; open {
			return news{server, status}
		}
		return nil
	}
}

func (r *root) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		return r, r.resize(size{msg.Width, msg.Height})
	case second:
		return r, tea.Batch(r.pass(clockTick(r.clock())), nextSecond)
	case news:
		return r, tea.Batch(r.pass(clockTick(r.clock())), r.pass(msg), r.await(msg.server))
	case tea.KeyPressMsg:
		return r, r.press(msg)
	case held:
		r.release = msg.release
		return r, tea.Suspend
	case tea.ResumeMsg:
		r.release()
		return r, nil
	}
	return r, r.pass(msg)
}

// wholeWindow frees the scroll region. A frame that was on its way when the window changed has set it to the old height.
var wholeWindow = ansi.SaveCursor + ansi.SetTopBottomMargins(0, 0) + ansi.RestoreCursor

func (r *root) resize(room size) tea.Cmd {
	newHeight := r.height != 0 && r.height != room.height
	r.size = room
	work := r.pass(room)
	if !newHeight {
		return work
	}
	return tea.Batch(work, tea.Sequence(tea.Raw(wholeWindow), tea.ClearScreen))
}

func (r *root) press(key tea.KeyPressMsg) tea.Cmd {
	switch action := allKeys.Action(key.String()); {
	case action == keymap.Suspend && r.suspends:
		return r.hold
	case action == keymap.Suspend:
		return r.pass(toast(present.Plain.Span("There is no shell to suspend to here.")))
	case action == keymap.Quit && key.Text == "":
		return tea.Quit
	}
	return tea.Batch(r.pass(clockTick(r.clock())), r.pass(key))
}

func (r *root) pass(msg tea.Msg) tea.Cmd {
	answer, work := r.shown.Update(msg)
	if _, done := answer.(closed); done {
		return tea.Quit
	}
	return work
}

// hold waits for the servers to be left alone: a stopped process could otherwise sit in the middle of a transaction.
func (r *root) hold() tea.Msg {
	var releases []func()
	for _, s := range r.servers {
		if s.Poller != nil {
			releases = append(releases, s.Poller.Hold())
		}
	}
	releaseAll := sync.OnceFunc(func() {
		for _, release := range releases {
			release()
		}
	})
	context.AfterFunc(r.ctx, releaseAll) // the screen may close before it ever suspends
	return held{releaseAll}
}

func (r *root) View() tea.View {
	if rows := exactly(r.shown.View(), r.height); !slices.Equal(rows, r.rows) {
		r.rows, r.text = slices.Clone(rows), strings.Join(rows, "\n")
		if r.ascii {
			r.text = asciiDrawing.Replace(r.text)
		}
	}
	view := tea.NewView(r.text)
	view.AltScreen = true
	return view
}
