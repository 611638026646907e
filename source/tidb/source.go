// Package tidb reads a TiDB cluster, 5.1 and later. It is built from TiDB's
// documentation and source, and has not yet run against a live cluster.
package tidb

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
	"locktop/source/internal/live"
)

// New returns the source for a link to TiDB.
func New(l *link.Link) source.Live {
	c := &cluster{}
	c.Actions = live.Actions{Link: l, Find: c.find, Patience: 4 * time.Second}
	return c
}

type cluster struct {
	live.Actions
	memory memory
}

// memory is what polls keep. They never overlap, and nothing else uses it.
type memory struct {
	run model.Run
	// before52 is set once the lock tables are seen to lack their later columns.
	before52  bool
	deadlocks []model.Deadlock
	// texts holds decoded statement digests.
	texts map[string]string
	// jobsSeen holds when each waiting DDL job was first read.
	jobsSeen map[string]time.Time
}

// reading is one look at the cluster, while it is being put together.
type reading struct {
	conn   *link.Conn
	memory *memory
	snap   *model.Snapshot
	// now is the cluster's clock, in Unix seconds.
	now float64

	sessions map[string]*session
	byTrx    map[string]*session
	// byNumber can hold several: without global kill, each node counts ids itself.
	byNumber map[string][]*session
}

type session struct {
	model.Session
	// number is the id that its node knows it by.
	number string
	digest string
	// digests are the first statements of its transaction.
	digests []string
	// waited is how long its lock call has lasted, or 0 outside one.
	waited float64
	wait   *model.Wait
}

const needProcess = "PROCESS ON *.*"

func (c *cluster) begin(conn *link.Conn, m *memory) *reading {
	now := time.Now()
	return &reading{
		conn: conn, memory: m, now: float64(now.UnixMilli()) / 1000,
		sessions: map[string]*session{}, byTrx: map[string]*session{}, byNumber: map[string][]*session{},
		snap: &model.Snapshot{TakenAt: now, Server: model.Server{
			Flavor: model.TiDB, Version: conn.Version, Address: c.Link.Address, Run: conn.Run, NoWait: true,
		}},
	}
}

func (c *cluster) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	var r *reading
	err := c.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		if !c.memory.run.Same(conn.Run) {
			c.memory = memory{run: conn.Run, texts: map[string]string{}}
		}
		r = c.begin(conn, &c.memory)
		if conn.ProxySQL {
			r.add(model.Notice{Section: model.SectionServer, Problem: "this is ProxySQL, so kills are refused", Fix: "Connect to TiDB itself."})
		}
		r.readSessions(ctx)
		r.readLockWaits(ctx)
		r.readMetadataWaits(ctx)
		r.readLastStatement(ctx)
		r.readDeadlocks(ctx)
		r.readTimeouts(ctx)
		return nil
	})
	if err != nil {
		return nil, err
	}
	blocks := r.blockers()
	for _, id := range slices.SortedFunc(maps.Keys(r.sessions), model.CompareIDs) {
		s := r.sessions[id]
		if s.wait != nil {
			r.snap.Waits = append(r.snap.Waits, *s.wait)
		}
		// A monitor's own query is listed as a transaction.
		if s.wait != nil || blocks[id] || s.Trx != nil && !strings.HasPrefix(s.Statement, link.Tag) {
			r.snap.Sessions = append(r.snap.Sessions, s.Session)
		}
	}
	r.snap.Cost = time.Since(r.snap.TakenAt)
	return r.snap, nil
}

func (r *reading) blockers() map[string]bool {
	blocks := map[string]bool{}
	for _, s := range r.sessions {
		if s.wait != nil {
			for _, id := range s.wait.Blockers {
				blocks[id] = true
			}
		}
	}
	return blocks
}

func (r *reading) add(n model.Notice) {
	if !slices.Contains(r.snap.Notices, n) {
		r.snap.Notices = append(r.snap.Notices, n)
	}
}

func (r *reading) fail(what string, err error, privilege string, sections ...model.Section) {
	for _, section := range sections {
		n := r.conn.Failure(section, what, err, privilege)
		n.Blind = true
		r.add(n)
	}
}

// readCluster reads a CLUSTER_ table, and reports whether every node answered.
// One that does not makes for fewer rows and only a warning.
func (r *reading) readCluster(ctx context.Context, section model.Section, table, columns string, visit func(link.Row)) (bool, error) {
	err := r.conn.Each(ctx, "SELECT "+columns+" FROM information_schema."+table, visit)
	if err != nil {
		return false, err
	}
	warnings, err := r.conn.Warnings(ctx)
	for _, w := range warnings {
		r.add(model.Notice{Section: section, Problem: "the answer from " + table + " is partial: " + w.Message, Fix: "Check that every TiDB node is up.", Blind: true})
	}
	return err == nil && len(warnings) == 0, err
}

const (
	errNoColumn = 1054
	errNoTable  = 1146
)

// withLaterColumns calls read with the columns that 5.2 added, or without them.
func (r *reading) withLaterColumns(columns string, read func(columns string) error) error {
	if !r.memory.before52 {
		if err := read(columns); link.Number(err) != errNoColumn {
			return err
		}
	}
	r.memory.before52 = true
	return read("")
}

// startOf is when a transaction began, in Unix seconds: its id is a timestamp.
// The time columns are in each node's own zone, so they will not do.
func startOf(trx string) float64 {
	ts, _ := strconv.ParseUint(trx, 10, 64)
	return float64(ts>>18) / 1000
}
