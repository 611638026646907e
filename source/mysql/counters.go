package mysql

import (
	"context"
	"strconv"

	"locktop/internal/link"
	"locktop/model"
)

func (r *reading) readCounters(ctx context.Context) {
	c := &r.snap.Counters
	err := r.conn.Each(ctx, `SHOW GLOBAL STATUS WHERE Variable_name IN ('Threads_connected',
		'Innodb_row_lock_current_waits', 'Innodb_row_lock_waits', 'Innodb_row_lock_time')`, func(row link.Row) {
		switch value := row.Int("value"); row.Text("variable_name") {
		case "Threads_connected":
			r.snap.Server.Connections = int(value)
		case "Innodb_row_lock_current_waits":
			c.Waiting = &value
		case "Innodb_row_lock_waits":
			c.RowWaits = &value
		case "Innodb_row_lock_time":
			c.RowWaitMS = &value
		}
	})
	if err != nil {
		r.blind(r.conn.Failure("", "the global status", err, needProcess), model.SectionCounters)
	}
	r.snap.Server.MaxConnections, _ = strconv.Atoi(r.conn.Variable("max_connections"))
	// MySQL calls one column STATUS, and MariaDB calls it ENABLED.
	err = r.conn.Each(ctx, `SELECT m.*, @@max_connections AS max_connections FROM information_schema.innodb_metrics m
		WHERE name IN ('lock_deadlocks', 'lock_timeouts')`, func(row link.Row) {
		r.snap.Server.MaxConnections = int(row.Int("max_connections"))
		switch name, value := row.Text("name"), row.Int("count"); {
		case row.Text("status") == "disabled", row.Text("enabled") == "0":
			r.notice(model.SectionCounters, "the "+name+" counter is off", "SET GLOBAL innodb_monitor_enable = '"+name+"';")
		case name == "lock_deadlocks":
			c.Deadlocks = new(r.memory.deadlocks.correct(value))
		default:
			c.Timeouts = &value
		}
	})
	if err != nil {
		r.add(r.conn.Failure(model.SectionCounters, "the timeout and deadlock counters", err, needProcess))
	}
	// The gauge drifts on some releases, even below zero.
	if c.Waiting != nil && (*c.Waiting < 0 || *c.Waiting > int64(r.snap.Server.Connections)) {
		c.Waiting = nil
	}
}

// deadlockTally makes up for 5.7, whose counter misses a deadlock when the
// transaction that closed the cycle is the victim.
type deadlockTally struct {
	started            bool
	first, seen, extra int64
}

// correct raises the counter so that it has grown by at least the deadlocks
// that earlier polls have seen.
func (t *deadlockTally) correct(counter int64) int64 {
	if !t.started || counter < t.first {
		*t = deadlockTally{started: true, first: counter}
	}
	t.extra = max(t.extra, t.seen-(counter-t.first))
	return counter + t.extra
}

// gauge is the server's own count of row lock waits. It is only a hint.
func (r *reading) gauge() int {
	if r.snap.Counters.Waiting == nil {
		return 0
	}
	return int(*r.snap.Counters.Waiting)
}
