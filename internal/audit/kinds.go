package audit

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
)

// kind is the transactions that take the same sorts of lock in the same order.
type kind struct {
	count int
	// samples differ in their keys.
	samples []*transaction
	seen    []uint64
}

// kinds keeps a few transactions of each.
type kinds struct {
	all    []*kind
	byHash map[uint64]*kind
	bytes  int

	pairs map[uint64]bool
	// last has the latest key of each index.
	last map[int32]string
}

const (
	maxKinds, maxSamples = 20_000, 24
	// Past maxSampleBytes, only a new kind's first transaction is kept.
	maxSampleBytes = 24 << 20
	// Of one transaction, so many locks are kept, and so much of each statement.
	maxSampleLocks, maxSampleText = 1000, 2048
)

var seed = maphash.MakeSeed()

// class is what the locks of one place in the code have in common.
type class struct {
	site             string
	index            index
	part             part
	exclusive, again bool
	scan             bool
}

func (t *transaction) classOf(l *lock) class {
	return class{t.steps[l.step].site, l.index, l.part, l.exclusive, l.again, l.isScan()}
}

func mix(sum, more uint64) uint64 { return (sum^more)*0x9e3779b97f4a7c15 + sum>>29 }

// signature is the same for a loop of any length: it has each pair of neighbouring locks once, with the order of their keys.
func (all *kinds) signature(t *transaction) (ofKind, ofKeys uint64) {
	clear(all.pairs)
	clear(all.last)
	var before uint64
	ofKind = maphash.Comparable(seed, t.steps[t.locks[0].step].guard != "")
	for i := range t.locks {
		l := &t.locks[i]
		own, order := maphash.Comparable(seed, t.classOf(l)), 2
		if last := all.last[l.index.id]; last != "" && l.key != "" && (l.part != newEntry || l.Unique) {
			order = compareKeys(last, l.key)
		}
		if pair := mix(mix(before, own), uint64(order+1)); !all.pairs[pair] {
			all.pairs[pair], ofKind = true, mix(ofKind, pair)
		}
		if before, all.last[l.index.id] = own, l.key; l.part != newEntry {
			ofKeys = mix(ofKeys, maphash.String(seed, l.key))
		}
	}
	return ofKind, ofKeys
}

func (all *kinds) add(t *transaction) error {
	if len(t.locks) == 0 {
		return nil
	}
	if all.byHash == nil {
		all.byHash, all.pairs, all.last = map[uint64]*kind{}, map[uint64]bool{}, map[int32]string{}
	}
	ofKind, ofKeys := all.signature(t)
	k := all.byHash[ofKind]
	if k == nil {
		if len(all.all) == maxKinds || all.bytes > 3*maxSampleBytes {
			return fmt.Errorf("the log passes the limit of %d kinds of transaction, or of %d MB for their examples; audit it in parts", maxKinds, 3*maxSampleBytes>>20)
		}
		k = &kind{}
		all.all, all.byHash[ofKind] = append(all.all, k), k
	}
	if k.count++; len(k.samples) == 0 || len(k.samples) < maxSamples && all.bytes < maxSampleBytes && !slices.Contains(k.seen, ofKeys) {
		k.samples, k.seen = append(k.samples, all.keep(t)), append(k.seen, ofKeys)
	}
	return nil
}

// keep copies a transaction, so that it holds on to none of the log's text.
func (all *kinds) keep(t *transaction) *transaction {
	const lockBytes = 64
	kept := &transaction{locks: slices.Clone(t.locks[:min(len(t.locks), maxSampleLocks)]), guessed: t.guessed}
	for i := range kept.locks {
		kept.locks[i].key = strings.Clone(kept.locks[i].key)
	}
	kept.steps = slices.Clone(t.steps[:kept.locks[len(kept.locks)-1].step+1])
	for i := range kept.steps {
		s := &kept.steps[i]
		if s.literals, s.pause = nil, (pause{}); len(s.sql) > maxSampleText {
			s.sql = strings.Clone(s.sql[:maxSampleText+1])
		}
		all.bytes += len(s.sql) + stepBytes
	}
	all.bytes += lockBytes * len(kept.locks)
	return kept
}
