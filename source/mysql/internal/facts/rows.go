package facts

import (
	"path"
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/lockmode"
	"locktop/model"
)

// PollText is how much of a statement a poll reads, and WholeText how much is read on demand.
const (
	PollText  = 1024
	WholeText = 64 << 10
)

// MetadataInstrument makes performance_schema list metadata locks.
const MetadataInstrument = "wait/lock/metadata/sql/mdl"

// LongHistoryConsumer makes it keep the last statements of all connections together.
const LongHistoryConsumer = "events_statements_history_long"

// Variable is a row of SHOW GLOBAL STATUS.
type Variable struct {
	Name  string
	Value int64
}

// Metric is a row of innodb_metrics, with the settings that can change while locktop runs.
type Metric struct {
	Name     string
	Count    int64
	Disabled bool

	MaxConnections    int
	StatusOutputLocks bool
}

// Instruments says which parts of performance_schema are collecting.
type Instruments struct {
	Metadata, History, LongHistory bool
	// LongHistorySize is how many statements that would keep.
	LongHistorySize int64
	// Plugin is set where MariaDB has metadata_lock_info.
	Plugin bool
}

// Thread is a row of performance_schema.threads or of the processlist.
type Thread struct {
	Connection string
	// Thread and Name are performance_schema's.
	Thread, Name                   string `json:",omitempty"`
	User, Host, DB, Command, State string `json:",omitempty"`
	Port                           int    `json:",omitempty"`
	Time                           model.Interval
	Statement                      string `json:",omitempty"`
	// Cut is set when there may be more of the statement than this.
	Cut bool `json:",omitempty"`
	// QueryID numbers the running statement, or else the last. Only MariaDB's processlist has it.
	QueryID string `json:",omitempty"`
	// A paste can know a thread only from another table, so that it is Unlisted, and even its connection Unnamed.
	Unlisted, Unnamed bool
	// RunsFree is set where a paste shows it in InnoDB, and waiting for no row.
	RunsFree bool
	// Wants is the family of a metadata lock that a paste lists it as waiting for, where its state is not there to say so.
	Wants lockmode.Namespace `json:",omitempty"`
	// Memory is the bytes that the connection has taken, on MariaDB.
	Memory int64 `json:",omitempty"`
}

// Program is what a client said of itself when it connected.
type Program struct {
	Name, PID, Library string
}

// Event is a statement, finished or running.
type Event struct {
	Thread string
	// ID and EndID number the thread's events that it spans. EndID is 0 while it runs.
	ID, EndID int64
	// Name is the instrument without its prefix: "begin", "lock_tables", "Execute".
	Name, SQL, Schema string
	Cut               bool `json:",omitempty"`
	// QueryID is the id by which InnoDB's status knows it, from 8.0.14.
	QueryID string `json:",omitempty"`
	Errno   int64  `json:",omitempty"`
	// Rows counts rows matched, changed or returned.
	Examined, Rows int64 `json:",omitempty"`
	Changed        int64 `json:",omitempty"`
	// StartedAgo and EndedAgo are in seconds. They mean nothing unless it was Timed.
	StartedAgo, EndedAgo float64
	Timed                bool
	// ReadAfter is how many seconds into the reading those ages were read.
	ReadAfter float64 `json:",omitempty"`
	// Recent is set when it began or ended after the reading had begun.
	Recent bool `json:",omitempty"`
	// Start is the server's own timer, in seconds, by which statements that were read at different moments compare.
	Start float64 `json:",omitempty"`
	// InTransaction is set where the server says that one was open before it.
	InTransaction bool `json:",omitempty"`
	// Nested is set on a step of a procedure, a function or a trigger.
	Nested bool `json:",omitempty"`
	// RoutineType and Routine name that program, as PROCEDURE and shop.sell.
	RoutineType, Routine string `json:",omitempty"`
	// LockWait is the seconds for which it has waited for rows, where the server has RowWaitsTimed.
	LockWait float64 `json:",omitempty"`
}

// ReaderID is the id of every MariaDB transaction that has written nothing.
const ReaderID = "0"

// Trx is a row of innodb_trx.
type Trx struct {
	ID, Connection, Statement, Isolation string
	Cut                                  bool `json:",omitempty"`
	// Started is in Unix seconds.
	Started         int64
	Age             model.Interval
	Locked, Changed int64
	RollingBack     bool `json:",omitempty"`
	// Request is the id of the lock that it waits for, if any.
	Request string `json:",omitempty"`
	Waited  model.Interval
	// AmbiguousTime is set when it began near a change of the clocks, so its times may be an hour out.
	AmbiguousTime bool `json:",omitempty"`
	// Uncounted is set where a paste lacks Locked and Changed.
	Uncounted bool
	// Doubt is set where a paste does not settle who is in the way of its request.
	Doubt model.Reason
	// Proof is set on the reading's own row, which shows that the table was filled for it.
	Proof bool `json:",omitempty"`
}

// Edge says that a request is blocked by one lock, granted or ahead in the queue.
type Edge struct {
	Request string
	// RequestTrx and RequestThread are known from MySQL 8.
	RequestTrx, RequestThread string `json:",omitempty"`
	Lock, Trx                 string
	// Thread and Event made the lock. For an uncommitted INSERT they are its first waiter's.
	Thread string `json:",omitempty"`
	Event  int64  `json:",omitempty"`
}

// Lock is a row of data_locks or innodb_locks.
type Lock struct {
	ID              string
	Index           innodb.Index
	Partition, Data string
	Mode            lockmode.InnoDB
}

// LockCount is a transaction's granted locks of one mode on one index. Index is empty for a table lock.
type LockCount struct {
	Table, Index string
	Mode         lockmode.InnoDB
	Count        int64
	// Thread made one of them.
	Thread string
}

// MetadataLock is a lock above InnoDB, granted or pending.
type MetadataLock struct {
	Namespace, Schema, Name string
	Mode                    lockmode.Metadata
	Granted                 bool
	// Owner is a thread in metadata_locks, and a connection in metadata_lock_info.
	Owner string
	// Doubt is set where a paste lacks a column that tells locks apart.
	Doubt model.Reason
	// Event is the owner's event that took it.
	Event int64
}

// TableHandle is a table that a thread has open.
type TableHandle struct {
	Thread, Table string
}

// OpenTable is a row of SHOW OPEN TABLES.
type OpenTable struct {
	Table string
	InUse int
}

// IndexColumn is a table's column or, with Index set, its place in that index, counted from 1.
type IndexColumn struct {
	innodb.Column
	Index string `json:",omitempty"`
	Place int    `json:",omitempty"`
	// Disabled is set on an invisible or ignored index, and Special on a full-text or spatial one.
	Unique, Disabled, Special bool `json:",omitempty"`
}

// ForeignKey joins two tables, each written as schema.table.
type ForeignKey struct {
	Name, Child, Parent string
	// OnDelete and OnUpdate are set when that change of a parent changes its children.
	OnDelete, OnUpdate bool `json:",omitempty"`
}

// ErrCannotConvert is how MySQL 9's innodb_trx and processlist fail while any
// connection's statement holds a four-byte character, such as an emoji.
const ErrCannotConvert = 3854

// Channel is a row of SHOW REPLICA STATUS.
type Channel struct {
	Name string
	// Lag is nil while the channel is stopped.
	Lag *float64
	// Errno is the applier's last error, or else the receiver's.
	Errno int64 `json:",omitempty"`
}

// Applier is a worker or a coordinator, and its channel.
type Applier struct {
	Thread, Channel string
}

// Grant is some privileges, and what they are on, such as *.* or shop.*.
type Grant struct {
	Privileges []string
	On         string
}

// Grants are all of an account's.
type Grants []Grant

// AllowKill reports whether the account may end the connections of others.
func (grants Grants) AllowKill() bool {
	return grants.Global("ALL PRIVILEGES", "SUPER", "CONNECTION_ADMIN", "CONNECTION ADMIN")
}

// Global reports whether the account has one of the privileges on everything.
func (grants Grants) Global(privileges ...string) bool {
	return slices.ContainsFunc(grants, func(g Grant) bool {
		return g.On == "*.*" && slices.ContainsFunc(g.Privileges, func(has string) bool { return slices.Contains(privileges, has) })
	})
}

// AllowOn reports whether the account has a privilege on a table. A partial revoke of anything in its schema leaves that in doubt.
func (grants Grants) AllowOn(schema, table, privilege string) bool {
	// A schema's name in a grant is a pattern for LIKE.
	asGlob := strings.NewReplacer(`\_`, "_", `\%`, "%", "_", "?", "%", "*")
	allowed := false
	for _, g := range grants {
		if strings.HasPrefix(g.Privileges[0], "REVOKE ") && strings.HasPrefix(g.On, schema+".") {
			return false
		}
		pattern, wholeSchema := strings.CutSuffix(g.On, ".*")
		inSchema, _ := path.Match(asGlob.Replace(pattern), schema) // a name that is no valid pattern matches nothing
		covers := wholeSchema && inSchema || g.On == schema+"."+table
		allowed = allowed || covers && (slices.Contains(g.Privileges, privilege) || slices.Contains(g.Privileges, "ALL PRIVILEGES"))
	}
	return allowed
}

// KillPrivilege is the one to grant for that.
func (s Server) KillPrivilege() string {
	switch {
	case s.Flavor == model.MariaDB:
		return "CONNECTION ADMIN ON *.*"
	case !s.DataLocks:
		return "SUPER ON *.*"
	}
	return "CONNECTION_ADMIN ON *.*"
}

// StoredCodeInstrument makes the history list the statements of stored programs.
const StoredCodeInstrument = "statement/sp/stmt"
