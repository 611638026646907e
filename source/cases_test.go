package source_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/remedy"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

func TestEveryRemedyIsProved(t *testing.T) {
	for _, r := range remedy.All() {
		proved := slices.ContainsFunc(lab.Cases, func(c lab.Case) bool { return c.Mended != nil && slices.Contains(c.Remedies, r) })
		if reason := lab.Unproved[r]; proved == (reason != "") {
			t.Errorf("it needs either a case or a reason why it has none: %s", r)
		}
	}
}

// Each case must wait or deadlock as reported, be told rightly, and not do so once the advice has been followed.
func TestCases(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		for _, c := range lab.Cases {
			// What samples meet is a matter of luck, so the usual run has those cases on tapes.
			usual := c.On[0] == server.Version && (c.Tool == nil || c.Tool == lab.Dump) && c.Seen != lab.InBlame
			if usual || labtest.Full() && slices.Contains(c.On, server.Version) {
				t.Run(c.Name, func(t *testing.T) { prove(t, server, c) })
			}
		}
	})
}

func prove(t *testing.T, server *lab.Server, c lab.Case) {
	if options := lab.FindCase(c.Name).Options(); options != nil {
		server = labtest.Start(t, server.Version, options...)
	}
	stage := labtest.Stage(t, server)
	stage.Do(c.Schema...)
	if c.Tool != nil {
		colleague := open(t, server.Settings()) // whose connections stay
		look(t, colleague)
		look(t, colleague)
	}
	c.Reported(stage)
	labtest.Check(t, stage.Err)
	told := tell(t, server, c)
	if c.Tool != nil {
		followTheFirstFix(t, stage, c)
	}
	labtest.Check(t, stage.Close())
	text := inWords(told)
	t.Log(text)
	if told.Code != c.Code && (c.Or == "" || told.Code != c.Or) {
		t.Fatalf("it is told as %q", told.Code)
	}
	labtest.Contains(t, text, c.Says...)
	labtest.Lacks(t, text, append(c.Never, "%!")...)
	var parts []string
	for _, r := range slices.Backward(c.Remedies) {
		filledIn, advised := told.ForGood.PartsOf(r)
		if parts = present.SayAll(filledIn); !advised {
			t.Fatalf("it does not advise: %s", r)
		}
	}
	if c.Mended == nil {
		return
	}
	if c.Options != nil {
		server = labtest.Start(t, server.Version, c.Options...)
	}
	stage = labtest.Stage(t, server)
	stage.Do(c.Schema...)
	c.Mended(stage, parts)
}

func tell(t *testing.T, server *lab.Server, c lab.Case) diagnose.Finding {
	settings := server.Settings()
	switch c.Seen {
	case lab.InDeadlock:
		pattern := diagnose.PatternOf(&look(t, open(t, settings)).Snapshot.Deadlocks[0])
		return diagnose.Finding{Code: pattern.Code, Summary: pattern.Story, ForGood: pattern.Fix}
	case lab.InBlame:
		blame := blameWithACause(t, server)
		t.Logf("%d of %d samples met a waiter: %+v", blame.Busy, blame.Samples, blame.Blockers)
		leading, _ := present.LeadingBlocker(blame)
		return leading.Cause()
	case lab.InTreeWithFewGrants:
		var err error
		settings, err = server.Watcher()
		labtest.Check(t, err)
	}
	var told diagnose.Finding
	limits := model.DefaultLimits()
	limits.Transaction = time.Millisecond
	g := eventually(t, open(t, settings), func(g *diagnose.Graph) error {
		if c.Code == "long-transaction" {
			g = diagnose.Analyze(g.Snapshot, limits)
		}
		if len(g.Roots) == 0 {
			return errors.New("nobody waits")
		}
		told = g.Roots[0].Cause
		if at := slices.IndexFunc(g.Roots[0].Findings, func(f diagnose.Finding) bool { return f.Code == c.Code }); at >= 0 && c.Also {
			told = g.Roots[0].Findings[at]
		}
		if told.Code != c.Code || c.Tool != nil && g.Snapshot.Waits[0].Age.About() < 1 {
			return fmt.Errorf("it is told as %+v", g.Roots[0].Findings)
		}
		return nil
	})
	if !c.Also && c.Code != "" && !g.Roots[0].Inferred() {
		blameAgrees(t, g, told)
	}
	return told
}

// blameWithACause watches until the samples show a cause, right or wrong. On a crowded machine, clients seldom run at the same time.
func blameWithACause(t *testing.T, server *lab.Server) (blame timeline.Blame) {
	const fewestBusy = 15
	watchUntil(t, server, func(memory *recording.Memory) bool {
		s, err := study.Of(t.Context(), memory, study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords})
		labtest.Check(t, err)
		blame = s.Blame
		leading, _ := present.LeadingBlocker(blame)
		return blame.Busy >= fewestBusy && leading.Cause().Code != diagnose.UnknownCause
	})
	return blame
}

func followTheFirstFix(t *testing.T, stage *lab.Stage, c lab.Case) {
	live := open(t, stage.Settings())
	lab.RefreshTrx()
	answer := present.NewAnswer(look(t, live).Snapshot, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{})
	if len(answer.Fixes) == 0 {
		t.Fatalf("there is no fix:\n%s", dump(answer.Graph))
	}
	fix := answer.Fixes[0]
	summary := present.FixSummary(answer.Graph, fix, "")
	t.Log(present.Blocked(answer.Graph), "/", summary)
	if !strings.Contains(summary, c.Fix) {
		t.Errorf("the first fix is not %q, of the waits %+v", c.Fix, answer.Snapshot.Waits)
	}
	for _, root := range answer.Roots {
		if s := answer.Session(root.ID); s.DB == link.OwnSchema || s.Program == "locktop" || root.Cycle != nil {
			t.Errorf("locktop blames one of its own, or sees a cycle: %+v", root)
		}
	}
	if stage.IsMySQL8() && len(answer.Roots) > 1 {
		t.Errorf("the server lists the holder, but there are others:\n%s", dump(answer.Graph))
	}
	mode := cmp.Or(fix.KillMode(), model.KillConnection)
	if strings.HasPrefix(summary, "Wait for the backup") {
		stage.LetToolsFinish()
	} else if outcome, detail := killOne(t, live, answer.Target(fix.Targets[0]), mode); outcome == model.Refused {
		t.Fatalf("it is refused: %s", detail)
	}
	seconds := 2
	if labtest.Full() {
		seconds = 10
	}
	stage.Holds(seconds)
}

func blameAgrees(t *testing.T, g *diagnose.Graph, told diagnose.Finding) {
	var tally timeline.Tally
	tally.Add([]model.Sample{diagnose.SampleOf(g.Snapshot, 1)}, nil)
	blocker := tally.Blame(0).Blockers[0]
	if cause := blocker.Cause(); cause.Code != told.Code {
		t.Errorf("the blame gives %+v", cause)
	}
}
