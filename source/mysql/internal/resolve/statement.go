package resolve

import (
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

type statementKey struct {
	sql, schema string
	cut         bool
}

// statement is a parsed statement in its session's schema.
type statement struct {
	*sqltext.Statement
	schema string
	// tables are spelled as the server stores them, the target first.
	tables []string
}

func (r *resolver) parse(key statementKey) *statement {
	if r.parsed[key] == nil {
		st := &statement{Statement: sqltext.Parse(key.sql, key.cut), schema: key.schema}
		st.tables = r.tablesOf(st, sqltext.Reads)
		r.parsed[key] = st
	}
	return r.parsed[key]
}

// running is the statement that the session is in, which is empty if it is in none.
func (r *resolver) running(s *session) *statement { return r.parse(s.statementKey()) }

func (s *session) statementKey() statementKey { return statementKey{string(s.Statement), s.DB, s.Cut} }

func (r *resolver) ran(e event) *statement {
	return r.parse(statementKey{e.SQL, e.Schema, e.Cut})
}

// tablesOf lists those that get at least so much use.
func (r *resolver) tablesOf(st *statement, least sqltext.Use) []string {
	names := st.TableNames(st.schema, least)
	for i, name := range names {
		names[i] = r.asStored(name)
	}
	return names
}

func (r *resolver) asStored(name string) string {
	if r.server.LowerCaseNames {
		return strings.ToLower(name)
	}
	return name
}

func (st *statement) names(table string) bool {
	return slices.ContainsFunc(st.tables, func(named string) bool { return sqltext.SameTable(named, table) })
}
