package source_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
	"locktop/internal/lab/labtest"
)

// hungOutcomes are what a default server lets locktop say at first sight, in the order of lab.Versions.
var hungOutcomes = map[string][]lab.Outcome{
	"django":       {lab.NotKnown, lab.NotKnown, lab.NotKnown, lab.NotKnown, lab.NotKnown},
	"activerecord": {lab.RightGuess, lab.RightGuess, lab.RightGuess, lab.RightGuess, lab.NotKnown},
	"laravel":      {lab.NotKnown, lab.NotKnown, lab.NotKnown, lab.RightGuess, lab.NotKnown},
	"gorm":         {lab.NotKnown, lab.NotKnown, lab.NotKnown, lab.RightGuess, lab.NotKnown},
	"gorm-kept":    {lab.RightGuess, lab.RightGuess, lab.RightGuess, lab.RightGuess, lab.NotKnown},
	"sqlalchemy":   {lab.RightGuess, lab.RightGuess, lab.RightGuess, lab.RightGuess, lab.NotKnown},
}

func TestApplications(t *testing.T) {
	labtest.Each(t, lab.Versions, nil, func(t *testing.T, server *lab.Server) {
		for _, app := range apps.Tested() {
			t.Run(app.Name, func(t *testing.T) {
				hold, outcome, err := app.Hung(t.Context(), server)
				labtest.Check(t, err)
				if want := hungOutcomes[strings.TrimSuffix(app.Name, "-alone")][slices.Index(lab.Versions, server.Version)]; outcome != want || outcome != lab.Right && hold.Doubt == "" {
					t.Errorf("%s, want %s: %+v", outcome, want, hold)
				}
				if (server.Version != "8.4" && server.Version != lab.MariaDB || app.Name == "gorm-kept") && !labtest.Full() {
					return
				}
				busy, err := app.Busy(t.Context(), server, 4*time.Second)
				labtest.Check(t, err)
				if len(busy.Wrong) > 0 || busy.Blame.Waited == 0 {
					t.Errorf("of %.1f s of waiting, these were wrongly blamed as certain: %q", busy.Blame.Waited, busy.Wrong)
				}
				// Whoever held the lock as the sampling began was never seen to wait. The benchmark measures how near to all this comes.
				isTagged, waits := app.Name != "sqlalchemy", !strings.HasSuffix(app.Name, "-alone")
				if waits && (busy.Right() < 0.5 || isTagged && busy.Line < 0.5) {
					t.Errorf("%.2f went to the true statement, and %.2f to its line: %+v", busy.Right(), busy.Line, busy.Blame.Blockers)
				}
			})
		}
	})
}
