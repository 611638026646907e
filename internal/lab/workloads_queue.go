package lab

import "locktop/internal/remedy"

// The tables of a job queue. A row of done stands for the work itself, which no rollback undoes.
var queue = []string{
	"CREATE TABLE shop.job (id INT PRIMARY KEY, busy INT NOT NULL DEFAULT 0, taken_at INT, KEY by_busy (busy))",
	"INSERT INTO shop.job (id) SELECT n + 1 FROM " + Numbers(2),
	"CREATE TABLE shop.done (job_id INT) ENGINE = MyISAM",
}

const (
	freeJob = "SELECT id FROM job WHERE busy = 0 ORDER BY id LIMIT 1"
	markJob = "UPDATE job SET busy = 1 WHERE id = %d"
	doJob   = "INSERT INTO done VALUES (%d)"
)

// ofJobs is a program that must do some jobs, and none twice.
func ofJobs(p Workload) Workload {
	p.Schema, p.Invariant = queue, "no job is claimed twice"
	p.Holds = "COUNT(*) > 0 AND COUNT(*) = COUNT(DISTINCT job_id) FROM done"
	return p
}

// claim takes the job that a query finds, and does it.
func (w *Worker) claim(query string, args ...any) (id int) {
	if id = w.Value(query, args...); id > 0 {
		w.Do(markJob, id)
		w.Do(doJob, id)
	}
	return id
}

var queueWorkloads = []Workload{ofJobs(Workload{
	Name: "pollers-by-key", Remedies: advises(remedy.ByPrimaryKey), On: everywhere, Guard: "the same WHERE again",
	Request: func(w *Worker) {
		var id int
		w.Atomically(func() {
			id = w.claim("SELECT id FROM job WHERE id = %d"+w.Guarded(" AND busy = 0")+" FOR UPDATE", w.Value(freeJob))
		})
		w.Do("UPDATE job SET busy = 2 WHERE id = %d", id)
	},
}), ofJobs(Workload{
	Name: "turns-without-lock-tables", Remedies: advises(remedy.NoLockTables), On: everywhere, Guard: "read with FOR UPDATE",
	Request: func(w *Worker) {
		w.Atomically(func() {
			w.claim("SELECT id FROM job IGNORE INDEX (by_busy) WHERE busy = 0 ORDER BY id LIMIT 1%s", w.Guarded(" FOR UPDATE"))
		})
	},
}), ofJobs(Workload{
	Name: "turns-by-a-name", Remedies: advises(remedy.ReleaseName), On: everywhere, Guard: "the work is committed",
	Request: func(w *Worker) {
		w.Do("DO GET_LOCK('jobs', 3600)")
		w.Atomically(func() {
			id := w.claim(freeJob)
			if w.Careless {
				w.Do("DO RELEASE_LOCK('jobs')")
			}
			for range 3 { // the rest of its work
				w.Do("UPDATE job SET taken_at = 1 WHERE id = %d", id)
			}
		})
		w.Do("DO RELEASE_LOCK('jobs')")
	},
}), ofJobs(Workload{
	Name: "skip-locked", Remedies: advises(remedy.SkipLocked, remedy.SelectToClaim), On: withSkipLocked, Guard: " transaction",
	Request: func(w *Worker) {
		w.Do(readCommitted)
		if claim := func() { w.claim(freeJob + " FOR UPDATE SKIP LOCKED") }; w.Careless {
			claim()
		} else {
			w.Atomically(claim)
		}
	},
}), {
	Name: "claim-and-commit", Remedies: advises(remedy.ClaimAlone), On: everywhere, Schema: queue, Guard: "free it once it is overdue",
	Invariant: "no job is done twice, and none is lost with its worker",
	Holds:     "COUNT(*) > 0 AND COUNT(*) = COUNT(DISTINCT job_id) AND COUNT(*) = (SELECT COUNT(*) FROM job WHERE busy > 0) FROM done",
	Request: func(w *Worker) {
		var id int
		w.Atomically(func() {
			id = w.Value("SELECT id FROM job IGNORE INDEX (by_busy) WHERE busy = 0 ORDER BY id LIMIT 1 FOR UPDATE")
			w.Do("UPDATE job SET busy = 1, taken_at = %d WHERE id = %d", w.ID(), id)
		})
		if !w.Fails() {
			w.Do(doJob, id)
		} else if !w.Careless { // the worker has died, and its job is now overdue
			w.Do("UPDATE job SET busy = 0 WHERE id = %d AND taken_at = %d", id, w.ID())
		}
	},
}, {
	Name: "steps-of-a-flow", Remedies: advises(remedy.LockOf, remedy.ReadApart), On: everywhere, Guard: "lock them first",
	Schema: []string{
		"CREATE TABLE shop.flow (id INT PRIMARY KEY, open INT)", "INSERT INTO shop.flow SELECT d, 1 FROM shop.digits",
		"CREATE TABLE shop.step (id INT PRIMARY KEY, flow_id INT)",
	},
	Invariant: "no step is added to a flow that was closed for having none",
	Holds:     "COUNT(*) = 0 FROM step JOIN flow ON flow.id = flow_id WHERE NOT open",
	Request: func(w *Worker) {
		w.Atomically(func() {
			if w.N == 0 {
				w.Do("SELECT open FROM flow WHERE id = %d FOR UPDATE", w.Round)
				if w.Value("SELECT COUNT(*) FROM step WHERE flow_id = %d", w.Round) == 0 {
					w.Do("UPDATE flow SET open = 0 WHERE id = %d", w.Round)
				}
			} else if w.Value("SELECT open FROM flow WHERE id = %d"+w.Guarded(" FOR UPDATE"), w.Round) == 1 {
				w.Do("INSERT INTO step VALUES (%d, %d)", w.ID(), w.Round)
			}
		})
	},
}}
