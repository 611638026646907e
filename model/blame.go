package model

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"locktop/internal/sqltext"
)

// Blame is who cost the others their time, over many samples. Each list is sorted by Share.
type Blame struct {
	// Seconds is the time that was sampled, and Waited everyone's waiting in it.
	Seconds, Waited float64
	// Samples counts them all, and Busy those in which somebody waited.
	Samples, Busy int
	Partial       bool

	// Blockers has a row with Uncharged set, for the time that fell to nobody.
	Blockers []Blocker
	Objects  []Share[Lock]
	Waiters  []Share[SQL]
	// GaveUp is sorted by its count.
	GaveUp []Share[GaveUp]
}

// Share is something's part of the waiting, from 0 to 1. For GaveUp it is a count.
type Share[T comparable] struct {
	Of    T
	Share float64
}

// Blocker is one shape of locking statement, from one user and program.
type Blocker struct {
	Statement     SQL
	User, Program string
	// Lock is what it was waited for most. Keys counts all the keys.
	Lock Lock
	Keys int

	Share               float64
	Inferred, Uncharged bool
	// Doubt is the commonest reason why the statement is inferred or not known, as in Hold.
	Doubt string
	// Typical and Worst are how long it held its lock, or 0 where that is not known. Idle is the part in which it ran nothing.
	Typical, Worst, Idle float64
	Remedy               Remedy
	// Transaction is the longest that was seen.
	Transaction []SQL
}

// Remedy is what would shorten a blocker's hold.
type Remedy int

// The remedies.
const (
	// FindOut is for a blocker of which too little is known.
	FindOut Remedy = iota
	MoveWorkOut
	AddIndex
	SplitHotRow
	ShortenStatement
	ReleaseSooner
)

// Margin is how far a share may be from the truth, 19 times in 20.
func (b Blame) Margin() float64 { return min(1/math.Sqrt(float64(b.Busy)), 1) }

// Tally adds up samples. Its zero value is empty.
type Tally struct {
	sum      Blame
	blockers map[blockerKey]*tallied
	objects  map[Lock]float64
	waiters  map[SQL]float64
	gaveUp   map[GaveUp]float64
	// lockedBy is how each connection was last seen to take each lock.
	lockedBy map[heldLock]SQL
}

type heldLock struct {
	root string
	lock Lock
}

// recall fills in the statement of a holder that committed before its history was read.
func (t *Tally) recall(c *Charge) {
	if t.lockedBy == nil || len(t.lockedBy) >= mostTallied {
		t.lockedBy = map[heldLock]SQL{}
	}
	if held := (heldLock{c.Root, c.Hold.Lock}); c.Hold.Statement != "" {
		t.lockedBy[held] = c.Hold.Statement
	} else if t.lockedBy[held] != "" {
		c.Hold.Statement, c.Hold.Inferred = t.lockedBy[held], true
	}
}

type blockerKey struct {
	statement     SQL
	user, program string
	// object tells apart those whose statement is not known.
	object    string
	uncharged bool
}

type tallied struct {
	Blocker
	locks                   map[Lock]float64
	doubts                  map[string]float64
	waited, inferred, scans float64
	// held and idle add up the ages at which its holds were seen, so many times.
	held, idle float64
	seen       int
}

// mostTallied bounds each list, so that any recording is read in fixed memory.
const mostTallied = 5000

func count[K comparable](counts *map[K]float64, key K, amount float64) {
	if *counts == nil {
		*counts = map[K]float64{}
	}
	if _, known := (*counts)[key]; !known && len(*counts) >= mostTallied {
		key = *new(K)
	}
	(*counts)[key] += amount
}

// Add takes in samples, and the statements that gave up meanwhile.
func (t *Tally) Add(samples []Sample, gaveUp []GaveUp) {
	for _, sample := range samples {
		t.sum.Seconds, t.sum.Samples, t.sum.Partial = t.sum.Seconds+sample.Seconds, t.sum.Samples+1, t.sum.Partial || sample.Partial
		if len(sample.Charges) > 0 {
			t.sum.Busy++
		}
		for _, c := range sample.Charges {
			t.recall(&c)
			t.charge(c, c.Waiters*sample.Seconds)
		}
	}
	for _, g := range gaveUp {
		g.Statement, g.LockedBy = SQL(sqltext.Shape(string(g.Statement))), SQL(sqltext.Shape(string(g.LockedBy)))
		if g.LockedBy != "" {
			g.Behind = ""
		}
		count(&t.gaveUp, g, 1)
	}
}

func (t *Tally) charge(c Charge, waited float64) {
	key := blockerKey{statement: c.Hold.Statement, user: c.User, program: c.Program, uncharged: c.Root == ""}
	if key.statement == "" && !key.uncharged {
		key.object = c.Hold.Lock.Object
	}
	if t.blockers == nil {
		t.blockers = map[blockerKey]*tallied{}
	}
	if t.blockers[key] == nil && len(t.blockers) >= mostTallied {
		key = blockerKey{uncharged: true}
	}
	if t.blockers[key] == nil {
		t.blockers[key] = &tallied{Blocker: Blocker{Statement: key.statement, User: key.user, Program: key.program, Uncharged: key.uncharged}}
	}
	b := t.blockers[key]
	t.sum.Waited += waited
	b.waited += waited
	if c.Hold.Lock != (Lock{}) {
		count(&b.locks, c.Hold.Lock, waited)
		count(&t.objects, c.Hold.Lock, waited)
		count(&t.waiters, c.Waiter, waited)
	}
	if c.Hold.Inferred {
		b.inferred += waited
	}
	if c.Hold.Doubt != "" {
		count(&b.doubts, c.Hold.Doubt, waited)
	}
	if c.Scan {
		b.scans += waited
	}
	if c.Hold.Seconds > 0 {
		b.held, b.idle, b.seen, b.Worst = b.held+c.Hold.Seconds, b.idle+c.Hold.IdleSeconds, b.seen+1, max(b.Worst, c.Hold.Seconds)
	}
	if len(c.Transaction) > len(b.Transaction) {
		b.Transaction = c.Transaction
	}
}

// Blame ranks what has been added. The seconds that only a counter showed are charged to nobody.
func (t *Tally) Blame(unsampled float64) Blame {
	if unsampled > 0 {
		t.charge(Charge{}, unsampled)
	}
	blame := t.sum
	for _, b := range t.blockers {
		if b.waited > 0 {
			blame.Blockers = append(blame.Blockers, b.summary(blame.Waited))
		}
	}
	slices.SortFunc(blame.Blockers, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Statement, b.Statement), cmp.Compare(a.User, b.User))
	})
	blame.Objects, blame.Waiters, blame.GaveUp = ranked(t.objects, blame.Waited), ranked(t.waiters, blame.Waited), ranked(t.gaveUp, 1)
	return blame
}

func ranked[K comparable](counts map[K]float64, total float64) (shares []Share[K]) {
	for key, amount := range counts {
		if amount > 0 {
			shares = append(shares, Share[K]{key, amount / total})
		}
	}
	slices.SortFunc(shares, func(a, b Share[K]) int {
		if a.Share != b.Share {
			return cmp.Compare(b.Share, a.Share)
		}
		return cmp.Compare(fmt.Sprint(a.Of), fmt.Sprint(b.Of))
	})
	return shares
}

func (b *tallied) summary(total float64) Blocker {
	s := b.Blocker
	s.Share, s.Inferred, s.Keys = b.waited/total, b.inferred > b.waited/2, len(b.locks)
	if doubts := ranked(b.doubts, 1); len(doubts) > 0 && (s.Inferred || s.Statement == "") {
		s.Doubt = doubts[0].Of
	}
	for i, lock := range ranked(b.locks, 1) {
		if i == 0 {
			s.Lock = lock.Of
		} else if lock.Of.Key == "" && lock.Of.Object == s.Lock.Object { // a key that was not read is not another key
			s.Keys--
		}
	}
	if b.seen > 0 {
		// A sample catches a hold halfway through, on average.
		s.Typical, s.Idle = min(2*b.held/float64(b.seen), s.Worst), b.idle/b.held
	}
	const quickHold = 0.01
	switch holdsOn := len(s.Transaction) > 0 && s.Transaction[len(s.Transaction)-1] != s.Statement; {
	case s.Uncharged, s.Statement == "":
	case b.scans > b.waited/2:
		s.Remedy = AddIndex
	case s.Lock.Kind != KindRow && (s.Lock.Kind == KindNamed || sqltext.Parse(string(s.Statement), false).Kind.KeepsLocks()):
		s.Remedy = ReleaseSooner
	case b.seen > 0 && s.Typical < quickHold && s.Lock.Kind == KindRow:
		s.Remedy = SplitHotRow
	case s.Idle >= 0.5, holdsOn, b.seen == 0:
		s.Remedy = MoveWorkOut
	default:
		s.Remedy = ShortenStatement
	}
	return s
}

// SamplesSince is the reading's samples. Without any, the reading itself stands for the time since the mark before it.
func (s *Snapshot) SamplesSince(before Mark) []Sample {
	seconds := s.TakenAt.Sub(before.At).Seconds()
	switch {
	case len(s.Samples) > 0:
		return s.Samples
	case seconds <= 0 || seconds > longestStep:
		return nil
	}
	return []Sample{s.Sample(seconds)}
}
