package sqltext

// Kind sorts statements by the locks that they take.
type Kind int

// The kinds.
const (
	Other Kind = iota
	Read
	// SharedRead is SELECT ... FOR SHARE, and ExclusiveRead is SELECT ... FOR UPDATE.
	SharedRead
	ExclusiveRead
	Write
	DDL
	Commit
	LockTables
	// Flush is FLUSH TABLES with no lock, and FlushAndLock names tables WITH READ LOCK or FOR EXPORT.
	Flush
	FlushAndLock
	GlobalReadLock
	// SetReadOnly holds the global read lock while it runs.
	SetReadOnly
	// BackupLock is LOCK INSTANCE FOR BACKUP, or Percona's LOCK TABLES FOR BACKUP.
	BackupLock
	BackupStage
)

// KindOf tells a statement's kind from its keywords.
func KindOf(sql string) Kind {
	switch {
	case IsWrite(sql):
		return Write
	case IsDDL(sql):
		return DDL
	}
	tokens := code(sql)
	has := func(keywords ...string) bool { return find(tokens, keywords...) >= 0 }
	switch verb := Verb(sql); {
	case verb == "COMMIT", verb == "XA" && (has("COMMIT") || has("PREPARE") || has("ROLLBACK")):
		return Commit
	case verb == "LOCK" && has("FOR", "BACKUP"):
		return BackupLock
	case verb == "LOCK":
		return LockTables
	case verb == "BACKUP":
		return BackupStage
	case verb == "FLUSH" && (has("TABLES", "WITH") || has("TABLE", "WITH")):
		return GlobalReadLock
	case verb == "FLUSH" && (has("READ", "LOCK") || has("FOR", "EXPORT")):
		return FlushAndLock
	case verb == "FLUSH":
		return Flush
	case verb == "SET" && has("GLOBAL") && (has("READ_ONLY") || has("SUPER_READ_ONLY")):
		return SetReadOnly
	case has("FOR", "UPDATE"):
		return ExclusiveRead
	case has("FOR", "SHARE"), has("SHARE", "MODE"):
		return SharedRead
	case verb == "SELECT", verb == "WITH", verb == "DO":
		return Read
	}
	return Other
}

// LocksRows reports whether such a statement writes or is a locking read.
func (k Kind) LocksRows() bool { return k == Write || k == SharedRead || k == ExclusiveRead }

// Gist shortens a statement to what says how it locks: "SELECT … FOR UPDATE", "UPDATE orders".
func Gist(sql string) string {
	switch kind, tables := KindOf(sql), Tables(sql, ""); {
	case kind == ExclusiveRead:
		return "SELECT … FOR UPDATE"
	case kind == SharedRead:
		return "SELECT … FOR SHARE"
	case Has(sql, "GET_LOCK"):
		return "GET_LOCK"
	case len(tables) > 0 && kind != LockTables:
		return Verb(sql) + " " + tables[0]
	}
	return sql
}
