package resolve

import (
	"math"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// origin points at the statement by which a session took a lock.
type origin struct {
	// event is a little above that statement's id, or 0 where it is not known.
	event    int64
	inferred bool
}

// mostHolds bounds the contended locks that one blocker's statements are found for.
const mostHolds = 32

// findLockingStatements says by which statement each blocker took each lock that is waited for.
func (r *resolver) findLockingStatements() {
	for _, waiter := range r.all {
		if waiter.wait == nil || waiter.wait.Queued {
			continue
		}
		lock := waiter.wait.Lock
		for _, id := range waiter.wait.Blockers {
			s := r.sessions[id]
			if len(s.Holds) < mostHolds && !slices.ContainsFunc(s.Holds, func(h model.Hold) bool { return h.Covers(lock) }) {
				hold := r.holdOf(s, lock, waiter.inWay[s])
				hold.ForeignKey = r.foreignKeyBehind(s, hold, waiter.wait)
				s.Holds = append(s.Holds, hold)
			}
		}
	}
}

// foreignKeyBehind names the constraint whose check has locked a parent row, or returns "".
func (r *resolver) foreignKeyBehind(s *session, hold model.Hold, w *model.Wait) string {
	st := r.parse(string(hold.Statement), s.DB)
	// With no statement to go by, a shared lock in a transaction that has written may be one.
	unseen := st.sql == "" && lockmode.InnoDB(w.Held).Shared() && s.Trx != nil && s.Trx.Changed > 0
	if w.Lock.Kind != model.KindRow || !unseen && (st.kind != sqltext.Write || st.names(w.Lock.Object)) {
		return ""
	}
	for _, key := range r.foreignKeys() {
		switch {
		case key.Parent != w.Lock.Object:
		case unseen:
			return key.Name + " of " + key.Child + " (inferred)"
		case st.names(key.Child):
			return key.Name + " of " + key.Child
		}
	}
	return ""
}

// unnumbered stands for the id of a running statement whose event was not read.
const unnumbered = math.MaxInt64 - 1

func (s *session) runningEvent() facts.Event {
	e := facts.Event{ID: unnumbered}
	if s.current != nil {
		e = *s.current
	}
	e.SQL, e.Schema = s.Statement, s.DB
	return e
}

func (r *resolver) holdOf(s *session, lock model.Lock, from origin) model.Hold {
	events := s.past.events()
	if lock.Kind == model.KindRow {
		events, _ = s.inTransaction()
	}
	if s.isRunning() {
		events = append(slices.Clone(events), s.runningEvent())
	}
	at, certain := r.lockingEvent(s, events, lock, from)
	hold := model.Hold{Lock: model.Lock{Kind: lock.Kind, Object: lock.Object, Place: lock.Place}}
	// A row's lock lasts as long as its transaction, which has an id.
	if lock.Kind != model.KindRow && from.event != unnumbered+1 {
		hold.Grant = from.event
	}
	if at < 0 {
		return hold
	}
	e := events[at]
	if lock.Kind == model.KindNamed && hold.Grant == 0 && e.EndID > 0 {
		hold.Grant = e.ID + 1
	}
	hold.Statement, hold.Inferred = model.SQL(e.SQL), !certain
	if !e.Timed {
		return hold
	}
	// A statement that touched few rows got its lock as it ended, perhaps after a wait of its own.
	hold.Seconds = e.EndedAgo
	if e.EndID == 0 || e.Examined >= 100 {
		hold.Seconds = e.StartedAgo
	}
	hold.IdleSeconds = e.EndedAgo
	for _, later := range events[at+1:] {
		hold.IdleSeconds = max(hold.IdleSeconds-(later.StartedAgo-later.EndedAgo), 0)
	}
	return hold
}

// lockingEvent is the position of the statement that took a lock, or -1.
func (r *resolver) lockingEvent(s *session, events history, lock model.Lock, from origin) (at int, certain bool) {
	pointed := -1
	for i, e := range events {
		if e.ID < from.event && e.SQL != "" {
			pointed = i
		}
	}
	if from.inferred {
		return slices.IndexFunc(events, func(e facts.Event) bool { return e.ID+1 == from.event }), false
	}
	if lock.Kind != model.KindRow {
		if pointed >= 0 {
			return pointed, true
		}
		return r.lastExplicit(events, lock), false
	}
	// Rows of one page that are locked in one mode share a lock, which the first of them made.
	texts := make([]string, len(events))
	for i := max(pointed, 0); i < len(events); i++ {
		texts[i] = events[i].SQL
	}
	candidates, namesKey := sqltext.LockingCandidates(texts, s.DB, lock.Object, lock.Key)
	switch forgotten := from.event > 0 && pointed < 0; {
	case namesKey:
		return candidates[0], candidates[0] == pointed || len(candidates) == 1 && s.pastKnown()
	case pointed >= 0:
		return pointed, len(candidates) <= 1
	case forgotten, len(candidates) == 0:
		return -1, false
	}
	return candidates[0], len(candidates) == 1 && s.pastKnown()
}

// lastExplicit is the latest statement that could have taken a lock above InnoDB.
func (r *resolver) lastExplicit(events history, lock model.Lock) int {
	for i, e := range slices.Backward(events) {
		st := r.parse(e.SQL, e.Schema)
		name, _ := sqltext.LockName(e.SQL)
		switch {
		case lock.Kind == model.KindNamed && strings.EqualFold(name, lock.Object), st.names(lock.Object):
			return i
		case lock.Object == "" && (e.EndID == 0 || len(events[i:i+1].explicitLocks()) > 0):
			return i
		}
	}
	return -1
}
