package audit

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"locktop/internal/footprint"
	"locktop/internal/querylog"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
)

// This file follows each connection, to find where its transactions begin and end.

// session is one connection.
type session struct {
	// isolation is its own level, and once that of its next transaction alone.
	schema, isolation, once string
	autocommit              sqltext.Switch
	// guessed is set where only a COMMIT with no BEGIN shows that autocommit is off.
	guessed bool
	// begins is set once it has been seen to send a BEGIN.
	begins bool

	// open is set from a BEGIN on, or from the first statement with autocommit off. The level is that transaction's.
	open  bool
	level string
	// used is set once it has run a statement. Its steps are those that lock, and its savepoints.
	used  bool
	steps []step
	bytes int

	// guard names a lock outside any transaction, by which its holders take turns.
	guard string

	// lastSQL ended at lastEnd, at the latest.
	lastSQL string
	lastEnd time.Time
}

// step is a statement that locks rows, or one that makes or ends a savepoint.
type step struct {
	Place
	sql string
	// shape is nil for a savepoint's statement, which has a mark.
	shape    *shape
	mark     *sqltext.Statement
	literals []string
	// site is a comment with the tags that name its code.
	site  string
	guard string
	// rows counts those that it found, where the log is measured.
	measured    bool
	rows, errno int64
	// pause is the longest between it and the next step.
	pause pause
}

// pause is time between two statements. Without their durations, it includes that of the first.
type pause struct {
	length   time.Duration
	after    string
	measured bool
}

// ending is how a transaction ended.
type ending int

const (
	committed ending = iota
	rolledBack
	unfinished
)

// These bound the transactions that are open at once.
const (
	maxSteps     = 100_000
	maxOpenBytes = 64 << 20
	stepBytes    = 200
)

const errDuplicate, errDeadlock = 1062, 1213

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func (a *Audit) take(e *querylog.Entry) error {
	a.sampled = a.sampled || e.Sampled
	s := a.sessions[e.Connection]
	if s != nil && (e.Command == querylog.Connect || e.Command == querylog.Quit || e.Command == querylog.Reset) {
		delete(a.sessions, e.Connection)
		if err := a.close(s, unfinished); err != nil {
			return err
		}
		e.Schema, s = cmp.Or(e.Schema, map[bool]string{true: s.schema}[e.Command == querylog.Reset]), nil
	}
	if e.Command != querylog.Query {
		a.noteQuick(e)
	}
	if e.Command == querylog.Quit {
		return nil
	}
	if s == nil {
		s = &session{schema: a.options.Schema, isolation: a.options.Isolation}
		a.sessions[e.Connection] = s
	}
	s.schema = cmp.Or(e.Schema, s.schema)
	if s.notePause(e); e.Command != querylog.Query {
		return nil
	}
	s.lastSQL = e.SQL
	return a.run(s, e)
}

// noteQuick is for an entry that reads no table. No setting but long_query_time=0 logs a quick one.
func (a *Audit) noteQuick(e *querylog.Entry) {
	a.sawQuick = a.sawQuick || e.Measured && e.Duration < time.Millisecond
}

func (s *session) notePause(e *querylog.Entry) {
	if last := len(s.steps) - 1; last >= 0 && !e.Start.IsZero() && !s.lastEnd.IsZero() {
		if idle := e.Start.Sub(s.lastEnd); idle > s.steps[last].pause.length {
			s.steps[last].pause = pause{idle, s.lastSQL, e.Measured}
		}
	}
	if s.lastEnd = e.Start; e.Start.IsZero() {
		return
	}
	if s.lastEnd = e.Start.Add(e.Duration); e.WholeSeconds {
		s.lastEnd = s.lastEnd.Add(time.Second)
	}
}

func (a *Audit) run(s *session, e *querylog.Entry) error {
	switch sqltext.FirstWord(e.SQL) {
	case "SELECT":
		s.use()
		if !strings.Contains(e.SQL, "FROM") && !strings.Contains(e.SQL, "from") && strings.Contains(e.SQL, "(") {
			a.noteCalls(s, e, sqltext.Parse(e.SQL, false))
		}
		if !sqltext.MayLockRows(e.SQL) && (!s.open || s.level != "SERIALIZABLE") {
			return nil
		}
	case "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "LOAD":
		s.use()
	default:
		return a.control(s, e, sqltext.Parse(e.SQL, false))
	}
	return a.lock(s, e)
}

// noteCalls follows named locks, and admits to stored functions.
func (a *Audit) noteCalls(s *session, e *querylog.Entry, st *sqltext.Statement) {
	switch {
	case len(st.Routines) > 0:
		a.admit(e, reason.RunsStoredCode)
	case st.GetsLock:
		s.guard = "name " + st.LockName
	case strings.Contains(strings.ToUpper(e.SQL), "RELEASE_"):
		s.guard = ""
	}
}

// use is for a statement that reads or writes. With autocommit off, it begins a transaction.
func (s *session) use() {
	if !s.open && s.autocommit == sqltext.Off {
		s.begin()
	}
	s.used = s.open
}

func (s *session) begin() { s.open, s.level, s.once = true, cmp.Or(s.once, s.isolation), "" }

func (a *Audit) lock(s *session, e *querylog.Entry) error {
	where := footprint.Session{Schema: s.schema, Isolation: s.level, Autocommit: !s.open}
	if !s.open {
		where.Isolation, s.once = cmp.Or(s.once, s.isolation), ""
	}
	one := step{Place: Place{a.file, e.Line}, sql: e.SQL, measured: e.Measured, rows: e.Rows, errno: e.Errno, guard: s.guard}
	one.shape, one.literals, one.site = a.shapes.of(e.SQL, where)
	if sh := one.shape; e.ChangedNothing && e.Errno == 0 && sh.Verb == "INSERT" && !sh.Upsert && !sh.Copies && !sh.Ignores {
		one.errno = errDuplicate // MariaDB logs no error number, and this is the usual one
	}
	if !one.shape.unknown.IsZero() {
		a.admit(e, one.shape.unknown)
	}
	if one.shape.Inserts() && !one.shape.Copies && e.Rows == 0 {
		a.noteQuick(e)
	}
	if len(one.shape.claims) == 0 {
		return nil
	}
	if err := a.add(s, one); err != nil {
		return err
	}
	if s.used = true; !s.open || e.Errno == errDeadlock {
		return a.close(s, committed)
	}
	return nil
}

func (a *Audit) add(s *session, one step) error {
	size := len(one.sql) + stepBytes + 16*len(one.literals)
	s.steps, s.bytes, a.openBytes = append(s.steps, one), s.bytes+size, a.openBytes+size
	if len(s.steps) > maxSteps || a.openBytes > maxOpenBytes {
		return fmt.Errorf("the transaction that begins on line %d passes the limit of %d locking statements, or of %d MB for all that are open; "+
			"turn the log on after the test data is loaded", s.steps[0].Line, maxSteps, maxOpenBytes>>20)
	}
	return nil
}

// quietVerbs begin the statements that lock no row of an application's.
var quietVerbs = []string{"EXPLAIN", "DESCRIBE", "DESC", "CHECKSUM", "KILL", ""}

const lockedTables = "tables"

var andChain = regexp.MustCompile(`(?i)\bAND\s+CHAIN\b`)

// control follows any statement but a plain read or write.
func (a *Audit) control(s *session, e *querylog.Entry, st *sqltext.Statement) (err error) {
	if !st.Kind.LocksRows() {
		a.noteQuick(e)
	}
	if st.Verb == "DO" || st.Verb == "SET" {
		a.noteCalls(s, e, st)
	}
	if st.Verb == "UNLOCK" || st.Kind == sqltext.Begin && s.guard == lockedTables {
		s.guard = ""
	} else if st.Kind == sqltext.LockTables && slices.ContainsFunc(st.Tables, func(t sqltext.Table) bool { return t.Use > sqltext.Reads }) {
		s.guard = lockedTables
	}
	defer func() {
		if (st.Kind == sqltext.Commit || st.Kind == sqltext.Rollback) && andChain.MatchString(e.SQL) {
			s.begin()
		}
	}()
	switch {
	case e.Errno != 0:
	case st.Kind == sqltext.Begin:
		err = a.close(s, committed)
		if s.begins = true; s.guessed {
			s.autocommit, s.guessed = sqltext.Untouched, false
		}
		s.begin()
	case st.Kind == sqltext.Commit:
		// A pool turns autocommit off once, which can be before the log began.
		if !s.open && !s.begins && s.autocommit == sqltext.Untouched && st.Verb == "COMMIT" {
			s.autocommit, s.guessed = sqltext.Off, true
		}
		err = a.close(s, committed)
	case st.Kind == sqltext.Rollback:
		err = a.close(s, rolledBack)
	case st.Savepoint != "":
		if s.use(); s.open {
			err = a.add(s, step{Place: Place{a.file, e.Line}, mark: st})
		}
	case st.Commits, st.Kind == sqltext.LockTables, st.Kind == sqltext.DDL:
		err = a.define(s, st)
	case st.Verb == "CALL", st.Verb == "EXECUTE" && e.Measured: // a general log has its statement in the next entry
		s.use()
		a.admit(e, reason.RunsStoredCode)
	case st.Kind.LocksRows():
		s.use()
		err = a.lock(s, e)
	case !st.Understood && st.Verb != "EXECUTE" && st.Verb != "SET" && !slices.Contains(quietVerbs, st.Verb):
		a.admit(e, reason.NotUnderstood)
	default:
		err = a.set(s, st)
	}
	return err
}

func (a *Audit) define(s *session, st *sqltext.Statement) error {
	if st.Kind == sqltext.DDL && len(st.Tables) > 0 {
		a.sawAlter = a.sawAlter || st.Verb == "ALTER" || st.Object == "INDEX"
		// A schema that was given is the last word, since a log can lack some of a table's DDL.
		if table := a.options.Catalog.Find(st.Tables[0].In(s.schema)); table == nil || !table.Given {
			a.options.Catalog.Apply(st, s.schema)
			a.shapes.forget()
		}
	}
	if st.Kind == sqltext.DDL && !st.Commits {
		return nil
	}
	return a.close(s, committed)
}

func (a *Audit) set(s *session, st *sqltext.Statement) (err error) {
	if st.Autocommit == sqltext.On && s.autocommit == sqltext.Off {
		err = a.close(s, committed)
	}
	if st.Autocommit != sqltext.Untouched {
		s.autocommit, s.guessed = st.Autocommit, false
	}
	if s.schema = cmp.Or(st.Uses, s.schema); st.Once {
		s.once = st.SetsIsolation
	} else {
		s.isolation = cmp.Or(st.SetsIsolation, s.isolation)
	}
	return err
}

func (a *Audit) close(s *session, how ending) error {
	steps, used := s.steps, s.used
	a.openBytes -= s.bytes
	s.open, s.used, s.steps, s.bytes = false, false, s.steps[:0], 0
	defer clear(steps)
	if !used {
		return nil
	}
	for _, own := range applicationsOwn(steps, how) {
		a.transactions++
		trx := a.locker.locksOf(own)
		trx.guessed = s.guessed
		a.checklist.check(trx)
		if err := a.kinds.add(trx); err != nil {
			return err
		}
	}
	return nil
}
