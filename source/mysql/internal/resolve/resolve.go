// Package resolve turns an InnoDB server's facts into waits. It sends nothing
// and reads no clock, and every guess about a holder is made here.
//
// Some lock tables stall the whole server in a large pile-up, and no time limit
// interrupts them. So it starts with what is always cheap, and sizes the
// incident from that before it asks for more.
package resolve

import (
	"slices"

	"locktop/internal/doctor"
	"locktop/internal/innodb"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// Purpose says how much a reading must find out.
type Purpose int

// The purposes.
const (
	Poll Purpose = iota
	// Sample finds only who waits for whom, and by which statement.
	Sample
	// Recheck comes before a kill, and Inspect before details or a plan.
	Recheck
	Inspect
	// Holders finds whom a DDL would wait for.
	Holders
	// FollowConnection and FollowTransaction come after a kill.
	FollowConnection
	FollowTransaction
	// Doctor finds what the server and the account hide.
	Doctor
	// Paste explains what someone else has read, at moments a little apart. It can ask for nothing more.
	Paste
)

// NeedsProof reports whether a cached innodb_trx will not do.
func (p Purpose) NeedsProof() bool { return p == Recheck || p == Inspect || p == Holders }

// Input is all that a reading is made from.
type Input struct {
	Facts   *facts.Facts
	Memory  Memory
	Purpose Purpose
	// Targets are the connections that an action is about. Inspect has one.
	Targets []string
	// Plan has the statements that Holders asks about.
	Plan []model.Planned
	// Final makes do with the facts that there are.
	Final bool

	// These only save work from one pass to the next.
	parsed  map[statementKey]*statement
	listing *listing
}

// Result is complete when it needs nothing, or when the input was final.
type Result struct {
	Snapshot  *model.Snapshot
	Needs     []fact.Need
	Memory    Memory
	Inspected Inspected
	Holders   model.Holders
	Checks    []doctor.Check
}

// resolver is one pass over the facts.
type resolver struct {
	*Input
	fact.Questions
	server facts.Server
	snap   *model.Snapshot
	// next is the memory that this reading leaves.
	next Memory

	all      []*session
	sessions map[string]*session
	byThread map[string]*session
	byTrx    map[string]*session
	threads  []facts.Thread
	// threadsRead is set when performance_schema lists the threads, and fromRoster when this sample goes by the last poll's list.
	threadsRead, fromRoster bool
	// historySpared is set when the server has a history, which would cost too much to read.
	historySpared bool

	// status is nil where the status text was not needed.
	status *innodb.Status
	// printedHolds are its transactions whose locks it prints.
	printedHolds []innodb.Transaction
	// trxRead is set once innodb_trx has been read and found current.
	trxRead bool
	// edges is an upper estimate of the rows in the table of lock waits.
	edges int
	// killCount and rollbacks are the server's counts of KILL statements and of rollbacks.
	killCount, rollbacks int64
	queues               *queues

	inspected Inspected
	holders   model.Holders
	checks    []doctor.Check
}

// Each step runs only when those before it have all that they need.
var (
	findWaits = []step{
		(*resolver).findSessions, (*resolver).findTransactions, (*resolver).findRowWaits,
		(*resolver).findMetadataWaits, (*resolver).findOpenTableWaits, (*resolver).findReplicationWaits,
	}
	steps = map[Purpose][]step{
		Poll:              slices.Concat(findWaits, []step{(*resolver).describeSessions, (*resolver).findPastEvents}),
		Sample:            slices.Concat(findWaits, []step{(*resolver).describeSessions, (*resolver).catchDeadlock}),
		Holders:           {(*resolver).findSessions, (*resolver).findTransactions, (*resolver).findHolders},
		Recheck:           slices.Concat(findWaits, []step{(*resolver).readTargets, (*resolver).findLockingStatements}),
		Inspect:           {(*resolver).findSessions, (*resolver).findTransactions, (*resolver).inspect},
		Doctor:            {(*resolver).findSessions, (*resolver).checkAccount, (*resolver).checkServer, (*resolver).checkApplication},
		Paste:             slices.Concat(findWaits, []step{(*resolver).describeSessions}),
		FollowConnection:  {(*resolver).findSessions},
		FollowTransaction: {(*resolver).findSessions, (*resolver).findTransactions},
	}
)

type step func(*resolver)

// Resolve makes a reading of the facts, or says what it must know first.
func Resolve(in *Input) Result {
	r := newResolver(in)
	for _, step := range steps[in.Purpose] {
		if step(r); r.mustAsk() {
			return Result{Needs: r.Needs}
		}
	}
	r.finish()
	return Result{Snapshot: r.snap, Needs: r.Needs, Memory: r.next, Inspected: r.inspected, Holders: r.holders, Checks: r.checks}
}

func newResolver(in *Input) *resolver {
	if in.parsed == nil {
		in.parsed = map[statementKey]*statement{}
	}
	server := in.Facts.Server
	r := &resolver{Input: in, server: server, snap: &model.Snapshot{TakenAt: in.Facts.TakenAt, Server: server.Server}}
	if !in.Memory.run.Same(server.Run) {
		in.Memory = Memory{run: server.Run}
	}
	r.next, r.Grantee = in.Memory, server.Grantee
	return r
}

func (r *resolver) findPastEvents() {
	r.findDeadlock()
	r.findGaveUp()
	r.findKills()
}

// mustAsk reports whether going on would mean guessing at what can still be read.
func (r *resolver) mustAsk() bool { return len(r.Needs) > 0 && !r.Final }

func ask[Row any](r *resolver, table fact.Table[Row], key string) fact.Reply[Row] {
	return fact.Ask(&r.Questions, table, key)
}

// finish lists the sessions that have a transaction or a part in a wait.
func (r *resolver) finish() {
	blockers := r.blockers()
	kept := slices.DeleteFunc(slices.Clone(r.all), func(s *session) bool {
		return s.Trx == nil && s.wait == nil && !blockers[s.ID] && !slices.Contains(r.Targets, s.ID)
	})
	slices.SortFunc(kept, func(a, b *session) int { return model.CompareIDs(a.ID, b.ID) })
	r.snap.Sessions = make([]model.Session, len(kept))
	for i, s := range kept {
		if s.GoesOn = blockers[s.ID] && r.goesOn(s); s.uncounted {
			s.Trx.Locked = nil
		}
		if r.snap.Sessions[i] = s.Session; s.wait != nil {
			r.snap.Waits = append(r.snap.Waits, *s.wait)
		}
	}
	r.Conclude(r.snap)
}

func (r *resolver) isMariaDB() bool { return r.server.Flavor == model.MariaDB }

// The privileges that a notice can ask for.
const (
	needProcess           = "PROCESS ON *.*"
	needPerformanceSchema = "SELECT ON performance_schema.*"
)
