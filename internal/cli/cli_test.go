package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

// TestMain keeps the tester's own option files and variables out of the tests.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"LOCKTOP_LAB": lab.Home(), "MYSQL_TEST_LOGIN_FILE": "/no/such/file", "MYSQL_HOST": "", "MYSQL_TCP_PORT": "", "MYSQL_UNIX_PORT": "", "MYSQL_PWD": "",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(labtest.Share(m))
}

// expect runs a command line, and returns all that it printed.
func expect(t *testing.T, code int, words string, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	if got := Run(t.Context(), args, strings.NewReader(""), &out, &out); got != code || !strings.Contains(out.String(), words) {
		t.Errorf("%q: exit %d, want %d with %q:\n%s", args, got, code, words, &out)
	}
	if code != 0 && strings.Count(out.String(), "\n") != 1 {
		t.Errorf("%q: a failure must be one line:\n%s", args, &out)
	}
	labtest.Lacks(t, out.String(), "hunter2")
	return out.String()
}

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	labtest.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func settled(t *testing.T, args ...string) *options {
	t.Helper()
	o := &options{}
	root := o.command()
	root.RunE = func(cmd *cobra.Command, args []string) error { return o.settle(cmd, args) }
	root.SetArgs(o.respell(args))
	labtest.Check(t, root.Execute())
	return o
}

func TestFlagsBeatTheURLWhichBeatsFilesWhichBeatTheEnvironment(t *testing.T) {
	t.Setenv("MYSQL_HOST", "env")
	t.Setenv("MYSQL_TCP_PORT", "1")
	t.Setenv("MYSQL_UNIX_PORT", "/env.sock")
	t.Setenv("MYSQL_PWD", "env")
	path := file(t, "[client]\nport=2\nuser=file\nssl_mode=required\nmax_allowed_packet=1G\n[mysql]\npassword='p#w;'\nsafe-updates\ninterval=9\n"+
		"[locktop]\ninterval=2\nread-only\nredact=OFF\nmax_wait=1m\nloose-future=1\n")
	for want, args := range map[string][]string{
		"env 1 /env.sock me env ":        {"--no-defaults", "-ume"},
		"env 2 /env.sock file p#w; ":     {"--defaults-file", path},
		"::1 3  url p@w shop":            {"--defaults-file", path, "mysql://url:p%40w@[::1]:3/shop"},
		"flag 4  flag =pw other":         {"--defaults-file=" + path, "-hflag", "-P4", "-u", "flag", "-p=pw", "-S/flag.sock", "-A", "-Dother", "mysql://url:x@url:3/shop"},
		"env 2 /env.sock file \x00 shop": {"--defaults-file", path, "-p", "shop"},
	} {
		o := settled(t, args...)
		c := o.connection
		if got := fmt.Sprintf("%s %d %s %s %s %s", c.Host, c.Port, c.Socket, c.User, c.Password, o.database); got != want {
			t.Errorf("%q: %q, want %q", args, got, want)
		}
	}
	o := settled(t, "--defaults-file", path, "--connect_timeout=3")
	if o.interval != 2*time.Second || !o.readOnly || o.redact || o.limits.Wait != time.Minute || o.connection.Timeout != 3*time.Second || o.connection.TLS.Mode != "required" {
		t.Errorf("%+v", o)
	}
}

func TestMistakesGetOneLineAndNoPassword(t *testing.T) {
	for words, args := range map[string][]string{
		"unknown shorthand":     {"-Xphunter2"},
		"unknown flag":          {"--pasword=hunter2"},
		"no space":              {"snapshot", "shop", "-p", "hunter2"},
		"percent-encoded":       {"mysql://u:hunter2/x@host"},
		"at least 250ms":        {"-i", "0.1"},
		"write a whole number":  {"-P", "abc"},
		"4K or more":            {"--max-size=lots"},
		"VERIFY_IDENTITY":       {"--ssl-mode=on"},
		"needs a terminal":      {"--record", "f"},
		`no setting "passwrod"`: {"--defaults-file", file(t, "[locktop]\npasswrod hunter2")},
		"port needs a whole":    {"--defaults-file", file(t, "[client]\nport=hunter2")},
	} {
		if args[0] != "--defaults-file" {
			args = append(args, "--no-defaults")
		}
		expect(t, exitUsage, words, args...)
	}
	expect(t, 3, "LOCKTOP UNKNOWN - unknown flag", "check", "--nonsense")
	expect(t, 1, "not a locktop recording", "--no-defaults", "replay", file(t, "text"))
	expect(t, 0, "locktop ", "--version")
}

func TestAMistypedCommandMakesNoConnection(t *testing.T) {
	nowhere := []string{"--no-defaults", "-S", filepath.Join(t.TempDir(), "no.sock")}
	expect(t, exitUsage, "did you mean locktop snapshot?", append(nowhere, "snapshto")...)
	expect(t, exitUsage, "did you mean locktop audit?", append(nowhere, "adit")...)
	expect(t, 0, "locktop "+buildVersion(), "version")
	expect(t, 1, "no such socket", append(nowhere, "dev")...)
}

func TestDeadlockNeedsNoServer(t *testing.T) {
	const log = "../innodb/testdata/8.4-error.log"
	labtest.Contains(t, expect(t, 0, "10 deadlocks, from 8 bugs.", "--no-defaults", "deadlock", log), "probably 10 (hex 8000000a)", "rolled back", "'A15'")
	labtest.Lacks(t, expect(t, 0, "lock_mode X", "--no-defaults", "deadlock", "--redact", "--raw", log), "A15", "8000000a", "龙井")
	var parsed struct{ Deadlocks []struct{ Pattern string } }
	if err := json.Unmarshal([]byte(expect(t, 0, "", "--no-defaults", "deadlock", log, "--json")), &parsed); err != nil || len(parsed.Deadlocks) != 10 {
		t.Errorf("%d deadlocks: %v", len(parsed.Deadlocks), err)
	}
	expect(t, 0, "There is no deadlock in the input", "--no-defaults", "deadlock", "-")
	expect(t, 0, `"deadlocks": []`, "--no-defaults", "deadlock", "--json", file(t, "nothing here"))
	expect(t, 1, "zcat FILE", "--no-defaults", "deadlock", file(t, "\x1f\x8b\x08 a packed log"))
	expect(t, 0, "in opposite order", "--no-defaults", "deadlock", "demo.jsonl.gz")
	expect(t, 1, "no such file", "--no-defaults", "deadlock", "missing.log")
}

func TestCommandsOnARealServer(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4"}, nil, func(t *testing.T, server *lab.Server) {
		run := func(code int, words string, args ...string) string {
			t.Helper()
			lab.RefreshTrx()
			return expect(t, code, words, append(args, server.Flags()...)...)
		}
		run(0, "LOCKTOP OK - 0 waiters", "check")
		run(0, " wait=0s;;30000000 ", "check", "--max-wait=30000000")
		run(0, "remembers no deadlock", "deadlock")
		stage, _ := labtest.Play(t, server, "deadlock-gap")
		run(0, "gap before (user_id=20, id=20)", "deadlock")
		stage.Do("DO SLEEP(1.1)")
		run(1, "LOCKTOP WARNING - a transaction open", "check", "--max-transaction=0")
		labtest.Check(t, stage.Close())

		_, truth := labtest.Play(t, server, "chain")
		run(0, "57 blocked by "+truth.Roots[0])
		run(0, `"blocked": 57`, "snapshot", "--json")
		labtest.Lacks(t, run(0, "stock id=?", "snapshot", "--redact"), "id=1", "id = 5")
		run(2, "LOCKTOP CRITICAL - 57 waiters (limit 10)", "check")
		run(0, "LOCKTOP OK", "check", "--max-waiters=57", "--max-wait=1h", "--max-metadata-wait=1h", "--max-transaction=1h")
		run(0, "locktop_waiters 57\n", "check", "--prometheus", "--max-waiters=57", "--max-wait=1h", "--max-metadata-wait=1h", "--max-transaction=1h")
		path := filepath.Join(t.TempDir(), "recording")
		run(0, "recorded", "record", path, "--duration=1.5")
		run(1, "never overwritten", "record", path)
		run(0, "57 blocked by", "report", path)
		var out bytes.Buffer
		if code := Run(t.Context(), append(server.Flags(), "record", path+"2", "--max-size=4K", "-i", "250ms"), nil, &out, &out); code != 1 || !strings.Contains(out.String(), "size cap") {
			t.Errorf("exit %d: %s", code, &out)
		}

		labtest.Check(t, server.Exec("CREATE USER nobody"))
		expect(t, 3, "LOCKTOP UNKNOWN - could not look", append(server.Flags(), "check", "-unobody")...)
		expect(t, 1, "GRANT PROCESS", append(server.Flags(), "deadlock", "-unobody")...)
		expect(t, 0, "Could not look", append(server.Flags(), "-unobody")...)
	})
}

func TestAnIDThatIsAMomentOffOpensItsIncident(t *testing.T) {
	expect(t, 0, "35 blocked by 69", "--no-defaults", "report", "demo.jsonl.gz", "--incident", "20261227T141722Z")
	expect(t, 1, "there is no incident", "--no-defaults", "report", "demo.jsonl.gz", "--incident", "20261227T141600Z")
}
