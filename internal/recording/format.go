// Package recording keeps readings: in a file, and in bounded memory.
//
// A file is gzip members of JSON lines. Each line is flushed as it is written,
// so a file that was cut off loses at most its last line.
package recording

import (
	"time"

	"locktop/model"
)

// Format is the version that this release writes. It reads every earlier one.
const Format = 2

type header struct {
	Format  int       `json:"locktop_recording"`
	Created time.Time `json:"created"`
}

// Entry is one line. Exactly one of its parts is set, and Mark goes with Reading.
type Entry struct {
	// Mark comes first, so that a file can be indexed without decoding its readings.
	Mark     *model.Mark     `json:"mark,omitempty"`
	Reading  *model.Snapshot `json:"reading,omitempty"`
	Deadlock *Sighting       `json:"deadlock,omitempty"`
	Plan     *model.Plan     `json:"plan,omitempty"`
	Details  *model.Details  `json:"details,omitempty"`
	Kill     *model.Kill     `json:"kill,omitempty"`
	Note     *model.Note     `json:"note,omitempty"`
	// Gap is written at each failed poll, from the last good one on.
	Gap *model.Gap `json:"gap,omitempty"`
}

// Sighting is a deadlock, with the time of the first reading that showed it.
type Sighting struct {
	Seen time.Time `json:"seen"`
	model.Deadlock
}

// Splitter turns readings into entries, in which each deadlock stands once.
type Splitter struct {
	known map[string]bool
}

// Split returns the reading's new deadlocks, and then the reading without any. A timeline gives it those back.
func (s *Splitter) Split(snapshot *model.Snapshot) []Entry {
	var entries []Entry
	if s.known == nil || len(s.known) > 10_000 {
		previous := s.known
		s.known = map[string]bool{}
		for _, d := range snapshot.Deadlocks {
			s.known[d.ID] = previous[d.ID]
		}
	}
	for _, d := range snapshot.Deadlocks {
		if !s.known[d.ID] {
			s.known[d.ID], entries = true, append(entries, Entry{Deadlock: &Sighting{snapshot.TakenAt, d}})
		}
	}
	reading, mark := *snapshot, snapshot.Mark()
	reading.Deadlocks = nil
	return append(entries, Entry{Mark: &mark, Reading: &reading})
}
