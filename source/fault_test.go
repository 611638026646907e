package source_test

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
)

// recovers expects one failed reading, and then a good one.
func recovers(t *testing.T, live source.Source) *diagnose.Graph {
	t.Helper()
	if snapshot, err := live.Snapshot(t.Context()); err == nil {
		t.Fatalf("a reading over a broken link: %+v", snapshot)
	}
	return look(t, live)
}

func TestFaults(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		proxy, settings := labtest.Proxy(t, server)
		live := openWithTimeLimits(t, settings)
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
			target := seen(t, openWithTimeLimits(t, other.Settings()), stranger)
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
		proxy, settings := labtest.Proxy(t, server)
		stage, live := labtest.Stage(t, server), openWithTimeLimits(t, settings)
		truth := stage.HotRow(3)
		awaitTruth(t, live, truth)
		look(t, live)
		stage.Until("the spare connections", func() bool { return stage.Connections("user = 'root'") == 4 })
		pool := server.Pool("root", "", "")
		defer pool.Close()
		var crowd []*sql.Conn
		fill := func() {
			for conn, err := pool.Conn(t.Context()); err == nil; conn, err = pool.Conn(t.Context()) {
				crowd = append(crowd, conn)
			}
		}
		fill()
		g := awaitTruth(t, live, truth)
		if !model.DefaultLimits().Crowded(g.Snapshot.Server) {
			t.Errorf("not crowded: %+v", g.Snapshot.Server)
		}
		// Polls that hang lose their own connection and the one that they borrow, but not the kill's.
		proxy.Rewrite(func(statement string) string {
			if strings.Contains(statement, "GLOBAL STATUS WHERE") {
				return "DO SLEEP(3600)"
			}
			return statement
		})
		for range 4 {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			_, _ = live.Snapshot(ctx)
			cancel()
			fill()
		}
		proxy.Rewrite(nil)
		kill(t, live, g.Target(truth.Roots[0]), model.KillConnection, model.Gone, "")
		for _, conn := range crowd {
			_ = conn.Close()
		}
	})
}

func TestSpareConnectionsBackOff(t *testing.T) {
	labtest.Each(t, []string{lab.MariaDB}, nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		stage.Do("CREATE USER single WITH MAX_USER_CONNECTIONS 1", "GRANT PROCESS ON *.* TO single")
		settings := server.Settings()
		settings.User = "single"
		live, before := openWithTimeLimits(t, settings), stage.Count("SHOW GLOBAL STATUS LIKE 'Connections'")
		dialled := func() int { return stage.Count("SHOW GLOBAL STATUS LIKE 'Connections'") - before }
		began := time.Now()
		stage.Until("both spares to be refused", func() bool { look(t, live); return dialled() >= 2 })
		for range 20 {
			look(t, live)
		}
		// Each of the two rests for at least two seconds, however slow the polls were.
		if n, elapsed := dialled(), time.Since(began); n > 2+int(elapsed.Seconds()) {
			t.Errorf("%d attempts to connect in %v", n, elapsed)
		}
	})
}

// ProxySQL goes on routing a connection only while it can track each variable that was set. It passes over wait_timeout.
func TestOnlyVariablesThatAProxyTracksAreSet(t *testing.T) {
	tracked := strings.Fields(`autocommit sql_mode sql_select_limit sql_big_selects sql_safe_updates time_zone long_query_time
		lock_wait_timeout innodb_lock_wait_timeout max_execution_time max_statement_time wsrep_sync_wait wait_timeout`)
	labtest.Each(t, labtest.Usually("8.4", lab.MariaDB), nil, func(t *testing.T, server *lab.Server) {
		truth := labtest.Stage(t, server).HotRow(1)
		proxy, settings := labtest.Proxy(t, server)
		live := open(t, settings)
		g := awaitTruth(t, live, truth)
		live.Explain(t.Context(), g.Target(g.Snapshot.Waits[0].Waiter))
		var set []string
		for _, statement := range proxy.Statements() {
			if !strings.HasPrefix(statement, link.Tag+"SET") {
				continue
			}
			labtest.Lacks(t, statement, "@", "18446744073709551615")
			for _, assignment := range regexp.MustCompile(`(\w+) =`).FindAllStringSubmatch(statement, -1) {
				set = append(set, assignment[1])
			}
		}
		if len(set) == 0 || slices.ContainsFunc(set, func(name string) bool { return !slices.Contains(tracked, name) }) {
			t.Errorf("it sets %v", set)
		}
	})
}

func TestTheSitesSettingsChangeNothing(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		truth := stage.HotRow(20)
		const tea = "UPDATE stock SET qty = 0 WHERE id = 1 /* 茶 */"
		waiter := stage.Connect("app").Block(tea)
		truth.Blocked++
		stage.Do("CREATE USER dba", "GRANT PROCESS, SELECT, UPDATE ON *.* TO dba", "SET GLOBAL sql_select_limit = 5, max_join_size = 10, completion_type = 'CHAIN',"+
			" init_connect = 'SET NAMES latin1', sql_mode = 'ANSI', sql_safe_updates = 1, long_query_time = 0, log_output = 'TABLE', slow_query_log = ON")
		if !server.IsMySQL8() { // where this account could not keep its reads out of the log
			stage.Do("SET GLOBAL log_queries_not_using_indexes = ON")
		}
		settings := server.Settings()
		settings.User = "dba"
		live := openWithTimeLimits(t, settings)
		g := awaitTruth(t, live, truth)
		if plan := live.Explain(t.Context(), g.Target(truth.Roots[0])); len(plan.Steps) == 0 && server.Version != lab.MariaDB {
			t.Errorf("no plan: %v", plan.Refusal)
		}
		live.Details(t.Context(), g.Target(waiter.ID))
		stage.Do("SET GLOBAL sql_select_limit = DEFAULT, max_join_size = DEFAULT, slow_query_log = OFF")
		lab.RefreshTrx()
		open := stage.Count("SELECT COUNT(*) FROM information_schema.innodb_trx")
		logged := stage.Count("SELECT COUNT(*) FROM mysql.slow_log WHERE user_host LIKE 'dba%' AND sql_text LIKE '%innodb_trx%'")
		if got := g.Session(waiter.ID).Statement; got != tea || open != truth.Blocked+1 || logged > 0 {
			t.Errorf("statement %q; %d transactions open; %d polls in the slow log", got, open, logged)
		}
	})
}

// An Aurora reader answers SHOW ENGINE INNODB STATUS with no rows.
func TestAnEmptyReplyIsNotACalmServer(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		truth := labtest.Stage(t, server).HotRow(3)
		emptied := func(reply string, parts ...string) source.Live {
			proxy, settings := labtest.Proxy(t, server)
			proxy.Rewrite(func(statement string) string {
				if slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(statement, part) }) {
					return reply
				}
				return statement
			})
			return open(t, settings)
		}
		const noRows, noText = "SELECT 1 FROM dual WHERE FALSE", "SELECT '' AS Status"
		truth.Codes, truth.Key = nil, ""
		for _, reply := range []string{noRows, noText} {
			live := emptied(reply, "INNODB STATUS")
			awaitTruth(t, live, truth)
			if holders, err := live.Holders(t.Context(), []string{"shop.stock"}); err != nil || len(holders.Holders) == 0 {
				t.Errorf("%+v, %v", holders, err)
			}
		}
		for _, parts := range [][]string{{"INNODB STATUS", "innodb_trx"}, {"performance_schema.threads", ".processlist", "SHOW FULL PROCESSLIST"}} {
			eventually(t, emptied(noRows, parts...), func(g *diagnose.Graph) error {
				if g.Snapshot.Blind() == nil {
					return fmt.Errorf("without %q it claims to see", parts)
				}
				return nil
			})
		}
	})
}
