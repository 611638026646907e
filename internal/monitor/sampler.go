package monitor

import (
	"slices"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/internal/track"
	"locktop/model"
)

// sampler gathers the samples between two readings, and says when they are worth taking.
type sampler struct {
	samples []model.Sample
	// last is the latest reading or sample, and polled the latest reading's mark.
	last   *model.Snapshot
	polled model.Mark
	// rowWaitsPerSecond is InnoDB's count between the last two readings.
	rowWaitsPerSecond float64
	// samplePollsLeft counts down the polls after which to go on sampling.
	samplePollsLeft int
}

const (
	// Sampling goes on for so many polls after a short wait, and after a deadlock.
	shortWaitPolls, deadlockPolls = 3, 30
	// No counter shows a wait above InnoDB. So once one has ended, sampling goes on for long enough to catch the next.
	uncountedPolls = 60
	// notable is the row lock waiting, in milliseconds a second, from which sampling begins.
	notable = 50
)

func (s *sampler) take(snapshot *model.Snapshot) {
	sample := diagnose.SampleOf(snapshot, snapshot.TakenAt.Sub(s.last.TakenAt).Seconds())
	before, step := model.Link(s.last), track.Between(s.last.TakenAt, s.last.Cost, snapshot)
	for _, w := range s.last.Waits {
		// No sample has counted the young waits of a reading that came with none.
		if len(s.samples) == 0 && len(s.last.Samples) == 0 && w.Lock.Kind != model.KindRow && w.Age.About() <= 1 {
			sample.Began++
		}
	}
	for _, w := range snapshot.Waits {
		if was := before.Wait(w.Waiter); w.Lock.Kind != model.KindRow && (was == nil || !step.Wait(was, &w)) {
			sample.Began++
			s.samplePollsLeft = max(s.samplePollsLeft, shortWaitPolls)
		}
	}
	if s.uncountedWaitEnded(snapshot) {
		s.samplePollsLeft = uncountedPolls
	}
	s.samples, s.last = append(s.samples, sample), snapshot
}

func (s *sampler) uncountedWaitEnded(snapshot *model.Snapshot) bool {
	uncounted := func(waits []model.Wait) (n int) {
		for _, w := range waits {
			if w.Lock.Kind != model.KindRow && w.Lock.Kind != model.KindCommitOrder {
				n++
			}
		}
		return n
	}
	return uncounted(snapshot.Waits) < uncounted(s.last.Waits)
}

// finish gives a reading the samples since the one before. A pile-up that does not move needs none.
func (s *sampler) finish(snapshot *model.Snapshot, interval time.Duration, options Options) {
	s.samplePollsLeft = max(s.samplePollsLeft-1, 0)
	mark := snapshot.Mark()
	growth := model.Grow([]model.Mark{s.polled, mark})
	if s.last != nil && (options.AlwaysSample || len(s.samples) > 0 || s.uncountedWaitEnded(snapshot)) {
		s.take(snapshot)
		if growth.RowWaits.Known() {
			s.samples[len(s.samples)-1].RowWaits = &growth.RowWaits.Amount
		}
		snapshot.Samples = withoutRepeats(s.samples)
	}
	young := slices.ContainsFunc(snapshot.Waits, func(w model.Wait) bool { return w.Age.About() < min(interval.Seconds(), 1) })
	// Whoever has just opened locktop on a busy server should not have to wait for a lucky poll.
	firstLook := s.last == nil && snapshot.Server.AtWork && !options.Unattended
	if young || firstLook || growth.RowWaits.Amount > 0 && growth.RowWaitMS.Rate() >= notable {
		s.samplePollsLeft = max(s.samplePollsLeft, shortWaitPolls)
	}
	if s.samplePollsLeft <= shortWaitPolls && growth.RowWaits.Amount == 0 && s.last != nil && standsStill(snapshot) {
		s.samplePollsLeft = 0
	}
	if growth.Deadlocks.Amount > 0 { // to catch the next one's statements
		s.samplePollsLeft = max(s.samplePollsLeft, deadlockPolls)
	}
	s.rowWaitsPerSecond = growth.RowWaits.Rate()
	s.samples, s.last, s.polled = nil, snapshot, mark
}

// withoutRepeats keeps only the fullest transcript of each locking statement.
func withoutRepeats(samples []model.Sample) []model.Sample {
	fullest := map[string]*model.Charge{}
	for _, sample := range samples {
		for i := range sample.Charges {
			c := &sample.Charges[i]
			c.Transaction = nil
			st := sqltext.Parse(c.Hold.Statement, false)
			blocker := st.Tags.Site() + st.Shape + c.User
			switch kept := fullest[blocker]; {
			case c.Transcript == nil:
			case kept == nil:
				fullest[blocker] = c
			case c.Transcript.Fuller(*kept.Transcript):
				fullest[blocker], kept.Transcript, kept.Exhibit = c, nil, nil
			default:
				c.Transcript, c.Exhibit = nil, nil
			}
		}
	}
	return samples
}

// seesOnlyShortWaits reports whether the latest look had no sign of a pile-up.
func (s *sampler) seesOnlyShortWaits() bool {
	const fewWaiters = 100
	return s.last != nil && len(s.last.Waits) <= fewWaiters && !slices.ContainsFunc(s.last.Waits, isLong)
}

func isLong(w model.Wait) bool { return w.Age.About() >= 2 }

// standsStill is true of a pile-up that has no young wait.
func standsStill(snapshot *model.Snapshot) bool {
	return len(snapshot.Waits) > 0 && !slices.ContainsFunc(snapshot.Waits, func(w model.Wait) bool { return !isLong(w) })
}
