package tidb

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
)

type session struct {
	model.Session
	// number is the id that its node knows it by, and digest its running statement's.
	number, digest string
	row            transaction
	wait           *model.Wait
	blocks         bool
}

// startOf is when a transaction began, in Unix seconds: its id is a timestamp.
// The time columns are in each node's own zone, so they will not do.
func startOf(trx string) float64 {
	ts, _ := strconv.ParseUint(trx, 10, 64)
	return float64(ts>>18) / 1000
}

func (r *reading) findSessions() {
	processes, key, allProcesses := askCluster(r, r.facts.processes, model.SectionTransactions)
	if len(r.Needs) > 0 {
		return // if that hangs, the next would too
	}
	transactions, trxKey, allTransactions := askCluster(r, r.facts.transactions, model.SectionTransactions)
	r.complete, r.snap.Server.Connections = allProcesses && allTransactions, len(processes)
	r.noteCrowdedNodes(processes)
	// A local table has no INSTANCE column.
	near := ""
	for _, t := range transactions {
		if trxKey == localOnly {
			near = cmp.Or(near, r.before.nodes[t.id])
		}
	}
	var all []*session
	for _, p := range processes {
		if p.node == "" && key == localOnly {
			p.node = near
		}
		s := r.connection(p.node, p.id, false)
		s.User, s.DB, s.Idle, s.Time, s.Statement = p.user, p.db, p.idle, p.time, model.SQL(p.statement)
		s.Host, s.Port = link.SplitHost(p.host)
		s.Cut = len(p.statement) >= pollText
		s.digest, s.row.id, r.now, all = p.digest, p.trx, p.clock, append(all, s)
	}
	r.next.began, r.next.nodes, r.next.digests = map[string]time.Time{}, map[string]string{}, map[string][]string{}
	for _, t := range transactions {
		s := r.connection(cmp.Or(t.node, near), t.session, key != trxKey)
		if s.User == "" {
			s.User, s.DB, all = t.user, t.db, append(all, s)
		}
		s.row = t
		r.begins(s)
		r.next.nodes[t.id], r.next.digests[t.id] = s.Node, t.digests
	}
	r.next.sightings = map[string]map[int]sighting{}
	for _, s := range all {
		r.sight(s)
		if s.ID = s.number; len(r.byNumber[s.number]) > 1 {
			s.ID += "@" + s.Node
		}
		// Its node may have answered only the first question.
		if r.sessions[s.ID] = s; s.Trx == nil && s.row.id != "" && !allTransactions {
			r.begins(s)
		}
	}
}

func (r *reading) noteCrowdedNodes(processes []process) {
	const nearlyAllTokens = 900 // of token-limit's default
	running := map[string]int{}
	for _, p := range processes {
		if !p.idle {
			running[p.node]++
		}
		if !p.idle && running[p.node] == nearlyAllTokens {
			r.Notice(model.SectionServer, reason.NearTokenLimit.With(model.Args{Name: p.node}), reason.UseAnotherNode)
		}
	}
}

func (r *reading) connection(node, number string, anyNode bool) *session {
	for _, s := range r.byNumber[number] {
		if s.Node == node || anyNode && len(r.byNumber[number]) == 1 {
			return s
		}
	}
	s := &session{number: number, Session: model.Session{Node: node}}
	r.byNumber[number] = append(r.byNumber[number], s)
	return s
}

func (r *reading) begins(s *session) {
	t := s.row
	age := max(r.now-startOf(t.id), 0)
	s.Trx = &model.Transaction{ID: t.id, Changed: t.keys, RollingBack: t.state == "RollingBack"}
	s.Autocommit = !s.Idle && len(t.digests) == 1 && t.digests[0] == s.digest && t.state == "Committing"
	r.byTrx[t.id] = s
	// A stale read's timestamp is in the past by design. It locks nothing.
	began, known := r.before.began[t.id]
	switch {
	case t.keys > 0, s.Role != model.Client:
	case known:
		age = min(age, r.facts.takenAt.Sub(began).Seconds())
	case len(t.digests) <= 1 && (!s.Idle || len(t.digests) == 1), s.running().AsOf:
		age = min(age, s.Time.Most())
	}
	r.next.began[t.id] = r.ago(age)
	if s.Trx.Age = model.Exactly(age); r.facts.server.Undated {
		s.Trx.Age = model.AtLeast(age)
	}
}

// transaction finds a transaction's session. The tables are read at different
// moments and omit internal transactions, so it may have to stand alone.
func (r *reading) transaction(trx string) *session {
	if r.byTrx[trx] == nil {
		s := &session{Session: model.Session{ID: model.SessionOfTrx(trx), Role: model.Detached}, row: transaction{id: trx}}
		if listed := r.facts.transactions.Replies[fact.All]; listed.Partial || listed.Err != nil { // which may well have its connection
			s.Role = model.Unnamed
		}
		r.begins(s)
		r.sessions[s.ID] = s
	}
	return r.byTrx[trx]
}

// shareTable reports whether two lists of table ids have one in common.
func shareTable(a, b []string) bool {
	return slices.ContainsFunc(a, func(id string) bool { return slices.Contains(b, id) })
}

func (s *session) running() *sqltext.Statement { return sqltext.Parse(s.Statement, s.Cut) }
