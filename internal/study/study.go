// Package study owns the timeline: it turns readings into gaps, blame and incidents, for whoever asks.
package study

import (
	"cmp"
	"context"
	"slices"
	"time"

	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/timeline"
	"locktop/internal/track"
	"locktop/model"
	"locktop/source"
)

// Options say which part to study, and how.
type Options struct {
	Limits model.Limits
	Window recording.Window
	Mask   redact.Masker
	// Logbook has the kills and notes that were kept beside the readings.
	Logbook model.Journal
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
	Contention      timeline.Contention
	Blame           timeline.Blame
	// Waits has the longest length at which each wait was seen, in order.
	Waits  []float64
	Oldest float64

	Incidents []Incident
	Gaps      []model.Gap
	Deadlocks []Deadlocks
	Kills     []model.Kill
	Notes     []model.Note
	Notices   []model.Reason

	reducer *reducer
	ledger  ledger
	waiting map[string]model.Wait
	// final is the last mark of the timeline that is being read.
	final model.Mark
}

// Deadlocks is those of one shape.
type Deadlocks struct {
	Shape  string
	Seen   []time.Time
	Latest model.Deadlock
}

// New begins a study.
func New(options Options) *Study {
	return &Study{Options: options, reducer: newReducer(options.Limits)}
}

// Of studies one timeline.
func Of(ctx context.Context, timeline source.Timeline, options Options) (*Study, error) {
	s := New(options)
	err := s.Add(ctx, timeline)
	return s.Finish(), err
}

// Add takes the next timeline.
func (s *Study) Add(ctx context.Context, timeline source.Timeline) error {
	journal := timeline.Journal()
	s.addJournal(journal)
	marks := slices.DeleteFunc(slices.Clone(s.Window.Marks(timeline.Marks())), func(mark model.Mark) bool { return !s.Window.Has(mark.At) })
	if len(marks) > 0 {
		s.final = marks[len(marks)-1]
	}
	gaps := slices.DeleteFunc(slices.Clone(journal.Gaps), func(gap model.Gap) bool { return !s.Window.Overlaps(gap.From, gap.Until) })
	return s.reducer.read(ctx, timeline, marks, gaps, s)
}

// AddEntry takes one entry as a monitor makes it.
func (s *Study) AddEntry(e recording.Entry) {
	switch {
	case e.Reading != nil:
		s.reducer.take(*e.Mark, e.Reading)
		s.visit(*e.Mark, e.Reading)
	case e.Gap != nil:
		s.reducer.miss(*e.Gap)
	}
}

// Of so many quiet readings one is decoded, for its transactions and notices.
const quietStride = 30

func (s *Study) wants(mark model.Mark) bool {
	return s.ledger.last.Waiters > 0 || s.Readings%quietStride == 0 || mark.Seq == s.final.Seq
}

func (s *Study) visit(mark model.Mark, snapshot *model.Snapshot) {
	if s.Readings == 0 {
		s.First = mark.At
	}
	if mark.Blind {
		s.Blind++
	}
	s.Growth.Add(model.Grow([]model.Mark{s.ledger.last, mark}))
	if snapshot != nil {
		s.addSnapshot(snapshot)
	}
	s.ledger.add(mark, sampledOf(snapshot))
	s.Readings, s.MostWaiters = s.Readings+1, max(s.MostWaiters, mark.MostWaiters())
	s.Last, s.Contention = mark.At, s.ledger.contention
}

func (s *Study) addSnapshot(snapshot *model.Snapshot) {
	const mostNotices = 20
	s.Server, s.Latest = snapshot.Server, snapshot
	for _, session := range snapshot.Sessions {
		if session.Trx != nil {
			s.Oldest = max(s.Oldest, session.Trx.Age.About())
		}
	}
	for _, n := range snapshot.Notices {
		if len(s.Notices) < mostNotices && !slices.ContainsFunc(s.Notices, n.Problem.Same) {
			s.Notices = append(s.Notices, n.Problem)
		}
	}
	waiting, step := map[string]model.Wait{}, track.Between(s.Last, 0, snapshot)
	for _, w := range snapshot.Waits {
		waiting[w.Waiter] = w
		if was, waited := s.waiting[w.Waiter]; waited && step.Wait(&was, &w) {
			delete(s.waiting, w.Waiter)
		}
	}
	s.endWaits()
	s.waiting = waiting
}

func (s *Study) endWaits() {
	for _, w := range s.waiting {
		s.Waits = append(s.Waits, w.Age.About())
	}
	s.waiting = nil
}

func (s *Study) addJournal(journal model.Journal) {
	s.reducer.found.add(found{Kills: journal.Kills, Notes: journal.Notes})
	s.reducer.chronicle.Kills = s.reducer.found.Kills
	for _, group := range journal.Deadlocks {
		seen := slices.DeleteFunc(slices.Clone(group.Seen), func(at time.Time) bool { return !s.Window.Has(at) || !at.After(s.Last) })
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

// Finish adds up what has been taken, and returns the study.
func (s *Study) Finish() *Study {
	all := s.reducer.soFar()
	history := historyOf(s.Options, map[string]found{"": all})
	s.Incidents, s.Gaps = history.Incidents, joinGaps(all.Gaps)
	for _, i := range s.Incidents { // which count the waiters that only the counters show too
		s.MostWaiters = max(s.MostWaiters, i.MostWaiters)
	}
	s.addLogbook(all)
	slices.SortStableFunc(s.Deadlocks, func(a, b Deadlocks) int { return cmp.Compare(len(b.Seen), len(a.Seen)) })
	s.endWaits()
	slices.Sort(s.Waits)
	s.Blame = redact.Apply(s.Mask, s.ledger.blame())
	return s
}

// addLogbook lists each incident's kills and notes, and beside them those that belong to none.
func (s *Study) addLogbook(all found) {
	for _, i := range s.Incidents {
		s.Kills = append(s.Kills, i.Kills...)
	}
	isOfServer := func(run model.Run) bool { return run.ID == "" || run.ID == s.Server.Run.ID }
	for _, kill := range model.JoinRollbacks(slices.Concat(all.Kills, s.Logbook.Kills)) {
		listed := slices.ContainsFunc(s.Kills, func(other model.Kill) bool {
			return other.At.Equal(kill.At) && other.Target.Session.ID == kill.Target.Session.ID
		})
		if !listed && s.Window.Has(kill.At) && isOfServer(kill.Target.Server.Run) {
			s.Kills = append(s.Kills, redact.Apply(s.Mask, kill))
		}
	}
	slices.SortStableFunc(s.Kills, func(a, b model.Kill) int { return a.At.Compare(b.At) })
	for _, note := range distinctNotes(all.Notes, s.Logbook.Notes) {
		if s.Window.Has(note.About) && isOfServer(note.Run) {
			s.Notes = append(s.Notes, redact.Apply(s.Mask, note))
		}
	}
}
