package tui

import (
	"cmp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/keymap"
	"locktop/model"
)

// playhead is the place in the timeline that the screen shows.
type playhead struct {
	// following keeps it on the newest reading.
	following bool
	seq       int
	playing   bool
	speed     float64
	// loads and plays count requests, so that a late reply can be dropped.
	loads, plays int
	// marks is the whole timeline, as last heard.
	marks []model.Mark
}

// scene is one reading with all that the panes need. It is never changed.
type scene struct {
	*model.Graph
	// marks end with this reading's.
	marks    []model.Mark
	journal  model.Journal
	level    redact.Level
	headline present.Span
	// current is set when it was the newest reading of a live server.
	current bool
}

func (a *app) heard() tea.Cmd {
	if a.marks = a.Timeline.Marks(); len(a.marks) == 0 {
		return nil
	}
	newest := a.marks[len(a.marks)-1]
	if k, open := a.dialog.(*killDialog); open && k.stage == asking && !k.target.Server.Run.Same(newest.Run) {
		a.dialog, a.toast = nil, present.Bad.Span("Kill cancelled: the server has restarted, or is another one.")
	}
	switch {
	case a.following && a.seq != newest.Seq:
		return a.load(newest.Seq)
	case a.seq >= 0:
		return nil
	}
	// A recording opens on its first real incident.
	episodes := model.Episodes(a.marks)
	if len(episodes) == 0 {
		return a.load(a.marks[0].Seq)
	}
	worst := slices.MaxFunc(episodes, func(x, y model.Episode) int { return cmp.Compare(x.Peak.Waiters, y.Peak.Waiters) })
	return a.load(worst.Peak.Seq)
}

// load fetches and analyses a reading off the UI loop.
func (a *app) load(seq int) tea.Cmd {
	if len(a.marks) == 0 {
		return nil
	}
	a.loads++
	at := min(max(seq-a.marks[0].Seq, 0), len(a.marks)-1)
	a.seq = a.marks[at].Seq
	s := &scene{marks: a.marks[:at+1], level: a.level(), current: a.live() && a.following}
	timeline, limits, request, seq := a.Timeline, a.Limits, a.loads, a.seq
	return func() tea.Msg {
		snapshot, err := timeline.Reading(seq)
		if err == nil {
			if s.level == redact.Values {
				snapshot = redact.Apply(s.level, snapshot)
			}
			s.Graph, s.journal = model.Analyze(snapshot, limits), timeline.Journal()
			s.headline = present.Headline(s.Graph, limits)
		}
		return reply(func(a *app) tea.Cmd {
			switch {
			case request != a.loads:
			case err != nil:
				a.toast, a.playing = present.Bad.Span(present.Sentence(err.Error())), false
			default:
				a.scene = s
				a.relist()
			}
			return nil
		})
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

// travel handles the keys that move through time.
func (a *app) travel(action keymap.Action) tea.Cmd {
	switch action {
	case keymap.Plus, keymap.Minus:
		if !a.live() {
			a.speed = notch(speeds, a.speed, action == keymap.Plus)
			return a.play()
		}
		a.Interval = notch(intervals, a.Interval, action == keymap.Plus)
		a.status.Next = 0
		a.Poller.SetInterval(a.Interval)
	case keymap.Pause:
		return a.pause()
	case keymap.Earlier:
		return a.stopAt(a.seq - 1)
	case keymap.Later:
		if a.following || a.live() && a.seq >= a.newest() {
			return a.follow()
		}
		return a.stopAt(a.seq + 1)
	case keymap.LastIncident, keymap.NextIncident:
		return a.jump(action == keymap.NextIncident)
	case keymap.Now:
		return a.follow()
	}
	return nil
}

func (a *app) newest() int { return a.marks[len(a.marks)-1].Seq }

func (a *app) follow() tea.Cmd {
	a.following, a.playing = true, false
	return a.load(a.newest())
}

func (a *app) stopAt(seq int) tea.Cmd {
	a.following, a.playing = false, false
	return a.load(seq)
}

func (a *app) pause() tea.Cmd {
	switch {
	case a.following || a.playing:
		return a.stopAt(a.seq)
	case a.live():
		return a.follow()
	}
	a.playing = true
	return a.play()
}

// play waits out the time to the next reading. At speed it passes over some.
func (a *app) play() tea.Cmd {
	if a.plays++; !a.playing {
		return nil
	}
	if a.seq >= a.newest() {
		return a.follow()
	}
	const shortest, longest = 100 * time.Millisecond, 2 * time.Second
	from := a.marks[a.seq].At
	next := min(max(model.MarksUntil(a.marks, from.Add(time.Duration(float64(shortest)*a.speed))), a.seq+1), a.newest())
	request := a.plays
	return tea.Tick(min(time.Duration(float64(a.marks[next].At.Sub(from))/a.speed), longest), func(time.Time) tea.Msg {
		return reply(func(a *app) tea.Cmd {
			if request != a.plays || !a.playing {
				return nil
			}
			return tea.Batch(a.load(next), a.play())
		})
	})
}

// jump goes to the worst moment of a neighbouring incident, or to a deadlock.
func (a *app) jump(forward bool) tea.Cmd {
	var stops []int
	for _, e := range model.Episodes(a.marks) {
		stops = append(stops, e.Peak.Seq)
	}
	for _, group := range a.scene.journal.Deadlocks {
		for _, seen := range group.Seen {
			if n := model.MarksUntil(a.marks, seen); n > 1 {
				stops = append(stops, a.marks[n-1].Seq)
			}
		}
	}
	slices.Sort(stops)
	if to := notch(slices.Compact(stops), a.seq, forward); to != a.seq {
		return a.stopAt(to)
	}
	a.toast = present.Plain.Span("There is no other incident that way.")
	return nil
}
