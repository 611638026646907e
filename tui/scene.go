package tui

import (
	"slices"
	"time"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/model"
)

// scene is one reading with all that the panes need. It is never changed.
type scene struct {
	*present.Answer
	// marks end with this reading's.
	marks   []model.Mark
	journal model.Journal
	level   redact.Level
	// aftermath says whether the last fix has held, or is empty.
	aftermath present.Span
	// current is set when it was the newest reading of a live server.
	current bool
	// sampled is what the blame was made from, by Seq. The next scene reuses it.
	sampled map[int]sampled
}

type sampled struct {
	samples []model.Sample
	gaveUp  []model.GaveUp
	// frozen is set when the reading was of a pile-up.
	frozen bool
}

const blameWindow = time.Minute

// loadScene analyses the last of the marks. It runs off the UI loop.
func loadScene(o Options, marks []model.Mark, level redact.Level, before *scene) (*scene, error) {
	snapshot, err := o.Timeline.Reading(marks[len(marks)-1].Seq)
	if err != nil {
		return nil, err
	}
	s := &scene{marks: marks, journal: o.Timeline.Journal(), level: level, sampled: map[int]sampled{}}
	recent := model.Contend(model.Lately(marks))
	blame := s.blame(o, snapshot, before, snapshot.Condition(recent, o.Limits) == model.Chronic)
	if level == redact.Values {
		snapshot, blame = redact.Apply(level, snapshot), redact.Apply(level, blame)
	}
	s.Answer = present.NewAnswer(snapshot, o.Limits, recent, blame)
	const maxKillsInFix = 1000
	kills := s.journal.Kills
	s.aftermath = s.Aftermath(redact.Apply(level, kills[max(len(kills)-maxKillsInFix, 0):]))
	return s, nil
}

// blame goes back a minute, or less where that many large readings would delay the screen.
func (s *scene) blame(o Options, latest *model.Snapshot, before *scene, chronic bool) model.Blame {
	marks, toDecode := model.Recent(s.marks, blameWindow), 20_000
	var tally model.Tally
	at := len(marks) - 1
	for ; at > 0; at-- {
		mark, earlier := marks[at], marks[at-1]
		var one sampled
		var known bool
		if before != nil {
			one, known = before.sampled[mark.Seq]
		}
		if !known {
			snapshot := &model.Snapshot{TakenAt: mark.At}
			if at == len(marks)-1 {
				snapshot = latest
			} else if mark.Waiters+earlier.Waiters > 0 || mark.Sampled != nil {
				var err error
				toDecode -= mark.Waiters
				if snapshot, err = o.Timeline.Reading(mark.Seq); err != nil || toDecode < 0 {
					break
				}
			}
			one = sampled{snapshot.SamplesSince(earlier), snapshot.GaveUp, snapshot.Stuck()}
		}
		// A pile-up that has ended would drown what costs time now.
		if s.sampled[mark.Seq] = one; one.frozen && chronic {
			at = min(at+1, len(marks)-1)
			break
		}
		tally.Add(one.samples, one.gaveUp)
	}
	return tally.Blame(model.Contend(marks[at:]).Unsampled())
}

func (s *scene) seq() int { return s.marks[len(s.marks)-1].Seq }

// deadlock is the latest of a shape, as far as this reading knew.
func (s *scene) deadlock(shape string) *model.Deadlock {
	group := s.journal.Deadlocks[slices.IndexFunc(s.journal.Deadlocks, func(g model.DeadlockGroup) bool { return g.Shape == shape })]
	latest, exact := group.Latest(s.Snapshot.TakenAt)
	d := redact.Apply(s.level, *latest)
	if !exact {
		d.Problems = append(slices.Clone(d.Problems), "this is a later deadlock of the same shape; the one of that time is not kept")
	}
	return &d
}
