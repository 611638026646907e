package model

import (
	"math"
	"slices"

	"locktop/internal/sqltext"
)

// Transcript is a transaction against time, as far as it was seen.
type Transcript struct {
	Statements []Statement `json:"statements,omitempty"`
	// Locking is the place of the one that took the lock, counted from 1, or 0.
	Locking int `json:"locking,omitempty"`
	// Held is the time since the lock was granted.
	Held Interval `json:"held,omitzero"`
	// Running is set while the last statement runs, and Unseen when others may have followed it.
	Running bool `json:"running,omitempty"`
	Unseen  bool `json:"unseen,omitempty"`
	// Idle is how long it has now run nothing.
	Idle float64 `json:"idle,omitempty"`
}

// Pause is time that a transaction spent outside the database.
type Pause struct {
	// After is the statement before it, where that is known.
	After   SQL     `json:"after,omitempty"`
	Cut     bool    `json:"cut,omitempty"`
	Seconds float64 `json:"seconds"`
}

// Transcript is what the session has run, with the statement of a hold marked.
func (s *Session) Transcript(h Hold) Transcript {
	t := Transcript{Statements: slices.Clone(s.Earlier), Locking: h.Step, Held: h.Held, Unseen: s.Unseen}
	if s.Idle {
		t.Idle = s.Time.About()
	}
	if s.Statement != "" {
		running := s.LatestStatement()
		running.Ago, running.Seconds, running.AfterGap = s.Time.About(), s.Time.About(), s.Unseen
		t.Statements, t.Running, t.Unseen = append(t.Statements, running), true, false
	}
	if t.Locking == 0 && h.Statement != "" { // older recordings have no steps
		t.Locking = slices.IndexFunc(t.Statements, func(st Statement) bool { return st.SQL == h.Statement }) + 1
	}
	return t
}

// LastPlace has the tags of the last statement that names a place in the code.
func (t Transcript) LastPlace() sqltext.Tags {
	for _, st := range slices.Backward(t.Statements) {
		if tags := st.Parsed().Tags; len(tags.Place()) > 0 {
			return tags
		}
	}
	return nil
}

// AroundLocking has the nearest places on either side of a locking statement that is cut before its own.
func (t Transcript) AroundLocking() (before, after sqltext.Tags) {
	if t.Locking < 1 || t.Locking > len(t.Statements) {
		return nil, nil
	}
	if locking := t.Statements[t.Locking-1]; !locking.Cut || len(locking.Parsed().Tags.Place()) > 0 {
		return nil, nil
	}
	later := slices.Clone(t.Statements[t.Locking:])
	slices.Reverse(later)
	return Transcript{Statements: t.Statements[:t.Locking-1]}.LastPlace(), Transcript{Statements: later}.LastPlace()
}

// IdleAfter is how long nothing ran after a statement, or 0 where that is not known.
func (t Transcript) IdleAfter(at int) float64 {
	st := t.Statements[at]
	next := slices.IndexFunc(t.Statements[at+1:], func(later Statement) bool { return later.Depth == 0 })
	switch {
	case st.Depth > 0, next < 0 && t.Unseen:
		return 0
	case next < 0:
		return t.Idle
	}
	following := t.Statements[at+1+next]
	if following.AfterGap || following.Ago == 0 || st.Seconds == 0 {
		return 0
	}
	return max(st.Ago-st.Seconds-following.Ago, 0)
}

// Pauses adds up the idle time since the lock was taken, and finds the longest part of it.
func (t Transcript) Pauses() (total float64, longest Pause) {
	// Where the locking statement is not known, only the present pause is sure to have come after it.
	from := t.Locking - 1
	if t.Locking == 0 {
		from = len(t.Statements) - 1
	}
	from = min(from, len(t.Statements)-1)
	for from > 0 && t.Statements[from].Depth > 0 {
		from--
	}
	for at := max(from, 0); at < len(t.Statements); at++ {
		idle := t.IdleAfter(at)
		total += idle
		if idle > longest.Seconds {
			longest = Pause{t.Statements[at].SQL, t.Statements[at].Cut, idle}
		}
	}
	if t.Unseen || len(t.Statements) == 0 {
		total += t.Idle
		if t.Idle > longest.Seconds {
			longest = Pause{Seconds: t.Idle}
		}
	}
	return total, longest
}

// Fuller reports whether it shows more of a hold than another does.
func (t Transcript) Fuller(other Transcript) bool {
	// The locking statement matters most, then the pause in which the time goes, and then the other statements.
	rank := func(t Transcript) []float64 {
		return []float64{float64(min(t.Locking, 1)), min(math.Floor(t.Idle/QuickHold), 1), float64(len(t.Statements)), t.Held.About() + t.Idle}
	}
	return len(t.Statements) > 0 && (len(other.Statements) == 0 || slices.Compare(rank(t), rank(other)) > 0)
}

// QuickHold is the hold, in seconds, that is too short to be worth shortening.
const QuickHold = 0.01
