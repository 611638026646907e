package tidb

import (
	"context"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
)

func (f *found) Kill(ctx context.Context, mode model.KillMode) error {
	statement, refusal := f.killStatement(ctx, mode)
	if refusal.IsZero() {
		refusal = f.sendKill(ctx, statement)
	}
	return refusal.Err()
}

// killStatement chooses a form that cannot hit a stranger, with global kill on or off.
func (f *found) killStatement(ctx context.Context, mode model.KillMode) (statement string, refusal model.Reason) {
	s := f.session
	what := "CONNECTION " + link.IDs(s.number)
	if mode == model.KillQuery {
		what = "QUERY " + link.IDs(s.number)
	}
	here, err := f.local(ctx)
	if f.wasLocal = here; here {
		return "KILL TIDB " + what, model.Reason{}
	}
	twin := false
	if err == nil {
		err = f.conn.Each(ctx, "SELECT 1 FROM information_schema.processlist WHERE id = "+link.IDs(s.number), func(link.Row) { twin = true })
	}
	switch {
	case err != nil:
		return "", reason.NodeUnchecked.With(model.Args{Said: err.Error()})
	case twin:
		return "", reason.TwinOnNode.With(model.Args{Name: s.Node})
	}
	return "KILL " + what, model.Reason{}
}

// sendKill returns why nothing was killed. TiDB says that in a warning.
func (f *found) sendKill(ctx context.Context, statement string) model.Reason {
	err := f.conn.Exec(ctx, statement)
	if link.Denied(err) {
		return reason.MayNotKill.With(model.Args{Name: f.conn.Grant("CONNECTION_ADMIN ON *.*")})
	}
	var warnings []link.Warning
	if err == nil {
		warnings, err = f.conn.Warnings(ctx)
	}
	switch {
	case err != nil:
		return model.Quote(err.Error())
	case len(warnings) > 0:
		return reason.TiDBKilledNothing.With(model.Args{Name: warnings[0].Message, Other: f.session.Node})
	}
	return model.Reason{}
}

func (c *recheck) Follow(ctx context.Context) {
	c.after = c.cluster.gather(ctx, c.conn, sessionsOnly, func(*reading) {})
}

func (f *found) Outcome(ctx context.Context, mode model.KillMode) (model.Outcome, model.Reason) {
	r := f.after
	switch now := r.byTrx[f.session.Trx.ID]; {
	case now == nil && (r.complete || f.wasLocal && f.goneFromNode(ctx)):
		return model.Gone, reason.TiDBTransactionEnded
	case now != nil && mode == model.KillQuery && (now.Idle || now.Statement != f.session.Statement):
		return model.Gone, reason.TiDBStatementEnded
	case now != nil && now.Trx.RollingBack:
		return model.RollingBack, reason.KeepsLocksUntilUndone
	}
	return model.Unconfirmed, reason.NotSeenToEnd
}

func (f *found) goneFromNode(ctx context.Context) bool {
	here, err := f.local(ctx)
	return err == nil && !here && f.conn.Run.Same(f.reading.facts.server.Run)
}
