package resolve

import (
	"maps"
	"slices"
	"time"

	"locktop/internal/locking"
	"locktop/internal/sqltext"
	"locktop/model"
)

// The server's history has only a connection's last ten statements, each cut, and some servers have none.
// But under contention nearly every holder has just been a waiter, whose statement shows for as long as it
// waits. So readings keep what each open transaction has been seen to do.

// transcript is what one transaction has been seen to run. Once remembered, it is never changed.
type transcript struct {
	// events end with any that are running, from the inside out.
	events history
	// gap says why there may have been statements before the first, and unseen is set when others may have followed the last.
	gap    locking.Doubt
	unseen bool
	// fromHistory is set when the events have the server's numbers. Otherwise they are those that readings caught running.
	fromHistory bool
	// lengthened is set once the long history has been asked for its start.
	lengthened bool
	// at is the reading from which their ages are counted.
	at time.Time
}

const (
	// maxEvents bounds one transcript, and maxTranscriptBytes them all.
	maxEvents          = 300
	maxTranscriptBytes = 4 << 20
)

// trxID is "" for a transaction that has only read, whose id its connection's next one gets too.
func (s *session) trxID() string {
	if s.Trx == nil || !model.IsOwnID(s.Trx.ID) {
		return ""
	}
	return s.Trx.ID
}

// transcriptOf merges what this reading shows of the session's transaction with what earlier ones did.
func (r *resolver) transcriptOf(s *session) *transcript {
	if s.transcript != nil {
		return s.transcript
	}
	known := r.Memory.transcripts[s.trxID()]
	switch {
	case s.past != nil:
		s.transcript = r.mergeHistory(s, known)
		s.transcript.lengthened = s.lengthened || known != nil && known.lengthened
	case known != nil:
		s.transcript = r.addSighting(s, known)
	case r.historySpared:
		s.transcript = r.addSighting(s, &transcript{gap: locking.Costly})
	default:
		s.transcript = r.addSighting(s, &transcript{gap: r.noHistory()})
	}
	r.noteWait(s)
	return s.transcript
}

// agedTo is a copy whose ages are counted from a later reading.
func (t *transcript) agedTo(now time.Time) *transcript {
	aged := *t
	aged.events, aged.at = slices.Clone(t.events), now
	for i := range aged.events {
		e := &aged.events[i]
		e.StartedAgo += now.Sub(t.at).Seconds()
		e.Recent = false
		if e.EndID > 0 {
			e.EndedAgo += now.Sub(t.at).Seconds()
		}
	}
	return &aged
}

// endRunning is for statements that were running, and that this reading does not show.
func (h history) endRunning() {
	var last int64
	for _, e := range h {
		last = max(last, e.ID, e.EndID)
	}
	for i := range h {
		if e := &h[i]; e.isRunning() {
			e.EndID, e.endUnseen = last, true
		}
	}
}

// addSighting is for a reading without the session's history.
func (r *resolver) addSighting(s *session, known *transcript) *transcript {
	t := known.agedTo(r.snap.TakenAt)
	if r.stillRunning(s) != nil {
		t.events[slices.IndexFunc(t.events, event.isRunning)].takeText(s)
		return t
	}
	// The same text again may be the next transaction's, or innodb_trx's cache that another monitor keeps from refreshing.
	if s.isRunning() && slices.ContainsFunc(t.events, func(e event) bool { return sameStart(e.SQL, s.Statement) }) {
		t.events = nil
	}
	t.events.endRunning()
	t.unseen = true
	last := len(t.events) - 1
	switch {
	case s.isRunning() && (s.confirmed || s.Time.About() >= 1):
		e := event{afterGap: true}
		e.ID, e.QueryID, e.Schema = 1, s.queryID(), s.DB
		if last >= 0 {
			e.ID = t.events[last].EndID + 1
		}
		e.Timed, e.StartedAgo = !r.fromRoster, s.Time.About()
		e.Start = float64(t.at.UnixMicro())/1e6 - s.Time.About()
		e.takeText(s)
		t.events, t.unseen, t.fromHistory = append(t.events, e), false, false
	case s.Idle && last >= 0 && s.StatementID != "" && t.events[last].QueryID == s.StatementID:
		t.events[last].EndedAgo, t.unseen = s.Time.About(), false
	}
	return t
}

func (e event) isRunning() bool { return e.EndID == 0 }

// takeText gives an event the session's running statement, unless it has more of it already.
func (e *event) takeText(s *session) {
	switch {
	case s.Whole != "":
		e.SQL, e.Cut = string(s.Whole), false
	case s.Statement != "" && (e.SQL == "" || e.Cut || !s.Cut):
		e.SQL, e.Cut = string(s.Statement), s.Cut
	}
}

func (r *resolver) mergeHistory(s *session, known *transcript) *transcript {
	fresh := &transcript{fromHistory: true, at: r.snap.TakenAt}
	fresh.events, fresh.gap = r.rowStatements(s)
	if !s.Idle && s.current != nil {
		fresh.events = slices.Concat(fresh.events, history{s.runningEvent()}, s.underWay[min(1, len(s.underWay)):])
	}
	if known == nil {
		return fresh
	}
	known = known.agedTo(fresh.at)
	switch {
	case s.mayHaveMovedOn():
		known.events.endRunning()
		known.unseen = true
		return known
	case !known.fromHistory:
		return known.sightingsBefore(fresh)
	}
	merged := known.continuedBy(fresh)
	merged.events.retime(slices.Concat(s.past.events(), s.underWay))
	return merged
}

// retime counts ages by the server's own timer, as those of the history that has just been read are.
func (h history) retime(read history) {
	at := slices.IndexFunc(read, func(e event) bool { return e.Timed })
	for i := range h {
		if e := &h[i]; at >= 0 && e.Timed && e.EndID > 0 {
			startedAgo := read[at].Start + read[at].StartedAgo - e.Start
			e.EndedAgo += startedAgo - e.StartedAgo
			e.StartedAgo = startedAgo
		}
	}
}

// sightingsBefore keeps what was seen up to the last wait, and takes the rest from the history. They have no numbers in common.
func (t *transcript) sightingsBefore(later *transcript) *transcript {
	last := len(t.events) - 1
	for last >= 0 && t.events[last].wait.last.IsZero() {
		last--
	}
	if last < 0 {
		return later
	}
	waitedAgo := t.at.Sub(t.events[last].wait.last).Seconds()
	after := slices.DeleteFunc(slices.Clone(later.events), func(e event) bool { return !e.Timed || e.StartedAgo > waitedAgo })
	t.events = t.events[:last+1]
	if len(after) == 0 && slices.ContainsFunc(later.events, event.isRunning) { // it is still in that statement
		return t
	}
	t.events.endRunning()
	t.unseen = len(after) == 0 && len(later.events) == 0
	for i, e := range after {
		e.afterGap = i == 0 && len(after) == len(later.events)
		t.events = append(t.events, e)
	}
	return t
}

// mayHaveMovedOn reports whether the history may be that of a later transaction than the one which was listed.
func (s *session) mayHaveMovedOn() bool {
	past := s.past.events()
	return s.endedMeanwhile() >= 0 || len(past) >= historyLength && past[0].Recent
}

// continuedBy adds a later look at the same transaction. It changes neither.
func (t *transcript) continuedBy(later *transcript) *transcript {
	merged := *later
	merged.events = slices.Clone(later.events)
	var before history
	overlaps := false
	for _, old := range t.events {
		at := slices.IndexFunc(merged.events, func(e event) bool { return e.ID == old.ID })
		if at < 0 {
			before = append(before, old)
			continue
		}
		e := &merged.events[at]
		e.wait, e.afterGap = old.wait, old.afterGap
		if e.SQL == "" || e.Cut && len(old.SQL) > len(e.SQL) {
			e.SQL, e.Cut = old.SQL, old.Cut
		}
		overlaps = overlaps || old.EndID > 0 || at == 0
	}
	if later.gap == "" || len(before) == 0 && !overlaps {
		return &merged
	}
	before.endRunning()
	if n := len(before); n > 0 && !overlaps && len(merged.events) > 0 {
		merged.events[0].afterGap = before[n-1].EndID+1 != merged.events[0].ID
	}
	merged.unseen = len(merged.events) == 0
	merged.events, merged.gap = append(before, merged.events...), t.gap
	if later.gap != locking.Forgotten {
		merged.gap = later.gap
	}
	return &merged
}

// rememberTranscripts keeps those of transactions that have ended until a poll has looked for their deadlock.
func (r *resolver) rememberTranscripts() {
	kept, room := map[string]*transcript{}, maxTranscriptBytes
	keep := func(trx string, t *transcript) {
		if kept[trx] == nil && room >= t.bytes() {
			kept[trx] = t
			room -= t.bytes()
		}
	}
	for _, s := range r.all {
		if s.transcript != nil && s.trxID() != "" && (s.past == nil || !s.mayHaveMovedOn()) {
			keep(s.trxID(), s.transcript.trimmed())
		}
	}
	newestFirst := slices.SortedFunc(maps.Keys(r.Memory.transcripts), func(a, b string) int { return model.CompareIDs(b, a) })
	for _, trx := range newestFirst {
		if r.byTrx[trx] != nil {
			keep(trx, r.Memory.transcripts[trx])
		}
	}
	for _, trx := range newestFirst {
		if r.Purpose == Sample {
			keep(trx, r.Memory.transcripts[trx])
		}
	}
	r.next.transcripts = kept
}

func (t *transcript) bytes() (n int) {
	const eventBytes = 500
	for _, e := range t.events {
		n += eventBytes + len(e.SQL)
	}
	return n + eventBytes
}

// trimmed drops the middle of a long transaction, but for the statements there that waited or asked for a lock.
func (t *transcript) trimmed() *transcript {
	if len(t.events) <= maxEvents {
		return t
	}
	const third = maxEvents / 3
	short := *t
	short.events = slices.Clone(t.events[:third])
	waited := 0
	for _, e := range t.events[third : len(t.events)-third] {
		kind := sqltext.Parse(e.SQL, e.Cut).Kind
		if (!e.wait.last.IsZero() || kind == sqltext.ExclusiveRead || kind == sqltext.SharedRead) && waited < third {
			e.afterGap = true
			short.events = append(short.events, e)
			waited++
		}
	}
	end := len(short.events)
	short.events = append(short.events, t.events[len(t.events)-third:]...)
	short.events[end].afterGap = true
	return &short
}
