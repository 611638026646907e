package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/model"
)

// pollText is how much of a statement a poll reads.
const pollText = 1024

// performance_schema.threads takes no server-wide mutex, unlike the processlist.
const selectThreads = `SELECT thread_id AS thread, name, processlist_id AS id, processlist_user AS user,
		processlist_host AS host, processlist_db AS db, processlist_command AS command, processlist_time AS time,
		processlist_state AS state, processlist_info AS info FROM performance_schema.threads WHERE processlist_id > 0`

// On MySQL 9, information_schema's processlist and innodb_trx fail with this
// while any connection's statement holds a four-byte character, such as an emoji.
const errCannotConvert = 3854

// readProcesslist visits one connection, or all when id is "".
func (r *reading) readProcesslist(ctx context.Context, id string, textLength int, visit func(link.Row)) error {
	statement := "SELECT id, user, host, db, command, time, state, LEFT(info, ?) AS info FROM information_schema.processlist"
	if id != "" {
		statement += " WHERE id = " + link.IDs(id)
	}
	if err := r.conn.Each(ctx, statement, visit, textLength); link.Number(err) != errCannotConvert {
		return err
	}
	return r.conn.Each(ctx, "SHOW FULL PROCESSLIST", func(row link.Row) {
		if id == "" || row.Text("id") == id {
			visit(row)
		}
	})
}

const turnOnPerformanceSchema = "Set performance_schema=ON in the server's option file, and restart it."

func (r *reading) performanceSchemaOn() bool { return r.conn.Variable("performance_schema") == "ON" }

func (r *reading) readThreads(ctx context.Context) {
	if r.performanceSchemaOn() {
		err := r.conn.Each(ctx, selectThreads, r.addThread)
		if r.threadsRead = err == nil && len(r.sessions) > 0; r.threadsRead {
			r.dropOwn()
			return
		}
		if err != nil {
			r.add(r.conn.Failure(model.SectionServer, "performance_schema, so some holders are inferred and last statements are missing",
				err, needPerformanceSchema))
		}
		clear(r.byThread)
		clear(r.sessions)
	} else {
		r.notice(model.SectionServer, "performance_schema is off, so an idle holder's last statement is not known", turnOnPerformanceSchema)
	}
	if err := r.readProcesslist(ctx, "", pollText, r.addThread); err != nil {
		r.blind(r.conn.Failure("", "the processlist", err, needProcess), model.SectionWaits, model.SectionMetadata)
	}
	r.dropOwn()
}

func (r *reading) addThread(row link.Row) {
	s := &session{thread: row.Text("thread"), Session: model.Session{
		ID: row.Text("id"), User: row.Text("user"), Host: row.Text("host"), DB: row.Text("db"),
		Idle: row.Text("command") == "Sleep", Seconds: max(row.Float("time"), 0),
	}}
	if !s.Idle {
		info := row.Text("info")
		s.State, s.Statement = row.Text("state"), strings.Clone(info[:min(len(info), pollText)])
	}
	if s.thread == "" {
		s.Host = link.WithoutPort(s.Host)
	} else {
		r.byThread[s.thread] = s
	}
	if isSystem(s.User, row.Text("command"), row.Text("name")) {
		s.Role = model.System
	}
	r.sessions[s.ID] = s
}

func (r *reading) dropOwn() {
	for _, id := range r.link.Own(r.conn) {
		if s := r.sessions[id]; s != nil {
			delete(r.byThread, s.thread)
			delete(r.sessions, id)
		}
	}
}

var (
	systemUsers    = []string{"system user", "event_scheduler", "mysql.session", "rdsadmin", "rdsrepladmin", "azure_superuser"}
	systemCommands = []string{"Binlog Dump", "Slave_", "Daemon", "Register ", "Group Replication"}
	systemThreads  = []string{"slave", "replica", "group_rpl", "event_scheduler", "wsrep"}
)

func isSystem(user, command, thread string) bool {
	return slices.Contains(systemUsers, user) ||
		slices.ContainsFunc(systemCommands, func(c string) bool { return strings.HasPrefix(command, c) }) ||
		slices.ContainsFunc(systemThreads, func(t string) bool { return strings.Contains(thread, t) })
}

func (s *session) running() bool { return !s.Idle && s.Statement != "" }

// unlisted reports whether the session could wait for a row without the
// status text showing it.
func (s *session) unlisted() bool {
	return !s.listed && s.running() && kindOfState(s.State) == ""
}

// age is how long the session can have held a lock that ends with its
// transaction or statement.
func (s *session) age() float64 {
	if s.Trx != nil && (s.Idle || s.Trx.Age > s.Seconds) {
		return s.Trx.Age
	}
	return s.Seconds
}

func oldestFirst(a, b *session) int {
	return cmp.Or(cmp.Compare(b.age(), a.age()), model.CompareIDs(a.ID, b.ID))
}

// mostBlockers bounds one wait's list of blockers.
const mostBlockers = 50

// blockedBy is the wait with these blockers, other than the waiter itself.
func blockedBy(wait model.Wait, blockers []*session, waiter *session) *model.Wait {
	for _, s := range blockers {
		if s == waiter || slices.Contains(wait.Blockers, s.ID) {
			continue
		}
		if len(wait.Blockers) == mostBlockers {
			wait.More = true
			break
		}
		wait.Blockers = append(wait.Blockers, s.ID)
	}
	return &wait
}

// rootsFirst puts those that wait for nothing first, so that a cut list keeps them.
func rootsFirst(a, b *session) int {
	waits := func(s *session) int {
		if s.request != nil || kindOfState(s.State) != "" {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(waits(a), waits(b)), oldestFirst(a, b))
}
