package mysql

import (
	"context"
	"errors"

	"locktop/internal/killing"
	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
	"locktop/source/mysql/internal/resolve"
)

// recheck is a reading in which targets are looked for again.
type recheck struct {
	server *server
	conn   *link.Conn
	job    link.Job
	fresh  resolve.Result
	// killed are the sessions that KILL was sent for, and after is the last look at them.
	killed []*model.Session
	after  *model.Snapshot
}

// session is a target that has been found again.
type session struct {
	*recheck
	target model.Target
}

func (s *server) recheck(ctx context.Context, conn *link.Conn, job link.Job, targets []model.Target) live.Reading {
	in := resolve.Input{Purpose: resolve.Inspect, Memory: *s.memory.Load()}
	if job == link.Kill {
		in.Purpose = resolve.Recheck
	}
	for _, target := range targets {
		in.Targets = append(in.Targets, target.Session.ID)
	}
	return &recheck{server: s, conn: conn, job: job, fresh: s.gather(ctx, conn, &in)}
}

func (r *recheck) Find(target model.Target) (live.Session, error) {
	if r.server.Link.Owns(r.conn, target.Session.ID) && target.Server.Run.Same(r.conn.Run) {
		return nil, errors.New("it is one of locktop's own connections")
	}
	if why := killing.Differs(target, r.fresh.Snapshot); !why.IsZero() && r.job != link.Kill {
		return nil, why.Err()
	}
	return &session{r, target}, nil
}

func (s *session) Fresh() *model.Snapshot { return s.fresh.Snapshot }

func (s *session) Details(context.Context) model.Details { return s.fresh.Inspected.Details }

const errNoSuchThread = 1094

func (s *session) Kill(ctx context.Context, mode model.KillMode) error {
	statement := killing.Statement(s.target, mode)
	s.killed = append(s.killed, s.Fresh().Session(s.target.Session.ID))
	err := s.conn.Exec(ctx, statement)
	switch procedure := killing.Procedure(s.target, mode); {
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
	server := s.server.describe(s.conn)
	grants, _ := readGrants(ctx, s.conn) // a failure leaves the commoner cause
	if server.DataLocks && facts.Grants(grants).AllowKill() {
		return "SYSTEM_USER ON *.*"
	}
	return server.KillPrivilege()
}

// quickRollback is how many rows are undone in less time than it takes to ask.
const quickRollback = 100

// Follow reads the transactions too where it must: a killed connection leaves the processlist before its rollback ends.
func (r *recheck) Follow(ctx context.Context) {
	in := resolve.Input{Purpose: resolve.FollowConnection, Memory: r.fresh.Memory}
	for _, s := range r.killed {
		in.Targets = append(in.Targets, s.ID)
		if s.Trx != nil && (s.Trx.Changed > quickRollback || s.Trx.Prepared) {
			in.Purpose = resolve.FollowTransaction
		}
	}
	after := r.server.gather(ctx, r.conn, &in)
	r.after, r.fresh.Memory = after.Snapshot, after.Memory
}

func (s *session) Outcome(_ context.Context, mode model.KillMode) (model.Outcome, model.Reason) {
	if err := s.conn.Lost(); err != nil {
		return model.Unconfirmed, reason.EffectUnread.With(model.Args{Said: err.Error()})
	}
	killed := model.Target{Server: s.target.Server, Session: *s.Fresh().Session(s.target.Session.ID), SeenAt: s.Fresh().TakenAt}
	return killing.OutcomeOf(killed, s.after, mode)
}
