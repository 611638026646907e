package mysql

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

// follower finds what a migration's reads and writes lock beyond their text, through views, triggers and new foreign keys.
type follower struct {
	ctx    context.Context
	conn   *link.Conn
	grants facts.Grants
	// tables has each that has been looked up, or that an earlier statement has made.
	tables map[string]*definition
	// inTransaction is set once a plain SELECT would lock its rows, if the isolation level is SERIALIZABLE.
	inTransaction bool
}

// definition is what decides the locks of a statement on one table or view.
type definition struct {
	// unknown says why no use of it can be checked, and unknownWrites why no write can.
	unknown, unknownWrites model.Reason
	view                   string
	triggers               []trigger
	// newParents and newChildren are the other ends of the foreign keys that the migration adds.
	newParents, newChildren []string
}

type trigger struct{ name, event, body string }

// followPlan gives each statement those that it sets off, or says why they are not known.
func followPlan(ctx context.Context, conn *link.Conn, plan []model.Planned) {
	f := follower{ctx: ctx, conn: conn, tables: map[string]*definition{}}
	if len(plan) > 0 {
		f.grants, _ = readGrants(ctx, conn) // without them, no table's triggers count as known
	}
	for i := range plan {
		step := &plan[i]
		st := sqltext.Parse(step.Statement, false)
		if step.Unchecked.IsZero() {
			step.Unchecked = f.follow(step, st, step.Schema, nil)
		}
		f.noteChanges(st, step)
	}
}

// follow returns why the statement cannot be checked. The path has the triggers that have led to it.
func (f *follower) follow(step *model.Planned, st *sqltext.Statement, schema string, path []string) model.Reason {
	tables := st.Tables
	if st.Kind == sqltext.DDL && !st.Copies {
		return model.Reason{}
	} else if st.Kind == sqltext.DDL {
		tables = tables[1:]
	}
	for _, table := range tables {
		if why := f.followTable(step, st, table.In(schema), table.Use, path); !why.IsZero() {
			return why
		}
		if f.inTransaction && st.Kind == sqltext.Read {
			step.SetOff(sharedReadOf(table.In(schema)), schema)
		}
	}
	return model.Reason{}
}

func sharedReadOf(table string) string {
	return "SELECT 1 FROM " + sqltext.QuoteTable(table) + " LOCK IN SHARE MODE"
}

// These bound the work for one statement, whose triggers could each set off several more.
const maxTriggerDepth, maxSetOff = 10, 200

func (f *follower) followTable(step *model.Planned, st *sqltext.Statement, name string, use sqltext.Use, path []string) model.Reason {
	d := f.lookUp(name)
	schema, _, _ := strings.Cut(name, ".")
	switch {
	case !d.unknown.IsZero():
		return d.unknown
	case len(path) > maxTriggerDepth, len(step.SetsOff) > maxSetOff:
		return reason.TooManyToFollow
	case d.view != "":
		view := sqltext.Parse(d.view, false)
		if why := live.WhyUnchecked(view); !why.IsZero() {
			return reason.InView.With(model.Args{Name: name, Parts: []model.Reason{why}})
		}
		for _, base := range view.Tables {
			if why := f.followTable(step, st, base.In(schema), use, append(path, name)); !why.IsZero() {
				return why
			}
		}
		return model.Reason{}
	case use < sqltext.Writes:
		return model.Reason{}
	case !d.unknownWrites.IsZero():
		return d.unknownWrites
	case st.Kind == sqltext.LockTables && d.triggers != nil:
		return reason.TriggersAlsoLocked.With(model.Args{Name: name})
	}
	for _, parent := range d.newParents {
		step.SetOff(sharedReadOf(parent), schema)
	}
	for _, child := range d.newChildren {
		step.SetOff("DELETE FROM "+sqltext.QuoteTable(child), schema) // as a cascade would
	}
	for _, t := range d.triggers {
		if !fires(st, t.event) {
			continue
		}
		for _, piece := range sqltext.Split(compound.ReplaceAllString(t.body, "$1")) {
			inner := sqltext.Parse(piece.Text, false)
			if why := live.WhyUnchecked(inner); !why.IsZero() {
				return reason.InTrigger.With(model.Args{Name: t.name, Parts: []model.Reason{why}})
			}
			step.SetOff(piece.Text, schema)
			if why := f.follow(step, inner, schema, append(path, t.name)); !why.IsZero() {
				return why
			}
		}
	}
	return model.Reason{}
}

var compound = regexp.MustCompile(`(?is)^\s*BEGIN\b(.*)\bEND\s*$`)

func fires(st *sqltext.Statement, event string) bool {
	switch event {
	case "INSERT":
		return st.Inserts()
	case "UPDATE":
		return st.Verb == "UPDATE" || st.Upsert
	case "DELETE":
		return st.Verb != "INSERT" && st.Verb != "UPDATE"
	}
	return true
}

// noteChanges keeps the definitions true for the later statements.
func (f *follower) noteChanges(st *sqltext.Statement, step *model.Planned) {
	f.inTransaction = f.inTransaction || st.Kind == sqltext.Begin || st.Autocommit == sqltext.Off
	if st.Kind != sqltext.DDL || len(st.Tables) == 0 {
		return
	}
	target := st.Tables[0].In(step.Schema)
	for i, name := range st.Makes {
		made := name.In(step.Schema)
		switch {
		case st.Verb != "CREATE": // the server still has its foreign keys under the old name
			old := st.OldName(i).In(step.Schema)
			renamed := *f.lookUp(old)
			renamed.newChildren = append(slices.Clip(renamed.newChildren), old)
			f.tables[f.key(made)] = &renamed
		case st.Object == "TABLE" && (!st.IfExists || !f.exists(made)):
			f.tables[f.key(made)] = &definition{}
		}
	}
	switch st.Object {
	case "TRIGGER":
		f.lookUp(target).unknownWrites = reason.GainsTrigger.With(model.Args{Count: int64(step.Line), Name: target})
	case "VIEW":
		f.lookUp(target).unknown = reason.ChangesView.With(model.Args{Count: int64(step.Line), Name: target})
	}
	for _, name := range st.References {
		parent := name.In(cmp.Or(st.Tables[0].Schema, step.Schema))
		f.lookUp(target).newParents = append(f.lookUp(target).newParents, parent)
		f.lookUp(parent).newChildren = append(f.lookUp(parent).newChildren, target)
	}
}

func (f *follower) exists(table string) bool {
	found, err := live.FindTable(f.ctx, f.conn, table)
	return err != nil || len(found) > 0
}

func (f *follower) key(table string) string {
	if foldsCase(f.conn) {
		return strings.ToLower(table)
	}
	return table
}

// lookUp asks only tables that do not queue behind a pending ALTER.
func (f *follower) lookUp(table string) *definition {
	if table = f.key(table); f.tables[table] != nil {
		return f.tables[table]
	}
	schema, name, _ := strings.Cut(table, ".")
	grant := func(privileges string) string {
		return f.conn.Grant(privileges + " ON " + sqltext.QuoteName(schema) + ".*")
	}
	d := &definition{unknown: reason.DefinitionHidden.With(model.Args{Table: table, Name: grant("SELECT, SHOW VIEW, TRIGGER")})}
	f.tables[table] = d
	isView := false
	err := f.conn.Each(f.ctx, "SELECT table_type AS type, engine FROM information_schema.tables WHERE table_schema = ? AND table_name = ?", func(row link.Row) {
		switch isView = row.Text("type") == "VIEW"; {
		case isView:
		case row.Text("engine") == "InnoDB" && row.Text("type") != "SEQUENCE":
			d.unknown = model.Reason{}
		default:
			d.unknown = reason.NotInnoDB.With(model.Args{Table: table})
		}
	}, schema, name)
	switch {
	case err != nil:
	case isView:
		err = f.conn.Each(f.ctx, selectView, func(row link.Row) {
			if d.view = row.Text("definition"); d.view != "" {
				d.unknown = model.Reason{}
			}
		}, schema, name)
	case !d.unknown.IsZero():
	case !f.grants.AllowOn(schema, name, "TRIGGER"):
		d.unknownWrites = reason.TriggersHidden.With(model.Args{Table: table, Name: grant("TRIGGER")})
	default:
		err = f.conn.Each(f.ctx, `SELECT trigger_name AS name, event_manipulation AS event, action_statement AS body
			FROM information_schema.triggers WHERE event_object_schema = ? AND event_object_table = ?`, func(row link.Row) {
			d.triggers = append(d.triggers, trigger{row.Text("name"), row.Text("event"), cmp.Or(row.Text("body"), "?")})
		}, schema, name)
	}
	if err != nil {
		d.unknown = reason.DefinitionFailed.With(model.Args{Table: table, Said: err.Error()})
	}
	return d
}

// markRoutineChanges is for a server that lists no metadata locks, on which nothing shows who is using a stored program.
func markRoutineChanges(plan []model.Planned) {
	for i, step := range plan {
		st := sqltext.Parse(step.Statement, false)
		if slices.Contains([]string{"FUNCTION", "PROCEDURE", "DATABASE"}, st.Object) && (st.Verb != "CREATE" || st.OrReplace) {
			plan[i].Unchecked = cmp.Or(step.Unchecked, reason.RoutineUsersNotListed)
		}
	}
}
