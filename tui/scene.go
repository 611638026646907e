package tui

import (
	"context"
	"slices"
	"time"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/study"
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
}

const blameWindow = time.Minute

// loadScene analyses the last of the marks. It runs off the UI loop.
func loadScene(ctx context.Context, o Options, watch *study.Watch, marks []model.Mark, level redact.Level) (*scene, error) {
	now, err := watch.At(marks, study.Span{Blame: blameWindow})
	if err == nil && o.Poller != nil { // memory forgets the start of a long incident
		err = watch.CatchUp(ctx)
	}
	if err != nil {
		return nil, err
	}
	s := &scene{marks: marks, journal: o.Timeline.Journal(), level: level}
	if level == redact.Values {
		now = redact.Apply(level, now)
	}
	s.Answer = present.NewAnswer(now.Snapshot, o.Limits, now.Recent, now.Blame)
	fix, err := watch.LastFix(ctx, s.Snapshot.TakenAt)
	s.aftermath = s.Aftermath(redact.Apply(level, fix))
	return s, err
}

func (s *scene) seq() int { return s.marks[len(s.marks)-1].Seq }

// deadlock is the latest of a shape, as far as this reading knew.
func (s *scene) deadlock(shape string) *model.Deadlock {
	group := s.journal.Deadlocks[slices.IndexFunc(s.journal.Deadlocks, func(g model.DeadlockGroup) bool { return g.Shape == shape })]
	latest, exact := group.Latest(s.Snapshot.TakenAt)
	d := redact.Apply(s.level, *latest)
	if !exact {
		d.Problems = append(slices.Clone(d.Problems), model.Quote("this is a later deadlock of the same shape; the one of that time is not kept"))
	}
	return &d
}
