package resolve

import (
	"cmp"
	"slices"

	"locktop/internal/reason"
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

var (
	showMetadataLocks = reason.FromThenOn.With(model.Args{
		Said: "UPDATE performance_schema.setup_instruments SET enabled = 'YES' WHERE name = '" + facts.MetadataInstrument + "';",
	})

	keepHistory = model.Quote("UPDATE performance_schema.setup_consumers SET enabled = 'YES' WHERE name LIKE '%instrumentation'" +
		" OR name IN ('events_statements_current', 'events_statements_history');")
)

// reportInstruments says what to turn on, so that less has to be inferred.
func (r *resolver) reportInstruments() {
	on := r.readInstruments(false)
	if !on.History && r.threadsRead {
		r.Notice(model.SectionServer, reason.HistoryOff, keepHistory)
	}
	switch {
	case on.Metadata, on.Plugin, r.isBlind(model.SectionMetadata):
	case r.isMariaDB():
		r.Notice(model.SectionMetadata, reason.PluginMissing, r.installLockInfo())
	case r.threadsRead:
		r.Notice(model.SectionMetadata, reason.InstrumentOff, showMetadataLocks)
	case r.server.PerformanceSchema:
		r.Notice(model.SectionMetadata, reason.MetadataUnread, r.Grant(needPerformanceSchema))
	default:
		r.Notice(model.SectionMetadata, reason.MetadataOff, r.turnOnPerformanceSchema())
	}
}

func (r *resolver) isBlind(section model.Section) bool {
	return slices.ContainsFunc(r.Notices, func(n model.Notice) bool { return n.Blind && n.Section == section })
}
