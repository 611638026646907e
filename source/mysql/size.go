package mysql

// safeEdges is about 245 waiters on one row, at which innodb_trx holds the
// lock system's mutex for about 20 ms. The cost grows with their square.
const safeEdges = 30_000

func (r *reading) trxSafe() bool { return r.dialect.cheapTrx || r.edges <= safeEdges }

// estimateEdges counts as the server does: every waiter is blocked by each
// holder and by everyone ahead of it.
func (r *reading) estimateEdges() int {
	lengths, listed, holders := map[string]int{}, map[string]bool{}, 0
	for _, t := range r.status.Transactions {
		listed[t.Connection] = true
		if t.Wants != nil {
			lengths[spotOf(t.Wants)]++
		} else if t.Locked > 0 {
			holders++
		}
	}
	unlisted := 0
	for id, s := range r.sessions {
		if !listed[id] && s.unlisted() {
			unlisted++
		}
	}
	// MySQL leaves out transactions that have only read, and they can hold shared locks. Most
	// of these connections have just never used InnoDB, so each counts as half.
	if !r.dialect.listsReaders {
		holders += max(len(r.sessions)-len(listed)-r.status.NotStarted-unlisted, 0) / 2
	}
	edges, longest := 0, 1
	for _, n := range lengths {
		edges += n * n / 2
		longest = max(longest, n)
	}
	if r.status.Truncated { // those cut off may all be in the longest queue
		edges += unlisted * unlisted / 2
	}
	return edges + longest*(holders+unlisted)
}

// shortQueues reports whether reading every edge is as cheap as asking queue by queue.
func (r *reading) shortQueues(q *queues) bool { return r.edges <= min(safeEdges, 500*len(q.all)) }
