package tidb

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/live"
)

// pollText is how much of a statement a poll reads.
const pollText = 1024

// The *_DIGEST_TEXT columns are left out: each searches the statement summaries.
const (
	processColumns = "instance, id, user, host, db, command, time, LEFT(info, 1024) AS info, digest, txnstart, UNIX_TIMESTAMP(NOW(6)) AS clock"
	trxColumns     = `instance, id, session_id, user, db, state, mem_buffer_keys, all_sql_digests,
		TIMESTAMPDIFF(MICROSECOND, start_time, waiting_start_time) AS waiting_after`
)

// TiDB 5.1 prints the list of digests without quotes.
var digestPattern = regexp.MustCompile(`[0-9a-f]{32,}`)

// readSessions reports whether every node answered.
func (r *reading) readSessions(ctx context.Context) bool {
	started := map[*session]string{}
	var all []*session
	whole, err := r.readCluster(ctx, model.SectionTransactions, "cluster_processlist", processColumns, func(row link.Row) {
		s := r.connection(row.Text("instance"), row.Text("id"))
		s.User, s.DB, s.Idle, s.Seconds = row.Text("user"), row.Text("db"), row.Text("command") == "Sleep", row.Float("time")
		s.Host, s.Statement, s.digest = link.WithoutPort(row.Text("host")), row.Text("info"), row.Text("digest")
		_, trx, _ := strings.Cut(row.Text("txnstart"), "(")
		all, started[s], r.now = append(all, s), strings.TrimSuffix(trx, ")"), row.Float("clock")
	})
	if err != nil {
		r.fail("the processlist", err, needProcess, model.SectionTransactions)
	}
	r.snap.Server.Connections = len(all)
	complete, err := r.readCluster(ctx, model.SectionTransactions, "cluster_tidb_trx", trxColumns, func(row link.Row) {
		s := r.connection(row.Text("instance"), row.Text("session_id"))
		if s.User == "" {
			s.User, s.DB, all = row.Text("user"), row.Text("db"), append(all, s)
		}
		r.begins(s, row.Text("id"))
		s.Trx.Changed, s.Trx.RollingBack = row.Int("mem_buffer_keys"), row.Text("state") == "RollingBack"
		s.digests = digestPattern.FindAllString(row.Text("all_sql_digests"), -1)
		if row.Text("state") == "LockWaiting" && row.Text("waiting_after") != "" {
			s.waited = max(s.Trx.Age-row.Float("waiting_after")/1e6, 0)
		}
	})
	if err != nil {
		r.fail("the transactions", err, needProcess, model.SectionTransactions)
	}
	for _, s := range all {
		if s.ID = s.number; len(r.byNumber[s.number]) > 1 {
			s.ID += "@" + s.Node
		}
		// Its node may have answered only the first question.
		if r.sessions[s.ID] = s; s.Trx == nil && started[s] != "" && !complete {
			r.begins(s, started[s])
		}
	}
	return whole && complete
}

func (r *reading) connection(node, number string) *session {
	for _, s := range r.byNumber[number] {
		if s.Node == node {
			return s
		}
	}
	s := &session{number: number, Session: model.Session{Node: node}}
	r.byNumber[number] = append(r.byNumber[number], s)
	return s
}

func (r *reading) begins(s *session, trx string) {
	s.Trx = &model.Transaction{ID: trx, Age: max(r.now-startOf(trx), 0)}
	r.byTrx[trx] = s
}

// transaction finds a transaction's session. The tables are read at different
// moments and omit internal transactions, so it may have to stand alone.
func (r *reading) transaction(trx string) *session {
	if r.byTrx[trx] == nil {
		s := &session{Session: model.Session{ID: "trx:" + trx, Role: model.Detached}}
		r.begins(s, trx)
		r.sessions[s.ID] = s
	}
	return r.byTrx[trx]
}

// found is a target that has been found again.
type found struct {
	*reading
	cluster *cluster
	target  model.Target
	session *session
}

// find knows the target by its transaction's start timestamp, which identifies it on any node.
func (c *cluster) find(ctx context.Context, conn *link.Conn, job link.Job, target model.Target) (live.Session, error) {
	if target.Session.Trx == nil || target.Session.Role != model.Client {
		return nil, errors.New("it has no connection and transaction by which to recognise it")
	}
	r := c.begin(conn, &memory{texts: map[string]string{}})
	whole := r.readSessions(ctx)
	number, _, _ := strings.Cut(target.Session.ID, "@")
	s := r.byTrx[target.Session.Trx.ID]
	switch {
	case s == nil && !whole:
		return nil, errors.New("its node did not answer")
	case s == nil || s.number != number || s.Node != target.Session.Node:
		return nil, errors.New("its transaction has already ended")
	}
	s.ID = target.Session.ID
	if job == link.Kill {
		r.readLockWaits(ctx)
		r.readMetadataWaits(ctx)
	}
	return &found{r, c, target, s}, nil
}

// Fresh may come from another node than the poll's, behind a load balancer. The timestamp has shown that it is the same cluster.
func (f *found) Fresh() *model.Snapshot {
	fresh := &model.Snapshot{TakenAt: f.snap.TakenAt, Cost: time.Since(f.snap.TakenAt), Server: f.target.Server, Sessions: []model.Session{f.session.Session}}
	for _, s := range f.sessions {
		if s.wait != nil {
			fresh.Waits = append(fresh.Waits, *s.wait)
		}
	}
	return fresh
}

// local reports whether the session is on the node that this connection reached.
func (r *reading) local(ctx context.Context, s *session) (here bool, err error) {
	err = r.conn.Each(ctx, "SELECT 1 FROM information_schema.tidb_trx WHERE session_id = "+link.IDs(s.number)+" AND id = "+link.IDs(s.Trx.ID),
		func(link.Row) { here = true })
	return here, err
}
