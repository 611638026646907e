package indexing

import (
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// This file says which indexes can lead to a statement's rows.

// Has reports whether the table has a column.
func (t Table) Has(column string) bool { return t.typeOf(column) != "" }

// Clustered is the index that holds the rows: the primary key, or else the first unique key, or else InnoDB's own.
func (t Table) Clustered() Index {
	at := slices.IndexFunc(t.Indexes, func(index Index) bool { return index.Name == sqltext.Primary })
	if at < 0 {
		at = slices.IndexFunc(t.Indexes, func(index Index) bool { return index.Unique && !index.Nullable })
	}
	if at < 0 {
		return Index{Name: "GEN_CLUST_INDEX"}
	}
	return t.Indexes[at]
}

// Beginning is an index whose first columns are these, the clustered one before any other. It may be nil.
func (t Table) Beginning(columns []string) *Index {
	for _, index := range append([]Index{t.Clustered()}, t.Indexes...) {
		if len(columns) > 0 && len(index.Columns) >= len(columns) && slices.EqualFunc(index.Columns[:len(columns)], columns, strings.EqualFold) {
			return &index
		}
	}
	return nil
}

// fixedParts counts an index's first columns that have values which it can look up.
func (t Table) fixedParts(index Index, fixed []sqltext.Column) (parts int, hasNull bool) {
	for _, name := range index.Columns {
		at := slices.IndexFunc(fixed, func(c sqltext.Column) bool { return strings.EqualFold(c.Name, name) })
		if at < 0 || t.obstacleTo(index, sqltext.Test{Column: name, WithNumber: fixed[at].Values[0].Type == sqltext.Number}) != "" {
			break
		}
		parts, hasNull = parts+1, hasNull || slices.Contains(fixed[at].Values, sqltext.Value{Type: sqltext.Null})
	}
	return parts, hasNull
}

// Fixing lists the unique indexes of which every column is fixed, the clustered one first.
func (t Table) Fixing(fixed []sqltext.Column) (indexes []Index) {
	for _, index := range t.Indexes {
		switch parts, hasNull := t.fixedParts(index, fixed); {
		case !index.Unique || parts < len(index.Columns) || hasNull:
		case index.Name == t.Clustered().Name:
			indexes = slices.Insert(indexes, 0, index)
		default:
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Fit is how far an index narrows a statement's search, or 0. A fixed column counts for more than a range or an order does.
func (t Table) Fit(index Index, fixed []sqltext.Column, st *sqltext.Statement) int {
	parts, _ := t.fixedParts(index, fixed)
	if st == nil || parts == len(index.Columns) || index.Enable != "" {
		return 2 * parts
	}
	next := index.Columns[parts]
	narrows := slices.ContainsFunc(st.Tests, func(test sqltext.Test) bool {
		return strings.EqualFold(test.Column, next) && (test.Form == sqltext.Range || test.Form == sqltext.Equality) && t.obstacleTo(index, test) == ""
	})
	if narrows || st.Limited && len(st.OrderBy) > 0 && strings.EqualFold(st.OrderBy[0], next) {
		return 2*parts + 1
	}
	return 2 * parts
}
