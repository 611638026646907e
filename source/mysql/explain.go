package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

func (s *server) Explain(ctx context.Context, target model.Target) model.Plan {
	plan := model.Plan{At: time.Now(), Session: target.Session.ID, Statement: target.Session.Latest()}
	err := s.link.Use(ctx, link.Inspect, func(ctx context.Context, c *link.Conn) error {
		r, found, why := s.find(ctx, c, target)
		if found == nil {
			return errors.New(why)
		}
		return r.explain(ctx, found, &plan)
	})
	if err != nil && len(plan.Steps) == 0 {
		plan.Refusal = err.Error()
	}
	return plan
}

func (r *reading) explain(ctx context.Context, s *session, plan *model.Plan) error {
	schema, cut := s.DB, s.cut
	if plan.Statement = s.Statement; !s.running() {
		earlier := slices.DeleteFunc(slices.Clone(s.earlier()), func(e event) bool { return e.SQL == "" })
		if len(earlier) == 0 {
			return errors.New("it is running nothing, and its last statement is not known")
		}
		last := earlier[len(earlier)-1]
		limit, _ := strconv.Atoi(r.conn.Variable("performance_schema_max_sql_text_length"))
		plan.Statement, schema, cut = last.SQL, last.schema, len(last.SQL) >= cmp.Or(limit, pollText)-4
	}
	kind := kindOfState(s.State)
	if s.running() && (!r.dialect.ownPlanHangs || kind == "" && s.request == nil && r.trxRead) {
		// It has no plan yet, or the account may not see it: the text may still do.
		if r.readPlan(ctx, r.dialect.ownPlan+link.IDs(s.ID), plan) == nil && len(plan.Steps) > 0 {
			plan.Origin = "the connection's own plan"
		}
	}
	scans := slices.ContainsFunc(plan.Steps, func(step model.PlanStep) bool { return step.Scan != "" })
	switch text := (model.Plan{Statement: plan.Statement}); {
	case len(plan.Steps) > 0 && !scans:
		return nil
	case cut:
		return errors.New("its text is cut off")
	case kind == model.KindMetadata || kind == model.KindFlush:
		return errors.New("it has not opened its tables yet, and EXPLAIN would wait in the same queue")
	default:
		// Only the text's warnings tell why an index is not used.
		err := r.explainText(ctx, schema, &text)
		if plan.Warnings = text.Warnings; !scans {
			plan.Columns, plan.Steps, plan.Origin = text.Columns, text.Steps, "its text, planned again in a transaction that was rolled back"
		}
		return err
	}
}

func (r *reading) explainText(ctx context.Context, schema string, plan *model.Plan) error {
	statement, err := sqltext.ForExplain(plan.Statement)
	if err != nil {
		return err
	}
	if err = r.refuseStoredCode(ctx, schema, statement); err != nil {
		return err
	}
	// The last EXPLAIN's schema must not stand in for a missing one.
	if err = r.conn.Exec(ctx, "USE "+sqltext.QuoteName(cmp.Or(schema, "information_schema"))); err == nil {
		err = r.conn.Exec(ctx, "START TRANSACTION")
	}
	defer r.rollBack(ctx)
	if err == nil {
		err = r.readPlan(ctx, r.dialect.textPlan+statement.SQL, plan)
	}
	switch {
	case link.Denied(err), link.Number(err) == 1345:
		return errors.New("this account lacks the privileges that the statement itself needs")
	case link.Number(err) == 1205:
		return errors.New("EXPLAIN would have had to wait for a lock, and gave up after a second")
	case link.Number(err) != 0: // the server's text can quote the statement's values
		return fmt.Errorf("the server refused to explain it (error %d)", link.Number(err))
	case err != nil:
		return err
	}
	return r.conn.Each(ctx, "SHOW WARNINGS", func(row link.Row) {
		if advice := conversionAdvice(row.Int("code"), row.Text("message")); advice != "" && !slices.Contains(plan.Warnings, advice) {
			plan.Warnings = append(plan.Warnings, advice)
		}
	})
}

// refuseStoredCode looks for what could run a stored function unseen: EXPLAIN
// evaluates those, and they can write.
func (r *reading) refuseStoredCode(ctx context.Context, schema string, statement sqltext.Explainable) error {
	names, nameArgs := link.Marks(append(statement.Names, schema))
	calls, callArgs := link.Marks(append(statement.Calls, ""))
	var refusal error
	err := r.conn.Each(ctx, `SELECT 'it reads a view, which can call a stored function' AS reason FROM information_schema.tables
		WHERE table_type = 'VIEW' AND table_schema IN (`+names+`) AND table_name IN (`+names+`)
		UNION ALL SELECT 'it calls a stored function, which EXPLAIN would run' FROM information_schema.routines
		WHERE routine_type = 'FUNCTION' AND routine_schema = ? AND routine_name IN (`+calls+")", func(row link.Row) {
		refusal = errors.New(row.Text("reason"))
	}, slices.Concat(nameArgs, nameArgs, []any{schema}, callArgs)...)
	if err != nil {
		return fmt.Errorf("its tables could not be checked for views (error %d)", link.Number(err))
	}
	return refusal
}

var planColumns = []string{"id", "select_type", "table", "type", "possible_keys", "key", "ref", "rows", "filtered", "extra"}

func (r *reading) readPlan(ctx context.Context, statement string, plan *model.Plan) error {
	plan.Columns = planColumns
	return r.conn.Each(ctx, statement, func(row link.Row) {
		var step model.PlanStep
		for _, column := range planColumns {
			step.Cells = append(step.Cells, row.Text(column))
		}
		switch table := row.Text("table"); {
		case row.Text("select_type") == "INSERT", row.Text("select_type") == "REPLACE", strings.HasPrefix(table, "<"):
		case row.Text("type") == "ALL":
			step.Scan = "reads all of " + table
		// An unindexed UPDATE shows as a walk of the primary key.
		case row.Text("type") == "index":
			step.Scan = "reads all of index " + row.Text("key") + " of " + table
		}
		if row.Text("table") != "" || row.Text("extra") != "" && !strings.Contains(row.Text("extra"), "isn't ready") {
			plan.Steps = append(plan.Steps, step)
		}
	})
}

// conversionAdvice reads warning 1739, which names an index and then a column.
func conversionAdvice(code int64, message string) string {
	if code != 1739 {
		return ""
	}
	what := "an index"
	if parts := strings.Split(message, "'"); len(parts) == 5 {
		what = "index " + parts[1] + " on " + parts[3]
	}
	return "An implicit conversion defeats " + what + ": compare the column with a value of its own type and collation."
}
