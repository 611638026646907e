package cli

import (
	"cmp"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"locktop/internal/lab/labtest"
)

var update = flag.Bool("update", false, "rewrite the manual's output from the demo")

// An example in the manual is a command on the demo, and the lines of its output that the comment above it names.
var example = regexp.MustCompile("(?s)<!-- output from \"(.*?)\" for (\\d+) lines -->\n```console\n\\$ locktop (.*?)\n(.*?)```\n")

func TestTheManualShowsWhatTheDemoGives(t *testing.T) {
	if _, offset := time.Now().Zone(); offset != 0 {
		t.Skip("the manual's times are in UTC")
	}
	docs, err := filepath.Abs("../../docs")
	labtest.Check(t, err)
	folder := t.TempDir()
	labtest.Check(t, os.CopyFS(folder, os.DirFS("../paste/testdata")))
	t.Chdir(folder)
	expect(t, 0, "", "demo", "--save", "demo.jsonl.gz")
	checked := 0
	for _, name := range []string{"audit.md", "incident.md", "contention.md", "deadlocks.md", "origins.md", "why.md"} {
		page, err := os.ReadFile(filepath.Join(docs, name))
		labtest.Check(t, err)
		fresh := example.ReplaceAllStringFunc(string(page), func(block string) string {
			checked++
			parts := example.FindStringSubmatch(block)
			count, _ := strconv.Atoi(parts[2])
			out := expect(t, 0, parts[1], append([]string{"--no-defaults"}, strings.Fields(parts[3])...)...)
			lines := strings.SplitAfter(out[strings.LastIndexByte(out[:max(strings.Index(out, parts[1]), 0)], '\n')+1:], "\n")
			return strings.TrimSuffix(block, parts[4]+"```\n") + strings.Join(lines[:min(count, len(lines))], "") + "```\n"
		})
		if *update {
			labtest.Check(t, os.WriteFile(filepath.Join(docs, name), []byte(fresh), 0o644))
		} else if fresh != string(page) {
			t.Errorf("docs/%s is out of date (-update mends it). It should read:\n%s", name, fresh)
		}
	}
	if checked < 5 {
		t.Errorf("only %d examples were found", checked)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range new(options).command().Commands() {
		if !strings.Contains(cmd.Example, "locktop "+cmd.Name()) {
			t.Errorf("%s has no example", cmd.Name())
		}
	}
}

func TestTheManualShowsTheTagsThatTheLabRuns(t *testing.T) {
	page, err := os.ReadFile("../../docs/origins.md")
	labtest.Check(t, err)
	blocks := regexp.MustCompile("(?s)<!-- (\\S+) -->\n```\\w+\n(.*?)```\n").FindAllStringSubmatch(string(page), -1)
	for _, block := range blocks {
		program, err := os.ReadFile(filepath.Join("../lab/apps/programs", block[1]))
		if labtest.Check(t, err); string(program) != block[2] {
			t.Errorf("docs/origins.md differs from %s", block[1])
		}
	}
	if len(blocks) != 4 {
		t.Errorf("%d files are shown", len(blocks))
	}
}

func TestACommandsHelpIsAboutThatCommand(t *testing.T) {
	labtest.Contains(t, expect(t, 0, "During an incident:", "--help"), "--ssl-ca", "--max-wait", "--record", "--login-path")
	for _, cmd := range new(options).command().Commands() {
		shared, listed := sharedFlagsOf[cmd.Name()]
		help := expect(t, 0, cmd.Example, cmd.Name(), "--help")
		if labtest.Lacks(t, help, "--ssl-ca"); !listed || strings.Count(help, "\n") > 32 {
			t.Errorf("%s is listed: %t, and its help is:\n%s", cmd.Name(), listed, help)
		}
		for name := range strings.FieldsSeq(shared.names) {
			labtest.Contains(t, help, "--"+name+" ")
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				labtest.Contains(t, help, "--"+flag.Name+" ")
			}
		})
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	labtest.Check(t, err)
	link, punctuation := regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`), regexp.MustCompile(`[^\w\n #-]`)
	for _, page := range append(pages, "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(page)
		labtest.Check(t, err)
		for _, to := range link.FindAllStringSubmatch(string(text), -1) {
			target, err := os.ReadFile(filepath.Join(filepath.Dir(page), cmp.Or(to[1], filepath.Base(page))))
			anchors := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(target)), ""), " ", "-")
			if err != nil || to[2] != "" && !strings.Contains(anchors, "#-"+to[2]+"\n") {
				t.Errorf("%s links to %s#%s, which is not there", page, to[1], to[2])
			}
		}
	}
}
