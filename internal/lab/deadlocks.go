package lab

import (
	"errors"
	"fmt"

	"locktop/internal/link"
)

// Deadlock is a script that ends in one deadlock.
type Deadlock struct {
	Name    string
	Pattern string
	Parties int
	Without []string
	Play    func(*Stage)
}

// Collide runs the statement that closes a cycle, and waits until the server
// has chosen a victim.
func (s *Session) Collide(statement string) {
	st := s.stage
	s.Start(statement)
	st.Until("a deadlock", func() bool {
		for _, other := range st.sessions {
			if len(other.done) > 0 {
				// MariaDB tells the victim of an AUTO-INC deadlock that it could not read the counter.
				if err := other.Result(); link.Number(err) == 1213 || link.Number(err) == 1467 {
					return true
				} else if err != nil {
					st.Err = errors.Join(st.Err, err)
				}
			}
		}
		return false
	})
}

func take(id int) string { return fmt.Sprintf("UPDATE stock SET qty = qty - 1 WHERE id = %d", id) }

// ring makes n transactions each want the next one's row.
func ring(n int) func(*Stage) {
	return func(st *Stage) {
		sessions := make([]*Session, n)
		for i := range sessions {
			sessions[i] = st.Connect("app", "BEGIN", take(i+1))
		}
		for i, s := range sessions[:n-1] {
			s.Block(take(i + 2))
		}
		sessions[n-1].Collide(take(1))
	}
}

// chain makes n transactions each wait for the one before, and returns one more.
func (st *Stage) chain(n int) *Session {
	st.Connect("app", "BEGIN", take(1))
	for i := 2; i <= n; i++ {
		st.Connect("app", "BEGIN", take(i)).Block(take(i - 1))
	}
	return st.Connect("app", "BEGIN", take(n+1))
}

const items = "CREATE TABLE shop.items (id INT PRIMARY KEY, stock_id INT, CONSTRAINT item_stock FOREIGN KEY (stock_id) REFERENCES shop.stock (id))"

var only57 = []string{"8.0", "8.4", "9", MariaDB, TiDB}

// Deadlocks stage each pattern that a server can produce.
var Deadlocks = []Deadlock{
	{"tables", "opposite-order", 2, nil, func(st *Stage) {
		const order, payment = "UPDATE orders SET status = 'paid' WHERE id = 10", "UPDATE payments SET amount = 0 WHERE id = 1"
		first, second := st.Connect("app", "BEGIN", order), st.Connect("batch", "BEGIN", payment)
		first.Block(payment)
		second.Collide(order)
	}},
	{"rows", "opposite-order", 2, nil, ring(2)},
	// 5.7 reports only two transactions of any cycle.
	{"three", "opposite-order", 3, []string{"5.7"}, ring(3)},
	{"chinese", "opposite-order", 2, innoDBOnly, func(st *Stage) {
		// InnoDB prints 30 bytes of a key, which here ends inside a character.
		const tea, party = "A级西湖龙井明前特级茶叶礼盒装", "sale🎉🎉🎉🎉🎉🎉🎉🎉"
		st.Do("CREATE TABLE shop.商品 (名称 VARCHAR(40) PRIMARY KEY, qty INT)", "INSERT INTO shop.商品 VALUES ('"+tea+"', 1), ('"+party+"', 1)")
		sell := func(name string) string { return "UPDATE 商品 SET qty = 0 WHERE 名称 = '" + name + "'" }
		first, second := st.Connect("app", "BEGIN", sell(tea)), st.Connect("app", "BEGIN", sell(party))
		first.Block(sell(party))
		second.Collide(sell(tea))
	}},
	{"gap", "gap-insert", 2, innoDBOnly, func(st *Stage) {
		first := st.Connect("app", "BEGIN", "SELECT id FROM orders WHERE user_id = 15 FOR UPDATE")
		second := st.Connect("app", "BEGIN", "DELETE FROM orders WHERE user_id = 16")
		first.Block("INSERT INTO orders VALUES (15, 15, 'A15', 'new')")
		second.Collide("INSERT INTO orders VALUES (16, 16, 'A16', 'new')")
	}},
	{"duplicate", "duplicate-key", 2, innoDBOnly, func(st *Stage) {
		insert := func(id int) string { return fmt.Sprintf("INSERT INTO orders VALUES (%d, 7, 'A1', 'new')", id) }
		first := st.Connect("app", "BEGIN", insert(15))
		st.Waiter("app", insert(16))
		st.Waiter("app", insert(17))
		first.Collide("ROLLBACK")
	}},
	{"upgrade", "lock-upgrade", 2, innoDBOnly, func(st *Stage) {
		const read = "SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE"
		first, second := st.Connect("app", "BEGIN", read), st.Connect("app", "BEGIN", read)
		first.Block(take(1))
		second.Collide(take(1))
	}},
	// A default MariaDB keeps no earlier statements, so there it reads as a plain upgrade.
	{"foreign-key", "foreign-key", 2, []string{TiDB, MariaDB}, func(st *Stage) {
		st.Do(items)
		first, second := st.Connect("app", "BEGIN", "INSERT INTO items VALUES (1, 1)"), st.Connect("app", "BEGIN", "INSERT INTO items VALUES (2, 1)")
		first.Block(take(1))
		second.Collide(take(1))
	}},
	{"parents", "foreign-key", 2, innoDBOnly, func(st *Stage) {
		st.Do(items)
		first, second := st.Connect("app", "BEGIN", take(1)), st.Connect("app", "BEGIN", take(2))
		first.Block("INSERT INTO items VALUES (1, 2)")
		second.Collide("INSERT INTO items VALUES (2, 1)")
	}},
	{"scan", "locking-scan", 2, innoDBOnly, func(st *Stage) {
		first := st.Connect("app", "BEGIN", take(900))
		st.Waiter("batch", "UPDATE stock SET qty = 1 WHERE qty = 7")
		first.Collide(take(2))
	}},
	// From 8.0.18 a holder of the record asks only for the gap, and does not queue.
	{"delete-insert", "delete-insert", 2, only57, func(st *Stage) {
		first := st.Connect("app", "BEGIN", "DELETE FROM stock WHERE id = 4")
		st.Waiter("app", "DELETE FROM stock WHERE id = 4")
		first.Collide("INSERT INTO stock VALUES (4, 1)")
	}},
	{"same-key", "same-key", 2, only57, func(st *Stage) {
		const remove = "DELETE FROM orders WHERE code = '1005'"
		st.Connect("report", "START TRANSACTION WITH CONSISTENT SNAPSHOT") // so that the deleted key is not purged
		first := st.Connect("app", "BEGIN", "SELECT id FROM orders WHERE code = '1005' FOR UPDATE")
		st.Waiter("app", remove)
		first.Run(remove)
		st.Waiter("app", remove)
		first.Collide("COMMIT")
	}},
	{"indexes", "index-order", 2, innoDBOnly, func(st *Stage) {
		first := st.Connect("app", "BEGIN", "SELECT status FROM orders WHERE id = 10 FOR UPDATE")
		st.Waiter("app", "UPDATE orders SET status = 'paid' WHERE user_id = 10")
		first.Collide("DELETE FROM orders WHERE id = 10")
	}},
	{"auto-inc", "auto-inc", 2, innoDBOnly, func(st *Stage) {
		first := st.Connect("app", "BEGIN", "UPDATE orders SET status = 'paid' WHERE id = 500")
		st.Waiter("batch", "INSERT INTO payments (order_id, amount) SELECT id, 1 FROM orders FORCE INDEX (PRIMARY)")
		first.Collide("INSERT INTO payments (order_id, amount) VALUES (500, 5)")
	}},
	// Only 5.7 gives up its search, past 200 transactions.
	{"too-deep", "too-deep", 1, only57, func(st *Stage) {
		st.chain(202).Collide(take(202))
	}},
}
