package source_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/internal/present"
	"locktop/model"
)

// dangerous says why a statement could stall this server in this incident, or returns "".
func dangerous(statement, version, incident string) string {
	sql := strings.ToLower(statement)
	has := func(part string) bool { return strings.Contains(sql, part) }
	longQueue, manyLocks := strings.HasSuffix(incident, "0-waiters") || incident == "both", strings.HasSuffix(incident, "-locks") || incident == "both"
	switch {
	case has(" sys."), has("set global"), has("analyze"):
		return "it is never to be sent"
	case longQueue && (has("innodb_lock_waits") || has("innodb_locks")):
		return "it lists every edge"
	case longQueue && has("innodb_trx") && version != "8.4" && version != "9":
		return "it works out every edge"
	case longQueue && has("data_lock_waits") && !has(" where requesting_"):
		return "it lists every edge"
	case has(".data_locks") && (!has("where engine_") || manyLocks && version != "9"):
		return "it walks every lock"
	}
	return ""
}

func TestPileUps(t *testing.T) {
	labtest.Each(t, labtest.Usually("5.7", "8.0", "8.4"), lab.Roomy, func(t *testing.T, server *lab.Server) {
		if !labtest.Full() {
			testSmallestPileUps(t, server)
			return
		}
		for _, incident := range lab.PileUps {
			t.Run(incident.Name, func(t *testing.T) {
				_, truth := labtest.Play(t, server, incident.Name)
				testPileUp(t, server, incident.Name, truth)
			})
		}
	})
}

// testSmallestPileUps has each kind just past the size at which locktop must read it in another way.
func testSmallestPileUps(t *testing.T, server *lab.Server) {
	for name, play := range map[string]func(*lab.Stage) lab.Truth{
		"many-locks":   func(st *lab.Stage) lab.Truth { return st.ManyLocks(1) },
		"many-roots":   func(st *lab.Stage) lab.Truth { return st.ManyRoots(40) },
		"behind-alter": func(st *lab.Stage) lab.Truth { return st.DDLQueue(410) },
	} {
		t.Run(name, func(t *testing.T) { testPileUp(t, server, name, play(labtest.Stage(t, server))) })
	}
	if server.Version == "8.4" || server.Version == "9" { // the others start from the status text however many are connected
		t.Run("idle", func(t *testing.T) { testPileUp(t, server, "idle", labtest.Stage(t, server).AmongIdle(1010)) })
	}
	// The rest are one queue, which grows until the status text is cut. Each test kills one of its waiters.
	stage := labtest.Stage(t, server)
	truth := stage.HotRow(400)
	t.Run("400-waiters", func(t *testing.T) { testPileUp(t, server, "400-waiters", truth) })
	stage.Crowd(1201, "app", lab.Same(lab.Sell))
	truth.Blocked = 1600
	t.Run("1600-waiters", func(t *testing.T) { testPileUp(t, server, "1600-waiters", truth) })
	stage.Waiter("app", lab.Sell)
	stage.ManyLocks(1)
	t.Run("both", func(t *testing.T) { testPileUp(t, server, "both", truth) })
}

// A fresh source's first reading must be right and harmless, and so must details, EXPLAIN and the recheck before a kill.
func testPileUp(t *testing.T, server *lab.Server, name string, truth lab.Truth) {
	proxy, settings := labtest.Proxy(t, server)
	live := open(t, settings)
	g := look(t, live)
	if err := truth.Compare(g, name == "both"); err != nil {
		t.Fatalf("%.500v\n%s", err, dump(g))
	}
	if modern := server.Version != "5.7" && server.Version != lab.MariaDB; modern && (inferred(g) || g.Snapshot.Coverage == model.Partial) {
		t.Errorf("this server can be asked, so nothing should be guessed:\n%s", dump(g))
	}
	if len(g.Roots) > len(truth.Roots)+1 {
		t.Errorf("%d roots, want %d", len(g.Roots), len(truth.Roots))
	}
	root := g.Target(truth.Roots[0])
	if details := live.Details(t.Context(), root); len(details.Notes) > 0 {
		t.Errorf("details: %v", details.Notes)
	}
	live.Explain(t.Context(), g.Target(g.Waiters(truth.Roots[0])[0].Waiter))
	last := g.Waiters(truth.Roots[0])
	if outcome, detail := killOne(t, live, g.Target(last[len(last)-1].Waiter), model.KillConnection); outcome != model.Gone {
		t.Errorf("kill: %s: %s", outcome, detail)
	}
	for _, statement := range proxy.Statements() {
		// From 8.4, one small transaction's locks are found by its id.
		small := server.Version == "8.4" && slices.ContainsFunc(g.Snapshot.Sessions, func(s model.Session) bool {
			return s.Trx != nil && s.Trx.RowsLocked() < 10 && strings.Contains(statement, "WHERE engine_transaction_id = "+s.Trx.ID+" ")
		})
		if why := dangerous(statement, server.Version, name); why != "" && !small {
			t.Errorf("%s: %s", why, statement)
		}
	}
}

// Past the size at which they can be asked, 5.7 and MariaDB keep what they knew and infer the rest.
func TestLongQueueBehindAHolderThatChangedNothing(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.0", lab.MariaDB}, lab.Roomy, func(t *testing.T, server *lab.Server) {
		for name, read := range map[string]string{"exclusive": "FOR UPDATE", "shared": "LOCK IN SHARE MODE"} {
			t.Run(name, func(t *testing.T) {
				stage, live := labtest.Stage(t, server), open(t, server.Settings())
				stage.Connect("batch", "BEGIN", "UPDATE orders SET status = 'x' WHERE id = 10")
				holder := stage.Connect("app", "BEGIN", "SELECT qty FROM stock WHERE id = 1 "+read)
				stage.Crowd(3, "app", lab.Same(lab.Sell))
				truth := lab.Truth{Roots: []string{holder.ID}, Blocked: 3, Kind: model.KindRow}
				awaitTruth(t, live, truth)
				stage.Crowd(397, "app", lab.Same(lab.Sell))
				truth.Blocked = 400
				g := look(t, live)
				labtest.Check(t, truth.Compare(g, false))
				if remembers := server.Version != "8.0" && name == "exclusive"; remembers && (len(g.Roots) != 1 || !strings.Contains(present.Evidence(g.Roots[0].Certainty), "earlier reading")) {
					t.Errorf("the holder was not remembered:\n%s", dump(g))
				}
				labtest.Check(t, truth.Compare(look(t, open(t, server.Settings())), false))
			})
		}
	})
}

func TestQuietServer(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		proxy, settings := labtest.Proxy(t, server)
		live := open(t, settings)
		for _, transaction := range []bool{false, true} {
			if transaction {
				stage.Connect("app", "BEGIN", lab.Sell)
			}
			eventually(t, live, func(g *diagnose.Graph) error {
				if transaction && (len(g.Snapshot.Sessions) != 1 || g.Snapshot.Sessions[0].Time.About() < 1) || proxy.MostConnections() < 3 {
					return errors.New("not settled")
				}
				return nil
			})
			stage.Until("the spare connections to be set up", func() bool { return stage.Connections("db = '"+link.OwnSchema+"'") >= 3 })
			for _, statement := range proxy.Statements() {
				if !strings.HasPrefix(statement, link.Tag) && statement != "select @@version_comment limit 1" {
					t.Errorf("not tagged: %s", statement)
				}
			}
			g := look(t, live)
			if sent := proxy.Statements(); len(sent) > 6 {
				t.Errorf("a poll sent %d statements:\n%s", len(sent), strings.Join(sent, "\n"))
			}
			c := g.Snapshot.Counters
			if slices.Contains([]*int64{c.RowWaits, c.RowWaitMS, c.Timeouts, c.Deadlocks, c.Waiting}, nil) || g.Snapshot.Server.MaxConnections != 600 {
				t.Errorf("a counter is missing:\n%s", dump(g))
			}
		}
		if most := proxy.MostConnections(); most != 3 {
			t.Errorf("%d connections, want 3", most)
		}
	})
}

// Another monitor that reads innodb_trx without pause keeps it from ever refreshing.
func TestStaleTransactionTable(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		ended := stage.Connect("app", "BEGIN", "SELECT qty FROM stock WHERE id = 2 FOR UPDATE")
		stage.Connect("app").Block("SELECT qty FROM stock WHERE id = 2 FOR UPDATE")
		seen(t, live, ended)
		pool, done := server.Pool("root", "", ""), make(chan struct{})
		pool.SetMaxIdleConns(4)
		var rivals sync.WaitGroup
		defer pool.Close()
		defer rivals.Wait()
		defer close(done)
		for range 3 {
			rivals.Go(func() {
				for {
					select {
					case <-done:
						return
					case <-time.After(2 * time.Millisecond):
						_, _ = pool.Exec("SELECT COUNT(*) FROM information_schema.innodb_trx")
					}
				}
			})
		}
		// An incident that has ended must not live on in the table.
		stage.Until("the rivals to start", func() bool { return pool.Stats().OpenConnections > 0 })
		ended.Run("COMMIT")
		eventually(t, live, func(g *diagnose.Graph) error {
			if len(g.Snapshot.Waits) > 0 {
				return errors.New("a wait that has ended still shows")
			}
			return nil
		})
		// A stall of this machine lets the table refresh, so each try changes what it should show.
		truth := stage.HotRow(1)
		eventually(t, live, func(g *diagnose.Graph) error {
			if slices.ContainsFunc(g.Snapshot.Notices, func(n model.Notice) bool { return strings.Contains(present.Say(n.Problem), "stale") }) {
				return truth.Compare(g, false)
			}
			if len(g.Snapshot.Waits) == truth.Blocked && g.Snapshot.Sessions[0].Trx.Isolation != "" {
				stage.Waiter("app", lab.Sell)
				truth.Blocked++
			}
			return errors.New("no notice says that innodb_trx is stale")
		})
	})
}

func TestBusyServerNeverShowsAPhantom(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		labtest.Play(t, server, "busy")
		live, waits := open(t, server.Settings()), 0
		for polls := 0; polls < 25 || waits == 0 && polls < 500; polls++ {
			lab.RefreshTrx()
			g := look(t, live)
			for _, w := range g.Snapshot.Waits {
				if waits++; w.Lock.Kind != model.KindRow || g.Session(w.Waiter).User != "app" || w.Lock.Object != "" && w.Lock.Object != "shop.stock" {
					t.Fatalf("a wait that never was: %+v\n%s", w, dump(g))
				}
			}
		}
		if waits == 0 {
			t.Error("no wait was ever caught")
		}
	})
}

func TestAMovingQueueIsStillAQueue(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		for _, clients := range []int{20, 150} {
			stage, live := labtest.Stage(t, server), open(t, server.Settings())
			stage.FlashSale(clients)
			queued := 0
			for range 10 {
				lab.RefreshTrx()
				g := look(t, live)
				if len(g.Snapshot.Waits) == 0 && g.Snapshot.Coverage != model.Partial || len(g.Roots) > 4 {
					t.Logf("%d waits under %d roots:\n%s", len(g.Snapshot.Waits), len(g.Roots), dump(g))
				} else {
					queued++
				}
			}
			// All but one of the clients wait nearly all the time. A stall of this machine can empty the queue once.
			if queued < 9 {
				t.Errorf("%d clients: only %d of 10 readings showed their queue", clients, queued)
			}
			labtest.Check(t, stage.Close())
		}
	})
}

// The oldest transaction in a queue need not be at its head.
func TestAQueueOutOfOrder(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		holder := stage.Connect("app", "BEGIN", lab.Sell)
		late := stage.Connect("app", "BEGIN", "UPDATE stock SET qty = 1 WHERE id = 2")
		stage.Crowd(40, "app", lab.Same(lab.Sell))
		late.Block(lab.Sell)
		lab.RefreshTrx()
		g := look(t, open(t, server.Settings()))
		if err := (lab.Truth{Roots: []string{holder.ID}, Blocked: 41, Kind: model.KindRow}).Compare(g, false); err != nil || inferred(g) {
			t.Errorf("%v\n%s", err, dump(g))
		}
	})
}

// Read-only holders are not in MySQL's status text, and MariaDB gives them no id.
func TestManySharedHolders(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.0", lab.MariaDB}, lab.Roomy, func(t *testing.T, server *lab.Server) {
		const read = "SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE"
		stage := labtest.Stage(t, server)
		readers := map[string]*lab.Session{}
		for range 400 {
			reader := stage.Connect("report", "BEGIN", read)
			readers[reader.ID] = reader
		}
		stage.Crowd(200, "app", lab.Same(lab.Sell))
		proxy, settings := labtest.Proxy(t, server)
		live := open(t, settings)
		g := look(t, live)
		if w := g.Snapshot.Waits; len(w) != 200 || !w[0].More || g.Frees(g.Roots[0].ID) != 0 {
			t.Errorf("the cut list of holders is not marked:\n%s", dump(g))
		}
		target := g.Target(g.Roots[0].ID)
		first := readers[target.Session.ID]
		stage.Age(first.ID, int(target.Session.Time.Most())+3) // idle times are whole seconds, and are compared with some slack
		first.Run("COMMIT", "BEGIN", "SELECT * FROM orders WHERE id = 10 LOCK IN SHARE MODE")
		kill(t, live, target, model.KillConnection, model.Refused, "has run something since")
		alive(t, stage, first)
		labtest.Lacks(t, strings.Join(proxy.Statements(), "\n"), "innodb_trx")
	})
}

// Without innodb_trx, only a lock's thread says whose it is, and that becomes the thread of whoever splits its page.
func TestWhoeverSplitAPageIsNotItsReader(t *testing.T) {
	labtest.Each(t, []string{"8.0"}, lab.Roomy, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		stage.HotRow(300)
		stage.Do("CREATE TABLE shop.memo (id INT PRIMARY KEY, note TEXT)", "INSERT INTO shop.memo (id) VALUES (5)")
		stage.Connect("report", "BEGIN", "SELECT * FROM memo WHERE id = 4 LOCK IN SHARE MODE")
		inserter := stage.Connect("app")
		inserter.Block("INSERT INTO memo (id) VALUES (4)")
		mover := stage.Connect("app", "BEGIN", "INSERT INTO memo VALUES (6, REPEAT('x', 7000)), (7, REPEAT('x', 7000)), (8, REPEAT('x', 7000))")
		holder := stage.Connect("app", "BEGIN", "UPDATE orders SET status = 'old' WHERE id = 10")
		stage.Connect("report").Block("SELECT * FROM orders WHERE id = 10 LOCK IN SHARE MODE")
		deleter := stage.Connect("app")
		deleter.Block("DELETE FROM orders WHERE id = 10")
		holder.Run("UPDATE orders SET status = 'longer' WHERE id = 10")
		stage.Age(deleter.ID, 3) // a younger wait with no holder is taken to have ended
		g := look(t, open(t, server.Settings()))
		if w := g.Wait(inserter.ID); w == nil || !w.Inferred() && g.Blocked(mover.ID) > 0 {
			t.Errorf("with its transaction open:\n%s", dump(g))
		}
		if w := g.Wait(deleter.ID); w == nil || w.Inferred() || g.Blocked(holder.ID) == 0 {
			t.Errorf("a writer that has moved a waiting reader's lock is not certain:\n%s", dump(g))
		}
		mover.Run("COMMIT")
		if g := look(t, open(t, server.Settings())); g.Wait(inserter.ID) == nil || !g.Wait(inserter.ID).Inferred() && g.Blocked(mover.ID) > 0 {
			t.Errorf("after its commit:\n%s", dump(g))
		}
	})
}

// Such a waiter makes its holder's lock too, so the server lists both under its thread.
func TestACrowdsSampleHasAReaderBehindAnInsert(t *testing.T) {
	labtest.Each(t, []string{"8.0"}, lab.Roomy, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		stage.Pooled(300)
		inserter := stage.Connect("app", "BEGIN", "INSERT INTO stock (id, qty) VALUES (9999, 1)")
		stage.Connect("app", "BEGIN", lab.Sell)
		reader, seller := stage.Connect("app"), stage.Connect("app")
		look(t, live)
		reader.Block("SELECT * FROM stock WHERE id = 9999 FOR SHARE")
		seller.Block(lab.Sell)
		snapshot, err := live.Sample(t.Context())
		labtest.Check(t, err)
		if g := diagnose.Analyze(snapshot, model.DefaultLimits()); g.Wait(reader.ID) == nil || g.Blocked(inserter.ID) != 1 {
			t.Error(dump(g))
		}
	})
}

func TestARootIsKeptAmongManyBlockers(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		truth := stage.HotRow(60)
		forgotten := stage.Connect("report", "BEGIN", "SELECT COUNT(*) FROM stock")
		stage.Connect("deploy").Block("ALTER TABLE stock ADD note TEXT")
		truth.Blocked++
		g := always(t, live, func(g *diagnose.Graph) error { return truth.Compare(g, true) })
		if g.Blocked(forgotten.ID) != 1 || g.Frees(truth.Roots[0]) != 60 {
			t.Errorf("the reader blocks %d, and the writer frees %d", g.Blocked(forgotten.ID), g.Frees(truth.Roots[0]))
		}
	})
}
