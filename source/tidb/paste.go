package tidb

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/link"
	"locktop/internal/paste"
	"locktop/model"
	"locktop/source/internal/fact"
)

// The statements to run next. A digest's column would fail in a long queue.
const (
	selectWaits        = "SELECT `key`, key_info, trx_id, current_holding_trx_id FROM information_schema.data_lock_waits;"
	selectTransactions = `SELECT * FROM information_schema.cluster_tidb_trx\G`
)

// Explain makes a reading of pasted evidence, by the same reasoning as of a cluster's replies.
// It also returns the statements whose results would settle what is left open.
func Explain(evidence *paste.Evidence, now time.Time) (s *model.Snapshot, next []string) {
	f, timed := factsOf(evidence, now)
	r := resolve(f, memory{}, whole)
	for ; len(r.Needs) > 0; r = resolve(f, memory{}, whole) {
		for _, need := range r.Needs {
			for _, table := range []interface{ Withhold(fact.Need) }{&f.lockWaits, &f.texts, &f.errors, &f.retries, &f.gcLifeTime} {
				table.Withhold(need)
			}
		}
	}
	s = r.snap
	s.Notices, s.Counters = nil, model.Counters{}
	for i := range s.Sessions {
		session := &s.Sessions[i]
		if session.Untimed = !timed[session.ID]; session.Role == model.Detached && evidence.Tables[paste.TiDBTrx] == nil {
			session.Role = model.Unnamed
		}
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		if w.Untimed = !timed[w.Waiter]; slices.ContainsFunc(w.Blockers, r.mayWaitUnseen) {
			w.Evidence = cmp.Or(w.Evidence, diagnose.MayItselfWait)
		}
	}
	admit := func(section model.Section, problem string, settles ...string) {
		notice := model.Notice{Section: section, Problem: problem, Blind: len(s.Waits) == 0}
		if next = append(next, settles...); settles != nil {
			notice.Fix = "Run next: " + strings.Join(settles, " ")
		}
		s.Notices = append(s.Notices, notice)
	}
	if evidence.Tables[paste.TiDBLockWaits] == nil && evidence.ShowsAMoment() {
		admit(model.SectionWaits, "the evidence does not show who waits for whom", selectWaits)
	}
	if evidence.Tables[paste.TiDBTrx] == nil && evidence.ShowsAMoment() {
		admit(model.SectionTransactions, "the evidence does not show the transactions", selectTransactions)
	}
	admit(model.SectionMetadata, "a paste of TiDB's does not show a DDL that waits")
	return s, next
}

// mayWaitUnseen is true of a holder that nothing shows to be outside a lock call. A pasted list of waits may have been cut.
func (r *reading) mayWaitUnseen(id string) bool {
	s := r.sessions[id]
	return s != nil && s.wait == nil && !s.Idle && (s.row.state == "" || s.row.state == "LockWaiting")
}

// factsOf also says whose times a process list gives.
func factsOf(evidence *paste.Evidence, now time.Time) (f *facts, timed map[string]bool) {
	var processes []process
	timed = map[string]bool{}
	evidence.Each(paste.Processlist, func(row link.Row) {
		processes, timed[row.Text("id")] = append(processes, scanProcess(row)), true
	})
	var transactions []transaction
	var clock float64 // the latest moment that any row shows
	evidence.Each(paste.TiDBTrx, func(row link.Row) {
		t := scanTransaction(row)
		transactions, clock = append(transactions, t), max(clock, startOf(t.id))
		if !timed[t.session] {
			idle := t.state == "Idle"
			processes = append(processes, process{node: t.node, id: t.session, user: t.user, db: t.db, idle: idle, statement: row.Text("current_sql_digest_text")})
		}
	})
	var waits []lockWait
	evidence.Each(paste.TiDBLockWaits, func(row link.Row) {
		w := scanLockWait(row)
		waits, clock = append(waits, w), max(clock, startOf(w.waiter), startOf(w.holder))
	})
	// A local table does not name its node, so one that does could not be joined to it.
	if slices.ContainsFunc(processes, func(p process) bool { return p.node == "" }) || slices.ContainsFunc(transactions, func(t transaction) bool { return t.node == "" }) {
		for i := range processes {
			processes[i].node = ""
		}
		for i := range transactions {
			transactions[i].node = ""
		}
	}
	for _, p := range processes {
		if p.trx != "" {
			clock = max(clock, startOf(p.trx)+p.seconds)
		}
	}
	for i := range processes {
		processes[i].clock = clock
	}
	var deadlocks []deadlockEdge
	evidence.Each(paste.TiDBDeadlocks, func(row link.Row) { deadlocks = append(deadlocks, scanEdge(row)) })

	f = newFacts(cmp.Or(momentOf(clock), now))
	f.server = model.Server{Flavor: model.TiDB, NoWait: true, Pasted: true, Undated: true}
	f.processes.Put(fact.All, processes, nil)
	f.transactions.Put(fact.All, transactions, nil)
	f.deadlockIDs.Put(fact.All, deadlocks, nil)
	f.deadlocks.Put(fact.All, deadlocks, nil)
	if waits != nil {
		f.lockWaits.Put(fact.All, waits, nil)
	}
	return f, timed
}

func momentOf(unixSeconds float64) time.Time {
	if unixSeconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(unixSeconds * 1000))
}
