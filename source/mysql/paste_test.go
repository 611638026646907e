package mysql

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/paste"
	"locktop/internal/present"
	"locktop/internal/report"
	"locktop/model"
)

func explained(t testing.TB, text string) string {
	var evidence paste.Evidence
	labtest.Check(t, evidence.Read(strings.NewReader(text)))
	s, next := Explain(&evidence, time.Unix(1e9, 0))
	why := report.Why{Answer: present.NewAnswer(s, model.DefaultLimits(), model.Contention{}, model.Blame{}), ShowsAMoment: true, Next: next}
	return why.Text(200) + string(why.JSON())
}

const processlistHeading = "Id\tUser\tHost\tdb\tCommand\tTime\tState\tInfo\n"

func TestWhatAProcessListCanSay(t *testing.T) {
	for rows, want := range map[string][]string{
		"7\tapp\th\tshop\tQuery\t40\tupdating\tUPDATE stock SET qty = 0 WHERE id = 1\n": {"Cannot tell: 1 statement had run", `"complete": false`, "sys.innodb_lock_waits"},
		"7\tapp\th\tshop\tSleep\t40\t\tNULL\n":                                          {"Cannot tell", `"complete": false`},
		"7\tapp\th\tshop\tSleep\t41\t\tNULL\n8\tapp\th\tshop\tQuery\t40\tWaiting for table metadata lock\tDROP TABLE stock\n": {
			"1 blocked by 7 (app@h), inferred", "may be innocent", `"action": "manual"`, "metadata_locks",
		},
	} {
		text := explained(t, processlistHeading+rows)
		labtest.Contains(t, text, want...)
		labtest.Lacks(t, text, "No lock waits", "rolls back nothing", "taken_at", "this server")
	}
}

// A list of threads is older than the tables that it was then thought to need, or those have only some columns.
func TestPartsThatDoNotFit(t *testing.T) {
	const idle = processlistHeading + "7\tapp\th\tshop\tSleep\t4\t\tNULL\n8\tapp\th\tshop\tSleep\t1\t\tNULL\n"
	const updating = processlistHeading + "8\tapp\th\tshop\tQuery\t3\tupdating\tDELETE FROM stock\n"
	const trx = "trx_id\ttrx_state\ttrx_mysql_thread_id\ttrx_query\n70\tRUNNING\t7\tNULL\n"
	const metadata = "object_type\tobject_schema\tobject_name\tlock_type\tlock_status\towner_thread_id\tprocesslist_id\n" +
		"TABLE\tshop\tstock\tSHARED_READ\tGRANTED\t17\t7\nTABLE\tshop\tstock\tEXCLUSIVE\tPENDING\t18\t8\n"
	const waiting = trx + "80\tLOCK WAIT\t8\tDELETE FROM stock\n"
	const someLocks = "engine_transaction_id\tobject_name\tlock_mode\tlock_status\tlock_data\n70\tstock\tX\tGRANTED\t1\n80\tstock\tX\tWAITING\t1\n"
	for text, want := range map[string][]string{
		idle + metadata + trx: {"1 blocked by 7 (app@h): idle"},
		idle + strings.ReplaceAll(metadata, "processlist_id", "other") + trx: {"1 blocked by thread:17"},
		updating + trx: {"Cannot tell", "different moments"},
		idle + waiting + "requesting_engine_transaction_id\tblocking_engine_transaction_id\n80\t70\n": {"1 blocked by 7 (app@h): idle", "DELETE FROM stock", `"untimed": true`},
		waiting + someLocks: {"inferred", "lacks the column", `"object": "stock"`},
		"object_name\twaiting_pid\twaiting_query\tblocking_pid\nstock\t8\tDELETE FROM stock\t7\n":                            {"inferred", `"kind": "metadata"`},
		"MariaDB [shop]>\n" + idle + "9\tapp\th\tshop\tQuery\t3\tWaiting for table metadata lock\tALTER TABLE stock FORCE\n": {"may hold shop.stock"},
	} {
		got := explained(t, text)
		labtest.Contains(t, got, want...)
		labtest.Lacks(t, got, "No lock waits", "self-block")
	}
}

func TestTheStatusTextLeavesOutReaders(t *testing.T) {
	const status = "LIST OF TRANSACTIONS FOR EACH SESSION:\n---TRANSACTION 70, ACTIVE 0 sec\n2 lock struct(s), heap size 1128, 1 row lock(s), undo log entries 1\n" +
		"MySQL thread id 7, OS thread handle 1, query id 1 h app\n--------\nFILE I/O\n"
	const holder = processlistHeading + "7\tapp\th\tshop\tSleep\t4\t\tNULL\n"
	for running, want := range map[string]string{
		"0\tstatistics\tSELECT qty FROM stock WHERE id = 1 FOR SHARE": "Cannot tell",
		"9\tstatistics\tSELECT qty FROM stock WHERE id = 1 FOR SHARE": "Cannot tell",
		"9\tstatistics\tSELECT qty FROM stock WHERE id = 1":           "Cannot tell",
		"0\tstatistics\tSELECT qty FROM stock WHERE id = 1":           "No lock waits",
	} {
		got := explained(t, holder+"8\tapp\th\tshop\tQuery\t"+running+"\n\n"+status)
		labtest.Contains(t, got, want)
		labtest.Lacks(t, got, "different moments")
		if want == "Cannot tell" {
			labtest.Contains(t, got, "only read", "sys.innodb_lock_waits")
		}
	}
}

func TestNothingToRunNextWouldStallTheServer(t *testing.T) {
	const trx = "trx_id\ttrx_state\ttrx_mysql_thread_id\ttrx_rows_locked\n70\tRUNNING\t7\t%d\n"
	for _, c := range []struct {
		locks, waiters int
		want           string
	}{{5, 1, "sys.innodb_lock_waits"}, {2_000_000, 1, "data_lock_waits"}, {5, 1000, "INNODB STATUS"}} {
		text := fmt.Sprintf(trx, c.locks)
		for id := range c.waiters {
			text += fmt.Sprintf("%d\tLOCK WAIT\t%[1]d\t1\n", 100+id)
		}
		if got := explained(t, text); !strings.Contains(got, c.want) || strings.Contains(got, "sys.") != strings.Contains(c.want, "sys.") {
			t.Errorf("%+v:\n%s", c, got[:min(len(got), 2000)])
		}
	}
}

func TestCapturesAreExplained(t *testing.T) {
	for name, want := range map[string][]string{
		"cycle.txt":   {"247 and 248 wait for each other", `"taken_at"`},
		"gap.txt":     {"1 blocked by 213: locks the gap before (20, 20)", `"untimed": true`, "SHOW FULL PROCESSLIST"},
		"mariadb.txt": {"1 blocked by 220 (app@localhost): holds", `"next": []`, `"flavor": "mariadb"`, `"notices": []`},
	} {
		text, err := os.ReadFile("../../internal/paste/testdata/" + name)
		labtest.Check(t, err)
		labtest.Contains(t, explained(t, string(text)), want...)
	}
}

func FuzzExplain(f *testing.F) {
	paths, _ := filepath.Glob("../../internal/paste/testdata/*.txt")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		labtest.Check(f, err)
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if first, again := explained(t, text), explained(t, text); first != again || strings.Contains(first, "\x1b") {
			t.Errorf("it is explained in two ways, or with an escape:\n%s\n%s", first, again)
		}
	})
}

func BenchmarkAProcessListOf10000Rows(b *testing.B) {
	var text strings.Builder
	text.WriteString(processlistHeading + "1\tdeploy\th\tshop\tQuery\t90\tWaiting for table metadata lock\tALTER TABLE stock ADD note TEXT\n")
	for id := 2; id <= 10_000; id += 2 {
		fmt.Fprintf(&text, "%d\tapp\th\tshop\tSleep\t%d\t\tNULL\n", id, id%200)
		fmt.Fprintf(&text, "%d\tapp\th\tshop\tQuery\t%d\tWaiting for table metadata lock\tSELECT * FROM stock WHERE id = %d\n", id+1, id%90, id)
	}
	for b.Loop() {
		labtest.Contains(b, explained(b, text.String()), "5001 blocked")
	}
}

// MariaDB's readers all have the id 0, so a join on the id gives each of them the rows of all.
func TestAJoinRepeatsMariaDBsReaders(t *testing.T) {
	const heading = "wait_started\twaiting_trx_id\twaiting_pid\twaiting_query\tblocking_trx_id\tblocking_pid\n"
	const began, read = "2026-01-01 10:00:00", "SELECT * FROM stock LOCK IN SHARE MODE"
	row := func(since, reader, statement, writer string) string {
		return strings.Join([]string{since, "0", reader, statement, writer + "0", writer}, "\t") + "\n"
	}
	for name, c := range map[string]struct {
		rows    string
		waiters int
		guessed bool
	}{
		"an idle reader":        {row(began, "8", read, "5") + row("NULL", "9", "NULL", "5"), 1, false},
		"a reader at work":      {row(began, "8", read, "5") + row("NULL", "9", "SELECT SLEEP(9)", "5"), 1, false},
		"two behind one writer": {row(began, "8", read, "5") + row(began, "9", read, "5"), 2, false},
		"behind two writers":    {row(began, "8", read, "5") + row(began, "9", read, "5") + row(began, "8", read, "6") + row(began, "9", read, "6"), 2, true},
	} {
		var evidence paste.Evidence
		labtest.Check(t, evidence.Read(strings.NewReader(heading+c.rows)))
		s, _ := Explain(&evidence, time.Unix(1e9, 0))
		if len(s.Waits) != c.waiters {
			t.Errorf("%s: %d wait, want %d", name, len(s.Waits), c.waiters)
		}
		for _, w := range s.Waits {
			if guessed := strings.Contains(w.Evidence, "the id 0"); guessed != c.guessed {
				t.Errorf("%s: the evidence for %s is %q", name, w.Waiter, w.Evidence)
			}
		}
	}
}
