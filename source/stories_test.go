package source_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

func TestStories(t *testing.T) {
	labtest.Each(t, []string{"8.4"}, nil, func(t *testing.T, server *lab.Server) {
		for name, test := range map[string]func(*testing.T, *lab.Stage){
			"who gave up": testGaveUp, "what it holds": testWhatItHolds, "skip locked": testSkipLocked,
			"advice fits the DDL": testAdviceFitsTheDDL, "deadlocks in a profile": testDeadlocksInAProfile, "short named waits": testShortNamedWaits,
		} {
			t.Run(name, func(t *testing.T) { test(t, labtest.Stage(t, server)) })
		}
	})
	t.Run("ANALYZE on 5.7", func(t *testing.T) {
		t.Parallel()
		stage := labtest.Stage(t, labtest.Start(t, "5.7"))
		holder := stage.Connect("report").Block("SELECT SLEEP(3600) FROM orders WHERE id = 10")
		stage.Connect("deploy", "ANALYZE TABLE orders")
		stage.Connect("app").Block("SELECT * FROM orders WHERE id = 20")
		g := awaitTruth(t, open(t, stage.Settings()), lab.Truth{Roots: []string{holder.ID}, Blocked: 1, Kind: model.KindFlush, Codes: []string{"stuck-flush"}})
		labtest.Contains(t, inWords(g.Roots[0].Cause), "ANALYZE")
	})
}

func testGaveUp(t *testing.T, stage *lab.Stage) {
	live := open(t, stage.Settings())
	holder := stage.Connect("app", "BEGIN", lab.Sell)
	patient := stage.Connect("app", "SET innodb_lock_wait_timeout = 2")
	seenBeforeItTimesOut(t, live, patient, "DELETE FROM stock WHERE id = 1")
	if patient.Result() == nil || stage.Connect("app").Start(lab.Checkout+" NOWAIT").Result() == nil {
		t.Fatal("they got the lock")
	}
	labtest.Contains(t, fmt.Sprintf("%+v", look(t, live).Snapshot.GaveUp),
		"Statement:DELETE FROM stock WHERE id = 1 User:app NoWait:false Behind:"+holder.ID+" LockedBy:"+lab.Sell, "NOWAIT User:app NoWait:true")
	if again := look(t, live).Snapshot.GaveUp; len(again) > 0 {
		t.Errorf("listed twice: %+v", again)
	}
}

func testWhatItHolds(t *testing.T, stage *lab.Stage) {
	holder := stage.Connect("app", "BEGIN", "UPDATE orders SET status = 'paid' WHERE user_id IN (10, 20)", "SELECT * FROM payments")
	live := open(t, stage.Settings())
	var held string
	for _, c := range live.Details(t.Context(), look(t, live).Target(holder.ID)).Locks {
		held += fmt.Sprintln(c.Lock.Kind, c.Lock.Object, c.Lock.Index, c.Count)
	}
	labtest.Contains(t, held, "row shop.orders PRIMARY 2", "row shop.orders by_user", "metadata shop.payments")
}

func testSkipLocked(t *testing.T, stage *lab.Stage) {
	stage.Do("CREATE TABLE shop.job (id INT PRIMARY KEY, state VARCHAR(10), due INT, KEY (state))", "INSERT INTO shop.job SELECT n, 'new', 999 - n FROM "+lab.Numbers(3))
	worker := stage.Connect("batch", "BEGIN", "SELECT * FROM job WHERE state = 'new' ORDER BY due LIMIT 1 FOR UPDATE SKIP LOCKED")
	g := eventually(t, open(t, stage.Settings()), func(g *diagnose.Graph) error {
		if g.Hazard(worker.ID) == nil {
			return errors.New("nobody waits, and nothing is said of the worker")
		}
		return nil
	})
	labtest.Contains(t, present.Advice(g.Hazard(worker.ID).ForGood), "(`state`, `due`)")
}

func testAdviceFitsTheDDL(t *testing.T, stage *lab.Stage) {
	stage.Do("CREATE FUNCTION shop.fee() RETURNS INT DETERMINISTIC RETURN 1")
	holder := stage.Connect("app", "BEGIN", "SELECT fee()")
	stage.Connect("deploy").Block("DROP FUNCTION fee")
	stage.Connect("app").Block("SELECT fee()")
	g := awaitTruth(t, open(t, stage.Settings()), lab.Truth{Roots: []string{holder.ID}, Blocked: 2, Kind: model.KindMetadata, Codes: []string{"ddl-queue"}})
	labtest.Contains(t, inWords(g.Roots[0].Findings...), "Give the DROP a short timeout")
}

// No counter shows these waits, so only samples can.
func testShortNamedWaits(t *testing.T, stage *lab.Stage) {
	stage.TakeTurns(4, "nightly", 50*time.Millisecond)
	watch(t, stage.Server, 5, func(memory *recording.Memory) error {
		if rate := timeline.Contend(memory.Marks()).Rate(); rate < 1 {
			return fmt.Errorf("three always wait, but it says %.1f s a second", rate)
		}
		return nil
	})
}

// A transaction that has read a table, and writes it while an ALTER waits, gets error 1213 from the server and not from InnoDB.
func testDeadlocksInAProfile(t *testing.T, stage *lab.Stage) {
	live, memory := open(t, stage.Settings()), &recording.Memory{}
	var splitter recording.Splitter
	profile := func() (text, document string) {
		for _, entry := range splitter.Split(look(t, live).Snapshot) {
			memory.Add(entry)
		}
		s, err := study.Of(t.Context(), memory, study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords})
		labtest.Check(t, err)
		return report.Profile(s, 300), string(report.ProfileJSON(s))
	}
	profile()
	lab.Find("deadlock-rows").Play(stage)
	text, document := profile()
	labtest.Contains(t, text, "counted 1 deadlock")
	labtest.Lacks(t, text+document, "metadata deadlocks", "metadata_deadlocks", `"deadlocks_per_second": 0,`)
	for i := range 3 {
		stage.Script("A BEGIN", "A SELECT * FROM payments", fmt.Sprintf("B~ ALTER TABLE payments ADD note%d TEXT", i), "A? DELETE FROM payments", "B=")
	}
	text, document = profile()
	labtest.Contains(t, text+document, "probably metadata deadlocks", "metadata_deadlocks_per_second")
}
