package tui

import (
	"time"

	"locktop/internal/present"
)

// toaster shows the last toast until its time is up.
type toaster struct {
	toast toast
	until time.Time
}

func (t *toaster) show(message toast, now time.Time) {
	const toRead = 6 * time.Second
	t.toast, t.until = message, now.Add(toRead)
}

func (t *toaster) expire(now time.Time) {
	if now.After(t.until) {
		t.toast = toast{}
	}
}

// over puts the toast in place of the last row.
func (t *toaster) over(rows []string, width int) []string {
	if t.toast.Text == "" || len(rows) == 0 {
		return rows
	}
	return append(rows[:len(rows)-1], paint(width, present.Line{present.Span(t.toast)})...)
}
