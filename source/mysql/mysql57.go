package mysql

import (
	"context"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
)

func mysql57() dialect {
	return dialect{
		place: func(lockID string) string { // trx:space:page:heap
			if strings.Count(lockID, ":") != 3 {
				return ""
			}
			return lockID[strings.IndexByte(lockID, ':')+1:]
		},
		blockers:    (*reading).readInnoDBLockWaits,
		statementID: "NULL",
		ownPlan:     "EXPLAIN FORMAT=TRADITIONAL FOR CONNECTION ",
		textPlan:    "EXPLAIN FORMAT=TRADITIONAL ",
		showHolders: "UPDATE performance_schema.setup_instruments SET enabled = 'YES' WHERE name = '" + metadataInstrument + "';" +
			" -- for locks taken from then on",
		killPrivilege: "SUPER ON *.*",
	}
}

// readInnoDBLockWaits reads two tables that come from the same cache as
// innodb_trx, so they are safe exactly when it was.
func (r *reading) readInnoDBLockWaits(ctx context.Context, q *queues) bool {
	if !r.trxRead {
		return false
	}
	var edges []edge
	var heads []string
	for _, line := range q.all {
		heads = append(heads, line.waiters[0].request.id)
	}
	marks, args := link.Marks(heads)
	filter := " WHERE requested_lock_id IN (" + marks + ")"
	if r.shortQueues(q) {
		filter, args = "", nil
	}
	err := r.conn.Each(ctx, `SELECT requested_lock_id, blocking_trx_id, blocking_lock_id
		FROM information_schema.innodb_lock_waits`+filter, func(row link.Row) {
		edges = append(edges, edge{request: row.Text("requested_lock_id"), trx: row.Text("blocking_trx_id"), lock: row.Text("blocking_lock_id")})
	}, args...)
	locks := map[string]listedLock{}
	if err == nil {
		err = r.conn.Each(ctx, `SELECT lock_id, lock_mode, lock_table, lock_index, lock_data
			FROM information_schema.innodb_locks`, func(row link.Row) {
			l := listedLock{mode: row.Text("lock_mode"), data: row.Text("lock_data")}
			l.index.Schema, l.index.Table, l.partition, _ = innodb.CutTable(row.Text("lock_table"))
			l.index.Name = strings.Trim(row.Text("lock_index"), "`")
			locks[row.Text("lock_id")] = l
		})
	}
	if err != nil {
		r.add(r.conn.Failure(model.SectionWaits, "innodb_lock_waits", err, needProcess))
		return false
	}
	r.applyEdges(ctx, q, edges)
	for _, line := range q.all {
		for _, s := range line.waiters {
			if l, ok := locks[s.request.id]; ok && !s.request.described {
				s.request.describe(l, r.columnSource(ctx))
			}
			// A transaction's granted and wanted locks on a record share one id.
			if s.wait != nil && s.request.against != s.request.id {
				s.wait.Held = locks[s.request.against].mode
			}
		}
	}
	return true
}
