package audit

import (
	"fmt"
	"hash/maphash"
	"slices"

	"locktop/internal/footprint"
)

// This file lists what each kind of transaction wants while it holds something else.

// order is how a wanted lock's key stands to the held one's, in one index.
type order int8

const (
	// apart is for two indexes.
	apart order = iota
	rising
	falling
	// same is a lock that is widened: a shared one to an exclusive one, a gap to a new row in it, or a new row to the range around it.
	same
	// unrelated is for rows of one table that are found by different indexes.
	unrelated
	// everything is a scan, which wants the rows on both sides.
	everything
)

type edgeKey struct {
	held, wanted class
	order        order
}

// edge is a wait that some transactions can have while they hold a lock.
type edge struct {
	edgeKey
	witnesses []witness
	kinds     []*kind
}

// witness is one transaction that has an edge. Its held and wanted are places among its locks.
type witness struct {
	*transaction
	held, wanted int
	// company sums up which indexes it has locked by then.
	company uint64
}

func (w witness) holds() *lock { return &w.locks[w.held] }

func (w witness) wants() *lock { return &w.locks[w.wanted] }

const (
	maxEdges = 200_000
	// An edge keeps so many witnesses, and so many of them with the same company.
	maxWitnesses, maxAlike = 48, 24
	// A wanted lock is compared with so many classes of held ones, and with so many of the latest in its own index.
	maxClasses, maxNeighbours = 200, 6
)

// edges are by the indexes of their held and their wanted lock.
type edges struct {
	byKey     map[edgeKey]*edge
	byIndexes map[[2]int32][]*edge
	// all are in the order in which the log has them.
	all []*edge
}

func (all *kinds) edges() (*edges, error) {
	found := &edges{byKey: map[edgeKey]*edge{}, byIndexes: map[[2]int32][]*edge{}}
	for _, k := range all.all {
		for _, t := range k.samples {
			if found.addAll(k, t); len(found.all) > maxEdges {
				return nil, fmt.Errorf("the log passes the limit of %d pairs of locks; audit it in parts", maxEdges)
			}
		}
	}
	return found, nil
}

func (all *edges) addAll(k *kind, t *transaction) {
	var classes []class
	latest := map[class][]int{}
	var company uint64
	for at := range t.locks {
		wanted := &t.locks[at]
		if wanted.isScan() { // it holds the first rows while it waits for the later ones
			all.add(k, witness{t, at, at, company}, rising)
		}
		for _, c := range classes {
			places := latest[c]
			if c.index != wanted.index {
				places = places[:1]
			}
			for _, held := range places[max(len(places)-maxNeighbours, 0):] {
				if order, waits := t.orderOf(&t.locks[held], wanted); waits {
					all.add(k, witness{t, held, at, company}, order)
				}
			}
		}
		c := t.classOf(wanted)
		if latest[c] == nil && len(classes) < maxClasses && wanted.part != entry {
			classes, company = append(classes, c), mix(company, maphash.Comparable(seed, c.index))
		}
		latest[c] = append(latest[c], at)
	}
}

// orderOf reports whether a transaction can wait for the one lock in a way that matters, while it holds the other.
func (t *transaction) orderOf(held, wanted *lock) (order, bool) {
	switch {
	case wanted.part <= span && t.steps[wanted.step].shape.SkipLocked:
		return apart, false
	case wanted.again && held.index == wanted.index && wanted.Clustered && wanted.part == record:
		return unrelated, held.part == record && held.exclusive && held.step != wanted.step && (held.key == "") != (wanted.key == "")
	case wanted.again, wanted.part == gap:
		return apart, false
	case held.index.table != wanted.index.table:
		return apart, wanted.part != entry && !held.unsure
	case held.index != wanted.index: // from an index to its rows, or from a row to its entry
		toRow := held.step == wanted.step && wanted.Clustered && wanted.Span == footprint.Rows && held.part <= span
		toEntry := held.Clustered && held.exclusive && held.part <= span && wanted.part == entry
		return apart, toRow || toEntry
	case wanted.part == newEntry && held.part == newEntry:
		order := map[bool]order{true: rising, false: falling}[compareKeys(held.key, wanted.key) < 0]
		return order, held.Unique && held.key != "" && wanted.key != "" && held.key != wanted.key
	case wanted.part == newEntry:
		// Of a row that may have been there, only a plain INSERT shows that it was not.
		sh := t.steps[wanted.step].shape
		wasMissing := !held.unsure || held.Span != footprint.Lookup || sh.Verb == "INSERT" && !sh.Upsert && !sh.Ignores
		return same, held.part == gap && wasMissing && (held.key == "" || begins(wanted.key, held.key))
	case held.part == gap, wanted.part == entry, held.isScan() && (held.exclusive || !wanted.exclusive):
		return apart, false
	case wanted.isScan():
		return everything, true
	case held.part == newEntry:
		return same, wanted.part == span && !held.Unique && begins(held.key, wanted.key)
	case !held.exclusive && wanted.exclusive && (held.key == "" || wanted.key == "" && held.Clustered || held.key == wanted.key):
		return same, true
	case held.key == "" || wanted.key == "" || len(held.Columns) != len(wanted.Columns):
		return apart, false
	case compareKeys(held.key, wanted.key) < 0:
		return rising, true
	}
	return falling, held.key != wanted.key
}

func (all *edges) add(k *kind, w witness, order order) {
	key := edgeKey{w.classOf(w.holds()), w.classOf(w.wants()), order}
	e := all.byKey[key]
	if e == nil {
		e = &edge{edgeKey: key}
		indexes := [2]int32{key.held.index.id, key.wanted.index.id}
		all.byKey[key], all.byIndexes[indexes], all.all = e, append(all.byIndexes[indexes], e), append(all.all, e)
	}
	if len(e.kinds) == 0 || e.kinds[len(e.kinds)-1] != k {
		e.kinds = append(e.kinds, k)
	}
	alike := 0
	for _, other := range e.witnesses {
		if other.company == w.company {
			alike++
		}
	}
	switch {
	case alike < maxAlike && len(e.witnesses) < maxWitnesses:
		e.witnesses = append(e.witnesses, w)
	case alike == 0: // one that holds fewer locks is the likelier to have none in common with another
		most := slices.MaxFunc(e.witnesses, func(a, b witness) int { return a.wanted - b.wanted })
		if most.wanted > w.wanted {
			e.witnesses[slices.Index(e.witnesses, most)] = w
		}
	}
}
