// Package tools recognises backup and migration tools, by the names that they give and the statements that they send.
package tools

import (
	"regexp"
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// Tool is zero for any other program.
type Tool struct {
	// Name is "" where only its kind shows.
	Name string
	Kind Kind
}

// Kind is what a tool does.
type Kind int

// The kinds.
const (
	None Kind = iota
	// Dump reads the tables with SQL, and Copy copies their files.
	Dump
	Copy
	// Migration changes a table online. It sends a statement that was cancelled again.
	Migration
)

// The names that advice depends on.
const (
	Mydumper = "mydumper"
	Percona  = "pt-online-schema-change"
	Ghost    = "gh-ost"
)

// BacksUp reports whether ending it loses a backup.
func (t Tool) BacksUp() bool { return t.Kind == Dump || t.Kind == Copy }

var kindOfProgram = map[string]Kind{
	"mysqldump": Dump, "mariadb-dump": Dump, "mysqlpump": Dump, Mydumper: Dump,
	"mariabackup": Copy, "mariadb-backup": Copy, "xtrabackup": Copy, "mysqlbackup": Copy,
}

// shadowTable matches the tables that pt-online-schema-change swaps in and out.
var shadowTable = regexp.MustCompile(`^_+\w+_(new|old)$`)

// Of goes by a connection's program_name and its latest statements.
func Of(program string, statements ...*sqltext.Statement) Tool {
	if kind := kindOfProgram[program]; kind != None {
		return Tool{program, kind}
	}
	for _, st := range statements {
		isShadow := func(table sqltext.Table) bool { return shadowTable.MatchString(table.Name.Name) }
		switch {
		case strings.Contains(st.Text, "/*!40001 SQL_NO_CACHE */") && st.Kind == sqltext.Read && !strings.Contains(st.Text, "FORCE INDEX"):
			return Tool{Kind: Dump}
		case st.Kind == sqltext.LockTables && strings.Contains(st.Text, "READ /*!32311 LOCAL */"):
			return Tool{Kind: Dump}
		case st.Kind == sqltext.BackupStage, st.Kind == sqltext.BackupLock:
			return Tool{Kind: Copy}
		case st.Text == "SET SESSION net_write_timeout = 2147483": // older releases give no name
			return Tool{Mydumper, Dump}
		case strings.Contains(st.Text, "/* gh-ost */"):
			return Tool{Ghost, Migration}
		case st.Kind == sqltext.DDL && (strings.Contains(st.Text, "pt_osc_") || st.Verb == "RENAME" && slices.ContainsFunc(st.Tables, isShadow)):
			return Tool{Percona, Migration}
		}
	}
	return Tool{}
}
