package mysql

import (
	"context"
	"slices"

	"locktop/internal/sqltext"
	"locktop/model"
)

// tableUser is a session with tables open: in a statement, or under LOCK TABLES.
type tableUser struct {
	*session
	tables []string
	writes bool
}

// findTableUsers infers who holds up flushes and MyISAM table locks, which no
// server lists. Both wait for whoever has the table open.
func (r *reading) findTableUsers(ctx context.Context, waiters []*session, claims []claim) {
	if len(waiters) == 0 {
		return
	}
	users := r.tableUsers(ctx, claims)
	// The first waiter for a table came after every holder; later ones need not have.
	since, writers := map[string]float64{}, map[string]*session{}
	for _, s := range waiters {
		kind, tables := kindOfState(s.State), sqltext.Tables(s.Statement, s.DB)
		if sqltext.Verb(s.Statement) == "FLUSH" && (len(tables) == 0 || takesReadLock(s.Statement)) {
			tables = nil
		}
		s.wait = &model.Wait{Waiter: s.ID, Lock: model.Lock{Kind: kind}, Seconds: s.Seconds}
		var holders []*session
		anyWrites := false
		for _, u := range users {
			at := slices.IndexFunc(tables, func(t string) bool { return slices.Contains(u.tables, t) })
			if at < 0 && len(tables) > 0 {
				continue
			}
			table := ""
			if at >= 0 {
				table = tables[at]
			}
			if since[table] = max(since[table], s.Seconds); u.running() && u.Seconds+1 < since[table] {
				continue
			}
			holders, anyWrites, s.wait.Lock.Object = append(holders, u.session), anyWrites || u.writes, table
		}
		if s.wait.Lock.Object == "" && len(tables) > 0 {
			s.wait.Lock.Object = tables[0]
		}
		if len(holders) == 0 {
			continue
		}
		s.wait = blockedBy(*s.wait, holders, s)
		s.wait.Evidence = "it has had the table open since before the wait began"
		switch writer := writers[s.wait.Lock.Object]; {
		case kind == model.KindFlush:
		case modeOf(s.Statement) != sharedRead && writer == nil:
			writers[s.wait.Lock.Object] = s
		case modeOf(s.Statement) == sharedRead && writer != nil && !anyWrites:
			s.wait.Blockers, s.wait.Queued, s.wait.Evidence = []string{writer.ID}, true, "it waits to write the table, and a waiting write goes before any read"
		}
	}
}

func (r *reading) tableUsers(ctx context.Context, claims []claim) []tableUser {
	r.readLockers(ctx)
	locked, explicit := map[*session][]string{}, map[*session]bool{}
	for _, c := range claims {
		if c.granted && c.space == spaceTable {
			locked[c.owner] = append(locked[c.owner], c.name)
			explicit[c.owner] = explicit[c.owner] || c.mode == readOnly || c.mode == noReadWrite
		}
	}
	var users []tableUser
	for _, s := range r.where(func(s *session) bool { return kindOfState(s.State) == "" || kindOfState(s.State) == model.KindNamed }) {
		sql, schema := s.Statement, s.DB
		if !s.running() {
			sql, schema = s.lockStatement()
		}
		u := tableUser{session: s, tables: sqltext.Tables(sql, schema), writes: modeOf(sql) != sharedRead && modeOf(sql) != readOnly}
		if sqltext.Verb(sql) == "FLUSH" {
			continue
		}
		// Locks also show the tables behind a view or a procedure.
		if s.running() || explicit[s] {
			u.tables = append(u.tables, locked[s]...)
		}
		if len(u.tables) > 0 {
			users = append(users, u)
		}
	}
	return users
}
