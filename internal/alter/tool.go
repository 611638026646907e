package alter

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/sqltext"
)

// This file decides whether pt-online-schema-change can stand in for an ALTER.
// It copies with INSERT IGNORE, so it cuts each value and drops each row that the ALTER would have refused.

func (m *Migration) toolCanDo(table *catalog.Table, d sqltext.Definition) bool {
	j := m.jobOf(table, d)
	return table.Index(sqltext.Primary) != nil && j.all(j.keepsData)
}

func (j job) keepsData(c sqltext.Change) bool {
	switch c.Action {
	case sqltext.AddColumn:
		return !c.Column.AutoIncrement
	case sqltext.DropColumn:
		return !j.isInUniqueKey(c.Name)
	case sqltext.ModifyColumn:
		old := j.before.Column(c.Name)
		return old != nil && !renames(c) && j.widens(*old, c.Column)
	case sqltext.Convert:
		return !slices.ContainsFunc(j.before.Columns, func(old column) bool {
			now := j.after.Column(old.Name)
			return now != nil && !j.widens(old, *now)
		})
	case sqltext.AddIndex:
		return !c.Index.Unique
	case sqltext.DropIndex:
		return c.Name != sqltext.Primary
	case sqltext.Partition:
		return c.Name == "REMOVE" || c.Name == "BY" && c.To != "RANGE" && c.To != "LIST"
	case sqltext.SetDefault, sqltext.SetOption, sqltext.Rebuild, sqltext.RenameIndex:
		return true
	}
	return false
}

func (j job) isInUniqueKey(name string) bool {
	return slices.ContainsFunc(indexesOn(j.before, name), func(index sqltext.Index) bool { return index.Unique })
}

// families have their types in the order of what they hold.
var families = [][]string{
	{"tinyint", "smallint", "mediumint", "int", "bigint"}, {"tinytext", "text", "mediumtext", "longtext"}, {"tinyblob", "blob", "mediumblob", "longblob"},
	{"varchar", "mediumtext", "longtext"},
}

// widens reports whether every value of the old column is one of the new, and stays apart from the others.
func (j job) widens(old, c column) bool {
	from, fromOrder := j.charsetOf(old, j.before)
	to, toOrder := j.charsetOf(c, j.after)
	recodes := isText(old) && (from != to && to != "utf8mb4" || fromOrder != toOrder && j.isInUniqueKey(old.Name))
	if recodes || c.NotNull && !old.NotNull || c.AutoIncrement && !old.AutoIncrement || c.Expression != old.Expression {
		return false
	}
	was, now := arguments(old), arguments(c)
	switch {
	case old.Type != c.Type:
		isLater := func(family []string) bool {
			return slices.Contains(family, old.Type) && slices.Index(family, c.Type) > slices.Index(family, old.Type)
		}
		return slices.ContainsFunc(families, isLater) && (old.Unsigned || !c.Unsigned)
	case old.Unsigned != c.Unsigned:
		return false
	case c.Type == "enum" || c.Type == "set":
		return !slices.ContainsFunc(was, func(value string) bool { return !slices.Contains(now, value) })
	case len(was) == 0 || len(now) == 0 || c.Type == "binary":
		return slices.Equal(was, now)
	}
	oldLength, _ := strconv.Atoi(was[0])
	length, _ := strconv.Atoi(now[0])
	return length >= oldLength && slices.Equal(was[1:], now[1:])
}

func (m *Migration) toolOptions(table *catalog.Table) (options []string) {
	isChild := func(key footprint.ForeignKey) bool { return strings.EqualFold(key.Parent, table.Name) }
	if slices.ContainsFunc(m.Catalog.ForeignKeys(table.Name), isChild) {
		options = append(options, "--alter-foreign-keys-method=auto")
	}
	if len(table.Triggers) > 0 {
		options = append(options, "--preserve-triggers")
	}
	return options
}
