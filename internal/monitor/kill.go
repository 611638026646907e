package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"locktop/internal/killing"
	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/model"
)

// KillSome logs each attempt, whatever comes of it.
func (m *Monitor) KillSome(ctx context.Context, targets []model.Target, mode model.KillMode) []model.Kill {
	m.working.RLock()
	defer m.working.RUnlock()
	m.killing.Add(1)
	defer m.killing.Add(-1)
	kills := m.live.KillSome(ctx, targets, mode)
	for i, kill := range kills {
		if kill.By = cmp.Or(m.options.By, Person()); kill.Outcome != model.Refused {
			m.killed.Store(true)
		}
		if kill.Outcome == model.RollingBack {
			m.mu.Lock()
			m.rollingBack = append(m.rollingBack, kill)
			m.mu.Unlock()
		}
		if err := m.note(kill); err != nil {
			kills[i].Detail = reason.NotLogged.Of(kill.Detail, model.ReasonOf(err))
		}
	}
	return kills
}

func (m *Monitor) note(kill model.Kill) error {
	kill = redact.Apply(m.options.Redact, kill)
	m.keep(recording.Entry{Kill: &kill})
	return errors.Join(logKill(m.options.KillLog, redact.Apply(redact.Level(m.sharing.Load()), kill)), m.share(kill))
}

// share leaves out every value, since the folder may be one that is recorded with --redact.
func (m *Monitor) share(kill model.Kill) error {
	if m.options.Logbook == nil || kill.Outcome == model.Refused {
		return nil
	}
	was := kill.Target
	kill.Target = model.Target{Server: was.Server, SeenAt: was.SeenAt, Session: model.Session{ID: was.Session.ID, User: was.Session.User, Host: was.Session.Host, Program: was.Session.Program}}
	if was.Shown != nil && !slices.ContainsFunc(was.Shown.Blocks, func(l model.Lock) bool { return l.Kind == model.KindNamed }) {
		const mostLocks = 100
		kill.Target.Shown = &model.Part{Blocks: was.Shown.Blocks[:min(len(was.Shown.Blocks), mostLocks)], Waits: was.Shown.Waits}
	}
	if err := m.options.Logbook.Add(was.Server.Run, recording.Entry{Kill: &kill}); !errors.Is(err, recording.ErrNotShared) {
		return err
	}
	return nil
}

// Note keeps a note with the readings.
func (m *Monitor) Note(note model.Note) { m.keep(recording.Entry{Note: &note}) }

// followRollbacks notes a second outcome for each kill whose rollback has ended.
func (m *Monitor) followRollbacks(s *model.Snapshot) {
	var ended []model.Kill
	m.mu.Lock()
	m.rollingBack = slices.DeleteFunc(m.rollingBack, func(kill model.Kill) bool {
		if kill.Outcome, kill.Detail = killing.OutcomeOf(kill.Target, s, kill.Mode); kill.Outcome == model.Gone {
			kill.At = s.TakenAt
			ended = append(ended, kill)
		}
		return kill.Outcome == model.Gone
	})
	m.mu.Unlock()
	for _, kill := range ended {
		_ = m.note(kill) // the first outcome has reported a log that cannot be written
	}
}
