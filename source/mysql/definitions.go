package mysql

import (
	"context"
	"fmt"

	"locktop/internal/footprint"
	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

// None of these statements queues behind a pending ALTER.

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
