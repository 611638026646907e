package lab

import (
	"fmt"

	"locktop/internal/remedy"
)

func upsert(id int) string {
	return fmt.Sprintf("INSERT INTO stock VALUES (%d, 1) ON DUPLICATE KEY UPDATE qty = qty + 1", id)
}

func markStale(user, id int) string {
	return fmt.Sprintf("UPDATE orders SET status = 'old' WHERE user_id = %d AND id <> %d", user, id)
}

const (
	zeroPayment  = "UPDATE payments SET amount = 0 WHERE id = 1"
	readBack     = "SELECT id FROM orders WHERE code = 'A1' "
	removeOrder  = "DELETE FROM orders WHERE code = '1005'"
	lockParents  = "SELECT id FROM {0} WHERE id IN (1, 2) ORDER BY id FOR UPDATE"
	lockTurn     = "SELECT id FROM stock WHERE id = 7 FOR UPDATE"
	insertFirst  = "INSERT INTO orders VALUES (15, 15, 'A15', 'new')"
	insertSecond = "INSERT INTO orders VALUES (16, 16, 'A16', 'new')"
)

// absentThenInsert has each of two select a key that is not there, and then insert it.
func absentThenInsert(isolation, waits, collides string) []string {
	return []string{
		"A " + isolation, "B " + isolation, "A BEGIN", "B BEGIN", "A SELECT * FROM orders WHERE id = 15", "B SELECT * FROM orders WHERE id = 16",
		"A" + waits + " " + insertFirst, "B" + collides + " " + insertSecond,
	}
}

// threeInsertOneKey ends as the two losers read the winner's row back.
func threeInsertOneKey(then ...string) []string {
	return append([]string{
		"A BEGIN", "B BEGIN", "C BEGIN", "A " + newOrder(15), "B~ " + newOrder(16), "C~ " + newOrder(17), "A COMMIT", "B=", "C=",
	}, then...)
}

var tags = []string{"CREATE TABLE shop.tag (id INT PRIMARY KEY, name VARCHAR(10))", "INSERT INTO shop.tag VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd')"}

var deadlockCases = []Case{{
	Name: "deadlock-tables", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-tables"), Code: "opposite-order", Remedies: advises(remedy.TableOrder),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+payOrder, "B "+payOrder, "A "+zeroPayment, "B "+zeroPayment),
}, {
	Name: "deadlock-rows", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-rows"), Code: "opposite-order", Remedies: advises(remedy.RowOrder),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+take(1), "B "+take(1), "A "+take(2), "B "+take(2)),
}, {
	Name: "deadlock-upserts", On: everywhere, Seen: InDeadlock,
	Reported: steps("A BEGIN", "B BEGIN", "A "+upsert(1), "B "+upsert(2), "A~ "+upsert(2), "B! "+upsert(1)),
	Code:     "opposite-order", Remedies: advises(remedy.SortBatch),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+upsert(1), "B "+upsert(1), "A "+upsert(2), "B "+upsert(2)),
}, {
	Name: "deadlock-gap", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-gap"), Code: "gap-insert", Remedies: advises(remedy.NoGapLocks),
	Mended: takesTurns("A "+readCommitted, "B "+readCommitted, "A BEGIN", "B BEGIN", "A SELECT id FROM orders WHERE user_id = 15 FOR UPDATE",
		"B DELETE FROM orders WHERE user_id = 16", "A "+insertFirst, "B "+insertSecond),
}, {
	Name: "deadlock-serializable", On: onMySQL, Seen: InDeadlock, Reported: steps(absentThenInsert(serializable, "~", "!")...),
	Code: "gap-insert", Says: says("plain SELECT", "SERIALIZABLE"), Remedies: advises(remedy.LowerLevel),
	Mended: takesTurns(absentThenInsert(repeatableRead, "", "")...),
}, {
	Name: "deadlock-serializable-unseen", On: []string{MariaDB}, Seen: InDeadlock, Reported: steps(absentThenInsert(serializable, "~", "!")...),
	Code: "gap-insert", Says: says("SERIALIZABLE"), Remedies: advises(remedy.NoGapLocks), Mended: takesTurns(absentThenInsert(readCommitted, "", "")...),
}, {
	Name: "deadlock-duplicate", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-duplicate"), Code: "duplicate-key", Remedies: advises(remedy.TakeTurns),
	Mended: takesTurns("A BEGIN", "B BEGIN", "C BEGIN", "A "+lockTurn, "A "+newOrder(15), "B "+lockTurn, "B "+newOrder(16), "C "+lockTurn, "C "+newOrder(17), "A ROLLBACK"),
}, {
	Name: "deadlock-read-back", On: everywhere, Seen: InDeadlock, Reported: steps(threeInsertOneKey("B~ "+readBack+"FOR UPDATE", "C! "+readBack+"FOR UPDATE")...),
	Code: "lock-upgrade", Says: says("failed"), Never: says("exclusive lock first"), Remedies: advises(remedy.ReadShared),
	Mended: func(st *Stage, _ []string) {
		st.Script(threeInsertOneKey("B "+readBack+"LOCK IN SHARE MODE", "C "+readBack+"LOCK IN SHARE MODE", "B COMMIT", "C COMMIT", "A DELETE FROM orders WHERE id = 15")...)
		const orUpdate = " ON DUPLICATE KEY UPDATE status = 'seen'"
		st.Interleave("A BEGIN", "B BEGIN", "C BEGIN", "A "+newOrder(15)+orUpdate, "B "+newOrder(16)+orUpdate, "C "+newOrder(17)+orUpdate)
	},
}, {
	Name: "deadlock-upgrade", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-upgrade"), Code: "lock-upgrade", Remedies: advises(remedy.LockFirst),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A "+Checkout, "B "+Checkout, "A "+take(1), "B "+take(1)),
}, {
	Name: "deadlock-upgrade-after-a-duplicate", On: onMySQL8, Seen: InDeadlock, Code: "lock-upgrade", Never: says("failed"), Remedies: advises(remedy.LockFirst),
	Reported: steps("A BEGIN", "B BEGIN", "A? INSERT INTO stock VALUES (10, 0)", "A "+readStock+" FOR SHARE", "B "+readStock+" FOR SHARE", "A~ "+Sell, "B! "+Sell),
}, {
	Name: "deadlock-going-back", On: onMySQL8, Seen: InDeadlock, Code: "opposite-order", Says: says("went back"), Remedies: advises(remedy.TableOrder),
	Reported: steps("A BEGIN", "B BEGIN", "A "+take(1), "B "+take(2), "A "+payOrder, "B~ "+payOrder, "A! "+take(2)),
	Mended:   takesTurns("A BEGIN", "B BEGIN", "A "+take(1), "B "+take(2), "A "+take(2), "B "+payOrder, "A "+payOrder),
}, {
	Name: "deadlock-foreign-key", On: onMySQL, Seen: InDeadlock, Reported: incident("deadlock-foreign-key"), Code: "foreign-key", Remedies: advises(remedy.ParentsFirst),
	Mended: takesTurns("A "+items, "A BEGIN", "B BEGIN", "A "+lockParents, "B "+lockParents,
		"A INSERT INTO items VALUES (1, 1)", "B INSERT INTO items VALUES (2, 1)", "A "+take(1), "B "+take(1)),
}, {
	Name: "deadlock-parents", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-parents"), Code: "foreign-key", Remedies: advises(remedy.ParentsFirst),
	Mended: takesTurns("A "+items, "A BEGIN", "B BEGIN", "A "+lockParents, "B "+lockParents,
		"A "+take(1), "B "+take(2), "A INSERT INTO items VALUES (1, 2)", "B INSERT INTO items VALUES (2, 1)"),
}, {
	Name: "deadlock-scan", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-scan"), Code: "locking-scan", Remedies: advises(remedy.AddIndex),
	Mended: takesTurns("A {0}", "A BEGIN", "B BEGIN", "A "+take(900), "B UPDATE stock SET qty = 1 WHERE qty = 7", "A "+take(2)),
}, {
	Name: "deadlock-small-scan", On: on57, Seen: InDeadlock, Schema: tags,
	Reported: steps("A BEGIN", "B BEGIN", "A INSERT INTO tag VALUES (9, 'x')", "B~ DELETE FROM tag WHERE id IN (1, 2, 3, 4)", "A! INSERT INTO tag VALUES (8, 'y')"),
	Code:     "locking-scan", Never: says("INDEX", "gap"), Remedies: advises(remedy.SelectFirst),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A INSERT INTO tag VALUES (9, 'x')", "B DELETE FROM tag WHERE id = 1", "B DELETE FROM tag WHERE id = 2",
		"B DELETE FROM tag WHERE id = 3", "B DELETE FROM tag WHERE id = 4", "A INSERT INTO tag VALUES (8, 'y')"),
}, {
	Name: "deadlock-neighbours", On: on57, Seen: InDeadlock,
	Reported: steps("A BEGIN", "B BEGIN", "A "+insertFirst, "B "+insertSecond, "A~ "+markStale(15, 15), "B! "+markStale(16, 16)),
	Code:     "range-overlap", Says: says("new row"), Never: says("deleted", "one unique key"), Remedies: advises(remedy.NoGapLocks),
	Mended: takesTurns("A "+readCommitted, "B "+readCommitted, "A BEGIN", "B BEGIN", "A "+insertFirst, "B "+insertSecond, "A "+markStale(15, 15), "B "+markStale(16, 16)),
}, {
	Name: "deadlock-delete-insert", On: on57, Seen: InDeadlock, Reported: incident("deadlock-delete-insert"), Code: "delete-insert", Remedies: advises(remedy.UpdateInstead),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A UPDATE {0} SET qty = 1 WHERE id = 4", "B DELETE FROM stock WHERE id = 4"),
}, {
	Name: "deadlock-same-key", On: on57, Seen: InDeadlock, Reported: incident("deadlock-same-key"), Code: "same-key", Remedies: advises(remedy.NoGapLocks),
	Mended: takesTurns("D START TRANSACTION WITH CONSISTENT SNAPSHOT", "A "+readCommitted, "B "+readCommitted, "C "+readCommitted, "A BEGIN", "B BEGIN", "C BEGIN",
		"A SELECT id FROM orders WHERE code = '1005' FOR UPDATE", "B "+removeOrder, "A "+removeOrder, "C "+removeOrder, "A COMMIT", "D DO SLEEP(0.1)"),
}, {
	Name: "deadlock-indexes", On: everywhere, Seen: InDeadlock, Reported: incident("deadlock-indexes"), Code: "index-order", Remedies: advises(remedy.ByPrimaryKey),
	Mended: takesTurns("A BEGIN", "B BEGIN", "A SELECT status FROM orders WHERE id = 10 FOR UPDATE", "B SELECT id FROM orders WHERE user_id = 10",
		"B "+payOrder, "A DELETE FROM orders WHERE id = 10"),
}, {
	Name: "deadlock-auto-inc", On: []string{"5.7", MariaDB}, Seen: InDeadlock, Reported: incident("deadlock-auto-inc"), Code: "auto-inc", Remedies: advises(remedy.Interleave),
	Options: interleavedAutoInc, Mended: takesTurns("A BEGIN", "B BEGIN", "A "+payLastItem, "B "+copyOrders, "A "+pay),
}, {
	Name: "deadlock-too-deep", On: on57, Seen: InDeadlock, Reported: incident("deadlock-too-deep"), Code: "too-deep", Remedies: advises(remedy.ShorterChains),
	Mended: func(st *Stage, _ []string) { st.chain(20).Block(take(20)) },
}}
