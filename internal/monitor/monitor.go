// Package monitor polls a server at a pace that cannot harm it, and keeps what
// it reads and what is done to the server.
package monitor

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"locktop/internal/link"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/track"
	"locktop/model"
	"locktop/source"
)

// File keeps entries on disk.
type File interface {
	Add(recording.Entry) error
}

// Options set up a Monitor.
type Options struct {
	Interval time.Duration
	Redact   redact.Level
	// Memory and File each keep the readings, if they are set.
	Memory *recording.Memory
	File   File
	// AlwaysSample samples between readings even while nothing suggests a wait.
	AlwaysSample bool
	// Unattended leaves out the samples with which a busy server's first screen would fill quickly.
	Unattended bool
	// KillLog is the path of the log of kill attempts.
	KillLog string
	// By is who sends the kills. It is Person unless it is set.
	By string
	// Logbook, if it is set, tells colleagues of each kill.
	Logbook *recording.Logbook
}

// Monitor is a live server, behind which every result is masked and kept.
type Monitor struct {
	live    source.Watched
	options Options

	interval atomic.Int64
	// sharing is set while the screen masks values, so that files do too.
	sharing atomic.Bool
	wake    chan struct{}
	// working is read-locked while a statement may be running.
	working sync.RWMutex
	// killing counts the kills under way, and killed is set from the end of one until the next look.
	killing atomic.Int32
	killed  atomic.Bool

	// Only Run uses these.
	splitter recording.Splitter
	sampler  sampler
	tracker  track.Tracker
	stagger  stagger
	random   *rand.Rand
	// sampleCost is a moving average.
	sampleCost time.Duration
	// seenUntil is the time of the last reading, or of the start.
	seenUntil time.Time

	mu      sync.Mutex
	warning string
	// rollingBack are the kills whose transactions have not been seen to end.
	rollingBack []model.Kill
}

// New makes a monitor, which does nothing until Run.
func New(live source.Watched, options Options) *Monitor {
	m := &Monitor{live: live, options: options, wake: make(chan struct{}, 1), seenUntil: time.Now()}
	m.random = rand.New(rand.NewPCG(rand.Uint64(), 0))
	m.interval.Store(int64(options.Interval))
	return m
}

// Run polls until ctx ends, and calls tell after each attempt.
func (m *Monitor) Run(ctx context.Context, tell func(source.Status)) {
	for failures := 0; ; {
		start := time.Now()
		err := m.Poll(ctx)
		if ctx.Err() != nil {
			return
		}
		if failures++; err == nil {
			failures = 0
		}
		cost := time.Since(start)
		if !m.options.AlwaysSample { // samples come at uneven times already
			m.stagger.advance(m.random)
		}
		sampling := err == nil && (m.options.AlwaysSample || m.sampler.samplePollsLeft > 0)
		stretches := sampling && m.sampler.seesOnlyShortWaits()
		due := func() time.Time {
			if failures > 0 {
				return start.Add(2*cost + backOff(failures))
			}
			interval := max(time.Duration(m.interval.Load()), m.parts()*cost)
			if stretches { // samples then say more than polls do, so they get most of the time
				interval = max(interval, min(3*m.parts()*cost, maxStretchedInterval))
			}
			return start.Add(m.stagger.next(interval))
		}
		m.mu.Lock()
		status := source.Status{Err: err, Next: due().Sub(start), Warning: m.warning}
		m.mu.Unlock()
		tell(status)
		if sampling {
			m.sampleUntil(ctx, due, cost)
		}
		for waiting := true; waiting; {
			select {
			case <-time.After(time.Until(due())):
				waiting = false
			case <-m.wake: // the interval has changed
			case <-ctx.Done():
				return
			}
		}
	}
}

// restFactor keeps locktop's statements to a tenth of the time.
const restFactor = 9

const maxStretchedInterval = 2 * time.Second

// parts is the time for each part that locktop's statements may take. A server with hundreds of
// waits a second is short of time itself, so it gives up only a fortieth. Each sample of it has much to show.
func (m *Monitor) parts() time.Duration {
	const busy = 100
	if m.sampler.rowWaitsPerSecond >= busy {
		return 4 * (1 + restFactor)
	}
	return 1 + restFactor
}

// backOff tries a server that fails less and less often.
func backOff(failures int) time.Duration {
	return min(time.Second/2<<min(failures-1, 5), 10*time.Second)
}

// sampleUntil samples at uneven intervals, so as not to keep step with a job. The samples share what the
// poll has left of locktop's part of the time, by their average cost. A sample with waiters costs more, and a
// longer rest after just those would give the quiet moments too much weight.
func (m *Monitor) sampleUntil(ctx context.Context, due func() time.Time, pollCost time.Duration) {
	const shortestPeriod = 100 * time.Millisecond
	span := time.Until(due()) + pollCost
	share := span/m.parts() - pollCost
	// A sample asks less than a poll. Without this, one that was held up would thin out the next for many polls.
	m.sampleCost = min(m.sampleCost-m.sampleCost/8, pollCost)
	for share > 0 {
		period := max(time.Duration(float64(span)*float64(m.sampleCost)/float64(share)), shortestPeriod)
		mean := period - m.sampleCost
		least := max(mean/2, m.live.SampleGap())
		spread := max(2*(mean-least), shortestPeriod/2)
		rest := least + time.Duration(m.random.Int64N(int64(spread)))
		if time.Until(due()) < rest+m.sampleCost+max(mean/4, m.live.SampleGap()) || !link.Pause(ctx, rest) {
			return
		}
		if m.killing.Load() > 0 { // a recheck needs innodb_trx to have been left alone
			continue
		}
		start := time.Now()
		err := m.Sample(ctx)
		latest := time.Since(start)
		m.sampleCost = (3*cmp.Or(m.sampleCost, latest) + latest) / 4
		if err != nil { // the next poll reports it
			return
		}
		if time.Until(due()) < restFactor*latest && latest > 2*m.sampleCost { // a pile-up has begun, and the next poll must not follow at once
			link.Pause(ctx, restFactor*latest)
		}
	}
}

// Sample takes one, which the next reading is kept with. Like Poll, it must not be called while Run runs.
func (m *Monitor) Sample(ctx context.Context) error {
	m.working.RLock()
	defer m.working.RUnlock()
	snapshot, err := m.live.Sample(ctx)
	if err == nil {
		m.followQueues(snapshot)
		m.sampler.take(snapshot)
	}
	return err
}

// Poll takes one reading, and keeps it.
func (m *Monitor) Poll(ctx context.Context) error {
	m.working.RLock()
	defer m.working.RUnlock()
	snapshot, err := m.live.Snapshot(ctx)
	if err != nil {
		if m.sampler = (sampler{}); ctx.Err() == nil {
			m.keep(recording.Entry{Gap: &model.Gap{From: m.seenUntil, Until: time.Now(), Reason: model.Quote(err.Error())}})
		}
		return err
	}
	m.seenUntil = snapshot.TakenAt
	m.followQueues(snapshot)
	m.sampler.finish(snapshot, time.Duration(m.interval.Load()), m.options)
	for _, e := range m.splitter.Split(redact.Apply(m.options.Redact, snapshot)) {
		m.keep(e)
	}
	m.followRollbacks(snapshot)
	return nil
}

func (m *Monitor) followQueues(snapshot *model.Snapshot) {
	m.tracker.Look(snapshot)
	if m.killed.Swap(false) {
		m.tracker.Killed()
	}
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
	m.warning = ""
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
