package timeline

import (
	"fmt"
	"slices"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/model"
)

// This file adds up the charges of one row of the blame.

type blockerKey struct {
	Statement model.SQL
	// Place has only the tags that name code, since any other may differ for each request.
	Place, Via    string
	User, Program string
	// Object tells apart those whose statement is not known.
	Object    string
	Uncharged bool
}

func blockerKeyOf(c model.Charge) blockerKey {
	st := sqltext.Parse(c.Hold.Statement, false)
	key := blockerKey{Statement: model.SQL(st.Shape), Place: st.Tags.Site(), User: c.User, Program: c.Program, Uncharged: c.Root == ""}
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
	Locks                                 keyed[model.Lock, float64]
	Doubts                                keyed[model.Code, float64]
	Waited, WaitedInferred, WaitedOnScans float64

	Turns turns

	// Holds counts the times that it was seen to hold. Of those, Held has the ages that were known, and so many were Exact.
	Holds, Exact int
	Held         ages
	// IdleSeconds is the part of those ages in which it ran nothing.
	IdleSeconds float64
	// Pauses are by the statement before them.
	Pauses keyed[model.Pause, *ages]
}

func tagsOf(statement model.SQL) sqltext.Tags { return sqltext.Parse(statement, false).Tags }

func newTallied(key blockerKey, c model.Charge) *tallied {
	habit := diagnose.Habit{Statement: key.Statement, Cut: c.Hold.Cut}
	blocker := Blocker{Habit: habit, Via: c.Hold.Via, User: key.User, Program: key.Program, Uncharged: key.Uncharged}
	return &tallied{Blocker: blocker, Tags: slices.Clone(tagsOf(c.Hold.Statement)), Pauses: keyed[model.Pause, *ages]{}}
}

func (b *tallied) addWaiting(c model.Charge, waited float64) {
	tags := tagsOf(c.Hold.Statement)
	b.Tags = slices.DeleteFunc(b.Tags, func(tag sqltext.Tag) bool { return !slices.Contains(tags, tag) })
	b.Waited += waited
	if c.Hold.Lock != (model.Lock{}) {
		count(&b.Locks, c.Hold.Lock, waited)
	}
	if c.Hold.Inferred() {
		b.WaitedInferred += waited
	}
	if doubt := c.Hold.Certainty.Reason; !doubt.IsZero() {
		count(&b.Doubts, doubt.Code, waited)
	}

	if c.Scan {
		b.WaitedOnScans += waited
	}
	if seen := c.Seen(); seen.Fuller(b.Transcript) || b.Exhibit == nil && c.Exhibit != nil {
		b.Transcript, b.Exhibit = seen, c.Exhibit
	}
}

func (b *tallied) addHold(c model.Charge) {
	b.Holds++
	// It has held the lock for as long as it has been idle, at least.
	if seconds := max(c.Hold.Held.Figure(), c.Hold.Pause.Seconds); seconds > 0 {
		b.Held.add(seconds)
		b.IdleSeconds += max(c.Hold.IdleSeconds, c.Hold.Pause.Seconds)
	}
	if c.Hold.Held.Bounded() && !c.Hold.Held.Wide() {
		b.Exact++
	}
	const maxPauses = 20
	after := sqltext.Parse(c.Hold.Pause.After, false)
	where := model.Pause{After: model.SQL(after.Tags.Site() + after.Shape), Cut: c.Hold.Pause.Cut}
	if b.Pauses[where] == nil && len(b.Pauses) < maxPauses && c.Hold.Pause.Seconds > 0 {
		b.Pauses[where] = &ages{}
	}
	if seen := b.Pauses[where]; seen != nil && c.Hold.Pause.Seconds > 0 {
		seen.add(c.Hold.Pause.Seconds)
	}
}

func (b *tallied) summary(all *sums) Blocker {
	s := b.Blocker
	s.Share, s.Origin = b.Waited/all.Sum.Waited, model.SQL(b.Tags.Comment())
	switch {
	case b.WaitedInferred > b.Waited/2:
		s.Certainty.Level = model.Guessed
	case s.Statement != "":
		s.Certainty = model.Sure
	}
	if doubts := ranked(b.Doubts, 1); len(doubts) > 0 && !s.Certainty.IsSure() {
		s.Certainty.Reason.Code = doubts[0].Of
	}
	s.Lock, s.Keys = b.commonestLock()
	for _, st := range s.Transcript.Statements {
		s.Transaction = append(s.Transaction, model.SQL(st.Parsed().Shape))
	}
	if s.Uncharged {
		return s
	}
	s.Typical = b.typicalHold(all)
	s.Worst, s.Pause = max(b.Held.Worst, s.Typical.Figure()), b.longestPause(s.Typical.Figure())
	if b.Held.Seen > b.Holds/2 {
		s.Idle = b.IdleSeconds / b.Held.Sum
	}
	s.Scans = b.WaitedOnScans > b.Waited/2
	return s
}

func (b *tallied) commonestLock() (commonest model.Lock, keys int) {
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

// longestPause is none unless it is a fair part of the hold.
func (b *tallied) longestPause(hold float64) (longest model.Pause) {
	var most float64
	for where, seen := range b.Pauses {
		if seen.Sum > most || seen.Sum == most && where.After < longest.After {
			longest, most = model.Pause{After: where.After, Cut: where.Cut, Seconds: seen.typical()}, seen.Sum
		}
	}
	if hold > 0 {
		longest.Seconds = min(longest.Seconds, hold)
	}
	if longest.Seconds < max(hold/4, model.QuickHold) {
		return model.Pause{}
	}
	return longest
}

// Cause is why the blocker costs the others their time, by the rules that a root's is found by.
func (b Blocker) Cause() diagnose.Finding {
	if b.Uncharged {
		return diagnose.Finding{Code: diagnose.UnknownCause}
	}
	return b.Habit.Cause()
}
