package tidb

import (
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/model"
)

const (
	// A lock call or a commit that has lasted settled seconds is slow, and one of stuck seconds is taken to wait.
	settled, stuck = 2, 10
	// A statement with fewer keys than this has not spent its time on them.
	fewKeys = 100
)

// inLockCall is how long its current lock call has lasted. TiDB starts that clock again at each retry.
func (r *reading) inLockCall(s *session) float64 {
	if s.row.lockingAfter == nil {
		return 0
	}
	return max(r.now-startOf(s.row.id)-*s.row.lockingAfter, 0)
}

func (s *session) wantsNamedLock() bool {
	return !s.Idle && s.Time.About() >= 1 && s.running().GetsLock
}

// mayWait is what makes it worth asking every store for its lock waits.
func (s *session) mayWait() bool {
	slowWrite := s.Time.About() >= 1 && s.running().Kind.LocksRows() // a transaction's first statement can read Idle
	return s.row.state == "LockWaiting" || s.row.state == "Committing" || slowWrite || s.wantsNamedLock()
}

func (r *reading) findLockWaits() {
	sessions, table := r.inOrder(), r.facts.lockWaits
	if r.complete && !r.due(table.Name) && !slices.ContainsFunc(sessions, (*session).mayWait) {
		r.snap.Counters.Waiting = new(int64(0))
		return
	}
	reply := askUnlessSick(r, table, everyStore)
	if r.Blind(reply.Err, model.Quote("data_lock_waits"), needProcess, model.SectionWaits); reply.Err != nil && reply.Err.Denied {
		r.Blind(reply.Err, model.Quote("others' transactions"), needProcess, model.SectionTransactions, model.SectionMetadata)
		return // the other tables then show only this account's own rows
	}
	var named []lockWait
	for _, w := range withoutDoubles(reply.Rows) {
		if lock := describeKey(w.key, w.keyInfo); lock.Object == "mysql.advisory_locks" {
			named = append(named, w)
		} else {
			s := r.transaction(w.waiter)
			r.waits(s, lock)
			s.waitsFor(r.transaction(w.holder))
		}
	}
	for _, s := range sessions {
		if s.wait == nil && reply.Read {
			r.findUnlisted(s, named, reply.OK())
		}
	}
	if reply.OK() {
		waiting := slices.DeleteFunc(r.inOrder(), func(s *session) bool { return s.wait == nil })
		r.snap.Counters.Waiting, r.next.askedAt[table.Name] = new(int64(len(waiting))), r.facts.takenAt
	}
}

// withoutDoubles drops the second row of a wait: after a second it is listed again, behind TiKV's rows, as a lock being resolved.
func withoutDoubles(rows []lockWait) (waits []lockWait) {
	seen := map[[2]string]bool{}
	for _, w := range rows {
		if pair := [2]string{w.waiter, w.key}; !seen[pair] {
			seen[pair], waits = true, append(waits, w)
		}
	}
	return waits
}

// waits gives a session its wait, whose age outlasts its retries but not its statement.
func (r *reading) waits(s *session, lock model.Lock) {
	if s.wait != nil {
		return
	}
	seconds := r.inLockCall(s)
	if !s.Idle && s.row.keys < fewKeys {
		seconds = max(seconds, s.Time.About())
	}
	if remembered := r.seenFor(s.ID+"/"+s.row.id+"/"+s.digest, seconds); s.Role != model.Client || remembered <= s.Time.Most() {
		seconds = remembered
	}
	s.wait = &model.Wait{Waiter: s.ID, Lock: lock, Age: model.Clocked(seconds)}
	if !s.Time.Bounded() && r.facts.server.Undated {
		s.wait.Age = model.AtLeast(seconds)
	}
}

func (s *session) waitsFor(holder *session) {
	if holder != s && !slices.Contains(s.wait.Blockers, holder.ID) {
		s.wait.Blockers, holder.blocks = append(s.wait.Blockers, holder.ID), true
		s.wait.Certainty = model.Sure
	}
}

// findUnlisted looks for the waits that DATA_LOCK_WAITS leaves out, or cannot tie to a connection.
func (r *reading) findUnlisted(s *session, named []lockWait, listed bool) {
	checkStores := reason.CheckStores
	switch inCall := r.inLockCall(s); {
	case s.wantsNamedLock():
		r.findNamedWait(s, named)
	case s.row.state == "Committing" && s.Time.About() >= settled && s.row.keys < fewKeys:
		r.waits(s, model.Lock{Kind: model.KindRow})
		r.guessHolders(s, reason.SlowCommit.With(model.Args{Time: s.Time}))
	case inCall >= stuck, !listed && s.row.state == "LockWaiting" && s.Time.About() >= settled:
		r.waits(s, model.Lock{Kind: model.KindRow})
		r.Notice(model.SectionWaits, reason.StoresSkipped, checkStores)
	case inCall >= settled:
		r.Add(model.Notice{Section: model.SectionWaits, Problem: reason.SlowLockCall, Fix: checkStores, Blind: true})
	}
}

// guessHolders names the older transactions that have keys in one of the waiter's tables.
func (r *reading) guessHolders(s *session, evidence model.Reason) {
	for _, other := range r.inOrder() {
		holdsKeys := other.row.keys > 0 && other.row.state != "Committing"
		if holdsKeys && other.Trx.Age.About() >= s.wait.Age.About() && shareTable(other.row.tableIDs, s.row.tableIDs) {
			s.waitsFor(other)
			s.wait.Certainty = model.Guess(reason.OlderOnSameTable.Of(evidence))
		}
	}
	if !s.wait.Inferred() {
		r.Notice(model.SectionWaits, reason.WaitInferred.Of(evidence), reason.RunAgainstNode.With(model.Args{Name: s.Node}))
	}
}

// GET_LOCK is a row lock in mysql.advisory_locks. Both ends are internal transactions, which no table ties to a connection.
func (r *reading) findNamedWait(s *session, named []lockWait) {
	name := s.running().LockName
	r.waits(s, model.Lock{Kind: model.KindNamed, Object: name})
	for _, w := range named {
		if strings.Contains(w.keyInfo, strings.ToLower(name)) {
			s.waitsFor(r.transaction(w.holder))
		}
	}
	r.Notice(model.SectionWaits, reason.NamedLockHolder, reason.FindInApplication)
}
