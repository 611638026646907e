// Package mysql reads InnoDB servers: MySQL 5.7, MySQL 8 and later, and MariaDB.
//
// Some lock tables stall the whole server in a large pile-up, and no time limit
// interrupts them. So a reading starts with what is always cheap, and sizes the
// incident from that before it asks for more.
package mysql

import (
	"context"
	"maps"
	"slices"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
)

// New returns the source for a link to MySQL or MariaDB.
func New(l *link.Link) source.Live { return &server{link: l} }

type server struct {
	link   *link.Link
	memory memory
}

// memory is what polls keep of one run of the server. Polls never overlap,
// and nothing else uses it.
type memory struct {
	run         model.Run
	instruments *instruments
	// holders are the transactions last known to hold each contended lock.
	holders map[string][]string
	// lastInQueue is the connection whose probe last listed the end of a long queue.
	lastInQueue  string
	columns      map[innodb.Index]cachedColumns
	deadlocks    deadlockTally
	polls        int
	deadlockText string
	deadlock     model.Deadlock
}

// reading is one look at the server, while it is being put together.
type reading struct {
	conn    *link.Conn
	link    *link.Link
	dialect dialect
	memory  *memory
	snap    *model.Snapshot

	sessions map[string]*session
	byThread map[string]*session
	byTrx    map[string]*session

	// threadsRead is set when performance_schema lists the threads.
	threadsRead bool
	status      innodb.Status
	// edges is an upper estimate of the rows in the table of lock waits.
	edges int
	// trxRead is set once innodb_trx has been read and found current.
	trxRead bool
	// lookups counts this reading's searches for index columns.
	lookups int
	// lockersRead is set once the history has been searched for explicit locks.
	lockersRead bool
}

// session is a model.Session with what it takes to join the server's tables.
type session struct {
	model.Session
	// thread is its performance_schema id, if that could be read.
	thread string
	// listed is set when the status text shows its transaction.
	listed bool
	// cut is set when Statement is known to be incomplete.
	cut     bool
	request *request
	wait    *model.Wait
	past    *history
}

func (s *server) begin(c *link.Conn, m *memory) *reading {
	d := dialectOf(&c.Server)
	return &reading{
		conn: c, link: s.link, dialect: d, memory: m,
		sessions: map[string]*session{}, byThread: map[string]*session{}, byTrx: map[string]*session{},
		snap: &model.Snapshot{TakenAt: time.Now(), Server: model.Server{
			Flavor: c.Flavor, Version: c.Version, Address: s.link.Address, Run: c.Run, NoWait: d.noWait, SkipLocked: d.noWait,
		}},
	}
}

func (s *server) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	var r *reading
	err := s.link.Use(ctx, link.Poll, func(ctx context.Context, c *link.Conn) error {
		if !s.memory.run.Same(c.Run) {
			s.memory = memory{run: c.Run, columns: map[innodb.Index]cachedColumns{}}
		}
		r = s.begin(c, &s.memory)
		r.poll(ctx)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return r.finish(func(s *session) bool { return s.Trx != nil || s.wait != nil }), nil
}

func (r *reading) poll(ctx context.Context) {
	if r.conn.ProxySQL {
		r.notice(model.SectionServer, "this is ProxySQL: each statement may reach another server, and kills are refused",
			"Connect to the server itself.")
	}
	r.readCounters(ctx)
	r.readThreads(ctx)
	r.readTransactions(ctx, false)
	r.findRowWaits(ctx)
	r.findMetadataWaits(ctx)
	r.readPrepared(ctx)
	r.readLastStatements(ctx)
	r.readDeadlock(ctx)
	r.reportInstruments()
	r.memory.polls++
}

// recheck reads who is connected and in which transaction, and nothing else.
func (s *server) recheck(ctx context.Context, c *link.Conn, id string) (*reading, *model.Snapshot) {
	r := s.begin(c, &memory{})
	r.readThreads(ctx)
	r.readTransactions(ctx, true)
	return r, r.finish(func(s *session) bool { return s.ID == id })
}

// finish lists the sessions to keep, and with them every blocker.
func (r *reading) finish(keep func(*session) bool) *model.Snapshot {
	kept := map[string]bool{}
	for id, s := range r.sessions {
		if keep(s) {
			kept[id] = true
		}
		if s.wait != nil {
			for _, blocker := range s.wait.Blockers {
				kept[blocker] = true
			}
		}
	}
	r.snap.Sessions = make([]model.Session, 0, len(kept))
	for _, id := range slices.SortedFunc(maps.Keys(kept), model.CompareIDs) {
		s := r.sessions[id]
		r.snap.Sessions = append(r.snap.Sessions, s.Session)
		if s.wait != nil {
			r.snap.Waits = append(r.snap.Waits, *s.wait)
		}
	}
	r.snap.Cost = time.Since(r.snap.TakenAt)
	return r.snap
}

// where lists the sessions that match, longest in their transaction or statement first.
func (r *reading) where(match func(*session) bool) []*session {
	var found []*session
	for _, s := range r.sessions {
		if match(s) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, oldestFirst)
	return found
}

func (r *reading) notice(section model.Section, problem, fix string) {
	r.add(model.Notice{Section: section, Problem: problem, Fix: fix})
}

func (r *reading) add(n model.Notice) {
	if !slices.Contains(r.snap.Notices, n) {
		r.snap.Notices = append(r.snap.Notices, n)
	}
}

// blind records that nothing can be concluded from these sections.
func (r *reading) blind(n model.Notice, sections ...model.Section) {
	n.Blind = true
	for _, n.Section = range sections {
		r.add(n)
	}
}

// The privileges that a notice can ask for.
const (
	needProcess           = "PROCESS ON *.*"
	needPerformanceSchema = "SELECT ON performance_schema.*"
)
