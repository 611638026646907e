package audit

import (
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/model"
)

// This file finds two edges that make a cycle, and two transactions that no earlier lock would keep apart.

// cycle is two transactions, each of which holds what the other wants.
type cycle struct {
	first, second witness
	kinds         []*kind
	// level is Certain where the log has both with the very rows, and Guessed where other values would have to meet.
	level model.Level
}

func (all *edges) cycles() (found []cycle) {
	done := map[*edge]bool{}
	for _, first := range all.all {
		for _, second := range all.byIndexes[[2]int32{first.wanted.index.id, first.held.index.id}] {
			if done[second] || !first.crosses(second) || !first.isReal() || !second.isReal() {
				continue
			}
			if c := bestOf(first, second); c.level > model.NotKnown {
				found = append(found, c)
			}
		}
		done[first] = true
	}
	return found
}

func (e *edge) crosses(other *edge) bool {
	orders := [2]order{min(e.order, other.order), max(e.order, other.order)}
	opposite := orders == [2]order{apart, apart} || orders == [2]order{rising, falling} || orders == [2]order{same, same} ||
		orders[1] >= unrelated && orders[0] != same
	return opposite && e.wanted.waitsFor(other.held) && other.wanted.waitsFor(e.held)
}

// isReal is false where two lookups by different indexes may always be for one row. The log
// shows that they are not, if one primary key comes with two values of the other index.
func (e *edge) isReal() bool {
	if e.order != unrelated {
		return true
	}
	others := map[string]string{}
	for _, w := range e.witnesses {
		primary, other := w.lookupOf(w.held), w.lookupOf(w.wanted)
		if other.Clustered {
			primary, other = other, primary
		}
		if before, seen := others[primary.key]; primary.Clustered && primary.key != "" && seen && before != other.key {
			return true
		}
		others[primary.key] = other.key
	}
	return false
}

// lookupOf is the lock in the index by which a lock's rows were found, which may be that lock itself.
func (t *transaction) lookupOf(at int) *lock {
	l := &t.locks[at]
	if l.Span == footprint.Rows && at > 0 && t.locks[at-1].step == l.step && t.locks[at-1].Visit == l.Visit {
		return &t.locks[at-1]
	}
	return l
}

// waitsFor goes by the parts and the modes alone.
func (c class) waitsFor(held class) bool {
	switch {
	case c.part == newEntry:
		return held.part == gap || held.scan || held.part == newEntry
	case held.part == newEntry:
		return c.part == span
	}
	return held.part <= span && (c.exclusive || held.exclusive)
}

func bestOf(first, second *edge) (best cycle) {
	for _, a := range first.witnesses {
		for _, b := range second.witnesses {
			level := judge(a, b, first.order)
			if a.guessed || b.guessed || a.holds().unsure || b.holds().unsure {
				level = min(level, model.Guessed)
			}
			if level > best.level {
				best = cycle{a, b, slices.Concat(first.kinds, second.kinds), level}
			}
			if level == model.Certain {
				return best
			}
		}
	}
	return best
}

// meets reports whether the log shows a wanted lock and a held one to be on the same rows.
func meets(wanted, held *lock) bool {
	return wanted.isScan() || held.isScan() || begins(wanted.key, held.key) || begins(held.key, wanted.key)
}

func judge(a, b witness, order order) model.Level {
	if guard := a.steps[a.holds().step].guard; guard != "" && guard == b.steps[b.holds().step].guard {
		return model.NotKnown
	}
	firstMeets, secondMeets := meets(a.wants(), b.holds()), meets(b.wants(), a.holds())
	// Any two missing keys can fall into one gap.
	sharesGap := order == same && a.holds().part == gap
	// A new row meets only those who look for its very key.
	needsProof := !sharesGap && slices.ContainsFunc([]*lock{a.holds(), a.wants(), b.holds(), b.wants()}, func(l *lock) bool { return l.part == newEntry })
	if needsProof && (!firstMeets || !secondMeets) || !a.canStop(b) || !b.canStop(a) {
		return model.NotKnown
	}
	// They cannot both hold one row.
	x, y := a.holds(), b.holds()
	sameRow := x.index == y.index && x.part == record && y.part == record && x.key != "" && x.key == y.key
	if sameRow && (x.exclusive || y.exclusive) {
		return model.NotKnown
	}
	switch common := commonLocks(a, b, sharesGap); {
	case common == onSameRow, a.followsOneKey(b), b.followsOneKey(a):
		return model.NotKnown
	case firstMeets && secondMeets, sharesGap:
		return model.Certain
	case common == none, common == onOtherRows && (firstMeets || secondMeets):
		return model.Guessed
	}
	return model.NotKnown
}

// canStop is false of a new row that another new one would wait for only if the rest of both were inserts too.
// Tests make the same fixtures again and again, in any order of their tables.
func (w witness) canStop(other witness) bool {
	return w.holds().part != newEntry || other.wants().part != newEntry || w.wants().part == newEntry && w.wants().index == w.holds().index
}

// common is what two transactions have both locked, before they come to the cycle.
type common int

const (
	none common = iota
	// onOtherRows is a table outside the cycle, of which they have locked different rows.
	onOtherRows
	// maybeSameRow has no keys to compare, or is in the cycle's own tables.
	maybeSameRow
	onSameRow
)

// commonLocks finds those that would make the two take turns. With sharesGap, a lock on the missing key's own
// parent is none: the next transaction has another parent, and the same gap.
func commonLocks(a, b witness, sharesGap bool) (most common) {
	for i := range a.wanted {
		own := &a.locks[i]
		if !a.guards(i) && i != a.held || sharesGap && own.key != "" && slices.Contains(strings.Split(a.holds().key, keySeparator), own.key) {
			continue
		}
		for j := range b.wanted {
			other := &b.locks[j]
			if own.index != other.index || !own.exclusive && !other.exclusive || !b.guards(j) && j != b.held {
				continue
			}
			// The cycle's own lock counts only where the other transaction has that very row.
			if i == a.held || j == b.held {
				if (i != a.held || j != b.held) && own.part <= span && other.part <= span && meets(own, other) {
					return onSameRow
				}
				continue
			}
			inCycle := own.index.table == a.holds().index.table || own.index.table == a.wants().index.table
			switch {
			case meets(own, other):
				return onSameRow
			case own.key == "" || other.key == "" || inCycle:
				most = maybeSameRow
			default:
				most = max(most, onOtherRows)
			}
		}
	}
	return most
}

// guards is true of an earlier lock on rows that were there, other than that of the cycle.
func (w witness) guards(at int) bool {
	l, held := &w.locks[at], w.holds()
	sameRows := l.step == held.step && l.index.table == held.index.table && (l.index != held.index || l.key == held.key)
	foundNothing := l.counted && w.steps[l.step].foundNothing()
	// The lookup that has led to these rows stands for them, and has their keys.
	followsLookup := w.lookupOf(at) != l
	onTheWay := l.step == w.wants().step && l.Visit == w.wants().Visit && l.step != held.step
	return l.part <= span && !sameRows && !foundNothing && !followsLookup && !onTheWay
}

// followsOneKey is true where a transaction goes from one table to another with one key, and the other transaction
// has done the same for the row that it holds. They would then meet at the first table.
func (w witness) followsOneKey(other witness) bool {
	held, key := w.holds(), other.holds().key
	if held.index == w.wants().index || held.key == "" || held.key != w.wants().key {
		return false
	}
	return slices.ContainsFunc(other.locks[:other.wanted], func(l lock) bool {
		return l.index == held.index && l.part <= span && l.key == key && (l.exclusive || held.exclusive)
	})
}
