package lab

import (
	"fmt"
	"time"

	"locktop/internal/remedy"
)

var (
	flows = []string{
		"CREATE TABLE shop.flow (id INT PRIMARY KEY, state VARCHAR(10))", "INSERT INTO shop.flow VALUES (1, 'open')",
		"CREATE TABLE shop.step (id INT PRIMARY KEY, flow_id INT, state VARCHAR(10))", "INSERT INTO shop.step VALUES (1, 1, 'new'), (2, 1, 'new')",
	}
	mail = []string{
		"CREATE TABLE shop.mail (id INT PRIMARY KEY, state VARCHAR(10), KEY by_state (state))",
		"INSERT INTO shop.mail SELECT n + 1, IF(n < 90, 'new', 'sent') FROM " + Numbers(3),
	}
	wallets   = []string{"CREATE TABLE shop.wallets (worker_id INT PRIMARY KEY, current_value INT, deleted_at DATETIME)", "INSERT INTO shop.wallets VALUES (7, 0, NULL)"}
	sequences = []string{"CREATE TABLE shop.sequences (name VARCHAR(20) PRIMARY KEY, value INT)", "INSERT INTO shop.sequences VALUES ('invoice', 1)"}
	// levels is the part of stock that changes, once it has been moved away from the foreign key.
	levels = []string{items, "CREATE TABLE shop.levels (stock_id INT PRIMARY KEY, qty INT)", "INSERT INTO shop.levels VALUES (1, 500)"}
)

const (
	joinedStep = "SELECT s.id, f.state FROM step s JOIN flow f ON f.id = s.flow_id WHERE s.id = 1 "
	closeFlow  = "UPDATE flow SET state = 'closed' WHERE id = 1"
	nextMail   = "SELECT id FROM mail WHERE state = 'new' ORDER BY id LIMIT 1 FOR UPDATE"
	claimMail  = "UPDATE mail SET state = 'taken' WHERE state = 'new' ORDER BY id LIMIT 25"
	nextID     = "UPDATE sequences SET value = value + 1 WHERE name = 'invoice'"
	lowerLevel = "UPDATE levels SET qty = qty - 1 WHERE stock_id = 1"
	pay        = "INSERT INTO payments (order_id, amount) VALUES (10, 5)"
	readStock  = "SELECT qty FROM stock WHERE id = 1"
	payOrder   = "UPDATE orders SET status = 'paid' WHERE id = 10"
)

// crowded leaves five of one statement behind some steps.
func crowded(statement string, list ...string) func(*Stage) {
	return func(st *Stage) {
		st.Script(list...)
		st.Crowd(5, "app", Same(statement))
	}
}

// twice has two transactions begin with one statement.
func twice(statement string) func(*Stage) {
	return steps("A BEGIN", "A "+statement, "B BEGIN", "B~ "+statement)
}

var rowCases = []Case{{
	Name: "forgotten-commit", On: everywhere, Reported: steps("A BEGIN", "A "+Sell, "B~ "+Sell),
	Code: "idle-transaction", Remedies: advises(remedy.CommitAlways), Mended: neverWaits("A BEGIN", "A "+Sell, "A COMMIT", "B "+Sell),
}, {
	Name: "work-after-the-lock", On: onMySQL, Reported: steps("A BEGIN", "A "+Sell, "A~ "+slowWork, "B~ "+Sell),
	Remedies: advises(remedy.MoveWorkOut), Mended: neverWaits("A BEGIN", "A "+Sell, "A COMMIT", "A~ "+slowWork, "B "+Sell),
}, {
	Name: "slow-statement", On: onMySQL, Reported: steps("A~ UPDATE stock SET qty = SLEEP(IF(id = 3, 3600, 0)) WHERE id <= 3", "B~ "+Sell),
	Never: says("ransaction", "ommit"), Remedies: advises(remedy.ShortStatement),
	Mended: neverWaits("A UPDATE stock SET qty = 0 WHERE id <= 2", "A~ UPDATE stock SET qty = SLEEP(3600) WHERE id = 3", "B "+Sell),
}, {
	Name: "long-transaction", On: everywhere, Reported: steps("A BEGIN", "A "+Sell, "A "+take(2), "B~ "+Sell),
	Code: "long-transaction", Also: true, Remedies: advises(remedy.ShortPieces),
	Mended: neverWaits("A BEGIN", "A "+Sell, "A COMMIT", "A BEGIN", "A "+take(2), "B "+Sell),
}, {
	Name: "large-transaction", On: everywhere, Schema: []string{"INSERT INTO shop.stock SELECT n + 1001, 500 FROM " + Numbers(4)},
	Reported: steps("A BEGIN", "A UPDATE stock SET qty = 0 WHERE id <= 11000", "B~ "+Sell),
	Code:     "large-transaction", Remedies: advises(remedy.Batches),
	Mended: neverWaits("A UPDATE stock SET qty = 0 WHERE id <= 3000", "A BEGIN", "A UPDATE stock SET qty = 0 WHERE id BETWEEN 3001 AND 6000", "B "+Sell),
}, {
	Name: "alter-behind-its-own-read", On: onMySQL, Reported: steps("a BEGIN", "a SELECT * FROM orders LIMIT 1", "b~ ALTER TABLE orders ADD note TEXT"),
	Code: "self-block", Says: says("pid 4000"), Remedies: advises(remedy.OneConnection),
	Mended: neverWaits("a BEGIN", "a SELECT * FROM orders LIMIT 1", "a ALTER TABLE orders ADD note TEXT"),
}, {
	Name: "child-behind-its-own-parent", On: onMySQL, Schema: []string{items},
	Reported: steps("a BEGIN", "a INSERT INTO stock VALUES (2000, 1)", "b~ INSERT INTO items VALUES (1, 2000)"),
	Code:     "self-block", Remedies: advises(remedy.OneConnection),
	Mended: neverWaits("a BEGIN", "a INSERT INTO stock VALUES (2000, 1)", "a COMMIT", "b INSERT INTO items VALUES (1, 2000)"),
}, {
	Name: "itself-with-no-pid", On: []string{MariaDB}, Reported: steps("a BEGIN", "a "+Sell, "b~ "+Sell),
	Code: "self-block", Also: true, Says: says("went idle as", "may be"),
}, {
	Name: "threads-of-one-process", On: onMySQL, Reported: steps("a BEGIN", "a "+Sell, "b~ "+Sell, "c~ "+Sell), Code: "idle-transaction",
}, {
	Name: "child-holds-parent", On: onMySQL, Schema: levels, Reported: steps("A BEGIN", "A INSERT INTO items VALUES (1, 1)", "B~ "+Sell),
	Code: "foreign-key", Says: says("item_stock"), Remedies: advises(remedy.SplitParent),
	Mended: neverWaits("A BEGIN", "A INSERT INTO items VALUES (1, 1)", "B "+lowerLevel),
}, {
	Name: "child-waits-for-parent", On: onMySQL, Schema: levels, Reported: steps("A BEGIN", "A "+Sell, "B~ INSERT INTO items VALUES (1, 1)"),
	Code: "foreign-key", Says: says("its own check of the foreign key item_stock of shop.items"), Remedies: advises(remedy.SplitParent),
	Mended: neverWaits("A BEGIN", "A "+lowerLevel, "B INSERT INTO items VALUES (1, 1)"),
}, {
	Name: "parent-waits-for-child", On: everywhere, Schema: []string{items, "INSERT INTO shop.items VALUES (1, 1)"},
	Reported: steps("A BEGIN", "A DELETE FROM items WHERE id = 1", "B~ DELETE FROM stock WHERE id = 1"),
	Code:     "foreign-key", Says: says("its own check of the foreign key item_stock"), Never: says("often changed"),
}, {
	Name: "join", On: onMySQL8, Schema: flows, Reported: steps("A BEGIN", "A "+joinedStep+"FOR UPDATE", "B~ "+closeFlow),
	Code: "locking-join", Says: says("FOR UPDATE OF s "), Remedies: advises(remedy.LockOf),
	Mended: neverWaits("A BEGIN", "A "+joinedStep+"{0}", "B "+closeFlow),
}, {
	Name: "join-without-of", On: on57, Schema: flows, Reported: steps("A BEGIN", "A "+joinedStep+"FOR UPDATE", "B~ "+closeFlow),
	Code: "locking-join", Never: says("UPDATE OF"), Remedies: advises(remedy.ReadApart),
	Mended: neverWaits("A BEGIN", "A SELECT id, flow_id FROM step WHERE id = 1 FOR UPDATE", "A SELECT state FROM {0} WHERE id = 1", "B "+closeFlow),
}, {
	Name: "join-that-is-needed", On: onMySQL, Schema: flows, Reported: steps("A BEGIN", "A "+joinedStep+"FOR UPDATE", "A "+closeFlow, "B~ "+closeFlow),
	Code: "idle-transaction",
}, {
	Name: "update-with-a-subquery", On: onMySQL, Schema: flows,
	Reported: steps("A BEGIN", "A UPDATE step SET state = (SELECT state FROM flow WHERE id = 1) WHERE id = 1", "B~ "+closeFlow),
	Code:     "locking-join", Remedies: advises(remedy.ReadApart),
	Mended: neverWaits("A BEGIN", "A SELECT state FROM flow WHERE id = 1", "A UPDATE step SET state = 'open' WHERE id = 1", "B "+closeFlow),
}, {
	Name: "timeout-and-on", On: onMySQL, Reported: steps(afterTimeout("C~ " + Sell)...),
	Code: "failed-statement", Says: says("1205", "UPDATE orders"), Remedies: advises(remedy.RollBackOnError),
	Mended: neverWaits(afterTimeout("A ROLLBACK", "C "+Sell)...),
}, {
	Name: "duplicate-and-on", On: onMySQL, Reported: steps("A BEGIN", "A? INSERT INTO stock VALUES (1, 0)", "B~ "+Sell),
	Code: "failed-statement", Says: says("1062"), Remedies: advises(remedy.RollBackOnError),
	Mended: neverWaits("A BEGIN", "A? INSERT INTO stock VALUES (1, 0)", "A ROLLBACK", "B "+Sell),
}, {
	Name: "serializable-holder", On: everywhere, Reported: steps("A "+serializable, "A BEGIN", "A "+readStock, "B~ "+Sell),
	Code: "serializable", Remedies: advises(remedy.LowerLevel), Mended: neverWaits("A "+repeatableRead, "A BEGIN", "A "+readStock, "B "+Sell),
}, {
	Name: "serializable-waiter", On: everywhere, Reported: steps("A BEGIN", "A "+Sell, "B "+serializable, "B BEGIN", "B~ "+readStock),
	Code: "serializable", Remedies: advises(remedy.LowerLevel), Mended: neverWaits("A BEGIN", "A "+Sell, "B "+repeatableRead, "B BEGIN", "B "+readStock),
}, {
	Name: "trigger", On: onMySQL, Schema: []string{"CREATE TRIGGER shop.sale_ai AFTER INSERT ON shop.payments FOR EACH ROW " + Sell},
	Reported: steps("A BEGIN", "A "+pay, "B~ "+Sell), Code: "trigger", Also: true, Says: says("shop.sale_ai"), Remedies: advises(remedy.NoTrigger),
	Mended: neverWaits("C DROP TRIGGER sale_ai", "C "+Sell, "A BEGIN", "A "+pay, "B "+Sell),
}, {
	Name: "copy", On: onMySQL, Schema: jobs[2:], Reported: steps("A BEGIN", "A "+copyStock, "B~ "+Sell),
	Code: "insert-select", Remedies: advises(remedy.CopyFreely), Mended: neverWaits("A "+readCommitted, "A BEGIN", "A "+copyStock, "B "+Sell),
}, {
	Name: "next-job", On: []string{"8.4", "8.0", "9", MariaDB}, Schema: mail, Reported: steps("A BEGIN", "A "+nextMail, "B BEGIN", "B~ "+nextMail),
	Code: "job-queue", Never: says("split", "INDEX"), Remedies: advises(remedy.SkipLocked, remedy.NoGapLocks),
	Mended: neverWaits("A "+readCommitted, "B "+readCommitted, "A BEGIN", "A "+nextMail+" SKIP LOCKED", "B BEGIN", "B "+nextMail+" SKIP LOCKED",
		"B UPDATE mail SET state = 'busy' WHERE id = 2", "A UPDATE mail SET state = 'busy' WHERE id = 1"),
}, {
	Name: "claim-jobs", On: []string{MariaDB, "8.0", "8.4", "9"}, Schema: mail, Reported: steps("A BEGIN", "A "+claimMail, "B BEGIN", "B~ "+claimMail),
	Code: "job-queue", Remedies: advises(remedy.SelectToClaim, remedy.NoGapLocks),
	Mended: neverWaits("A "+readCommitted, "B "+readCommitted, "A BEGIN", "A SELECT id FROM {0} WHERE state = 'new' ORDER BY id LIMIT 25 FOR UPDATE SKIP LOCKED",
		"B BEGIN", "B SELECT id FROM {0} WHERE state = 'new' ORDER BY id LIMIT 25 FOR UPDATE SKIP LOCKED",
		"A UPDATE mail SET state = 'busy' WHERE id IN (1, 2, 25)", "B UPDATE mail SET state = 'busy' WHERE id IN (26, 27, 50)"),
}, {
	Name: "next-job-without-skip", On: on57, Schema: mail, Reported: steps("A BEGIN", "A "+nextMail, "B BEGIN", "B~ "+nextMail),
	Code: "job-queue", Never: says("SKIP"), Remedies: advises(remedy.ClaimAlone),
	Mended: neverWaits("A BEGIN", "A "+nextMail, "A UPDATE mail SET state = 'busy' WHERE id = 1", "A COMMIT", "A~ "+slowWork, "B BEGIN", "B "+nextMail),
}, {
	Name: "sorted-jobs", On: onMySQL8, Schema: jobs[:2], Reported: steps("A BEGIN", "A "+dueJob, "B BEGIN", "B~ "+dueJob),
	Code: "job-queue", Says: says("sort", "(`state`, `due`)"), Remedies: advises(remedy.AddIndex, remedy.SkipLocked),
	Mended: neverWaits("C {0}", "A BEGIN", "A "+dueJob+" SKIP LOCKED", "B BEGIN", "B "+dueJob+" SKIP LOCKED", "C UPDATE job SET due = 9999 WHERE id = 300"),
}, {
	Name: "lookup-with-a-limit", On: onMySQL8, Reported: steps("A BEGIN", "A "+firstByCode, "B BEGIN", "B~ "+firstByCode), Code: "idle-transaction",
}, {
	Name: "lookup-by-a-worker", On: onMySQL8, Schema: wallets, Reported: twice("SELECT * FROM wallets WHERE worker_id = 7 LIMIT 1 FOR UPDATE"), Code: "idle-transaction",
}, {
	Name: "lookup-of-the-only-row", On: onMySQL8, Schema: wallets, Code: "idle-transaction",
	Reported: twice("SELECT * FROM wallets WHERE deleted_at IS NULL ORDER BY worker_id LIMIT 1 FOR UPDATE"),
}, {
	Name: "balance-that-is-no-id", On: onMySQL8, Schema: wallets, Code: "idle-transaction",
	Reported: twice("UPDATE wallets SET current_value = current_value + 50 WHERE worker_id = 7"),
}, {
	Name: "subquery-with-its-own-lock", On: onMySQL8, Schema: flows, Code: "idle-transaction",
	Reported: steps("A BEGIN", "A SELECT id FROM step WHERE flow_id IN (SELECT id FROM flow WHERE id = 1 FOR UPDATE) FOR UPDATE", "B~ "+closeFlow),
}, {
	Name: "copy-for-update", On: onMySQL8, Schema: jobs[2:], Reported: steps("A BEGIN", "A "+copyStock+" FOR UPDATE", "B~ "+Sell), Code: "idle-transaction",
}, {
	Name: "two-keys-to-one-parent", On: onMySQL8, Code: "foreign-key", Says: says("giver of shop.gift or taker of shop.gift"), Never: says("often changed"),
	Schema:   []string{"CREATE TABLE shop.gift (a INT, b INT, CONSTRAINT giver FOREIGN KEY (a) REFERENCES shop.stock (id), CONSTRAINT taker FOREIGN KEY (b) REFERENCES shop.stock (id))"},
	Reported: steps("A BEGIN", "A INSERT INTO gift VALUES (1, 2)", "B~ DELETE FROM stock WHERE id = 2"),
}, {
	Name: "id-table", On: everywhere, Schema: sequences, Reported: steps("A BEGIN", "A "+nextID, "A "+pay, "B BEGIN", "B~ "+nextID),
	Code: "hot-row", Never: says("qty"), Remedies: advises(remedy.OwnTransaction),
	Mended: neverWaits("A "+nextID, "A BEGIN", "A "+pay, "B "+nextID, "B BEGIN", "B "+pay),
}, {
	Name: "hot-read-then-write", On: onMySQL, Reported: crowded(Sell, "A BEGIN", "A "+Checkout, "A "+pay),
	Code: "hot-row", Also: true, Never: says("NOWAIT"), Remedies: advises(remedy.OneUpdate),
	Mended: neverWaits("A BEGIN", "A "+pay, "B "+Sell, "A UPDATE {0} SET qty = qty - 1 WHERE id = 1 AND qty > 0", "A COMMIT", "B "+Sell),
}, {
	Name: "hot-write", On: onMySQL8, Reported: crowded(Checkout, "A BEGIN", "A "+Sell, "A "+pay),
	Code: "hot-row", Also: true, Says: says("UPDATE on stock last"), Remedies: advises(remedy.LockLast, remedy.NoWait),
	Mended: neverWaits("A BEGIN", "A "+pay, "B "+Checkout, "A "+Sell, "B? "+Checkout+" NOWAIT", "A COMMIT", "B "+Checkout),
}, {
	Name: "hot-and-quick", On: everywhere, Seen: InBlame, Reported: func(st *Stage) { st.hammer(12, Same(Sell)) },
	Code: "hot-row", Never: says("COMMIT", "faster"), Remedies: advises(remedy.SplitRow),
	Mended: func(st *Stage, _ []string) { st.hammersFreely(func(i int) string { return take(i + 1) }) },
}, {
	Name: "uncommitted-key", On: onMySQL, Reported: steps("A BEGIN", "A "+newOrder(15), "A "+pay, "B~ "+newOrder(16)),
	Code: "duplicate-key", Never: says("upsert"), Remedies: advises(remedy.LockLast),
	Mended: neverWaits("A BEGIN", "A "+pay, "A "+newOrder(15), "A COMMIT", "B? "+newOrder(16)),
}, {
	Name: "gap", On: everywhere, Reported: steps("A BEGIN", "A "+absentUser, "B~ "+newOrder(15)),
	Code: "gap-lock", Remedies: advises(remedy.NoGapLocks), Mended: neverWaits("A "+readCommitted, "A BEGIN", "A "+absentUser, "B "+newOrder(15)),
}, {
	Name: "prepared-xa", On: everywhere, Reported: incident("prepared-xa"), Code: "prepared-xa", Remedies: advises(remedy.RecoverXA),
	Mended: func(st *Stage, _ []string) {
		st.Connect("app", "XA START 'order-7'", Sell, "XA END 'order-7'", "XA PREPARE 'order-7'").Leave()
		st.Do("XA RECOVER", "XA COMMIT 'order-7'")
		st.Script("B " + Sell)
	},
}}

const (
	dueJob      = "SELECT id FROM job WHERE state = 'new' ORDER BY due LIMIT 1 FOR UPDATE"
	firstByCode = "SELECT * FROM orders WHERE code = '1007' ORDER BY id LIMIT 1 FOR UPDATE"
	absentUser  = "SELECT id FROM orders WHERE user_id = 5 FOR UPDATE"
)

func newOrder(id int) string {
	return fmt.Sprintf("INSERT INTO orders VALUES (%d, 7, 'A1', 'new')", id)
}

func afterTimeout(then ...string) []string {
	return append([]string{"B BEGIN", "B " + payOrder, "A SET innodb_lock_wait_timeout = 1", "A BEGIN", "A " + Sell, "A? " + payOrder}, then...)
}

// hammer starts connections that each send one statement over and over, with autocommit.
func (st *Stage) hammer(n int, statement func(i int) string) {
	for i := range n {
		st.loop(0, func() []string { return []string{statement(i)} })
	}
}

// hammersFreely fails if any of such connections has to wait.
func (st *Stage) hammersFreely(statement func(i int) string) {
	before := st.waits()
	st.hammer(4, statement)
	time.Sleep(300 * time.Millisecond)
	if waits := st.waits() - before; waits > 0 && st.Err == nil {
		st.Err = fmt.Errorf("there were %d waits", waits)
	}
}
