package source_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source"
)

// wideRead is longer than the servers keep of a statement, and differs from another only past that.
func wideRead(id int) string {
	return fmt.Sprintf("SELECT %sid FROM stock WHERE id = %d FOR UPDATE /*file='views.py%%3A%d'*/", strings.Repeat("stock.qty, ", 120), id, 40+id)
}

func TestWhatATransactionWasSeenToDo(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		settings, err := server.Watcher()
		labtest.Check(t, err)
		for name, test := range map[string]func(*testing.T, *lab.Stage, source.Live){
			"a holder that waited":     testAHolderThatWaited,
			"a wait that timed out":    testAWaitThatTimedOutTookNothing,
			"a wait that was killed":   testAWaitThatWasKilledTookNothing,
			"a row that vanished":      testAWaitForARowThatVanished,
			"a wait for another row":   testAWaitForAnotherRowIsPartOfTheHold,
			"the next transaction":     testTheNextTransactionInheritsNothing,
			"a victim that has gone":   testStepsOutliveTheVictim,
			"stored code and cascades": testStoredCode,
		} {
			t.Run(name, func(t *testing.T) { test(t, labtest.Stage(t, server), open(t, settings)) })
		}
	})
}

// chatter pushes everything out of a connection's history.
func chatter(s *lab.Session) {
	for range 12 {
		s.Run("DO 1")
	}
}

// seenWaiting lets a connection wait in a statement behind a holder, until a reading has seen that.
func seenWaiting(t *testing.T, stage *lab.Stage, live source.Live, s *lab.Session, statement string) (holder *lab.Session) {
	holder = stage.Connect("batch", "BEGIN", lab.Sell)
	s.Block(statement)
	blocking(t, live, holder)
	return holder
}

// seenBeforeItTimesOut sends a statement until a reading shows its wait. On a slow machine, it can time out between two.
func seenBeforeItTimesOut(t *testing.T, live source.Source, s *lab.Session, statement string) {
	t.Helper()
	eventually(t, live, func(g *diagnose.Graph) error {
		if g.Wait(s.ID) != nil && s.Waiting() {
			return nil
		}
		if !s.Waiting() {
			s.Start(statement)
		}
		return errors.New("nobody waits")
	})
}

func holdOf(t *testing.T, stage *lab.Stage, live source.Live, s *lab.Session) (*diagnose.Graph, model.Hold) {
	stage.Connect("app").Block(lab.Sell)
	g := blocking(t, live, s)
	return g, g.Locking(s.ID)
}

func testAHolderThatWaited(t *testing.T, stage *lab.Stage, live source.Live) {
	s := stage.Connect("app", "BEGIN", wideRead(2))
	first := seenWaiting(t, stage, live, s, wideRead(1))
	stage.Age(s.ID, 1) // so that its wait cannot pass for its hold
	beforeGrant := time.Now()
	first.Run("COMMIT")
	labtest.Check(t, s.Result())
	chatter(s)
	s.Run("UPDATE stock SET qty = 0 WHERE id = 1 /*file='views.py%3A48'*/")
	time.Sleep(100 * time.Millisecond) // the pause that must be measured; a longer one passes too
	g, hold := holdOf(t, stage, live, s)
	if string(hold.Statement) != wideRead(1) || hold.Inferred() || hold.Cut {
		t.Fatalf("%+v", hold)
	}
	if most := time.Since(beforeGrant).Seconds(); hold.Held.About() < 0.1 || hold.Held.About() > most {
		t.Errorf("held for %.3f s, though it was granted at most %.3f s ago", hold.Held.About(), most)
	}
	wantAfter := "views.py:48"
	if stage.Version == lab.MariaDB { // which shows no statement that has ended
		wantAfter = ""
	}
	if after := present.TagsOf(hold.Pause.After).File(); after != wantAfter || hold.Pause.Seconds < 0.1 {
		t.Errorf("the pause: %+v", hold.Pause)
	}
	labtest.Contains(t, present.Text(present.Details(g, s.ID, model.Details{}, 80)), "views.py:41", "takes the lock", "statements not seen", "idle for")
}

func testAWaitThatTimedOutTookNothing(t *testing.T, stage *lab.Stage, live source.Live) {
	s := stage.Connect("app", "SET innodb_lock_wait_timeout = 2", "BEGIN", "UPDATE stock SET qty = 0 WHERE id = 2")
	first := stage.Connect("batch", "BEGIN", lab.Sell)
	seenBeforeItTimesOut(t, live, s, wideRead(1))
	if s.Result() == nil {
		t.Fatal("it did not time out")
	}
	first.Run("COMMIT")
	s.Run("DELETE FROM stock WHERE id = 1")
	chatter(s)
	if _, hold := holdOf(t, stage, live, s); hold.Statement != "" && !hold.Inferred() {
		t.Errorf("%+v", hold)
	}
}

func testAWaitThatWasKilledTookNothing(t *testing.T, stage *lab.Stage, live source.Live) {
	s := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = 0 WHERE id = 2")
	first := seenWaiting(t, stage, live, s, wideRead(1))
	stage.Do("KILL QUERY " + s.ID)
	if s.Result() == nil {
		t.Fatal("it was not interrupted")
	}
	first.Run("COMMIT")
	s.Run("DELETE FROM stock WHERE id = 1")
	chatter(s)
	if _, hold := holdOf(t, stage, live, s); hold.Statement != "" && !hold.Inferred() {
		t.Errorf("%+v", hold)
	}
}

func testAWaitForARowThatVanished(t *testing.T, stage *lab.Stage, live source.Live) {
	const insert = "INSERT INTO stock VALUES (5000, 1)"
	first := stage.Connect("batch", "BEGIN", insert)
	s := stage.Connect("app", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN").Block("SELECT qty FROM stock WHERE id = 5000 FOR UPDATE")
	blocking(t, live, first)
	first.Run("ROLLBACK")
	labtest.Check(t, s.Result())
	eventually(t, live, func(*diagnose.Graph) error { return nil })
	s.Run(insert)
	stage.Connect("app").Block("DELETE FROM stock WHERE id = 5000")
	hold := blocking(t, live, s).Locking(s.ID)
	if hold.Statement != insert && (!hold.Inferred() || stage.Version != lab.MariaDB) {
		t.Errorf("%+v", hold)
	}
}

func testAWaitForAnotherRowIsPartOfTheHold(t *testing.T, stage *lab.Stage, live source.Live) {
	first := stage.Connect("batch", "BEGIN", "UPDATE stock SET qty = 0 WHERE id = 2")
	s := stage.Connect("app", "BEGIN").Block("UPDATE stock SET qty = 1 WHERE id IN (1, 2)")
	granted := time.Now()
	stage.Age(s.ID, 2)
	first.Run("COMMIT")
	labtest.Check(t, s.Result())
	least := time.Since(granted).Seconds()
	if _, hold := holdOf(t, stage, live, s); hold.Held.Most() < least {
		t.Errorf("held for over %.1f s: %+v", least, hold)
	}
}

func testTheNextTransactionInheritsNothing(t *testing.T, stage *lab.Stage, live source.Live) {
	s := stage.Connect("app", "BEGIN")
	seenWaiting(t, stage, live, s, wideRead(1)).Run("COMMIT")
	labtest.Check(t, s.Result())
	s.Run("COMMIT", "BEGIN", "DELETE FROM stock WHERE id = 1")
	chatter(s)
	if _, hold := holdOf(t, stage, live, s); hold.Statement != "" || present.DoubtOf(hold) == "" {
		t.Errorf("%+v", hold)
	}
}

func testStepsOutliveTheVictim(t *testing.T, stage *lab.Stage, live source.Live) {
	second := wideRead(2)
	victim := stage.Connect("app", "BEGIN")
	seenWaiting(t, stage, live, victim, wideRead(1)).Run("COMMIT")
	labtest.Check(t, victim.Result())
	survivor := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = 0 WHERE id BETWEEN 2 AND 50").Block(lab.Sell)
	blocking(t, live, victim)
	if victim.Start(second).Result() == nil {
		t.Fatal("the other was the victim")
	}
	victim.Leave()
	labtest.Check(t, survivor.Result())
	d := look(t, live).Snapshot.Deadlocks[0]
	steps := slices.DeleteFunc(slices.Clone(d.Steps), func(step model.Step) bool { return step.Connection != victim.ID })
	if len(steps) != 2 || string(steps[0].Statement) != wideRead(1) || len(steps[0].Took) != 1 || !strings.HasPrefix(second, strings.TrimSuffix(string(steps[1].Statement), "...")) || !steps[1].Waits {
		t.Fatalf("%v: %+v", d.NoSteps, d.Steps)
	}
	labtest.Contains(t, present.Text(present.Deadlock(&d, 80)), "at views.py:41")
}

func testStoredCode(t *testing.T, stage *lab.Stage, live source.Live) {
	if stage.Version == lab.MariaDB {
		t.Skip("it keeps no statement of a holder that has not waited")
	}
	const sell = "UPDATE shop.stock SET qty = qty - 1 WHERE id = "
	stage.Do("CREATE TABLE shop.sale (item INT)", "CREATE TRIGGER shop.sale_ai AFTER INSERT ON shop.sale FOR EACH ROW "+sell+"NEW.item",
		"CREATE FUNCTION shop.take(i INT) RETURNS INT DETERMINISTIC BEGIN "+sell+"i; RETURN 1; END",
		"CREATE PROCEDURE shop.sell(i INT) INSERT INTO shop.sale VALUES (i)",
		"CREATE TABLE shop.line (id INT PRIMARY KEY, order_id INT, CONSTRAINT of_order FOREIGN KEY (order_id) REFERENCES shop.orders (id) ON DELETE CASCADE)",
		"CREATE TABLE shop.gift (id INT PRIMARY KEY, a INT, b INT, CONSTRAINT by_a FOREIGN KEY (a) REFERENCES shop.payments (id) ON DELETE CASCADE,"+
			" CONSTRAINT by_b FOREIGN KEY (b) REFERENCES shop.payments (id) ON DELETE SET NULL)",
		"INSERT INTO shop.line VALUES (1, 10)", "INSERT INTO shop.gift VALUES (1, 1, 2)")
	for _, c := range []struct{ statement, wanted, via string }{
		{"INSERT INTO sale VALUES (1)", sell + "1", "trigger shop.sale_ai"},
		{"SELECT take(2)", sell + "2", "function shop.take"},
		{"CALL sell(3) /*file='a.py%3A1'*/", sell + "3", "procedure shop.sell → trigger shop.sale_ai"},
		{"DELETE FROM orders WHERE id = 10", "DELETE FROM line WHERE id = 1", "cascade shop.of_order"},
		{"DELETE FROM payments WHERE id = 2", "DELETE FROM gift WHERE id = 1", "cascade shop.by_a or another"},
	} {
		s := stage.Connect("app", "BEGIN", c.statement)
		stage.Connect("app").Block(c.wanted)
		if hold := blocking(t, live, s).Locking(s.ID); string(hold.Statement) != c.statement || present.Via(hold.Via) != c.via {
			t.Errorf("%s: %+v via %s", c.statement, hold, present.Via(hold.Via))
		}
	}
	// A trigger that was seen to wait is still under its client's statement when the history has lost both.
	s, first := stage.Connect("app", "BEGIN"), stage.Connect("batch", "BEGIN", sell+"9")
	s.Block("INSERT INTO sale VALUES (9)")
	blocking(t, live, first)
	first.Run("COMMIT")
	labtest.Check(t, s.Result())
	chatter(s)
	stage.Connect("app").Block(sell + "9")
	if hold := blocking(t, live, s).Locking(s.ID); hold.Statement != "INSERT INTO sale VALUES (9)" || present.Via(hold.Via) != "trigger shop.sale_ai" {
		t.Errorf("%+v", hold)
	}
	stage.Do("SET GLOBAL event_scheduler = ON")
	if stage.Version == "5.7" {
		stage.Undo("SET GLOBAL event_scheduler = OFF")
	}
	stage.Undo("DROP DATABASE shop")
	stage.Do("CREATE EVENT shop.tick ON SCHEDULE AT NOW() DO BEGIN START TRANSACTION; " + sell + "4; DO SLEEP(60); END")
	stage.Until("the event to run", func() bool { return stage.Connections("state = 'User sleep'") > 0 })
	waiter := stage.Connect("app").Block(sell + "4")
	stage.Age(waiter.ID, 2) // from which it would count as idle
	g := look(t, live)
	root := g.RootOf(waiter.ID)
	if hold := g.Locking(root.ID); present.Via(hold.Via) != "event shop.tick" || hold.Statement != sell+"4" || root.Cause.Code == "idle-transaction" {
		t.Errorf("%+v %+v", hold, root)
	}
	stage.Do("KILL " + root.ID)
}

// A crowd's samples go by the last poll's list of connections. They must still see a newcomer, and a wait above InnoDB once a poll has.
func TestSamplesOfACrowd(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		stage.Pooled(300)
		proxy, settings := labtest.Proxy(t, server)
		live := open(t, settings)
		holder := stage.Connect("batch", "BEGIN", lab.Sell)
		look(t, live)
		sample := func() *model.Snapshot {
			lab.RefreshTrx()
			snapshot, err := live.Sample(t.Context())
			labtest.Check(t, err)
			return snapshot
		}
		newcomer := stage.Connect("app", "BEGIN").Block(wideRead(1))
		proxy.Statements()
		if s := sample(); len(s.Waits) != 1 || !slices.Equal(s.Waits[0].Blockers, []string{holder.ID}) || s.Session(newcomer.ID).User != "app" {
			t.Fatalf("%+v", s)
		}
		for _, statement := range proxy.Statements() {
			if strings.HasSuffix(statement, "processlist_id > 0") || strings.HasSuffix(statement, ".processlist") {
				t.Errorf("a sample lists every connection: %s", statement)
			}
		}
		holder.Run("COMMIT")
		labtest.Check(t, newcomer.Result())
		stage.Connect("app").Block(lab.Sell)
		if charges := diagnose.SampleOf(sample(), 1).Charges; len(charges) != 1 || present.TagsOf(charges[0].Hold.Statement).File() != "views.py:41" {
			t.Errorf("%+v", charges)
		}
		stage.Connect("deploy").Block("ALTER TABLE stock ADD note TEXT")
		if look(t, live); len(sample().Waits) != 2 {
			t.Error("a sample misses the ALTER")
		}
	})
}
