package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// metadataWaits works out who waits for whom above InnoDB.
type metadataWaits struct {
	*resolver
	locks    lockTable
	requests map[*session]metadataLock
	// grantsListed and requestsListed say what the server's own list has.
	grantsListed, requestsListed bool
}

// findMetadataWaits starts from the threads' states, which show these waits on
// any server. So the lists of locks are read only when there is one.
func (r *resolver) findMetadataWaits() {
	waiters := r.where(func(s *session) bool { return s.wait == nil && s.waitsForMetadata() })
	if len(waiters) == 0 {
		return
	}
	m := r.listMetadataLocks()
	if r.mustAsk() {
		return
	}
	// The list also has a waiter that has woken for a moment, and so shows another state.
	for _, s := range r.all {
		if _, listed := m.requests[s]; listed && s.wait == nil && s.waitKind == "" && s.isRunning() && s.Time.About() >= 1 {
			m.explainedByList(s)
		}
	}
	unexplained := slices.DeleteFunc(slices.Clone(waiters), m.explainedByList)
	if m.requestsListed {
		unexplained = r.stillWaiting(unexplained)
	}
	if len(unexplained) > 0 && !r.mustAsk() {
		m.infer(unexplained)
	}
	for _, s := range waiters {
		if s.wait != nil && r.Purpose != Sample && s.runsDDL() {
			m.foreseeExclusiveLocks(s)
		}
	}
}

// foreseeExclusiveLocks lists whom a DDL will wait for, once it has the lock that it wants now.
func (m *metadataWaits) foreseeExclusiveLocks(s *session) {
	for _, l := range m.locksTakenBy(m.running(s)) {
		l.owner = s
		for _, held := range m.locks.holders(l) {
			id := held.owner.ID
			if !held.conjectured && !slices.Contains(s.wait.Blockers, id) && !slices.Contains(s.wait.Next, id) && len(s.wait.Next) < mostBlockers {
				s.wait.Next = append(s.wait.Next, id)
			}
		}
	}
}

func (r *resolver) listMetadataLocks() *metadataWaits {
	m := &metadataWaits{resolver: r, locks: lockTable{}, requests: map[*session]metadataLock{}}
	var reply fact.Reply[facts.MetadataLock]
	byOwner, ownersListed := r.byThread, r.threadsRead
	switch on := r.readInstruments(r.Purpose != Sample || r.next.instruments == nil); {
	case r.mustAsk():
	case on.Plugin, r.Facts.MetadataLockInfo.Replies[fact.All].OK(): // MariaDB's performance_schema shows LOCK TABLES in the wrong mode
		reply, byOwner, ownersListed = ask(r, r.Facts.MetadataLockInfo, fact.All), r.sessions, true
		r.Failed(reply.Err, model.SectionMetadata, reason.MetadataLockInfo, needProcess)
	case on.Metadata, r.Facts.MetadataLocks.Replies[fact.All].OK(): // a paste has the list, and not the setting
		reply = ask(r, r.Facts.MetadataLocks, fact.All)
		r.Failed(reply.Err, model.SectionMetadata, reason.MetadataLocks, needPerformanceSchema)
		m.requestsListed = reply.OK()
	}
	m.grantsListed = reply.OK()
	prepared := r.where((*session).isDetachedXA)
	for _, row := range reply.Rows {
		l := metadataLock{
			object: object{lockmode.Namespace(row.Namespace), strings.Trim(row.Schema+"."+row.Name, ".")},
			mode:   row.Mode, owner: byOwner[row.Owner], granted: row.Granted, pointer: pointer{event: row.Event}, certainty: model.Sure,
		}
		if !row.Doubt.IsZero() {
			l.certainty = model.Guess(row.Doubt)
		}
		if l.mode.IsBackup() {
			l.object = object{namespace: lockmode.BackupSpace}
		}
		if l.mode == lockmode.BackupFTWRL1 && l.granted && l.owner != nil && l.owner.Idle {
			l.mode = lockmode.BackupFTWRL2 // the list misses the upgrade
		}
		if l.owner == nil && !ownersListed { // so its thread may well be there
			continue
		}
		switch passed, certainty := r.passedToXA(row, l.owner, len(prepared) > 0); {
		case passed && certainty.IsSure():
			m.addForXA(l, row.Owner, prepared)
		case passed:
			l.certainty = certainty
			m.locks.add(l)
			m.addForXA(l, row.Owner, prepared)
		case l.owner == nil:
		case l.granted:
			m.locks.add(l)
		default:
			m.request(l)
		}
	}
	return m
}

func (m *metadataWaits) request(l metadataLock) {
	l.granted = false
	m.requests[l.owner] = l
	m.locks.add(l)
}

// explainedByList gives the session its wait, if the server's list shows both ends.
func (m *metadataWaits) explainedByList(s *session) bool {
	request, listed := m.requests[s]
	return listed && m.block(request)
}

// block gives the request's owner its wait, and reports false if nothing is in its way.
func (m *metadataWaits) block(request metadataLock) bool {
	// One that itself waits for an object is not holding it.
	holders := slices.DeleteFunc(m.locks.holders(request), func(l metadataLock) bool {
		own, waits := m.requests[l.owner]
		return l.conjectured && waits && own.object == l.object
	})
	// No writer has the table beside a copy, so the guesses about the others do not matter.
	isCopy := func(l metadataLock) bool { return m.copies(l.owner) && l.certainty.IsSure() }
	if at := slices.IndexFunc(holders, isCopy); at >= 0 && request.mode == lockmode.SharedWrite {
		holders = holders[at : at+1]
	}
	ahead := m.locks.ahead(request)
	switch {
	case len(holders) > 0:
		m.blockBy(request, holders)
		for _, l := range first(ahead, mostAhead) {
			request.owner.wait.Behind = append(request.owner.wait.Behind, l.owner.ID)
		}
	case len(ahead) > 0:
		m.blockBy(request, ahead)
	case len(m.locks.upgraded(request)) > 0:
		m.blockBy(request, m.locks.upgraded(request))
	default:
		return false
	}
	return true
}

func (m *metadataWaits) blockBy(request metadataLock, inWay []metadataLock) {
	s := request.owner
	wait := model.Wait{Lock: request.describe(""), Age: s.Time, Certainty: model.Sure}
	if len(inWay) > 1 {
		// The server would have broken a cycle of metadata locks.
		closesCycle := func(l metadataLock) bool {
			return l.conjectured && l.owner.waitsForMetadata() && l.owner.wait != nil && slices.Contains(l.owner.wait.Blockers, s.ID)
		}
		if others := slices.DeleteFunc(slices.Clone(inWay), closesCycle); len(others) > 0 {
			inWay = others
		}
		slices.SortStableFunc(inWay, likeliestFirst)
	}
	for _, l := range inWay {
		wait.Certainty = wait.Certainty.And(l.certainty)
		if l.granted && len(s.inWay) < mostBlockers {
			if s.inWay == nil {
				s.inWay = map[*session]pointer{}
			}
			s.inWay[l.owner] = earlierOf(s.inWay[l.owner], l.pointer)
		}
	}
	if len(inWay) > 0 {
		held := inWay[0]
		wait.Lock, wait.Held, wait.Queued = request.describe(held.mode), string(held.mode.AsInMySQL()), !held.granted
		if held.conjectured {
			wait.Held = ""
		}
		if wait.Queued {
			wait.Certainty = wait.Certainty.And(request.certainty)
		}
	}
	s.waitFor(wait, owners(inWay))
}

func likeliestFirst(a, b metadataLock) int {
	doubt := func(l metadataLock) (n int) {
		for _, doubtful := range []bool{!l.certainty.IsSure(), l.conjectured} {
			if doubtful {
				n++
			}
		}
		return n
	}
	return cmp.Or(cmp.Compare(doubt(a), doubt(b)), cmp.Compare(a.remoteness, b.remoteness), rootsFirst(a.owner, b.owner))
}

// stillWaiting takes a second look at young waits that the list of locks does
// not show, and drops those that ended between the two reads.
func (r *resolver) stillWaiting(waiters []*session) []*session {
	looks := 0
	return slices.DeleteFunc(waiters, func(s *session) bool {
		if s.Time.About() >= settledSeconds || looks == mostHistories {
			return false
		}
		looks++
		reply := ask(r, r.Facts.Processlist, s.ID)
		goesOn := func(t facts.Thread) bool { return strings.HasPrefix(t.Statement, string(s.Statement)) }
		if reply.OK() && s.runsDDL() && !slices.ContainsFunc(reply.Rows, goesOn) {
			r.freeThoseBehind(s)
		}
		return reply.OK() && !slices.ContainsFunc(reply.Rows, func(t facts.Thread) bool { return t.State == s.State && goesOn(t) })
	})
}

// freeThoseBehind is for a DDL that has ended during the reading, and taken its locks with it.
func (r *resolver) freeThoseBehind(ddl *session) {
	for _, s := range r.all {
		if s.wait != nil && slices.Equal(s.wait.Blockers, []string{ddl.ID}) {
			s.wait = nil
		}
	}
}
