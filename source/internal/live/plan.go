package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// planner looks up the tables of a migration, statement by statement.
type planner struct {
	ctx  context.Context
	conn *link.Conn
	// found has each name that has been looked up, and made those that an earlier statement creates.
	found map[string][]string
	made  []string
}

// Question looks up what Holders is asked about: some tables, or else a plan.
func Question(ctx context.Context, conn *link.Conn, names []string, plan []model.Planned) (asked model.Holders, err error) {
	if plan == nil {
		asked.Tables, err = findTables(ctx, conn, names)
	} else {
		asked.Plan, asked.Tables, err = resolvePlan(ctx, conn, plan)
	}
	return asked, err
}

// resolvePlan gives each statement its schema, and marks those whose locks cannot be known. It also lists their tables.
func resolvePlan(ctx context.Context, conn *link.Conn, plan []model.Planned) (resolved []model.Planned, tables []string, err error) {
	p := planner{ctx: ctx, conn: conn, found: map[string][]string{}}
	schema, err := p.defaultSchema(plan)
	if err != nil {
		return nil, nil, err
	}
	resolved = slices.Clone(plan)
	absent := map[int]string{}
	for i := range resolved {
		step := &resolved[i]
		st := sqltext.Parse(step.Statement, false)
		step.Schema = cmp.Or(step.Schema, schema)
		for _, name := range st.Makes {
			p.made = append(p.made, name.In(step.Schema))
		}
		for _, name := range st.TableNames(step.Schema, sqltext.Reads) {
			found, err := p.find(name)
			switch {
			case err != nil:
				return nil, nil, err
			case len(found) > 0 && !slices.Contains(tables, found[0]):
				tables = append(tables, found[0])
			case len(found) == 0 && !st.IfExists && !sqltext.ContainsFold(p.made, name):
				step.Unchecked = reason.NoSuchTable.With(model.Args{Name: name})
			case len(found) == 0 && st.IfExists:
				absent[i] = name
			}
		}
		step.Unchecked = cmp.Or(WhyUnchecked(st), step.Unchecked)
	}
	// IF EXISTS hides a mistyped schema.
	for i, name := range absent {
		schema, bare, _ := strings.Cut(name, ".")
		if slices.ContainsFunc(tables, func(table string) bool { return strings.HasPrefix(table, schema+".") }) {
			continue
		}
		if elsewhere, _ := p.findBare(bare); len(elsewhere) > 0 { // a failure has shown above
			resolved[i].Unchecked = reason.WrongSchema.With(model.Args{Name: schema, Other: elsewhere[0]})
		}
	}
	return resolved, tables, nil
}

// findBare looks in every schema but the server's own.
func (p *planner) findBare(name string) ([]string, error) {
	found, err := p.find(name)
	return slices.DeleteFunc(slices.Clone(found), func(table string) bool {
		schema, _, _ := strings.Cut(table, ".")
		return sqltext.ContainsFold([]string{"mysql", "sys", "information_schema", "performance_schema"}, schema)
	}), err
}

// checkedVerbs begin the statements, other than DDL, whose text tells all that they can wait for.
var checkedVerbs = strings.Fields("SELECT INSERT REPLACE UPDATE DELETE LOAD DO SET USE BEGIN START COMMIT ROLLBACK SAVEPOINT RELEASE LOCK UNLOCK DEALLOCATE")

// WhyUnchecked says why a statement's text does not tell all that it locks, or is "". What is not known to be safe is not.
func WhyUnchecked(st *sqltext.Statement) model.Reason {
	notUnderstood := reason.NotUnderstood
	switch {
	// A stored program's body is not run. A DROP TRIGGER does not name its table.
	case st.Object == "TRIGGER" && len(st.Tables) > 0, (st.Object == "FUNCTION" || st.Object == "PROCEDURE") && len(st.Routines) > 0:
		return model.Reason{}
	case !st.Understood:
		return notUnderstood
	case st.GetsLock:
		return reason.TakesNamedLock
	case st.SetsGlobal, st.Verb == "FLUSH", st.Kind == sqltext.BackupLock, st.Kind == sqltext.BackupStage:
		return reason.ActsOnServer
	case len(st.Routines) > 0 && st.Object != "VIEW" && st.Object != "TRIGGER" && st.Object != "EVENT":
		return reason.CallsFunction.With(model.Args{Name: st.Routines[0].Name})
	case st.Kind == sqltext.DDL && slices.Contains([]string{"TABLE", "INDEX", "VIEW", "SEQUENCE"}, st.Object) && len(st.Tables) > 0, st.Database != "":
		return model.Reason{}
	case st.Kind != sqltext.DDL && slices.Contains(checkedVerbs, st.Verb):
		return model.Reason{}
	}
	return notUnderstood
}

func (p *planner) find(name string) (found []string, err error) {
	found, known := p.found[name]
	if !known {
		if found, err = FindTable(p.ctx, p.conn, name); err != nil {
			return nil, fmt.Errorf("cannot look up %s: %w", name, err)
		}
		p.found[name] = found
	}
	return found, nil
}

// defaultSchema is the only one that has the first existing table which the migration names without a schema.
func (p *planner) defaultSchema(plan []model.Planned) (string, error) {
	for _, step := range plan {
		st := sqltext.Parse(step.Statement, false)
		names := st.References
		for _, table := range st.Tables {
			names = append(slices.Clip(names), table.Name)
		}
		for _, name := range names {
			if step.Schema != "" || name.Schema != "" || slices.Contains(st.Makes, name) {
				continue
			}
			switch found, err := p.findBare(name.Name); {
			case err != nil:
				return "", err
			case len(found) > 1:
				return "", fmt.Errorf("%s on line %d could be %s; name the schema with --database", name.Name, step.Line, strings.Join(found, " or "))
			case len(found) == 1:
				schema, _, _ := strings.Cut(found[0], ".")
				return schema, nil
			}
		}
	}
	return "", nil
}
