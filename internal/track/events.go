package track

import (
	"slices"

	"locktop/model"
)

// Kind is what has happened at a lock.
type Kind int

// The kinds of event.
const (
	// Began is a new wait.
	Began Kind = iota
	// Granted and GaveUp are the end of one, after the holder has let go or while it has not.
	Granted
	GaveUp
	// Released is the end of a hold.
	Released
)

// Event is one change between two looks at a lock.
type Event struct {
	Kind    Kind
	Session string
}

// sighting is one look at a lock's queue.
type sighting struct {
	holders []holder
	waits   map[string]waiter
}

type waiter struct {
	*model.Wait
	session *model.Session
}

type holder struct {
	model.Session
	grant int64
	// inferred is set on a guess. If that is one of several, it is only the likeliest, and what it does may have nothing to do with the lock.
	inferred, likeliest bool
}

// sight takes only the likeliest of a guess's candidates.
func sight(g *model.Graph, waits []*model.Wait) sighting {
	seen, listed := sighting{waits: make(map[string]waiter, len(waits))}, map[string]bool{}
	for _, w := range waits {
		seen.waits[w.Waiter] = waiter{w, g.Session(w.Waiter)}
		blockers := w.Blockers
		if w.HasCandidates() {
			blockers = blockers[:1]
		}
		for _, id := range blockers {
			if s := g.Session(id); !w.Queued && !listed[id] {
				listed[id] = true
				seen.holders = append(seen.holders, holder{*s, s.GrantOf(w.Lock), w.Inferred(), w.HasCandidates()})
			}
		}
	}
	return seen
}

func (then waiter) goesOn(now waiter, step Step) bool {
	a, b := then.session, now.session
	anotherTransaction := a.Trx != nil && b.Trx != nil && Transaction(a.Trx, b.Trx) == Different
	return !anotherTransaction && step.Wait(then.Wait, now.Wait)
}

// eventsOf compares two sightings. The earlier has no waits if the queue has emptied in between.
func eventsOf(then, now sighting, step Step) (events []Event) {
	var left []string
	for id, was := range then.waits {
		if is, waits := now.waits[id]; !waits || !was.goesOn(is, step) {
			left = append(left, id)
		}
	}
	for id, is := range now.waits {
		if was, waited := then.waits[id]; !waited || !was.goesOn(is, step) {
			events = append(events, Event{Began, id})
		}
	}
	unserved := len(left) < len(then.waits) || then.mayHaveTimedOut()
	moved := left != nil || then.waits == nil || tookAgain(then, now)
	ending := GaveUp
	// A holder that is not known is taken for the last one that was.
	if known := len(then.holders) > 0 && len(now.holders) > 0; known && moved && !keepsLock(then, now, unserved) {
		ending = Granted
		events = append(events, Event{Released, then.holders[0].ID})
	}
	for _, id := range left {
		events = append(events, Event{ending, id})
	}
	return events
}

func count(events []Event, kinds ...Kind) (n int) {
	for _, e := range events {
		if slices.Contains(kinds, e.Kind) {
			n++
		}
	}
	return n
}

func (s sighting) longestWait() (longest model.Interval) {
	for _, w := range s.waits {
		longest = model.Longer(longest, w.Age)
	}
	return longest
}

// nearlyShortestTimeout is in seconds. No server takes a timeout between 0 and 1.
const nearlyShortestTimeout = 0.8

// mayHaveTimedOut reports whether its waiters can have given up and come straight back.
func (s sighting) mayHaveTimedOut() bool { return s.longestWait().About() >= nearlyShortestTimeout }

// tookAgain is for a job that is too quick for the ages of its waiters to show it.
func tookAgain(then, now sighting) bool {
	if len(then.holders) != 1 || len(now.holders) != 1 {
		return false
	}
	was, is := then.holders[0], now.holders[0]
	return was.ID == is.ID && was.grant != is.grant
}

// keepsLock reports whether one of the earlier holders has had the lock all along.
// Where the server's numbers do not tell, it goes by whether the waiters are still unserved.
func keepsLock(then, now sighting, unserved bool) bool {
	return slices.ContainsFunc(now.holders, func(is holder) bool {
		at := slices.IndexFunc(then.holders, func(was holder) bool { return was.ID == is.ID })
		if is.likeliest || at < 0 {
			return is.likeliest && unserved
		}
		was := then.holders[at]
		switch match := Transaction(was.Trx, is.Trx); {
		case is.grant != 0 && was.grant != 0:
			return is.grant == was.grant
		case match == Same, match == Different && was.Trx != nil && is.Trx != nil:
			return match == Same
		}
		return unserved || is.StatementID == was.StatementID
	})
}

// sitsStill reports whether a holder has done nothing since an earlier sighting.
func (is holder) sitsStill(was holder) bool {
	return is.ID == was.ID && is.StatementID == was.StatementID && (is.Trx == nil && was.Trx == nil || Transaction(was.Trx, is.Trx) != Different)
}
