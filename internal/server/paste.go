package server

import (
	"slices"
	"time"

	"locktop/internal/paste"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql"
	"locktop/source/tidb"
)

// Explain has the source of the evidence's kind of server make a reading of it, and say what to run next.
func Explain(evidence *paste.Evidence, now time.Time) (s *model.Snapshot, next []string) {
	explain := mysql.Explain
	if evidence.IsOfTiDB() {
		explain = tidb.Explain
	}
	s, next = explain(evidence, now)
	if loss := evidence.Loss(len(s.Waits)); !loss.IsZero() && evidence.ShowsAMoment() {
		if s.Coverage = min(s.Coverage, model.Partial); len(s.Waits) == 0 {
			s.Coverage = model.Absent
		}
		s.Notices = slices.Insert(s.Notices, 0, model.Notice{
			Section: model.SectionWaits, Problem: loss, Fix: reason.KeepItWhole, Blind: len(s.Waits) == 0,
		})
	}
	return s, next
}
