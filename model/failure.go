package model

import (
	"time"

	"locktop/internal/sqltext"
)

// Failure is an error that an application got from a lock.
type Failure struct {
	Code int
	// At is zero, and Statement empty, where its log does not have them.
	At        time.Time
	Statement SQL
}

// The server's numbers for those errors. Refusal is NOWAIT's.
const (
	Timeout    = 1205
	Deadlocked = 1213
	Refusal    = 3572
)

// Parsed is its statement.
func (f Failure) Parsed() *sqltext.Statement { return sqltext.Parse(f.Statement, false) }
