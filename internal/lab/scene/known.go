package scene

import (
	"slices"
	"strings"

	"locktop/internal/lab"
)

// Known is a fixed scene with its right waits, as Describe writes them without the question marks.
type Known struct {
	Name, Script, Waits string
	// Only lists the servers that have it, if not all do.
	Only []string
}

var (
	mysql8   = []string{"8.0", "8.4", "9"}
	allMySQL = []string{"5.7", "8.0", "8.4", "9"}
	mariaDB  = []string{lab.MariaDB}
)

const preparedUpdate = "A: XA START " + xid + "; UPDATE stock SET qty = 1; XA END " + xid + "; XA PREPARE " + xid

// Scenes are those that are easy to get wrong.
var Scenes = []Known{
	{"detached at prepare", preparedUpdate + "; B: ALTER TABLE stock ADD c INT", "B>trx", mysql8},
	{
		"prepared with nothing changed, and gone",
		"A: XA START " + xid + "; UPDATE stock SET qty = 1 WHERE id = 99; XA END " + xid + "; XA PREPARE " + xid + "; " + disconnect + "; B: TRUNCATE TABLE stock", "B>trx", mysql8,
	},
	{"a view over a locked table", "A: LOCK TABLES stock WRITE; B: LOCK TABLES in_stock READ; C: BEGIN; UPDATE orders SET note = 'all'", "B>A", mariaDB},
	{"prepared and connected", preparedUpdate + "; B: ALTER TABLE stock ADD c INT", "B>A", []string{"5.7", lab.MariaDB}},
	{"a parent's ALTER", "A: BEGIN; SELECT * FROM line; B: ALTER TABLE orders ADD c INT; C: UPDATE orders SET qty = 1", "B>A C>B", mysql8},
	{"flush behind flush", "A: FLUSH TABLES orders WITH READ LOCK; B: FLUSH TABLES WITH READ LOCK", "B>A", allMySQL},
	{"a join's second table", "A: LOCK TABLES orders WRITE; B: SELECT * FROM stock JOIN orders USING (id)", "B>A", nil},
	{"through a view", "A: LOCK TABLES stock WRITE; B: SELECT * FROM in_stock; C: BEGIN; SELECT * FROM line", "B>A", nil},
	{"two kinds of holder", "A: LOCK TABLES stock READ; B: BEGIN; SELECT * FROM stock; C: ALTER TABLE stock ADD c INT", "C>A,B", nil},
	{"an ALTER beside a bystander", "A: LOCK TABLES line READ; UNLOCK TABLES; B: BEGIN; SELECT * FROM stock; A: DO 1; C: ALTER TABLE stock ADD c INT", "C>B", nil},
	{"a view beside a long history", "A: BEGIN; DELETE FROM stock; B: BEGIN; DELETE FROM slot; (chatters); C: LOCK TABLES in_stock READ", "C>A", allMySQL},
	{"a function", "A: BEGIN; SELECT fee() FROM line; B: DROP FUNCTION fee; C: SELECT fee()", "B>A C>B", nil},
	{"a view's DDL", "A: BEGIN; SELECT * FROM in_stock; B: DROP VIEW in_stock", "B>A", nil},
	{"read_only", "A: BEGIN; UPDATE stock SET qty = 1; B: UPDATE stock SET qty = 2; C: SET GLOBAL read_only = ON; D: UPDATE orders SET qty = 1", "B>A C>B D>C", nil},
	{
		"three global read locks",
		"A: BEGIN; UPDATE stock SET qty = 1; B: UPDATE stock SET qty = 2; C: FLUSH TABLES WITH READ LOCK; D: FLUSH TABLES WITH READ LOCK; E: FLUSH TABLES WITH READ LOCK",
		"B>A C>B D>C E>C", mariaDB,
	},
	{
		"a cycle with two sides",
		"A: BEGIN; UPDATE stock SET qty = 1 WHERE id = 1; B: DELETE FROM stock WHERE id = 1; C: DELETE FROM stock WHERE id = 1; D: SET GLOBAL read_only = ON; A: UPDATE stock SET qty = 2",
		"A>D B>A C>A D>B,C", allMySQL,
	},
	{"a row that its holder makes longer", "A: BEGIN; SELECT * FROM stock WHERE id = 1 FOR UPDATE; B: DELETE FROM stock WHERE id = 1; A: UPDATE stock SET note = 'longer' WHERE id = 1", "B>A", nil},
	{"a reader of such a row", "A: BEGIN; UPDATE stock SET qty = 1 WHERE id = 1; B: SELECT * FROM stock WHERE id = 1 LOCK IN SHARE MODE; A: UPDATE stock SET note = 'longer' WHERE id = 1", "B>A", nil},
	{"a row that a bystander makes longer", "A: BEGIN; SELECT * FROM stock WHERE id = 4 FOR UPDATE; B: INSERT INTO stock (id) VALUES (4); C: UPDATE stock SET note = 'longer' WHERE id = 5", "B>A", nil},
	{"a backup stage", "A: BACKUP STAGE START; BACKUP STAGE BLOCK_DDL; B: ALTER TABLE stock ADD c INT; C: UPDATE orders SET qty = 1", "B>A", mariaDB},
}

// On reports whether a server has the scene.
func (k Known) On(version string) bool { return k.Only == nil || slices.Contains(k.Only, version) }

// Fits reports whether a reading, as Describe writes it, has these waits. Where a server can only guess, the true holders must come first.
func (k Known) Fits(described string, guessesMayErr bool) bool {
	return slices.EqualFunc(strings.Fields(k.Waits), strings.Fields(described), func(want, got string) bool {
		got, inferred := strings.CutSuffix(got, "?")
		waiter, list, _ := strings.Cut(got, ">")
		blockers := strings.Split(list, ",")
		if inferred && guessesMayErr {
			blockers = blockers[:min(len(blockers), strings.Count(want, ",")+1)]
		}
		slices.Sort(blockers)
		return want == waiter+">"+strings.Join(blockers, ",")
	})
}
