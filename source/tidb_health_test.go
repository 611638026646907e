package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/faketidb"
	"locktop/internal/lab/labtest"
	"locktop/model"
)

func testTiDBSick(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{FarHangs: true, NoStatus: true})
	hotKey(c, faketidb.Near)
	live := openWithTimeLimits(t, c.Settings)
	g := look(t, live)
	if len(g.Roots) != 1 || g.Roots[0].ID != holderID || g.Roots[0].Blocked != 6 || g.Snapshot.Blind(model.SectionTransactions) == nil {
		t.Fatalf("with a dead node:\n%s", dump(g))
	}
	c.Statements()
	labtest.Contains(t, dump(look(t, live)), "only the node that was reached")
	labtest.Lacks(t, fmt.Sprint(c.Statements()), ".cluster_")
	kill(t, live, g.Target(holderID), model.KillConnection, model.Gone, "")

	c = faketidb.New(t, server, "8.5", faketidb.Behaviour{StoreHangs: true})
	hotKey(c, faketidb.Far)
	if g = look(t, openWithTimeLimits(t, c.Settings)); len(g.Snapshot.Waits) != 6 || g.Snapshot.Session(holderID) == nil || g.Snapshot.Blind(model.SectionWaits) == nil {
		t.Errorf("with a hung store:\n%s", dump(g))
	}
}

func testTiDBHiddenWaits(t *testing.T, server *lab.Server) {
	for _, brokenView := range []bool{false, true} {
		c := faketidb.New(t, server, "8.5", faketidb.Behaviour{BrokenView: brokenView})
		c.Open(faketidb.Session{Node: faketidb.Near, ID: "1", Age: time.Hour, Keys: 1, Earlier: []string{lab.Sell}})
		c.Exec("INSERT INTO mysql.tidb_mdl_info VALUES (118, 1, '53')")
		c.Exec(`INSERT INTO mysql.tidb_ddl_job VALUES (118, '{"schema_name":"shop","table_name":"stock","query":"ALTER TABLE stock ADD c INT","state":1,"schema_state":1}'),
			(119, '{"schema_name":"shop","table_name":"stock","state":8}')`)
		live := open(t, c.Settings)
		g := look(t, live)
		if w := g.Wait("job:118"); w == nil || fmt.Sprint(w.Blockers) != "[1]" || w.Lock.Object != "shop.stock" {
			t.Errorf("the DDL job's wait:\n%s", dump(g))
		}
		labtest.Contains(t, dump(g), "running, schema delete only", "DDL job 119 on shop.stock is queueing", "1 holds back garbage collection")
		labtest.Contains(t, fmt.Sprint(g.Roots), "tidb_idle_transaction_timeout")
		if holders, err := live.Holders(t.Context(), []string{"tidb.data_lock_waits"}); err != nil || len(holders.Holders) != 1 {
			t.Errorf("holders: %+v, %v", holders, err)
		}

		c.Open(faketidb.Session{Node: faketidb.Far, ID: "2", Age: 9 * time.Second, Waited: 9 * time.Second, Running: lab.Sell, State: "Committing", Keys: 1})
		c.Open(faketidb.Session{Node: faketidb.Far, ID: "3", Age: 9 * time.Second, Waited: 9 * time.Second, Running: "SELECT GET_LOCK('nightly', 60)", State: "Running"})
		c.Wait("77", "78", nil)
		c.Exec(`UPDATE tidb.data_lock_waits SET key_info = '{"db_name":"mysql","table_name":"advisory_locks","index_values":["nightly"]}'`)
		g = look(t, live)
		if w := g.Wait("2"); w == nil || fmt.Sprint(w.Blockers) != "[1]" || !w.Inferred() {
			t.Errorf("the autocommit write:\n%s", dump(g))
		}
		if w := g.Wait("3"); w == nil || w.Lock.Kind != model.KindNamed || fmt.Sprint(w.Blockers) != "[trx:78]" || g.Wait("trx:77") != nil {
			t.Errorf("the GET_LOCK:\n%s", dump(g))
		}
	}
}

func testTiDBCalm(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	c.Exec("INSERT INTO tidb.client_errors_summary_global (error_number, error_count) VALUES (9007, 5), (1205, 2), (3572, 1)")
	c.Exec("UPDATE tidb.cluster_statements_summary SET sum_exec_retry = 40, sum_exec_retry_time = 2e9 WHERE digest = ?", c.Digest(lab.Sell))
	c.Open(faketidb.Session{Node: faketidb.Far, ID: "9", Age: time.Hour, Waited: time.Second, Running: "SELECT * FROM stock AS OF TIMESTAMP NOW() - INTERVAL 1 HOUR", State: "Running"})
	live := open(t, c.Settings)
	s := look(t, live).Snapshot
	if *s.Counters.Conflicts != 5 || *s.Counters.Timeouts != 3 || len(s.Retries) != 1 || s.Retries[0].Seconds != 2 || s.Session("9").Trx.Age > 5 {
		t.Errorf("counters %+v, retries %+v, the stale read %+v", s.Counters, s.Retries, s.Session("9").Trx)
	}
	c.Statements()
	if look(t, live); strings.Contains(fmt.Sprint(c.Statements()), "data_lock_waits") {
		t.Error("every store is asked while nothing suggests a wait")
	}
	for i := range 8 {
		c.Open(faketidb.Session{Node: faketidb.Near, ID: fmt.Sprint(20 + i), Age: time.Minute, Waited: 30 * time.Second, LockCall: time.Millisecond, Running: lab.Sell, Keys: 5000})
	}
	if g := look(t, live); len(g.Snapshot.Waits) > 0 {
		t.Errorf("a lock call is not a wait:\n%s", dump(g))
	}
	holder := c.Open(faketidb.Session{Node: faketidb.Near, ID: "1", Age: time.Minute, Keys: 1})
	c.Wait(c.Open(faketidb.Session{Node: faketidb.Near, ID: "2", Age: time.Minute, Waited: 40 * time.Second, LockCall: time.Millisecond, Running: lab.Sell}), holder, "digest")
	if w := look(t, live).Wait("2"); !near(w.Seconds, 40) {
		t.Errorf("a retry has reset the wait's age to %v", w.Seconds)
	}
}
