package resolve

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// innodb_trx is a cache, which refreshes only after 100 ms in which nobody read
// it, and drops its oldest rows when it is full. It says nothing of either.

// trustedTrx returns the table's rows if it is safe to read, and current.
func (r *resolver) trustedTrx() []facts.Trx {
	statusWillDo := r.Purpose == FollowTransaction || r.Purpose == Sample && r.server.DataLocks
	switch {
	case r.status != nil && statusWillDo:
		return nil
	case !r.trxSafe():
		r.Notice(model.SectionTransactions, reason.TrxWouldStall, model.Reason{})
		return nil
	}
	const proofAttempts = 4
	for attempt := 0; ; attempt++ {
		rows, ok := r.readTrx(attempt)
		switch {
		case !ok && r.status == nil && r.Facts.InnoDBTrx.Replies[strconv.Itoa(attempt)].Read:
			r.readStatus(0)
			return nil
		case !ok:
			return nil
		case r.isCurrent(rows, attempt):
			r.trxRead = true
			return rows
		case r.mustAsk():
			return nil
		}
		// A transaction may just have ended, so it takes a second look.
		again := attempt == 0 || r.Purpose.NeedsProof() && attempt+1 < proofAttempts
		if !again || r.status != nil && (!r.readStatus(2*attempt+1) || !r.trxSafe()) {
			r.Notice(model.SectionTransactions, reason.TrxStale,
				reason.SlowOtherMonitors)
			if r.status == nil {
				r.readStatus(0)
			}
			return nil
		}
	}
}

func (r *resolver) readTrx(attempt int) ([]facts.Trx, bool) {
	reply := ask(r, r.Facts.InnoDBTrx, strconv.Itoa(attempt))
	if reply.Err != nil && reply.Err.Number == facts.ErrCannotConvert {
		r.Notice(model.SectionTransactions, reason.TrxCannotConvert, model.Reason{})
	} else {
		r.Failed(reply.Err, model.SectionTransactions, model.Quote("innodb_trx"), needProcess)
	}
	return reply.Rows, reply.OK()
}

func (r *resolver) isCurrent(rows []facts.Trx, attempt int) bool {
	switch before := r.status; {
	case r.Purpose.NeedsProof():
		return slices.ContainsFunc(rows, func(row facts.Trx) bool { return row.Proof })
	case before == nil && r.fitsThreads(rows):
		return true
	case before == nil:
		r.readStatus(0)
		return false
	case attempt == 0:
		return r.fitsStatus(rows, before, before)
	default:
		return r.readStatus(2*attempt) && r.fitsStatus(rows, before, r.status)
	}
}

// fitsThreads is the weaker check, for when the status text would cost too much.
// It also fails when the rows' times need that text.
func (r *resolver) fitsThreads(rows []facts.Trx) bool {
	waiting := 0
	for _, row := range rows {
		if row.Request != "" {
			waiting++
		}
		if r.waitHasEnded(row) || row.AmbiguousTime && r.Purpose == Poll && !r.next.settings.outputLocks {
			return false
		}
	}
	stuck := r.count(func(s *session) bool { return s.mayWaitForRow() && s.Time.About() >= settledSeconds })
	return 2*waiting >= min(r.gauge(), stuck)
}

func (r *resolver) waitHasEnded(row facts.Trx) bool {
	s := r.sessions[row.Connection]
	return row.Waited.About() >= 3 && !row.AmbiguousTime && !r.fromRoster && s != nil && s.Idle && s.Role == model.Client
}

// fitsStatus reports whether the rows fit the status texts from around their time.
// What is younger than a second or two may rightly be in only one of them.
func (r *resolver) fitsStatus(rows []facts.Trx, before, after *innodb.Status) bool {
	waits := make(map[string]bool, len(rows))
	for _, row := range rows {
		waits[row.ID] = row.Request != ""
	}
	earlier, listed := map[string]*innodb.Transaction{}, map[string]bool{}
	for i, t := range before.Transactions {
		earlier[t.ID], listed[t.ID] = &before.Transactions[i], true
	}
	for _, t := range after.Transactions {
		listed[t.ID] = true
		was := earlier[t.ID]
		if was == nil || t.Connection == "" || t.Changed == 0 && t.Wants == nil || strings.HasPrefix(t.ID, "0x") {
			continue
		}
		waiting, inTable := waits[t.ID]
		stuck := was.Wants != nil && t.Wants != nil && was.QueryID == t.QueryID && was.Waited >= 2
		// A transaction gets its real id with its first write, so its age proves less than its wait.
		missing := was.Age >= 2 && was.Changed > 0 && !inTable
		if missing || stuck && !waiting {
			return false
		}
	}
	return !slices.ContainsFunc(rows, func(row facts.Trx) bool {
		// The text lists every transaction that has a real id.
		ended := !before.Truncated && model.IsOwnID(row.ID) && row.Age.About() >= 2 && !listed[row.ID]
		return ended || r.waitHasEnded(row)
	})
}
