package footprint

import (
	"slices"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Span is which part of an index a claim is for.
type Span int

// The spans.
const (
	// Rows are records that are reached from elsewhere, so their keys are not known.
	Rows Span = iota
	// Lookup is the record of each whole unique key. For one that is missing, it is the gap where it would be.
	Lookup
	// Range is the records that begin with the keys, or that lie within some bounds, and the gaps around them.
	Range
	// Scan is every record and gap.
	Scan
	// Entry is a changed row's old entry in a secondary index. No table of locks lists it until somebody waits for it.
	Entry
	// NewEntry waits for its gap to be free, and then holds the new record.
	NewEntry
	// Duplicate is the record that already has a new row's unique key, if there is one.
	Duplicate
)

// Claim is row locks that last until the transaction ends.
type Claim struct {
	// Visit is the place among the statement's Visits of the one that it is part of.
	Visit int
	Table string
	// Index is "" where the table's are not known. Clustered is set on the one that holds the rows.
	Index             string
	Clustered, Unique bool
	Span              Span
	Shared            bool
	// Gaps is set where gaps are locked too.
	Gaps bool
	// Columns are the index's first, which have the values of one of the Keys. A value that is not known has no type.
	Columns []string
	Keys    [][]sqltext.Value
	// Sorted is set when the keys are taken in the index's order, however the statement lists them, and Backward from its end.
	Sorted, Backward bool
	// Via and Maybe are those of its visit.
	Via   []Step
	Maybe bool
	// Certainty is a guess where the optimizer or the data decides.
	Certainty model.Certainty
}

// maxKeys bounds the keys of one claim. With more, it has none.
const maxKeys = 1000

// Claims lists the statement's row locks, in the order in which it takes them for each row.
func (f Footprint) Claims() (claims []Claim) {
	for at, v := range f.Visits() {
		c := claiming{Footprint: f, at: at, visit: v, table: f.Catalog.Table(v.Table)}
		c.claim()
		claims = append(claims, c.claims...)
	}
	return claims
}

type claiming struct {
	Footprint
	at     int
	visit  Visit
	table  indexing.Table
	claims []Claim
}

func (c *claiming) claim() {
	v := &c.visit
	isAnothers := func(column sqltext.Column) bool {
		return column.Name != "" && len(c.table.Types) > 0 && !c.table.Has(column.Name)
	}
	v.assigned = slices.DeleteFunc(slices.Clone(v.assigned), isAnothers)
	// An UPDATE of several tables only reads those in which it assigns nothing.
	if len(v.assigned) == 0 && v.Action == Update && v.Way() == Named {
		v.Action = Share
	}
	switch {
	case len(c.table.Types) == 0:
		c.add(indexing.Index{}, Rows, nil, false)
	case v.Action == Insert:
		c.insert()
	default:
		c.find()
		c.changeEntries()
	}
}

func (c *claiming) add(index indexing.Index, span Span, values []sqltext.Column, sure bool) *Claim {
	v := c.visit
	claim := Claim{Visit: c.at, Table: v.Table, Via: v.Via, Span: span, Shared: v.Action == Share, Maybe: v.Maybe}
	claim.Index, claim.Clustered, claim.Unique = index.Name, index.Name == c.table.Clustered().Name, index.Unique
	if claim.Certainty = model.Guess(model.Reason{}); sure && !v.Maybe && len(v.Via) == 0 {
		claim.Certainty = model.Sure
	}
	for _, column := range index.Columns {
		if valuesOf(values, column) == nil {
			break
		}
		claim.Columns = append(claim.Columns, column)
	}
	// The columns of new rows go together, and those of a WHERE in every combination.
	if claim.Sorted = v.Action != Insert && v.Way() != Parent; claim.Sorted {
		claim.Keys = combinations(values, claim.Columns)
	} else {
		claim.Keys = rowsOf(values, claim.Columns)
	}
	if claim.Keys == nil {
		claim.Columns = nil
	}
	c.claims = append(c.claims, claim)
	return &c.claims[len(c.claims)-1]
}

// find claims the way to the rows, and then the rows themselves.
func (c *claiming) find() {
	v, clustered := c.visit, c.table.Clustered()
	checks := v.Way() == Parent || v.Way() == Children || v.Way() == Cascaded
	index, span := c.path()
	if span == Rows {
		c.add(clustered, Rows, nil, false).Gaps = c.TakesGaps()
		return
	}
	alone := span == Lookup && v.picks != nil && !v.picks.Steered && len(c.table.Fixing(v.fixed)) == 1
	claim := c.add(index, span, v.fixed, alone || span == Scan && len(c.table.Indexes) <= 1 && c.TakesGaps())
	if len(claim.Keys) > 1 { // for which a small table is read whole
		claim.Certainty.Level = model.Guessed
	}
	// A foreign key's check keeps its gaps at every level.
	claim.Gaps = c.TakesGaps() || checks
	claim.Backward = v.picks != nil && len(index.Columns) > 0 && sqltext.ContainsFold(v.picks.Descending, index.Columns[0])
	if !claim.Clustered && (!checks || v.Way() == Cascaded) {
		c.add(clustered, Rows, nil, false)
	}
}

// path is the index that the optimizer most likely takes. Rows stands for one that is not known.
func (c *claiming) path() (indexing.Index, Span) {
	v := c.visit
	if v.Way() == Parent || v.Way() == Children || v.Way() == Cascaded {
		return c.pathOfForeignKey()
	}
	if unique := c.table.Fixing(v.fixed); len(unique) > 0 {
		return unique[0], Lookup
	}
	best, most := indexing.Index{}, 0
	for _, index := range c.table.Indexes {
		if fit := c.table.Fit(index, v.fixed, v.picks); fit > most {
			best, most = index, fit
		}
	}
	switch {
	case most > 0:
		return best, Range
	case v.picks == nil, !v.picks.Understood:
		return best, Rows
	case len(v.picks.Tests) > 0 && !indexing.Explain(v.picks, c.table).Certain:
		return best, Rows
	}
	return c.table.Clustered(), Scan
}

func (c *claiming) pathOfForeignKey() (indexing.Index, Span) {
	var columns []string
	for _, column := range c.visit.fixed {
		columns = append(columns, column.Name)
	}
	switch index := c.table.Beginning(columns); {
	case index == nil:
		return indexing.Index{}, Rows
	case index.Unique && len(index.Columns) == len(columns):
		return *index, Lookup
	default:
		return *index, Range
	}
}

// changeEntries claims the secondary indexes that an update or a delete has to change.
func (c *claiming) changeEntries() {
	v, clustered := c.visit, c.table.Clustered()
	movesRow := len(clustered.Columns) > 0 && v.changes(clustered.Columns)
	for _, index := range c.table.Indexes {
		changed := v.Action != Delete && (movesRow || v.changes(index.Columns))
		if index.Name != clustered.Name && (changed || v.deletes()) {
			c.add(index, Entry, nil, false)
		}
		if changed && index.Unique {
			c.duplicate(index, v.assigned, true)
		}
		if changed {
			c.add(index, NewEntry, v.assigned, false)
		}
	}
}

func (c *claiming) insert() {
	v, clustered := c.visit, c.table.Clustered()
	row := c.withColumnNames(v)
	overwrites := v.insert.Upsert || v.insert.Verb == "REPLACE"
	others := slices.DeleteFunc(slices.Clone(c.table.Indexes), func(index indexing.Index) bool { return index.Name == clustered.Name })
	for _, index := range append([]indexing.Index{clustered}, others...) {
		if index.Unique {
			c.duplicate(index, row, !overwrites)
		}
		if index.Unique && overwrites && index.Name != clustered.Name {
			c.add(clustered, Rows, nil, false)
		}
		c.add(index, NewEntry, row, false)
	}
	if overwrites {
		c.changeEntries()
	}
}

// duplicate has the gap too in a secondary index, at every level.
func (c *claiming) duplicate(index indexing.Index, values []sqltext.Column, shared bool) {
	claim := c.add(index, Duplicate, values, false)
	claim.Shared, claim.Gaps = shared, !claim.Clustered
}

// withColumnNames gives the values of an INSERT that lists no columns to the table's, in their order.
func (f Footprint) withColumnNames(v Visit) []sqltext.Column {
	if len(v.fixed) != 1 || v.fixed[0].Name != "" {
		return v.fixed
	}
	names := f.Catalog.Table(v.Table).Columns
	if len(names) == 0 || len(v.fixed[0].Values)%len(names) != 0 {
		return nil
	}
	columns := make([]sqltext.Column, len(names))
	for at, value := range v.fixed[0].Values {
		column := &columns[at%len(names)]
		column.Name, column.Values = names[at%len(names)], append(column.Values, value)
	}
	return columns
}

func valuesOf(columns []sqltext.Column, name string) []sqltext.Value {
	for _, column := range columns {
		if name != "" && strings.EqualFold(column.Name, name) {
			return column.Values
		}
	}
	return nil
}

func combinations(values []sqltext.Column, columns []string) (keys [][]sqltext.Value) {
	for at, column := range columns {
		if at == 0 {
			keys = [][]sqltext.Value{nil}
		}
		if len(keys)*len(valuesOf(values, column)) > maxKeys {
			return nil
		}
		var longer [][]sqltext.Value
		for _, key := range keys {
			for _, value := range valuesOf(values, column) {
				longer = append(longer, append(slices.Clip(key), value))
			}
		}
		keys = longer
	}
	return keys
}

func rowsOf(values []sqltext.Column, columns []string) (keys [][]sqltext.Value) {
	for at, column := range columns {
		own := valuesOf(values, column)
		if at == 0 && len(own) <= maxKeys {
			keys = make([][]sqltext.Value, len(own))
		}
		if len(own) != len(keys) {
			return nil
		}
		for row, value := range own {
			keys[row] = append(keys[row], value)
		}
	}
	return keys
}
