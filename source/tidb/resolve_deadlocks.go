package tidb

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
)

// id leaves out the node, which a local table does not name.
func (e deadlockEdge) id() string { return fmt.Sprintf("%d/%s", e.number, e.stamp) }

// findDeadlocks asks for statement texts only when there is a new deadlock.
func (r *reading) findDeadlocks() {
	known := func(id string) int {
		return slices.IndexFunc(r.before.deadlocks, func(d model.Deadlock) bool { return strings.HasSuffix(d.ID, "/"+id) })
	}
	ids, key, complete := askCluster(r, r.facts.deadlockIDs, model.SectionDeadlocks)
	if complete {
		r.countDeadlocks(ids)
	}
	// This is the only CLUSTER_ table that refuses. The others then show the account's own rows, in silence.
	if err := r.facts.deadlockIDs.Replies[fact.All].Err; err != nil && err.Denied && !r.lacksProcess() {
		r.Add(model.Notice{
			Section: model.SectionTransactions, Blind: true, Problem: reason.ProcessByRole,
			Fix: model.Quote("SET DEFAULT ROLE ALL TO " + r.Grantee + ";"),
		})
	}
	if slices.ContainsFunc(ids, func(e deadlockEdge) bool { return known(e.id()) < 0 }) {
		reply := fact.Ask(&r.Questions, r.facts.deadlocks, key)
		r.Blind(reply.Err, model.Quote("deadlocks"), needProcess, model.SectionDeadlocks)
		var found []model.Deadlock
		for _, e := range reply.Rows {
			found = addEdge(found, e)
		}
		for i, d := range found {
			if at := known(strings.TrimPrefix(d.ID, d.Node+"/")); at >= 0 {
				found[i] = r.before.deadlocks[at]
			} else {
				r.completeDeadlock(&found[i])
			}
		}
		slices.SortStableFunc(found, func(a, b model.Deadlock) int { return a.At.Compare(b.At) })
		r.next.deadlocks = found
	}
	r.snap.Deadlocks = r.next.deadlocks
}

func (r *reading) lacksProcess() bool {
	err := r.facts.lockWaits.Replies[fact.All].Err
	return err != nil && err.Denied
}

// countDeadlocks keeps the total from falling, though each node numbers its deadlocks from 1 at each start.
func (r *reading) countDeadlocks(ids []deadlockEdge) {
	r.next.highest = map[string]int64{}
	for _, e := range ids {
		r.next.highest[e.node] = max(r.next.highest[e.node], e.number)
	}
	for node, before := range r.before.highest {
		if now, listed := r.next.highest[node]; !listed {
			r.next.highest[node] = before
		} else if now < before {
			r.next.lost += before
		}
	}
	total := r.next.lost
	for _, number := range r.next.highest {
		total += number
	}
	r.snap.Counters.Deadlocks = &total
}

func addEdge(deadlocks []model.Deadlock, e deadlockEdge) []model.Deadlock {
	id := e.node + "/" + e.id()
	at := slices.IndexFunc(deadlocks, func(d model.Deadlock) bool { return d.ID == id })
	if at < 0 {
		stamp, _, _ := strings.Cut(e.stamp, ".")
		at, deadlocks = len(deadlocks), append(deadlocks, model.Deadlock{ID: id, Node: e.node, Stamp: stamp})
		if e.retryable {
			deadlocks[at].Problems = []model.Reason{reason.RetriedByTiDB}
		}
	}
	d := &deadlocks[at]
	d.Parties = append(d.Parties, model.Party{
		Trx: e.waiter, Statement: model.SQL(e.statement), Wants: new(describeKey(e.key, e.keyInfo)), Blocker: model.SessionOfTrx(e.holder),
	})
	d.Raw += model.Report(fmt.Sprintf("trx %s waits for trx %s on key %s\n", e.waiter, e.holder, e.key))
	return deadlocks
}

func (r *reading) completeDeadlock(d *model.Deadlock) {
	youngest := 0.0
	for i := range d.Parties {
		p := &d.Parties[i]
		youngest = max(youngest, startOf(p.Trx))
		if holder := slices.IndexFunc(d.Parties, func(other model.Party) bool { return other.Name() == p.Blocker }); holder >= 0 {
			d.Parties[holder].Holds = append(d.Parties[holder].Holds, model.Held{Lock: *p.Wants})
		}
		// Only what the poll before saw: the survivor has moved on since.
		earlier, _ := r.decode(r.before.digests[p.Trx])
		if n := len(earlier); n > 0 && earlier[n-1].SQL == p.Statement {
			earlier = earlier[:n-1]
		}
		for _, st := range earlier {
			p.Earlier = append(p.Earlier, st.SQL)
		}
	}
	d.NoSteps = reason.StepsUntimedOnTiDB
	// TiKV aborts the transaction that closed the cycle, and puts its edge last.
	d.Victim, d.Certainty = d.Parties[len(d.Parties)-1].Name(), model.Guess(reason.ClosedTheCycle)
	// The stamp is in the node's own zone. Zones differ by quarters of an hour,
	// and a deadlock comes soon after its youngest transaction began.
	if stamp, err := time.Parse(time.DateTime, d.Stamp); err == nil {
		const quarter = 15 * 60
		after := ((stamp.Unix()-int64(youngest)+5)%quarter+quarter)%quarter - 5
		d.At = r.ago(max(r.now-youngest-float64(after), 0))
	}
}
