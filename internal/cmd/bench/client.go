//go:build linux

package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/terminal"
)

// usage reads a running process's CPU time and peak memory.
func usage(pid int) (cpu time.Duration, peakMB float64) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
	if peak == nil {
		return 0, 0
	}
	for _, field := range strings.Fields(string(stat))[13:15] {
		ticks, _ := strconv.Atoi(field)
		cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	kilobytes, _ := strconv.Atoi(string(peak[1]))
	return cpu, float64(kilobytes) / 1000
}

// measureClients watches 50 waiters for 20 s with each tool.
func measureClients(program, version string) error {
	const watched, starts = 20, 5
	server, err := lab.Start(version)
	if err != nil {
		return err
	}
	defer server.Stop()
	stage := server.NewStage()
	holder := stage.HotRow(50).Roots[0]
	table("Client on "+version, "First useful screen, ms", "Peak memory, MB", "CPU, % of a core", "Bytes a second")
	for _, tool := range []struct {
		name    string
		command func() *exec.Cmd
		useful  func(string) bool
	}{
		{"locktop", func() *exec.Cmd { return exec.Command(program, server.Flags()...) }, terminal.Shows("50 blocked by " + holder)},
		{"innotop", func() *exec.Cmd { return innotopCommand(server) }, showsHolder(holder)},
	} {
		if tool.name == "innotop" && version != "5.7" { // Debian's knows no later MySQL
			continue
		}
		var firsts []time.Duration
		var screen *terminal.Terminal
		for i := range starts {
			time.Sleep(200 * time.Millisecond)
			start := time.Now()
			if screen, err = terminal.Start(tool.command(), 160, 45); err != nil {
				return err
			}
			err = screen.Await(toolLimit, tool.useful)
			if firsts = append(firsts, time.Since(start)); i < starts-1 || err != nil {
				screen.Close()
			}
			if err != nil {
				return err
			}
		}
		before, _ := usage(screen.Cmd.Process.Pid)
		written := len(screen.Output())
		time.Sleep(watched * time.Second)
		after, peak := usage(screen.Cmd.Process.Pid)
		slices.Sort(firsts)
		row(tool.name, ms(firsts[starts/2]), fmt.Sprintf("%.0f", peak), fmt.Sprintf("%.1f", (after-before).Seconds()*100/watched), fmt.Sprint((len(screen.Output())-written)/watched))
		screen.Close()
	}
	return stage.Close()
}

// measureFleet watches fifty addresses of one quiet server, with the screen and with the recorder.
func measureFleet(program, dir string) error {
	const servers, watched = 50, 40
	server, err := lab.Start("8.4")
	if err != nil {
		return err
	}
	defer server.Stop()
	args := []string{"--no-defaults", "-u", "root", "--password="}
	var addresses []string
	for range servers {
		proxy, err := lab.NewProxy(server.Port)
		if err != nil {
			return err
		}
		defer proxy.Close()
		addresses = append(addresses, "127.0.0.1:"+strconv.Itoa(proxy.Port))
	}
	table("50 quiet servers", "Ready, ms", "Peak memory, MB", "CPU, % of a core")
	record := []string{"record", "--dir", dir + "/fleet"}
	for _, run := range []struct {
		name, ready string
		args        []string
	}{
		{"fleet", "No lock waits", []string{"fleet"}},
		{"record", "recording to", record},
		{"record, with gauges and a pager", "recording to", append(record, "--prometheus-file", dir+"/fleet.prom", "--on-incident", "true")},
	} {
		start, cmd := time.Now(), exec.Command(program, slices.Concat(args, run.args, addresses)...)
		cmd.Env = []string{"HOME=" + dir}
		screen, err := terminal.Start(cmd, 160, 60)
		if err != nil {
			return err
		}
		err = screen.Await(toolLimit, terminal.Shows(run.ready))
		first := time.Since(start)
		time.Sleep(5 * time.Second) // for all to connect
		before, _ := usage(cmd.Process.Pid)
		time.Sleep(watched * time.Second)
		after, peak := usage(cmd.Process.Pid)
		if screen.Close(); err != nil {
			return err
		}
		row(run.name, ms(first), fmt.Sprintf("%.0f", peak), fmt.Sprintf("%.1f", (after-before).Seconds()*100/watched))
	}
	return nil
}

// measureLog explains two logs of 1 GB: one of deadlocks alone, and one in which they are a tenth.
func measureLog(program, dir string) error {
	reports, err := os.ReadFile("internal/innodb/testdata/8.4-error.log")
	if err != nil {
		return err
	}
	const note = "2026-01-05T14:02:11.000000Z 4711 [Note] [MY-010914] [Server] Aborted connection 4711 to db: 'shop' user: 'app' host: '10.0.3.7'.\n"
	table("1 GB error log", "Output", "Time, s", "Peak memory, MB")
	for _, kind := range []struct {
		name  string
		notes int
	}{{"a tenth deadlocks", 9 * len(reports) / len(note)}, {"all deadlocks", 0}} {
		path := dir + "/error.log"
		if err := repeatInto(path, slices.Concat(reports, bytes.Repeat([]byte(note), kind.notes)), 1e9); err != nil {
			return err
		}
		for _, output := range []string{"text", "JSON"} {
			seconds, peak, err := timeAndMemory(exec.Command(program, "--no-defaults", "deadlock", path, fmt.Sprint("--json=", output == "JSON")))
			if err != nil {
				return err
			}
			row(kind.name, output, fmt.Sprintf("%.1f", seconds), fmt.Sprintf("%.0f", peak))
		}
	}
	return nil
}

func repeatInto(path string, chunk []byte, size int) error {
	file, err := os.Create(path)
	for written := 0; written < size && err == nil; written += len(chunk) {
		_, err = file.Write(chunk)
	}
	return errors.Join(err, file.Close())
}

func timeAndMemory(cmd *exec.Cmd) (seconds, peak float64, err error) {
	start := time.Now()
	if err = cmd.Start(); err != nil {
		return 0, 0, err
	}
	// The kernel's own figure for a child starts from its parent's size.
	for now := 1.0; now > 0; time.Sleep(10 * time.Millisecond) {
		_, now = usage(cmd.Process.Pid)
		peak = max(peak, now)
	}
	err = cmd.Wait()
	return time.Since(start).Seconds(), peak, err
}
