package tidb

import (
	"context"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/model"
)

const needMetadata = "SELECT ON mysql.*"

// readMetadataWaits finds DDL jobs that wait for open transactions. Nothing
// queues behind such a job.
func (r *reading) readMetadataWaits(ctx context.Context) {
	if r.conn.Version != "" && !r.conn.AtLeast(6, 3) {
		return // there are no metadata locks
	}
	// Before 8.0 the view scans all DDL history and also lists dead jobs. This small table says when it is worth asking.
	var jobs []string
	err := r.conn.Each(ctx, "SELECT job_id FROM mysql.tidb_mdl_info", func(row link.Row) { jobs = append(jobs, row.Text("job_id")) })
	seen := r.memory.jobsSeen
	r.memory.jobsSeen = map[string]time.Time{}
	for _, column := range []string{"session_id", "`session id`"} { // the second is in the 6.3 manual
		if len(jobs) == 0 {
			break
		}
		err = r.conn.Each(ctx, "SELECT job_id, db_name, table_name, LEFT(query, 1024) AS query, "+column+
			" AS blocker FROM mysql.tidb_mdl_view WHERE job_id IN ("+link.IDs(jobs...)+")", func(row link.Row) { r.addJobWait(row, seen) })
		if link.Number(err) != errNoColumn {
			break
		}
	}
	if err != nil && link.Number(err) != errNoTable {
		r.fail("the metadata lock tables", err, needMetadata, model.SectionMetadata)
	}
}

func (r *reading) addJobWait(row link.Row, seen map[string]time.Time) {
	id := "job:" + row.Text("job_id")
	job := r.sessions[id]
	if job == nil {
		if r.memory.jobsSeen[id] = seen[id]; seen[id].IsZero() {
			r.memory.jobsSeen[id] = r.snap.TakenAt
		}
		job = &session{Session: model.Session{
			ID: id, Role: model.Job, DB: row.Text("db_name"), Statement: row.Text("query"),
			Seconds: r.snap.TakenAt.Sub(r.memory.jobsSeen[id]).Seconds(),
		}}
		// The connection that submitted the job has waited as long. DDL_JOBS would say so too, but can take 20 s.
		for _, s := range r.sessions {
			if s.Role == model.Client && s.Statement != "" && strings.TrimRight(s.Statement, "; ") == strings.TrimRight(job.Statement, "; ") {
				job.User, job.Host, job.Seconds = s.User, s.Host, max(job.Seconds, s.Seconds)
			}
		}
		lock := model.Lock{Kind: model.KindMetadata, Object: job.DB + "." + row.Text("table_name")}
		r.sessions[id], job.wait = job, &model.Wait{Waiter: id, Lock: lock, Seconds: job.Seconds}
	}
	for _, s := range r.byNumber[row.Text("blocker")] {
		if s.Trx != nil && !slices.Contains(job.wait.Blockers, s.ID) {
			job.wait.Blockers = append(job.wait.Blockers, s.ID)
		}
	}
	if len(job.wait.Blockers) > 1 {
		job.wait.Evidence = "TiDB lists every open transaction that has used the table, and not all of them need be in the way"
	}
}
