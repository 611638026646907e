package mysql

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/locking"
	"locktop/internal/paste"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// This file says what a paste cannot show, and what would.

// The statements to run next. One that could stall the pile-up which the evidence shows is not given.
const (
	showProcesslist = `SHOW FULL PROCESSLIST;`
	showStatus      = `SHOW ENGINE INNODB STATUS\G`
	selectTrxRows   = `SELECT * FROM information_schema.innodb_trx\G`
	selectOldWaits  = `SELECT * FROM information_schema.innodb_lock_waits;`
	selectNewWaits  = `SELECT * FROM performance_schema.data_lock_waits;`
	selectSysWaits  = `SELECT * FROM sys.innodb_lock_waits\G`
	selectMetadata  = `SELECT * FROM performance_schema.metadata_locks JOIN performance_schema.threads ON thread_id = owner_thread_id\G`
)

// doubt is one thing that the evidence leaves open.
type doubt struct {
	section model.Section
	problem string
	settles []string
}

// admitDoubts puts the paste's own notices in place of those about a server's settings.
func (p *pasted) admitDoubts(s *model.Snapshot) (next []string) {
	s.Notices, s.Incomplete = nil, false
	if p.has(paste.Processlist) {
		s.Server.Connections = len(p.Tables[paste.Processlist].Rows)
	}
	p.markUnknowns(s)
	doubts := slices.Concat(p.doubtsOfHolders(s), p.doubtsOfWaits(s))
	if !p.ShowsAMoment() {
		doubts = []doubt{{model.SectionWaits, "the evidence does not show who waits", p.forErrors()}}
	}
	const mostNext = 2
	for _, d := range doubts {
		for _, statement := range d.settles {
			if len(next) < mostNext && !slices.Contains(next, statement) {
				next = append(next, statement)
			}
		}
		// Where nobody was seen to wait, each of these is a place for a wait to hide.
		notice := model.Notice{Section: d.section, Problem: d.problem, Blind: len(s.Waits) == 0}
		if d.settles != nil {
			notice.Fix = "Run next: " + strings.Join(d.settles, " ")
		}
		s.Notices = append(s.Notices, notice)
	}
	if p.clock.IsZero() && slices.ContainsFunc(s.Sessions, func(one model.Session) bool { return one.Trx != nil }) && p.Status == nil {
		s.Notices = append(s.Notices, model.Notice{Section: model.SectionServer, Problem: "the evidence does not say when it was taken, so each transaction is at least as old as is shown"})
	}
	if p.Repeated {
		s.Notices = append(s.Notices, model.Notice{Section: model.SectionServer, Problem: "the evidence has some results more than once; of each, the first that shows a wait was read"})
	}
	return next
}

func (p *pasted) seesStates() bool {
	return p.has(paste.Processlist) || p.hasColumn(paste.Threads, "processlist_state")
}

func (p *pasted) seesRowWaits() bool {
	return p.Status != nil && p.Status.Whole || p.seesReaders()
}

// seesReaders is false of the status text, in which MySQL lists no transaction that has only read.
func (p *pasted) seesReaders() bool {
	return p.has(paste.InnoDBTrx, paste.DataLocks, paste.DataLockWaits, paste.InnoDBLockWaits, paste.SysLockWaits)
}

func (p *pasted) seesMetadataWaits() bool {
	return p.seesStates() || p.has(paste.SysTableWaits) || p.has(paste.MetadataLocks) && p.metadataKnown
}

// markUnknowns keeps what no table has said from reading as a fact.
func (p *pasted) markUnknowns(s *model.Snapshot) {
	byConnection := map[string]*pastedTrx{}
	for _, t := range p.transactions {
		byConnection[t.Connection] = t
	}
	waits := map[string]*model.Wait{}
	for i := range s.Waits {
		waits[s.Waits[i].Waiter] = &s.Waits[i]
	}
	mayWait := map[string]bool{}
	for i := range s.Sessions {
		session := &s.Sessions[i]
		thread, trx, w := p.threads[session.ID], byConnection[session.ID], waits[session.ID]
		if thread == nil {
			continue
		}
		if strings.Contains(session.ID, ":") {
			session.Role = model.Unnamed
		}
		if trx != nil && !trx.counted && session.Trx != nil {
			session.Trx.Locked = nil
		}
		for j, hold := range session.Holds {
			if hold.Doubt == string(locking.NoHistory) {
				session.Holds[j].Doubt = string(locking.Pasted)
			}
		}
		if session.Untimed = !thread.listed; w == nil {
			lostItsWait := trx != nil && trx.Request != ""
			mayWait[session.ID] = lostItsWait || !p.showsItGoingOn(session, thread)
			s.Incomplete = s.Incomplete || lostItsWait
			continue
		}
		timedByInnoDB := w.Lock.Kind == model.KindRow && (trx == nil || trx.timed)
		w.Untimed = session.Untimed && !timedByInnoDB
	}
	for i := range s.Waits {
		w, family := &s.Waits[i], model.KindMetadata
		if w.Lock.Kind == model.KindRow {
			family = model.KindRow
		}
		if len(w.Blockers) > 0 {
			w.Evidence = cmp.Or(w.Evidence, p.mixedUp[w.Waiter], p.lacking[family])
		}
		if slices.ContainsFunc(w.Blockers, func(id string) bool { return mayWait[id] }) {
			w.Evidence = cmp.Or(w.Evidence, diagnose.MayItselfWait)
		}
	}
}

// showsItGoingOn reports whether something shows that a session does not wait. Its absence from a list of waits does not.
func (p *pasted) showsItGoingOn(s *model.Session, thread *pastedThread) bool {
	running := sqltext.Parse(s.Statement, s.Cut)
	usesNoTable := running.Understood && len(running.Tables) == 0 && len(running.Routines) == 0 && running.Kind != sqltext.DDL
	// Even a plain SELECT can wait for a row, but only in a transaction.
	hasNoTransaction := s.Trx == nil && p.has(paste.InnoDBTrx) && !p.Tables[paste.InnoDBTrx].Partial && !running.Kind.LocksRows()
	switch {
	case s.Idle:
		return true
	case !thread.listed && s.State == "": // only its state shows a wait above InnoDB
		return false
	case s.State == "User sleep", usesNoTable:
		return true
	}
	return (thread.waitsForNoRow || hasNoTransaction) && !thread.isUnaccounted()
}

// leavesOut is true of a running read of that kind whose wait the status text would not show.
func (p *pasted) leavesOut(t *pastedThread, kind sqltext.Kind) bool {
	return p.seesRowWaits() && !p.seesReaders() && t.listed && !t.inInnoDB && sqltext.Parse(t.Statement, t.Cut).Kind == kind
}

// isUnaccounted is true of a slow write that InnoDB's lists do not have, as when they are of another moment.
func (t *pastedThread) isUnaccounted() bool {
	return t.listed && !t.inInnoDB && t.Seconds >= 1 && sqltext.Parse(t.Statement, t.Cut).Kind.LocksRows()
}

// doubtsOfHolders are about the waits that were found.
func (p *pasted) doubtsOfHolders(s *model.Snapshot) (doubts []doubt) {
	var rows, names, others, holdersMayWait bool
	for _, w := range s.Waits {
		switch {
		case w.Evidence == diagnose.MayItselfWait:
			holdersMayWait = true
		case len(w.Blockers) > 0 && (w.Queued || !w.Inferred()):
		case w.Lock.Kind == model.KindRow:
			rows = true
		case w.Lock.Kind == model.KindNamed:
			names = true
		default:
			others = true
		}
	}
	if rows {
		doubts = append(doubts, doubt{model.SectionWaits, "the evidence does not say who holds the rows that are waited for", p.forRowHolders(len(s.Waits))})
	}
	if names {
		doubts = append(doubts, doubt{model.SectionMetadata, "the evidence does not say who holds the named lock; IS_USED_LOCK of its name does", p.forMetadataHolders()})
	}
	if holdersMayWait {
		settles := showProcesslist
		if p.seesStates() {
			settles = p.forTransactions(len(s.Waits))
		}
		doubts = append(doubts, doubt{model.SectionWaits, "the evidence does not show whether a holder is itself waiting", []string{settles}})
	}
	if others {
		settles := p.forMetadataHolders()
		if !p.has(paste.InnoDBTrx) {
			settles = append(settles, p.forTransactions(len(s.Waits)))
		}
		doubts = append(doubts, doubt{model.SectionMetadata, "the evidence does not say who holds the metadata, table or global lock", settles})
	}
	if slices.ContainsFunc(s.Sessions, func(one model.Session) bool { return one.Role == model.Unnamed }) {
		settles := p.forTransactions(len(s.Waits))
		if p.has(paste.MetadataLocks) {
			settles = selectMetadata
		}
		doubts = append(doubts, doubt{model.SectionTransactions, "the evidence does not say which connections these are", []string{settles}})
	}
	return doubts
}

// doubtsOfWaits are about those that may have been missed.
func (p *pasted) doubtsOfWaits(s *model.Snapshot) (doubts []doubt) {
	waiters := map[string]bool{}
	for _, w := range s.Waits {
		waiters[w.Waiter] = true
	}
	slow, readers := 0, 0
	for _, t := range p.threads {
		running := t.listed && t.Command != "Sleep" && t.Statement != "" && !slices.Contains(p.own, t.Connection)
		// A plain SELECT locks under SERIALIZABLE. That is rare, so it only keeps the answer from being calm.
		mayLock := t.Seconds >= 1 && len(s.Waits) == 0
		switch {
		case !running || waiters[t.Connection]:
		case p.leavesOut(t, sqltext.SharedRead), mayLock && p.leavesOut(t, sqltext.Read):
			readers++
		case t.Seconds >= 1 && !p.seesRowWaits(), t.isUnaccounted(), t.Seconds >= 1 && t.inInnoDB && !t.waitsForNoRow:
			slow++
		}
	}
	if readers > 0 {
		problem := words.Count(readers, "SELECT") + " may wait for a row, since the status text leaves out transactions that have only read"
		doubts, s.Incomplete = append(doubts, doubt{model.SectionWaits, problem, p.forRowHolders(readers + len(s.Waits))}), true
	}
	switch {
	case slow > 0:
		problem := words.Count(slow, "statement") + " had run for a second or more, and the evidence does not show whether for want of a row"
		settles := p.forRowHolders(slow)
		if p.seesRowWaits() {
			problem, settles = problem+": its parts may be of different moments", []string{showProcesslist, showStatus}
		}
		doubts, s.Incomplete = append(doubts, doubt{model.SectionWaits, problem, settles}), true
	case p.seesRowWaits():
	case p.Status != nil:
		doubts, s.Incomplete = append(doubts, doubt{model.SectionWaits, "the evidence has only a part of InnoDB's list of transactions", []string{showStatus}}), true
	case len(s.Waits) == 0 || !p.seesStates():
		doubts = append(doubts, doubt{model.SectionWaits, "the evidence does not show waits for rows", []string{showStatus}})
	}
	if !p.seesMetadataWaits() {
		doubts = append(doubts, doubt{model.SectionMetadata, "the evidence does not show waits for metadata, table or global locks", []string{showProcesslist}})
	}
	return doubts
}

// InnoDB's tables can list so many without stalling the server.
const fewWaiters, fewRowLocks = 200, 20_000

// forMetadataHolders has nothing for MariaDB, which lists them only with a plugin.
func (p *pasted) forMetadataHolders() []string {
	if p.MariaDB || p.metadataKnown && p.lacking[model.KindMetadata] == "" {
		return nil
	}
	return []string{selectMetadata}
}

func (p *pasted) forTransactions(waiters int) string {
	if waiters > fewWaiters {
		return showStatus
	}
	return selectTrxRows
}

func (p *pasted) forRowHolders(waiters int) []string {
	edges := selectOldWaits
	told := p.edgesKnown && p.has(paste.InnoDBTrx) && p.lacking[model.KindRow] == "" && len(p.mixedUp) == 0
	switch {
	case waiters > fewWaiters && p.Status != nil && p.Status.Whole, told:
		return nil
	case waiters > fewWaiters:
		return []string{showStatus}
	case p.isMySQL8():
		edges = selectNewWaits
	case p.MariaDB, p.has(paste.InnoDBLocks):
	// The release is not known. The view suits them all, but on MySQL 8 it reads every lock.
	case p.rowLocks() > fewRowLocks:
		return []string{selectNewWaits, selectOldWaits}
	default:
		return []string{selectSysWaits}
	}
	if p.has(paste.InnoDBTrx) {
		return []string{edges}
	}
	return []string{selectTrxRows, edges}
}

// forErrors is for evidence that has only errors and deadlocks.
func (p *pasted) forErrors() []string {
	if len(p.Errors) == 0 {
		return nil
	}
	switch code := p.Errors[len(p.Errors)-1].Code; {
	case code == model.Deadlocked && len(p.Deadlocks) > 0:
		return nil
	case code == model.Deadlocked:
		return []string{showStatus}
	case code == model.Refusal:
		return []string{selectTrxRows, showProcesslist}
	}
	return []string{showStatus, showProcesslist}
}

func (p *pasted) rowLocks() (total int64) {
	for _, t := range p.listed {
		total += t.Locked
	}
	for _, t := range p.transactions {
		total += t.Locked
	}
	return total
}
