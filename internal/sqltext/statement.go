package sqltext

import (
	"slices"
	"strings"
)

// Statement is what one piece of SQL says about its locks. It is shared, and must not be changed.
type Statement struct {
	Text string
	// Cut is set when the reader did not get all of the text.
	Cut bool
	// Understood means that the other fields tell all that it does. Without it they are only what could be made out.
	Understood bool
	// Shape is one line that is the same for statements that differ only in values, comments, spacing or the length of a list.
	Shape string
	// Tags say where in the application it comes from.
	Tags Tags

	Kind Kind
	// Verb is the keyword that says what it does, in upper case: UPDATE for WITH … UPDATE.
	Verb string
	// Tables has the target first. Those behind views, triggers and foreign keys are not seen.
	Tables []Table
	// Routines may be stored programs: the one that a DDL or a CALL names, and each call that is no known built-in.
	Routines []Name

	// Filtered is set when its WHERE does more than fix columns.
	Filtered bool
	// Tests has each column that its WHERE mentions.
	Tests []Test
	// Assigned are the columns that an UPDATE or an upsert sets, and Raised those to which it only adds a number.
	Assigned, Raised []string
	// Sets has the value that each of the Assigned gets, in their order.
	Sets []Value
	// Ignores is set for INSERT IGNORE.
	Ignores bool
	// SetsInsertID is set when it gives LAST_INSERT_ID a value, as a table of ids is read.
	SetsInsertID bool
	// Overwrites is set when an UPDATE sets them all to plain values, as an ORM does that saves an object.
	Overwrites bool
	// OrderBy has the columns by which it sorts, and Descending those that it sorts from the top.
	OrderBy, Descending []string
	Limited             bool
	// LocksSome is set when its locking clause says OF which tables.
	LocksSome bool
	// Aggregates is set when it sums up the rows that it reads, and Steered when a hint chooses its index.
	Aggregates, Steered bool
	NoWait, SkipLocked  bool
	// Upsert is set for INSERT … ON DUPLICATE KEY UPDATE, and Copies for an INSERT or a CREATE from a SELECT.
	Upsert, Copies bool
	// LooksUp has the columns by which such an INSERT looks for a row of its own table, if it gives each one value and tests nothing else.
	LooksUp []string
	// AsOf is set for TiDB's read of the past.
	AsOf bool

	// GetsLock is set when it calls GET_LOCK, and LockName where it does so with a literal.
	GetsLock bool
	LockName string
	// Autocommit is what a SET does to that variable.
	Autocommit Switch
	// ChecksKeys and Strict are what it does to foreign_key_checks and to sql_mode. A value that is not known counts as the one that copies more tables.
	ChecksKeys, Strict Switch
	// CopiesTables is what it does to old_alter_table, or to MariaDB's alter_algorithm.
	CopiesTables Switch
	// SetsGlobal is set on a SET that changes the server or an account, and not only its session.
	SetsGlobal bool
	// Commits is set when it ends the transaction without saying so, as a DDL does.
	Commits bool
	// Savepoint is the one that a SAVEPOINT makes, a RELEASE ends or a ROLLBACK returns to, in lower case.
	Savepoint string
	// SetsIsolation is the level that a SET chooses, as in READ COMMITTED. With Once, only the next transaction has it.
	SetsIsolation string
	Once          bool

	// Object is what a DDL is about, such as TABLE or INDEX. Database is the name, where that is a database.
	Object, Database string
	// Makes are the tables and views that a DDL creates or renames another to, and References the parents of its foreign keys.
	Makes, References []Name
	// IfExists is set when a DDL allows for its object being there or not.
	IfExists bool
	// OrReplace is set when a CREATE first drops what is there.
	OrReplace bool
	// Relinks is set for an ALTER that renames its table or changes a foreign key.
	Relinks bool
	// Uses is the schema that a USE chooses.
	Uses string
	// Kills is the connection that a KILL names, and KillsQuery is set where it ends only the statement.
	Kills      string
	KillsQuery bool
	// Stage is that of MariaDB's BACKUP STAGE.
	Stage string
}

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
	Begin
	// Commit is also each step that settles an XA transaction. Rollback is not one to a savepoint.
	Commit
	Rollback
	LockTables
	// Flush is FLUSH TABLES with no lock, and FlushAndLock names tables WITH READ LOCK or FOR EXPORT.
	Flush
	FlushAndLock
	GlobalReadLock
	// SetReadOnly holds the global read lock while it runs.
	SetReadOnly
	// BackupLock is LOCK INSTANCE FOR BACKUP, or Percona's of TABLES or BINLOG. Object says which.
	BackupLock
	BackupStage
)

// LocksRows reports whether such a statement writes or is a locking read.
func (k Kind) LocksRows() bool { return k == Write || k == SharedRead || k == ExclusiveRead }

// KeepsLocks is true of a statement whose purpose is to hold a lock until it is told to unlock.
func (k Kind) KeepsLocks() bool {
	return k == LockTables || k == FlushAndLock || k == GlobalReadLock || k == BackupLock || k == BackupStage
}

// Switch is what a statement does to a setting.
type Switch int

// The switches.
const (
	Untouched Switch = iota
	On
	Off
)

// Name is that of a table or a stored program. Schema is empty where the statement leaves it out.
type Name struct{ Schema, Name string }

// In writes it as schema.name, for a session with a default schema.
func (n Name) In(schema string) string {
	if n.Schema != "" {
		schema = n.Schema
	}
	if schema == "" {
		return n.Name
	}
	return schema + "." + n.Name
}

// Table is one mention of a table.
type Table struct {
	Name
	Alias string
	Use   Use
	// Clause numbers the locking clause that covers it, from 1. A subquery's is another than that of the query around it.
	Clause int
	// Fixed are the columns by which the statement picks its rows, or those that it inserts.
	Fixed []Column
}

// Use is the most that a statement does to a table's rows.
type Use int

// The uses.
const (
	// Reads takes no row lock, except at SERIALIZABLE.
	Reads Use = iota
	Shares
	Locks
	Writes
)

// Column is one that must have one of some values. An INSERT that lists no columns has one with no name, and all its values.
type Column struct {
	Name   string
	Values []Value
}

// Value is a literal, without its quotes and escapes.
type Value struct {
	Type ValueType
	Text string
}

// ValueType says how a value was written.
type ValueType int

// The types.
const (
	// Unknown is a placeholder, an expression, or a literal in a form that is not decoded.
	Unknown ValueType = iota
	Number
	String
	Null
)

// Inserts reports whether the statement adds rows.
func (st *Statement) Inserts() bool {
	return st.Verb == "INSERT" || st.Verb == "REPLACE" || st.Verb == "LOAD"
}

// InsertsIfAbsent is true of an INSERT that first looks in its own table, to see that some row is not there.
func (st *Statement) InsertsIfAbsent() bool {
	isTarget := func(table Table) bool { return table.Name.Name == st.Tables[0].Name.Name }
	return st.Copies && len(st.Tables) > 1 && slices.ContainsFunc(st.Tables[1:], isTarget) &&
		(st.Aggregates || strings.Contains(strings.ToUpper(st.Shape), "NOT EXISTS") || strings.Contains(strings.ToUpper(st.Shape), " IS NULL"))
}

// TableNames lists each table once, as schema.table, that gets at least so much use.
func (st *Statement) TableNames(schema string, least Use) (names []string) {
	listed := make(map[string]bool, len(st.Tables))
	for _, table := range st.Tables {
		name := table.In(schema)
		if table.Use >= least && !listed[name] {
			listed[name] = true
			names = append(names, name)
		}
	}
	return names
}

// Names reports whether the statement mentions a table.
func (st *Statement) Names(schema, table string) bool {
	return slices.ContainsFunc(st.Tables, func(t Table) bool { return SameTable(t.In(schema), table) })
}

// Targets reports whether a table is the first that the statement mentions.
func (st *Statement) Targets(schema, table string) bool {
	return len(st.Tables) > 0 && SameTable(st.Tables[0].In(schema), table)
}

// SameTable compares two names that may differ in case or lack a schema.
func SameTable(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	cut := len(a) - len(b)
	return b != "" && strings.EqualFold(a[cut:], b) && (cut == 0 || a[cut-1] == '.' && !strings.Contains(b, "."))
}

// Gist shortens a statement to what says how it locks: "SELECT … FOR UPDATE", "UPDATE orders".
func (st *Statement) Gist() string {
	switch {
	case st.Kind == ExclusiveRead:
		return "SELECT … FOR UPDATE"
	case st.Kind == SharedRead:
		return "SELECT … FOR SHARE"
	case st.GetsLock:
		return "GET_LOCK"
	case len(st.Tables) > 0 && st.Kind != LockTables:
		return st.Verb + " " + st.Tables[0].In("")
	case st.Cut && st.Verb != "":
		return st.Verb + " …"
	}
	return st.Text
}

// Tested lists, once each, the columns that the WHERE tests in one of the forms.
func (st *Statement) Tested(forms ...Form) (columns []string) {
	for _, test := range st.Tests {
		if slices.Contains(forms, test.Form) && !ContainsFold(columns, test.Column) {
			columns = append(columns, test.Column)
		}
	}
	return columns
}
