package tidb

import (
	"cmp"
	"slices"

	"locktop/internal/reason"
	"locktop/internal/words"
	"locktop/model"
	"locktop/source/internal/fact"
)

var scope = reason.TiDBCounterScope

func (r *reading) findCounters() {
	const writeConflict = 9007
	c, reply := &r.snap.Counters, fact.Ask(&r.Questions, r.facts.errors, fact.All)
	c.Scope = scope
	if r.Failed(reply.Err, model.SectionCounters, reason.ErrorCounts, needProcess); reply.OK() {
		c.Timeouts, c.Conflicts = new(int64), new(int64) // the table has no row for an error that never happened
		for _, row := range reply.Rows {
			if row.number == writeConflict {
				*c.Conflicts += row.count
			} else {
				*c.Timeouts += row.count
			}
		}
	}
	// The summaries are missing on Cloud Starter, so a failure goes unmentioned.
	// They are slow on a busy cluster, which says nothing of the other tables.
	if table := r.facts.retries; r.due(table.Name) && !r.isSick(everyNode) {
		r.next.retries, r.next.askedAt[table.Name] = askUnlessSick(r, table, summaries).Rows, r.facts.takenAt
	}
	if table := r.facts.gcLifeTime; r.due(table.Name) {
		for _, life := range askUnlessSick(r, table, everyStore).Rows { // a failure leaves the last
			r.next.gcLifeTime = life
		}
		r.next.askedAt[table.Name] = r.facts.takenAt
	}
	r.snap.Retries = r.next.retries
	r.findGarbageHolder()
}

// findGarbageHolder names the oldest transaction, if garbage collection has had to stop at it.
func (r *reading) findGarbageHolder() {
	open := slices.DeleteFunc(r.inOrder(), func(s *session) bool { return s.Trx == nil })
	if len(open) == 0 || r.next.gcLifeTime == 0 {
		return
	}
	oldest := slices.MinFunc(open, func(a, b *session) int { return cmp.Compare(startOf(a.Trx.ID), startOf(b.Trx.ID)) })
	if r.now-startOf(oldest.Trx.ID) > r.next.gcLifeTime.Seconds() {
		r.Notice(model.SectionCounters, reason.HoldsBackGC.With(model.Args{
			Connection: oldest.ID, Name: words.Duration(r.next.gcLifeTime),
		}), reason.EndOrLowerGCWait)
	}
}
