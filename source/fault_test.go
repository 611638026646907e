package source_test

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/model"
	"locktop/source"
)

// recovers expects one failed reading, and then a good one.
func recovers(t *testing.T, live source.Source) *model.Graph {
	t.Helper()
	if snapshot, err := live.Snapshot(t.Context()); err == nil {
		t.Fatalf("a reading over a broken link: %+v", snapshot)
	}
	return look(t, live)
}

func TestFaults(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		proxy, settings := labtest.Proxy(t, server)
		live := open(t, settings)
		run := look(t, live).Snapshot.Server.Run
		t.Run("dropped link", func(t *testing.T) {
			_, truth := labtest.Play(t, server, "hot-row")
			target := awaitTruth(t, live, truth).Target(truth.Roots[0])
			proxy.Drop()
			if !recovers(t, live).Snapshot.Server.Run.Same(run) {
				t.Error("the same server reads as another")
			}
			kill(t, live, target, model.KillConnection, model.Gone, "")
		})
		t.Run("own connections killed", func(t *testing.T) {
			var ids string
			labtest.Check(t, server.DB.QueryRow(`SELECT GROUP_CONCAT(processlist_id) FROM performance_schema.session_connect_attrs
				WHERE attr_name = 'program_name' AND attr_value = 'locktop'`).Scan(&ids))
			for id := range strings.SplitSeq(ids, ",") {
				labtest.Check(t, server.Exec("KILL "+id))
			}
			recovers(t, live)
		})
		t.Run("a slow start is still the same run", func(t *testing.T) {
			var once sync.Once
			proxy.Rewrite(func(statement string) string {
				if strings.Contains(statement, "Uptime") {
					once.Do(func() { time.Sleep(2200 * time.Millisecond) })
				}
				return statement
			})
			defer proxy.Rewrite(nil)
			if slow := labtest.Link(t, settings).Server().Run; !slow.Same(run) {
				t.Errorf("%+v, and before %+v", slow, run)
			}
		})
		t.Run("silent hang", func(t *testing.T) {
			proxy.Freeze(true)
			_, err := live.Snapshot(t.Context())
			if proxy.Freeze(false); err == nil || !strings.Contains(err.Error(), "did not answer") {
				t.Fatalf("got %v", err)
			}
			look(t, live)
		})
		t.Run("a stuck EXPLAIN holds up nothing, and is stopped", func(t *testing.T) {
			stage, truth := labtest.Play(t, server, "hot-row")
			g := awaitTruth(t, live, truth)
			proxy.Rewrite(func(statement string) string {
				if strings.Contains(statement, "EXPLAIN") {
					return "DO SLEEP(3600)"
				}
				return statement
			})
			defer proxy.Rewrite(nil)
			ctx, cancel := context.WithCancel(t.Context())
			var explaining sync.WaitGroup
			explaining.Go(func() { live.Explain(ctx, g.Target(g.Snapshot.Waits[0].Waiter)) })
			stuck := func() int { return stage.Connections("info = 'DO SLEEP(3600)'") }
			stage.Until("EXPLAIN to hang", func() bool { return stuck() == 1 })
			look(t, live)
			kill(t, live, g.Target(truth.Roots[0]), model.KillConnection, model.Gone, "")
			cancel()
			explaining.Wait()
			stage.Until("the abandoned statement to end", func() bool { return stuck() == 0 })
		})
		t.Run("restart and another server", func(t *testing.T) {
			other := labtest.Start(t, server.Version)
			stage := labtest.Stage(t, other)
			stranger := stage.Connect("app", "BEGIN", lab.Sell)
			target := seen(t, open(t, other.Settings()), stranger)
			target.Server.Run = run
			server.Crash()
			labtest.Check(t, server.Resume())
			if recovers(t, live).Snapshot.Server.Run.Same(run) {
				t.Error("the restart was not noticed")
			}
			proxy.Retarget(other.Port)
			proxy.Drop()
			kill(t, live, target, model.KillConnection, model.Refused, "different server")
			alive(t, stage, stranger)
		})
	})
}

func TestRefreshAndKillAtMaxConnections(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4", lab.MariaDB}, []string{"--max-connections=20"}, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		truth := stage.HotRow(3)
		awaitTruth(t, live, truth)
		look(t, live)
		stage.Until("the spare connections", func() bool { return stage.Connections("user = 'root'") == 4 })
		pool := server.Pool("root", "", "")
		defer pool.Close()
		var crowd []*sql.Conn
		for {
			conn, err := pool.Conn(t.Context())
			if err != nil {
				break
			}
			crowd = append(crowd, conn)
		}
		g := awaitTruth(t, live, truth)
		if !model.DefaultLimits().Crowded(g.Snapshot.Server) {
			t.Errorf("not crowded: %+v", g.Snapshot.Server)
		}
		kill(t, live, g.Target(truth.Roots[0]), model.KillConnection, model.Gone, "")
		for _, conn := range crowd {
			_ = conn.Close()
		}
	})
}
