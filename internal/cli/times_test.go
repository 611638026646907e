package cli

import (
	"testing"
	"time"
)

func TestTimesAsPeopleTypeThem(t *testing.T) {
	end := time.Date(2026, 1, 5, 9, 0, 0, 0, time.Local)
	for typed, want := range map[string]time.Time{
		"03:12": end.Add(-5*time.Hour - 48*time.Minute), "23:00": end.Add(-10 * time.Hour), "2026-01-04 09:00": end.AddDate(0, 0, -1),
		"2026-01-05T03:12:04Z": time.Date(2026, 1, 5, 3, 12, 4, 0, time.UTC), "2h": time.Now().Add(-2 * time.Hour), "1d ago": time.Now().Add(-24 * time.Hour),
		"yesterday": {}, "312": {},
	} {
		got, err := parseTime(typed, func() time.Time { return end })
		if got.Sub(want).Abs() > time.Minute || (err != nil) != want.IsZero() {
			t.Errorf("%s is %v, not %v: %v", typed, got, want, err)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	f.Add("03:12 UTC")
	f.Add("2h ago")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseTime(text, time.Now); err != nil && !got.IsZero() {
			t.Errorf("%q is both %v and %v", text, got, err)
		}
	})
}
