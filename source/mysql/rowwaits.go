package mysql

import (
	"context"
	"slices"

	"locktop/internal/sqltext"
	"locktop/model"
)

// edge says that a request is blocked by one lock, granted or ahead in the queue.
type edge struct {
	request string
	// trx, thread and lock identify the blocker.
	trx, thread, lock string
}

const (
	// A wait that is younger than this and has no blocker has ended between two reads.
	settledSeconds = 2
	longQueue      = 8
)

// findRowWaits covers all that InnoDB locks: records, gaps, AUTO-INC and tables.
func (r *reading) findRowWaits(ctx context.Context) {
	q := newQueues(r.where(func(s *session) bool { return s.request != nil }), r.columnSource(ctx))
	if r.snap.Blind(model.SectionTransactions) != nil || q.count == 0 && (r.trxRead || r.gauge() == 0) {
		r.memory.holders = nil
		r.compareWithGauge(0)
		return
	}
	answered := r.dialect.blockers(r, ctx, q)
	if !answered && !r.trxRead {
		r.inferUnlisted(q)
	}
	holders, ahead, found := map[string][]string{}, map[string]bool{}, 0
	for _, s := range r.sessions {
		if s.wait != nil && s.wait.Queued {
			for _, id := range s.wait.Blockers {
				ahead[id] = true
			}
		}
	}
	for _, line := range q.all {
		r.inferHolders(ctx, q, slices.DeleteFunc(slices.Clone(line.waiters), func(s *session) bool {
			// A short queue can have dissolved between two reads. A long one has only moved.
			dissolved := answered && !q.partial && s.request.seconds < settledSeconds && len(line.waiters) < longQueue && !ahead[s.ID]
			return s.wait != nil || s.request.over || dissolved
		}))
		for _, s := range line.waiters {
			if s.wait == nil {
				continue
			}
			found++
			s.wait.Waiter, s.wait.Lock, s.wait.Seconds = s.ID, s.request.lock, s.request.seconds
			if s.wait.Lock.Object == "" {
				if tables := sqltext.Tables(s.Statement, s.DB); len(tables) == 1 {
					s.wait.Lock.Object = tables[0]
				}
			}
		}
		r.remember(line.waiters[0], holders)
	}
	r.memory.holders = holders
	r.compareWithGauge(found)
}

// compareWithGauge admits to missing waits when both the server's count and its threads say so.
func (r *reading) compareWithGauge(found int) {
	missing := r.gauge() - found
	if missing >= max(found, 4*longQueue) && len(r.where(func(s *session) bool { return s.wait == nil && s.running() })) >= missing/2 {
		r.snap.Incomplete = true
		r.notice(model.SectionWaits, "the server counted more row lock waits than could be listed a moment later", "")
	}
}

// applyEdges gives each waiter its own blockers. In long queues all get those
// of the oldest waiter.
func (r *reading) applyEdges(ctx context.Context, q *queues, edges []edge) {
	byRequest, blocks := map[string][]edge{}, map[string]bool{}
	for _, e := range edges {
		byRequest[e.request], blocks[e.lock] = append(byRequest[e.request], e), true
	}
	for _, s := range r.sessions {
		// A request that blocks others and waits for nobody has been granted meanwhile.
		if s.request != nil && r.shortQueues(q) {
			s.request.over = blocks[s.request.id] && byRequest[s.request.id] == nil
		}
	}
	for _, line := range q.all {
		if !r.shortQueues(q) {
			r.blame(ctx, byRequest[line.waiters[0].request.id], line.waiters...)
			continue
		}
		for _, s := range line.waiters {
			r.blame(ctx, byRequest[s.request.id], s)
		}
	}
}

// mostAhead bounds the blockers of a waiter that only queues behind other waiters.
const mostAhead = 8

// blame turns one request's edges into the blockers of the waiters. The server
// also lists everyone ahead in the queue; they count only when no granted lock
// is in the way.
func (r *reading) blame(ctx context.Context, edges []edge, waiters ...*session) {
	if len(edges) == 0 {
		return
	}
	spot := waiters[0].request.spot
	var holders, ahead []*session
	seen, against, readers := map[*session]bool{}, "", 0
	for _, e := range edges {
		s := r.blockerOf(e)
		switch {
		case e.trx == readerID:
			readers++
		case s == nil:
		// One that upgrades its lock is listed for both what it holds and what it wants.
		case s.waitsAt(spot) && !seen[s] && (s.request.id == "" || s.request.id == e.lock):
			ahead, seen[s] = append(ahead, s), true
		default:
			if holders = append(holders, s); against == "" {
				against = e.lock
			}
		}
	}
	wait := model.Wait{}
	if readers > 0 {
		holding, queued, evidence := r.findReaders(ctx, waiters[0], readers)
		holders, ahead, wait.Evidence = append(holders, holding...), append(ahead, queued...), evidence
	}
	if wait.Queued = len(holders) == 0; wait.Queued {
		slices.SortFunc(ahead, longestWaitFirst)
		holders = ahead[:min(len(ahead), mostAhead)]
	}
	if len(holders) == 0 {
		return
	}
	slices.SortStableFunc(holders, rootsFirst)
	for _, s := range waiters {
		if own := blockedBy(wait, holders, s); !s.request.over && len(own.Blockers) > 0 {
			s.wait, s.request.against = own, against
		}
	}
}

// blockerOf returns nil when the edge's transaction has ended, or cannot be placed.
func (r *reading) blockerOf(e edge) *session {
	if s := r.byTrx[e.trx]; s != nil {
		return s
	}
	if s := r.byThread[e.thread]; s != nil && !r.trxRead && (s.Trx == nil || s.Trx.ID == "") {
		return s
	}
	return nil
}

// remember keeps who holds a lock, for when its queue has grown too long to ask.
func (r *reading) remember(head *session, holders map[string][]string) {
	if head.wait == nil || head.wait.Queued || head.wait.Inferred() && head.wait.Evidence != seenEarlier {
		return
	}
	for _, id := range head.wait.Blockers {
		if trx := r.sessions[id].Trx; trx != nil && trx.ID != "" {
			holders[head.request.spot] = append(holders[head.request.spot], trx.ID)
		}
	}
}
