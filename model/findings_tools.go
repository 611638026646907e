package model

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
)

// This file knows the statements of backup and migration tools.

var dumpPrograms = []string{"mysqldump", "mariadb-dump", "mysqlpump", "mydumper"}

func isDump(s *Session) bool {
	dumps := func(sql string) bool { return strings.Contains(sql, "/*!40001 SQL_NO_CACHE */") }
	return slices.Contains(dumpPrograms, s.Program) || dumps(s.Statement) || slices.ContainsFunc(s.Earlier, func(st Statement) bool { return dumps(st.SQL) })
}

func dump(s suspect) *Finding {
	if !isDump(s.Session) || s.first(heldByTransaction) == nil {
		return nil
	}
	age := s.Seconds
	if s.Trx != nil {
		age = s.Trx.Age
	}
	return &Finding{
		Summary: fmt.Sprintf("%sis a dump, %s into its snapshot", s.who, words.Span(age)),
		Now:     "Cancel the DDL that waits for it. Killing the dump loses that backup, which must then start again.",
		ForGood: "Schedule DDL outside the backup window, or dump from a replica.",
	}
}

// shadowTable matches the tables that gh-ost and pt-online-schema-change swap in and out.
var shadowTable = regexp.MustCompile(`(^|\.)_\w+_(del|gho|ghc|new|old)$`)

func namesShadowTable(st *sqltext.Statement) bool {
	return slices.ContainsFunc(st.TableNames("", sqltext.Reads), shadowTable.MatchString)
}

func cutOver(s suspect) *Finding {
	_, w := s.locking(func(h Hold, _ *Wait) bool {
		return h.parsed().Kind == sqltext.LockTables && namesShadowTable(h.parsed())
	})
	if w == nil {
		return nil
	}
	return &Finding{
		Summary: fmt.Sprintf("%shas locked %s %s for an online migration's cut-over", s.who, w.Lock.Object, s.since()),
		Now:     "It should take seconds. If the tool has hung, kill " + s.ID + ": the RENAME then fails, and the table stays as it was.",
		ForGood: "Cut over at a quiet time, with a short lock timeout for the cut-over.",
	}
}

// ddlAdvice fits the statement: an online migration tool replaces only an ALTER.
func ddlAdvice(st *sqltext.Statement) string {
	const retry = "Run DDL with a short lock_wait_timeout and retry"
	altersTable := st.Verb == "ALTER" && st.Object == "TABLE" || st.Object == "INDEX" || st.Verb == "OPTIMIZE"
	switch {
	case namesShadowTable(st), strings.Contains(st.Text, "pt_osc_"):
		return "This is an online migration's own statement. Give it a short lock timeout, so that it retries instead of waiting."
	case altersTable:
		return retry + ", after locktop holders says that the table is clear, or use gh-ost or pt-online-schema-change."
	}
	return retry + "."
}
