package resolve

import (
	"cmp"
	"strings"

	"locktop/internal/lockmode"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// MariaDB runs one FLUSH TABLES WITH READ LOCK at a time. That first waits for the parallel appliers to finish, and lets none begin.
const (
	behindAnotherFlush = "Waiting while replication worker thread pool is busy"
	pausingAppliers    = "Waiting for worker threads to pause for global read lock"
	pausedApplier      = "Waiting due to global read lock"
)

// Percona's LOCK BINLOG FOR BACKUP is another lock than its LOCK TABLES FOR BACKUP.
const behindBinlogLock = "Waiting for binlog lock"

const openingTables = "Opening tables"

// kindOfState says which kind of lock above InnoDB a thread waits for, if any.
// A state that no release had when this was written still counts as a wait.
func kindOfState(state string) model.Kind {
	switch state {
	case "", pausingAppliers, "Waiting for query cache lock": // the last is a mutex
		return ""
	case "Waiting for global read lock", behindAnotherFlush, pausedApplier:
		return model.KindGlobal
	case behindBinlogLock:
		return model.KindBackup
	case "Waiting for commit lock":
		return model.KindCommit
	case "Waiting for table flush":
		return model.KindFlush
	case "Waiting for table level lock":
		return model.KindTable
	case "User lock", "Waiting for locking service lock":
		return model.KindNamed
	}
	switch {
	case !strings.HasPrefix(state[1:], "aiting for ") || !strings.HasSuffix(state, " lock"):
		return ""
	case strings.Contains(state, " backup "):
		return model.KindBackup
	}
	return model.KindMetadata
}

// waitOf is what a thread waits for above InnoDB, if anything. Only a metadata lock has a family.
func waitOf(t facts.Thread) (model.Kind, lockmode.Namespace) {
	switch {
	case strings.Contains(string(t.Wants), "BACKUP"): // Percona has names of its own for it
		return model.KindBackup, lockmode.BackupSpace
	case t.Wants != "":
		return cmp.Or(kindOfNamespace[t.Wants], model.KindMetadata), t.Wants
	}
	switch kind := kindOfState(t.State); {
	case kind == "", kind == model.KindFlush, kind == model.KindTable:
		return kind, ""
	case t.State == behindBinlogLock:
		return kind, lockmode.BinlogSpace
	case t.State == behindAnotherFlush, t.State == pausedApplier, kind == model.KindBackup:
		return kind, lockmode.BackupSpace
	case kind == model.KindGlobal:
		return kind, lockmode.GlobalSpace
	case kind == model.KindCommit:
		return kind, lockmode.CommitSpace
	case t.State == "User lock":
		return kind, lockmode.UserLockSpace
	default:
		name := strings.TrimSuffix(strings.TrimSuffix(t.State[len("Waiting for "):], " lock"), " metadata")
		return kind, lockmode.Namespace(strings.ToUpper(strings.TrimPrefix(name, "stored ")))
	}
}

var kindOfNamespace = map[lockmode.Namespace]model.Kind{
	lockmode.GlobalSpace: model.KindGlobal, lockmode.CommitSpace: model.KindCommit,
	lockmode.UserLockSpace: model.KindNamed, lockmode.ServiceSpace: model.KindNamed,
}

// stateMayHideWait is true if its state does not rule out a wait above InnoDB, which nothing else shows.
// A paste may lack the state. And a statement that loses a metadata deadlock opens its tables again and again.
func (s *session) stateMayHideWait() bool {
	return s.offList && s.State == "" || s.State == openingTables
}

func isMetadataWait(kind model.Kind) bool {
	return kind != "" && kind != model.KindFlush && kind != model.KindTable
}

func (s *session) waitsForMetadata() bool { return isMetadataWait(s.waitKind) }

func (s *session) waitsForOpenTable() bool { return s.waitKind != "" && !s.waitsForMetadata() }

// copies is true of an ALTER that is copying its table, which it does only under a lock that keeps all writers out.
func (r *resolver) copies(s *session) bool {
	return s.State == "copy to tmp table" && r.running(s).AltersTable() && !r.server.CopiesOnline
}
