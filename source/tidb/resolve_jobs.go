package tidb

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
)

// The numbers in a job's JSON.
var (
	jobStates    = []string{"none", "running", "rolling back", "rolled back", "done", "cancelled", "synced", "cancelling", "queueing", "paused", "pausing"}
	schemaStates = []string{"none", "delete only", "write only", "write reorganization", "delete reorganization", "public"}
)

func (j ddlJob) stateWords() string {
	word := func(names []string, n int64) string {
		if n < 0 || int(n) >= len(names) {
			return fmt.Sprint(n)
		}
		return names[n]
	}
	return word(jobStates, j.state) + ", schema " + word(schemaStates, j.schemaState)
}

// A wider grant on the mysql schema would show the password hashes.
func (r *reading) needsJobTables(err *fact.Failure) {
	if err == nil || err.Number == errNoTable {
		return
	}
	n := model.Notice{Section: model.SectionMetadata, Problem: reason.MetadataTablesFailed.With(model.Args{
		Parts: []model.Reason{err.Why},
	}), Blind: true}
	if err.Denied {
		n.Problem, n.Fix = reason.MetadataTablesDenied, reason.Both.Of(r.Grant("SELECT ON mysql.tidb_mdl_info"), r.Grant("SELECT ON mysql.tidb_ddl_job"))
	}
	r.Add(n)
}

// findJobs finds DDL jobs that wait for open transactions. Nothing queues behind such a job.
func (r *reading) findJobs() {
	if !r.facts.hasMDL {
		return
	}
	if len(r.Needs) > 0 {
		return // if a store hangs, these would too
	}
	// tidb_mdl_view joins the same tables, but before 8.0 it scans all DDL history.
	waiting := askUnlessSick(r, r.facts.mdlInfo, everyStore)
	r.needsJobTables(waiting.Err)
	submitted := slices.ContainsFunc(r.inOrder(), func(s *session) bool { return s.Time.About() >= settled && s.running().Kind == sqltext.DDL })
	if !waiting.OK() || len(waiting.Rows) == 0 && !submitted {
		return
	}
	jobs := askUnlessSick(r, r.facts.jobs, everyStore).Rows
	for _, info := range waiting.Rows {
		job := ddlJob{id: info.job, state: jobRunning}
		if at := slices.IndexFunc(jobs, func(j ddlJob) bool { return j.id == info.job }); at >= 0 {
			job = jobs[at]
		}
		r.findJobWait(job, info)
	}
	for _, job := range jobs {
		if !slices.ContainsFunc(waiting.Rows, func(info mdlInfo) bool { return info.job == job.id }) {
			r.Notice(model.SectionMetadata, reason.JobWaitsForNobody.With(model.Args{
				Name: job.id, Other: job.schema, Table: job.table, Said: job.stateWords(),
			}), model.Reason{})
		}
	}
}

func (r *reading) findJobWait(job ddlJob, step mdlInfo) {
	var users []*session
	waiter := &session{Session: model.Session{
		ID: "job:" + job.id, Role: model.Job, DB: job.schema, Statement: model.SQL(job.query), State: job.stateWords(),
	}}
	same := func(sql string) string { return strings.TrimRight(sql, "; ") }
	for _, s := range r.inOrder() {
		// The connection that submitted the job has waited as long.
		if s.Role == model.Client && s.Statement != "" && same(string(s.Statement)) == same(job.query) {
			waiter.User, waiter.Host, waiter.Time = s.User, s.Host, s.Time
		} else if s.Trx != nil && shareTable(s.row.tableIDs, step.tableIDs) {
			users = append(users, s)
		}
	}
	jobAge := waiter.Time.About()
	if began := startOf(job.began); began > 0 { // which leaves out its time in the queue of jobs
		jobAge = r.now - began
	}
	stepAge := r.seenFor(waiter.ID+" at "+step.version, 0)
	if job.isAtFirstStep() {
		stepAge = max(stepAge, jobAge)
	}
	// One that began after the step has the new schema. And every job is listed for a moment at each of its steps.
	holders := slices.DeleteFunc(users, func(s *session) bool { return s.Trx.Age.About() < max(stepAge, settled) })
	slices.SortStableFunc(holders, func(a, b *session) int { return cmp.Compare(b.Trx.Age.About(), a.Trx.Age.About()) })
	if len(holders) == 0 && job.schemaState == writeReorganization {
		waiter.Time = model.Clocked(0) // it may have spent that time on its backfill
	}
	if waiter.Time = model.Clocked(r.seenFor(waiter.ID, waiter.Time.About())); len(holders) == 0 && waiter.Time.About() < settled {
		// Only a later poll can tell a step that passes from one that is stuck, unless the whole job is young.
		if jobAge == 0 || jobAge >= settled {
			r.MissesWaiters = true
			r.Notice(model.SectionMetadata, reason.JobMayWait.With(model.Args{Name: job.id}), reason.LookAgain)
		}
		return
	}
	object := cmp.Or(strings.Trim(job.schema+"."+job.table, "."), "table#"+strings.Join(step.tableIDs, ","))
	r.sessions[waiter.ID], waiter.wait = waiter, &model.Wait{Waiter: waiter.ID, Lock: model.Lock{
		Kind: model.KindMetadata, Object: object,
	}, Age: waiter.Time}
	for _, s := range holders {
		waiter.waitsFor(s)
	}
	switch {
	case len(holders) > 1:
		waiter.wait.Certainty = model.Guess(reason.TiDBListsAllUsers)
	case len(holders) == 1 && (jobAge == 0 || holders[0].Trx.Age.About() < jobAge):
		waiter.wait.Certainty = model.Guess(reason.BeforeStepNotKnown)
	}
}

// The numbers of the states that the rules go by.
const jobRunning, deleteOnly, writeReorganization = 1, 1, 3

// isAtFirstStep is true of a job that adds something, and has only just made it known. One that drops something gets there later.
func (j ddlJob) isAtFirstStep() bool {
	return j.state == jobRunning && j.schemaState == deleteOnly && j.query != "" && !strings.Contains(strings.ToUpper(j.query), "DROP")
}

// holders lists the transactions that a DDL on the tables would wait for.
func (r *reading) holders(tables []string) (holders []model.Holder) {
	for _, table := range tables {
		ids := fact.Ask(&r.Questions, r.facts.tableIDs, table)
		for _, s := range r.inOrder() {
			if !r.facts.hasMDL || r.snap.Session(s.ID) == nil || s.Trx == nil {
				continue
			}
			holder := model.Holder{Session: s.Session, Hold: model.Hold{Lock: model.Lock{Kind: model.KindMetadata, Object: table}}, Age: s.Trx.Age}
			holder.Certainty = model.Sure
			if len(ids.Rows) == 0 || !s.row.listsTables {
				holder.Certainty = model.Guess(reason.TablesNotListed)
			}
			if !holder.Certainty.IsSure() || shareTable(s.row.tableIDs, ids.Rows) {
				holders = append(holders, holder)
			}
		}
	}
	return holders
}

// markAllButTableDDL is for what TiDB cannot show beforehand: who has locked rows, and who is using any table of a schema.
func markAllButTableDDL(plan []model.Planned) {
	for i, step := range plan {
		st := sqltext.Parse(step.Statement, false)
		if st.Kind.LocksRows() || st.Kind == sqltext.LockTables || st.Database != "" && st.Verb != "CREATE" {
			plan[i].Unchecked = cmp.Or(step.Unchecked, reason.OnlyTableDDL)
		}
	}
}

// holdersOf goes by the DDL of a plan, since no other statement waits for a metadata lock on TiDB.
func (r *reading) holdersOf(asked model.Holders) (holders []model.Holder) {
	for _, holder := range r.holders(asked.Tables) {
		for i, step := range asked.Plan {
			st := sqltext.Parse(step.Statement, false)
			if st.Kind == sqltext.DDL && st.Names(step.Schema, holder.Hold.Lock.Object) {
				holder.Stops = append(holder.Stops, i)
			}
		}
		if asked.Plan == nil || holder.Stops != nil {
			holders = append(holders, holder)
		}
	}
	return holders
}
