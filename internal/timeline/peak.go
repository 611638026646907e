package timeline

import (
	"slices"

	"locktop/internal/track"
	"locktop/model"
)

// This file chooses the reading by which a pile-up is told.

// Rollback is a root's undoing, and the most that waited meanwhile.
type Rollback struct {
	Root    string
	Waiters int
}

// takePeak prefers the later of two readings with as many waiters, unless a rollback now hides a cause.
func (sp *spell) takePeak(s *step) {
	stuck := s.snapshot.Stuck()
	if sp.Peak == nil {
		sp.setPeak(s)
		return
	}
	most := max(len(sp.Peak.Waits), sp.Rollback.Waiters)
	if !stuck && sp.PeakStuck || stuck == sp.PeakStuck && s.Waiters < most {
		return
	}
	roots := s.standingRoots()
	switch hidden := slices.IndexFunc(roots, func(root string) bool { return s.hidesCauseOf(root, sp.Peak) }); {
	case hidden == 0:
		sp.Rollback, sp.PeakStuck = Rollback{roots[0], s.Waiters}, stuck
	case hidden > 0 && s.Waiters == most:
		sp.PeakStuck = stuck
	default:
		sp.setPeak(s)
	}
}

func (sp *spell) setPeak(s *step) {
	peak := *s.snapshot
	peak.Samples, peak.Deadlocks, peak.Kills = nil, nil, nil
	sp.Peak, sp.PeakStuck, sp.Rollback = &peak, peak.Stuck(), Rollback{}
}

// hidesCauseOf reports whether a root now rolls back the transaction with which it blocked others earlier.
func (s *step) hidesCauseOf(root string, earlier *model.Snapshot) bool {
	now, then := s.graph.Session(root), earlier.Session(root)
	if !now.RollsBack() || then == nil || then.RollsBack() || track.Transaction(then.Trx, now.Trx) == track.Different {
		return false
	}
	return slices.ContainsFunc(earlier.Waits, func(w model.Wait) bool {
		return slices.Contains(w.Blockers, root) && earlier.MotionOf(&w) != model.Moving
	})
}
