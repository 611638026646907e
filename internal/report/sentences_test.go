package report

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

// As jq -r prints them.
func TestDecodedSentencesAreSafeToPrint(t *testing.T) {
	const hostile = "\x1b[2J\u202e"
	s := sample.Reading(0, 6)
	s.Sessions[0].User, s.Sessions[0].Earlier[0].SQL = hostile, "UPDATE stock SET qty = 0 WHERE id = 1 /* file='%1B%E2%80%AE.py:1' */"
	s.Notices = []model.Notice{{Problem: model.Quote(hostile), Fix: model.Quote(hostile)}}
	for i := range s.Waits {
		s.Waits[i].Lock.Object += hostile
	}
	incident := study.Analyse(timeline.Incident{Trouble: timeline.PileUp, Peak: s}, "", study.Options{Mask: redact.Passwords})
	var check func(name string, value any)
	check = func(name string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for name, inner := range v {
				check(name, inner)
			}
		case []any:
			for _, inner := range v {
				check(name, inner)
			}
		case string:
			isSentence := slices.Contains([]string{"summary", "cause", "problem", "fix"}, name) || strings.HasPrefix(name, "remedy")
			if isSentence && strings.ContainsAny(v, "\x1b\u202e") {
				t.Errorf("%s: %q", name, v)
			}
		}
	}
	for _, text := range [][]byte{
		EventJSON(Started, incident), HeldBackJSON([]study.Incident{incident}), SnapshotJSON(analyze(s)), FleetJSON([]present.Member{{Answer: analyze(s)}}),
	} {
		var decoded any
		labtest.Check(t, json.Unmarshal(text, &decoded))
		labtest.Contains(t, string(text), "\ufffd")
		check("", decoded)
	}
}

func TestAFleetsRootIsThatOfItsSummary(t *testing.T) {
	s := sample.Reading(0, 4)
	s.Sessions = append(s.Sessions, model.Session{ID: "99"})
	s.Queues = []model.Queue{{Handovers: 3}, {Held: 40}}
	for i := range s.Waits {
		s.Waits[i].Queue = 1
	}
	s.Waits[0].Blockers, s.Waits[0].Queue = []string{"99"}, 2
	labtest.Contains(t, compact(t, FleetJSON([]present.Member{{Answer: analyze(s)}})), `"root":"99"`, "blocked, probably by 99")
}
