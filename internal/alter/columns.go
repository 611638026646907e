package alter

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

type column = sqltext.ColumnDefinition

func isVirtual(c *column) bool { return c != nil && c.Expression != "" && !c.Stored }

func about(why model.Reason, name string) model.Reason { return why.With(model.Args{Column: name}) }

// newFormat is for a change of the rows' columns. With anywhere, it is more than a new one at the end.
func (j job) newFormat(anywhere bool) cost {
	isCompressed := j.before.Options["ROW_FORMAT"] == "compressed" || cmp.Or(j.before.Options["KEY_BLOCK_SIZE"], "0") != "0"
	switch {
	case isCompressed, special(j.before, "FULLTEXT") > 0, j.MySQL8 && (!j.AtLeast(8, 0, 12) || anywhere && !j.AtLeast(8, 0, 29)):
		return rebuild
	}
	return instantAlone
}

func (j job) addColumn(c column) cost {
	switch {
	case j.before.Column(c.Name) != nil && j.before.Column(c.Name) != j.after.Column(c.Name) && !j.drops(c.Name): // IF NOT EXISTS
		return instant
	case c.Stored:
		return copies(about(reason.FillsColumn, c.Name))
	case isVirtual(&c):
		return j.virtualColumn(c.Name)
	case c.AutoIncrement:
		return locks(about(reason.FillsColumn, c.Name)).and(rebuild)
	case c.ComputedDefault:
		return copies(about(reason.FillsColumn, c.Name))
	case c.Type == "json" && j.MariaDB: // which has a CHECK of its own
		return j.newFormat(false)
	}
	return j.newFormat(c.Moves && !strings.EqualFold(j.after.Columns[len(j.after.Columns)-1].Name, c.Name))
}

func (j job) drops(name string) bool {
	return j.any(func(c sqltext.Change) bool {
		return (c.Action == sqltext.DropColumn || c.Action == sqltext.ModifyColumn || c.Action == sqltext.RenameColumn) && strings.EqualFold(c.Name, name)
	})
}

func (j job) virtualColumn(name string) cost {
	if j.before.Partitioning != "" && !j.MySQL8 {
		return copies(about(reason.VirtualWithOthers, name))
	}
	return instant
}

// virtualColumns is what they add to the cost of the other changes. InnoDB cannot move one, or make one beside a rebuild.
func (j job) virtualColumns(others cost) cost {
	isOnVirtual := func(c sqltext.Change) bool {
		return c.Action == sqltext.AddColumn && isVirtual(&c.Column) || c.Action == sqltext.DropColumn && isVirtual(j.before.Column(c.Name))
	}
	isIndex := func(c sqltext.Change) bool {
		return c.Action == sqltext.AddIndex && c.Index.Name != sqltext.Primary || c.Action == sqltext.DropIndex && c.Name != sqltext.Primary
	}
	for _, added := range j.changes {
		for _, c := range j.after.Columns[position(j.after, added.Column.Name)+1:] {
			if isVirtual(&added.Column) && isVirtual(j.before.Column(c.Name)) {
				return copies(about(reason.MovesVirtual, c.Name))
			}
		}
	}
	if j.all(isOnVirtual) || others.instant && j.MySQL8 && !j.any(renames) {
		return instant
	}
	if at := slices.IndexFunc(j.changes, isOnVirtual); at >= 0 {
		name := cmp.Or(j.changes[at].Name, j.changes[at].Column.Name)
		onlyIndexes := j.all(func(c sqltext.Change) bool { return isOnVirtual(c) || isIndex(c) })
		switch {
		case !onlyIndexes || others.rebuild:
			return copies(about(reason.VirtualWithOthers, name))
		case j.changes[at].Action == sqltext.DropColumn || len(indexesOn(j.after, name)) > 0:
			return locks(about(reason.VirtualWithOthers, name))
		}
	}
	onlyDrops := j.before.Partitioning == "" && !j.any(func(c sqltext.Change) bool { return c.Column.Moves || c.Action == sqltext.ModifyColumn })
	for at, c := range j.before.Columns {
		if now := position(j.after, c.Name); isVirtual(&c) && now >= 0 && now != at && !j.any(isOnVirtual) && (!others.instant || !onlyDrops) {
			return copies(about(reason.MovesVirtual, c.Name))
		}
	}
	return instant
}

func renames(c sqltext.Change) bool {
	return c.Action == sqltext.RenameColumn || c.Action == sqltext.ModifyColumn && c.Name != c.Column.Name
}

func position(table *catalog.Table, name string) int {
	return slices.IndexFunc(table.Columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
}

// besideGenerated is for a change that MariaDB fears may alter a stored or an indexed generated column.
func (j job) besideGenerated(mayAlter bool) cost {
	for _, c := range j.before.Columns {
		if mayAlter && j.MariaDB && c.Expression != "" && (c.Stored || len(indexesOn(j.before, c.Name)) > 0) {
			return copies(about(reason.FillsColumn, c.Name))
		}
	}
	return instant
}

func indexesOn(table *catalog.Table, name string) []sqltext.Index {
	return slices.DeleteFunc(slices.Clone(table.Indexes), func(index sqltext.Index) bool { return !sqltext.ContainsFold(index.Columns, name) })
}

func (j job) dropColumn(name string) cost {
	old := j.before.Column(name)
	total := j.newFormat(true)
	switch {
	case old == nil:
		return instant
	case isVirtual(old):
		total = j.virtualColumn(name)
	}
	for _, index := range indexesOn(j.before, name) {
		total = total.and(j.dropIndex(index.Name))
	}
	return total
}

func (j job) renameColumn(name string) cost {
	isReferenced := slices.ContainsFunc(j.catalog.ForeignKeys(j.before.Name), func(key footprint.ForeignKey) bool {
		return strings.EqualFold(key.Parent, j.before.Name) && sqltext.ContainsFold(key.ParentColumns, name)
	})
	return j.onMariaDB(instant, cost{instant: j.AtLeast(8, 0, 28) && !isReferenced})
}

func (j job) modifyColumn(name string, c column) cost {
	old := j.before.Column(name)
	if old == nil {
		return cost{unknown: about(reason.NoSuchColumn, name)}
	}
	total := j.retype(*old, c)
	if name != c.Name {
		total = total.and(j.renameColumn(name))
	}
	wasKey := slices.ContainsFunc(indexesOn(j.after, c.Name), func(index sqltext.Index) bool { return index.Name == sqltext.Primary })
	switch notNull := c.NotNull || wasKey || c.AutoIncrement; {
	case notNull && !old.NotNull && (!j.Strict && !j.MariaDB || c.Type == "timestamp"):
		total = total.and(copies(reason.NotStrict))
	case !notNull && old.NotNull && j.MariaDB && j.before.Options["ROW_FORMAT"] == "redundant":
		total = total.and(instantAlone)
	case notNull != old.NotNull:
		total = total.and(rebuild).and(j.besideGenerated(notNull))
	}
	switch {
	case c.AutoIncrement != old.AutoIncrement && (c.AutoIncrement || !j.MariaDB):
		total = total.and(copies(about(reason.ChangesType, name)))
	case old.Expression != "" || c.Expression != "":
		total = total.and(cost{unknown: reason.ClauseNotKnown})
	}
	if c.Moves && position(j.before, name) != position(j.after, c.Name) {
		total = total.and(j.onMariaDB(j.newFormat(true), rebuild))
	}
	return total
}

// recodeAll is for CONVERT TO.
func (j job) recodeAll() cost {
	total := instant
	for _, old := range j.before.Columns {
		c := old
		c.Charset, c.Collation, c.Binary = "", "", false
		from, _ := j.charsetOf(old, j.before)
		// A TEXT grows, so that it holds as many characters as before.
		to, _ := j.charsetOf(c, j.after)
		if strings.HasSuffix(c.Type, "text") && j.Charsets[to].MostBytes > j.Charsets[from].MostBytes {
			c.Type = "longtext"
		}
		total = total.and(j.retype(old, c))
	}
	return total
}

func isText(c column) bool {
	return strings.HasSuffix(c.Type, "char") || strings.HasSuffix(c.Type, "text") || c.Type == "enum" || c.Type == "set"
}

// Canonical has one name for the character set or collation that has two.
func Canonical(name string) string {
	if name == "utf8" || strings.HasPrefix(name, "utf8_") {
		return "utf8mb3" + name[len("utf8"):]
	}
	return name
}

func (j job) charsetOf(c column, table *catalog.Table) (charset, collation string) {
	for _, level := range [][2]string{{c.Charset, c.Collation}, {table.Options["CHARSET"], table.Options["COLLATE"]}, {j.Charset, j.Collation}} {
		if charset, collation = Canonical(level[0]), Canonical(level[1]); collation != "" {
			charset, _, _ = strings.Cut(collation, "_")
		}
		if charset != "" {
			break
		}
	}
	if c.Binary {
		collation = charset + "_bin"
	}
	return charset, cmp.Or(collation, j.Charsets[charset].Collation)
}

func (j job) collationOf(c column, table *catalog.Table) string {
	_, collation := j.charsetOf(c, table)
	return collation
}

// arguments leaves out a display width, and fills in what a type has by default.
func arguments(c column) []string {
	defaults := map[string][]string{
		"decimal": {"10", "0"}, "char": {"1"}, "binary": {"1"}, "bit": {"1"}, "datetime": {"0"}, "timestamp": {"0"}, "time": {"0"},
	}[c.Type]
	if strings.HasSuffix(c.Type, "int") && c.Type != "point" || c.Type == "year" {
		return nil
	}
	return slices.Concat(c.Arguments, defaults[min(len(c.Arguments), len(defaults)):])
}

func (j job) retype(old, c column) cost {
	if j.MariaDB && c.Type == "json" {
		c.Type, c.Collation = "longtext", "utf8mb4_bin"
	}
	changed := copies(about(reason.ChangesType, old.Name))
	if old.Type != c.Type || old.Unsigned != c.Unsigned {
		return changed
	}
	total, oldWidth, width := instant, 1, 1
	if isText(c) {
		from, fromOrder := j.charsetOf(old, j.before)
		to, toOrder := j.charsetOf(c, j.after)
		if oldWidth, width = j.Charsets[from].MostBytes, j.Charsets[to].MostBytes; fromOrder != toOrder {
			total = j.recode(old, from == to || from == "utf8mb3" && to == "utf8mb4")
		}
	}
	was, now := arguments(old), arguments(c)
	switch {
	case (c.Type == "varchar" || c.Type == "varbinary") && len(was) == 1 && len(now) == 1:
		oldLength, _ := strconv.Atoi(was[0])
		length, _ := strconv.Atoi(now[0])
		return total.and(j.resize(old.Name, oldLength*oldWidth, length*width))
	case slices.Equal(was, now) && (c.Type != "char" || oldWidth == width || j.MariaDB):
		return total
	case (c.Type == "enum" || c.Type == "set") && len(now) > len(was) && slices.Equal(was, now[:len(was)]) && packed(c.Type, was) == packed(c.Type, now):
		return total
	}
	return changed
}

// packed is the bytes that an ENUM or a SET takes.
func packed(kind string, values []string) int {
	if kind == "enum" {
		return 1 + len(values)/256
	}
	return min((len(values)+7)/8, 5)
}

// recode is for a new collation. With sameBytes, each stored value is also one of the new character set.
func (j job) recode(old column, sameBytes bool) cost {
	indexes := indexesOn(j.before, old.Name)
	inKey := slices.ContainsFunc(indexes, func(index sqltext.Index) bool { return index.Name == clustered(j.before) || index.Special != "" })
	switch {
	case !sameBytes, !j.MariaDB && (!j.MySQL8 || len(indexes) > 0), inKey, j.MariaDB && (old.Type == "enum" || old.Type == "set"):
		return copies(about(reason.ChangesCharset, old.Name))
	case j.MariaDB && len(indexes) == 0:
		return instant
	}
	return inPlace
}

// resize goes by whether the length that is stored before each value still takes as many bytes.
func (j job) resize(name string, from, to int) cost {
	const oneByte, alwaysShort = 255, 127
	switch {
	case from == to:
		return instant
	case to < from:
		return copies(about(reason.ChangesType, name))
	case from <= oneByte && to > oneByte && (!j.MariaDB || from > alwaysShort && j.before.Options["ROW_FORMAT"] != "redundant"):
		return copies(about(reason.GrowsPast255, name))
	}
	total := j.onMariaDB(instant, inPlace)
	for _, index := range indexesOn(j.before, name) {
		switch { // 5.7 makes the column's indexes anew
		case j.MySQL8 || j.MariaDB:
		case index.Special != "":
			total = total.and(locks(reason.AddsSpecial.With(model.Args{Name: index.Special})))
		case index.Name == clustered(j.before):
			total = total.and(rebuild)
		}
	}
	return total
}
