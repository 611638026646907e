package server

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"locktop/internal/alter"
	"locktop/internal/catalog"
	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql"
)

// Effects says what each statement of a plan would do to others while it runs. TiDB changes every table online, and has none.
func (s *Server) Effects(ctx context.Context, plan []model.Planned) (effects []*model.Effect, failure error) {
	if effects = make([]*model.Effect, len(plan)); len(plan) == 0 {
		return effects, nil
	}
	use, m := s.reader(ctx, &failure), &alter.Migration{}
	var identity link.Server
	use(func(ctx context.Context, conn *link.Conn) (err error) {
		if identity = conn.Server; conn.Flavor != model.TiDB {
			m.Server, err = mysql.AlterRules(ctx, conn)
		}
		return err
	})
	if failure != nil || identity.Flavor == model.TiDB {
		return effects, failure
	}
	m.Catalog = &catalog.Catalog{Load: func(schema, table string) []string {
		var children []string
		use(func(ctx context.Context, conn *link.Conn) (err error) {
			children, err = mysql.ChildrenOf(ctx, conn, schema, table)
			return err
		})
		return use.definitions(schema, append(children, table))
	}}
	m.WhyHidden = func(table string) model.Reason {
		schema, _, _ := strings.Cut(table, ".")
		return reason.DefinitionHidden.With(model.Args{Table: table, Name: identity.Grant("SELECT, TRIGGER ON " + sqltext.QuoteName(schema) + ".*")})
	}
	m.SizeOf = func(table string) (size *model.TableSize) {
		schema, name, _ := strings.Cut(table, ".")
		use(func(ctx context.Context, conn *link.Conn) (err error) {
			size, err = mysql.SizeOf(ctx, conn, schema, name)
			return err
		})
		return size
	}
	for i, step := range plan {
		effects[i] = m.Next(sqltext.Parse(step.Statement, false), step.Schema)
	}
	return effects, failure
}

// reader runs one piece of work on the connection.
type reader func(work func(context.Context, *link.Conn) error)

// reader passes over what the account may not see, and notes the first other failure.
func (s *Server) reader(ctx context.Context, failure *error) reader {
	return func(work func(context.Context, *link.Conn) error) {
		const errNoSchema, errNoTable = 1049, 1146
		err := s.link.Load().Use(ctx, link.Poll, work)
		if err != nil && !link.Denied(err) && link.Number(err) != errNoTable && link.Number(err) != errNoSchema {
			*failure = cmp.Or(*failure, fmt.Errorf("cannot read the tables' definitions: %w", err))
		}
	}
}

func (use reader) definitions(schema string, tables []string) (statements []string) {
	for _, table := range tables {
		if schema == "" {
			break
		}
		use(func(ctx context.Context, conn *link.Conn) error {
			own, err := mysql.DefinitionOf(ctx, conn, schema, table)
			statements = append(statements, own...)
			return err
		})
	}
	return statements
}
