package study

import (
	"slices"
	"time"

	"locktop/internal/reason"
	"locktop/model"
)

// cadence finds the gaps between readings. Older recordings left out their failed polls.
type cadence struct {
	Last model.Mark
	// Step is the time between the last two readings, or 0.
	Step time.Duration
	// Endless is the reason of a gap that cannot say how long it is, as where a file is cut off. The next reading ends it.
	Endless model.Reason
}

func (c *cadence) gapBefore(mark model.Mark) (gap model.Gap, missed bool) {
	// A poll of a pile-up can be slow, and the next waits its turn.
	const slowestPoll = 90 * time.Second
	gap = model.Gap{From: c.Last.At, Until: mark.At}
	if c.Last.At.IsZero() {
		gap.From = mark.At
	}
	step := mark.At.Sub(gap.From)
	unusual := c.Step > 0 && step > 5*c.Step+5*time.Second
	slowed := mark.Waiters > 0 && c.Last.Waiters > 0 && step < slowestPoll
	switch {
	case step < 0:
		gap.From, gap.Reason = mark.At, reason.ClockStepped
	case mark.Blind:
		gap.Reason = reason.CouldNotLook
	case !c.Endless.IsZero():
		gap.Reason = c.Endless
	case unusual && !slowed:
		gap.Reason = reason.NothingRecorded
	}
	return gap, !gap.Reason.IsZero()
}

func (c *cadence) take(mark model.Mark) {
	if !c.Last.At.IsZero() {
		c.Step = max(mark.At.Sub(c.Last.At), 0)
	}
	c.Last, c.Endless = mark, model.Reason{}
}

func (c *cadence) miss(gap model.Gap) {
	if gap.From.Equal(gap.Until) && gap.From.Equal(c.Last.At) {
		c.Endless = gap.Reason
	}
}

// Gaps lists the recorded ones with those that the marks show, without reading anything more.
func Gaps(marks []model.Mark, recorded []model.Gap) []model.Gap {
	var c cadence
	gaps := slices.Clone(recorded)
	for _, mark := range marks {
		if gap, missed := c.gapBefore(mark); missed {
			gaps = append(gaps, gap)
		}
		c.take(mark)
	}
	return joinGaps(gaps)
}

func byStart(a, b model.Gap) int { return a.From.Compare(b.From) }

// joinGaps keeps a recorded reason before an inferred one.
func joinGaps(gaps []model.Gap) (joined []model.Gap) {
	for _, gap := range slices.SortedStableFunc(slices.Values(gaps), byStart) {
		last := len(joined) - 1
		switch {
		case last < 0 || gap.From.After(joined[last].Until):
			joined = append(joined, gap)
			continue
		case joined[last].Reason.Same(reason.NothingRecorded):
			joined[last].Reason = gap.Reason
		case !gap.Reason.Same(reason.NothingRecorded) && !gap.Reason.Same(joined[last].Reason) && gap.From.After(joined[last].From):
			joined[last].Until = gap.From
			joined = append(joined, gap)
			continue
		}
		if gap.Until.After(joined[last].Until) {
			joined[last].Until = gap.Until
		}
	}
	return joined
}
