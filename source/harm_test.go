package source_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/monitor"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// watchAnswers runs a monitor, and gives each reading's answer to see until that returns false.
func watchAnswers(t *testing.T, live source.Live, see func(*present.Answer) bool) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	memory, done := &recording.Memory{}, false
	monitor.New(live, monitor.Options{Interval: time.Second, Memory: memory}).Run(ctx, func(status source.Status) {
		labtest.Check(t, status.Err)
		marks := memory.Marks()
		latest, err := memory.Reading(marks[len(marks)-1].Seq)
		labtest.Check(t, err)
		if done = !see(present.NewAnswer(latest, model.DefaultLimits(), timeline.Contend(timeline.Lately(marks)), timeline.Blame{})); done {
			stop()
		}
	})
	if !done {
		t.Fatal("the awaited answer never came")
	}
}

func masked(g *diagnose.Graph) *diagnose.Graph {
	return diagnose.Analyze(redact.Apply(redact.Values, g.Snapshot), model.DefaultLimits())
}

func blocking(t *testing.T, live source.Source, s *lab.Session) *diagnose.Graph {
	t.Helper()
	return eventually(t, live, func(g *diagnose.Graph) error {
		if len(g.Waiters(s.ID)) == 0 {
			return errors.New(s.ID + " blocks nobody")
		}
		return nil
	})
}

func killAll(t *testing.T, live source.Live, g *diagnose.Graph, ids []string) (kills []model.Kill, rechecks int) {
	targets := make([]model.Target, len(ids))
	for i, id := range ids {
		targets[i] = g.Target(id)
	}
	for ; len(kills) < len(targets); rechecks++ {
		kills = append(kills, live.KillSome(t.Context(), targets[len(kills):], model.KillConnection)...)
	}
	return kills, rechecks
}

func TestNoKillReachesAnInnocent(t *testing.T) {
	labtest.Each(t, labtest.Families(), lab.Roomy, func(t *testing.T, server *lab.Server) {
		settings, err := server.Watcher()
		labtest.Check(t, err)
		for name, test := range map[string]func(*testing.T, *lab.Stage, source.Live){
			"guesses":                  testGuessesAreNoGroup,
			"a masked name":            testAMaskedNameMatchesNoOther,
			"the same lock again":      testOtherWorkUnderTheSameLock,
			"a busy holder":            testABusyHolderCanBeKilled,
			"a group's total rollback": testAGroupsTotalRollback,
			"a group of 300":           testAGroupOf300,
			"a backlog":                testABacklogDrains,
			"a slow queue":             testASlowQueueIsChronic,
			"long turns":               testLongTurnsAreNoStall,
			"waiters that time out":    testWaitersThatTimeOut,
			"a lock that goes round":   testALockThatGoesRound,
		} {
			t.Run(name, func(t *testing.T) { test(t, labtest.Stage(t, server), open(t, settings)) })
		}
	})
}

func testGuessesAreNoGroup(t *testing.T, stage *lab.Stage, live source.Live) {
	truth := stage.LockedBesideAPool()
	g := awaitTruth(t, live, truth)
	a := present.NewAnswer(g.Snapshot, model.DefaultLimits(), timeline.Contention{Seconds: 1}, timeline.Blame{})
	a.Condition = timeline.Blocked
	offered, _ := a.Offer()
	if rows := present.Tree(g, present.View{}).Items; len(g.Groups) > 0 || len(rows) != 2 || !slices.Equal(offered, truth.Roots) {
		t.Errorf("groups %v, %d rows, and K asks about %v, not %v", g.Groups, len(rows), offered, truth.Roots)
	}
	if stage.Version == lab.MariaDB && len(g.Roots) < 13 {
		t.Errorf("only %d candidates", len(g.Roots))
	}
	labtest.Lacks(t, a.Headline().Text, "transaction")
	labtest.Contains(t, a.Advice("K"), " "+truth.Roots[0])
}

func testAMaskedNameMatchesNoOther(t *testing.T, stage *lab.Stage, live source.Live) {
	holder := stage.Connect("batch", "DO GET_LOCK('a', 0)")
	stage.Connect("app").Block("DO GET_LOCK('a', 3600)")
	target := masked(blocking(t, live, holder)).Target(holder.ID)
	holder.Run("DO RELEASE_LOCK('a')", "DO GET_LOCK('b', 0)")
	stage.Connect("app").Block("DO GET_LOCK('b', 3600)")
	kill(t, live, target, model.KillConnection, model.Refused, "released the lock that was shown")
	kill(t, live, masked(blocking(t, live, holder)).Target(holder.ID), model.KillConnection, model.Gone, "")
}

func testOtherWorkUnderTheSameLock(t *testing.T, stage *lab.Stage, live source.Live) {
	const read = "SELECT qty FROM stock WHERE id = 1"
	holder := stage.Connect("batch", "LOCK TABLES stock WRITE")
	reader := stage.Connect("app").Block(read)
	target := blocking(t, live, holder).Target(holder.ID)
	holder.Run("UNLOCK TABLES")
	labtest.Check(t, reader.Result())
	holder.Run("LOCK TABLES stock WRITE", lab.Sell)
	reader.Block(read)
	kill(t, live, target, model.KillConnection, model.Refused, "other work")
	alive(t, stage, holder)
}

func testABusyHolderCanBeKilled(t *testing.T, stage *lab.Stage, live source.Live) {
	holder := stage.Connect("batch", "DO GET_LOCK('a', 0)")
	waiter := stage.Connect("app").Block("DO GET_LOCK('a', 3600)")
	stage.Age(waiter.ID, 3) // so that it has clearly been at work since the wait began
	holder.Run("DO 1")
	target := blocking(t, live, holder).Target(holder.ID)
	holder.Run("DO 2")
	kill(t, live, target, model.KillConnection, model.Gone, "")
}

func testAGroupsTotalRollback(t *testing.T, stage *lab.Stage, live source.Live) {
	var holders []*lab.Session
	var ids []string
	for i := range 10 {
		holders = append(holders, stage.Connect("app", "BEGIN", fmt.Sprintf("UPDATE stock SET qty = 0 WHERE id = %d", i+1)))
		ids = append(ids, holders[i].ID)
	}
	stage.Crowd(10, "app", func(i int) string { return fmt.Sprintf("DELETE FROM stock WHERE id = %d", i+1) })
	// Waking up alone would spare them.
	stage.Until("the waits to age", func() bool { return stage.Connections("info LIKE 'DELETE%' AND time >= 3") == len(holders) })
	for _, holder := range holders {
		holder.Run("DO 1")
	}
	g := blocking(t, live, holders[9])
	for i, holder := range holders {
		holder.Run(fmt.Sprintf("INSERT INTO stock SELECT n + %d, 0 FROM %s WHERE n < 2000", (i+1)*10_000, lab.Numbers(4)))
	}
	kills, _ := killAll(t, live, g, ids)
	for _, k := range kills {
		if k.Outcome != model.Refused || !strings.Contains(present.Say(k.Detail), "together they have now changed 20,010 rows") {
			t.Fatalf("%v: %v", k.Outcome, k.Detail)
		}
	}
}

func testAGroupOf300(t *testing.T, stage *lab.Stage, live source.Live) {
	spared := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = qty - 1 WHERE id = 900")
	stage.Connect("app").Block("DELETE FROM stock WHERE id = 900")
	ids := stage.LeakingPool(299, 299).Roots
	ids = append(ids, spared.ID)
	g := eventually(t, live, func(g *diagnose.Graph) error {
		if len(g.Groups) != 1 || len(g.Groups[0].Roots) != 300 {
			return fmt.Errorf("%d groups among %d roots", len(g.Groups), len(g.Roots))
		}
		return nil
	})
	spared.Run("COMMIT", "BEGIN", "UPDATE stock SET qty = 1 WHERE id = 901")
	kills, rechecks := killAll(t, live, g, ids)
	stage.Until("the group to go", func() bool { return stage.Connections("id IN ("+strings.Join(ids, ",")+")") == 1 })
	alive(t, stage, spared)
	if kills[299].Outcome != model.Refused || rechecks < 3 || rechecks > 60 {
		t.Errorf("the one that had moved on: %s; %d rechecks", kills[299].Outcome, rechecks)
	}
}

func advisesNoKill(t *testing.T, a *present.Answer) {
	t.Helper()
	offered, _ := a.Offer()
	if offered != nil || slices.ContainsFunc(a.Fixes, func(fix diagnose.Fix) bool { return fix.KillMode() != "" }) {
		t.Errorf("a kill is advised: %s. %s", a.Headline().Text, a.Advice("K"))
	}
}

func testABacklogDrains(t *testing.T, stage *lab.Stage, live source.Live) {
	root := stage.Backlog(100, 150*time.Millisecond).Roots[0]
	var kills []model.Kill
	draining := 0
	watchAnswers(t, live, func(a *present.Answer) bool {
		switch offered, mode := a.Offer(); {
		case kills != nil:
			advisesNoKill(t, a)
		case a.Snapshot.Stuck() && slices.Equal(offered, []string{root}):
			kills = live.KillSome(t.Context(), []model.Target{a.Target(root)}, mode)
		}
		if a.Condition == timeline.Draining {
			draining++
		}
		return draining < 2
	})
	// One who opens locktop now has seen no handover yet.
	watchAnswers(t, live, func(a *present.Answer) bool {
		advisesNoKill(t, a)
		return a.Condition != timeline.Draining
	})
}

func testASlowQueueIsChronic(t *testing.T, stage *lab.Stage, live source.Live) {
	stage.SlowQueue(25, 150*time.Millisecond)
	stage.Until("a wait as long as a pile-up's", func() bool { return stage.Connections("user = 'app' AND command <> 'Sleep' AND time >= 3") > 0 })
	chronic := 0
	watchAnswers(t, live, func(a *present.Answer) bool {
		advisesNoKill(t, a)
		if a.Condition == timeline.Chronic {
			chronic++
		}
		return chronic < 2
	})
}

func testLongTurnsAreNoStall(t *testing.T, stage *lab.Stage, live source.Live) {
	stage.SlowQueue(6, 1300*time.Millisecond)
	time.Sleep(800 * time.Millisecond) // so that the first look comes late in a turn
	watchAnswers(t, live, func(a *present.Answer) bool {
		advisesNoKill(t, a)
		return a.Condition != timeline.Chronic
	})
}

func testWaitersThatTimeOut(t *testing.T, stage *lab.Stage, live source.Live) {
	holder := stage.Connect("batch", "BEGIN", lab.Sell)
	daemon := stage.Connect("batch", "DO GET_LOCK('job', 0)")
	stage.Retrying(3, lab.Sell)
	stage.Retrying(2, "DO GET_LOCK('job', 1)")
	var target model.Target
	stuck := 0
	watchAnswers(t, live, func(a *present.Answer) bool {
		daemon.Run("DO 1")
		bothStand := len(a.Roots) == 2 && a.Motion(holder.ID) == model.Standing && a.Motion(daemon.ID) == model.Standing
		if !bothStand {
			return true
		}
		if offered, _ := a.Offer(); a.Condition != timeline.Blocked || offered == nil {
			t.Errorf("%s. %s", a.Headline().Text, a.Advice("K"))
		}
		if stuck++; stuck == 1 {
			target = a.Target(daemon.ID)
		}
		return stuck < 3
	})
	if stage.Version != lab.MariaDB { // which cannot show that the daemon has kept its lock
		kill(t, live, target, model.KillConnection, model.Gone, "")
	}
}

// Write locks go before a reader that has waited longer, so that one stays while the lock changes hands.
func testALockThatGoesRound(t *testing.T, stage *lab.Stage, live source.Live) {
	if stage.Version == lab.MariaDB {
		t.Skip("a default MariaDB cannot show it")
	}
	const lock = "LOCK TABLES stock WRITE"
	holder := stage.Connect("batch", lock)
	waiter := stage.Connect("app").Block("SELECT qty FROM stock WHERE id = 1")
	stage.Age(waiter.ID, 3) // so that the holder has clearly been at work since
	holder.Run(lab.Sell)
	target := blocking(t, live, holder).Target(holder.ID)
	other := stage.Connect("batch").Block(lock)
	holder.Run("UNLOCK TABLES")
	labtest.Check(t, other.Result())
	holder.Block(lock)
	other.Run("UNLOCK TABLES")
	labtest.Check(t, holder.Result())
	kill(t, live, target, model.KillConnection, model.Refused, "taken it again")
}
