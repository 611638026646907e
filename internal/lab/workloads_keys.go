package lab

import (
	"slices"

	"locktop/internal/remedy"
)

// ofTags is a program in which all the workers of a round want to make the same tag.
func ofTags(p Workload) Workload {
	p.On, p.Invariant = everywhere, "no duplicate appears"
	p.Schema = []string{"CREATE TABLE shop.tag (id INT AUTO_INCREMENT PRIMARY KEY, name INT, uses INT DEFAULT 1)"}
	p.Holds = "COUNT(*) = 6 AND COUNT(DISTINCT name) = 6 FROM tag"
	return p
}

// makeKey has every worker see to it that the unique key is there, before any inserts.
func (w *Worker) makeKey() {
	if w.Round == 0 && !w.Careless {
		const alreadyThere = 1061
		w.Try([]uint16{alreadyThere}, "CREATE UNIQUE INDEX once ON tag (name)")
	}
}

const addTag = "INSERT INTO tag (name) VALUES (%d)"

var keyWorkloads = []Workload{ofTags(Workload{
	Name: "plain-insert", Remedies: advises(remedy.UniqueKey, remedy.PlainInsert), Guard: "stops a duplicate",
	Request: func(w *Worker) {
		w.makeKey()
		w.Try(duplicate, addTag, w.Round)
	},
}), ofTags(Workload{
	Name: "look-then-insert", Remedies: advises(remedy.NoGapLocks), Guard: "Only a unique key then stops a duplicate",
	Request: func(w *Worker) {
		w.makeKey()
		w.Do(readCommitted)
		w.Atomically(func() {
			if w.Value("SELECT id FROM tag WHERE name = %d FOR UPDATE", w.Round) == 0 {
				w.Try(duplicate, addTag, w.Round)
			}
		})
	},
}), ofTags(Workload{
	Name: "read-back", Remedies: advises(remedy.ReadShared),
	Request: func(w *Worker) {
		w.makeKey()
		w.Atomically(func() {
			if _, failed := w.Try(duplicate, addTag, w.Round); failed {
				w.Do("SELECT id FROM tag WHERE name = %d LOCK IN SHARE MODE", w.Round)
			}
		})
	},
}), ofTags(Workload{
	Name: "take-turns", Remedies: advises(remedy.TakeTurns), Guard: "begins its transaction by locking",
	Request: func(w *Worker) {
		w.Atomically(func() {
			if w.Careless { // which fixes its snapshot before it has its turn
				w.Do("SELECT COUNT(*) FROM tag")
			}
			if w.Do(lockTurn); w.Value("SELECT id FROM tag WHERE name = %d", w.Round) == 0 {
				w.Do(addTag, w.Round)
			}
		})
	},
}), {
	Name: "upsert-alone", Remedies: advises(remedy.UpdateInstead), On: everywhere, Guard: "an upsert alone if the row may be missing",
	Invariant: "each row that was saved is there, once",
	Holds:     "COUNT(*) = 6 FROM stock WHERE qty = 1",
	Request: func(w *Worker) {
		w.Atomically(func() {
			if id := 998 + w.Round; w.Careless {
				w.Do("UPDATE stock SET qty = 1 WHERE id = %d", id)
			} else {
				w.Do("INSERT INTO stock VALUES (%d, 1) ON DUPLICATE KEY UPDATE qty = 1", id)
			}
		})
	},
}, {
	Name: "ids-taken-apart", Remedies: advises(remedy.OwnTransaction), On: everywhere, Guard: "raise it and read it in a transaction",
	Schema:    slices.Concat(sequences, []string{"CREATE TABLE shop.invoice (number INT)"}),
	Invariant: "no id is handed out twice",
	Holds:     "COUNT(*) > 0 AND COUNT(*) = COUNT(DISTINCT number) FROM invoice",
	Request: func(w *Worker) {
		var number int
		take := func() {
			w.Do(nextID)
			number = w.Value("SELECT value FROM sequences")
		}
		if w.Careless {
			take()
		} else {
			w.Atomically(take)
		}
		w.Transaction(func() bool { return w.Do("INSERT INTO invoice VALUES (%d)", number) == 1 && !w.Fails() })
	},
}, {
	Name: "rows-in-the-order-of-their-index", Remedies: advises(remedy.RowOrder), On: everywhere, Schema: categories,
	Invariant: "the counts add up, with no deadlock",
	Holds:     "SUM(pages) = 48 FROM category",
	Request: func(w *Worker) {
		w.Atomically(func() {
			if w.N == 0 { // it needs no other order than that of its one statement
				w.Do("%s", countIn("'B', 'D'"))
				return
			}
			w.Do(lockTitles)
			w.Do("%s", countIn([]string{"'B'", "'D'"}[w.N%2]))
			w.Do("%s", countIn([]string{"'D'", "'B'"}[w.N%2]))
		})
	},
}, {
	Name: "sorted-batch", Remedies: advises(remedy.SortBatch), On: everywhere, Guard: "Keep the order of those with one key",
	Invariant: "the last write of each key counts, with no deadlock",
	Holds:     "MIN(qty) = 2 AND MAX(qty) = 2 FROM stock WHERE id IN (1, 2)",
	Request: func(w *Worker) {
		type row struct{ id, qty int }
		batch := []row{{1 + w.N%2, 1}, {2 - w.N%2, 2}, {1 + w.N%2, 2}}
		if w.Careless {
			slices.Reverse(batch)
		}
		slices.SortStableFunc(batch, func(a, b row) int { return a.id - b.id })
		w.Atomically(func() {
			for _, r := range batch {
				w.Do("INSERT INTO stock VALUES (%d, %d) ON DUPLICATE KEY UPDATE qty = %[2]d", r.id, r.qty)
			}
		})
	},
}}
