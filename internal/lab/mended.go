package lab

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
)

const readCommitted = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"

// MendedDeadlocks are the Deadlocks of the same names, after the change that locktop advises. Each is a script for Interleave.
var MendedDeadlocks = map[string][]string{
	"tables": {
		"A BEGIN", "B BEGIN", "A UPDATE orders SET status = 'paid' WHERE id = 10", "B UPDATE orders SET status = 'paid' WHERE id = 10",
		"A UPDATE payments SET amount = 0 WHERE id = 1", "B UPDATE payments SET amount = 0 WHERE id = 1",
	},
	"rows": {"A BEGIN", "B BEGIN", "A " + take(1), "B " + take(1), "A " + take(2), "B " + take(2)},
	"gap": {
		"A " + readCommitted, "B " + readCommitted, "A BEGIN", "B BEGIN", "A SELECT id FROM orders WHERE user_id = 15 FOR UPDATE", "B DELETE FROM orders WHERE user_id = 16",
		"A INSERT INTO orders VALUES (15, 15, 'A15', 'new')", "B INSERT INTO orders VALUES (16, 16, 'A16', 'new')",
	},
	"duplicate": {
		"A BEGIN", "B BEGIN", "C BEGIN", "A SELECT id FROM stock WHERE id = 7 FOR UPDATE", "A INSERT INTO orders VALUES (15, 7, 'A1', 'new')",
		"B SELECT id FROM stock WHERE id = 7 FOR UPDATE", "B INSERT IGNORE INTO orders VALUES (16, 7, 'A1', 'new')",
		"C SELECT id FROM stock WHERE id = 7 FOR UPDATE", "C INSERT IGNORE INTO orders VALUES (17, 7, 'A1', 'new')", "A ROLLBACK",
	},
	"upgrade": {
		"A BEGIN", "B BEGIN", "A SELECT qty FROM stock WHERE id = 1 FOR UPDATE", "B SELECT qty FROM stock WHERE id = 1 FOR UPDATE", "A " + take(1), "B " + take(1),
	},
	"foreign-key": {"A " + items, "A BEGIN", "B BEGIN", "A " + take(1), "B " + take(1), "A INSERT INTO items VALUES (1, 1)", "B INSERT INTO items VALUES (2, 1)"},
	"parents": {
		"A " + items, "A BEGIN", "B BEGIN", "A SELECT id FROM stock WHERE id IN (1, 2) FOR UPDATE", "B SELECT id FROM stock WHERE id IN (1, 2) FOR UPDATE",
		"A " + take(1), "B " + take(2), "A INSERT INTO items VALUES (1, 2)", "B INSERT INTO items VALUES (2, 1)",
	},
	"scan":          {"A CREATE INDEX by_qty ON stock (qty)", "A BEGIN", "B BEGIN", "A " + take(900), "B UPDATE stock SET qty = 1 WHERE qty = 7", "A " + take(2)},
	"delete-insert": {"A BEGIN", "B BEGIN", "A UPDATE stock SET qty = 1 WHERE id = 4", "B DELETE FROM stock WHERE id = 4"},
	"same-key": {
		"D START TRANSACTION WITH CONSISTENT SNAPSHOT", "A " + readCommitted, "B " + readCommitted, "C " + readCommitted,
		"A BEGIN", "B BEGIN", "C BEGIN", "A SELECT id FROM orders WHERE code = '1005' FOR UPDATE",
		"B DELETE FROM orders WHERE code = '1005'", "A DELETE FROM orders WHERE code = '1005'", "C DELETE FROM orders WHERE code = '1005'", "A COMMIT", "D DO SLEEP(0.1)",
	},
	"indexes": {
		"A BEGIN", "B BEGIN", "A SELECT status FROM orders WHERE id = 10 FOR UPDATE", "B SELECT id FROM orders WHERE user_id = 10",
		"B UPDATE orders SET status = 'paid' WHERE id = 10", "A DELETE FROM orders WHERE id = 10",
	},
	// This one needs a server with innodb_autoinc_lock_mode=2.
	"auto-inc": {
		"A BEGIN", "B BEGIN", "A UPDATE orders SET status = 'paid' WHERE id = 500",
		"B INSERT INTO payments (order_id, amount) SELECT id, 1 FROM orders FORCE INDEX (PRIMARY)", "A INSERT INTO payments (order_id, amount) VALUES (500, 5)",
	},
}

// Interleave runs steps such as "A BEGIN" in their order, as far as locks allow, and then commits each connection.
// It returns the statements' errors.
func (st *Stage) Interleave(steps []string) (err error) {
	sessions := map[string]*Session{}
	for _, step := range steps {
		if name := step[:1]; sessions[name] == nil {
			sessions[name], steps = st.Connect("app"), append(steps, name+" COMMIT")
		}
	}
	st.Until("the steps to end", func() bool {
		busy := map[string]bool{}
		for name, s := range sessions {
			if busy[name] = s.Waiting(); !busy[name] {
				err = errors.Join(err, s.TakeResult())
			}
		}
		for i, step := range steps {
			if name, statement, _ := strings.Cut(step, " "); !busy[name] {
				before, s := st.waits(), sessions[name].Start(statement)
				st.Until(statement, func() bool { return !s.Waiting() || st.waits() > before })
				steps = append(steps[:i:i], steps[i+1:]...)
				return false
			}
		}
		return !slices.Contains(slices.Collect(maps.Values(busy)), true)
	})
	return errors.Join(err, st.Err)
}

// Drain counts the waiting statements that end after a fix, other than its targets'. Each freed transaction commits, as an application's would.
func (st *Stage) Drain(waiters, targets []string, expected int) (freed int) {
	const settled = 400 * time.Millisecond
	var waiting []*Session
	for _, s := range st.sessions {
		if slices.Contains(waiters, s.ID) && !slices.Contains(targets, s.ID) {
			waiting = append(waiting, s)
		}
	}
	for changed := time.Now(); time.Since(changed) < settled || freed < expected && time.Since(changed) < 20*settled; time.Sleep(5 * time.Millisecond) {
		waiting = slices.DeleteFunc(waiting, func(s *Session) bool {
			if s.Waiting() {
				return false
			}
			freed, changed = freed+1, time.Now()
			s.Start("COMMIT")
			return true
		})
	}
	return freed
}
