package source_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/doctor"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source"
)

func TestTheLongHistory(t *testing.T) {
	labtest.Each(t, labtest.Families(), []string{"--performance-schema=ON"}, func(t *testing.T, server *lab.Server) {
		settings, err := server.Watcher()
		labtest.Check(t, err)
		labtest.Check(t, server.Exec("UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name LIKE 'events_statements%' AND name NOT LIKE '%long'"))
		for name, test := range map[string]func(*testing.T, *lab.Stage, source.Live){
			"first sight":        testAHoldersStartIsFoundAtFirstSight,
			"read in time":       testATransactionIsReadBeforeTheRingLosesIt,
			"a hole":             testAHoleJoinsNoTwoTransactions,
			"both parties gone":  testStepsOutliveBothConnections,
			"the advice follows": testTheOfferedUpdateMendsIt,
		} {
			t.Run(name, func(t *testing.T) {
				labtest.Check(t, server.KeepLongHistory(true))
				defer func() { labtest.Check(t, server.KeepLongHistory(false)) }()
				test(t, labtest.Stage(t, server), open(t, settings))
			})
		}
	})
}

func details(g *diagnose.Graph, id string) string {
	return present.Text(present.Details(g, id, model.Details{}, 200))
}

func testAHoldersStartIsFoundAtFirstSight(t *testing.T, stage *lab.Stage, live source.Live) {
	s := stage.Connect("app", "BEGIN", "UPDATE /* Shop\\Cart::begin 10.0.0.7 */ payments SET amount = 1 WHERE id = 1", wideRead(1))
	s.Run("UPDATE orders SET status = 'paid' WHERE id = 10 /*file='views.py%3A48'*/")
	chatter(s)
	stage.Age(s.ID, 2)
	g, hold := holdOf(t, stage, live, s)
	if !hold.Cut || !strings.HasPrefix(wideRead(1), strings.TrimSuffix(string(hold.Statement), "...")) {
		t.Fatalf("%+v", hold)
	}
	port := stage.Count("SELECT SUBSTRING_INDEX(host, ':', -1) FROM information_schema.processlist WHERE id = " + s.ID)
	labtest.Contains(t, details(g, s.ID), `between Shop\Cart::begin and views.py:48`, "Wrote to    shop.orders, shop.payments\n", "Last at     views.py:48",
		fmt.Sprintf("ss -tnp 'sport = :%d'", port), "dlv attach")
}

func testATransactionIsReadBeforeTheRingLosesIt(t *testing.T, stage *lab.Stage, live source.Live) {
	s := stage.Connect("app", "BEGIN", lab.Sell)
	eventually(t, live, func(g *diagnose.Graph) error {
		if seen := g.Session(s.ID); seen == nil || len(seen.Earlier) == 0 {
			chatter(s) // so that it is never idle for long, and the short history never has its start
			return errors.New("it has not been read")
		}
		return nil
	})
	stage.Do("TRUNCATE performance_schema.events_statements_history_long")
	if _, hold := holdOf(t, stage, live, s); hold.Statement != lab.Sell {
		t.Errorf("%+v", hold)
	}
}

func testAHoleJoinsNoTwoTransactions(t *testing.T, stage *lab.Stage, live source.Live) {
	// The server files a statement after it has answered, so only the next one shows that it has been filed.
	s := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = 7 WHERE id = 1", "DO 0")
	labtest.Check(t, stage.KeepLongHistory(false))
	s.Run("COMMIT", "BEGIN", lab.Sell, "DO 0")
	labtest.Check(t, stage.KeepLongHistory(true))
	chatter(s)
	if g, hold := holdOf(t, stage, live, s); hold.Statement != "" || strings.Contains(details(g, s.ID), "qty = 7") {
		t.Errorf("%+v\n%s", hold, details(g, s.ID))
	}
}

func testStepsOutliveBothConnections(t *testing.T, stage *lab.Stage, live source.Live) {
	const first, second = "UPDATE stock SET qty = 1 WHERE id = 1", "UPDATE stock SET qty = 2 WHERE id = 2"
	a, b := stage.Connect("app", "BEGIN", first), stage.Connect("app", "BEGIN", second)
	chatter(a)
	chatter(b)
	a.Block(second)
	b.Collide(first)
	a.Leave()
	b.Leave()
	deadlocks := look(t, live).Snapshot.Deadlocks
	d := deadlocks[len(deadlocks)-1]
	if d.StepsKnown() != model.Whole || len(d.Steps) != 2*14 || d.Steps[0].Statement != first || d.Steps[0].Connection != a.ID || d.Steps[0].Took == nil {
		t.Error(present.Text(present.Deadlock(&d, 160)))
	}
}

func testTheOfferedUpdateMendsIt(t *testing.T, stage *lab.Stage, live source.Live) {
	labtest.Check(t, stage.KeepLongHistory(false))
	hang := func() (*lab.Session, *diagnose.Graph, model.Hold) {
		s := stage.Connect("app", "BEGIN", lab.Sell)
		chatter(s)
		g, hold := holdOf(t, stage, live, s)
		return s, g, hold
	}
	s, g, hold := hang()
	checks, err := live.Doctor(t.Context())
	labtest.Check(t, err)
	fix := present.Say(checks[slices.IndexFunc(checks, func(c doctor.Check) bool { return c.Name == "long-history" })].Fix)
	update, _, _ := strings.Cut(fix, "\n")
	labtest.Contains(t, fix, "'NO' in place of 'YES'", "at this server's average rate")
	if labtest.Contains(t, details(g, s.ID), update); hold.Statement != "" {
		t.Errorf("%+v", hold)
	}
	stage.Do(update)
	s.Run("COMMIT")
	if s, g, hold = hang(); hold.Statement != lab.Sell || strings.Contains(details(g, s.ID), update) {
		t.Error(details(g, s.ID))
	}
}

func TestAWaiterThatScansGetsItsIndex(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		inserter := stage.Connect("app", "BEGIN", "INSERT INTO payments (order_id, amount) VALUES (30, 5)")
		const byOrder = "UPDATE payments SET amount = 0 WHERE order_id = 10"
		waiter := stage.Connect("batch").Block(byOrder)
		g := blocking(t, open(t, server.Settings()), inserter)
		at := slices.IndexFunc(g.Roots[0].Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.WaiterScan })
		if at < 0 {
			t.Fatal(details(g, inserter.ID))
		}
		_, index, _ := strings.Cut(present.Advice(g.Roots[0].Findings[at].ForGood), ": ")
		inserter.Run("ROLLBACK")
		labtest.Check(t, waiter.Result())
		stage.Do(index, "INSERT INTO shop.payments (order_id, amount) SELECT n + 100, 1 FROM "+lab.Numbers(2))
		inserter.Run("BEGIN", "INSERT INTO payments (order_id, amount) VALUES (30, 5)")
		waiter.Run(byOrder)
	})
}
