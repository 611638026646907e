package report

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"locktop/internal/redact"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source"
)

// Study is what a whole timeline adds up to.
type Study struct {
	marks   []model.Mark
	journal model.Journal
	level   redact.Level
	limits  model.Limits
	server  model.Server

	// episodes are the worst spells of waiting, in order, each at its peak.
	episodes []episode
	lesser   int
	// tables and shapes hold seconds of waiting, as far as the readings sampled it.
	tables, shapes map[string]float64
	// waits holds the longest length at which each wait was seen.
	waits   []float64
	oldest  float64
	blind   int
	notices []string
}

type episode struct {
	model.Episode
	peak *model.Graph
}

const (
	mostEpisodes = 20
	// A longer gap between readings is a break in the recording.
	longestStep = 60.0
)

// NewStudy reads a timeline from end to end.
func NewStudy(ctx context.Context, timeline source.Timeline, limits model.Limits, level redact.Level) (*Study, error) {
	s := &Study{marks: timeline.Marks(), journal: timeline.Journal(), level: level, limits: limits, tables: map[string]float64{}, shapes: map[string]float64{}}
	episodes := model.Episodes(s.marks)
	slices.SortStableFunc(episodes, func(a, b model.Episode) int { return cmp.Compare(b.Peak.Waiters, a.Peak.Waiters) })
	s.lesser = max(len(episodes)-mostEpisodes, 0)
	peaks := map[int]model.Episode{}
	for _, e := range episodes[:len(episodes)-s.lesser] {
		peaks[e.Peak.Seq] = e
	}
	waiting := map[string]float64{}
	for i, mark := range s.marks {
		snapshot, err := timeline.Reading(mark.Seq)
		if err != nil && mark.Seq < timeline.Marks()[0].Seq {
			continue // live memory has moved on meanwhile
		} else if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, err
		}
		step := 1.0
		if i > 0 {
			step = min(max(mark.At.Sub(s.marks[i-1].At).Seconds(), 0), longestStep)
		}
		waiting = s.add(snapshot, step, waiting)
		if e, isPeak := peaks[mark.Seq]; isPeak {
			s.episodes = append(s.episodes, episode{e, model.Analyze(redact.Apply(level, snapshot), limits)})
		}
	}
	s.waits = slices.AppendSeq(s.waits, maps.Values(waiting))
	slices.Sort(s.waits)
	return s, nil
}

// add takes in one reading, and returns the length of each wait that is still going on.
func (s *Study) add(snapshot *model.Snapshot, step float64, before map[string]float64) map[string]float64 {
	s.server, s.oldest = snapshot.Server, max(s.oldest, measure(snapshot).oldest)
	if snapshot.Blind() != nil {
		s.blind++
	}
	for _, n := range snapshot.Notices {
		if len(s.notices) < mostEpisodes && !slices.Contains(s.notices, n.Problem) {
			s.notices = append(s.notices, n.Problem)
		}
	}
	waiting := map[string]float64{}
	for _, w := range snapshot.Waits {
		if waiting[w.Waiter] = w.Seconds; w.Seconds >= before[w.Waiter] {
			delete(before, w.Waiter)
		}
		if w.Lock.Kind == model.KindNamed || w.Lock.Object == "" {
			w.Lock.Object = "(" + string(w.Lock.Kind) + " locks)"
		}
		s.tables[w.Lock.Object] += step
	}
	s.waits = slices.AppendSeq(s.waits, maps.Values(before))
	statements := map[string]float64{}
	for _, session := range snapshot.Sessions {
		if _, waits := waiting[session.ID]; waits && session.Statement != "" {
			statements[session.Statement] += step
		}
	}
	for statement, seconds := range statements {
		s.shapes[sqltext.Shape(statement)] += seconds
	}
	return waiting
}

// figure is one measure of a timeline. It is not known where the server lacks it.
type figure struct {
	name  string
	value float64
	known bool
}

func (s *Study) figures() []figure {
	growth, looked := model.Grow(s.marks), s.blind < len(s.marks)
	p95, peak := 0.0, 0
	if n := len(s.waits); n > 0 {
		p95 = s.waits[(n*95+99)/100-1]
	}
	for _, e := range s.episodes {
		peak = max(peak, e.Peak.Waiters)
	}
	return []figure{
		{"Most waiters at once", float64(peak), looked},
		{"Row lock waits/s", growth.RowWaits.Rate(), growth.RowWaits.Known()},
		{"Wait time, ms/s", growth.RowWaitMS.Rate(), growth.RowWaitMS.Known()},
		{"Sampled p95 wait, s", p95, looked},
		{"Deadlocks", float64(growth.Deadlocks.Amount), growth.Deadlocks.Known()},
		{"Deadlocks/min", growth.Deadlocks.Rate() * 60, growth.Deadlocks.Known()},
		{"Timeouts", float64(growth.Timeouts.Amount), growth.Timeouts.Known()},
		{"Timeouts/min", growth.Timeouts.Rate() * 60, growth.Timeouts.Known()},
		{"Oldest transaction, s", s.oldest, looked},
	}
}
