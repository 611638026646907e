package study

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/model"
)

// History is the incidents and gaps of one server or of a fleet, in time order.
type History struct {
	// First and Last are the ends of the time that it accounts for.
	First, Last time.Time
	Incidents   []Incident
	Gaps        []Gap
	// Damage says why a part could not be read.
	Damage string
	// ends are First and Last for each track.
	ends map[string]recording.Window
}

// Gap is one of a server, which is named only in a fleet.
type Gap struct {
	model.Gap
	Track string
}

func historyOf(o Options, tracks map[string]found) History {
	h := History{ends: map[string]recording.Window{}}
	var whole found
	for _, name := range slices.Sorted(maps.Keys(tracks)) {
		track := tracks[name]
		whole.add(found{First: track.First, Last: track.Last, Damage: track.Damage})
		h.ends[name] = recording.Window{From: track.First, Until: track.Last}
		h.Incidents = append(h.Incidents, incidentsOf(o, name, track)...)
		for _, gap := range joinGaps(track.Gaps) {
			h.Gaps = append(h.Gaps, Gap{gap, name})
		}
	}
	h.First, h.Last, h.Damage = whole.First, whole.Last, whole.Damage
	slices.SortStableFunc(h.Incidents, inOrder)
	slices.SortStableFunc(h.Gaps, func(a, b Gap) int { return byStart(a.Gap, b.Gap) })
	for at := range h.Incidents {
		h.Incidents[at].Number = at + 1
	}
	return h
}

func inOrder(a, b Incident) int { return cmp.Or(a.From.Compare(b.From), cmp.Compare(a.ID, b.ID)) }

const week = 7 * 24 * time.Hour

func incidentsOf(o Options, name string, track found) (incidents []Incident) {
	kills := slices.Concat(track.Kills, o.Logbook.Kills)
	for _, raw := range track.Incidents {
		raw.Credit(kills)
		i := analyse(redact.Apply(o.Mask, raw), o.Limits)
		i.Track = name
		incidents = append(incidents, i)
	}
	slices.SortStableFunc(incidents, inOrder)
	earlier := map[Cause][]time.Time{}
	for at := range incidents {
		i := &incidents[at]
		times := slices.DeleteFunc(earlier[i.Cause], func(then time.Time) bool { return i.From.Sub(then) > week || !i.Cause.isKnown() })
		earlier[i.Cause], i.Times = append(times, i.From), len(times)+1
	}
	for _, note := range distinctNotes(track.Notes, o.Logbook.Notes) {
		if i := subjectOf(note, incidents); i != nil {
			i.Notes = append(i.Notes, redact.Apply(o.Mask, note))
		}
	}
	return incidents
}

// distinctNotes are in time order. A screen's own note is in its logbook too.
func distinctNotes(lists ...[]model.Note) []model.Note {
	notes := slices.SortedStableFunc(slices.Values(slices.Concat(lists...)), func(a, b model.Note) int { return a.At.Compare(b.At) })
	return slices.CompactFunc(notes, func(a, b model.Note) bool { return a.At.Equal(b.At) && a.By == b.By })
}

func subjectOf(note model.Note, incidents []Incident) *Incident {
	return current(incidents, note.About, func(i *Incident) bool {
		return note.Run.ID == i.Server.Run.ID && (note.Incident == "" || note.Incident == i.ID)
	})
}

// current is the incident that a person would mean at a moment, or nil. An outage that has only just ended
// goes before the lesser trouble that follows it.
func current(incidents []Incident, then time.Time, fits func(*Incident) bool) (best *Incident) {
	const noticedWithin, justEnded = 5 * time.Second, time.Minute
	distance := func(i *Incident) time.Duration {
		since := max(then.Sub(i.Until), 0)
		if i.Trouble == timeline.PileUp && since <= justEnded {
			return since - 2*justEnded
		}
		return since
	}
	for at := range incidents {
		i := &incidents[at]
		inReach := i.From.Sub(then) <= noticedWithin && (distance(i) <= timeline.NoteReach || i.Ending == timeline.Ongoing)
		if inReach && fits(i) && (best == nil || distance(i) < distance(best) || distance(i) == distance(best) && !i.From.After(then)) {
			best = i
		}
	}
	return best
}

// Current is each server's incident that is open at a moment, or has only just ended.
func (h History) Current(then time.Time) (incidents []*Incident) {
	for _, track := range slices.Sorted(maps.Keys(h.ends)) {
		if i := current(h.Incidents, then, func(i *Incident) bool { return i.Track == track }); i != nil {
			incidents = append(incidents, i)
		}
	}
	return incidents
}

// Nearest is the current incident, or else the closest in either direction. It is nil only if there is none.
func (h History) Nearest(then time.Time) (nearest *Incident) {
	distance := func(i *Incident) time.Duration { return max(i.From.Sub(then), then.Sub(i.Until), 0) }
	candidates := h.Current(then)
	for at := range h.Incidents {
		if len(candidates) == 0 || slices.Contains(candidates, &h.Incidents[at]) {
			if i := &h.Incidents[at]; nearest == nil || distance(i) < distance(nearest) {
				nearest = i
			}
		}
	}
	return nearest
}

// GapsIn lists those that hide a part of an incident, or its end.
func (h History) GapsIn(i *Incident) (gaps []model.Gap) {
	const before = 10 * time.Second
	during := recording.Window{From: i.From.Add(-before), Until: cmp.Or(i.Calm, i.Until)}
	for _, gap := range h.Gaps {
		if gap.Track == i.Track && (during.Overlaps(gap.From, gap.Until) || i.Ending == timeline.NotSeen && len(gaps) == 0 && gap.From.After(i.From)) {
			gaps = append(gaps, gap.Gap)
		}
	}
	return gaps
}

// MissedOf is how long an incident had lasted when the recording began.
func (h History) MissedOf(i *Incident) time.Duration { return max(h.ends[i.Track].From.Sub(i.From), 0) }

// Within keeps what overlaps the window. A part of the window that the recording does not reach is a gap too.
func (h History) Within(w recording.Window) History {
	const silence = 90 * time.Second
	h.Incidents = slices.DeleteFunc(slices.Clone(h.Incidents), func(i Incident) bool { return !w.Overlaps(i.From, i.Until) })
	h.Gaps = slices.DeleteFunc(slices.Clone(h.Gaps), func(g Gap) bool { return !w.Overlaps(g.From, g.Until) })
	for _, track := range slices.Sorted(maps.Keys(h.ends)) {
		ends := h.ends[track]
		if !w.From.IsZero() && ends.From.Sub(w.From) > silence {
			h.Gaps = slices.Insert(h.Gaps, 0, Gap{model.Gap{From: w.From, Until: ends.From, Reason: reason.BeginsLater}, track})
		}
		if w.Until.Sub(ends.Until) > silence {
			h.Gaps = append(h.Gaps, Gap{model.Gap{From: ends.Until, Until: w.Until, Reason: reason.HasEnded}, track})
		}
	}
	return h
}

// IsFleet reports whether it has more than one server.
func (h History) IsFleet() bool { return len(h.ends) > 1 }

// Filter picks incidents. A part that is empty picks all.
type Filter struct{ Server, Table, User, Origin string }

// NamesServer reports whether a name or address is the filter's, with or without its port.
func (f Filter) NamesServer(name string) bool {
	return f.Server == "" || strings.EqualFold(name, f.Server) || strings.HasPrefix(strings.ToLower(name), strings.ToLower(f.Server)+":")
}

// Only keeps the incidents that the filter picks, and their servers' gaps.
func (h History) Only(f Filter) History {
	h.Incidents = slices.DeleteFunc(slices.Clone(h.Incidents), func(i Incident) bool {
		isTable := func(table string) bool { return sqltext.SameTable(table, f.Table) }
		origin := present.Origin(present.TagsOf(i.Origin))
		return !f.NamesServer(i.Name()) || f.Table != "" && !slices.ContainsFunc(i.Tables, isTable) ||
			f.User != "" && !slices.Contains(i.Users, f.User) || !strings.Contains(strings.ToLower(origin), strings.ToLower(f.Origin))
	})
	h.Gaps = slices.DeleteFunc(slices.Clone(h.Gaps), func(g Gap) bool { return g.Track != "" && !f.NamesServer(g.Track) })
	return h
}

// Recurring is the incidents of one cause on one server, in time order.
type Recurring []*Incident

// Waited adds up the time that they lost.
func (r Recurring) Waited() (seconds float64) {
	for _, i := range r {
		seconds += i.Waited
	}
	return seconds
}

// Recurring lists each cause that has had more than one incident, the costliest first.
func (h History) Recurring() (all []Recurring) {
	type key struct {
		Cause
		track string
	}
	position := map[key]int{}
	for at := range h.Incidents {
		i := &h.Incidents[at]
		if _, listed := position[key{i.Cause, i.Track}]; !listed {
			position[key{i.Cause, i.Track}], all = len(all), append(all, nil)
		}
		all[position[key{i.Cause, i.Track}]] = append(all[position[key{i.Cause, i.Track}]], i)
	}
	all = slices.DeleteFunc(all, func(r Recurring) bool { return len(r) < 2 || !r[0].Cause.isKnown() })
	for _, r := range all {
		slices.SortStableFunc(r, func(a, b *Incident) int { return inOrder(*a, *b) })
	}
	slices.SortStableFunc(all, func(a, b Recurring) int { return cmp.Compare(b.Waited(), a.Waited()) })
	return all
}

// Relapse is the next incident of the same cause, if that came soon after, or nil.
func (h History) Relapse(i *Incident) *Incident {
	at := slices.IndexFunc(h.Incidents, func(next Incident) bool {
		return next.Track == i.Track && next.Cause == i.Cause && next.From.After(i.Until) && next.From.Sub(i.Until) <= timeline.NoteReach
	})
	if at < 0 || !i.Cause.isKnown() {
		return nil
	}
	return &h.Incidents[at]
}
