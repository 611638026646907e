package link

import (
	"slices"
	"time"

	"locktop/model"
)

// Spare connections are pinged this often, so that no firewall forgets them.
const keepAlive = 20 * time.Second

// backoff spaces out the attempts to replace a connection. On a full server
// each takes a slot from the application for a moment.
type backoff struct {
	pause time.Duration
	next  time.Time
}

func (b *backoff) failed() {
	b.pause = min(max(2*b.pause, 2*time.Second), time.Minute)
	b.next = time.Now().Add(b.pause)
}

// Reserve says whether to keep a connection ready for every job, from the next poll on.
func (l *Link) Reserve(reserve bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserve = reserve
}

// keepSpares follows a good poll. In the background it replaces each spare
// connection that is missing, dead, or on another server than the poll's.
func (l *Link) keepSpares(poll *Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.polled.Run.Same(poll.Run) {
		l.redial = [jobs]backoff{}
	}
	l.polled = poll.Server
	if !l.reserve || l.closing.Err() != nil {
		return
	}
	polled := poll.Server
	sameServer := func(c *Conn) bool { return polled.Flavor == model.TiDB || c.Run.Same(polled.Run) }
	for _, job := range []Job{Kill, Inspect} {
		ready := func(c *Conn) bool { return c.job == job && sameServer(c) && time.Since(c.usedAt) < keepAlive }
		if slices.ContainsFunc(l.open, ready) || time.Now().Before(l.redial[job].next) {
			continue
		}
		select {
		case l.turns[job] <- struct{}{}:
			l.users.Go(func() {
				defer func() { <-l.turns[job] }()
				l.renewSpare(job, sameServer)
			})
		default: // it is in use
		}
	}
}

func (l *Link) renewSpare(job Job, sameServer func(*Conn) bool) {
	c := l.take(job.owns)
	if c == nil || !l.alive(l.closing, c) {
		c, _ = l.dial(l.closing, job) // the next use reports a failure
	}
	renewed := c != nil && sameServer(c)
	if c != nil {
		if !renewed {
			c.Discard()
		}
		l.release(c)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if renewed {
		l.redial[job] = backoff{}
	} else {
		l.redial[job].failed()
	}
}
