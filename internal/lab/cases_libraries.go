package lab

import (
	"fmt"

	"locktop/internal/remedy"
)

// These have the forms of statement that session stores, queues, schedulers and replicators send.

var (
	messages = []string{
		"CREATE TABLE shop.message (id INT PRIMARY KEY, status VARCHAR(10), expires DATETIME, tries INT DEFAULT 0)",
		"INSERT INTO shop.message (id, status, expires) SELECT n + 1, 'done', '2026-01-01' + INTERVAL IF(n >= 990, 0, 400) DAY FROM " + Numbers(3),
	}
	devices = []string{
		"CREATE TABLE shop.token (id INT PRIMARY KEY, made INT, KEY (made))", "INSERT INTO shop.token SELECT n, n FROM " + Numbers(2),
		"CREATE TABLE shop.device (token_id INT PRIMARY KEY, seen INT)", "INSERT INTO shop.device VALUES (1, 0), (50, 0)",
	}
	delayed = []string{
		"CREATE TABLE shop.delayed (id INT PRIMARY KEY, priority INT, run_at INT, locked_at INT, locked_by VARCHAR(10), failed_at INT, KEY by_turn (priority, run_at))",
		"INSERT INTO shop.delayed (id, priority, run_at) SELECT n, 0, n FROM " + Numbers(3),
	}
	mutexes  = []string{"CREATE TABLE shop.mutex (resource VARCHAR(40), made INT)"}
	mirrored = []string{
		"CREATE TABLE shop.mirror (id INT AUTO_INCREMENT PRIMARY KEY, code INT, UNIQUE KEY by_code (code))", "INSERT INTO shop.mirror (code) VALUES (10), (20), (30)",
	}
	polled = []string{"CREATE TABLE shop.polled (id INT PRIMARY KEY, busy INT, body INT, KEY by_busy (busy))", "INSERT INTO shop.polled SELECT n + 1, IF(n < 2, 0, 2), 0 FROM " + Numbers(2)}
	// The titles are in the opposite order to the ids.
	categories = []string{
		"CREATE TABLE shop.category (id INT PRIMARY KEY, title VARCHAR(10), pages INT, UNIQUE KEY by_title (title))",
		"INSERT INTO shop.category SELECT 100 - n, IF(n < 5, CHAR(65 + n), n), 0 FROM " + Numbers(2),
	}
	versions = []string{"CREATE TABLE shop.version (id INT, tx INT, ended INT, PRIMARY KEY (id, tx))", "INSERT INTO shop.version VALUES (1, 1, NULL)"}
	settings = []string{"CREATE TABLE shop.setting (name VARCHAR(40) PRIMARY KEY, value INT)", "INSERT INTO shop.setting VALUES ('a', 1), ('z', 1)"}
)

const (
	expire        = "DELETE FROM message WHERE expires < '2026-06-01'"
	retryMessage  = "UPDATE message SET tries = tries + 1 WHERE id = 5"
	touchDevice   = "UPDATE device SET seen = 1 WHERE token_id = 1"
	dropSettings  = "DELETE FROM setting WHERE name LIKE 'stale%'"
	voidOrders    = "UPDATE orders SET status = 'void' WHERE id IN (SELECT order_id FROM payments WHERE id = 1)"
	poll          = "SELECT id, body FROM polled WHERE busy = 0 ORDER BY id LIMIT 1"
	lockTitles    = "SELECT id FROM category WHERE title IN ('B', 'D') ORDER BY title FOR UPDATE"
	insertMutexes = "INSERT INTO mutex VALUES ('%s', 1)"
)

func reserve(worker string) string {
	return fmt.Sprintf("UPDATE `delayed` SET locked_at = 5000, locked_by = '%[1]s' WHERE ((run_at <= 5000 AND (locked_at IS NULL OR locked_at < 100) OR locked_by = '%[1]s')"+
		" AND failed_at IS NULL) ORDER BY priority ASC, run_at ASC LIMIT 1", worker)
}

// insertIfAbsent pauses between its look and its insert, so that two can meet there.
func insertIfAbsent(resource string, pause int) string {
	return fmt.Sprintf("INSERT INTO mutex SELECT '%[1]s', SLEEP(%[2]d) FROM dual WHERE NOT EXISTS (SELECT * FROM mutex WHERE resource = '%[1]s')", resource, pause)
}

func setIfAbsent(name string) string {
	return fmt.Sprintf("INSERT INTO setting SELECT '%[1]s', COUNT(*) FROM setting WHERE name = '%[1]s' HAVING COUNT(*) = 0", name)
}

func insertUnlessRecent(pause int) string {
	return fmt.Sprintf("INSERT INTO mutex SELECT 'one', SLEEP(%d) FROM dual WHERE NOT EXISTS (SELECT * FROM mutex WHERE resource = 'one' AND made > 5)", pause)
}

func countIn(titles string) string {
	return "UPDATE category SET pages = pages + 1 WHERE title IN (" + titles + ")"
}

func closeVersion(id int) string {
	return fmt.Sprintf("UPDATE version SET ended = 9 WHERE id = %[1]d AND tx = (SELECT latest FROM (SELECT MAX(tx) AS latest FROM version WHERE id = %[1]d AND tx < 9) earlier)", id)
}

var libraryCases = []Case{{
	Name: "expiry-without-an-index", On: onMySQL, Schema: messages, Reported: steps("A BEGIN", "A "+expire, "B~ "+retryMessage),
	Code: "locking-scan", Says: says("(`expires`)"), Remedies: advises(remedy.AddIndex), Mended: neverWaits("C {0}", "A BEGIN", "A "+expire, "B "+retryMessage),
}, {
	Name: "pruning-with-not-exists", On: onMySQL, Schema: devices,
	Reported: steps("A BEGIN", "A DELETE t FROM token t WHERE t.made < 5 AND NOT EXISTS (SELECT 1 FROM device WHERE token_id = t.id)", "B~ "+touchDevice),
	Code:     "locking-join", Remedies: advises(remedy.ReadApart),
	Mended: neverWaits("A BEGIN", "A SELECT token_id FROM {0} WHERE token_id < 5", "A DELETE FROM token WHERE made < 5 AND id NOT IN (1)", "B "+touchDevice),
}, {
	Name: "batch-by-a-derived-table", On: onMySQL, Schema: messages,
	Reported: steps("A BEGIN", "A DELETE m FROM message m JOIN (SELECT id FROM message WHERE expires < '2026-06-01' LIMIT 1000) old ON m.id = old.id", "B~ "+retryMessage),
	Code:     "locking-scan", Remedies: advises(remedy.SelectFirst),
	Mended: neverWaits("A BEGIN", "A SELECT id FROM message WHERE expires < '2026-06-01'", "A DELETE FROM message WHERE id = 991", "B "+retryMessage),
}, {
	Name: "reserve-a-delayed-job", On: onMySQL8, Schema: delayed, Reported: steps("A BEGIN", "A "+reserve("w1"), "B~ "+reserve("w2")),
	Code: "job-queue", Never: says("CREATE INDEX"), Remedies: advises(remedy.SelectToClaim),
}, {
	Name: "lock-tables-in-a-pool", On: onMySQL, Reported: steps("A LOCK TABLES stock WRITE", "A? INSERT INTO stock VALUES (1, 1)", "B~ "+readStock),
	Code: "table-lock", Says: says("UNLOCK TABLES"), Remedies: advises(remedy.NoLockTables),
}, {
	Name: "deadlock-insert-if-absent", On: everywhere, Seen: InDeadlock, Schema: mutexes,
	Reported: steps("A~ "+insertIfAbsent("one", 1), "B! "+insertIfAbsent("two", 0)),
	Code:     "gap-insert", Never: says("READ COMMITTED", "SERIALIZABLE"), Remedies: advises(remedy.UniqueKey),
	Mended: takesTurns("A CREATE UNIQUE INDEX once ON {0} ({1})", "A BEGIN", "B BEGIN", "A "+fmt.Sprintf(insertMutexes, "one"), "B "+fmt.Sprintf(insertMutexes, "two")),
}, {
	Name: "deadlock-insert-if-absent-by-its-key", On: everywhere, Seen: InDeadlock, Schema: settings,
	Reported: steps("A BEGIN", "B BEGIN", "A SELECT * FROM setting WHERE name = 'm' LOCK IN SHARE MODE", "B~ "+setIfAbsent("n"), "A! "+setIfAbsent("m")),
	Code:     "gap-insert", Says: says("PRIMARY"), Never: says("make sure"), Remedies: advises(remedy.PlainInsert),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A INSERT INTO setting VALUES ('m', 0)", "B INSERT INTO setting VALUES ('n', 0)"),
}, {
	Name: "deadlock-insert-if-none-is-recent", On: everywhere, Seen: InDeadlock, Schema: mutexes,
	Reported: steps("A~ "+insertUnlessRecent(1), "B! "+insertUnlessRecent(0)),
	Code:     "gap-insert", Never: says("unique key"), Remedies: advises(remedy.TakeTurns),
}, {
	Name: "deadlock-pollers", On: everywhere, Seen: InDeadlock, Schema: polled,
	Reported: steps("A BEGIN", "A SELECT id FROM polled WHERE id = 1 FOR UPDATE", "B BEGIN", "B~ "+poll+" FOR UPDATE", "A! UPDATE polled SET busy = 2 WHERE id = 1"),
	Code:     "index-order", Says: says("same WHERE"), Remedies: advises(remedy.ByPrimaryKey),
	Mended: takesTurns("A BEGIN", "A SELECT id FROM polled WHERE id = 1 FOR UPDATE", "B BEGIN", "B "+poll,
		"B SELECT id FROM polled WHERE id = 1 AND busy = 0 FOR UPDATE", "A UPDATE polled SET busy = 2 WHERE id = 1"),
}, {
	Name: "deadlock-by-title", On: everywhere, Seen: InDeadlock, Schema: categories,
	Reported: steps("A BEGIN", "B BEGIN", "A "+countIn("'B'"), "B "+countIn("'D'"), "A~ "+countIn("'D'"), "B! "+countIn("'B'")),
	Code:     "opposite-order", Says: says("the index by_title"), Never: says("primary key"), Remedies: advises(remedy.RowOrder),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+lockTitles, "B "+lockTitles, "A "+countIn("'B'"), "B "+countIn("'D'"), "A "+countIn("'D'"), "B "+countIn("'B'")),
}, {
	// Nothing shows the text of a prepared statement once it is closed, and a default MariaDB shows no earlier statement at all.
	Name: "deadlock-child-then-parent", On: []string{MariaDB, "5.7", "8.0", "8.4", "9"}, Seen: InDeadlock, Schema: []string{items},
	Reported: func(st *Stage) {
		sessions := []*Session{st.Connect("app", "BEGIN"), st.Connect("app", "BEGIN")}
		for id, s := range sessions {
			s.Prepared, s.Closes = true, true
			s.Run(fmt.Sprintf("INSERT INTO items VALUES (%d, 1)", id)).Prepared = false
		}
		sessions[0].Block(Sell)
		sessions[1].Collide(Sell)
	},
	Code: "lock-upgrade", Or: "foreign-key", Says: says("item_stock of shop.items"), Remedies: advises(remedy.ParentsFirst),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+Sell, "B "+Sell, "A INSERT INTO items VALUES (1, 1)", "B INSERT INTO items VALUES (2, 1)"),
}, {
	Name: "deadlock-replace", On: everywhere, Seen: InDeadlock, Schema: mirrored,
	Reported: steps("A "+readCommitted, "B "+readCommitted, "A BEGIN", "B BEGIN", "A REPLACE INTO mirror (code) VALUES (20)",
		"B~ REPLACE INTO mirror (code) VALUES (20)", "A! REPLACE INTO mirror (code) VALUES (15)"),
	Code: "duplicate-key", Never: says("READ COMMITTED"), Remedies: advises(remedy.TakeTurns),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+lockTurn, "A REPLACE INTO mirror (code) VALUES (20)", "B "+lockTurn,
		"B REPLACE INTO mirror (code) VALUES (20)", "A REPLACE INTO mirror (code) VALUES (15)"),
}, {
	Name: "deadlock-versions", On: everywhere, Seen: InDeadlock, Schema: versions,
	Reported: steps("A BEGIN", "B BEGIN", "A "+closeVersion(5), "B "+closeVersion(6), "A~ INSERT INTO version VALUES (5, 9, NULL)", "B! INSERT INTO version VALUES (6, 9, NULL)"),
	Code:     "gap-insert", Remedies: advises(remedy.NoGapLocks),
	Mended: takesTurns("A "+readCommitted, "B "+readCommitted, "A BEGIN", "B BEGIN", "A "+closeVersion(5), "B "+closeVersion(6),
		"A INSERT INTO version VALUES (5, 9, NULL)", "B INSERT INTO version VALUES (6, 9, NULL)"),
}, {
	Name: "deadlock-settings", On: everywhere, Seen: InDeadlock, Schema: settings,
	Reported: steps("A BEGIN", "B BEGIN", "A DELETE FROM setting WHERE name = 'stale_1'", "B "+dropSettings,
		"A~ INSERT IGNORE INTO setting VALUES ('stale_1', 1)", "B! INSERT IGNORE INTO setting VALUES ('stale_2', 1)"),
	Code: "gap-insert", Remedies: advises(remedy.NoGapLocks),
}, {
	Name: "deadlock-subquery", On: everywhere, Seen: InDeadlock,
	Reported: steps("A BEGIN", "B BEGIN", "A "+payOrder, "B "+zeroPayment, "A~ "+voidOrders, "B! "+payOrder),
	Code:     "locking-join", Remedies: advises(remedy.ReadApart),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+payOrder, "B "+zeroPayment, "A SELECT order_id FROM {0} WHERE id = 1",
		"A UPDATE orders SET status = 'void' WHERE id = 10", "B "+payOrder),
}}
