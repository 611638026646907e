package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/model"
)

// Story is something that happens over time, while locktop watches.
type Story struct {
	Name string
	// Only lists the servers that it is for, or is nil for all.
	Only []string
	// AlwaysSample watches as snapshot, check and profile do.
	AlwaysSample bool
	Play         func(*Stage, Watcher) (Truth, Measured)
}

// Watcher is the DBA of a story, who acts on the reading that was last looked at.
type Watcher interface {
	// Look waits for the next poll. Polls go on from the first call.
	Look() *model.Snapshot
	Kill(mode model.KillMode, ids ...string)
	// Inspect asks for details and a plan.
	Inspect(id string)
	AskHolders(table string)
}

// Measured is what a story's clients know by their own clocks, in seconds. A zero was not measured.
type Measured struct {
	// Waited adds up their waiting, and Stalled is how long somebody stood behind one holder.
	Waited, Stalled float64 `json:",omitempty"`
	// Hold is how long each holder means to keep the lock.
	Hold float64 `json:",omitempty"`
}

// StoryOf has a DBA look at an incident, look closer at its root, and carry out the first fix.
func StoryOf(incident Incident) Story {
	only := slices.DeleteFunc(slices.Clone(Versions), func(version string) bool { return slices.Contains(incident.Without, version) })
	return Story{Name: incident.Name, Only: only, Play: func(st *Stage, w Watcher) (Truth, Measured) {
		truth := incident.Play(st)
		Investigate(w, truth)
		return truth, Measured{}
	}}
}

// StoryOfSampled has a DBA profile a case that only samples can show.
func StoryOfSampled(c Case) Story {
	return Story{Name: c.Name, Only: families, AlwaysSample: true, Play: func(st *Stage, w Watcher) (Truth, Measured) {
		st.Do(c.Schema...)
		c.Reported(st)
		watchFor(w, 8*time.Second)
		return Truth{}, Measured{}
	}}
}

// Investigate is what the DBA of an incident does.
func Investigate(w Watcher, truth Truth) {
	const untilStuck = 3 * time.Second
	s := w.Look()
	for first := s.TakenAt; s.TakenAt.Sub(first) < untilStuck; {
		s = w.Look()
	}
	if g := diagnose.Analyze(s, model.DefaultLimits()); len(g.Roots) > 0 {
		w.Inspect(g.Roots[0].ID)
		w.Inspect(s.Waits[0].Waiter)
		if strings.HasPrefix(truth.Object, "shop.") {
			w.AskHolders(truth.Object)
		}
		if fixes := g.Fixes(); len(fixes) > 0 && fixes[0].KillMode() != "" {
			w.Kill(fixes[0].KillMode(), fixes[0].Targets...)
		}
	}
	w.Look()
}

func watchFor(w Watcher, d time.Duration) {
	for until := time.Now().Add(d); time.Now().Before(until); {
		w.Look()
	}
}

// stall has n clients wait for the hot row while the holder keeps it, and returns once they have all had it.
func (st *Stage) stall(holder *Session, n int, meanwhile func()) (m Measured) {
	waiters := make([]*Session, n)
	for i := range waiters {
		waiters[i] = st.Connect("app")
	}
	waited := make(chan float64)
	for _, s := range waiters {
		go func() {
			start := time.Now()
			_ = s.Send(Sell) // the story goes on after a timeout too
			waited <- time.Since(start).Seconds()
		}()
	}
	meanwhile()
	if holder != nil {
		holder.Run("COMMIT")
	}
	for _, s := range waiters {
		seconds := <-waited
		m.Waited, m.Stalled = m.Waited+seconds, max(m.Stalled, seconds)
		s.Leave()
	}
	return m
}

func sleep(seconds float64) func() {
	return func() { time.Sleep(time.Duration(seconds * float64(time.Second))) }
}

var families = []string{"5.7", "8.4", MariaDB}

// Stories are those that no single reading can tell.
var Stories = []Story{
	{"seven-wait", nil, false, func(st *Stage, w Watcher) (Truth, Measured) {
		holder := st.Connect("app", "BEGIN", Sell)
		watchFor(w, 2*time.Second)
		m := st.stall(holder, 7, sleep(5))
		watchFor(w, 3*time.Second)
		return Truth{Roots: ids(holder)}, m
	}},
	{"six-stalls", families, false, func(st *Stage, w Watcher) (truth Truth, all Measured) {
		w.Look()
		for i, waiters := range []int{1, 8, 30, 1, 8, 30} {
			holder := st.Connect("batch", "BEGIN", Sell)
			m := st.stall(holder, waiters, sleep(float64(4+i)))
			truth.Roots, all.Waited, all.Stalled = append(truth.Roots, holder.ID), all.Waited+m.Waited, all.Stalled+m.Stalled
			watchFor(w, 12*time.Second)
		}
		return truth, all
	}},
	{"retried-alter", nil, true, func(st *Stage, w Watcher) (Truth, Measured) {
		holder := st.Connect("report", "BEGIN", "SELECT COUNT(*) FROM orders")
		for range 8 {
			st.loop(50*time.Millisecond, func() []string { return []string{"SELECT status FROM orders WHERE id = 10"} })
		}
		deploy := st.Connect("deploy", "SET lock_wait_timeout = 1")
		w.Look()
		for range 8 {
			_ = deploy.Send("ALTER TABLE orders ADD note TEXT") // it is meant to time out
			time.Sleep(2 * time.Second)
		}
		holder.Run("COMMIT")
		watchFor(w, 2*time.Second)
		return Truth{Roots: ids(holder)}, Measured{}
	}},
	{"short-alter", nil, true, func(st *Stage, w Watcher) (Truth, Measured) {
		for range 8 {
			st.loop(20*time.Millisecond, func() []string { return []string{"SELECT status FROM orders WHERE id = 10"} })
		}
		holder := st.Connect("report", "BEGIN", "SELECT COUNT(*) FROM orders")
		deploy := st.Connect("deploy")
		watchFor(w, time.Second)
		deploy.Start("ALTER TABLE orders ADD note TEXT")
		time.Sleep(1600 * time.Millisecond)
		holder.Run("COMMIT")
		watchFor(w, 4*time.Second)
		return Truth{Roots: ids(holder)}, Measured{Stalled: 1.6}
	}},
	{"young-drop", nil, true, func(st *Stage, w Watcher) (Truth, Measured) {
		truth := Find("drop-database").Play(st)
		watchFor(w, 4*time.Second)
		return truth, Measured{}
	}},
	{"killed-then-short-waits", nil, false, func(st *Stage, w Watcher) (Truth, Measured) {
		holder := st.Connect("batch", "BEGIN", Sell)
		w.Look()
		m := st.stall(nil, 1, func() {
			watchFor(w, 9500*time.Millisecond)
			w.Kill(model.KillConnection, holder.ID)
		})
		st.SlowQueue(2, 100*time.Millisecond)
		watchFor(w, 8*time.Second)
		return Truth{Roots: ids(holder)}, m
	}},
	{"slow-rollback", families, false, func(st *Stage, w Watcher) (Truth, Measured) {
		truth := st.ManyChanges(20)
		watchFor(w, 3*time.Second)
		w.Kill(model.KillConnection, truth.Roots...)
		for len(w.Look().Waits) > 0 {
			continue
		}
		watchFor(w, 2*time.Second)
		return truth, Measured{}
	}},
	{"commits-as-another-is-killed", families, false, func(st *Stage, w Watcher) (Truth, Measured) {
		holder := st.Connect("batch", "BEGIN", Sell)
		other := st.Connect("report").Block("SELECT SLEEP(3600)")
		w.Look()
		m := st.stall(holder, 3, func() {
			watchFor(w, 4*time.Second)
			st.Do("KILL QUERY " + other.ID)
		})
		holder.Leave()
		watchFor(w, 3*time.Second)
		return Truth{Roots: ids(holder)}, m
	}},
	{"turns-by-lock-tables", nil, true, func(st *Stage, w Watcher) (Truth, Measured) {
		for range 3 {
			go st.Connect("batch").repeat(1, func(run func(string)) {
				run("LOCK TABLES stock WRITE")
				time.Sleep(20 * time.Millisecond)
				run("UNLOCK TABLES")
			})
		}
		time.Sleep(200 * time.Millisecond)
		st.Connect("app").Start("INSERT INTO stock VALUES (5000, 1)")
		watchFor(w, 5*time.Second)
		return Truth{}, Measured{Hold: 0.02}
	}},
	{"quick-transactions", families, true, func(st *Stage, w Watcher) (Truth, Measured) {
		for range 6 {
			st.loop(0, func() []string { return []string{"BEGIN", Checkout, "COMMIT"} })
		}
		watchFor(w, 6*time.Second)
		return Truth{}, Measured{}
	}},
	{"failed-then-later", []string{MariaDB}, false, func(st *Stage, w Watcher) (Truth, Measured) {
		first := st.Connect("batch", "BEGIN", Sell)
		second := st.Connect("app", "BEGIN", "UPDATE stock SET qty = 1 WHERE id = 2")
		second.Block("SET STATEMENT max_statement_time = 3 FOR UPDATE stock SET qty = 7 WHERE id = 1")
		waiter := st.Connect("app")
		for w.Look(); second.Waiting(); {
			time.Sleep(time.Millisecond)
		}
		_ = second.Result() // it has run out of time
		first.Run("COMMIT")
		second.Run("UPDATE stock SET qty = 8 WHERE id = 1")
		waiter.Block(Sell)
		watchFor(w, 3*time.Second)
		return Truth{Roots: ids(second), Blocked: 1, Kind: model.KindRow}, Measured{}
	}},
	{"timeout", families, false, func(st *Stage, w Watcher) (Truth, Measured) {
		holder := st.Connect("batch", "BEGIN", Sell)
		w.Look()
		_ = st.Connect("app", "SET innodb_lock_wait_timeout = 4").Send(Sell) // it is meant to time out
		watchFor(w, 2*time.Second)
		return Truth{Roots: ids(holder)}, Measured{Waited: 4, Stalled: 4}
	}},
	{"myisam-writers", families, true, func(st *Stage, w Watcher) (Truth, Measured) {
		st.Do("CREATE TABLE shop.hits (id INT PRIMARY KEY, n INT) ENGINE = MyISAM", "INSERT INTO shop.hits VALUES (1, 0)")
		for range 4 {
			st.loop(time.Millisecond, func() []string { return []string{"UPDATE hits SET n = n + 1 + SLEEP(0.02)"} })
		}
		watchFor(w, 4*time.Second)
		return Truth{}, Measured{Hold: 0.02}
	}},
	{"slow-queue", nil, true, func(st *Stage, w Watcher) (Truth, Measured) {
		st.SlowQueue(8, 150*time.Millisecond)
		watchFor(w, 6*time.Second)
		return Truth{}, Measured{Hold: 0.15}
	}},
	{"quick-queue", families, true, func(st *Stage, w Watcher) (Truth, Measured) {
		st.SlowQueue(6, 20*time.Millisecond)
		watchFor(w, 6*time.Second)
		return Truth{}, Measured{Hold: 0.02}
	}},
	{"backlog", families, false, func(st *Stage, w Watcher) (Truth, Measured) {
		truth := st.Backlog(40, 150*time.Millisecond)
		watchFor(w, 3*time.Second)
		w.Kill(model.KillConnection, truth.Roots...)
		watchFor(w, 9*time.Second)
		return truth, Measured{Hold: 0.15}
	}},
	{"retrying-clients", families, false, func(st *Stage, w Watcher) (Truth, Measured) {
		holder := st.Connect("batch", "BEGIN", Sell)
		st.Retrying(4, Sell)
		watchFor(w, 7*time.Second)
		return Truth{Roots: ids(holder)}, Measured{}
	}},
	{"long-queue", nil, false, func(st *Stage, w Watcher) (Truth, Measured) {
		st.Do("SET GLOBAL max_connections = 1000")
		truth := st.HotRow(300)
		w.Look()
		w.Look()
		return truth, Measured{}
	}},
	{"stale-targets", nil, false, func(st *Stage, w Watcher) (Truth, Measured) {
		holders := make([]*Session, 4)
		for i := range holders {
			row := fmt.Sprint("UPDATE stock SET qty = 0 WHERE id = ", i+1)
			holders[i] = st.Connect("batch", "BEGIN", row)
			st.Connect("app").Block(row)
		}
		watchFor(w, 2*time.Second)
		holders[0].Leave()
		holders[1].Run("COMMIT")
		holders[2].Run("COMMIT", "BEGIN", "UPDATE stock SET qty = 0 WHERE id = 9")
		holders[3].Run("UPDATE stock SET qty = 0 WHERE id = 10")
		w.Kill(model.KillConnection, ids(holders...)...)
		w.Look()
		return Truth{}, Measured{}
	}},
}
