package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
)

// typedTimes are --since and --until, and for a replay --at.
type typedTimes struct{ since, until, at string }

func (t *typedTimes) define(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.since, "since", "", "leave out what came before this `time`: 03:12, 2h, or 2026-01-05 03:12")
	cmd.Flags().StringVar(&t.until, "until", "", "leave out what came after this `time`")
}

var (
	dateLayouts  = []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateTime + " Z07:00", time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}
	clockLayouts = []string{"15:04", time.TimeOnly}
)

// parseTime reads a time in the local zone. A time of day is the latest such by the time that last gives.
func parseTime(text string, last func() time.Time) (t time.Time, err error) {
	if text = strings.TrimSpace(text); text == "" {
		return t, nil
	}
	text, inUTC := strings.CutSuffix(text, " UTC")
	zone := map[bool]*time.Location{true: time.UTC, false: time.Local}[inUTC]
	for _, layout := range dateLayouts {
		if t, err = time.ParseInLocation(layout, text, zone); err == nil {
			return t, nil
		}
	}
	for _, layout := range clockLayouts {
		if clock, err := time.Parse(layout, text); err == nil {
			end := last().In(zone)
			if t = time.Date(end.Year(), end.Month(), end.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, zone); t.After(end) {
				t = t.AddDate(0, 0, -1)
			}
			return t, nil
		}
	}
	var ago seconds
	if isBare(text) || ago.Set(strings.TrimSuffix(text, " ago")) != nil {
		return t, usage("%q is not a time; write 03:12, 2h for that long ago, or 2026-01-05 03:12", text)
	}
	return time.Now().Add(-time.Duration(ago)), nil
}

func (t typedTimes) window(last func() time.Time) (w recording.Window, err error) {
	if w.From, err = parseTime(t.since, last); err != nil {
		return w, err
	}
	// A time of day for --until is the first such after --since.
	if !w.From.IsZero() {
		last = func() time.Time { return w.From.AddDate(0, 0, 1) }
	}
	if w.Until, err = parseTime(t.until, last); err == nil && !w.Until.IsZero() && w.Until.Before(w.From) {
		err = usage("--until is before --since")
	}
	return w, err
}
