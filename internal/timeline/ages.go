package timeline

import (
	"math"
	"slices"
)

// ages are how old some spells were when samples caught them.
type ages struct {
	agesTotal
	// ByOctave splits them by powers of two, from a millisecond up.
	ByOctave []agesTotal
}

type agesTotal struct {
	Sum, Worst float64
	Seen       int
}

func (t *agesTotal) take(more agesTotal) {
	t.Sum += more.Sum
	t.Worst = max(t.Worst, more.Worst)
	t.Seen += more.Seen
}

func (a *ages) add(seconds float64) {
	const octaves = 32
	octave := int(math.Log2(min(max(seconds*1000, 1), 1<<octaves)))
	if missing := octave + 1 - len(a.ByOctave); missing > 0 {
		a.ByOctave = slices.Concat(a.ByOctave, make([]agesTotal, missing))
	}
	one := agesTotal{seconds, seconds, 1}
	a.take(one)
	a.ByOctave[octave].take(one)
}

// typical is the length of a spell, which a sample catches halfway through on average.
// It leaves out the few that lasted many times as long as most did.
func (a *ages) typical() float64 {
	const pastTheMedian = 2
	var usual agesTotal
	beyond := 0
	for _, octave := range a.ByOctave {
		if usual.Seen > a.Seen/2 {
			beyond++
		}
		if beyond <= pastTheMedian {
			usual.take(octave)
		}
	}
	return min(2*usual.Sum/float64(max(usual.Seen, 1)), usual.Worst)
}
