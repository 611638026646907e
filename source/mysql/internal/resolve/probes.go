package resolve

import (
	"cmp"
	"hash/crc32"
	"slices"

	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// A probe asks data_lock_waits for one waiter's blockers, and costs a walk of the transaction list.
const (
	mostQueueProbes  = 256
	mostThreadProbes = 48
)

// probeQueues asks only for the blockers of each queue's oldest waiter.
func (r *resolver) probeQueues() bool {
	if !r.trxRead && !r.probeUnlisted() {
		return false
	}
	for i, q := range r.queues.longestFirst() {
		if i == mostQueueProbes {
			r.Notice(model.SectionWaits, reason.TooManyQueues, model.Reason{})
			r.queues.partial = true
			break
		}
		if !r.probeQueue(q) {
			r.queues.partial = true
		}
	}
	return true
}

// probeQueue reports whether the server has answered.
func (r *resolver) probeQueue(q *queue) bool {
	n := len(q.waiters)
	// The oldest may have just timed out. If the next has gone too, the queue is moving.
	for _, at := range slices.Compact([]int{0, min(1, n-1), n / 2, n - 1}) {
		asked := q.waiters[at]
		table, key := r.Facts.LockWaits, asked.Trx.ID
		if key == "" {
			table, key = r.Facts.ThreadLockWaits, asked.thread
		}
		edges, ok := r.readEdges(table, cmp.Or(key, "none"))
		if !ok {
			return false
		}
		if len(edges) == 0 || r.recordOf(edges[0].Request) != asked.request.lock.Place {
			continue
		}
		asked.request.id = edges[0].Request
		front := r.grantedMeanwhile(edges, q)
		if front != nil {
			front.request.granted = true
		}
		r.applyEdges(edges, q.waiters...)
		for _, s := range q.waiters {
			if s.wait != nil && front != nil {
				s.wait.Certainty = model.Guess(reason.OldestOfMovingQueue)
			}
		}
		break
	}
	return true
}

// grantedMeanwhile is the queue's oldest waiter, when nobody but its waiters is
// in the way: one of them must hold the lock by now. The order of the edges
// does not say which, for it differs between releases.
func (r *resolver) grantedMeanwhile(edges []facts.Edge, q *queue) *session {
	inWay := map[*session]bool{}
	for _, e := range edges {
		s := r.blockerOf(e, q.key.resource)
		if s == nil || !s.waitsOn(q.key.resource) || inWay[s] || s.request.id != "" && s.request.id != e.Lock {
			return nil
		}
		inWay[s] = true
	}
	if at := slices.IndexFunc(q.waiters, func(s *session) bool { return inWay[s] }); at >= 0 {
		return q.waiters[at]
	}
	return nil
}

// unlisted reports whether the session could wait for a row without the status text showing it.
func (s *session) unlisted() bool { return !s.listed && s.mayWaitForRow() }

// newestUnlistedFirst orders the sessions that are worth a probe.
func (r *resolver) newestUnlistedFirst() []*session {
	unlisted := slices.DeleteFunc(slices.Clone(r.all), func(s *session) bool { return !s.unlisted() || s.thread == "" })
	// Ages are whole seconds. Among equals, each arbitrary choice halves what is left.
	scatter := func(s *session) uint32 { return crc32.ChecksumIEEE([]byte(s.ID)) }
	slices.SortFunc(unlisted, func(a, b *session) int {
		return cmp.Or(cmp.Compare(a.Time.About(), b.Time.About()), cmp.Compare(scatter(a), scatter(b)))
	})
	last := slices.IndexFunc(unlisted, func(s *session) bool { return s.ID == r.Memory.lastInQueue })
	if last > 0 && !unlisted[last].Time.Exceeds(unlisted[0].Time) {
		unlisted[0], unlisted[last] = unlisted[last], unlisted[0]
	}
	return unlisted
}

// probeUnlisted finds the waiters that the status text leaves out, where
// innodb_trx is not safe. The last in a queue is blocked by everyone ahead of
// it, so a few probes of the newest statements list the whole queue.
func (r *resolver) probeUnlisted() bool {
	asked := map[*session]bool{}
	probe := func(s *session) ([]facts.Edge, bool) {
		asked[s] = true
		edges, ok := r.readEdges(r.Facts.ThreadLockWaits, s.thread)
		edges = slices.DeleteFunc(slices.Clone(edges), func(e facts.Edge) bool { return r.requesterOf(e, nil) != s })
		if len(edges) > 0 {
			r.addUnlisted(s, edges[0].Request, "")
		}
		return edges, ok
	}
	for _, s := range r.newestUnlistedFirst() {
		allFound := r.queues.waiters >= r.gauge()
		if s.request != nil || asked[s] || allFound && (s.Time.About() < settledSeconds || !r.running(s).Kind.LocksRows()) {
			continue
		}
		if len(asked) >= mostThreadProbes {
			r.MissesWaiters = r.MissesWaiters || !allFound
			break
		}
		ahead, ok := probe(s)
		if !ok {
			return false
		}
		if len(ahead) > 1 {
			r.next.lastInQueue = s.ID
		}
		// On 8.0, those ahead are listed from the nearest back to the holders. Everyone
		// behind one that is seen to wait is waiting too.
		waiting := false
		for _, e := range slices.Backward(ahead) {
			switch other := r.blockerOf(e, s.request.resource); {
			case other == nil:
			case other.request != nil || !other.unlisted() || asked[other]:
				waiting = waiting || other.waitsOn(s.request.resource)
			case waiting:
				r.addUnlisted(other, e.Lock, e.Trx)
			case len(asked) < mostThreadProbes:
				if _, ok = probe(other); !ok {
					return false
				}
				waiting = other.waitsOn(s.request.resource)
			}
		}
	}
	return true
}

// addUnlisted adds a waiter that is known only from an edge. Its transaction gets
// no id, because one that has only read may share its id with the connection's next.
func (r *resolver) addUnlisted(s *session, lockID, trx string) {
	s.request = r.newRequest(lockID, s.Time)
	s.Trx = &model.Transaction{Age: s.Time}
	if trx != "" {
		r.byTrx[trx] = s
	}
	r.enqueue(s)
}
