package resolve

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
)

// tableUser is a session with a table open: in a statement, or under LOCK TABLES.
type tableUser struct {
	*session
	// since is how long ago it opened the table, at most.
	since  float64
	writes bool
}

// findOpenTableWaits infers who holds up flushes and MyISAM table locks, which
// no server lists. Both wait for whoever has the table open.
func (r *resolver) findOpenTableWaits() {
	waiters := r.where(func(s *session) bool { return s.wait == nil && s.waitsForOpenTable() })
	if len(waiters) == 0 {
		return
	}
	r.readCurrent(first(waiters, mostTimed))
	users := r.tableUsers()
	if r.mustAsk() {
		return
	}
	slices.SortStableFunc(waiters, func(a, b *session) int { return cmp.Compare(b.Time.About(), a.Time.About()) })
	waitingWriter := map[string]*session{}
	for _, s := range waiters {
		table, holders := r.openTableInWay(s, users)
		wait := model.Wait{Lock: model.Lock{Kind: s.waitKind, Object: table}, Age: s.Time, Certainty: model.Guess(reason.TableOpenSinceBefore)}
		var blockers []*session
		for _, u := range holders {
			blockers = append(blockers, u.session)
		}
		writer, writes := waitingWriter[table], r.footprint(r.running(s)).Writes()
		switch {
		case len(holders) == 0:
			locks := slices.DeleteFunc(r.possibleLockTablesHolders(object{}, s.Time), func(l metadataLock) bool { return l.owner.State == s.State })
			if blockers = owners(locks); len(locks) > 0 {
				wait.Certainty = locks[0].certainty
			}
		case s.waitKind == model.KindFlush:
		case writes && writer == nil:
			waitingWriter[table] = s
		case !writes && writer != nil && !slices.ContainsFunc(holders, func(u tableUser) bool { return u.writes }):
			blockers, wait.Queued, wait.Certainty = []*session{writer}, true, model.Guess(reason.WriteGoesFirst)
		}
		s.waitFor(wait, blockers)
	}
}

// openTableInWay finds the table that the session waits for, and its users. A flush of every table names none.
func (r *resolver) openTableInWay(s *session, users map[string][]tableUser) (string, []tableUser) {
	others := func(table string) []tableUser {
		return slices.DeleteFunc(slices.Clone(users[table]), func(u tableUser) bool {
			return u.session == s || s.waitKind == model.KindTable && u.waitKind == model.KindTable
		})
	}
	st := r.running(s)
	flushes := st.Kind == sqltext.Flush || st.Kind == sqltext.FlushAndLock || st.Kind == sqltext.GlobalReadLock || st.Kind == sqltext.SetReadOnly
	if flushes {
		return r.flushedInUse(s, st, users)
	}
	var wanted []string
	for _, l := range r.footprint(st).ObjectLocks() {
		if l.Namespace == lockmode.TableSpace {
			wanted = append(wanted, l.Name)
		}
	}
	// A statement opens its tables in order, and waits at the first that it does not have.
	for _, table := range wanted {
		hasOpened := slices.ContainsFunc(users[table], func(u tableUser) bool { return u.session == s })
		if holders := others(table); len(holders) > 0 && (!hasOpened || s.waitKind == model.KindTable) {
			return table, holders
		}
	}
	_, holders := r.flushedInUse(s, r.parse(statementKey{}), users)
	return strings.Join(first(wanted, 1), ""), holders
}

// flushedInUse lists the users of the tables that were open when a flush began.
// Nobody can open such a table again until all of them have closed it.
func (r *resolver) flushedInUse(s *session, flush *statement, users map[string][]tableUser) (string, []tableUser) {
	slack := 1.0
	if s.current != nil && s.current.Timed {
		slack = 0
	}
	var earlier, all []tableUser
	for _, table := range slices.Sorted(maps.Keys(users)) {
		if len(flush.tables) > 0 && !flush.names(table) {
			continue
		}
		holders := slices.DeleteFunc(slices.Clone(users[table]), func(u tableUser) bool { return u.session == s })
		all = append(all, holders...)
		if slices.ContainsFunc(holders, func(u tableUser) bool { return u.since+slack >= s.Time.About() }) {
			earlier = append(earlier, holders...)
		}
	}
	if len(earlier) == 0 { // the flush waited for another lock first
		earlier = all
	}
	return strings.Join(first(flush.tables, 1), ""), earlier
}

// tableUsers lists who has each table open, from table_handles or else from the statements.
func (r *resolver) tableUsers() map[string][]tableUser {
	opened := map[*session][]string{}
	if r.threadsRead {
		for _, h := range ask(r, r.Facts.TableHandles, fact.All).Rows { // a failure leaves the statements
			if s := r.byThread[h.Thread]; s != nil {
				opened[s] = append(opened[s], h.Table)
			}
		}
	}
	listed := len(opened) > 0
	if listed {
		r.readHistory(r.where(func(s *session) bool { return opened[s] != nil }))
	} else if !r.mustAsk() {
		r.readHistory(r.lockers())
	}
	users := map[string][]tableUser{}
	for _, s := range r.where(func(s *session) bool {
		return opened[s] != nil || !listed && !s.waitsForMetadata() && !s.waitsForOpenTable()
	}) {
		u, st := tableUser{session: s, since: s.Time.About()}, r.running(s)
		locks := s.past.events().explicitLocks()
		if n := len(locks); n > 0 && len(r.ran(locks[n-1]).tables) > 0 {
			u.since, st = locks[n-1].EndedAgo, r.ran(locks[n-1])
		} else if s.Idle {
			u.since = math.Inf(1)
		}
		if u.writes = r.footprint(st).Writes(); !listed && st.Kind != sqltext.Flush {
			opened[s] = r.onServer().WithBaseTables(st.tables)
		}
		for _, table := range opened[s] {
			users[table] = append(users[table], u)
		}
	}
	return users
}
