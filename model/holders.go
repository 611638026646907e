package model

// Holders are the sessions that would make a DDL on some tables wait.
type Holders struct {
	// Tables are written as schema.table.
	Tables  []string
	Holders []Holder
	// Plan is set where the question was about the statements of a migration.
	Plan []Planned
	// Address is that of the server that was asked.
	Address string
	// Replicas are the addresses of those that were asked too.
	Replicas []string
	// Coverage is that of the Holders. Blind says why it is not whole.
	Coverage Coverage
	Blind    *Notice
	// Caveat says which rare holders this server cannot show at all.
	Caveat Reason
}

// Holder is a session with a lock in a DDL's way.
type Holder struct {
	Session Session
	// Hold is on one of the tables, on the other end of a foreign key, or on the whole server.
	Hold Hold
	// Certainty is that of its having the lock.
	Certainty Certainty
	// Age is how long its transaction, statement or explicit lock has lasted.
	Age Interval
	// Explicit is set for LOCK TABLES and its like, which no COMMIT ends.
	Explicit bool
	// Breaks is set on a dump that a DDL would not wait for, but would make fail.
	Breaks bool
	// Stops lists the statements that it is in the way of, by their places in the Plan.
	Stops []int
	// Replica is the address of its server, where that is not the one that was asked about.
	Replica string
}

// Planned is one statement of a migration.
type Planned struct {
	Line      int
	Statement SQL
	// Schema is the default one at that point, or "" if the migration does not say.
	Schema string
	// Unchecked says why its locks are not known. It has none of the statement's values in it.
	Unchecked Reason
	// SetsOff are the statements that run on its behalf, such as those of its triggers.
	SetsOff []Indirect
	// Effect is nil for a statement that does no long work on a table.
	Effect *Effect
}

// Algorithm is how a server changes a table. It is "" where that is not known.
type Algorithm string

// The algorithms.
const (
	Instant Algorithm = "instant"
	InPlace Algorithm = "inplace"
	Copy    Algorithm = "copy"
)

// Effect is what a statement does to others while it runs. What is not known is nil.
type Effect struct {
	Table                  string
	Algorithm              Algorithm
	Rebuilds, BlocksWrites *bool
	// Why says what makes it block writes, or why that is not known.
	Why Reason
	// Refused is set where it asks for less locking than the server can give.
	Refused bool
	Size    *TableSize
	Safer   Safer
	// ToolOptions are those that pt-online-schema-change needs for this table.
	ToolOptions []string
	// Accepted is set where the user allows blocking.
	Accepted bool
}

// TableSize is the server's estimate.
type TableSize struct{ Rows, Bytes int64 }

// IsSmall is true of a table that is copied in well under a second.
func (s *TableSize) IsSmall() bool { return s != nil && s.Rows < 20_000 && s.Bytes < 16<<20 }

// Safer is a form of a statement that blocks no writes.
type Safer int

// The forms.
const (
	AsItIs Safer = iota
	// SplitUp has a statement for each clause.
	SplitUp
	WithTool
	// LockNone makes the server refuse, where it would block.
	LockNone
	// AskLess leaves out the ALGORITHM or the LOCK that it asked for.
	AskLess
	InBatches
)

// Stops reports whether it is known to stop writes for long, with nobody's leave.
func (e *Effect) Stops() bool { return e.matters() && e.BlocksWrites != nil && *e.BlocksWrites }

// MayStop reports whether that is not known.
func (e *Effect) MayStop() bool { return e.matters() && e.BlocksWrites == nil }

func (e *Effect) matters() bool { return e != nil && !e.Accepted && !e.Size.IsSmall() }

// Indirect is a statement that another sets off, with its own default schema.
type Indirect struct {
	Statement SQL
	Schema    string
}

// SetOff adds to SetsOff.
func (p *Planned) SetOff(statement, schema string) {
	p.SetsOff = append(p.SetsOff, Indirect{SQL(statement), schema})
}
