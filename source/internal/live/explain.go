package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

// ExplainText plans another's statement, in that statement's schema and in a
// transaction that is rolled back. Its errors are ready to show.
func ExplainText(ctx context.Context, conn *link.Conn, schema, explain string, statement sqltext.Explainable, visit func(link.Row)) ([]link.Warning, error) {
	if err := refuseViews(ctx, conn, schema, statement); err != nil {
		return nil, err
	}
	defer func() {
		conn.RollBack(ctx)
		if conn.Exec(ctx, "SET SESSION sql_mode = ''") != nil || conn.Exec(ctx, "USE "+link.OwnSchema) != nil {
			conn.Discard()
		}
	}()
	// The last statement's schema must not stand in for a missing one. The
	// application's sql_mode is not known, and is most likely the server's.
	var mode string // which a proxy can track only as a literal
	err := conn.Each(ctx, "SELECT @@GLOBAL.sql_mode AS mode", func(row link.Row) { mode = row.Text("mode") })
	for _, step := range []string{"USE " + sqltext.QuoteName(cmp.Or(schema, link.OwnSchema)), "SET SESSION sql_mode = " + sqltext.Quote(mode), "START TRANSACTION"} {
		if err == nil {
			err = conn.Exec(ctx, step)
		}
	}
	if err == nil {
		err = conn.Each(ctx, explain+statement.SQL, visit)
	}
	switch number := link.Number(err); {
	case link.Denied(err), number == 1345:
		return nil, errors.New("this account lacks the privileges that the statement itself needs")
	case number == 1205:
		return nil, errors.New("EXPLAIN would have had to wait for a lock, and gave up after a second")
	case number == 1054, number == 1146:
		return nil, errors.New("it names something that only its own connection has, such as a procedure's variable or a temporary table")
	case number != 0: // the server's text can quote the statement's values
		return nil, fmt.Errorf("the server refused to explain it (error %d)", number)
	case err != nil:
		return nil, err
	}
	return conn.Warnings(ctx)
}

// refuseViews fails when the statement may read a view, whose hidden text could
// hold what EXPLAIN would run.
func refuseViews(ctx context.Context, conn *link.Conn, schema string, statement sqltext.Explainable) error {
	names := append(slices.Clone(statement.Names), schema)
	for _, name := range names {
		names = append(names, strings.ToLower(name)) // as lower_case_table_names stores it
	}
	marks, args := link.Marks(names)
	schemas, tables := "table_schema", "table_name"
	if conn.Flavor == model.TiDB { // which compares names without case, and stores them with it
		schemas, tables = "LOWER(table_schema)", "LOWER(table_name)"
	}
	var refusal error
	err := conn.Each(ctx, "SELECT 1 FROM information_schema.tables WHERE table_type = 'VIEW' AND "+
		schemas+" IN ("+marks+") AND "+tables+" IN ("+marks+")", func(link.Row) {
		refusal = errors.New("it reads a view, whose functions or subqueries EXPLAIN could run")
	}, append(args, args...)...)
	if err != nil {
		return fmt.Errorf("its tables could not be checked for views (error %d)", link.Number(err))
	}
	return refusal
}
