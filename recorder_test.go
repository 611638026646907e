//go:build unix

package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
)

func output(args ...string) string {
	out, _ := exec.Command(program, append([]string{"--no-defaults"}, args...)...).CombinedOutput()
	return string(out)
}

func TestTheRecorderAsAService(t *testing.T) {
	t.Parallel()
	server, dir := labtest.Start(t, "8.4"), t.TempDir()
	folder, gauges := filepath.Join(dir, "recordings"), filepath.Join(dir, "locktop.prom")
	record := append(server.Flags(), "record", "--dir", folder, "--prometheus-file", gauges)
	server.Crash()
	first := locktop(t, record...)
	first.prints("reconnecting")
	labtest.Contains(t, output(record[1:]...), "another recorder")
	labtest.Check(t, server.Resume())
	first.prints("reconnected, and recording")
	labtest.Check(t, first.Cmd.Process.Signal(syscall.SIGHUP))

	stage, truth := labtest.Play(t, server, "hot-row")
	listed := func(words string) func() bool {
		return func() bool { return strings.Contains(output("incidents", folder), words) }
	}
	stage.Until("the incident", listed("35 blocked by "+truth.Roots[0]))
	gaugesHave := func(part string) func() bool {
		return func() bool {
			text, _ := os.ReadFile(gauges)
			return strings.Contains(string(text), part)
		}
	}
	stage.Until("the gauges", gaugesHave("locktop_waiters 35"))
	labtest.Check(t, first.Cmd.Process.Kill())
	first.ExitCode(patience)
	second := locktop(t, record...)
	second.prints("recording to")
	stage.Until("the second gap", listed("the recorder was not running"))
	labtest.Contains(t, output("incidents", folder), "cannot connect")

	ticket := output("report", folder, "--incident", "1")
	ticketLines := strings.Split(ticket, "\n")
	labtest.Contains(t, strings.Join(ticketLines[:min(len(ticketLines), 10)], "\n"), truth.Roots[0], "FOR UPDATE", "35")
	if lines := strings.Count(ticket, "\n"); lines >= 80 {
		t.Errorf("the ticket has %d lines", lines)
	}
	piece := filepath.Join(dir, "piece.gz")
	labtest.Contains(t, output("cut", folder, piece, "--incident", "1", "--redact"), "wrote")
	masked := output("report", piece)
	// The key's number depends on what else the polls have caught before it.
	number := strings.TrimPrefix(regexp.MustCompile(`id=\?\d+`).FindString(masked), "id=?")
	labtest.Contains(t, masked, "35 blocked", "id=?"+number+" ", "WHERE id = ?"+number+" ")
	labtest.Lacks(t, masked, "id=1", "id = 1")

	// Gauges that cannot be renewed, and those of a recorder that has stopped, do not pass for a calm server.
	labtest.Check(t, os.RemoveAll(folder))
	second.prints("begins again")
	stage.Until("the deletion's gap", listed("deleted or moved"))
	stage.Until("the full disk", func() bool { return os.Symlink("/dev/full", gauges+".new") == nil })
	second.prints("cannot write the gauges")
	stage.Until("the gauges", gaugesHave("locktop_recording 1"))
	second.Type("\x03")
	second.ends(0)
	if !gaugesHave("locktop_up 0")() || gaugesHave("locktop_waiters")() {
		t.Error("a recorder that has stopped leaves its gauges up")
	}
}

func TestAFleet(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	stage, truth := labtest.Play(t, server, "leaking-pool")
	hung, _ := labtest.Proxy(t, server)
	hung.Freeze(true)
	defer hung.Freeze(false)
	args := []string{"--no-defaults", "-u", "root", "--password=", "fleet", address(hung.Port), address(server.Port)}
	labtest.Contains(t, output(append(args[1:], "--json", "--connect-timeout", "1")...), `"waiters": 90`, `"error": "cannot connect`)
	u := locktop(t, args...)
	u.sees("", "> "+address(server.Port), "90 blocked by 26", "not answered")
	u.sees("\r", "K kills 26 connections: frees 90")
	u.sees("K", "Kill 26 connections on "+address(server.Port))
	u.sees("yes 26\r", "26 gone.")
	if stage.Connections("id IN ("+strings.Join(truth.Roots, ",")+")") > 0 {
		t.Error("some are left")
	}
	u.sees("x", "1 Wait tree")
	u.sees("q", "2 servers")
	u.Type("q")
	u.ends(0)
}

func address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

func TestARecordingPastALimitIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	plan := `{"plan":{"steps":[` + strings.Repeat("{},", 190_000) + "{}]}}\n"
	for want, text := range map[string]string{
		"200,000 objects":    `{"mark":{"waiters":1},"reading":{"sessions":[` + strings.Repeat("{},", 10_000_000) + "{}]}}\n",
		"1,000,000 readings": strings.Repeat(`{"mark":{},"reading":{}}`+"\n", 1_500_000),
		"256 MB":             strings.Repeat(plan, 12),
	} {
		var packed bytes.Buffer
		packer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
		_, err := io.WriteString(packer, `{"locktop_recording":1}`+"\n"+text)
		path := filepath.Join(t.TempDir(), "large.jsonl.gz")
		labtest.Check(t, errors.Join(err, packer.Close(), os.WriteFile(path, packed.Bytes(), 0o600)))
		out, _ := exec.Command("sh", "-c", `ulimit -v 3000000; exec "$0" --no-defaults report "$1"`, program, path).CombinedOutput()
		labtest.Contains(t, string(out[:min(len(out), 500)]), want, "limit")
	}
}

func TestAMissingUnitDeletesNothing(t *testing.T) {
	t.Parallel()
	port, err := lab.FreePort()
	labtest.Check(t, err)
	dir := t.TempDir()
	old := filepath.Join(dir, time.Now().UTC().Add(-48*time.Hour).Format("locktop-20060102T150405.000Z.jsonl.gz"))
	output("demo", "--save", old)
	record := []string{"record", "--dir", dir, "-h", "127.0.0.1", "-P", strconv.Itoa(port), "--duration", "200ms"}
	labtest.Contains(t, output(append(record, "--keep", "7")...), "add a unit, such as 7d")
	labtest.Contains(t, output(append(record, "--keep", "0")...), "would delete every recording")
	labtest.Contains(t, output(append(record, "--max-size", "5000")...), "add a unit, such as 5000M")
	for _, keep := range []string{"604800", "300000d"} {
		labtest.Contains(t, output(append(record, "--keep", keep)...), "recording to")
	}
	_, err = os.Stat(old)
	labtest.Check(t, err)
}

func TestCutCopiesDamageAsAGap(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path, piece := filepath.Join(dir, "night.gz"), filepath.Join(dir, "piece.gz")
	file, err := recording.Create(path, 1<<20)
	labtest.Check(t, err)
	for i := range 100 {
		s := sample.Reading(i, 3)
		labtest.Check(t, file.Add(recording.Entry{Mark: new(s.Mark()), Reading: s}))
	}
	labtest.Check(t, file.Close())
	data, _ := os.ReadFile(path)
	data[len(data)/2] ^= 4
	labtest.Check(t, os.WriteFile(path, data, 0o600))
	labtest.Contains(t, output("cut", path, piece), "readings and 1 gap")
	labtest.Contains(t, output("incidents", piece), "1 incident and 1 gap", "damaged")
}
