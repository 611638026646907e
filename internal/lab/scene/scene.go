// Package scene makes random pile-ups from a seed, and lets the server judge
// what locktop says about them.
package scene

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Step is one statement on one of a scene's connections.
type Step struct {
	Connection int
	SQL        string
}

// Scene is played in order. A connection that is waiting skips its later steps.
type Scene []Step

// disconnect is a step that ends its connection.
const disconnect = "(disconnects)"

const xid = "'scene'"

// Schema is what scenes play on.
var Schema = []string{
	"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop",
	"CREATE TABLE shop.orders (id INT PRIMARY KEY, qty INT, note VARCHAR(64))", "INSERT INTO shop.orders (id) VALUES (1), (2), (5), (9)",
	"CREATE TABLE shop.stock (id INT PRIMARY KEY, qty INT, note VARCHAR(64))", "INSERT INTO shop.stock (id) VALUES (1), (2), (5), (9)",
	"CREATE TABLE shop.line (id INT PRIMARY KEY, o INT, FOREIGN KEY (o) REFERENCES shop.orders (id))", "INSERT INTO shop.line VALUES (1, 1), (2, 2)",
	"CREATE VIEW shop.in_stock AS SELECT id, qty FROM shop.stock",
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
			"= K", "= "+key, " K)", " "+key+")", "jobK", "job"+key, "(N", "("+missing, "= N", "= "+missing, "cN", "c"+missing,
		).Replace(templates[random.IntN(len(templates))] + " ")
	}
	scripts, hasXA := make([][]string, 3+random.IntN(4)), false
	for i := range scripts {
		switch roll := random.IntN(20); {
		case roll < 7:
			scripts[i] = []string{"BEGIN", fill(rowWork), fill(rowWork)}[:2+random.IntN(2)]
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
