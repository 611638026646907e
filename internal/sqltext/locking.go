package sqltext

import (
	"slices"
	"strings"
)

// LockingCandidates lists the positions of the statements that could have
// locked a row of a table, the likeliest first. They are those that lock rows of
// it and name the key's values, in which case namesKey is set. Failing that they
// are those that lock rows of it, and then those that write to any table, whose
// foreign keys and triggers can lock others.
func LockingCandidates(statements []string, schema, table, key string) (candidates []int, namesKey bool) {
	var withKey, onTable, writing []int
	values := literals(key)
	for i, sql := range statements {
		if !LocksRows(sql) {
			continue
		}
		named := slices.ContainsFunc(Tables(sql, schema), func(t string) bool { return SameTable(t, table) })
		switch {
		case named && len(values) > 0 && slices.Contains(literals(sql), values[0]):
			withKey = append(withKey, i)
		case named:
			onTable = append(onTable, i)
		case IsWrite(sql):
			writing = append(writing, i)
		}
	}
	switch {
	case len(withKey) > 0:
		return withKey, true
	case len(onTable) > 0:
		return onTable, false
	}
	return writing, false
}

// literals lists the values that a statement compares or inserts. What a SET assigns picks no row.
func literals(sql string) (values []string) {
	tokens := code(sql)
	if where := find(tokens, "WHERE"); where >= 0 {
		tokens = tokens[where:]
	}
	for _, t := range tokens {
		if t.class == text || t.class == number {
			values = append(values, strings.Trim(t.text, `'"`))
		}
	}
	return values
}

// FilterAndOrder lists the columns of the index that serves a statement's
// sort: those that its WHERE clause fixes, and then those of its ORDER BY.
func FilterAndOrder(sql string) (columns []string) {
	tokens := code(sql)
	where, order := find(tokens, "WHERE"), find(tokens, "ORDER", "BY")
	for i := max(where, 0); i+1 < len(tokens) && !tokens[i].is("LIMIT"); i++ {
		t, next := tokens[i], tokens[i+1]
		fixed := where >= 0 && i < order && (next.is("=") || next.is("IS"))
		sorted := order >= 0 && i > order+1 && !next.is(".") && !t.is("ASC") && !t.is("DESC")
		if t.isName() && (fixed || sorted) && !slices.Contains(columns, t.text) {
			columns = append(columns, t.text)
		}
	}
	return columns
}
