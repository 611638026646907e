package model

// Holders are the sessions that would make a DDL on some tables wait.
type Holders struct {
	// Tables are written as schema.table.
	Tables  []string
	Holders []Holder
	// Blind is set when the server could not be seen well enough for an empty list to prove anything.
	Blind *Notice
	// Caveat says which rare holders this server cannot show at all.
	Caveat string
}

// Holder is a session with a lock in a DDL's way.
type Holder struct {
	Session Session
	// Hold is on one of the tables, on the other end of a foreign key, or on the whole server.
	Hold Hold
	// Evidence is set when the lock is inferred.
	Evidence string
	// Seconds is how long its transaction, statement or explicit lock has lasted.
	Seconds float64
	// Explicit is set for LOCK TABLES and its like, which no COMMIT ends.
	Explicit bool
}
