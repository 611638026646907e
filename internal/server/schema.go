package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"locktop/internal/footprint"
	"locktop/internal/link"
	"locktop/model"
	"locktop/source/mysql"
)

// Defaults are the server's isolation level, and the rules by which it locks.
func (s *Server) Defaults(ctx context.Context) (isolation string, dialect footprint.Dialect, err error) {
	err = s.link.Load().Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		if conn.Flavor == model.TiDB {
			return errors.New("audit knows how InnoDB locks, and not how TiDB does; run the tests on MySQL")
		}
		dialect = mysql.DialectOf(conn)
		isolation, err = mysql.DefaultIsolation(ctx, conn)
		return err
	})
	return isolation, dialect, err
}

// SchemaLoader reads a whole schema when one of its tables is first asked for, since any other may have a foreign key to that one.
// It leaves out what the account may not see, and notes any other failure.
func (s *Server) SchemaLoader(ctx context.Context, failure *error) func(schema, table string) []string {
	loaded := map[string]bool{"": true}
	use := func(work func(context.Context, *link.Conn) error) {
		const errNoTable = 1146
		if err := s.link.Load().Use(ctx, link.Poll, work); err != nil && !link.Denied(err) && link.Number(err) != errNoTable {
			*failure = cmp.Or(*failure, fmt.Errorf("cannot read the tables' definitions: %w", err))
		}
	}
	return func(schema, _ string) (statements []string) {
		if loaded[schema] {
			return nil
		}
		loaded[schema] = true
		var tables []string
		use(func(ctx context.Context, conn *link.Conn) (err error) {
			tables, err = mysql.TablesOf(ctx, conn, schema)
			return err
		})
		for _, table := range tables {
			use(func(ctx context.Context, conn *link.Conn) error {
				own, err := mysql.DefinitionOf(ctx, conn, schema, table)
				statements = append(statements, own...)
				return err
			})
		}
		return statements
	}
}
