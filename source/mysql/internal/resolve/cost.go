package resolve

import (
	"locktop/internal/innodb"
)

const (
	// safeEdges is about 245 waiters on one row, at which innodb_trx holds the
	// lock system's mutex for about 20 ms. The cost grows with their square.
	safeEdges = 30_000
	// Before 9.6, any read of data_locks stops the server for as long as it
	// takes to walk every lock: about 5 ms for this many.
	fewRowLocks = 20_000
	// Past these, the status text stops other writes for longer than innodb_trx does on 8.4.
	fewStatements  = 100
	fewConnections = 1000
)

// startsWithStatus reports whether to read the status text first. It is never
// cached, and sizes the incident, but it can cost more than innodb_trx itself.
func (r *resolver) startsWithStatus() bool {
	running := r.count((*session).mayWaitForRow)
	r.edges = running*running/2 + running*r.connections()/2
	switch {
	case r.fromRoster && r.server.DataLocks && !r.server.CheapTrx:
		return true
	case r.fromRoster && !r.server.DataLocks:
		return !r.fewCanWait()
	case !r.trxSafe():
		return true
	case r.next.settings.outputLocks:
		return false
	case r.server.CheapTrx && (running > fewStatements || r.connections() > fewConnections):
		return false
	}
	// A sample reads only one of the two, and before MySQL 8 the edges come with innodb_trx.
	return r.Purpose != Sample || r.server.DataLocks
}

func (r *resolver) trxSafe() bool { return r.server.CheapTrx || r.edges <= safeEdges }

func (r *resolver) rowLocks() (total int64) {
	for _, s := range r.all {
		total += s.Trx.RowsLocked()
	}
	return total
}

// statusSafe is false where the text would print a large transaction's locks.
func (r *resolver) statusSafe() bool {
	return !r.next.settings.outputLocks || r.rowLocks() <= fewRowLocks
}

// dataLocksSafe reports whether data_locks can be asked for one lock or one transaction.
func (r *resolver) dataLocksSafe() bool {
	sized := r.trxRead && r.trxSafe()
	return r.server.DataLocks && r.server.PerformanceSchema && (r.server.CheapLocks || sized && r.rowLocks() <= fewRowLocks)
}

// estimateEdges counts as the server does: every waiter is blocked by each
// holder and by everyone ahead of it.
func (r *resolver) estimateEdges(status *innodb.Status) int {
	lengths, listed, holders := map[string]int{}, map[string]bool{}, 0
	for _, t := range status.Transactions {
		listed[t.Connection] = true
		if t.Wants != nil {
			lengths[resourceOf(t.Wants)]++
		} else if t.Locked > 0 {
			holders++
		}
	}
	unlisted := r.count(func(s *session) bool { return !listed[s.ID] && s.mayWaitForRow() })
	// MySQL leaves out transactions that have only read, and they can hold shared locks. Most
	// of these connections have just never used InnoDB, so each counts as half.
	if !r.isMariaDB() {
		holders += max(r.connections()-len(listed)-status.NotStarted-unlisted, 0) / 2
	}
	edges, longest := edgesWithin(lengths)
	if status.Truncated { // those cut off may all be in the longest queue
		edges += unlisted * unlisted / 2
	}
	return edges + longest*(holders+unlisted)
}

func edgesWithin(queueLengths map[string]int) (edges, longest int) {
	longest = 1
	for _, n := range queueLengths {
		edges += n * n / 2
		longest = max(longest, n)
	}
	return edges, longest
}

// countEdges is estimateEdges from innodb_trx, which lists every waiter and holder.
func (r *resolver) countEdges() int {
	lengths := map[string]int{}
	for _, q := range r.queues.all {
		lengths[q.key.resource] += len(q.waiters)
	}
	edges, longest := edgesWithin(lengths)
	return edges + longest*r.count(func(s *session) bool { return s.request == nil && s.Trx.RowsLocked() > 0 })
}

// shortQueues reports whether reading every edge is as cheap as asking queue by queue.
func (r *resolver) shortQueues() bool {
	return r.edges <= min(safeEdges, 500*max(len(r.queues.all), 1))
}
