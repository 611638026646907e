package model

import (
	"math"
	"slices"
)

// ages are how old some spells were when samples caught them.
type ages struct {
	agesTotal
	// byOctave splits them by powers of two, from a millisecond up.
	byOctave []agesTotal
}

type agesTotal struct {
	sum, worst float64
	seen       int
}

func (t *agesTotal) take(more agesTotal) {
	t.sum += more.sum
	t.worst = max(t.worst, more.worst)
	t.seen += more.seen
}

func (a *ages) add(seconds float64) {
	const octaves = 32
	octave := int(math.Log2(min(max(seconds*1000, 1), 1<<octaves)))
	if missing := octave + 1 - len(a.byOctave); missing > 0 {
		a.byOctave = slices.Concat(a.byOctave, make([]agesTotal, missing))
	}
	one := agesTotal{seconds, seconds, 1}
	a.take(one)
	a.byOctave[octave].take(one)
}

// typical is the length of a spell, which a sample catches halfway through on average.
// It leaves out the few that lasted many times as long as most did.
func (a *ages) typical() float64 {
	const pastTheMedian = 2
	var usual agesTotal
	beyond := 0
	for _, octave := range a.byOctave {
		if usual.seen > a.seen/2 {
			beyond++
		}
		if beyond <= pastTheMedian {
			usual.take(octave)
		}
	}
	return min(2*usual.sum/float64(max(usual.seen, 1)), usual.worst)
}
