package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestMask(t *testing.T) {
	for sql, want := range map[string]string{
		`UPDATE t1 SET a='x''y', b="z" WHERE id=-1.5e-3`: `UPDATE t1 SET a=?, b=? WHERE id=-?`,
		`SELECT 5--3, 'secret'`:                          `SELECT ?--?, ?`,
		`SELECT 'C:\', 'secret'`:                         `SELECT ?`,
		`SELECT 'C:\\', x'ab', 0xff, .5`:                 `SELECT ?, x?, ?, ?`,
		"SELECT 1 # note\n, 2 -- more":                   "SELECT ? /* ? */\n, ? /* ? */",
		`SELECT /*!50000 '*/ secret' */ 1`:               `SELECT ?`,
		`SELECT /* it's */ a FROM t WHERE b='cut o`:      `SELECT /* ? */ a FROM t WHERE b=?`,
		"SELECT `it's 1` FROM 订单 WHERE 名='张三'":           "SELECT `it's 1` FROM 订单 WHERE 名=?",
		`CREATE FUNCTION f() AS $$ secret $$`:            `CREATE FUNCTION f() AS ?`,
	} {
		if got := Mask(sql); got != want {
			t.Errorf("Mask(%q) = %q, want %q", sql, got, want)
		}
	}
}

func TestHidePasswords(t *testing.T) {
	for _, sql := range []string{
		`CREATE USER 'a'@'%' IDENTIFIED BY 'hunter2'`,
		`alter user a identified with mysql_native_password as "hunter2"`,
		`SET PASSWORD FOR a = 'hunter2'`,
		`CHANGE MASTER TO MASTER_PASSWORD='hunter2`,
		`GRANT ALL ON *.* TO a /*!50000 IDENTIFIED BY 'hunter2' */`,
		`PREPARE s FROM 'CREATE USER a IDENTIFIED BY ''hunter2'''`,
		`CREATE TABLE t (a INT) CONNECTION='mysql://u:hunter2@h/d/t'`,
		`CALL mysql.rds_set_external_master('db1', 3306, 'repl', 'hunter2', 'bin.000001', 4, 0)`,
		"CALL `mysql`.`RDS_SET_EXTERNAL_SOURCE_WITH_AUTO_POSITION`('db1', 3306, 'repl', 'hunter2', 0, 0)",
		`CALL mysql.az_replication_change_master('db1', 'repl', 'hunter2', 3306, 'bin.000001', 4, '')`,
		`UPDATE hook SET url='https://u:hunter2@h/a'`, `UPDATE hook SET url='amqp://u:a/hunter2@h'`, `UPDATE hook SET url='https://u:hunter2`,
		`UPDATE hook SET json='{"url": "redis:\\/\\/:hunter2@h"}'`, `UPDATE hook SET dsn='u:hunter2@tcp(h:3306)/d'`,
		`UPDATE hook SET url='jdbc:mysql://h/d?user=u&password=hunter2'`, `UPDATE hook SET json='{"password": "hunter2"}'`,
		"UPDATE users SET `password`='it\\'s hunter2'",
	} {
		if got := HidePasswords(sql); strings.Contains(got, "hunter2") {
			t.Errorf("password left in %q", got)
		}
	}
	for _, sql := range []string{`UPDATE t SET note='secret plan' WHERE id=1`, `UPDATE t SET url='https://a/b'`, `UPDATE t SET url='https://a:8080/b', at='12:30', mail='a@b'`} {
		if got := HidePasswords(sql); got != sql {
			t.Errorf("%q became %q", sql, got)
		}
	}
}

func TestForExplainAccepts(t *testing.T) {
	for sql, want := range map[string]string{
		"UPDATE t SET a=GREATEST(a-1,0) WHERE id IN (1);":                                      "UPDATE t SET a=GREATEST(a-1,0) WHERE id IN (1)",
		"SELECT * FROM t WHERE id=1 FOR UPDATE NOWAIT":                                         "SELECT * FROM t WHERE id=1",
		"(SELECT a FROM t FOR UPDATE) UNION (SELECT a FROM u FOR SHARE OF u, d.v SKIP LOCKED)": "(SELECT a FROM t ) UNION (SELECT a FROM u )",
		"SELECT a FROM t FOR UPDATE WAIT 5 UNION SELECT a FROM u":                              "SELECT a FROM t  UNION SELECT a FROM u",
		"UPDATE t SET a = 1 WHERE id IN (SELECT id FROM u LOCK IN SHARE MODE) LIMIT 1":         "UPDATE t SET a = 1 WHERE id IN (SELECT id FROM u ) LIMIT 1",
		"INSERT INTO d.`t`(a) VALUES ('f(x); -- ')":                                            "INSERT INTO d.`t`(a) VALUES ('f(x); -- ')",
		"SELECT /*+ SET_VAR(lock_wait_timeout=99) */ 1":                                        "SELECT   1",
		"SELECT /*+ NO_ICP(t) */ a FROM t lock in share mode":                                  "SELECT /*+ NO_ICP(t) */ a FROM t",
	} {
		if got, err := ForExplain(sql); err != nil || got.SQL != want {
			t.Errorf("ForExplain(%q) = %q, %v; want %q", sql, got.SQL, err, want)
		}
	}
}

func TestForExplainRefuses(t *testing.T) {
	for _, sql := range []string{
		"", "ANALYZE SELECT 1", "ALTER TABLE t ADD a INT", "CALL p()", "SELECT 1; DELETE FROM t",
		"SELECT bump()", "SELECT bump /* */ ()", "SELECT `abs`(1)", "SELECT d.abs(1)", `SELECT "bump"()`, "SELECT 1f()",
		"SELECT SLEEP(9)", "SELECT GET_LOCK('a',9)", "SELECT /*!50000 bump() */ 1", "SELECT * FROM t WHERE a='cut",
		"SELECT * FROM t WHERE a=?", "SELECT 1 INTO OUTFILE 'f'", "SELECT @a:=1", "SELECT NEXT VALUE FOR s",
		"INSERT INTO t VALUES (bump())", "UPDATE t SET a=1 WHERE b ...",
	} {
		if got, err := ForExplain(sql); err == nil {
			t.Errorf("ForExplain(%q) accepted it as %q", sql, got.SQL)
		}
	}
}

func TestForExplainListsNamesForTheServer(t *testing.T) {
	e, err := ForExplain("SELECT abs(a) FROM d.1v, `w`")
	if err != nil || !slices.Contains(e.Names, "1v") || !slices.Contains(e.Names, "w") || !slices.Equal(e.Calls, []string{"abs"}) {
		t.Errorf("got %+v, %v", e, err)
	}
}

func TestQuote(t *testing.T) {
	if got := Quote("a b") + Quote("a'\x1b"); got != "'a b'X'61271b'" {
		t.Errorf("got %s", got)
	}
}

func FuzzScanner(f *testing.F) {
	f.Add("SELECT a FROM t WHERE b=", `C:\`)
	f.Add("UPDATE `t` /* c */ SET x=1e-", "it's")
	f.Fuzz(func(t *testing.T, before, value string) {
		var joined strings.Builder
		open := false
		for tok := range scan(before) {
			joined.WriteString(tok.text)
			open = tok.class == unsure
		}
		if joined.String() != before {
			t.Fatalf("tokens of %q join to %q", before, joined.String())
		}
		HidePasswords(before)
		if e, err := ForExplain(before); err == nil && !explainVerbs[FirstWord(e.SQL)] {
			t.Fatalf("accepted %q", e.SQL)
		}
		if open || strings.Contains(before, "CANARY") {
			return
		}
		// The same value as each sql_mode would have it written.
		for _, escape := range []*strings.Replacer{strings.NewReplacer(`'`, `''`), strings.NewReplacer(`\`, `\\`, `'`, `\'`)} {
			sql := before + "\n '" + escape.Replace(value+"CANARY"+value) + "', 'CANARY'"
			if got := Mask(sql); strings.Contains(got, "CANARY") {
				t.Fatalf("Mask(%q) = %q", sql, got)
			}
		}
	})
}
