package tapes

import (
	"encoding/json"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sound"
	"locktop/internal/lab/tape"
	"locktop/internal/present"
	"locktop/internal/report"
	"locktop/internal/timeline"
)

// The usual run takes one table from each short tape, by a seed. The matrix takes each in turn from them all.
// On these tapes a wait began or ended between two statements of one poll, so that their tables rightly differ.
var changesWithinAPoll = []string{"8.0/killed-then-short-waits", "8.4/quick-transactions", "mariadb/quick-transactions"}

func TestLessEvidenceIsNeverMoreSure(t *testing.T) {
	each(t, func(t *testing.T, server string, one *tape.Tape) {
		expected := sound.AllWaits
		if slices.Contains(changesWithinAPoll, server+"/"+one.Name) {
			expected = sound.LastingWaits
		}
		random := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(server+one.Name))), 0))
		kinds := one.Kinds()
		if at := random.IntN(len(kinds)); !labtest.Full() {
			if kinds = kinds[at : at+1]; len(one.Looks) > 60 {
				return
			}
		}
		for _, kind := range kinds {
			for name, fails := range map[string]func() bool{"every": func() bool { return true }, "some": func() bool { return random.IntN(2) == 0 }} {
				var less tape.Played
				var err error
				synctest.Test(t, func(t *testing.T) { less, err = tape.Play(t.Context(), one.Without(kind, fails)) })
				labtest.Check(t, err)
				if err := sound.NoSurer(tell(t, one).Played, less, expected); err != nil {
					t.Errorf("without %s %s: %.300s", name, kind[max(len(kind)-70, 0):], err)
				}
			}
		}
	})
}

func TestAnAnswerAgreesWithItself(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		for _, a := range told.answers {
			labtest.Check(t, sound.Agrees(a))
			var fleet struct {
				Servers []struct{ Root, Summary string }
			}
			labtest.Check(t, json.Unmarshal(report.FleetJSON([]present.Member{{Answer: a}}), &fleet))
			if row := fleet.Servers[0]; a.Condition == timeline.Blocked && len(a.Groups) == 0 {
				labtest.Contains(t, row.Summary, row.Root)
			}
		}
		for at, i := range told.history.Incidents {
			var page struct {
				Root, Ended, Summary string
				Seconds              float64
				Waited               float64 `json:"waited_seconds"`
				Most                 float64 `json:"most_waiters"`
			}
			labtest.Check(t, json.Unmarshal(report.EventJSON(report.Ended, i), &page))
			if page.Waited > page.Most*page.Seconds+0.5 {
				t.Errorf("%v lost %v s in %v s", page.Most, page.Waited, page.Seconds)
			}
			ticket := report.Ticket(told.history, &told.history.Incidents[at], options.Limits)
			labtest.Contains(t, ticket, page.Root)
			labtest.Contains(t, report.Incidents(told.history, false, 0, 0), page.Summary, page.Ended)
			_, ending, _ := strings.Cut(ticket, "- Ended: ")
			if ending, _, _ = strings.Cut(ending, "\n"); strings.Contains(ending, "kill") != (page.Ended == "killed") {
				t.Errorf("the page says %s, and the ticket %s", page.Ended, ending)
			}
		}
	})
}

// Each of these transactions runs one SELECT.
func TestASampleTransactionIsOneTransaction(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		for _, mark := range tell(t, one).Memory.Marks() {
			s, err := tell(t, one).Memory.Reading(mark.Seq)
			labtest.Check(t, err)
			for _, sample := range s.Samples {
				for _, c := range sample.Charges {
					if text := present.Text(present.Transcript(c.Seen(), false, 200)); strings.Count(text, lab.Checkout[:20]) > 1 {
						t.Fatalf("these are several:\n%s", text)
					}
				}
			}
		}
	}, "quick-transactions")
}
