package resolve

import (
	"cmp"
	"maps"
	"slices"

	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

const (
	// A short queue that is younger than this and has no edge has dissolved between two reads.
	settledSeconds = 2
	longQueue      = 8
)

// findRowWaits covers all that InnoDB locks: records, gaps, AUTO-INC and tables.
func (r *resolver) findRowWaits() {
	r.followEdges()
	r.groupWaiters()
	if r.status == nil && r.trxRead && r.server.CheapTrx {
		r.edges = r.countEdges()
	}
	r.next.holders, r.next.described = map[string][]string{}, map[queueKey]dated[model.Lock]{}
	if r.Purpose == Sample { // so that a hot row need not be looked up each time
		maps.Copy(r.next.described, r.Memory.described)
	}
	unlistedMayWait := !r.trxRead && r.count((*session).unlisted) > 0 && (r.gauge() > 0 || r.Purpose == Sample)
	if r.isBlind(model.SectionTransactions) || r.queues.waiters == 0 && !unlistedMayWait {
		r.compareWithGauge()
		return
	}
	answered := r.askForBlockers()
	if r.mustAsk() {
		return
	}
	if !answered && !r.trxRead {
		r.inferUnlisted()
	}
	r.describeQueues()
	ahead := map[string]bool{}
	for _, s := range r.all {
		if s.wait != nil && s.wait.Queued {
			for _, id := range s.wait.Blockers {
				ahead[id] = true
			}
		}
	}
	for _, q := range r.queues.all {
		mayHaveDissolved := answered && !r.queues.partial && len(q.waiters) < longQueue
		r.inferHolders(slices.DeleteFunc(slices.Clone(q.waiters), func(s *session) bool {
			dissolved := mayHaveDissolved && !s.request.blocked && s.request.age.About() < settledSeconds && !ahead[s.ID]
			return s.wait != nil || s.request.granted || dissolved
		}))
		for _, s := range q.waiters {
			r.completeWait(s)
		}
		r.rememberHolders(q.waiters[0])
	}
	r.compareWithGauge()
}

// askForBlockers reports whether the server has said whom the queues wait for.
func (r *resolver) askForBlockers() bool {
	switch {
	case !r.server.DataLocks && !r.trxRead: // its tables of locks come from innodb_trx's cache
		return false
	case r.server.DataLocks && !r.server.PerformanceSchema: // the table is then empty
		return false
	case r.shortQueues(), r.server.DataLocks && r.Facts.LockWaits.Replies[fact.All].OK():
		return r.readAllEdges()
	case r.server.DataLocks:
		return r.probeQueues()
	}
	for _, q := range r.queues.all {
		edges, ok := r.readEdges(r.Facts.LockWaits, q.head().id)
		if r.applyEdges(edges, q.waiters...); !ok && !r.mustAsk() {
			return false
		}
	}
	return true
}

func (r *resolver) readEdges(table fact.Table[facts.Edge], key string) ([]facts.Edge, bool) {
	reply := ask(r, table, key)
	if r.server.DataLocks {
		r.Failed(reply.Err, model.SectionWaits, reason.DataLockWaits, needPerformanceSchema)
	} else {
		r.Failed(reply.Err, model.SectionWaits, model.Quote("innodb_lock_waits"), needProcess)
	}
	return reply.Rows, reply.OK()
}

// readAllEdges gives each waiter its own blockers.
func (r *resolver) readAllEdges() bool {
	edges, ok := r.readEdges(r.Facts.LockWaits, fact.All)
	if !ok {
		return false
	}
	byRequest, blocks := map[string][]facts.Edge{}, map[string]bool{}
	for _, e := range edges {
		byRequest[e.Request], blocks[e.Lock] = append(byRequest[e.Request], e), true
	}
	if !r.trxRead {
		r.placeRequests(edges)
	}
	for _, s := range r.all {
		// A request that blocks others and waits for nobody has been granted meanwhile.
		if s.request != nil {
			s.request.granted = blocks[s.request.id] && byRequest[s.request.id] == nil
		}
	}
	for _, q := range r.queues.all {
		for _, s := range q.waiters {
			r.applyEdges(byRequest[s.request.id], s)
		}
	}
	return true
}

// placeRequests stands in for innodb_trx. Without it, the edges are where a request's id, and a read-only waiter, first show.
func (r *resolver) placeRequests(edges []facts.Edge) {
	blocking := r.knownBlockers(edges)
	for _, e := range edges {
		switch s := r.requesterOf(e, blocking); {
		case s == nil:
		case s.waitsOn(r.recordOf(e.Request)), s.request != nil && r.recordOf(e.Request) == "":
			s.request.id = e.Request
		case s.unlisted() && s.request == nil:
			r.addUnlisted(s, e.Request, e.RequestTrx)
		}
	}
}

// mostAhead bounds the blockers of a waiter that only queues behind other waiters.
const mostAhead = 8

// applyEdges turns one request's edges into the blockers of the waiters. The
// server also lists everyone ahead in the queue; they count only when no granted
// lock is in the way.
func (r *resolver) applyEdges(edges []facts.Edge, waiters ...*session) {
	if len(edges) == 0 {
		return
	}
	resource := waiters[0].request.resource
	var holders, ahead []*session
	queued, pointers, blockingLock, readers := map[*session]bool{}, map[*session]pointer{}, "", 0
	byThreadAlone := false
	for _, e := range edges {
		s := r.blockerOf(e, resource)
		switch {
		case e.Trx == facts.ReaderID:
			readers++
		case s == nil:
		// One that upgrades its lock is listed for both what it holds and what it wants.
		case s.waitsOn(resource) && !queued[s] && (s.request.id == "" || s.request.id == e.Lock):
			ahead, queued[s] = append(ahead, s), true
		default:
			holders, blockingLock = append(holders, s), cmp.Or(blockingLock, e.Lock)
			byThreadAlone = byThreadAlone || r.byTrx[e.Trx] == nil && !model.IsOwnID(e.Trx)
			if e.Thread == s.thread {
				pointers[s] = earlierOf(pointers[s], pointer{event: e.Event})
			}
		}
	}
	wait := model.Wait{Certainty: model.Sure}
	// A sample seldom has innodb_trx, and would charge no reader at all if each were a guess.
	if byThreadAlone && len(slices.Compact(slices.Clone(holders))) == 1 && r.Purpose != Sample {
		wait.Certainty = model.Guess(reason.ListedUnderThread)
	}
	if readers > 0 {
		holding, waiting, certainty := r.findReaders(waiters[0], readers)
		holders, ahead, wait.Certainty = append(holders, holding...), append(ahead, waiting...), certainty
	}
	if wait.Queued = len(holders) == 0; wait.Queued {
		slices.SortFunc(ahead, longestWaitFirst)
		holders = first(ahead, mostAhead)
	}
	slices.SortStableFunc(holders, rootsFirst)
	for _, s := range waiters {
		if s.request.blocked = true; s.request.granted {
			continue
		}
		s.request.blockingLock, s.inWay = blockingLock, pointers
		if s.waitFor(wait, holders); len(s.wait.Blockers) == 0 {
			s.wait = nil
		}
	}
}

// An edge's threads are those that made its locks, and so only a last resort. A waiter makes the lock of an uncommitted
// INSERT. Whoever changes a record's size makes its waiting locks anew, and whoever splits its page the granted ones too.

// requesterOf returns nil when the edge's waiter cannot be placed. One that still blocks in the transaction it is known by has begun no other.
func (r *resolver) requesterOf(e facts.Edge, blocking map[*session]bool) *session {
	if s := r.byTrx[e.RequestTrx]; s != nil {
		return s
	}
	if s := r.thread(e.RequestThread); !blocking[s] {
		return s
	}
	return nil
}

// knownBlockers are the sessions whose transactions the edges name as in the way.
func (r *resolver) knownBlockers(edges []facts.Edge) map[*session]bool {
	blocking := map[*session]bool{}
	for _, e := range edges {
		if s := r.byTrx[e.Trx]; s != nil {
			blocking[s] = true
		}
	}
	return blocking
}

// blockerOf returns nil when the edge's holder cannot be placed.
func (r *resolver) blockerOf(e facts.Edge, resource string) *session {
	if s := r.byTrx[e.Trx]; s != nil {
		return s
	}
	s := r.byThread[e.Thread]
	if s == nil || s.Trx == nil || s.Trx.ID == "" {
		return s
	}
	writerForReader := model.IsOwnID(s.Trx.ID) && !model.IsOwnID(e.Trx)
	if s.waitsOn(resource) || writerForReader {
		return nil
	}
	return s
}

func (r *resolver) completeWait(s *session) {
	if s.wait == nil {
		return
	}
	s.wait.Lock, s.wait.Age = s.request.lock, s.request.age
	if !s.request.doubt.IsZero() {
		s.wait.Certainty = s.wait.Certainty.And(model.Guess(s.request.doubt))
	}
	if s.wait.Lock.Object == "" {
		if tables := r.running(s).tables; len(tables) == 1 {
			s.wait.Lock.Object = tables[0]
		}
	}
}

// compareWithGauge admits to missing waits when both the server's count and its threads say so.
func (r *resolver) compareWithGauge() {
	found := r.count(func(s *session) bool { return s.wait != nil })
	missing := r.gauge() - found
	if missing >= max(found, 4*longQueue) && r.count(func(s *session) bool { return s.wait == nil && s.isRunning() }) >= missing/2 {
		r.MissesWaiters = true
		r.Notice(model.SectionWaits, reason.MoreWaitsCounted, model.Reason{})
	}
}

// rememberHolders keeps who holds a lock, for when its queue has grown too long to ask.
func (r *resolver) rememberHolders(head *session) {
	if head.wait == nil || head.wait.Queued || head.wait.Inferred() && !head.request.remembered {
		return
	}
	for _, id := range head.wait.Blockers {
		if trx := r.sessions[id].Trx; trx != nil && trx.ID != "" {
			r.next.holders[head.request.resource] = append(r.next.holders[head.request.resource], trx.ID)
		}
	}
}
