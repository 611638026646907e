package monitor

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"locktop/model"
)

// queues follows each contended lock from one look to the next. One reading
// cannot tell a holder that is stuck from one that has just reached the front.
type queues struct {
	run   model.Run
	byKey map[queueKey]*queue
}

// queueKey has a row's place, or else the lock's object.
type queueKey struct {
	kind model.Kind
	name string
}

type queue struct {
	// holders have had the lock since heldSince, and waiters has the age of each wait at seenAt.
	holders   []holder
	heldSince time.Time
	waiters   map[string]float64
	seenAt    time.Time
	// emptied is set when a look since then has found nobody waiting.
	emptied bool
	// passed are the holders at the last time that the waiters were surely served.
	passed []holder

	handovers int
	// turns are how long the last two holders kept the lock.
	turns [2]time.Duration
	flow  []flow
}

type holder struct {
	id, trx, statementID string
	grant                int64
	// guessed is set for the likeliest of several candidates. What it does may have nothing to do with the lock.
	guessed bool
	// inferred is set for an only candidate too.
	inferred bool
}

func (h holder) isStill(was holder) bool {
	return h.id == was.id && h.trx == was.trx && h.statementID == was.statementID
}

// flow is the waiters that left and came since a look.
type flow struct {
	since          time.Time
	served, joined int
}

const (
	// A queue is remembered for so long after its last waiter, for a job may take the lock again.
	queueMemory = time.Minute
	maxQueues   = 10_000
	flowWindow  = 5 * time.Second
	// nearlyShortestTimeout is in seconds. No server takes a timeout between 0 and 1.
	nearlyShortestTimeout = 0.8
)

// look takes in a reading or a sample, and gives it what is known of its queues.
func (qs *queues) look(s *model.Snapshot) {
	if qs.byKey == nil || !qs.run.Same(s.Server.Run) {
		*qs = queues{run: s.Server.Run, byKey: map[queueKey]*queue{}}
	}
	keys, waits := groupWaits(s)
	sessions := make(map[string]*model.Session, len(s.Sessions))
	for i := range s.Sessions {
		sessions[s.Sessions[i].ID] = &s.Sessions[i]
	}
	for key, q := range qs.byKey {
		if q.surelyServed(s.TakenAt, waits[key]) {
			q.passed = q.holders
		}
	}
	for _, key := range keys {
		q := qs.byKey[key]
		if q == nil {
			q = &queue{heldSince: s.TakenAt}
			qs.byKey[key] = q
		}
		q.look(s.TakenAt, waits[key], sessions)
		s.Queues = append(s.Queues, q.summary(s.TakenAt))
		for _, w := range waits[key] {
			w.Queue = len(s.Queues)
		}
	}
	crowded := len(qs.byKey) > maxQueues
	maps.DeleteFunc(qs.byKey, func(key queueKey, q *queue) bool {
		q.emptied = waits[key] == nil
		return q.emptied && (crowded || s.TakenAt.Sub(q.seenAt) > queueMemory)
	})
}

// forgetTurns follows a kill: a hold that had to be ended says nothing of the usual ones.
func (qs *queues) forgetTurns() {
	for _, q := range qs.byKey {
		q.turns = [2]time.Duration{}
	}
}

func groupWaits(s *model.Snapshot) (keys []queueKey, waits map[queueKey][]*model.Wait) {
	waits = map[queueKey][]*model.Wait{}
	for i := range s.Waits {
		w := &s.Waits[i]
		key := queueKey{w.Lock.Kind, cmp.Or(w.Lock.Place, w.Lock.Object)}
		if waits[key] == nil {
			keys = append(keys, key)
		}
		waits[key] = append(waits[key], w)
	}
	return keys, waits
}

func (q *queue) look(now time.Time, waits []*model.Wait, sessions map[string]*model.Session) {
	waiters, stayed := make(map[string]float64, len(waits)), 0
	for _, w := range waits {
		waiters[w.Waiter] = w.Age.About()
		if q.stillWaits(w, now) {
			stayed++
		}
	}
	before := q.holders
	holders, served := holdersOf(waits, sessions), len(q.waiters)-stayed
	for i, h := range holders {
		// An only candidate that has sat still while waiters got past it is no better than a guess.
		holders[i].guessed = h.guessed || h.inferred && slices.ContainsFunc(q.passed, h.isStill)
	}
	if q.waiters != nil {
		q.flow = append(q.flow, flow{q.seenAt, served, len(waits) - stayed})
	}
	for len(q.flow) > 1 && now.Sub(q.flow[0].since) > flowWindow {
		q.flow = q.flow[1:]
	}
	// A holder that is not known is taken for the last one that was.
	if len(holders) > 0 {
		moved := served > 0 || tookAgain(q.holders, holders)
		if len(q.holders) > 0 && moved && !keepsLock(q.holders, holders, stayed > 0 || q.mayHaveTimedOut()) {
			q.handOver(now)
		}
		q.holders = holders
	}
	q.waiters, q.seenAt = waiters, now
	for _, h := range holders {
		held := idleFor(sessions[h.id])
		// When the true holder lets go during a reading, an idle bystander can be the only candidate left.
		if h.inferred && !slices.Contains(before, h) {
			held = min(held, q.longestWait())
		}
		if since := now.Add(-time.Duration(held * float64(time.Second))); !h.guessed && since.Before(q.heldSince) {
			q.heldSince = since
		}
	}
}

func (q *queue) longestWait() float64 {
	return slices.Max(slices.Collect(maps.Values(q.waiters)))
}

// surelyServed reports whether the last look's waiters have all left sooner than any timeout allows.
func (q *queue) surelyServed(now time.Time, waits []*model.Wait) bool {
	if q.emptied || slices.ContainsFunc(waits, func(w *model.Wait) bool { return q.stillWaits(w, now) }) {
		return false
	}
	longest := q.longestWait()
	return !inWholeSeconds(longest) && longest+now.Sub(q.seenAt).Seconds() < nearlyShortestTimeout
}

// inWholeSeconds is true of a wait that the server has rounded, so that it may be up to a second longer.
func inWholeSeconds(waited float64) bool { return waited == math.Floor(waited) }

// mayHaveTimedOut reports whether the last look's waiters can have given up and come straight back.
func (q *queue) mayHaveTimedOut() bool {
	return !q.emptied && q.longestWait() >= nearlyShortestTimeout
}

// stillWaits reports whether this is the wait that the last look showed, and not the connection's next.
func (q *queue) stillWaits(w *model.Wait, now time.Time) bool {
	before, waited := q.waiters[w.Waiter]
	rounding := 0.1
	if inWholeSeconds(before) || inWholeSeconds(w.Age.About()) {
		rounding = 1
	}
	return waited && !q.emptied && w.Age.About()+rounding > before+now.Sub(q.seenAt).Seconds()
}

func (q *queue) handOver(now time.Time) {
	// The lock may have stood free since the queue was last seen.
	held := q.seenAt.Sub(q.heldSince)
	if held > 2*max(q.turns[0], time.Second) { // the stall before says nothing of the pace now
		q.flow = q.flow[len(q.flow)-1:]
	}
	q.turns = [2]time.Duration{held, q.turns[0]}
	q.handovers++
	q.heldSince = now
}

// holdersOf takes only the likeliest of a guess's candidates.
func holdersOf(waits []*model.Wait, sessions map[string]*model.Session) (holders []holder) {
	listed := map[string]bool{}
	for _, w := range waits {
		blockers := w.Blockers
		guessed := w.Inferred() && len(blockers) > 1
		if guessed {
			blockers = blockers[:1]
		}
		for _, id := range blockers {
			s := sessions[id]
			if w.Queued || listed[id] || s == nil {
				continue
			}
			listed[id] = true
			holders = append(holders, holder{id, transactionOf(s), s.StatementID, s.GrantOf(w.Lock), guessed, w.Inferred()})
		}
	}
	return holders
}

// transactionOf is "" where the id does not tell one of a connection's transactions from its next.
func transactionOf(s *model.Session) string {
	if s.Trx == nil || s.Trx.ID == "0" {
		return ""
	}
	return s.Trx.ID
}

// tookAgain is for a job that is too quick for the ages of its waiters to show it.
func tookAgain(before, now []holder) bool {
	return len(before) == 1 && len(now) == 1 && before[0].id == now[0].id && before[0].grant != now[0].grant
}

// keepsLock reports whether one of the earlier holders has had the lock all along.
// Where the server's numbers do not tell, it goes by whether the waiters are still unserved.
func keepsLock(before, now []holder, unserved bool) bool {
	return slices.ContainsFunc(now, func(h holder) bool {
		at := slices.IndexFunc(before, func(was holder) bool { return was.id == h.id })
		switch {
		case h.guessed:
			return unserved
		case at < 0:
			return false
		case h.grant != 0 && before[at].grant != 0:
			return h.grant == before[at].grant
		case h.trx != "" && before[at].trx != "":
			return h.trx == before[at].trx
		}
		return unserved || h.statementID == before[at].statementID
	})
}

// idleFor is how long a holder has surely run nothing. Without its statement's
// number, that time may be counted from the start of a statement that waited.
func idleFor(holder *model.Session) (seconds float64) {
	if !holder.Idle || holder.StatementID == "" {
		return 0
	}
	return holder.Time.About()
}

func (q *queue) summary(now time.Time) model.Queue {
	round := func(d time.Duration) float64 { return d.Round(10 * time.Millisecond).Seconds() }
	sum := model.Queue{Held: round(now.Sub(q.heldSince)), Handovers: q.handovers, Turn: round(min(q.turns[0], q.turns[1]))}
	for _, f := range q.flow {
		sum.Served += f.served
		sum.Joined += f.joined
		sum.Seconds = max(sum.Seconds, round(now.Sub(f.since)))
	}
	return sum
}
