package source_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source"
)

// seen polls until the session is in a reading, and freezes it.
func seen(t *testing.T, live source.Source, s *lab.Session) model.Target {
	t.Helper()
	return eventually(t, live, func(g *diagnose.Graph) error {
		if g.Snapshot.Session(s.ID) == nil {
			return errors.New(s.ID + " is not listed")
		}
		return nil
	}).Target(s.ID)
}

func texts(statements []model.Statement) []string {
	var list []string
	for _, s := range statements {
		list = append(list, string(s.SQL))
	}
	return list
}

func TestDetails(t *testing.T) {
	labtest.Each(t, labtest.Families(), lab.WithHistory, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		const other = "UPDATE stock SET qty = 7 WHERE id = 2"
		long := "UPDATE stock SET qty = 0 WHERE id = 1 AND qty NOT IN (" + strings.Repeat("123456, ", 400) + "7)"
		holder := stage.Connect("app", "BEGIN", "SELECT 'old'", "COMMIT", "SELECT 'between'", "BEGIN", other, lab.Sell)
		manual := stage.Connect("app", "SELECT 'old'", "SET autocommit = 0", "UPDATE stock SET qty = 7 WHERE id = 3")
		waiter := stage.Connect("app", "SELECT 'old'").Block(long)
		for s, want := range map[*lab.Session][]string{holder: {other, lab.Sell}, manual: {"UPDATE stock SET qty = 7 WHERE id = 3"}, waiter: nil} {
			d := live.Details(t.Context(), seen(t, live, s))
			if got := texts(d.Earlier); !slices.Equal(got, want) || len(d.Notes) > 0 {
				t.Errorf("earlier statements %v with notes %v, want %v", got, d.Notes, want)
			}
			labtest.Contains(t, d.Program, "shop-api")
			if s == waiter && string(d.Statement) != long {
				t.Errorf("the statement has %d of its %d bytes", len(d.Statement), len(long))
			}
		}

		stage.Do("CREATE PROCEDURE shop.sell() BEGIN START TRANSACTION; UPDATE stock SET qty = 7 WHERE id = 8; DO SLEEP(3600); END")
		caller := stage.Connect("app", "SELECT 'old'").Block("CALL sell()")
		if got := texts(live.Details(t.Context(), seen(t, live, caller)).Earlier); len(got) != 2 || got[0] != "CALL sell()" || !strings.HasSuffix(got[1], "id = 8") {
			t.Errorf("inside a procedure: %q", got)
		}

		target := seen(t, live, manual)
		manual.Run("COMMIT", "UPDATE stock SET qty = 7 WHERE id = 4")
		if d := live.Details(t.Context(), target); len(d.Earlier) > 0 || len(d.Notes) != 1 {
			t.Errorf("details of a later transaction: %+v", d)
		}

		// The server counts the last statement's own time as sleep.
		slow := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = 7 WHERE id = 9", "SELECT SLEEP(4)")
		ended := time.Now()
		stage.Waiter("app", "UPDATE stock SET qty = 7 WHERE id = 9")
		if idle := seen(t, live, slow).Session.Time.About(); idle > time.Since(ended).Seconds()+2 {
			t.Errorf("idle for %v s, %v after its statement ended", idle, time.Since(ended))
		}
	})
}

func TestExplain(t *testing.T) {
	labtest.Each(t, labtest.Families(), lab.WithHistory, func(t *testing.T, server *lab.Server) {
		live := open(t, server.Settings())
		explain := func(s *lab.Session) model.Plan { return live.Explain(t.Context(), seen(t, live, s)) }
		scans := func(p model.Plan) bool {
			return slices.ContainsFunc(p.Steps, func(s model.PlanStep) bool { return !s.Scan.IsZero() })
		}
		t.Run("plans", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			holder := stage.Connect("batch", "BEGIN", "UPDATE orders SET status = 'paid' WHERE code = 1007", "SELECT 1")
			update := stage.Waiter("app", "UPDATE orders SET status = 'sent' WHERE id = 500")
			read := stage.Waiter("app", "SELECT * FROM orders WHERE id = 600 FOR UPDATE")
			p := explain(holder)
			if !scans(p) || server.Version != lab.MariaDB && !strings.Contains(fmt.Sprint(present.SayAll(p.Warnings)), "implicit conversion") {
				t.Errorf("the idle holder's scan and its conversion are not flagged: %+v", p)
			}
			p = explain(update)
			if len(p.Steps) != 1 || scans(p) || strings.Contains(present.Say(p.Origin), "own plan") == (server.Version == lab.MariaDB) {
				t.Errorf("the waiting UPDATE: %+v", p)
			}
			if p = explain(read); len(p.Steps) != 1 || !slices.Contains(p.Steps[0].Cells, "PRIMARY") {
				t.Errorf("the waiting SELECT: %+v", p)
			}
		})
		t.Run("cannot write", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			// No rollback undoes a write to MyISAM.
			const body = "() RETURNS INT DETERMINISTIC BEGIN UPDATE shop.calls SET n = n + 1; RETURN 1; END"
			stage.Do("CREATE TABLE shop.calls (n INT) ENGINE = MyISAM", "INSERT INTO shop.calls VALUES (0)",
				"CREATE FUNCTION shop.bump"+body, "CREATE FUNCTION shop.bin_to_uuid"+body,
				"CREATE VIEW shop.first AS SELECT * FROM shop.stock WHERE id = shop.bump()")
			for statement, reason := range map[string]string{
				"SELECT * FROM stock WHERE id = bump()":                                           "bump()",
				"SELECT * FROM stock WHERE id = `shop`.`bump` ()":                                 "bump",
				"SELECT * FROM stock WHERE id = /*!50000 bump() */":                               "version comment",
				"SELECT * FROM first":                                                             "view",
				"SELECT qty INTO @q FROM stock WHERE id = 1":                                      "variable",
				"SELECT * FROM stock WHERE id = 1 OR qty IN (" + strings.Repeat("1,", 600) + "1)": "cut off",
				"SAVEPOINT a": "only SELECT",
			} {
				s := stage.Connect("app", "BEGIN", "SELECT qty FROM stock WHERE id = 2", statement)
				before := stage.Count("SELECT n FROM shop.calls")
				if p := explain(s); !strings.Contains(present.Say(p.Refusal), reason) || stage.Count("SELECT n FROM shop.calls") != before {
					t.Errorf("%.60s: refusal %v, want %v and no write", statement, p.Refusal, reason)
				}
			}
			if server.Version == "5.7" || server.Version == lab.MariaDB { // where the name is no built-in's
				s := stage.Connect("app", "BEGIN", "SELECT * FROM stock WHERE id = bin_to_uuid()")
				labtest.Contains(t, present.Say(explain(s).Refusal), "stored function")
			}
		})
		t.Run("cannot hang", func(t *testing.T) {
			stage := labtest.Stage(t, server)
			holder := stage.Connect("report", "BEGIN", "SELECT * FROM orders WHERE user_id = 10")
			alter := stage.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT")
			reader := stage.Connect("app").Block("SELECT * FROM orders")
			labtest.Contains(t, present.Say(explain(reader).Refusal), "same queue")
			labtest.Contains(t, present.Say(explain(holder).Refusal), "gave up")
			if waiting := stage.Connections("info LIKE '/* locktop */ EXPLAIN%'"); waiting > 0 || len(look(t, live).Waiters(alter.ID)) != 1 {
				t.Error("the EXPLAIN is still in the queue")
			}
		})
	})
}

func TestLiveDeadlocks(t *testing.T) {
	labtest.Each(t, labtest.Families(), lab.WithHistory, func(t *testing.T, server *lab.Server) {
		live := open(t, server.Settings())
		counted := func() int64 { return *look(t, live).Snapshot.Counters.Deadlocks }
		for _, staged := range lab.Deadlocks {
			t.Run(staged.Name, func(t *testing.T) {
				before := counted()
				labtest.Play(t, server, "deadlock-"+staged.Name)
				snapshot := look(t, live).Snapshot
				if grown := counted() - before; grown != 1 {
					t.Errorf("the counter grew by %d", grown)
				}
				if len(snapshot.Deadlocks) != 1 {
					t.Fatalf("%d deadlocks", len(snapshot.Deadlocks))
				}
				d := snapshot.Deadlocks[0]
				if diagnose.PatternOf(&d).Code != staged.Pattern || len(d.Parties) != staged.Parties || d.Victim == "" || len(d.Problems) > 0 || d.At.IsZero() {
					t.Fatalf("pattern %v, %d parties, victim %v, problems %v:\n%v", diagnose.PatternOf(&d).Code, len(d.Parties), d.Victim, d.Problems, d.Raw)
				}
				for _, p := range d.Parties {
					if p.Wants.Hex != "" {
						t.Errorf("with a connection the key is still a guess: %+v", p.Wants)
					}
					if staged.Name == "rows" && (len(p.Earlier) != 1 || !strings.HasSuffix(string(p.Earlier[0]), strings.TrimPrefix(p.Holds[0].Key, "id="))) {
						t.Errorf("%s held %+v after %q", p.Name(), p.Holds, p.Earlier)
					}
				}
			})
		}
	})
}

// Each key is decoded from the status text for a writer, and from the server's lock table for a reader.
func TestKeysOfEveryType(t *testing.T) {
	keys := []struct{ column, value, want string }{
		{"TINYINT", "-128", ""}, {"MEDIUMINT", "-5", ""}, {"INT UNSIGNED", "4294967295", ""}, {"BIGINT", "-9223372036854775808", ""},
		{"BIGINT UNSIGNED", "18446744073709551615", ""}, {"DECIMAL(20,4)", "-1234567890123.4500", ""}, {"DECIMAL(5,2)", "0.07", ""},
		{"DATE", "'2026-02-28'", ""}, {"DATETIME", "'2026-02-28 23:59:01'", ""}, {"DATETIME(3)", "'1999-12-31 01:02:03.045'", ""},
		{"TIME(2)", "'-100:02:03.50'", ""}, {"YEAR", "2026", ""}, {"ENUM('a','b')", "'b'", ""}, {"VARCHAR(20)", "'茶叶'", ""},
		{"CHAR(8) CHARSET latin1", "'ab'", ""}, {"VARBINARY(4)", "0x00ff", ""},
		{"TIMESTAMP", "FROM_UNIXTIME(86400)", "'1970-01-02 00:00:00' UTC"},
	}
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		for _, lock := range []string{"FOR UPDATE", "LOCK IN SHARE MODE"} {
			for batch := range slices.Chunk(keys, 6) {
				want := map[string]string{}
				for _, key := range batch {
					table := fmt.Sprintf("shop.t%d", time.Now().UnixNano())
					stage.Do("CREATE TABLE " + table + " (k " + key.column + " PRIMARY KEY)")
					stage.Connect("app", "BEGIN", "INSERT INTO "+table+" VALUES ("+key.value+")")
					want[stage.Waiter("app", "SELECT * FROM "+table+" "+lock).ID] = "k=" + cmp.Or(key.want, key.value)
				}
				always(t, live, func(g *diagnose.Graph) (err error) {
					for id, key := range want {
						if w := g.Wait(id); w == nil || w.Lock.Key != key || w.Lock.Hex != "" {
							err = errors.Join(err, fmt.Errorf("%s: want %s, got %+v", lock, key, w))
						}
					}
					return err
				})
				labtest.Check(t, stage.Close())
				stage = labtest.Stage(t, server)
			}
		}
	})
}

func TestConnectionsStuckAtLoginAreWaiters(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		pool := server.Pool("root", "", "shop")
		defer pool.Close()
		stage, truth := labtest.Play(t, server, "drop-database")
		before, loggedIn := stage.Connections(lab.WaitsAboveInnoDB), atomic.Int32{}
		for range 5 {
			go func() {
				_ = pool.PingContext(t.Context())
				loggedIn.Add(1)
			}()
		}
		stage.Until("the logins", func() bool { return stage.Connections(lab.WaitsAboveInnoDB)+int(loggedIn.Load()) >= before+5 })
		truth.Blocked += 5 - int(loggedIn.Load()) // only some servers lock the schema at login
		awaitTruth(t, open(t, server.Settings()), truth)
	})
}
