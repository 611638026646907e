package diagnose

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"locktop/internal/remedy"
	"locktop/model"
)

func TestFindingsAndTheirInnocentTwins(t *testing.T) {
	row := model.Lock{Kind: model.KindRow, Object: "shop.stock", Key: "id=1", Place: "1:2:3", Mode: "X,REC_NOT_GAP"}
	trx := func(age float64, locked, changed int64) *model.Transaction {
		return &model.Transaction{Age: model.Clocked(age), Locked: &locked, Changed: changed}
	}
	const update = "UPDATE stock SET qty = 0 WHERE id = 1"
	for name, c := range map[string]struct {
		holder  model.Session
		waiters int
		want    string
	}{
		"idle":                          {model.Session{Idle: true, Time: model.Clocked(1), Trx: trx(2, 1, 1)}, 1, "idle-transaction"},
		"between two statements":        {model.Session{Idle: true, Time: model.Clocked(0), Trx: trx(2, 1, 1)}, 1, ""},
		"old":                           {model.Session{Statement: update, Time: model.Clocked(0), Trx: trx(61, 1, 1)}, 1, "long-transaction"},
		"hot":                           {model.Session{Statement: update, Trx: trx(2, 1, 1)}, 5, "hot-row"},
		"a few waiters":                 {model.Session{Statement: update, Trx: trx(2, 1, 1)}, 4, ""},
		"scan":                          {model.Session{Statement: update, Trx: trx(2, 5000, 1)}, 1, "locking-scan"},
		"indexed bulk update":           {model.Session{Statement: update, Trx: trx(2, 15000, 5000)}, 1, ""},
		"large":                         {model.Session{Statement: update, Trx: trx(2, 30000, 10000)}, 1, "large-transaction"},
		"locking read that returns all": {model.Session{Trx: trx(2, 5000, 1), Earlier: []model.Statement{{SQL: "SELECT * FROM stock FOR UPDATE", Examined: 5000, Rows: 5000}}}, 1, ""},
		"plain read that scans":         {model.Session{Trx: trx(2, 1, 1), Earlier: []model.Statement{{SQL: "SELECT COUNT(*) FROM stock", Examined: 5000, Rows: 1}, {SQL: update, Examined: 1, Rows: 1}}}, 1, ""},
		"worst first":                   {model.Session{Idle: true, Time: model.Clocked(70), Trx: trx(80, 5000, 1)}, 5, "locking-scan idle-transaction hot-row long-transaction"},
	} {
		c.holder.ID = "1"
		c.holder.GoesOn = true
		s := &model.Snapshot{Coverage: model.Whole, Sessions: []model.Session{c.holder}}
		for i := range c.waiters {
			s.Waits = append(s.Waits, model.Wait{Waiter: strconv.Itoa(i + 2), Certainty: model.Sure, Blockers: []string{"1"}, Lock: row})
		}
		var codes []string
		for _, f := range Analyze(s, model.DefaultLimits()).Roots[0].Findings {
			if codes = append(codes, f.Code); f.Summary.IsZero() || f.Now.IsZero() || f.ForGood.Steps() == nil {
				t.Errorf("%s: %+v lacks a part", name, f)
			}
		}
		if !slices.Equal(codes, strings.Fields(c.want)) {
			t.Errorf("%s: %v, want %q", name, codes, c.want)
		}
	}
}

// behind is a reading in which waiters of one statement wait for a row of shop.t, which an idle holder took with another.
func behind(server model.Server, held, wanted string, waiters int) *Root {
	lock := model.Lock{Kind: model.KindRow, Object: "shop.t", Key: "id=1", Place: "1:2:3", Mode: "X"}
	holder := model.Session{ID: "1", DB: "shop", Idle: true, Time: model.Clocked(0), Trx: &model.Transaction{}, Earlier: []model.Statement{{SQL: model.SQL(held)}}, Holds: []model.Hold{{Lock: lock, Certainty: model.Sure, Statement: model.SQL(held), Step: 1}}}
	s := &model.Snapshot{Coverage: model.Whole, Server: server, Sessions: []model.Session{holder}}
	for i := range waiters {
		id := strconv.Itoa(i + 2)
		s.Sessions, s.Waits = append(s.Sessions, model.Session{ID: id, DB: "shop", Statement: model.SQL(wanted)}), append(s.Waits, model.Wait{Waiter: id, Certainty: model.Sure, Blockers: []string{"1"}, Lock: lock})
	}
	return &Analyze(s, model.DefaultLimits()).Roots[0]
}

func TestAdviceNamesOnlyWhatTheServerHas(t *testing.T) {
	const lookup, next, join = "SELECT * FROM t WHERE id = 1 FOR UPDATE", "SELECT * FROM t WHERE state = 1 LIMIT 1 FOR UPDATE", "SELECT * FROM u JOIN t FOR UPDATE"
	for _, server := range []model.Server{{Flavor: model.MySQL}, {Flavor: model.MariaDB, NoWait: true}, {Flavor: model.MariaDB, NoWait: true, SkipLocked: true}, {Flavor: model.MySQL, NoWait: true, SkipLocked: true}} {
		for _, c := range []struct {
			statement string
			advised   *remedy.Remedy
			has       bool
		}{{lookup, remedy.NoWait, server.NoWait}, {lookup, remedy.SkipLocked, false}, {next, remedy.SkipLocked, server.SkipLocked}, {join, remedy.LockOf, server.SkipLocked && server.Flavor == model.MySQL}} {
			if advice := behind(server, c.statement, c.statement, 5).Cause.ForGood; advice.Steps() == nil || advice.Has(c.advised) != c.has {
				t.Errorf("%+v is advised, for %s: %v", server, c.statement, advice)
			}
		}
	}
}

// SKIP LOCKED would make a lookup miss its row, and the search for the highest number give a duplicate.
func TestAQueueIsToldFromALookup(t *testing.T) {
	for where, isQueue := range map[string]bool{
		"WHERE state = 'new' ORDER BY id":                    true,
		"WHERE sent_at IS NULL AND due < NOW() ORDER BY due": true,
		"WHERE queue = 'mail' AND (a IS NULL OR b < 5)":      true,
		"WHERE id = 7":                                      false,
		"WHERE id = 7 AND state = 'new'":                    false,
		"WHERE sku = 'A1' ORDER BY id":                      false,
		"WHERE user_id = 5 AND status = 'open' ORDER BY id": false,
		"ORDER BY number DESC":                              false,
		"WHERE status = 'issued' ORDER BY number DESC":      false,
		"ORDER BY id":                                       false,
	} {
		statement := "SELECT * FROM t " + where + " LIMIT 1 FOR UPDATE"
		if cause := behind(model.Server{SkipLocked: true}, statement, statement, 2).Cause; (cause.Code == "job-queue") != isQueue {
			t.Errorf("%s: %+v", where, cause)
		}
	}
}

// InnoDB lists no transaction that has used only MyISAM. But every idle connection has a last statement.
func TestALastStatementIsNoSignOfATransaction(t *testing.T) {
	for held, want := range map[string]string{"SHARED_READ": "idle-transaction", "": ""} {
		holder := model.Session{ID: "1", Idle: true, Time: model.Clocked(5), Earlier: []model.Statement{{SQL: "SELECT * FROM t"}}}
		wait := model.Wait{Waiter: "2", Blockers: []string{"1"}, Lock: model.Lock{Kind: model.KindMetadata, Object: "shop.t"}, Held: held, Certainty: model.Guess(model.Quote("a guess"))}
		cause := Analyze(&model.Snapshot{Coverage: model.Whole, Sessions: []model.Session{holder}, Waits: []model.Wait{wait}}, model.DefaultLimits()).Roots[0].Cause
		if cause.Code != want {
			t.Errorf("holding %q: %+v, want the code %q", held, cause, want)
		}
	}
}

func TestACycleWithAGuessedWaitIsAGuess(t *testing.T) {
	for _, evidence := range []string{"", "a guess"} {
		row := model.Lock{Kind: model.KindRow}
		waits := []model.Wait{{Waiter: "1", Blockers: []string{"2"}, Lock: row, Certainty: map[bool]model.Certainty{true: model.Sure, false: model.Guess(model.Quote(evidence))}[evidence == ""]}, {Waiter: "2", Blockers: []string{"1"}, Lock: row, Certainty: model.Sure}}
		g := Analyze(&model.Snapshot{Coverage: model.Whole, Sessions: []model.Session{{ID: "1"}, {ID: "2"}}, Waits: waits}, model.DefaultLimits())
		if root, fix := g.Roots[0], g.Fixes()[0]; !root.Certainty.Reason.Same(model.Quote(evidence)) || fix.Inferred() != (evidence != "") {
			t.Errorf("with the evidence %q: %+v, and %+v", evidence, root.Certainty, fix)
		}
	}
}

func TestGuessesFromOneStartAreOneFix(t *testing.T) {
	row := model.Lock{Kind: model.KindRow}
	g := Analyze(&model.Snapshot{Coverage: model.Whole,
		Server:   model.Server{Pasted: true},
		Sessions: []model.Session{{ID: "1", Idle: true}, {ID: "2", Idle: true}, {ID: "3"}, {ID: "4"}},
		Waits:    []model.Wait{{Waiter: "3", Blockers: []string{"1"}, Lock: row, Certainty: model.Guess(model.Quote("a guess"))}, {Waiter: "4", Blockers: []string{"1", "2"}, Lock: row, Certainty: model.Guess(model.Quote("a guess"))}},
	}, model.DefaultLimits())
	if fixes := g.Fixes(); len(fixes) != 1 || fixes[0].Frees != 2 {
		t.Errorf("the fixes are %+v", fixes)
	}
}
