package mysql

import (
	"context"

	"locktop/internal/link"
	"locktop/model"
)

// dialect is all that differs between the InnoDB servers.
type dialect struct {
	// place turns a record lock's id into space:page:heap, and a table lock's into "".
	place func(lockID string) string
	// blockers fills in whom the queues wait for, as far as is safe to ask.
	// It reports whether the server answered.
	blockers func(r *reading, ctx context.Context, q *queues) bool
	// grantedLocks lists metadata locks where performance_schema does not.
	grantedLocks func(r *reading, ctx context.Context) []claim
	// cheapTrx is set where innodb_trx does not work out every wait edge.
	cheapTrx bool
	// cheapLocks is set where one row of data_locks does not cost a scan of all.
	cheapLocks bool
	// listsReaders is set where the status text shows read-only transactions.
	listsReaders bool
	// noWait is set where NOWAIT and SKIP LOCKED exist.
	noWait bool
	// statementID is the history's column for the status text's query id.
	statementID string
	// ownPlan and textPlan go before a connection id and a statement.
	ownPlan, textPlan string
	// ownPlanHangs is set where ownPlan waits for as long as its connection does.
	ownPlanHangs bool
	// showHolders is how to make the server name the holders of metadata locks.
	showHolders   string
	killPrivilege string
	killCaveat    string
	xaPrivilege   string
}

func dialectOf(s *link.Server) dialect {
	switch {
	case s.Flavor == model.MariaDB:
		return mariaDB()
	case s.AtLeast(8):
		return mysql8(s)
	}
	return mysql57()
}
