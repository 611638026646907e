package resolve

import (
	"strings"

	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// followEdges lets data_lock_waits say who waits. It is read after the transactions, and
// where locks are held for a millisecond the waits and their holders are all others by then.
func (r *resolver) followEdges() {
	const fewWaiters = 64
	mayWait := r.count(func(s *session) bool { return s.request != nil || !r.trxRead && s.unlisted() && r.Purpose == Sample })
	looksOnly := r.Purpose == Sample || r.Purpose == Poll
	if !looksOnly || !r.server.DataLocks || !r.threadsRead || mayWait == 0 || mayWait > fewWaiters || !r.trxRead && (r.status == nil || r.edges > safeEdges) {
		return
	}
	// A queue that stands still is the same in both, and one probe of it costs less.
	if r.count(func(s *session) bool { return s.request != nil && s.request.age.About() >= settledSeconds }) == mayWait {
		return
	}
	if r.trxRead && mayWait*r.count(func(s *session) bool { return s.Trx != nil }) > safeEdges {
		return
	}
	edges, ok := r.readEdges(r.Facts.LockWaits, fact.All)
	if !ok {
		return
	}
	waiting, blocking := map[*session]bool{}, r.knownBlockers(edges)
	for _, e := range edges {
		if s := r.requesterOf(e, blocking); s != nil && !waiting[s] {
			waiting[s] = true
			r.addLateWait(s, e)
		}
	}
	for _, s := range r.all {
		if s.request != nil && !waiting[s] && s.request.age.About() < settledSeconds && s.thread != "" {
			s.request = nil
		}
	}
	for _, e := range edges {
		// The edge's thread can be a waiter's, or that of a holder which has moved the record.
		if s := r.thread(e.Thread); s != nil && r.byTrx[e.Trx] == nil && !waiting[s] && !blocking[s] && model.IsOwnID(e.Trx) {
			r.moveOn(s, e.Trx)
		}
	}
}

func (r *resolver) addLateWait(s *session, e facts.Edge) {
	record := r.recordOf(e.Request)
	hasOnlyRead := !model.IsOwnID(e.RequestTrx) // so that it may not be listed, however long it has waited
	if record == "" || s.waitsOn(record) && (hasOnlyRead || r.byTrx[e.RequestTrx] == s) || hasOnlyRead && !r.fromRoster || s.Time.About() >= settledSeconds && !s.Idle {
		return
	}
	r.moveOn(s, e.RequestTrx)
	s.request = r.newRequest(e.Request, model.Clocked(0))
	s.request.lock.Object = r.tableAt(record)
}

// moveOn forgets the statement that was read of a session, which has since begun another.
func (r *resolver) moveOn(s *session, trx string) {
	if r.byTrx[trx] != s {
		s.Trx, r.byTrx[trx] = &model.Transaction{ID: trx}, s
	}
	s.request, s.confirmed, s.innoDBQuery = nil, false, ""
	s.Idle, s.Time, s.Statement, s.Cut = false, justBegun, "", false
}

// tableAt is the table of a record, if this reading or the one before has described a lock on the same page.
func (r *resolver) tableAt(place string) string {
	page := place[:strings.LastIndexByte(place, ':')+1]
	for key, known := range r.Memory.described {
		if strings.HasPrefix(key.resource, page) {
			return known.value.Object
		}
	}
	for _, s := range r.all {
		if s.request != nil && s.request.printed != nil && strings.HasPrefix(s.request.resource, page) {
			return s.request.printed.Schema + "." + s.request.printed.Table
		}
	}
	return ""
}
