package optfile

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

func write(t testing.TB, path, text string) string {
	t.Helper()
	labtest.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	labtest.Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func home(t *testing.T) string {
	dir := t.TempDir()
	t.Setenv("LOCKTOP_LAB", lab.Home())
	t.Setenv("HOME", dir)
	t.Setenv("MYSQL_TEST_LOGIN_FILE", filepath.Join(dir, ".mylogin.cnf"))
	return dir
}

// printed is the options as my_print_defaults prints them.
func printed(t *testing.T, choice Choice) []string {
	t.Helper()
	options, err := Load(choice, []string{"client", "mysql"}, func(string) {})
	labtest.Check(t, err)
	var lines []string
	for _, o := range options {
		if line := "--" + o.Name; o.Bare {
			lines = append(lines, line)
		} else {
			lines = append(lines, line+"="+o.Value)
		}
	}
	return lines
}

func printedByMySQL(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command(lab.Program("8.4", "my_print_defaults"), append(args, "--show", "client", "mysql")...).Output()
	labtest.Check(t, err)
	return strings.Split(strings.TrimSuffix(string(out), "\n"), "\n")
}

const tricky = `# a comment
; another
[mysqld]
user = mysql
[client]
password = "p#ss;word" # comment
password='it''s'
password=p#w
password = semi;colon
password = "back\\slash\s\"q\""
password = $HOME%(x)s` + "`tick`" + `
password=
password
  host   =   db1   
[ MySQL]
ignored
[MYSQL]
no-auto-rehash
prompt=\u@\h [\d]>\_
[client_prod]
user=prod
`

func TestAgreesWithMyPrintDefaults(t *testing.T) {
	labtest.Require(t, "8.4")
	dir := home(t)
	write(t, filepath.Join(dir, "conf.d", "b.cnf"), "[client]\nport=2\n")
	write(t, filepath.Join(dir, "conf.d", "a.cnf"), "[client]\nport=1\n")
	write(t, filepath.Join(dir, "conf.d", "c.bak"), "[client]\nport=3\n")
	one := write(t, filepath.Join(dir, "one.cnf"), "[mysql]\nuser=included\n")
	file := write(t, filepath.Join(dir, ".my.cnf"), strings.Replace(tricky, "[ MySQL]\nignored\n", "", 1)+"!includedir "+dir+"/conf.d\n!include "+one+"\n[client]\nlast=1")
	extra := write(t, filepath.Join(dir, "extra.cnf"), "[client]\nuser=extra\n")
	for flags, choice := range map[string]Choice{
		"--defaults-file=" + file:                                    {File: file},
		"--defaults-file=" + file + " --defaults-group-suffix=_prod": {File: file, GroupSuffix: "_prod"},
		"--defaults-extra-file=" + extra:                             {ExtraFile: extra},
	} {
		if got, want := printed(t, choice), printedByMySQL(t, strings.Fields(flags)...); !slices.Equal(got, want) {
			t.Errorf("%s:\n%q\nwant\n%q", flags, got, want)
		}
	}
}

func TestAgreesWithMysqlConfigEditor(t *testing.T) {
	labtest.Require(t, "8.4")
	home(t)
	for _, args := range [][]string{{"--user=everyone"}, {"--login-path=prod", "--user=dba", "--host=db1", "--port=3307"}} {
		labtest.Check(t, exec.Command(lab.Program("8.4", "mysql_config_editor"), append([]string{"set"}, args...)...).Run())
	}
	got := printed(t, Choice{NoDefaults: true, LoginPath: "prod"})
	if want := printedByMySQL(t, "--no-defaults", "--login-path=prod"); !slices.Equal(got, want) || len(got) != 4 {
		t.Errorf("%q, want %q", got, want)
	}
	if _, err := Load(Choice{NoDefaults: true, LoginPath: "typo"}, nil, nil); err == nil {
		t.Error("a login path that does not exist is passed over")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	dir := home(t)
	want := printed(t, Choice{File: write(t, filepath.Join(dir, "clean"), tricky)})
	for name, text := range map[string]string{"CRLF": strings.ReplaceAll(tricky, "\n", "\r\n"), "BOM": "\uFEFF" + tricky, "spaced": strings.ReplaceAll(tricky, "\n", "\n\n\t")} {
		if got := printed(t, Choice{File: write(t, filepath.Join(dir, name), text)}); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
	for cause, text := range map[string]string{
		"before the first group": "password=hunter2\n", "group's name": "[client\npassword=hunter2", "larger than 1 MB": strings.Repeat("#\n", maxSize),
		"includes itself": "!include " + filepath.Join(dir, "bad"),
	} {
		_, err := Load(Choice{File: write(t, filepath.Join(dir, "bad"), text)}, []string{"client"}, nil)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(tricky))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decrypt(data)
		r := reader{groups: []string{"client"}}
		_ = r.parse("file", data, maxDepth) // at this depth it opens no other file
		for _, o := range r.options {
			if o.Group != "client" || strings.ContainsAny(o.Name, "_=\n") {
				t.Fatalf("%+v", o)
			}
		}
	})
}
