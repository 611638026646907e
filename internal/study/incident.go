package study

import (
	"cmp"
	"slices"
	"time"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/model"
)

// Incident is one line of a list of incidents.
type Incident struct {
	// Number counts from 1 through the whole recording. Only a List has it.
	Number      int
	Trouble     model.Trouble
	From, Until time.Time
	MostWaiters int
	Waited      float64
	Deadlocks   int64
	Root        string
	Ending      model.Ending
	// Summary names the root and the cause. Masked does so without any value.
	Summary, Masked string

	// Whole and Graph are kept for only the worst incidents of a study. Graph is a pile-up's peak.
	Whole *model.Incident `json:"-"`
	Graph *model.Graph    `json:"-"`
}

// MostWhole is how many incidents a study keeps whole.
const MostWhole = 20

func (s *Study) addIncident(found model.Incident) {
	i := s.describe(redact.Apply(s.Mask, found))
	i.Masked = s.describe(redact.Apply(redact.Values, found)).Summary
	s.Incidents = append(s.Incidents, i)
	s.forgetTheLeast()
}

// describe makes words of an incident, which must have been masked.
func (s *Study) describe(found model.Incident) Incident {
	i := Incident{
		Trouble: found.Trouble, From: found.From, Until: found.Until, MostWaiters: found.MostWaiters, Waited: found.Waited,
		Deadlocks: found.Deadlocks, Ending: found.Ending, Whole: &found,
	}
	switch found.Trouble {
	case model.PileUp:
		i.Graph = model.Analyze(found.Peak, s.Limits)
		i.Root, i.Summary = present.LeadingRoot(i.Graph).ID, present.Blocked(i.Graph)
	case model.Contended:
		i.Summary = present.Chronic(found.Waited/max(found.Blame.Seconds, found.Until.Sub(found.From).Seconds(), 1), found.Blame)
	case model.DeadlockBurst:
		i.Summary = words.Count(found.Deadlocks, "deadlock")
		if commonest := s.DeadlocksDuring(i); len(commonest) > 0 {
			i.Root, i.Summary = commonest[0].Latest.Victim, i.Summary+", in which transactions "+commonest[0].Latest.Pattern().Story
		}
	}
	return i
}

func (s *Study) forgetTheLeast() {
	var least *Incident
	whole := 0
	for at := range s.Incidents {
		if i := &s.Incidents[at]; i.Whole != nil {
			if whole++; least == nil || i.Waited < least.Waited {
				least = i
			}
		}
	}
	if whole > MostWhole {
		least.Whole, least.Graph = nil, nil
	}
}

// DeadlocksDuring lists the shapes that were seen in an incident, the commonest first.
func (s *Study) DeadlocksDuring(i Incident) (shapes []Deadlocks) {
	for _, d := range s.Deadlocks {
		d.Seen = slices.DeleteFunc(slices.Clone(d.Seen), func(at time.Time) bool { return at.Before(i.From) || at.After(i.Until) })
		if len(d.Seen) > 0 {
			shapes = append(shapes, d)
		}
	}
	slices.SortStableFunc(shapes, func(a, b Deadlocks) int { return cmp.Compare(len(b.Seen), len(a.Seen)) })
	return shapes
}

// Nearest is the whole incident that was going on at a moment, or else the closest to it. It may be nil.
func (s *Study) Nearest(then time.Time, troubles ...model.Trouble) (nearest *Incident) {
	distance := func(i *Incident) time.Duration { return max(i.From.Sub(then), then.Sub(i.Until), 0) }
	for at := range s.Incidents {
		i := &s.Incidents[at]
		if i.Whole != nil && (troubles == nil || slices.Contains(troubles, i.Trouble)) && (nearest == nil || distance(i) <= distance(nearest)) {
			nearest = i
		}
	}
	return nearest
}
