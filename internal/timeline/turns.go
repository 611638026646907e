package timeline

import "locktop/model"

// This file bounds the holds that no timer shows, by how often their queues were seen to move.

// turns is what the samples have shown of one blocker's queues.
type turns struct {
	// Contended is the time for which a row of its was waited for, while InnoDB's count was read.
	Contended float64
	// In Unbroken seconds of a queue that did not empty, at least Ended holds came to an end.
	Unbroken float64
	Ended    int
}

func (t *turns) add(c model.Charge, seconds float64, counted bool) {
	if c.Row && counted {
		t.Contended += seconds
	}
	if c.Ended != nil {
		t.Unbroken, t.Ended = t.Unbroken+seconds, t.Ended+*c.Ended
	}
}

// rowWaits is InnoDB's count over the same samples.
type rowWaits struct {
	// Count includes those who were waiting already when it began to be read.
	Count float64
	// Contended is the time for which anyone waited for a row.
	Contended float64
	// Counting is set if the last reading had it.
	Counting bool
}

// add takes one reading's samples, of which the last has the count, if any does.
func (r *rowWaits) add(samples []model.Sample) {
	count, resumes := samples[len(samples)-1].RowWaits, !r.Counting
	if r.Counting = count != nil; count == nil {
		return
	}
	r.Count += float64(*count)
	for i, sample := range samples {
		waiters, _ := sample.Counts()
		if resumes && i == 0 {
			r.Count += waiters
		}
		if waiters > 0 {
			r.Contended += sample.Seconds
		}
	}
}

// typicalHold is what timers say, or else a range.
func (b *tallied) typicalHold(all *sums) model.Interval {
	var seen float64
	if b.Held.Seen > b.Holds/2 { // or else only the longest lasted until they could be timed
		seen = b.Held.typical()
	}
	if seen > 0 && b.Exact > b.Holds/2 {
		return model.Exactly(seen)
	}
	bounds := model.AtLeast(seen)
	if b.Turns.Ended == 0 {
		return bounds
	}
	most := b.Turns.Unbroken / float64(b.Turns.Ended)
	// Each hold that others wait for ends by serving one of them, and InnoDB has counted them all.
	if rows := all.Rows; rows.Count > 0 && b.Turns.Contended > 0 {
		bounds.Min = max(seen, b.Turns.Contended/rows.Count)
		if all.isOneQueue() { // then none of them was for anything else
			most = min(most, rows.Contended/rows.Count)
		}
	}
	return model.Between(bounds.Min, max(most, bounds.Min))
}

// isOneQueue reports whether all who were seen to wait ran one statement, and wanted one lock.
func (t *sums) isOneQueue() bool {
	keys, statements := 0, 0
	for lock := range t.Objects {
		if lock.Key != "" { // one that was not read is not another
			keys++
		}
	}
	for statement := range t.Waiters {
		if statement != "" {
			statements++
		}
	}
	return keys == 1 && statements == 1
}
