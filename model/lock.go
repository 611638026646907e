package model

import (
	"locktop/internal/lockmode"
)

// Kind is a family of locks.
type Kind string

// The kinds of lock.
const (
	KindRow      Kind = "row"
	KindTable    Kind = "table"
	KindMetadata Kind = "metadata"
	KindFlush    Kind = "flush"
	KindGlobal   Kind = "global"
	KindCommit   Kind = "commit"
	KindBackup   Kind = "backup"
	KindNamed    Kind = "named"
	// KindCommitOrder is a replica's applier waiting for an earlier transaction's.
	KindCommitOrder Kind = "commit-order"
)

// Supremum is the Key of the gap after the last row of an index page.
const Supremum = "supremum"

// Lock is one lock, held or wanted.
type Lock struct {
	Kind Kind `json:"kind"`
	// Object is schema.table, another object's name, or a named lock's name.
	Object    string `json:"object,omitempty"`
	Partition string `json:"partition,omitempty"`
	Index     string `json:"index,omitempty"`
	// Key reads like id=1 or (user_id=7, code='A1').
	Key string `json:"key,omitempty"`
	// Hex is set when Key is only a best reading of these bytes.
	Hex string `json:"hex,omitempty"`
	// Mode is spelled as in performance_schema: X,GAP or SHARED_WRITE.
	Mode string `json:"mode,omitempty"`
	// Place is equal for locks on the same record, and reveals no value.
	Place string `json:"place,omitempty"`
}

// Wait is one session waiting for one lock.
type Wait struct {
	Waiter string `json:"waiter"`
	// Blockers is empty when the holder is not known.
	Blockers []string `json:"blockers,omitempty"`
	// More is set when there are too many blockers to list.
	More bool `json:"more,omitempty"`
	Lock Lock `json:"lock"`
	// Held is the mode of the first blocker's lock, where known.
	Held string `json:"held,omitempty"`
	// Age is how long it has waited.
	Age Interval `json:"seconds,omitzero"`
	// Queued means that the blockers hold nothing in the way: their own
	// pending requests come first.
	Queued bool `json:"queued,omitempty"`
	// Behind lists waiters whose requests go before this one's once the blockers have gone.
	Behind []string `json:"behind,omitempty"`
	// Next lists the holders that a DDL will then wait for, when it needs its tables to itself.
	Next []string `json:"next,omitempty"`
	// ForeignKey names the constraint whose check waits, and its table. With OnChild, a change of the parent waits for a child's row.
	ForeignKey string `json:"foreign_key,omitempty"`
	OnChild    bool   `json:"on_child,omitempty"`
	// Scan is set when the waiter's own statement reads rows that it does not want, because no index leads past them.
	Scan *Access `json:"scan,omitempty"`
	// Certainty is that of the blockers.
	Certainty Certainty `json:"certainty,omitzero"`
	// Queue is its place in Snapshot.Queues, counted from 1. It is 0 when the reading stands alone.
	Queue int `json:"queue,omitempty"`
}

// Inferred reports whether the blockers are a guess.
func (w *Wait) Inferred() bool { return len(w.Blockers) > 0 && !w.Certainty.IsSure() }

// HasCandidates reports whether several were guessed at, of which some may hold nothing.
func (w *Wait) HasCandidates() bool { return w.Inferred() && !w.Queued && len(w.Blockers) > 1 }

// InnoDB is its mode, for a lock of that engine.
func (l Lock) InnoDB() lockmode.InnoDB { return lockmode.InnoDB(l.Mode) }

// Shared is true of an S lock.
func (l Lock) Shared() bool { return l.InnoDB().Shared() }

// InsertIntention is true of an insert's request for a gap.
func (l Lock) InsertIntention() bool { return l.InnoDB().InsertIntention() }

// IsServerWide is true of a lock that is on no one table.
func (l Lock) IsServerWide() bool {
	return l.Kind == KindGlobal || l.Kind == KindCommit || l.Kind == KindBackup
}

// NextKey is true of a lock on both a record and the gap before it.
func (l Lock) NextKey() bool {
	mode := l.InnoDB()
	return l.Kind == KindRow && mode != "" && !mode.RecordOnly() && !mode.GapOnly() && !mode.InsertIntention()
}

// IsClustered is true of a lock on the row itself, and not on an entry of another index.
func (l Lock) IsClustered() bool { return l.Index == "PRIMARY" || l.Index == "GEN_CLUST_INDEX" }

// HeldByTransaction reports whether COMMIT would release the lock in the way.
func (w *Wait) HeldByTransaction() bool {
	// InnoDB's own table locks are wanted by DDL, and stopped by any transaction that has used the table.
	innoDBTable := w.Lock.Kind == KindTable && (w.Lock.InnoDB().Exclusive() || w.Lock.Shared())
	return w.Lock.Kind == KindRow || innoDBTable || w.Lock.Kind == KindMetadata && !w.Queued && !w.HeldByLockTables()
}

// HeldByLockTables reports whether that statement took the lock in the way.
func (w *Wait) HeldByLockTables() bool {
	return !w.Queued && lockmode.Metadata(w.Held).IsLockTables()
}

// InIndex keeps only the names of its table, partition and index.
func (l Lock) InIndex() Lock { return Lock{Object: l.Object, Partition: l.Partition, Index: l.Index} }
