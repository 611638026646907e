package source_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/faketidb"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/model"
)

// Ids that a float64 cannot hold.
const holderID, waiterID = "8306449708033769879", "5857102839209263511"

// hotKey leaves a holder on a node, and six waiters on the near one.
func hotKey(c *faketidb.Cluster, node string) (holder string) {
	holder = c.Open(faketidb.Session{Node: node, ID: holderID, Age: 90 * time.Second, Keys: 3, Earlier: []string{"SELECT 1", lab.Sell}})
	for _, id := range []string{waiterID, "11", "12", "13", "14", "15"} {
		waiter := c.Open(faketidb.Session{Node: faketidb.Near, ID: id, Age: 50 * time.Second, Waited: 40 * time.Second, Running: lab.Sell})
		c.Wait(waiter, "1", nil)
		c.Wait(waiter, holder, "digest")
	}
	return holder
}

func near(got, want float64) bool { return got >= want-1 && got < want+30 }

func TestTiDBStandIn(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	for _, release := range []string{"5.1", "6.5", "8.5"} {
		t.Run(release, func(t *testing.T) { testTiDBReading(t, server, release) })
	}
	t.Run("kill", func(t *testing.T) { testTiDBKill(t, server) })
	t.Run("explain", func(t *testing.T) { testTiDBExplain(t, server) })
	t.Run("partial answers", func(t *testing.T) { testTiDBPartial(t, server) })
	t.Run("no false all-clear", func(t *testing.T) { testTiDBHiddenWaits(t, server) })
	t.Run("no false alarm", func(t *testing.T) { testTiDBCalm(t, server) })
	t.Run("a long queue", func(t *testing.T) { testTiDBLongQueue(t, server) })
	t.Run("a leftover job", func(t *testing.T) { testTiDBLeftovers(t, server) })
	t.Run("who holds up a job", func(t *testing.T) { testTiDBJobHolders(t, server) })
	t.Run("a job at first sight", func(t *testing.T) { testTiDBJobAtFirstSight(t, server) })
	t.Run("a role", func(t *testing.T) { testTiDBRole(t, server) })
	t.Run("the line of code", func(t *testing.T) { testTiDBOrigin(t, server) })
	t.Run("doctor", func(t *testing.T) { testTiDBDoctor(t, server) })
	t.Run("published rows", func(t *testing.T) { testTiDBSamples(t, server) })
}

func testTiDBReading(t *testing.T, server *lab.Server, release string) {
	c := faketidb.New(t, server, release, faketidb.Behaviour{Disguised: release == "6.5"})
	hotKey(c, faketidb.Far)
	live := open(t, c.Settings)
	g := look(t, live)
	truth := lab.Truth{
		Roots: []string{holderID}, Blocked: 6, Kind: model.KindRow, Object: "shop.stock", Key: "handle=1",
		Codes: []string{"idle-transaction", "hot-row", "long-transaction"}, Never: []string{"gap-lock", "locking-scan"},
	}
	if release == "5.1" {
		truth.Object = "table#53"
	}
	if err := truth.Compare(g, false); err != nil || len(g.Snapshot.Notices) > 0 || g.Snapshot.Server.Version != release+".0" {
		t.Fatalf("%v\n%s", err, dump(g))
	}
	holder, counters := g.Session(holderID), g.Snapshot.Counters
	if holder.Node != faketidb.Far || !near(holder.Trx.Age.About(), 90) || !near(g.Wait(waiterID).Age.About(), 40) || holder.Trx.Locked != nil {
		t.Errorf("the holder or the wait is misread:\n%s", dump(g))
	}
	if counters.RowWaits != nil || counters.RowWaitMS != nil || *counters.Waiting != 6 || *counters.Timeouts != 0 || counters.Scope.IsZero() {
		t.Errorf("counters: %+v", counters)
	}
	labtest.Contains(t, string(holder.Latest()), "update stock")
	tiDBRoundTrip(t, server, truth, g)
	labtest.Lacks(t, inWords(g.Roots[0].Findings...), "SKIP LOCKED")
	if d := live.Details(t.Context(), g.Target(holderID)); len(d.Earlier) != 2 || len(d.Notes) > 0 {
		t.Errorf("details: %+v", d)
	}

	// A holder that no table lists, a deadlock on each node, and a DDL job.
	orphan := fmt.Sprint(uint64(time.Now().UnixMilli()) << 18)
	c.Wait(c.Open(faketidb.Session{Node: faketidb.Far, ID: "11", Running: lab.Sell}), orphan, nil)
	for node, ago := range map[string]time.Duration{faketidb.Near: time.Minute, faketidb.Far: time.Hour} {
		trx := uint64(time.Now().Add(-ago-3*time.Second).UnixMilli()) << 18
		stamp := time.Now().UTC().Add(5*time.Hour + 30*time.Minute - ago).Format(time.DateTime)
		c.Exec("INSERT INTO tidb.cluster_deadlocks (instance, deadlock_id, occur_time, retryable, try_lock_trx_id, `key`, trx_holding_lock)"+
			" VALUES (?, 4, ?, 0, ?, 'AA', ?), (?, 4, ?, 0, ?, 'BB', ?)", node, stamp, trx+1, trx, node, stamp, trx, trx+1)
	}
	if release != "5.1" {
		c.Exec("UPDATE tidb.cluster_tidb_trx SET related_table_ids = '54' WHERE session_id <> ?", holderID)
		c.Job(118)
		truth.Blocked++
	}
	g = look(t, live)
	labtest.Check(t, truth.Compare(g, true))
	if w := g.Wait("11@" + faketidb.Far); w == nil || w.Blockers[0] != "trx:"+orphan || g.Wait("11@"+faketidb.Near) == nil {
		t.Errorf("twin ids or the unknown end are lost:\n%s", dump(g))
	}
	if w := g.Wait("job:118"); release != "5.1" && (w == nil || w.Lock.Kind != model.KindMetadata || w.Lock.Object != "shop.stock") {
		t.Errorf("the DDL job: %+v", w)
	}
	deadlocks := g.Snapshot.Deadlocks
	if len(deadlocks) != 2 || *g.Snapshot.Counters.Deadlocks != 8 {
		t.Fatalf("deadlocks: %+v", deadlocks)
	}
	if d := deadlocks[1]; d.Node != faketidb.Near || !near(time.Since(d.At).Seconds(), 60) || d.Victim != d.Parties[1].Name() || !d.VictimInferred() || diagnose.PatternOf(&d).Code != "opposite-order" {
		t.Errorf("the latest deadlock: %+v", d)
	}
}

func testTiDBKill(t *testing.T, server *lab.Server) {
	for name, c := range map[string]struct {
		node  string
		how   faketidb.Behaviour
		twin  bool
		want  model.Outcome
		words string
	}{
		"near":                {faketidb.Near, faketidb.Behaviour{}, true, model.Gone, ""},
		"far, global kill":    {faketidb.Far, faketidb.Behaviour{GlobalKill: true}, false, model.Gone, ""},
		"far, only a warning": {faketidb.Far, faketidb.Behaviour{}, false, model.Refused, "Invalid operation"},
		"far, with a twin":    {faketidb.Far, faketidb.Behaviour{}, true, model.Refused, "same id"},
		"OK, but no effect":   {faketidb.Near, faketidb.Behaviour{IgnoreKills: true}, false, model.Unconfirmed, "not been seen to end"},
		"its node is down":    {faketidb.Far, faketidb.Behaviour{GlobalKill: true, FarDown: true}, false, model.Refused, "did not answer"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
			hotKey(cluster, c.node)
			other := map[string]string{faketidb.Near: faketidb.Far, faketidb.Far: faketidb.Near}[c.node]
			if c.twin {
				cluster.Open(faketidb.Session{Node: other, ID: holderID})
			}
			live := open(t, cluster.Settings)
			if c.want == model.Unconfirmed {
				live = openWithKillSlack(t, cluster.Settings, 0)
			}
			g := look(t, live)
			cluster.Behave(c.how)
			kill(t, live, g.Target(g.Roots[0].ID), model.KillConnection, c.want, c.words)
			if cluster.Connected(c.node, holderID) == (c.want == model.Gone) || cluster.Connected(other, holderID) != c.twin {
				t.Error("the wrong connections are left")
			}
		})
	}
	cluster := faketidb.New(t, server, "8.5", faketidb.Behaviour{GlobalKill: true})
	hotKey(cluster, faketidb.Near)
	live := open(t, cluster.Settings)
	g := look(t, live)
	kill(t, live, g.Target(waiterID), model.KillQuery, model.Gone, "statement has ended")
	cluster.Exec("UPDATE tidb.cluster_tidb_trx SET id = id + 1000 WHERE session_id = ?", holderID)
	kill(t, live, g.Target(holderID), model.KillConnection, model.Refused, "already ended")
}

func testTiDBExplain(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{})
	const summarised = "DELETE FROM stock WHERE qty = 1"
	for id, s := range map[string]faketidb.Session{
		"1": {Node: faketidb.Near, Running: lab.Sell}, "2": {Node: faketidb.Far, Running: summarised}, "3": {Node: faketidb.Far, Running: lab.Sell},
		"4": {Node: faketidb.Far, Running: "UPDATE stock SET qty = (SELECT MAX(qty) FROM t)"}, "5": {Node: faketidb.Far, Running: "DELETE FROM t WHERE id = ?"},
		"6": {Node: faketidb.Far, Running: "SELECT * FROM processlist FOR UPDATE"},
	} {
		s.ID = id
		c.Open(s)
	}
	c.Exec("UPDATE tidb.cluster_statements_summary SET plan = ? WHERE digest = ?",
		"\tid       \ttask\testRows\toperator info\n\tDelete_4\troot\t0\tN/A\n\t└─TableFullScan_6\tcop[tikv]\t10\ttable:stock, keep order:false", c.Digest(summarised))
	live := open(t, c.Settings)
	g := look(t, live)
	for id, want := range map[string]string{"1": "own plan", "2": "summaries", "3": "rolled back", "4": "subquery", "5": "prepared", "6": "view"} {
		c.Statements()
		p := live.Explain(t.Context(), g.Target(id))
		sent := strings.Join(c.Statements(), "\n")
		if id <= "3" && (!strings.Contains(present.Say(p.Origin), want) || len(p.Steps) != 2 || present.Say(p.Steps[1].Scan) != "reads all of stock") ||
			id > "3" && (!strings.Contains(present.Say(p.Refusal), want) || strings.Contains(sent, "EXPLAIN")) || id != "1" && strings.Contains(sent, "FOR CONNECTION") {
			t.Errorf("session %s, want %q: %+v", id, want, p)
		}
	}
}

func testTiDBPartial(t *testing.T, server *lab.Server) {
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{FarDown: true})
	holder := hotKey(c, faketidb.Far)
	c.Open(faketidb.Session{Node: faketidb.Near, ID: "99", Running: lab.Sell, Age: time.Minute, Waited: time.Minute})
	live := open(t, c.Settings)
	g := look(t, live)
	if g.Roots[0].ID != "trx:"+holder || g.Snapshot.Blind(model.SectionTransactions) == nil || g.Roots[1].ID != model.Unknown {
		t.Errorf("with a node down:\n%s", dump(g))
	}
	labtest.Contains(t, dump(g), "unreachable", "TiKV does not list every wait")
	c.Behave(faketidb.Behaviour{NoProcess: true})
	s := look(t, live).Snapshot
	for _, section := range []model.Section{model.SectionWaits, model.SectionTransactions, model.SectionMetadata, model.SectionDeadlocks} {
		if n := s.Blind(section); n == nil || !strings.HasPrefix(present.Say(n.Fix), "GRANT PROCESS") || strings.Contains(present.Text(present.Notices(s, 999)), "mysql.*") {
			t.Errorf("%s without PROCESS: %+v", section, n)
		}
	}
	if c := s.Counters; c.Waiting != nil || c.Timeouts != nil || c.Deadlocks != nil {
		t.Errorf("a zero for what could not be read: %+v", c)
	}
}

// testTiDBSamples loads the rows that TiDB's manual prints.
func testTiDBSamples(t *testing.T, server *lab.Server) {
	path := os.Getenv("LOCKTOP_TEST_TIDB_SAMPLES")
	if path == "" {
		t.Skip("set LOCKTOP_TEST_TIDB_SAMPLES to a JSON list of tables with columns and rows")
	}
	var samples []struct {
		Source, Table string
		Columns       []string
		Rows          [][]any
	}
	text, err := os.ReadFile(path)
	labtest.Check(t, err)
	labtest.Check(t, json.Unmarshal(text, &samples))
	tables := map[string]string{
		"information_schema.DATA_LOCK_WAITS": "tidb.data_lock_waits", "information_schema.TIDB_TRX": "tidb.cluster_tidb_trx",
		"information_schema.DEADLOCKS": "tidb.cluster_deadlocks", "information_schema.CLUSTER_PROCESSLIST": "tidb.cluster_processlist",
	}
	var all strings.Builder
	for _, sample := range samples {
		table, release := tables[sample.Table], "8.5"
		if table == "" || slices.Contains(sample.Columns, "all_sqls") {
			continue
		}
		if strings.Contains(sample.Source, "5.1") {
			release = "5.1"
		}
		c := faketidb.New(t, server, release, faketidb.Behaviour{})
		for _, row := range sample.Rows {
			c.Exec("INSERT IGNORE INTO "+table+" (`"+strings.Join(sample.Columns, "`, `")+"`) VALUES (?"+strings.Repeat(", ?", len(row)-1)+")", row...)
		}
		s := look(t, open(t, c.Settings)).Snapshot
		if s.Blind(model.SectionWaits, model.SectionTransactions, model.SectionMetadata, model.SectionDeadlocks) != nil {
			t.Errorf("%s: %+v", sample.Source, s.Notices)
		}
		fmt.Fprintln(&all, "connections", s.Server.Connections)
		for _, w := range s.Waits {
			fmt.Fprintln(&all, w.Waiter, "waits for", w.Blockers, w.Lock.Object, w.Lock.Key)
		}
		for _, session := range s.Sessions {
			if session.Trx != nil {
				fmt.Fprintln(&all, session.ID, "wrote", session.Trx.Changed, "in", session.Trx.ID)
			}
		}
		for _, d := range s.Deadlocks {
			fmt.Fprintln(&all, len(d.Parties), "in", diagnose.PatternOf(&d).Code, "victim", d.Victim, "at", d.At.UTC().Round(time.Minute).Format(time.DateTime))
		}
	}
	labtest.Contains(t, all.String(),
		"trx:426790594290122753 waits for [trx:426790590082449409] test.t handle=1", "trx:425405024158875649 waits for [trx:425405016242126849] table#53 handle=2",
		"7 wrote 1 in 426789913200689153", "7 wrote 2 in 425403705115541506", "connections 3",
		"2 in opposite-order victim trx:426812829645406217 at 2021-08-05 11:09:00", "3 in opposite-order victim trx:426812832017809414")
}
