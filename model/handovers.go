package model

import (
	"maps"
	"slices"
)

// This file times holds that no timer shows. Where one statement waits for itself, each wait ends with a handover.
// So the time for which rows were waited for, over InnoDB's count of waits, is the time from one handover to the next.

// rowQueues adds up the queues of all rows.
type rowQueues struct {
	// Waits is InnoDB's count, and Contended the seconds for which somebody waited meanwhile, added up over the rows.
	Waits     int64
	Contended float64
	// Rootless is the part of Contended in which a row showed no root.
	Rootless keyed[awaitedRow, float64]
	// Roots are those that each row had when it was last seen.
	Roots keyed[Lock, []string]
}

type awaitedRow struct {
	Lock   Lock
	Waiter SQL
}

// turns is one blocker's part of the rowQueues.
type turns struct {
	Contended float64
	// Taken counts the times that its row had changed hands since it was last seen, and Kept those that it had not.
	Taken, Kept int
}

// heldRow is one root of a row in one sample, or the row's waiters that have none.
type heldRow struct {
	heldLock
	waiter  SQL
	blocker *turns
}

// follow notes who has taken over each row of a sample, and returns the rows' roots.
func (q *rowQueues) follow(rows []heldRow) map[Lock][]string {
	roots := map[Lock][]string{}
	for _, row := range rows {
		if row.Root == "" {
			continue
		}
		roots[row.Lock] = append(roots[row.Lock], row.Root)
		switch before := q.Roots[row.Lock]; {
		case slices.Contains(before, row.Root):
			row.blocker.Kept++
		case len(before) > 0:
			row.blocker.Taken++
		}
	}
	if q.Roots == nil || len(q.Roots) >= mostTallied {
		q.Roots = keyed[Lock, []string]{}
	}
	maps.Copy(q.Roots, roots)
	return roots
}

// addTime is only for the samples of a reading that has InnoDB's count.
func (q *rowQueues) addTime(sample Sample, rows []heldRow, roots map[Lock][]string) {
	if sample.RowWaits != nil {
		q.Waits += *sample.RowWaits
	}
	for _, row := range rows {
		switch {
		case row.Root != "":
			row.blocker.Contended += sample.Seconds
		case len(roots[row.Lock]) > 0: // a queue that moves while it is read leaves a waiter or two with no root
			continue
		default:
			count(&q.Rootless, awaitedRow{row.Lock, row.waiter}, sample.Seconds)
		}
		q.Contended += sample.Seconds
	}
}

// handoverTime is 0 unless nearly all the waiting is the blocker's statement behind itself, in a queue that was seen to move.
func (q *rowQueues) handoverTime(b *tallied) float64 {
	const nearlyAll, fewestWaits, fewestHandovers = 0.8, 10, 3
	// A quick queue now and then shows no root at all, which is no sign of another holder.
	var rootless float64
	for lock := range b.Locks {
		rootless += q.Rootless[awaitedRow{lock, b.Statement}]
	}
	own := b.Turns.Contended + min(rootless, b.Turns.Contended)
	waitsForItself := b.Statement != "" && own >= nearlyAll*q.Contended && b.Unlike <= (1-nearlyAll)*b.Waited
	// Waits begin behind a holder that stays, too. So the samples must have seen most of the handovers, or have
	// been too slow to. Of two clients that take quick turns, half the samples meet the same one again.
	sawMost, tooQuick := b.Turns.Taken >= int(q.Waits/2), b.Turns.Taken >= b.Turns.Kept/2
	moves := b.Turns.Taken >= fewestHandovers && (sawMost || tooQuick)
	if !waitsForItself || !moves || q.Waits < fewestWaits {
		return 0
	}
	return q.Contended / float64(q.Waits)
}
