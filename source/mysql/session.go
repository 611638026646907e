package mysql

import (
	"context"
	"errors"
	"strings"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/resolve"
)

// session is a target that has been found again.
type session struct {
	server *server
	conn   *link.Conn
	target model.Target
	fresh  resolve.Result
}

func (s *server) find(ctx context.Context, conn *link.Conn, job link.Job, target model.Target) (live.Session, error) {
	in := resolve.Input{Purpose: resolve.Inspect, Target: target.Session.ID, Memory: *s.memory.Load()}
	if job == link.Kill {
		in.Purpose = resolve.Recheck
	}
	if s.Link.Owns(conn, in.Target) && target.Server.Run.Same(conn.Run) {
		return nil, errors.New("it is one of locktop's own connections")
	}
	found := &session{server: s, conn: conn, target: target, fresh: s.gather(ctx, conn, &in)}
	if why := target.Differs(found.Fresh()); why != "" && job != link.Kill {
		return nil, errors.New(why)
	}
	return found, nil
}

func (s *session) Fresh() *model.Snapshot { return s.fresh.Snapshot }

func (s *session) Details(context.Context) model.Details { return s.fresh.Inspected.Details }

const errNoSuchThread = 1094

func (s *session) Kill(ctx context.Context, mode model.KillMode) error {
	statement := s.target.KillStatement(mode)
	err := s.conn.Exec(ctx, statement)
	switch procedure := s.target.KillProcedure(mode); {
	case link.Number(err) == errNoSuchThread:
		return errors.New("the connection has already gone")
	case !link.Denied(err):
		return err
	case procedure != "":
		return errors.New("this account may not kill it: " + s.conn.Grant("EXECUTE ON PROCEDURE "+procedure))
	}
	return errors.New("this account may not kill it: " + s.conn.Grant(s.missingPrivilege(ctx)))
}

// missingPrivilege reads the account's own grants, because MySQL 8 gives the
// same refusal for lack of CONNECTION_ADMIN and for lack of SYSTEM_USER.
func (s *session) missingPrivilege(ctx context.Context) string {
	switch {
	case s.conn.Flavor == model.MariaDB:
		return "CONNECTION ADMIN ON *.*"
	case !s.conn.AtLeast(8):
		return "SUPER ON *.*"
	}
	mayKill := false
	_ = s.conn.Each(ctx, "SHOW GRANTS", func(row link.Row) { // a failure leaves the commoner cause
		privileges, global := strings.CutSuffix(strings.SplitN(row.Cells()[0], " TO ", 2)[0], " ON *.*")
		mayKill = mayKill || global && (sqltext.Has(privileges, "CONNECTION_ADMIN") || sqltext.Has(privileges, "SUPER"))
	})
	if mayKill {
		return "SYSTEM_USER ON *.*"
	}
	return "CONNECTION_ADMIN ON *.*"
}

// quickRollback is how many rows are undone in less time than it takes to ask.
const quickRollback = 100

// Outcome follows the transaction: a killed connection leaves the processlist before its rollback ends.
func (s *session) Outcome(ctx context.Context, mode model.KillMode) (model.Outcome, string) {
	killed := model.Target{Server: s.target.Server, Session: *s.Fresh().Session(s.target.Session.ID), SeenAt: s.Fresh().TakenAt}
	in := resolve.Input{Purpose: resolve.FollowConnection, Target: killed.Session.ID, Memory: s.fresh.Memory}
	if trx := killed.Session.Trx; trx != nil && (trx.Changed > quickRollback || trx.Prepared) {
		in.Purpose = resolve.FollowTransaction
	}
	after := s.server.gather(ctx, s.conn, &in)
	if err := s.conn.Lost(); err != nil {
		return model.Unconfirmed, "KILL was sent, but its effect could not be read: " + err.Error()
	}
	s.fresh.Memory = after.Memory
	return killed.Outcome(after.Snapshot, mode)
}
