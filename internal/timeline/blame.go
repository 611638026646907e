package timeline

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/model"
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
	Objects  []Share[model.Lock]
	Waiters  []Share[model.SQL]
	// GaveUp is sorted by its count.
	GaveUp []Share[model.GaveUp]
}

// Share is something's part of the waiting, from 0 to 1. For GaveUp it is a count.
type Share[T comparable] struct {
	Of    T
	Share float64
}

// Blocker is one shape of locking statement, from one place in the code, user and program.
type Blocker struct {
	diagnose.Habit
	// Origin is a comment with the tags that its statement always had.
	Origin        model.SQL
	Via           *model.Via
	User, Program string
	// Keys counts those that it was waited for.
	Keys int

	Share     float64
	Uncharged bool
	// Certainty is that which its statement mostly had, with the commonest reason.
	Certainty model.Certainty
	// Worst is its longest hold.
	Worst float64
	// Transaction has the shapes of its Transcript's statements.
	Transaction []model.SQL
}

// Hold is its statement, with its certainty and its stored code.
func (b Blocker) Hold() model.Hold {
	return model.Hold{Statement: b.Statement, Cut: b.Cut, Via: b.Via, Certainty: b.Certainty}
}

// Margin is how far a share may be from the truth, 19 times in 20.
func (b Blame) Margin() float64 { return min(1/math.Sqrt(float64(b.Busy)), 1) }

// Tally adds up samples. Its zero value is empty.
type Tally struct{ sums sums }

// Add takes in samples, and the statements that gave up meanwhile.
func (t *Tally) Add(samples []model.Sample, gaveUp []model.GaveUp) { t.sums.add(samples, gaveUp) }

// Blame ranks what has been added. The seconds that only a counter showed are
// charged to nobody, unless so few samples could well have missed them by chance.
func (t *Tally) Blame(unsampled float64) Blame { return t.sums.blame(unsampled) }

// sums can be saved as JSON, as part of a chronicle.
type sums struct {
	Sum      Blame
	Blockers keyed[blockerKey, *tallied]
	Objects  keyed[model.Lock, float64]
	Waiters  keyed[model.SQL, float64]
	GaveUp   keyed[model.GaveUp, float64]
	// LockedBy is how each connection was last seen to take each lock.
	LockedBy keyed[heldLock, model.Hold]
	Rows     rowWaits
}

type heldLock struct {
	Root string
	Lock model.Lock
}

// recall guesses at the statement of a holder that does not show it, from the same connection's last certain hold of the same lock.
func (t *sums) recall(c *model.Charge) {
	if t.LockedBy == nil || len(t.LockedBy) >= mostTallied {
		t.LockedBy = keyed[heldLock, model.Hold]{}
	}
	held := heldLock{c.Root, c.Hold.Lock}
	last := t.LockedBy[held]
	switch {
	case c.Hold.Statement != "" && !c.Hold.Inferred():
		t.LockedBy[held] = c.Hold
	case c.Hold.Statement == "" && last.Statement != "":
		c.Hold.Statement, c.Hold.Cut, c.Hold.Via, c.Hold.Certainty.Level = last.Statement, last.Cut, last.Via, model.Guessed
	}
}

// mostTallied bounds each list, so that any recording is read in fixed memory.
const mostTallied = 5000

func count[K comparable](counts *keyed[K, float64], key K, amount float64) {
	if *counts == nil {
		*counts = keyed[K, float64]{}
	}
	if _, known := (*counts)[key]; !known && len(*counts) >= mostTallied {
		key = *new(K)
	}
	(*counts)[key] += amount
}

func (t *sums) add(samples []model.Sample, gaveUp []model.GaveUp) {
	if len(samples) > 0 {
		t.Rows.add(samples)
	}
	for _, sample := range samples {
		t.Sum.Seconds, t.Sum.Samples, t.Sum.Partial = t.Sum.Seconds+sample.Seconds, t.Sum.Samples+1, t.Sum.Partial || sample.Partial
		if len(sample.Charges) > 0 {
			t.Sum.Busy++
		}
		counted := map[heldLock]bool{}
		for _, c := range sample.Charges {
			t.recall(&c)
			b, held := t.charge(c, c.Waiters*sample.Seconds), heldLock{c.Root, c.Hold.Lock}
			if !counted[held] {
				b.addHold(c)
				b.Turns.add(c, sample.Seconds, t.Rows.Counting)
			}
			counted[held] = true
		}
	}
	for _, g := range gaveUp {
		g.Statement, g.LockedBy = model.SQL(sqltext.Shape(g.Statement)), model.SQL(sqltext.Shape(g.LockedBy))
		if g.LockedBy != "" {
			g.Behind = ""
		}
		count(&t.GaveUp, g, 1)
	}
}

func (t *sums) charge(c model.Charge, waited float64) *tallied {
	key := blockerKeyOf(c)
	if t.Blockers == nil {
		t.Blockers = keyed[blockerKey, *tallied]{}
	}
	if t.Blockers[key] == nil && len(t.Blockers) >= mostTallied {
		key, c = blockerKey{Uncharged: true}, model.Charge{}
	}
	if t.Blockers[key] == nil {
		t.Blockers[key] = newTallied(key, c)
	}
	b := t.Blockers[key]
	t.Sum.Waited += waited
	b.addWaiting(c, waited)
	if c.Hold.Lock != (model.Lock{}) {
		count(&t.Objects, c.Hold.Lock, waited)
		count(&t.Waiters, c.Waiter, waited)
	}
	return b
}

func (t *sums) blame(unsampled float64) Blame {
	const fewest = 5
	byChance := t.Sum.Busy >= fewest && unsampled <= t.Sum.Margin()*(t.Sum.Waited+unsampled)
	if unsampled > 0 && !byChance {
		t.charge(model.Charge{}, unsampled)
	}
	blame := t.Sum
	for _, b := range t.Blockers {
		if b.Waited > 0 {
			blame.Blockers = append(blame.Blockers, b.summary(t))
		}
	}
	slices.SortFunc(blame.Blockers, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(a.Statement, b.Statement), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.User, b.User))
	})
	blame.Objects, blame.Waiters, blame.GaveUp = ranked(t.Objects, blame.Waited), ranked(t.Waiters, blame.Waited), ranked(t.GaveUp, 1)
	if byChance {
		blame.Waited += unsampled
	}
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

// samplesSince is the reading's samples. Without any, the reading itself stands for the time since the mark before it.
func samplesSince(s *model.Snapshot, before model.Mark) []model.Sample {
	seconds := s.TakenAt.Sub(before.At).Seconds()
	switch {
	case len(s.Samples) > 0:
		return s.Samples
	case seconds <= 0 || seconds > longestStep:
		return nil
	}
	return []model.Sample{diagnose.SampleOf(s, seconds)}
}
