package model

import (
	"fmt"
	"math"
	"slices"

	"locktop/internal/sqltext"
)

// This file adds up the charges of one row of the blame.

type blockerKey struct {
	Statement SQL
	// Place has only the tags that name code, since any other may differ for each request.
	Place, Via    string
	User, Program string
	// Object tells apart those whose statement is not known.
	Object    string
	Uncharged bool
}

func blockerKeyOf(c Charge) blockerKey {
	st := sqltext.Parse(string(c.Hold.Statement), false)
	key := blockerKey{Statement: SQL(st.Shape), Place: st.Tags.Site(), User: c.User, Program: c.Program, Uncharged: c.Root == ""}
	if c.Hold.Via != nil {
		key.Via = fmt.Sprint(c.Hold.Via.Routines)
	}
	if key.Statement == "" && !key.Uncharged {
		key.Object = c.Hold.Lock.Object
	}
	return key
}

type tallied struct {
	Blocker
	Tags                                  sqltext.Tags
	Locks                                 keyed[Lock, float64]
	Doubts                                keyed[string, float64]
	Waited, WaitedInferred, WaitedOnScans float64
	// Unlike is the waiting of other statements than its own.
	Unlike float64
	Turns  turns

	// Holds counts the times that it was seen to hold. Of those, Held has the ages that were known, and so many were Exact.
	Holds, Exact int
	Held         ages
	// IdleSeconds is the part of those ages in which it ran nothing.
	IdleSeconds float64
	// Pauses are by the statement before them.
	Pauses keyed[Pause, *ages]
}

func tagsOf(statement SQL) sqltext.Tags { return sqltext.Parse(string(statement), false).Tags }

func newTallied(key blockerKey, c Charge) *tallied {
	blocker := Blocker{Statement: key.Statement, Cut: c.Hold.Cut, Via: c.Hold.Via, User: key.User, Program: key.Program, Uncharged: key.Uncharged}
	return &tallied{Blocker: blocker, Tags: slices.Clone(tagsOf(c.Hold.Statement)), Pauses: keyed[Pause, *ages]{}}
}

func (b *tallied) addWaiting(c Charge, waited float64) {
	tags := tagsOf(c.Hold.Statement)
	b.Tags = slices.DeleteFunc(b.Tags, func(tag sqltext.Tag) bool { return !slices.Contains(tags, tag) })
	b.Waited += waited
	if c.Hold.Lock != (Lock{}) {
		count(&b.Locks, c.Hold.Lock, waited)
	}
	if c.Hold.Inferred {
		b.WaitedInferred += waited
	}
	if c.Hold.Doubt != "" {
		count(&b.Doubts, c.Hold.Doubt, waited)
	}
	if c.Waiter != "" && c.Waiter != b.Statement {
		b.Unlike += waited
	}
	if c.Scan {
		b.WaitedOnScans += waited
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
	b.Holds++
	// It has held the lock for as long as it has been idle, at least.
	if seconds := max(c.Hold.Seconds, c.Hold.Pause.Seconds); seconds > 0 {
		b.Held.add(seconds)
		b.IdleSeconds += max(c.Hold.IdleSeconds, c.Hold.Pause.Seconds)
	}
	if c.Hold.Seconds > 0 && !c.Hold.AtLeast {
		b.Exact++
	}
	const maxPauses = 20
	after := sqltext.Parse(string(c.Hold.Pause.After), false)
	where := Pause{After: SQL(after.Tags.Site() + after.Shape), Cut: c.Hold.Pause.Cut}
	if b.Pauses[where] == nil && len(b.Pauses) < maxPauses && c.Hold.Pause.Seconds > 0 {
		b.Pauses[where] = &ages{}
	}
	if seen := b.Pauses[where]; seen != nil && c.Hold.Pause.Seconds > 0 {
		seen.add(c.Hold.Pause.Seconds)
	}
}

func (b *tallied) summary(all *sums) Blocker {
	s := b.Blocker
	s.Share, s.Inferred, s.Origin = b.Waited/all.Sum.Waited, b.WaitedInferred > b.Waited/2, SQL(b.Tags.Comment())
	if doubts := ranked(b.Doubts, 1); len(doubts) > 0 && (s.Inferred || s.Statement == "") {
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
	s.Worst, s.Pause = max(b.Held.Worst, s.Typical), b.longestPause(s.Typical)
	if b.Held.Seen > b.Holds/2 {
		s.Idle = b.IdleSeconds / b.Held.Sum
	}
	s.Scans = b.WaitedOnScans > b.Waited/2
	s.Remedy = remedyOf[s.Cause().Code]
	return s
}

func (b *tallied) commonestLock() (commonest Lock, keys int) {
	keys = len(b.Locks)
	for i, lock := range ranked(b.Locks, 1) {
		if i == 0 {
			commonest = lock.Of
		} else if lock.Of.Key == "" && (lock.Of.Object == commonest.Object || lock.Of.Object == "") { // a key that was not read is not another key
			keys--
		}
	}
	return commonest, keys
}

// typicalHold is only a lower bound unless it is measured.
func (b *tallied) typicalHold(all *sums) (seconds float64, measured bool) {
	if b.Held.Seen > b.Holds/2 { // or else only the longest lasted until they could be timed
		seconds, measured = b.Held.typical(), b.Exact > b.Holds/2
	}
	handover := all.Rows.handoverTime(b)
	outlastsIt := seconds > max(2*handover, quickHold) // so most of the waits were for something else
	if handover > 0 && !measured && !outlastsIt {
		return max(seconds, handover), true
	}
	return seconds, measured
}

// longestPause is none unless it is a fair part of the hold.
func (b *tallied) longestPause(hold float64) (longest Pause) {
	var most float64
	for where, seen := range b.Pauses {
		if seen.Sum > most || seen.Sum == most && where.After < longest.After {
			longest, most = Pause{where.After, where.Cut, seen.typical()}, seen.Sum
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
