package server

import (
	"context"
	"errors"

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
	use := s.reader(ctx, failure)
	return func(schema, _ string) []string {
		if loaded[schema] {
			return nil
		}
		loaded[schema] = true
		var tables []string
		use(func(ctx context.Context, conn *link.Conn) (err error) {
			tables, err = mysql.TablesOf(ctx, conn, schema)
			return err
		})
		return use.definitions(schema, tables)
	}
}
