package resolve

import (
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// inferHolders finds the likely holders for one queue's waiters, where the server could not be asked.
func (r *resolver) inferHolders(waiters []*session) {
	if len(waiters) == 0 {
		return
	}
	holders, evidence := r.likelyHolders(waiters[0])
	for _, s := range waiters {
		s.waitFor(model.Wait{Certainty: model.Guess(evidence)}, holders)
	}
}

// writerOf is the open transaction that has changed the wanted row, or nil.
func (r *resolver) writerOf(want *request) *session {
	if want.printed == nil || want.printed.WantsGap() {
		return nil
	}
	return r.byTrx[want.printed.LastWriter()]
}

func (r *resolver) likelyHolders(head *session) (holders []*session, evidence model.Reason) {
	want := head.request
	outside := func(s *session) bool { return s != nil && !s.waitsOn(want.resource) }
	if s := r.writerOf(want); outside(s) {
		return []*session{s}, reason.RowCarriesID
	}
	for _, t := range r.printedHolds {
		if s := r.byTrx[t.ID]; want.printed != nil && s != head && t.Blocks(want.printed) && s != nil {
			holders = append(holders, s)
		}
	}
	if len(holders) > 0 {
		return holders, reason.StatusPrintsLock
	}
	for _, trx := range r.Memory.holders[want.resource] {
		if s := r.byTrx[trx]; outside(s) && trx != facts.ReaderID {
			holders = append(holders, s)
		}
	}
	if want.remembered = len(holders) > 0; want.remembered {
		return holders, reason.EarlierReading
	}
	r.readHistory(r.lockers())
	elsewhere := map[*session]int64{}
	for key, other := range r.queues.printed {
		if key.resource != want.resource && key.mode == "" {
			elsewhere[r.writerOf(other)]++
		}
	}
	candidates := r.where(func(s *session) bool {
		if s.Trx == nil && !r.trxRead { // the status text leaves out one that has only read
			return r.lockedRowsOf(s, want.lock.Object)
		}
		holds := s.grantedLocks() > elsewhere[s] || want.lock.Kind == model.KindTable && s.Trx != nil
		return outside(s) && holds && !want.age.Exceeds(s.age())
	})
	// The row does not carry an open transaction's id, so its holder has locked more than it has changed.
	onlyWrote := func(s *session) int {
		return map[bool]int{true: 1}[want.printed != nil && s.Trx != nil && s.grantedLocks() <= s.Trx.Changed]
	}
	evidence = reason.LocksSinceBefore
	if slices.ContainsFunc(candidates, func(s *session) bool { return !s.age().Known() }) {
		evidence = reason.LocksOfNoAge
	}
	holders, evidence = r.narrow(want.lock.Object, candidates, evidence)
	slices.SortStableFunc(holders, func(a, b *session) int { return onlyWrote(a) - onlyWrote(b) })
	return holders, evidence
}

func (r *resolver) lockedRowsOf(s *session, table string) bool {
	trx := s.past.events().lastTransaction()
	return trx.boundary != nil && slices.ContainsFunc(trx.statements, func(e event) bool {
		st := r.ran(e)
		return st.Kind.LocksRows() && st.names(table)
	})
}

// hasUsed reports whether its running statement or its transaction names the table, or one whose foreign key leads there.
func (r *resolver) hasUsed(s *session, table string) bool {
	uses := func(st *statement) bool { return st.names(table) || len(r.footprint(st).VisitsTo(table)) > 0 }
	return uses(r.running(s)) || slices.ContainsFunc(s.earlier(), func(e event) bool { return uses(r.ran(e)) })
}

// narrow keeps the candidates whose statements name the table, and those whose
// statements are not all known, unless they work in another schema. When that
// leaves none, it keeps more.
func (r *resolver) narrow(table string, candidates []*session, evidence model.Reason) ([]*session, model.Reason) {
	slices.SortFunc(candidates, rootsFirst)
	r.readHistory(candidates)
	holdsRows := r.knownToHoldRowsOf(table)
	var naming, unknown, elsewhere []*session
	for _, s := range candidates {
		switch {
		case holdsRows[s.ID], r.hasUsed(s, table):
			naming = append(naming, s)
		case s.historyComplete():
		case s.worksIn(table):
			unknown = append(unknown, s)
		default:
			elsewhere = append(elsewhere, s)
		}
	}
	switch {
	case len(naming) > 0 && len(unknown) == 0:
		return naming, reason.UsedTableAnd.With(model.Args{Table: table, Parts: []model.Reason{evidence}})
	case len(naming)+len(unknown) > 0:
		candidates = slices.Concat(naming, unknown)
	case len(elsewhere) > 0:
		candidates = elsewhere
	}
	return candidates, reason.It.Of(evidence)
}

// worksIn is false when the session's default schema is not the object's.
func (s *session) worksIn(object string) bool {
	return s.DB == "" || strings.HasPrefix(object, s.DB+".")
}

func (r *resolver) knownToHoldRowsOf(table string) map[string]bool {
	holders := map[string]bool{}
	for _, s := range r.all {
		if s.wait != nil && s.request != nil && !s.wait.Inferred() && s.request.lock.Object == table {
			for _, id := range s.wait.Blockers {
				holders[id] = true
			}
		}
	}
	return holders
}

// findReaders works out which of MariaDB's read-only transactions are meant by
// so many edges to the id that they all share.
func (r *resolver) findReaders(waiter *session, edges int) (holding, ahead []*session, certainty model.Certainty) {
	inOrder := true
	for _, s := range r.where(func(s *session) bool { return s.Trx != nil && s.Trx.ID == facts.ReaderID && s != waiter }) {
		// MariaDB's status text has waits in microseconds, which puts the queue in order. innodb_trx has whole seconds.
		if s.waitsOn(waiter.request.resource) && s.request.age.About() == waiter.request.age.About() {
			inOrder = false
		}
		if s.waitsOn(waiter.request.resource) && s.request.age.About() > waiter.request.age.About() {
			ahead = append(ahead, s)
		}
		if s.grantedLocks() > 0 || waiter.request.lock.Kind == model.KindTable {
			holding = append(holding, s)
		}
	}
	switch {
	case edges <= len(ahead):
		return nil, ahead, model.Sure
	case !inOrder:
	case len(holding) <= edges-len(ahead) && (len(holding) == 1 || len(ahead) == 0 && edges == len(holding) && r.oneLockEach(holding)):
		return holding, ahead, model.Sure
	}
	holding, evidence := r.narrow(waiter.request.lock.Object, holding, reason.ReaderWithLocks)
	return holding, ahead, model.Guess(evidence)
}

// oneLockEach rules out that two edges lead to the same transaction.
func (r *resolver) oneLockEach(holders []*session) bool {
	return !slices.ContainsFunc(holders, func(s *session) bool { return s.grantedLocks() != 1 })
}

// grantedLocks leaves out its own request, which the server counts as a row lock.
func (s *session) grantedLocks() int64 {
	if s.request != nil && s.request.lock.Kind == model.KindRow {
		return s.Trx.RowsLocked() - 1
	}
	return s.Trx.RowsLocked()
}

// inferUnlisted adds the waiters that the status text leaves out, where no
// table can be asked: those that run the very same statement as a listed one.
func (r *resolver) inferUnlisted() {
	known := map[statementKey]*request{}
	for _, s := range r.all {
		if s.request != nil && !s.Cut && r.running(s).Kind.LocksRows() {
			known[s.statementKey()] = s.request
		}
	}
	truncated := r.status != nil && r.status.Truncated
	added, left := 0, 0
	for _, s := range r.where((*session).unlisted) {
		like := known[s.statementKey()]
		if like == nil || !truncated {
			left++
			continue
		}
		s.request = &request{resource: like.resource, lock: like.lock, described: true, age: s.Time}
		r.enqueue(s)
		added++
	}
	if added > 0 {
		r.Notice(model.SectionWaits, reason.StatusCut.With(model.Args{Count: int64(added)}), model.Reason{})
	}
	if left > 0 && (truncated || r.queues.waiters < r.gauge()) {
		r.MissesWaiters = true
		r.Notice(model.SectionWaits, reason.StatusLacksWaiters, model.Reason{})
	}
}
