package tui

import (
	"strings"
	"testing"
	"time"

	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/model"
)

func TestANoteStaysForItsIncidentAndNoLonger(t *testing.T) {
	start := time.Unix(1777629600, 0)
	note := []present.LogLine{{At: start.Add(5 * time.Second), Text: "do not kill yet", IsNote: true}}
	// Each character is a second, and x one in which somebody waited.
	for history, stays := range map[string]bool{
		"xxxxxxxx": true, strings.Repeat("x", 900): true, "xxxxxx....xx": true, "........": true,
		"xxxxxx" + strings.Repeat(".", 30): false, "xxxxxx" + strings.Repeat(".", 30) + "xxx": false, strings.Repeat(".", 900): false,
	} {
		s := &scene{}
		for at, second := range history {
			s.marks = append(s.marks, model.Mark{At: start.Add(time.Duration(at) * time.Second), Waiters: strings.Count(string(second), "x")})
		}
		now := s.marks[len(s.marks)-1].At
		s.Answer = present.NewAnswer(&model.Snapshot{TakenAt: now}, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{})
		if shown := len(current(note, s, now)) == 1; shown != stays {
			t.Errorf("after %.40s, it is shown: %t", history, shown)
		}
	}
}
