// Package faketidb stands in for a two-node TiDB cluster, which the lab cannot
// install. locktop's own SQL runs on a real MySQL 8 that holds tables with
// TiDB's columns; a proxy plays what is particular to TiDB.
package faketidb

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"locktop/internal/connect"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/internal/sqltext"
)

// The nodes. Every connection reaches Near.
const (
	Near = "10.0.0.1:10080"
	Far  = "10.0.0.2:10080"
)

// Behaviour is what a test can change about the cluster.
type Behaviour struct {
	GlobalKill bool
	// FarDown makes the far node's rows give way to a warning.
	FarDown bool
	// FarHangs holds every CLUSTER_ table until the client gives up. StoreHangs holds all that asks TiKV, and SummariesHang the statement summaries.
	FarHangs, StoreHangs, SummariesHang bool
	// NoTokens holds every statement, as on a node that runs all the statements that it may.
	NoTokens bool
	// NoProcess refuses what needs the PROCESS privilege. ProcessByRole does so only for CLUSTER_ tables, which go by the default roles.
	NoProcess, ProcessByRole bool
	// NoSummaries turns tidb_enable_stmt_summary off.
	NoSummaries bool
	// IgnoreKills answers OK and ends nothing.
	IgnoreKills bool
	// Disguised replaces the version string, as server-version can.
	Disguised bool
}

// Cluster is the stand-in.
type Cluster struct {
	*lab.Proxy
	Settings connect.Settings

	t       testing.TB
	server  *lab.Server
	release string
	mu      sync.Mutex
	how     Behaviour
	serial  uint64
	// ticked is the moment up to which the processlist's times have been counted.
	ticked time.Time
}

// New builds a cluster of a release such as "6.5" on a MySQL 8 server.
func New(t testing.TB, server *lab.Server, release string, how Behaviour) *Cluster {
	t.Helper()
	c := &Cluster{t: t, server: server, release: release, how: how, ticked: time.Now()}
	labtest.Check(t, server.Exec(tables(release)...))
	c.Proxy, c.Settings = labtest.Proxy(t, server)
	c.Rewrite(c.answer)
	c.Greet(strings.Trim(c.version(how), "'"))
	return c
}

// Behave changes the behaviour.
func (c *Cluster) Behave(how Behaviour) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.how = how
}

// Exec changes the cluster's tables.
func (c *Cluster) Exec(statement string, args ...any) {
	if _, err := c.server.DB.Exec(statement, args...); err != nil {
		c.t.Errorf("%s: %v", statement, err)
	}
}

// Digest is a statement's digest, and enters it in the statement summaries.
func (c *Cluster) Digest(statement string) string {
	text := strings.ToLower(sqltext.Shape(statement))
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
	c.Exec("INSERT INTO tidb.cluster_statements_summary VALUES (?, ?, ?, NOW(), '', 'tidb', 0, 0)", Near, digest, text)
	return digest
}

// Session is a connection with an open transaction. It is idle unless Running is set.
type Session struct {
	Node, ID, Running string
	Earlier           []string
	Age, Waited       time.Duration
	Keys              int
	// State replaces LockWaiting, and LockCall how long the current call has lasted.
	State    string
	LockCall time.Duration
}

// Open adds a session, and returns its transaction's id.
func (c *Cluster) Open(s Session) string {
	c.serial++
	began := time.Now().Add(-s.Age)
	trx := fmt.Sprint(uint64(began.UnixMilli())<<18 | c.serial)
	var digests []string
	for _, statement := range append([]string{"BEGIN"}, s.Earlier...) {
		digests = append(digests, c.Digest(statement))
	}
	// The node prints times in its own zone.
	local := func(t time.Time) any { return t.UTC().Add(8 * time.Hour).Format("2006-01-02 15:04:05.000000") }
	state, command, digest, info, waiting, seconds := "Idle", "Sleep", "", any(nil), any(nil), s.Age
	if s.Running != "" {
		state, command, digest, info, waiting, seconds = cmp.Or(s.State, "LockWaiting"), "Query", c.Digest(s.Running), s.Running, local(time.Now().Add(-cmp.Or(s.LockCall, s.Waited))), s.Waited
		digests = append(digests, digest)
	}
	list := `["` + strings.Join(digests, `","`) + `"]`
	if c.release < "5.2" {
		list, state = "["+strings.Join(digests, ", ")+"]", strings.Replace(state, "Idle", "Normal", 1)
	}
	c.Exec(`INSERT INTO tidb.cluster_tidb_trx (instance, id, start_time, state, waiting_start_time, mem_buffer_keys, session_id, user, db, all_sql_digests)
		VALUES (?, ?, ?, ?, ?, ?, ?, 'app', 'tidb', ?)`, s.Node, trx, local(began), state, waiting, s.Keys, s.ID, list)
	if c.release >= "6.3" {
		c.Exec("UPDATE tidb.cluster_tidb_trx SET related_table_ids = '53' WHERE id = ?", trx)
	}
	c.Exec(`INSERT INTO tidb.cluster_processlist (instance, id, user, host, db, command, time, state, info, digest, txnstart)
		VALUES (?, ?, 'app', '10.0.3.7:50412', 'tidb', ?, ?, 'in transaction', ?, ?, ?)`,
		s.Node, s.ID, command, int(seconds.Seconds()), info, digest, began.Format("01-02 15:04:05.000")+"("+trx+")")
	return trx
}

// Wait adds a row of DATA_LOCK_WAITS on shop.stock's row 1. A row with no digest is a lock being resolved.
func (c *Cluster) Wait(waiter, holder string, digest any) {
	c.Exec("INSERT INTO tidb.data_lock_waits (`key`, trx_id, current_holding_trx_id, sql_digest) VALUES ('7480000000000000355F728000000000000001', ?, ?, ?)", waiter, holder, digest)
	if c.release >= "5.2" {
		c.Exec(`UPDATE tidb.data_lock_waits SET key_info = '{"db_name":"shop","table_id":53,"table_name":"stock","handle_type":"int","handle_value":"1"}'`)
	}
}

// Connected reports whether a node still has the connection.
func (c *Cluster) Connected(node, id string) bool {
	var n int
	if err := c.server.DB.QueryRow("SELECT COUNT(*) FROM tidb.cluster_processlist WHERE instance = ? AND id = ?", node, id).Scan(&n); err != nil {
		c.t.Error(err)
	}
	return n > 0
}

var (
	lockTable = regexp.MustCompile(`information_schema\.(cluster_\w+|data_lock_waits|tidb_trx|processlist|deadlocks|client_errors\w+)`)
	refused   = regexp.MustCompile(`(?i)read.only|show engine|isolation|sql_auto_is_null|performance_schema\.|innodb_trx|format\s*=|analyze|ddl_jobs|tidb_mdl_view`)
	// SHOW with WHERE works out every variable or status, and some of them come from TiKV.
	asksTiKV = regexp.MustCompile(`data_lock_waits|mysql\.tidb|^SHOW (VARIABLES|GLOBAL STATUS)|tidb_gc_life_time`)
	guarded  = regexp.MustCompile(`data_lock_waits|\.deadlocks|client_errors|mysql\.tidb`)
	killForm = regexp.MustCompile(`^KILL (TIDB )?(CONNECTION|QUERY) (\d+)$`)
)

func signal(state string, number int, text string) string {
	return fmt.Sprintf("SIGNAL SQLSTATE '%s' SET MYSQL_ERRNO = %d, MESSAGE_TEXT = '%s'", state, number, text)
}

const plan = "SELECT 'Update_4' AS id, 'N/A' AS estRows, 'root' AS task, '' AS `access object`, 'N/A' AS `operator info`" +
	" UNION ALL SELECT '└─TableFullScan_6', '3.00', 'cop[tikv]', 'table:stock', 'eq(shop.stock.code, secret)'"

// tick lets the processlist's times grow, as a real cluster's do.
func (c *Cluster) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	passed := time.Since(c.ticked).Truncate(time.Second)
	if passed > 0 {
		c.ticked = c.ticked.Add(passed)
		c.Exec("UPDATE tidb.cluster_processlist SET time = time + ?", passed.Seconds())
	}
}

func (c *Cluster) answer(statement string) string {
	if strings.Contains(statement, "processlist") {
		c.tick()
	}
	c.mu.Lock()
	how := c.how
	c.mu.Unlock()
	sql := strings.TrimPrefix(statement, link.Tag)
	onEveryNode := strings.Contains(sql, ".cluster_")
	switch {
	case how.FarHangs && onEveryNode, how.StoreHangs && asksTiKV.MatchString(sql), how.NoTokens,
		how.SummariesHang && (strings.Contains(sql, "statements_summary") || strings.Contains(sql, "TIDB_DECODE")):
		return "DO SLEEP(20)"
	case strings.HasPrefix(sql, "SHOW VARIABLES"):
		return "SELECT 'version' AS Variable_name, " + c.version(how) + " AS Value UNION ALL SELECT 'tidb_txn_mode', 'pessimistic'"
	case strings.Contains(sql, "data_lock_waits") && strings.Contains(sql, "sql_digest") && c.countWaits() > 1024:
		return signal("HY000", 1105, "runtime error: index out of range [1024] with length 1024")
	case (how.NoProcess || how.ProcessByRole) && strings.Contains(sql, "cluster_deadlocks"):
		return signal("HY000", 1105, "other error: [planner:1227]Access denied; you need (at least one of) the PROCESS privilege(s) for this operation")
	case strings.Contains(sql, "tidb_table_id"):
		return "SELECT 53 AS id"
	case refused.MatchString(sql):
		c.t.Errorf("TiDB would refuse, or be slow to answer: %s", sql)
		return signal("42000", 1235, "not supported")
	case how.NoProcess && guarded.MatchString(sql):
		return signal("42000", 1227, "Access denied; you need the PROCESS privilege")
	case strings.HasPrefix(sql, "KILL"):
		return c.kill(killForm.FindStringSubmatch(sql), how)
	case strings.HasPrefix(sql, "EXPLAIN FOR CONNECTION ") && !c.Connected(Near, strings.TrimPrefix(sql, "EXPLAIN FOR CONNECTION ")):
		return signal("HY000", 1094, "Unknown thread id")
	case strings.HasPrefix(sql, "EXPLAIN "):
		return plan
	}
	statement = strings.NewReplacer(
		"TIDB_VERSION()", `'Release Version: v`+c.release+`.0\nEdition: Community'`, "TIDB_DECODE_SQL_DIGESTS", "tidb.decode_digests",
		"@@version_comment", "'TiDB Server (Apache License 2.0) Community Edition'", "@@version", c.version(how), "@@tidb_txn_mode", "'pessimistic'",
		"@@GLOBAL.tidb_gc_life_time", "'10m0s'", "@@GLOBAL.tidb_enable_stmt_summary", fmt.Sprint(!how.NoSummaries),
		"@@tidb_config", fmt.Sprintf(`'{"enable-global-kill": %t}'`, how.GlobalKill),
	).Replace(statement)
	if strings.HasSuffix(statement, ".data_lock_waits") { // TiKV's rows come before those of locks being resolved
		statement += " ORDER BY sql_digest IS NULL"
	}
	return lockTable.ReplaceAllStringFunc(statement, func(name string) string {
		table := strings.Replace(name, "information_schema", "tidb", 1)
		if how.FarDown && strings.Contains(name, ".cluster_") {
			return "(SELECT * FROM " + table + " WHERE instance <> '" + Far + "' AND CAST('" + Far + " is unreachable' AS SIGNED) >= 0) t"
		}
		if how.ProcessByRole && (strings.HasSuffix(name, "cluster_processlist") || strings.HasSuffix(name, "cluster_tidb_trx")) {
			return "(SELECT * FROM " + table + " WHERE user = 'root') t"
		}
		return table
	})
}

func (c *Cluster) version(how Behaviour) string {
	if how.Disguised {
		return "'8.0.36'"
	}
	return "'8.0.11-TiDB-v" + c.release + ".0'"
}

func (c *Cluster) countWaits() (n int) {
	labtest.Check(c.t, c.server.DB.QueryRow("SELECT COUNT(*) FROM tidb.data_lock_waits").Scan(&n))
	return n
}

// Finish ends a session's statement. The process list goes on counting from when that began.
func (c *Cluster) Finish(id string) {
	c.Exec("DELETE FROM tidb.data_lock_waits WHERE trx_id IN (SELECT id FROM tidb.cluster_tidb_trx WHERE session_id = ?)", id)
	c.Exec("UPDATE tidb.cluster_tidb_trx SET state = 'Idle', waiting_start_time = NULL, mem_buffer_keys = 1 WHERE session_id = ?", id)
	c.Exec("UPDATE tidb.cluster_processlist SET command = 'Sleep', info = NULL, digest = '' WHERE id = ?", id)
}

// Job adds a DDL job on shop.stock that waits for the nodes to take up its change.
func (c *Cluster) Job(id int) {
	c.Exec("INSERT INTO mysql.tidb_mdl_info VALUES (?, 1, '53')", id)
	c.Exec(`INSERT INTO mysql.tidb_ddl_job VALUES (?, '{"schema_name":"shop","table_name":"stock","query":"ALTER TABLE stock ADD c INT","state":1,"schema_state":1}')`, id)
}

func (c *Cluster) kill(form []string, how Behaviour) string {
	nodes := "instance = '" + Near + "'"
	switch {
	case how.IgnoreKills:
		return "DO 0"
	case how.GlobalKill:
		nodes = "TRUE"
	case form[1] == "":
		return signal("01000", 1105, "Invalid operation. Please use KILL TIDB instead")
	}
	if form[2] == "QUERY" {
		c.Exec("UPDATE tidb.cluster_processlist SET command = 'Sleep', info = NULL WHERE id = ? AND "+nodes, form[3])
		return "DO 0"
	}
	c.Exec("DELETE FROM tidb.data_lock_waits WHERE current_holding_trx_id IN (SELECT id FROM tidb.cluster_tidb_trx WHERE session_id = ? AND "+nodes+")", form[3])
	c.Exec("UPDATE tidb.cluster_tidb_trx SET waiting_start_time = NULL WHERE id NOT IN (SELECT trx_id FROM tidb.data_lock_waits)")
	c.Exec("DELETE FROM tidb.cluster_tidb_trx WHERE session_id = ? AND "+nodes, form[3])
	c.Exec("DELETE FROM tidb.cluster_processlist WHERE id = ? AND "+nodes, form[3])
	return "DO 0"
}
