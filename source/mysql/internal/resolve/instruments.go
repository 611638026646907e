package resolve

import (
	"cmp"
	"slices"

	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// readInstruments asks only when again is set. The settings seldom change.
func (r *resolver) readInstruments(again bool) facts.Instruments {
	if again || r.Facts.Instruments.Replies[fact.All].Read {
		for _, on := range ask(r, r.Facts.Instruments, fact.All).Rows {
			r.next.instruments = &on
		}
	}
	return *cmp.Or(r.next.instruments, &facts.Instruments{})
}

const (
	showMetadataLocks = "UPDATE performance_schema.setup_instruments SET enabled = 'YES' WHERE name = '" + facts.MetadataInstrument + "';" +
		" -- for locks taken from then on"
	installLockInfo = "INSTALL SONAME 'metadata_lock_info';"
	keepHistory     = "UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name LIKE '%instrumentation'" +
		" OR name IN ('events_statements_current', 'events_statements_history');"
)

func enableCounter(name string) string { return "SET GLOBAL innodb_monitor_enable = '" + name + "';" }

// reportInstruments says what to turn on, so that less has to be inferred.
func (r *resolver) reportInstruments() {
	on := r.readInstruments(false)
	if !on.History && r.threadsRead {
		r.Notice(model.SectionServer, "the statement history is off, so an idle holder's last statement is not known", keepHistory)
	}
	const consequence = ", so holders are inferred"
	switch {
	case on.Metadata, on.Plugin, r.isBlind(model.SectionMetadata):
	case r.isMariaDB():
		r.Notice(model.SectionMetadata, "metadata_lock_info is not installed"+consequence, installLockInfo)
	case r.threadsRead:
		r.Notice(model.SectionMetadata, "the metadata lock instrument is off"+consequence, showMetadataLocks)
	case r.server.PerformanceSchema:
		r.Notice(model.SectionMetadata, "metadata_locks cannot be read"+consequence, r.Grant(needPerformanceSchema))
	default:
		r.Notice(model.SectionMetadata, "performance_schema is off"+consequence, turnOnPerformanceSchema)
	}
}

func (r *resolver) isBlind(section model.Section) bool {
	return slices.ContainsFunc(r.Notices, func(n model.Notice) bool { return n.Blind && n.Section == section })
}
