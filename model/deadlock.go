package model

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/sqltext"
	"locktop/internal/words"
)

// Deadlock is one reported cycle.
type Deadlock struct {
	// ID is equal for two readings of the same deadlock.
	ID string `json:"id"`
	// Stamp is the time as the report prints it, in the server's zone.
	Stamp string `json:"stamp,omitempty"`
	// At is the same moment on the reader's clock. It is zero for a saved report.
	At      time.Time `json:"at,omitzero"`
	Node    string    `json:"node,omitempty"`
	Parties []Party   `json:"parties"`
	// Victim is the Name of the party that was rolled back, where known.
	Victim string `json:"victim,omitempty"`
	// VictimInferred is set where the server does not name the victim.
	VictimInferred bool   `json:"victim_inferred,omitempty"`
	TooDeep        bool   `json:"too_deep,omitempty"`
	Raw            string `json:"raw,omitempty" mask:"report"`
	// Problems name the parts of the report that are missing or not understood.
	Problems []string `json:"problems,omitempty"`
}

// Party is one transaction of a deadlock.
type Party struct {
	Connection string `json:"connection,omitempty"`
	Trx        string `json:"trx,omitempty"`
	// QueryID is the server's number for Statement.
	QueryID   string   `json:"query_id,omitempty"`
	User      string   `json:"user,omitempty"`
	Host      string   `json:"host,omitempty"`
	Statement string   `json:"statement,omitempty" mask:"sql"`
	Earlier   []string `json:"earlier,omitempty" mask:"sql"`
	Holds     []Held   `json:"holds,omitempty"`
	Wants     *Lock    `json:"wants,omitempty"`
	// Blocker is the Name of the party that it waited for, where known.
	Blocker string `json:"blocker,omitempty"`
}

// Held is a lock that stood in another party's way.
type Held struct {
	Lock
	// Implied means that the report omits it: the other party's wait shows it.
	Implied bool `json:"implied,omitempty"`
	// Queued means that it was itself still a request, ahead in the queue.
	Queued bool `json:"queued,omitempty"`
	// Others counts further records that the same lock covers.
	Others int `json:"others,omitempty"`
}

// Name is the connection id, or "trx:<id>" without one.
func (p *Party) Name() string {
	if p.Connection == "" {
		return "trx:" + p.Trx
	}
	return p.Connection
}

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
	case d.TooDeep:
		return Pattern{"too-deep", "joined a wait chain too long for InnoDB to search",
			"This may be no true cycle. Cut the number of transactions that queue for one lock, and retry."}
	case some(func(p Party) bool { return p.Wants.innoDB().AutoInc() }):
		return Pattern{"auto-inc", "crossed an AUTO-INC lock with row locks on " + on,
			"Set innodb_autoinc_lock_mode=2 (it needs row-based binary logging), or copy in smaller batches."}
	case some(collidesOnKey):
		return Pattern{"duplicate-key", "collided on a unique key of " + on,
			"Use INSERT ... ON DUPLICATE KEY UPDATE, which locks exclusively at once; insert keys in one order, and retry."}
	case some(func(p Party) bool { return p.Wants.insertIntention() }):
		return Pattern{"gap-insert", "locked a gap of " + on + " and then wrote into it",
			"Use READ COMMITTED, which takes almost no gap locks. Where a select or a delete comes before an insert, one upsert can replace both."}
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
	if !sqltext.IsInsert(p.Statement) {
		return false
	}
	if checksUniqueKey(p.Statement, "", *p.Wants) {
		return true
	}
	readFirst := slices.ContainsFunc(p.Earlier, func(sql string) bool { return !sqltext.IsWrite(sql) && sqltext.LocksRows(sql) })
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

// Shape is equal for deadlocks of the same statements on the same indexes.
func (d *Deadlock) Shape() string {
	var sides []string
	for _, p := range d.Parties {
		side := sqltext.Shape(p.Statement)
		if p.Wants != nil {
			side += " on " + p.Wants.Object + " " + p.Wants.Index
		}
		sides = addNew(sides, side)
	}
	slices.Sort(sides)
	return d.Pattern().Code + ": " + strings.Join(sides, " | ")
}

func addNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
