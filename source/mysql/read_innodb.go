package mysql

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

// innodb_trx refreshes only after 100 ms in which nobody read it.
const trxCacheTime = 110 * time.Millisecond

func (r reader) innoDBStatus(attempt string) {
	texts, err := live.Rows(r.ctx, r.conn, column("status"), "SHOW ENGINE INNODB STATUS")
	var statuses []innodb.Status
	for _, text := range texts {
		if strings.TrimSpace(text) != "" {
			statuses = append(statuses, innodb.ParseStatus(text))
		}
	}
	r.facts.InnoDBStatus.Put(attempt, statuses, err)
}

const selectTrx = `SELECT trx_id, trx_state, trx_mysql_thread_id, trx_requested_lock_id, trx_query, trx_isolation_level,
	trx_rows_locked, trx_rows_modified, UNIX_TIMESTAMP(trx_started) AS started, UNIX_TIMESTAMP(trx_wait_started) AS waiting,
	UNIX_TIMESTAMP(trx_started + INTERVAL 1 HOUR) - UNIX_TIMESTAMP(trx_started - INTERVAL 1 HOUR) AS two_hours,
	UNIX_TIMESTAMP() AS clock FROM information_schema.innodb_trx`

// innoDBTrx proves freshness with a transaction of its own, whose statement shows in the table.
func (r reader) innoDBTrx(attempt string) {
	if attempt != "0" {
		link.Pause(r.ctx, trxCacheTime)
	}
	nonce := ""
	if r.prove {
		nonce = fmt.Sprintf("/* %d */ ", time.Now().UnixNano())
		_ = r.conn.Exec(r.ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY") // without it there is no proof
		defer r.conn.RollBack(r.ctx)
	}
	fill(r, &r.facts.InnoDBTrx, attempt, func(row link.Row) facts.Trx {
		t := facts.Trx{
			ID: row.Text("trx_id"), Connection: row.Text("trx_mysql_thread_id"), Statement: row.Text("trx_query"), Isolation: row.Text("trx_isolation_level"),
			Started: int64(row.Float("started")), AmbiguousTime: row.Float("two_hours") != 7200,
			Locked: row.Int("trx_rows_locked"), Changed: row.Int("trx_rows_modified"), RollingBack: row.Text("trx_state") == "ROLLING BACK",
			Request: row.Text("trx_requested_lock_id"),
		}
		t.Age = ageOf(row, "started", t.AmbiguousTime)
		t.Cut = fills(t.Statement, facts.PollText)
		if t.Proof = r.prove && strings.Contains(t.Statement, nonce); t.Request != "" {
			t.Waited = ageOf(row, "waiting", t.AmbiguousTime)
		}
		return t
	}, nonce+selectTrx)
}

// ageOf takes a start that seems an hour ahead, near a change of the clocks, for one of the hour before.
func ageOf(row link.Row, start string, ambiguous bool) model.Interval {
	age := row.Float("clock") - row.Float(start)
	if ambiguous && age < 0 {
		age += time.Hour.Seconds()
	}
	return model.Clocked(age)
}

const selectDataLockWaits = `SELECT requesting_engine_lock_id AS request, requesting_engine_transaction_id AS request_trx,
	requesting_thread_id AS request_thread, blocking_engine_lock_id AS blocking, blocking_engine_transaction_id AS trx,
	blocking_thread_id AS thread, blocking_event_id AS event FROM performance_schema.data_lock_waits`

const selectInnoDBLockWaits = `SELECT requested_lock_id AS request, blocking_lock_id AS blocking, blocking_trx_id AS trx
	FROM information_schema.innodb_lock_waits`

func scanEdge(row link.Row) facts.Edge {
	return facts.Edge{
		Request: row.Text("request"), RequestTrx: row.Text("request_trx"), RequestThread: row.Text("request_thread"),
		Lock: row.Text("blocking"), Trx: row.Text("trx"), Thread: row.Text("thread"), Event: row.Int("event"),
	}
}

func (r reader) lockWaits(waiters []string) {
	table := &r.facts.LockWaits
	switch dataLocks, whole := r.facts.Server.DataLocks, slices.Contains(waiters, fact.All); {
	case dataLocks && whole:
		fill(r, table, fact.All, scanEdge, selectDataLockWaits)
	case dataLocks:
		r.probe(table, "requesting_engine_transaction_id", waiters, func(e facts.Edge) string { return e.RequestTrx })
	case whole:
		fill(r, table, fact.All, scanEdge, selectInnoDBLockWaits)
	default:
		marks, args := link.Marks(waiters)
		edges, err := live.Rows(r.ctx, r.conn, scanEdge, selectInnoDBLockWaits+" WHERE requested_lock_id IN ("+marks+")", args...)
		live.File(table, waiters, func(e facts.Edge) string { return e.Request }, edges, err)
	}
}

// probesPerStatement keeps a slow link's round trips few, and each statement short.
const probesPerStatement = 32

// probe asks for single waiters. With IN, the optimizer may choose to list every edge instead.
func (r reader) probe(table *fact.Table[facts.Edge], column string, waiters []string, keyOf func(facts.Edge) string) {
	for batch := range slices.Chunk(waiters, probesPerStatement) {
		var probes []string
		for _, id := range batch {
			probes = append(probes, selectDataLockWaits+" WHERE "+column+" = "+link.IDs(id))
		}
		edges, err := live.Rows(r.ctx, r.conn, scanEdge, strings.Join(probes, " UNION ALL "))
		live.File(table, batch, keyOf, edges, err)
		if r.outOfTime() {
			return
		}
	}
}

func scanInnoDBLock(row link.Row) facts.Lock {
	l := innoDBLock(row.Text("lock_id"), row.Text("lock_mode"), row.Text("lock_table"), row.Text("lock_index"))
	l.Data = row.Text("lock_data")
	return l
}

// innoDBLock takes the cells of innodb_locks, which its views pass on under other names.
func innoDBLock(id, mode, table, index string) facts.Lock {
	l := facts.Lock{ID: id, Mode: lockmode.InnoDB(mode)}
	l.Index.Schema, l.Index.Table, l.Partition, _ = innodb.CutTable(table)
	l.Index.Name = strings.Trim(index, "`")
	return l
}

func scanDataLock(row link.Row) facts.Lock {
	return facts.Lock{
		ID: row.Text("engine_lock_id"), Partition: row.Text("partition_name"), Mode: lockmode.InnoDB(row.Text("lock_mode")), Data: row.Text("lock_data"),
		Index: innodb.Index{Schema: row.Text("object_schema"), Table: row.Text("object_name"), Name: row.Text("index_name")},
	}
}

func (r reader) locks(ids []string) {
	if !r.facts.Server.DataLocks {
		fill(r, &r.facts.Locks, fact.All, scanInnoDBLock, "SELECT lock_id, lock_mode, lock_table, lock_index, lock_data FROM information_schema.innodb_locks")
		return
	}
	const one = `SELECT engine_lock_id, object_schema, object_name, partition_name, index_name, lock_mode, lock_data
		FROM performance_schema.data_locks WHERE engine_lock_id = ? AND engine = 'INNODB'`
	_, args := link.Marks(ids)
	locks, err := live.Rows(r.ctx, r.conn, scanDataLock, strings.Join(slices.Repeat([]string{one}, len(ids)), " UNION ALL "), args...)
	live.File(&r.facts.Locks, ids, func(l facts.Lock) string { return l.ID }, locks, err)
}

func (r reader) trxLocks(trx string) {
	fill(r, &r.facts.TrxLocks, trx, func(row link.Row) facts.LockCount {
		return facts.LockCount{
			Table: row.Text("object_schema") + "." + row.Text("object_name"), Index: row.Text("index_name"),
			Mode: lockmode.InnoDB(row.Text("lock_mode")), Count: row.Int("locks"), Thread: row.Text("thread"),
		}
	}, `SELECT object_schema, object_name, index_name, lock_mode, COUNT(*) AS locks, MIN(thread_id) AS thread
		FROM performance_schema.data_locks WHERE engine_transaction_id = `+link.IDs(trx)+` AND engine = 'INNODB' AND lock_status = 'GRANTED'
		GROUP BY object_schema, object_name, index_name, lock_mode`)
}

// xaRecover writes each id as XA COMMIT takes it.
func (r reader) xaRecover() {
	fill(r, &r.facts.XARecover, fact.All, func(row link.Row) model.Value {
		data := row.Text("data")
		split := min(max(int(row.Int("gtrid_length")), 0), len(data))
		return model.Value(fmt.Sprintf("%s,%s,%d", sqltext.Quote(data[:split]), sqltext.Quote(data[split:]), row.Int("formatid")))
	}, "XA RECOVER")
}
