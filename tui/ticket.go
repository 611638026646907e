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
	"locktop/source"
)

// writeReport writes the ticket of the incident nearest to the scene, or the long form where there has been none.
func writeReport(ctx context.Context, o Options, watch *study.Watch, s *scene, now time.Time) (tea.Msg, tea.Cmd) {
	name := now.Format("locktop-20060102-150405.md")
	var mask redact.Masker = redact.Passwords
	if s.level == redact.Values {
		mask = redact.Aliases{}
	}
	return toast(present.Plain.Span("Writing " + name + "…")), func() tea.Msg {
		text, err := writeUp(ctx, o.Timeline, watch, s.Snapshot.TakenAt, study.Options{Limits: o.Limits, Mask: mask})
		if err != nil {
			return toast(present.Bad.Span("No report: " + err.Error()))
		}
		if err := recording.WriteNew(name, []byte(text)); err != nil {
			return toast(present.Bad.Span(fmt.Sprintf("No report: %v; start locktop in a folder you can write to", err)))
		}
		return toast(present.Good.Span("Wrote " + name))
	}
}

func writeUp(ctx context.Context, timeline source.Timeline, watch *study.Watch, then time.Time, options study.Options) (string, error) {
	history, err := watch.History(ctx, options)
	if incident := history.Nearest(then); incident != nil {
		return report.Ticket(history, incident, options.Limits), err
	}
	whole, err := study.Of(ctx, timeline, options)
	return report.Markdown(whole, nil), err
}
