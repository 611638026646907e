package locking

import (
	"fmt"
	"strings"
	"testing"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
)

// script reads statements between semicolons. Each found one row, or none after a 0. After a star, it made the lock.
// A last "..." cuts its text, "(gone)" has none, and "(forgotten)" stands for those that the history has lost.
// After an at sign, it was seen to wait for the lock. After a tilde, some statements before it are missing.
func script(text string) (trx Transaction) {
	trx.Isolation = "REPEATABLE READ"
	for sql := range strings.SplitSeq(text, "; ") {
		sql, afterGap := strings.CutPrefix(sql, "~")
		sql, awaited := strings.CutPrefix(sql, "@")
		sql, made := strings.CutPrefix(sql, "*")
		sql, none := strings.CutPrefix(sql, "0")
		if strings.HasPrefix(sql, "(forgotten") {
			trx.Gap, trx.MadeInGap, trx.WroteInGap = Forgotten, made, sql == "(forgotten writes)"
			continue
		}
		sql = strings.TrimPrefix(sql, "(gone)")
		step := Step{Statement: sqltext.Parse(sql, strings.HasSuffix(sql, "...")), Schema: "shop", Succeeded: true, MadeLock: made, Awaited: awaited, AfterGap: afterGap}
		if !none {
			step.Rows, step.Examined = 1, 1
		}
		trx.Steps = append(trx.Steps, step)
	}
	return trx
}

func serverWith(schema string) Server {
	var tables catalog.Catalog
	tables.ApplyScript("USE shop;" + schema)
	return Server{footprint.Session{Catalog: &tables}, func(table string) bool { return table == "shop.hidden" }}
}

var links = serverWith(`CREATE TABLE stock (id INT PRIMARY KEY, depot_id INT, FOREIGN KEY (depot_id) REFERENCES depot (id) ON DELETE CASCADE);
	CREATE TABLE line (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES stock (id));
	CREATE VIEW in_stock AS SELECT * FROM stock`)

func TestPick(t *testing.T) {
	const (
		take1  = "SELECT * FROM stock WHERE id = 1 LIMIT 1 FOR UPDATE"
		take7  = "SELECT * FROM stock WHERE id = 7 LIMIT 1 FOR UPDATE"
		write1 = "UPDATE stock SET qty = 0 WHERE id = 1"
		sell1  = "UPDATE stock SET qty = qty - 1 WHERE id = 1"
		share1 = "SELECT * FROM stock WHERE id = '1' LOCK IN SHARE MODE"
		audit  = "INSERT INTO audit (id) VALUES (1)"
		gap    = "X,GAP,INSERT_INTENTION"
	)
	for _, c := range []struct {
		script, key string
		wanted      lockmode.InnoDB
		want        string
	}{
		{take7 + "; " + take1, "id=1", "X", "1"},
		{take1 + "; " + write1, "id=1", "X", "0"},
		{"*" + take7 + "; " + take1, "id=1", "X", "1"},
		{"DELETE FROM stock WHERE tenant_id = 1 AND id = 8; DELETE FROM stock WHERE tenant_id = 1 AND id = 9", "(tenant_id=1, id=9)", "X", "1"},
		{"SELECT * FROM stock WHERE id = 1; " + audit + "; " + write1, "id=1", "X", "2"},
		{share1 + "; " + write1, "id=1", "X", "0"},
		{share1 + "; " + write1, "id=1", "S", "1"},
		{`SELECT * FROM stock WHERE note = 'O\'Brien' FOR UPDATE; ` + audit, "id=1", "X", "0"},
		{"0" + take1 + "; INSERT INTO stock (id) VALUES (1)", "id=1", "X", "1 several"},
		{"UPDATE stock SET qty = 0; " + write1, "id=1", "X", "1 several"},
		{"UPDATE stock SET id = 1 WHERE id = 7; " + write1, "id=1", "X", "1 several"},
		{"DELETE FROM stock WHERE code = 'b'; DELETE FROM stock WHERE code = 'a'", "code='a'", "X", "1"},
		{"DELETE FROM stock WHERE code = 'A'; DELETE FROM stock WHERE code = 'a'", "code='a'", "X", "1 several"},
		{"DELETE FROM stock WHERE code = 7; DELETE FROM stock WHERE code = '1'", "code='1'", "X", "1 several"},
		{take7 + "; " + take1, "1", "X", "1 several"},
		{take1 + "; 0" + take7 + "; 0DELETE FROM stock WHERE id = 3", "id=5", gap, "2 several"},
		{take1 + "; 0DELETE FROM stock WHERE id = 3", "id=5", gap, "1"},

		{"SELECT a, b...; " + audit, "id=1", "X", "0 cut"},
		{"*SELECT a, b...; " + audit, "id=1", "X", "0"},
		{"*SELECT a, b...; " + write1, "id=1", "X", "0 several"},
		{"SELECT a, b...; " + write1, "id=1", "X", "0 cut"},
		{"SELECT a, b...; " + sell1, "id=1", "X", "1 cut"},
		{"SELECT * FROM stock WHERE id = 1; (gone)", "id=1", "X", "-1 prepared"},
		{"CALL restock(); " + write1, "id=1", "X", "1 not-understood"},
		{"(forgotten); " + sell1, "id=1", "X", "0 forgotten"},
		{"(forgotten); " + write1, "id=1", "X", "-1 forgotten"},
		{"(forgotten); SELECT * FROM stock WHERE id = 1; " + write1, "id=1", "X", "1 forgotten"},
		{"(forgotten); " + audit, "id=1", "X", "-1 forgotten"},
		{"*(forgotten); " + write1, "id=1", "X", "-1 forgotten"},
		{"(forgotten); *" + take1, "id=1", "X", "0"},
		{"(forgotten writes); *" + take1, "id=1", "X", "0 forgotten"},
		{"INSERT INTO stock (id) VALUES (1); *" + take7, "id=1", "X", "0"},

		{audit + "; INSERT INTO line VALUES (9, 1)", "id=1", "X", "1"},
		{"INSERT INTO line VALUES (9, 1); " + write1, "id=1", "X", "0 several"},
		{"INSERT INTO line VALUES (9, 1); " + write1, "id=1", "S", "1"},
		{"DELETE FROM depot WHERE id = 4; " + write1, "id=1", "X", "1 several"},
		{"UPDATE in_stock SET qty = 0 WHERE id = 1; " + write1, "id=1", "X", "0 several"},
		{"UPDATE hidden SET qty = 0 WHERE id = 1; " + write1, "id=1", "X", "1 several"},
		{"SAVEPOINT a; " + take1 + "; ROLLBACK TO a; " + write1, "id=1", "X", "1 several"},
		{"SAVEPOINT a; INSERT INTO stock (id) VALUES (1); *ROLLBACK TO a; INSERT INTO stock (id) VALUES (1)", "id=1", "X", "3 several"},
		{take1 + "; SAVEPOINT a; " + write1 + "; ROLLBACK TO a", "id=1", "X", "0"},
		{take1 + "; *" + write1, "id=1", "X", "0 several"},
		{"*" + audit + "; " + write1, "id=1", "X", "0 several"},
		{"INSERT INTO stock (id) VALUES (0); " + write1, "id=1", "X", "1 several"},
		{"INSERT INTO stock (id) VALUES (1) ON DUPLICATE KEY UPDATE qty = 1; " + write1, "id=1", "X", "0 several"},
		{audit, "id=1", "X", "-1 unexplained"},

		{"*(forgotten writes); @SELECT a, b...; ~" + write1, "id=1", "X", "0"},
		{"UPDATE stock SET qty = 0 WHERE id = ?; @" + write1, "id=1", "X", "1"},
		{share1 + "; @" + write1, "id=1", "X", "1 several"},
		{audit + "; ~" + sell1, "id=1", "X", "1 forgotten"},
		{"*" + take7 + "; ~" + write1, "id=1", "X", "1 forgotten"},
		{take1 + "; ~" + write1, "id=1", "X", "0"},
		{audit + "; ~" + audit, "id=1", "X", "-1 forgotten"},
	} {
		choice := Pick(script(c.script), Lock{Object: "shop.stock", Row: true, Index: "PRIMARY", Key: c.key, Wanted: c.wanted}, links)
		if got := strings.TrimSpace(fmt.Sprint(choice.At, " ", choice.Doubt)); got != c.want {
			t.Errorf("%s\n%s of %s: %s, want %s", c.script, c.wanted, c.key, got, c.want)
		}
	}
}

func TestAtSerializableAPlainReadLocks(t *testing.T) {
	trx := script("SELECT * FROM stock WHERE id = 1; UPDATE stock SET qty = 0 WHERE id = 1")
	trx.Isolation = "SERIALIZABLE"
	if choice := Pick(trx, Lock{Object: "shop.stock", Row: true, Index: "PRIMARY", Key: "id=1", Wanted: "X"}, links); choice.At != 0 {
		t.Errorf("%+v", choice)
	}
}

func TestPickAboveRows(t *testing.T) {
	for text, c := range map[string]struct {
		lock Lock
		want Choice
	}{
		"SELECT 1; SELECT * FROM stock; DELETE FROM stock":              {Lock{Object: "shop.stock"}, Choice{1, Unconfirmed}},
		"SELECT * FROM stock; *(gone)":                                  {Lock{Object: "shop.stock"}, Choice{-1, Prepared}},
		"DO GET_LOCK('a', 0); DO GET_LOCK('A', 0); DO GET_LOCK('b', 0)": {Lock{Object: "a", Named: true}, Choice{1, Unconfirmed}},
		"*FLUSH TABLES WITH READ LOCK; SELECT 1":                        {Lock{}, Choice{At: 0}},
	} {
		if got := Pick(script(text), c.lock, Server{}); got != c.want {
			t.Errorf("%s: %+v, want %+v", text, got, c.want)
		}
	}
}

func TestWhatAStatementSetsOffIsNotRuledOut(t *testing.T) {
	lock := Lock{Object: "shop.stock", Row: true, Index: "PRIMARY", Key: "id=1", Wanted: "X"}
	cascade := script("DELETE FROM stock WHERE id = 7; UPDATE stock SET qty = 0 WHERE id = 1")
	trigger := script("INSERT INTO audit (id) VALUES (1); UPDATE stock SET qty = 0 WHERE id = 1")
	trigger.Steps[0].RanProgram = true
	if Pick(cascade, lock, serverWith("CREATE TABLE stock (id INT, up INT, FOREIGN KEY (up) REFERENCES stock (id) ON DELETE CASCADE)")).Doubt == "" || Pick(trigger, lock, links).Doubt == "" {
		t.Error("the later statement is certain")
	}
}

func TestAtReadCommittedAWaiterLetsGoOfARowThatNoLongerMatches(t *testing.T) {
	const claim, write = "UPDATE stock SET qty = 1 WHERE id = 1 AND qty = 0", "; DELETE FROM stock WHERE id = 1"
	for _, c := range []struct {
		script  string
		outcome bool
		want    Choice
	}{
		{"@" + claim + write, true, Choice{At: 0}},
		{"@0" + claim + write, true, Choice{1, Several}},
		{"@0SELECT * FROM stock WHERE id = 1 FOR UPDATE; INSERT INTO stock (id) VALUES (1)", true, Choice{1, Several}},
		{"@" + claim, false, Choice{0, Unconfirmed}},
		{"@SELECT * FROM stock WHERE id = ? FOR UPDATE", false, Choice{At: 0}},
	} {
		trx := script(c.script)
		trx.Isolation, trx.Steps[0].Succeeded = "READ COMMITTED", c.outcome
		if got := Pick(trx, Lock{Object: "shop.stock", Row: true, Index: "PRIMARY", Key: "id=1", Wanted: "X"}, links); got != c.want {
			t.Errorf("%s: %+v", c.script, got)
		}
	}
}
