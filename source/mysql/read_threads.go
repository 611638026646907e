package mysql

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

// fills reports whether a text has reached a column's limit, which the server cuts back to a whole character.
func fills(text string, limit int) bool { return len(text) > limit-utf8.UTFMax }

func scanThread(textLength int) func(link.Row) facts.Thread {
	return func(row link.Row) facts.Thread {
		t := facts.Thread{
			Connection: row.Text("id"), Thread: row.Text("thread"), Name: row.Text("name"), User: row.Text("user"), Host: row.Text("host"),
			DB: row.Text("db"), Command: row.Text("command"), State: row.Text("state"), Time: model.Clocked(row.Float("time")),
			QueryID: row.Text("query_id"), Memory: row.Int("memory_used"),
		}
		if t.Statement = row.Text("info"); len(t.Statement) > textLength {
			t.Statement = strings.Clone(t.Statement[:textLength])
		}
		t.Cut = fills(t.Statement, textLength)
		if t.Thread == "" {
			t.Host, t.Port = link.SplitHost(t.Host)
		}
		return t
	}
}

// threads takes no server-wide mutex, unlike the processlist.
func (r reader) threads(connections []string) {
	const statement = `SELECT thread_id AS thread, name, processlist_id AS id,
		processlist_user AS user, processlist_host AS host, processlist_db AS db, processlist_command AS command, processlist_time AS time,
		processlist_state AS state, processlist_info AS info FROM performance_schema.threads WHERE processlist_id `
	if slices.Contains(connections, fact.All) {
		fill(r, &r.facts.Threads, fact.All, scanThread(facts.PollText), statement+"> 0")
		return
	}
	rows, err := live.Rows(r.ctx, r.conn, scanThread(facts.PollText), statement+"IN ("+link.IDs(connections...)+")")
	live.File(&r.facts.Threads, connections, func(t facts.Thread) string { return t.Connection }, rows, err)
}

func (r reader) processlist(connections []string) {
	length, filter := facts.WholeText, " WHERE id IN ("+link.IDs(connections...)+")"
	whole := slices.Contains(connections, fact.All)
	if whole {
		length, filter = facts.PollText, ""
	}
	own := "time"
	if r.isMariaDB() {
		own = "time_ms / 1000 AS time, query_id, memory_used"
	}
	rows, err := live.Rows(r.ctx, r.conn, scanThread(length),
		"SELECT id, user, host, db, command, "+own+", state, LEFT(info, ?) AS info FROM information_schema.processlist"+filter, length)
	if err != nil && err.Number == facts.ErrCannotConvert {
		rows, err = live.Rows(r.ctx, r.conn, scanThread(length), "SHOW FULL PROCESSLIST")
	}
	if whole {
		r.facts.Processlist.Put(fact.All, rows, err)
		return
	}
	live.File(&r.facts.Processlist, connections, func(t facts.Thread) string { return t.Connection }, rows, err)
}

func (r reader) programs(connections []string) {
	programs := map[string]facts.Program{}
	err := r.conn.Each(r.ctx, `SELECT processlist_id AS id, attr_name, attr_value FROM performance_schema.session_connect_attrs
		WHERE attr_name IN ('program_name', '_pid', '_client_name') AND processlist_id IN (`+link.IDs(connections...)+")", func(row link.Row) {
		p := programs[row.Text("id")]
		switch value := row.Text("attr_value"); row.Text("attr_name") {
		case "program_name":
			p.Name = value
		case "_pid":
			p.PID = value
		default:
			p.Library = value
		}
		programs[row.Text("id")] = p
	})
	for _, id := range connections {
		r.facts.Programs.Put(id, []facts.Program{programs[id]}, live.FailureOf(err))
	}
}

func (r reader) statements(table *fact.Table[facts.Event], threads []string) {
	finished := ""
	if table == &r.facts.History {
		finished = shortHistory + "thread_id IN (" + link.IDs(threads...) + ")"
	}
	events, err := r.events(finished, threads)
	live.File(table, threads, func(e facts.Event) string { return e.Thread }, events, err)
}

// stage is on by default from MySQL 8. MariaDB counts only its first stage, the copy, in rows.
func (r reader) stage(connection string) {
	statement := `SELECT work_completed / work_estimated AS done, IF(event_name LIKE '%copy to tmp table', timer_wait / 1e12, 0) AS seconds
		FROM performance_schema.events_stages_current JOIN performance_schema.threads USING (thread_id)
		WHERE work_estimated > 0 AND end_event_id IS NULL AND processlist_id = `
	if r.isMariaDB() {
		statement = "SELECT progress / 100 AS done, 0 AS seconds FROM information_schema.processlist WHERE stage = 1 AND id = "
	}
	scan := func(row link.Row) facts.Stage {
		return facts.Stage{Done: row.Float("done"), Seconds: row.Float("seconds")}
	}
	fill(r, &r.facts.Stages, connection, scan, statement+link.IDs(connection))
}

func (r reader) failures(threads []string) {
	condition, threadOf := "mysql_errno IN (1205, 3572)", func(facts.Event) string { return fact.All }
	if r.isMariaDB() {
		condition = "mysql_errno IN (1205, 1020)"
	}
	if !slices.Contains(threads, fact.All) {
		condition, threadOf = condition+" AND thread_id IN ("+link.IDs(threads...)+")", func(e facts.Event) string { return e.Thread }
	}
	events, err := r.events(shortHistory+condition, nil)
	live.File(&r.facts.Failures, threads, threadOf, slices.DeleteFunc(events, func(e facts.Event) bool { return e.EndID == 0 }), err)
}

// These go before a condition.
const (
	shortHistory = "events_statements_history WHERE "
	longHistory  = "events_statements_history_long WHERE "
)

// longHistoryReach bounds the events that are read of one transaction.
const longHistoryReach = 1000

func (r reader) longHistory(spans []string) {
	var conditions []string
	for _, span := range spans {
		thread, until := facts.SpanOf(span)
		conditions = append(conditions, fmt.Sprintf("thread_id = %s AND event_id BETWEEN %d AND %d", link.IDs(thread), max(until-longHistoryReach, 0), until))
	}
	events, err := r.events(longHistory+strings.Join(conditions, " OR "), nil)
	for _, span := range spans {
		thread, _ := facts.SpanOf(span)
		r.facts.LongHistory.Put(span, slices.DeleteFunc(slices.Clone(events), func(e facts.Event) bool { return e.Thread != thread }), err)
	}
}

// longHistoryByText sends checksums, so that no text of the application's goes back to the server.
func (r reader) longHistoryByText(checksums []string) {
	condition := fmt.Sprintf("CRC32(LEFT(CAST(sql_text AS BINARY), %d)) IN (%s)", facts.ComparedText, link.IDs(checksums...))
	events, err := r.events(longHistory+condition, nil)
	live.File(&r.facts.LongHistoryByText, checksums, func(e facts.Event) string { return facts.TextKey(e.SQL) }, events, err)
}

// events reads the finished statements of a history that meet a condition, if there is one,
// and some threads' running statements. The timers count from the server's
// start, so it also reads its own timer, which is the present.
func (r reader) events(finished string, running []string) ([]facts.Event, *fact.Failure) {
	queryID := "NULL"
	if r.facts.Server.DataLocks && r.conn.AtLeast(8, 0, 14) {
		queryID = "statement_id"
	}
	selectFrom := `SELECT thread_id, event_id, end_event_id, event_name, sql_text, current_schema, mysql_errno, rows_examined, rows_affected,
		rows_sent, message_text, timer_start, timer_end, lock_time, object_type, object_schema, object_name, nesting_event_type, ` + queryID + " AS query_id FROM performance_schema."
	own := r.ownThread()
	statement := selectFrom + "events_statements_current WHERE end_event_id IS NULL AND thread_id IN (" + link.IDs(append(slices.Clone(running), own)...) + ")"
	if finished != "" {
		statement = selectFrom + finished + " UNION ALL " + statement
	}
	var now uint64
	var timers [][2]uint64
	events, err := live.Rows(r.ctx, r.conn, func(row link.Row) facts.Event {
		if timers = append(timers, [2]uint64{row.Uint("timer_start"), row.Uint("timer_end")}); row.Text("thread_id") == own && row.Int("end_event_id") == 0 {
			now = row.Uint("timer_end")
		}
		return scanEvent(row)
	}, statement)
	readingAge := time.Since(r.facts.TakenAt).Seconds()
	// The timers are in picoseconds, and wrap after 213 days.
	ago := func(timer uint64) float64 {
		if age := now - timer; age < math.MaxUint64-1e12 {
			return math.Round(float64(age)/1e6) / 1e6
		}
		return 0 // just after the present was read
	}
	for i, timer := range timers {
		if now > 0 && timer[0] > 0 {
			events[i].Timed, events[i].StartedAgo, events[i].EndedAgo = true, ago(timer[0]), ago(timer[1])
			events[i].Recent = events[i].StartedAgo < readingAge || events[i].EndID > 0 && events[i].EndedAgo < readingAge
			events[i].Start, events[i].ReadAfter = float64(timer[0])/1e12, readingAge
		}
	}
	return events, err
}

func (r reader) ownThread() string {
	for _, t := range r.facts.Threads.Replies[fact.All].Rows {
		if t.Connection == r.conn.ID {
			return t.Thread
		}
	}
	return r.facts.Server.Thread
}

func scanEvent(row link.Row) facts.Event {
	// An UPDATE that leaves a row as it was does not count it as affected.
	matched, changed := int64(0), row.Int("rows_affected")
	if message := row.Text("message_text"); strings.HasPrefix(message, "Rows matched: ") {
		_, _ = fmt.Sscanf(message, "Rows matched: %d Changed: %d", &matched, &changed) // what it cannot read stays
	}
	name := row.Text("event_name")
	e := facts.Event{
		Thread: row.Text("thread_id"), ID: row.Int("event_id"), EndID: row.Int("end_event_id"), Name: name[strings.LastIndexByte(name, '/')+1:],
		SQL: row.Text("sql_text"), Schema: row.Text("current_schema"), QueryID: row.Text("query_id"), Errno: row.Int("mysql_errno"),
		Cut:      strings.HasSuffix(row.Text("sql_text"), "..."), // as the server marks it
		Examined: row.Int("rows_examined"), Rows: max(row.Int("rows_affected"), row.Int("rows_sent"), matched), Changed: changed,
		InTransaction: row.Text("nesting_event_type") == "TRANSACTION", Nested: strings.HasPrefix(name, "statement/sp/"),
		LockWait: row.Float("lock_time") / 1e12,
	}
	if e.Nested {
		e.RoutineType, e.Routine = row.Text("object_type"), row.Text("object_schema")+"."+row.Text("object_name")
	}
	return e
}

// preparedStatements lists them in the order in which they were prepared.
func (r reader) preparedStatements(threads []string) {
	rows, err := live.Rows(r.ctx, r.conn, func(row link.Row) facts.Event {
		text := row.Text("sql_text")
		return facts.Event{Thread: row.Text("owner_thread_id"), SQL: text, Cut: fills(text, facts.PollText)}
	}, `SELECT owner_thread_id, LEFT(sql_text, ?) AS sql_text FROM performance_schema.prepared_statements_instances
		WHERE count_execute > 0 AND owner_thread_id IN (`+link.IDs(threads...)+") ORDER BY statement_id LIMIT 2000", facts.PollText)
	live.File(&r.facts.PreparedStatements, threads, func(e facts.Event) string { return e.Thread }, rows, err)
}

func (r reader) lockers() {
	fill(r, &r.facts.Lockers, fact.All, column("thread_id"), `SELECT DISTINCT thread_id FROM performance_schema.events_statements_history
		WHERE event_name IN ('statement/sql/lock_tables', 'statement/sql/flush', 'statement/sql/lock_instance', 'statement/sql/backup')
		OR event_name = 'statement/sql/select' AND (sql_text LIKE '%SHARE MODE%' OR sql_text LIKE '%FOR SHARE%')`)
}
