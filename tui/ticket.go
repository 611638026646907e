package tui

import (
	"context"
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/study"
)

// writeReport writes the ticket of the incident nearest to the scene, or the long form where there has been none.
func writeReport(ctx context.Context, o Options, s *scene, now time.Time) (tea.Msg, tea.Cmd) {
	name := now.Format("locktop-20060102-150405.md")
	var mask redact.Masker = redact.Passwords
	if s.level == redact.Values {
		mask = redact.Aliases{}
	}
	return toast(present.Plain.Span("Writing " + name + "…")), func() tea.Msg {
		studied, err := study.Of(ctx, o.Timeline, study.Options{Limits: o.Limits, Mask: mask})
		if err != nil {
			return toast(present.Bad.Span("No report: " + err.Error()))
		}
		var text string
		if incident := studied.Nearest(s.Snapshot.TakenAt); incident != nil {
			text = report.Ticket(studied, incident)
		} else {
			text = report.Markdown(studied, nil)
		}
		if err := recording.WriteNew(name, []byte(text)); err != nil {
			return toast(present.Bad.Span(fmt.Sprintf("No report: %v; start locktop in a folder you can write to", err)))
		}
		return toast(present.Good.Span("Wrote " + name))
	}
}
