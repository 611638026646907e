package tidb

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/model"
)

const scope = "waiting is sampled; timeouts are this node's; deadlocks are the cluster's"

func deadlockID(row link.Row) string {
	return row.Text("instance") + "/" + row.Text("deadlock_id") + "/" + row.Text("occur_time")
}

// readDeadlocks asks for statement texts only when there is a new deadlock.
func (r *reading) readDeadlocks(ctx context.Context) {
	const columns = "instance, deadlock_id, occur_time"
	highest, news := map[string]int64{}, false
	whole, err := r.readCluster(ctx, model.SectionDeadlocks, "cluster_deadlocks", columns, func(row link.Row) {
		highest[row.Text("instance")] = max(highest[row.Text("instance")], row.Int("deadlock_id"))
		news = news || !slices.ContainsFunc(r.memory.deadlocks, func(d model.Deadlock) bool { return d.ID == deadlockID(row) })
	})
	if news {
		var found []model.Deadlock
		err = r.withLaterColumns(", key_info, current_sql_digest_text", func(later string) error {
			return r.conn.Each(ctx, "SELECT "+columns+", retryable, try_lock_trx_id, trx_holding_lock, `key`"+later+
				" FROM information_schema.cluster_deadlocks", func(row link.Row) { found = addEdge(found, row) })
		})
		for i := range found {
			r.complete(&found[i])
		}
		slices.SortStableFunc(found, func(a, b model.Deadlock) int { return a.At.Compare(b.At) })
		r.memory.deadlocks = found
	}
	if err != nil {
		r.fail("cluster_deadlocks", err, needProcess, model.SectionDeadlocks)
		return
	}
	r.snap.Deadlocks = r.memory.deadlocks
	if whole { // each node numbers its deadlocks from 1
		total := int64(0)
		for _, n := range highest {
			total += n
		}
		r.snap.Counters.Deadlocks = &total
	}
}

func addEdge(deadlocks []model.Deadlock, row link.Row) []model.Deadlock {
	at := slices.IndexFunc(deadlocks, func(d model.Deadlock) bool { return d.ID == deadlockID(row) })
	if at < 0 {
		stamp, _, _ := strings.Cut(row.Text("occur_time"), ".")
		at, deadlocks = len(deadlocks), append(deadlocks, model.Deadlock{ID: deadlockID(row), Node: row.Text("instance"), Stamp: stamp})
		if row.Int("retryable") == 1 {
			deadlocks[at].Problems = []string{"TiDB retried the statement, so no client saw this deadlock"}
		}
	}
	wants := describeKey(row.Text("key"), row.Text("key_info"))
	deadlocks[at].Parties = append(deadlocks[at].Parties, model.Party{
		Trx: row.Text("try_lock_trx_id"), Statement: row.Text("current_sql_digest_text"), Wants: &wants, Blocker: "trx:" + row.Text("trx_holding_lock"),
	})
	deadlocks[at].Raw += fmt.Sprintf("trx %s waits for trx %s on key %s\n", row.Text("try_lock_trx_id"), row.Text("trx_holding_lock"), row.Text("key"))
	return deadlocks
}

func (r *reading) complete(d *model.Deadlock) {
	youngest := 0.0
	for _, p := range d.Parties {
		youngest = max(youngest, startOf(p.Trx))
		for i := range d.Parties {
			if holder := &d.Parties[i]; holder.Name() == p.Blocker {
				holder.Holds = append(holder.Holds, model.Held{Lock: *p.Wants})
			}
		}
	}
	// TiKV aborts the transaction that closed the cycle, and puts its edge last.
	d.Victim, d.VictimInferred = d.Parties[len(d.Parties)-1].Name(), true
	// The stamp is in the node's own zone. Zones differ by quarters of an hour,
	// and a deadlock comes soon after its youngest transaction began.
	if stamp, err := time.Parse(time.DateTime, d.Stamp); err == nil {
		const quarter = 15 * 60
		after := ((stamp.Unix()-int64(youngest)+5)%quarter+quarter)%quarter - 5
		d.At = r.snap.TakenAt.Add(-time.Duration(max(r.now-youngest-float64(after), 0) * float64(time.Second)))
	}
}

func (r *reading) readTimeouts(ctx context.Context) {
	r.snap.Counters.Scope = scope
	timeouts := int64(0) // the table has no row for an error that never happened
	err := r.conn.Each(ctx, "SELECT error_count FROM information_schema.client_errors_summary_global WHERE error_number = 1205",
		func(row link.Row) { timeouts = row.Int("error_count") })
	if err != nil {
		r.add(r.conn.Failure(model.SectionCounters, "the count of lock wait timeouts", err, needProcess))
		return
	}
	r.snap.Counters.Timeouts = &timeouts
}
