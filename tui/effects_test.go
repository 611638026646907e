package tui

import (
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/model"
)

func TestAKillQueryMayFreeAllWhereNoHistoryShowsATransaction(t *testing.T) {
	for want, history := range map[string]bool{"Frees 0 of the 3 that wait on it.": true, "Frees 0 to 3.": false} {
		s := sample.Reading(0, 3)
		holder := &s.Sessions[0]
		holder.Idle, holder.Statement = false, "UPDATE stock SET qty = 0"
		if !history {
			holder.Earlier = nil
		}
		labtest.Contains(t, effectsOf(diagnose.Analyze(s, model.DefaultLimits()), []string{holder.ID})[model.KillQuery], want)
	}
}
