package monitor

import (
	"testing"
	"time"

	"locktop/model"
)

// A reading in which no wait began still counts towards the time of a hold.
func TestACountOfNoWaitsIsNotAMissingCount(t *testing.T) {
	for _, counter := range []*int64{new(int64(7)), nil} {
		var s sampler
		var reading *model.Snapshot
		for second := range int64(2) {
			reading = &model.Snapshot{Coverage: model.Whole, TakenAt: time.Unix(100+second, 0)}
			reading.Counters.RowWaits = counter
			s.finish(reading, time.Second, Options{AlwaysSample: true})
		}
		if got := reading.Samples[0].RowWaits; (got == nil) != (counter == nil) || got != nil && *got != 0 {
			t.Errorf("with a counter (%v), the sample has the count %v", counter != nil, got)
		}
	}
}
