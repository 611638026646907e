package mysql

import (
	"context"
	"strings"

	"locktop/internal/link"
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
