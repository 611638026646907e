package model

import (
	"fmt"
	"math"
	"slices"

	"locktop/internal/sqltext"
)

// This file adds up the charges of one row of the blame.

type blockerKey struct {
	statement SQL
	// place has only the tags that name code, since any other may differ for each request.
	place, via    string
	user, program string
	// object tells apart those whose statement is not known.
	object    string
	uncharged bool
}

func blockerKeyOf(c Charge) blockerKey {
	st := sqltext.Parse(string(c.Hold.Statement), false)
	key := blockerKey{statement: SQL(st.Shape), place: st.Tags.Site(), user: c.User, program: c.Program, uncharged: c.Root == ""}
	if c.Hold.Via != nil {
		key.via = fmt.Sprint(c.Hold.Via.Routines)
	}
	if key.statement == "" && !key.uncharged {
		key.object = c.Hold.Lock.Object
	}
	return key
}

type tallied struct {
	Blocker
	tags                    sqltext.Tags
	locks                   map[Lock]float64
	doubts                  map[string]float64
	waited, inferred, scans float64
	// unlike is the waiting of other statements than its own.
	unlike float64
	// contended is the time for which somebody waited, added up over its rows.
	contended float64

	// holds counts the times that it was seen to hold. Of those, held has the ages that were known, and so many were exact.
	holds, exact int
	held         ages
	// idle is the part of those ages in which it ran nothing.
	idle float64
	// pauses are by the statement before them.
	pauses map[Pause]*ages
}

func tagsOf(statement SQL) sqltext.Tags { return sqltext.Parse(string(statement), false).Tags }

func newTallied(key blockerKey, c Charge) *tallied {
	blocker := Blocker{Statement: key.statement, Cut: c.Hold.Cut, Via: c.Hold.Via, User: key.user, Program: key.program, Uncharged: key.uncharged}
	return &tallied{Blocker: blocker, tags: slices.Clone(tagsOf(c.Hold.Statement)), pauses: map[Pause]*ages{}}
}

func (b *tallied) addWaiting(c Charge, waited float64) {
	tags := tagsOf(c.Hold.Statement)
	b.tags = slices.DeleteFunc(b.tags, func(tag sqltext.Tag) bool { return !slices.Contains(tags, tag) })
	b.waited += waited
	if c.Hold.Lock != (Lock{}) {
		count(&b.locks, c.Hold.Lock, waited)
	}
	if c.Hold.Inferred {
		b.inferred += waited
	}
	if c.Hold.Doubt != "" {
		count(&b.doubts, c.Hold.Doubt, waited)
	}
	if c.Waiter != "" && c.Waiter != b.Statement {
		b.unlike += waited
	}
	if c.Scan {
		b.scans += waited
	}
	if seen := c.transcript(); seen.Fuller(b.Transcript) || b.Exhibit == nil && c.Exhibit != nil {
		b.Transcript, b.Exhibit = seen, c.Exhibit
	}
}

// transcript makes do with the statements alone, which are all that older recordings have.
func (c Charge) transcript() (t Transcript) {
	if c.Transcript != nil {
		return *c.Transcript
	}
	for _, statement := range c.Transaction {
		t.Statements = append(t.Statements, Statement{SQL: string(statement)})
	}
	t.Locking = slices.Index(c.Transaction, c.Hold.Statement) + 1
	return t
}

// Fuller reports whether it shows more of a hold than another does.
func (t Transcript) Fuller(other Transcript) bool {
	// The locking statement matters most, then the pause in which the time goes, and then the other statements.
	rank := func(t Transcript) []float64 {
		return []float64{float64(min(t.Locking, 1)), min(math.Floor(t.Idle/quickHold), 1), float64(len(t.Statements)), t.Held + t.Idle}
	}
	return len(t.Statements) > 0 && (len(other.Statements) == 0 || slices.Compare(rank(t), rank(other)) > 0)
}

func (b *tallied) addHold(c Charge) {
	b.holds++
	// It has held the lock for as long as it has been idle, at least.
	if seconds := max(c.Hold.Seconds, c.Hold.Pause.Seconds); seconds > 0 {
		b.held.add(seconds)
		b.idle += max(c.Hold.IdleSeconds, c.Hold.Pause.Seconds)
	}
	if c.Hold.Seconds > 0 && !c.Hold.AtLeast {
		b.exact++
	}
	const maxPauses = 20
	after := sqltext.Parse(string(c.Hold.Pause.After), false)
	where := Pause{After: SQL(after.Tags.Site() + after.Shape), Cut: c.Hold.Pause.Cut}
	if b.pauses[where] == nil && len(b.pauses) < maxPauses && c.Hold.Pause.Seconds > 0 {
		b.pauses[where] = &ages{}
	}
	if seen := b.pauses[where]; seen != nil && c.Hold.Pause.Seconds > 0 {
		seen.add(c.Hold.Pause.Seconds)
	}
}

func (b *tallied) summary(all *Tally) Blocker {
	s := b.Blocker
	s.Share, s.Inferred, s.Origin = b.waited/all.sum.Waited, b.inferred > b.waited/2, SQL(b.tags.Comment())
	if doubts := ranked(b.doubts, 1); len(doubts) > 0 && (s.Inferred || s.Statement == "") {
		s.Doubt = doubts[0].Of
	}
	s.Lock, s.Keys = b.commonestLock()
	for _, st := range s.Transcript.Statements {
		s.Transaction = append(s.Transaction, SQL(st.parsed().Shape))
	}
	if s.Uncharged {
		return s
	}
	var measured bool
	s.Typical, measured = b.typicalHold(all)
	s.AtLeast = s.Typical > 0 && !measured
	s.Worst, s.Pause = max(b.held.worst, s.Typical), b.longestPause(s.Typical)
	if b.held.seen > b.holds/2 {
		s.Idle = b.idle / b.held.sum
	}
	s.Scans = b.scans > b.waited/2
	s.Remedy = remedyOf[s.Cause().Code]
	return s
}

func (b *tallied) commonestLock() (commonest Lock, keys int) {
	keys = len(b.locks)
	for i, lock := range ranked(b.locks, 1) {
		if i == 0 {
			commonest = lock.Of
		} else if lock.Of.Key == "" && (lock.Of.Object == commonest.Object || lock.Of.Object == "") { // a key that was not read is not another key
			keys--
		}
	}
	return commonest, keys
}

// typicalHold is only a lower bound unless it is measured.
//
// Where one statement waits for itself, each wait ends with a handover. So the time for which rows were waited
// for, over InnoDB's count of waits, is the time from one handover to the next. That needs no timers.
func (b *tallied) typicalHold(all *Tally) (seconds float64, measured bool) {
	if b.held.seen > b.holds/2 { // or else only the longest lasted until they could be timed
		seconds, measured = b.held.typical(), b.exact > b.holds/2
	}
	const nearlyAll, fewestWaits = 0.8, 10
	waitsForItself := b.Statement != "" && b.contended >= nearlyAll*all.contended && b.unlike <= (1-nearlyAll)*b.waited
	if waitsForItself && all.rowWaits >= fewestWaits && !measured {
		return max(seconds, all.contended/float64(all.rowWaits)), true
	}
	return seconds, measured
}

// longestPause is none unless it is a fair part of the hold.
func (b *tallied) longestPause(hold float64) (longest Pause) {
	var most float64
	for where, seen := range b.pauses {
		if seen.sum > most || seen.sum == most && where.After < longest.After {
			longest, most = Pause{where.After, where.Cut, seen.typical()}, seen.sum
		}
	}
	if hold > 0 {
		longest.Seconds = min(longest.Seconds, hold)
	}
	if longest.Seconds < max(hold/4, quickHold) {
		return Pause{}
	}
	return longest
}

const quickHold = 0.01
