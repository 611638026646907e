package mysql

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/paste"
	"locktop/internal/present"
	"locktop/internal/report"
	"locktop/internal/timeline"
	"locktop/model"
)

func explained(t testing.TB, text string) string {
	var evidence paste.Evidence
	labtest.Check(t, evidence.Read(strings.NewReader(text)))
	s, next := Explain(&evidence, time.Unix(1e9, 0))
	why := report.Why{Answer: present.NewAnswer(s, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{}), ShowsAMoment: true, Next: next}
	return why.Text(200) + string(why.JSON())
}

const processlistHeading = "Id\tUser\tHost\tdb\tCommand\tTime\tState\tInfo\n"

func TestWhatAProcessListCanSay(t *testing.T) {
	for rows, want := range map[string][]string{
		"7\tapp\th\tshop\tQuery\t40\tupdating\tUPDATE stock SET qty = 0 WHERE id = 1\n": {"Cannot tell: 1 statement had run", `"complete": false`, "sys.innodb_lock_waits"},
		"7\tapp\th\tshop\tSleep\t40\t\tNULL\n":                                          {"Cannot tell", `"complete": false`},
		"7\tapp\th\tshop\tSleep\t41\t\tNULL\n8\tapp\th\tshop\tQuery\t40\tWaiting for table metadata lock\tDROP TABLE stock\n": {
			"1 blocked, probably by 7 (app@h)", "may be innocent", `"action": "manual"`, "metadata_locks",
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
	const joinWithoutIDs = "waiting_pid\twaiting_query\tblocking_pid\tlocked_table\n8\tDELETE FROM stock\t7\tshop.stock\n"
	const oldEdges = "requesting_trx_id\trequested_lock_id\tblocking_trx_id\tblocking_lock_id\n80\t80:1:3:2\t70\t70:1:3:2\n"
	const someLocks = "engine_transaction_id\tobject_name\tlock_mode\tlock_status\tlock_data\n70\tstock\tX\tGRANTED\t1\n80\tstock\tX\tWAITING\t1\n"
	for text, want := range map[string][]string{
		idle + metadata + trx: {"1 blocked by 7 (app@h): idle"},
		idle + strings.ReplaceAll(metadata, "processlist_id", "other") + trx: {"1 blocked, probably by thread:17"},
		updating + trx: {"Cannot tell", "different moments"},
		idle + waiting + "requesting_engine_transaction_id\tblocking_engine_transaction_id\n80\t70\n": {"1 blocked by 7 (app@h): idle", "DELETE FROM stock", `"untimed": true`},
		idle + waiting + "\n" + joinWithoutIDs:                                                        {"1 blocked by 7 (app@h): idle"},
		idle + "\n" + joinWithoutIDs + "\n" + oldEdges:                                                {"1 blocked by 7 (app@h): idle"},
		waiting + someLocks: {"inferred", "lacks the column", `"object": "stock"`},
		"object_name\twaiting_pid\twaiting_query\tblocking_pid\nstock\t8\tDELETE FROM stock\t7\n":                            {"inferred", `"kind": "metadata"`},
		"MariaDB [shop]>\n" + idle + "9\tapp\th\tshop\tQuery\t3\tWaiting for table metadata lock\tALTER TABLE stock FORCE\n": {"may hold shop.stock"},
	} {
		got := explained(t, text)
		labtest.Contains(t, got, want...)
		labtest.Lacks(t, got, "No lock waits", "self-block")
	}
}

func TestATimeThatAPasteLacksIsNotMadeUp(t *testing.T) {
	const alter = processlistHeading + "7\tapp\th\tshop\tSleep\t4\t\tNULL\n9\tapp\th\tshop\tQuery\t3\tWaiting for table metadata lock\tALTER TABLE stock FORCE\n"
	const lock = "engine_lock_id\tengine_transaction_id\tthread_id\tobject_schema\tobject_name\tindex_name\tlock_type\tlock_mode\tlock_status\tlock_data\n" +
		"1:2:3\t70\t54\tshop\tstock\tPRIMARY\tRECORD\tX\tGRANTED\t1\n"
	got := explained(t, alter+"\n"+lock)
	labtest.Contains(t, got, "1 blocked, probably by 7 (app@h)")
	labtest.Lacks(t, got, "since before the wait")

	const edge = "waiting_trx_id\twaiting_pid\twaiting_query\tblocking_trx_id\tblocking_pid\tblocking_query\tlocked_table\twait_age_secs\n" +
		"80\t8\tDELETE FROM stock\t70\t7\tUPDATE stock SET ... 0\tshop.stock\t5\n"
	const trx = "trx_id\ttrx_state\ttrx_mysql_thread_id\ttrx_query\n70\tRUNNING\t7\tUPDATE stock SET qty = 0\n80\tLOCK WAIT\t8\tDELETE FROM stock\n"
	labtest.Lacks(t, explained(t, edge+"\n"+trx), "0s so far", "active 0s")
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
	// The cells are parted by spaces. W stands for a time of waiting, Q for a statement, and * for the state of waiting.
	const withIDs = "wait_started waiting_trx_id waiting_pid waiting_query blocking_trx_id blocking_pid"
	const withoutIDs = "wait_started waiting_pid waiting_query blocking_pid locked_table"
	const untimed = "waiting_trx_id waiting_pid waiting_query blocking_trx_id blocking_pid"
	const bare = "waiting_pid waiting_query blocking_pid locked_table"
	const threads, transactions = "Id User Host db Command Time State Info", "trx_id trx_state trx_mysql_thread_id"
	cells := strings.NewReplacer(" ", "\t", "W", "2026-01-01 10:00:00", "*", "LOCK WAIT", "Q", "SELECT * FROM stock LOCK IN SHARE MODE")
	for name, c := range map[string]struct {
		lines []string
		// want has each waiter, with a question mark where its holders are a guess.
		want string
	}{
		"an idle reader":        {[]string{withIDs, "W 0 8 Q 50 5", "NULL 0 9 NULL 50 5"}, "8"},
		"a reader at work":      {[]string{withIDs, "W 0 8 Q 50 5", "NULL 0 9 Q 50 5"}, "8"},
		"two behind one writer": {[]string{withIDs, "W 0 8 Q 50 5", "W 0 9 Q 50 5"}, "8 9"},
		"behind two writers":    {[]string{withIDs, "W 0 8 Q 50 5", "W 0 9 Q 50 5", "W 0 8 Q 60 6", "W 0 9 Q 60 6"}, "8? 9?"},
		"behind a reader":       {[]string{withIDs, "W 80 8 Q 0 5", "W 90 9 Q 60 6"}, "8? 9"},
		"for two locks":         {[]string{withIDs + " waiting_lock_id", "W 0 8 Q 50 5 0:1:3:2", "W 0 8 Q 50 5 0:2:3:2"}, "8?"},
		"no ids, one holder":    {[]string{withoutIDs, "W 7 Q 5 a.b", "W 8 Q 5 a.b", "W 8 Q 7 a.b"}, "7 8"},
		"no ids, two holders":   {[]string{withoutIDs, "W 8 Q 5 a.b", "W 8 Q 6 a.b"}, "8?"},
		"no ids, one is idle":   {[]string{withoutIDs, "W 8 Q 5 a.b", "NULL 9 NULL 5 a.b"}, "8?"},

		"a holder that waits elsewhere": {[]string{withIDs, "W 70 7 Q 60 6", "W 0 8 Q 50 5", "W 0 9 Q 50 5", "W 0 8 Q 70 7", "W 0 9 Q 70 7"}, "7 8? 9?"},
		"queued behind a writer":        {[]string{withIDs, "W 70 7 Q 0 5", "W 70 7 Q 0 8", "W 0 8 Q 70 7", "NULL 0 5 NULL 70 7"}, "7? 8"},
		"untimed, one reader":           {[]string{untimed, "0 8 Q 50 5"}, "8"},
		"untimed, two readers":          {[]string{untimed, "0 8 Q 50 5", "0 9 Q 50 5"}, "8? 9?"},
		"untimed, with innodb_trx":      {[]string{untimed, "0 8 Q 50 5", "0 9 Q 50 5", "", transactions, "0 * 8", "0 RUNNING 9"}, "8"},
		"innodb_trx of another moment":  {[]string{untimed, "0 8 Q 50 5", "", transactions, "0 RUNNING 8"}, "8"},
		"an applier has no statement":   {[]string{bare, "8 NULL 5 a.b"}, "8"},
		"an applier beside a client":    {[]string{bare, "8 NULL 5 a.b", "9 Q 5 a.b", "", threads, "8 repl h NULL Connect 3 Applying NULL"}, "8 9"},
		"ids of locks from MySQL 8":     {[]string{withoutIDs + " waiting_lock_id", "W 8 Q 5 a.b 1:6:4:2:1", "W 8 Q 6 a.b 1:6:4:2:1"}, "8"},
	} {
		var evidence paste.Evidence
		labtest.Check(t, evidence.Read(strings.NewReader(cells.Replace(strings.Join(c.lines, "\n")+"\n"))))
		s, _ := Explain(&evidence, time.Unix(1e9, 0))
		var waiters []string
		for _, w := range s.Waits {
			if len(w.Blockers) == 0 {
				t.Errorf("%s: %s has no holder", name, w.Waiter)
			}
			if w.Waiter == "7" && slices.Contains(w.Blockers, "8") {
				t.Errorf("%s: 7 waits for the reader behind it", name)
			}
			if w.Inferred() {
				w.Waiter += "?"
			}
			waiters = append(waiters, w.Waiter)
		}
		if got := strings.Join(slices.Sorted(slices.Values(waiters)), " "); got != c.want {
			t.Errorf("%s: the waiters are %q, want %q", name, got, c.want)
		}
	}
}

// InnoDB's own threads on MariaDB try for a table's lock now and then, and give up at once.
func TestABackgroundThreadIsNoWaiter(t *testing.T) {
	const heading = "object_type object_schema object_name lock_type lock_status owner_thread_id"
	for _, lines := range [][]string{
		{heading + " processlist_id", "TABLE shop stock SHARED_READ GRANTED 17 7", "TABLE shop stock EXCLUSIVE PENDING 18 8", "TABLE shop stock SHARED PENDING 5 NULL"},
		{
			heading, "TABLE shop stock SHARED_READ GRANTED 17", "TABLE shop stock EXCLUSIVE PENDING 18", "TABLE shop stock SHARED PENDING 5",
			"", "thread_id processlist_id", "5 NULL", "17 7", "18 8",
		},
		{
			"object_schema object_name waiting_thread_id waiting_pid waiting_lock_type blocking_thread_id blocking_pid blocking_lock_type",
			"shop stock 18 8 EXCLUSIVE 17 7 SHARED_READ", "shop stock 5 NULL SHARED 17 7 SHARED_READ",
		},
	} {
		got := explained(t, strings.ReplaceAll(strings.Join(lines, "\n")+"\n", " ", "\t"))
		labtest.Contains(t, got, "1 blocked, probably by 7")
		labtest.Lacks(t, got, "thread:5", `"waiter": ""`)
	}
}

func TestWhatPeopleDoToAPaste(t *testing.T) {
	const (
		sysRow = "*************************** 1. row ***************************\n wait_age_secs: 9\n locked_table: `shop`.`stock`\n waiting_trx_id: 12\n" +
			" waiting_pid: 18\n waiting_query: DELETE FROM stock\n waiting_lock_id: LOCK\n blocking_trx_id: 11\n blocking_pid: 17\n blocking_query: QUERY\n blocking_lock_mode: X\n"
		alter = "| 19 | app | h | shop | Query | 5 | Waiting for table metadata lock | ALTER TABLE orders ADD x INT |\n"
		read  = "| 20 | app | h | shop | Query | 4 | Waiting for table metadata lock | SELECT * FROM orders |\n"
	)
	sys := func(lock, query string) string {
		return strings.NewReplacer("LOCK", lock, "QUERY", query).Replace(sysRow)
	}
	for name, c := range map[string]struct{ text, want string }{
		"spaces collapsed":    {sys("12:5:3:2", "NULL"), "1 blocked by 17: idle"},
		"a shortened lock id": {sys("...", "NULL"), "1 blocked by 17: idle"},
		"an elided statement": {sys("12:5:3:2", "... WHERE id = 1"), "1 blocked, probably by 17"},
		"a blanked statement": {sys("12:5:3:2", ""), "1 blocked, probably by 17"},
		"a remark among rows": {"| Id | User | Host | db | Command | Time | State | Info |\n|---|---|---|---|---|---|---|---|\n" + alter + "(and then)\n" + read, "2 blocked"},
		"a statement with CR": {processlistHeading + "8\tapp\th\tshop\tQuery\t40\tWaiting for table metadata lock\tDROP TABLE\r\\nstock\n", "stock metadata"},
	} {
		t.Run(name, func(t *testing.T) { labtest.Contains(t, explained(t, c.text), c.want) })
	}
}
