package tidb

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/internal/paste"
	"locktop/internal/reason"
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
	f := factsOf(evidence, now)
	r := resolve(f, memory{}, whole)
	for ; len(r.Needs) > 0; r = resolve(f, memory{}, whole) {
		for _, need := range r.Needs {
			for _, table := range []interface{ Withhold(fact.Need) }{&f.lockWaits, &f.texts, &f.errors, &f.retries, &f.gcLifeTime} {
				table.Withhold(need)
			}
		}
	}
	s = r.snap
	s.Counters = model.Counters{}
	var doubts fact.Questions
	defer doubts.Conclude(s)
	admit := func(section model.Section, problem model.Reason, settles ...string) {
		notice := model.Notice{Section: section, Problem: problem, Blind: len(s.Waits) == 0}
		if next = append(next, settles...); settles != nil {
			notice.Fix = reason.RunNext.With(model.Args{Said: strings.Join(settles, " ")})
		}
		doubts.Add(notice)
	}
	if evidence.Tables[paste.TiDBLockWaits] == nil && evidence.ShowsAMoment() {
		admit(model.SectionWaits, reason.NoWaitsForWhom, selectWaits)
	}
	if evidence.Tables[paste.TiDBTrx] == nil && evidence.ShowsAMoment() {
		admit(model.SectionTransactions, reason.NoTransactions, selectTransactions)
	}
	admit(model.SectionMetadata, reason.NoDDLInPaste)
	return s, next
}

func factsOf(evidence *paste.Evidence, now time.Time) (f *facts) {
	var processes []process
	timed := map[string]bool{}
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
			clock = max(clock, startOf(p.trx)+p.time.About())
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
	f.transactions.Replies = map[string]fact.Reply[transaction]{
		fact.All: {Rows: transactions, Read: true, Partial: evidence.Tables[paste.TiDBTrx] == nil},
	}
	f.deadlockIDs.Put(fact.All, deadlocks, nil)
	f.deadlocks.Put(fact.All, deadlocks, nil)
	if waits != nil {
		f.lockWaits.Put(fact.All, waits, nil)
	}
	return f
}

func momentOf(unixSeconds float64) time.Time {
	if unixSeconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(unixSeconds * 1000))
}
