// Package study adds up a timeline or a recorder's folder: its figures, blame, incidents and gaps.
package study

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/model"
	"locktop/source"
)

// Options say which part to study, and how.
type Options struct {
	Limits model.Limits
	Window recording.Window
	Mask   redact.Masker
}

// Study is what some readings add up to. It takes them one timeline at a time, and keeps none.
type Study struct {
	Options
	Server model.Server
	// Latest is the last reading that was decoded.
	Latest      *model.Snapshot
	First, Last time.Time
	// Readings counts them all, and Blind those in which locktop could not look.
	Readings, Blind int
	MostWaiters     int
	Growth          model.Growth
	Contention      model.Contention
	Blame           model.Blame
	// Waits has the longest length at which each wait was seen, in order.
	Waits  []float64
	Oldest float64

	Incidents []Incident
	Gaps      []model.Gap
	Deadlocks []Deadlocks
	Kills     []model.Kill
	Notices   []string

	chronicle model.Chronicle
	tally     model.Tally
	last      model.Mark
	// step is the time between the last two readings.
	step    time.Duration
	waiting map[string]float64
}

// Deadlocks is those of one shape.
type Deadlocks struct {
	Shape  string
	Seen   []time.Time
	Latest model.Deadlock
}

// New begins a study.
func New(options Options) *Study {
	s := &Study{Options: options}
	s.chronicle = model.Chronicle{Limits: options.Limits, Found: s.addIncident}
	return s
}

// Of studies one timeline.
func Of(ctx context.Context, timeline source.Timeline, options Options) (*Study, error) {
	s := New(options)
	err := s.Add(ctx, timeline)
	return s.Finish(), err
}

// Of so many quiet readings one is decoded, for its transactions and notices.
const quietStride = 30

const mostNotices = 20

// Add takes the next timeline.
func (s *Study) Add(ctx context.Context, timeline source.Timeline) error {
	s.addJournal(timeline.Journal())
	marks := s.Window.Marks(timeline.Marks())
	for i, mark := range marks {
		var snapshot *model.Snapshot
		if mark.Waiters > 0 || mark.Sampled != nil || mark.Blind || s.last.Waiters > 0 || i%quietStride == 0 || i == len(marks)-1 {
			var err error
			if snapshot, err = timeline.Reading(mark.Seq); errors.Is(err, recording.ErrNoReading) {
				continue // live memory has moved on meanwhile
			} else if err != nil {
				s.addGap(model.Gap{From: cmp.Or(s.Last, mark.At), Until: mark.At, Reason: recording.Damaged})
				continue
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		s.AddReading(mark, snapshot)
	}
	return nil
}

// AddReading takes one reading, whose snapshot may be nil if nobody waits.
func (s *Study) AddReading(mark model.Mark, snapshot *model.Snapshot) {
	if s.Readings == 0 {
		s.First, s.last = mark.At, mark
	}
	step := []model.Mark{s.last, mark}
	s.findGap(mark, snapshot)
	s.Growth.Add(model.Grow(step))
	s.Contention.Add(model.Contend(step))
	if s.chronicle.Add(mark, snapshot); snapshot != nil {
		s.addSnapshot(snapshot)
	} else {
		s.tally.Add((&model.Snapshot{TakenAt: mark.At}).SamplesSince(s.last), nil)
	}
	s.Readings, s.MostWaiters = s.Readings+1, max(s.MostWaiters, mark.Waiters)
	s.Last, s.last, s.step = mark.At, mark, mark.At.Sub(s.last.At)
}

// findGap also finds those of older recordings, which left out their failed polls.
func (s *Study) findGap(mark model.Mark, snapshot *model.Snapshot) {
	step := mark.At.Sub(s.last.At)
	slowed := mark.Waiters > 0 && s.last.Waiters > 0 && step < 90*time.Second
	switch {
	case mark.Blind:
		reason := "could not look"
		if n := snapshot.Blind(); n != nil {
			reason += ": " + n.Problem
		}
		s.Blind++
		s.addGap(model.Gap{From: s.last.At, Until: mark.At, Reason: reason})
	case s.Readings > 1 && step > 5*s.step+5*time.Second && !slowed:
		s.addGap(model.Gap{From: s.last.At, Until: mark.At, Reason: NothingRecorded})
	}
}

// NothingRecorded is the reason for a gap that has no other.
const NothingRecorded = "no reading was recorded"

func (s *Study) addGap(gap model.Gap) {
	if s.Window.Overlaps(gap.From, gap.Until) {
		s.Gaps = append(s.Gaps, gap)
	}
}

func (s *Study) addSnapshot(snapshot *model.Snapshot) {
	s.Server, s.Latest = snapshot.Server, snapshot
	s.tally.Add(redact.Apply(s.Mask, snapshot.SamplesSince(s.last)), snapshot.GaveUp)
	for _, session := range snapshot.Sessions {
		if session.Trx != nil {
			s.Oldest = max(s.Oldest, session.Trx.Age)
		}
	}
	for _, n := range snapshot.Notices {
		if len(s.Notices) < mostNotices && !slices.Contains(s.Notices, n.Problem) {
			s.Notices = append(s.Notices, n.Problem)
		}
	}
	waiting := map[string]float64{}
	for _, w := range snapshot.Waits {
		if waiting[w.Waiter] = w.Seconds; w.Seconds >= s.waiting[w.Waiter] && w.Seconds >= snapshot.TakenAt.Sub(s.last.At).Seconds()-1 {
			delete(s.waiting, w.Waiter)
		}
	}
	s.Waits, s.waiting = slices.AppendSeq(s.Waits, maps.Values(s.waiting)), waiting
}

func (s *Study) addJournal(journal model.Journal) {
	for _, gap := range journal.Gaps {
		s.addGap(gap)
	}
	for _, kill := range journal.Kills {
		if s.Window.Overlaps(kill.At, kill.At) {
			s.Kills = append(s.Kills, redact.Apply(s.Mask, kill))
		}
	}
	s.chronicle.Kills = s.Kills
	for _, group := range journal.Deadlocks {
		seen := slices.DeleteFunc(slices.Clone(group.Seen), func(at time.Time) bool { return !s.Window.Overlaps(at, at) || !at.After(s.Last) })
		if len(seen) == 0 {
			continue
		}
		at := slices.IndexFunc(s.Deadlocks, func(d Deadlocks) bool { return d.Shape == group.Shape })
		if at < 0 {
			at, s.Deadlocks = len(s.Deadlocks), append(s.Deadlocks, Deadlocks{Shape: group.Shape})
		}
		latest, _ := group.Latest(seen[len(seen)-1])
		s.Deadlocks[at].Seen, s.Deadlocks[at].Latest = append(s.Deadlocks[at].Seen, seen...), redact.Apply(s.Mask, *latest)
	}
}

// Finish closes what is still open, and returns the study.
func (s *Study) Finish() *Study {
	s.chronicle.Close()
	slices.SortStableFunc(s.Incidents, func(a, b Incident) int { return a.From.Compare(b.From) })
	slices.SortStableFunc(s.Deadlocks, func(a, b Deadlocks) int { return cmp.Compare(len(b.Seen), len(a.Seen)) })
	s.Waits, s.waiting = slices.AppendSeq(s.Waits, maps.Values(s.waiting)), nil
	slices.Sort(s.Waits)
	s.Blame, s.Gaps = s.tally.Blame(s.Contention.Unsampled()), joinGaps(s.Gaps)
	return s
}

// joinGaps keeps a recorded reason before an inferred one.
func joinGaps(gaps []model.Gap) (joined []model.Gap) {
	slices.SortStableFunc(gaps, func(a, b model.Gap) int { return a.From.Compare(b.From) })
	for _, gap := range gaps {
		last := len(joined) - 1
		switch {
		case last < 0 || gap.From.After(joined[last].Until):
			joined = append(joined, gap)
			continue
		case joined[last].Reason == NothingRecorded:
			joined[last].Reason = gap.Reason
		case gap.Reason != NothingRecorded && gap.Reason != joined[last].Reason && gap.From.After(joined[last].From):
			joined[last].Until = gap.From
			joined = append(joined, gap)
			continue
		}
		if gap.Until.After(joined[last].Until) {
			joined[last].Until = gap.Until
		}
	}
	return joined
}
