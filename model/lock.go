package model

import (
	"strings"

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
	// Untimed is set where a paste does not show its Seconds.
	Untimed bool    `json:"untimed,omitempty"`
	Seconds float64 `json:"seconds"`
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
	// Evidence is set when the blockers are inferred, and says from what.
	Evidence string `json:"evidence,omitempty"`
	// Queue is its place in Snapshot.Queues, counted from 1. It is 0 when the reading stands alone.
	Queue int `json:"queue,omitempty"`
}

// Inferred reports whether the blockers are a guess.
func (w *Wait) Inferred() bool { return w.Evidence != "" }

// HasCandidates reports whether several were guessed at, of which some may hold nothing.
func (w *Wait) HasCandidates() bool { return w.Inferred() && !w.Queued && len(w.Blockers) > 1 }

func (l Lock) InnoDB() lockmode.InnoDB { return lockmode.InnoDB(l.Mode) }

func (l Lock) Shared() bool { return l.InnoDB().Shared() }

func (l Lock) InsertIntention() bool { return l.InnoDB().InsertIntention() }

func (l Lock) IsServerWide() bool {
	return l.Kind == KindGlobal || l.Kind == KindCommit || l.Kind == KindBackup
}

// KeyWords is the key, marked when it is a guess.
func (l Lock) KeyWords() string {
	switch {
	case l.Hex != "":
		return "probably " + l.Key + " (hex " + l.Hex + ")"
	case l.Key == "":
		return "a row"
	}
	return l.Key
}

func (l Lock) GapWords() string {
	if l.Key == Supremum {
		return "gap after the last row"
	}
	return "gap before " + l.KeyWords()
}

var modeWords = map[string]string{
	"S": "shared", "X": "exclusive", "IS": "intention shared", "IX": "intention exclusive", "AUTO_INC": "auto-increment",
	"SHARED": "shared", "SHARED_HIGH_PRIO": "shared", "EXCLUSIVE": "exclusive", "INTENTION_EXCLUSIVE": "to write",
	"SHARED_READ": "to read", "SHARED_WRITE": "to write", "SHARED_WRITE_LOW_PRIO": "to write",
	"SHARED_UPGRADABLE": "to alter", "SHARED_NO_WRITE": "no writes by others",
	"SHARED_READ_ONLY": "LOCK TABLES READ", "SHARED_NO_READ_WRITE": "LOCK TABLES WRITE",
}

// Words is the mode as a person would say it: "exclusive, gap before id=10".
func (l Lock) Words() string {
	base, _, _ := strings.Cut(l.Mode, ",")
	strength, known := modeWords[base]
	if !known {
		strength = strings.ToLower(base)
	}
	switch {
	case l.Kind != KindRow:
		return strength
	case l.Mode == "":
		return l.KeyWords()
	case l.InsertIntention():
		return "insert into the " + l.GapWords()
	case l.InnoDB().GapOnly() || l.Key == Supremum:
		return strength + ", " + l.GapWords()
	case l.InnoDB().RecordOnly():
		return strength + ", " + l.KeyWords()
	}
	return strength + ", " + l.KeyWords() + " and the gap before it"
}

// Brief names the lock in a few columns: "stock id=1", "orders metadata".
func (l Lock) Brief() string {
	name := l.Object
	if _, table, ok := strings.Cut(name, "."); ok && l.Kind != KindNamed {
		name = table
	}
	key := l.Key
	if l.Hex != "" {
		key += "?"
	}
	switch {
	case l.Kind == KindNamed:
		return "lock '" + name + "'"
	case l.Kind == KindCommitOrder:
		return "commit order"
	case l.Kind == KindGlobal:
		return "global read lock"
	case l.InnoDB().AutoInc():
		key = "auto-inc"
	case l.Kind == KindTable || l.Kind == KindCommit || l.Kind == KindBackup:
		key = string(l.Kind) + " lock"
	case l.Kind != KindRow || key == "":
		key = string(l.Kind)
	case l.Key == Supremum:
		key = "gap at end"
	case l.InsertIntention():
		key = "gap < " + key
	}
	return strings.TrimSpace(name + " " + key)
}

// Where names the lock's object in full: "shop.orders (index by_user)".
func (l Lock) Where() string {
	where := l.Object
	if where == "" && l.Index != "" {
		where = "an unnamed table"
	}
	if l.Partition != "" {
		where += " partition " + l.Partition
	}
	if l.Index != "" {
		where += " (index " + l.Index + ")"
	}
	return where
}

func (l Lock) NextKey() bool {
	mode := l.InnoDB()
	return l.Kind == KindRow && mode != "" && !mode.RecordOnly() && !mode.GapOnly() && !mode.InsertIntention()
}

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
