// Package tidb reads a TiDB cluster, 5.1 and later. It is built from TiDB's
// documentation and source, and has not yet run against a live cluster.
//
// read.go files the cluster's replies as facts, and the resolve files turn those into waits.
package tidb

import (
	"context"
	"sync/atomic"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
)

// New returns the source for a link to TiDB.
func New(l *link.Link) source.Live {
	c := &cluster{}
	c.Actions = live.Actions{Link: l, Read: c.recheck, Patience: 4 * time.Second}
	c.memory.Store(&memory{})
	return c
}

type cluster struct {
	live.Actions
	memory atomic.Pointer[memory]
}

func (c *cluster) Snapshot(ctx context.Context) (*model.Snapshot, error) { return c.poll(ctx, whole) }

// Sample is a reading of only the waits and their holders.
func (c *cluster) Sample(ctx context.Context) (*model.Snapshot, error) { return c.poll(ctx, withWaits) }

// SampleGap is long, because each sample asks every node and every store.
func (*cluster) SampleGap() time.Duration { return 400 * time.Millisecond }

// Replicas finds none: TiDB replicates inside its stores.
func (*cluster) Replicas(context.Context) (addresses []string, unnamed int, err error) {
	return nil, 0, nil
}

func (c *cluster) poll(ctx context.Context, want purpose) (snapshot *model.Snapshot, err error) {
	err = c.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		r := c.gather(ctx, conn, want, func(*reading) {})
		c.memory.Store(&r.next)
		snapshot = r.snap
		return nil
	})
	if err != nil {
		return nil, link.OnAFullNode(err)
	}
	return snapshot, nil
}

// Holders lists those whom a DDL on the tables would wait for.
func (c *cluster) Holders(ctx context.Context, names []string, plan ...model.Planned) (holders model.Holders, err error) {
	err = c.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		if holders, err = live.Question(ctx, conn, names, plan); err != nil {
			return err
		}
		markAllButTableDDL(holders.Plan)
		// Only the tables of waits and deadlocks refuse an account that would see no transactions but its own.
		r := c.gather(ctx, conn, whole, func(r *reading) { holders.Holders = r.holdersOf(holders) })
		c.memory.Store(&r.next)
		if holders.Blind = r.snap.Blind(model.SectionTransactions); holders.Blind == nil {
			holders.Coverage = model.Whole
		}
		return nil
	})
	return holders, err
}

// gather makes one reading. also may ask for more facts than the purpose needs.
func (c *cluster) gather(ctx context.Context, conn *link.Conn, want purpose, also func(*reading)) (r *reading) {
	const budget = 8 * time.Second
	f := newFacts(time.Now())
	f.server, f.grantee, f.proxy = c.Link.Describe(conn), conn.Grantee(), conn.Proxy
	f.server.NoWait, f.hasMDL = true, conn.Version == "" || conn.AtLeast(6, 3)
	before := *c.memory.Load()
	if !before.run.Same(conn.Run) {
		before = memory{run: conn.Run}
	}
	live.Gather(conn, f.takenAt.Add(budget), func(bool) []fact.Need {
		r = resolve(f, before, want)
		also(r)
		return r.Needs
	}, func(need fact.Need) { reader{conn, f}.read(ctx, need) })
	// A read that hung may have moved the connection to another node, on which the same table hangs.
	r.snap.Cost, r.next.run = time.Since(f.takenAt), conn.Run
	return r
}
