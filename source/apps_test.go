package source_test

import (
	"slices"
	"strings"
	"testing"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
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
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		for _, app := range apps.Tested() {
			t.Run(app.Name, func(t *testing.T) {
				hold, outcome, err := app.Hung(t.Context(), server)
				labtest.Check(t, err)
				if want := hungOutcomes[strings.TrimSuffix(app.Name, "-alone")][slices.Index(lab.Versions, server.Version)]; outcome != want || outcome != lab.Right && present.DoubtOf(hold) == "" {
					t.Errorf("%s, want %s: %+v", outcome, want, hold)
				}
				if strings.HasSuffix(app.Name, "-alone") || app.Name == "gorm-kept" && !labtest.Full() {
					return
				}
				// Once it has been seen to wait, every server shows the statement, and the line of one that has tags.
				outcome, line, err := app.Handed(t.Context(), server)
				labtest.Check(t, err)
				if outcome != lab.Right && outcome != lab.RightGuess || line == "" && app.Name != "sqlalchemy" {
					t.Errorf("after its wait: %s, at %q", outcome, line)
				}
			})
		}
	})
}
