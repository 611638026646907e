package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
)

// This file is the servers' rules for which metadata locks a statement takes,
// for where they do not list them.

// locksTakenBy lists a statement's metadata locks, in the order in which it asks for them.
func (r *resolver) locksTakenBy(st *statement) []metadataLock {
	objects := r.objectLocks(st)
	if !r.isMariaDB() {
		before, after := r.scopeLocks(st)
		return slices.Concat(before, objects, after)
	}
	// MariaDB takes its backup lock once it has the first table.
	split := min(len(objects), 1)
	return slices.Concat(r.schemaLocks(st), objects[:split], r.backupLocks(st), objects[split:])
}

// lockOn is one that a statement's text says it takes.
func lockOn(space namespace, name string, mode lockmode.Metadata) metadataLock {
	return metadataLock{object: object{space, name}, mode: mode, certainty: model.Sure}
}

func (r *resolver) writes(st *statement) bool {
	lockedForWrite := st.Kind == sqltext.LockTables && len(r.tablesOf(st, sqltext.Writes)) > 0
	return lockedForWrite || st.Kind == sqltext.Write || st.Kind == sqltext.ExclusiveRead || st.Kind == sqltext.DDL
}

// scopeLocks are MySQL's locks on the whole server, before a statement's work and at its commit.
func (r *resolver) scopeLocks(st *statement) (before, after []metadataLock) {
	commit := lockOn(commitSpace, "", lockmode.IntentionExclusive)
	switch {
	case st.Kind == sqltext.GlobalReadLock, st.Kind == sqltext.SetReadOnly:
		return []metadataLock{lockOn(globalSpace, "", lockmode.Shared)}, []metadataLock{lockOn(commitSpace, "", lockmode.Shared)}
	case st.Kind == sqltext.BackupLock && st.Object == "BINLOG":
		return []metadataLock{lockOn(binlogSpace, "", lockmode.Shared)}, nil
	case st.Kind == sqltext.BackupLock:
		return []metadataLock{lockOn(backupSpace, "", lockmode.Shared)}, nil
	case !r.writes(st):
		return nil, []metadataLock{commit}
	}
	before = []metadataLock{lockOn(globalSpace, "", lockmode.IntentionExclusive)}
	if st.Kind == sqltext.DDL {
		before = append(before, lockOn(backupSpace, "", lockmode.IntentionExclusive))
	}
	return append(before, r.schemaLocks(st)...), []metadataLock{commit}
}

func (r *resolver) schemaLocks(st *statement) (locks []metadataLock) {
	if st.Database != "" {
		return []metadataLock{lockOn(schemaSpace, r.asStored(st.Database), lockmode.Exclusive)}
	}
	if st.Kind == sqltext.DDL || st.Kind == sqltext.LockTables && r.writes(st) {
		for _, table := range st.tables {
			schema, _, _ := strings.Cut(table, ".")
			locks = append(locks, lockOn(schemaSpace, schema, lockmode.IntentionExclusive))
		}
	}
	return locks
}

var backupStageModes = map[string]lockmode.Metadata{
	"START": lockmode.BackupStart, "FLUSH": lockmode.BackupFlush, "BLOCK_DDL": lockmode.BackupWaitDDL, "BLOCK_COMMIT": lockmode.BackupWaitCommit,
}

// backupLocks are the modes in which a statement may want MariaDB's backup lock, the likeliest first.
func (r *resolver) backupLocks(st *statement) (locks []metadataLock) {
	var modes []lockmode.Metadata
	switch {
	case st.Kind == sqltext.GlobalReadLock, st.Kind == sqltext.SetReadOnly:
		modes = []lockmode.Metadata{lockmode.BackupFTWRL1, lockmode.BackupFTWRL2}
	case st.Kind == sqltext.BackupStage:
		if mode, known := backupStageModes[st.Stage]; known {
			modes = []lockmode.Metadata{mode}
		}
	case st.Kind == sqltext.DDL, st.Kind == sqltext.LockTables && r.writes(st):
		modes = []lockmode.Metadata{lockmode.BackupDDL}
	case r.writes(st):
		modes = []lockmode.Metadata{lockmode.BackupTransDML}
	}
	for _, mode := range modes {
		locks = append(locks, lockOn(backupSpace, "", mode))
	}
	return locks
}

// objectLocks are a statement's locks on tables, views and stored programs.
func (r *resolver) objectLocks(st *statement) []metadataLock {
	switch st.Kind {
	case sqltext.DDL:
		return r.ddlLocks(st)
	case sqltext.LockTables:
		return r.lockTablesLocks(st)
	case sqltext.FlushAndLock:
		return onTables(st.tables, lockmode.NoWrite)
	case sqltext.Flush:
		if r.isMariaDB() {
			return onTables(st.tables, lockmode.Exclusive)
		}
		return nil
	}
	written := r.withBaseTables(r.tablesOf(st, sqltext.Locks))
	read := slices.DeleteFunc(r.withBaseTables(st.tables), func(table string) bool { return slices.Contains(written, table) })
	locks := slices.Concat(onTables(written, lockmode.SharedWrite), onTables(read, lockmode.SharedRead))
	if st.Kind == sqltext.Write {
		locks = append(locks, r.foreignKeyLocks(written)...)
	}
	return append(locks, r.onRoutines(st, lockmode.Shared)...)
}

// foreignKeyLocks are those that a write takes on the tables that it must check or cascade to.
func (r *resolver) foreignKeyLocks(written []string) (locks []metadataLock) {
	if !r.server.DataLocks && !r.isMariaDB() {
		return nil
	}
	for _, table := range written {
		parents, children := r.relatives(table)
		if r.isMariaDB() {
			parents = nil
		}
		locks = append(locks, onTables(slices.Concat(parents, children), lockmode.SharedRead)...)
	}
	return locks
}

func (r *resolver) lockTablesLocks(st *statement) []metadataLock {
	written := r.withBaseTables(r.tablesOf(st, sqltext.Writes))
	slices.Sort(written) // as the server does, against deadlocks
	read := slices.DeleteFunc(r.withBaseTables(st.tables), func(table string) bool { return slices.Contains(written, table) })
	locks := slices.Concat(onTables(written, lockmode.NoReadWrite), onTables(read, lockmode.ReadOnly))
	if !r.isMariaDB() {
		slices.SortStableFunc(locks, func(a, b metadataLock) int { return cmp.Compare(a.name, b.name) })
	}
	for _, l := range r.foreignKeyLocks(written) {
		l.mode = lockmode.ReadOnly
		locks = append(locks, l)
	}
	return locks
}

func (r *resolver) ddlLocks(st *statement) []metadataLock {
	switch {
	case st.Object == "FUNCTION", st.Object == "PROCEDURE":
		return r.onRoutines(st, lockmode.Exclusive)
	case st.Database != "": // anything in it
		return []metadataLock{
			lockOn(tableSpace, "", lockmode.Exclusive), lockOn(functionSpace, "", lockmode.Exclusive), lockOn(procedureSpace, "", lockmode.Exclusive),
		}
	case st.Verb == "CREATE" && st.Object != "INDEX", st.Object == "VIEW":
		made := r.tablesOf(st, sqltext.Writes)
		read := onTables(r.withBaseTables(st.tables[len(made):]), lockmode.SharedRead)
		return slices.Concat(onTables(made, lockmode.Exclusive), read, r.newParentsLocks(st))
	case st.Verb == "DROP" && st.Object != "INDEX", st.Verb == "RENAME", st.Verb == "TRUNCATE":
		return append(onTables(slices.Sorted(slices.Values(st.tables)), lockmode.Exclusive), r.relativesLocks(st.tables, true)...)
	}
	altered := r.tablesOf(st, sqltext.Writes) // several, for OPTIMIZE and for EXCHANGE PARTITION
	return slices.Concat(onTables(altered, lockmode.Upgradable), onTables(altered, lockmode.Exclusive), r.relativesLocks(altered, st.Relinks), r.newParentsLocks(st))
}

func (r *resolver) parentsNamedBy(st *statement) (parents []string) {
	for _, name := range st.References {
		// A parent is in its child's schema, unless it names another.
		parents = append(parents, r.asStored(name.In(cmp.Or(st.Tables[0].Schema, st.schema))))
	}
	return parents
}

func (r *resolver) newParentsLocks(st *statement) []metadataLock {
	if !r.server.DataLocks || len(st.Tables) == 0 {
		return nil
	}
	return onTables(r.parentsNamedBy(st), lockmode.Exclusive)
}

// relativesLocks are those by which MySQL 8 keeps the other end of a foreign key still during DDL.
func (r *resolver) relativesLocks(tables []string, parentsToo bool) (locks []metadataLock) {
	if !r.server.DataLocks {
		return nil
	}
	for _, table := range tables {
		parents, children := r.relatives(table)
		if parentsToo {
			children = append(children, parents...)
		}
		locks = append(locks, onTables(children, lockmode.Exclusive)...)
	}
	return locks
}

func onTables(tables []string, mode lockmode.Metadata) []metadataLock {
	locks := make([]metadataLock, len(tables))
	for i, table := range tables {
		locks[i] = lockOn(tableSpace, table, mode)
	}
	return locks
}

// onRoutines has each name as a function and as a procedure. The waiter's state says which it is.
func (r *resolver) onRoutines(st *statement, mode lockmode.Metadata) (locks []metadataLock) {
	for _, routine := range st.Routines {
		name := strings.ToLower(routine.In(st.schema))
		locks = append(locks, lockOn(functionSpace, name, mode), lockOn(procedureSpace, name, mode))
	}
	return locks
}

// outlivesStatement reports whether a statement's lock stays until its transaction ends.
func (l metadataLock) outlivesStatement() bool {
	return l.namespace == tableSpace || l.namespace == functionSpace
}
