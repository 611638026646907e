package resolve

import (
	"slices"

	"locktop/internal/footprint"
	"locktop/internal/indexing"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
)

// liveCatalog answers the footprint from the server's own catalog. The README's grants show it no trigger, and no foreign key's columns.
type liveCatalog struct{ *resolver }

func (c liveCatalog) Table(name string) indexing.Table { return c.tableOf(name, catalogLife) }

func (c liveCatalog) View(name string) string {
	// On Galera, looking a table up while a DDL waits for it makes the server drop that wait from the DDL's state.
	if c.server.Galera && c.count((*session).waitsForMetadata) > 0 {
		return ""
	}
	for _, definition := range askCatalog(c.resolver, &c.next.views, c.Facts.Views, name) {
		return definition
	}
	return ""
}

func (c liveCatalog) ForeignKeys(table string) (keys []footprint.ForeignKey) {
	cascades := map[bool]string{true: footprint.Cascade}
	for _, key := range c.foreignKeys() {
		if key.Child == table || key.Parent == table {
			keys = append(keys, footprint.ForeignKey{
				Name: key.Name, Child: key.Child, Parent: key.Parent, OnDelete: cascades[key.OnDelete], OnUpdate: cascades[key.OnUpdate],
			})
		}
	}
	return keys
}

func (liveCatalog) Triggers(string) []sqltext.Trigger { return nil }

func (r *resolver) onServer() footprint.Session {
	dialect := footprint.Dialect{MariaDB: r.isMariaDB(), MySQL8: r.server.DataLocks, FoldsCase: r.server.LowerCaseNames}
	return footprint.Session{Dialect: dialect, Catalog: liveCatalog{r}}
}

func (r *resolver) footprint(st *statement) footprint.Footprint {
	session := r.onServer()
	session.Schema = st.schema
	return footprint.Of(st.Statement, session)
}

// locksTakenBy lists a statement's metadata locks, in the order in which it asks for them.
func (r *resolver) locksTakenBy(st *statement) (locks []metadataLock) {
	for _, l := range r.footprint(st).Metadata() {
		locks = append(locks, lockOn(l.Namespace, l.Name, l.Mode))
	}
	return locks
}

// lockOn is one that a statement's text says it takes.
func lockOn(space lockmode.Namespace, name string, mode lockmode.Metadata) metadataLock {
	return metadataLock{object: object{space, name}, mode: mode, certainty: model.Sure}
}

// outlivesStatement reports whether a statement's lock stays until its transaction ends.
func (l metadataLock) outlivesStatement() bool {
	return l.namespace == lockmode.TableSpace || l.namespace == lockmode.FunctionSpace
}

// reaches lists the visits by which a statement comes to a table's rows in one of some ways.
func (r *resolver) reaches(st *statement, table string, ways ...footprint.Way) (visits []footprint.Visit) {
	return slices.DeleteFunc(r.footprint(st).VisitsTo(table), func(v footprint.Visit) bool { return !slices.Contains(ways, v.Way()) })
}
