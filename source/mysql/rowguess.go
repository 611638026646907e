package mysql

import (
	"context"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

const seenEarlier = "an earlier reading showed that this transaction holds the lock, and it is still open"

// inferHolders finds the likely holders for one queue's waiters, where the
// server could not be asked.
func (r *reading) inferHolders(ctx context.Context, q *queues, waiters []*session) {
	if len(waiters) == 0 {
		return
	}
	holders, evidence := r.likelyHolders(ctx, q, waiters[0])
	for _, s := range waiters {
		s.wait = blockedBy(model.Wait{}, holders, s)
		if len(s.wait.Blockers) > 0 {
			s.wait.Evidence = evidence
		}
	}
}

// writerOf is the open transaction that has changed the wanted row, or nil.
func (r *reading) writerOf(want *request) *session {
	if want.printed == nil || want.printed.WantsGap() {
		return nil
	}
	return r.byTrx[want.printed.LastWriter()]
}

func (r *reading) likelyHolders(ctx context.Context, q *queues, head *session) ([]*session, string) {
	want := head.request
	outside := func(s *session) bool { return s != nil && !s.waitsAt(want.spot) }
	if s := r.writerOf(want); outside(s) {
		return []*session{s}, "the locked row carries the id of this transaction, which has changed it and is still open"
	}
	var remembered []*session
	for _, trx := range r.memory.holders[want.spot] {
		if s := r.byTrx[trx]; outside(s) && trx != readerID {
			remembered = append(remembered, s)
		}
	}
	if len(remembered) > 0 {
		return remembered, seenEarlier
	}
	r.readLockers(ctx)
	elsewhere := map[*session]int64{}
	for spot, other := range q.bySpot {
		if spot != want.spot {
			elsewhere[r.writerOf(other)]++
		}
	}
	return r.narrow(ctx, want.lock.Object, r.where(func(s *session) bool {
		if s.Trx == nil && !r.trxRead { // the status text leaves out one that has only read
			return s.past.lockedRowsOf(want.lock.Object)
		}
		holds := s.grantedLocks() > elsewhere[s] || want.lock.Kind == model.KindTable && s.Trx != nil
		return outside(s) && holds && s.age()+1 >= want.seconds
	}), "holds row locks, and began before the oldest wait")
}

// narrow keeps the candidates whose statements name the table, and those whose
// statements are not all known, unless they work in another schema. When that
// leaves none, it keeps more.
func (r *reading) narrow(ctx context.Context, table string, candidates []*session, evidence string) ([]*session, string) {
	slices.SortFunc(candidates, rootsFirst)
	r.readHistory(ctx, candidates)
	var naming, unknown, elsewhere []*session
	holdsRows := map[string]bool{}
	for _, s := range r.sessions {
		if s.wait != nil && !s.wait.Inferred() && s.wait.Lock.Object == table {
			for _, id := range s.wait.Blockers {
				holdsRows[id] = true
			}
		}
	}
	for _, s := range candidates {
		switch {
		case s.names(table), holdsRows[s.ID]:
			naming = append(naming, s)
		case s.pastKnown():
		case s.DB == "" || strings.HasPrefix(table, s.DB+"."):
			unknown = append(unknown, s)
		default:
			elsewhere = append(elsewhere, s)
		}
	}
	switch {
	case len(naming) > 0 && len(unknown) == 0:
		return naming, "it has used " + table + ", " + evidence
	case len(naming)+len(unknown) > 0:
		candidates = slices.Concat(naming, unknown)
	case len(elsewhere) > 0:
		candidates = elsewhere
	}
	return candidates, "it " + evidence
}

// findReaders works out which of MariaDB's read-only transactions are meant by
// so many edges to the id that they all share.
func (r *reading) findReaders(ctx context.Context, waiter *session, edges int) (holding, ahead []*session, evidence string) {
	for _, s := range r.where(func(s *session) bool { return s.Trx != nil && s.Trx.ID == readerID && s != waiter }) {
		// MariaDB prints waits in microseconds, which puts the queue in order.
		if s.waitsAt(waiter.request.spot) && s.request.seconds > waiter.request.seconds {
			ahead = append(ahead, s)
		}
		if s.grantedLocks() > 0 {
			holding = append(holding, s)
		}
	}
	switch {
	case edges <= len(ahead):
		return nil, ahead, ""
	case len(holding) <= edges-len(ahead):
		return holding, ahead, ""
	}
	holding, evidence = r.narrow(ctx, waiter.request.lock.Object, holding, "holds row locks in a read-only transaction, and MariaDB gives all of those the id 0")
	return holding, ahead, evidence
}

// grantedLocks leaves out its own request, which the server counts as a row lock.
func (s *session) grantedLocks() int64 {
	if s.request != nil && s.request.lock.Kind == model.KindRow {
		return s.Trx.RowsLocked() - 1
	}
	return s.Trx.RowsLocked()
}

// inferUnlisted adds the waiters that the status text leaves out, where no
// table can be asked: those that run the very same statement as a listed one.
func (r *reading) inferUnlisted(q *queues) {
	known := map[[2]string]*request{}
	for _, line := range q.all {
		for _, s := range line.waiters {
			if len(s.Statement) < pollText && sqltext.LocksRows(s.Statement) {
				known[[2]string{s.DB, s.Statement}] = s.request
			}
		}
	}
	added, left := 0, 0
	for _, s := range r.where((*session).unlisted) {
		like := known[[2]string{s.DB, s.Statement}]
		if like == nil || !r.status.Truncated {
			left++
			continue
		}
		s.request = &request{spot: like.spot, lock: like.lock, described: true, seconds: s.Seconds}
		q.add(s)
		added++
	}
	if added > 0 {
		r.notice(model.SectionWaits, "the status text is cut at 1 MB, so "+words.Count(added, "waiter")+
			" are inferred from running the same statement as a listed one", "")
	}
	if left > 0 && (r.status.Truncated || q.count < r.gauge()) {
		r.snap.Incomplete = true
		r.notice(model.SectionWaits, "the status text does not list every waiter, so the counts are lower bounds", "")
	}
}
