package source_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/killing"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source"
)

func kill(t *testing.T, live source.Killer, target model.Target, mode model.KillMode, want model.Outcome, words string) {
	t.Helper()
	if outcome, detail := killOne(t, live, target, mode); outcome != want || !strings.Contains(detail, words) {
		t.Errorf("kill: %s: %s; want %s: %s", outcome, detail, want, words)
	}
}

func alive(t *testing.T, stage *lab.Stage, s *lab.Session) {
	t.Helper()
	if stage.Connections("id = "+s.ID) != 1 {
		t.Errorf("%s was killed", s.ID)
	}
}

func TestKill(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		live := open(t, server.Settings())
		t.Run("connection frees the waiter", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			holder := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = 0 WHERE id = 1")
			waiter := stage.Connect("app").Block(lab.Sell)
			kill(t, live, seen(t, live, holder), model.KillQuery, model.Refused, "no statement")
			kill(t, live, seen(t, live, holder), model.KillConnection, model.Gone, "")
			labtest.Check(t, waiter.Result())
			if qty := stage.Count("SELECT qty FROM shop.stock WHERE id = 1"); qty != 499 {
				t.Errorf("qty is %d: the holder was not rolled back", qty)
			}
		})
		t.Run("query cancels the DDL and frees what the graph says", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			holder := stage.Connect("report", "BEGIN", "SELECT * FROM orders")
			alter := stage.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT /* 🎉 */")
			readers := stage.Crowd(3, "app", lab.Same("SELECT COUNT(*) FROM orders"))
			target := seen(t, live, alter)
			if frees := look(t, live).FreesByCancel(alter.ID); frees != len(readers) {
				t.Errorf("frees %d", frees)
			}
			kill(t, live, target, model.KillQuery, model.Gone, "")
			for _, reader := range readers {
				labtest.Check(t, reader.Result())
			}
			alive(t, stage, alter)
			alive(t, stage, holder)
		})
		t.Run("a target that has moved on is spared", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			writer := stage.Connect("app", "BEGIN", lab.Sell)
			target := seen(t, live, writer)
			writer.Run("COMMIT")
			kill(t, live, target, model.KillConnection, model.Refused, "already ended")
			writer.Run("BEGIN", lab.Sell)
			kill(t, live, target, model.KillConnection, model.Refused, "different transaction")
			alive(t, stage, writer)

			// Read-only transactions of one connection share an id.
			reader := stage.Connect("report", "BEGIN", "SELECT * FROM orders")
			target = seen(t, live, reader)
			reader.Run("COMMIT", "SELECT SLEEP(1.1)", "BEGIN", "SELECT * FROM orders")
			kill(t, live, target, model.KillConnection, model.Refused, "different transaction")
			alive(t, stage, reader)

			target = seen(t, live, writer)
			target.Server.Run.Started -= 100
			kill(t, live, target, model.KillConnection, model.Refused, "different server")
			target = seen(t, live, writer)
			writer.Leave()
			kill(t, live, target, model.KillConnection, model.Refused, "already gone")
		})
		t.Run("own and system threads are refused", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			stage.Do("CREATE USER watcher", "GRANT ALL ON *.* TO watcher", "SET GLOBAL event_scheduler = ON")
			settings := server.Settings()
			settings.User = "watcher"
			own := open(t, settings)
			g := look(t, own)
			find := func(user string) model.Target {
				var s model.Session
				stage.Until(user, func() bool { return stage.Connections("user = '"+user+"'") > 0 })
				labtest.Check(t, server.DB.QueryRow("SELECT MIN(id), MIN(user), MIN(host) FROM information_schema.processlist WHERE user = ?", user).Scan(&s.ID, &s.User, &s.Host))
				return model.Target{Server: g.Snapshot.Server, Session: s, SeenAt: g.Snapshot.TakenAt}
			}
			kill(t, own, find("watcher"), model.KillConnection, model.Refused, "own connections")
			kill(t, own, find("event_scheduler"), model.KillConnection, model.Refused, "system")
		})
	})
}

func TestAmazonsServersAreKnownWithoutTheirProcedures(t *testing.T) {
	t.Parallel()
	proxy, settings := labtest.Proxy(t, labtest.Start(t, "8.4"))
	for _, variable := range []string{"'aurora_version', '3.05.2'", "'basedir', '/rdsdbbin/mysql-8.4/'"} {
		proxy.Rewrite(func(statement string) string {
			if strings.Contains(statement, "SHOW VARIABLES") {
				return "SELECT * FROM (SELECT * FROM performance_schema.session_variables WHERE variable_name <> 'basedir' UNION ALL SELECT " + variable + ") v (variable_name, value)"
			}
			return statement
		})
		if procedure := look(t, open(t, settings)).Snapshot.Server.KillProcedure; procedure != "rds_kill" {
			t.Errorf("with %s, it kills by %q", variable, procedure)
		}
	}
}

func TestKillThroughAManagedServersProcedures(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		labtest.Check(t, server.Exec("CREATE USER master", "GRANT PROCESS ON *.* TO master", "GRANT SELECT ON performance_schema.* TO master"))
		proxy, settings := labtest.Proxy(t, server)
		settings.User = "master"
		for _, procedure := range []string{"mysql.rds_kill", "mysql.az_kill"} {
			stage := labtest.Stage(t, server)
			holder := stage.Connect("app", "BEGIN", lab.Sell)
			waiter := stage.Waiter("app", lab.Sell)
			live := open(t, settings)
			kill(t, live, seen(t, live, holder), model.KillConnection, model.Refused, "GRANT ")

			stage.Do("CREATE PROCEDURE "+procedure+"(thread BIGINT) DO thread", "CREATE PROCEDURE "+procedure+"_query(thread BIGINT) KILL QUERY thread",
				"GRANT EXECUTE ON mysql.* TO master")
			live = open(t, settings)
			proxy.Statements()
			target := seen(t, live, waiter)
			kill(t, live, target, model.KillQuery, model.Gone, "")
			labtest.Contains(t, strings.Join(proxy.Statements(), "\n"), killing.Statement(target, model.KillQuery), "CALL "+procedure+"_query("+waiter.ID+")")
			kill(t, openWithKillSlack(t, settings, 0), seen(t, live, holder), model.KillConnection, model.Unconfirmed, "still there")
			stage.Do("DROP PROCEDURE "+procedure, "CREATE PROCEDURE "+procedure+"(thread BIGINT) KILL CONNECTION thread")
			kill(t, live, seen(t, live, holder), model.KillConnection, model.Gone, "")
			stage.Do("DROP PROCEDURE " + procedure)
			labtest.Check(t, stage.Close())
		}
	})
}

func TestAHolderThatLetsGoIsSpared(t *testing.T) {
	labtest.Each(t, labtest.Families(), lab.WithHistory, func(t *testing.T, server *lab.Server) {
		live := open(t, server.Settings())
		for _, c := range []struct{ take, want, release string }{
			{"SELECT GET_LOCK('job', 1)", "SELECT GET_LOCK('job', 3600)", "SELECT RELEASE_LOCK('job')"},
			{"LOCK TABLES stock WRITE", lab.Sell, "UNLOCK TABLES"},
			{"FLUSH TABLES WITH READ LOCK", lab.Sell, "UNLOCK TABLES"},
		} {
			stage := labtest.Stage(t, server)
			holder := stage.Connect("batch", c.take)
			waiter := stage.Connect("app").Block(c.want)
			target := seen(t, live, holder)
			holder.Run(c.release)
			labtest.Check(t, waiter.Result())
			kill(t, live, target, model.KillConnection, model.Refused, "blocks nobody now")
			holder.Run("SELECT GET_LOCK('other', 1)")
			stage.Connect("app").Block("SELECT GET_LOCK('other', 3600)")
			kill(t, live, target, model.KillConnection, model.Refused, "released the lock that was shown")
			alive(t, stage, holder)
			kill(t, live, seen(t, live, holder), model.KillConnection, model.Gone, "")
			labtest.Check(t, stage.Close())
		}
	})
}

// How long a rollback lasts depends on the machine, so what is said meanwhile is tested on the slow-rollback tapes.
func TestAKillIsNotOverUntilItsRollbackIs(t *testing.T) {
	labtest.Each(t, labtest.Usually(lab.MariaDB), nil, func(t *testing.T, server *lab.Server) {
		stage, truth := labtest.Play(t, server, "million-rows")
		live := openWithKillSlack(t, server.Settings(), 0)
		target := look(t, live).Target(truth.Roots[0])
		outcome, detail := killOne(t, live, target, model.KillConnection)
		if outcome == model.Refused {
			t.Fatal(detail)
		}
		stage.Until("the kill to be over", func() bool {
			if outcome != model.Gone {
				lab.RefreshTrx()
				outcome, _ = killing.OutcomeOf(target, look(t, live).Snapshot, model.KillConnection)
			}
			return outcome == model.Gone
		})
		labtest.Lacks(t, stage.Status(), "ROLLING BACK")
		stage.Until("the waiter to finish", func() bool { return stage.Connections("info LIKE 'UPDATE%'") == 0 })
	})
}

func TestAKillThatEndedNoHolderIsNotTakenForOne(t *testing.T) {
	labtest.Each(t, []string{"8.4", lab.MariaDB}, nil, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		holder, sleeper, dba := stage.Connect("app", "BEGIN", lab.Sell), stage.Connect("app"), stage.Connect("app")
		stage.Connect("app").Block(lab.Sell)
		eventually(t, live, func(g *diagnose.Graph) error {
			if len(g.Snapshot.Waits) == 0 || g.Snapshot.Waits[0].Age.About() < 1 {
				return errors.New("nobody has waited for a second")
			}
			return nil
		})
		noneEnded := func(g *diagnose.Graph) error {
			if slices.ContainsFunc(g.Snapshot.Kills, func(kill model.Kill) bool { return !kill.Futile() }) {
				return fmt.Errorf("it found %+v", g.Snapshot.Kills)
			}
			return nil
		}
		dba.Run("KILL QUERY " + holder.ID)
		if g := always(t, live, noneEnded); !g.Session(holder.ID).Idle {
			t.Errorf("the holder is no longer idle:\n%s", dump(g))
		}
		if server.Version != lab.MariaDB { // whose count alone cannot tell whom a kill was for
			dba.Run("KILL QUERY " + sleeper.ID)
			holder.Run("COMMIT").Leave()
			always(t, live, noneEnded)
		}
	})
}

func TestARefusalNamesSystemUser(t *testing.T) {
	labtest.Each(t, []string{"8.4"}, nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		stage.Do("GRANT SYSTEM_USER ON *.* TO deploy", "CREATE USER dba", "GRANT PROCESS, CONNECTION_ADMIN ON *.* TO dba")
		holder := stage.Connect("deploy", "BEGIN", lab.Sell)
		settings := server.Settings()
		settings.User = "dba"
		live := open(t, settings)
		kill(t, live, seen(t, live, holder), model.KillConnection, model.Refused, "GRANT SYSTEM_USER ON *.* TO 'dba'@'%';")
		stage.Do("GRANT SYSTEM_USER ON *.* TO dba")
		kill(t, open(t, settings), seen(t, live, holder), model.KillConnection, model.Gone, "")
	})
}

func TestAProxyWarnsAndRefuses(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	stage, truth := labtest.Play(t, server, "hot-row")
	proxy, settings := labtest.Proxy(t, server)
	proxy.Rewrite(func(statement string) string {
		if statement == "select @@version_comment limit 1" {
			return "SELECT '(ProxySQL)'"
		}
		return statement
	})
	live := open(t, settings)
	g := awaitTruth(t, live, truth)
	labtest.Contains(t, dump(g), "This is ProxySQL")
	kill(t, live, g.Target(truth.Roots[0]), model.KillConnection, model.Refused, "ProxySQL")
	live.Explain(t.Context(), g.Target(g.Snapshot.Waits[0].Waiter))
	labtest.Lacks(t, strings.Join(proxy.Statements(), "\n"), "KILL", "FOR CONNECTION")
	proxy.Rewrite(nil)
	for version, name := range map[string]string{"8.4.2 23.08.4-maxscale": "MaxScale", "8.4.2-router": "MySQL Router"} {
		proxy.Greet(version)
		kill(t, open(t, settings), g.Target(truth.Roots[0]), model.KillConnection, model.Refused, name)
	}
	proxy.Greet("")
	proxy.Renumber()
	kill(t, open(t, settings), g.Target(truth.Roots[0]), model.KillConnection, model.Refused, "a proxy that numbers connections itself")
	alive(t, stage, &lab.Session{ID: truth.Roots[0]})
}

// The grants that a notice prints must be enough to watch, and those that a refusal prints enough to kill.
func TestPrivileges(t *testing.T) {
	labtest.Each(t, labtest.Families(), lab.WithHistory, func(t *testing.T, server *lab.Server) {
		stage, truth := labtest.Play(t, server, "chain")
		stage.Do("CREATE USER 'locktop'@'%'")
		settings := server.Settings()
		settings.User = "locktop"
		g := look(t, open(t, settings))
		for _, section := range []model.Section{model.SectionWaits, model.SectionTransactions, model.SectionMetadata, model.SectionDeadlocks} {
			if n := g.Snapshot.Blind(section); n == nil || present.Say(n.Fix) != "GRANT PROCESS ON *.* TO 'locktop'@'%';" {
				t.Fatalf("%s with no grants: %+v", section, n)
			}
		}

		stage.Do(present.Say(g.Snapshot.Blind(model.SectionWaits).Fix))
		truth.Key = ""
		// Once anyone has run LOCK TABLES, this account cannot tell an ALTER's open table from that, and so who the readers wait behind.
		stage.Connect("report", "LOCK TABLES digits READ").Leave()
		onlyWaits := truth
		onlyWaits.Codes = nil
		g = awaitTruth(t, open(t, settings), onlyWaits)
		const grant = "GRANT SELECT ON performance_schema.* TO 'locktop'@'%';"
		labtest.Contains(t, dump(g), grant)

		stage.Do(grant)
		live := open(t, settings)
		awaitTruth(t, live, truth)
		g = always(t, live, func(g *diagnose.Graph) error {
			for i := range g.Snapshot.Sessions { // this account is only to watch
				g.Snapshot.Sessions[i].KillRefusal = model.Reason{}
			}
			if strings.Contains(dump(g), "GRANT") || g.Session(truth.Roots[0]).Latest() == "" {
				return errors.New("the documented grants are not enough")
			}
			return truth.Compare(g, false)
		})
		outcome, detail := killOne(t, live, g.Target(truth.Roots[0]), model.KillConnection)
		_, fix, found := strings.Cut(detail, ": ")
		if outcome != model.Refused || !found {
			t.Fatalf("kill without the privilege: %s: %s", outcome, detail)
		}
		stage.Do(fix)
		kill(t, open(t, settings), g.Target(truth.Roots[0]), model.KillConnection, model.Gone, "")
	})
}

func TestPreparedXARemedyWorks(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		const xid = "X'6f27001b', 'b', 7"
		stage.Connect("app", "XA START "+xid, lab.Sell, "XA END "+xid, "XA PREPARE "+xid).Leave()
		waiter := stage.Connect("app").Block(lab.Sell)
		g := awaitTruth(t, live, lab.Truth{Roots: []string{"trx:"}, Blocked: 1, Kind: model.KindRow})
		kill(t, live, g.Target(g.Roots[0].ID), model.KillConnection, model.Refused, "no connection")
		_, choices, _ := strings.Cut(present.Say(g.Roots[0].Cause.Now), "Then run ")
		commit, _, _ := strings.Cut(choices, ";")
		stage.Do(commit)
		labtest.Check(t, errors.Join(stage.Err, waiter.Result()))
	})
}

func TestLongTransaction(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		// trx_started is in the system zone, whatever the server's default is.
		labtest.Check(t, server.Exec("SET GLOBAL time_zone = '+08:00'"))
		_, truth := labtest.Play(t, server, "one-waiter")
		live, limits := open(t, server.Settings()), model.DefaultLimits()
		truth.Never = []string{"long-transaction"}
		awaitTruth(t, live, truth)
		truth.Codes, truth.Never, limits.Transaction = truth.Never, nil, 1
		eventually(t, live, func(g *diagnose.Graph) error { return truth.Compare(diagnose.Analyze(g.Snapshot, limits), false) })
	})
}

func killOne(t *testing.T, live source.Killer, target model.Target, mode model.KillMode) (model.Outcome, string) {
	kill := live.KillSome(t.Context(), []model.Target{target}, mode)[0]
	return kill.Outcome, present.Say(kill.Detail)
}
