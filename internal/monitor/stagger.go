package monitor

import (
	"math"
	"math/rand/v2"
	"time"
)

// stagger keeps polls out of step with a job that takes a lock at regular
// times, and leaves their average interval as it is.
//
// Each poll falls at another point of its interval. Steps of the golden ratio
// cover those points soonest, and a little chance covers every other period.
type stagger struct {
	// point is from 0 to 1, and shift is how far it has just moved.
	point, shift float64
}

const (
	goldenStep = math.Phi - 1
	chance     = 0.12
	// maxSpread keeps the readings of a long interval close enough to count as watched.
	maxSpread = 30 * time.Second
)

// next is the time from one poll to the next: from 0.5 to 1.74 intervals.
func (s *stagger) next(interval time.Duration) time.Duration {
	return interval + time.Duration(s.shift*float64(min(interval, maxSpread)))
}

// advance moves on to the next poll.
func (s *stagger) advance(random *rand.Rand) {
	before := s.point
	s.point = math.Mod(s.point+goldenStep, 1)
	s.shift = s.point - before + chance*(2*random.Float64()-1)
}
