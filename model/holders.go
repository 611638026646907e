package model

// Holders are the sessions that would make a DDL on some tables wait.
type Holders struct {
	// Tables are written as schema.table.
	Tables  []string
	Holders []Holder
	// Plan is set where the question was about the statements of a migration.
	Plan []Planned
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
}

// Indirect is a statement that another sets off, with its own default schema.
type Indirect struct {
	Statement SQL
	Schema    string
}

// SetOff adds to SetsOff.
func (p *Planned) SetOff(statement, schema string) {
	p.SetsOff = append(p.SetsOff, Indirect{SQL(statement), schema})
}
