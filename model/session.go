package model

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/tools"
)

// Role says what stands behind a session.
type Role string

// The roles. Only a Client can be killed.
const (
	Client Role = ""
	// System is a server, replication or provider thread.
	System Role = "system"
	// Detached is a transaction with no connection. Its ID is "trx:<id>".
	Detached Role = "detached"
	// Job is a TiDB DDL job. Its ID is "job:<id>".
	Job Role = "job"
	// Unnamed is a connection whose id a paste does not have. Its ID is "trx:<id>" or "thread:<id>".
	Unnamed Role = "unnamed"
)

// Progress is the share of its rows that a DDL has done, and the seconds that the rest would take at that rate.
type Progress struct {
	Done float64 `json:"done"`
	Left float64 `json:"left"`
}

// Session is a connection, or something else that can hold or want a lock.
type Session struct {
	ID   string `json:"id"`
	Role Role   `json:"role,omitempty"`
	User string `json:"user,omitempty"`
	Host string `json:"host,omitempty"`
	// Port is the client's own, where it came over TCP and that was read.
	Port int    `json:"port,omitempty"`
	DB   string `json:"db,omitempty"`
	// Program, PID and Library are what the client said of itself, where the server keeps that.
	Library string `json:"library,omitempty"`
	Program string `json:"program,omitempty"`
	PID     string `json:"pid,omitempty"`
	// Tool is the name of the backup or migration tool that its statements show it to be.
	Tool string `json:"tool,omitempty"`
	// Node is the TiDB server that owns the connection.
	Node  string `json:"node,omitempty"`
	Idle  bool   `json:"idle,omitempty"`
	State string `json:"state,omitempty"`
	// GoesOn is set where something shows that it waits for no lock. Its absence from a list of waits may not.
	GoesOn bool `json:"goes_on,omitempty"`
	// Autocommit is set when its running statement is known to be a transaction by itself.
	Autocommit bool `json:"autocommit,omitempty"`
	// Applier is set on a thread that applies another server's changes, from Channel.
	Applier Applier `json:"applier,omitempty"`
	Channel string  `json:"channel,omitempty"`
	// Awaits is set while its commit waits for other servers.
	Awaits Awaited `json:"awaits,omitempty"`
	// Time is how long it has been idle, or running its statement.
	Time      Interval `json:"seconds,omitzero"`
	Statement SQL      `json:"statement,omitempty"`
	// Cut is set when the server has shown only the start of the statement.
	Cut bool `json:"cut,omitempty"`
	// Commits is set once its commit has taken a second.
	Commits bool `json:"commits,omitempty"`
	// KillRefusal says why this account's kill of it would be refused, or may be.
	KillRefusal Reason `json:"kill_refusal,omitzero"`
	// Progress is that of a running DDL which others wait for, where the server tells it.
	Progress *Progress `json:"progress,omitempty"`
	// Whole is all of a cut statement, where that was read.
	Whole SQL `json:"whole,omitempty"`
	// StatementID is the server's number for the running statement, or else the last, where that was read.
	StatementID string `json:"statement_id,omitempty"`
	// Earlier holds the statements of the open transaction before the running one, oldest first.
	Earlier []Statement `json:"earlier,omitempty"`
	// Unseen is set when it may have run others since the last of those.
	Unseen bool         `json:"unseen,omitempty"`
	Trx    *Transaction `json:"trx,omitempty"`
	// Holds says how it took the locks that others wait for.
	Holds []Hold `json:"holds,omitempty"`
	// Access is set when one of its statements may have had to scan.
	Access *Access `json:"access,omitempty"`
	// Written is set on a holder that stands still, and has changed rows.
	Written *Written `json:"written,omitempty"`
}

// Written is the tables that a transaction has changed.
type Written struct {
	Tables    []string  `json:"tables"`
	Certainty Certainty `json:"certainty"`
}

// Account is user@host, as far as it is known. For an applier it says which.
func (s *Session) Account() string {
	if s.Applier != "" {
		return strings.TrimSpace(string(s.Applier) + " " + s.Channel)
	}
	if s.Host == "" {
		return s.User
	}
	return s.User + "@" + s.Host
}

// Latest is the running statement, or else the client's last one, where that is known.
func (s *Session) Latest() SQL { return s.LatestStatement().SQL }

// LatestStatement is Latest, with whether it is cut.
func (s *Session) LatestStatement() Statement {
	switch {
	case s.Whole != "":
		return Statement{SQL: SQL(string(s.Whole))}
	case s.Statement != "" || s.Unseen:
		return Statement{SQL: s.Statement, Cut: s.Cut}
	}
	for _, st := range slices.Backward(s.Earlier) {
		if st.Depth == 0 {
			return st
		}
	}
	return Statement{}
}

// Running is its running statement, which is empty while it is idle.
func (s *Session) Running() *sqltext.Statement {
	if s.Whole != "" {
		return sqltext.Parse(s.Whole, false)
	}
	return sqltext.Parse(s.Statement, s.Cut)
}

// RunsAs is the backup or migration tool that it seems to be, if any.
func (s *Session) RunsAs() tools.Tool {
	statements := []*sqltext.Statement{s.Running()}
	for _, st := range s.Earlier {
		statements = append(statements, st.Parsed())
	}
	return tools.Of(cmp.Or(s.Tool, s.Program), statements...)
}

// Statement is a finished statement and the rows it touched.
type Statement struct {
	SQL      SQL   `json:"sql"`
	Cut      bool  `json:"cut,omitempty"`
	Examined int64 `json:"examined,omitempty"`
	// Rows counts rows matched, changed or returned.
	Rows int64 `json:"rows,omitempty"`
	// Error is the server's number for why it failed, or 0.
	Error int64 `json:"error,omitempty"`
	// Ago is how long before the reading it began, or 0 where that is not known. Seconds is how long it ran, or 0 likewise.
	Ago     float64 `json:"ago,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	// AfterGap is set when the statements just before it were not seen.
	AfterGap bool `json:"after_gap,omitempty"`
	// Depth counts the stored programs in which it ran.
	Depth int `json:"depth,omitempty"`
}

// Parsed is its text, understood.
func (st Statement) Parsed() *sqltext.Statement { return sqltext.Parse(st.SQL, st.Cut) }

// Transaction is an open transaction.
type Transaction struct {
	ID string `json:"id"`
	// Started is in Unix seconds, or 0. It tells apart one connection's
	// read-only transactions, which all share an ID.
	Started   int64    `json:"started,omitempty"`
	Age       Interval `json:"age_seconds,omitzero"`
	Isolation string   `json:"isolation,omitempty"`
	// Locked is nil on TiDB, which does not count row locks. Elsewhere nil means
	// that neither it nor Changed could be read.
	Locked *int64 `json:"locked,omitempty"`
	// Changed counts rows, or on TiDB the keys in the write buffer.
	Changed     int64 `json:"changed,omitempty"`
	Prepared    bool  `json:"prepared,omitempty"`
	RollingBack bool  `json:"rolling_back,omitempty"`
	// UndoSeconds estimates the rest of a rollback from its pace so far. It is 0 until that is known.
	UndoSeconds float64 `json:"undo_seconds,omitempty"`
}

// RowsLocked is Locked, or 0 where that is not known.
func (t *Transaction) RowsLocked() int64 {
	if t == nil || t.Locked == nil {
		return 0
	}
	return *t.Locked
}

// RowsChanged is Changed, or 0 where there is no transaction.
func (t *Transaction) RowsChanged() int64 {
	if t == nil {
		return 0
	}
	return t.Changed
}

// LargeRows is how many changes make a rollback slow.
const LargeRows = 10_000

// ReadsCommitted is true below REPEATABLE READ, where few gaps are locked.
func (t *Transaction) ReadsCommitted() bool {
	return t != nil && strings.HasPrefix(t.Isolation, "READ ")
}

// IsSerializable is true where even a plain SELECT locks.
func (t *Transaction) IsSerializable() bool { return t != nil && t.Isolation == "SERIALIZABLE" }

// RollsBack reports whether the server is undoing its transaction, which keeps its locks until that ends.
func (s *Session) RollsBack() bool { return s.Trx != nil && s.Trx.RollingBack }

// IdleFor is how long it has surely run nothing. Without its statement's number, its Time may count from the start of one that waited.
func (s *Session) IdleFor() Interval {
	if !s.Idle || s.StatementID == "" {
		return Interval{}
	}
	return s.Time
}

// SessionOfTrx is the ID of a session that is known only by its transaction.
func SessionOfTrx(trx string) string { return trxPrefix + trx }

// NamesTrx reports whether a session's ID is of that form.
func NamesTrx(id string) bool { return strings.HasPrefix(id, trxPrefix) }

const trxPrefix = "trx:"

// IsOwnID is false of the id of an InnoDB transaction that has only read, which its connection's next one gets too.
// MariaDB gives those 0, and MySQL an address above 2^48. TiDB's ids are timestamps, which are far greater.
func IsOwnID(trx string) bool {
	id, _ := strconv.ParseUint(trx, 10, 64)
	return trx != "" && trx != "0" && (id < 1<<48 || id >= 1<<50)
}
