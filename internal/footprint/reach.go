package footprint

import (
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// Action is what a statement does to the rows that it comes to.
type Action int

// The actions, each of which locks the rows. All from Lock on do so exclusively.
const (
	Share Action = iota
	Lock
	Update
	Delete
	Insert
)

// Way is a kind of step from a statement to a table that its text may not name.
type Way string

// The ways. A change of a child checks its Parent, and one of a parent checks for Children, unless it cascades.
const (
	Named    Way = ""
	View     Way = "view"
	Parent   Way = "parent"
	Children Way = "children"
	Cascaded Way = "cascade"
	Trigger  Way = "trigger"
)

// Step is one of those, with the name of its view, foreign key or trigger.
type Step struct {
	Way  Way
	Name string
	// To is the table that it leads to.
	To string
}

// Visit is a table whose rows a statement locks.
type Visit struct {
	Table  string
	Action Action
	// From is the place among the statement's Tables of the one that it leads from, by way of Via.
	From int
	Via  []Step
	// Maybe is set where the data, or what is not known of the schema, decides whether it happens.
	Maybe bool

	// picks is the statement whose WHERE chooses the rows, if any, and fixed are the values by which they are chosen or made.
	picks *sqltext.Statement
	fixed []sqltext.Column
	// assigned are the columns that an update changes, each with its new value.
	assigned []sqltext.Column
	// insert is the statement that makes the rows.
	insert *sqltext.Statement
}

// Way is the last step to the table.
func (v Visit) Way() Way {
	if len(v.Via) == 0 {
		return Named
	}
	return v.Via[len(v.Via)-1].Way
}

func (v Visit) then(way Way, name, table string, action Action) Visit {
	return Visit{Table: table, Action: action, From: v.From, Via: append(slices.Clip(v.Via), Step{way, name, table}), Maybe: v.Maybe}
}

// These bound one statement, whose cascades and triggers can each set off more. InnoDB stops at 15 cascades.
const maxDepth, maxVisits = 15, 500

// Visits lists the tables in the order in which it comes to them.
func (f Footprint) Visits() []Visit {
	var w walk
	w.statement(f, nil)
	return w.visits
}

// VisitsTo are those to a table that has rows of its own.
func (f Footprint) VisitsTo(table string) []Visit {
	w := walk{base: table}
	w.statement(f, nil)
	return slices.DeleteFunc(w.visits, func(v Visit) bool { return !sqltext.SameTable(v.Table, table) })
}

type walk struct {
	visits []Visit
	// base is known to be no view, which spares the server a question.
	base string
}

// statement visits what it only reads before what it changes. A trigger's statement has the visit that set it off.
func (w *walk) statement(f Footprint, trigger *Visit) {
	if f.Kind == sqltext.LockTables || f.Kind == sqltext.DDL && !f.Copies {
		return
	}
	for _, changes := range []bool{false, true} {
		for at, table := range f.Tables {
			v, locks := f.visitOf(table)
			if v.From = at; trigger != nil {
				v.From, v.Via, v.Maybe = trigger.From, trigger.Via, v.Maybe || trigger.Maybe
			}
			if locks && (table.Use == sqltext.Writes) == changes {
				w.table(f, v)
			}
		}
	}
}

func (f Footprint) visitOf(table sqltext.Table) (v Visit, locks bool) {
	v = Visit{Table: f.asStored(table.In(f.Schema)), fixed: table.Fixed}
	if len(f.Tables) == 1 {
		v.picks = f.Statement
	}
	switch {
	case table.Use == sqltext.Reads && f.Isolation == "SERIALIZABLE" && !f.Session.Autocommit:
	case table.Use == sqltext.Reads: // a locking clause reaches into a derived table on some servers
		v.Maybe = true
		return v, f.Kind.LocksRows()
	case table.Use == sqltext.Shares: // below REPEATABLE READ, most writes read their source without a lock
		v.Maybe = table.Clause == 0 && !f.TakesGaps()
	case table.Use == sqltext.Locks:
		v.Action = Lock
	case f.Inserts() || f.Kind == sqltext.DDL:
		v.Action, v.picks, v.insert = Insert, nil, f.Statement
	case f.Verb == "DELETE":
		v.Action, v.Maybe = Delete, len(f.Tables) > 1 && table.Name != f.Tables[0].Name
	default:
		v.Action = Update
	}
	if table.Use == sqltext.Writes {
		for i, column := range f.Assigned {
			v.assigned = append(v.assigned, sqltext.Column{Name: column, Values: f.Sets[i : i+1]})
		}
	}
	return v, true
}

func (w *walk) table(f Footprint, v Visit) {
	if len(v.Via) > maxDepth || len(w.visits) >= maxVisits {
		return
	}
	if v.Way() != Parent && v.Way() != Children && v.Way() != Cascaded && v.Table != w.base {
		if query := f.Catalog.View(v.Table); query != "" {
			w.view(f.within(v.Table, query), v)
			return
		}
	}
	w.triggers(f, v, true)
	w.visits = append(w.visits, v)
	if v.Action >= Update {
		w.foreignKeys(f, v)
	}
	w.triggers(f, v, false)
}

// view does to each table of its query what was done to the view. Its columns may have other names, so the keys are lost.
func (w *walk) view(query Footprint, v Visit) {
	for _, table := range query.named(sqltext.Reads) {
		base := v.then(View, v.Table, table, v.Action)
		base.assigned, base.insert, base.Maybe = v.assigned, v.insert, v.Maybe || len(query.Tables) > 1
		w.table(query, base)
	}
}

func (v Visit) deletes() bool {
	return v.Action == Delete || v.insert != nil && v.insert.Verb == "REPLACE"
}

// changes reports whether it may give any of the columns another value. Columns that are not known may be any.
func (v Visit) changes(columns []string) bool {
	isAmong := func(c sqltext.Column) bool {
		return columns == nil || c.Name == "" || sqltext.ContainsFold(columns, c.Name)
	}
	return slices.ContainsFunc(v.assigned, isAmong)
}

func (w *walk) foreignKeys(f Footprint, v Visit) {
	for _, key := range f.Catalog.ForeignKeys(v.Table) {
		cameThatWay := v.Way() == Cascaded && v.Via[len(v.Via)-1].Name == key.Name
		if sameName(key.Child, v.Table) && !cameThatWay && (v.Action == Insert || v.changes(key.Columns)) {
			w.checkParent(f, v, key)
		}
		if sameName(key.Parent, v.Table) && (v.deletes() || v.changes(key.ParentColumns)) {
			w.checkChildren(f, v, key, cameThatWay)
		}
	}
}

func sameName(a, b string) bool { return strings.EqualFold(a, b) }

// carried gives the columns at one end of a foreign key the values of those at the other.
func carried(values []sqltext.Column, from, to []string) (fixed []sqltext.Column) {
	for i, name := range from {
		if i < len(to) {
			fixed = append(fixed, sqltext.Column{Name: to[i], Values: valuesOf(values, name)})
		}
	}
	return fixed
}

func (w *walk) checkParent(f Footprint, child Visit, key ForeignKey) {
	values := child.assigned
	if child.Action == Insert && key.Columns != nil {
		values = f.withColumnNames(child)
	}
	v := child.then(Parent, key.Name, key.Parent, Share)
	v.fixed = carried(values, key.Columns, key.ParentColumns)
	v.Maybe = v.Maybe || key.Columns == nil && child.Action != Insert
	// A key that is NULL is not checked, and one that an INSERT leaves out mostly is NULL.
	for _, column := range v.fixed {
		isNull := func(value sqltext.Value) bool { return value.Type == sqltext.Null }
		if len(column.Values) > 0 && !slices.ContainsFunc(column.Values, func(value sqltext.Value) bool { return !isNull(value) }) {
			return
		}
		v.Maybe = v.Maybe || column.Values == nil && len(values) > 0
	}
	w.table(f, v)
}

func (w *walk) checkChildren(f Footprint, parent Visit, key ForeignKey, again bool) {
	action := key.OnUpdate
	if parent.deletes() {
		action = key.OnDelete
	}
	v := parent.then(Cascaded, key.Name, key.Child, Update)
	switch {
	case again: // a tree's rows cascade as deep as it goes
		return
	case action == "":
		v = parent.then(Children, key.Name, key.Child, Share)
	case action == Cascade && parent.deletes():
		v.Action = Delete
	case key.Columns == nil:
		v.assigned = []sqltext.Column{{}}
	default:
		v.assigned = carried(nil, key.Columns, key.Columns)
	}
	v.fixed = carried(parent.fixed, key.ParentColumns, key.Columns)
	v.Maybe = v.Maybe || parent.Action == Insert || !parent.deletes() && key.ParentColumns == nil
	w.table(f, v)
}
