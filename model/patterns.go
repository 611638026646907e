package model

import (
	"slices"

	"locktop/internal/sqltext"
	"locktop/internal/words"
)

// Pattern is a well-known way to deadlock.
type Pattern struct {
	Code string
	// Story follows the parties' names: "locked a and b in opposite order".
	Story string
	Fix   string
}

// Pattern names the deadlock's kind. Its code is "unknown" when none fits.
func (d *Deadlock) Pattern() Pattern {
	var tables, indexes, places []string
	for _, p := range d.Parties {
		if w := p.Wants; w != nil {
			tables, indexes, places = addNew(tables, w.Object), addNew(indexes, w.Index), addNew(places, w.Place)
		}
	}
	on := words.List(tables)
	some := func(match func(p Party) bool) bool {
		return slices.ContainsFunc(d.Parties, func(p Party) bool { return p.Wants != nil && match(p) })
	}
	switch {
	case d.Conflict:
		return Pattern{"galera-conflict", "wrote the same row of " + on + " on two nodes, and the other node's write won",
			"There is no cycle, so no lock order helps. Send all writes of those rows to one node, and retry."}
	case d.TooDeep:
		return Pattern{"too-deep", "joined a wait chain too long for InnoDB to search",
			"This may be no true cycle. Cut the number of transactions that queue for one lock, and retry."}
	case some(func(p Party) bool { return p.Wants.innoDB().AutoInc() }):
		return Pattern{"auto-inc", "crossed an AUTO-INC lock with row locks on " + on,
			"Set innodb_autoinc_lock_mode=2 (it needs row-based binary logging), or copy in smaller batches."}
	case some(insertsWhatItDeleted):
		return Pattern{"delete-insert", "met at a row of " + on + " that one of them deleted and then inserted again",
			"Replace the DELETE and the INSERT with one statement, such as an UPDATE. An upsert after the DELETE can deadlock as before."}
	case some(widensOwnLock) && len(places) == 1:
		return Pattern{"same-key", "changed one unique key of " + on + " that had just been deleted, so each needed its gap too",
			"Use READ COMMITTED, which locks no gap there, and retry."}
	case some(checksForeignKey):
		return Pattern{"foreign-key", "met at a parent row of " + on + " that a foreign key's check locks",
			"Lock or update the parent rows first, in one order, and only then write their children."}
	case some(collidesOnKey):
		return Pattern{"duplicate-key", "collided on a unique key of " + on,
			"Have writers of one key take turns: lock a row that they share, such as the parent, before the INSERT. Otherwise retry."}
	case some(func(p Party) bool { return p.Wants.insertIntention() }):
		return Pattern{"gap-insert", "locked a gap of " + on + " and then wrote into it",
			"Use READ COMMITTED, which takes almost no gap locks. Where a select or a delete comes before an insert, one upsert can replace both."}
	case some(scans):
		return Pattern{"locking-scan", "crossed in " + on + ", where a scan locked far more rows than it changed",
			"Add an index for that statement's WHERE clause. The scan already locks in key order, so no order helps."}
	case some(upgrades):
		return Pattern{"lock-upgrade", "turned a shared lock on " + on + " into an exclusive one",
			"Take the exclusive lock first, with SELECT ... FOR UPDATE. With a foreign key, update the parent before inserting the child."}
	case len(tables) == 1 && len(indexes) > 1:
		return Pattern{"index-order", "reached rows of " + on + " through " + words.List(indexes) + " in opposite order",
			"Look up the primary keys first, then lock and change the rows by primary key."}
	case len(tables) > 1:
		return Pattern{"opposite-order", "locked " + on + " in opposite order", "Lock the tables in the same order in every transaction."}
	case len(places) > 1, some(holdsLikeWanted):
		return Pattern{"opposite-order", "locked rows of " + on + " in opposite order",
			"Lock rows in the same order everywhere, such as by ascending primary key."}
	}
	return Pattern{"unknown", "deadlocked in a way that fits no known pattern", "Retry the transaction, and read the raw report."}
}

// collidesOnKey looks for the shared lock of a duplicate check: wanted by an
// insert, or held by one that now wants to write there.
func collidesOnKey(p Party) bool {
	if !p.running().Inserts() {
		return false
	}
	if checksUniqueKey(p.running(), "", *p.Wants) {
		return true
	}
	readFirst := slices.ContainsFunc(p.Earlier, func(sql string) bool {
		kind := sqltext.Parse(sql, false).Kind
		return kind == sqltext.SharedRead || kind == sqltext.ExclusiveRead
	})
	return p.Wants.insertIntention() && !readFirst && slices.ContainsFunc(p.Holds, func(h Held) bool {
		return h.shared() && h.Object == p.Wants.Object && h.Index == p.Wants.Index
	})
}

func upgrades(p Party) bool {
	return !p.Wants.shared() && slices.ContainsFunc(p.Holds, func(h Held) bool {
		return h.shared() && h.Object == p.Wants.Object && h.Place == p.Wants.Place
	})
}

// holdsLikeWanted proves two different rows where a report names only the page.
func holdsLikeWanted(p Party) bool {
	return slices.ContainsFunc(p.Holds, func(h Held) bool { return h.Lock == *p.Wants && !h.Queued })
}

// holdsRecord reports whether it already has the record that it waits for to itself, without the gap.
func holdsRecord(p Party) bool {
	return slices.ContainsFunc(p.Holds, func(h Held) bool {
		sameRecord := h.Object == p.Wants.Object && h.Place == p.Wants.Place && h.Key == p.Wants.Key
		return sameRecord && !h.Queued && h.innoDB().Exclusive() && h.innoDB().RecordOnly()
	})
}

func (l Lock) nextKey() bool {
	mode := l.innoDB()
	return l.Kind == KindRow && mode != "" && !mode.RecordOnly() && !mode.GapOnly() && !mode.InsertIntention()
}

func insertsWhatItDeleted(p Party) bool {
	return widensOwnLock(p) && p.running().Inserts()
}

func widensOwnLock(p Party) bool { return p.Wants.nextKey() && holdsRecord(p) }

// checksForeignKey looks for a shared lock that no statement asked for, on a table that a write does not name.
func checksForeignKey(p Party) bool {
	names := func(sql string) bool { return sqltext.Parse(sql, false).Names("", p.Wants.Object) }
	elsewhere := func(sql string) bool {
		st := sqltext.Parse(sql, false)
		return st.Kind == sqltext.Write && len(st.Tables) == 1 && !names(sql)
	}
	if p.Wants.shared() {
		return elsewhere(p.Statement)
	}
	return upgrades(p) && slices.ContainsFunc(p.Earlier, elsewhere) && !slices.ContainsFunc(p.Earlier, names)
}

func scans(p Party) bool {
	many := p.RowLocks >= scanRows && p.RowLocks > scanRatio*p.Changed
	return many && p.Wants.nextKey() && slices.Contains([]string{"UPDATE", "DELETE"}, p.running().Verb)
}
