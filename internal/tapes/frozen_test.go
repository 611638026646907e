package tapes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"locktop/internal/lab/frozen"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/tape"
	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

var loaded = sync.OnceValues(func() (all map[string][]*tape.Tape, err error) {
	all = map[string][]*tape.Tape{}
	for _, server := range servers {
		var tapes []*tape.Tape
		if err := tape.Load(tapesOf(server), &tapes); err != nil {
			return nil, err
		}
		all[server] = tapes
	}
	return all, nil
})

// each runs a subtest for the tapes of those names, or for all.
func each(t *testing.T, test func(*testing.T, string, *tape.Tape), names ...string) {
	all, err := loaded()
	labtest.Check(t, err)
	ran := false
	for _, server := range servers {
		for _, one := range all[server] {
			if len(names) == 0 || strings.Contains(" "+strings.Join(names, " ")+" ", " "+one.Name+" ") {
				ran = true
				t.Run(server+"/"+one.Name, func(t *testing.T) { test(t, server, one) })
			}
		}
	}
	if !ran {
		t.Fatalf("there is no tape of %v", names)
	}
}

// telling is all that locktop says of a tape.
type telling struct {
	tape.Played
	// answers has the screen's for each poll.
	answers []*present.Answer
	fixes   []timeline.Verdict
	study   *study.Study
	history study.History
}

var options = study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords}

var tellings = map[*tape.Tape]telling{}

// tell plays each tape only once.
func tell(t *testing.T, one *tape.Tape) telling {
	t.Helper()
	if _, played := tellings[one]; !played {
		tellings[one] = play(t, one)
	}
	return tellings[one]
}

func play(t *testing.T, one *tape.Tape) (told telling) {
	t.Helper()
	var err error
	synctest.Test(t, func(t *testing.T) { told.Played, err = tape.Play(t.Context(), one) })
	labtest.Check(t, err)
	watch, marks := study.NewWatch(told.Memory, options.Limits), told.Memory.Marks()
	for i := range marks {
		now, err := watch.At(marks[:i+1], study.Span{Blame: time.Minute})
		labtest.Check(t, err)
		told.answers = append(told.answers, present.NewAnswer(now.Snapshot, options.Limits, now.Recent, now.Blame))
		fix, err := watch.LastFix(t.Context(), now.Snapshot.TakenAt)
		labtest.Check(t, err)
		told.fixes = append(told.fixes, fix)
	}
	told.study, err = study.Of(t.Context(), told.Memory, options)
	labtest.Check(t, err)
	told.history, err = watch.History(t.Context(), options)
	labtest.Check(t, err)
	return told
}

// worst is the last answer with the most waiters.
func (told telling) worst() (worst *present.Answer) {
	for _, a := range told.answers {
		if worst == nil || len(a.Snapshot.Waits) >= len(worst.Snapshot.Waits) {
			worst = a
		}
	}
	return worst
}

func (told telling) String() string {
	const width = 120
	var out strings.Builder
	journal, worst := told.Memory.Journal(), told.worst()
	for i, a := range told.answers {
		at := a.Snapshot.TakenAt.Sub(told.answers[0].Snapshot.TakenAt).Seconds()
		fmt.Fprintf(&out, "%5.1f %s | %s | %s\n", at, a.Headline().Text, a.Advice("K"), a.Aftermath(told.fixes[i]).Text)
	}
	_, check := report.Check(worst)
	out.WriteString(report.Text(worst, width) + check + "\n" + string(report.SnapshotJSON(worst)))
	for _, details := range journal.Details {
		out.WriteString(present.Text(present.Details(worst.Graph, details.Session, details, width)))
	}
	for _, plan := range journal.Plans {
		out.WriteString(present.Text(present.Plan(plan, width)))
	}
	for _, holders := range told.Holders {
		out.WriteString(report.Holders(holders, width) + string(report.HoldersJSON(holders)))
	}
	fmt.Fprintln(&out, told.Refusals)
	for _, kill := range journal.Kills {
		fmt.Fprintln(&out, "kill", kill.Target.Session.ID, kill.Mode, kill.Outcome, present.Say(kill.Detail))
	}
	out.WriteString(report.Profile(told.study, width) + string(report.ProfileJSON(told.study)))
	out.WriteString(report.Incidents(told.history, false, 0, 0) + string(report.IncidentsJSON(told.history)))
	for i := range told.history.Incidents {
		ticket, _, _ := strings.Cut(report.Ticket(told.history, &told.history.Incidents[i], options.Limits), "<details>")
		out.WriteString(ticket)
	}
	return out.String()
}

func frozenOf(server string) string { return filepath.Join("testdata", server+".frozen.json.zst") }

func TestTheTapesReadAsTheyDid(t *testing.T) {
	said := map[string]frozen.Texts{}
	for _, server := range servers {
		said[server] = frozen.Thaw(t, frozenOf(server))
	}
	each(t, func(t *testing.T, server string, one *tape.Tape) {
		told := tell(t, one)
		if len(told.Missing) > 0 {
			t.Fatalf("locktop now sends %.300s; if that is meant, run go test ./internal/tapes -run Capture -capture", told.Missing[0])
		}
		said[server].Compare(t, one.Name, told.String())
	})
}

func TestTheTapesShowTheTruth(t *testing.T) {
	each(t, func(t *testing.T, _ string, one *tape.Tape) {
		truth, g := one.Truth, tell(t, one).worst().Graph
		if len(g.Candidates) > 0 { // of which nothing more is said
			truth.Codes = nil
		}
		if truth.Kind != "" {
			labtest.Check(t, truth.Compare(g, false))
		}
	})
}
