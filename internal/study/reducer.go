package study

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// found is what some readings have settled. It is data, with no sentence in it but a gap's recorded reason.
type found struct {
	// First and Last are the ends of the time that it accounts for.
	First, Last time.Time
	Incidents   []timeline.Incident
	Gaps        []model.Gap
	// Kills and Notes are those that were recorded among the readings.
	Kills []model.Kill
	Notes []model.Note
	// Damage says why a part could not be read.
	Damage string `json:",omitempty"`
}

func (f *found) extendTo(first, last time.Time) {
	if f.First.IsZero() || !first.IsZero() && first.Before(f.First) {
		f.First = first
	}
	if last.After(f.Last) {
		f.Last = last
	}
}

func (f *found) add(more found) {
	f.extendTo(more.First, more.Last)
	f.Incidents, f.Gaps = append(f.Incidents, more.Incidents...), append(f.Gaps, more.Gaps...)
	f.Kills, f.Notes = append(f.Kills, more.Kills...), append(f.Notes, more.Notes...)
	f.Damage = cmp.Or(f.Damage, more.Damage)
}

// reducer turns one server's readings into incidents and gaps. Every list, ticket, page and screen has them from one of these.
type reducer struct {
	chronicle timeline.Chronicle
	cadence   cadence
	found     found
}

func newReducer(limits model.Limits) *reducer {
	r := &reducer{}
	r.chronicle = timeline.Chronicle{Limits: limits, Found: func(i timeline.Incident) { r.found.Incidents = append(r.found.Incidents, i) }}
	return r
}

// visitor is shown each reading that the reducer takes. The snapshot is nil where nobody has asked for it.
type visitor interface {
	wants(mark model.Mark) bool
	visit(mark model.Mark, snapshot *model.Snapshot)
}

// read takes some marks of a timeline, with the gaps that were recorded since the reducer's last. The visitor may be nil.
func (r *reducer) read(ctx context.Context, timeline source.Timeline, marks []model.Mark, recorded []model.Gap, v visitor) error {
	recorded = slices.SortedStableFunc(slices.Values(recorded), byStart)
	for _, mark := range marks {
		for ; len(recorded) > 0 && recorded[0].From.Before(mark.At); recorded = recorded[1:] {
			r.miss(recorded[0])
		}
		var snapshot *model.Snapshot
		if mark.Blind || r.chronicle.NeedsSnapshot(mark) || v != nil && v.wants(mark) {
			var err error
			if snapshot, err = timeline.Reading(mark.Seq); errors.Is(err, recording.ErrNoReading) {
				continue // live memory has moved on meanwhile
			} else if err != nil {
				r.miss(model.Gap{From: cmp.Or(r.cadence.Last.At, mark.At), Until: mark.At, Reason: reason.Damaged})
				continue
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		if r.take(mark, snapshot); v != nil {
			v.visit(mark, snapshot)
		}
	}
	for _, gap := range recorded {
		r.miss(gap)
	}
	return nil
}

func (r *reducer) take(mark model.Mark, snapshot *model.Snapshot) {
	if gap, missed := r.cadence.gapBefore(mark); missed && mark.Blind {
		if n := snapshot.Blind(); n != nil {
			gap.Reason = reason.Because.Of(gap.Reason, n.Problem)
		}
		r.addGap(gap)
	} else if missed {
		r.miss(gap)
	}
	r.cadence.take(mark)
	r.found.extendTo(mark.At, mark.At)
	r.chronicle.Add(mark, snapshot)
}

// miss takes time in which nothing was read.
func (r *reducer) miss(gap model.Gap) {
	r.addGap(gap)
	if last := r.cadence.Last; !last.At.IsZero() && !gap.Until.Before(last.At) && !gap.Until.Equal(gap.From) {
		r.chronicle.Add(model.Mark{At: last.At, Blind: true, Run: last.Run}, nil)
	}
	r.cadence.miss(gap)
}

// addGap keeps the list short where one reason lasts.
func (r *reducer) addGap(gap model.Gap) {
	r.found.extendTo(gap.From, gap.Until)
	last := len(r.found.Gaps) - 1
	if last >= 0 && r.found.Gaps[last].Reason.Same(gap.Reason) && !gap.From.Before(r.found.Gaps[last].From) {
		r.found.Gaps = append(r.found.Gaps[:last], model.WithGap(r.found.Gaps[last:], gap)...)
		return
	}
	r.found.Gaps = append(r.found.Gaps, gap)
}

// soFar adds the incidents that may yet go on.
func (r *reducer) soFar() (all found) {
	all.add(r.found)
	all.Incidents = append(all.Incidents, r.chronicle.Open()...)
	return all
}
