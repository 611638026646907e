package resolve

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"locktop/internal/doctor"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// This file has the checks of the doctor command, the costliest blind spot first.

func (r *resolver) check(name string, ok bool, hides, fix model.Reason) {
	r.checks = append(r.checks, doctor.Check{Name: name, OK: ok, Hides: hides, Fix: fix})
}

// checkOption is for a fix that is lines of the server's option file.
func (r *resolver) checkOption(name string, ok bool, hides model.Reason, options ...string) {
	r.checks = append(r.checks, doctor.Check{Name: name, OK: ok, Hides: hides, Fix: r.setOptions(options...), Restart: true, Managed: r.server.Managed != ""})
}

func isDenied[Row any](reply fact.Reply[Row]) bool { return reply.Err != nil && reply.Err.Denied }

func (r *resolver) checkAccount() {
	grants := facts.Grants(ask(r, r.Facts.Grants, fact.All).Rows)
	r.check("direct-connection", r.server.Proxy == "",
		reason.ProxyHides, reason.ConnectDirectly)
	r.check("process-privilege", !isDenied(ask(r, r.Facts.Metrics, fact.All)),
		reason.ProcessHides, r.Grant(needProcess))
	r.check("performance-schema-privilege", cover(grants, "performance_schema", "SELECT"),
		reason.PerformanceSchemaPrivilegeHides, r.Grant(needPerformanceSchema))
	r.check("replication-privilege", !isDenied(ask(r, r.Facts.ReplicaStatus, fact.All)),
		reason.ReplicationHides, r.Grant(r.replicaPrivilege()))
	r.check("table-privilege", r.seesTables(grants),
		reason.TablePrivilegeHides, r.Grant("REFERENCES ON *.*"))
	r.check("kill-privilege", r.mayKill(grants), reason.KillPrivilegeHides, r.allowKill())
	if r.mayKill(grants) && r.server.DataLocks && r.server.Managed == "" {
		r.check("kill-administrators", !r.sparesAdministrators(grants), reason.SystemUserHides, r.Grant(systemUser))
	}
}

// seesTables reports whether the account has a privilege on every schema that a client is in, or with no clients on all.
func (r *resolver) seesTables(grants facts.Grants) bool {
	var schemas []string
	for _, s := range r.all {
		if s.Role == model.Client && s.DB != "" && s.DB != "information_schema" {
			schemas = append(schemas, s.DB)
		}
	}
	if schemas == nil {
		schemas = []string{"*"}
	}
	return !slices.ContainsFunc(schemas, func(schema string) bool { return !cover(grants, schema, "SELECT", "INSERT", "UPDATE", "REFERENCES") })
}

// cover reports whether one of some privileges is granted on all of a schema.
func cover(grants facts.Grants, schema string, privileges ...string) bool {
	return slices.ContainsFunc(grants, func(g facts.Grant) bool {
		// A grant's schema is a LIKE pattern.
		matches, _ := path.Match(strings.NewReplacer(`\_`, "_", `\%`, "%", "_", "?", "%", "*").Replace(g.On), schema+".*")
		has := func(privilege string) bool {
			return privilege == "ALL PRIVILEGES" || slices.Contains(privileges, privilege)
		}
		return matches && strings.HasSuffix(g.On, ".*") && slices.ContainsFunc(g.Privileges, has)
	})
}

// setting is false where the server has no such thing, or the account may not read it.
func (r *resolver) setting(name string) (value int64, found bool) {
	settings := ask(r, r.Facts.Settings, fact.All).Rows
	if at := slices.IndexFunc(settings, func(v facts.Variable) bool { return v.Name == name }); at >= 0 {
		return settings[at].Value, true
	}
	return 0, false
}

func (r *resolver) checkServer() {
	r.checkHistory()
	hidesMetadata := reason.MetadataLocksHide
	switch on := r.readInstruments(false); {
	case r.isMariaDB():
		r.check("metadata-locks", on.Plugin, hidesMetadata, r.installLockInfo())
	case !r.server.PerformanceSchema:
		r.checkOption("metadata-locks", false, hidesMetadata, "performance_schema=ON", "performance_schema_instrument='"+facts.MetadataInstrument+"=ON'")
	case r.threadsRead:
		r.check("metadata-locks", on.Metadata, hidesMetadata, showMetadataLocks)
	}
	r.checkOption("thread-instances", !r.next.settings.threadsLost, reason.ThreadInstancesHide,
		fmt.Sprint("performance_schema_max_thread_instances=", r.snap.Server.MaxConnections+200))
	if metrics := ask(r, r.Facts.Metrics, fact.All); metrics.OK() {
		var off []string
		for _, m := range metrics.Rows {
			if m.Disabled && m.Name != rowWaitsMetric {
				off = append(off, m.Name)
			}
		}
		r.check("innodb-counters", off == nil, reason.CountersHide, r.enableCounters(off...))
	}
	all, _ := r.setting("innodb_print_all_deadlocks")
	r.check("all-deadlocks", all == 1, reason.DeadlockLogHides, r.setGlobal("innodb_print_all_deadlocks", "ON"))
}

func (r *resolver) checkHistory() {
	hidesHistory := reason.HistoryHides
	const (
		longHistory = 60
		longText    = 4096
	)
	r.checkOption("performance-schema", r.server.PerformanceSchema, reason.PerformanceSchemaHides, "performance_schema=ON")
	switch {
	case !r.server.PerformanceSchema:
		r.checkOption("statement-history", false, hidesHistory, "performance_schema=ON",
			"performance_schema_consumer_events_statements_current=ON", "performance_schema_consumer_events_statements_history=ON")
	case r.threadsRead:
		r.check("statement-history", r.readInstruments(false).History, hidesHistory, keepHistory)
	}
	if on := r.readInstruments(false); on.History && on.LongHistorySize > 0 {
		r.check("long-history", on.LongHistory, reason.LongHistoryHides, r.turnOnLongHistory())
	}
	if on, found := r.setting("statement/sql/update"); found {
		r.check("statement-times", on == 1, reason.TimersHide, model.Quote(enableInstruments("statement/%")))
	}
	if on, found := r.setting(facts.StoredCodeInstrument); found {
		r.check("stored-code", on == 1, reason.StoredCodeHides, model.Quote(enableInstruments(facts.StoredCodeInstrument)))
	}
	const historySize, textLength = "performance_schema_events_statements_history_size", "performance_schema_max_sql_text_length"
	size, _ := r.setting(historySize)
	r.checkOption("history-length", size >= longHistory || r.readInstruments(false).LongHistory,
		reason.HistoryLengthHides, fmt.Sprint(historySize, "=", longHistory))
	length, _ := r.setting(textLength)
	r.checkOption("statement-length", length >= longText,
		reason.TextLengthHides, fmt.Sprint(textLength, "=", longText))
}

func enableInstruments(pattern string) string {
	return "UPDATE performance_schema.setup_instruments SET enabled = 'YES', timed = 'YES' WHERE name LIKE '" + pattern + "';"
}

func (r *resolver) checkApplication() {
	if !r.isMariaDB() {
		executed, _ := r.setting("Com_stmt_execute")
		r.check("prepared-statements", executed == 0 || r.server.KeepsPreparedText,
			reason.PreparedTextHides,
			reason.SendPlainText)
	}
	statements := slices.Clone(ask(r, r.Facts.LatelyRun, fact.All).Rows)
	for _, s := range r.all {
		statements = append(statements, string(s.Statement))
	}
	for _, s := range first(r.where(func(s *session) bool { return s.Cut }), maxWatched) { // whose trailing tags are not in that
		for _, t := range ask(r, r.Facts.Processlist, s.ID).Rows {
			statements = append(statements, t.Statement)
		}
	}
	namesCode := func(statement string) bool { return len(sqltext.Parse(statement, false).Tags.Place()) > 0 }
	r.check("tags", slices.ContainsFunc(statements, namesCode),
		reason.TagsHide,
		reason.AddTags)
}
