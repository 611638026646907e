package resolve

import (
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/model"
)

// object is what a metadata lock is on. A scope has no name.
type object struct {
	namespace lockmode.Namespace
	name      string
}

// metadataLock is a lock above InnoDB, granted or pending.
type metadataLock struct {
	object
	mode      lockmode.Metadata
	owner     *session
	granted   bool
	pointer   pointer
	certainty model.Certainty
	// conjectured is set when nothing ties its owner to this object in particular.
	conjectured bool
	// remoteness ranks conjectures, the likeliest lowest.
	remoteness float64
}

// describe is the request in the model's terms. MariaDB has one lock for
// backups and global read locks alike, so there the holder's mode tells which.
func (l metadataLock) describe(held lockmode.Metadata) model.Lock {
	lock := model.Lock{Kind: model.KindMetadata, Object: l.name, Mode: string(l.mode.AsInMySQL())}
	switch {
	case l.mode.IsBackupStage(), held.IsBackupStage():
		lock.Kind = model.KindBackup
	case l.mode == lockmode.BackupCommit, l.namespace == lockmode.CommitSpace:
		lock.Kind = model.KindCommit
	case l.mode.IsBackup(), l.namespace == lockmode.GlobalSpace:
		lock.Kind = model.KindGlobal
	case l.namespace == lockmode.BackupSpace, !l.granted && l.owner.waitKind == model.KindBackup:
		lock.Kind = model.KindBackup
	case l.namespace == lockmode.UserLockSpace, l.namespace == lockmode.ServiceSpace:
		lock.Kind = model.KindNamed
	case l.name == "" && l.namespace != lockmode.TableSpace && l.namespace != lockmode.SchemaSpace:
		lock.Object = strings.ToLower(string(l.namespace))
	}
	return lock
}

// lockTable finds metadata locks by object, mode and status, in the order added.
type lockTable map[lockKey][]metadataLock

type lockKey struct {
	object
	mode    lockmode.Metadata
	granted bool
}

func (t lockTable) add(l metadataLock) {
	key := lockKey{l.object, l.mode, l.granted}
	t[key] = append(t[key], l)
}

// find lists others' locks on the request's object in any of the modes.
func (t lockTable) find(request metadataLock, granted bool, modes []lockmode.Metadata) []metadataLock {
	var found []metadataLock
	for _, mode := range modes {
		for _, l := range t[lockKey{request.object, mode, granted}] {
			if l.owner != request.owner {
				found = append(found, l)
			}
		}
	}
	return found
}

// holders lists the granted locks that a request must wait for.
func (t lockTable) holders(request metadataLock) []metadataLock {
	return t.find(request, true, request.mode.Granted())
}

// ahead lists the pending requests that go before a request.
func (t lockTable) ahead(request metadataLock) []metadataLock {
	return t.find(request, false, request.mode.Pending())
}

// upgraded lists the locks that a running DDL may have made exclusive.
// metadata_locks goes on showing the mode in which a lock was first taken.
func (t lockTable) upgraded(request metadataLock) []metadataLock {
	found := t.find(request, true, []lockmode.Metadata{lockmode.NoWrite, lockmode.Upgradable})
	return slices.DeleteFunc(found, func(l metadataLock) bool { return !l.owner.runsDDL() })
}

func (t lockTable) blocks(request metadataLock) bool {
	return len(t.holders(request)) > 0 || len(t.ahead(request)) > 0
}

func (t lockTable) blocksByEvidence(request metadataLock) bool {
	return len(t.ahead(request)) > 0 || slices.ContainsFunc(t.holders(request), func(l metadataLock) bool { return !l.conjectured })
}

// namesIn lists a namespace's objects that have a lock.
func (t lockTable) namesIn(space lockmode.Namespace) []string {
	var names []string
	for key := range t {
		if key.namespace == space {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func owners(locks []metadataLock) []*session {
	sessions := make([]*session, len(locks))
	for i, l := range locks {
		sessions[i] = l.owner
	}
	return sessions
}
