package mysql

import (
	"context"

	"locktop/internal/link"
	"locktop/model"
)

const metadataInstrument = "wait/lock/metadata/sql/mdl"

// instruments says which parts of performance_schema are collecting.
type instruments struct {
	metadata, history bool
	// plugin is set where the dialect has its own list of metadata locks.
	plugin bool
}

func (i *instruments) all() bool { return i.history && (i.metadata || i.plugin) }

func (r *reading) readInstruments(ctx context.Context) {
	found := instruments{}
	if r.threadsRead {
		// A failure leaves both off, and the notices say how to turn them on.
		_ = r.conn.Each(ctx, `SELECT (SELECT enabled FROM performance_schema.setup_instruments WHERE name = ?) AS metadata,
			(SELECT MAX(enabled = 'NO') FROM performance_schema.setup_consumers WHERE name IN ('global_instrumentation',
			'thread_instrumentation', 'events_statements_current', 'events_statements_history')) AS history_off`, func(row link.Row) {
			found.metadata, found.history = row.Text("metadata") == "YES", row.Text("history_off") == "0"
		}, metadataInstrument)
	}
	if r.dialect.grantedLocks != nil {
		_ = r.conn.Each(ctx, "SELECT 1 FROM information_schema.plugins WHERE plugin_name = 'METADATA_LOCK_INFO' AND plugin_status = 'ACTIVE'",
			func(link.Row) { found.plugin = true })
	}
	r.memory.instruments = &found
}

func (r *reading) reportInstruments() {
	on := r.memory.instruments
	if !on.history && r.threadsRead {
		r.notice(model.SectionServer, "the statement history is off, so an idle holder's last statement is not known",
			"UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name LIKE '%instrumentation'"+
				" OR name IN ('events_statements_current', 'events_statements_history');")
	}
	const consequence = ", so holders are inferred"
	switch {
	case on.metadata, on.plugin, r.snap.Blind(model.SectionMetadata) != nil:
	case r.dialect.grantedLocks != nil:
		r.notice(model.SectionMetadata, "metadata_lock_info is not installed"+consequence, r.dialect.showHolders)
	case r.threadsRead:
		r.notice(model.SectionMetadata, "the metadata lock instrument is off"+consequence, r.dialect.showHolders)
	case r.performanceSchemaOn():
		r.notice(model.SectionMetadata, "metadata_locks cannot be read"+consequence, r.conn.Grant(needPerformanceSchema))
	default:
		r.notice(model.SectionMetadata, "performance_schema is off"+consequence, turnOnPerformanceSchema)
	}
}
