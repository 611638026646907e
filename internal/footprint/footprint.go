// Package footprint says what a statement locks: which tables it reaches and by way of what, which
// records and gaps of which indexes, and which metadata. Each part asks the catalog only for what it needs.
package footprint

import (
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/sqltext"
)

// Catalog gives definitions by schema.table. What it does not know is empty.
type Catalog interface {
	Table(name string) indexing.Table
	// View is the query of a view.
	View(name string) string
	// ForeignKeys has those with either end at the table.
	ForeignKeys(table string) []ForeignKey
	Triggers(table string) []sqltext.Trigger
}

// ForeignKey joins two tables.
type ForeignKey struct {
	Name, Child, Parent string
	// Columns and ParentColumns are nil where they are not known.
	Columns, ParentColumns []string
	// OnDelete and OnUpdate are CASCADE or SET NULL, where that change of a parent changes its children.
	OnDelete, OnUpdate string
}

// Cascade is the action by which a child goes with its parent.
const Cascade = "CASCADE"

// Dialect is what differs between the servers.
type Dialect struct {
	MariaDB bool
	// MySQL8 is set from that release on, which locks the metadata at both ends of a foreign key.
	MySQL8 bool
	// FoldsCase is set where names are stored in lower case.
	FoldsCase bool
}

// Session is where a statement runs.
type Session struct {
	Dialect
	// Catalog is nil where there is only the statement's text.
	Catalog Catalog
	Schema  string
	// Isolation is "" where it is not known, which counts as REPEATABLE READ.
	Isolation string
	// Autocommit is set for a statement that is a transaction by itself.
	Autocommit bool
}

// Footprint is one statement in its session.
type Footprint struct {
	*sqltext.Statement
	Session
}

// Of is where every question about a statement's locks begins.
func Of(st *sqltext.Statement, session Session) Footprint {
	if session.Catalog == nil {
		session.Catalog = textOnly{}
	}
	return Footprint{st, session}
}

type textOnly struct{}

func (textOnly) Table(name string) indexing.Table  { return indexing.Table{Name: name} }
func (textOnly) View(string) string                { return "" }
func (textOnly) ForeignKeys(string) []ForeignKey   { return nil }
func (textOnly) Triggers(string) []sqltext.Trigger { return nil }

// TakesGaps is true from REPEATABLE READ on.
func (s Session) TakesGaps() bool { return !strings.HasPrefix(s.Isolation, "READ ") }

func (d Dialect) asStored(name string) string {
	if d.FoldsCase {
		return strings.ToLower(name)
	}
	return name
}

// named lists the tables of the statement's text that get at least so much use.
func (f Footprint) named(least sqltext.Use) []string {
	names := f.TableNames(f.Schema, least)
	for i, name := range names {
		names[i] = f.asStored(name)
	}
	return names
}

// within is a statement that a view or a trigger of a table runs.
func (f Footprint) within(table, sql string) Footprint {
	if schema, _, qualified := strings.Cut(table, "."); qualified {
		f.Schema = schema
	}
	f.Statement = sqltext.Parse(sql, false)
	return f
}
