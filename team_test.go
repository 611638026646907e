//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/lab/terminal"
	"locktop/internal/recording"
)

type listedIncident struct {
	ID, Server, Ended, Event string
	Kills                    []struct {
		Target, By     string
		Inferred, Held bool
	}
	Notes []struct{ Text string }
}

func incidentsIn(folder string, flags ...string) []listedIncident {
	var list struct{ Incidents []listedIncident }
	_ = json.Unmarshal([]byte(output(append([]string{"incidents", folder, "--json"}, flags...)...)), &list) // it may have nothing yet
	return list.Incidents
}

// openToAll is a folder that other logins can reach.
func openToAll(t *testing.T) string {
	dir := t.TempDir()
	labtest.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	labtest.Check(t, os.Chmod(dir, 0o777))
	return dir
}

// as runs a copy of the program under a login's number and a group. Only root can do so.
func as(t *testing.T, name string, login, group uint32, args ...string) user {
	return asCommand(t, login, group, []string{"SUDO_USER=" + name}, "./locktop", args...)
}

func asCommand(t *testing.T, login, group uint32, env []string, command string, args ...string) user {
	home := openToAll(t)
	labtest.Check(t, exec.Command("install", "-m", "755", program, filepath.Join(home, "locktop")).Run())
	cmd := exec.Command(command, args...)
	cmd.Dir, cmd.Env = home, slices.Concat(env, []string{"HOME=" + home})
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: login, Gid: login, Groups: []uint32{group}}}
	screen, err := terminal.Start(cmd, 80, 24)
	labtest.Check(t, err)
	t.Cleanup(screen.Close)
	return user{screen, t, home}
}

func TestAPairSharesAnIncident(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it takes root to run under other logins")
	}
	t.Parallel()
	const dba, others = 61000, 61999
	server, folder := labtest.Start(t, "8.4"), filepath.Join(openToAll(t), "recordings")
	recorder := as(t, "", 61001, dba, append(server.Flags(), "record", "--dir", folder, "--group", strconv.Itoa(dba))...)
	recorder.prints("recording to")
	stage, truth := labtest.Play(t, server, "hot-row")
	watch := append(server.Flags(), "--dir", folder)
	first, second := as(t, "first", 61002, dba, watch...), as(t, "second", 61003, dba, watch...)
	as(t, "stranger", 61004, others, watch...).prints("cannot share")
	first.sees("", "K kills "+truth.Roots[0])
	second.sees("", "35 blocked")
	stage.Until("the incident", func() bool { return len(incidentsIn(folder)) == 1 })
	first.sees("Nit is the cart\r", "in the logbook")
	second.sees("", "first@", "it is the cart")
	second.sees("K", "Type yes", "it is the cart")
	second.sees("yes\r", "gone: ")
	first.sees("", "Sent by second@")
	as(t, "third", 61005, dba, "--no-defaults", "note", folder, "told the developers").prints("added to incident")
	late := as(t, "late", 61006, dba, watch...)
	late.sees("", "told the developers")
	late.sees("L", "it is the cart", "KILL CONNECTION "+truth.Roots[0]+" by second@")

	stage.Until("its end", func() bool { return incidentsIn(folder)[0].Ended == "killed" })
	incident := incidentsIn(folder)[0]
	if len(incident.Kills) != 1 || !strings.HasPrefix(incident.Kills[0].By, "second@") || len(incident.Notes) != 2 {
		t.Errorf("%+v", incident)
	}
	second.sees("x", "has held for")
	second.sees("w", "Wrote ")
	written, _ := filepath.Glob(filepath.Join(second.home, "*.md"))
	ticket, _ := os.ReadFile(written[0])
	piece := filepath.Join(t.TempDir(), "piece.gz")
	output("cut", folder, piece, "--incident", incident.ID)
	for _, text := range []string{string(ticket), output("report", folder, "--incident", incident.ID), output("report", piece, "--incident", incident.ID)} {
		labtest.Contains(t, text, "35 blocked by "+truth.Roots[0], " by second@", "That held", "Ended: by the kill", "it is the cart")
	}
	labtest.Lacks(t, output("report", folder, "--incident", "1", "--redact"), "cart")
}

func TestOneRecorderCoversAFleetAndPages(t *testing.T) {
	t.Parallel()
	withHistory, without, dir := labtest.Start(t, "8.4"), labtest.Start(t, lab.MariaDB), t.TempDir()
	hung, _ := labtest.Proxy(t, withHistory)
	hung.Freeze(true)
	defer hung.Freeze(false)
	folder, gauges := filepath.Join(dir, "recordings"), filepath.Join(dir, "locktop.prom")
	// The command outlasts each incident's start, and holds up neither the recording nor the other server's page.
	page := `cat >"$(mktemp ` + dir + `/page-$LOCKTOP_EVENT-XXXX)"; [ $LOCKTOP_EVENT = end ] || sleep 5`
	recorder := locktop(t, "--no-defaults", "-u", "root", "--password=", "record", "--dir", folder, "--redact", "--prometheus-file", gauges, "--on-incident", page,
		address(hung.Port), address(withHistory.Port), address(without.Port))
	recorder.prints("recording to")
	paged := func(event string) (pages []listedIncident) {
		paths, _ := filepath.Glob(filepath.Join(dir, "page-"+event+"-*"))
		for _, path := range paths {
			var one listedIncident
			if text, _ := os.ReadFile(path); json.Unmarshal(text, &one) == nil {
				pages = append(pages, one)
				labtest.Lacks(t, string(text), "user_id=20")
			}
		}
		return pages
	}
	stage, truth := labtest.Play(t, withHistory, "gap-lock")
	otherStage, otherTruth := labtest.Play(t, without, "hot-row")
	stage.Until("both pages", func() bool { return len(paged("start")) == 2 })
	stage.Until("the gauges of the hung server, and of every waiter", func() bool {
		text, _ := os.ReadFile(gauges)
		return strings.Contains(string(text), `locktop_up{server="`+address(hung.Port)+`"} 0`) &&
			strings.Contains(string(text), `locktop_waiters{server="`+address(without.Port)+`"} 35`)
	})
	labtest.Check(t, stage.Err)
	labtest.Contains(t, output("note", folder, "which?"), "choose one with --server")
	labtest.Contains(t, output("profile", folder), "choose one with --server")

	stage.Do("KILL " + truth.Roots[0])
	otherStage.Do("KILL " + otherTruth.Roots[0])
	stage.Until("both ends", func() bool { return len(paged("end")) == 2 })
	for _, end := range paged("end") {
		listed := incidentsIn(folder, "--server", end.Server)
		if len(listed) != 1 || listed[0].ID != end.ID || end.Ended != "killed" || len(end.Kills) != 1 || !end.Kills[0].Held {
			t.Fatalf("paged %+v, and listed %+v", end, listed)
		}
		// A default MariaDB shows only that there was a kill.
		if kill, seen := end.Kills[0], end.Server == address(withHistory.Port); seen != strings.HasPrefix(kill.By, "root@") || seen == kill.Inferred {
			t.Errorf("on %s: %+v", end.Server, kill)
		}
	}
	if ranked := incidentsIn(folder, "--sort", "lost"); ranked[0].Server != address(without.Port) || len(incidentsIn(folder, "--table", "orders", "-u", "root")) != 1 {
		t.Errorf("ranked: %+v", ranked)
	}
	replay := locktop(t, "--no-defaults", "replay", folder)
	replay.sees("", address(without.Port), "35 blocked by "+otherTruth.Roots[0])
	recorder.Type("\x03")
	recorder.ends(0)
}

// This does what systemd would with the unit and the manual's lines: the login, the group, the umask and the two folders.
func TestTheUnitAsTheManualSetsItUp(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it takes root to run under other logins")
	}
	t.Parallel()
	const service, dba, exporter = 61010, 61011, 61012
	settings := map[string]string{}
	for _, path := range []string{"packaging/locktop.service", "docs/recording.md"} {
		text, err := os.ReadFile(path)
		labtest.Check(t, err)
		for _, line := range regexp.MustCompile(`(?m)^(\w+)="?(.*?)"?$`).FindAllStringSubmatch(string(text), -1) {
			settings[line[1]] = line[2]
		}
	}
	server, root := labtest.Start(t, "8.4"), openToAll(t)
	for folder, mode := range map[string]string{"var/lib/" + settings["StateDirectory"]: "StateDirectoryMode", "run/" + settings["RuntimeDirectory"]: "RuntimeDirectoryMode"} {
		labtest.Check(t, exec.Command("install", "-d", "-m", settings[mode], "-o", strconv.Itoa(service), "-g", strconv.Itoa(dba), filepath.Join(root, folder)).Run())
	}
	labtest.Check(t, os.WriteFile(filepath.Join(root, "my.cnf"), fmt.Appendf(nil, "[client]\nhost=127.0.0.1\nport=%d\nuser=root\n", server.Port), 0o644))
	options := strings.ReplaceAll(strings.TrimPrefix(settings["Environment"], "OPTIONS="), settings["Group"], strconv.Itoa(dba))
	command := strings.NewReplacer("/usr/bin/locktop", "", "${CREDENTIALS_DIRECTORY}", root, "$OPTIONS", options, "/var/", root+"/var/", "/run/", root+"/run/").Replace(settings["ExecStart"])
	recorder := asCommand(t, service, dba, nil, "sh", "-c", "umask "+settings["UMask"]+"; exec ./locktop"+command)
	recorder.prints("recording to")
	stage, truth := labtest.Play(t, server, "hot-row")
	folder := filepath.Join(root, "var/lib/locktop")
	stage.Until("the incident", func() bool { return len(incidentsIn(folder)) == 1 })
	as(t, "", 61013, dba, "--no-defaults", "incidents", folder).prints("35 blocked by " + truth.Roots[0])
	as(t, "", exporter, exporter, "--no-defaults", "incidents", folder).prints("permission denied")
	asCommand(t, exporter, exporter, nil, "grep", "^locktop_waiters", filepath.Join(root, "run/locktop/locktop.prom")).prints("locktop_waiters 35")
}

// The recorder has been started again without its group, and with one more server.
func TestWhatAMemberMayNotReadIsAGap(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it takes root to run under other logins")
	}
	t.Parallel()
	const dba = 61000
	folder := filepath.Join(openToAll(t), "recordings")
	record := func(group *int, second int, servers ...string) {
		store := &recording.Store{Dir: folder, Keep: time.Hour, MaxSize: 1 << 30, Group: group}
		labtest.Check(t, store.Open())
		defer store.Close()
		for _, server := range servers {
			f, s := store.Folder(server), sample.Reading(second, 0)
			labtest.Check(t, errors.Join(f.Add(recording.Entry{Mark: new(s.Mark()), Reading: s}), f.Close()))
		}
	}
	record(new(dba), 0, "db1")
	record(nil, 60, "db1", "db2")
	member := as(t, "first", 61002, dba, "--no-defaults", "incidents", folder)
	member.prints("db2 is left out")
	member.prints("jsonl.gz: permission denied; start the recorder with a --group")
	member.prints("and 1 gap")
	as(t, "first", 61002, dba, "--no-defaults", "report", folder, "--server", "db1").prints("may not read that part")
	labtest.Lacks(t, output("incidents", folder), "denied")
}
