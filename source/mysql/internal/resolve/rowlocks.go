package resolve

import (
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/lockmode"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// mostLockLookups bounds the rows of data_locks that one reading asks for.
const mostLockLookups = 12

// describeQueues finds what the status text did not tell: what the locks are
// on, where it was not read or left a waiter out, and the holders' modes.
func (r *resolver) describeQueues() {
	var undescribed []*queue
	for _, q := range r.queues.longestFirst() {
		// A record's place can be reused, but not while someone goes on waiting for it.
		known, found := r.Memory.described[r.describedKey(q)]
		if found && !q.head().described && (r.Purpose == Sample || q.head().age.Most() > r.snap.TakenAt.Sub(known.at).Seconds()) {
			q.describe(known.value)
		}
		if head := q.head(); !head.described || head.lock.Hex != "" {
			undescribed = append(undescribed, q)
		}
	}
	tooMany := r.status == nil && len(undescribed) > mostLockLookups
	if !r.server.DataLocks && r.trxRead {
		r.describeFromInnoDBLocks()
	} else if r.dataLocksSafe() && (!tooMany || !r.statusSafe()) {
		r.describeFromDataLocks(undescribed)
	}
	for _, q := range r.queues.all {
		switch head := q.head(); {
		case head.described:
			r.next.described[r.describedKey(q)] = dated[model.Lock]{head.lock, r.snap.TakenAt}
		case r.status == nil && r.statusSafe() && !r.mustAsk() && r.Purpose != Sample && r.Purpose != Paste:
			r.readStatus(0)
		}
	}
}

// describedKey is the same whether or not a reading has the status text, which gives the mode.
func (r *resolver) describedKey(q *queue) queueKey {
	return queueKey{q.key.resource, r.running(q.waiters[0]).Shape}
}

func (q *queue) describe(lock model.Lock) {
	for _, s := range q.waiters {
		s.request.lock, s.request.described = lock, true
	}
}

func (r *resolver) lockOf(row facts.Lock, lock model.Lock) model.Lock {
	lock.Object, lock.Partition, lock.Index = strings.TrimPrefix(row.Index.Schema+"."+row.Index.Table, "."), row.Partition, row.Index.Name
	if lock.Mode = string(row.Mode); row.Mode.GapOnly() && !row.Mode.InsertIntention() {
		lock.Mode += ",INSERT_INTENTION" // innodb_locks omits it, and nothing else waits for a gap
	}
	if row.Data != "" {
		lock.Key, lock.Hex = innodb.DecodeLockData(row.Index, row.Data, r.columnsOf), ""
	}
	return lock
}

func (r *resolver) describeFromInnoDBLocks() {
	reply := ask(r, r.Facts.Locks, fact.All)
	r.Failed(reply.Err, model.SectionWaits, model.Quote("innodb_locks"), needProcess)
	locks := make(map[string]facts.Lock, len(reply.Rows))
	for _, l := range reply.Rows {
		locks[l.ID] = l
	}
	for _, q := range r.queues.all {
		if row, found := locks[q.head().id]; found && !q.head().described {
			q.describe(r.lockOf(row, q.head().lock))
		}
		for _, s := range q.waiters {
			// A transaction's granted and wanted locks on a record share one id.
			if s.wait != nil && s.request.blockingLock != s.request.id {
				s.wait.Held = string(locks[s.request.blockingLock].Mode)
			}
		}
	}
}

func (r *resolver) describeFromDataLocks(undescribed []*queue) {
	asked := map[string]bool{}
	lookUp := func(id string) (facts.Lock, bool) {
		if id == "" || len(asked) == mostLockLookups && !asked[id] && r.Purpose != Paste {
			return facts.Lock{}, false
		}
		asked[id] = true
		reply := ask(r, r.Facts.Locks, id)
		if r.Failed(reply.Err, model.SectionWaits, model.Quote("data_locks"), needPerformanceSchema); len(reply.Rows) == 0 {
			return facts.Lock{}, false
		}
		return reply.Rows[0], true
	}
	for _, q := range undescribed {
		if row, found := lookUp(q.head().id); found {
			q.describe(r.lockOf(row, q.head().lock))
		}
	}
	if r.Purpose != Poll && r.Purpose != Paste || r.edges > safeEdges && !r.server.CheapLocks {
		return
	}
	r.next.heldModes = map[string]lockmode.InnoDB{}
	for _, q := range first(r.queues.all, mostLockLookups) {
		id := q.head().blockingLock
		mode, known := r.Memory.heldModes[id]
		// A lock's id is its address, which the next can have too.
		if !known || q.head().age.About() < settledSeconds {
			held, _ := lookUp(id)
			mode = held.Mode
		}
		if mode != "" {
			r.next.heldModes[id] = mode
		}
		for _, s := range q.waiters {
			if s.wait != nil && s.request.blockingLock == id {
				s.wait.Held = string(mode)
			}
		}
	}
}
