package tui

import (
	"cmp"
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/model"
)

// playhead is the place in the timeline that the screen shows. It answers with a scene or a toast.
type playhead struct {
	Options
	ctx   context.Context
	watch *study.Watch
	// marks is the whole timeline, as last heard.
	marks []model.Mark
	scene *scene
	// seq is the reading that was last asked for, or -1.
	seq   int
	level redact.Level
	// following keeps it on the newest reading.
	following, playing bool
	speed              float64
	// Only the latest load and the latest step count; an earlier one's reply is dropped.
	loading *loaded
	due     *step
}

type (
	loaded struct {
		scene *scene
		err   error
	}
	step struct{ to int }
	// jumped has a reading of each incident. Keys that were typed ahead each move on from the last.
	jumped struct {
		stops   []int
		forward bool
	}
)

func newPlayhead(ctx context.Context, o Options) *playhead {
	return &playhead{Options: o, ctx: ctx, watch: study.NewWatch(o.Timeline, o.Limits), seq: -1, speed: 1, level: redact.Level(o.Redact), following: o.Poller != nil || o.Follow}
}

func (p *playhead) live() bool { return p.Poller != nil }

func (p *playhead) newest() model.Mark { return p.marks[len(p.marks)-1] }

func (p *playhead) Update(msg tea.Msg) (tea.Msg, tea.Cmd) {
	switch msg := msg.(type) {
	case news:
		return p.heard()
	case redact.Level:
		// Until the new scene is there, no key may reach the values of the old one.
		p.level, p.scene = msg, nil
		return nil, p.load(p.seq)
	case press:
		return p.travel(msg.Action)
	case jumped:
		if to := notch(msg.stops, p.seq, msg.forward); to != p.seq {
			return nil, p.stopAt(to)
		}
		return toast(present.Plain.Span("There is no other incident that way.")), nil
	case *step:
		if msg == p.due && p.playing {
			return nil, p.load(msg.to)
		}
	case *loaded:
		if msg == p.loading && msg.err != nil {
			p.playing = false
			return toast(present.Bad.Span(present.Sentence(msg.err.Error()))), nil
		} else if msg == p.loading {
			p.scene = msg.scene
			return p.scene, p.play()
		}
	}
	return nil, nil
}

func (p *playhead) heard() (tea.Msg, tea.Cmd) {
	switch p.marks = p.Timeline.Marks(); {
	case len(p.marks) == 0:
		return nil, nil
	case p.following && p.seq != p.newest().Seq:
		return nil, p.load(p.newest().Seq)
	case p.seq >= 0:
		return nil, nil
	case !p.At.IsZero():
		return p.openAt()
	}
	// A recording opens where the most wait, and have waited longest.
	worst := p.marks[0]
	for i, mark := range p.marks {
		if mark.Waiters > worst.Waiters || mark.Waiters > 0 && mark.Waiters == worst.Waiters && p.marks[max(i-1, 0)].Seq == worst.Seq {
			worst = mark
		}
	}
	return nil, p.load(worst.Seq)
}

func (p *playhead) openAt() (answer tea.Msg, work tea.Cmd) {
	nearest := nearestTo(p.At, p.marks)
	if off := nearest.At.Sub(p.At).Abs(); off > max(5*time.Second, p.Interval) {
		answer = toast(present.Warn.Span("Nothing was recorded at that time. This reading is " + words.Span(off.Seconds()) + " from it."))
	}
	return answer, p.load(nearest.Seq)
}

func nearestTo(then time.Time, marks []model.Mark) model.Mark {
	return slices.MinFunc(marks, func(a, b model.Mark) int { return cmp.Compare(a.At.Sub(then).Abs(), b.At.Sub(then).Abs()) })
}

func (p *playhead) index(seq int) int { return min(max(seq-p.marks[0].Seq, 0), len(p.marks)-1) }

func (p *playhead) load(seq int) tea.Cmd {
	if len(p.marks) == 0 {
		return nil
	}
	marks, reply := p.marks[:p.index(seq)+1], &loaded{}
	p.seq, p.loading = marks[len(marks)-1].Seq, reply
	options, watch, level, current := p.Options, p.watch, p.level, p.live() && p.following
	return func() tea.Msg {
		if reply.scene, reply.err = loadScene(p.ctx, options, watch, marks, level); reply.err == nil {
			reply.scene.current = current
		}
		return reply
	}
}

var (
	intervals = []time.Duration{time.Second / 4, time.Second / 2, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute}
	speeds    = []float64{0.5, 1, 2, 5, 10, 30, 60, 300}
)

// notch is the next step up or down from a value, which need not be a step itself.
func notch[T cmp.Ordered](steps []T, value T, up bool) T {
	at, exact := slices.BinarySearch(steps, value)
	switch {
	case !up:
		at--
	case exact:
		at++
	}
	if at < 0 || at >= len(steps) {
		return value
	}
	return steps[at]
}

func (p *playhead) travel(action keymap.Action) (tea.Msg, tea.Cmd) {
	switch action {
	case keymap.Plus, keymap.Minus:
		if !p.live() {
			p.speed = notch(speeds, p.speed, action == keymap.Plus)
			return nil, p.play()
		}
		p.Interval = notch(intervals, p.Interval, action == keymap.Plus)
		p.Poller.SetInterval(p.Interval)
	case keymap.Pause:
		return nil, p.pause()
	case keymap.Earlier:
		return nil, p.stopAt(p.seq - 1)
	case keymap.Later:
		if p.following || p.live() && p.seq >= p.newest().Seq {
			return nil, p.follow()
		}
		return nil, p.stopAt(p.seq + 1)
	case keymap.LastIncident, keymap.NextIncident:
		return p.jump(action == keymap.NextIncident)
	case keymap.Now:
		return nil, p.follow()
	}
	return nil, nil
}

func (p *playhead) follow() tea.Cmd {
	p.following, p.playing = true, false
	return p.load(p.newest().Seq)
}

func (p *playhead) stopAt(seq int) tea.Cmd {
	p.following, p.playing = false, false
	return p.load(seq)
}

func (p *playhead) pause() tea.Cmd {
	switch {
	case p.following || p.playing:
		return p.stopAt(p.seq)
	case p.live():
		return p.follow()
	}
	p.playing = true
	return p.play()
}

// play waits out the time to the next reading. At speed it passes over some.
func (p *playhead) play() tea.Cmd {
	if !p.playing {
		return nil
	}
	if p.seq >= p.newest().Seq {
		return p.follow()
	}
	const shortest, longest = 100 * time.Millisecond, 2 * time.Second
	at := p.index(p.seq)
	from := p.marks[at].At
	passed := model.MarksUntil(p.marks, from.Add(time.Duration(float64(shortest)*p.speed)))
	next := p.marks[min(max(passed, at+1), len(p.marks)-1)]
	due := &step{next.Seq}
	p.due = due
	return tea.Tick(min(time.Duration(float64(next.At.Sub(from))/p.speed), longest), func(time.Time) tea.Msg { return due })
}

// jump goes to the worst moment of a neighbouring incident.
func (p *playhead) jump(forward bool) (tea.Msg, tea.Cmd) {
	marks, watch := p.marks, p.watch
	return nil, func() tea.Msg {
		history, _ := watch.History(p.ctx, study.Options{Mask: redact.Passwords}) // that fails only as the screen closes
		var stops []int
		for _, i := range history.Incidents {
			if !i.Until.Before(marks[0].At) || marks[len(marks)-1].At.Before(marks[0].At) { // or else memory no longer has it
				stops = append(stops, nearestTo(i.Worst(), marks).Seq)
			}
		}
		slices.Sort(stops)
		return jumped{slices.Compact(stops), forward}
	}
}
