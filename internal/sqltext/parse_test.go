package sqltext

import (
	"fmt"
	"strings"
	"testing"
)

// tablesOf writes each mention as its use, its name and what is fixed: "W t id=1,2".
func tablesOf(st *Statement) string {
	var tables []string
	for _, table := range st.Tables {
		text := fmt.Sprintf("%c %s", "RSXW"[table.Use], table.In(""))
		for _, column := range table.Fixed {
			var values []string
			for _, value := range column.Values {
				values = append(values, map[ValueType]string{Unknown: "?", Number: value.Text, String: "'" + value.Text + "'", Null: "NULL"}[value.Type])
			}
			text += " " + column.Name + "=" + strings.Join(values, ",")
		}
		tables = append(tables, text)
	}
	return strings.Join(tables, "|")
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		sql    string
		kind   Kind
		tables string
	}{
		{"SELECT a, b FROM t1 x, o.t2 JOIN `t 3` ON a=b", Read, "R t1|R o.t2|R t 3"},
		{"SELECT * FROM t USE INDEX FOR ORDER BY (a), u FORCE KEY (b) WHERE u.id = 1", Read, "R t|R u id=1"},
		{"SELECT * FROM a JOIN b ON a.x = b.x, c", Read, "R a|R b|R c"},
		{"SELECT 'FROM x' FROM (SELECT 1 FROM t) s, u ORDER BY a, b /*FROM*/", Read, "R u|R t"},
		{"SELECT EXTRACT(YEAR FROM c), TRIM(LEADING 'x' FROM d) FROM t", Read, "R t"},
		{"select `s`.`a`.`id` AS `id` from (`s`.`a` join `s`.`b` on((`s`.`a`.`id` = 1)))", Read, "R s.a|R s.b"},
		{"SELECT * FROM JSON_TABLE('[]', '$' COLUMNS (a INT PATH '$')) j, t.`order`, d.`1v`", Read, "R t.order|R d.1v"},
		{`SELECT * FROM "s"."t" WHERE "t"."id" = 1 AND "b" = 'x' FOR UPDATE`, ExclusiveRead, "X s.t id=1 b='x'"},
		{"WITH t AS (SELECT * FROM t), u AS (SELECT * FROM t) SELECT .5 FROM u, shop.2fa", Read, "R shop.2fa|R t"},
		{`UPDATE t SET a = 'say \'hi\'', b = '5\' tall' WHERE id = 1`, Write, "W t id=1"},
		{"SELECT 1 FROM DUAL", Read, ""},
		{"SELECT * FROM t WHERE id = 7 LIMIT 1 FOR UPDATE", ExclusiveRead, "X t id=7"},
		{"SELECT * FROM t WHERE (t.a = -1 AND (2 = b)) && c IS NULL AND d > 4 LOCK IN SHARE MODE", SharedRead, "S t a=-1 b=2 c=NULL"},
		{"SELECT * FROM t WHERE (a, b) IN ((1, 'x'), (2, ?)) FOR SHARE", SharedRead, "S t a=1,2 b='x',?"},
		{"SELECT * FROM t WHERE id = 1 OR id = 2 FOR UPDATE", ExclusiveRead, "X t"},
		{"SELECT * FROM t WHERE id = 1 + 1 AND NOT a = 2 AND b = c AND d <= 3 AND flags & e = 1 FOR UPDATE", ExclusiveRead, "X t"},
		{"SELECT * FROM step s JOIN flow ON flow.id = s.flow WHERE s.id = 1 FOR UPDATE OF s SKIP LOCKED", ExclusiveRead, "X step id=1|R flow"},
		{"SELECT * FROM t WHERE id IN (SELECT id FROM u WHERE k = 1) FOR UPDATE", ExclusiveRead, "X t|R u"},
		{"(SELECT a FROM t WHERE id = 1 FOR UPDATE) UNION ALL SELECT a FROM u", ExclusiveRead, "X t|R u"},
		{`SELECT * FROM t WHERE name = 'O\'Brien' FOR UPDATE`, ExclusiveRead, "X t name='O'Brien'"},
		{"UPDATE LOW_PRIORITY t SET a=1, b=2 WHERE id = 3 ORDER BY a LIMIT 1;", Write, "W t id=3"},
		{"WITH w AS (SELECT id FROM u) UPDATE t JOIN w USING (id) SET a = 1", Write, "W t|S u"},
		{"SET STATEMENT max_statement_time=1 FOR DELETE FROM t WHERE id = 1", Write, "W t id=1"},
		{"/*!50000 DELETE FROM t WHERE a = 'x' */", Write, "W t a='x'"},
		{"DELETE FROM o USING orders o JOIN line l USING (id) WHERE o.id = 1", Write, "W orders id=1|W line"},
		{"DELETE o FROM orders AS o LEFT JOIN line ON o.id = line.o", Write, "W orders|W line"},
		{"INSERT IGNORE INTO t (a,b) SELECT a,b FROM u", Write, "W t|S u"},
		{"INSERT t (id, a) VALUES (1, NOW()), (2, 'x') AS new ON DUPLICATE KEY UPDATE a=1, b=2", Write, "W t id=1,2 a=?,'x'"},
		{"REPLACE INTO t SET id = 1", Write, "W t id=1"},
		{"INSERT INTO t VALUES (1, 2)", Write, "W t =1,2"},
		{"LOAD DATA INFILE 'f' INTO TABLE t", Write, "W t"},
		{"SET @a = (SELECT a FROM t)", Other, "S t"},
		{"ALTER TABLE t ADD a INT, ADD b INT", DDL, "W t"},
		{"CREATE UNIQUE INDEX i ON t (a, b)", DDL, "W t"},
		{"CREATE TABLE IF NOT EXISTS t (a INT) AS SELECT a FROM u", DDL, "W t|S u"},
		{"CREATE OR REPLACE DEFINER=`a`@`%` VIEW v AS SELECT a FROM u", DDL, "W v|R u"},
		{"CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW DELETE FROM u", DDL, "W t"},
		{"DROP TABLE IF EXISTS a, b", DDL, "W a|W b"},
		{"RENAME TABLE a TO b, c TO d", DDL, "W a|W b|W c|W d"},
		{"TRUNCATE t", DDL, "W t"},
		{"LOCK TABLES `a, b` READ /*!32311 LOCAL */, c AS x LOW_PRIORITY WRITE", LockTables, "R a, b|W c"},
		{"FLUSH /*!40101 LOCAL */ TABLES WITH READ LOCK", GlobalReadLock, ""},
		{"FLUSH TABLES a, b FOR EXPORT", FlushAndLock, "R a|R b"},
		{"SET @@GLOBAL.read_only = 1", SetReadOnly, ""},
		{"LOCK TABLES FOR BACKUP", BackupLock, ""},
		{"START TRANSACTION /*!40100 WITH CONSISTENT SNAPSHOT */", Begin, ""},
		{"ROLLBACK TO SAVEPOINT a", Other, ""},
		{"SHOW TABLES FROM shop", Other, ""},
	} {
		st := Parse(c.sql, false)
		if got := tablesOf(st); got != c.tables || st.Kind != c.kind || !st.Understood || len(st.Routines) > 0 && c.kind != DDL {
			t.Errorf("%s\n got %q in %+v\nwant %q, of kind %d", c.sql, got, st, c.tables, c.kind)
		}
	}
}

func TestParseReadsTheDetails(t *testing.T) {
	for sql, holds := range map[string]func(*Statement) bool{
		"SELECT * FROM job WHERE state = 'new' ORDER BY job.due DESC, id LIMIT 1 FOR UPDATE SKIP LOCKED": func(st *Statement) bool {
			return fmt.Sprint(st.OrderBy) == "[due id]" && len(st.Descending) == 1 && st.Limited && st.SkipLocked && !st.NoWait && !st.Filtered
		},
		"UPDATE t SET t.id = 2 WHERE id = 1 AND qty > 0":   func(st *Statement) bool { return st.Filtered && st.Assigned[0] == "id" },
		"SELECT COUNT(*), shop.fee(1) FROM t":              func(st *Statement) bool { return st.Aggregates && st.Routines[0].In("") == "shop.fee" },
		"SELECT GET_LOCK('it''s', 1)":                      func(st *Statement) bool { return st.GetsLock && st.LockName == "it's" },
		"SELECT GET_LOCK(CONCAT('a', 'b'), 1)":             func(st *Statement) bool { return st.GetsLock && st.LockName == "" },
		"UPDATE t SET n = (t.n + 1), m = m - 1, k = n + 1": func(st *Statement) bool { return fmt.Sprint(st.Raised) == "[n]" && !st.SetsInsertID },
		"UPDATE t SET n = LAST_INSERT_ID(n + 1)":           func(st *Statement) bool { return st.SetsInsertID && st.Routines == nil },
		"SELECT 1 FROM a, b FOR UPDATE OF a":               func(st *Statement) bool { return st.LocksSome },
		"SET NAMES utf8, @@SESSION.autocommit=OFF":         func(st *Statement) bool { return st.Autocommit == Off },
		"set autocommit=1":                                 func(st *Statement) bool { return st.Autocommit == On },
		"SET GLOBAL autocommit = 0, @autocommit = 0":       func(st *Statement) bool { return st.Autocommit == Untouched },
		"DROP SCHEMA IF EXISTS shop":                       func(st *Statement) bool { return st.Database == "shop" },
		"DROP TEMPORARY TABLE t":                           func(st *Statement) bool { return !st.Commits },
		"ANALYZE TABLE t":                                  func(st *Statement) bool { return st.Commits },
		"DROP PREPARE p":                                   func(st *Statement) bool { return !st.Commits && st.Kind == Other },
		"ROLLBACK TO SAVEPOINT `A`":                        func(st *Statement) bool { return st.Savepoint == "a" },
		"BACKUP STAGE BLOCK_DDL":                           func(st *Statement) bool { return st.Stage == "BLOCK_DDL" },
	} {
		if st := Parse(sql, false); !holds(st) {
			t.Errorf("%+v", st)
		}
	}
}

func TestWhatIsNotUnderstoodSaysSo(t *testing.T) {
	for _, sql := range []string{
		"", "CALL p(1)", "EXECUTE s", "HANDLER t OPEN", "SELECT 1; DELETE FROM t", "SELECT a, b...", "UPDATE t", "DELETE FROM", "SELECT (1",
		`SELECT * FROM t WHERE a = 'C:\' FOR UPDATE`, "BEGIN NOT ATOMIC DELETE FROM t; END",
		"SET autocommit = @was", "SELECT * FROM t FOR SYSTEM_TIME ALL JOIN u",
	} {
		if Parse(sql, false).Understood {
			t.Errorf("%q is understood", sql)
		}
	}
	// Only the reader can know that this had more.
	if st := Parse("SELECT * FROM orders WHERE id = 1", true); st.Understood || tablesOf(st) != "R orders" {
		t.Errorf("%+v", st)
	}
	if st := Parse("SELECT * FROM orders JOIN ord...", true); tablesOf(st) != "R orders" {
		t.Errorf("%+v", st)
	}
}

func TestShape(t *testing.T) {
	for want, statements := range map[string][]string{
		"INSERT INTO t VALUES (?, ...)":     {"/* a */ INSERT  INTO t VALUES (1,'a'), (2,'b')", "INSERT INTO t\nVALUES (NULL, TRUE, -3)"},
		"DELETE FROM t WHERE a IN (?, ...)": {"DELETE FROM t WHERE a IN ( 1 )", "DELETE FROM t WHERE a IN (1,2)", "DELETE FROM t WHERE a IN (?, ?, ?)"},
		"UPDATE t SET a = a - ?, b = ? WHERE c IS NULL": {
			"UPDATE t SET a = a - 1, b = NULL WHERE c IS NULL", "UPDATE t SET a = a - -1, b = x'ab' WHERE c IS NULL /*file='a'*/",
			`UPDATE t SET a = a - ?1, b = _utf8mb4 'O\'Brien' WHERE c IS NULL`,
		},
		"RELEASE SAVEPOINT ?":            {"RELEASE SAVEPOINT `s1402_x3`", "RELEASE SAVEPOINT trans2"},
		"SELECT ?":                       {`SELECT 'C:\'OR'secret\'x'`, `SELECT 'C:\', 'secret'`},
		"INSERT INTO t VALUES (?,NOW())": {"INSERT INTO t VALUES ( 1,NOW() ), (DEFAULT,NOW()),(3,NOW())"},
	} {
		for _, sql := range append(statements, want) {
			if got := Shape(sql); got != want {
				t.Errorf("%s has the shape %s, not %s", sql, got, want)
			}
		}
	}
}

func TestTheFormsOfAWhere(t *testing.T) {
	forms := map[Form]string{Mention: "?", Equality: "=", Range: "<", Percent: "%", Underscore: "_", Wrapped: "()"}
	for where, want := range map[string]string{
		"`t`.`a` = 'x' AND (b IN (1, 2) AND c IS NULL) AND d <=> ?":                   "a= b=# c= d=",
		"a >= 5 AND b BETWEEN 1 AND 2 AND c < NOW() - INTERVAL 1 DAY":                 "a<# b<# c<",
		"a LIKE 'x%' AND b LIKE BINARY '%x' AND c LIKE '_x%' ESCAPE '!' AND d LIKE ?": "a< b% c_ d?",
		`a LIKE '\_x%' AND b NOT LIKE '%x' AND c <> 1 AND d != 1`:                     "a< b? c?# d?#",
		"DATE(a) = '2026-01-01' AND LOWER(b) = c":                                     "a() b() c?",
		"a = 1 OR b = _utf8'x'":                                 "a? b?",
		"a = b AND c = @v AND d IN (SELECT e FROM u) AND 1 = f": "a? b? c= d? f?",
	} {
		var got []string
		for _, test := range Parse("DELETE FROM t WHERE "+where+" ORDER BY z", false).Tests {
			got = append(got, test.Column+forms[test.Form]+map[bool]string{true: "#"}[test.WithNumber])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: %v, want %s", where, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("WITH w AS (SELECT 1) UPDATE `d`.t x JOIN (u, v) ON a SET b = -1 WHERE (a, b) IN ((1, 2)) AND c = ", "it's")
	f.Add("/*!50000 INSERT INTO t (a) VALUES (1) ON DUPLICATE KEY UPDATE a = */", `C:\`)
	f.Add("CREATE VIEW v AS (SELECT GET_LOCK('a', 1) FROM t USE INDEX (a) FOR UPDATE OF t) UNION TABLE u", "")
	f.Fuzz(func(t *testing.T, sql, value string) {
		if parse(sql, true).Understood {
			t.Fatalf("%q is cut, and understood", sql)
		}
		ParseKey(sql)
		st := parse(sql, false)
		_ = st.Gist()
		if Unclosed(sql) || strings.Contains(sql, "CANARY") {
			return
		}
		// A shape stands where values are masked, whichever sql_mode wrote the literal.
		for _, escape := range []*strings.Replacer{strings.NewReplacer(`'`, `''`), strings.NewReplacer(`\`, `\\`, `'`, `\'`)} {
			whole := sql + "\n '" + escape.Replace(value+"CANARY"+value) + "', 'CANARY'"
			if shape := parse(whole, false).Shape; strings.Contains(shape, "CANARY") {
				t.Fatalf("%q has the shape %q", whole, shape)
			}
		}
	})
}
