package link

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/connect"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Server is what a connection learnt about the other end when it opened.
type Server struct {
	Flavor model.Flavor
	// Version is the release number alone, such as 8.4.2.
	Version string
	Run     model.Run
	// Proxy is set when ids and KILL may be a proxy's own, or reach another server.
	Proxy string
	// Managed names the service that runs it, or is "".
	Managed model.Service
	// KillProcedure is rds_kill or az_kill on a managed server, which grants nobody KILL.
	KillProcedure string

	account   string
	variables map[string]string
}

// Variable is one of the server variables that identify reads, or "".
func (s *Server) Variable(name string) string { return s.variables[name] }

// AtLeast compares Version with a release such as 8, 0, 14.
func (s *Server) AtLeast(release ...int) bool {
	own := make([]int, 3)
	for i, part := range strings.SplitN(s.Version, ".", 3) {
		own[i], _ = strconv.Atoi(part)
	}
	return slices.Compare(own[:len(release)], release) >= 0
}

// Grantee is this account, as GRANT takes it.
func (s *Server) Grantee() string {
	at := strings.LastIndexByte(s.account, '@')
	if at < 0 {
		return "..."
	}
	return sqltext.QuoteAccount(s.account[:at], s.account[at+1:])
}

// Grant is the statement that gives this account a privilege.
func (s *Server) Grant(privilege string) string {
	return "GRANT " + privilege + " TO " + s.Grantee() + ";"
}

// SHOW passes over the variables that a flavor lacks, where SELECT would fail.
const showVariables = `SHOW VARIABLES WHERE Variable_name IN ('version', 'version_comment', 'tidb_txn_mode', 'log_queries_not_using_indexes', 'sql_quote_show_create',
	'server_uuid', 'server_id', 'hostname', 'port', 'max_connections', 'performance_schema',
	'performance_schema_max_sql_text_length', 'basedir', 'aurora_version', 'gtid_domain_id',
	'lower_case_table_names', 'wsrep_on', 'group_replication_group_name')`

// TiDB's SHOW works out every variable before it applies a WHERE, and some come from TiKV, which may be sick.
const selectTiDBVariables = `SELECT @@version AS version, @@tidb_txn_mode AS tidb_txn_mode, @@server_id AS server_id,
	@@hostname AS hostname, @@port AS port, @@max_connections AS max_connections`

func (c *Conn) readVariables(ctx context.Context) error {
	var comment string
	// ProxySQL answers this itself only when it is spelled exactly so, untagged.
	if err := c.send(ctx, "select @@version_comment limit 1", func(r Row) { comment = r.Cells()[0] }, nil); err != nil {
		return err
	}
	if c.variables = map[string]string{}; strings.Contains(comment, "ProxySQL") {
		c.Proxy = "ProxySQL"
	}
	if !strings.Contains(comment, "TiDB") {
		return c.Each(ctx, showVariables, func(r Row) { c.variables[r.Text("variable_name")] = r.Text("value") })
	}
	c.variables["version_comment"] = comment
	return c.Each(ctx, selectTiDBVariables, func(r Row) {
		for _, name := range r.Columns {
			c.variables[name] = r.Text(name)
		}
	})
}

func (c *Conn) identify(ctx context.Context) error {
	if err := c.readVariables(ctx); err != nil {
		return err
	}
	// At a higher level, a member holds back each read and KILL while its applier is blocked. Before 8.0.14 there is no such setting.
	if c.Variable("group_replication_group_name") != "" {
		_ = c.Exec(ctx, "SET SESSION group_replication_consistency = 'EVENTUAL'")
	}
	version := c.Variable("version")
	c.Flavor, c.Version = model.MySQL, releaseNumber(version)
	switch {
	// server-version can replace TiDB's version string with anything.
	case c.Variable("tidb_txn_mode") != "", strings.Contains(version+c.Variable("version_comment"), "TiDB"):
		c.Flavor = model.TiDB
		_, version, _ = strings.Cut(version, "TiDB-")
		// Where the function is refused, the version string has to do.
		_ = c.Each(ctx, "SELECT TIDB_VERSION() AS build", func(r Row) { _, version, _ = strings.Cut(r.Text("build"), "Release Version: ") })
		c.Version = releaseNumber(strings.TrimPrefix(version, "v"))
	// --version can replace MariaDB's too, so it is known by a variable of its own.
	case c.Variable("gtid_domain_id") != "":
		c.Flavor = model.MariaDB
		if !strings.Contains(version, "MariaDB") {
			_ = c.Each(ctx, "SELECT plugin_auth_version AS version FROM information_schema.plugins WHERE plugin_name = 'InnoDB'",
				func(r Row) { c.Version = releaseNumber(r.Text("version")) })
		}
	}
	if err := c.readStart(ctx); err != nil {
		return err
	}
	if c.Flavor != model.TiDB {
		c.findKillProcedure(ctx)
		c.findService()
	}
	c.Run.ID = c.Variable("server_uuid")
	if c.Flavor != model.MySQL {
		c.Run.ID = c.Variable("hostname") + ":" + c.Variable("port") + "/" + c.Variable("server_id")
	}
	return nil
}

// findProxy knows a proxy by its greeting, which has its own number for the connection.
// MaxScale takes a KILL to mean that number, and MySQL Router can send a read and a KILL to different servers.
func (c *Conn) findProxy(greeting connect.Greeting) {
	id, _ := strconv.ParseUint(c.ID, 10, 64)
	switch version := strings.ToLower(greeting.Version); {
	case c.Proxy != "", version == "":
	case strings.Contains(version, "maxscale"):
		c.Proxy = "MaxScale"
	case strings.HasSuffix(version, "-router"):
		c.Proxy = "MySQL Router"
	case uint32(id) != greeting.ConnectionID && c.Flavor != model.TiDB: // a kill on TiDB is tied to a timestamp
		c.Proxy = "a proxy that numbers connections itself"
	}
}

// readStart takes the uptime from the clock. That needs two statements, so it
// is tried again until they fall within a second.
func (c *Conn) readStart(ctx context.Context) error {
	for {
		asked := time.Now()
		err := c.Each(ctx, "SELECT CONNECTION_ID() AS id, CURRENT_USER() AS account, UNIX_TIMESTAMP() AS clock", func(r Row) {
			c.ID, c.account, c.Run.Started = r.Text("id"), r.Text("account"), r.Int("clock")
		})
		// TiDB's status needs its storage too. Its transactions' ids are unique across restarts.
		if c.Flavor == model.TiDB {
			c.Run.Started = 0
			return err
		}
		if err == nil {
			err = c.Each(ctx, "SHOW GLOBAL STATUS LIKE 'Uptime'", func(r Row) { c.Run.Started -= r.Int("value") })
		}
		// On a link that is always slow, the best so far has to do.
		if deadline, _ := ctx.Deadline(); err != nil || time.Since(asked) < time.Second || time.Until(deadline) < 3*time.Second {
			return err
		}
	}
}

func releaseNumber(version string) string {
	return strings.TrimRight(version[:len(version)-len(strings.TrimLeft(version, "0123456789."))], ".")
}

// findKillProcedure sees only a procedure that the account may run. RDS is known without that.
func (c *Conn) findKillProcedure(ctx context.Context) {
	if strings.HasPrefix(c.Variable("basedir"), "/rdsdbbin") || c.Variable("aurora_version") != "" {
		c.KillProcedure = "rds_kill"
		return
	}
	// A failure leaves plain KILL, whose refusal names the privilege.
	_ = c.Each(ctx, `SELECT routine_name AS name FROM information_schema.routines
		WHERE routine_schema = 'mysql' AND routine_name IN ('rds_kill', 'az_kill')`, func(r Row) { c.KillProcedure = r.Text("name") })
}

func (c *Conn) findService() {
	switch {
	case c.Variable("aurora_version") != "":
		c.Managed = model.Aurora
	case c.KillProcedure == "rds_kill":
		c.Managed = model.RDS
	case c.KillProcedure == "az_kill", strings.HasSuffix(c.Variable("version"), "-azure"):
		c.Managed, c.KillProcedure = model.Azure, "az_kill"
	case strings.Contains(c.Variable("version"), "-google"):
		c.Managed = model.CloudSQL
	}
}

// Describe is the server in the model's terms.
func (l *Link) Describe(c *Conn) model.Server {
	return model.Server{Flavor: c.Flavor, Version: c.Version, Address: l.Address, Run: c.Run, KillProcedure: c.KillProcedure, Managed: c.Managed}
}
