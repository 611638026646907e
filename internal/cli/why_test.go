package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/recording"
	servers "locktop/internal/server"
)

func TestWhyNeverTakesTheUnknownForCalm(t *testing.T) {
	const capture = "../paste/testdata/migration.txt"
	expect(t, 1, "locktop why reads SHOW PROCESSLIST", "--no-defaults", "why", file(t, "it hangs"))
	expect(t, 1, "zcat", "--no-defaults", "why", file(t, "\x1f\x8b\x08 a packed log"))
	expect(t, exitUsage, "is a recording", "--no-defaults", "why", "demo.jsonl.gz")
	expect(t, 0, "UPDATE users …", "--no-defaults", "why", "--redact", file(t, "Error 1205 (SQL: update `users` set `name` = hunter2 where `id` = 1)"))
	expect(t, 0, "id = 1", "--no-defaults", "why", file(t, `msg=ER_LOCK_DEADLOCK sql=delete from t where id = 1 password=hunter2`))
	expect(t, 1, "has no file", "--no-defaults", "why", t.TempDir())
	expect(t, exitUsage, "name one with --recording", "--no-defaults", "why", capture, "--at", "03:12")
	expect(t, exitUsage, "has none, such as 1205", "--no-defaults", "why", capture, "--recording", "demo.jsonl.gz")
	expect(t, 0, "which locktop why explains", "--no-defaults", "deadlock", capture)
	expect(t, 0, "in opposite order", "--no-defaults", "why", "../innodb/testdata/8.4-three.vertical")

	logged := file(t, "Lock wait timeout exceeded [UPDATE stock SET note = 'zebra' WHERE id = 1]")
	expect(t, 0, "which locktop why explains", "--no-defaults", "deadlock", logged)
	labtest.Contains(t, expect(t, 0, "is not known, because", "--no-defaults", "why", logged), "It is the victim", "SHOW ENGINE INNODB STATUS", "zebra")
	labtest.Contains(t, expect(t, 0, `"root": null`, "--no-defaults", "why", logged, "--json"), `"complete": false`)
	expect(t, 0, "its line has no time; give one with --at", "--no-defaults", "why", logged, "--recording", "demo.jsonl.gz")
	expect(t, 0, "outside the recording", "--no-defaults", "why", logged, "--recording", "demo.jsonl.gz", "--at", "2020-01-05 03:12")
	labtest.Lacks(t, expect(t, 0, "UPDATE stock", "--no-defaults", "why", logged, "--redact", "--json"), "zebra")
}

type tracedError struct {
	Code     int
	Root     *string
	Inferred bool
	Origin   struct{ File string }
	Doubt    string
	Clock    string `json:"time_doubt"`
}

func TestAnApplicationsErrorFindsItsBlocker(t *testing.T) {
	labtest.Each(t, labtest.Usually("8.4"), lab.WithHistory, func(t *testing.T, server *lab.Server) {
		stage, path := labtest.Stage(t, server), filepath.Join(t.TempDir(), "recording")
		holder := stage.Connect("app", "BEGIN", lab.Sell+" /*file='cart.py%3A12'*/")
		bystander := stage.Connect("batch", "BEGIN", "UPDATE orders SET status = 'x' WHERE id = 10")
		stage.Connect("app").Block("DELETE FROM orders WHERE id = 10")
		// A recorder slows down on a busy machine, so the test takes each reading itself.
		writer, err := recording.Create(path, 1<<30)
		labtest.Check(t, err)
		link := labtest.Link(t, server.Settings())
		link.Slack = time.Minute
		live, splitter := servers.SourceOf(link), recording.Splitter{}
		record := func() {
			lab.RefreshTrx()
			snapshot, err := live.Snapshot(t.Context())
			labtest.Check(t, err)
			for _, entry := range splitter.Split(snapshot) {
				labtest.Check(t, writer.Add(entry))
			}
		}
		var log []string
		fails := func(s *lab.Session, statement string) time.Time {
			err := s.Result()
			log = append(log, fmt.Sprintf("%s %v [%s]", time.Now().Format(time.RFC3339Nano), err, statement))
			return time.Now()
		}
		record()
		waiter := stage.Connect("app", "SET innodb_lock_wait_timeout = 5").Block(lab.Sell)
		record()
		timedOut := fails(waiter, lab.Sell)
		want := []tracedError{{Code: 1205, Root: &holder.ID}}
		if server.IsMySQL8() {
			const noWait = "SELECT qty FROM stock WHERE id = 1 FOR UPDATE NOWAIT"
			fails(waiter.Start(noWait), noWait)
			want = append(want, tracedError{Code: 3572, Root: &holder.ID, Inferred: true})
		}
		record()
		// The lighter side is the victim.
		victim := stage.Connect("app", "BEGIN", "SELECT qty FROM stock WHERE id = 2 FOR UPDATE")
		holder.Block("UPDATE stock SET qty = 0 WHERE id = 2")
		fails(victim.Start("DELETE FROM stock WHERE id = 1"), "DELETE FROM stock WHERE id = 1")
		want = append(want, tracedError{Code: 1213, Root: &holder.ID})
		record()
		labtest.Check(t, errors.Join(stage.Err, writer.Close()))

		trace := func(text string, args ...string) []tracedError {
			var parsed struct{ Errors []tracedError }
			args = append([]string{"--no-defaults", "why", file(t, text), "--recording", path, "--json"}, args...)
			labtest.Check(t, json.Unmarshal([]byte(expect(t, 0, `"errors"`, args...)), &parsed))
			return parsed.Errors
		}
		got := trace(strings.Join(log, "\n"))
		for i := range want {
			if want[i].Origin.File = "cart.py:12"; len(got) == len(want) {
				want[i].Doubt = got[i].Doubt
			}
		}
		if !reflect.DeepEqual(got, want) {
			text, _ := json.Marshal(got)
			t.Errorf("%s\nof %q, with the holder %s and the bystander %s", text, log, holder.ID, bystander.ID)
		}
		const bare = " Error 1205 (HY000): Lock wait timeout exceeded"
		if got := trace(bare, "--at", timedOut.Format(time.RFC3339))[0]; got.Root == nil || *got.Root != holder.ID {
			t.Errorf("with no statement: %+v", got)
		}
		elsewhere := timedOut.Add(-time.Second).Add(5 * time.Hour).Format(time.DateTime)
		if got := trace(elsewhere + bare)[0]; got.Root != nil || !strings.Contains(got.Clock, "in another zone it falls in incident") {
			t.Errorf("from another zone: %+v", got)
		}
	})
}
