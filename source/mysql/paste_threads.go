package mysql

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"locktop/internal/link"
	"locktop/internal/lockmode"
	"locktop/internal/paste"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// pastedThread is a thread with what is known of it.
type pastedThread struct {
	facts.Thread
	// listed is set where a list of threads has it, and so its time and state. Otherwise active says whether it is known to be idle or not.
	listed, active bool
	// inInnoDB is set where one of InnoDB's lists shows it running a statement.
	inInnoDB bool
	// waitsForNoRow is set where a list that would show such a wait has its transaction without one. A list of waits may have been cut.
	waitsForNoRow bool
}

// readsEvidence matches the statements by which evidence is gathered.
var readsEvidence = regexp.MustCompile(`(?i)^(/\*.*?\*/)?\s*(show\s+(full\s+)?processlist|show\s.*innodb\s+status|select\s[^;]*\b(processlist|innodb_trx|performance_schema|sys)\b)`)

func (p *pasted) thread(connection string) *pastedThread {
	if p.threads[connection] == nil {
		p.threads[connection] = &pastedThread{Thread: facts.Thread{Connection: connection, Command: "Query"}}
	}
	return p.threads[connection]
}

// runs takes a statement from a table in which NULL means none. A list of threads has said more, unless it is of another moment.
func (t *pastedThread) runs(statement string, cut bool) {
	if strings.Trim(statement, ".") == "" && t.listed && t.Command == "Sleep" { // an export can write NULL as an empty cell
		return
	}
	running := statement != "" || cut
	t.inInnoDB = t.inInnoDB || running
	if t.listed && t.Command == "Sleep" && running {
		t.forgetListing()
	}
	addsNothing := statement == "" && t.active || t.listed && (!t.Cut && t.Statement != "" || len(statement) <= len(t.Statement))
	if addsNothing {
		return
	}
	t.Statement, t.Cut, t.active = statement, cut, true
	if t.Command = "Query"; !running {
		t.Command = "Sleep"
	}
}

// forgetListing is for one that the tables of locks show at another moment than a list of threads does. Theirs is the one to explain.
func (t *pastedThread) forgetListing() {
	t.listed, t.Command, t.State, t.Time, t.Statement, t.Cut = false, "Query", "", model.Interval{}, "", false
}

func (t *pastedThread) isListedAsWaiting() bool {
	return t.listed && (t.Wants != "" || paste.IsWaitingState(t.State))
}

// elision may have been wrapped.
var elision = regexp.MustCompile(`\s*\.\n?\.\n?\.`)

// fromSys keeps only the start of a statement whose middle a sys view has left out. Its end may begin inside a literal.
func fromSys(statement string) (text string, cut bool) {
	if at := elision.FindStringIndex(statement); at != nil {
		return statement[:at[0]], true
	}
	return statement, false
}

func (p *pasted) readThreads() {
	add := func(t facts.Thread) {
		switch {
		case t.Connection == "":
		case readsEvidence.MatchString(t.Statement) && t.Time.About() < 2:
			p.own = append(p.own, t.Connection)
			fallthrough
		default:
			known := p.thread(t.Connection)
			if t.Thread = cmp.Or(t.Thread, known.Thread.Thread); t.Port == 0 {
				t.Host, t.Port = link.SplitHost(t.Host)
			}
			if t.Command == "" || known.isListedAsWaiting() && !paste.IsWaitingState(t.State) {
				known.Thread.Thread = t.Thread
			} else {
				*known = pastedThread{Thread: t, listed: true, active: true}
			}
		}
	}
	p.Each(paste.Threads, func(row link.Row) { add(threadOfJoin(row, row.Text("thread_id"))) })
	p.Each(paste.MetadataLocks, func(row link.Row) { add(threadOfJoin(row, row.Text("owner_thread_id"))) })
	p.Each(paste.Processlist, func(row link.Row) {
		t := scanThread(facts.WholeText)(row)
		if row.Text("conn_id") != "" {
			t.Connection, t.Thread = row.Text("conn_id"), row.Text("thd_id")
			t.User, t.Host, _ = strings.Cut(t.User, "@")
			t.Statement, t.Cut = fromSys(row.Text("current_statement"))
		}
		if row.Text("time") == "" { // left out, or blanked by hand
			t.Time = model.Interval{}
		}
		if t.Command == "" && row.Text("conn_id") == "" {
			t.Command = map[bool]string{true: "Sleep", false: "Query"}[t.Statement == "" && t.State == ""]
		}
		const withoutFull = 100
		t.Cut = t.Cut || utf8.RuneCountInString(t.Statement) == withoutFull
		if row.Text("time_ms") != "" && p.MariaDB {
			t.Time = model.Clocked(row.Float("time_ms") / 1000)
		}
		add(t)
	})
}

// threadOfJoin has the columns of performance_schema.threads, as far as the row does.
func threadOfJoin(row link.Row, thread string) facts.Thread {
	t := facts.Thread{
		Connection: row.Text("processlist_id"), Thread: thread, Name: row.Text("name"), User: row.Text("processlist_user"), Host: row.Text("processlist_host"),
		DB: row.Text("processlist_db"), Command: row.Text("processlist_command"), State: row.Text("processlist_state"),
		Time: model.Clocked(row.Float("processlist_time")), Statement: row.Text("processlist_info"),
	}
	if t.Cut = fills(t.Statement, facts.PollText); row.Text("processlist_time") == "" {
		t.Time = model.Interval{}
	}
	return t
}

// threadRows gives each a thread id, as the reasoning expects of performance_schema.
func (p *pasted) threadRows() (rows []facts.Thread) {
	for _, connection := range slices.SortedFunc(maps.Keys(p.threads), model.CompareIDs) {
		known := p.threads[connection]
		t := known.Thread
		t.Unlisted, t.Unnamed, t.RunsFree = !known.listed, strings.Contains(connection, ":"), known.waitsForNoRow && !known.isUnaccounted()
		t.Thread = cmp.Or(t.Thread, "of "+connection)
		rows = append(rows, t)
	}
	return rows
}

func (p *pasted) readMetadataLocks() {
	p.Each(paste.MetadataLockInfo, func(row link.Row) {
		lock := scanLockInfo(row)
		p.thread(lock.Owner)
		p.metadata, p.metadataKnown = append(p.metadata, lock), true
	})
	if p.metadataKnown {
		return
	}
	p.Each(paste.SysTableWaits, p.addTableWait)
	byThread := map[string]*pastedThread{}
	for _, t := range p.threads {
		byThread[t.Thread.Thread] = t
	}
	var locks []facts.MetadataLock
	var unowned []string
	background := p.backgroundThreads()
	p.Each(paste.MetadataLocks, func(row link.Row) {
		lock := scanMetadataLock(row)
		if lock.Schema == "performance_schema" || !lock.Granted && row.Text("lock_status") != "PENDING" {
			return
		}
		if !lock.Granted && background[lock.Owner] {
			return
		}
		if locks = append(locks, lock); byThread[lock.Owner] == nil {
			unowned = append(unowned, lock.Owner)
		}
	})
	// Nothing joins a thread's id to a process list, where the same waiters would stand a second time.
	waits := slices.ContainsFunc(locks, func(lock facts.MetadataLock) bool { return !lock.Granted })
	listsWaiters := slices.ContainsFunc(slices.Collect(maps.Values(p.threads)), (*pastedThread).isListedAsWaiting)
	if !waits || unowned != nil && listsWaiters && byThread[""] != nil {
		return
	}
	for _, id := range unowned {
		byThread[id] = p.thread("thread:" + id)
		byThread[id].Thread.Thread = id
	}
	fillInNamespaces(locks)
	p.metadata, p.metadataKnown = locks, true
	p.requireColumns(model.KindMetadata, paste.MetadataLocks, "object_type", "object_schema")
	for _, lock := range locks {
		if !lock.Granted {
			byThread[lock.Owner].waitsFor(lock.Namespace)
		}
	}
}

// fillInNamespaces is for a list without object_type. GET_LOCK's name is a value, which --redact must hide.
// Such a lock has no schema, and is only ever exclusive.
func fillInNamespaces(locks []facts.MetadataLock) {
	isTable := map[string]bool{}
	for _, lock := range locks {
		isTable[lock.Name] = isTable[lock.Name] || lock.Name == "" || lock.Schema == "" && lock.Mode != lockmode.Exclusive && lock.Mode != ""
	}
	for i, lock := range locks {
		switch {
		case lock.Namespace != "":
		case lock.Schema != "" || isTable[lock.Name]:
			locks[i].Namespace = string(lockmode.TableSpace)
		default:
			locks[i].Namespace = string(lockmode.UserLockSpace)
		}
	}
}

// backgroundThreads are shown to have no connection. Those of InnoDB on MariaDB try for a lock now and then, and do not wait for it.
func (p *pasted) backgroundThreads() map[string]bool {
	background := map[string]bool{}
	for kind, column := range map[paste.Kind]string{paste.Threads: "thread_id", paste.MetadataLocks: "owner_thread_id"} {
		p.Each(kind, func(row link.Row) {
			if p.hasColumn(kind, "processlist_id") && row.Text("processlist_id") == "" {
				background[row.Text(column)] = true
			}
		})
	}
	return background
}

// addTableWait reads a view that pairs each waiter with everyone who has any lock on the table, itself included.
func (p *pasted) addTableWait(row link.Row) {
	if row.Text("waiting_pid") == "" { // a background thread
		return
	}
	p.metadataKnown = row.Text("waiting_lock_type") != "" && row.Text("blocking_lock_type") != ""
	p.requireColumns(model.KindMetadata, paste.SysTableWaits, "object_schema")
	for _, side := range []string{"waiting", "blocking"} {
		t := p.thread(row.Text(side + "_pid"))
		t.Thread.Thread = cmp.Or(t.Thread.Thread, row.Text(side+"_thread_id"), "of "+t.Connection)
		if t.User == "" {
			t.User, t.Host, _ = strings.Cut(row.Text(side+"_account"), "@")
		}
		lock := facts.MetadataLock{
			Namespace: "TABLE", Schema: row.Text("object_schema"), Name: row.Text("object_name"), Mode: lockmode.Metadata(row.Text(side + "_lock_type")),
			Granted: side == "blocking", Owner: t.Thread.Thread,
		}
		if !lock.Granted && !t.isListedAsWaiting() {
			t.waitsFor(lock.Namespace)
			t.Statement, t.Cut = fromSys(row.Text("waiting_query"))
			if t.listed = row.Text("waiting_query_secs") != ""; t.listed {
				t.Time = model.Clocked(row.Float("waiting_query_secs"))
			}
		}
		if !p.listedLocks[lock] && p.metadataKnown {
			p.listedLocks[lock], p.metadata = true, append(p.metadata, lock)
		}
	}
}

func (t *pastedThread) waitsFor(namespace string) {
	if t.isListedAsWaiting() {
		return
	}
	if t.listed {
		t.forgetListing()
	}
	t.Command, t.active, t.Wants = "Query", true, lockmode.Namespace(namespace)
	if !paste.IsWaitingState(t.State) { // it is of another moment
		t.State = ""
	}
}

// putNamedLocks answers as IS_USED_LOCK would, from the plugin's rows, which have the name in the schema's place.
func (p *pasted) putNamedLocks(f *facts.Facts) {
	for _, lock := range p.metadata {
		if lock.Namespace == "USER LEVEL LOCK" {
			f.NamedLocks.Put(lock.Schema, []string{lock.Owner}, nil)
		}
	}
}
