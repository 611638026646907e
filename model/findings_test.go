package model

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestFindingsAndTheirInnocentTwins(t *testing.T) {
	row := Lock{Kind: KindRow, Object: "shop.stock", Key: "id=1", Place: "1:2:3", Mode: "X,REC_NOT_GAP"}
	trx := func(age float64, locked, changed int64) *Transaction {
		return &Transaction{Age: age, Locked: &locked, Changed: changed}
	}
	const update = "UPDATE stock SET qty = 0 WHERE id = 1"
	for name, c := range map[string]struct {
		holder  Session
		waiters int
		want    string
	}{
		"idle":                          {Session{Idle: true, Seconds: 1, Trx: trx(2, 1, 1)}, 1, "idle-transaction"},
		"between two statements":        {Session{Idle: true, Trx: trx(2, 1, 1)}, 1, ""},
		"old":                           {Session{Statement: update, Trx: trx(61, 1, 1)}, 1, "long-transaction"},
		"hot":                           {Session{Statement: update, Trx: trx(2, 1, 1)}, 5, "hot-row"},
		"a few waiters":                 {Session{Statement: update, Trx: trx(2, 1, 1)}, 4, ""},
		"scan":                          {Session{Statement: update, Trx: trx(2, 5000, 1)}, 1, "locking-scan"},
		"indexed bulk update":           {Session{Statement: update, Trx: trx(2, 15000, 5000)}, 1, ""},
		"large":                         {Session{Statement: update, Trx: trx(2, 30000, 10000)}, 1, "large-transaction"},
		"locking read that returns all": {Session{Trx: trx(2, 5000, 1), Earlier: []Statement{{SQL: "SELECT * FROM stock FOR UPDATE", Examined: 5000, Rows: 5000}}}, 1, ""},
		"plain read that scans":         {Session{Trx: trx(2, 1, 1), Earlier: []Statement{{SQL: "SELECT COUNT(*) FROM stock", Examined: 5000, Rows: 1}, {SQL: update, Examined: 1, Rows: 1}}}, 1, ""},
		"worst first":                   {Session{Idle: true, Seconds: 70, Trx: trx(80, 5000, 1)}, 5, "locking-scan idle-transaction hot-row long-transaction"},
	} {
		c.holder.ID = "1"
		s := &Snapshot{Sessions: []Session{c.holder}}
		for i := range c.waiters {
			s.Waits = append(s.Waits, Wait{Waiter: strconv.Itoa(i + 2), Blockers: []string{"1"}, Lock: row})
		}
		var codes []string
		for _, f := range Analyze(s, DefaultLimits()).Roots[0].Findings {
			if codes = append(codes, f.Code); f.Summary == "" || f.Now == "" || f.ForGood == "" {
				t.Errorf("%s: %+v lacks a part", name, f)
			}
		}
		if !slices.Equal(codes, strings.Fields(c.want)) {
			t.Errorf("%s: %v, want %q", name, codes, c.want)
		}
		for _, server := range []Server{{}, {NoWait: true}, {NoWait: true, SkipLocked: true}} {
			s.Server = server
			advice := Analyze(s, DefaultLimits()).Roots[0].Cause.ForGood
			if name == "hot" && (strings.Contains(advice, "NOWAIT") != server.NoWait || strings.Contains(advice, "SKIP LOCKED") != server.SkipLocked) {
				t.Errorf("%+v is advised: %s", server, advice)
			}
		}
	}
}

func TestModesReadAsWords(t *testing.T) {
	for mode, want := range map[string]string{
		"X,GAP": "exclusive, gap before id=10", "S,REC_NOT_GAP": "shared, id=10", "X": "exclusive, id=10 and the gap before it",
		"X,GAP,INSERT_INTENTION": "insert into the gap before id=10",
	} {
		if got := (Lock{Kind: KindRow, Key: "id=10", Mode: mode}).Words(); got != want {
			t.Errorf("%s: %q, want %q", mode, got, want)
		}
	}
	if got := (Lock{Kind: KindRow, Key: "10", Hex: "8000000a", Mode: "X,REC_NOT_GAP"}).Words(); got != "exclusive, probably 10 (hex 8000000a)" {
		t.Errorf("a guess reads as %q", got)
	}
}
