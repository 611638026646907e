// Package scene makes random pile-ups from a seed, and lets the server judge
// what locktop says about them.
package scene

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// Step is one statement on one of a scene's connections.
type Step struct {
	Connection int
	SQL        string
}

// Scene is played in order. A connection that is waiting skips its later steps.
type Scene []Step

// These stand in a step for what would be long, or is no SQL.
const (
	// disconnect ends the connection, and chatter pushes its earlier statements out of the server's history.
	disconnect = "(disconnects)"
	chatter    = "(chatters)"
	// prepared comes before a statement that is prepared, executed and closed.
	prepared = "(prepared) "
	// wide is a column list that is longer than the server keeps.
	wide = "(wide)"
)

// text is the step's SQL as the server gets it.
func (s Step) text() string {
	columns := strings.Repeat("`qty` AS `a_column_with_a_long_name`, ", 30) + "`id`"
	return strings.Replace(strings.TrimPrefix(s.SQL, prepared), wide, columns, 1)
}

const xid, savepoint = "'scene'", "SAVEPOINT s1"

// schema is what scenes play on.
var schema = []string{
	"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop",
	"CREATE TABLE shop.orders (id INT PRIMARY KEY, qty INT, note VARCHAR(64))", "INSERT INTO shop.orders (id) VALUES (1), (2), (5), (9)",
	"CREATE TABLE shop.stock (id INT PRIMARY KEY, qty INT, note VARCHAR(64))", "INSERT INTO shop.stock (id) VALUES (1), (2), (5), (9)",
	"CREATE TABLE shop.line (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES shop.orders (id))", "INSERT INTO shop.line VALUES (1, 1), (2, 2)",
	"CREATE TABLE shop.slot (tenant INT, id INT, qty INT, PRIMARY KEY (tenant, id))", "INSERT INTO shop.slot VALUES (1, 1, 0), (1, 2, 0), (1, 5, 0), (2, 1, 0), (5, 1, 0)",
	"CREATE VIEW shop.in_stock AS SELECT id, qty FROM shop.stock", "CREATE FUNCTION shop.fee() RETURNS INT DETERMINISTIC RETURN 1",
}

// Parse reads a scene that is written as "A: BEGIN; B: COMMIT". A statement with no letter is on the connection before it.
func Parse(script string) (scene Scene) {
	connection := 0
	for part := range strings.SplitSeq(script, ";") {
		sql := strings.TrimSpace(part)
		if len(sql) > 2 && sql[1] == ':' {
			connection, sql = int(sql[0]-'A'), strings.TrimSpace(sql[2:])
		}
		scene = append(scene, Step{connection, sql})
	}
	return scene
}

// commitsNothing reports whether ending its connections undoes all that it has done.
func (s Scene) commitsNothing() bool {
	inTransaction := map[int]bool{}
	for _, step := range s {
		switch kind := sqltext.Parse(step.text(), false).Kind; {
		case slices.Contains(openings, step.SQL) && !inTransaction[step.Connection]:
			inTransaction[step.Connection] = true
		case kind == sqltext.Write && inTransaction[step.Connection]:
		case kind != sqltext.Read && kind != sqltext.SharedRead && kind != sqltext.ExclusiveRead && step.SQL != chatter && step.SQL != savepoint:
			return false
		}
	}
	return true
}

// String is the scene as Parse reads it.
func (s Scene) String() string {
	steps := make([]string, len(s))
	for i, step := range s {
		steps[i] = fmt.Sprintf("%c: %s", 'A'+step.Connection, step.SQL)
	}
	return strings.Join(steps, "; ")
}

// In the templates, T and U are different tables, K is a key and N one that is missing.
var (
	rowWork = []string{
		"UPDATE T SET qty = 1 WHERE id = K", "UPDATE T SET qty = 2 WHERE id = K", "DELETE FROM stock WHERE id = K", "INSERT INTO T (id) VALUES (N)",
		"UPDATE T SET note = 'all'", "SELECT * FROM T WHERE id = K FOR UPDATE", "SELECT * FROM T WHERE id = K LOCK IN SHARE MODE",
		"SELECT * FROM T WHERE id = N FOR UPDATE", "SELECT * FROM T", "SELECT * FROM T JOIN U USING (id)", "SELECT * FROM in_stock",
		"UPDATE in_stock SET qty = 3 WHERE id = K", "SELECT * FROM line", "INSERT INTO line VALUES (N, K)", "DELETE FROM line WHERE id = K",
		"INSERT INTO T (id) SELECT id + 100 FROM U",
	}
	// ormWork is in the forms that libraries send. The first few wait as well as they hold.
	ormWork = []string{
		"SELECT `T`.* FROM `T` WHERE `T`.`id` = K LIMIT 1 FOR UPDATE", "/*application:shop,line:cart.rb:1*/ UPDATE `T` SET `T`.`qty` = 1 WHERE `T`.`id` = K",
		"UPDATE slot SET qty = 1 WHERE tenant = 1 AND id = K", "SELECT * FROM slot WHERE (slot.id = 1 AND slot.tenant = K) FOR UPDATE",
		"SELECT " + wide + " FROM T WHERE id = K LIMIT 21 FOR UPDATE /*file='views.py%3A1'*/", "SELECT " + wide + " FROM T WHERE id = K",
		`UPDATE T SET note = 'O\'Brien', qty = 2 WHERE id = K`, "UPDATE T SET qty = 5 WHERE id IN (2, K)", "SELECT * FROM T WHERE id = 'K' FOR UPDATE",
		prepared + "UPDATE T SET qty = 1 WHERE id = K", prepared + "SELECT * FROM T WHERE id = K", "SELECT * FROM T WHERE id = K",
		"INSERT INTO T (id, qty) VALUES (K, 2) ON DUPLICATE KEY UPDATE qty = 1", "UPDATE slot SET qty = 2 WHERE tenant = K",
		"UPDATE T t JOIN U u ON u.id = t.id SET t.qty = 1 WHERE t.id = K", "/*!50000 DELETE FROM stock WHERE id = K */",
		savepoint, chatter,
	}
	openings  = []string{"BEGIN", "SET autocommit = 0"}
	tableWork = []string{
		"ALTER TABLE T ADD cN INT", "ALTER TABLE T ADD INDEX (qty)", "ALTER TABLE line ADD cN INT", "TRUNCATE TABLE stock", "DROP TABLE line",
		"RENAME TABLE stock TO swap, swap TO stock", "CREATE OR REPLACE VIEW in_stock AS SELECT id, qty FROM stock",
		"LOCK TABLES T READ", "LOCK TABLES T WRITE", "LOCK TABLES T WRITE, U READ", "LOCK TABLES in_stock READ",
	}
	serverWork = []string{
		"FLUSH TABLES", "FLUSH TABLES T", "FLUSH TABLES WITH READ LOCK", "FLUSH TABLES T WITH READ LOCK", "SET GLOBAL read_only = ON",
		"SELECT GET_LOCK('job', 3600)", "SELECT GET_LOCK('job', 3600)", "SELECT GET_LOCK('jobK', 3600)",
	}
	releases = []string{"COMMIT", "UNLOCK TABLES", "SELECT RELEASE_LOCK('job')"}
)

// Random makes the same scene from the same seed.
func Random(seed uint64) Scene {
	random := rand.New(rand.NewPCG(seed, 0))
	fill := func(templates []string) string {
		tables := []string{"orders", "stock"}
		first := random.IntN(2)
		key, missing := []string{"1", "1", "2", "5"}[random.IntN(4)], []string{"3", "4", "7"}[random.IntN(3)]
		return strings.NewReplacer(" T ", " "+tables[first]+" ", " U ", " "+tables[1-first]+" ",
			"`T`", "`"+tables[first]+"`", "(K", "("+key, "'K'", "'"+key+"'", "= K", "= "+key, " K)", " "+key+")", "jobK", "job"+key, "(N", "("+missing, "= N", "= "+missing, "cN", "c"+missing,
		).Replace(templates[random.IntN(len(templates))] + " ")
	}
	scripts, hasXA := make([][]string, 3+random.IntN(4)), false
	for i := range scripts {
		switch roll := random.IntN(28); {
		case roll >= 26:
			scripts[i] = []string{fill(ormWork[:5])}
		case roll >= 20:
			scripts[i] = []string{fill(openings)}
			for range 2 + random.IntN(4) {
				scripts[i] = append(scripts[i], fill([][]string{ormWork, ormWork, rowWork}[random.IntN(3)]))
			}
		case roll < 7:
			scripts[i] = []string{fill(openings), fill(rowWork), fill(rowWork)}[:2+random.IntN(2)]
		case roll < 8 && !hasXA:
			hasXA = true
			scripts[i] = []string{"XA START " + xid, fill(rowWork[:5]), "XA END " + xid, "XA PREPARE " + xid, disconnect}[:4+random.IntN(2)]
		case roll < 12:
			scripts[i] = []string{fill(rowWork)}
		case roll < 17:
			scripts[i] = []string{fill(tableWork)}
		default:
			scripts[i] = []string{fill(serverWork)}
		}
		if random.IntN(4) == 0 {
			scripts[i] = append(scripts[i], fill([][]string{rowWork, serverWork, releases}[random.IntN(3)]))
		}
	}
	return interleave(scripts, random)
}

func interleave(scripts [][]string, random *rand.Rand) (scene Scene) {
	for len(slices.Concat(scripts...)) > 0 {
		if i := random.IntN(len(scripts)); len(scripts[i]) > 0 {
			n := 1 + random.IntN(len(scripts[i]))
			for _, sql := range scripts[i][:n] {
				scene = append(scene, Step{i, strings.TrimSpace(sql)})
			}
			scripts[i] = scripts[i][n:]
		}
	}
	return scene
}

// Shrink drops each step without which the scene still fails.
func Shrink(scene Scene, fails func(Scene) bool) Scene {
	for before := 0; len(scene) != before; {
		before = len(scene)
		for i := len(scene) - 1; i >= 0; i-- {
			if shorter := slices.Delete(slices.Clone(scene), i, i+1); fails(shorter) {
				scene = shorter
			}
		}
	}
	return scene
}
