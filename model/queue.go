package model

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Queue is what successive readings have shown of the waiters for one lock.
type Queue struct {
	// Hold numbers its present holder's time with the lock.
	Hold int64 `json:"hold,omitempty"`
	// Ended counts the holds that have surely ended since the look before. It is nil unless both showed a holder and a queue.
	Ended *int `json:"ended,omitempty"`
	// Held is how long its present holder is known to have had the lock, in seconds.
	Held float64 `json:"held"`
	// Handovers counts the times that the lock has lately been seen to change hands.
	Handovers int `json:"handovers,omitempty"`
	// WaitedIn is the statement in which its holder has waited for it before, if all the waiters run that one too. It has no values.
	WaitedIn SQL `json:"waited_in,omitempty"`
	// Turn is how long each of the last two holders kept it at least, or 0.
	Turn float64 `json:"turn,omitempty"`
	// Served waiters left the queue in the last Seconds, and Joined ones came.
	Served  int     `json:"served,omitempty"`
	Joined  int     `json:"joined,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
}

// Motion is whether a queue's holder changes.
type Motion int

// The motions, from the one that most calls for a kill.
const (
	Standing Motion = iota
	// Unwatched is a queue whose holder has only just been seen.
	Unwatched
	Moving
)

const (
	// StuckSeconds is the wait, or the hold, from which the tree says more than the blame does.
	StuckSeconds = 2
	// longestTurn is the hold from which a holder is stuck, however slow those before it were.
	longestTurn = 10
)

func (q Queue) motion() Motion {
	patience := min(max(2*q.Turn, StuckSeconds), longestTurn)
	switch {
	case q.Handovers > 0 && q.Held < patience:
		return Moving
	case q.Held < StuckSeconds:
		return Unwatched
	}
	return Standing
}

// shrinks allows for a reading having missed a few of the waiters.
func (q Queue) shrinks() bool {
	fewer := q.Served - q.Joined
	return fewer > 0 && 5*fewer >= q.Served
}

// MotionOf is that of a wait's queue. In a reading that stands alone, each stands still.
func (s *Snapshot) MotionOf(w *Wait) Motion {
	if w.Queue < 1 || w.Queue > len(s.Queues) {
		return Standing
	}
	return s.Queues[w.Queue-1].motion()
}

// Stuck reports whether a queue stands still, or someone has waited long in one that is not known to move.
// Each wait may be short all the same, where the clients time out and try again.
func (s *Snapshot) Stuck() bool {
	return slices.ContainsFunc(s.Waits, func(w Wait) bool {
		motion := s.MotionOf(&w)
		return motion == Standing && w.Queue > 0 || motion != Moving && (w.Age.About() >= StuckSeconds || !w.Age.Bounded())
	})
}

// AllMoving reports whether every wait is in a queue that moves.
func (s *Snapshot) AllMoving() bool {
	return !slices.ContainsFunc(s.Waits, func(w Wait) bool { return s.MotionOf(&w) != Moving })
}

// Backlog is the queue of a long wait that is moving and getting shorter, or nil.
func (s *Snapshot) Backlog() *Queue {
	for i := range s.Waits {
		w := &s.Waits[i]
		if w.Age.About() >= StuckSeconds && s.MotionOf(w) == Moving && s.Queues[w.Queue-1].shrinks() {
			return &s.Queues[w.Queue-1]
		}
	}
	return nil
}

// Motion is that of the stillest queue behind a session.
func (g *Graph) Motion(id string) Motion {
	waits := g.Waiters(id)
	if len(waits) == 0 {
		return Standing
	}
	motion := Moving
	for _, w := range waits {
		motion = min(motion, g.Snapshot.MotionOf(w))
	}
	return motion
}

// Lull is the longest pause after which waiting still goes on, and does not begin anew.
const Lull = 10 * time.Second

// PastStall is the worst wait behind one holder that has ended within a Lull.
type PastStall struct {
	// Hold is as in its Queue.
	Hold      int64     `json:"hold"`
	Holder    Session   `json:"holder"`
	Certainty Certainty `json:"certainty"`
	Waiters   int       `json:"waiters"`
	Lasted    Interval  `json:"lasted"`
	// Ago is in seconds. HolderStays is set while its transaction is still open.
	Ago         float64 `json:"ago"`
	HolderStays bool    `json:"holder_stays,omitempty"`
}

// HoldShare is the waiting behind one hold.
type HoldShare struct {
	Hold   int64   `json:"hold"`
	Amount float64 `json:"amount"`
}

// WorstHold is the one that the most wait on, directly or not, with their count.
func (s *Snapshot) WorstHold() (worst HoldShare) {
	if len(s.Queues) == 0 {
		return worst
	}
	g, byHolder := Link(s), map[string]HoldShare{}
	for i := range s.Waits {
		w := &s.Waits[i]
		for hops := 0; len(w.Blockers) > 0 && g.Wait(w.Blockers[0]) != nil && hops < mostHops; hops++ {
			w = g.Wait(w.Blockers[0])
		}
		if len(w.Blockers) == 0 || w.Queue < 1 || w.Queue > len(s.Queues) {
			continue
		}
		// One transaction's locks are one hold, which has the number of the first.
		share := byHolder[w.Blockers[0]]
		share = HoldShare{min(cmp.Or(share.Hold, math.MaxInt64), s.Queues[w.Queue-1].Hold), share.Amount + 1}
		if byHolder[w.Blockers[0]] = share; share.Amount > worst.Amount {
			worst = share
		}
	}
	return worst
}

// mostHops keeps a cycle or a very long chain from costing much.
const mostHops = 16

// QueueOf is zero for a reading that stands alone.
func (s *Snapshot) QueueOf(w *Wait) Queue {
	if w.Queue < 1 || w.Queue > len(s.Queues) {
		return Queue{}
	}
	return s.Queues[w.Queue-1]
}
