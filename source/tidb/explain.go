package tidb

import (
	"context"
	"errors"
	"strings"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/live"
)

var planColumns = []string{"id", "estrows", "task", "access object", "operator info"}

func (f *found) Explain(ctx context.Context, plan *model.Plan) error {
	plan.Columns = planColumns
	return f.explain(ctx, f.session, plan)
}

// explain tries each source of a plan in turn. One that fails gives way to the next.
func (r *reading) explain(ctx context.Context, s *session, plan *model.Plan) error {
	whole := r.readWholeStatement(ctx, s)
	if !s.Idle {
		plan.Statement = s.Statement
	}
	addRow := func(row link.Row) { addStep(plan, row.Text) }
	// On another node the id could be a stranger's.
	if here, _ := r.local(ctx, s); here {
		plan.Origin = "the connection's own plan"
		if _ = r.conn.Each(ctx, "EXPLAIN FOR CONNECTION "+link.IDs(s.number), addRow); len(plan.Steps) > 0 {
			return nil
		}
	}
	digest := s.digest
	if n := len(s.digests); s.Idle && n > 0 && n < keptDigests {
		digest = s.digests[n-1]
	}
	plan.Origin = "an earlier run of the same statement, from the statement summaries"
	_ = r.conn.Each(ctx, "SELECT plan FROM information_schema.cluster_statements_summary WHERE digest = ? ORDER BY last_seen DESC LIMIT 1",
		func(row link.Row) { addSummary(plan, row.Text("plan")) }, digest)
	statement, err := sqltext.ForExplain(s.Statement)
	switch {
	case len(plan.Steps) > 0:
		return nil
	case s.Idle:
		return errors.New("it is running nothing, and the statement summaries hold no plan of its last statement")
	case !whole:
		return errors.New("its text is cut off")
	case err != nil:
		return err
	case statement.Subquery:
		return errors.New("it holds a subquery, which TiDB may run while planning")
	}
	plan.Origin = live.PlannedAgain
	_, err = live.ExplainText(ctx, r.conn, s.DB, "EXPLAIN ", statement, addRow)
	return err
}

func addStep(plan *model.Plan, cell func(column string) string) {
	var step model.PlanStep
	for _, column := range planColumns {
		step.Cells = append(step.Cells, cell(column))
	}
	if strings.Contains(cell("id"), "FullScan") {
		object := cell("access object")
		if object == "" { // the summaries put it first in the operator's information
			object, _, _ = strings.Cut(cell("operator info"), ",")
		}
		step.Scan = "reads all of " + strings.TrimPrefix(object, "table:")
	}
	plan.Steps = append(plan.Steps, step)
}

// addSummary reads a plan stored as tab-separated lines under a heading line.
func addSummary(plan *model.Plan, text string) {
	heading, body, _ := strings.Cut(text, "\n")
	columns := strings.Split(strings.ToLower(heading), "\t")
	for line := range strings.Lines(body) {
		cells := map[string]string{}
		for i, cell := range strings.Split(line, "\t") {
			if i < len(columns) {
				cells[strings.TrimSpace(columns[i])] = strings.TrimRight(cell, " \n")
			}
		}
		if cells["id"] != "" {
			addStep(plan, func(column string) string { return cells[column] })
		}
	}
}
