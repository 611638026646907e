package tidb

import (
	"context"
	"time"

	"locktop/internal/link"
	"locktop/model"
)

const killPatience = 4 * time.Second

func (c *cluster) Kill(ctx context.Context, target model.Target, mode model.KillMode) (model.Outcome, string) {
	if why := target.Protected(); why != "" {
		return model.Refused, why
	}
	outcome, detail := model.Refused, ""
	err := c.link.Use(ctx, link.Kill, func(ctx context.Context, conn *link.Conn) error {
		r, s, why := c.find(ctx, conn, target)
		if detail = why; s == nil {
			return nil
		}
		// Behind a load balancer this is another node than the poll's. The timestamp has shown that it is the same cluster.
		fresh := &model.Snapshot{TakenAt: r.snap.TakenAt, Cost: time.Since(r.snap.TakenAt), Server: target.Server, Sessions: []model.Session{s.Session}}
		fresh.Sessions[0].ID = target.Session.ID
		if detail = target.Changed(fresh, mode); detail != "" {
			return nil
		}
		statement, why := r.killStatement(ctx, s, mode)
		if detail = why; statement == "" {
			return nil
		}
		outcome = model.Unconfirmed
		if detail = r.sendKill(ctx, statement, s); detail == "" {
			outcome, detail = c.watchKilled(ctx, conn, s, mode)
		} else if conn.Lost() == nil {
			outcome = model.Refused
		}
		return nil
	})
	if err != nil {
		return outcome, err.Error()
	}
	return outcome, detail
}

// killStatement chooses a form that cannot hit a stranger, with global kill on or off.
func (r *reading) killStatement(ctx context.Context, s *session, mode model.KillMode) (statement, refusal string) {
	what := "CONNECTION " + link.IDs(s.number)
	if mode == model.KillQuery {
		what = "QUERY " + link.IDs(s.number)
	}
	here, err := r.local(ctx, s)
	if here {
		return "KILL TIDB " + what, ""
	}
	twin := false
	if err == nil {
		err = r.conn.Each(ctx, "SELECT 1 FROM information_schema.processlist WHERE id = "+link.IDs(s.number), func(link.Row) { twin = true })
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
func (r *reading) sendKill(ctx context.Context, statement string, s *session) string {
	err := r.conn.Exec(ctx, statement)
	if link.Denied(err) {
		return "this account may not kill it: " + r.conn.Grant("CONNECTION_ADMIN ON *.*")
	}
	var warnings []link.Warning
	if err == nil {
		warnings, err = r.conn.Warnings(ctx)
	}
	switch {
	case err != nil:
		return err.Error()
	case len(warnings) > 0:
		return "TiDB killed nothing (" + warnings[0].Message + "); connect to " + s.Node + " itself"
	}
	return ""
}

func (c *cluster) watchKilled(ctx context.Context, conn *link.Conn, s *session, mode model.KillMode) (model.Outcome, string) {
	for start := time.Now(); ; {
		r := c.begin(conn, &memory{})
		whole := r.readSessions(ctx)
		switch now, waited := r.byTrx[s.Trx.ID], time.Since(start) > killPatience; {
		case now == nil && whole:
			return model.Gone, "the transaction has ended; TiKV can keep its locks for about 20 s more"
		case now != nil && mode == model.KillQuery && (now.Idle || now.Statement != s.Statement):
			return model.Gone, "the statement has ended; its transaction keeps its locks"
		case waited && now != nil && now.Trx.RollingBack:
			return model.RollingBack, "it keeps its locks until that ends"
		case waited || !link.Pause(ctx, 200*time.Millisecond):
			return model.Unconfirmed, "KILL was sent, but its transaction has not been seen to end"
		}
	}
}
