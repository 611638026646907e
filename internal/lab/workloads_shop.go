package lab

import (
	"cmp"
	"fmt"
	"slices"

	"locktop/internal/remedy"
)

// There are fewer items than buyers. A row of charge is at the payment provider, where no rollback undoes it.
var till = []string{
	"CREATE TABLE shop.item (id INT PRIMARY KEY, qty INT NOT NULL)", "INSERT INTO shop.item VALUES (1, 10)",
	"CREATE TABLE shop.sale (id INT PRIMARY KEY)",
	"CREATE TABLE shop.charge (id INT PRIMARY KEY) ENGINE = MyISAM",
}

const (
	reserveItem = "UPDATE item SET qty = qty - 1 WHERE id = 1 AND qty > 0"
	addSale     = "INSERT INTO sale VALUES (%d)"
	salesAddUp  = "(SELECT MIN(qty) >= 0 AND SUM(qty) < 10 AND SUM(qty) + (SELECT COUNT(*) FROM sale) = 10 FROM item)"
)

// ofSales is a program that must sell only what there is.
func ofSales(p Workload) Workload {
	p.Schema, p.Invariant, p.Holds = slices.Concat(till, p.Schema), "the stock and the sales add up, and nothing is oversold", salesAddUp
	return p
}

// sellIfUnchanged reads the stock with no lock, and writes what it has worked out from that.
func (w *Worker) sellIfUnchanged(qty int) bool {
	sold := qty > 0 && (w.Do("UPDATE item SET qty = %d WHERE id = 1"+w.Guarded(fmt.Sprint(" AND qty = ", qty)), qty-1) == 1 || w.Careless)
	if sold {
		w.Do(addSale, w.ID())
	}
	return sold
}

// checkOut is the manual's: it reserves and commits, then charges, and releases on failure.
func (w *Worker) checkOut() {
	reserved := false
	w.Atomically(func() {
		if reserved = w.Value("SELECT qty FROM item WHERE id = 1 FOR UPDATE") > 0; reserved {
			w.Do(reserveItem)
			w.Do(addSale, w.ID())
		}
	})
	switch {
	case !reserved:
	case !w.Fails():
		w.Do("INSERT INTO charge VALUES (%d)", w.ID())
	case !w.Careless:
		w.Atomically(func() {
			w.Do("UPDATE item SET qty = qty + 1 WHERE id = 1")
			w.Do("DELETE FROM sale WHERE id = %d", w.ID())
		})
	}
}

var accounts = []string{"CREATE TABLE shop.account (id INT PRIMARY KEY, balance INT)", "INSERT INTO shop.account SELECT d, 100 FROM shop.digits"}

// ofAccounts is a program that moves money about.
func ofAccounts(p Workload) Workload {
	p.Schema, p.Invariant = slices.Concat(accounts, p.Schema), "the balances add up"
	p.Holds = cmp.Or(p.Holds, "SUM(balance) = 1000 AND MAX(balance) > 100 FROM account")
	return p
}

const addToBalance = "UPDATE account SET balance = balance + %d WHERE id = %d"

var shopWorkloads = []Workload{{
	Name: "checkout", Remedies: advises(remedy.MoveWorkOut, remedy.OneConnection), On: everywhere, Schema: till, Guard: "undo ",
	Invariant: "a customer is charged exactly when an item is sold, and nothing is oversold",
	Holds:     salesAddUp + " AND (SELECT GROUP_CONCAT(id ORDER BY id) FROM sale) = (SELECT GROUP_CONCAT(id ORDER BY id) FROM charge)",
	Request:   (*Worker).checkOut,
}, ofSales(Workload{
	Name: "work-before-the-write", Remedies: advises(remedy.CommitAlways, remedy.MoveWorkOut), On: everywhere, Guard: "repeat what was read",
	Request: func(w *Worker) {
		qty := w.Value("SELECT qty FROM item WHERE id = 1")
		w.Transaction(func() bool { return w.sellIfUnchanged(qty) && !w.Fails() })
	},
}), ofSales(Workload{
	Name: "without-serializable", Remedies: advises(remedy.LowerLevel), On: everywhere, Guard: "its own WHERE",
	Request: func(w *Worker) {
		w.Do(repeatableRead)
		w.Transaction(func() bool { return w.sellIfUnchanged(w.Value("SELECT qty FROM item WHERE id = 1")) })
	},
}), ofSales(Workload{
	Name: "without-a-repeatable-read", Remedies: advises(remedy.NoGapLocks), On: everywhere, Guard: "lock what must not change",
	Request: func(w *Worker) {
		w.Do(readCommitted)
		w.Atomically(func() {
			if w.Value("SELECT qty FROM item WHERE id = 1%s", w.Guarded(" FOR UPDATE")) > 0 {
				w.Do("UPDATE item SET qty = qty - 1 WHERE id = 1")
				w.Do(addSale, w.ID())
			}
		})
	},
}), ofSales(Workload{
	Name: "update-last", Remedies: advises(remedy.OneUpdate, remedy.LockLast), On: everywhere, Guard: "matches no row",
	Request: func(w *Worker) {
		w.Transaction(func() bool {
			w.Do(addSale, w.ID())
			return w.Do(reserveItem) == 1 || w.Careless
		})
	},
}), ofSales(Workload{
	Name: "fail-at-once", Remedies: advises(remedy.NoWait, remedy.RollBackOnError), On: withSkipLocked, Guard: "oll back",
	Request: func(w *Worker) {
		w.Transaction(func() bool {
			w.Do(addSale, w.ID())
			if _, failed := w.Try(gaveUp, "SELECT qty FROM item WHERE id = 1 FOR UPDATE NOWAIT"); failed {
				return w.Careless
			}
			return w.Do(reserveItem) == 1
		})
	},
}), ofSales(Workload{
	Name: "split-row", Remedies: advises(remedy.SplitRow), On: everywhere, Guard: "share out any limit",
	Schema: []string{"REPLACE INTO shop.item VALUES (1, 3), (2, 3), (3, 2), (4, 2)"},
	Request: func(w *Worker) {
		w.Atomically(func() {
			if w.Value("SELECT SUM(qty) FROM item") > 0 && w.Do("UPDATE item SET qty = qty - 1 WHERE id = %d"+w.Guarded(" AND qty > 0"), 1+w.N) == 1 {
				w.Do(addSale, w.ID())
			}
		})
	},
}), ofSales(Workload{
	Name: "parent-first", Remedies: advises(remedy.ParentsFirst, remedy.LockFirst, remedy.TableOrder), On: everywhere,
	Schema: []string{"ALTER TABLE shop.sale ADD item_id INT DEFAULT 1, ADD FOREIGN KEY (item_id) REFERENCES shop.item (id)"},
	Request: func(w *Worker) {
		w.Atomically(func() {
			if w.N%2 == 0 && w.Value("SELECT qty FROM item WHERE id = 1 FOR UPDATE") > 0 {
				w.Do("INSERT INTO sale (id) VALUES (%d)", w.ID())
				w.Do(reserveItem)
			} else if w.N%2 == 1 && w.Do(reserveItem) == 1 {
				w.Do("INSERT INTO sale (id) VALUES (%d)", w.ID())
			}
		})
	},
}), ofSales(Workload{
	Name: "count-beside-the-parent", Remedies: advises(remedy.SplitParent), On: everywhere,
	Schema: []string{"ALTER TABLE shop.sale ADD stock_id INT DEFAULT 1, ADD FOREIGN KEY (stock_id) REFERENCES shop.stock (id)"},
	Request: func(w *Worker) {
		w.Transaction(func() bool {
			w.Do("INSERT INTO sale (id) VALUES (%d)", w.ID())
			return w.Do(reserveItem) == 1
		})
	},
}), {
	Name: "change-after-the-trigger", Remedies: advises(remedy.NoTrigger), On: everywhere, Guard: "lock that row, apply it and delete it",
	Schema: slices.Concat(till, []string{
		"CREATE TABLE shop.due (id INT PRIMARY KEY)", "CREATE TRIGGER shop.sold AFTER INSERT ON shop.sale FOR EACH ROW INSERT INTO shop.due VALUES (NEW.id)",
	}),
	Invariant: "each sale is taken from the stock once",
	Holds:     "qty < 10 AND qty - (SELECT COUNT(*) FROM due) + (SELECT COUNT(*) FROM sale) = 10 FROM item",
	Request: func(w *Worker) {
		if w.Do(addSale, w.ID()); w.Fails() {
			return
		}
		id := w.Value("SELECT id FROM due ORDER BY id LIMIT 1")
		w.Atomically(func() {
			if w.Value("SELECT id FROM due WHERE id = %d"+w.Guarded(" FOR UPDATE"), id) > 0 {
				w.Do("UPDATE item SET qty = qty - 1 WHERE id = 1")
				w.Do("DELETE FROM due WHERE id = %d", id)
			}
		})
	},
}, ofAccounts(Workload{
	Name: "short-pieces", Remedies: advises(remedy.ShortPieces, remedy.SmallOnSource), On: everywhere,
	Request: func(w *Worker) {
		for piece := range 2 {
			w.Transaction(func() bool {
				w.Do(addToBalance, -1, piece)
				w.Do(addToBalance, 1, 5+w.N)
				return !w.Fails() || piece == 0
			})
		}
	},
}), ofAccounts(Workload{
	Name: "retry", Remedies: advises(remedy.Retry, remedy.ShorterChains), On: everywhere, Guard: "the whole transaction",
	Request: func(w *Worker) {
		from, to := w.N%2, 1-w.N%2
		for again := true; again; {
			w.Transaction(func() bool {
				if _, again = w.Try(deadlock, addToBalance, -1-w.N, from); !again {
					_, again = w.Try(deadlock, addToBalance, 1+w.N, to)
					if again && w.Careless {
						_, again = w.Try(deadlock, addToBalance, 1+w.N, to)
					}
				}
				return !again
			})
		}
	},
}), ofAccounts(Workload{
	Name: "dump-in-a-snapshot", Remedies: advises(remedy.Snapshot), On: everywhere,
	Schema: []string{"CREATE TABLE shop.dumped (total INT)"},
	Holds:  "MIN(total) = 1000 AND MAX(total) = 1000 FROM dumped",
	Request: func(w *Worker) {
		if w.N > 0 {
			w.Atomically(func() {
				w.Do(addToBalance, -1, 0)
				w.Do(addToBalance, 1, 9)
			})
			return
		}
		w.Do("START TRANSACTION WITH CONSISTENT SNAPSHOT") // as --single-transaction sends
		total := w.Value("SELECT SUM(balance) FROM account WHERE id < 5") + w.Value("SELECT SUM(balance) FROM account WHERE id >= 5")
		w.Do("COMMIT")
		w.Do("INSERT INTO dumped VALUES (%d)", total)
	},
}), ofAccounts(Workload{
	Name: "alter-beside-writes", Remedies: advises(remedy.ShortTimeout, remedy.UseInnoDB), On: everywhere,
	Schema: []string{"ALTER TABLE shop.account ENGINE = MyISAM"},
	Request: func(w *Worker) {
		if w.N > 0 || w.Round != 1 {
			w.Do("UPDATE account SET balance = balance + IF(id = 0, -1, 1) WHERE id IN (0, %d)", 1+w.N)
			return
		}
		w.Do(shortWait)
		for again := true; again; {
			_, again = w.Try(gaveUp, "ALTER TABLE account ENGINE = InnoDB")
		}
	},
})}
