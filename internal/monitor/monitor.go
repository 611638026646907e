// Package monitor polls a server at a pace that cannot harm it, and keeps what
// it reads and what is done to the server.
package monitor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/model"
	"locktop/source"
)

// Options set up a Monitor.
type Options struct {
	Interval time.Duration
	Redact   redact.Level
	// Memory and File each keep the readings, if they are set.
	Memory *recording.Memory
	File   *recording.Writer
	// KillLog is the path of the log of kill attempts.
	KillLog string
}

// Monitor is a live server, behind which every result is masked and kept.
type Monitor struct {
	live    source.Live
	options Options

	interval atomic.Int64
	// sharing is set while the screen masks values, so that files do too.
	sharing atomic.Bool
	wake    chan struct{}
	// working is read-locked while a statement may be running.
	working sync.RWMutex

	mu       sync.Mutex
	splitter recording.Splitter
	warning  string
	// rollingBack are the kills whose transactions have not been seen to end.
	rollingBack []model.Kill
}

// New makes a monitor, which does nothing until Run.
func New(live source.Live, options Options) *Monitor {
	m := &Monitor{live: live, options: options, wake: make(chan struct{}, 1)}
	m.interval.Store(int64(options.Interval))
	return m
}

// Run polls until ctx ends, and calls tell after each attempt.
func (m *Monitor) Run(ctx context.Context, tell func(source.Status)) {
	for failures := 0; ; {
		start := time.Now()
		err := m.poll(ctx)
		if ctx.Err() != nil {
			return
		}
		if failures++; err == nil {
			failures = 0
		}
		cost := time.Since(start)
		rest := func() time.Duration { return pause(time.Duration(m.interval.Load()), cost, failures) }
		m.mu.Lock()
		status := source.Status{Err: err, Next: cost + rest(), Warning: m.warning}
		m.mu.Unlock()
		tell(status)
		for waiting := true; waiting; {
			select {
			case <-time.After(time.Until(start.Add(cost + rest()))):
				waiting = false
			case <-m.wake: // the interval has changed
			case <-ctx.Done():
				return
			}
		}
	}
}

// pause is the rest after a poll. Polls take at most a tenth of the time, and
// a server that fails is tried less and less often.
func pause(interval, cost time.Duration, failures int) time.Duration {
	if failures > 0 {
		return min(time.Second/2<<min(failures-1, 5), 10*time.Second) + cost
	}
	return max(interval-cost, 9*cost)
}

func (m *Monitor) poll(ctx context.Context) error {
	m.working.RLock()
	defer m.working.RUnlock()
	snapshot, err := m.live.Snapshot(ctx)
	if err != nil {
		return err
	}
	for _, e := range m.splitter.Split(redact.Apply(m.options.Redact, snapshot)) {
		m.keep(e)
	}
	m.followRollbacks(snapshot)
	return nil
}

func (m *Monitor) keep(e recording.Entry) {
	if m.options.Memory != nil {
		m.options.Memory.Add(e)
	}
	if m.options.File == nil {
		return
	}
	if m.sharing.Load() {
		e = redact.Apply(redact.Values, e)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.options.File.Add(e); err != nil {
		m.warning = err.Error()
	}
}

// SetInterval changes the time between polls, from the pending one on.
func (m *Monitor) SetInterval(interval time.Duration) {
	m.interval.Store(int64(interval))
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// SetMasked says whether files must now mask values, whatever the options say.
func (m *Monitor) SetMasked(masked bool) { m.sharing.Store(masked) }

// Hold returns once nothing is running on the server, and starts nothing until release is called.
func (m *Monitor) Hold() (release func()) {
	m.working.Lock()
	return m.working.Unlock
}

// Details reads more about a session.
func (m *Monitor) Details(ctx context.Context, target model.Target) model.Details {
	m.working.RLock()
	defer m.working.RUnlock()
	details := redact.Apply(m.options.Redact, m.live.Details(ctx, target))
	if ctx.Err() == nil {
		m.keep(recording.Entry{Details: &details})
	}
	return details
}

// Explain asks for a session's plan.
func (m *Monitor) Explain(ctx context.Context, target model.Target) model.Plan {
	m.working.RLock()
	defer m.working.RUnlock()
	plan := redact.Apply(m.options.Redact, m.live.Explain(ctx, target))
	if ctx.Err() == nil {
		m.keep(recording.Entry{Plan: &plan})
	}
	return plan
}
