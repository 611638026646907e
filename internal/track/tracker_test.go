package track_test

import (
	"strconv"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab/sample"
	"locktop/internal/timeline"
	"locktop/internal/track"
	"locktop/model"
)

// queueAt is a second's reading of a queue in which the first of the connections from first to last holds the row.
func queueAt(second, first, last int) *model.Snapshot {
	s := sample.Reading(second, 0)
	for id := first; id <= last; id++ {
		name := strconv.Itoa(id)
		s.Sessions = append(s.Sessions, model.Session{ID: name, Trx: &model.Transaction{ID: "t" + name}})
		if id > first {
			lock := model.Lock{Kind: model.KindRow, Object: "shop.stock", Place: "1:1:1"}
			s.Waits = append(s.Waits, model.Wait{Waiter: name, Certainty: model.Sure, Blockers: []string{strconv.Itoa(first)}, Lock: lock, Age: model.Clocked(float64(20 + second))})
		}
	}
	return s
}

func TestAQueueIsJudgedByWhatItsHoldersDo(t *testing.T) {
	// Each letter is a second: Unwatched, Kill advised, Draining or Chronic.
	for name, c := range map[string]struct {
		holders []int
		refills bool
		want    string
	}{
		"stuck":                     {[]int{1, 1, 1, 1}, false, "UU?K"},
		"a backlog":                 {[]int{1, 1, 1, 7, 13, 19}, false, "UU?DDD"},
		"a queue that fills again":  {[]int{1, 7, 13, 19}, true, "UCCC"},
		"the next holder hangs too": {[]int{1, 1, 1, 1, 2, 2, 2, 2, 2}, false, "UU?KDD?KK"},
		"each holds for four":       {[]int{1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4}, true, "UU?KCC?KCCCCCCCC"},
	} {
		var qs track.Tracker
		for second, holder := range c.holders {
			last := 50
			if c.refills {
				last += holder
			}
			s := queueAt(second, holder, last)
			qs.Look(s)
			got := map[timeline.Condition]byte{timeline.Draining: 'D', timeline.Chronic: 'C', timeline.Blocked: 'U'}[timeline.ConditionOf(s, timeline.Contention{}, model.DefaultLimits())]
			if diagnose.Analyze(s, model.DefaultLimits()).Fixes()[0].KillMode() != "" {
				got = 'K'
			}
			// At exactly two seconds, the readings' jitter decides.
			if want := c.want[second]; got != want && want != '?' {
				t.Errorf("%s, second %d: %c, want %c; %+v", name, second, got, want, s.Queues)
			}
		}
	}
}

// A job can unlock between two statements of one reading. The only candidate left is then whoever has been idle all along.
func TestAGuessSeenOnceHasHeldNoLongerThanTheWaitsShow(t *testing.T) {
	const guess = "it is the only candidate"
	for _, c := range []struct {
		evidence string
		waited   float64
		looks    int
		kills    bool
	}{{"", 0.2, 1, true}, {guess, 0.2, 1, false}, {guess, 30, 1, true}, {guess, 0.2, 2, true}} {
		var qs track.Tracker
		var s *model.Snapshot
		for range c.looks {
			s = queueAt(0, 1, 9)
			holder := &s.Sessions[len(s.Sessions)-9]
			holder.Idle, holder.Time, holder.StatementID = true, model.Clocked(60), "12"
			for i := range s.Waits {
				if s.Waits[i].Age = model.Clocked(c.waited); c.evidence != "" {
					s.Waits[i].Certainty = model.Guess(model.Quote(c.evidence))
				}
			}
			qs.Look(s)
		}
		if kills := diagnose.Analyze(s, model.DefaultLimits()).Fixes()[0].KillMode() != ""; kills != c.kills {
			t.Errorf("%+v: a kill is advised: %t; %+v", c, kills, s.Queues)
		}
	}
}

// A MyISAM table's holder has no transaction to show, so an idle bystander can be the only candidate at every reading.
func TestAGuessThatAWaiterGotPastIsNotKilled(t *testing.T) {
	// Each letter is a look, 0.2 s after the last: a Waiter, or nobody.
	for _, c := range []struct {
		looks string
		kills bool
	}{
		{"WW-WW", false},
		{"WWWWW-WW", true},         // it may have timed out after 1 s
		{"WW-WWWWWWWWWWWWW", true}, // this wait is long in itself
	} {
		var qs track.Tracker
		var s *model.Snapshot
		waited := 0.1
		for i, look := range c.looks {
			s = queueAt(0, 1, 2)
			s.TakenAt = s.TakenAt.Add(time.Duration(i) * 200 * time.Millisecond)
			holder := &s.Sessions[len(s.Sessions)-2]
			holder.Idle, holder.Time, holder.StatementID = true, model.Clocked(60), "12"
			s.Waits[0].Certainty, s.Waits[0].Age = model.Guess(model.Quote("it is the only candidate")), model.Clocked(waited)
			if waited += 0.2; look == '-' {
				s.Waits, waited = nil, 0.1
			}
			qs.Look(s)
		}
		if kills := diagnose.Analyze(s, model.DefaultLimits()).Fixes()[0].KillMode() != ""; kills != c.kills {
			t.Errorf("%s: a kill is advised: %t; %+v", c.looks, kills, s.Queues)
		}
	}
}
