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
		if at := slices.IndexFunc(earlier, event.LockingScan); at >= 0 { // the one that the finding is about
			last = earlier[at]
		}
		limit, _ := strconv.Atoi(r.conn.Variable("performance_schema_max_sql_text_length"))
		plan.Statement, schema, cut = last.SQL, last.schema, len(last.SQL) >= cmp.Or(limit, pollText)-4
	}
	kind := kindOfState(s.State)
	if s.running() && (!r.dialect.ownPlanHangs || kind == "" && s.request == nil && r.trxRead) {
		// It has no plan yet, or the account may not see it: the text may still do.
		if r.conn.Each(ctx, r.dialect.ownPlan+link.IDs(s.ID), addStep(plan)) == nil && len(plan.Steps) > 0 {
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
	if err = cmp.Or(r.conn.RefuseViews(ctx, schema, statement), r.refuseStoredFunctions(ctx, schema, statement.Calls)); err != nil {
		return err
	}
	warnings, err := r.conn.Rehearse(ctx, schema, r.dialect.textPlan+statement.SQL, addStep(plan))
	for _, w := range warnings {
		if advice := conversionAdvice(w); advice != "" && !slices.Contains(plan.Warnings, advice) {
			plan.Warnings = append(plan.Warnings, advice)
		}
	}
	return err
}

// refuseStoredFunctions catches one that bears the name of a newer release's
// built-in. EXPLAIN evaluates stored functions, and they can write.
func (r *reading) refuseStoredFunctions(ctx context.Context, schema string, calls []string) error {
	marks, names := link.Marks(append(calls, ""))
	var refusal error
	err := r.conn.Each(ctx, `SELECT 1 FROM information_schema.routines WHERE routine_type = 'FUNCTION'
		AND routine_name IN (`+marks+") AND routine_schema = ?", func(link.Row) {
		refusal = errors.New("it calls a stored function, which EXPLAIN would run")
	}, append(names, schema)...)
	if err != nil {
		return fmt.Errorf("its functions could not be checked (error %d)", link.Number(err))
	}
	return refusal
}

var planColumns = []string{"id", "select_type", "table", "type", "possible_keys", "key", "ref", "rows", "filtered", "extra"}

func addStep(plan *model.Plan) func(link.Row) {
	return func(row link.Row) {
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
			plan.Columns, plan.Steps = planColumns, append(plan.Steps, step)
		}
	}
}

// conversionAdvice reads warning 1739, which names an index and then a column.
func conversionAdvice(w link.Warning) string {
	if w.Code != 1739 {
		return ""
	}
	what := "an index"
	if parts := strings.Split(w.Message, "'"); len(parts) == 5 {
		what = "index " + parts[1] + " on " + parts[3]
	}
	return "An implicit conversion defeats " + what + ": compare the column with a value of its own type and collation."
}
