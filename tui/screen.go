package tui

import (
	"context"
	"slices"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/keymap"
	"locktop/model"
	"locktop/source"
)

// screen shows one server or recording. It routes among its playhead, its board of panes and the open dialog.
type screen struct {
	ctx  context.Context
	keys keymap.Map
	// inFleet lets esc close it.
	inFleet bool

	head   *playhead
	board  *board
	dialog part
	// typing is the filter's or a note's input while that has the keys.
	typing part
	// logbook is shown as entries, and on logPage while that is the dialog.
	logbook logbook
	entries []present.LogLine
	logPage *page

	size
	now    time.Time
	status source.Status
	toast  toaster
	// top, answer and notice are the painted rows around the board. room is what a dialog has.
	top, answer, notice []string
	answerHeight        sticky
	room                size
}

func newScreen(ctx context.Context, o Options) *screen {
	return &screen{ctx: ctx, keys: keymap.New(o.Killer == nil), head: newPlayhead(ctx, o), board: newBoard()}
}

func (s *screen) Update(msg tea.Msg) (answer tea.Msg, work tea.Cmd) {
	defer s.arrange()
	switch msg := msg.(type) {
	case size:
		s.size, s.answerHeight = msg, sticky{}
	case clockTick:
		s.now = time.Time(msg)
		s.toast.expire(s.now)
		s.board.Update(msg)
		return nil, readLogbook(s.head.Timeline, s.logbook)
	case logbook:
		s.logbook = msg
		s.showLogbook()
	case news:
		s.status = msg.Status
		return s.handle(s.head.Update(msg))
	case *loaded, *step, jumped:
		return s.handle(s.head.Update(msg))
	case toast:
		s.toast.show(msg, s.now)
	case killed:
		if part(msg.dialog) != s.dialog {
			return s.handle(msg.toast(), nil)
		}
		return s.toDialog(msg)
	case tea.KeyPressMsg:
		s.toast = toaster{}
		if s.dialog == nil && s.typing == nil {
			return s.act(press{s.keys.Action(msg.String()), msg.String()})
		}
		return s.toDialog(msg)
	default:
		return s.toDialog(msg)
	}
	return nil, nil
}

func (s *screen) toDialog(msg tea.Msg) (tea.Msg, tea.Cmd) {
	switch {
	case s.typing != nil:
		return s.handle(s.typing.Update(msg))
	case s.dialog != nil:
		return s.handle(s.dialog.Update(msg))
	}
	return nil, nil
}

// handle takes a part's answer.
func (s *screen) handle(answer tea.Msg, work tea.Cmd) (tea.Msg, tea.Cmd) {
	var more tea.Cmd
	switch answer := answer.(type) {
	case *scene:
		s.board.Update(answer)
		_, more = s.toDialog(answer)
	case toast:
		s.toast.show(answer, s.now)
	case closed:
		s.dialog, s.typing = nil, nil
		s.toast.show(answer.toast, s.now)
	case filtered:
		if s.board.Update(answer); answer.done {
			s.typing = nil
		}
	case noted:
		s.typing, more = nil, addNote(s.head.Note, s.noteOf(string(answer)))
	case press:
		s.dialog = nil
		_, more = s.act(answer)
	case request:
		_, more = s.handle(s.serve(answer))
	case copied:
		s.toast.show(toast(present.Plain.Span("Sent to the clipboard, if the terminal allows OSC 52.")), s.now)
		more = tea.SetClipboard(present.Text(answer))
	case part:
		s.dialog, s.room = answer, size{}
	}
	return nil, tea.Batch(work, more)
}

// act does what a key means when no dialog is open.
func (s *screen) act(key press) (tea.Msg, tea.Cmd) {
	switch key.Action {
	case keymap.Quit, keymap.Back:
		leaves := key.Action == keymap.Quit && !s.board.zoomed || s.inFleet && s.board.atRest()
		if leaves {
			return closed{}, nil
		}
	case keymap.Help:
		return s.handle(helpPage(s.keys), nil)
	case keymap.Filter:
		s.typing = newFilterInput(s.board.filter)
		return nil, nil
	case keymap.Mask:
		return s.handle(s.toggleMask())
	}
	if s.head.scene == nil {
		return nil, nil
	}
	switch key.Action {
	case keymap.Notices:
		return s.handle(noticesPage(s.head.scene.Snapshot), nil)
	case keymap.Report:
		return s.handle(writeReport(s.ctx, s.head.Options, s.head.watch, s.head.scene, s.now))
	case keymap.Logbook:
		s.logPage = newPage("Logbook, the latest first", logbookText(s.entries))
		return s.handle(s.logPage, nil)
	case keymap.Note:
		if s.head.Note == nil {
			return s.handle(toast(present.Plain.Span("A note needs a live server or a recorder's folder.")), nil)
		}
		s.typing = newNoteInput(s.width)
		return nil, nil
	case keymap.Pause:
		if key.key == "space" && s.canKill() && s.board.canMark() {
			return s.handle(s.board.Update(mark{}))
		}
		fallthrough
	case keymap.Plus, keymap.Minus, keymap.Earlier, keymap.Later, keymap.LastIncident, keymap.NextIncident, keymap.Now:
		s.status.Next = 0 // it was for the pace before
		return s.handle(s.head.Update(key))
	}
	return s.handle(s.board.Update(key))
}

func (s *screen) showLogbook() {
	if s.entries = s.logbook.lines(s.head.level); s.logPage != nil {
		s.logPage.Update(rewritten{s.logPage, logbookText(s.entries)})
	}
}

// noteOf is about the moment that is shown.
func (s *screen) noteOf(text string) model.Note {
	shown := s.head.marks[s.head.index(s.head.seq)]
	return model.Note{Text: model.Value(text), Run: shown.Run, About: shown.At}
}

func (s *screen) canKill() bool { return s.head.Killer != nil && s.head.following }

func (s *screen) toggleMask() (tea.Msg, tea.Cmd) {
	if s.head.Redact {
		return toast(present.Plain.Span("With --redact, values stay masked.")), nil
	}
	masked := s.head.level != redact.Values
	if s.head.live() {
		s.head.Poller.SetMasked(masked)
	}
	s.board.Update(filtered{}) // the filter may hold a value
	defer s.showLogbook()
	return s.head.Update(redact.Level(masked))
}

// serve opens the dialog that a request asks for, or says why not.
func (s *screen) serve(r request) (tea.Msg, tea.Cmd) {
	current := r.scene.current && s.head.following
	past := s.head.live() && !current
	switch now := " Press " + s.keys.Key(keymap.Now) + " for now."; {
	case r.action == keymap.Details:
		return detailsPage(s.ctx, s.head.Explainer, r, !past, s.canKill())
	case r.action == keymap.Explain && past:
		return toast(present.Warn.Span("The past cannot be explained." + now)), nil
	case r.action == keymap.Explain:
		return planPage(s.ctx, s.head.Explainer, r, s.canKill())
	case s.head.Killer == nil:
		return nil, nil
	case past:
		return toast(present.Warn.Span("Nothing can be killed from the past." + now)), nil
	case !r.scene.Snapshot.Server.Run.Same(s.head.newest().Run):
		return toast(present.Warn.Span("The server has restarted, or is another one.")), nil
	}
	return openKill(s.ctx, s.head.Killer, r), nil
}

// arrange paints the rows around the board, and gives the parts what is left.
func (s *screen) arrange() {
	h := header{s.head, s.status, s.now, s.width, s.height}
	s.top, s.answer, s.notice = paint(s.width, h.lines()...), nil, nil
	if s.head.scene != nil {
		killKey := ""
		if s.canKill() && s.board.atRest() {
			killKey = s.keys.Key(keymap.Kill)
		}
		moment := s.now
		if !s.head.following {
			moment = s.head.scene.Snapshot.TakenAt
		}
		entries := current(s.entries, s.head.scene, moment)
		if k, isKill := s.dialog.(*killDialog); isKill {
			k.show(entries)
		}
		answer := append(h.answer(killKey), latest(entries, s.head.scene.aftermath.Text != "", s.width)...)
		height := min(s.answerHeight.fit(len(answer), s.now, s.head.following), max(s.height/2, 1))
		s.answer, s.notice = exactly(paint(s.width, answer...), height), paint(s.width, h.notice()...)
	}
	room := size{s.width, s.height - len(s.top)}
	if s.dialog != nil && room != s.room {
		s.dialog.Update(room)
	}
	s.room = room
	s.board.Update(size{s.width, room.height - len(s.answer) - len(s.notice) - 1})
}

func (s *screen) View() []string {
	var rows []string
	switch {
	case s.dialog != nil:
		rows = slices.Concat(s.top, s.dialog.View())
	case s.head.scene != nil:
		rows = slices.Concat(s.top, s.answer, s.board.View(), s.notice, []string{s.footer()})
	case s.head.live():
		rows = slices.Concat(s.top, paint(s.width, present.Faint.Say("Reading the server…")))
	default:
		rows = slices.Concat(s.top, paint(s.width, present.Faint.Say("There is no reading yet.")))
	}
	return s.toast.over(exactly(rows, s.height), s.width)
}

func (s *screen) footer() string {
	if s.typing != nil {
		return cut(s.typing.View()[0], s.width)
	}
	hints := s.board.hints(s.canKill())
	switch {
	case s.board.zoomed:
	case s.canKill() && s.board.canMark():
		hints = append(hints, binding(keymap.Pause, "mark"), key.NewBinding(key.WithKeys("p"), key.WithHelp("p", "pause")))
	case !s.head.live() && (s.head.playing || s.head.following):
		hints = append(hints, binding(keymap.Pause, "pause"), binding(keymap.NextIncident, "next incident"))
	case !s.head.live():
		hints = append(hints, binding(keymap.Pause, "play"), binding(keymap.NextIncident, "next incident"))
	case s.head.following:
		hints = append(hints, binding(keymap.Filter, "filter"), binding(keymap.Pause, "pause"))
	default:
		hints = append(hints, binding(keymap.Earlier, "back"), binding(keymap.Later, "forward"), binding(keymap.Now, "now"))
	}
	leave := binding(keymap.Quit, "quit")
	if s.inFleet {
		leave = binding(keymap.Back, "fleet")
	}
	line := footer(s.width, append(hints, binding(keymap.Help, "help"), leave)...)
	if s.board.filter != "" {
		line = paint(s.width, present.Warn.Say("/"+s.board.filter+"  "))[0] + footer(s.width, binding(keymap.Back, "clear")) + "  " + line
	}
	return cut(line, s.width)
}
