package model

import (
	"fmt"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
)

const (
	largeRows = 10_000
	// A scan locks at least scanRows, and scanRatio times as many as it uses.
	// An indexed UPDATE locks two or three records a row.
	scanRows  = 100
	scanRatio = 10
)

// heldByTransaction reports whether COMMIT would release the lock in the way.
func heldByTransaction(w *Wait) bool {
	// InnoDB's own table locks are wanted by DDL, and stopped by any transaction that has used the table.
	innoDBTable := w.Lock.Kind == KindTable && (w.Lock.innoDB().Exclusive() || w.Lock.shared())
	return w.Lock.Kind == KindRow || innoDBTable || w.Lock.Kind == KindMetadata && !w.Queued && !heldByLockTables(w)
}

// blocksByTransaction is false for a guess that nothing shows to be in a transaction.
func (s suspect) blocksByTransaction() bool {
	return s.first(func(w *Wait) bool {
		return heldByTransaction(w) && (s.Trx != nil || !w.Inferred() || len(s.Earlier) > 0)
	}) != nil
}

func rollingBack(s suspect) *Finding {
	if s.Trx == nil || !s.Trx.RollingBack {
		return nil
	}
	return &Finding{
		Summary: s.who + "rolling back, with " + s.Trx.undoWords(),
		Now:     "Wait: the locks go when the rollback ends. Neither a second kill nor a restart makes it shorter.",
		ForGood: "Change rows in batches of a few thousand, and commit each.",
	}
}

func idleTransaction(s suspect) *Finding {
	if !s.Idle || s.Seconds < 1 || !s.blocksByTransaction() || flushedTableLock(s) != nil || isDump(s.Session) {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%sidle for %s in an open transaction", s.who, words.Span(s.Seconds)),
		Now:     s.end("commit or roll back"),
		ForGood: "Commit on every code path, and move remote calls and user input out of the transaction." +
			s.onTiDB(" From 7.6, tidb_idle_transaction_timeout ends such a transaction by itself."),
	}
}

func (s suspect) onTiDB(advice string) string {
	if s.graph.Snapshot.Server.Flavor != TiDB {
		return ""
	}
	return advice
}

func longTransaction(s suspect) *Finding {
	if s.Trx == nil || s.Trx.Age <= s.limits.Transaction.Seconds() || s.first(heldByTransaction) == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%shas had a transaction open for %s", s.who, words.Span(s.Trx.Age)),
		Now:     s.end("commit"),
		ForGood: "Split the work into batches that each commit." + s.onTiDB(" A lower performance.max-txn-ttl lets others clear its locks sooner."),
	}
}

func largeTransaction(s suspect) *Finding {
	if s.Trx == nil || s.Trx.Changed < largeRows || len(s.waits) == 0 {
		return nil
	}
	f := &Finding{
		Summary: fmt.Sprintf("%shas changed %s in one transaction", s.who, words.Count(s.Trx.Changed, "row")),
		Now:     "Let it commit if you can: a kill must roll back every row first, which can take longer than the work did, and the locks stay until then.",
		ForGood: "Change rows in batches of a few thousand, and commit each.",
	}
	if s.graph.Snapshot.Server.Flavor == TiDB {
		f.Summary = fmt.Sprintf("%shas locked or written %s in one transaction", s.who, words.Count(s.Trx.Changed, "key"))
		f.Now = "Let it commit if you can: a kill rolls back all of that work."
	}
	return f
}

func lockingScan(s suspect) *Finding {
	evidence := scanEvidence(s.Session)
	if evidence == "" || jobQueue(s) != nil || insertSelect(s) != nil || len(s.waits) > 0 && s.first(func(w *Wait) bool { return w.Lock.Kind == KindRow }) == nil {
		return nil
	}
	return &Finding{
		Summary: s.who + evidence + ": probably a scan with no usable index",
		Now:     s.end("commit"),
		ForGood: "Add an index for the WHERE clause. If there is one, EXPLAIN shows whether an implicit conversion defeats it.",
	}
}

// LockingScan reports whether the statement locked far more rows than it used.
// An aggregate uses all that it examines.
func (st Statement) LockingScan() bool {
	return st.Examined >= scanRows && st.Examined > scanRatio*st.Rows && st.parsed().Kind.LocksRows() && !st.parsed().Aggregates
}

func scanEvidence(s *Session) string {
	if s.Trx == nil {
		return ""
	}
	used := s.Trx.Changed
	for _, st := range s.Earlier {
		if !st.parsed().Kind.LocksRows() {
			continue
		}
		if st.LockingScan() {
			return fmt.Sprintf("examined %s to use %d", words.Count(st.Examined, "row"), st.Rows)
		}
		if st.parsed().Kind != sqltext.Write {
			used += st.Examined
		}
	}
	// Without a statement to blame, the locks may be a SELECT's that returned them all.
	verb := s.running().Verb
	writing := verb == "UPDATE" || verb == "DELETE" || (len(s.Earlier) == 0 || s.Unseen) && s.Trx.Changed > 0
	if locked := s.Trx.RowsLocked(); writing && locked >= scanRows && locked > scanRatio*used {
		return fmt.Sprintf("locked %s to change %d", words.Count(locked, "row"), s.Trx.Changed)
	}
	return ""
}

func preparedXA(s suspect) *Finding {
	if s.Trx == nil || !s.Trx.Prepared || s.Role == System || s.Statement != "" {
		return nil
	}
	xids := s.graph.Snapshot.Prepared
	now := "Find its id with XA RECOVER, then run XA COMMIT or XA ROLLBACK with that id."
	if len(xids) > 0 {
		var choices []string
		for _, xid := range xids {
			choices = append(choices, fmt.Sprintf("XA COMMIT %s; or XA ROLLBACK %s;", xid, xid))
		}
		now = strings.Join(choices, " / ") + " (as its transaction manager decided)"
	}
	if len(xids) > 1 {
		now = "The server does not say which prepared transaction this is: " + now
	}
	whose := "with no connection to kill"
	if s.Role == Client {
		whose, now = "which would outlive a kill", "On its connection, or once that has gone: "+now
	}
	return &Finding{
		Summary: fmt.Sprintf("%sa prepared XA transaction, open for %s, %s", s.who, words.Span(s.Trx.Age), whose),
		Now:     now,
		ForGood: "Make the transaction manager recover its prepared branches after a crash.",
	}
}
