package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// Definition is what a DDL says of one table, view or trigger.
type Definition struct {
	// Changes are a new table's parts, or what is altered of an old one.
	Changes []Change
	// Like is the table that a new one copies its definition from.
	Like Name
	// Algorithm and Lock are what an ALTER asks for, in upper case.
	Algorithm, Lock string
	// Query is that of a view.
	Query   string
	Trigger Trigger
}

// AltersTable is true of a DDL that works through the rows of a table that is there.
func (st *Statement) AltersTable() bool {
	return st.Kind == DDL && len(st.Tables) > 0 && (st.Object == "INDEX" || st.Object == "TABLE" && (st.Verb == "ALTER" || st.Verb == "OPTIMIZE"))
}

// OldName is the table that gets the name at a place among Makes. A RENAME lists its tables in pairs.
func (st *Statement) OldName(at int) Table { return st.Tables[min(2*at, len(st.Tables)-1)] }

// Or is the setting after a statement, given what it was before.
func (s Switch) Or(before bool) bool { return s == On || s == Untouched && before }

// Clauses lists those of an ALTER TABLE that would make the same changes.
func (d Definition) Clauses() (clauses []string) {
	for _, c := range d.Changes {
		clauses = append(clauses, c.Text)
	}
	return slices.Compact(clauses)
}

var takesNoComma = regexp.MustCompile(`(?i)^(PARTITION\s+BY|REMOVE\s+PARTITIONING)\b`)

// JoinClauses writes those of one ALTER TABLE.
func JoinClauses(clauses ...string) string {
	var text strings.Builder
	for at, clause := range clauses {
		if at > 0 {
			text.WriteString(map[bool]string{true: " ", false: ", "}[takesNoComma.MatchString(clause)])
		}
		text.WriteString(clause)
	}
	return text.String()
}

// Trigger is stored code that a write sets off.
type Trigger struct {
	Name string
	// Event is INSERT, UPDATE or DELETE. With Before, it runs before the row is written.
	Event  string
	Before bool
	Body   string
}

// Action is a kind of change.
type Action int

// The actions. The zero value is one that is not understood.
const (
	UnknownAction Action = iota
	AddColumn
	DropColumn
	// ModifyColumn is also CHANGE, which can give it another name.
	ModifyColumn
	RenameColumn
	// SetDefault also drops a default, or hides a column.
	SetDefault
	AddIndex
	DropIndex
	RenameIndex
	// ShowIndex and HideIndex let the optimizer use an index, or not.
	ShowIndex
	HideIndex
	AddForeignKey
	DropForeignKey
	AddCheck
	DropCheck
	// DropConstraint does not say which kind it is.
	DropConstraint
	RenameTable
	SetOption
	// Convert is to another character set.
	Convert
	// Rebuild is FORCE, or OPTIMIZE TABLE.
	Rebuild
	Reorder
	Partition
)

// Change is one clause of an ALTER, or one part of a CREATE.
type Change struct {
	Action Action
	// Text is the clause as it was written, or as an ALTER TABLE would have it.
	Text string
	// Name is that of the column, index, constraint or option, or else what is done to partitions.
	// To is its new name or value.
	Name, To   string
	Column     ColumnDefinition
	Index      Index
	ForeignKey ForeignKey
}

// ColumnDefinition is a column, as far as it matters to locks and to a change of it.
type ColumnDefinition struct {
	Name string
	// Type is in lower case, with one name for each type. Arguments are its length and scale, or an ENUM's values.
	Type      string
	Arguments []string
	// Charset and Collation are "" where they are the table's.
	Charset, Collation               string
	Unsigned, NotNull, AutoIncrement bool
	// Binary asks for the binary collation of its character set.
	Binary bool
	// Expression is that of a generated column, which is virtual unless it is Stored.
	Expression string
	Stored     bool
	// ComputedDefault is set for a default that is an expression.
	ComputedDefault bool
	// Moves is set by FIRST or AFTER, and After is the column that it follows.
	Moves bool
	After string
}

// Index has "" for a part that is an expression.
type Index struct {
	Name    string
	Columns []string
	Unique  bool
	// Special is FULLTEXT or SPATIAL.
	Special string
	// Prefixed is set when it has only the start of a column, and Hidden when the optimizer may not use it.
	Prefixed, Hidden bool
}

// Primary is the name of every primary key.
const Primary = "PRIMARY"

// ForeignKey is a child table's.
type ForeignKey struct {
	Name                   string
	Columns, ParentColumns []string
	Parent                 Name
	// OnDelete and OnUpdate are CASCADE or SET NULL, where that change of a parent changes its children.
	OnDelete, OnUpdate string
}
