package resolve

import (
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/locking"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// columnsOf names the columns that identify a record of an index, so that its keys can be decoded.
func (r *resolver) columnsOf(index innodb.Index) []innodb.Column {
	var own, primary []innodb.Column
	unique := true
	for _, c := range askCatalog(r, &r.next.columns, r.Facts.Columns, facts.TableKey(index.Schema, index.Table)) {
		switch c.Index {
		case index.Name:
			own, unique = append(own, c.Column), c.Unique
		case "PRIMARY":
			primary = append(primary, c.Column)
		}
	}
	// It takes the primary key to tell apart the records of a non-unique index.
	for _, c := range primary {
		if !unique && !slices.Contains(own, c) {
			own = append(own, c)
		}
	}
	return own
}

// withBaseTables follows each view in the list with the tables that it reads.
func (r *resolver) withBaseTables(tables []string) []string {
	all := slices.Clone(tables)
	// On Galera, looking a table up while a DDL waits for it makes the server drop that wait from the DDL's state.
	if r.server.Galera && r.count((*session).waitsForMetadata) > 0 {
		return all
	}
	for i := 0; i < len(all); i++ {
		schema, _, _ := strings.Cut(all[i], ".")
		for _, definition := range askCatalog(r, &r.next.views, r.Facts.Views, all[i]) {
			view := r.parse(statementKey{sql: definition, schema: schema})
			bases := slices.DeleteFunc(slices.Clone(view.tables), func(base string) bool { return slices.Contains(all, base) })
			all = slices.Insert(all, i+1, bases...)
		}
	}
	return all
}

func (r *resolver) foreignKeys() []facts.ForeignKey {
	return askCatalog(r, &r.next.foreignKeys, r.Facts.ForeignKeys, fact.All)
}

// relatives are the tables that a table's foreign keys point to, and those whose keys point to it.
func (r *resolver) relatives(table string) (parents, children []string) {
	for _, key := range r.foreignKeys() {
		switch {
		case key.Child == key.Parent:
		case key.Child == table:
			parents = append(parents, key.Parent)
		case key.Parent == table:
			children = append(children, key.Child)
		}
	}
	return parents, children
}

// link says how the use of a table can lock the rows of another.
func (r *resolver) link(used, locked string) locking.Link {
	_, children := r.relatives(locked)
	switch {
	case slices.Contains(children, used), used == locked && r.refersToItself(locked):
		return locking.Child
	case used == locked:
		return locking.Unrelated
	case slices.Contains(r.ancestors(locked), used):
		return locking.Ancestor
	case len(r.withBaseTables([]string{used})) > 1:
		for _, base := range r.withBaseTables([]string{used})[1:] {
			if base == locked || slices.Contains(children, base) || slices.Contains(r.ancestors(locked), base) {
				return locking.View
			}
		}
	case r.threadsRead && r.mayBeHiddenView(used):
		return locking.MaybeView
	}
	return locking.Unrelated
}

func (r *resolver) refersToItself(table string) bool {
	return slices.ContainsFunc(r.foreignKeys(), func(key facts.ForeignKey) bool { return key.Child == table && key.Parent == table })
}

// ancestors are the tables from which a change can cascade to a table.
func (r *resolver) ancestors(table string) []string {
	found := []string{table}
	for i := 0; i < len(found); i++ {
		parents, _ := r.relatives(found[i])
		for _, parent := range parents {
			if !slices.Contains(found, parent) {
				found = append(found, parent)
			}
		}
	}
	return found[1:]
}
