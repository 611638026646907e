package tidb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/live"
)

// recheck is a reading in which targets are looked for again.
type recheck struct {
	cluster *cluster
	conn    *link.Conn
	reading *reading
	// after is the last look at those that were killed.
	after *reading
}

// found is a target that has been found again.
type found struct {
	*recheck
	target  model.Target
	session *session
	// wasLocal is set when the kill found it on the node that was reached.
	wasLocal bool
}

func (c *cluster) recheck(ctx context.Context, conn *link.Conn, job link.Job, targets []model.Target) live.Reading {
	want := sessionsOnly
	if job == link.Kill {
		want = withWaits
	}
	r := c.gather(ctx, conn, want, func(r *reading) {
		if trx := targets[0].Session.Trx; job == link.Inspect && trx != nil && r.byTrx[trx.ID] != nil {
			r.earlier(r.byTrx[trx.ID])
		}
	})
	return &recheck{cluster: c, conn: conn, reading: r}
}

// Find knows the target by its transaction's start timestamp, which identifies it on any node.
func (c *recheck) Find(target model.Target) (live.Session, error) {
	if target.Session.Trx == nil || target.Session.Role != model.Client {
		return nil, errors.New("it has no connection and transaction by which to recognise it")
	}
	number, _, _ := strings.Cut(target.Session.ID, "@")
	s := c.reading.byTrx[target.Session.Trx.ID]
	switch {
	case !c.reading.complete && (s == nil || s.Role != model.Client):
		return nil, errors.New("its node did not answer")
	case s == nil || s.number != number:
		return nil, errors.New("its transaction has already ended")
	}
	return &found{recheck: c, target: target, session: s}, nil
}

// Fresh may come from another node than the poll's, behind a load balancer. The timestamp has shown that it is the same cluster.
func (f *found) Fresh() *model.Snapshot {
	fresh, s := *f.reading.snap, f.session.Session
	// A twin that comes or goes changes the id that locktop gives it.
	for _, w := range fresh.Waits {
		if at := slices.Index(w.Blockers, s.ID); at >= 0 {
			w.Blockers[at] = f.target.Session.ID
		}
	}
	s.ID, s.Node = f.target.Session.ID, f.target.Session.Node
	fresh.Server, fresh.Sessions = f.target.Server, []model.Session{s}
	return &fresh
}

// local reports whether the session is on the node that this connection reached.
func (f *found) local(ctx context.Context) (here bool, err error) {
	err = f.conn.Each(ctx, "SELECT 1 FROM information_schema.tidb_trx WHERE session_id = "+link.IDs(f.session.number)+" AND id = "+link.IDs(f.session.Trx.ID),
		func(link.Row) { here = true })
	return here, err
}

func (f *found) Details(ctx context.Context) model.Details {
	f.readWholeStatement(ctx)
	earlier, complete := f.reading.earlier(f.session)
	d := model.Details{Statement: f.session.Statement, Earlier: earlier, LocksMissing: []model.Reason{reason.OnlyAwaitedLocks}}
	if !complete {
		d.Notes = append(d.Notes, reason.NotInSummaries)
	}
	if len(f.session.row.digests) >= keptDigests {
		d.Notes = append(d.Notes, reason.OnlyFirstStatements)
	}
	return d
}

// readWholeStatement reports whether the session's statement is now complete.
func (f *found) readWholeStatement(ctx context.Context) (whole bool) {
	const wholeText = 64 << 10
	s := f.session
	if !s.Cut {
		return true
	}
	// A failure leaves the text cut.
	_ = f.conn.Each(ctx, "SELECT LEFT(info, ?) AS info FROM information_schema.cluster_processlist WHERE instance = ? AND digest = ? AND id = "+link.IDs(s.number),
		func(row link.Row) {
			s.Statement, whole = model.SQL(row.Text("info")), len(row.Text("info")) < wholeText
		}, wholeText, s.Node, s.digest)
	return whole
}
