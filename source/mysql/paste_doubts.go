package mysql

import (
	"slices"
	"strings"

	"locktop/internal/paste"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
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
	problem model.Reason
	settles []string
}

// admitDoubts gives the reading the paste's own notices. Those about a server's settings would mean nothing.
func (p *pasted) admitDoubts(s *model.Snapshot) (next []string) {
	for _, t := range p.transactions {
		waits := func(w model.Wait) bool { return w.Waiter == t.Connection }
		p.MissesWaiters = p.MissesWaiters || t.Request != "" && s.Session(t.Connection) != nil && !slices.ContainsFunc(s.Waits, waits)
	}
	doubts := slices.Concat(p.doubtsOfHolders(s), p.doubtsOfWaits(s))
	if !p.ShowsAMoment() {
		doubts = []doubt{{model.SectionWaits, reason.NoWaiters, p.forErrors()}}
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
			notice.Fix = reason.RunNext.With(model.Args{Said: strings.Join(d.settles, " ")})
		}
		p.Add(notice)
	}
	if p.clock.IsZero() && slices.ContainsFunc(s.Sessions, func(one model.Session) bool { return one.Trx != nil }) && p.Status == nil {
		p.Add(model.Notice{Section: model.SectionServer, Problem: reason.Undated})
	}
	if p.Repeated {
		p.Add(model.Notice{Section: model.SectionServer, Problem: reason.Repeated})
	}
	p.Conclude(s)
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

// leavesOut is true of a running read of that kind whose wait the status text would not show.
func (p *pasted) leavesOut(t *pastedThread, kind sqltext.Kind) bool {
	return p.seesRowWaits() && !p.seesReaders() && t.listed && !t.inInnoDB && sqltext.Parse(t.Statement, t.Cut).Kind == kind
}

// isUnaccounted is true of a slow write that InnoDB's lists do not have, as when they are of another moment.
func (t *pastedThread) isUnaccounted() bool {
	return t.listed && !t.inInnoDB && t.Time.About() >= 1 && sqltext.Parse(t.Statement, t.Cut).Kind.LocksRows()
}

// doubtsOfHolders are about the waits that were found.
func (p *pasted) doubtsOfHolders(s *model.Snapshot) (doubts []doubt) {
	var rows, names, others, holdersMayWait bool
	g := model.Link(s)
	mayWait := func(id string) bool { return g.Wait(id) == nil && !g.Session(id).GoesOn }
	for _, w := range s.Waits {
		switch {
		case !w.Inferred() && slices.ContainsFunc(w.Blockers, mayWait):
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
		doubts = append(doubts, doubt{model.SectionWaits, reason.NoRowHolders, p.forRowHolders(len(s.Waits))})
	}
	if names {
		doubts = append(doubts, doubt{model.SectionMetadata, reason.NoNamedHolder, p.forMetadataHolders()})
	}
	if holdersMayWait {
		settles := showProcesslist
		if p.seesStates() {
			settles = p.forTransactions(len(s.Waits))
		}
		doubts = append(doubts, doubt{model.SectionWaits, reason.HolderMayWait, []string{settles}})
	}
	if others {
		settles := p.forMetadataHolders()
		if !p.has(paste.InnoDBTrx) {
			settles = append(settles, p.forTransactions(len(s.Waits)))
		}
		doubts = append(doubts, doubt{model.SectionMetadata, reason.NoMetadataHolders, settles})
	}
	if slices.ContainsFunc(s.Sessions, func(one model.Session) bool { return one.Role == model.Unnamed }) {
		settles := p.forTransactions(len(s.Waits))
		if p.has(paste.MetadataLocks) {
			settles = selectMetadata
		}
		doubts = append(doubts, doubt{model.SectionTransactions, reason.NoConnectionIDs, []string{settles}})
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
		mayLock := t.Time.About() >= 1 && len(s.Waits) == 0
		switch {
		case !running || waiters[t.Connection], s.Session(t.Connection) != nil && s.Session(t.Connection).Commits:
		case p.leavesOut(t, sqltext.SharedRead), mayLock && p.leavesOut(t, sqltext.Read):
			readers++
		case t.Time.About() >= 1 && !p.seesRowWaits(), t.isUnaccounted(), t.Time.About() >= 1 && t.inInnoDB && !t.waitsForNoRow:
			slow++
		}
	}
	if readers > 0 {
		problem := reason.ReadersMayWait.With(model.Args{Count: int64(readers)})
		doubts, p.MissesWaiters = append(doubts, doubt{model.SectionWaits, problem, p.forRowHolders(readers + len(s.Waits))}), true
	}
	switch {
	case slow > 0:
		problem := reason.SlowStatements.With(model.Args{Count: int64(slow)})
		settles := p.forRowHolders(slow)
		if p.seesRowWaits() {
			problem, settles = reason.DifferentMoments.Of(problem), []string{showProcesslist, showStatus}
		}
		doubts, p.MissesWaiters = append(doubts, doubt{model.SectionWaits, problem, settles}), true
	case p.seesRowWaits():
	case p.Status != nil:
		doubts, p.MissesWaiters = append(doubts, doubt{model.SectionWaits, reason.PartOfStatus, []string{showStatus}}), true
	case len(s.Waits) == 0 || !p.seesStates():
		doubts = append(doubts, doubt{model.SectionWaits, reason.NoRowWaits, []string{showStatus}})
	}
	if !p.seesMetadataWaits() {
		doubts = append(doubts, doubt{model.SectionMetadata, reason.NoMetadataWaits, []string{showProcesslist}})
	}
	return doubts
}

// InnoDB's tables can list so many without stalling the server.
const fewWaiters, fewRowLocks = 200, 20_000

// forMetadataHolders has nothing for MariaDB, which lists them only with a plugin.
func (p *pasted) forMetadataHolders() []string {
	if p.MariaDB || p.metadataKnown && p.lacking[model.KindMetadata].IsZero() {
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
	told := p.edgesKnown && p.has(paste.InnoDBTrx) && p.lacking[model.KindRow].IsZero() && len(p.mixedUp) == 0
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
	case code == model.Changed, code == model.Conflict:
		return nil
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
