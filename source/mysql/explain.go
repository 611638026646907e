package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

func (s *session) Explain(ctx context.Context, plan *model.Plan) error {
	found := s.fresh.Inspected
	statement, err := found.ToExplain(s.target)
	if err != nil {
		return err
	}
	plan.Statement = model.SQL(statement.SQL)
	// MariaDB's own plan waits for as long as its connection does. Behind a proxy the id may be another server's.
	if statement.Running && s.conn.Proxy == "" && (s.conn.Flavor != model.MariaDB || !found.MayWait) {
		s.ownPlan(ctx, plan)
	}
	scans := slices.ContainsFunc(plan.Steps, func(step model.PlanStep) bool { return !step.Scan.IsZero() })
	switch {
	case len(plan.Steps) > 0 && !scans:
		return nil
	case statement.Cut || !statement.Running && len(statement.SQL) >= s.historyLength()-4:
		return errors.New("its text is cut off")
	case found.Opening:
		return errors.New("it has not opened its tables yet, and EXPLAIN would wait in the same queue")
	}
	// Only the text's warnings tell why an index is not used.
	text := model.Plan{Statement: model.SQL(statement.SQL)}
	err = s.explainText(ctx, statement.Schema, &text)
	if plan.Warnings = text.Warnings; !scans {
		plan.Columns, plan.Steps, plan.Origin = text.Columns, text.Steps, reason.PlannedAgain
	}
	return err
}

func (s *session) historyLength() int {
	length, _ := strconv.Atoi(s.conn.Variable("performance_schema_max_sql_text_length"))
	return cmp.Or(length, facts.PollText)
}

// ownPlan may find none: there is none yet, or the account may not see it.
func (s *session) ownPlan(ctx context.Context, plan *model.Plan) {
	statement := "EXPLAIN FORMAT=TRADITIONAL FOR CONNECTION "
	if s.conn.Flavor == model.MariaDB {
		statement = "SET STATEMENT max_statement_time = 1 FOR SHOW EXPLAIN FOR "
	}
	if s.conn.Each(ctx, statement+link.IDs(s.target.Session.ID), addStep(plan)) == nil && len(plan.Steps) > 0 {
		plan.Origin = reason.OwnPlan
	}
}

func (s *session) explainText(ctx context.Context, schema string, plan *model.Plan) error {
	statement, err := sqltext.ForExplain(string(plan.Statement))
	if err == nil {
		err = s.refuseStoredFunctions(ctx, schema, statement.Calls)
	}
	if err != nil {
		return err
	}
	explain := "EXPLAIN FORMAT=TRADITIONAL "
	if s.conn.Flavor == model.MariaDB {
		explain = "EXPLAIN EXTENDED "
	}
	warnings, err := live.ExplainText(ctx, s.conn, schema, explain, statement, addStep(plan))
	for _, w := range warnings {
		if advice := conversionAdvice(w); !advice.IsZero() && !slices.ContainsFunc(plan.Warnings, advice.Same) {
			plan.Warnings = append(plan.Warnings, advice)
		}
	}
	return err
}

// refuseStoredFunctions catches one that bears the name of a newer release's
// built-in. EXPLAIN evaluates stored functions, and they can write.
func (s *session) refuseStoredFunctions(ctx context.Context, schema string, calls []string) error {
	marks, names := link.Marks(append(calls, ""))
	var refusal error
	err := s.conn.Each(ctx, `SELECT 1 FROM information_schema.routines WHERE routine_type = 'FUNCTION'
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
			step.Scan = reason.ReadsTable.With(model.Args{Table: table})
		// An unindexed UPDATE shows as a walk of the primary key.
		case row.Text("type") == "index":
			step.Scan = reason.ReadsIndex.With(model.Args{Said: row.Text("key"), Table: table})
		}
		if row.Text("table") != "" || row.Text("extra") != "" && !strings.Contains(row.Text("extra"), "isn't ready") {
			plan.Columns, plan.Steps = planColumns, append(plan.Steps, step)
		}
	}
}

// conversionAdvice reads warning 1739, which names an index and then a column.
func conversionAdvice(w link.Warning) model.Reason {
	if w.Code != 1739 {
		return model.Reason{}
	}
	what := reason.AnIndex
	if parts := strings.Split(w.Message, "'"); len(parts) == 5 {
		what = reason.IndexOn.With(model.Args{Name: parts[1], Other: parts[3]})
	}
	return reason.Conversion.Of(what)
}
