package tidb

import (
	"context"
	"errors"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

var planColumns = []string{"id", "estrows", "task", "access object", "operator info"}

func (c *cluster) Explain(ctx context.Context, target model.Target) model.Plan {
	plan := model.Plan{At: time.Now(), Session: target.Session.ID, Statement: target.Session.Latest(), Columns: planColumns}
	err := c.link.Use(ctx, link.Inspect, func(ctx context.Context, conn *link.Conn) error {
		r, s, why := c.find(ctx, conn, target)
		if s == nil {
			return errors.New(why)
		}
		return r.explain(ctx, s, &plan)
	})
	if err != nil {
		plan.Steps, plan.Refusal = nil, err.Error()
	}
	return plan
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
	if err = r.conn.RefuseViews(ctx, s.DB, statement); err != nil {
		return err
	}
	plan.Origin = "its text, planned again in a transaction that was rolled back"
	_, err = r.conn.Rehearse(ctx, s.DB, "EXPLAIN "+statement.SQL, addRow)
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
