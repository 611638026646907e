package querylog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const update = "UPDATE t\n# Time: in a comment\nSET a = 1"

// Each has a BEGIN and then that update, from connection 8 in shop.
var logs = map[string]string{
	"MySQL's slow log": "mysqld, Version: 8.4.2 (Source distribution). started with:\nTcp port: 3306\nTime                 Id Command    Argument\n" +
		"# Time: 2026-05-01T10:00:00.000100Z\n# User@Host: app[app] @ localhost [127.0.0.1]  Id:     8\n" +
		"# Query_time: 0.000090  Lock_time: 0.000000 Rows_sent: 0  Rows_examined: 0\nuse shop;\nSET timestamp=1777629600;\nBEGIN;\n" +
		"# Time: 2026-05-01T10:00:00.000900Z\n# User@Host: app[app] @ localhost [127.0.0.1]  Id:     8\n" +
		"# Query_time: 0.000090  Lock_time: 0.000000 Rows_sent: 0  Rows_examined: 1\nSET timestamp=1777629600;\n" + update + ";\n",
	"MariaDB's slow log": "# Time: 260501 10:00:00\n# User@Host: app[app] @ localhost [127.0.0.1]\n# Thread_id: 8  Schema: shop  QC_hit: No\n" +
		"# Query_time: 0.000090  Lock_time: 0.000000  Rows_sent: 0  Rows_examined: 0\n# Rows_affected: 0  Bytes_sent: 11\nSET timestamp=1777629600;\nBEGIN;\n" +
		"# User@Host: app[app] @ localhost [127.0.0.1]\n# Thread_id: 8  Schema: shop  QC_hit: No\n" +
		"# Query_time: 0.000090  Lock_time: 0.000000  Rows_sent: 0  Rows_examined: 1\nSET timestamp=1777629600;\n" + update + ";\n",
	"Percona's slow log": "# Time: 2026-05-01T10:00:00.000100Z\n# User@Host: app[app] @ localhost []  Id:     8\n# Schema: shop  Last_errno: 0  Killed: 0\n" +
		"# Query_time: 0.000090  Lock_time: 0.000000  Rows_sent: 0\n#   InnoDB_IO_r_ops: 0\nSET timestamp=1777629600;\nBEGIN;\n" +
		"# User@Host: app[app] @ localhost []  Id:     8\n# Schema: shop  Last_errno: 0  Killed: 0\n# Query_time: 0.000090\nSET timestamp=1777629600;\n" + update + ";\n",
	"MySQL's general log": "2026-05-01T10:00:00.000100Z\t    8 Connect\tapp@localhost on shop using TCP/IP\n2026-05-01T10:00:00.000200Z\t    8 Query\tBEGIN\n" +
		"2026-05-01T10:00:00.000300Z\t    8 Prepare\tUPDATE t SET a = ?\n2026-05-01T10:00:00.000400Z\t    8 Execute\t" + update + "\n",
	"MariaDB's general log": "260501  9:00:00\t     8 Connect\tapp@localhost on shop using TCP/IP\n\t\t     8 Query\tBEGIN\n\t\t     8 Query\t" + update + "\n",
}

func statementsOf(log string) (statements []string, err error) {
	schema := ""
	_, err = Read(strings.NewReader(log), func(e *Entry) error {
		if e.Schema != "" {
			schema = e.Schema
		}
		if e.Command == Query {
			statements = append(statements, fmt.Sprint(e.Connection, " ", schema, " ", e.SQL))
		}
		return nil
	})
	return statements, err
}

func TestEachLogReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, log := range logs {
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, _ = zipper.Write([]byte(log))
		_ = zipper.Close()
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(log)
		for form, text := range map[string]string{
			"plain": log, "gzip": zipped.String(), "UTF-16": wide, "CRLF and a BOM": "\ufeff" + strings.ReplaceAll(log, "\n", "\r\n"), "text above": "From CI:\n\n" + log,
		} {
			if got, err := statementsOf(text); err != nil || !slices.Equal(got, []string{"8 shop BEGIN", "8 shop " + update}) {
				t.Errorf("%s, %s: %q, %v", name, form, got, err)
			}
		}
	}
}

func TestAnEntryThatHasLostItsHeadingIsRefused(t *testing.T) {
	if _, err := statementsOf(strings.Replace(logs["MySQL's slow log"], "# User@Host: ", "#\u00a0User@Host: ", 1)); err == nil {
		t.Error("it was passed over")
	}
}

func TestHalfAnEntryIsLeftOut(t *testing.T) {
	if got, _ := statementsOf(strings.TrimSuffix(logs["MySQL's slow log"], " = 1;\n")); len(got) != 1 {
		t.Errorf("%q", got)
	}
}

func TestAStatementPastTheLimitIsRefusedByItsLine(t *testing.T) {
	for _, filling := range []string{"xxxxxxxx", "xxxxxxx\n"} {
		_, err := statementsOf("\t\t 8 Query\tBEGIN\n\t\t 8 Query\tDO '" + strings.Repeat(filling, MaxStatement/8+1))
		if err == nil || !strings.Contains(err.Error(), "line 2 is longer than the limit of 16 MB") {
			t.Errorf("%q: %v", filling, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, log := range logs {
		f.Add(log)
	}
	f.Fuzz(func(t *testing.T, log string) {
		last := 0
		_, _ = Read(strings.NewReader(log), func(e *Entry) error {
			if e.Line <= last {
				t.Errorf("line %d comes after line %d", e.Line, last)
			}
			last = e.Line
			return nil
		})
	})
}
