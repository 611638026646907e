package tidb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/live"
)

var planColumns = []string{"id", "estrows", "task", "access object", "operator info"}

// Explain tries each source of a plan in turn. One that fails gives way to the next.
func (f *found) Explain(ctx context.Context, plan *model.Plan) error {
	s, whole := f.session, f.readWholeStatement(ctx)
	if plan.Columns = planColumns; !s.Idle {
		plan.Statement = s.Statement
	}
	addRow := func(row link.Row) { addStep(plan, row.Text) }
	digest := s.digest
	if n := len(s.row.digests); s.Idle && n > 0 && n < keptDigests {
		digest = s.row.digests[n-1]
	}
	last := digest
	for _, earlier := range s.finished() {
		if text := f.reading.next.texts[earlier]; text != "" && f.lockedWith(text) {
			digest, plan.Statement = earlier, model.SQL(text)
		}
	}
	// On another node the id could be a stranger's.
	if here, _ := f.local(ctx); here && digest == last {
		plan.Origin = reason.OwnPlan
		err := f.conn.Each(ctx, "EXPLAIN FOR CONNECTION "+link.IDs(s.number), addRow)
		if len(plan.Steps) > 0 {
			return nil
		} else if link.Denied(err) {
			plan.Warnings = append(plan.Warnings, reason.OwnPlanNeedsSuper.With(model.Args{Name: f.conn.Grant("SUPER ON *.*")}))
		}
	}
	plan.Origin = reason.EarlierRun
	_ = f.conn.Each(ctx, `SELECT plan FROM information_schema.cluster_statements_summary WHERE digest = ? AND IFNULL(schema_name, '') = ?
		ORDER BY last_seen DESC LIMIT 1`, func(row link.Row) { addSummary(plan, row.Text("plan")) }, digest, strings.ToLower(s.DB))
	statement, err := sqltext.ForExplain(string(s.Statement))
	switch {
	case len(plan.Steps) > 0:
		return nil
	case s.Idle, digest != last:
		return errors.New("that statement has finished, and the statement summaries hold no plan of it")
	case !whole:
		return errors.New("its text is cut off")
	case err != nil:
		return err
	case statement.Subquery:
		return errors.New("it holds a subquery, which TiDB may run while planning")
	}
	plan.Origin = reason.PlannedAgain
	_, err = live.ExplainText(ctx, f.conn, s.DB, "EXPLAIN ", statement, addRow)
	return err
}

// lockedWith reports whether the statement is the one that others wait behind.
func (f *found) lockedWith(statement string) bool {
	if f.target.Shown == nil || f.target.Shown.Waits {
		return false
	}
	st := sqltext.Parse(statement, false)
	return st.Kind.LocksRows() && slices.ContainsFunc(f.target.Shown.Blocks, func(l model.Lock) bool { return st.Names(f.session.DB, l.Object) })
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
		step.Scan = reason.ReadsTable.With(model.Args{Table: strings.TrimPrefix(object, "table:")})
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
