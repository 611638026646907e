package monitor

import (
	"cmp"
	"slices"
	"time"

	"locktop/model"
)

// sampler gathers the samples between two readings, and says when they are worth taking.
type sampler struct {
	samples []model.Sample
	// last is the latest reading or sample, and polled the latest reading's mark.
	last   *model.Snapshot
	polled model.Mark
	// stirred counts down the polls after which to go on sampling.
	stirred int
}

const (
	stirredPolls, deadlockPolls = 3, 30
	// notable is the row lock waiting, in milliseconds a second, from which sampling begins.
	notable = 50
)

func (s *sampler) take(snapshot *model.Snapshot) {
	sample := snapshot.Sample(snapshot.TakenAt.Sub(s.last.TakenAt).Seconds())
	waiting := map[string]float64{}
	for _, w := range s.last.Waits {
		waiting[w.Waiter] = w.Seconds
	}
	for _, w := range snapshot.Waits {
		if before, waited := waiting[w.Waiter]; w.Lock.Kind != model.KindRow && (!waited || w.Seconds < before) {
			sample.Began++
			s.stirred = max(s.stirred, stirredPolls)
		}
	}
	s.samples, s.last = append(s.samples, sample), snapshot
}

// finish gives a reading the samples since the one before. A pile-up that does not move needs none.
func (s *sampler) finish(snapshot *model.Snapshot, interval time.Duration, always bool) {
	s.stirred = max(s.stirred-1, 0)
	if s.last != nil && (always || len(s.samples) > 0) {
		s.take(snapshot)
		snapshot.Samples = withoutRepeats(s.samples)
	}
	mark := snapshot.Mark()
	growth := model.Grow([]model.Mark{s.polled, mark})
	young := slices.ContainsFunc(snapshot.Waits, func(w model.Wait) bool { return w.Seconds < min(interval.Seconds(), 1) })
	if young || growth.RowWaits.Amount > 0 && growth.RowWaitMS.Rate() >= notable {
		s.stirred = max(s.stirred, stirredPolls)
	}
	if growth.Deadlocks.Amount > 0 { // to catch the next one's statements
		s.stirred = deadlockPolls
	}
	s.samples, s.last, s.polled = nil, snapshot, mark
}

// withoutRepeats keeps only the longest transaction of each locking statement.
func withoutRepeats(samples []model.Sample) []model.Sample {
	longest := map[model.SQL]*model.Charge{}
	for _, sample := range samples {
		for i := range sample.Charges {
			c := &sample.Charges[i]
			kept := cmp.Or(longest[c.Hold.Statement], &model.Charge{})
			if len(c.Transaction) > len(kept.Transaction) {
				longest[c.Hold.Statement], c = c, kept
			}
			c.Transaction = nil
		}
	}
	return samples
}
