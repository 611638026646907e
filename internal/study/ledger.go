package study

import (
	"locktop/internal/diagnose"
	"locktop/internal/timeline"
	"locktop/model"
)

// ledger adds up the waiting and the blame of some readings, for the screen, a check and a report alike.
type ledger struct {
	contention timeline.Contention
	tally      timeline.Tally
	last       model.Mark
	// first is a first reading that came with no samples, until the next one says how much it should weigh.
	first *model.Sample
}

// sampled is what a ledger needs of one reading.
type sampled struct {
	// Samples are its own if it has any, and otherwise one of itself that stands for no time yet.
	samples []model.Sample
	own     bool
	gaveUp  []model.GaveUp
}

// sampledOf takes nil for a reading in which nobody waited.
func sampledOf(s *model.Snapshot) sampled {
	switch {
	case s == nil:
		return sampled{samples: []model.Sample{{}}}
	case len(s.Samples) > 0:
		return sampled{s.Samples, true, s.GaveUp}
	}
	return sampled{[]model.Sample{diagnose.SampleOf(s, 0)}, false, s.GaveUp}
}

func (l *ledger) add(mark model.Mark, s sampled) {
	isFirst := l.last.At.IsZero()
	if isFirst {
		l.last = mark
	}
	step := timeline.Contend([]model.Mark{l.last, mark})
	l.contention.Add(step)
	// On a slow server, the first two looks may be all that there is.
	if l.first != nil && s.own {
		l.first.Seconds = s.samples[0].Seconds / 2
		l.tally.Add([]model.Sample{*l.first}, nil)
	}
	l.first, l.last = nil, mark
	switch one := s.samples[0]; {
	case s.own:
		l.tally.Add(s.samples, s.gaveUp)
	case isFirst:
		l.first = &one
	case step.Seconds > 0:
		one.Seconds = step.Seconds
		l.tally.Add([]model.Sample{one}, s.gaveUp)
	}
}

func (l *ledger) blame() timeline.Blame { return l.tally.Blame(l.contention.Unsampled()) }
