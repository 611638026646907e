package resolve

import (
	"cmp"
	"slices"
	"time"

	"locktop/model"
)

// This file follows the waiters, whose statements show for as long as they wait.

// seenWait is a statement's wait for a row.
type seenWait struct {
	lock model.Lock
	// last is the last reading at which it waited, and over the first at which it no longer did.
	last, over time.Time
	// handedOver is set when those were one after the other, with no interruption counted, and the second showed it as the row's holder.
	handedOver bool
	// interruptions is the server's count at the first of those.
	interruptions interruptions
	// interrupted and timedOut are set if those counts had grown by the first poll after it was over. Samples do not read them.
	interrupted, timedOut, checked bool
}

// interruptions are the server's counts of what can end a wait without its lock.
type interruptions struct{ timeouts, kills int64 }

// maxWatched bounds the waiters that are followed: those whose turn comes first.
const maxWatched = 32

// watchWaiters notes what the longest waiters wait in. It reads the history of each once for each wait.
func (r *resolver) watchWaiters(blockers []*session) {
	waiters := slices.DeleteFunc(slices.Clone(r.all), func(s *session) bool { return s.wait == nil || s.Trx == nil && s.request != nil })
	slices.SortFunc(waiters, func(a, b *session) int {
		return cmp.Or(cmp.Compare(b.wait.Age.About(), a.wait.Age.About()), model.CompareIDs(a.trxID(), b.trxID()))
	})
	waiters = first(waiters, maxWatched)
	if r.outrunsSamples(waiters) {
		waiters = nil
	}
	// With no transaction to remember it by, a statement must be read again each time.
	const maxUnremembered = 4
	unremembered := 0
	for _, s := range slices.Concat(first(blockers, maxWatched), waiters) {
		if s.Cut && s.trxID() == "" {
			unremembered++
		}
		if s.Cut && s.Whole == "" && (s.trxID() != "" || unremembered <= maxUnremembered) {
			r.completeStatement(s)
		}
	}
	forRows := slices.DeleteFunc(waiters, func(s *session) bool { return s.request == nil || s.trxID() == "" || !s.confirmed })
	r.readHistory(slices.DeleteFunc(slices.Clone(forRows), func(s *session) bool { return r.stillRunning(s) != nil }))
	for _, s := range forRows {
		if !r.mustAsk() {
			r.transcriptOf(s)
		}
	}
}

// outrunsSamples reports whether a whole queue has come and gone since the reading before. Nothing would be seen twice.
func (r *resolver) outrunsSamples(waiters []*session) bool {
	const queue = 8
	r.next.watched, r.next.watchedAt = nil, r.snap.TakenAt
	for _, s := range waiters {
		r.next.watched = append(r.next.watched, s.trxID())
	}
	isOpen := func(trx string) bool { return trx == "" || r.byTrx[trx] != nil }
	return r.Purpose == Sample && len(r.Memory.watched) >= queue && !slices.ContainsFunc(r.Memory.watched, isOpen)
}

// stillRunning is the remembered event of the statement that the session is in, or nil.
func (r *resolver) stillRunning(s *session) *event {
	known := r.Memory.transcripts[s.trxID()]
	if known == nil || !s.isRunning() {
		return nil
	}
	at := slices.IndexFunc(known.events, event.isRunning)
	if at < 0 {
		return nil
	}
	e, query := &known.events[at], s.queryID()
	if e.QueryID != "" && query != "" && e.QueryID != query || !sameStart(e.SQL, s.Statement) {
		return nil
	}
	// With no number to go by, only the same wait shows that it is the same statement.
	sameWait := s.wait != nil && e.wait.over.IsZero() && e.wait.lock.Place != "" && e.wait.lock.Place == s.wait.Lock.Place
	if e.QueryID != "" && query != "" || sameWait || !known.fromHistory && s.Time.Min >= r.snap.TakenAt.Sub(known.at).Seconds() {
		return e
	}
	return nil
}

// queryID is the server's own number for the running statement, or else the last, or "".
func (s *session) queryID() string {
	if s.thread == "" && s.StatementID != "" { // from MariaDB's processlist
		return s.StatementID
	}
	return s.innoDBQuery
}

// noteWait marks the running statement as waiting, and every other as no longer doing so.
func (r *resolver) noteWait(s *session) {
	events, now := s.transcript.events, r.snap.TakenAt
	running := slices.IndexFunc(events, event.isRunning)
	waits := s.wait != nil && s.wait.Lock.Kind == model.KindRow && s.confirmed && running >= 0 && s.showed(events[running])
	for i := range events {
		switch w := &events[i].wait; {
		case waits && i == running:
			*w = seenWait{lock: s.wait.Lock, last: now, interruptions: r.next.interruptions}
		case !w.last.IsZero() && w.over.IsZero() && (s.request == nil || s.request.granted || i != running):
			w.over = now
			w.handedOver = w.last.Equal(r.Memory.watchedAt) && w.interruptions == r.next.interruptions && r.holdsUp(s, w.lock.Place)
		}
		if w := &events[i].wait; r.Purpose != Sample && !w.over.IsZero() && !w.checked {
			w.interrupted, w.checked = w.interruptions != r.next.interruptions, now.After(w.over)
			w.timedOut = w.interruptions.timeouts != r.next.interruptions.timeouts
		}
	}
}

// showed reports whether a running event is the statement that the threads and InnoDB showed before it was read.
func (s *session) showed(e event) bool {
	return !e.Recent || e.QueryID != "" && e.QueryID == s.innoDBQuery && sameStart(e.SQL, s.Statement)
}

// holdsUp reports whether somebody waits for the session at a record.
func (r *resolver) holdsUp(s *session, place string) bool {
	return slices.ContainsFunc(r.all, func(waiter *session) bool {
		return waiter.wait != nil && !waiter.wait.Queued && waiter.wait.Lock.Place == place && slices.Contains(waiter.wait.Blockers, s.ID)
	})
}
