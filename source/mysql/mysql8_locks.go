package mysql

import (
	"context"
	"slices"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
)

const (
	// Before the rework, any read of data_locks stops the server for as long as
	// it takes to walk every lock: about 5 ms for this many.
	fewRowLocks     = 20_000
	mostLockLookups = 12
)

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
