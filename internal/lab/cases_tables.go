package lab

import "locktop/internal/remedy"

const (
	addNote     = "ALTER TABLE orders ADD note TEXT"
	readOrder   = "SELECT * FROM orders WHERE id = 20"
	shortWait   = "SET SESSION lock_wait_timeout = 1"
	copyOrders  = "INSERT INTO payments (order_id, amount) SELECT id, 1 FROM orders FORCE INDEX (PRIMARY)"
	payLastItem = "UPDATE orders SET status = 'paid' WHERE id = 500"
)

var interleavedAutoInc = []string{"--innodb-autoinc-lock-mode=2"}

var tableCases = []Case{{
	Name: "ddl-queue", On: everywhere, Reported: incident("ddl-queue"), Code: "ddl-queue", Also: true, Remedies: advises(remedy.ShortTimeout),
	Mended: neverWaits("A BEGIN", "A "+readOrder, "B "+shortWait, "B? "+addNote, "C "+readOrder, "A COMMIT", "B "+addNote),
}, {
	Name: "read-only-switch", On: everywhere, Reported: incident("read-only-switch"), Code: "read-only-switch", Remedies: advises(remedy.ShortTimeout),
	Mended: neverWaits("A~ UPDATE orders SET status = SLEEP(3600) WHERE id = 10", "B "+shortWait, "B? SET GLOBAL read_only = ON", "C "+Sell),
}, {
	Name: "flushed-table", On: onMySQL, Reported: incident("flushed-table"), Code: "flushed-table-lock", Remedies: advises(remedy.UnlockSooner),
	Mended: neverWaits("A FLUSH TABLES stock WITH READ LOCK", "A UNLOCK TABLES", "B "+Sell),
}, {
	Name: "stuck-flush", On: onMySQL, Reported: steps("A~ "+longQuery, "B~ FLUSH TABLES", "C~ "+readOrder),
	Code: "stuck-flush", Never: says("--"), Remedies: advises(remedy.AvoidQueries), Mended: neverWaits("B {0} TABLES", "A~ "+longQuery, "C "+readOrder),
}, {
	Name: "lock-tables", On: onMySQL, Reported: steps("A LOCK TABLES stock WRITE", "A "+take(2), "B~ "+Sell),
	Code: "table-lock", Never: says("--"), Remedies: advises(remedy.NoLockTables), Mended: neverWaits("A BEGIN", "A "+take(2), "B "+Sell),
}, {
	Name: "myisam", On: everywhere, Schema: []string{"CREATE TABLE shop.hits (id INT PRIMARY KEY, n INT) ENGINE = MyISAM", "INSERT INTO shop.hits VALUES (1, 0), (2, 0)"},
	Reported: steps("A~ SELECT SLEEP(3600) FROM hits", "B~ UPDATE hits SET n = 1"), Code: "table-lock", Remedies: advises(remedy.UseInnoDB),
	Mended: neverWaits("C {0}", "A~ SELECT SLEEP(3600) FROM hits", "B UPDATE hits SET n = 1"),
}, {
	Name: "auto-inc", On: []string{"5.7", MariaDB}, Reported: incident("auto-inc"), Code: "table-lock", Also: true, Remedies: advises(remedy.Interleave),
	Options: interleavedAutoInc, Mended: neverWaits("A BEGIN", "A "+payLastItem, "B~ "+copyOrders, "C "+pay),
}, {
	Name: "named-lock", On: everywhere, Reported: incident("named-lock"), Code: "named-lock", Remedies: advises(remedy.ReleaseName),
	Mended: neverWaits("A DO GET_LOCK('nightly', 0)", "A DO RELEASE_LOCK('nightly')", "B DO GET_LOCK('nightly', 3600)"),
}}
