package study

import (
	"context"
	"slices"
	"sync"
	"time"

	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// Watch answers for a timeline that may still grow: a screen's, a check's or a recorder's.
type Watch struct {
	timeline source.Timeline
	limits   model.Limits

	reducing sync.Mutex
	reducer  *reducer
	// next is the first reading that the reducer has not had.
	next int

	sampling sync.Mutex
	// sampled has the readings of the last blame, by Seq.
	sampled map[int]watched
}

type watched struct {
	sampled
	stuck bool
}

// NewWatch reads nothing until it is asked.
func NewWatch(timeline source.Timeline, limits model.Limits) *Watch {
	return &Watch{timeline: timeline, limits: limits, reducer: newReducer(limits)}
}

// Resume goes on from where an earlier recorder's files end, so that an incident keeps its id across a restart.
func (w *Watch) Resume(ctx context.Context, segments []recording.Segment) error {
	through := walk{limits: w.limits}
	err := through.through(ctx, segments, func(found) {})
	w.reducer = through.standing()
	w.reducer.miss(model.Gap{From: w.reducer.cadence.Last.At, Until: time.Now(), Reason: reason.NothingRecorded})
	return err
}

// mostRemembered bounds the incidents and the gaps of a watch that runs for weeks.
const mostRemembered = 1000

// CatchUp takes the readings that have come since the last time. A live timeline forgets them, so it must be called now and then.
func (w *Watch) CatchUp(ctx context.Context) error {
	w.reducing.Lock()
	defer w.reducing.Unlock()
	marks, r := w.timeline.Marks(), w.reducer
	if len(marks) > 0 {
		marks = marks[min(max(w.next-marks[0].Seq, 0), len(marks)):]
	}
	journal := w.timeline.Journal()
	r.chronicle.Kills = journal.Kills
	gaps := slices.DeleteFunc(slices.Clone(journal.Gaps), func(gap model.Gap) bool {
		return !gap.Until.After(r.found.Last) && !r.found.Last.IsZero()
	})
	if len(marks) > 0 {
		w.next = marks[len(marks)-1].Seq + 1
	}
	err := r.read(ctx, w.timeline, marks, gaps, nil)
	r.found.Incidents = r.found.Incidents[max(len(r.found.Incidents)-mostRemembered, 0):]
	r.found.Gaps = r.found.Gaps[max(len(r.found.Gaps)-mostRemembered, 0):]
	return err
}

// History has all that the watch has seen. It takes the limits and the logbook from the watch.
func (w *Watch) History(ctx context.Context, o Options) (History, error) {
	err := w.CatchUp(ctx)
	w.reducing.Lock()
	defer w.reducing.Unlock()
	o.Limits, o.Logbook = w.limits, w.timeline.Journal()
	return historyOf(o, map[string]found{"": w.reducer.soFar()}), err
}

// News returns the incidents that have ended since it was last called, and forgets them. The others may yet go on.
func (w *Watch) News(ctx context.Context) (ended, open []timeline.Incident, err error) {
	err = w.CatchUp(ctx)
	w.reducing.Lock()
	defer w.reducing.Unlock()
	ended, w.reducer.found.Incidents, w.reducer.found.Gaps = w.reducer.found.Incidents, nil, nil
	return ended, w.reducer.chronicle.Open(), err
}

// Analyse is one of the incidents of News, as a history of that server would have it.
func Analyse(i timeline.Incident, track string, o Options) Incident {
	return incidentsOf(o, track, found{Incidents: []timeline.Incident{i}})[0]
}

// A fix is reported on for so long.
const aftermathSpan = time.Minute

// LastFix is the verdict, as of some time, on the latest kills before it. It has none unless those were lately sent.
func (w *Watch) LastFix(ctx context.Context, then time.Time) (v timeline.Verdict, err error) {
	lately := func(kill model.Kill) bool {
		return kill.At.Before(then) && then.Sub(kill.At) <= aftermathSpan && kill.Outcome != model.Refused && !kill.Observed
	}
	kills := w.timeline.Journal().Kills
	if !slices.ContainsFunc(kills, lately) {
		return v, nil
	}
	err = w.CatchUp(ctx)
	w.reducing.Lock()
	defer w.reducing.Unlock()
	for _, i := range w.reducer.soFar().Incidents {
		if i.From.After(then) || then.Sub(i.Until) > aftermathSpan {
			continue
		}
		i.Credit(kills)
		i = i.AsOf(then)
		groups := timeline.KillGroups(slices.DeleteFunc(i.Kills, func(kill model.Kill) bool { return !lately(kill) }))
		switch {
		case groups != nil && (v.Kills == nil || groups[len(groups)-1][0].At.After(v.Kills[0].At)):
			v = i.Verdict(groups[len(groups)-1])
		case v.Result == timeline.Held && len(i.Stalls) > 0 && i.From.After(v.Kills[0].At) && slices.Contains(v.Tables, i.Stalls[0].Table):
			v.Result, v.Next = timeline.StoodAgain, i.Stalls[0]
		}
	}
	return v, err
}

// Moment is one reading, with what led up to it.
type Moment struct {
	Snapshot *model.Snapshot
	// Recent is the contention by which its condition is judged.
	Recent timeline.Contention
	Blame  timeline.Blame
}

// Span says how far back a moment looks. Its contention always covers the last few seconds, or a regular job's whole period.
type Span struct{ Contention, Blame time.Duration }

// At reads the last of the marks.
func (w *Watch) At(marks []model.Mark, span Span) (m Moment, err error) {
	if m.Snapshot, err = w.timeline.Reading(marks[len(marks)-1].Seq); err != nil {
		return m, err
	}
	recent := timeline.Lately(marks)
	if longer := timeline.Recent(marks, span.Contention); len(longer) > len(recent) {
		recent = longer
	}
	if m.Recent = timeline.Contend(recent); span.Blame > 0 {
		m.Blame = w.blame(timeline.Recent(marks, span.Blame), m)
	}
	return m, nil
}

// blame goes less far back where that many large readings would delay the answer.
func (w *Watch) blame(marks []model.Mark, m Moment) timeline.Blame {
	w.sampling.Lock()
	defer w.sampling.Unlock()
	chronic, toDecode := timeline.ConditionOf(m.Snapshot, m.Recent, w.limits) == timeline.Chronic, 20_000
	known, first := map[int]watched{}, len(marks)
	for at, mark := range slices.Backward(marks) {
		one, isKnown := w.sampled[mark.Seq]
		switch {
		case isKnown:
		case at == len(marks)-1:
			one = watchedOf(m.Snapshot)
		case mark.Waiters > 0 || mark.Sampled != nil || mark.Blind || at > 0 && marks[at-1].Waiters > 0:
			toDecode -= mark.Waiters
			snapshot, err := w.timeline.Reading(mark.Seq)
			if err != nil || toDecode < 0 {
				return w.sumUp(marks[first:], known)
			}
			one = watchedOf(snapshot)
		default:
			one.sampled = sampledOf(nil)
		}
		// A pile-up that has ended would drown what costs time now.
		if known[mark.Seq] = one; one.stuck && chronic {
			break
		}
		first = at
	}
	return w.sumUp(marks[first:], known)
}

func watchedOf(s *model.Snapshot) watched { return watched{sampledOf(s), s.Stuck()} }

func (w *Watch) sumUp(marks []model.Mark, known map[int]watched) timeline.Blame {
	w.sampled = known
	var l ledger
	for _, mark := range marks {
		l.add(mark, known[mark.Seq].sampled)
	}
	return l.blame()
}
