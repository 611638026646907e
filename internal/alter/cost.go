package alter

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/catalog"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// cost is the least that a server needs for some changes.
type cost struct {
	// rebuild is what they need in place, which is how they are made beside any that is not instant.
	instant, rebuild bool
	// lock is set where they block writes even in place. The why is that of a lock or a copy.
	lock, copy  bool
	why         model.Reason
	unknown     model.Reason
	renamesOnly bool
}

var (
	instant = cost{instant: true}
	inPlace = cost{}
	rebuild = cost{rebuild: true}
	// instantAlone changes the rows' format, and so rebuilds the table unless all of the statement is instant.
	instantAlone = cost{instant: true, rebuild: true}
)

func copies(why model.Reason) cost { return cost{copy: true, why: why} }

func locks(why model.Reason) cost { return cost{lock: true, why: why} }

func (c cost) and(other cost) cost {
	why := cmp.Or(c.why, other.why)
	if other.copy && !c.copy {
		why = other.why
	}
	return cost{
		instant: c.instant && other.instant, rebuild: c.rebuild || other.rebuild, lock: c.lock || other.lock, copy: c.copy || other.copy,
		why: why, unknown: cmp.Or(c.unknown, other.unknown),
	}
}

func (c cost) blocks() bool { return c.lock || c.copy }

func (c cost) rebuilds() bool { return c.copy || c.rebuild && !c.instant }

func (c cost) algorithm() model.Algorithm {
	switch {
	case c.copy:
		return model.Copy
	case c.instant:
		return model.Instant
	}
	return model.InPlace
}

// job is one ALTER, with its table before and after.
type job struct {
	*Server
	before, after *catalog.Table
	changes       []sqltext.Change
	catalog       *catalog.Catalog
}

func (m *Migration) jobOf(table *catalog.Table, d sqltext.Definition) job {
	j := job{Server: &m.Server, before: table, after: table.Clone(), changes: d.Changes, catalog: m.Catalog}
	for _, c := range j.changes {
		j.after.Change(c)
	}
	return j
}

func (m *Migration) costOf(table *catalog.Table, d sqltext.Definition) cost {
	j, total := m.jobOf(table, d), instant
	for _, c := range j.changes {
		total = total.and(j.change(c))
	}
	if j.all(func(c sqltext.Change) bool { return c.Action == sqltext.RenameTable }) {
		return cost{instant: j.MySQL8 || j.MariaDB, renamesOnly: true}
	}
	if !table.IsInnoDB() {
		total = j.onOtherEngine(total)
	}
	if !j.MariaDB && (!j.MySQL8 || d.Algorithm == "INPLACE") {
		total.instant = false
	}
	total = total.and(j.virtualColumns(total)).and(j.optionsBeside()).and(j.clustering())
	if total.rebuilds() {
		total = total.and(j.rebuilding())
	}
	return total
}

// costOnAnyTable is for a table whose definition is hidden. It finds only the changes that always block.
func (m *Migration) costOnAnyTable(changes []sqltext.Change, hidden model.Reason) cost {
	total, j := cost{unknown: hidden}, job{Server: &m.Server, before: &catalog.Table{}, after: &catalog.Table{}}
	for _, c := range changes {
		if c.Action == sqltext.AddForeignKey || c.Action == sqltext.AddCheck || c.Index.Special != "" || c.Action == sqltext.AddColumn && c.Column.Stored {
			total = total.and(j.change(c))
		}
	}
	return total
}

func (j job) any(is func(sqltext.Change) bool) bool { return slices.ContainsFunc(j.changes, is) }

func (j job) all(is func(sqltext.Change) bool) bool {
	return !j.any(func(c sqltext.Change) bool { return !is(c) })
}

// onMariaDB picks by the family.
func (j job) onMariaDB(there, onMySQL cost) cost {
	if j.MariaDB {
		return there
	}
	return onMySQL
}

// onOtherEngine copies the table for all that is more than a change of names, defaults or comments.
func (j job) onOtherEngine(onInnoDB cost) cost {
	isLight := func(c sqltext.Change) bool {
		if c.Action == sqltext.ModifyColumn {
			old := j.before.Column(c.Name)
			sameText := old != nil && j.collationOf(*old, j.before) == j.collationOf(c.Column, j.after)
			return sameText && !c.Column.Moves && slices.Equal(arguments(*old), arguments(c.Column))
		}
		isNote := c.Action == sqltext.SetOption && (c.Name == "COMMENT" || strings.HasPrefix(c.Name, "STATS_"))
		return isNote || c.Action == sqltext.SetDefault || c.Action == sqltext.RenameColumn
	}
	why := reason.OtherEngine.With(model.Args{Name: j.before.Options["ENGINE"]})
	switch {
	case !j.all(isLight) || onInnoDB.rebuild || onInnoDB.blocks() || j.before.Partitioning != "":
		return copies(why)
	case !j.MySQL8 && !j.MariaDB:
		return locks(why)
	}
	return cost{instant: true, unknown: onInnoDB.unknown}
}

// optionsBeside is MySQL's rebuild for a table option that comes with a change of an index or of a column's storage.
func (j job) optionsBeside() cost {
	isOption := func(c sqltext.Change) bool { return c.Action == sqltext.SetOption || c.Action == sqltext.Convert }
	isHeavier := func(c sqltext.Change) bool {
		recodes := c.Action == sqltext.Convert && !j.recodeAll().instant
		return recodes || !isOption(c) && (!j.change(c).instant || renames(c))
	}
	if !j.MariaDB && j.before.IsInnoDB() && j.any(isOption) && j.any(isHeavier) {
		return rebuild
	}
	return instant
}

// clustering is for a table whose rows are no longer held by the same index, as when a unique column may now be NULL.
func (j job) clustering() cost {
	switch was, now := clustered(j.before), clustered(j.after); {
	case was == now, j.any(func(c sqltext.Change) bool { return c.Action == sqltext.RenameIndex && c.Name == was }):
		return instant
	case was == "", now == sqltext.Primary, now != "" && j.MariaDB && j.before.Partitioning == "":
		return rebuild
	}
	return copies(reason.DropsPrimaryKey)
}

func (j job) change(c sqltext.Change) cost {
	switch c.Action {
	case sqltext.AddColumn:
		return j.addColumn(c.Column)
	case sqltext.DropColumn:
		return j.dropColumn(c.Name)
	case sqltext.ModifyColumn:
		return j.modifyColumn(c.Name, c.Column)
	case sqltext.RenameColumn:
		return j.renameColumn(c.Name)
	case sqltext.SetDefault, sqltext.RenameTable, sqltext.DropCheck:
		return instant
	case sqltext.AddIndex:
		return j.addIndex(c.Index)
	case sqltext.DropIndex:
		return j.dropIndex(c.Name)
	case sqltext.RenameIndex, sqltext.ShowIndex, sqltext.HideIndex, sqltext.DropForeignKey:
		return j.onMariaDB(instant, inPlace)
	case sqltext.DropConstraint:
		if j.before.Index(c.Name) != nil && j.after.Index(c.Name) == nil {
			return j.dropIndex(c.Name)
		}
		return j.onMariaDB(instant, cost{instant: sqltext.ContainsFold(j.before.Checks, c.Name)})
	case sqltext.AddForeignKey:
		if j.ChecksKeys {
			return copies(reason.ChecksNewKey)
		}
		return j.onMariaDB(cost{instant: len(j.after.Indexes) == len(j.before.Indexes)}, inPlace)
	case sqltext.AddCheck:
		ofNewColumn := j.any(func(other sqltext.Change) bool { return other.Action == sqltext.AddColumn && other.Text == c.Text })
		if j.MySQL8 || j.MariaDB && !ofNewColumn {
			return copies(reason.ChecksEveryRow)
		}
		return instant
	case sqltext.SetOption:
		return j.setOption(c.Name, c.To)
	case sqltext.Convert:
		return j.recodeAll().and(j.onMariaDB(instant, inPlace))
	case sqltext.Rebuild:
		return rebuild
	case sqltext.Reorder:
		return copies(reason.MovesRows)
	case sqltext.Partition:
		return j.partition(c.Name)
	}
	return cost{unknown: reason.ClauseNotKnown}
}

func special(table *catalog.Table, kind string) (n int) {
	for _, index := range table.Indexes {
		if index.Special == kind {
			n++
		}
	}
	return n
}

// rebuilding is what the table's own indexes add to any rebuild.
func (j job) rebuilding() cost {
	switch fulltext := special(j.after, "FULLTEXT"); {
	case special(j.before, "FULLTEXT") > 0 && fulltext > 0 && (!j.MariaDB || fulltext > 1):
		return copies(reason.RebuildsSpecial.With(model.Args{Name: "FULLTEXT"}))
	case fulltext > 0:
		return locks(reason.RebuildsSpecial.With(model.Args{Name: "FULLTEXT"}))
	case special(j.after, "SPATIAL") > 0:
		return locks(reason.RebuildsSpecial.With(model.Args{Name: "SPATIAL"}))
	}
	return rebuild
}

func (j job) addIndex(index sqltext.Index) cost {
	var total cost
	isLong := func(name string) bool {
		column := j.after.Column(name)
		return column != nil && (strings.HasSuffix(column.Type, "text") || strings.HasSuffix(column.Type, "blob"))
	}
	isNullable := func(name string) bool { return j.before.Column(name) != nil && !j.before.Column(name).NotNull }
	switch {
	case index.Special == "FULLTEXT" && special(j.after, "FULLTEXT") > special(j.before, "FULLTEXT")+1:
		return copies(reason.AddsSpecial.With(model.Args{Name: index.Special}))
	case index.Special != "":
		total = locks(reason.AddsSpecial.With(model.Args{Name: index.Special}))
		total.rebuild = index.Special == "FULLTEXT" && special(j.before, "FULLTEXT") == 0
	case index.Name == sqltext.Primary && !j.Strict && !j.MariaDB && slices.ContainsFunc(index.Columns, isNullable):
		return copies(reason.NotStrict)
	case index.Name == sqltext.Primary:
		return rebuild.and(j.besideGenerated(slices.ContainsFunc(index.Columns, isNullable)))
	case index.Unique && j.MariaDB && !index.Prefixed && slices.ContainsFunc(index.Columns, isLong):
		return copies(reason.AddsSpecial.With(model.Args{Name: "hashed UNIQUE"}))
	case slices.Contains(index.Columns, ""):
		return locks(reason.AddsSpecial.With(model.Args{Name: "functional"}))
	}
	return total
}

// clustered names the index that holds the rows, or is "" where InnoDB has a hidden one.
func clustered(table *catalog.Table) string {
	if table.Index(sqltext.Primary) != nil {
		return sqltext.Primary
	}
	for _, index := range table.Indexes {
		isNullable := func(name string) bool { return table.Column(name) == nil || !table.Column(name).NotNull }
		if index.Unique && !index.Prefixed && !slices.ContainsFunc(index.Columns, isNullable) {
			return index.Name
		}
	}
	return ""
}

func (j job) dropIndex(name string) cost {
	return cost{rebuild: strings.EqualFold(name, clustered(j.before))}
}

func (j job) setOption(name, value string) cost {
	switch name {
	case "ENGINE":
		if value != "innodb" {
			return copies(reason.OtherEngine.With(model.Args{Name: value}))
		}
		return rebuild
	case "ROW_FORMAT", "KEY_BLOCK_SIZE":
		return rebuild
	case "CHARSET", "COLLATE", "COMMENT", "AUTO_INCREMENT", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES":
		return j.onMariaDB(instant, inPlace)
	}
	return cost{unknown: reason.ClauseNotKnown}
}

func (j job) partition(action string) cost {
	byValue := j.before.Partitioning == "RANGE" || j.before.Partitioning == "LIST"
	switch {
	case action == "BY", action == "REMOVE":
		return copies(reason.MovesRows)
	case action == "ADD" && byValue, action == "DROP", action == "TRUNCATE":
		if !j.MySQL8 && !j.MariaDB { // which takes no LOCK clause here, and so never says
			return cost{unknown: reason.ClauseNotKnown}
		}
		return inPlace
	case action == "ADD", action == "COALESCE", action == "REORGANIZE", action == "REBUILD":
		return locks(reason.MovesRows).and(rebuild)
	}
	return cost{unknown: reason.ClauseNotKnown}
}
