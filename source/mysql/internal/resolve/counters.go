package resolve

import (
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
)

// settings are what the counters' statements say about which tables can be trusted.
type settings struct {
	// outputLocks makes the status text print every transaction's locks, at great cost.
	outputLocks bool
	// threadsLost is set once performance_schema has had no room for a thread.
	threadsLost bool
	// lockTablesUsed is unset while nobody has ever run LOCK TABLES.
	lockTablesUsed bool
	// backupStagesUsed is set once somebody has run MariaDB's BACKUP STAGE.
	backupStagesUsed bool
	// statementsPerSecond is the average since the server started.
	statementsPerSecond float64
}

func (r *resolver) readCounters() {
	c := &r.snap.Counters
	status := ask(r, r.Facts.GlobalStatus, fact.All)
	r.Blind(status.Err, reason.GlobalStatus, needProcess, model.SectionCounters)
	r.next.interruptions = interruptions{}
	var statements, uptime int64
	for _, v := range status.Rows {
		switch v.Name {
		case "Questions":
			statements = v.Value
		case "Uptime":
			uptime = v.Value
		case "Com_kill":
			r.killCount = v.Value
			r.next.interruptions.kills = v.Value
		case "Handler_rollback":
			r.rollbacks = v.Value
		case "Max_execution_time_exceeded", "Max_statement_time_exceeded":
			r.next.interruptions.timeouts += v.Value
		case "Threads_connected":
			r.snap.Server.Connections = int(v.Value)
		case "Innodb_row_lock_current_waits":
			c.Waiting = &v.Value
		case "Innodb_row_lock_waits":
			c.RowWaits = &v.Value
		case "Innodb_row_lock_time":
			c.RowWaitMS = &v.Value
		case "Performance_schema_thread_instances_lost":
			r.next.settings.threadsLost = v.Value > 0
		case "Com_backup":
			r.next.settings.backupStagesUsed = v.Value > 0
		case "Com_lock_tables":
			r.next.settings.lockTablesUsed = v.Value > 0
		}
	}
	r.next.settings.statementsPerSecond = float64(statements) / float64(max(uptime, 1))
	// The gauge drifts on some releases, even below zero.
	if c.Waiting != nil && (*c.Waiting < 0 || *c.Waiting > int64(r.snap.Server.Connections)) {
		c.Waiting = nil
	}
	metrics := ask(r, r.Facts.Metrics, fact.All)
	r.Failed(metrics.Err, model.SectionCounters, reason.LockCounters, needProcess)
	for _, m := range metrics.Rows {
		r.snap.Server.MaxConnections, r.next.settings.outputLocks = m.MaxConnections, m.StatusOutputLocks
		switch {
		case m.Name == rowWaitsMetric:
		case m.Disabled:
			r.Notice(model.SectionCounters, reason.CounterOff.With(model.Args{Name: m.Name}), r.enableCounters(m.Name))
		case m.Name == "lock_deadlocks":
			c.Deadlocks = &m.Count
		case m.Name == "lock_timeouts":
			c.Timeouts = &m.Count
			r.next.interruptions.timeouts += m.Count
		default:
			c.PurgeBacklog = &m.Count
		}
	}
}

// gauge is the server's own count of row lock waits. It is only a hint.
func (r *resolver) gauge() int {
	if r.snap.Counters.Waiting == nil {
		return 0
	}
	return int(*r.snap.Counters.Waiting)
}
