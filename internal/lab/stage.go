package lab

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Stage is a fresh shop schema and the connections that play on it. After its
// first error it does nothing, so that an incident reads as a script.
type Stage struct {
	*Server
	Err error

	pools    []*sql.DB
	sessions []*Session
	undo     []string
	tools    []*Running
}

const (
	accountPassword = "lab"
	patience        = time.Minute
)

// Numbers is a derived table of the integers n from 0 to 10^digits - 1.
func Numbers(digits int) string {
	var terms, tables []string
	for i := range digits {
		terms = append(terms, fmt.Sprintf("d%d.d * 1%s", i, strings.Repeat("0", i)))
		tables = append(tables, fmt.Sprintf("shop.digits d%d", i))
	}
	return "(SELECT " + strings.Join(terms, " + ") + " AS n FROM " + strings.Join(tables, ", ") + ") numbers"
}

var shop = []string{
	"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop",
	"CREATE TABLE shop.digits (d INT PRIMARY KEY)", "INSERT INTO shop.digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9)",
	"CREATE TABLE shop.stock (id INT PRIMARY KEY, qty INT NOT NULL)",
	"INSERT INTO shop.stock SELECT n + 1, 500 FROM " + Numbers(3),
	"CREATE TABLE shop.orders (id INT PRIMARY KEY, user_id INT NOT NULL, code VARCHAR(20) NOT NULL, status VARCHAR(20), KEY by_user (user_id), UNIQUE KEY by_code (code))",
	"INSERT INTO shop.orders SELECT n * 10 + 10, n * 10 + 10, n + 1000, 'new' FROM " + Numbers(3),
	"CREATE TABLE shop.payments (id INT AUTO_INCREMENT PRIMARY KEY, order_id INT NOT NULL, amount INT NOT NULL)",
	"INSERT INTO shop.payments VALUES (1, 10, 25), (2, 20, 40)",
}

// NewStage rebuilds the shop schema. Its accounts are app, batch, deploy, report and backup.
func (s *Server) NewStage() *Stage { return s.NewStageOf(shop) }

// NewStageOf builds the shop schema from other statements.
func (s *Server) NewStageOf(schema []string) *Stage {
	st := &Stage{Server: s}
	st.Do(schema...)
	for _, account := range []string{"app", "batch", "deploy", "report", "backup"} {
		if !s.hasAccounts {
			st.Do("CREATE USER IF NOT EXISTS "+account+" IDENTIFIED BY '"+accountPassword+"'", "GRANT ALL ON *.* TO "+account)
			if s.IsMySQL8() { // no application has this, and killing its owner would take it too
				st.Do("REVOKE SYSTEM_USER ON *.* FROM " + account)
			}
		}
	}
	s.hasAccounts = st.Err == nil
	return st
}

// Do runs statements as the administrator.
func (st *Stage) Do(statements ...string) {
	if st.Err == nil {
		st.Err = st.Exec(statements...)
	}
}

// Undo notes a statement for Close to run.
func (st *Stage) Undo(statement string) { st.undo = append(st.undo, statement) }

// Connect opens a connection as an application account, and runs statements on it. It stands for a process of its own.
func (st *Stage) Connect(account string, statements ...string) *Session {
	return st.connectAs(sharedProcess+1+len(st.sessions), account).Run(statements...)
}

const sharedProcess = 4000

func (st *Stage) connectAs(pid int, account string) *Session {
	s := &Session{stage: st}
	s.connected, s.cancel = context.WithCancel(context.Background())
	if st.Err == nil {
		pool := st.pool(account, accountPassword, "shop", pid)
		st.pools = append(st.pools, pool)
		s.conn, st.Err = pool.Conn(context.Background())
	}
	if st.Err == nil {
		st.sessions = append(st.sessions, s)
		st.Err = s.conn.QueryRowContext(context.Background(), "SELECT CONNECTION_ID()").Scan(&s.ID)
	}
	return s
}

// Crowd blocks n new connections, each in its own statement.
func (st *Stage) Crowd(n int, account string, statement func(i int) string) []*Session {
	sessions := make([]*Session, n)
	for i := range sessions {
		sessions[i] = st.Connect(account)
	}
	st.block(sessions, statement)
	return sessions
}

// Same makes every connection of a Crowd run one statement.
func Same(statement string) func(int) string { return func(int) string { return statement } }

func (st *Stage) block(sessions []*Session, statement func(int) string) {
	before := st.waits(sessions...)
	for i, s := range sessions {
		s.Start(statement(i))
	}
	st.Until("the statements to wait", func() bool {
		for i, s := range sessions {
			if len(s.done) > 0 {
				st.Err = errors.Join(fmt.Errorf("%.200s did not wait", statement(i)), s.Result())
				break
			}
		}
		return st.waits(sessions...) >= before+len(sessions)
	})
}

// WaitsAboveInnoDB is a condition on the processlist. Not every "Waiting for" is a lock:
// on MySQL 8 even a read passes through "waiting for handler commit", and the query cache's lock is a mutex.
const WaitsAboveInnoDB = "(state LIKE 'Waiting for%lock' AND state <> 'Waiting for query cache lock' OR state IN ('Waiting for table flush', 'User lock'))"

// waits grows with each new wait. It reads none of the tables that locktop is tested on.
// Above InnoDB the server has no counter, so the end of one wait hides the start of another, unless only some sessions count.
func (st *Stage) waits(only ...*Session) int {
	if st.Version == TiDB {
		return st.Count("SELECT COUNT(DISTINCT trx_id) FROM information_schema.data_lock_waits") +
			st.Count("SELECT COUNT(DISTINCT job_id) FROM mysql.tidb_mdl_view")
	}
	waiting := "(" + WaitsAboveInnoDB + " OR state = 'User sleep')"
	if len(only) > 0 {
		waiting += " AND " + isOneOf(only)
	}
	return st.Count("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_waits'") + st.Connections(waiting)
}

// Connections counts the rows of the processlist that meet a condition.
func (st *Stage) Connections(condition string) int {
	return st.Count("SELECT COUNT(*) FROM " + st.processlist() + " WHERE " + condition)
}

// RefreshTrx leaves innodb_trx unread for long enough that its next reader gets a new copy. The server has no other way to ask for one.
func RefreshTrx() { time.Sleep(120 * time.Millisecond) }

// Age waits until the server has counted so many whole seconds of a connection's statement, or of its idle spell.
func (st *Stage) Age(id string, seconds int) {
	st.Until("a connection to age", func() bool { return st.Connections(fmt.Sprintf("id = %s AND time >= %d", id, seconds)) > 0 })
}

// States maps the statements of the connections that meet a condition to their states.
func (st *Stage) States(condition string) map[string]string {
	return st.Pairs("SELECT COALESCE(info, ''), COALESCE(state, '') FROM " + st.processlist() + " WHERE " + condition)
}

func (st *Stage) processlist() string {
	switch st.Version {
	case "9": // where the other table fails while a statement holds an emoji
		return "performance_schema.processlist"
	case TiDB:
		return "information_schema.cluster_processlist"
	}
	return "information_schema.processlist"
}

// Count is the number in the last column of a query's one row.
func (st *Stage) Count(query string) (n int) {
	into := []any{&n}
	if strings.HasPrefix(query, "SHOW") {
		into = []any{new(string), &n}
	}
	if st.Err == nil {
		st.Err = st.DB.QueryRow(query).Scan(into...)
	}
	return n
}

// Pairs maps the first column of a query's rows to the second.
func (st *Stage) Pairs(query string) map[string]string {
	pairs := map[string]string{}
	if st.Err != nil {
		return pairs
	}
	rows, err := st.DB.Query(query)
	if st.Err = err; err != nil {
		return pairs
	}
	defer rows.Close()
	for rows.Next() && st.Err == nil {
		var key, value string
		st.Err = rows.Scan(&key, &value)
		pairs[key] = value
	}
	st.Err = errors.Join(st.Err, rows.Err())
	return pairs
}

// Status is the text of SHOW ENGINE INNODB STATUS.
func (st *Stage) Status() (text string) {
	if st.Err == nil {
		st.Err = st.DB.QueryRow("SHOW ENGINE INNODB STATUS").Scan(new(string), new(string), &text)
	}
	return text
}

// Until waits for a condition. Asking can be dear among thousands of connections, so it rests for longer than that takes.
func (st *Stage) Until(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); st.Err == nil; {
		asked := time.Now()
		if holds() {
			return
		}
		if asked.After(deadline) {
			st.Err = errors.New("timed out waiting for " + what)
		}
		time.Sleep(min(max(10*time.Millisecond, 2*time.Since(asked)), time.Second))
	}
}

// commands has the processlist's command for each session that is still connected.
func (st *Stage) commands(sessions ...*Session) map[string]string {
	return st.Pairs("SELECT id, command FROM " + st.processlist() + " WHERE " + isOneOf(sessions))
}

// isOneOf is a condition on the processlist. No connection has the id 0, which keeps the list from being empty.
func isOneOf(sessions []*Session) string {
	return "id IN (" + strings.Join(append(ids(sessions...), "0"), ",") + ")"
}

func runs(command string) bool { return command != "" && command != "Sleep" && command != "Killed" }

// end has the clients hang up, and kills only those that are in a statement.
// On a busy 5.7, an idle connection can outlive its KILL for hours.
// The processlist alone cannot tell: it shows a command while a connection quits, and just after its last answer.
func (st *Stage) end(sessions []*Session) {
	commands := st.commands(sessions...)
	for _, s := range slices.Backward(sessions) { // so that no waiter gets its turn
		if s.Waiting() && runs(commands[s.ID]) {
			_ = st.Exec("KILL " + s.ID) // it may have gone already
		}
	}
	for _, s := range slices.Backward(sessions) {
		s.cancel()
		_ = s.conn.Close()
	}
	st.Until("the connections to end", func() bool {
		commands = st.commands(sessions...)
		for _, s := range sessions {
			if s.abandoned.Load() && runs(commands[s.ID]) {
				_ = st.Exec("KILL " + s.ID)
			}
		}
		return len(commands) == 0
	})
}

// Close ends every connection.
func (st *Stage) Close() error {
	failure := st.Err
	st.Err = nil
	st.stopTools()
	st.end(st.sessions)
	for _, pool := range st.pools {
		_ = pool.Close()
	}
	st.Do(st.undo...)
	st.sessions, st.pools, st.undo = nil, nil, nil
	return errors.Join(failure, st.Err)
}
