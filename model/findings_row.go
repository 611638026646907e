package model

import (
	"fmt"
	"slices"

	"locktop/internal/sqltext"
)

const hotWaiters = 5

func gapLock(s suspect) *Finding {
	w := s.first(func(w *Wait) bool { return w.Lock.insertIntention() })
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%slocks the %s in %s, where an insert waits", s.who, w.Lock.gapWords(), w.Lock.Where()),
		Now:     s.end("commit"),
		ForGood: "Use READ COMMITTED, which takes almost no gap locks, or an upsert (INSERT ... ON DUPLICATE KEY UPDATE) instead of select-then-insert.",
	}
}

func hotRow(s suspect) *Finding {
	queues := map[string]int{}
	var hottest *Wait
	for _, w := range s.waits {
		if w.Lock.Kind != KindRow || w.Lock.Place == "" || w.Lock.insertIntention() {
			continue
		}
		if queues[w.Lock.Place]++; hottest == nil || queues[w.Lock.Place] > queues[hottest.Lock.Place] {
			hottest = w
		}
	}
	if hottest == nil || queues[hottest.Lock.Place] < hotWaiters {
		return nil
	}
	forGood := "Hold the row briefly: one conditional UPDATE (... WHERE qty > 0), last in the transaction, instead of read-then-write."
	switch server := s.graph.Snapshot.Server; {
	case server.SkipLocked:
		forGood += " NOWAIT or SKIP LOCKED lets callers move on instead of queueing."
	case server.NoWait:
		forGood += " NOWAIT lets callers fail fast instead of queueing."
	}
	return &Finding{
		Summary: fmt.Sprintf("%d wait on one row, %s", queues[hottest.Lock.Place], hottest.Lock.Brief()),
		Now:     s.end("commit") + " The queue then drains one at a time.",
		ForGood: forGood,
	}
}

// checksUniqueKey reports whether an insert wants a record of its own table.
// A wait on another table is a foreign key check or an INSERT ... SELECT.
func checksUniqueKey(sql, schema string, l Lock) bool {
	if l.Kind != KindRow || l.insertIntention() || !sqltext.IsInsert(sql) {
		return false
	}
	tables := sqltext.Tables(sql, schema)
	return len(tables) > 0 && sqltext.SameTable(tables[0], l.Object)
}

func duplicateKey(s suspect) *Finding {
	inserted := sqltext.IsInsert(s.Statement) ||
		slices.ContainsFunc(s.Earlier, func(st Statement) bool { return sqltext.IsInsert(st.SQL) })
	w := s.first(func(w *Wait) bool {
		waiter := s.graph.Session(w.Waiter)
		if !checksUniqueKey(waiter.Statement, waiter.DB, w.Lock) {
			return false
		}
		// An upsert of an existing row waits as any UPDATE does.
		return inserted || sqltext.Verb(waiter.Statement) == "INSERT" && !sqltext.Has(waiter.Statement, "DUPLICATE", "KEY")
	})
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%shas not committed %s in %s, and an insert of the same key waits", s.who, w.Lock.KeyWords(), w.Lock.Where()),
		Now:     s.end("commit or roll back"),
		ForGood: "Keep the inserting transaction short, and use an upsert (INSERT ... ON DUPLICATE KEY UPDATE) where duplicates are expected.",
	}
}
