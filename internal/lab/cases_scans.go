package lab

import (
	"fmt"

	"locktop/internal/remedy"
)

var options = []string{
	"CREATE TABLE shop.options (id INT PRIMARY KEY, name VARCHAR(40), grp INT, made DATETIME, note TEXT, hits INT DEFAULT 0, KEY by_name (name), KEY by_made (made))",
	"INSERT INTO shop.options (id, name, grp, made, note) SELECT n + 1, CONCAT(IF(n < 3, '_cache_', 'site_'), n), n DIV 250, '2026-01-01' + INTERVAL n DAY, n FROM " + Numbers(3),
}

const (
	otherOption = "UPDATE options SET hits = 1 WHERE id = 900"
	bothWays    = "SELECT id FROM options WHERE hits = 0 ORDER BY grp DESC, made LIMIT 1 FOR UPDATE"
)

// scanning has a transaction run a statement, and another then want a row that the statement does not.
func scanning(statement string) func(*Stage) {
	return steps("A BEGIN", "A "+statement, "B~ "+otherOption)
}

func scanningNoMore(list ...string) func(*Stage, []string) {
	return neverWaits(append(list, "B "+otherOption)...)
}

func bumpGroup(i int) string {
	return fmt.Sprintf("UPDATE options SET hits = hits + 1 WHERE grp = %d", i)
}

var scanCases = []Case{{
	Name: "no-index", On: onMySQL, Reported: steps("A BEGIN", "A DELETE FROM payments WHERE order_id = 10", "B~ UPDATE payments SET amount = 1 WHERE id = 9"),
	Schema: []string{"INSERT INTO shop.payments VALUES (3, 30, 1), (9, 90, 1)"},
	Code:   "locking-scan", Says: says("no index of shop.payments begins with order_id"), Never: says("all the same"), Remedies: advises(remedy.AddIndex),
	Mended: neverWaits("C {0}", "A BEGIN", "A DELETE FROM payments WHERE order_id = 10", "B UPDATE payments SET amount = 1 WHERE id = 9"),
}, {
	Name: "no-index-for-a-quarter", On: onMySQL, Schema: options, Reported: scanning(bumpGroup(0)),
	Code: "locking-scan", Remedies: advises(remedy.AddIndex, remedy.StillScans),
	Mended: scanningNoMore("C {0}", "A BEGIN", "A SELECT id FROM options WHERE grp = 0", "A UPDATE options SET hits = hits + 1 WHERE id = 1"),
}, {
	Name: "no-index-on-text", On: onMySQL, Schema: options, Reported: scanning("DELETE FROM options WHERE note = '7'"),
	Code: "locking-scan", Remedies: advises(remedy.AddIndex), Mended: scanningNoMore("C {0}", "A BEGIN", "A DELETE FROM options WHERE note = '7'"),
}, {
	Name: "sorted-both-ways", On: onMySQL8, Schema: options, Reported: scanning(bothWays),
	Code: "locking-scan", Never: says("with hits or"), Remedies: advises(remedy.AddIndex), Mended: scanningNoMore("C {0}", "A BEGIN", "A "+bothWays),
}, {
	Name: "no-index-under-autocommit", On: []string{MariaDB, "5.7", "8.0", "8.4", "9"}, Seen: InBlame,
	Schema:   append(options[:1:1], "INSERT INTO shop.options (id, grp) SELECT n * 4 + d, n FROM "+Numbers(4)+", shop.digits WHERE d < 4"),
	Reported: func(st *Stage) { st.hammer(4, func(i int) string { return bumpGroup(i * 100) }) },
	Code:     "locking-scan", Never: says("faster", "COMMIT"), Remedies: advises(remedy.AddIndex),
	Mended: func(st *Stage, parts []string) {
		st.Do(parts[0])
		st.hammersFreely(func(i int) string { return bumpGroup(i * 100) })
	},
}, {
	Name: "leading-underscore", On: onMySQL, Schema: options, Reported: scanning("DELETE FROM options WHERE name LIKE '_cache%'"),
	Code: "locking-scan", Says: says("wildcard", "by_name"), Never: says("INDEX", "Add "), Remedies: advises(remedy.Escape),
	Mended: scanningNoMore("A BEGIN", `A DELETE FROM options WHERE name LIKE '\_cache%'`),
}, {
	Name: "leading-percent", On: onMySQL, Schema: options, Reported: scanning("DELETE FROM options WHERE name LIKE '%cache%'"),
	Code: "locking-scan", Says: says("wildcard"), Never: says("INDEX"), Remedies: advises(remedy.SelectFirst),
	Mended: scanningNoMore("A BEGIN", "A SELECT id FROM options WHERE name LIKE '%cache%'", "A DELETE FROM options WHERE id = 1"),
}, {
	Name: "function-of-a-column", On: onMySQL, Schema: options, Reported: scanning("DELETE FROM options WHERE DATE(made) = '2026-01-02'"),
	Code: "locking-scan", Says: says("function around made", "by_made"), Never: says("INDEX"), Remedies: advises(remedy.SelectFirst),
	Mended: scanningNoMore("A BEGIN", "A SELECT id FROM options WHERE DATE(made) = '2026-01-02'", "A DELETE FROM options WHERE id = 2"),
}, {
	Name: "text-and-a-number", On: onMySQL, Reported: incident("locking-scan"),
	Code: "locking-scan", Says: says("number", "by_code"), Never: says("INDEX"), Remedies: advises(remedy.QuoteValue),
	Mended: neverWaits("A BEGIN", "A UPDATE orders SET status = 'paid' WHERE {0} = '1007'", "B UPDATE orders SET status = 'sent' WHERE id = 500"),
}, {
	Name: "invisible-index", On: onMySQL8, Schema: append(options[:2:2], "ALTER TABLE shop.options ALTER INDEX by_name INVISIBLE"),
	Reported: scanning("DELETE FROM options WHERE name = 'site_7'"), Code: "locking-scan", Never: says("CREATE"), Remedies: advises(remedy.EnableIndex),
	Mended: scanningNoMore("C {0}", "A BEGIN", "A DELETE FROM options WHERE name = 'site_7'"),
}, {
	Name: "indexes-out-of-sight", On: onMySQL, Seen: InTreeWithFewGrants, Schema: options, Reported: scanning("DELETE FROM options WHERE grp = 7"),
	Code: "locking-scan", Says: says("cannot see"), Never: says("CREATE"), Remedies: advises(remedy.CheckIndex),
	Mended: scanningNoMore("C CREATE INDEX added ON options ({0})", "A BEGIN", "A DELETE FROM options WHERE grp = 7"),
}, {
	Name: "scan-that-lets-go", On: onMySQL, Schema: options,
	Reported: steps("A "+readCommitted, "A BEGIN", "A UPDATE options SET hits = 1 WHERE note = '899'", "B~ "+otherOption), Code: "idle-transaction",
}, {
	Name: "scan-of-another-table", On: onMySQL, Schema: options,
	Reported: steps("A BEGIN", "A DELETE FROM options WHERE hits = 7", "A "+Sell, "B~ "+Sell), Code: "idle-transaction",
}}
