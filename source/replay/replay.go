// Package replay serves a recording as a timeline, with the plans and details
// that were recorded in it.
package replay

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"locktop/internal/killing"
	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source"
)

// Recording is an open recording.
type Recording interface {
	source.Timeline
	source.Explainer
	// Follow tells of the recording as it is, and then whenever it has grown, until ctx ends.
	Follow(ctx context.Context) <-chan source.Status
}

// Open indexes a recording, which may be cut off or still growing.
func Open(file io.ReaderAt) (Recording, error) {
	reader, err := recording.Open(file)
	if err != nil {
		return nil, err
	}
	return player{reader}, nil
}

type player struct{ *recording.Reader }

func (p player) Follow(ctx context.Context) <-chan source.Status {
	news := make(chan source.Status)
	go func() {
		defer close(news)
		ticker := time.NewTicker(500 * time.Millisecond)
		defer ticker.Stop()
		for tell := news; ; {
			var status source.Status
			if err := p.Damage(); err != nil {
				status.Warning = err.Error()
			}
			select {
			case tell <- status:
				tell = nil
			case <-ticker.C:
				if p.Refresh() || status.Warning == "" && p.Damage() != nil {
					tell = news
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return news
}

// nearest is the matching item that was recorded closest to a time, or nil.
func nearest[T any](items []T, then time.Time, match func(T) (time.Time, bool)) *T {
	var best *T
	var distance time.Duration
	for i, item := range items {
		if at, ok := match(item); ok && (best == nil || at.Sub(then).Abs() < distance) {
			best, distance = &items[i], at.Sub(then).Abs()
		}
	}
	return best
}

func (p player) Details(_ context.Context, target model.Target) model.Details {
	s := target.Session
	began := target.SeenAt.Add(-time.Duration(s.Time.About()+1) * time.Second)
	// Details from a later moment belong here only if the session had not moved on by then.
	found := nearest(p.Journal().Details, target.SeenAt, func(d model.Details) (time.Time, bool) {
		return d.At, d.Session == s.ID && d.At.After(began) && (d.At.Before(target.SeenAt) || p.unmoved(target, d.At))
	})
	if found == nil {
		return model.Details{Session: s.ID}
	}
	return *found
}

func (p player) unmoved(target model.Target, until time.Time) bool {
	marks := p.Marks()
	then, err := p.Reading(max(model.MarksUntil(marks, until)-1, 0))
	if err != nil {
		return false
	}
	s := then.Session(target.Session.ID)
	return s != nil && s.Statement == target.Session.Statement && killing.Differs(target, then).IsZero()
}

func (p player) Explain(_ context.Context, target model.Target) model.Plan {
	statement := target.Session.Latest()
	shape := sqltext.Shape(statement)
	own := func(plan model.Plan) (time.Time, bool) {
		return plan.At, plan.Session == target.Session.ID && (plan.Statement == statement ||
			slices.ContainsFunc(target.Session.Earlier, func(st model.Statement) bool { return st.SQL == plan.Statement }))
	}
	alike := func(plan model.Plan) (time.Time, bool) {
		return plan.At, shape != "" && sqltext.Shape(plan.Statement) == shape
	}
	found := cmp.Or(nearest(p.Journal().Plans, target.SeenAt, own), nearest(p.Journal().Plans, target.SeenAt, alike))
	if found == nil {
		return model.Plan{Session: target.Session.ID, Statement: statement, Refusal: reason.PlanNotRecorded}
	}
	plan := *found
	plan.Origin = reason.AsRecorded.With(model.Args{
		Connection: plan.Session, Name: plan.At.Local().Format(time.TimeOnly), Parts: []model.Reason{plan.Origin},
	})
	return plan
}
