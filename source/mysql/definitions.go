package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"locktop/internal/alter"
	"locktop/internal/footprint"
	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

// None of these statements queues behind a pending ALTER. A definition waits only for a DDL that has the table to itself.

// DialectOf is the rules by which a server locks.
func DialectOf(conn *link.Conn) footprint.Dialect {
	return footprint.Dialect{MariaDB: conn.Flavor == model.MariaDB, MySQL8: conn.Flavor == model.MySQL && conn.AtLeast(8), FoldsCase: foldsCase(conn)}
}

// DefaultIsolation is that of a connection which sets none. The variable has two names.
func DefaultIsolation(ctx context.Context, conn *link.Conn) (level string, err error) {
	err = conn.Each(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('transaction_isolation', 'tx_isolation')", func(row link.Row) {
		level = sqltext.IsolationIn(row.Text("value"))
	})
	return level, err
}

// TablesOf lists a schema's tables and views, as far as the account may see them.
func TablesOf(ctx context.Context, conn *link.Conn, schema string) (names []string, err error) {
	err = conn.Each(ctx, "SELECT table_name AS name FROM information_schema.tables WHERE table_schema = ?", func(row link.Row) {
		names = append(names, row.Text("name"))
	}, schema)
	return names, err
}

// DefinitionOf is the statements that would make a table or a view, and its triggers.
func DefinitionOf(ctx context.Context, conn *link.Conn, schema, table string) (statements []string, err error) {
	err = conn.Each(ctx, "SHOW CREATE TABLE "+sqltext.QuoteName(schema)+"."+sqltext.QuoteName(table), func(row link.Row) {
		statements = append(statements, row.Cells()[1])
	})
	if err != nil {
		return nil, err
	}
	err = conn.Each(ctx, `SELECT trigger_name AS name, action_timing AS timing, event_manipulation AS event, action_statement AS body
		FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ?`, func(row link.Row) {
		statements = append(statements, fmt.Sprintf("CREATE TRIGGER %s %s %s ON %s FOR EACH ROW %s",
			sqltext.QuoteName(row.Text("name")), row.Text("timing"), row.Text("event"), sqltext.QuoteName(table), row.Text("body")))
	}, schema, table)
	return statements, err
}

// AlterRules are the version and the settings by which a server changes a table, as a new connection would have them.
func AlterRules(ctx context.Context, conn *link.Conn) (alter.Server, error) {
	server := conn.Server
	rules := alter.Server{Dialect: DialectOf(conn), AtLeast: server.AtLeast, Charsets: map[string]alter.Charset{}}
	set := map[string]string{}
	unread := conn.Each(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('sql_mode', 'foreign_key_checks', 'old_alter_table', 'alter_algorithm', 'collation_server')`, func(row link.Row) {
		set[row.Text("variable_name")] = row.Text("value")
	})
	rules.Strict, rules.ChecksKeys = sqltext.IsStrict(set["sql_mode"]), set["foreign_key_checks"] != "OFF"
	rules.AlwaysCopies, rules.Collation = set["old_alter_table"] == "ON" || set["alter_algorithm"] == "COPY", set["collation_server"]
	unlisted := conn.Each(ctx, "SHOW CHARACTER SET", func(row link.Row) {
		cells := row.Cells()
		rules.Charsets[alter.Canonical(cells[0])] = alter.Charset{Collation: alter.Canonical(cells[2]), MostBytes: int(row.Int("maxlen"))}
	})
	var err error
	rules.Isolation, err = DefaultIsolation(ctx, conn)
	return rules, errors.Join(unread, unlisted, err)
}

// SizeOf is nil for a table of which the server gives this account no estimate.
func SizeOf(ctx context.Context, conn *link.Conn, schema, table string) (size *model.TableSize, err error) {
	statistics := "innodb_sys_tablestats"
	if DialectOf(conn).MySQL8 { // which otherwise answers with figures that are up to a day old
		statistics, err = "innodb_tablestats", conn.Exec(ctx, "SET SESSION information_schema_stats_expiry = 0")
	}
	take := func(row link.Row) { size = &model.TableSize{Rows: row.Int("n"), Bytes: row.Int("bytes")} }
	if err == nil {
		err = conn.Each(ctx, `SELECT table_rows AS n, data_length + index_length AS bytes FROM information_schema.tables
			WHERE table_schema = ? AND table_name = ? AND table_rows IS NOT NULL`, take, schema, table)
	}
	if err == nil && size == nil { // this needs only PROCESS, and has the tables that are open
		err = conn.Each(ctx, `SELECT num_rows AS n, (clust_index_size + other_index_size) * @@innodb_page_size AS bytes
			FROM information_schema.`+statistics+` WHERE name = ? AND clust_index_size > 0`, take, schema+"/"+table)
	}
	if err == nil && size.IsSmall() { // the estimate can be from before the table was filled
		spaces := strings.Replace(statistics, "tablestats", "tablespaces", 1)
		err = conn.Each(ctx, "SELECT file_size FROM information_schema."+spaces+" WHERE name = ?", func(row link.Row) {
			size.Bytes = max(size.Bytes, row.Int("file_size"))
		}, schema+"/"+table)
	}
	return size, err
}

// ChildrenOf lists the tables of its schema whose foreign keys point to a table.
func ChildrenOf(ctx context.Context, conn *link.Conn, schema, table string) (names []string, err error) {
	err = conn.Each(ctx, `SELECT DISTINCT table_name AS name FROM information_schema.key_column_usage
		WHERE table_schema = ? AND referenced_table_name = ?`, func(row link.Row) { names = append(names, row.Text("name")) }, schema, table)
	return names, err
}
