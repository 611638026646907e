package resolve

import (
	"slices"

	"locktop/source/mysql/internal/facts"
)

// A thread that waits for a metadata lock wakes once a second, and for that moment its state is the one from before the wait.

// withWakingWaiters looks again at each thread that may have been caught in that moment.
func (r *resolver) withWakingWaiters(threads []facts.Thread) []facts.Thread {
	if r.Purpose != Poll && !r.Purpose.NeedsProof() {
		return threads
	}
	table := r.Facts.Processlist
	if r.threadsRead {
		table = r.Facts.Threads
	}
	if slices.ContainsFunc(threads, func(t facts.Thread) bool { return r.mayBeWaking(&t) }) {
		threads = slices.Clone(threads) // the facts stay as they were read
	}
	r.next.waitingStatements = map[string]string{}
	for i := range threads {
		t := &threads[i]
		if r.mayBeWaking(t) {
			for _, again := range ask(r, table, t.Connection).Rows {
				if again.Statement != "" && kindOfState(again.State) != "" && again.Time.Most() >= t.Time.Least() {
					t.State = again.State
				}
			}
		}
		if isMetadataWait(kindOfState(t.State)) {
			r.next.waitingStatements[t.Connection] = t.Statement
		}
	}
	return threads
}

// mayBeWaking is true of a statement that waited at the last poll, or has had time to open its tables.
func (r *resolver) mayBeWaking(t *facts.Thread) bool {
	if t.Statement == "" || t.Time.About() < 1 || kindOfState(t.State) != "" {
		return false
	}
	return t.State == openingTables || r.Memory.waitingStatements[t.Connection] == t.Statement
}
