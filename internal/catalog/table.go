package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/sqltext"
)

// Table is a table's definition, or a view's.
type Table struct {
	// Name is written as schema.table.
	Name        string
	Columns     []sqltext.ColumnDefinition
	Indexes     []sqltext.Index
	ForeignKeys []sqltext.ForeignKey
	Checks      []string
	Triggers    []sqltext.Trigger
	// Options are by their names in upper case, such as ENGINE and CHARSET. Their values are in lower case.
	Options map[string]string
	// Partitioning is RANGE, LIST, HASH and so on, or "".
	Partitioning string
	// Given is set where a server or a dump has defined it, and Temporary where one connection has it to itself.
	Given, Temporary bool
	// Query is set for a view.
	Query string
}

// Column is nil where it has none of the name.
func (t *Table) Column(name string) *sqltext.ColumnDefinition {
	at := slices.IndexFunc(t.Columns, func(c sqltext.ColumnDefinition) bool { return strings.EqualFold(c.Name, name) })
	if at < 0 {
		return nil
	}
	return &t.Columns[at]
}

// Index is nil where it has none of the name.
func (t *Table) Index(name string) *sqltext.Index {
	at := slices.IndexFunc(t.Indexes, func(index sqltext.Index) bool { return strings.EqualFold(index.Name, name) })
	if at < 0 {
		return nil
	}
	return &t.Indexes[at]
}

// IsInnoDB takes a table that names no engine for one of the default.
func (t *Table) IsInnoDB() bool { return cmp.Or(t.Options["ENGINE"], "innodb") == "innodb" }

// Clone shares nothing that a change would alter.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Columns, clone.Indexes, clone.ForeignKeys = slices.Clone(t.Columns), slices.Clone(t.Indexes), slices.Clone(t.ForeignKeys)
	clone.Checks, clone.Triggers, clone.Options = slices.Clone(t.Checks), slices.Clone(t.Triggers), map[string]string{}
	maps.Copy(clone.Options, t.Options)
	return &clone
}

// Change alters the definition. One that has been made already changes nothing, since a log can be older than the schema.
func (t *Table) Change(c sqltext.Change) {
	switch c.Action {
	case sqltext.AddColumn, sqltext.ModifyColumn:
		t.setColumn(cmp.Or(c.Name, c.Column.Name), c.Column)
	case sqltext.RenameColumn:
		t.renameColumn(c.Name, c.To)
	case sqltext.DropColumn:
		t.dropColumn(c.Name)
	case sqltext.AddIndex:
		t.addIndex(c.Index)
	case sqltext.DropIndex, sqltext.DropForeignKey, sqltext.DropCheck, sqltext.DropConstraint:
		t.drop(c.Action, c.Name)
	case sqltext.RenameIndex, sqltext.ShowIndex, sqltext.HideIndex:
		if index := t.Index(c.Name); index != nil {
			index.Name, index.Hidden = cmp.Or(c.To, index.Name), c.Action == sqltext.HideIndex || index.Hidden && c.Action != sqltext.ShowIndex
		}
	case sqltext.AddForeignKey:
		t.addForeignKey(c.ForeignKey)
	case sqltext.AddCheck:
		t.Checks = append(t.Checks, c.Name)
	case sqltext.SetOption:
		t.setOption(c.Name, c.To)
	case sqltext.Convert:
		t.Options["CHARSET"], t.Options["COLLATE"] = c.Name, c.To
		for i := range t.Columns {
			t.Columns[i].Charset, t.Columns[i].Collation = "", ""
		}
	case sqltext.Partition:
		if c.Name == "BY" || c.Name == "REMOVE" {
			t.Partitioning = c.To
		}
	}
}

// setOption leaves the columns the character set that they have.
func (t *Table) setOption(name, value string) {
	if (name == "CHARSET" || name == "COLLATE") && t.Options[name] != "" && t.Options[name] != value {
		for i := range t.Columns {
			if c := &t.Columns[i]; c.Charset == "" && c.Collation == "" {
				c.Charset, c.Collation = t.Options["CHARSET"], t.Options["COLLATE"]
			}
		}
		delete(t.Options, "COLLATE")
	}
	t.Options[name] = value
}

func (t *Table) setColumn(name string, column sqltext.ColumnDefinition) {
	t.renameColumn(name, column.Name)
	named := func(name string) func(sqltext.ColumnDefinition) bool {
		return func(c sqltext.ColumnDefinition) bool { return strings.EqualFold(c.Name, name) }
	}
	at := slices.IndexFunc(t.Columns, named(column.Name))
	if t.Columns = slices.DeleteFunc(t.Columns, named(column.Name)); column.Moves {
		at = slices.IndexFunc(t.Columns, named(column.After)) + 1
	} else if at < 0 {
		at = len(t.Columns)
	}
	t.Columns = slices.Insert(t.Columns, at, column)
}

func (t *Table) renameColumn(from, to string) {
	renamed := func(columns []string) []string {
		columns = slices.Clone(columns)
		for i, column := range columns {
			if strings.EqualFold(column, from) {
				columns[i] = to
			}
		}
		return columns
	}
	if column := t.Column(from); column != nil {
		column.Name = to
	}
	for i := range t.Indexes {
		t.Indexes[i].Columns = renamed(t.Indexes[i].Columns)
	}
	for i := range t.ForeignKeys {
		t.ForeignKeys[i].Columns = renamed(t.ForeignKeys[i].Columns)
	}
}

func (t *Table) dropColumn(name string) {
	t.Columns = slices.DeleteFunc(t.Columns, func(c sqltext.ColumnDefinition) bool { return strings.EqualFold(c.Name, name) })
	for i, index := range t.Indexes {
		t.Indexes[i].Columns = slices.DeleteFunc(slices.Clone(index.Columns), func(column string) bool { return strings.EqualFold(column, name) })
	}
	t.Indexes = slices.DeleteFunc(t.Indexes, func(index sqltext.Index) bool { return len(index.Columns) == 0 })
}

// addIndex names one that has no name as the server does, after its first column.
func (t *Table) addIndex(index sqltext.Index) {
	if len(index.Columns) == 0 {
		return
	}
	if index.Name == "" {
		index.Name = cmp.Or(index.Columns[0], "functional_index")
		for n := 2; t.Index(index.Name) != nil && !slices.Equal(t.Index(index.Name).Columns, index.Columns); n++ {
			index.Name = index.Columns[0] + "_" + strconv.Itoa(n)
		}
	}
	t.drop(sqltext.DropIndex, index.Name)
	t.Indexes = append(t.Indexes, index)
	for _, name := range index.Columns {
		if column := t.Column(name); column != nil && index.Name == sqltext.Primary {
			column.NotNull = true
		}
	}
}

func (t *Table) addForeignKey(key sqltext.ForeignKey) {
	_, bare := split(t.Name)
	index := sqltext.Index{Name: key.Name, Columns: key.Columns}
	key.Name = cmp.Or(key.Name, bare+"_ibfk_"+strconv.Itoa(len(t.ForeignKeys)+1))
	t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(other sqltext.ForeignKey) bool {
		return other.Parent.Name == key.Parent.Name && slices.Equal(other.Columns, key.Columns)
	})
	t.ForeignKeys = append(t.ForeignKeys, key)
	// The server gives a foreign key an index, unless one begins with its columns.
	if t.forIndexing().Beginning(key.Columns) == nil {
		t.addIndex(index)
	}
}

func (t *Table) drop(action sqltext.Action, name string) {
	if action == sqltext.DropIndex || action == sqltext.DropConstraint {
		t.Indexes = slices.DeleteFunc(t.Indexes, func(index sqltext.Index) bool {
			return strings.EqualFold(index.Name, name) && (index.Unique || action == sqltext.DropIndex)
		})
	}
	if action == sqltext.DropForeignKey || action == sqltext.DropConstraint {
		t.ForeignKeys = slices.DeleteFunc(t.ForeignKeys, func(key sqltext.ForeignKey) bool { return strings.EqualFold(key.Name, name) })
	}
	if action == sqltext.DropCheck || action == sqltext.DropConstraint {
		t.Checks = slices.DeleteFunc(t.Checks, func(check string) bool { return strings.EqualFold(check, name) })
	}
}

func (t *Table) forIndexing() indexing.Table {
	table := indexing.Table{Name: t.Name, Types: map[string]string{}}
	for _, c := range t.Columns {
		kind := c.Type
		if c.Arguments != nil {
			kind += "(" + strings.Join(c.Arguments, ",") + ")"
		}
		table.Columns, table.Types[strings.ToLower(c.Name)] = append(table.Columns, c.Name), kind
	}
	for _, index := range t.Indexes {
		if index.Special == "" {
			enable := map[bool]string{true: "VISIBLE"}[index.Hidden]
			nullable := slices.ContainsFunc(index.Columns, func(name string) bool { return t.Column(name) == nil || !t.Column(name).NotNull })
			table.Indexes = append(table.Indexes, indexing.Index{
				Name: index.Name, Columns: index.Columns, Unique: index.Unique, Nullable: nullable, Enable: enable,
			})
		}
	}
	return table
}
