// Package mysql reads InnoDB servers: MySQL 5.7, MySQL 8 and later, and MariaDB.
//
// The read files send SQL and file the replies as facts. The resolve package
// turns facts into waits, and decides what is safe and worth asking next.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
	"locktop/source/mysql/internal/resolve"
)

// New returns the source for a link to MySQL or MariaDB.
func New(l *link.Link) source.Live {
	s := &server{budget: 3*time.Second + l.Slack}
	s.Actions = live.Actions{Link: l, Read: s.recheck, Patience: 2 * time.Second}
	s.memory.Store(&resolve.Memory{})
	return s
}

type server struct {
	live.Actions
	// budget is how long a reading goes on asking.
	budget time.Duration
	// memory is replaced by each poll, and never changed.
	memory atomic.Pointer[resolve.Memory]
}

func (s *server) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	result, err := s.poll(ctx, resolve.Input{Purpose: resolve.Poll})
	return result.Snapshot, err
}

// Sample is a reading of only the waits and their holders, cheap enough to take ten times a second.
func (s *server) Sample(ctx context.Context) (*model.Snapshot, error) {
	result, err := s.poll(ctx, resolve.Input{Purpose: resolve.Sample})
	return result.Snapshot, err
}

// SampleGap is the least time from one reading to the next. Before MySQL 8, and in a crowd, the waits come from innodb_trx's cache.
func (s *server) SampleGap() time.Duration {
	known := s.Link.Server()
	if known.Flavor == model.MySQL && known.AtLeast(8) && (!known.AtLeast(8, 4) || !s.memory.Load().IsPacked()) {
		return 0
	}
	return trxCacheTime
}

func (s *server) poll(ctx context.Context, in resolve.Input) (result resolve.Result, err error) {
	err = s.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		in.Memory = *s.memory.Load()
		result = s.gather(ctx, conn, &in)
		return nil
	})
	// A statement that hangs costs the connection, but not what was read before it.
	partial := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil && result.Snapshot != nil && len(result.Snapshot.Waits) > 0
	if err != nil && !partial {
		return resolve.Result{}, err
	}
	if partial {
		result.Snapshot.Coverage = min(result.Snapshot.Coverage, model.Partial)
	}
	s.memory.Store(&result.Memory)
	return result, nil
}

// gather makes one reading.
func (s *server) gather(ctx context.Context, conn *link.Conn, in *resolve.Input) (result resolve.Result) {
	in.Facts = facts.New(s.describe(conn), time.Now())
	in.Facts.Server.Thread = in.Memory.ThreadOf(conn.ID)
	r := reader{ctx: ctx, conn: conn, facts: in.Facts, prove: in.Purpose.NeedsProof(), deadline: time.Now().Add(s.budget)}
	live.Gather(conn, r.deadline, func(final bool) []fact.Need {
		in.Final = final
		result = resolve.Resolve(in)
		return result.Needs
	}, r.read)
	result.Snapshot.Cost = time.Since(in.Facts.TakenAt)
	return result
}

func foldsCase(conn *link.Conn) bool {
	return cmp.Or(conn.Variable("lower_case_table_names"), "0") != "0"
}

func (s *server) describe(conn *link.Conn) facts.Server {
	isMySQL := conn.Flavor == model.MySQL
	server := facts.Server{
		Server: s.Link.Describe(conn), Grantee: conn.Grantee(), Connection: conn.ID, Own: s.Link.Own(conn), Proxy: conn.Proxy,
		PerformanceSchema: conn.Variable("performance_schema") == "ON",
		LowerCaseNames:    foldsCase(conn),
		Galera:            conn.Variable("wsrep_on") == "ON", GroupReplication: conn.Variable("group_replication_group_name") != "",
		Features: facts.Features{
			DataLocks:    isMySQL && conn.AtLeast(8),
			CopiesOnline: conn.Flavor == model.MariaDB && conn.AtLeast(11, 2),
			CheapTrx:     isMySQL && conn.AtLeast(8, 4),
			// It is said to be cheap from 8.0.40, 8.4.3 and 9.1, and trusted only where that was measured.
			CheapLocks:    isMySQL && conn.AtLeast(9, 6),
			RowWaitsTimed: isMySQL && conn.AtLeast(8, 0, 28), KeepsPreparedText: isMySQL && conn.AtLeast(9),
		},
	}
	server.NoWait = server.DataLocks || !isMySQL && conn.AtLeast(10, 3)
	server.SkipLocked = server.DataLocks || !isMySQL && conn.AtLeast(10, 6)
	return server
}
