package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/catalog"
	"locktop/internal/reason"
	"locktop/model"
)

const schema = `USE shop;
CREATE TABLE a (id INT PRIMARY KEY, name CHAR(9), n INT, note INT, UNIQUE KEY (name));
CREATE TABLE b (id INT PRIMARY KEY, n INT);
CREATE TABLE child (id INT AUTO_INCREMENT PRIMARY KEY, b_id INT, FOREIGN KEY (b_id) REFERENCES b (id));`

// slowLog has one connection's statements, which are parted by semicolons. One with "none" after it has found no row,
// and one with "slow" has taken a second. A "pause" is a second outside the database.
func slowLog(script string) string {
	var log strings.Builder
	now := time.Unix(1777629600, 0).UTC()
	for sql := range strings.SplitSeq(script, "; ") {
		took, rows := 100*time.Microsecond, 1
		if sql == "pause" {
			now = now.Add(time.Second)
			continue
		}
		for suffix, apply := range map[string]func(){" none": func() { rows = 0 }, " slow": func() { took = time.Second }, " many": func() { rows = 500_000 }} {
			if rest, has := strings.CutSuffix(sql, suffix); has {
				sql = rest
				apply()
			}
		}
		now = now.Add(took)
		fmt.Fprintf(&log, "# Time: %s\n# User@Host: app[app] @ web []  Id: 8\n# Query_time: %f Rows_examined: %d\nSET timestamp=1;\n%s;\n",
			now.Format(time.RFC3339Nano), took.Seconds(), rows, sql)
	}
	return log.String()
}

func auditOf(log string) (Result, error) {
	tables := &catalog.Catalog{}
	tables.ApplyScript(schema)
	a := New(Options{Catalog: tables, Schema: "shop", MaxIdle: 100 * time.Millisecond})
	if _, err := a.Read("log", strings.NewReader(log)); err != nil {
		return Result{}, err
	}
	return a.Finish()
}

func trx(statements ...string) string {
	return "BEGIN; " + strings.Join(statements, "; ") + "; COMMIT; "
}

func set(table string, id int) string {
	return fmt.Sprintf("UPDATE %s SET n = n + 1 WHERE id = %d", table, id)
}

const (
	lookUp, insert = "SELECT * FROM b WHERE id = 7 FOR UPDATE none", "INSERT INTO b VALUES (7, 0)"
	readCommitted  = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; "
)

func savepoint(statements ...string) string {
	return "SAVEPOINT s; " + strings.Join(statements, "; ") + "; RELEASE SAVEPOINT s; "
}

var scripts = []struct{ name, script, want string }{
	{"tables in opposite order", trx(set("a", 1), set("b", 1)) + trx(set("b", 1), set("a", 1)), "opposite-order"},
	{"rows in opposite order", trx(set("b", 1), set("b", 2)) + trx(set("b", 2), set("b", 1)), "opposite-order"},
	{"other rows in opposite order", trx(set("b", 1), set("b", 2)) + trx(set("b", 4), set("b", 3)), "opposite-order?"},
	{"one order", trx(set("b", 1), set("b", 2)) + trx(set("b", 9), set("b", 10)), ""},
	{"a list is taken in the index's order", trx("UPDATE b SET n = 1 WHERE id IN (2, 1)") + trx(set("b", 1), set("b", 2)), ""},
	{"a common lock first", trx(set("a", 5), set("b", 1), set("b", 2)) + trx(set("a", 5), set("b", 2), set("b", 1)), ""},
	{"its own rows", trx("INSERT INTO b VALUES (1, 0)", set("a", 1), set("b", 1)) + trx("INSERT INTO b VALUES (2, 0)", set("b", 2), set("a", 1)), ""},
	{"an upgrade", trx("SELECT * FROM b WHERE id = 1 LOCK IN SHARE MODE", set("b", 1)), "lock-upgrade"},
	{"a plain read under SERIALIZABLE", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; " + trx("SELECT * FROM b WHERE id = 1", set("b", 1)), "lock-upgrade"},
	{"a level lasts for one transaction", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; " + trx(set("a", 1)) + trx("SELECT * FROM b WHERE id = 1", set("b", 1)), ""},
	{"an upgrade by a foreign key", trx("INSERT INTO child (b_id) VALUES (1)", set("b", 1)), "foreign-key"},
	{"the parent first", trx(set("b", 1), "INSERT INTO child (b_id) VALUES (1)"), ""},
	{"a gap and an insert", trx(lookUp, insert), "gap-insert"},
	{"no gaps", readCommitted + trx(lookUp, insert), ""},
	{"autocommit off", "SET autocommit = 0; " + lookUp + "; " + insert + "; COMMIT; ", "gap-insert"},
	{"autocommit on", lookUp + "; " + insert + "; ", ""},
	{"two indexes, with no transaction", "UPDATE a SET n = 1 WHERE name = 'x'; UPDATE a SET name = 'y' WHERE id = 1; ", "index-order?"},
	{"wrapped tests", "BEGIN; " + set("a", 1) + "; " + set("b", 1) + "; ROLLBACK; BEGIN; " + set("b", 1) + "; pause; " + set("a", 1) + "; ROLLBACK; ", ""},
	{"a bug in wrapped tests", "BEGIN; " + savepoint(set("a", 1), set("b", 1)) + savepoint(set("b", 1), set("a", 1)) + "ROLLBACK; ", "opposite-order"},
	{"new keys in opposite order", trx("INSERT INTO b VALUES (10, 0), (11, 0)") + trx("INSERT INTO b VALUES (11, 0), (10, 0)"), "opposite-order"},
	{"other new keys", trx("INSERT INTO b VALUES (10, 0), (11, 0)") + trx("INSERT INTO b VALUES (13, 0), (12, 0)"), ""},
	{"a chained transaction", "BEGIN; " + set("a", 1) + "; " + set("b", 1) + "; COMMIT AND CHAIN; " + set("b", 1) + "; " + set("a", 1) + "; COMMIT; ", "opposite-order"},
	{"a named lock first", "SELECT GET_LOCK('x', 9); " + trx(set("b", 1), set("b", 2)) + trx(set("b", 2), set("b", 1)), ""},
	{"a named lock that is released", "DO GET_LOCK('x', 9); " + trx(set("b", 1), set("b", 2)) + "DO RELEASE_LOCK('x'); " + trx(set("b", 2), set("b", 1)), "opposite-order"},
	{"a read that never waits", trx(set("b", 1), set("b", 2)) + trx(set("b", 2), "SELECT * FROM b WHERE id = 1 FOR UPDATE SKIP LOCKED"), ""},
	{"a temporary table", "CREATE TEMPORARY TABLE own (id INT, n INT); " + trx(set("own", 1), set("own", 2), set("a", 1)), ""},
	{"the schema is the last word", "CREATE TABLE child (id INT PRIMARY KEY, b_id INT); " + trx("INSERT INTO child (b_id) VALUES (1)", set("b", 1)), "foreign-key"},
	{"a queue is not cleared", trx(set("b", 1), "DELETE FROM a ORDER BY note LIMIT 1") + trx(set("a", 1), set("b", 1)), "opposite-order"},
	{"a scan", "UPDATE a SET n = 1 WHERE note = 3; ", LockingScan},
	{"a test that clears its table", "DELETE FROM a; " + set("a", 1) + "; ", ""},
	{"idle with a lock", trx(set("a", 1), "pause"), IdleTransaction},
	{"idle before the lock", trx("SELECT 1", "pause", set("a", 1)), ""},
	{"a slow statement is not idle", trx(set("a", 1), "SELECT 1 slow"), ""},
	{"many rows", "UPDATE b SET n = 0 WHERE id > 5 many; ", LargeTransaction},
}

func TestRisks(t *testing.T) {
	for _, c := range scripts {
		result, err := auditOf(slowLog(c.script + "DO 1"))
		var got []string
		for _, risk := range result.Risks {
			name := map[bool]string{true: risk.Pattern, false: risk.Kind}[risk.Kind == Deadlock]
			got = append(got, name+map[bool]string{true: "?"}[risk.Inferred])
		}
		if err != nil || !result.Complete() || strings.Join(got, " ") != c.want {
			t.Errorf("%s: %q, want %q (%v, %+v)", c.name, got, c.want, err, result.Unknown)
		}
	}
}

func TestOneBugIsOneRiskWithOneID(t *testing.T) {
	idsOf := func(first int, line string) (ids []string) {
		script := ""
		for n := first; n < first+30; n++ {
			at := " /*file='pay.py%3A" + line + "'*/"
			script += trx(set("b", n%7)+at, set("b", n%5)+at, set("b", n%3)+at)
		}
		result, _ := auditOf(slowLog(script + "DO 1"))
		for _, risk := range result.Risks {
			ids = append(ids, risk.ID)
		}
		return ids
	}
	if a, b := idsOf(0, "12"), idsOf(11, "40"); len(a) != 1 || !slices.Equal(a, b) {
		t.Errorf("%q and %q", a, b)
	}
}

func TestWhatCannotBeToldIsNeverComplete(t *testing.T) {
	for script, want := range map[string]model.Code{
		"UPDATE b SET n = 1 WHERE id = 1 slow":                reason.OnlySlowStatements.Code,
		set("a", 1) + "; " + set("b", 1):                      reason.OnlySlowStatements.Code,
		trx(set("a", 1), "SELECT tally(1)") + "DO 1":          reason.RunsStoredCode.Code,
		"CREATE TABLE c (id INT PRIMARY KEY); " + set("c", 1): reason.MayLackKeys.Code,
		"SELECT 1; BEGIN":                                     reason.NothingLocks.Code,
		trx(set("a", 1)) + set("nowhere", 1):                  reason.TableNotInSchema.Code,
		trx(set("a", 1)) + "CALL close_the_day()":             reason.RunsStoredCode.Code,
	} {
		result, _ := auditOf(slowLog(script))
		if got := append(result.Unknown, Unknown{Why: result.Partial})[0].Why; result.Complete() || got.Code != want {
			t.Errorf("%s: %v", script, got)
		}
	}
}

func TestATransactionPastTheLimitIsRefusedByItsLine(t *testing.T) {
	_, err := auditOf("\t\t 8 Query\tBEGIN\n" + strings.Repeat("\t\t 8 Query\t"+set("a", 1)+"\n", maxSteps+1))
	if err == nil || !strings.Contains(err.Error(), "begins on line 2") {
		t.Error(err)
	}
}

func FuzzAudit(f *testing.F) {
	for _, c := range scripts {
		f.Add(c.script)
	}
	f.Add(strings.ReplaceAll(schema, ";\n", "; ") + " ALTER TABLE a ADD x INT AFTER id, DROP KEY name, CHANGE n m BIGINT; " + set("a", 1))
	f.Add("CREATE TRIGGER t AFTER UPDATE ON a FOR EACH ROW BEGIN UPDATE b SET n = 1 WHERE id = NEW.id; CREATE VIEW v AS SELECT * FROM a; DELETE FROM v")
	f.Fuzz(func(t *testing.T, script string) {
		result, _ := auditOf(slowLog(script))
		for _, risk := range result.Risks {
			if risk.ID == "" || risk.Count == 0 || len(risk.Steps) == 0 {
				t.Errorf("%+v", risk)
			}
		}
	})
}
