package mysql

import (
	"context"
	"fmt"
	"time"

	"locktop/internal/link"
	"locktop/internal/words"
	"locktop/model"
)

// killPatience is how long a killed connection is watched.
const killPatience = 2 * time.Second

func (s *server) Kill(ctx context.Context, target model.Target, mode model.KillMode) (model.Outcome, string) {
	if why := target.Protected(); why != "" {
		return model.Refused, why
	}
	outcome, detail := model.Refused, ""
	err := s.link.Use(ctx, link.Kill, func(ctx context.Context, c *link.Conn) error {
		id := target.Session.ID
		switch {
		case c.ProxySQL:
			detail = "behind ProxySQL the id could be another connection's; connect to the server itself"
			return nil
		case s.link.Owns(c, id) && target.Server.Run.Same(c.Run):
			detail = "it is one of locktop's own connections"
			return nil
		}
		r, fresh := s.recheck(ctx, c, id)
		if detail = target.Changed(fresh, mode); detail != "" {
			return nil
		}
		if err := c.Lost(); err != nil {
			return err
		}
		outcome = model.Unconfirmed
		if detail = r.sendKill(ctx, id, mode); detail != "" && c.Lost() == nil {
			outcome = model.Refused
			return nil
		}
		outcome, detail = r.watchKilled(ctx, r.sessions[id], mode)
		return nil
	})
	if err != nil {
		return outcome, err.Error()
	}
	return outcome, detail
}

// sendKill returns why the server refused, or "".
func (r *reading) sendKill(ctx context.Context, id string, mode model.KillMode) string {
	statement, procedure := "KILL CONNECTION ", "rds_kill"
	if mode == model.KillQuery {
		statement, procedure = "KILL QUERY ", "rds_kill_query"
	}
	err := r.conn.Exec(ctx, statement+link.IDs(id))
	switch {
	case err == nil:
		return ""
	case link.Number(err) == 1094:
		return "the connection has already gone"
	case !link.Denied(err):
		return err.Error()
	}
	// RDS and Aurora grant nobody the privilege, and offer procedures instead.
	err = r.conn.Exec(ctx, fmt.Sprintf("CALL mysql.%s(%s)", procedure, link.IDs(id)))
	switch {
	case err == nil:
		return ""
	case !link.Denied(err) && link.Number(err) != 1305:
		return fmt.Sprintf("mysql.%s failed: %v", procedure, err)
	case r.conn.KillProcedure != "":
		return "this account may not kill it: " + r.conn.Grant("EXECUTE ON PROCEDURE mysql."+procedure)
	}
	return "this account may not kill it" + r.dialect.killCaveat + ": " + r.conn.Grant(r.dialect.killPrivilege)
}

func (r *reading) watchKilled(ctx context.Context, s *session, mode model.KillMode) (model.Outcome, string) {
	for start := time.Now(); ; {
		var present, sameStatement bool
		err := r.readProcesslist(ctx, s.ID, 1, func(row link.Row) {
			present, sameStatement = true, row.Text("command") != "Sleep" && row.Float("time") >= s.Seconds && row.Text("info") != ""
		})
		switch waited := time.Since(start) > killPatience; {
		case err != nil:
			return model.Unconfirmed, "KILL was sent, but its effect could not be read: " + err.Error()
		case !present:
			return model.Gone, "the connection has ended, and its locks are released"
		case mode == model.KillQuery && !sameStatement:
			return model.Gone, "the statement has ended; an open transaction keeps its locks"
		case waited && s.Trx != nil && s.Trx.Changed > 0:
			return model.RollingBack, "it is undoing up to " + words.Count(s.Trx.Changed, "row") + ", and keeps its locks until that ends"
		case waited || !link.Pause(ctx, 50*time.Millisecond):
			return model.Unconfirmed, "KILL was sent, but it is still there"
		}
	}
}
