package lab

import (
	"fmt"

	"locktop/model"
)

// Roomy are the server options that the pile-ups need.
var Roomy = []string{"--max-connections=6000", "--innodb-buffer-pool-size=512M", "--innodb-deadlock-detect=OFF"}

// ManyLocks leaves one transaction holding so many hundred thousand row locks, and one waiter.
func (st *Stage) ManyLocks(hundredThousands int) Truth {
	// The table outlives the shop schema, because it takes long to fill.
	if st.Count("SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = 'archive'") == 0 {
		st.Do("CREATE DATABASE archive", "CREATE TABLE archive.events (id INT PRIMARY KEY, seen TINYINT NOT NULL)",
			"INSERT INTO archive.events SELECT n + 1, 0 FROM "+Numbers(5)+" ORDER BY n")
		for i := 1; i < hundredThousands; i++ {
			st.Do(fmt.Sprintf("INSERT INTO archive.events SELECT id + %d, 0 FROM archive.events WHERE id <= 100000", i*100_000))
		}
	}
	holder := st.Connect("batch", "BEGIN", "UPDATE archive.events SET seen = 2 WHERE seen = 1")
	key := fmt.Sprint("id=", hundredThousands*100_000-1)
	st.Connect("app").Block("UPDATE archive.events SET seen = 1 WHERE " + key)
	return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "archive.events", Key: key}
}

// ManyRoots leaves n holders of a row each, with five waiters behind each.
func (st *Stage) ManyRoots(n int) Truth {
	update := func(i int) string { return fmt.Sprintf("UPDATE stock SET qty = qty - 1 WHERE id = %d", i%n+1) }
	truth := Truth{Blocked: 5, Kind: model.KindRow, Object: "shop.stock"}
	for i := range n {
		truth.Roots = append(truth.Roots, st.Connect("app", "BEGIN", update(i)).ID)
	}
	st.Crowd(5*n, "app", update)
	return truth
}

// AmongIdle leaves ten waiters among n idle connections.
func (st *Stage) AmongIdle(n int) Truth {
	for range n {
		st.Connect("app")
	}
	return st.HotRow(10)
}

// ManyChanges leaves a transaction that has made so many million changes, and one waiter.
func (st *Stage) ManyChanges(millions int) Truth {
	st.Do("CREATE TABLE shop.ledger (id INT PRIMARY KEY, amount INT NOT NULL)", "INSERT INTO shop.ledger SELECT n + 1, 0 FROM "+Numbers(5)+" ORDER BY n")
	holder := st.Connect("batch", "BEGIN")
	for range 10 * millions {
		holder.Run("UPDATE ledger SET amount = amount + 1")
	}
	st.Connect("app").Block("UPDATE ledger SET amount = 0 WHERE id = 1")
	return Truth{Roots: ids(holder), Blocked: 1, Kind: model.KindRow, Object: "shop.ledger"}
}

// PileUps are the incidents that are large enough to make looking dangerous.
var PileUps = []Incident{
	{"1000-waiters", "1,000 waiters on one row", innoDBOnly, func(st *Stage) Truth { return st.HotRow(1000) }},
	{"2000-waiters", "2,000 waiters on one row", innoDBOnly, func(st *Stage) Truth { return st.HotRow(2000) }},
	{"2m-locks", "one transaction holds 2 million row locks", innoDBOnly, func(st *Stage) Truth { return st.ManyLocks(20) }},
	{"both", "2,000 waiters on one row, while another transaction holds 2 million row locks", innoDBOnly, func(st *Stage) Truth {
		st.ManyLocks(20)
		return st.HotRow(2000)
	}},
	{"200-roots", "200 separate holders, with five waiters each", innoDBOnly, func(st *Stage) Truth { return st.ManyRoots(200) }},
	{"2000-behind-alter", "2,000 readers behind an ALTER", innoDBOnly, func(st *Stage) Truth { return st.DDLQueue(2000) }},
	{"5000-idle", "ten waiters among 5,000 idle connections", innoDBOnly, func(st *Stage) Truth { return st.AmongIdle(5000) }},
}
