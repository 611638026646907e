package resolve

import (
	"slices"

	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

const (
	// Beside the blockers, so many transactions get their last statement, and so many their program.
	mostIdleHistories = 20
	mostPrograms      = 50
	// mostTimed bounds the waits whose exact age is read. Whole seconds will do from youngWait on.
	mostTimed = 100
	youngWait = 3
)

// describeSessions fills in what the blockers ran, and who everyone is.
func (r *resolver) describeSessions() {
	blocks := r.blockers()
	blockers := r.where(func(s *session) bool { return blocks[s.ID] })
	described := blockers
	r.historySpared = r.sparesHistory()
	if r.Purpose == Poll && !r.historySpared {
		r.next.historyReadAt = r.snap.TakenAt
	}
	if r.Purpose == Poll {
		idle := r.where(func(s *session) bool { return s.Trx != nil && s.Idle && s.Time.About() >= 1 })
		described = slices.Concat(blockers, first(idle, mostIdleHistories), first(r.stayingOpen(), mostIdleHistories))
		r.timeYoungWaits()
		r.listPrepared(blockers)
		// In the history's place, see whether the instruments have been turned on.
		on := r.readInstruments(false)
		r.readInstruments(len(described) == 0 && (!on.History || !on.Metadata && !on.Plugin))
		r.reportInstruments()
	}
	flushing := first(r.where(func(s *session) bool { return s.waitKind != "" && sqltext.FirstWord(string(s.Statement)) == "FLUSH" }), mostIdleHistories)
	r.readHistory(slices.Concat(described, flushing))
	r.lengthenHistories(described)
	standing := r.standing(blockers)
	r.readPorts(standing)
	r.readProgress(standing)
	r.foreseeRefusals(standing)
	r.watchWaiters(blockers)
	r.readPrograms(slices.Concat(blockers, flushing, first(r.where(func(s *session) bool {
		return r.Purpose == Poll && (s.wait != nil || s.Trx != nil) && s.age().About() >= 1
	}), mostPrograms)))
	if r.mustAsk() {
		return
	}
	for _, s := range described {
		r.showEarlier(s)
		_, open := s.inTransaction()
		s.Autocommit = s.isRunning() && s.past != nil && !open && s.historyComplete()
	}
	r.findLockingStatements()
	r.offerLongHistory(blockers)
	r.findForeignKeyChecks()
	r.findWaitersScans()
	for _, s := range standing {
		r.findWritten(s)
	}
	for _, s := range described {
		r.findAccess(s)
	}
	for _, s := range slices.Concat(blockers, flushing) {
		s.Tool = s.tool().Name
	}
	r.rememberWaits()
	r.rememberTranscripts()
	r.rememberRoster()
}

// stayingOpen are the busy transactions whose first statements should be read from the long history, before it loses them too.
func (r *resolver) stayingOpen() []*session {
	return r.where(func(s *session) bool {
		busy := s.wait == nil && (!s.Idle || s.Time.About() < 1)
		return busy && s.trxID() != "" && s.Trx.Age.About() >= 1 && r.readInstruments(false).LongHistory
	})
}

// timeYoungWaits replaces whole seconds, in which a short wait reads as 0 or as 1.
func (r *resolver) timeYoungWaits() {
	young := first(r.where(func(s *session) bool { return s.wait != nil && s.wait.Age.About() < youngWait }), mostTimed)
	r.readCurrent(young)
	for _, s := range young {
		if s.current != nil && s.current.Timed && !s.Time.Exceeds(s.wait.Age) {
			s.wait.Age = s.Time
		}
	}
}

// readPrograms asks once for each connection.
func (r *resolver) readPrograms(wanted []*session) {
	if !r.threadsRead {
		return
	}
	programs := map[string]facts.Program{}
	for id, program := range r.Memory.programs {
		if r.sessions[id] != nil || r.fromRoster {
			programs[id] = program
		}
	}
	if r.scansHistory() && slices.ContainsFunc(wanted, func(s *session) bool { _, known := programs[s.ID]; return !known }) {
		// That table is scanned too, so one statement asks for all who may be next.
		wanted = slices.Concat(wanted, r.where(func(s *session) bool { return s.Trx != nil || s.Time.About() < settledSeconds }))
	}
	for _, s := range first(wanted, mostHistories) {
		if _, known := programs[s.ID]; !known && s.Role == model.Client {
			for _, program := range ask(r, r.Facts.Programs, s.ID).Rows {
				programs[s.ID] = program
			}
		}
	}
	for id, program := range programs {
		if s := r.sessions[id]; s != nil {
			s.Program, s.PID, s.Library = program.Name, program.PID, program.Library
		}
	}
	r.next.programs = programs
}
