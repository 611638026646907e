//go:build unix

package main

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

// Every place that holds the application's text gets this, as a string or as a number.
// The number is too long to turn up by chance in the nanoseconds of a time.
const markedText, markedNumber = "zebra", "777123987"

// stageMarked leaves a deadlock, a timeout and a wait of each kind, with marked values throughout.
func stageMarked(stage *lab.Stage) {
	const update = "UPDATE tag SET n = " + markedNumber + " WHERE name = 'zebra"
	stage.Do("CREATE TABLE shop.tag (name VARCHAR(20) PRIMARY KEY, n INT)", "INSERT INTO shop.tag VALUES ('zebra1', 0), ('zebra2', 0), ('zebra3', 0)")
	first, second := stage.Connect("app", "BEGIN", update+"1' /* zebra */"), stage.Connect("app", "BEGIN", update+"2' -- zebra")
	first.Block(update + "2'")
	second.Collide(update + "1'")
	stage.Connect("app", "XA START 'zebra'", update+"3'", "XA END 'zebra'", "XA PREPARE 'zebra'").Leave()
	stage.Undo("XA ROLLBACK 'zebra'")
	stage.Connect("app", "SET innodb_lock_wait_timeout = 1").Start(update + "3'")
	stage.Connect("batch", "BEGIN", "INSERT INTO stock VALUES ("+markedNumber+", 1) /*file='zebra.py%3A1',zebra='a',traceparent='zebra'*/", "DO GET_LOCK('zebra.held', 0)")
	stage.Crowd(12, "app", lab.Same("DELETE FROM stock WHERE id = "+markedNumber))
	stage.Connect("app").Block("SELECT GET_LOCK('zebra.held', 3600)")
	stage.Connect("deploy").Block("ALTER TABLE stock ADD note TEXT COMMENT 'zebra'")
}

func unpacked(t *testing.T, path string) string {
	file, err := os.Open(path)
	labtest.Check(t, err)
	defer file.Close()
	unpacker, err := gzip.NewReader(file)
	labtest.Check(t, err)
	text, err := io.ReadAll(unpacker)
	labtest.Check(t, err)
	return string(text)
}

// MariaDB knows no holder's statement, so its sentences name the lock instead.
func TestNoOutputShowsAMarkedValue(t *testing.T) {
	labtest.Each(t, []string{"8.4", lab.MariaDB}, nil, func(t *testing.T, server *lab.Server) {
		stage, dir, flags := labtest.Stage(t, server), t.TempDir(), server.Flags()[1:]
		swept := func(what, text string) {
			t.Helper()
			for _, value := range []string{markedText, markedNumber, "7a65627261"} { // the last is the text in hex
				if at := strings.Index(text, value); at >= 0 {
					t.Errorf("%s shows a value: %q", what, text[max(at-150, 0):min(at+50, len(text))])
				}
			}
		}
		sweep := func(commands ...string) {
			for _, command := range commands {
				text := output(slices.Concat(flags, strings.Fields(command), []string{"--redact"})...)
				if swept(command, text); len(text) < 40 {
					t.Errorf("%s printed only %q", command, text)
				}
			}
		}
		folder := filepath.Join(dir, "folder")
		recorder := locktop(t, append(server.Flags(), "record", "--dir", folder)...)
		turns := server.NewStageOf(nil)
		turns.TakeTurns(6, "zebra.turns", 50*time.Millisecond)
		turns.TakeRows(4, "/*line:zebra.rb:7,job:zebra*/ UPDATE stock SET qty = 1 WHERE id = 9", 50*time.Millisecond)
		stage.Until("a spell of contention", func() bool { return strings.Contains(output("incidents", folder), "on average") })
		sweep("profile --duration 1", "profile --duration 1 --json", "snapshot", "check")
		labtest.Check(t, turns.Close())

		stageMarked(stage)
		u := locktop(t, append(server.Flags(), "--redact", "--record", "night.gz")...)
		u.sees("", "K kills")
		sweep("snapshot", "snapshot --json", "check", "holders shop.stock", "holders shop.stock --json", "deadlock --raw", "deadlock --json --raw",
			"fleet "+address(server.Port), "fleet --json "+address(server.Port))
		for _, step := range [][2]string{
			{"\r", "Details of"}, {"e", "Plan of"}, {"q2", "CHANGED"}, {"3", "3 Metadata"}, {"6", "6 Blame"}, {"5", "Pattern"}, {"r", "TRANSACTION"},
			{"q!", "Notices"}, {"q1gjl\r", "Waits for"}, {"yqgK", "Type yes"}, {"yes\r", "gone: "}, {"xw", "Wrote"},
		} {
			u.sees(step[0], step[1])
		}
		u.Type("\x03")
		recorder.Type("\x03")
		u.ends(0)
		recorder.ends(0)
		swept("the screen", u.Output())
		swept("the screen's recording", unpacked(t, filepath.Join(u.home, "night.gz")))
		files, _ := filepath.Glob(filepath.Join(u.home, "*.md"))
		for _, path := range append(files, filepath.Join(u.home, ".local/state/locktop/kills.log")) {
			text, err := os.ReadFile(path)
			labtest.Check(t, err)
			swept(path, string(text))
		}

		labtest.Contains(t, output("report", folder), markedText, markedNumber)
		piece := filepath.Join(dir, "piece.gz")
		sweep("incidents "+folder, "incidents --json "+folder, "report "+folder, "report --incident 1 "+folder, "report --incident 2 "+folder,
			"report "+folder+" --baseline "+folder, "profile "+folder, "profile --json "+folder, "replay "+folder, "cut "+folder+" "+piece)
		swept("the cut", unpacked(t, piece))
	})
}
