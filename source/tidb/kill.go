package tidb

import (
	"context"
	"errors"

	"locktop/internal/link"
	"locktop/model"
)

func (f *found) Kill(ctx context.Context, mode model.KillMode) error {
	statement, refusal := f.killStatement(ctx, mode)
	if refusal == "" {
		refusal = f.sendKill(ctx, statement)
	}
	if refusal != "" {
		return errors.New(refusal)
	}
	return nil
}

// killStatement chooses a form that cannot hit a stranger, with global kill on or off.
func (f *found) killStatement(ctx context.Context, mode model.KillMode) (statement, refusal string) {
	s := f.session
	what := "CONNECTION " + link.IDs(s.number)
	if mode == model.KillQuery {
		what = "QUERY " + link.IDs(s.number)
	}
	here, err := f.local(ctx)
	if f.wasLocal = here; here {
		return "KILL TIDB " + what, ""
	}
	twin := false
	if err == nil {
		err = f.conn.Each(ctx, "SELECT 1 FROM information_schema.processlist WHERE id = "+link.IDs(s.number), func(link.Row) { twin = true })
	}
	switch {
	case err != nil:
		return "", "its node could not be checked: " + err.Error()
	case twin:
		return "", "another connection has the same id on the node that locktop reached; connect to " + s.Node + " itself"
	}
	return "KILL " + what, ""
}

// sendKill returns why nothing was killed, or "". TiDB says that in a warning.
func (f *found) sendKill(ctx context.Context, statement string) string {
	err := f.conn.Exec(ctx, statement)
	if link.Denied(err) {
		return "this account may not kill it: " + f.conn.Grant("CONNECTION_ADMIN ON *.*")
	}
	var warnings []link.Warning
	if err == nil {
		warnings, err = f.conn.Warnings(ctx)
	}
	switch {
	case err != nil:
		return err.Error()
	case len(warnings) > 0:
		return "TiDB killed nothing (" + warnings[0].Message + "); connect to " + f.session.Node + " itself"
	}
	return ""
}

func (c *recheck) Follow(ctx context.Context) {
	c.after = c.cluster.gather(ctx, c.conn, sessionsOnly, func(*reading) {})
}

func (f *found) Outcome(ctx context.Context, mode model.KillMode) (model.Outcome, string) {
	r := f.after
	switch now := r.byTrx[f.session.Trx.ID]; {
	case now == nil && (r.complete || f.wasLocal && f.goneFromNode(ctx)):
		return model.Gone, "the transaction has ended; TiKV can keep its locks for about 20 s more"
	case now != nil && mode == model.KillQuery && (now.Idle || now.Statement != f.session.Statement):
		return model.Gone, "the statement has ended; its transaction keeps its locks"
	case now != nil && now.Trx.RollingBack:
		return model.RollingBack, "it keeps its locks until that ends"
	}
	return model.Unconfirmed, "KILL was sent, but its transaction has not been seen to end"
}

func (f *found) goneFromNode(ctx context.Context) bool {
	here, err := f.local(ctx)
	return err == nil && !here && f.conn.Run.Same(f.reading.facts.server.Run)
}
