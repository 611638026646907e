package paste

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"locktop/model"
)

func read(t testing.TB, text string) *Evidence {
	t.Helper()
	e := &Evidence{}
	if err := e.Read(strings.NewReader(text)); err != nil {
		t.Fatal(err)
	}
	return e
}

func captures(t testing.TB) map[string]string {
	paths, _ := filepath.Glob("testdata/*.txt")
	all := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		all[path] = string(text)
	}
	if len(all) == 0 {
		t.Fatal("there is no capture")
	}
	return all
}

func rowsOf(e *Evidence) map[Kind][][]string {
	rows := map[Kind][][]string{}
	for kind, table := range e.Tables {
		rows[kind] = table.Rows
	}
	return rows
}

func TestAPasteReadsAsTheClientPrintedIt(t *testing.T) {
	eachLine := func(prefix string) func(string) string {
		return func(s string) string { return prefix + strings.ReplaceAll(s, "\n", "\n"+prefix) }
	}
	for path, clean := range captures(t) {
		want := read(t, clean)
		if !want.ShowsAMoment() {
			t.Errorf("%s is not recognised", path)
		}
		for name, save := range map[string]func(string) string{
			"CRLF and BOM": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
			"UTF-16": func(s string) string {
				saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
				return saved
			},
			"quoted":         eachLine("> "),
			"CR":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			"double spacing": func(s string) string { return strings.ReplaceAll(s, "\n", "\n\n") },
			"chatter": func(s string) string {
				return "It hangs again | any idea?\n\n```\n" + s + "```\n\nThanks,\nstate: worried\n"
			},
		} {
			got := read(t, save(clean))
			if !reflect.DeepEqual(rowsOf(got), rowsOf(want)) || !reflect.DeepEqual(got.Status, want.Status) {
				t.Errorf("%s as %s:\n%q\nwant:\n%q", path, name, rowsOf(got), rowsOf(want))
			}
		}
	}
}

func TestAStatementMayHaveBarsAndLines(t *testing.T) {
	const statement = "UPDATE t SET a = b | 4,\n  state: = 'x'\nWHERE id = 1"
	for name, text := range map[string]string{
		"table": "| Id | Command | Time | State | Info |\n+--+\n| 7 | Query | 3 | updating | " + statement + " |\n| 8 | Sleep | 9 | | NULL |\n+--+\n",
		"tabs":  "Id\tCommand\tTime\tState\tInfo\n7\tQuery\t3\tupdating\t" + strings.ReplaceAll(statement, "\n", `\n`) + "\n8\tSleep\t9\t\tNULL\n",
		"vertical": "*** 1. row ***\n     Id: 7\nCommand: Query\n   Time: 3\n  State: updating\n   Info: " + statement +
			"\n*** 2. row ***\n     Id: 8\nCommand: Sleep\n   Time: 9\n  State: \n   Info: NULL\n2 rows in set\n",
	} {
		want := [][]string{{"7", "Query", "3", "updating", statement}, {"8", "Sleep", "9", "", ""}}
		if got := rowsOf(read(t, text))[Processlist]; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestRowsThatAPagerHasCutShort(t *testing.T) {
	const text = "| Id | Command | Time | State | Info  \n+----\n| 7 | Query | 3 | init | UPDATE t SE\n| 8 | Sleep | 9 | | NULL  \n+----\n"
	want := [][]string{{"7", "Query", "3", "init", "UPDATE t SE"}, {"8", "Sleep", "9", "", ""}}
	if got := rowsOf(read(t, text))[Processlist]; !reflect.DeepEqual(got, want) {
		t.Errorf("%q", got)
	}
}

func TestErrorsAsDriversWordThem(t *testing.T) {
	const timeout = "Lock wait timeout exceeded; try restarting transaction"
	for text, want := range map[string]string{
		"ERROR 1205 (HY000) at line 1: " + timeout: "1205 - ",
		"2026/01/05 03:12:04 cart.go:31 Error 1205 (HY000): " + timeout + "\n[50001.2ms] [rows:0] UPDATE `stock` SET `qty`=1 WHERE id = 1": "1205 01-05T02:12:04 UPDATE `stock` SET `qty`=1 WHERE id = 1",
		"[2026-01-05 03:12:04] production.ERROR: SQLSTATE[HY000]: General error: 1205 " + timeout +
			" (Connection: mysql, SQL: update `stock` set `qty` = 1 where (`id` = 1)) {\"exception\":\"" + timeout + "\"}\n#0 Connection.php(779)\n[previous exception] " + timeout: "1205 01-05T02:12:04 update `stock` set `qty` = 1 where (`id` = 1)",
		"2026-01-05 03:12:04,120 ERROR Internal Server Error: /cart\nTraceback (most recent call last):\n  File \"views.py\", line 12\n" +
			"MySQLdb.OperationalError: (1213, 'Deadlock found when trying to get lock; try restarting transaction')\n\nThe above exception was the direct cause\n" +
			"django.db.utils.OperationalError: (1213, 'Deadlock found when trying to get lock; try restarting transaction')": "1213 01-05T02:12:04 ",
		"E, [2026-01-05T03:12:04.120+05:00 #7] ERROR -- : ActiveRecord::LockWaitTimeout (Mysql2::Error: Statement aborted because lock(s) could not be acquired immediately and NOWAIT is set.)": "3572 01-04T22:12:04 ",
		"2026-01-05T03:12:04.120Z WARN SqlExceptionHelper : SQL Error: 1205, SQLState: 40001":                                                                                                    "1205 01-05T03:12:04 ",
		"Jan  5 03:12:04 web1 node[7]: Error: ER_LOCK_DEADLOCK\n  sql: 'DELETE FROM cart WHERE made < \"2020-01-01 00:00:00\"'":                                                                  `1213 01-05T02:12:04 DELETE FROM cart WHERE made < "2020-01-01 00:00:00"`,
		"(pymysql.err.OperationalError) (1205, '" + timeout + "')\n[SQL: UPDATE t SET at = '2020-01-01 00:00:00' WHERE id IN (1, 2)]":                                                            "1205 - UPDATE t SET at = '2020-01-01 00:00:00' WHERE id IN (1, 2)",
		"2026-01-05 03:12:04 " + timeout + "\n2026-01-05 03:12:09 " + timeout:                                                                                                                    "1205 01-05T02:12:04 ; 1205 01-05T02:12:09 ",
		`{"msg":"` + timeout + `","sql":"update a set v=\"x\"","user":"bob","time":"2026-01-05T03:12:04Z"}`:                                                                                      `1205 01-05T03:12:04 update a set v="x"`,
		`{"time":1767582724120,"err":{"errno":1205}}`:                                                                                                                                            "1205 01-05T03:12:04 ",
		"[05-Jan-2026 03:12:04 -0500] PHP Fatal error: " + timeout + "\nPlease select a product from the list":                                                                                   "1205 01-05T08:12:04 ",
		"2026-01-05T03:12:04.175Z WARN SQL Error: 1205, SQLState: 40001\n2026-01-05T03:12:04.180Z ERROR [" + timeout + "] [delete from a where id=?]":                                            "1205 01-05T03:12:04 delete from a where id=?",
		"2026-01-05 03:12:04 lockWaitTimeout=50, postal code: 1205":                                                                                                                              "",
		"2026-01-05 03:12:04 order 1205 was sent, with code 12130":                                                                                                                               "",
	} {
		var got []string
		for _, e := range read(t, text).Errors {
			at := "-"
			if !e.Stamp.Time.IsZero() {
				at = e.Stamp.In(time.FixedZone("", 3600), time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)).UTC().Format("01-02T15:04:05")
			}
			got = append(got, fmt.Sprint(e.Code, " ", at, " ", e.Statement))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%s\ngives %q, want %q", text, got, want)
		}
	}
}

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(into []byte) (int, error) {
	n := copy(into, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestInputPastALimitIsRefused(t *testing.T) {
	const heading = "Id\tCommand\tTime\tState\tInfo\n"
	for want, input := range map[string]io.Reader{
		"4 MB":   &endless{text: strings.Repeat("x", 4096)},
		"64 MB":  io.MultiReader(strings.NewReader(heading), &endless{text: "7\tQuery\t3\t\t" + strings.Repeat("x", 1<<16) + "\n"}),
		"256 MB": &endless{text: strings.Repeat("x", 1<<16) + "\n"},
	} {
		e := &Evidence{}
		if want == "256 MB" {
			e.read = maxBytes - 1<<20
		}
		if err := e.Read(input); !strings.Contains(fmt.Sprint(err), "limit of "+want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range captures(f) {
		f.Add(text)
	}
	f.Add("2026-01-05 03:12:04 Error 1205: update t set a = (1)")
	f.Fuzz(func(t *testing.T, text string) {
		e := read(t, text)
		for kind, table := range e.Tables {
			for _, row := range table.Rows {
				if len(row) != len(table.Columns) {
					t.Errorf("%s has %d columns, and the row %q", kind, len(table.Columns), row)
				}
			}
		}
		for _, found := range e.Errors {
			if found.Code != model.Timeout && found.Code != model.Deadlocked && found.Code != model.Refusal {
				t.Errorf("error %d", found.Code)
			}
		}
	})
}
