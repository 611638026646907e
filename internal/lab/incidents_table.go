package lab

import (
	"fmt"
	"strings"

	"locktop/model"
)

// DDLQueue leaves an ALTER behind a forgotten transaction, and n readers behind the ALTER.
func (st *Stage) DDLQueue(n int) Truth {
	holder := st.Connect("report", "BEGIN", "SELECT COUNT(*) FROM orders WHERE status = 'new'")
	st.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT")
	st.Crowd(n, "app", func(i int) string { return fmt.Sprintf("SELECT * FROM orders WHERE id = %d", i*10) })
	return Truth{Roots: ids(holder), Blocked: n + 1, Kind: model.KindMetadata, Object: "shop.orders"}
}

const longQuery = "SELECT SLEEP(3600) FROM orders WHERE id = 10"

var tableIncidents = []Incident{
	{"ddl-queue", "an ALTER waits for a forgotten transaction, and readers queue behind it", innoDBOnly, func(st *Stage) Truth {
		st.Connect("app", "SELECT COUNT(*) FROM orders")
		truth := st.DDLQueue(20)
		truth.Codes, truth.Never = codes("ddl-queue idle-transaction"), codes("table-lock")
		return truth
	}},
	{"ddl-alone", "an ALTER waits for a forgotten transaction, with nobody behind it", nil, func(st *Stage) Truth {
		truth := st.DDLQueue(0)
		truth.Codes, truth.Never = codes("idle-transaction"), codes("ddl-queue")
		return truth
	}},
	{"foreign-key-ddl", "an ALTER of a parent table waits for a transaction that wrote to its child", []string{TiDB, "5.7"}, func(st *Stage) Truth {
		st.Do(items)
		truth := Truth{Blocked: 2, Kind: model.KindMetadata, Codes: codes("idle-transaction ddl-queue"), Never: codes("table-lock")}
		truth.Roots = ids(st.Connect("app", "BEGIN", "INSERT INTO items VALUES (1, 1)"))
		if alter := st.Connect("deploy"); st.Version == MariaDB { // where it waits inside InnoDB
			alter.Start("ALTER TABLE stock ADD note TEXT")
			st.Until("the table lock wait", func() bool { return strings.Contains(st.Status(), "lock mode X waiting") })
			truth.Kind = model.KindTable
		} else {
			alter.Block("ALTER TABLE stock ADD note TEXT")
		}
		st.Connect("app").Block("SELECT * FROM stock WHERE id = 2")
		return truth
	}},
	{"drop-database", "DROP DATABASE waits for a reader, and a CREATE TABLE waits for the DROP", innoDBOnly, func(st *Stage) Truth {
		holder := st.Connect("report", "BEGIN", "SELECT COUNT(*) FROM orders")
		late := st.Connect("app")
		st.Connect("deploy").Block("DROP DATABASE shop")
		late.Block("CREATE TABLE notes (id INT)")
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindMetadata, Codes: codes("idle-transaction ddl-queue")}
	}},
	{"lock-tables", "LOCK TABLES READ stops a writer, and a reader is not to blame", innoDBOnly, func(st *Stage) Truth {
		st.Connect("report", "BEGIN", "SELECT qty FROM stock WHERE id = 2")
		holder := st.Connect("backup", "LOCK TABLES stock READ")
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindMetadata, Object: "shop.stock", Codes: codes("table-lock"), Never: codes("idle-transaction")}
	}},
	{"myisam", "a long SELECT of a MyISAM table stops a writer, which stops a reader", innoDBOnly, func(st *Stage) Truth {
		st.Do("CREATE TABLE shop.hits (id INT PRIMARY KEY, n INT) ENGINE = MyISAM", "INSERT INTO shop.hits VALUES (1, 0), (2, 0)")
		holder := st.Connect("report").Block("SELECT SLEEP(3600) FROM hits")
		st.Connect("app").Block("UPDATE hits SET n = n + 1 WHERE id = 1")
		st.Connect("app").Block("SELECT n FROM hits WHERE id = 2")
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindTable, Object: "shop.hits", Codes: codes("table-lock")}
	}},
	{"global-read-lock", "a backup holds FLUSH TABLES WITH READ LOCK, so writes and commits wait", innoDBOnly, func(st *Stage) Truth {
		committer := st.Connect("app", "BEGIN", "UPDATE stock SET qty = 1 WHERE id = 2")
		holder := st.Connect("backup", "FLUSH TABLES WITH READ LOCK")
		st.Crowd(3, "app", Same(Sell))
		committer.Block("COMMIT")
		return Truth{Roots: ids(holder), Blocked: 4, Kind: model.KindGlobal, Codes: codes("global-read-lock"), Never: codes("stuck-flush backup-lock")}
	}},
	{"stuck-flush", "FLUSH TABLES WITH READ LOCK waits for a long query, and everyone waits with it", []string{TiDB, MariaDB}, func(st *Stage) Truth {
		holder := st.Connect("report").Block(longQuery)
		st.Connect("backup").Block("FLUSH TABLES WITH READ LOCK")
		st.Connect("app").Block("SELECT * FROM orders WHERE id = 20")
		st.Connect("app").Block(Sell)
		return Truth{Roots: ids(holder), Blocked: 3, Kind: model.KindFlush, Codes: codes("stuck-flush global-read-lock")}
	}},
	{"backup-lock", "a backup holds the backup lock, so an ALTER waits", []string{TiDB, "5.7"}, func(st *Stage) Truth {
		lock := []string{"LOCK INSTANCE FOR BACKUP"}
		if st.Version == MariaDB {
			lock = []string{"BACKUP STAGE START", "BACKUP STAGE BLOCK_DDL"}
		}
		holder := st.Connect("backup", lock...)
		st.Connect("deploy").Block("ALTER TABLE orders ADD note TEXT")
		return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindBackup, Codes: codes("backup-lock"), Never: codes("global-read-lock")}
	}},
	{"named-lock", "two jobs wait for a GET_LOCK that was never released", innoDBOnly, func(st *Stage) Truth {
		st.Connect("batch", "SELECT GET_LOCK('hourly', 0)")
		holder := st.Connect("batch", "SELECT GET_LOCK('nightly', 0)")
		st.Crowd(2, "batch", Same("SELECT GET_LOCK('nightly', 3600)"))
		return Truth{Roots: ids(holder), Blocked: 2, Kind: model.KindNamed, Object: "nightly", Codes: codes("named-lock"), Never: codes("idle-transaction")}
	}},
}
