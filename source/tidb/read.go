package tidb

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
)

const (
	// pollText is how much of a statement a poll reads.
	pollText = 1024
	// A dead node holds a CLUSTER_ table for 20 s, and a hung store holds DATA_LOCK_WAITS for 30 s.
	readLimit = 2500 * time.Millisecond

	errNoColumn = 1054
	errNoTable  = 1146
)

// reader sends the SQL for each need, and files the reply.
type reader struct {
	conn  *link.Conn
	facts *facts
}

func (r reader) read(ctx context.Context, need fact.Need) {
	if need.Table == r.facts.texts.Name {
		r.conn.Alone(ctx, readLimit, func(ctx context.Context) { r.readTexts(ctx, need.Keys) })
		return
	}
	for _, key := range need.Keys {
		r.conn.Alone(ctx, readLimit, func(ctx context.Context) { r.readOne(ctx, need.Table, key) })
	}
}

// The *_DIGEST_TEXT columns are left out of each poll: they search the statement summaries.
func (r reader) readOne(ctx context.Context, table fact.Name, key string) {
	from := func(table string) string {
		if key == localOnly {
			return " FROM information_schema." + table
		}
		return ", instance FROM information_schema.cluster_" + table
	}
	switch f := r.facts; table {
	case f.processes.Name:
		file(ctx, r, &f.processes, key, scanProcess,
			"SELECT id, user, host, db, command, time, LEFT(info, 1024) AS info, digest, txnstart, UNIX_TIMESTAMP(NOW(6)) AS clock"+from("processlist"))
	case f.transactions.Name:
		const columns = `SELECT id, session_id, user, db, state, mem_buffer_keys, all_sql_digests,
			TIMESTAMPDIFF(MICROSECOND, start_time, waiting_start_time) AS waiting_after`
		forms := []string{columns + ", related_table_ids" + from("tidb_trx"), columns + from("tidb_trx")}
		if !f.hasMDL {
			forms = forms[1:]
		}
		file(ctx, r, &f.transactions, key, scanTransaction, forms...)
	case f.lockWaits.Name:
		// With a digest among its columns, the table fails past 1,024 rows.
		const rest = "`key`, trx_id, current_holding_trx_id FROM information_schema.data_lock_waits"
		file(ctx, r, &f.lockWaits, key, scanLockWait, "SELECT key_info, "+rest, "SELECT "+rest)
	case f.mdlInfo.Name: // a row can outlive its job
		file(ctx, r, &f.mdlInfo, key, scanMDLInfo, "SELECT job_id, version, table_ids FROM mysql.tidb_mdl_info WHERE job_id IN (SELECT job_id FROM mysql.tidb_ddl_job)")
	case f.gcLifeTime.Name:
		file(ctx, r, &f.gcLifeTime, key, scanLifeTime, "SELECT @@GLOBAL.tidb_gc_life_time AS life")
	case f.jobs.Name: // DDL_JOBS would say the same, but before 8.4 it scans all history
		file(ctx, r, &f.jobs, key, scanJob, "SELECT job_id, "+jobField("schema_name")+jobField("table_name")+jobField("query")+
			jobField("real_start_ts")+jobField("state")+jobField("schema_state")+"1 FROM mysql.tidb_ddl_job ORDER BY job_id LIMIT 50")
	case f.deadlockIDs.Name:
		file(ctx, r, &f.deadlockIDs, key, scanEdge, "SELECT deadlock_id, occur_time"+from("deadlocks"))
	case f.deadlocks.Name:
		const columns = "SELECT deadlock_id, occur_time, retryable, try_lock_trx_id, trx_holding_lock, `key`"
		file(ctx, r, &f.deadlocks, key, scanEdge, columns+", key_info, current_sql_digest_text"+from("deadlocks"), columns+from("deadlocks"))
	case f.errors.Name:
		file(ctx, r, &f.errors, key, scanErrorCount,
			"SELECT error_number, error_count FROM information_schema.client_errors_summary_global WHERE error_number IN (1205, 3572, 9007)")
	case f.retries.Name:
		file(ctx, r, &f.retries, key, scanRetry, `SELECT LEFT(MIN(digest_text), 1024) AS text, SUM(sum_exec_retry) AS retries, SUM(sum_exec_retry_time) AS ns
			FROM information_schema.cluster_statements_summary WHERE sum_exec_retry > 0 GROUP BY schema_name, digest ORDER BY ns DESC LIMIT 3`)
	case f.tableIDs.Name:
		schema, name, _ := strings.Cut(key, ".")
		ids, err := live.Rows(ctx, r.conn, func(row link.Row) string { return row.Text("id") },
			"SELECT tidb_table_id AS id FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", schema, name)
		f.tableIDs.Put(key, ids, err)
	}
}

func jobField(name string) string {
	return "LEFT(JSON_UNQUOTE(JSON_EXTRACT(CAST(job_meta AS CHAR), '$." + name + "')), 1024) AS " + name + ", "
}

// file sends the first of the forms whose columns this release has.
func file[Row any](ctx context.Context, r reader, table *fact.Table[Row], key string, scan func(link.Row) Row, forms ...string) {
	rows, err := live.Rows(ctx, r.conn, scan, forms[0])
	if err != nil && err.Number == errNoColumn && len(forms) > 1 {
		file(ctx, r, table, key, scan, forms[1:]...)
		return
	}
	if err == nil && strings.Contains(forms[0], ".cluster_") {
		warnings, failure := r.conn.Warnings(ctx)
		for _, w := range warnings {
			r.facts.warnings[table.Name] = append(r.facts.warnings[table.Name], w.Message)
		}
		err = live.FailureOf(failure)
	}
	table.Put(key, rows, err)
}

// readTexts files "" for a digest that the statement summaries lack.
func (r reader) readTexts(ctx context.Context, digests []string) {
	list, _ := json.Marshal(digests)
	var decoded []string
	err := r.conn.Each(ctx, "SELECT TIDB_DECODE_SQL_DIGESTS(?, 1024) AS texts", func(row link.Row) {
		_ = json.Unmarshal([]byte(row.Text("texts")), &decoded) // NULL, with a warning, on bad input
	}, string(list))
	texts := map[string]string{}
	for i, text := range decoded[:min(len(decoded), len(digests))] {
		texts[digests[i]] = text
	}
	if link.Number(err) != 0 { // 5.1 lacks the function
		marks, args := link.Marks(digests)
		err = r.conn.Each(ctx, "SELECT digest, digest_text FROM information_schema.cluster_statements_summary WHERE digest IN ("+marks+")",
			func(row link.Row) { texts[row.Text("digest")] = row.Text("digest_text") }, args...)
	}
	for _, digest := range digests {
		r.facts.texts.Put(digest, []string{texts[digest]}, live.FailureOf(err))
	}
}

func scanProcess(row link.Row) process {
	_, trx, _ := strings.Cut(row.Text("txnstart"), "(")
	return process{
		node: row.Text("instance"), id: row.Text("id"), user: row.Text("user"), host: row.Text("host"), db: row.Text("db"),
		idle: row.Text("command") == "Sleep", time: model.Clocked(row.Float("time")), statement: row.Text("info"), digest: row.Text("digest"),
		trx: strings.TrimSuffix(trx, ")"), clock: row.Float("clock"),
	}
}

// TiDB 5.1 prints the list of digests without quotes.
var digestPattern = regexp.MustCompile(`[0-9a-f]{32,}`)

func idList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func scanTransaction(row link.Row) transaction {
	t := transaction{
		node: row.Text("instance"), id: row.Text("id"), session: row.Text("session_id"), user: row.Text("user"), db: row.Text("db"),
		state: row.Text("state"), keys: row.Int("mem_buffer_keys"),
		digests: digestPattern.FindAllString(row.Text("all_sql_digests"), -1), tableIDs: idList(row.Text("related_table_ids")),
		listsTables: slices.ContainsFunc(row.Columns, func(name string) bool { return strings.EqualFold(name, "related_table_ids") }),
	}
	if t.state == "LockWaiting" && row.Text("waiting_after") != "" {
		t.lockingAfter = new(row.Float("waiting_after") / 1e6)
	}
	return t
}

func scanLockWait(row link.Row) lockWait {
	return lockWait{row.Text("trx_id"), row.Text("current_holding_trx_id"), strings.ToLower(row.Text("key")), row.Text("key_info")}
}

func scanMDLInfo(row link.Row) mdlInfo {
	return mdlInfo{row.Text("job_id"), row.Text("version"), idList(row.Text("table_ids"))}
}

func scanLifeTime(row link.Row) time.Duration {
	life, _ := time.ParseDuration(row.Text("life")) // 0 for a form that is not known
	return life
}

func scanJob(row link.Row) ddlJob {
	return ddlJob{
		id: row.Text("job_id"), schema: row.Text("schema_name"), table: row.Text("table_name"), query: row.Text("query"),
		began: row.Text("real_start_ts"), state: row.Int("state"), schemaState: row.Int("schema_state"),
	}
}

func scanEdge(row link.Row) deadlockEdge {
	return deadlockEdge{
		node: row.Text("instance"), stamp: row.Text("occur_time"), number: row.Int("deadlock_id"), retryable: row.Int("retryable") == 1,
		waiter: row.Text("try_lock_trx_id"), holder: row.Text("trx_holding_lock"), key: row.Text("key"), keyInfo: row.Text("key_info"),
		statement: row.Text("current_sql_digest_text"),
	}
}

func scanErrorCount(row link.Row) errorCount {
	return errorCount{row.Int("error_number"), row.Int("error_count")}
}

func scanRetry(row link.Row) model.Retry {
	return model.Retry{Statement: model.SQL(row.Text("text")), Count: row.Int("retries"), Seconds: row.Float("ns") / 1e9}
}
