//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/faketidb"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/terminal"
	"locktop/model"
)

var program string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "locktop-test")
	if err == nil {
		program, err = terminal.Build(dir)
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	code := labtest.Share(m)
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

const patience = 30 * time.Second

// user is the real program on a real terminal, in a home folder of its own.
type user struct {
	*terminal.Terminal
	t    *testing.T
	home string
}

func start(t *testing.T, env []string, args ...string) user {
	t.Helper()
	cmd, home := exec.Command(args[0], args[1:]...), t.TempDir()
	cmd.Dir, cmd.Env = home, append([]string{"HOME=" + home}, env...)
	screen, err := terminal.Start(cmd, 80, 24)
	labtest.Check(t, err)
	t.Cleanup(screen.Close)
	return user{screen, t, home}
}

func locktop(t *testing.T, args ...string) user {
	t.Helper()
	return start(t, nil, append([]string{program}, args...)...)
}

func (u user) sees(keys string, parts ...string) {
	u.t.Helper()
	u.Type(keys)
	if err := u.Await(patience, terminal.Shows(parts...)); err != nil {
		u.t.Fatalf("want %q, but %v", parts, err)
	}
}

// prints waits for a plain line. The screen would not do, as it breaks a line wherever a path or a port has pushed it to the edge.
func (u user) prints(part string) {
	u.t.Helper()
	if err := u.Await(patience, func(string) bool { return strings.Contains(u.Output(), part) }); err != nil {
		u.t.Fatalf("want %q printed, but %v", part, err)
	}
}

func (u user) ends(want int) {
	u.t.Helper()
	code := u.ExitCode(patience)
	if err := u.Await(patience, func(string) bool { return u.Restored() }); code != want || err != nil {
		u.t.Fatalf("exit code %d, want %d; terminal restored: %t\n%s", code, want, err == nil, u.Screen())
	}
}

func through(server *lab.Server, port int) []string {
	return append(server.Flags(), "-P", strconv.Itoa(port))
}

func TestFromKeysToARealKill(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage, truth := labtest.Play(t, server, "hot-row")
		root := truth.Roots[0]
		u := locktop(t, append(server.Flags(), "--record", "night.gz")...)
		u.sees("", "35 blocked by "+root, "×35", "1 Wait tree", "2 Transactions (36)", "3 Metadata locks", "4 Row locks", "5 Latest deadlock")
		u.sees("je", "PRIMARY")
		u.sees("qkK", "Kill "+root, "Frees 35.", "KILL CONNECTION "+root)
		u.sees("no", "1 Wait tree")
		if stage.Connections("id = "+root) != 1 {
			t.Fatal("killed without a yes")
		}
		u.sees("Kyes\r", "gone: ")
		u.sees("x", "No lock waits")
		if qty := stage.Count("SELECT qty FROM shop.stock WHERE id = 1"); qty != 500-35 {
			t.Errorf("qty is %d", qty)
		}
		u.Resize(160, 45)
		u.sees("{", "PAST", "35 blocked", "UPDATE stock SET qty = qty - 1 WHERE id = 1")
		u.Type("q")
		u.ends(0)

		log, _ := os.ReadFile(filepath.Join(u.home, ".local/state/locktop/kills.log"))
		labtest.Contains(t, string(log), `"id":"`+root+`"`, `"outcome":"gone"`)
		replay := locktop(t, "replay", filepath.Join(u.home, "night.gz"))
		replay.sees("", "RECORDING", "35 blocked by "+root)
		replay.sees("je", "recorded for", "PRIMARY")
	})
}

func TestAPasteOpensTheScreenWithNothingToKill(t *testing.T) {
	t.Parallel()
	capture, err := filepath.Abs("internal/paste/testdata/migration.txt")
	labtest.Check(t, err)
	u := start(t, nil, "sh", "-c", `"$0" --no-defaults why - < "$1"`, program, capture)
	u.sees("", "PASTE", "read: processlist", "inferred", "ALTER TABLE", "Latest deadlock: The paste shows none")
	u.sees("\r", "Details of")
	u.sees("qq", "Run next", "metadata_locks")
	u.ends(0)
}

func TestTheWholeProgramOnTheTiDBStandIn(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	c := faketidb.New(t, server, "8.5", faketidb.Behaviour{GlobalKill: true})
	holder := c.Open(faketidb.Session{Node: faketidb.Far, ID: "1268776964", Age: time.Minute, Keys: 2, Earlier: []string{lab.Sell}})
	c.Wait(c.Open(faketidb.Session{Node: faketidb.Near, ID: "7", Age: time.Minute, Waited: 9 * time.Second, Running: lab.Sell}), holder, "digest")
	u := locktop(t, through(server, c.Port)...)
	u.sees("", "TiDB 8.5.0", "1 blocked by 1268776964", "stock handle=1", faketidb.Far, "conflicts")
	labtest.Lacks(t, u.Screen(), "new waits", "LOCKED")
	u.sees("\r", "update stock set qty = qty - ?", "node "+faketidb.Far)
	u.sees("qje", "SCAN: reads all of stock")
	u.sees("qkKyes\r", "2 keys locked or written", "gone: ")
	u.sees("x", "No lock waits")
}

func TestEveryWayOutRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	stage, _ := labtest.Play(t, server, "hot-row")
	proxy, _ := labtest.Proxy(t, server)
	proxy.Rewrite(func(statement string) string {
		if strings.Contains(statement, "EXPLAIN") {
			return "DO SLEEP(3600)"
		}
		return statement
	})
	stuck := func() int { return stage.Connections("info = 'DO SLEEP(3600)'") }
	for _, signal := range []syscall.Signal{0, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		u := locktop(t, through(server, proxy.Port)...)
		u.sees("", "35 blocked")
		u.sees("je", "Asking for the plan")
		if stage.Until("EXPLAIN to hang", func() bool { return stuck() == 1 }); signal == 0 {
			u.Type("\x03")
		}
		labtest.Check(t, u.Cmd.Process.Signal(signal))
		u.ends(0)
		stage.Until("the statement to be stopped", func() bool { return stuck() == 0 })
	}

	// A quit overtakes a suspend that is waiting for the server.
	impatient := locktop(t, through(server, proxy.Port)...)
	impatient.sees("", "35 blocked")
	impatient.sees("je", "Asking for the plan")
	stage.Until("EXPLAIN to hang", func() bool { return stuck() == 1 })
	impatient.Type("\x1a\x03")
	impatient.ends(0)
	stage.Until("the statement to be stopped", func() bool { return stuck() == 0 })

	shell := start(t, []string{"PS1=shell$ "}, "sh", "-i")
	shell.sees(program+" "+strings.Join(server.Flags(), " ")+"\r", "35 blocked")
	shell.sees("\x1a", "Stopped", "shell$")
	if !shell.Restored() {
		t.Error("a suspend leaves the terminal raw")
	}
	// A thread sends its last row a moment before it goes back to sleep.
	stage.Until("no statement to run", func() bool { return stage.Connections("user = 'root' AND command <> 'Sleep'") == 1 })
	stage.Connect("app").Block(lab.Sell)
	shell.sees("fg\r", "36 blocked")
	shell.sees("q", "shell$")
}

func TestSurvivesARestart(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "5.7")
	server.NewStage().HotRow(2)
	u := locktop(t, server.Flags()...)
	u.sees("", "2 blocked")
	u.sees("3", "instrument is off")
	u.sees("1", "FOR UPDATE")
	labtest.Check(t, server.Exec("DO SLEEP(3)")) // runs are told apart by when they started
	u.sees("Kyes", "Type yes")
	server.Crash()
	u.sees("", "STALE", "reconnecting")
	labtest.Check(t, server.Resume())
	u.sees("", "Kill cancelled", "No lock waits")
}

func TestPasswordsAppearNowhere(t *testing.T) {
	t.Parallel()
	server := labtest.Start(t, "8.4")
	labtest.Check(t, server.Exec("CREATE USER dba IDENTIFIED BY 'hunter2'", "GRANT PROCESS ON *.* TO dba"))
	stage := labtest.Stage(t, server)
	stage.Connect("backup", "FLUSH TABLES WITH READ LOCK")
	stage.Connect("app").Block("UPDATE orders SET status = 'x' /* IDENTIFIED BY 'hunter2' */")
	flags := slices.Concat(server.Flags(), []string{"-udba", "--read-only"})
	asked, given := locktop(t, append(flags, "-p")...), locktop(t, append(flags, "-phunter2")...)
	asked.prints("Enter password:")
	labtest.Check(t, asked.Await(patience, func(string) bool { return !asked.Restored() }))
	asked.sees("hunter2\r", "1 blocked")
	given.sees("", "1 blocked")
	given.sees("j\r", "Running     UPDATE orders")
	labtest.Lacks(t, asked.Output()+given.Output(), "hunter2", "K kill")
	if runtime.GOOS == "linux" {
		arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", given.Cmd.Process.Pid))
		labtest.Contains(t, string(arguments), "-pxxxxxxx")
	}
	interrupted := locktop(t, append(flags, "-p")...)
	labtest.Check(t, interrupted.Await(patience, func(string) bool { return !interrupted.Restored() }))
	interrupted.Type("\x03")
	interrupted.ends(1)
}

func TestARecordingSurvivesKill9AndCanBeFollowed(t *testing.T) {
	t.Parallel()
	server, path := labtest.Start(t, "8.4"), filepath.Join(t.TempDir(), "night.gz")
	recorder := locktop(t, append(server.Flags(), "record", path, "--redact", "-i", "250ms")...)
	recorder.prints("recording to")
	colleague := locktop(t, "replay", "--follow", path)
	colleague.sees("", "No lock waits")
	labtest.Play(t, server, "hot-row")
	colleague.sees("", "35 blocked", "stock id=?")
	recorder.Close()
	report, err := exec.Command(program, "--no-defaults", "report", path, "--baseline", path).Output()
	labtest.Check(t, err)
	labtest.Contains(t, string(report), "| Most waiters at once | 35 | 35 | none |")
}

func TestDemoOnAnyTerminal(t *testing.T) {
	t.Parallel()
	u := locktop(t, "--no-defaults", "demo")
	u.sees("", "DEMO RECORDING", "57 blocked", "├─ ×35")
	u.sees("\r", "Program     shop-api")
	u.sees("e", "qty - 1 WHERE id = 1", "recorded for", "PRIMARY")
	u.sees("q}}}", "locks the gap")
	u.sees("}", "6 Blame", "views.py:12", "FROM inventory WHERE id")
	u.sees("\r", "api/checkout/", "takes the lock", "of the hold")
	u.sees("q", "6 Blame")
	u.sees("n", "opposite order")
	u.Resize(1, 1)
	u.Type("j5\rq")
	u.Resize(80, 24)
	u.sees("", "opposite-order")
	labtest.Contains(t, u.Output(), "31;1m")
	labtest.Lacks(t, u.Output(), "38;5;", "38;2;")

	plain := start(t, []string{"LANG=C", "NO_COLOR=yes", "TERM=screen"}, program, "--no-defaults", "demo")
	plain.sees("", "57 blocked", "|- x35")
	if out := plain.Output(); strings.ContainsFunc(out, func(r rune) bool { return r > '~' }) || strings.Contains(out, "31m") || strings.Contains(out, "[31;") {
		t.Errorf("colour, or more than ASCII: %q", out)
	}
}

func TestAFrameThatCrossesAResizeLeavesNoMark(t *testing.T) {
	t.Parallel()
	u := locktop(t, "--no-defaults", "demo")
	u.sees("", "DEMO RECORDING", "57 blocked")
	tell := u.ResizeFarAway(160, 45)
	u.sees("}}}", "locks the gap")
	labtest.Contains(t, u.Output(), "\x1b[1;24r") // which makes the old height the scroll region
	tell()
	u.sees("", "DEMO RECORDING", "locks the gap", "─ Details")
}

func TestAQuitThatCrossesAResizeLeavesTheShellItsWindow(t *testing.T) {
	t.Parallel()
	u := locktop(t, "--no-defaults", "demo")
	u.sees("", "DEMO RECORDING", "57 blocked")
	u.ResizeFarAway(160, 45)
	u.sees("}}}", "locks the gap")
	labtest.Contains(t, u.Output(), "\x1b[1;24r")
	u.Type("q")
	u.ends(0)
	// The emulator keeps a region for each screen, but tmux has one for both, so the output is what counts.
	lastRegion := regexp.MustCompile(`(?s).*\x1b\[([\d;]*)r`)
	labtest.Check(t, u.Await(patience, func(string) bool { return lastRegion.FindStringSubmatch(u.Output())[1] == ";" }))
}

func TestAGuessIsKilledAlone(t *testing.T) {
	t.Parallel()
	stage, truth := labtest.Play(t, labtest.Start(t, lab.MariaDB), "idle-pool")
	u := locktop(t, append(stage.Flags(), "--redact")...)
	u.sees("", "K kills only "+truth.Roots[0], "None is open")
	u.sees("K", "may be innocent")
	u.sees("yes\r", truth.Roots[0]+" gone")
	u.sees("x", "The kill of "+truth.Roots[0]+" has held")
	if left := stage.Connections("user = 'app'"); left != 12+3 {
		t.Errorf("%d connections are left", left)
	}

	// check may start between two turns of a job, and must wait for the next.
	meetsATurn := func(args ...string) {
		t.Helper()
		// At the very start of a turn, the count of waiters is over its limit before their average is.
		breach := regexp.MustCompile(`^LOCKTOP (WARNING|CRITICAL) - .*(waits? on average|waiters) \(limit`)
		if line := output(append(stage.Flags()[1:], args...)...); !breach.MatchString(line) {
			t.Errorf("%v has missed the job: %s", args, line)
		}
	}
	stage.Periodic(lab.PeriodicLocks[2], 3*time.Second, 2*time.Second, 20)
	meetsATurn("check")

	// So it must after a slow first reading, whose pause uses up much of the default duration.
	proxy, _ := labtest.Proxy(t, stage.Server)
	stall := sync.OnceFunc(func() { time.Sleep(300 * time.Millisecond) })
	proxy.Rewrite(func(statement string) string {
		if strings.Contains(statement, "INNODB STATUS") {
			stall()
		}
		return statement
	})
	stage.Until("the job to let go", func() bool { return stage.Connections("state = 'User lock'") == 0 })
	meetsATurn("-P", strconv.Itoa(proxy.Port), "check", "--duration", "30s")
}

// The standby has a stall too, whose holder has the same id, account and statement.
func TestHAProxySwitchesWhileAKillIsBeingConfirmed(t *testing.T) {
	t.Parallel()
	first, standby := labtest.Start(t, lab.MariaDB), labtest.Start(t, lab.MariaDB)
	stages := []*lab.Stage{labtest.Stage(t, first), labtest.Stage(t, standby)}
	holders := []*lab.Session{stages[0].Connect("app"), stages[1].Connect("app")}
	for holders[0].ID != holders[1].ID {
		behind := max(model.CompareIDs(holders[0].ID, holders[1].ID), 0)
		holders[behind].Leave()
		holders[behind] = stages[behind].Connect("app")
		labtest.Check(t, stages[behind].Err)
	}
	for i, stage := range stages {
		holders[i].Run("BEGIN", lab.Sell)
		stage.Crowd(12+i, "app", lab.Same(lab.Sell))
	}
	proxy, id := stages[0].HAProxy(standby), holders[0].ID
	labtest.Check(t, errors.Join(stages[0].Err, stages[1].Err))
	alive := func() [2]int { return [2]int{stages[0].Connections("id = " + id), stages[1].Connections("id = " + id)} }

	u := locktop(t, through(first, proxy.Port)...)
	u.sees("", "12 blocked by "+id, "K kills")
	u.sees("K", "Type yes")
	labtest.Check(t, proxy.Send("disable server mysql/first; shutdown sessions server mysql/first"))
	u.sees("yes\r", "was not killed: this is a different server")
	if alive() != [2]int{1, 1} {
		t.Fatalf("after the switch, %v are alive", alive())
	}
	u.sees("x", "13 blocked by "+id, "K kills")
	u.sees("K", "Type yes")
	u.sees("yes\r", "gone: ")
	if alive() != [2]int{1, 0} {
		t.Errorf("%v are alive", alive())
	}
}
