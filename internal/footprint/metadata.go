package footprint

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
)

// MetadataLock is a lock above InnoDB. One on the whole server, or on all of a schema's objects, has no name.
type MetadataLock struct {
	Namespace lockmode.Namespace
	Name      string
	Mode      lockmode.Metadata
}

// Metadata lists a statement's metadata locks, in the order in which it asks for them.
func (f Footprint) Metadata() []MetadataLock {
	objects := f.ObjectLocks()
	if !f.MariaDB {
		before, after := f.scopeLocks()
		return slices.Concat(before, objects, after)
	}
	// MariaDB takes its backup lock once it has the first table.
	split := min(len(objects), 1)
	return slices.Concat(f.schemaLocks(), objects[:split], f.backupLocks(), objects[split:])
}

func lockOn(space lockmode.Namespace, name string, mode lockmode.Metadata) MetadataLock {
	return MetadataLock{space, name, mode}
}

// Writes reports whether a global read lock would stop it.
func (f Footprint) Writes() bool {
	lockedForWrite := f.Kind == sqltext.LockTables && len(f.named(sqltext.Writes)) > 0
	return lockedForWrite || f.Kind == sqltext.Write || f.Kind == sqltext.ExclusiveRead || f.Kind == sqltext.DDL
}

// scopeLocks are MySQL's locks on the whole server, before a statement's work and at its commit.
func (f Footprint) scopeLocks() (before, after []MetadataLock) {
	commit := lockOn(lockmode.CommitSpace, "", lockmode.IntentionExclusive)
	switch {
	case f.Kind == sqltext.GlobalReadLock, f.Kind == sqltext.SetReadOnly:
		return []MetadataLock{lockOn(lockmode.GlobalSpace, "", lockmode.Shared)}, []MetadataLock{lockOn(lockmode.CommitSpace, "", lockmode.Shared)}
	case f.Kind == sqltext.BackupLock && f.Object == "BINLOG":
		return []MetadataLock{lockOn(lockmode.BinlogSpace, "", lockmode.Shared)}, nil
	case f.Kind == sqltext.BackupLock:
		return []MetadataLock{lockOn(lockmode.BackupSpace, "", lockmode.Shared)}, nil
	case !f.Writes():
		return nil, []MetadataLock{commit}
	}
	before = []MetadataLock{lockOn(lockmode.GlobalSpace, "", lockmode.IntentionExclusive)}
	if f.Kind == sqltext.DDL {
		before = append(before, lockOn(lockmode.BackupSpace, "", lockmode.IntentionExclusive))
	}
	return append(before, f.schemaLocks()...), []MetadataLock{commit}
}

func (f Footprint) schemaLocks() (locks []MetadataLock) {
	if f.Database != "" {
		return []MetadataLock{lockOn(lockmode.SchemaSpace, f.asStored(f.Database), lockmode.Exclusive)}
	}
	if f.Kind == sqltext.DDL || f.Kind == sqltext.LockTables && f.Writes() {
		for _, table := range f.named(sqltext.Reads) {
			schema, _, _ := strings.Cut(table, ".")
			locks = append(locks, lockOn(lockmode.SchemaSpace, schema, lockmode.IntentionExclusive))
		}
	}
	return locks
}

var backupStageModes = map[string]lockmode.Metadata{
	"START": lockmode.BackupStart, "FLUSH": lockmode.BackupFlush, "BLOCK_DDL": lockmode.BackupWaitDDL, "BLOCK_COMMIT": lockmode.BackupWaitCommit,
}

// backupLocks are the modes in which a statement may want MariaDB's backup lock, the likeliest first.
func (f Footprint) backupLocks() (locks []MetadataLock) {
	var modes []lockmode.Metadata
	switch {
	case f.Kind == sqltext.GlobalReadLock, f.Kind == sqltext.SetReadOnly:
		modes = []lockmode.Metadata{lockmode.BackupFTWRL1, lockmode.BackupFTWRL2}
	case f.Kind == sqltext.BackupStage:
		if mode, known := backupStageModes[f.Stage]; known {
			modes = []lockmode.Metadata{mode}
		}
	case f.Kind == sqltext.DDL, f.Kind == sqltext.LockTables && f.Writes():
		modes = []lockmode.Metadata{lockmode.BackupDDL}
	case f.Writes():
		modes = []lockmode.Metadata{lockmode.BackupTransDML}
	}
	for _, mode := range modes {
		locks = append(locks, lockOn(lockmode.BackupSpace, "", mode))
	}
	return locks
}

// ObjectLocks are a statement's locks on tables, views and stored programs.
func (f Footprint) ObjectLocks() []MetadataLock {
	switch f.Kind {
	case sqltext.DDL:
		return f.ddlLocks()
	case sqltext.LockTables:
		return f.lockTablesLocks()
	case sqltext.FlushAndLock:
		return onTables(f.named(sqltext.Reads), lockmode.NoWrite)
	case sqltext.Flush:
		if f.MariaDB {
			return onTables(f.named(sqltext.Reads), lockmode.Exclusive)
		}
		return nil
	}
	written := f.WithBaseTables(f.named(sqltext.Locks))
	read := slices.DeleteFunc(f.WithBaseTables(f.named(sqltext.Reads)), func(table string) bool { return slices.Contains(written, table) })
	locks := slices.Concat(onTables(written, lockmode.SharedWrite), onTables(read, lockmode.SharedRead))
	if f.Kind == sqltext.Write {
		locks = slices.Concat(locks, f.indirectLocks(written), f.foreignKeyLocks(written))
	}
	return append(locks, f.onRoutines(lockmode.Shared)...)
}

// indirectLocks are on the tables that a write changes through a trigger or a cascade. MySQL 5.7 takes none for a cascade.
func (f Footprint) indirectLocks(written []string) (locks []MetadataLock) {
	locksCascades := f.MySQL8 || f.MariaDB
	if !locksCascades && !slices.ContainsFunc(written, func(table string) bool { return len(f.Catalog.Triggers(table)) > 0 }) {
		return nil
	}
	for _, v := range f.Visits() {
		if v.Action > Share && (v.Way() == Trigger || v.Way() == Cascaded && locksCascades) {
			locks = append(locks, lockOn(lockmode.TableSpace, v.Table, lockmode.SharedWrite))
		}
	}
	return locks
}

// foreignKeyLocks are those that a write takes on the tables that it must check.
func (f Footprint) foreignKeyLocks(written []string) (locks []MetadataLock) {
	if !f.MySQL8 && !f.MariaDB {
		return nil
	}
	for _, table := range written {
		parents, children := f.relatives(table)
		if f.MariaDB {
			parents = nil
		}
		locks = append(locks, onTables(slices.Concat(parents, children), lockmode.SharedRead)...)
	}
	return locks
}

func (f Footprint) lockTablesLocks() []MetadataLock {
	written := f.WithBaseTables(f.named(sqltext.Writes))
	slices.Sort(written) // as the server does, against deadlocks
	read := slices.DeleteFunc(f.WithBaseTables(f.named(sqltext.Reads)), func(table string) bool { return slices.Contains(written, table) })
	locks := slices.Concat(onTables(written, lockmode.NoReadWrite), onTables(read, lockmode.ReadOnly))
	if !f.MariaDB {
		slices.SortStableFunc(locks, func(a, b MetadataLock) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, l := range f.foreignKeyLocks(written) {
		l.Mode = lockmode.ReadOnly
		locks = append(locks, l)
	}
	return locks
}

func (f Footprint) ddlLocks() []MetadataLock {
	switch {
	case f.Object == "FUNCTION", f.Object == "PROCEDURE":
		return f.onRoutines(lockmode.Exclusive)
	case f.Database != "": // anything in it
		return []MetadataLock{
			lockOn(lockmode.TableSpace, "", lockmode.Exclusive), lockOn(lockmode.FunctionSpace, "", lockmode.Exclusive),
			lockOn(lockmode.ProcedureSpace, "", lockmode.Exclusive),
		}
	case f.Verb == "CREATE" && f.Object != "INDEX", f.Object == "VIEW":
		made := f.named(sqltext.Writes)
		read := onTables(f.WithBaseTables(f.named(sqltext.Reads)[len(made):]), lockmode.SharedRead)
		return slices.Concat(onTables(made, lockmode.Exclusive), read, f.newParentsLocks())
	case f.Verb == "DROP" && f.Object != "INDEX", f.Verb == "RENAME", f.Verb == "TRUNCATE":
		return append(onTables(slices.Sorted(slices.Values(f.named(sqltext.Reads))), lockmode.Exclusive), f.relativesLocks(f.named(sqltext.Reads), true)...)
	}
	altered := f.named(sqltext.Writes) // several, for OPTIMIZE and for EXCHANGE PARTITION
	return slices.Concat(onTables(altered, lockmode.Upgradable), onTables(altered, lockmode.Exclusive), f.relativesLocks(altered, f.Relinks), f.newParentsLocks())
}

func (f Footprint) parentsNamedBy() (parents []string) {
	for _, name := range f.References {
		// A parent is in its child's schema, unless it names another.
		parents = append(parents, f.asStored(name.In(cmp.Or(f.Tables[0].Schema, f.Schema))))
	}
	return parents
}

func (f Footprint) newParentsLocks() []MetadataLock {
	if !f.MySQL8 || len(f.Tables) == 0 {
		return nil
	}
	return onTables(f.parentsNamedBy(), lockmode.Exclusive)
}

// relativesLocks are those by which MySQL 8 keeps the other end of a foreign key still during DDL.
func (f Footprint) relativesLocks(tables []string, parentsToo bool) (locks []MetadataLock) {
	if !f.MySQL8 {
		return nil
	}
	for _, table := range tables {
		parents, children := f.relatives(table)
		if parentsToo {
			children = append(children, parents...)
		}
		locks = append(locks, onTables(children, lockmode.Exclusive)...)
	}
	return locks
}

func onTables(tables []string, mode lockmode.Metadata) []MetadataLock {
	locks := make([]MetadataLock, len(tables))
	for i, table := range tables {
		locks[i] = lockOn(lockmode.TableSpace, table, mode)
	}
	return locks
}

// onRoutines has each name as a function and as a procedure. The waiter's state says which it is.
func (f Footprint) onRoutines(mode lockmode.Metadata) (locks []MetadataLock) {
	for _, routine := range f.Routines {
		name := strings.ToLower(routine.In(f.Schema))
		locks = append(locks, lockOn(lockmode.FunctionSpace, name, mode), lockOn(lockmode.ProcedureSpace, name, mode))
	}
	return locks
}

// WithBaseTables follows each view in the list with the tables that it reads.
func (s Session) WithBaseTables(tables []string) []string {
	all := slices.Clone(tables)
	for i := 0; i < len(all); i++ {
		if query := s.Catalog.View(all[i]); query != "" {
			bases := Footprint{Session: s}.within(all[i], query).named(sqltext.Reads)
			all = slices.Insert(all, i+1, slices.DeleteFunc(bases, func(base string) bool { return slices.Contains(all, base) })...)
		}
	}
	return all
}

// relatives are the tables that a table's foreign keys point to, and those whose keys point to it.
func (f Footprint) relatives(table string) (parents, children []string) {
	for _, key := range f.Catalog.ForeignKeys(table) {
		switch key.Child {
		case key.Parent:
		case table:
			parents = append(parents, key.Parent)
		default:
			children = append(children, key.Child)
		}
	}
	return parents, children
}

// WritersInWay are the tables whose writers a DDL waits for, though no metadata lock shows that.
// Before MySQL 8, a write to a child locks rows of its parent, and only InnoDB knows of it.
func (f Footprint) WritersInWay() (tables []string) {
	for _, table := range f.named(sqltext.Shares) {
		if _, children := f.relatives(table); f.Kind == sqltext.DDL && !f.MySQL8 {
			tables = append(tables, children...)
		}
	}
	if f.MariaDB && f.Verb == "ALTER" {
		tables = append(tables, f.parentsNamedBy()...)
	}
	return tables
}
