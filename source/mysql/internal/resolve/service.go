package resolve

import (
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// This file fits each fix to where the server runs. A managed one has no option file, no SET GLOBAL and no SUPER.

var settingsOf = map[model.Service]model.Reason{
	model.RDS: reason.InParameterGroup, model.Aurora: reason.InParameterGroup, model.Azure: reason.InServerParameters, model.CloudSQL: reason.InDatabaseFlags,
}

// setOptions takes lines of an option file.
func (r *resolver) setOptions(options ...string) model.Reason {
	if r.server.Managed == "" {
		return model.Quote(strings.Join(options, "\n"))
	}
	// The services offer no setting for an instrument or a consumer at the start, so those are turned on by an UPDATE afterwards.
	options = slices.DeleteFunc(slices.Clone(options), func(option string) bool {
		return strings.HasPrefix(option, "performance_schema_instrument") || strings.HasPrefix(option, "performance_schema_consumer")
	})
	on := map[model.Service]string{model.RDS: "=1", model.Aurora: "=1", model.Azure: "=ON", model.CloudSQL: "=on"}[r.server.Managed]
	return settingsOf[r.server.Managed].With(model.Args{Name: strings.ReplaceAll(strings.Join(options, ", "), "=ON", on)})
}

func (r *resolver) setGlobal(name, value string) model.Reason {
	if r.server.Managed == "" {
		return model.Quote("SET GLOBAL " + name + " = " + value + ";")
	}
	return r.setOptions(name + "=" + value)
}

func (r *resolver) enableCounters(names ...string) model.Reason {
	if r.server.Managed != "" {
		return r.setOptions("innodb_monitor_enable=module_lock")
	}
	var statements []string
	for _, name := range names {
		statements = append(statements, "SET GLOBAL innodb_monitor_enable = '"+name+"';")
	}
	return model.Quote(strings.Join(statements, "\n"))
}

func (r *resolver) turnOnPerformanceSchema() model.Reason {
	if r.server.Managed == "" {
		return reason.TurnOnPerformanceSchema
	}
	return reason.ThenRestart.Of(r.setOptions("performance_schema=ON"))
}

func (r *resolver) installLockInfo() model.Reason {
	if r.server.Managed == "" {
		return model.Quote("INSTALL SONAME 'metadata_lock_info';")
	}
	return reason.ServiceLacksIt.With(model.Args{Name: string(r.server.Managed)})
}

func (r *resolver) mayKill(grants facts.Grants) bool {
	if r.server.KillProcedure == "" {
		return grants.AllowKill()
	}
	onProcedure := func(g facts.Grant) bool { return strings.EqualFold(g.On, "PROCEDURE mysql."+r.server.KillProcedure) }
	return cover(grants, "mysql", "EXECUTE") || slices.ContainsFunc(grants, onProcedure)
}

func (r *resolver) allowKill() model.Reason {
	switch procedure := "EXECUTE ON PROCEDURE mysql." + r.server.KillProcedure; {
	case r.server.KillProcedure != "":
		return reason.Both.Of(r.Grant(procedure), r.Grant(procedure+"_query"))
	case r.server.Managed != "" && !r.server.DataLocks:
		return reason.UseHoldersAccount.With(model.Args{Name: string(r.server.Managed)})
	}
	return r.Grant(r.server.KillPrivilege())
}

const systemUser = "SYSTEM_USER ON *.*"

// sparesAdministrators is true where a kill is refused for any account that has SYSTEM_USER.
func (r *resolver) sparesAdministrators(grants facts.Grants) bool {
	return r.server.DataLocks && r.server.Managed == "" && !grants.Global("ALL PRIVILEGES", "SYSTEM_USER")
}

// foreseeRefusals goes by this account's grants. It cannot read those of a holder's.
func (r *resolver) foreseeRefusals(holders []*session) {
	for _, s := range holders {
		grants := facts.Grants(askCatalog(r, &r.next.grants, r.Facts.Grants, fact.All))
		isOwnUser := strings.HasPrefix(r.server.Grantee, strings.TrimSuffix(sqltext.QuoteAccount(s.User, ""), "''"))
		switch {
		case grants == nil, isOwnUser && r.server.KillProcedure == "":
		case !r.mayKill(grants):
			s.KillRefusal = reason.KillWillBeRefused.Of(r.allowKill())
		case r.sparesAdministrators(grants):
			s.KillRefusal = reason.KillMayBeRefused.With(model.Args{Name: s.User})
		}
	}
}
