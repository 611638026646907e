package audit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/footprint"
)

// This file gives a transaction its locks, with the values that it ran with.

// part is what of an index a lock is on.
type part int8

const (
	// record is one that is there. With no key, it stands for any.
	record part = iota
	// span is the records that a range or a scan reads.
	span
	// gap is where a lookup or a range has found nothing.
	gap
	// entry is a changed row's, in a secondary index.
	entry
	// newEntry waits for a gap, and then only a span meets its record.
	newEntry
)

// lock is one that a transaction takes.
type lock struct {
	*claim
	step int
	// key has the values of the index's first columns, or is "".
	key       string
	part      part
	exclusive bool
	// again is set where the transaction may well have the lock already, so that it would not wait.
	again bool
	// unsure is set on a gap of which the log does not say whether a row was there.
	unsure bool
}

func (l *lock) isScan() bool { return l.part == span && l.Span == footprint.Scan }

// transaction is valid only until the next one is made, unless it is cloned.
type transaction struct {
	steps []step
	locks []lock
	// guessed is set where the log does not show that its statements were one transaction.
	guessed bool
}

// locker keeps its tables from one transaction to the next, to spare the collector.
type locker struct {
	trx  transaction
	held map[heldKey]holding
	// through has the index by which the transaction first locked rows of each table exclusively.
	through map[int32]int32
	// generated has the tables in which the server has given one of its rows a key.
	generated map[int32]bool
	// highest is each table's greatest numeric key in the transactions before. A generated one is greater.
	highest map[int32]int64
	keys    []string
}

type heldKey struct {
	index int32
	key   string
}

type holding int8

const (
	shared holding = iota + 1
	exclusive
	// inserted is a row that nobody else knows of yet.
	inserted
)

func (k *locker) locksOf(steps []step) *transaction {
	if k.held == nil {
		k.held, k.through, k.generated, k.highest = map[heldKey]holding{}, map[int32]int32{}, map[int32]bool{}, map[int32]int64{}
	}
	k.trx = transaction{steps: steps, locks: k.trx.locks[:0]}
	for at := range steps {
		if steps[at].shape == nil {
			continue
		}
		for claims := steps[at].shape.claims; len(claims) > 0; {
			n := 1
			for n < len(claims) && claims[n].Visit == claims[0].Visit {
				n++
			}
			k.visit(at, claims[:n])
			claims = claims[n:]
		}
	}
	for held := range k.held {
		if n, err := strconv.ParseInt(held.key, 10, 64); err == nil {
			k.highest[held.index] = max(k.highest[held.index], n)
		}
	}
	clear(k.held)
	clear(k.through)
	clear(k.generated)
	return &k.trx
}

// visit takes the claims by which a step comes to one table. The first finds the rows, unless the step inserts them.
func (k *locker) visit(at int, claims []claim) {
	s, first := &k.trx.steps[at], &claims[0]
	newRows, ownRows, again := true, false, false
	if first.Span <= footprint.Scan {
		before := k.through[first.index.table]
		again = before != 0 && before != first.index.id && first.Span != footprint.Scan
		newRows, ownRows = k.find(at, first, again)
		if claims = claims[1:]; newRows && before == 0 && !first.Shared {
			k.through[first.index.table] = first.index.id
		}
	}
	// A range that is empty in a test can have rows in production.
	if ownRows || first.counted && first.Span == footprint.Lookup && s.foundNothing() {
		return
	}
	for i := range claims {
		switch c := &claims[i]; c.Span {
		case footprint.Rows:
			if newRows {
				k.add(lock{claim: c, step: at, exclusive: !c.Shared, again: again})
			}
		case footprint.Entry:
			k.add(lock{claim: c, step: at, part: entry, exclusive: true, again: k.through[c.index.table] == c.index.id})
		case footprint.Duplicate:
			k.duplicate(at, c)
		default:
			k.insert(at, c, first.Span > footprint.Scan)
		}
	}
}

// foundNothing is false where a condition beside the key may have hidden a row that it locked.
func (s *step) foundNothing() bool { return s.measured && s.rows == 0 && s.errno == 0 }

func (k *locker) add(l lock) { k.trx.locks = append(k.trx.locks, l) }

// find reports whether the step has locked any rows that the transaction lacked, and whether all are its own new ones.
func (k *locker) find(at int, c *claim, again bool) (newRows, ownRows bool) {
	s := &k.trx.steps[at]
	l := lock{claim: c, step: at, part: span, exclusive: !c.Shared, again: again}
	if c.Span == footprint.Lookup || c.Span == footprint.Rows || c.Span == footprint.Scan && !c.Gaps {
		l.part = record
	}
	keys := k.keysOf(s, c)
	nothing := c.counted && s.foundNothing()
	// Two that have both found rows wait for each other there. It is those that found none that share a gap.
	mayLackRows := c.counted && (!s.measured || s.rows < int64(len(keys)))
	ownRows = true
	for _, key := range keys {
		l.key = key
		has := k.holding(c, key)
		if ownRows = ownRows && has == inserted; key != "" && (has >= exclusive || has == shared && c.Shared) {
			continue
		}
		// Those who share a range all have its gaps, whether it has rows or not.
		sharesGaps := c.Shared && c.Via == nil && (l.part == span || s.shape.InsertsIfAbsent() && c.Table == s.shape.claims[len(s.shape.claims)-1].Table)
		if c.Gaps && (sharesGaps || mayLackRows && c.Span != footprint.Rows) {
			missing := l
			missing.part, missing.unsure = gap, !sharesGaps && (!nothing || l.part == record && s.shape.Filtered)
			k.add(missing)
		}
		if !nothing || l.part == span {
			k.hold(l)
			newRows = true
		}
	}
	return newRows, ownRows
}

func (k *locker) holding(c *claim, key string) holding {
	if has := k.held[heldKey{c.index.id, key}]; has != 0 || !c.Clustered || !k.generated[c.index.table] {
		return has
	}
	if n, err := strconv.ParseInt(key, 10, 64); err == nil && n > k.highest[c.index.id] {
		k.held[heldKey{c.index.id, key}] = inserted
		return inserted
	}
	return 0
}

func (k *locker) hold(l lock) {
	if k.add(l); l.key != "" && l.exclusive {
		k.held[heldKey{l.index.id, l.key}] = exclusive
	} else if l.key != "" {
		k.held[heldKey{l.index.id, l.key}] = shared
	}
}

// duplicate is a lock only for a statement that expects the key to be there, or that has failed on it.
func (k *locker) duplicate(at int, c *claim) {
	s := &k.trx.steps[at]
	if c.Shared && !s.shape.Ignores && s.errno != errDuplicate {
		return
	}
	for _, key := range k.keysOf(s, c) {
		if key != "" && k.holding(c, key) < exclusive {
			k.hold(lock{claim: c, step: at, key: key, exclusive: s.errno != errDuplicate})
		}
	}
}

func (k *locker) insert(at int, c *claim, newRow bool) {
	s := &k.trx.steps[at]
	isOwn := newRow && s.errno == 0 && !s.shape.Upsert && s.shape.Verb != "REPLACE" && !s.shape.Ignores
	for _, key := range k.keysOf(s, c) {
		k.add(lock{claim: c, step: at, key: key, part: newEntry, exclusive: true})
		switch {
		case !isOwn:
		case c.Clustered && (key == "" || key == "0"):
			k.generated[c.index.table] = true
		case c.Unique:
			k.held[heldKey{c.index.id, key}] = inserted
		}
	}
}

// keysOf has one empty key where none is known. It is valid until the next call.
func (k *locker) keysOf(s *step, c *claim) []string {
	k.keys = k.keys[:0]
	for _, slots := range c.slots {
		key := ""
		for at, slot := range slots {
			value, known := slot.In(s.literals)
			if !known {
				break
			}
			if at > 0 {
				key += keySeparator
			}
			key += value
		}
		k.keys = append(k.keys, key)
	}
	if c.Sorted && len(k.keys) > 1 {
		if slices.SortFunc(k.keys, compareKeys); c.Backward {
			slices.Reverse(k.keys)
		}
	}
	if len(k.keys) == 0 {
		k.keys = append(k.keys, "")
	}
	return k.keys
}

const keySeparator = "\x00"

// compareKeys orders numbers as numbers. For text any order will do, so long as it is always the same.
func compareKeys(a, b string) int {
	for a != b {
		var first, second string
		first, a, _ = strings.Cut(a, keySeparator)
		second, b, _ = strings.Cut(b, keySeparator)
		order := cmp.Or(strings.Compare(strings.ToLower(first), strings.ToLower(second)), strings.Compare(first, second))
		if x, isNumber := wholeNumber(first); isNumber {
			if y, isNumber := wholeNumber(second); isNumber {
				order = cmp.Compare(x, y)
			}
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func wholeNumber(text string) (int64, bool) {
	if text == "" || text[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// begins reports whether a key is another, or begins with its values.
func begins(key, start string) bool {
	return start != "" && strings.HasPrefix(key, start) && (len(key) == len(start) || key[len(start):][:1] == keySeparator)
}
