package tui

import (
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/source"
)

// fleet lists many servers, and routes to the screen of the one that is open.
type fleet struct {
	ctx     context.Context
	servers []*watched
	list    *pane
	level   redact.Level
	// rows are painted when they change, because a view is asked for after each server's news.
	rows []string

	// screen is servers[open]'s, or nil.
	screen *screen
	open   int

	size
	now   time.Time
	toast toaster
}

// watched is what was last heard of a member.
type watched struct {
	Member
	status source.Status
	scene  *scene
	watch  *study.Watch
}

type analysed struct {
	server int
	scene  *scene
}

func newFleet(ctx context.Context, members []Member) *fleet {
	f := &fleet{ctx: ctx, list: newPane()}
	for _, m := range members {
		f.servers = append(f.servers, &watched{Member: m, watch: study.NewWatch(m.Timeline, m.Limits)})
		f.level = f.level || redact.Level(m.Redact)
	}
	return f
}

func (f *fleet) Update(msg tea.Msg) (answer tea.Msg, work tea.Cmd) {
	switch msg := msg.(type) {
	case size:
		f.size = msg
		f.arrange()
	case clockTick:
		redraw := time.Time(msg).Unix() != f.now.Unix()
		f.now = time.Time(msg)
		if f.toast.expire(f.now); redraw {
			f.arrange()
		}
	case analysed:
		// Analyses run side by side, so an older one can finish last.
		w := f.servers[msg.server]
		if was := w.scene; msg.scene.level == f.level && (was == nil || msg.scene.seq() >= was.seq()) {
			w.scene = msg.scene
			if was == nil || was.Condition != w.scene.Condition { // the rest can wait for the next second
				f.arrange()
			}
		}
		return nil, nil
	case news:
		w := f.servers[msg.server]
		failedBefore := w.status.Err != nil
		w.status = msg.Status
		if work = f.analyse(msg.server); failedBefore != (msg.Err != nil) {
			f.arrange()
		}
		if msg.server != f.open {
			return nil, work
		}
	}
	if f.screen != nil {
		return nil, tea.Batch(work, f.toScreen(msg))
	}
	switch msg := msg.(type) {
	case toast:
		f.toast.show(msg, f.now)
	case killed:
		f.toast.show(msg.toast(), f.now)
	case tea.KeyPressMsg:
		return f.press(allKeys.Action(msg.String()))
	}
	return nil, work
}

func (f *fleet) analyse(server int) tea.Cmd {
	w := f.servers[server]
	options, level := w.Options, f.level
	return func() tea.Msg {
		if marks := options.Timeline.Marks(); len(marks) > 0 {
			if s, err := loadScene(f.ctx, options, w.watch, marks, level); err == nil {
				return analysed{server, s}
			}
		}
		return nil
	}
}

func (f *fleet) press(action keymap.Action) (tea.Msg, tea.Cmd) {
	switch action {
	case keymap.Quit:
		return closed{}, nil
	case keymap.Mask:
		return nil, f.mask(!f.level || redact.Level(f.servers[0].Redact))
	case keymap.Details:
		item, _ := f.list.selection()
		f.open = slices.IndexFunc(f.servers, func(w *watched) bool { return w.Name == item.Key })
		w := f.servers[f.open]
		w.Opened(true)
		f.screen = newScreen(f.ctx, w.Options)
		f.screen.inFleet, f.screen.head.level, f.screen.head.watch = true, f.level, w.watch
		return nil, tea.Batch(f.toScreen(f.size), f.toScreen(clockTick(f.now)), f.toScreen(news{f.open, w.status}))
	}
	f.list.Update(press{Action: action})
	f.arrange()
	return nil, nil
}

// mask drops the rows that were made at the other level, and makes them again.
func (f *fleet) mask(level redact.Level) tea.Cmd {
	defer f.arrange()
	if level == f.level {
		return nil
	}
	f.level = level
	var work []tea.Cmd
	for i, w := range f.servers {
		w.Poller.SetMasked(bool(level))
		w.scene, work = nil, append(work, f.analyse(i))
	}
	return tea.Batch(work...)
}

func (f *fleet) toScreen(msg tea.Msg) tea.Cmd {
	answer, work := f.screen.Update(msg)
	if _, done := answer.(closed); !done {
		return work
	}
	w, head := f.servers[f.open], f.screen.head
	w.Opened(false)
	w.Interval, f.screen = head.Interval, nil
	return f.mask(head.level)
}

func (f *fleet) arrange() {
	if f.screen != nil {
		return
	}
	rows := make([]present.Member, len(f.servers))
	for i, w := range f.servers {
		rows[i] = present.Member{Name: w.Name, Err: w.status.Err}
		if w.scene == nil || w.status.Err != nil {
			continue
		}
		rows[i].Answer = w.scene.Answer
		if age := f.now.Sub(w.scene.Snapshot.TakenAt); overdue(age, w.status, w.Interval) {
			rows[i].Err = fmt.Errorf("it has not answered for %s", words.Span(age.Seconds()))
		}
	}
	slices.SortStableFunc(rows, present.WorstFirst)
	f.list.Update(content{title: words.Count(len(rows), "server") + ", the worst first", List: present.Fleet(rows, f.width-gutter)})
	f.list.Update(place{size: size{f.width, f.height - 2}, focused: true})
	hints := footer(f.width, binding(keymap.Details, "open"), binding(keymap.Mask, "mask"), binding(keymap.Quit, "quit"))
	f.rows = slices.Concat(paint(f.width, f.title()), f.list.View(), []string{hints})
}

func (f *fleet) View() []string {
	if f.screen != nil {
		return f.screen.View()
	}
	return f.toast.over(slices.Clone(f.rows), f.width)
}

func (f *fleet) title() present.Line {
	title := present.Strong.Say("locktop fleet")
	if f.level == redact.Values {
		title = append(title, present.Warn.Span("  MASKED"))
	}
	stamp := f.now.Format(time.TimeOnly)
	return append(title.Pad(f.width-len(stamp)), present.Plain.Span(stamp))
}
