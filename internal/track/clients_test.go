package track_test

import (
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/track"
	"locktop/model"
)

func TestTheWaitersStatementIsTheGuess(t *testing.T) {
	const common = "SELECT * FROM stock WHERE id = ? FOR UPDATE"
	for name, c := range map[string]struct {
		// holder is the second reading's, and last the statement of its last waiter.
		holder     int
		last, want model.SQL
	}{
		"all wait in one":          {2, common, common},
		"one waits in another":     {2, "DELETE FROM stock WHERE id = 1", ""},
		"the holder never waited":  {7, common, ""},
		"the holder is still here": {1, common, ""},
	} {
		var tracker track.Tracker
		var s *model.Snapshot
		for second, holder := range []int{1, c.holder} {
			s = queueAt(second, holder, holder+3)
			for i := range s.Waits {
				s.Session(s.Waits[i].Waiter).Statement = "SELECT * FROM stock WHERE id = 1 FOR UPDATE"
			}
			if second == 1 {
				s.Sessions[len(s.Sessions)-1].Statement = c.last
			}
			tracker.Look(s)
		}
		g := diagnose.Analyze(s, model.DefaultLimits())
		if hold := g.Locking(g.Roots[0].ID); hold.Statement != c.want || hold.Certainty.IsSure() {
			t.Errorf("%s: %+v", name, hold)
		}
	}
}
