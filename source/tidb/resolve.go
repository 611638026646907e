package tidb

import (
	"maps"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
)

// purpose says how much of a reading is wanted.
type purpose int

const (
	sessionsOnly purpose = iota
	// withWaits is for a sample and for the recheck before a kill.
	withWaits
	whole
)

// memory is what one poll leaves for the next. It is never changed.
type memory struct {
	run     model.Run
	takenAt time.Time
	// sickUntil keeps a table that has hung from being asked again while the last statement may still run.
	sickUntil map[fact.Name]time.Time
	// askedAt is when a costly table last answered.
	askedAt map[fact.Name]time.Time
	// since is when each wait and DDL job was first seen, and began when each transaction really began.
	since, began map[string]time.Time
	// nodes is where each transaction ran, and digests what it had run.
	nodes   map[string]string
	digests map[string][]string
	texts   map[string]string
	// sightings are each transaction's statements that were seen running, by their places among its digests.
	sightings map[string]map[int]sighting
	deadlocks []model.Deadlock
	// highest is each node's last deadlock number, and lost the sum of those from before a node's restart.
	highest    map[string]int64
	lost       int64
	retries    []model.Retry
	gcLifeTime time.Duration
}

// reading turns facts into a snapshot. It sends nothing, and notes what else it needs.
type reading struct {
	fact.Questions
	facts        *facts
	before, next memory
	snap         *model.Snapshot
	// now is the cluster's clock, in Unix seconds.
	now float64
	// complete is set when every node has listed its sessions.
	complete bool

	sessions map[string]*session
	byTrx    map[string]*session
	// byNumber can hold several: without global kill, each node counts ids itself.
	byNumber map[string][]*session
}

const (
	needProcess = "PROCESS ON *.*"

	// rest is how long a sick table is left alone, and how seldom a costly one is read with no reason.
	rest = 30 * time.Second
)

func resolve(f *facts, before memory, want purpose) *reading {
	r := &reading{
		Questions: fact.Questions{Grantee: f.grantee}, facts: f, before: before, next: before, now: float64(f.takenAt.UnixMilli()) / 1000,
		sessions: map[string]*session{}, byTrx: map[string]*session{}, byNumber: map[string][]*session{},
		snap: &model.Snapshot{TakenAt: f.takenAt, Server: f.server},
	}
	r.next.takenAt, r.next.since = f.takenAt, map[string]time.Time{}
	r.next.sickUntil, r.next.askedAt, r.next.texts = copyOf(before.sickUntil), copyOf(before.askedAt), copyOf(before.texts)
	if f.proxy != "" {
		r.Notice(model.SectionServer, reason.TiDBBehindProxy.With(model.Args{Name: f.proxy}), reason.ConnectToTiDB)
	}
	if r.findSessions(); len(r.Needs) == 0 && want >= withWaits {
		r.findLockWaits()
		r.findJobs()
	}
	if len(r.Needs) == 0 && want >= withWaits {
		r.findStatements()
	}
	if len(r.Needs) == 0 && want == whole {
		r.findDeadlocks()
		r.findCounters()
	}
	r.finish()
	return r
}

func copyOf[K comparable, V any](m map[K]V) map[K]V {
	own := make(map[K]V, len(m))
	maps.Copy(own, m)
	return own
}

// askUnlessSick is Ask for a table that can hang. Tables that hang together share a name for it.
func askUnlessSick[Row any](r *reading, table fact.Table[Row], sickness fact.Name) fact.Reply[Row] {
	if _, asked := table.Replies[fact.All]; !asked && r.isSick(sickness) {
		return fact.Reply[Row]{Read: true, Err: &fact.Failure{Why: reason.DidNotAnswer}}
	}
	reply := fact.Ask(&r.Questions, table, fact.All)
	if hasHung(reply.Err) {
		r.next.sickUntil[sickness] = r.facts.takenAt.Add(rest)
	}
	return reply
}

func hasHung(err *fact.Failure) bool {
	const interrupted, outOfTime = 1317, 3024
	return err != nil && (err.Number == 0 || err.Number == interrupted || err.Number == outOfTime)
}

// The tables that hang together: those that ask each TiDB node, those that need TiKV, and the statement summaries.
const everyNode, everyStore, summaries fact.Name = "cluster", "stores", "summaries"

// askCluster reads a CLUSTER_ table, or else its local twin. The key says which, and complete whether every node answered.
func askCluster[Row any](r *reading, table fact.Table[Row], section model.Section) (rows []Row, key string, complete bool) {
	partial := func(problem model.Reason) {
		r.Add(model.Notice{Section: section, Problem: problem, Fix: reason.CheckNodes, Blind: true})
	}
	reply, key := askUnlessSick(r, table, everyNode), fact.All
	if reply.Err != nil && !reply.Err.Denied {
		partial(reason.OnlyOneNode.With(model.Args{Name: string(table.Name), Parts: []model.Reason{reply.Err.Why}}))
		reply, key = fact.Ask(&r.Questions, table, localOnly), localOnly
	}
	r.Blind(reply.Err, model.Quote(string(table.Name)), needProcess, section)
	for _, warning := range r.facts.warnings[table.Name] {
		partial(reason.PartialAnswer.With(model.Args{Name: string(table.Name), Said: warning}))
	}
	return reply.Rows, key, reply.OK() && key == fact.All && len(r.facts.warnings[table.Name]) == 0
}

func (r *reading) isSick(sickness fact.Name) bool {
	return r.facts.takenAt.Before(r.next.sickUntil[sickness])
}

// due reports whether a costly table has gone unread for long.
func (r *reading) due(table fact.Name) bool {
	return r.facts.takenAt.Sub(r.before.askedAt[table]) >= rest
}

// seenFor is how long ago something was first seen, which is at least seconds.
func (r *reading) seenFor(key string, seconds float64) float64 {
	if since, known := r.before.since[key]; known {
		seconds = max(seconds, r.facts.takenAt.Sub(since).Seconds())
	}
	r.next.since[key] = r.ago(seconds)
	return seconds
}

func (r *reading) ago(seconds float64) time.Time {
	return r.facts.takenAt.Add(-time.Duration(seconds * float64(time.Second)))
}

func (r *reading) inOrder() []*session {
	return slices.SortedFunc(maps.Values(r.sessions), func(a, b *session) int { return model.CompareIDs(a.ID, b.ID) })
}

func (r *reading) finish() {
	for _, s := range r.inOrder() {
		if s.wait != nil {
			r.snap.Waits = append(r.snap.Waits, *s.wait)
		}
		// TiKV's list of waits can skip a store, and a pasted one may have been cut.
		mayWait := s.row.state == "LockWaiting" || s.row.state == "" && r.facts.server.Pasted
		s.GoesOn = s.blocks && s.wait == nil && (s.Idle || !mayWait)
		// A monitor's own query is listed as a transaction.
		if s.wait != nil || s.blocks || s.Trx != nil && !strings.HasPrefix(string(s.Statement), link.Tag) {
			r.snap.Sessions = append(r.snap.Sessions, s.Session)
		}
	}
	r.Conclude(r.snap)
}
