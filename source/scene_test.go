package source_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/scene"
	"locktop/internal/redact"
	"locktop/model"
	"locktop/source"
)

func eachCourt(t *testing.T, test func(*testing.T, *scene.Court)) {
	t.Parallel()
	for _, version := range labtest.Families() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			labtest.Require(t, version)
			court, err := scene.Open(t.Context(), version)
			labtest.Check(t, err)
			defer court.Close()
			test(t, court)
		})
	}
}

func TestScenes(t *testing.T) {
	eachCourt(t, func(t *testing.T, court *scene.Court) {
		for _, known := range scene.Scenes {
			if !known.On(court.Version) {
				continue
			}
			verdict, err := court.Try(t.Context(), scene.Parse(known.Script), func(p *scene.Playing, live source.Live) scene.Verdict {
				if g, _ := p.Read(t.Context(), live); g != nil && !known.Fits(p.Describe(g), !court.IsMySQL8()) {
					t.Errorf("%s: %s, want %s\n%s", known.Name, p.Describe(g), known.Waits, dump(g))
				}
				return court.Roots(t.Context())(p, live)
			})
			if err != nil || verdict.Fault != "" || verdict.Misranked || verdict.Waiters != strings.Count(known.Waits, ">") {
				t.Errorf("%s: %s %s, with %d waiters: %v", known.Name, verdict.Fault, verdict.Detail, verdict.Waiters, err)
			}
		}
		if court.Version != lab.MariaDB {
			testLockingStatements(t, court)
			testEachModeHasItsOwnStatement(t, court)
		}
		if court.Version == "8.4" {
			testTheJudgeCatchesWrongReadings(t, court)
			testAPreparedTransactionIsNotBlamedForWantOfThreads(t, court)
			testAPreparedTransactionsLockIsAGuessForWantOfHistory(t, court)
		}
		if court.Version == lab.MariaDB {
			testAWaiterIsNoCertainRootForWantOfThreads(t, court)
		}
		for seed := range uint64(20) {
			trial := []scene.Trial{court.Roots(t.Context()), court.Fixes(t.Context())}[seed%2]
			if verdict, err := court.TrySeed(t.Context(), seed, trial); err != nil || verdict.Fault != "" {
				t.Errorf("%s %v", verdict.Detail, err)
			}
		}
	})
}

// Without the list of threads, every lock looks like one whose connection has gone.
func testAPreparedTransactionIsNotBlamedForWantOfThreads(t *testing.T, court *scene.Court) {
	const script = "XA START 'scene'; DELETE FROM stock WHERE id = 1; XA END 'scene'; XA PREPARE 'scene';" +
		"B: BEGIN; B: UPDATE orders SET qty = 1 WHERE id = 5; C: ALTER TABLE orders ADD c4 INT"
	checkWithout(t, court, "FROM performance_schema.threads", script, 1)
}

// Its lock stays listed under the connection, which has gone on to another statement.
func testAPreparedTransactionsLockIsAGuessForWantOfHistory(t *testing.T, court *scene.Court) {
	const script = "A: XA START 'scene'; UPDATE orders SET qty = 2 WHERE id = 2; B: BEGIN; SELECT * FROM stock WHERE id = 7 FOR UPDATE;" +
		"C: LOCK TABLES stock WRITE, orders READ; A: XA END 'scene'; XA PREPARE 'scene'; SET GLOBAL read_only = ON"
	checkWithout(t, court, "FROM performance_schema.events_statements_history", script, 2)
}

func testAWaiterIsNoCertainRootForWantOfThreads(t *testing.T, court *scene.Court) {
	const script = "A: SELECT GET_LOCK('job', 3600); B: BEGIN; UPDATE stock SET qty = 5 WHERE id = 2; SELECT GET_LOCK('job', 3600);" +
		"C: SELECT * FROM stock WHERE id = 2 FOR UPDATE"
	checkWithout(t, court, "AS info FROM information_schema.processlist", script, 2)
}

func checkWithout(t *testing.T, court *scene.Court, withheld, script string, waiters int) {
	t.Helper()
	verdict, err := court.Try(t.Context(), scene.Parse(script), court.RootsAndRulesWithout(t.Context(), withheld))
	if err != nil || verdict.Fault != "" || verdict.Waiters != waiters {
		t.Errorf("%s %s, with %d waiters: %v", verdict.Fault, verdict.Detail, verdict.Waiters, err)
	}
}

type misreading struct {
	source.Source
	spoil func(*model.Snapshot)
}

func (m misreading) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	s, err := m.Source.Snapshot(ctx)
	if err == nil {
		m.spoil(s)
	}
	return s, err
}

func testTheJudgeCatchesWrongReadings(t *testing.T, court *scene.Court) {
	const script = "A: BEGIN; UPDATE stock SET qty = 1 WHERE id = 2; UPDATE stock SET qty = 1 WHERE id = 1; UPDATE stock SET qty = 3 WHERE id = 1;" +
		"B: UPDATE stock SET qty = 2 WHERE id = 1; C: DO 1"
	judge := func(padding int, spoil func(s *model.Snapshot, bystander string)) scene.Verdict {
		verdict, err := court.Try(t.Context(), scene.Parse(script+strings.Repeat("0", padding)), func(p *scene.Playing, live source.Live) scene.Verdict {
			spoilt := misreading{live, func(s *model.Snapshot) { spoil(s, p.Sessions[2].ID) }}
			return p.Judge(t.Context(), spoilt, true)
		})
		labtest.Check(t, err)
		return verdict
	}
	blame := func(earlier int) func(*model.Snapshot, string) {
		return func(s *model.Snapshot, _ string) {
			s.Sessions[0].Holds[0].Statement = s.Sessions[0].Earlier[earlier].SQL
		}
	}
	for _, c := range []struct {
		want  scene.Fault
		spoil func(s *model.Snapshot, bystander string)
	}{
		{"", blame(1)}, {scene.WrongStatement, blame(0)}, {scene.WrongStatement, blame(2)},
		{scene.MissedWaiter, func(s *model.Snapshot, _ string) { s.Waits = nil }},
		{scene.UnknownRoot, func(s *model.Snapshot, _ string) { s.Waits[0].Blockers = nil }},
		{scene.MissedHolder, func(s *model.Snapshot, bystander string) { s.Waits[0].Blockers = []string{bystander} }},
		{scene.InnocentRoot, func(s *model.Snapshot, bystander string) {
			s.Waits[0].Blockers = append(s.Waits[0].Blockers, bystander)
			s.Sessions = append(s.Sessions, model.Session{ID: bystander, Idle: true})
		}},
	} {
		// The order in which roots are ended goes by the scene's text, and an innocent one shows only when it comes last.
		caught := false
		for padding := 0; padding < 8 && !caught; padding++ {
			caught = judge(padding, c.spoil).Fault == c.want
		}
		if !caught {
			t.Errorf("the verdict was never %q", c.want)
		}
	}
	for _, position := range []int{0, 1} {
		verdict := judge(0, func(s *model.Snapshot, bystander string) {
			s.Waits[0].Blockers, s.Waits[0].Certainty = slices.Insert(s.Waits[0].Blockers, position, bystander), model.Guess(model.Quote("a guess"))
		})
		if !verdict.Ranked || verdict.Misranked != (position == 0) {
			t.Errorf("with a bystander at %d: %+v", position, verdict)
		}
	}
}

func TestAFullThreadsTableHidesNobody(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, []string{"--performance-schema-max-thread-instances=50"}, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		holder := stage.Connect("batch", "SELECT GET_LOCK('job', 0)")
		stage.Crowd(60, "app", lab.Same("SELECT GET_LOCK('job', 3600)"))
		labtest.Contains(t, dump(awaitTruth(t, live, lab.Truth{Roots: []string{holder.ID}, Blocked: 60, Kind: model.KindNamed})), "max_thread_instances")
	})
}

func TestNamesInAnotherLetterCase(t *testing.T) {
	labtest.Each(t, []string{"5.7", lab.MariaDB}, append(slices.Clone(lab.WithHistory), "--lower-case-table-names=1"), func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		holder := stage.Connect("batch", "LOCK TABLES orders WRITE")
		stage.Connect("app").Block("SELECT * FROM Shop.Orders")
		awaitTruth(t, live, lab.Truth{Roots: []string{holder.ID}, Blocked: 1, Kind: model.KindMetadata, Object: "shop.orders"})
	})
}

func TestBinaryPreparedStatements(t *testing.T) {
	labtest.Each(t, lab.Versions, lab.WithHistory, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		holder, waiter := stage.Connect("app", "BEGIN"), stage.Connect("app")
		holder.Prepared = true
		holder.Run(lab.Sell, "SELECT COUNT(*) FROM orders")
		waiter.Prepared = true
		waiter.Block("UPDATE stock SET qty = 0 WHERE id = 1")
		g := awaitTruth(t, live, lab.Truth{Roots: []string{holder.ID}, Blocked: 1, Kind: model.KindRow})
		labtest.Contains(t, string(g.Session(waiter.ID).Statement), "UPDATE stock SET qty = 0")
		labtest.Contains(t, string(g.Locking(holder.ID).Statement), lab.Sell)
	})
}

func TestTheStatusTextIsReadOnlyWhenItIsCheap(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		proxy, settings := labtest.Proxy(t, server)
		live := open(t, settings)
		neverRead := func(truth lab.Truth) {
			proxy.Statements()
			awaitTruth(t, live, truth)
			labtest.Lacks(t, strings.Join(proxy.Statements(), "\n"), "INNODB STATUS")
		}
		if server.Version == "8.4" {
			stage := labtest.Stage(t, server)
			neverRead(stage.HotRow(300))
			labtest.Check(t, stage.Close())
		}
		stage := labtest.Stage(t, server)
		stage.Do("SET GLOBAL innodb_status_output_locks = ON", "INSERT INTO shop.stock SELECT n + 1001, 500 FROM "+lab.Numbers(5)+" WHERE n < 30000")
		holder := stage.Connect("batch", "BEGIN", "UPDATE stock SET qty = 0")
		stage.Waiter("app", lab.Sell)
		neverRead(lab.Truth{Roots: []string{holder.ID}, Blocked: 1, Kind: model.KindRow, Object: "shop.stock"})
	})
}

func TestAgesInTheRepeatedHour(t *testing.T) {
	labtest.Require(t, "8.4")
	// In this zone, summer time ended ten minutes ago.
	change := time.Now().UTC().Add(time.Hour - 10*time.Minute)
	start := change.AddDate(0, 0, -30)
	t.Setenv("TZ", fmt.Sprintf("AAA0BBB,%d/0,%d/%s", start.YearDay()-1, change.YearDay()-1, change.Format(time.TimeOnly)))
	server := labtest.Start(t, "8.4")
	stage, live := labtest.Stage(t, server), open(t, server.Settings())
	truth := stage.HotRow(1)
	reader := stage.Connect("report", "BEGIN", "SELECT * FROM orders")
	stage.Age(reader.ID, 3)
	g := awaitTruth(t, live, truth)
	for _, age := range []float64{g.Session(truth.Roots[0]).Trx.Age.About(), g.Session(reader.ID).Trx.Age.About(), g.Snapshot.Waits[0].Age.About()} {
		if age < 1 || age > 60 {
			t.Errorf("an age of %v s:\n%s", age, dump(g))
		}
	}
}

func TestASlowLinkStillGivesAReading(t *testing.T) {
	labtest.Each(t, []string{"8.4"}, lab.Roomy, func(t *testing.T, server *lab.Server) {
		_, truth := labtest.Play(t, server, "200-roots")
		proxy, settings := labtest.Proxy(t, server)
		live := openWithTimeLimits(t, settings)
		delay := func(each time.Duration) {
			proxy.Rewrite(func(statement string) string {
				if time.Sleep(30 * time.Millisecond); strings.Contains(statement, "data_lock_waits") {
					time.Sleep(each)
				}
				return statement
			})
		}
		delay(0)
		if g := look(t, open(t, settings)); truth.Compare(g, false) != nil || g.Snapshot.Coverage == model.Partial {
			t.Errorf("over a 30 ms link: %.300v\n%s", truth.Compare(g, false), dump(g))
		}
		for _, each := range []time.Duration{3500 * time.Millisecond, 7 * time.Second} { // past the budget, and past the time limit
			delay(each)
			if s := look(t, live).Snapshot; s.Coverage != model.Partial || len(s.Waits) != 1000 {
				t.Errorf("at %v a statement: incomplete is %t, with %d waits", each, s.Coverage == model.Partial, len(s.Waits))
			}
		}
	})
}

// InnoDB prints a statement as it is, whatever its literals hold.
func TestAStatementCannotForgeAReport(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		live := open(t, server.Settings())
		for _, literal := range []string{
			"\n*** CARD 4111222\n",
			"\n*** (2) TRANSACTION:\nTRANSACTION 99, ACTIVE 1 sec\nMySQL thread id 999, OS thread handle 1, query id 1 localhost app updating\ncard_4111222\n",
			"\n---TRANSACTION 99, ACTIVE 1 sec\n1 lock struct(s), heap size 1, 1 row lock(s)\nMySQL thread id 999, query id 1 localhost app\n4111222",
			"\n*** WE ROLL BACK TRANSACTION (1)\n4111222" + strings.Repeat("x", 3500),
		} {
			stage := labtest.Stage(t, server)
			update := func(id string) string {
				return "UPDATE stock SET qty = 1 WHERE id = " + id + " AND qty\n>= 0\n  AND '" + literal + "' <> ''"
			}
			first, second := stage.Connect("app", "BEGIN", update("1")), stage.Connect("app", "BEGIN", update("2"))
			first.Block(update("2"))
			if lab.RefreshTrx(); len(look(t, live).Snapshot.Sessions) != 2 {
				t.Errorf("a made-up transaction:\n%s", dump(look(t, live)))
			}
			second.Collide(update("1"))
			d := look(t, live).Snapshot.Deadlocks[0]
			if len(d.Parties) != 2 || d.Parties[0].Connection != first.ID && d.Parties[1].Connection != first.ID || d.Victim == "" || len(d.Problems) > 0 {
				t.Fatalf("%+v", d)
			}
			for _, p := range d.Parties {
				if p.Connection != first.ID && p.Connection != second.ID || !strings.HasPrefix(update("1"), string(p.Statement)) && !strings.HasPrefix(update("2"), string(p.Statement)) {
					t.Errorf("%s ran %q", p.Connection, p.Statement)
				}
			}
			labtest.Lacks(t, fmt.Sprintf("%+v", redact.Apply(redact.Values, d)), "4111222", "id 999")
			labtest.Check(t, stage.Close())
		}
	})
}
