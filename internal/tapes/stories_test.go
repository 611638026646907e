package tapes

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/killing"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/tape"
	"locktop/internal/present"
	"locktop/internal/remedy"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

func (told telling) pileUps() []study.Incident {
	return slices.DeleteFunc(slices.Clone(told.history.Incidents), func(i study.Incident) bool { return i.Trouble != timeline.PileUp })
}

func (told telling) headlines() (text string) {
	for i, a := range told.answers {
		text += a.Headline().Text + " " + a.Aftermath(told.fixes[i]).Text + "\n"
	}
	return text
}

func TestAStallIsNeverChronic(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		labtest.Lacks(t, told.headlines(), "Chronic", "Only brief")
		labtest.Contains(t, told.headlines(), " by "+one.Truth.Roots[0])
		if len(told.pileUps()) != len(told.history.Incidents) {
			t.Errorf("it is listed as contention:\n%s", report.Incidents(told.history, false, 0, 0))
		}
	}, "young-drop", "short-alter", "retried-alter", "seven-wait", "six-stalls", "retrying-clients", "timeout", "failed-then-later")
}

func TestEachStallIsOneIncidentWithItsRootAndLength(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		var roots []string
		length := model.Exactly(0)
		var waited float64
		for _, i := range tell(t, one).pileUps() {
			roots, length, waited = append(roots, i.Root), length.Plus(i.Length()), waited+i.Waited
			if first := tell(t, one).pileUps()[0]; i.Cause.Table != first.Cause.Table || i.Cause.Code != first.Cause.Code {
				t.Errorf("the causes differ: %v and %v", first.Cause, i.Cause)
			}
		}
		if !slices.Equal(roots, one.Truth.Roots) {
			t.Fatalf("the roots are %v, not %v", roots, one.Truth.Roots)
		}
		// A server dates each wait's start to the second, and its end falls between two polls.
		truth, rounding := one.Measured, float64(len(roots))
		if truth.Stalled > 0 && (truth.Stalled < length.Least()-rounding || truth.Stalled > length.Most()+rounding) {
			t.Errorf("the clients stood for %.1f s, and it says %v", truth.Stalled, length)
		}
		if truth.Waited > 0 && math.Abs(waited/truth.Waited-1) > 0.25 {
			t.Errorf("the clients lost %.1f s, and it says %.1f s", truth.Waited, waited)
		}
	}, "seven-wait", "six-stalls", "retried-alter", "killed-then-short-waits", "timeout", "retrying-clients")
}

func TestAHolderThatStaysIsNamedBetweenItsStalls(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		stalled := told.pileUps()[0]
		for _, a := range told.answers {
			if at := a.Snapshot.TakenAt; at.After(stalled.From) && at.Before(stalled.Until) {
				labtest.Contains(t, a.Headline().Text, " "+one.Truth.Roots[0]+" ")
			}
		}
	}, "retried-alter")
}

func TestAHoldIsItsHoldersOwn(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told, truth := tell(t, one), one.Measured.Hold
		b, caught := present.LeadingBlocker(told.study.Blame)
		// A statement's own time adds a little to the pause that its client means.
		if caught && (b.Typical.Least() > 1.5*truth || b.Typical.Most() < truth/1.5) {
			t.Errorf("each holds for %v s, and it says %v", truth, b.Typical)
		}
		labtest.Lacks(t, told.String(), "at least 0s", "LOCK TABLES on shop.hits", "LOCK TABLES on shop.stock for at least 4s", "LOCK TABLES on shop.stock for at least 5s")
	}, "turns-by-lock-tables", "myisam-writers", "slow-queue", "quick-queue")
}

func TestSampledCasesAreToldWithTheirRemedies(t *testing.T) {
	for _, c := range lab.Cases {
		if c.Seen != lab.InBlame {
			continue
		}
		each(t, func(t *testing.T, server string, one *tape.Tape) {
			leading, _ := present.LeadingBlocker(tell(t, one).study.Blame)
			cause := leading.Cause()
			if cause.Code == diagnose.UnknownCause && server != c.On[0] { // a short tape can have timed no hold
				return
			}
			if cause.Code != c.Code || slices.ContainsFunc(c.Remedies, func(r *remedy.Remedy) bool { return !cause.ForGood.Has(r) }) {
				t.Errorf("it is told as %q: %s", cause.Code, present.Remedy(leading))
			}
			labtest.Lacks(t, present.Remedy(leading), c.Never...)
		}, c.Name)
	}
}

func TestAFailedStatementTookNoLock(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		for _, a := range tell(t, one).answers {
			labtest.Lacks(t, string(a.Locking(one.Truth.Roots[0]).Statement), "qty = 7")
		}
	}, "failed-then-later")
}

func TestAKillHasOneVerdict(t *testing.T) {
	for name, want := range map[string]string{"killed-then-short-waits": "ended the stall. Short waits remain.", "backlog": "has held so far"} {
		each(t, func(t *testing.T, _ string, one *tape.Tape) {
			told := tell(t, one)
			labtest.Contains(t, told.headlines(), want)
			labtest.Lacks(t, told.headlines(), "did not hold", "has not ended")
			labtest.Contains(t, report.Ticket(told.history, &told.pileUps()[0], options.Limits), "That held", "Ended: by the kill")
		}, name)
	}
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		i := &told.history.Incidents[0]
		list, page := report.Incidents(told.history, false, 0, 0), string(report.EventJSON(report.Ended, *i))
		guessed := strings.Contains(report.Ticket(told.history, i, options.Limits), "probably by a kill")
		if strings.Contains(list, "killed ") || guessed != strings.Contains(list, "killed?") || guessed != strings.Contains(page, `"ended_inferred": true`) {
			t.Errorf("nobody killed the holder. The ticket guesses so: %t\n%s%s", guessed, list, page)
		}
	}, "commits-as-another-is-killed")
}

func TestASlowRollbackIsFollowedToItsEnd(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		kills := told.Memory.Journal().Kills
		if first, last := kills[0], kills[len(kills)-1]; first.Outcome != model.RollingBack || last.Outcome != model.Gone {
			t.Errorf("the kill was %s at first, and %s in the end", first.Outcome, last.Outcome)
		}
		labtest.Contains(t, present.Say(kills[0].Detail), "rows left to undo, about")
		over := slices.IndexFunc(told.answers, func(a *present.Answer) bool { return len(a.Snapshot.Waits) == 0 })
		if said := told.answers[over].Aftermath(told.fixes[over]).Text; !regexp.MustCompile(`has held for [12]s`).MatchString(said) {
			t.Errorf("the rollback has just ended, and it says: %s", said)
		}

		undoing := told.answers[over-1]
		root := undoing.Roots[0]
		labtest.Contains(t, present.Say(root.Cause.Summary), "rolling back", "about")
		labtest.Contains(t, present.Say(root.Cause.Now), "Wait")
		if killing.Protected(undoing.Session(root.ID)).IsZero() {
			t.Error("it may be killed again")
		}
		timedOut := *undoing.Snapshot
		timedOut.Waits = nil
		calm := present.NewAnswer(&timedOut, options.Limits, undoing.Recent, undoing.Blame)
		labtest.Contains(t, calm.Aftermath(told.fixes[over]).Text, "rollback")
	}, "slow-rollback")
}

func TestARollbackIsNeitherIdleTimeNorTheCause(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		undoing := told.worst()
		id := undoing.Roots[0].ID
		details := present.Text(present.Details(undoing.Graph, id, model.Details{}, 200))
		labtest.Contains(t, details, "Rolling back")
		labtest.Lacks(t, details, "undo for", "idle for", "of it idle")
		labtest.Contains(t, report.Ticket(told.history, &told.pileUps()[0], options.Limits), "- Cause: Has changed 20,000,000 rows")
	}, "slow-rollback")
}

func TestAnErrorIsTracedOnlyToItsOwnWait(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		told := tell(t, one)
		var readings []*model.Snapshot
		for _, a := range told.answers {
			readings = append(readings, a.Snapshot)
		}
		for statement, fits := range map[string]bool{
			lab.Sell: true, "UPDATE shop.stock SET qty = qty - ? WHERE id = ?": true, "update `stock` set qty = 3 where id in (1, 2)": true,
			"UPDATE billing.stock SET qty = qty - 1 WHERE id = 1": false, "UPDATE stock SET qty = qty - 1 WHERE id = 777": false,
		} {
			failure := model.Failure{Code: model.Timeout, At: told.pileUps()[0].End(), Statement: model.SQL(statement)}
			if traced := diagnose.Trace(failure, readings, options.Limits); (traced.Holder != nil) != fits {
				t.Errorf("%s: %s", statement, present.Verdict(&traced))
			}
		}
	}, "timeout")
}
