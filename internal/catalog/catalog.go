// Package catalog keeps the definitions of tables, views and triggers, and follows the DDL that changes them.
// It reads them all from DDL, whether that comes from a server, a dump, a log or a migration.
package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/internal/indexing"
	"locktop/internal/sqltext"
)

// Catalog is empty at its zero value.
type Catalog struct {
	// Load gives the statements that define a schema's tables, or some of them, when a table is first asked for.
	Load func(schema, table string) (statements []string)

	// tables are by name in lower case. Those of a dump that names no schema stand for the tables of any.
	tables map[string]*Table
	asked  map[string]bool
	// children has the keys that point to each table. It is nil after a change.
	children map[string][]childKey
}

type childKey struct {
	table *Table
	key   sqltext.ForeignKey
}

func split(qualified string) (schema, table string) {
	if schema, table, found := strings.Cut(qualified, "."); found {
		return schema, table
	}
	return "", qualified
}

// Find is nil for a table that is not known.
func (c *Catalog) Find(name string) *Table {
	key := strings.ToLower(name)
	schema, bare := split(name)
	if c.tables[key] == nil && c.Load != nil && !c.asked[key] {
		c.noteAsked(key)
		for _, statement := range c.Load(schema, bare) {
			c.define(sqltext.Parse(statement, false), schema)
		}
	}
	return cmp.Or(c.tables[key], c.tables[strings.ToLower(bare)])
}

func (c *Catalog) noteAsked(key string) {
	if c.asked == nil {
		c.asked = map[string]bool{}
	}
	c.asked[key] = true
}

// define takes a server's definition, unless a later DDL has already said more of that table.
func (c *Catalog) define(st *sqltext.Statement, schema string) {
	if len(st.Tables) > 0 && (st.Object == "TRIGGER" || c.tables[strings.ToLower(st.Tables[0].In(schema))] == nil) {
		c.noteAsked(strings.ToLower(st.Tables[0].In(schema)))
		c.Apply(st, schema)
		c.markGiven(st, schema)
	}
}

func (c *Catalog) markGiven(st *sqltext.Statement, schema string) {
	if st.Kind == sqltext.DDL && len(st.Tables) > 0 {
		if table := c.tables[strings.ToLower(st.Tables[0].In(schema))]; table != nil {
			table.Given = true
		}
	}
}

// ApplyScript follows the statements of a dump.
func (c *Catalog) ApplyScript(script string) {
	var schema string
	for _, piece := range sqltext.Split(script) {
		if word := sqltext.FirstWord(piece.Text); word == "INSERT" || word == "REPLACE" {
			continue
		}
		st := sqltext.Parse(piece.Text, false)
		schema = cmp.Or(st.Uses, schema)
		c.Apply(st, schema)
		c.markGiven(st, schema)
	}
}

// Len counts the tables and views that it has.
func (c *Catalog) Len() int { return len(c.tables) }

// Apply follows a statement that ran with a default schema. Any but a DDL changes nothing.
func (c *Catalog) Apply(st *sqltext.Statement, schema string) {
	if st.Kind != sqltext.DDL || len(st.Tables) == 0 {
		return
	}
	name, definition := st.Tables[0].In(schema), st.Definition()
	switch {
	case st.Object == "TRIGGER":
		c.addTrigger(name, definition.Trigger)
	case st.Verb == "RENAME":
		for i, to := range st.Makes {
			c.rename(st.OldName(i).In(schema), to.In(schema))
		}
	case st.Verb == "DROP" && st.Object != "INDEX":
		for _, table := range st.Tables {
			c.put(table.In(schema), nil)
		}
	case st.Object == "VIEW":
		c.put(name, &Table{Query: definition.Query})
	case st.Verb == "CREATE" && st.Object == "TABLE":
		if !st.IfExists || c.Find(name) == nil {
			table := c.startOf(definition, schema)
			table.Given, table.Temporary = false, !st.Commits
			c.change(name, table, definition)
		}
	case c.Find(name) != nil:
		c.change(name, c.Find(name).Clone(), definition)
		for _, to := range st.Makes {
			c.rename(name, to.In(schema))
		}
	}
}

func (c *Catalog) startOf(definition sqltext.Definition, schema string) *Table {
	if definition.Like.Name == "" || c.Find(definition.Like.In(schema)) == nil {
		return &Table{Options: map[string]string{}}
	}
	table := c.Find(definition.Like.In(schema)).Clone()
	table.ForeignKeys, table.Triggers = nil, nil
	return table
}

// change adds the foreign keys last, when the indexes that may serve them are there.
func (c *Catalog) change(name string, table *Table, definition sqltext.Definition) {
	table.Name = name
	for _, keys := range []bool{false, true} {
		for _, change := range definition.Changes {
			if (change.Action == sqltext.AddForeignKey) == keys {
				table.Change(change)
			}
		}
	}
	c.put(name, table)
}

func (c *Catalog) put(name string, table *Table) {
	if c.children = nil; c.tables == nil {
		c.tables = map[string]*Table{}
	}
	if c.noteAsked(strings.ToLower(name)); table == nil {
		delete(c.tables, strings.ToLower(name))
		return
	}
	table.Name, c.tables[strings.ToLower(name)] = name, table
}

func (c *Catalog) rename(from, to string) {
	table := c.Find(from)
	if table == nil {
		return
	}
	_, bare := split(to)
	for _, child := range c.childrenOf(from) {
		at := slices.IndexFunc(child.table.ForeignKeys, func(key sqltext.ForeignKey) bool { return key.Name == child.key.Name })
		child.table.ForeignKeys[at].Parent.Name = bare
	}
	c.put(from, nil)
	c.put(to, table.Clone())
}

func (c *Catalog) addTrigger(name string, trigger sqltext.Trigger) {
	if table := c.Find(name); table != nil && trigger.Name != "" {
		table.Triggers = append(slices.DeleteFunc(table.Triggers, func(t sqltext.Trigger) bool { return t.Name == trigger.Name }), trigger)
	}
}

func (c *Catalog) childrenOf(name string) []childKey {
	if c.children == nil {
		c.children = map[string][]childKey{}
		for _, key := range slices.Sorted(maps.Keys(c.tables)) {
			table := c.tables[key]
			schema, _ := split(table.Name)
			for _, foreign := range table.ForeignKeys {
				parent := strings.ToLower(foreign.Parent.In(schema))
				c.children[parent] = append(c.children[parent], childKey{table, foreign})
			}
		}
	}
	_, bare := split(name)
	if own := c.children[strings.ToLower(name)]; own != nil {
		return own
	}
	return c.children[strings.ToLower(bare)]
}

// Table has no columns for one that is not known, or whose engine locks no rows.
func (c *Catalog) Table(name string) indexing.Table {
	table := c.Find(name)
	if table == nil || !table.IsInnoDB() {
		return indexing.Table{Name: name}
	}
	indexed := table.forIndexing()
	indexed.Name = name
	return indexed
}

// View is "" for a table.
func (c *Catalog) View(name string) string { return cmp.Or(c.Find(name), &Table{}).Query }

// Triggers are those of a table.
func (c *Catalog) Triggers(name string) []sqltext.Trigger {
	return cmp.Or(c.Find(name), &Table{}).Triggers
}

// ForeignKeys are those of a table, and those that point to it.
func (c *Catalog) ForeignKeys(name string) (keys []footprint.ForeignKey) {
	schema, _ := split(name)
	add := func(child string, key sqltext.ForeignKey) {
		keys = append(keys, footprint.ForeignKey{
			Name: key.Name, Child: child, Parent: key.Parent.In(schema),
			Columns: key.Columns, ParentColumns: key.ParentColumns, OnDelete: key.OnDelete, OnUpdate: key.OnUpdate,
		})
	}
	table := cmp.Or(c.Find(name), &Table{})
	for _, key := range table.ForeignKeys {
		add(name, key)
	}
	for _, child := range c.childrenOf(name) {
		if childSchema, bare := split(child.table.Name); child.table != table {
			add(sqltext.Name{Schema: childSchema, Name: bare}.In(schema), child.key)
		}
	}
	return keys
}
