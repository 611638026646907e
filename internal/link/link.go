// Package link keeps locktop's connections to a server: at most three, one for
// each job, so that a slow poll or EXPLAIN never holds up a kill.
package link

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"locktop/internal/connect"
	"locktop/model"
)

// Job is a reason to use a connection. Each job does one thing at a time.
type Job int

// The jobs.
const (
	Poll Job = iota
	Inspect
	Kill
	jobs
)

// timeLimit is the client's deadline for one use. The server's own limit on a
// statement is shorter, so this ends only what that cannot.
func (j Job) timeLimit(flavor model.Flavor) time.Duration {
	switch {
	case j == Kill, flavor == model.TiDB:
		return 12 * time.Second
	case j == Inspect:
		return 4 * time.Second
	}
	return 6 * time.Second
}

const pingLimit = 2 * time.Second

// Link is the set of connections to one address.
type Link struct {
	Address string
	// Slack is added to the time that a job may take, and KillSlack to how long a kill is watched. They are for tests on a busy machine.
	Slack, KillSlack time.Duration

	db          *sql.DB
	initCommand string
	turns       [jobs]chan struct{}
	closing     context.Context
	close       context.CancelFunc
	users       sync.WaitGroup

	mu      sync.Mutex
	idle    []*Conn
	open    []*Conn
	polled  Server
	reserve bool
	redial  [jobs]backoff
}

// Open connects once, so that a failure shows before anything else starts.
// With reserve it keeps a connection ready for every job, and so can still
// refresh and kill when the server accepts no more.
func Open(ctx context.Context, c *connect.Connector, reserve bool) (*Link, error) {
	l := &Link{Address: c.Address, db: sql.OpenDB(c), initCommand: c.InitCommand(), reserve: reserve}
	l.db.SetMaxIdleConns(0)
	l.closing, l.close = context.WithCancel(context.Background())
	for i := range l.turns {
		l.turns[i] = make(chan struct{}, 1)
	}
	conn, err := l.dial(ctx, Poll)
	if err != nil {
		l.Close()
		return nil, err
	}
	l.polled = conn.Server
	l.release(conn)
	return l, nil
}

// Server is the server that the last poll reached.
func (l *Link) Server() Server {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.polled
}

// Own lists the ids of locktop's own connections to c's server.
func (l *Link) Own(c *Conn) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var ids []string
	for _, own := range l.open {
		if own.Run.Same(c.Run) {
			ids = append(ids, own.ID)
		}
	}
	return ids
}

// Owns reports whether the id is among Own.
func (l *Link) Owns(c *Conn, id string) bool { return slices.Contains(l.Own(c), id) }

// Use runs work on one pinned connection, within the job's time limit. It
// fails when the connection was lost on the way, whatever work returns.
func (l *Link) Use(ctx context.Context, job Job, work func(context.Context, *Conn) error) error {
	if !l.enter() {
		return errors.New("the connection is closed")
	}
	defer l.users.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.closing, cancel)()
	select {
	case l.turns[job] <- struct{}{}:
		defer func() { <-l.turns[job] }()
	case <-ctx.Done():
		return ctx.Err()
	}
	c, err := l.acquire(ctx, job)
	if err != nil {
		return err
	}
	defer l.release(c)
	ctx, stop := context.WithTimeout(ctx, job.timeLimit(c.Flavor)+l.Slack)
	defer stop()
	err = work(ctx, c)
	if c.lost != nil && !errors.Is(c.lost, errDiscarded) {
		return c.lost
	}
	if job == Poll {
		l.keepSpares(c)
	}
	return err
}

func (l *Link) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closing.Err() != nil {
		return false
	}
	l.users.Add(1)
	return true
}

// acquire takes the job's own connection, or a new one. When the server
// accepts no more, it borrows another job's, but never the kill's: a statement
// that runs out of time takes its connection with it.
func (l *Link) acquire(ctx context.Context, job Job) (*Conn, error) {
	if c := l.take(job.owns); c != nil && (job == Poll || l.alive(ctx, c)) {
		return c, nil
	}
	c, err := l.dial(ctx, job)
	if err == nil {
		return c, nil
	}
	lendable := func(c *Conn) bool { return c.job != Kill }
	for range 20 {
		if c = l.take(lendable); c != nil && l.alive(ctx, c) {
			return c, nil
		}
		l.mu.Lock()
		inUse := slices.ContainsFunc(l.open, lendable)
		l.mu.Unlock()
		if !inUse || !Pause(ctx, 50*time.Millisecond) {
			break
		}
	}
	return nil, err
}

func (j Job) owns(c *Conn) bool { return c.job == j }

func (l *Link) take(match func(*Conn) bool) *Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.idle, match)
	if i < 0 {
		return nil
	}
	c := l.idle[i]
	l.idle = slices.Delete(l.idle, i, i+1)
	return c
}

// alive pings a connection that has been idle, and drops it if that fails.
func (l *Link) alive(ctx context.Context, c *Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	if c.lost = c.raw.PingContext(ctx); c.lost != nil {
		l.release(c)
		return false
	}
	return true
}

func (l *Link) connect(ctx context.Context, job Job) (*Conn, error) {
	greeted, greeting := connect.WithGreeting(ctx)
	raw, err := l.db.Conn(greeted)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, Poll.timeLimit(""))
	defer cancel()
	c := &Conn{link: l, raw: raw, job: job}
	if err = c.prepare(ctx, l.initCommand); err != nil {
		if _ = raw.Close(); strings.Contains(greeting.Version, "TiDB") {
			err = OnAFullNode(err)
		}
		return nil, fmt.Errorf("connected to %s, but cannot use it: %w", l.Address, err)
	}
	c.findProxy(*greeting)
	return c, nil
}

func (l *Link) dial(ctx context.Context, job Job) (*Conn, error) {
	c, err := l.connect(ctx, job)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = append(l.open, c)
	return c, nil
}

// Alone gives some statements a time limit of their own. One that passes it costs
// its connection, so c then goes on with a new one, perhaps to another node.
func (c *Conn) Alone(ctx context.Context, limit time.Duration, work func(context.Context)) {
	short, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if work(short); !c.abandoned || ctx.Err() != nil {
		return
	}
	fresh, err := c.link.connect(ctx, c.job)
	if err != nil {
		return
	}
	_ = c.raw.Close()
	c.link.mu.Lock()
	defer c.link.mu.Unlock()
	*c = *fresh
}

func (l *Link) release(c *Conn) {
	if c.lost != nil {
		_ = c.raw.Close()
	}
	if c.abandoned {
		l.stopStatement(c)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.lost != nil {
		l.open = slices.DeleteFunc(l.open, func(open *Conn) bool { return open == c })
		return
	}
	c.usedAt = time.Now()
	l.idle = append(l.idle, c)
}

// stopStatement ends what locktop itself left running: closing the socket
// does not. On TiDB and behind a proxy the id could be a stranger's, so
// there the server's time limit has to do.
func (l *Link) stopStatement(c *Conn) {
	if c.Flavor == model.TiDB || c.Proxy != "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	other := l.take(Inspect.owns)
	if other == nil {
		var err error
		if other, err = l.dial(ctx, Inspect); err != nil {
			return
		}
	}
	if other.Run.Same(c.Run) && other.Proxy == "" {
		_ = other.Exec(ctx, "KILL QUERY "+IDs(c.ID)) // fails when it has already ended
	}
	other.abandoned = false
	l.mu.Lock()
	extra := slices.ContainsFunc(l.open, func(open *Conn) bool { return open != other && open != c && Inspect.owns(open) })
	l.mu.Unlock()
	if extra {
		other.Discard()
	}
	l.release(other)
}

// Close stops whatever is running and closes every connection.
func (l *Link) Close() {
	l.mu.Lock()
	l.close()
	l.mu.Unlock()
	l.users.Wait()
	for _, c := range l.idle {
		_ = c.raw.Close()
	}
	_ = l.db.Close()
}

// OnAFullNode adds the likely reason to an error by which a TiDB node has not answered.
func OnAFullNode(err error) error {
	if !errors.Is(err, context.DeadlineExceeded) || strings.Contains(err.Error(), "token-limit") {
		return err
	}
	return fmt.Errorf("%w; a node that runs its token-limit of statements queues all others, so try another node", err)
}
