package model

import (
	"fmt"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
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
func checksUniqueKey(st *sqltext.Statement, schema string, l Lock) bool {
	return l.Kind == KindRow && !l.insertIntention() && st.Inserts() && st.Targets(schema, l.Object)
}

func duplicateKey(s suspect) *Finding {
	inserted := s.running().Inserts() ||
		slices.ContainsFunc(s.Earlier, func(st Statement) bool { return st.parsed().Inserts() })
	w := s.first(func(w *Wait) bool {
		waiter := s.graph.Session(w.Waiter)
		if !checksUniqueKey(waiter.running(), waiter.DB, w.Lock) {
			return false
		}
		// An upsert of an existing row waits as any UPDATE does.
		return inserted || waiter.running().Verb == "INSERT" && !waiter.running().Upsert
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

func foreignKey(s suspect) *Finding {
	hold, w := s.locking(func(h Hold, _ *Wait) bool { return h.ForeignKey != "" })
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%sholds the parent row %s for the foreign key %s", s.who, w.Lock.Brief(), hold.ForeignKey),
		Now:     s.end("commit"),
		ForGood: "Write the child row last in its transaction, or keep the parent's often changed columns in a table that nothing refers to.",
	}
}

func insertSelect(s suspect) *Finding {
	_, w := s.locking(func(h Hold, w *Wait) bool {
		st := h.parsed()
		return st.Copies && w.Lock.Kind == KindRow && st.Names(s.DB, w.Lock.Object) && !st.Targets(s.DB, w.Lock.Object)
	})
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%sshare-locks every row of %s that its INSERT ... SELECT has copied", s.who, w.Lock.Object),
		Now:     s.end("commit"),
		ForGood: "Run the copy under READ COMMITTED with row-based binary logging, where it locks nothing of its source.",
	}
}

// jobQueue is a scan that has a usable index, but must sort all that it finds to take a few.
func jobQueue(s suspect) *Finding {
	at := slices.IndexFunc(s.Earlier, func(st Statement) bool {
		return st.LockingScan() && st.parsed().OrderBy != nil && st.parsed().Limited
	})
	if at < 0 || s.Trx == nil {
		return nil
	}
	st := s.Earlier[at]
	locked := st.Examined
	if s.Trx.RowsLocked() > 0 {
		locked = min(locked, s.Trx.RowsLocked())
	}
	f := &Finding{
		Summary: fmt.Sprintf("%shas locked about %s to take %d, because the sort locks all that it reads", s.who, words.Count(locked/10*10, "row"), st.Rows),
		Now:     s.end("commit"),
		ForGood: "Add an index on (" + strings.Join(st.parsed().SortingIndex(), ", ") + "), so that it stops at the first row.",
	}
	if st.parsed().SkipLocked {
		f.Summary += "; other workers skip them, and get no job"
	}
	return f
}
