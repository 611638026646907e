package link

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/sqltext"
	"locktop/model"
)

// Server is what a connection learnt about the other end when it opened.
type Server struct {
	Flavor model.Flavor
	// Version is the release number alone, such as 8.4.2.
	Version string
	Run     model.Run
	// ProxySQL is set when ids and KILL are the proxy's own, not the server's.
	ProxySQL bool

	account   string
	variables map[string]string
}

// Variable is one of the server variables that identify reads, or "".
func (s *Server) Variable(name string) string { return s.variables[name] }

// RDS reports whether the server is Amazon RDS or Aurora.
func (s *Server) RDS() bool {
	return strings.HasPrefix(s.Variable("basedir"), "/rdsdbbin") || s.Variable("aurora_version") != ""
}

// AtLeast compares Version with a release such as 8, 0, 14.
func (s *Server) AtLeast(release ...int) bool {
	own := make([]int, 3)
	for i, part := range strings.SplitN(s.Version, ".", 3) {
		own[i], _ = strconv.Atoi(part)
	}
	return slices.Compare(own[:len(release)], release) >= 0
}

// Grant is the statement that gives this account a privilege.
func (s *Server) Grant(privilege string) string {
	at := strings.LastIndexByte(s.account, '@')
	if at < 0 {
		return "GRANT " + privilege + " TO ...;"
	}
	quote := func(name string) string {
		if quoted := sqltext.Quote(name); quoted[0] == '\'' {
			return quoted
		}
		return sqltext.QuoteName(name)
	}
	return fmt.Sprintf("GRANT %s TO %s@%s;", privilege, quote(s.account[:at]), quote(s.account[at+1:]))
}

// SHOW passes over the variables that a flavor lacks, where SELECT would fail.
const showVariables = `SHOW VARIABLES WHERE Variable_name IN ('version', 'version_comment', 'tidb_txn_mode',
	'server_uuid', 'server_id', 'hostname', 'port', 'max_connections', 'performance_schema',
	'performance_schema_max_sql_text_length', 'basedir', 'aurora_version')`

func (c *Conn) identify(ctx context.Context) error {
	// ProxySQL answers this itself only when it is spelled exactly so, untagged.
	err := c.send(ctx, "select @@version_comment limit 1", func(r Row) {
		c.ProxySQL = strings.Contains(r.Cells()[0], "ProxySQL")
	}, nil)
	if err != nil {
		return err
	}
	c.variables = map[string]string{}
	if err = c.Each(ctx, showVariables, func(r Row) { c.variables[r.Text("variable_name")] = r.Text("value") }); err != nil {
		return err
	}
	if err = c.readStart(ctx); err != nil {
		return err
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
	case strings.Contains(version, "MariaDB"):
		c.Flavor = model.MariaDB
	}
	c.Run.ID = c.Variable("server_uuid")
	if c.Flavor != model.MySQL {
		c.Run.ID = c.Variable("hostname") + ":" + c.Variable("port") + "/" + c.Variable("server_id")
	}
	return nil
}

// readStart takes the uptime from the clock. That needs two statements, so it
// is tried again until they fall within a second.
func (c *Conn) readStart(ctx context.Context) error {
	for {
		asked := time.Now()
		err := c.Each(ctx, "SELECT CONNECTION_ID() AS id, CURRENT_USER() AS account, UNIX_TIMESTAMP() AS clock", func(r Row) {
			c.ID, c.account, c.Run.Started = r.Text("id"), r.Text("account"), r.Int("clock")
		})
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

// limits is the statement that bounds what this connection can cost the
// server. It sets only what the flavor accepts.
func (s *Server) limits() string {
	if s.Flavor == model.TiDB {
		return "SET SESSION autocommit = 1, SESSION max_execution_time = 8000, SESSION innodb_lock_wait_timeout = 1"
	}
	statementLimit := "max_execution_time = 4000"
	if s.Flavor == model.MariaDB {
		statementLimit = "max_statement_time = 4"
	}
	// trx_started is in the system zone, whatever the session's is.
	return "SET SESSION " + statementLimit + `, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1,
		autocommit = 1, time_zone = 'SYSTEM', wait_timeout = 28800, sql_select_limit = 18446744073709551615`
}
