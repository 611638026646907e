package link

import (
	"context"
	"fmt"

	"locktop/model"
)

// This file has every session variable that locktop depends on. A site's
// defaults and its init_connect could otherwise cut an answer short in silence.
// ProxySQL stops routing a connection that sets one which it does not track, so check a new one against its list.

// OwnSchema is the default schema of locktop's connections. Every server's processlist shows it, and no application works in it.
const OwnSchema = "information_schema"

// everywhere holds for all flavors, so it is set before anything is read. Vitess takes the limit for a signed number.
var everywhere = []string{"SET NAMES utf8mb4", "SET SESSION autocommit = 1, sql_mode = '', sql_select_limit = 9223372036854775807, sql_big_selects = 1"}

// innoDB is for MySQL and MariaDB. trx_started is in the system zone, whatever the session's is.
const innoDB = `lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, time_zone = 'SYSTEM', wait_timeout = 28800,
	sql_safe_updates = 0, long_query_time = 31536000`

// required bounds what the connection can cost the server.
var required = map[model.Flavor][]string{
	model.MySQL:   {"SET SESSION max_execution_time = 4000, " + innoDB, repeatableRead},
	model.MariaDB: {"SET SESSION max_statement_time = 4, " + innoDB, repeatableRead},
	model.TiDB:    {"SET SESSION max_execution_time = 2000, innodb_lock_wait_timeout = 1", noLimit},
}

// Under SERIALIZABLE, an EXPLAIN would lock the rows that it looks up.
const repeatableRead = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"

// prepare gives a new connection known settings, and learns what it has reached.
func (c *Conn) prepare(ctx context.Context, initCommand string) error {
	// With this on, a Galera node answers no read while its applier is blocked.
	// So it cannot be asked first whether it is one, and other servers refuse it.
	_ = c.Exec(ctx, "SET SESSION wsrep_sync_wait = 0")
	if err := c.execAll(ctx, everywhere); err != nil {
		return err
	}
	if initCommand != "" {
		if err := c.Exec(ctx, initCommand); err != nil {
			return fmt.Errorf("--init-command failed: %w", err)
		}
	}
	if err := c.identify(ctx); err != nil {
		return err
	}
	if err := c.execAll(ctx, required[c.Flavor]); err != nil {
		return err
	}
	if c.Variable("sql_quote_show_create") == "OFF" { // InnoDB would print names with nothing to end them
		_ = c.Exec(ctx, "SET SESSION sql_quote_show_create = 1")
	}
	// This keeps the polls out of the slow log. ProxySQL does not track it, and since 8.0.27 not every account may set it.
	if c.Variable("log_queries_not_using_indexes") == "ON" && c.Proxy == "" {
		_ = c.Exec(ctx, "SET SESSION min_examined_row_limit = 4294967295")
	}
	if c.Flavor != model.TiDB {
		_ = c.Exec(ctx, "USE "+OwnSchema) // without it, another locktop may list this connection as a candidate
	}
	return c.lost
}

// Any lower limit makes TiDB add a LIMIT to each plan.
const noLimit = "SET SESSION sql_select_limit = 18446744073709551615"

func (c *Conn) execAll(ctx context.Context, statements []string) error {
	for _, statement := range statements {
		if err := c.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
