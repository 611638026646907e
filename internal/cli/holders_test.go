package cli

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

func TestHoldersChecksAMigrationOnTheSourceAndItsReplica(t *testing.T) {
	t.Parallel()
	const version = "5.7"
	primary, replica := labtest.Start(t, version, lab.SourceOptions...), labtest.Start(t, version, lab.ReplicaOptions(version)...)
	labtest.Check(t, replica.Replicate(primary))
	upstream := labtest.Stage(t, primary)
	downstream := replica.Follower(upstream)
	holders := func(code int, args []string, parts ...string) string {
		t.Helper()
		var out bytes.Buffer
		if got := Run(t.Context(), slices.Concat(primary.Flags(), []string{"holders"}, args), strings.NewReader(""), &out, &out); got != code {
			t.Errorf("%q: exit %d, want %d:\n%s", args, got, code, &out)
		}
		labtest.Contains(t, strings.Join(strings.Fields(out.String()), " "), parts...)
		return out.String()
	}
	const script = "-- 0042\nALTER TABLE stock ADD note TEXT COMMENT 'zebra';\n\nalter table orders add note TEXT;\n"
	migration := []string{"--sql", file(t, script)}
	holders(0, append(migration, "--replicas"), "Clear", "1 replica")

	reader := downstream.Connect("report", "BEGIN", "SELECT * FROM orders")
	holders(0, migration, "Clear")
	there := reader.ID + "@" + replica.Flags()[2]
	holders(2, []string{"shop.orders", "--replicas"}, "Not clear", there, "replication would wait")
	saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(script, "\n", "\r\n"))
	out := holders(2, []string{"--sql", file(t, saved), "--replicas", "--json", "--redact"},
		`"line": 2, "statement": "ALTER TABLE stock ADD note TEXT COMMENT ?", "schema": "shop", "understood": true, "clear": true`, `"clear": false, "holders": [ "`+there)
	labtest.Lacks(t, out, "zebra")

	holders(3, []string{"--sql", file(t, "USE shop; CALL tidy();\nDROP TABLE stokc")}, "2 statements could not be checked", "no table shop.stokc")
	holders(3, []string{"--sql", file(t, "-- nothing\n")}, "has no statement")
	holders(3, []string{"--sql", file(t, strings.Repeat("DO 1;", 5001))}, "5,000 statements")
	labtest.Check(t, downstream.Close())
	replica.Crash()
	holders(3, []string{"shop.orders", "--replicas"}, "Not known", "The replica")
}
