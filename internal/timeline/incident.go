package timeline

import (
	"time"

	"locktop/model"
)

// Trouble is a kind of incident.
type Trouble string

// The kinds of incident.
const (
	PileUp        Trouble = "pile-up"
	Contended     Trouble = "contention"
	DeadlockBurst Trouble = "deadlocks"
)

// Ending is how an incident ended.
type Ending string

// The endings.
const (
	Ongoing  Ending = "ongoing"
	Released Ending = "released"
	// Subsided is also a pile-up whose waiters went away while its holder stayed.
	Subsided  Ending = "subsided"
	Killed    Ending = "killed"
	TimedOut  Ending = "timed out"
	Restarted Ending = "restarted"
	// NotSeen means that a gap begins where it was last seen.
	NotSeen Ending = "not seen"
)

// Incident is a pile-up, a spell of chronic contention or a burst of deadlocks.
type Incident struct {
	// ID is when it was first seen, as in 20260105T031204Z.
	ID          string
	Server      model.Server
	Trouble     Trouble
	From, Until time.Time
	// Calm is the time of the first reading after Until, or zero.
	Calm time.Time
	// MostWaiters is a lower bound: more can have waited between two readings.
	MostWaiters int
	// Waited adds up everyone's waiting, and Longest is the longest wait, in seconds.
	Waited, Longest     float64
	Timeouts, Deadlocks int64
	// MetadataDeadlocks are not among the Deadlocks, which are InnoDB's.
	MetadataDeadlocks int64
	Ending            Ending
	// EndingGuessed is set where only the server's count of kills points to one.
	EndingGuessed bool
	// Peak is a pile-up's last reading with the most waiters, of those in which it stood still and its cause showed.
	Peak *model.Snapshot
	// Rollback is set where one hid that cause in a reading that was as bad or worse.
	Rollback Rollback
	// Stalls are a pile-up's roots, in the order in which they were seen.
	Stalls []Stall
	// Blame is for a spell of contention.
	Blame Blame
	// Shapes are those that were caught of a burst's deadlocks, the commonest first.
	Shapes []DeadlockShape
	Kills  []model.Kill
}

// Stall is the time for which others stood behind one root.
type Stall struct {
	Root string
	// Table is the one that was first waited for.
	Table       string
	From, Until time.Time
	// HeldOn is the time of the last reading in which it blocked others without rolling back, or had outlived a rollback.
	HeldOn time.Time
	// Trx is its transaction, by which it can be followed while nobody waits. It is nil where it has none.
	Trx *model.Transaction
	// Gone is the time of the first reading in which it no longer held on, or zero.
	Gone time.Time
}

// DeadlockShape counts some like deadlocks. Its Example is the latest of those whose steps are best known.
type DeadlockShape struct {
	Caught  int
	Example model.Deadlock
}

// NoteReach is how long after its end an incident is still the one that people speak of.
const NoteReach = 10 * time.Minute

// Continues reports whether an incident that begins then would be the rest of one of the same cause that lasted until before.
func (t Trouble) Continues(until, from time.Time) bool {
	if t == DeadlockBurst {
		return from.Sub(until) <= time.Minute
	}
	return from.Sub(until) <= model.Lull
}

// Length is how long it lasted: it ended between its last reading and the next.
func (i *Incident) Length() model.Interval {
	seen := i.Until.Sub(i.From).Seconds()
	if i.Calm.IsZero() || i.Ending == NotSeen || i.Ending == Restarted {
		return model.AtLeast(seen)
	}
	return model.Between(seen, i.Calm.Sub(i.From).Seconds())
}

// End is when it most likely ended, or else when it was last seen.
func (i *Incident) End() time.Time {
	return i.From.Add(time.Duration(i.Length().About() * float64(time.Second)))
}
