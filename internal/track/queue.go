package track

import (
	"slices"
	"time"

	"locktop/internal/sqltext"
	"locktop/model"
)

// queue is what the events at one lock add up to.
type queue struct {
	// last has no waits if a look since then has found none.
	last   sighting
	seenAt time.Time
	cost   time.Duration

	// passed are the holders at the last time that the waiters were surely served.
	passed []holder

	clients   clients
	hold      hold
	handovers int
	// turns are how long the last two holders kept the lock.
	turns [2]time.Duration
	flow  []flow
}

// hold is one holder's time with the lock.
type hold struct {
	number int64
	// since is the latest that it can have begun.
	since time.Time
	// mostWaiters have stood behind it, from waitedSince on with no pause.
	mostWaiters int
	waitedSince time.Time
}

// flow is the waiters that left and came since a look.
type flow struct {
	since          time.Time
	served, joined int
}

const flowWindow = 5 * time.Second

func (q *queue) emptied() bool { return q.last.waits == nil }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// look takes the lock's next sighting. A new hold gets the number that it is offered.
func (q *queue) look(s *model.Snapshot, now sighting, number int64) model.Queue {
	for i, h := range now.holders {
		// An only candidate that has sat still while waiters got past it is no better than one of several.
		now.holders[i].likeliest = h.likeliest || h.inferred && slices.ContainsFunc(q.passed, h.sitsStill)
	}
	events := eventsOf(q.last, now, Between(q.seenAt, q.cost, s))
	isNew, unbroken := q.seenAt.IsZero(), !q.emptied()
	if !isNew {
		q.flow = append(q.flow, flow{q.seenAt, count(events, Granted, GaveUp), count(events, Began)})
	}
	for len(q.flow) > 1 && s.TakenAt.Sub(q.flow[0].since) > flowWindow {
		q.flow = q.flow[1:]
	}
	released := count(events, Released) > 0
	if released {
		q.handOver(s.TakenAt)
	}
	if isNew || released {
		q.hold = hold{number: number, since: s.TakenAt}
	}
	if !unbroken || released {
		q.hold.waitedSince = s.TakenAt
	}
	if !unbroken {
		q.hold.waitedSince = s.TakenAt.Add(-seconds(now.longestWait().About()))
	}
	q.dateHold(s.TakenAt, now)
	sum := q.summary(s.TakenAt)
	if q.clients.learn(now); q.handovers > 0 {
		sum.WaitedIn = q.clients.common(now)
	}
	if unbroken && len(now.holders) > 0 && len(q.last.holders) > 0 {
		sum.Ended = new(q.holdsEnded(events))
	}
	if len(now.holders) == 0 {
		now.holders = q.last.holders
	}
	q.last, q.seenAt, q.cost = now, s.TakenAt, s.Cost
	return sum
}

// dateHold moves its start back to when a holder went idle.
func (q *queue) dateHold(at time.Time, now sighting) {
	for _, h := range now.holders {
		held := h.IdleFor().About()
		// When the true holder lets go during a reading, an idle bystander can be the only candidate left.
		if h.inferred && !slices.ContainsFunc(q.last.holders, h.sitsStill) {
			held = min(held, now.longestWait().About())
		}
		if since := at.Add(-seconds(held)); !h.likeliest && since.Before(q.hold.since) {
			q.hold.since = since
		}
	}
}

// holdsEnded is a lower bound. Where all wanted the lock to themselves, by one statement, each that was granted it had a turn.
func (q *queue) holdsEnded(events []Event) int {
	shapes := map[string]bool{}
	for _, w := range q.last.waits {
		if shapes[sqltext.Shape(w.session.Statement)] = true; len(shapes) > 1 || w.Lock.Kind != model.KindRow || !w.Lock.InnoDB().Exclusive() {
			return count(events, Released)
		}
	}
	return max(count(events, Granted), count(events, Released))
}

func (q *queue) handOver(now time.Time) {
	// The lock may have stood free since the queue was last seen.
	held := q.seenAt.Sub(q.hold.since)
	if held > 2*max(q.turns[0], time.Second) { // the stall before says nothing of the pace now
		q.flow = q.flow[len(q.flow)-1:]
	}
	q.turns = [2]time.Duration{held, q.turns[0]}
	if q.handovers++; !q.emptied() {
		return
	}
	// Only a queue that lasts has a pace. After a stall or a long pause, this is a new one.
	if q.turns = ([2]time.Duration{}); held.Seconds() >= model.StuckSeconds || now.Sub(q.seenAt) > model.Lull {
		q.handovers = 0
	}
}

// surelyServed reports whether the last look's waiters have all left sooner than any timeout allows.
func (q *queue) surelyServed(s *model.Snapshot, waits []*model.Wait) bool {
	step := Between(q.seenAt, q.cost, s)
	stays := func(w *model.Wait) bool {
		was, waited := q.last.waits[w.Waiter]
		return waited && step.Wait(was.Wait, w)
	}
	return !q.emptied() && q.last.longestWait().Most()+step.Seconds < nearlyShortestTimeout && !slices.ContainsFunc(waits, stays)
}

func round(d time.Duration) float64 { return d.Round(10 * time.Millisecond).Seconds() }

func (q *queue) summary(now time.Time) model.Queue {
	sum := model.Queue{Hold: q.hold.number, Held: round(now.Sub(q.hold.since)), Handovers: q.handovers, Turn: round(min(q.turns[0], q.turns[1]))}
	for _, f := range q.flow {
		sum.Served += f.served
		sum.Joined += f.joined
		sum.Seconds = max(sum.Seconds, round(now.Sub(f.since)))
	}
	return sum
}
