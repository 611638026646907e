package source_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/internal/report"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

func TestAReplicaHasOneRoot(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"5.7", "8.4", lab.MariaDB} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			primary, replica := labtest.Start(t, version, lab.SourceOptions...), labtest.Start(t, version, lab.ReplicaOptions(version)...)
			labtest.Check(t, replica.Replicate(primary))
			upstream := labtest.Stage(t, primary)
			t.Run("appliers", func(t *testing.T) { testAppliers(t, upstream, replica) })
			if addresses, _, err := open(t, primary.Settings()).Replicas(t.Context()); err != nil || fmt.Sprint(addresses) != fmt.Sprintf("[127.0.0.1:%d]", replica.Port) {
				t.Errorf("the replicas are %v: %v", addresses, err)
			}
			replica.Crash()
			if version != "5.7" { // the lab's build has no plugins
				t.Run("semi-sync", func(t *testing.T) { testSemiSync(t, upstream) })
			}
		})
	}
}

func testAppliers(t *testing.T, upstream *lab.Stage, replica *lab.Server) {
	stage := replica.Follower(upstream)
	defer func() { labtest.Check(t, stage.Close()) }()
	holder := stage.Connect("report", "BEGIN", "SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE")
	// Both have written before either commits, so a replica may apply them side by side.
	first, second := upstream.Connect("app", "BEGIN", lab.Sell), upstream.Connect("app", "BEGIN", "UPDATE orders SET status = 'paid' WHERE id = 10")
	first.Run("COMMIT")
	second.Run("COMMIT")
	stage.Until("a worker to wait for its turn", func() bool { return stage.Connections("state LIKE 'Waiting for pr%transaction to commit'") > 0 })
	local := stage.Connect("report").Block("SELECT * FROM orders WHERE id = 10 FOR UPDATE")
	labtest.Check(t, errors.Join(stage.Err, upstream.Err))

	live := open(t, replica.Settings())
	truth := lab.Truth{Roots: []string{holder.ID}, Blocked: -1, Kind: model.KindRow, Object: "shop.stock", Codes: []string{"replica-lag"}}
	g := awaitTruth(t, live, truth)
	turn := g.Wait(g.Wait(local.ID).Blockers[0])
	if len(g.Roots) != 1 || g.Roots[0].Blocked < 3 || turn.Lock.Kind != model.KindCommitOrder || g.Session(turn.Waiter).Applier == "" {
		t.Errorf("the appliers are misread:\n%s", dump(g))
	}
	if r := g.Snapshot.Replication; r == nil || r.Lag == nil || !slices.Equal(g.BlockingAppliers(), truth.Roots) {
		t.Errorf("replication: %+v, blocked by %v", r, g.BlockingAppliers())
	}
	for _, fix := range g.Fixes() {
		if slices.ContainsFunc(fix.Targets, func(id string) bool { return g.Session(id).Applier != "" }) {
			t.Errorf("a fix targets an applier: %+v", fix)
		}
	}

	stage.Do("CREATE USER watcher IDENTIFIED BY 'w'", "GRANT PROCESS ON *.* TO watcher", "GRANT SELECT ON performance_schema.* TO watcher")
	limited := replica.Settings()
	limited.User, limited.Password = "watcher", "w"
	truth.Codes = nil
	labtest.Contains(t, dump(awaitTruth(t, open(t, limited), truth)), "GRANT REPLICA")

	if replica.Version == lab.MariaDB {
		testPausedAppliers(t, upstream, stage, live, holder)
	} else {
		kill(t, live, g.Target(holder.ID), model.KillConnection, model.Gone, "")
	}
	labtest.Check(t, local.Result())

	stage.Do("INSERT INTO shop.digits VALUES (10)")
	upstream.Do("INSERT INTO shop.digits VALUES (10)")
	const errDuplicateKey = 1062
	stopped := func(g *diagnose.Graph) error {
		a := present.NewAnswer(g.Snapshot, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{})
		if state, _ := report.Check(a); state != report.Warning || !strings.Contains(a.Headline().Text, "Replication has stopped") {
			return errors.New(a.Headline().Text)
		}
		return nil
	}
	if r := eventually(t, live, stopped).Snapshot.Replication; r.Errno != errDuplicateKey {
		t.Errorf("%+v", r)
	}
	always(t, open(t, limited), stopped)
	stop := "STOP SLAVE"
	if replica.IsMySQL8() {
		stop = "STOP REPLICA"
	}
	stage.Do(stop)
	always(t, open(t, replica.Settings()), stopped)
}

// A backup's FLUSH waits for the appliers that the holder stops. While it then waits for its lock, the next one waits for it.
func testPausedAppliers(t *testing.T, upstream, stage *lab.Stage, live source.Live, holder *lab.Session) {
	inState := func(state string) {
		stage.Until(state, func() bool { return stage.Connections("state = '"+state+"'") > 0 })
		labtest.Check(t, stage.Err)
	}
	for id := 5; id < 8; id++ { // so that one is queued for a worker that is busy
		upstream.Do(fmt.Sprintf("UPDATE shop.stock SET qty = 7 WHERE id = %d", id))
	}
	stage.Until("the workers to be busy", func() bool { return stage.Connections("state LIKE 'Waiting for prior transaction%'") == 3 })
	locker := stage.Connect("batch", "LOCK TABLES payments WRITE")
	backup := stage.Connect("backup").Start("FLUSH TABLES WITH READ LOCK")
	inState("Waiting for worker threads to pause for global read lock")
	g := look(t, live)
	if flush := g.Wait(backup.ID); len(g.Roots) != 1 || g.Roots[0].ID != holder.ID || flush == nil || g.Session(flush.Blockers[0]).Applier == "" {
		t.Errorf("while it pauses them, the roots are %+v:\n%+v", g.Roots, g.Snapshot.Waits)
	}
	kill(t, live, g.Target(holder.ID), model.KillConnection, model.Gone, "")
	inState("Waiting due to global read lock")
	inState("Waiting for backup lock")
	eventually(t, live, func(g *diagnose.Graph) error {
		if paused := g.Waiters(backup.ID); len(paused) != 1 || g.Session(paused[0].Waiter).Applier == "" || !slices.Contains(g.BlockingAppliers(), locker.ID) {
			return fmt.Errorf("with an applier paused, the waits are %+v", g.Snapshot.Waits)
		}
		return nil
	})
	locker.Run("UNLOCK TABLES")
	labtest.Check(t, backup.Result())
	backup.Run("UNLOCK TABLES")
}

func testSemiSync(t *testing.T, stage *lab.Stage) {
	off := stage.SemiSync()
	committer := stage.Connect("app", "BEGIN", lab.Sell).Start("COMMIT")
	stage.Until("the commit to wait", func() bool { return stage.Connections("state LIKE 'Waiting for semi-sync%'") > 0 })
	waiter := stage.Connect("app").Block(lab.Sell)
	defer stage.Do(off)
	labtest.Check(t, stage.Err)
	live := open(t, stage.Settings())
	g := awaitTruth(t, live, lab.Truth{Roots: []string{committer.ID}, Blocked: 1, Kind: model.KindRow, Codes: []string{"semi-sync"}})
	if fixes := g.Fixes(); len(fixes) == 0 || fixes[0].KillMode() != "" {
		t.Errorf("a kill mends nothing, but the fixes are %+v", fixes)
	}
	if stage.Version == lab.MariaDB {
		labtest.Contains(t, present.Say(g.Roots[0].Cause.Now), "A kill frees its locks", "the next commit waits too")
		kill(t, live, g.Target(committer.ID), model.KillConnection, model.Gone, "")
		stage.Until("the next commit to wait", func() bool { return stage.Connections("state LIKE 'Waiting for semi-sync%' AND id = "+waiter.ID) > 0 })
		stage.Do(off)
		labtest.Check(t, errors.Join(stage.Err, waiter.Result()))
		return
	}
	stage.Do(off)
	labtest.Check(t, errors.Join(committer.Result(), waiter.Result()))
}

// A cluster of one has nothing to apply from others, but its total-order DDL and its causal reads are real.
func TestGalera(t *testing.T) {
	t.Parallel()
	options, err := lab.GaleraOptions()
	labtest.Check(t, err)
	node := labtest.Start(t, lab.MariaDB, options...)
	joining := &lab.Stage{Server: node}
	joining.Until("the node to be ready", func() bool { return joining.Pairs("SHOW STATUS LIKE 'wsrep_ready'")["wsrep_ready"] == "ON" })
	stage := labtest.Stage(t, node)
	holder := stage.Connect("backup", "LOCK TABLES orders READ")
	stage.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT")
	writer := stage.Connect("app").Start(lab.Sell)
	stage.Until("the write to start", func() bool { return stage.Connections("info = '"+lab.Sell+"'") > 0 })
	admin := stage.Connect("deploy", "SET GLOBAL wsrep_sync_wait = 15")
	defer admin.Run("SET GLOBAL wsrep_sync_wait = 0", "KILL "+holder.ID)
	labtest.Check(t, stage.Err)
	g := eventually(t, open(t, node.Settings()), func(g *diagnose.Graph) error {
		if g.Wait(writer.ID) == nil || g.Blocked(holder.ID) != 2 {
			return errors.New("the write does not wait behind the DDL's blocker")
		}
		return nil
	})
	if r := g.Snapshot.Replication; r == nil || !r.Cluster {
		t.Errorf("replication: %+v", r)
	}
}
