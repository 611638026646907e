package mysql

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/paste"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
	"locktop/source/mysql/internal/resolve"
)

// Explain makes a reading of pasted evidence, by the same reasoning as of a server's replies.
// It also returns the statements whose results would settle what is left open.
func Explain(evidence *paste.Evidence, now time.Time) (s *model.Snapshot, next []string) {
	p := &pasted{Evidence: evidence, threads: map[string]*pastedThread{}, transactions: map[string]*pastedTrx{}, locks: map[string]facts.Lock{}}
	p.listedLocks, p.places, p.lacking, p.mixedUp = map[facts.MetadataLock]bool{}, map[string]int{}, map[model.Kind]model.Reason{}, map[string]model.Reason{}
	p.readThreads()
	p.readTransactions()
	p.readRowLocks()
	p.readMetadataLocks()
	in := resolve.Input{Facts: p.facts(now), Purpose: resolve.Paste}
	result := resolve.Resolve(&in)
	for ; len(result.Needs) > 0; result = resolve.Resolve(&in) {
		for _, need := range result.Needs {
			in.Facts.Withhold(need)
		}
	}
	s = result.Snapshot
	s.Deadlocks = evidence.Deadlocks
	return s, p.admitDoubts(s)
}

// pasted joins the evidence's tables, each of which knows a session by another id.
type pasted struct {
	*paste.Evidence
	fact.Questions
	// threads are by connection. One whose connection is not known has a name such as trx:12 or thread:34 in its place.
	threads map[string]*pastedThread
	// own are the connections that read the evidence.
	own          []string
	transactions map[string]*pastedTrx
	// listed are those of the status text, by id.
	listed map[string]*innodb.Transaction
	// places numbers the records for which a lock's id has been made up.
	places   map[string]int
	edges    []facts.Edge
	locks    map[string]facts.Lock
	metadata []facts.MetadataLock
	// listedLocks are those of the metadata, which a view repeats.
	listedLocks map[facts.MetadataLock]bool
	// clock is the server's, as a time in UTC, or zero.
	clock time.Time
	// edgesKnown and metadataKnown are set where the evidence says who holds what is waited for.
	edgesKnown, metadataKnown bool
	// lacking says, for waits of rows and for the others, which missing column makes their holders a guess.
	lacking map[model.Kind]model.Reason
	// mixedUp says, by connection, what makes the holders of one wait a guess.
	mixedUp map[string]model.Reason
}

func (p *pasted) has(kinds ...paste.Kind) bool {
	return slices.ContainsFunc(kinds, func(kind paste.Kind) bool { return p.Tables[kind] != nil })
}

func (p *pasted) hasColumn(kind paste.Kind, column string) bool {
	return p.has(kind) && slices.Contains(p.Tables[kind].Columns, column)
}

func (p *pasted) requireColumns(waits model.Kind, kind paste.Kind, columns ...string) {
	for _, column := range columns {
		if !p.hasColumn(kind, column) {
			p.lacking[waits] = reason.ColumnLacking.With(model.Args{Name: column})
		}
	}
}

// isMySQL8 goes by what only that has. Without a sign, advice is given as for 5.7.
func (p *pasted) isMySQL8() bool {
	for _, trx := range p.transactions {
		if isLockOfMySQL8(trx.Request) {
			return true
		}
	}
	return p.hasTablesOfMySQL8()
}

func isLockOfMySQL8(id string) bool { return strings.Count(id, ":") >= 4 }

func (p *pasted) hasTablesOfMySQL8() bool {
	return p.has(paste.DataLocks, paste.DataLockWaits) || p.hasColumn(paste.InnoDBTrx, "trx_schedule_weight") ||
		p.hasColumn(paste.MetadataLocks, "column_name") || p.hasColumn(paste.Threads, "resource_group")
}

func (p *pasted) facts(now time.Time) *facts.Facts {
	server := facts.Server{Own: p.own, PerformanceSchema: true, Features: facts.Features{DataLocks: p.isMySQL8(), CheapLocks: true}}
	if server.Flavor = model.MySQL; p.MariaDB && !server.DataLocks {
		server.Flavor = model.MariaDB
	}
	server.NoWait, server.SkipLocked = server.DataLocks, server.DataLocks
	rows := p.trxRows()
	if stamp := p.clock; !stamp.IsZero() {
		now = time.Date(stamp.Year(), stamp.Month(), stamp.Day(), stamp.Hour(), stamp.Minute(), stamp.Second(), 0, now.Location())
	}
	if server.Pasted, server.Undated = true, p.clock.IsZero(); p.has(paste.Processlist) {
		server.Connections = len(p.Tables[paste.Processlist].Rows)
	}
	for i := range p.metadata {
		p.metadata[i].Doubt = p.lacking[model.KindMetadata]
	}
	f := facts.New(server, now)
	f.Threads.Put(fact.All, p.threadRows(), nil)
	switch {
	case !p.metadataKnown:
	case p.has(paste.MetadataLockInfo):
		f.MetadataLockInfo.Put(fact.All, p.metadata, nil)
		p.putNamedLocks(f)
	default:
		f.MetadataLocks.Put(fact.All, p.metadata, nil)
	}
	if p.Status != nil {
		f.InnoDBStatus.Put("0", []innodb.Status{p.Status.Status}, nil)
	}
	if len(rows) > 0 || p.has(paste.InnoDBTrx) {
		whole := p.has(paste.InnoDBTrx) && !p.Tables[paste.InnoDBTrx].Partial
		f.InnoDBTrx.Replies = map[string]fact.Reply[facts.Trx]{"0": {Rows: rows, Read: true, Partial: !whole}}
	}
	if p.edgesKnown {
		f.LockWaits.Put(fact.All, p.edges, nil)
	}
	var all []facts.Lock
	for id, lock := range p.locks {
		all = append(all, lock)
		f.Locks.Put(id, []facts.Lock{lock}, nil)
	}
	f.Locks.Put(fact.All, all, nil)
	return f
}
