package mysql

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

// A probe asks for one waiter's blockers, and costs a walk of the transaction list.
const (
	mostQueueProbes  = 256
	mostThreadProbes = 48
)

// probeQueues asks only for the blockers of each queue's oldest waiter.
func (r *reading) probeQueues(ctx context.Context, q *queues) bool {
	if !r.trxRead && !r.probeUnlisted(ctx, q) {
		return false
	}
	for i, line := range q.longestFirst() {
		if i == mostQueueProbes {
			r.notice(model.SectionWaits, "there are too many queues to ask about each, so the holders of the shortest are inferred", "")
			q.partial = true
			break
		}
		if !r.probeQueue(ctx, line) {
			return false
		}
	}
	return true
}

const movingQueue = "the queue moves faster than it can be read, and this transaction was its oldest waiter"

func (r *reading) probeQueue(ctx context.Context, line *queue) bool {
	n := len(line.waiters)
	// The oldest may have just timed out. If the next has gone too, the queue is moving.
	for _, at := range slices.Compact([]int{0, min(1, n-1), n / 2, n - 1}) {
		asked := line.waiters[at]
		filter := " WHERE requesting_engine_transaction_id = " + link.IDs(asked.Trx.ID)
		if asked.Trx.ID == "" {
			filter = " WHERE requesting_thread_id = " + link.IDs(asked.thread)
		}
		edges, ok := r.readEdges(ctx, filter)
		if !ok {
			return false
		}
		if len(edges) == 0 || r.dialect.place(edges[0].request) != asked.request.lock.Place {
			continue
		}
		asked.request.id = edges[0].request
		front := r.grantedMeanwhile(edges, line)
		if front != nil {
			front.request.over = true
		}
		r.blame(ctx, edges, line.waiters...)
		for _, s := range line.waiters {
			if s.wait != nil && front != nil {
				s.wait.Evidence = movingQueue
			}
		}
		break
	}
	return true
}

// grantedMeanwhile is the queue's oldest waiter, when nobody but its waiters is
// in the way: one of them must hold the lock by now. The order of the edges
// does not say which, for it differs between releases.
func (r *reading) grantedMeanwhile(edges []edge, line *queue) *session {
	inWay := map[*session]bool{}
	for _, e := range edges {
		s := r.blockerOf(e)
		if s == nil || !s.waitsAt(line.waiters[0].request.spot) || inWay[s] || s.request.id != "" && s.request.id != e.lock {
			return nil
		}
		inWay[s] = true
	}
	if at := slices.IndexFunc(line.waiters, func(s *session) bool { return inWay[s] }); at >= 0 {
		return line.waiters[at]
	}
	return nil
}

// probeUnlisted finds the waiters that the status text leaves out, where
// innodb_trx is not safe. The last in a queue is blocked by everyone ahead of
// it, so a few probes of the newest statements list the whole queue.
func (r *reading) probeUnlisted(ctx context.Context, q *queues) bool {
	unlisted := r.where(func(s *session) bool { return s.unlisted() && s.thread != "" })
	// Ages are whole seconds. Among equals, each random choice halves what is left.
	rand.Shuffle(len(unlisted), func(i, j int) { unlisted[i], unlisted[j] = unlisted[j], unlisted[i] })
	slices.SortStableFunc(unlisted, func(a, b *session) int { return cmp.Compare(a.Seconds, b.Seconds) })
	if at := slices.IndexFunc(unlisted, func(s *session) bool { return s.ID == r.memory.lastInQueue }); at > 0 && unlisted[at].Seconds <= unlisted[0].Seconds+1 {
		unlisted[0], unlisted[at] = unlisted[at], unlisted[0]
	}
	asked := map[*session]bool{}
	probe := func(s *session) ([]edge, bool) {
		asked[s] = true
		edges, ok := r.readEdges(ctx, " WHERE requesting_thread_id = "+link.IDs(s.thread))
		if len(edges) > 0 {
			r.join(q, s, edges[0].request, "")
		}
		return edges, ok
	}
	for _, s := range unlisted {
		if s.request != nil || asked[s] || q.count >= r.gauge() && (s.Seconds < 2 || !sqltext.LocksRows(s.Statement)) {
			continue
		}
		if len(asked) >= mostThreadProbes {
			r.snap.Incomplete = r.snap.Incomplete || q.count < r.gauge()
			break
		}
		ahead, ok := probe(s)
		if !ok {
			return false
		}
		if len(ahead) > 1 {
			r.memory.lastInQueue = s.ID
		}
		// On 8.0, those ahead are listed from the nearest back to the holders. Everyone
		// behind one that is seen to wait is waiting too.
		waiting := false
		for _, e := range slices.Backward(ahead) {
			other := r.blockerOf(e)
			switch {
			case other == nil:
			case other.request != nil || !other.unlisted() || asked[other]:
				waiting = waiting || other.waitsAt(s.request.spot)
			case waiting:
				r.join(q, other, e.lock, e.trx)
			case len(asked) < mostThreadProbes:
				_, _ = probe(other)
				waiting = other.waitsAt(s.request.spot)
			}
		}
	}
	return true
}

// join adds a waiter that is known only from an edge. Its transaction gets no id,
// because one that has only read may share its id with the connection's next.
func (r *reading) join(q *queues, s *session, lockID, trx string) {
	s.request = r.newRequest(lockID, s.Seconds)
	s.Trx = &model.Transaction{Age: s.Seconds}
	if trx != "" {
		r.byTrx[trx] = s
	}
	q.add(s)
}
