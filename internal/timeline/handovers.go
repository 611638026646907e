package timeline

import (
	"maps"
	"math"
	"slices"

	"locktop/model"
)

// This file times holds that no timer shows. Where one statement waits for itself, each wait ends with a handover.
// So the time for which rows were waited for, over the count of holders, is the time from one handover to the next.

// rowQueues adds up the queues of all rows.
type rowQueues struct {
	// Waits is InnoDB's count, and Contended the seconds for which somebody waited meanwhile, added up over the rows.
	Waits     int64
	Contended float64
	// Rootless is the part of Contended in which a row showed no root.
	Rootless keyed[awaitedRow, float64]
	// Roots are those that each row had when it was last seen.
	Roots keyed[model.Lock, []string]
	// Queued are the rows that somebody waited for in the last sample.
	Queued keyed[model.Lock, bool]
	// FirstWaiters and LastWaiters wait for any row, in the first of the Samples and in the last.
	FirstWaiters, LastWaiters float64
	Samples                   int
}

type awaitedRow struct {
	Lock   model.Lock
	Waiter model.SQL
}

// turns is one blocker's part of the rowQueues.
type turns struct {
	Contended float64
	// Each time that its row is seen, that is for the First time, or it has been Taken over, or it has been Kept.
	First, Taken, Kept int
	// Passed is the part of Taken in which the row's queue had not emptied.
	Passed int
}

// heldRow is one root of a row in one sample, or the row's waiters that have none.
type heldRow struct {
	heldLock
	waiter  model.SQL
	blocker *turns
}

// add is only for the samples of a reading that has InnoDB's count.
func (q *rowQueues) add(sample model.Sample, rows []heldRow) {
	if sample.RowWaits != nil {
		q.Waits += *sample.RowWaits
	}
	q.LastWaiters, _ = sample.Counts()
	if q.Samples == 0 {
		q.FirstWaiters = q.LastWaiters
	}
	q.Samples++
	roots := q.follow(rows)
	q.Queued = keyed[model.Lock, bool]{}
	for _, row := range rows {
		q.Queued[row.Lock] = true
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

// follow notes who has taken over each row of a sample, and returns the rows' roots.
func (q *rowQueues) follow(rows []heldRow) map[model.Lock][]string {
	roots := map[model.Lock][]string{}
	for _, row := range rows {
		if row.Root == "" {
			continue
		}
		roots[row.Lock] = append(roots[row.Lock], row.Root)
		switch before := q.Roots[row.Lock]; {
		case slices.Contains(before, row.Root):
			row.blocker.Kept++
		case len(before) == 0:
			row.blocker.First++
		default:
			row.blocker.Taken++
			if q.Queued[row.Lock] {
				row.blocker.Passed++
			}
		}
	}
	if q.Roots == nil || len(q.Roots) >= mostTallied {
		q.Roots = keyed[model.Lock, []string]{}
	}
	maps.Copy(q.Roots, roots)
	return roots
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
	if !waitsForItself || b.Turns.Taken < fewestHandovers || q.Waits < fewestWaits {
		return 0
	}
	// Of two clients that take quick turns, half the samples meet the same one again.
	tooQuickToCount := b.Turns.Taken >= b.Turns.Kept/2
	// InnoDB counts a wait when it begins: behind a holder that stays too, and not at all while a queue drains.
	waits, holders := float64(q.Waits), float64(b.Turns.First+b.Turns.Taken)
	drains := waits < nearlyAll*float64(b.Turns.Taken)
	keepsItsLength := !drains && math.Abs(q.LastWaiters-q.FirstWaiters) <= waits/3
	sawMost, missedMost := b.Turns.Passed >= int(q.Waits/2), waits >= 2*holders
	switch {
	case !tooQuickToCount && sawMost:
		return q.Contended / holders
	case tooQuickToCount && keepsItsLength && (sawMost || missedMost):
		return q.Contended / waits
	}
	return 0
}
