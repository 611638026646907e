package lab

import (
	"fmt"

	"locktop/internal/remedy"
)

// Each node beats in its round, just as it is found to be stale. A row of beat says that its heartbeat was accepted.
var nodes = []string{
	"CREATE TABLE shop.node (id INT PRIMARY KEY, seen INT, name VARCHAR(20))",
	"INSERT INTO shop.node SELECT n, n DIV 10, CONCAT(IF(n MOD 10 = 9, '_tmp_', 'xtmpx'), n) FROM " + Numbers(2),
	"CREATE TABLE shop.beat (id INT)",
}

// ofNodes is a program whose first worker deletes stale nodes, while the others send heartbeats.
func ofNodes(p Workload, prune func(w *Worker)) Workload {
	p.On, p.Schema, p.Invariant = everywhere, append(nodes[:3:3], p.Schema...), "no live row is deleted"
	p.Holds = "COUNT(*) < 100 AND NOT EXISTS (SELECT * FROM beat WHERE id NOT IN (SELECT id FROM node)) FROM node"
	p.Request = func(w *Worker) {
		if w.N == 0 {
			prune(w)
			return
		}
		id := 10*w.Round + w.N
		if changed, _ := w.Try(deadlock, "UPDATE node SET seen = 99 WHERE id = %d", id); changed == 1 {
			w.Do("INSERT INTO beat VALUES (%d)", id)
		}
	}
	return p
}

var prices = []string{"CREATE TABLE shop.price (id INT PRIMARY KEY, cents INT, converted INT DEFAULT 0)", "INSERT INTO shop.price (id, cents) SELECT n, 1 FROM " + Numbers(2)}

var batchWorkloads = []Workload{ofNodes(Workload{
	Name: "prune-by-key", Remedies: advises(remedy.SelectFirst, remedy.StillScans, remedy.ByPrimaryKey), Guard: "the same WHERE again",
}, func(w *Worker) {
	for _, id := range w.List("SELECT id FROM node WHERE seen <= %d", w.Round) {
		w.Do("DELETE FROM node WHERE id = %d"+w.Guarded(fmt.Sprint(" AND seen <= ", w.Round)), id)
	}
}), ofNodes(Workload{
	Name: "prune-by-an-index", Remedies: advises(remedy.AddIndex, remedy.EnableIndex, remedy.CheckIndex),
	Schema: []string{"CREATE INDEX by_seen ON shop.node (seen)"},
}, func(w *Worker) {
	w.Try(deadlock, "DELETE FROM node WHERE seen <= %d", w.Round)
}), ofNodes(Workload{
	Name: "prune-by-a-prefix", Remedies: advises(remedy.Escape), Guard: `write it as \_`, Schema: []string{
		"CREATE INDEX by_name ON shop.node (name)",
	},
}, func(w *Worker) {
	w.Do("DELETE FROM node WHERE name LIKE '%s_tmp%%' AND id < %d", w.Guarded(`\`), 10*w.Round)
}), {
	Name: "quoted-value", Remedies: advises(remedy.QuoteValue), On: everywhere, Guard: "first mend any with leading zeros",
	Schema:    []string{"UPDATE shop.orders SET code = '01003' WHERE code = '1003'"},
	Invariant: "each order that was paid for is marked",
	Holds:     "COUNT(*) = 24 FROM orders WHERE status = 'paid'",
	Request: func(w *Worker) {
		if !w.Careless && w.Round == 0 {
			w.Do("UPDATE orders SET code = '1003' WHERE id = 40")
		}
		w.Do("UPDATE orders SET status = 'paid' WHERE code = '%d'", 1000+w.ID())
	},
}, {
	Name: "batches", Remedies: advises(remedy.Batches, remedy.ShortStatement), On: everywhere, Schema: prices, Guard: "skip the rows that are done",
	Invariant: "each row is changed once, though the job stops and runs again",
	Holds:     "MIN(cents) = 100 AND MAX(cents) = 100 FROM price",
	Request: func(w *Worker) {
		for from := 25 * w.N; from < 25*(w.N+1) && w.Round < 2; from += 5 {
			w.Do("UPDATE price SET cents = cents * 100, converted = 1 WHERE id BETWEEN %d AND %d"+w.Guarded(" AND NOT converted"), from, from+4)
			if w.Round == 0 { // it stops after its first batch
				return
			}
		}
	},
}, {
	Name: "copy-and-delete", Remedies: advises(remedy.CopyFreely), On: everywhere, Guard: "must match the copied rows",
	Schema: []string{
		"CREATE TABLE shop.event (id INT PRIMARY KEY, hits INT)", "INSERT INTO shop.event VALUES (100, 0)", "CREATE TABLE shop.archived (id INT PRIMARY KEY, hits INT)",
	},
	Invariant: "no row is deleted that was not copied as it stood",
	Holds:     "(SELECT COUNT(*) FROM archived) > 0 AND COUNT(*) = 19 FROM (SELECT id FROM event UNION SELECT id FROM archived) kept",
	Request: func(w *Worker) {
		if w.Do(readCommitted); w.N > 0 {
			w.Atomically(func() { w.Do("INSERT INTO event VALUES (%d, 1)", w.ID()) })
			return
		}
		w.Atomically(func() {
			w.Do("INSERT IGNORE INTO archived SELECT * FROM event")
			w.Do("DO 0") // the rest of its work
			w.Do("DELETE e FROM event e%s", w.Guarded(" JOIN archived a ON a.id = e.id AND a.hits = e.hits"))
		})
	},
}, {
	Name: "ids-of-a-copy", Remedies: advises(remedy.Interleave), On: []string{"5.7", MariaDB}, Options: interleavedAutoInc,
	Schema:    []string{"CREATE TABLE shop.receipt (payment_id INT PRIMARY KEY, order_id INT)"},
	Invariant: "each receipt points at its own payment",
	Holds:     "COUNT(*) = 240 FROM receipt r JOIN payments p ON p.id = r.payment_id AND p.order_id = r.order_id",
	Request: func(w *Worker) {
		w.Do("INSERT INTO payments (order_id, amount) SELECT %d, d FROM digits", 100+w.ID())
		for _, id := range w.List("SELECT id FROM payments WHERE order_id = %d", 100+w.ID()) {
			w.Do("INSERT INTO receipt VALUES (%d, %d)", id, 100+w.ID())
		}
	},
}}
