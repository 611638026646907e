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

// The server's numbers for those errors. Refusal is NOWAIT's, Changed is from MariaDB's snapshot isolation, and Conflict is TiDB's.
// Cancelled is what a driver gets when it gives up by a KILL QUERY.
const (
	Timeout    = 1205
	Deadlocked = 1213
	Refusal    = 3572
	Changed    = 1020
	Conflict   = 9007
	Cancelled  = 1317
)

// Parsed is its statement.
func (f Failure) Parsed() *sqltext.Statement { return sqltext.Parse(f.Statement, false) }
