package resolve

import (
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

type statementKey struct{ sql, schema string }

// statement is SQL text with what has been worked out from it.
type statement struct {
	statementKey
	kind sqltext.Kind
	// tables are spelled as the server stores them, the target first.
	tables []string
	shape  string
}

func (r *resolver) parse(sql, schema string) *statement {
	key := statementKey{sql, schema}
	if r.parsed[key] == nil {
		r.parsed[key] = &statement{statementKey: key, kind: sqltext.KindOf(sql), tables: r.tablesOf(sql, schema)}
	}
	return r.parsed[key]
}

// running is the statement that the session is in, which is empty if it is in none.
func (r *resolver) running(s *session) *statement { return r.parse(s.Statement, s.DB) }

func (r *resolver) tablesOf(sql, schema string) []string {
	return r.asStored(sqltext.Tables(sql, schema))
}

func (r *resolver) asStored(names []string) []string {
	if r.server.LowerCaseNames {
		for i, name := range names {
			names[i] = strings.ToLower(name)
		}
	}
	return names
}

func (st *statement) names(table string) bool {
	return slices.ContainsFunc(st.tables, func(named string) bool { return sqltext.SameTable(named, table) })
}

func (st *statement) shapeOf() string {
	if st.shape == "" {
		st.shape = sqltext.Shape(st.sql)
	}
	return st.shape
}
