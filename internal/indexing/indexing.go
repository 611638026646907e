// Package indexing says why a table's indexes do not serve a statement, and what would.
package indexing

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/sqltext"
)

// Table is what the catalog has of one. It has no columns where the account may not see it.
type Table struct {
	// Name is written as schema.table.
	Name string
	// Types are by the column's name in lower case, and read like "varchar(20)".
	Types map[string]string
	// Columns are the names in their order, where that is known.
	Columns []string
	Indexes []Index
	// Descends is set where the server can sort a column of an index from the top.
	Descends bool
}

// ManyRows is the least that a scan must read for the counts of rows to show it.
const ManyRows = 100

// Index has "" for a part that is an expression.
type Index struct {
	Name    string
	Columns []string
	Unique  bool
	// Nullable is set where one of its columns is known to allow NULL.
	Nullable bool
	// Enable is the clause by which ALTER INDEX lets the optimizer use it again, or "" if it may.
	Enable string
}

// Obstacle is a reason for a scan. The values are those of recordings.
type Obstacle = string

// The obstacles.
const (
	NoIndex Obstacle = "no-index"
	// Sort means that no index has the rows in the order in which a LIMIT wants them.
	Sort Obstacle = "sort"
	// Percent and Underscore are the wildcard with which a LIKE's pattern begins.
	Percent    Obstacle = "percent"
	Underscore Obstacle = "underscore"
	// Conversion is a text column that is compared with a number.
	Conversion Obstacle = "conversion"
	Function   Obstacle = "function"
	Disabled   Obstacle = "disabled"
	// Partial is an index that has only some of the columns, and Unused one that would do.
	Partial Obstacle = "partial"
	Unused  Obstacle = "unused"
	// Hidden means that the table's indexes could not be read.
	Hidden Obstacle = "hidden"
)

// Verdict is zero where there is nothing to say.
type Verdict struct {
	Obstacle      Obstacle
	Column, Index string
	// Certain is set when no plan avoids a scan. Otherwise it explains one that the counts of rows show.
	Certain bool
	// Columns are those of the index that would serve, and Mend is the DDL that provides it.
	Columns []string
	Mend    string
}

// CanExplain reports whether the statement picks the rows of one table, in a way that is all known.
func CanExplain(st *sqltext.Statement) bool {
	picks := len(st.Tests) > 0 || st.Limited && st.OrderBy != nil
	return picks && st.Understood && len(st.Tables) == 1 && st.Kind.LocksRows() && !st.Inserts()
}

// Explain judges a statement that CanExplain.
func Explain(st *sqltext.Statement, t Table) Verdict {
	if len(t.Types) == 0 {
		return explainUnseen(st)
	}
	// A name that is no column is a stored program's variable.
	tests := slices.DeleteFunc(slices.Clone(st.Tests), func(test sqltext.Test) bool { return t.typeOf(test.Column) == "" })
	var defeated Verdict
	var serving *Index
	for _, test := range tests {
		for i, index := range t.Indexes {
			if !strings.EqualFold(index.Columns[0], test.Column) {
				continue
			}
			if obstacle := t.obstacleTo(index, test); obstacle == "" {
				serving = &t.Indexes[i]
			} else if defeated.Obstacle == "" {
				defeated = t.defeat(obstacle, index, test)
			}
		}
	}
	wanted, ordered := t.wanted(st)
	at := slices.IndexFunc(t.Indexes, func(index Index) bool { return index.Enable == "" && t.serves(index, st, wanted) })
	hasExpressions := slices.ContainsFunc(t.Indexes, func(index Index) bool { return index.Columns[0] == "" })
	v := Verdict{Columns: wanted, Mend: t.create(wanted, mixedOrder(st)), Certain: serving == nil && len(tests) > 0 && !hasExpressions}
	converted := slices.IndexFunc(tests, func(test sqltext.Test) bool {
		return t.obstacleTo(Index{}, test) == Conversion && sqltext.ContainsFold(wanted, test.Column)
	})
	switch {
	case serving == nil && defeated.Obstacle != "":
		defeated.Certain = v.Certain
		return defeated
	case converted >= 0 && at < 0:
		v.Obstacle, v.Column = Conversion, tests[converted].Column
	case converted >= 0 && sqltext.ContainsFold(t.Indexes[at].Columns, tests[converted].Column):
		return Verdict{Obstacle: Conversion, Column: tests[converted].Column, Index: t.Indexes[at].Name}
	case len(wanted) == 0 && serving == nil:
		return t.explainUnindexable(tests, v.Certain)
	case len(wanted) == 0:
		return Verdict{Obstacle: Unused, Index: serving.Name}
	case at >= 0:
		return Verdict{Obstacle: Unused, Index: t.Indexes[at].Name}
	case v.Certain:
		if v.Obstacle = NoIndex; len(tests) == 1 {
			v.Column = tests[0].Column
		}
	case ordered:
		v.Obstacle = Sort
	case serving != nil:
		v.Obstacle, v.Index = Partial, serving.Name
	default:
		return Verdict{}
	}
	return v
}

var obstacleOfForm = map[sqltext.Form]Obstacle{sqltext.Percent: Percent, sqltext.Underscore: Underscore, sqltext.Wrapped: Function}

// explainUnseen goes by the statement alone.
func explainUnseen(st *sqltext.Statement) Verdict {
	if len(st.Tests) == 1 && obstacleOfForm[st.Tests[0].Form] != "" {
		test := st.Tests[0]
		return Verdict{Obstacle: obstacleOfForm[test.Form], Column: test.Column, Certain: test.Form != sqltext.Wrapped}
	}
	wanted, _ := Table{}.wanted(st)
	return Verdict{Obstacle: Hidden, Columns: wanted}
}

// explainUnindexable is for a WHERE that a new index would not serve either.
func (t Table) explainUnindexable(tests []sqltext.Test, certain bool) Verdict {
	for _, test := range tests {
		if obstacle := t.obstacleTo(Index{}, test); obstacle != "" {
			return Verdict{Obstacle: obstacle, Column: test.Column, Certain: certain, Mend: t.create([]string{test.Column}, nil)}
		}
	}
	if !certain {
		return Verdict{}
	}
	return Verdict{Obstacle: NoIndex, Certain: true}
}

func (t Table) typeOf(column string) string { return t.Types[strings.ToLower(column)] }

func (t Table) obstacleTo(index Index, test sqltext.Test) Obstacle {
	kind := t.typeOf(test.Column)
	switch {
	case obstacleOfForm[test.Form] != "":
		return obstacleOfForm[test.Form]
	case test.WithNumber && (strings.Contains(kind, "char(") || strings.HasSuffix(kind, "text")):
		return Conversion
	case index.Enable != "":
		return Disabled
	}
	return ""
}

func (t Table) defeat(obstacle Obstacle, index Index, test sqltext.Test) Verdict {
	v := Verdict{Obstacle: obstacle, Column: test.Column, Index: index.Name}
	if obstacle == Disabled {
		v.Mend = "ALTER TABLE " + sqltext.QuoteTable(t.Name) + " ALTER INDEX " + sqltext.QuoteName(index.Name) + " " + index.Enable + ";"
	}
	return v
}

// wanted has the columns that are fixed, and then those of a LIMIT's order or else one range.
func (t Table) wanted(st *sqltext.Statement) (columns []string, ordered bool) {
	add := func(more []string) {
		for _, column := range more {
			exists := t.Types == nil || t.typeOf(column) != ""
			if exists && !sqltext.ContainsFold(columns, column) {
				columns = append(columns, column)
			}
		}
	}
	if !t.walksInOrder(st) {
		add(st.Tested(sqltext.Equality))
	}
	fixed := len(columns)
	if st.Limited {
		add(st.OrderBy)
	}
	if ranges := st.Tested(sqltext.Range); len(columns) == fixed && len(ranges) > 0 {
		add(ranges[:1])
		return columns, false
	}
	return columns, len(columns) > fixed
}

// walksInOrder is true of a write that an index gives its LIMIT's order, and that fixes columns only by IS NULL.
// With an index that begins with those, the server sorts such a write's rows, and so locks them all.
func (t Table) walksInOrder(st *sqltext.Statement) bool {
	byValue := func(test sqltext.Test) bool { return test.Form == sqltext.Equality && !test.WithNull }
	givesOrder := func(index Index) bool {
		return len(index.Columns) >= len(st.OrderBy) && slices.EqualFunc(index.Columns[:len(st.OrderBy)], st.OrderBy, strings.EqualFold)
	}
	return st.Kind == sqltext.Write && st.Limited && st.OrderBy != nil && !slices.ContainsFunc(st.Tests, byValue) && slices.ContainsFunc(t.Indexes, givesOrder)
}

// serves reports whether an index does all that one on the wanted columns would.
func (t Table) serves(index Index, st *sqltext.Statement, wanted []string) bool {
	fixed, columns := st.Tested(sqltext.Equality), index.Columns
	isFixed := func(column string) bool { return sqltext.ContainsFold(fixed, column) }
	if index.Unique && !slices.ContainsFunc(columns, func(column string) bool { return !isFixed(column) }) {
		return true
	}
	// Every index ends with the primary key.
	if at := slices.IndexFunc(t.Indexes, func(other Index) bool { return other.Name == "PRIMARY" }); at >= 0 {
		columns = slices.Concat(columns, t.Indexes[at].Columns)
	}
	for i, column := range wanted {
		inPlace := i < len(columns) && (strings.EqualFold(columns[i], column) || isFixed(column) && isFixed(columns[i]))
		if !inPlace {
			return false
		}
	}
	return true
}

// mixedOrder lists the columns that a LIMIT sorts from the top, where it sorts others from the bottom. An index is read in either direction, but in only one.
func mixedOrder(st *sqltext.Statement) []string {
	if !st.Limited || len(st.Descending) == len(st.OrderBy) {
		return nil
	}
	return st.Descending
}

// create writes the statement for a new index. It is "" where no plain index will do.
func (t Table) create(columns, descending []string) string {
	const longestName, longestKey, bytesPerCharacter = 64, 3000, 4
	total := 0
	for _, column := range columns {
		total += bytesPerCharacter * characters(t.typeOf(column))
	}
	var parts []string
	for _, column := range columns {
		kind, part := t.typeOf(column), sqltext.QuoteName(column)
		prefix := min(100, longestKey/bytesPerCharacter/len(columns))
		switch {
		case kind == "json", descending != nil && !t.Descends:
			return ""
		case kind == "tinytext":
			part += "(50)"
		case total > longestKey && characters(kind) > prefix:
			part += "(" + strconv.Itoa(prefix) + ")"
		}
		if sqltext.ContainsFold(descending, column) {
			part += " DESC"
		}
		parts = append(parts, part)
	}
	name := "by_" + strings.Join(columns, "_")
	for slices.ContainsFunc(t.Indexes, func(index Index) bool { return strings.EqualFold(index.Name, name) }) {
		name += "_2"
	}
	letters := []rune(name)
	name = string(letters[:min(len(letters), longestName)])
	return "CREATE INDEX " + sqltext.QuoteName(name) + " ON " + sqltext.QuoteTable(t.Name) + " (" + strings.Join(parts, ", ") + ");"
}

// characters is the most that a column of text or bytes holds, and 0 for any other.
func characters(kind string) int {
	name, size, _ := strings.Cut(strings.TrimSuffix(kind, ")"), "(")
	if strings.HasSuffix(name, "text") || strings.HasSuffix(name, "blob") {
		return 1 << 16
	}
	if !strings.HasSuffix(name, "char") && !strings.HasSuffix(name, "binary") {
		return 0
	}
	length, _ := strconv.Atoi(size)
	return length
}

// ScanRatio is how many times as many rows a scan reads as it uses. An indexed UPDATE locks two or three records a row.
const ScanRatio = 10

// IsScan reports whether far more rows were read than used.
func IsScan(read, used int64) bool { return read >= ManyRows && read > ScanRatio*used }
