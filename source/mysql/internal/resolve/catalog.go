package resolve

import (
	"slices"

	"locktop/internal/innodb"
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

func (r *resolver) foreignKeys() []facts.ForeignKey {
	return askCatalog(r, &r.next.foreignKeys, r.Facts.ForeignKeys, fact.All)
}
