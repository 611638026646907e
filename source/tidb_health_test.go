package source_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/faketidb"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source"
)

// This one mostly waits, so it has a server of its own.
func TestASickTiDB(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{FarHangs: true})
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
	live = openWithTimeLimits(t, c.Settings)
	if g = look(t, live); len(g.Snapshot.Waits) != 6 || g.Snapshot.Session(holderID) == nil || g.Snapshot.Blind(model.SectionWaits) == nil {
		t.Errorf("with a hung store:\n%s", dump(g))
	}
	c.Statements()
	look(t, live)
	labtest.Lacks(t, fmt.Sprint(c.Statements()), "data_lock_waits", "mysql.tidb", "tidb_gc_life_time")

	c.Behave(faketidb.Behaviour{SummariesHang: true})
	live = openWithTimeLimits(t, c.Settings)
	if look(t, live); look(t, live).Snapshot.Blind() != nil {
		t.Error("slow summaries have hidden the other nodes")
	}
	labtest.Contains(t, dump(look(t, live)), "summaries are slow")
	c.Behave(faketidb.Behaviour{NoTokens: true})
	_, err := live.Snapshot(t.Context())
	labtest.Contains(t, fmt.Sprint(err), "token-limit", "another node")
}

func testTiDBHiddenWaits(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	c.Open(faketidb.Session{Node: faketidb.Near, ID: "1", Age: time.Hour, Keys: 1, Earlier: []string{lab.Sell}})
	c.Job(118)
	c.Exec(`INSERT INTO mysql.tidb_ddl_job VALUES (119, '{"schema_name":"shop","table_name":"stock","state":8}')`)
	live := open(t, c.Settings)
	g := look(t, live)
	if w := g.Wait("job:118"); w == nil || fmt.Sprint(w.Blockers) != "[1]" || w.Lock.Object != "shop.stock" {
		t.Errorf("the DDL job's wait:\n%s", dump(g))
	}
	labtest.Contains(t, dump(g), "running, schema delete only", "DDL job 119 on shop.stock is queueing", "1 holds back garbage collection")
	labtest.Contains(t, inWords(g.Roots[0].Findings...), "tidb_idle_transaction_timeout")
	if holders, err := live.Holders(t.Context(), []string{"tidb.Data_Lock_Waits"}); err != nil || len(holders.Holders) != 1 {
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

func testTiDBCalm(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	c.Exec("INSERT INTO tidb.client_errors_summary_global (error_number, error_count) VALUES (9007, 5), (1205, 2), (3572, 1)")
	c.Exec("UPDATE tidb.cluster_statements_summary SET sum_exec_retry = 40, sum_exec_retry_time = 2e9 WHERE digest = ?", c.Digest(lab.Sell))
	c.Open(faketidb.Session{Node: faketidb.Far, ID: "9", Age: time.Hour, Waited: time.Second, Running: "SELECT * FROM stock AS OF TIMESTAMP NOW() - INTERVAL 1 HOUR", State: "Running"})
	live := open(t, c.Settings)
	s := look(t, live).Snapshot
	if *s.Counters.Conflicts != 5 || *s.Counters.Timeouts != 3 || len(s.Retries) != 1 || s.Retries[0].Seconds != 2 || s.Session("9").Trx.Age.About() > 5 {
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
	if w := look(t, live).Wait("2"); !near(w.Age.About(), 40) {
		t.Errorf("a retry has reset the wait's age to %v", w.Age.About())
	}
}

func testTiDBLongQueue(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	holder := hotKey(c, faketidb.Near)
	c.Exec("INSERT INTO tidb.data_lock_waits (`key`, trx_id, current_holding_trx_id, sql_digest) SELECT 'AA', CAST(? AS UNSIGNED) + 100 + n, ?, 'digest' FROM "+thousands, holder, holder)
	c.Exec("INSERT INTO tidb.cluster_processlist (instance, id, user, command, time, info) SELECT ?, 100 + n, 'app', 'Query', 0, 'DO 1' FROM "+thousands, faketidb.Near)
	g := look(t, open(t, c.Settings))
	if len(g.Roots) != 1 || g.Roots[0].Blocked != 1106 {
		t.Errorf("%d roots:\n%s", len(g.Roots), dump(g))
	}
	labtest.Contains(t, dump(g), "token-limit")
}

const thousands = "(WITH RECURSIVE t (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t WHERE n < 549) SELECT n FROM t UNION ALL SELECT n + 550 FROM t) numbers"

func testTiDBLeftovers(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	c.Open(faketidb.Session{Node: faketidb.Near, ID: "1", Age: time.Minute, Keys: 1})
	c.Exec("INSERT INTO mysql.tidb_mdl_info VALUES (90, 1, '53')")
	const deadlock = "INSERT INTO tidb.cluster_deadlocks (instance, deadlock_id, occur_time, retryable, try_lock_trx_id, trx_holding_lock, `key`) VALUES (?, ?, NOW(6), 0, 1, 2, 'AA')"
	c.Exec(deadlock, faketidb.Near, 3)
	c.Exec(deadlock, faketidb.Far, 40)
	live := open(t, c.Settings)
	if g := look(t, live); len(g.Snapshot.Waits) > 0 {
		t.Errorf("a job that has gone still waits:\n%s", dump(g))
	}
	c.Exec("DELETE FROM tidb.cluster_deadlocks WHERE instance = ?", faketidb.Far)
	look(t, live)
	c.Exec(deadlock, faketidb.Far, 40)
	look(t, live)
	c.Exec("DELETE FROM tidb.cluster_deadlocks WHERE instance = ?", faketidb.Far)
	c.Exec(deadlock, faketidb.Far, 1)
	if total := *look(t, live).Snapshot.Counters.Deadlocks; total != 44 {
		t.Errorf("after a node's restart and one more, there have been %d deadlocks", total)
	}
}

func testTiDBRole(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{ProcessByRole: true})
	c.Open(faketidb.Session{Node: faketidb.Far, ID: "1", Age: time.Minute, Keys: 1})
	live := open(t, c.Settings)
	if n := look(t, live).Snapshot.Blind(model.SectionTransactions); n == nil || !strings.Contains(present.Say(n.Fix), "SET DEFAULT ROLE") {
		t.Errorf("the notice is %+v", n)
	}
	if holders, err := live.Holders(t.Context(), []string{"tidb.data_lock_waits"}); err != nil || holders.Blind == nil {
		t.Errorf("holders: %+v, %v", holders, err)
	}
}

// A statement that waits shows its tags, and later turns out to have taken the lock.
func testTiDBOrigin(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	first := c.Open(faketidb.Session{Node: faketidb.Near, ID: "1", Age: time.Minute, Keys: 1})
	second := c.Open(faketidb.Session{
		Node: faketidb.Far, ID: "2", Age: 50 * time.Second, Waited: 40 * time.Second, Earlier: []string{"SELECT 1"}, Running: "UPDATE shop.stock SET qty = 0 WHERE id = 1 /*file='cart.py%3A12'*/",
	})
	c.Wait(second, first, "digest")
	live := open(t, c.Settings)
	look(t, live)
	c.Finish("2")
	c.Wait(c.Open(faketidb.Session{Node: faketidb.Near, ID: "3", Age: 9 * time.Second, Waited: 9 * time.Second, Running: lab.Sell}), second, "digest")
	g := look(t, live)
	labtest.Contains(t, present.Blocked(g), "blocked by 2 ", "cart.py:12")
	if holder := g.Session("2"); holder.Time.About() > 30 || len(holder.Earlier) != 2 || !near(holder.Earlier[1].Seconds, 40) {
		t.Errorf("the time for which it waited reads as idle:\n%s", dump(g))
	}
}

func testTiDBDoctor(t *testing.T, server *lab.Server) {
	for how, want := range map[faketidb.Behaviour]string{{GlobalKill: true}: "[]", {NoSummaries: true}: "[statement-summary global-kill]"} {
		checks, err := open(t, faketidb.New(t, server, "8.5", how).Settings).Doctor(t.Context())
		var failed []string
		for _, check := range checks {
			if !check.OK {
				failed = append(failed, check.Name)
			}
		}
		if labtest.Check(t, err); fmt.Sprint(failed) != want {
			t.Errorf("%+v fails %v", how, failed)
		}
	}
}

func testTiDBJobHolders(t *testing.T, server *lab.Server) {
	const firstStep, laterStep = 1, 2
	for _, c := range []struct {
		schemaState int
		// ages are those of the transactions 1, 2 and so on. The job has run for two minutes.
		ages []time.Duration
		want string
	}{
		{firstStep, []time.Duration{20 * time.Millisecond, 10 * time.Minute}, "[2] false"},
		{firstStep, []time.Duration{20 * time.Millisecond, time.Minute}, "[] false"},
		{firstStep, []time.Duration{5 * time.Minute, 10 * time.Minute}, "[2 1] true"},
		{laterStep, []time.Duration{time.Minute}, "[1] true"},
	} {
		cluster := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
		for i, age := range c.ages {
			cluster.Open(faketidb.Session{Node: faketidb.Near, ID: fmt.Sprint(i + 1), Age: age})
		}
		cluster.Open(faketidb.Session{Node: faketidb.Near, ID: "9", Waited: 2 * time.Minute, Running: "ALTER TABLE stock ADD c INT", State: "Running"})
		cluster.Job(118)
		cluster.Exec("UPDATE mysql.tidb_ddl_job SET job_meta = JSON_SET(CAST(job_meta AS CHAR), '$.schema_state', ?, '$.real_start_ts', ?)",
			c.schemaState, uint64(time.Now().Add(-2*time.Minute).UnixMilli())<<18)
		if w := look(t, open(t, cluster.Settings)).Wait("job:118"); w == nil || fmt.Sprint(w.Blockers, w.Inferred()) != c.want {
			t.Errorf("%+v: %+v", c, w)
		}
	}
}

// Each job is listed for a moment at each step, so one poll cannot tell a step that passes from one that is stuck.
func testTiDBJobAtFirstSight(t *testing.T, server *lab.Server) {
	cluster := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	watching := open(t, cluster.Settings)
	look(t, watching)
	cluster.Job(118)
	for _, live := range []source.Live{watching, open(t, cluster.Settings)} {
		g := look(t, live)
		if g.Snapshot.Coverage != model.Partial || len(g.Snapshot.Waits) > 0 || strings.Contains(dump(g), "waits for no transaction") {
			t.Error(dump(g))
		}
		labtest.Contains(t, dump(g), "DDL job 118 may wait")
	}
}
