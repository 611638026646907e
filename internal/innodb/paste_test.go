package innodb

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/model"
)

func eachLine(text string, change func(i int, line string) string) string {
	lines := strings.Split(text, "\n")
	for i := range lines {
		lines[i] = change(i, lines[i])
	}
	return strings.Join(lines, "\n")
}

func asJSON(v any) string {
	text, _ := json.MarshalIndent(v, "", " ")
	return string(text)
}

var wrappings = map[string]func(string) string{
	"one line": func(s string) string { return strings.ReplaceAll(s, "\n", " ") },
	"folded anywhere": func(s string) string {
		random, words := rand.New(rand.NewPCG(1, 2)), strings.Fields(s)
		for i := range words {
			words[i] += []string{" ", " ", " ", " ", "\n"}[random.IntN(5)]
		}
		return strings.Join(words, "")
	},
	"br": func(s string) string { return strings.ReplaceAll(s, "\n", "<BR />") },
	"paragraphs": func(s string) string {
		return eachLine(html.EscapeString(s), func(_ int, l string) string { return `<p class="x">` + l + "</p>" })
	},
	"entities": func(s string) string { return strings.ReplaceAll(html.EscapeString(s), "`", "&#96;") },
	"markdown": strings.NewReplacer("*", `\*`, "_", `\_`, "`", "\\`", "(", `\(`, ")", `\)`).Replace,
	"no stars": strings.NewReplacer("*** ", "").Replace,
	"container": func(s string) string {
		return eachLine(s, func(i int, l string) string { return fmt.Sprintf("db-1  | %s\nweb-1 | GET /cart/%d", l, i) })
	},
	"times": func(s string) string {
		return eachLine(s, func(i int, l string) string {
			return fmt.Sprintf("[pod/db-0/mysql] 2026-01-05T10:00:00.%dZ %s", i*37, l)
		})
	},
	"JSON lines": func(s string) string {
		return eachLine(s, func(i int, l string) string {
			return fmt.Sprintf(`{"n":"%d","text":%s,"stream":"stderr"}`, i, asJSON(l+"\n"))
		})
	},
	"JSON in JSON": func(s string) string {
		return asJSON(map[string]string{"body": asJSON(map[string]string{"log": s}), "by": "ops"})
	},
	"JSON list": func(s string) string { return asJSON(strings.Split(s, "\n")) },
}

func gist(deadlocks []model.Deadlock) (text string) {
	for _, d := range deadlocks {
		text += fmt.Sprintln(d.Stamp, d.Victim, diagnose.PatternOf(&d).Code)
		for _, p := range d.Parties {
			text += fmt.Sprintln(p.Connection, p.User, p.RowLocks, oneLine(string(p.Statement)), p.Wants)
		}
	}
	return text
}

func TestAnyWrappingReadsAsTheCleanText(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*")
	tried := 0
	for _, path := range paths {
		if name := filepath.Base(path); strings.HasSuffix(name, ".batch") || name[0] == '9' || strings.HasPrefix(name, "8.0") { // 8.4 stands for these
			continue
		}
		clean := read(t, path)
		if starts := regexp.MustCompile(`(?m)^.*deadlock detected`).FindAllStringIndex(clean, -1); len(starts) > 3 {
			clean = clean[starts[len(starts)-3][0]:]
		}
		want := gist(scanAll(t, clean))
		for name, wrap := range wrappings {
			tried++
			got := append(strings.Split(gist(scanAll(t, wrap(clean))), "\n"), make([]string, len(want))...)
			for i, line := range strings.Split(want, "\n") {
				if got[i] != line {
					t.Errorf("%s as %s:\n%s\nwant:\n%s", path, name, got[i], line)
					break
				}
			}
		}
	}
	if tried == 0 {
		t.Fatal("no report was found")
	}
}

func TestSignsOfADeadlockAreNeverNoDeadlock(t *testing.T) {
	for text, cause := range map[string]string{
		"ERROR 1213 (40001): Deadlock found when trying to get lock":                                      "error that a client got",
		`{"subsystem": "InnoDB", "msg": "Transactions deadlock detected, dumping detailed information."}`: "plain error log",
		"server ts thread txn_id lock_mode wait_hold victim query\n":                                      "pt-deadlock-logger",
		"LATEST DETECTED DEADLOCK\n(a screenshot)\n":                                                      "paste it again",
		"nothing of the kind, though innodb_deadlock_detect is ON":                                        "",
	} {
		err := ScanDeadlocks(strings.NewReader(text), nil, func(model.Deadlock) error { return errors.New("one was found") })
		if (err == nil) != (cause == "") || !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestGaleraConflict(t *testing.T) {
	all := scanAll(t, "*** Priority TRANSACTION:\nTRANSACTION 31, ACTIVE 0 sec\nMySQL thread id 3, OS thread handle 1, query id 9 System lock\n\n"+
		"*** Victim TRANSACTION:\nTRANSACTION 30, ACTIVE 2 sec\nMySQL thread id 40, OS thread handle 2, query id 8 10.0.3.7 app init\nCOMMIT\n"+
		"*** WAITING FOR THIS LOCK TO BE GRANTED:\nRECORD LOCKS space id 9 page no 3 n bits 72 index PRIMARY of table `shop`.`stock` trx id 30 lock_mode X\n")
	if len(all) != 1 || all[0].Victim != "40" || diagnose.PatternOf(&all[0]).Code != "galera-conflict" || len(all[0].Problems) > 0 {
		t.Errorf("%+v", all)
	}
}

func FuzzReflow(f *testing.F) {
	for _, wrap := range wrappings {
		f.Add(wrap("*** (1) TRANSACTION:\nTRANSACTION 5, ACTIVE 0 sec\nMySQL thread id 1, query id 2 h u update\nINSERT INTO t VALUES (1)\n 0: len 1; hex 61;"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if lines := reflow(text); len(lines) > 2*len(text) {
			t.Errorf("%d lines from %d bytes", len(lines), len(text))
		}
	})
}

func TestSalvageLosesAndLeaksNothing(t *testing.T) {
	clean := read(t, "testdata/8.4-three.vertical")
	wrapped := wrappings["JSON lines"](clean) + "\n" + `{"msg":"START TRANSACTION failed"}` + "\n"
	if got, one := gist(scanAll(t, wrapped+clean)), gist(scanAll(t, clean)); got != one+one {
		t.Errorf("a wrapped report and then a clean one give:\n%s", got)
	}
	for _, statement := range []string{
		"UPDATE stock SET n = 'O&#39;Brien secret', ", "(SELECT 'please update secret now') ", "UPDATE stock SET n = 'see mysql tables in use secret', ",
	} {
		for _, name := range []string{"one line", "JSON lines", "br"} {
			for _, d := range scanAll(t, wrappings[name](strings.ReplaceAll(clean, "UPDATE stock SET ", statement))) {
				if masked := MaskReport(string(d.Raw)) + sqltext.Mask(string(d.Parties[0].Statement)); strings.Contains(masked, "secret") || !strings.HasPrefix(string(d.Parties[0].Statement), statement) {
					t.Errorf("%s as %s: %s", statement, name, d.Parties[0].Statement)
				}
			}
		}
	}
}

func TestAReportWithPartsCutOut(t *testing.T) {
	whole := read(t, "testdata/8.4-three.vertical")
	clean := scanAll(t, whole)[0]
	without := func(text, pattern, put string) string { return regexp.MustCompile(pattern).ReplaceAllString(text, put) }
	sides := func(d model.Deadlock) (text string) {
		for _, p := range d.Parties {
			if text += p.Trx; p.Wants != nil {
				text += fmt.Sprintf(" wants %s %s; ", p.Wants.Index, p.Wants.Mode)
			}
		}
		return text
	}
	dotted := without(without(whole, `(?m)^MySQL thread id.*\n`, "... "), `space id .* (index PRIMARY) .* trx id \d+`, "... $1 ...")
	waits := "From the LATEST DETECTED DEADLOCK:\n" + strings.Join(regexp.MustCompile(`RECORD LOCKS.* waiting`).FindAllString(whole, 3), "\n\n")
	for name, c := range map[string]struct {
		text, pattern string
		problems      int
	}{
		"masked bytes":        {without(whole, `hex \w+;`, "hex xxxxxxxx;"), "opposite-order", 0},
		"a side's heading":    {without(whole, `(?s)\*\*\* \(2\) TRANSACTION:.*?(\*\*\* \(2\) WAITING)`, "$1"), "opposite-order", 0},
		"dots":                {dotted, "opposite-order", 0},
		"dots and no records": {without(dotted, `(?m)^(Record lock| ?\d: len).*\n`, ""), "unknown", 0},
		"only the waits":      {waits, "unknown", 1},
	} {
		got := scanAll(t, c.text)
		if len(got) != 1 || sides(got[0]) != sides(clean) || diagnose.PatternOf(&got[0]).Code != c.pattern || len(got[0].Problems) != c.problems {
			t.Errorf("%s: %s%+v", name, gist(got), got)
		}
	}
	if got := scanAll(t, dotted)[0].Parties[1].Statement; got != clean.Parties[1].Statement {
		t.Errorf("after dots, the statement is %q", got)
	}
	firstSide, _, _ := strings.Cut(read(t, "testdata/mariadb-three.vertical"), "*** (2) TRANSACTION")
	if got := scanAll(t, firstSide)[0]; sides(got) != "131 wants PRIMARY X,REC_NOT_GAP; 132" || len(got.Parties[1].Holds) != 1 {
		t.Errorf("MariaDB's first side: %+v", got)
	}
}
