package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// session is a model.Session with what it takes to join the server's tables.
type session struct {
	model.Session
	// thread is its performance_schema id, if that could be read.
	thread string
	// memory is in bytes, where the server says.
	memory int64
	// waitKind and waitSpace are what it waits for, above InnoDB.
	waitKind  model.Kind
	waitSpace lockmode.Namespace
	// dumpsLog is set on a source's thread that sends a replica its log, and receivesLog on the replica's.
	dumpsLog, receivesLog bool
	// executes is set while it runs a binary prepared statement, whose text may not be known.
	executes bool
	// offList and runsFree are Unlisted and RunsFree in its thread's facts.
	offList, runsFree bool
	// waitsInStatus is set where the status text has it waiting above InnoDB, which the list of threads may have missed.
	waitsInStatus bool
	// uncounted is set where its transaction's counts of rows are only lower bounds.
	uncounted bool
	// killed is set while it obeys a KILL.
	killed bool
	// listed is set when the status text shows its transaction.
	listed  bool
	request *request
	wait    *model.Wait
	// inWay says how each of the wait's blockers came by its lock, as far as is known.
	inWay map[*session]pointer
	// past is nil until its history has been read.
	past *history
	// lengthened is set once the long history has been added to that, and recalled when it is all that there is.
	lengthened, recalled bool
	// current is the running statement's event, where that was read.
	current *event
	// underWay is that event and those that it runs in, from the inside out, where its history was read.
	underWay history
	// confirmed is set when InnoDB shows the same statement in its transaction. innoDBQuery is InnoDB's number for it.
	confirmed   bool
	innoDBQuery string
	// transcript is nil until it has been put together.
	transcript *transcript
	// shown are the events of its Earlier.
	shown history
}

func (r *resolver) findSessions() {
	if r.server.Proxy != "" {
		r.Notice(model.SectionServer, reason.BehindProxy.With(model.Args{Name: r.server.Proxy}), reason.ConnectDirectly)
	}
	if r.Purpose != Sample && r.Purpose != FollowConnection {
		r.readCounters()
	}
	r.readInstruments(r.next.instruments == nil && r.Purpose != FollowConnection)
	r.fromRoster = r.Purpose == Sample && r.Memory.roster.threads != nil
	if r.fromRoster {
		r.threadsRead = r.Memory.roster.fromThreads
	} else {
		r.threads = r.withWakingWaiters(r.listThreads())
	}
	if r.listing == nil || len(r.Needs) > 0 || r.listing.provisional {
		r.listing = r.newListing()
	}
	r.all, r.sessions, r.byThread = r.listing.reset()
	r.byTrx = map[string]*session{}
	r.snap.Server.AtWork = slices.ContainsFunc(r.all, func(s *session) bool { return s.Role == model.Client && s.Time.About() < 2 && !s.isMonitor() })
}

// listThreads prefers performance_schema, and uses the processlist for what that lacks.
func (r *resolver) listThreads() []facts.Thread {
	var threads []facts.Thread
	if r.server.PerformanceSchema {
		reply := ask(r, r.Facts.Threads, fact.All)
		r.Failed(reply.Err, model.SectionServer, reason.PerformanceSchema, needPerformanceSchema)
		if threads = reply.Rows; !reply.Read {
			return nil
		}
	} else {
		r.Notice(model.SectionServer, reason.PerformanceSchemaOff, r.turnOnPerformanceSchema())
	}
	// A full table leaves connections out in silence.
	r.threadsRead = len(threads) > 0
	// In a crowd the processlist is dear, and InnoDB shows a statement that waits for a row.
	matters := func(t facts.Thread) bool {
		return lacksStatement(t) && (len(threads) < crowd || r.Purpose.NeedsProof() || t.Time.About() >= settledSeconds || t.Command != "Execute" || kindOfState(t.State) != "")
	}
	if r.threadsRead && !r.next.settings.threadsLost && !slices.ContainsFunc(threads, matters) {
		return threads
	}
	list := ask(r, r.Facts.Processlist, fact.All)
	if !r.threadsRead || r.next.settings.threadsLost {
		r.Blind(list.NeverEmpty().Err, reason.Processlist, needProcess, model.SectionWaits, model.SectionMetadata)
	}
	return r.mergeThreads(threads, list.Rows)
}

// lacksStatement is true of a binary prepared statement on some releases, and of a login that waits.
func lacksStatement(t facts.Thread) bool {
	return t.Command == "Execute" && t.Statement == "" || t.Command == "Connect" && t.State == ""
}

func (r *resolver) mergeThreads(threads, processlist []facts.Thread) []facts.Thread {
	if len(threads) == 0 {
		return processlist
	}
	merged, position := slices.Clone(threads), map[string]int{}
	for i, t := range threads {
		position[t.Connection] = i
	}
	for _, t := range processlist {
		switch at, listed := position[t.Connection]; {
		case !listed:
			merged = append(merged, t)
		case lacksStatement(merged[at]):
			merged[at].Statement, merged[at].Cut = t.Statement, t.Cut
			merged[at].State, merged[at].DB = t.State, cmp.Or(merged[at].DB, t.DB)
		}
	}
	if r.next.settings.threadsLost && len(merged) > len(threads) {
		r.Notice(model.SectionServer, reason.ThreadsLost,
			reason.RaiseThreadInstances)
	}
	return merged
}

const eventWorker = "thread/sql/event_worker"

func sessionOf(t facts.Thread) session {
	s := session{thread: t.Thread, executes: t.Command == "Execute", killed: t.Command == "Killed", memory: t.Memory}
	s.waitKind, s.waitSpace = waitOf(t)
	s.Session = model.Session{ID: t.Connection, User: t.User, Host: t.Host, Port: t.Port, DB: t.DB, Time: t.Time, StatementID: t.QueryID}
	if s.offList, s.runsFree = t.Unlisted, t.RunsFree; t.Unnamed {
		s.Role = model.Unnamed
	}
	// A Galera applier's command reads Sleep even while it waits, and on 5.7 so does that of an event which runs.
	s.Idle = t.Command == "Sleep" && s.waitKind == "" && t.Name != eventWorker
	if s.killed && t.State == "" && t.Statement == "" { // as MariaDB leaves an idle one after a KILL QUERY
		s.Idle = true
	}
	if !s.Idle {
		s.State, s.Statement, s.Cut = t.State, model.SQL(t.Statement), t.Cut
	}
	if s.Awaits = awaitedInState(t.State); isSystem(t) {
		s.Role = model.System
		s.nameApplier(t)
	}
	return s
}

var (
	systemUsers    = []string{"system user", "event_scheduler", "mysql.session", "rdsadmin", "rdsrepladmin", "azure_superuser"}
	systemCommands = []string{"Binlog Dump", "Slave_", "Daemon", "Register ", "Group Replication"}
	systemThreads  = []string{"slave", "replica", "group_rpl", "event_scheduler", "wsrep"}
)

func isSystem(t facts.Thread) bool {
	if t.Name == "thread/sql/one_connection" && (t.Command == "Sleep" || t.Command == "Query") { // nearly all of them
		return slices.Contains(systemUsers, t.User)
	}
	return slices.Contains(systemUsers, t.User) ||
		slices.ContainsFunc(systemCommands, func(command string) bool { return strings.HasPrefix(t.Command, command) }) ||
		slices.ContainsFunc(systemThreads, func(name string) bool { return strings.Contains(t.Name, name) })
}

// isMonitor is true of another locktop's connection, which is never guessed at.
func (s *session) isMonitor() bool {
	past := s.past.events()
	// 5.7's threads do not show that schema.
	tagged := len(past) > 0 && strings.HasPrefix(past[len(past)-1].SQL, link.Tag)
	return (s.DB == link.OwnSchema || tagged) && s.Trx.RowsLocked() == 0 && s.Trx.RowsChanged() == 0
}

func (s *session) runsDDL() bool { return sqltext.Parse(s.Statement, s.Cut).Kind == sqltext.DDL }

func (s *session) isRunning() bool { return !s.Idle && s.Statement != "" }

// mayWaitForRow reports whether the session's state leaves that open.
func (s *session) mayWaitForRow() bool {
	return (s.isRunning() || (s.executes || s.Applier != "") && !s.Idle) && s.waitKind == ""
}

// goesOn reports whether something shows that a session waits for no lock.
func (r *resolver) goesOn(s *session) bool {
	running := r.running(s)
	usesNoTable := running.Understood && len(running.Tables) == 0 && len(running.Routines) == 0 && running.Kind != sqltext.DDL
	switch {
	case s.wait != nil, s.request != nil, s.waitsInStatus:
		return false
	case s.Idle, s.Role == model.Detached:
		return true
	case s.stateMayHideWait():
		return false
	case s.State == "User sleep", usesNoTable, s.runsFree:
		return true
	case r.Purpose == Paste: // even a plain SELECT can wait for a row, but only in a transaction
		return s.Trx == nil && r.trxRead && !r.Facts.InnoDBTrx.Replies["0"].Partial && !running.Kind.LocksRows()
	}
	return s.Trx != nil || !r.MissesWaiters && !r.isBlind(model.SectionWaits)
}

// age is how long the session can have held a lock that ends with its transaction or statement.
func (s *session) age() model.Interval {
	switch {
	case s.Trx == nil:
		return s.Time
	case s.Idle:
		return s.Trx.Age
	}
	return model.Longer(s.Time, s.Trx.Age)
}

// where lists the sessions that match, longest in their transaction or statement first.
func (r *resolver) where(match func(*session) bool) []*session {
	var found []*session
	for _, s := range r.all {
		if match(s) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, oldestFirst)
	return found
}

func (r *resolver) count(match func(*session) bool) (n int) {
	for _, s := range r.all {
		if match(s) {
			n++
		}
	}
	return n
}

func oldestFirst(a, b *session) int {
	if order := cmp.Compare(b.age().About(), a.age().About()); order != 0 {
		return order
	}
	return model.CompareIDs(a.ID, b.ID)
}

// rootsFirst puts those that wait for nothing first, so that a cut list keeps them.
func rootsFirst(a, b *session) int {
	waits := func(s *session) bool { return s.request != nil || s.waitKind != "" }
	switch {
	case waits(a) == waits(b):
		return oldestFirst(a, b)
	case waits(a):
		return 1
	}
	return -1
}

// mostBlockers bounds one wait's list of blockers.
const mostBlockers = 50

// waitFor gives the session the wait, with these blockers other than itself.
func (s *session) waitFor(wait model.Wait, blockers []*session) {
	wait.Waiter = s.ID
	for _, b := range blockers {
		if b == s || slices.Contains(wait.Blockers, b.ID) {
			continue
		}
		if wait.More = len(wait.Blockers) == mostBlockers; wait.More {
			break
		}
		wait.Blockers = append(wait.Blockers, b.ID)
	}
	if len(wait.Blockers) == 0 {
		wait.Certainty, wait.Queued = model.Certainty{}, false
	}
	s.wait = &wait
}

func (r *resolver) blockers() map[string]bool {
	blocks := map[string]bool{}
	for _, s := range r.all {
		if s.wait != nil {
			for _, id := range s.wait.Blockers {
				blocks[id] = true
			}
		}
	}
	return blocks
}

func first[T any](list []T, n int) []T { return list[:min(len(list), n)] }
