package mysql

import (
	"context"
	"errors"
	"strings"

	"locktop/internal/doctor"
	"locktop/internal/link"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
	"locktop/source/mysql/internal/resolve"
)

// Doctor says what the server and the account hide. It only reads.
func (s *server) Doctor(ctx context.Context) (checks []doctor.Check, err error) {
	err = s.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		result := s.gather(ctx, conn, &resolve.Input{Purpose: resolve.Doctor})
		if len(result.Needs) > 0 {
			return errors.New("time ran out before " + string(result.Needs[0].Table) + " was read; run locktop closer to the server")
		}
		checks = result.Checks
		return nil
	})
	return checks, err
}

func (r reader) settings() {
	variables, err := live.Rows(r.ctx, r.conn, scanVariable, `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('innodb_print_all_deadlocks',
		'performance_schema_events_statements_history_size', 'performance_schema_max_sql_text_length')`)
	// Without these, their checks are left out.
	counters, _ := live.Rows(r.ctx, r.conn, scanVariable, "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'")
	instruments, _ := live.Rows(r.ctx, r.conn, scanVariable, `SELECT name AS variable_name, IF(timed = 'YES', enabled, 'NO') AS value
		FROM performance_schema.setup_instruments WHERE name IN (?, 'statement/sql/update')`, facts.StoredCodeInstrument)
	r.facts.Settings.Put(fact.All, append(append(variables, counters...), instruments...), err)
}

// readGrants keeps nothing after the TO, where MariaDB prints a password's hash.
func readGrants(ctx context.Context, conn *link.Conn) ([]facts.Grant, *fact.Failure) {
	return live.Rows(ctx, conn, func(row link.Row) (g facts.Grant) {
		granted, _, _ := strings.Cut(strings.TrimPrefix(row.Cells()[0], "GRANT "), " TO ")
		privileges, on, _ := strings.Cut(granted, " ON ")
		for privilege := range strings.SplitSeq(privileges, ",") {
			g.Privileges = append(g.Privileges, strings.TrimSpace(privilege))
		}
		g.On = strings.ReplaceAll(on, "`", "")
		return g
	}, "SHOW GRANTS")
}

func (r reader) latelyRun() {
	fill(r, &r.facts.LatelyRun, fact.All, column("sql_text"), `SELECT sql_text FROM performance_schema.events_statements_history
		WHERE sql_text LIKE '%/*%' AND sql_text NOT LIKE '/* locktop */%' LIMIT 500`)
}
