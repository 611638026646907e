package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/model"
)

// Incident is a script that leaves connections waiting.
type Incident struct {
	Name, About string
	// Without lists the servers that lack what the incident needs.
	Without []string
	Play    func(*Stage) Truth
}

// Truth is what a right reading of an incident shows.
type Truth struct {
	// Roots are the true holders, where "trx:" stands for one with no connection.
	Roots []string
	// Blocked is how many wait on each root, or -1 where that differs.
	Blocked int
	// Kind and Object describe a wait on the first root. An empty Object is not checked.
	Kind   model.Kind
	Object string
	// Key is the locked key, if it matters.
	Key string
	// Codes are findings that must be present, and Never those that must not.
	Codes, Never []string
}

func ids(sessions ...*Session) []string {
	list := make([]string, len(sessions))
	for i, s := range sessions {
		list[i] = s.ID
	}
	return list
}

func codes(list string) []string { return strings.Fields(list) }

var innoDBOnly = []string{TiDB}

// Incidents are all the named incidents, from the commonest on.
var Incidents = slices.Concat(rowIncidents, tableIncidents, toolIncidents)

// All is everything that can be staged by name.
func All() []Incident {
	all := slices.Concat(Incidents, PileUps, []Incident{
		{"busy", "a mixed workload, in which waits come and go in milliseconds", innoDBOnly, (*Stage).Busy},
		{"chronic", "two statements cost the others seconds of waiting a second, beside two that look guilty", innoDBOnly, func(st *Stage) Truth {
			st.Chronic()
			return Truth{}
		}},
		{"chronic-mended", "the same, once the checkout does its slow work outside its transaction", innoDBOnly, func(st *Stage) Truth {
			st.chronic(0)
			return Truth{}
		}},
		{"million-rows", "a transaction has made two million changes, so a kill means a slow rollback", innoDBOnly, func(st *Stage) Truth {
			return st.ManyChanges(2)
		}},
		{"flash-sale", "150 connections queue on one row, and the queue keeps moving", innoDBOnly, func(st *Stage) Truth { return st.FlashSale(150) }},
		{"backlog", "344 checkouts wait behind an idle holder, and drain at 150 ms each once it has gone", innoDBOnly, func(st *Stage) Truth {
			return st.Backlog(344, 150*time.Millisecond)
		}},
		{"slow-queue", "30 checkouts queue on one row for ever, at 150 ms each", innoDBOnly, func(st *Stage) Truth {
			st.SlowQueue(30, 150*time.Millisecond)
			return Truth{}
		}},
		{"idle-pool", "LOCK TABLES stops three readers, beside twelve idle connections that hold nothing", innoDBOnly, (*Stage).LockedBesideAPool},
		{"periodic", "a job locks a table for 300 ms of every second", innoDBOnly, func(st *Stage) Truth {
			st.Periodic(PeriodicLocks[0], time.Second, 0, 20)
			return Truth{}
		}},
		{"large-leak", "300 connections of a pool have each forgotten a COMMIT", innoDBOnly, func(st *Stage) Truth { return st.LeakingPool(300, 300) }},
	})
	for _, d := range Deadlocks {
		all = append(all, Incident{"deadlock-" + d.Name, "a deadlock of the pattern " + d.Pattern, d.Without, func(st *Stage) Truth {
			d.Play(st)
			return Truth{}
		}})
	}
	return all
}

// Options are the server options that the incident needs.
func (i *Incident) Options() []string {
	if i.Name == "large-leak" || slices.ContainsFunc(PileUps, func(p Incident) bool { return p.Name == i.Name }) {
		return Roomy
	}
	if strings.HasPrefix(i.Name, "ghost-") { // which follows the binary log
		return []string{"--server-id=1", "--log-bin=binlog", "--binlog-format=ROW"}
	}
	return nil
}

// Find returns the incident with the name, or nil.
func Find(name string) *Incident {
	all := All()
	if i := slices.IndexFunc(all, func(incident Incident) bool { return incident.Name == name }); i >= 0 {
		return &all[i]
	}
	return nil
}

// Sell is the statement that queues on the hot row.
const Sell = "UPDATE stock SET qty = qty - 1 WHERE id = 1"

// Waiter blocks a new connection inside a transaction, as TiDB needs for a pessimistic wait.
func (st *Stage) Waiter(account, statement string) *Session {
	return st.Connect(account, "BEGIN").Block(statement)
}

// HotRow leaves n waiters on a row that an idle transaction has changed.
func (st *Stage) HotRow(n int) Truth {
	holder := st.Connect("app", "BEGIN", "SELECT qty FROM stock WHERE id = 1 FOR UPDATE", Sell)
	if st.Version == TiDB {
		for range n {
			st.Waiter("app", Sell)
		}
	} else {
		st.Crowd(n, "app", Same(Sell))
	}
	return Truth{Roots: ids(holder), Blocked: n, Kind: model.KindRow, Object: "shop.stock", Key: "id=1"}
}

var rowIncidents = []Incident{
	{"hot-row", "a flash sale queues on one row, behind an idle transaction", nil, func(st *Stage) Truth {
		truth := st.HotRow(35)
		truth.Codes, truth.Never = codes("hot-row idle-transaction"), codes("locking-scan large-transaction gap-lock duplicate-key")
		return truth
	}},
	{"one-waiter", "one UPDATE waits for a transaction whose statement is still running", nil, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", Sell).Start("SELECT SLEEP(3600)")
		st.Until("the holder to sleep", func() bool {
			return st.Connections("info LIKE 'SELECT SLEEP%'") > 0
		})
		st.Waiter("app", Sell)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.stock", Never: codes("hot-row idle-transaction")}
	}},
	{"emoji", "a waiting statement holds Chinese text and an emoji", nil, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", "UPDATE orders SET status = '已付款' WHERE id = 10")
		st.Waiter("app", "UPDATE orders SET status = '已发货🎉' WHERE id = 10")
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.orders"}
	}},
	{"chain", "a row wait holds up an ALTER, which holds up twenty SELECTs", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", Sell, "UPDATE stock SET qty = qty - 2 WHERE id = 5")
		st.Crowd(35, "app", Same(Sell))
		st.Connect("batch", "BEGIN", "UPDATE orders SET status = 'void' WHERE id = 10").Block("UPDATE stock SET qty = 0 WHERE id = 5")
		st.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT")
		st.Crowd(20, "app", func(i int) string { return fmt.Sprintf("SELECT * FROM orders WHERE id = %d", i*10) })
		return Truth{Roots: ids(holder), Blocked: 57, Kind: model.KindRow, Object: "shop.stock", Codes: codes("idle-transaction hot-row ddl-queue")}
	}},
	{"shared-holders", "two read-only transactions share a row that an UPDATE wants", innoDBOnly, func(st *Stage) Truth {
		const read = "SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE"
		first, second := st.Connect("report", "BEGIN", read), st.Connect("report", "BEGIN", read)
		st.Connect("report", "BEGIN", "SELECT qty FROM stock WHERE id = 2")
		st.Connect("app").Block(Sell)
		st.Connect("report", "BEGIN").Block(read)
		return Truth{Roots: ids(first, second), Blocked: 2, Kind: model.KindRow, Object: "shop.stock", Key: "id=1", Codes: codes("idle-transaction")}
	}},
	{"reader-waits", "a locking read, which has written nothing, waits for a writer", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", Sell)
		st.Waiter("report", "SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE")
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.stock", Key: "id=1"}
	}},
	{"behind-reader", "an INSERT queues behind a locking read that waits, beside a reader of another table", innoDBOnly, func(st *Stage) Truth {
		st.Connect("report", "BEGIN", "SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE")
		holder := st.Connect("app", "BEGIN", "UPDATE orders SET status = 'paid' WHERE id = 20")
		st.Waiter("report", "SELECT status FROM orders WHERE id BETWEEN 15 AND 25 LOCK IN SHARE MODE")
		st.Connect("app").Block("INSERT INTO orders VALUES (15, 17, 'A17', 'new')")
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindRow, Object: "shop.orders"}
	}},
	{"cycle", "two transactions wait for each other, with deadlock detection off", innoDBOnly, func(st *Stage) Truth {
		st.Do("SET GLOBAL innodb_deadlock_detect = OFF")
		st.Undo("SET GLOBAL innodb_deadlock_detect = ON")
		const other = "UPDATE stock SET qty = qty - 1 WHERE id = 2"
		first, second := st.Connect("app", "BEGIN", Sell), st.Connect("app", "BEGIN", other)
		first.Block(other)
		second.Block(Sell)
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(first), Blocked: 2, Kind: model.KindRow, Object: "shop.stock"}
	}},
	{"gap-lock", "a locking read of a missing row blocks an INSERT", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", "SELECT id FROM orders WHERE user_id = 15 FOR UPDATE")
		st.Connect("app").Block("INSERT INTO orders VALUES (15, 17, 'A17', 'new')")
		return Truth{
			Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.orders", Key: "(user_id=20, id=20)",
			Codes: codes("gap-lock"), Never: codes("duplicate-key"),
		}
	}},
	{"duplicate-key", "an INSERT waits for another's uncommitted key", nil, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", "INSERT INTO orders VALUES (15, 7, 'A1', 'new')")
		st.Waiter("app", "INSERT INTO orders VALUES (16, 8, 'A1', 'new')")
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.orders", Codes: codes("duplicate-key"), Never: codes("gap-lock")}
	}},
	{"locking-scan", "an UPDATE compares a text column with a number, and locks the whole table", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("batch", "BEGIN", "UPDATE orders SET status = 'paid' WHERE code = 1007")
		st.Connect("app").Block("UPDATE orders SET status = 'sent' WHERE id = 500")
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.orders", Key: "id=500", Codes: codes("locking-scan")}
	}},
	// The lab's build of 5.7 has no message texts, so it does not say how many rows an UPDATE matched.
	{"indexed-range", "an UPDATE that changes nothing and a locking count each walk a range of the primary key", []string{TiDB, "5.7"}, func(st *Stage) Truth {
		holder := st.Connect("batch", "BEGIN", "UPDATE stock SET qty = qty WHERE id < 500", "SELECT COUNT(*) FROM stock WHERE id < 900 FOR UPDATE")
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Codes: codes("idle-transaction"), Never: codes("locking-scan")}
	}},
	{"large-transaction", "an indexed UPDATE of 20,000 rows is not yet committed", nil, func(st *Stage) Truth {
		st.Do("INSERT INTO shop.stock SELECT n + 1001, 500 FROM " + Numbers(4) + ", (SELECT 1) one UNION ALL SELECT n + 11001, 500 FROM " + Numbers(4))
		holder := st.Connect("batch", "BEGIN", "UPDATE stock SET qty = 0 WHERE id <= 20000")
		st.Waiter("app", Sell)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.stock", Codes: codes("large-transaction"), Never: codes("locking-scan")}
	}},
	{"auto-inc", "a bulk INSERT holds the AUTO-INC lock while it waits for a row", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("app", "BEGIN", "UPDATE orders SET status = 'paid' WHERE id = 500")
		st.Connect("batch").Block("INSERT INTO payments (order_id, amount) SELECT id, 1 FROM orders FORCE INDEX (PRIMARY)")
		st.Connect("app").Start("INSERT INTO payments (order_id, amount) VALUES (10, 5)")
		st.Until("the AUTO-INC wait", func() bool { return strings.Contains(st.Status(), "AUTO-INC waiting") })
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindRow, Object: "shop.orders", Codes: codes("table-lock")}
	}},
	{"prepared-xa", "a prepared XA transaction has lost its connection", innoDBOnly, func(st *Stage) Truth {
		st.Connect("app", "XA START 'order-7'", Sell, "XA END 'order-7'", "XA PREPARE 'order-7'").Leave()
		st.Undo("XA ROLLBACK 'order-7'")
		st.Connect("app").Block(Sell)
		return Truth{Roots: []string{"trx:"}, Blocked: 1, Kind: model.KindRow, Object: "shop.stock", Codes: codes("prepared-xa"), Never: codes("idle-transaction")}
	}},
}
