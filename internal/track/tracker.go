package track

import (
	"cmp"
	"maps"
	"time"

	"locktop/model"
)

// Tracker follows each contended lock of one server. One reading cannot tell a holder that is stuck from one that has just reached the front.
type Tracker struct {
	run    model.Run
	queues map[lockKey]*queue
	// holds is the last number that one was given. It follows the clock, so that no later tracker repeats it.
	holds int64
	// stall is the worst that has lately ended, at stalledUntil.
	stall        *model.PastStall
	stalledUntil time.Time
}

// lockKey has a row's place, or else the lock's object.
type lockKey struct {
	kind model.Kind
	name string
}

const (
	// A queue is remembered for so long after its last waiter, for its holder may still be there.
	queueMemory = time.Minute
	maxQueues   = 10_000
)

// Look takes in a reading or a sample, and gives it what is known of its queues.
func (t *Tracker) Look(s *model.Snapshot) {
	if t.queues == nil || !t.run.Same(s.Server.Run) {
		*t = Tracker{run: s.Server.Run, queues: map[lockKey]*queue{}}
	}
	g := model.Link(s)
	keys, waits := byLock(s)
	for key, q := range t.queues {
		if q.surelyServed(s, waits[key]) {
			q.passed = q.last.holders
		}
	}
	for _, key := range keys {
		if t.queues[key] == nil {
			t.queues[key] = &queue{clients: clients{}}
		}
		q, now := t.queues[key], sight(g, waits[key])
		s.Queues = append(s.Queues, q.look(s, now, t.nextNumber(s)))
		q.hold.mostWaiters = max(q.hold.mostWaiters, len(now.waits))
		for _, w := range waits[key] {
			w.Queue = len(s.Queues)
		}
	}
	crowded := len(t.queues) > maxQueues
	maps.DeleteFunc(t.queues, func(key lockKey, q *queue) bool {
		if waits[key] == nil && !q.emptied() {
			t.noteStall(s, q)
			q.last.waits = nil
		}
		return q.emptied() && (crowded || s.TakenAt.Sub(q.seenAt) > queueMemory)
	})
	t.tellStall(s)
}

func (t *Tracker) nextNumber(s *model.Snapshot) int64 {
	t.holds = max(t.holds+1, s.TakenAt.UnixMilli())
	return t.holds
}

// Killed follows a kill: a hold that had to be ended says nothing of the usual ones.
func (t *Tracker) Killed() {
	for _, q := range t.queues {
		q.turns = [2]time.Duration{}
	}
}

func byLock(s *model.Snapshot) (keys []lockKey, waits map[lockKey][]*model.Wait) {
	waits = map[lockKey][]*model.Wait{}
	for i := range s.Waits {
		w := &s.Waits[i]
		key := lockKey{w.Lock.Kind, cmp.Or(w.Lock.Place, w.Lock.Object)}
		if waits[key] == nil {
			keys = append(keys, key)
		}
		waits[key] = append(waits[key], w)
	}
	return keys, waits
}

// noteStall is for a queue that has just emptied.
func (t *Tracker) noteStall(s *model.Snapshot, q *queue) {
	if len(q.last.holders) == 0 {
		return
	}
	h, from := q.last.holders[0], q.hold.waitedSince
	stall := &model.PastStall{
		Hold: q.hold.number, Waiters: q.hold.mostWaiters, Certainty: model.Sure,
		Lasted: model.Between(round(q.seenAt.Sub(from)), round(s.TakenAt.Sub(from))),
		Holder: model.Session{ID: h.ID, User: h.User, Host: h.Host, Program: h.Program, Trx: h.Trx},
	}
	if h.inferred {
		stall.Certainty = model.Guess(model.Reason{})
	}
	lost := func(s *model.PastStall) float64 { return float64(s.Waiters) * s.Lasted.About() }
	// Two that cost the same are told apart by their numbers, since the queues come in any order.
	if t.stall == nil || t.stall.Hold == stall.Hold || cmp.Or(cmp.Compare(lost(stall), lost(t.stall)), cmp.Compare(stall.Hold, t.stall.Hold)) > 0 {
		t.stall, t.stalledUntil = stall, s.TakenAt
	}
}

func (t *Tracker) tellStall(s *model.Snapshot) {
	if t.stall != nil && s.TakenAt.Sub(t.stalledUntil) > model.Lull {
		t.stall = nil
	}
	if t.stall == nil || len(s.Waits) > 0 {
		return
	}
	told := *t.stall
	now := s.Session(told.Holder.ID)
	told.Ago, told.HolderStays = round(s.TakenAt.Sub(t.stalledUntil)), now != nil && Transaction(told.Holder.Trx, now.Trx).Holds()
	s.Stall = &told
}
