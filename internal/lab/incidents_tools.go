package lab

import (
	"fmt"

	"locktop/model"
)

var jobs = []string{
	"CREATE TABLE shop.job (id INT PRIMARY KEY, state VARCHAR(10), due INT, KEY by_state (state))",
	"INSERT INTO shop.job SELECT n, IF(n < 600, 'new', 'done'), n * 7 % 600 FROM " + Numbers(4),
	"CREATE TABLE shop.archive LIKE shop.stock",
}

const (
	takeJob   = "UPDATE job SET state = 'taken' WHERE state = 'new' ORDER BY due LIMIT 1"
	copyStock = "INSERT INTO archive SELECT * FROM stock"
)

// A default MariaDB keeps no statements, from which these causes are told.
var needsHistory = []string{TiDB, MariaDB}

// LeakingPool leaves idle transactions that each hold a row, and waiters spread over those rows.
func (st *Stage) LeakingPool(holders, waiters int) Truth {
	truth := Truth{Blocked: -1, Kind: model.KindRow, Object: "shop.stock", Codes: codes("idle-transaction")}
	for i := range holders {
		truth.Roots = append(truth.Roots, st.Connect("app", "BEGIN", take(i+1)).ID)
	}
	st.Crowd(waiters, "app", func(i int) string { return fmt.Sprintf("DELETE FROM stock WHERE id = %d", i%holders+1) })
	return truth
}

var toolIncidents = []Incident{
	{"leaking-pool", "26 connections of a pool have each forgotten a COMMIT, and 90 wait on them", innoDBOnly, func(st *Stage) Truth {
		return st.LeakingPool(26, 90)
	}},
	{"foreign-key", "a child's INSERT holds its parent row", innoDBOnly, func(st *Stage) Truth {
		st.Do(items)
		holder := st.Connect("app", "BEGIN", "INSERT INTO items VALUES (1, 1)")
		st.Connect("app").Block(Sell)
		truth := Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.stock", Codes: codes("foreign-key")}
		if st.Version == MariaDB {
			truth.Codes = nil
		}
		return truth
	}},
	{"insert-select", "a copy has share-locked its source", needsHistory, func(st *Stage) Truth {
		st.Do(jobs...)
		holder := st.Connect("batch", "BEGIN", copyStock)
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.stock", Codes: codes("insert-select"), Never: codes("locking-scan")}
	}},
	{"job-queue", "a worker has locked 600 jobs to take one", needsHistory, func(st *Stage) Truth {
		st.Do(jobs...)
		holder := st.Connect("batch", "BEGIN", takeJob)
		st.Waiter("batch", takeJob)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.job", Codes: codes("job-queue"), Never: codes("locking-scan")}
	}},
	{"flushed-table", "FLUSH TABLES stock WITH READ LOCK stops a writer", needsHistory, func(st *Stage) Truth {
		holder := st.Connect("backup", "FLUSH TABLES stock WITH READ LOCK")
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindMetadata, Codes: codes("flushed-table-lock"), Never: codes("idle-transaction")}
	}},
	{"read-only-switch", "a switch to read_only waits for a long UPDATE, and writers wait behind it", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("batch").Block("UPDATE orders SET status = SLEEP(3600) WHERE id = 10")
		st.Undo("SET GLOBAL read_only = OFF")
		st.Connect("deploy").Block("SET GLOBAL read_only = ON")
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindGlobal, Codes: codes("read-only-switch"), Never: codes("global-read-lock")}
	}},
	{"dump", "a dump's snapshot holds up an ALTER", needsHistory, func(st *Stage) Truth {
		holder := st.Connect("backup", "START TRANSACTION /*!40100 WITH CONSISTENT SNAPSHOT */", "SELECT /*!40001 SQL_NO_CACHE */ * FROM `orders`")
		st.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT")
		st.Connect("app").Block("SELECT * FROM orders WHERE id = 10")
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindMetadata, Codes: codes("dump"), Never: codes("idle-transaction")}
	}},
	{"cut-over", "an online migration has locked the table for its RENAME", needsHistory, func(st *Stage) Truth {
		st.Do("CREATE TABLE shop._orders_gho LIKE shop.orders", "CREATE TABLE shop._orders_del (id INT)")
		holder := st.Connect("deploy", "lock /* gh-ost */ tables `shop`.`orders` write, `shop`.`_orders_del` write")
		st.Connect("deploy").Block("rename /* gh-ost */ table `shop`.`orders` to `shop`.`_orders_del`, `shop`.`_orders_gho` to `shop`.`orders`")
		st.Crowd(3, "app", Same("UPDATE orders SET status = 'paid' WHERE id = 10"))
		return Truth{Roots: ids(holder), Blocked: 4, Kind: model.KindMetadata, Codes: codes("cut-over")}
	}},
}
