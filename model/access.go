package model

import "locktop/internal/indexing"

// Access says why no index leads a statement straight to its rows.
type Access struct {
	// Step is the statement's place in its session's transcript, counted from 1, or 0.
	Step  int    `json:"step,omitempty"`
	Table string `json:"table"`
	// Obstacle is a code for the reason. Column and Index are those that it is about.
	Obstacle string `json:"obstacle"`
	Column   string `json:"column,omitempty"`
	Index    string `json:"index,omitempty"`
	// Certain is set when no plan avoids reading rows that it does not want.
	Certain bool `json:"certain,omitempty"`
	// Columns are those of the index that would serve, and Mend is the DDL that provides it. Neither has a value in it.
	Columns []string `json:"columns,omitempty"`
	Mend    string   `json:"mend,omitempty"`
}

// AccessOf records a verdict on a table.
func AccessOf(table string, v indexing.Verdict) *Access {
	return &Access{Table: table, Obstacle: v.Obstacle, Column: v.Column, Index: v.Index, Certain: v.Certain, Columns: v.Columns, Mend: v.Mend}
}

// LockingScan reports whether the statement examined far more rows than it used, and was of a kind that locks them.
// An aggregate uses all that it examines.
func (st Statement) LockingScan() bool {
	return indexing.IsScan(st.Examined, st.Rows) && st.Parsed().Kind.LocksRows() && !st.Parsed().Aggregates
}
