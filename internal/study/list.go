package study

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/model"
)

// List is a recording's incidents and gaps, in time order.
type List struct {
	// First and Last are the ends of the time that it accounts for.
	First, Last time.Time
	Incidents   []Incident
	Gaps        []model.Gap
	// Damage says why a part could not be read.
	Damage string `json:",omitempty"`
}

// index is a segment's list, cached beside it. It is stale unless its key is the segment's.
type index struct {
	Key string
	List
}

// indexVersion changes with the rules for incidents, and with their words.
const indexVersion = 2

// Each opens the segments one at a time. One that cannot be opened is a gap, unless it is the only one.
func (s *Study) Each(ctx context.Context, segments []recording.Segment) (damage, err error) {
	for _, segment := range segments {
		file := recording.Join(segment)
		reader, err := recording.Open(file)
		switch {
		case err == nil:
			damage, err = cmp.Or(damage, reader.Damage()), s.Add(ctx, reader)
		case !segment.Start.IsZero():
			damage, err = fmt.Errorf("%s is left out: %w", segment.Path, err), nil
		default:
			err = fmt.Errorf("cannot open %s: %w", segment.Path, err)
		}
		if file.Close(); err != nil {
			return damage, err
		}
	}
	return damage, nil
}

// Index lists one segment, from its cached index if that is current. Only a recorder's own files get one.
func Index(ctx context.Context, segment recording.Segment, limits model.Limits) (List, error) {
	info, err := os.Stat(segment.Path)
	if err != nil {
		return List{}, err
	}
	key := fmt.Sprint(indexVersion, info.Size(), info.ModTime().UnixNano(), limits.Waiters, limits.WaitingWarning)
	var cached index
	if text, err := os.ReadFile(segment.Path + recording.IndexSuffix); err == nil && json.Unmarshal(text, &cached) == nil && cached.Key == key {
		return cached.List, nil
	}
	s := New(Options{Limits: limits, Mask: redact.Passwords})
	damage, err := s.Each(ctx, []recording.Segment{segment})
	if s.Finish(); err != nil {
		return List{}, err
	}
	list := List{First: s.First, Last: s.Last, Incidents: s.Incidents, Gaps: s.Gaps}
	for i := range list.Incidents {
		list.Incidents[i].Whole, list.Incidents[i].Graph = nil, nil
	}
	for _, gap := range s.Gaps {
		list.extendTo(gap.From, gap.Until)
	}
	if damage != nil {
		list.Damage = damage.Error()
	}
	if text, err := json.Marshal(index{key, list}); err == nil && !segment.Start.IsZero() {
		_ = os.WriteFile(segment.Path+recording.IndexSuffix, text, 0o600) // it is only a cache
	}
	return list, nil
}

func (l *List) extendTo(first, last time.Time) {
	if l.First.IsZero() || !first.IsZero() && first.Before(l.First) {
		l.First = first
	}
	if last.After(l.Last) {
		l.Last = last
	}
}

// silence is the time between two segments from which something is missing.
const silence = 90 * time.Second

// ListOf numbers the incidents of a whole recording. One that spans two segments stands once.
func ListOf(ctx context.Context, segments []recording.Segment, limits model.Limits) (List, error) {
	var all List
	for _, segment := range segments {
		list, err := Index(ctx, segment, limits)
		if errors.Is(err, fs.ErrNotExist) && len(segments) > 1 {
			continue // it has just been pruned
		} else if err != nil {
			return all, err
		}
		// A file that is damaged or cut off at its end cannot say how much is missing.
		if last := len(all.Gaps) - 1; last >= 0 && all.Gaps[last].From.Equal(all.Last) && list.First.After(all.Last) {
			all.Gaps[last].Until = list.First
		}
		if !all.Last.IsZero() && list.First.Sub(all.Last) > silence {
			all.Gaps = append(all.Gaps, model.Gap{From: all.Last, Until: list.First, Reason: NothingRecorded})
		}
		all.join(list)
	}
	for i := range all.Incidents {
		all.Incidents[i].Number = i + 1
	}
	all.Gaps = joinGaps(all.Gaps)
	return all, nil
}

func (l *List) join(next List) {
	for at := len(l.Incidents) - 1; at >= max(len(l.Incidents)-100, 0); at-- {
		open := &l.Incidents[at]
		if open.Ending != model.Ongoing || next.First.IsZero() {
			continue
		}
		rest := slices.IndexFunc(next.Incidents, func(i Incident) bool {
			neighbours := open.Until.Equal(l.Last) && i.From.Equal(next.First) && next.First.Sub(l.Last) <= silence
			return i.Trouble == open.Trouble && (neighbours || i.Trouble.Continues(open.Until, i.From))
		})
		switch {
		case rest >= 0:
			open.absorb(next.Incidents[rest])
			next.Incidents = slices.Delete(next.Incidents, rest, rest+1)
		case len(next.Gaps) > 0 && !next.Gaps[0].From.After(l.Last), next.First.Sub(l.Last) > silence:
			open.Ending = model.NotSeen
		case open.Trouble == model.PileUp:
			open.Ending = model.Released
		default:
			open.Ending = model.Subsided
		}
	}
	l.Incidents, l.Gaps, l.Damage = append(l.Incidents, next.Incidents...), append(l.Gaps, next.Gaps...), cmp.Or(l.Damage, next.Damage)
	l.extendTo(next.First, next.Last)
}

func (i *Incident) absorb(rest Incident) {
	if rest.MostWaiters >= i.MostWaiters {
		i.MostWaiters, i.Root, i.Summary, i.Masked = rest.MostWaiters, rest.Root, rest.Summary, rest.Masked
	}
	i.Until, i.Ending, i.Waited, i.Deadlocks = rest.Until, rest.Ending, i.Waited+rest.Waited, i.Deadlocks+rest.Deadlocks
}

// Within keeps what overlaps the window. A part of the window that the recording does not reach is a gap too.
func (l List) Within(w recording.Window) List {
	l.Incidents = slices.DeleteFunc(slices.Clone(l.Incidents), func(i Incident) bool { return !w.Overlaps(i.From, i.Until) })
	l.Gaps = slices.DeleteFunc(slices.Clone(l.Gaps), func(g model.Gap) bool { return !w.Overlaps(g.From, g.Until) })
	if !w.From.IsZero() && l.First.Sub(w.From) > silence {
		l.Gaps = slices.Insert(l.Gaps, 0, model.Gap{From: w.From, Until: l.First, Reason: "the recording begins later"})
	}
	if w.Until.Sub(l.Last) > silence {
		l.Gaps = append(l.Gaps, model.Gap{From: l.Last, Until: w.Until, Reason: "the recording has ended"})
	}
	return l
}
