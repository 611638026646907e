package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

func mysql8(s *link.Server) dialect {
	d := mysql57()
	d.place = func(lockID string) string { // ...:space:page:heap:address
		fields := strings.Split(lockID, ":")
		if n := len(fields); n >= 5 {
			return strings.Join(fields[n-4:n-1], ":")
		}
		return ""
	}
	d.blockers = (*reading).readDataLockWaits
	d.noWait = true
	d.cheapTrx = s.AtLeast(8, 4)
	// The rework is reported for 8.0.40, 8.4.3 and 9.1. It is trusted only
	// from the release on which it was measured.
	d.cheapLocks = s.AtLeast(9, 6)
	if s.AtLeast(8, 0, 14) {
		d.statementID = "statement_id"
	}
	d.killPrivilege, d.xaPrivilege = "CONNECTION_ADMIN ON *.*", "XA_RECOVER_ADMIN ON *.*"
	d.killCaveat = " (if its owner has SYSTEM_USER, that is needed too)"
	return d
}

const (
	// A probe asks for one waiter's blockers, and costs a walk of the transaction list.
	mostQueueProbes  = 256
	mostThreadProbes = 48
	// Before the rework, any read of data_locks stops the server for as long as
	// it takes to walk every lock: about 5 ms for this many.
	fewRowLocks     = 20_000
	mostLockLookups = 12
)

// BLOCKING_THREAD_ID is the thread that made the lock, which for an
// uncommitted INSERT is its first waiter. The transaction id is always right.
const selectEdges = `SELECT requesting_engine_lock_id AS request, blocking_engine_transaction_id AS trx,
	blocking_thread_id AS thread, blocking_engine_lock_id AS blocking FROM performance_schema.data_lock_waits`

func (r *reading) readEdges(ctx context.Context, filter string) ([]edge, bool) {
	var edges []edge
	err := r.conn.Each(ctx, selectEdges+filter, func(row link.Row) {
		edges = append(edges, edge{request: row.Text("request"), trx: row.Text("trx"), thread: row.Text("thread"), lock: row.Text("blocking")})
	})
	if err != nil {
		r.add(r.conn.Failure(model.SectionWaits, "data_lock_waits, so holders are inferred", err, needPerformanceSchema))
	}
	return edges, err == nil
}

func (r *reading) readDataLockWaits(ctx context.Context, q *queues) bool {
	if !r.performanceSchemaOn() { // the table is then empty
		return false
	}
	if r.trxRead && r.shortQueues(q) {
		edges, ok := r.readEdges(ctx, "")
		if !ok {
			return false
		}
		r.applyEdges(ctx, q, edges)
	} else if !r.probeQueues(ctx, q) {
		return false
	}
	r.lookUpLocks(ctx, q)
	return true
}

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

const movingQueue = "the queue moves faster than it can be read, and this transaction was at its head"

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
		// The last edge is to the front of the queue, so that lock has been granted by now.
		front := r.blockerOf(edges[len(edges)-1])
		moved := front != nil && slices.Contains(line.waiters, front) && (front.request.id == "" || front.request.id == edges[len(edges)-1].lock)
		if moved {
			front.request.over = true
		}
		r.blame(ctx, edges, line.waiters...)
		for _, s := range line.waiters {
			if s.wait != nil && moved {
				s.wait.Evidence = movingQueue
			}
		}
		break
	}
	return true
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
	known := q.count
	probe := func(s *session, most int) ([]edge, bool) {
		asked[s] = true
		edges, ok := r.readEdges(ctx, fmt.Sprintf(" WHERE requesting_thread_id = %s LIMIT %d", link.IDs(s.thread), most))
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
		ahead, ok := probe(s, len(unlisted)-(q.count-known)+1)
		if !ok {
			return false
		}
		if len(ahead) > 1 {
			r.memory.lastInQueue = s.ID
		}
		// Those ahead are listed from the nearest back to the holders. Everyone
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
				_, _ = probe(other, 1)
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

// lookUpLocks reads single rows of data_locks, for what the status text did
// not tell: the holders' modes, and the locks of read-only waiters.
func (r *reading) lookUpLocks(ctx context.Context, q *queues) {
	locked := int64(0)
	for _, s := range r.sessions {
		locked += s.Trx.RowsLocked()
	}
	if !r.dialect.cheapLocks && (!r.trxRead || locked > fewRowLocks || r.edges > safeEdges) {
		return
	}
	var wanted, held []string
	for _, line := range q.longestFirst() {
		first := line.waiters[0].request
		if first.id != "" && (!first.described || first.lock.Hex != "") {
			wanted = append(wanted, first.id)
		}
		if first.against != "" {
			held = append(held, first.against)
		}
	}
	locks := r.readDataLocks(ctx, slices.Concat(wanted, held))
	for _, line := range q.all {
		first := line.waiters[0].request
		l, found := locks[first.id]
		for _, s := range line.waiters {
			if found {
				s.request.describe(l, r.columnSource(ctx))
			}
			if s.wait != nil {
				s.wait.Held = locks[s.request.against].mode
			}
		}
	}
}

func (r *reading) readDataLocks(ctx context.Context, ids []string) map[string]listedLock {
	locks := map[string]listedLock{}
	for _, id := range ids[:min(len(ids), mostLockLookups)] {
		err := r.conn.Each(ctx, `SELECT object_schema, object_name, partition_name, index_name, lock_mode, lock_data
			FROM performance_schema.data_locks WHERE engine_lock_id = ? AND engine = 'INNODB'`, func(row link.Row) {
			locks[id] = listedLock{
				index:     innodb.Index{Schema: row.Text("object_schema"), Table: row.Text("object_name"), Name: row.Text("index_name")},
				partition: row.Text("partition_name"), mode: row.Text("lock_mode"), data: row.Text("lock_data"),
			}
		}, id)
		if err != nil {
			r.add(r.conn.Failure(model.SectionWaits, "data_locks", err, needPerformanceSchema))
			break
		}
	}
	return locks
}
