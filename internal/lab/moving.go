package lab

import (
	"sync"
	"time"

	"locktop/internal/link"
	"locktop/model"
)

// Backlog leaves n checkouts behind an idle holder. Once that has gone, each keeps the row for a while and commits.
func (st *Stage) Backlog(n int, hold time.Duration) Truth {
	holder := st.Connect("app", "BEGIN", Sell)
	checkouts := make([]*Session, n)
	for i := range checkouts {
		checkouts[i] = st.Connect("app", "BEGIN")
	}
	st.block(checkouts, Same(Sell))
	for _, s := range checkouts {
		go func(done <-chan error) {
			if <-done == nil {
				time.Sleep(hold)
				_ = s.Send("COMMIT") // the stage may have closed
			}
		}(s.done)
	}
	return Truth{Roots: ids(holder), Blocked: n, Kind: model.KindRow, Object: "shop.stock"}
}

// SlowQueue starts n connections that each keep the hot row for a while, and then queue for it again.
func (st *Stage) SlowQueue(n int, hold time.Duration) { st.TakeRows(n, Sell, hold) }

// LockedBesideAPool leaves three readers behind LOCK TABLES, among twelve idle connections that hold nothing.
func (st *Stage) LockedBesideAPool() Truth {
	// On MariaDB this takes as much memory as LOCK TABLES does.
	const setNames = "SET NAMES utf8mb4"
	st.Connect("app", setNames)
	for range 11 {
		st.Connect("app", "SELECT qty FROM stock WHERE id = 2")
	}
	holder := st.Connect("app", setNames, "LOCK TABLES stock WRITE")
	st.Crowd(3, "app", Same("SELECT qty FROM stock WHERE id = 1"))
	return Truth{Roots: ids(holder), Blocked: 3, Kind: model.KindMetadata, Object: "shop.stock"}
}

// PeriodicLock is a way for a job to take a lock that no counter shows, and the statement that then waits.
type PeriodicLock struct {
	Name          string
	Take, Release string
	Victim        string
}

// PeriodicLocks has one of each kind.
var PeriodicLocks = []PeriodicLock{
	{"table", "LOCK TABLES stock WRITE", "UNLOCK TABLES", "SELECT qty FROM stock WHERE id = 1"},
	{"metadata", "FLUSH TABLES stock WITH READ LOCK", "UNLOCK TABLES", "DELETE FROM stock WHERE id = 0"},
	{"named", "DO GET_LOCK('job', 60)", "DO RELEASE_LOCK('job')", "DO GET_LOCK('job', 60), RELEASE_LOCK('job')"},
}

// Waited is the time that clients have spent in their statements, by their own clocks.
type Waited struct {
	mu    sync.Mutex
	spans [][2]time.Time
}

// Between adds up the seconds that fell between two moments.
func (w *Waited) Between(from, until time.Time) (seconds float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, span := range w.spans {
		seconds += max(min(span[1].Sub(from), until.Sub(from))-max(span[0].Sub(from), 0), 0).Seconds()
	}
	return seconds
}

// Periodic starts a job that holds a lock for three tenths of each period, from the phase on, and clients that need it all the time.
func (st *Stage) Periodic(lock PeriodicLock, period, phase time.Duration, clients int) *Waited {
	waited, next := &Waited{}, time.Now().Add(phase)
	go st.Connect("batch").repeat(1, func(run func(string)) {
		time.Sleep(time.Until(next))
		run(lock.Take)
		time.Sleep(time.Until(next.Add(period * 3 / 10)))
		run(lock.Release)
		next = next.Add(period)
	})
	for range clients {
		go st.Connect("app").repeat(20*time.Millisecond, func(run func(string)) {
			start := time.Now()
			run(lock.Victim)
			waited.mu.Lock()
			defer waited.mu.Unlock()
			waited.spans = append(waited.spans, [2]time.Time{start, time.Now()})
		})
	}
	return waited
}

// Retrying starts n clients that give up on a lock after a second, and try again at once.
func (st *Stage) Retrying(n int, statement string) {
	for range n {
		s := st.Connect("app", "SET innodb_lock_wait_timeout = 1, lock_wait_timeout = 1")
		go func() {
			const errTimeout = 1205
			for s.conn != nil {
				if err := s.Send(statement); err != nil && link.Number(err) != errTimeout {
					return
				}
			}
		}()
	}
}
