//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"locktop/internal/lab/labtest"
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
	first.sees("", "reconnecting")
	labtest.Contains(t, output(record[1:]...), "another recorder")
	labtest.Check(t, server.Resume())
	first.sees("", "reconnected, and recording")
	labtest.Check(t, first.Cmd.Process.Signal(syscall.SIGHUP))

	stage, truth := labtest.Play(t, server, "hot-row")
	listed := func(words string) func() bool {
		return func() bool { return strings.Contains(output("incidents", folder), words) }
	}
	stage.Until("the incident", listed("35 blocked by "+truth.Roots[0]))
	text, _ := os.ReadFile(gauges)
	labtest.Contains(t, string(text), "locktop_waiters 35")
	labtest.Check(t, first.Cmd.Process.Kill())
	first.ExitCode(patience)
	locktop(t, record...).sees("", "recording to")
	stage.Until("the second gap", listed("the recorder was not running"))
	labtest.Contains(t, output("incidents", folder), "cannot connect")

	ticket := output("report", folder, "--incident", "1")
	labtest.Contains(t, strings.Join(strings.Split(ticket, "\n")[:10], "\n"), truth.Roots[0], "FOR UPDATE", "35")
	if lines := strings.Count(ticket, "\n"); lines >= 80 {
		t.Errorf("the ticket has %d lines", lines)
	}
	piece := filepath.Join(dir, "piece.gz")
	labtest.Contains(t, output("cut", folder, piece, "--incident", "1", "--redact"), "wrote")
	masked := output("report", piece)
	labtest.Contains(t, masked, "35 blocked", "id=?1", "WHERE id = ?1")
	labtest.Lacks(t, masked, "id=1", "id = 1")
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
	u.sees("\r", "K kills the 26: frees 90")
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
