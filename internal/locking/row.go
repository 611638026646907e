package locking

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/internal/sqltext"
)

// odds is how well a statement fits a lock.
type odds int

const (
	never odds = iota
	unlikely
	possible
	likely
	// sure means that the transaction held the lock after it, though an earlier statement may have taken it.
	sure
)

type rowLock struct {
	Lock
	key       []sqltext.Column
	isolation string
	server    Server
}

type candidate struct {
	at   int
	odds odds
}

func (l rowLock) pick(trx Transaction) Choice {
	if at := slices.IndexFunc(trx.Steps, func(step Step) bool { return step.Awaited && !l.letGo(step) }); at >= 0 {
		return l.pickAwaited(trx, at)
	}
	if trx.MadeInGap {
		return Choice{-1, trx.whyNone()}
	}
	// The rows of one page that are locked in one mode share a lock, which the first such statement made. So
	// earlier ones are ruled out, except for writes, which lock without one. A write can also split the page, and so make a new one.
	maker := trx.maker()
	rulesOutEarlier := maker >= 0 && l.movesNoRows(trx.Steps[maker])
	undone := trx.undone()
	var candidates []candidate
	gap := trx.Gap
	for i, step := range trx.Steps {
		if step.AfterGap && i > maker && maker >= 0 {
			rulesOutEarlier = false // a later read of the same page may be missing
		}
		if step.AfterGap {
			gap = cmp.Or(gap, Forgotten)
		}
		odds := l.oddsOf(step, maker >= 0)
		switch {
		case step.GaveUp:
			odds = never
		case step.Awaited: // and found no row, though it may have locked one that was deleted
			odds = min(odds, unlikely)
		case undone[i] && step.Inserts():
			odds = min(odds, unlikely)
		case undone[i]:
			odds = min(odds, likely)
		case odds == sure && i < maker && l.oddsOf(trx.Steps[maker], true) > never:
			odds = likely // the server says that the lock is newer
		}
		if rulesOutEarlier && i < maker && odds < sure && step.Understood && step.Kind != sqltext.Write {
			continue
		}
		if odds > never {
			candidates = append(candidates, candidate{i, odds})
		}
		if odds == sure {
			break
		}
	}
	if rulesOutEarlier && !trx.WroteInGap {
		gap = ""
	}
	choice := choose(trx, candidates, gap)
	if maker < 0 && choice.At >= 0 && l.savesWhatWasNotSeenLoaded(trx.Steps[:choice.At+1]) {
		return preferTheLoad(trx, candidates, choice, gap)
	}
	return choice
}

// savesWhatWasNotSeenLoaded is true where the last step writes a row back, and no step is known to have read its table.
func (l rowLock) savesWhatWasNotSeenLoaded(steps []Step) bool {
	last := len(steps) - 1
	return steps[last].Overwrites && !slices.ContainsFunc(steps[:last], func(step Step) bool { return step.Names(step.Schema, l.Object) })
}

// preferTheLoad goes by how an ORM works: it reads a row before it saves it, and a contended one mostly with a lock.
func preferTheLoad(trx Transaction, candidates []candidate, save Choice, gap Doubt) Choice {
	for _, c := range slices.Backward(candidates) {
		if step := trx.Steps[c.at]; c.at < save.At && step.Cut && step.Verb == "SELECT" {
			return Choice{c.at, Cut}
		}
	}
	if gap == Forgotten || gap == Ended && trx.Steps[0].AfterGap {
		return Choice{-1, gap}
	}
	return save
}

// pickAwaited needs no earlier statement: a transaction does not wait for a lock that it has. It may have had a weaker one.
func (l rowLock) pickAwaited(trx Transaction, at int) Choice {
	heldWeaker := slices.ContainsFunc(trx.Steps[:at], func(step Step) bool { return l.oddsOf(step, true) >= likely })
	switch {
	case heldWeaker:
		return Choice{at, Several}
	case trx.Steps[at].Unsettled, l.mayLetGo(trx.Steps[at]):
		return Choice{at, Unconfirmed}
	}
	return Choice{At: at}
}

// mayLetGo is true of a statement that may have found that the row no longer matched. Below REPEATABLE READ it then unlocks it.
func (l rowLock) mayLetGo(step Step) bool {
	keepsAll := l.isolation == "REPEATABLE READ" || l.isolation == "SERIALIZABLE" || step.Inserts()
	usedAll := step.Succeeded && step.Rows > 0 && step.Rows >= step.Examined && len(step.Tables) <= 1
	return !keepsAll && !usedAll && !l.looksUpByKey(step)
}

// letGo is true of a waiter that found no row: its insert had been rolled back, or below REPEATABLE READ it no longer matched.
func (l rowLock) letGo(step Step) bool {
	foundNone := step.Succeeded && step.Rows == 0 && !step.Inserts() && !l.Wanted.InsertIntention()
	return foundNone && (strings.HasPrefix(l.isolation, "READ ") || l.looksUpByKey(step) && step.Examined == 0)
}

func (l rowLock) looksUpByKey(step Step) bool {
	if !step.Understood || step.Filtered || len(step.Tables) != 1 {
		return false
	}
	fixed := len(step.Tables[0].Fixed)
	return fixed > 0 && fixed <= max(len(l.key), 1)
}

func (l rowLock) movesNoRows(step Step) bool {
	return step.Verb == "SELECT" && len(step.Routines) == 0 || step.Verb == "DELETE"
}

func choose(trx Transaction, candidates []candidate, gap Doubt) Choice {
	best := likeliest(trx, candidates)
	if best.odds == never || best.odds == unlikely && gap != "" {
		return Choice{-1, trx.whyNone()}
	}
	step := trx.Steps[best.at]
	for _, rival := range candidates {
		if rival != best {
			return Choice{best.at, trx.Steps[rival.at].doubt()}
		}
	}
	switch {
	case gap != "":
		return Choice{best.at, gap}
	case step.MadeLock:
	case !step.Understood:
		return Choice{best.at, step.doubt()}
	case best.odds == unlikely:
		return Choice{best.at, Unconfirmed}
	}
	return Choice{At: best.at}
}

// likeliest is the first that fits well, or else the first that fits best.
func likeliest(trx Transaction, candidates []candidate) (best candidate) {
	for _, c := range candidates {
		if c.odds >= likely || c.odds == possible && trx.Steps[c.at].MadeLock {
			return c
		}
		if c.odds > best.odds {
			best = c
		}
	}
	return best
}

// oddsOf judges one statement by itself. With pointed, the server has said which statement made the lock.
func (l rowLock) oddsOf(step Step, pointed bool) odds {
	best := never
	switch {
	case step.Kind == sqltext.DDL:
		best = unlikely
	case !step.Understood && step.Inserts() && !step.Copies && len(step.Tables) == 1 && step.Tables[0].Fixed != nil:
		// Its rows are cut short, but it has named its only table.
		best = unlikely
	case !step.Understood, l.Object == "" && step.Kind.LocksRows(), step.MadeLock && step.Verb != "ROLLBACK" && !step.Names(step.Schema, l.Object):
		best = possible
	case len(step.Routines) > 0, step.RanProgram:
		best = unlikely
	}
	for at, table := range step.Tables {
		ceiling := sure
		if table.Use == sqltext.Reads {
			table.Use, ceiling = sqltext.Shares, l.oddsThatAReadLocks(step, pointed)
		}
		if ceiling > never && (table.Use > sqltext.Shares || !l.Wanted.Shared()) {
			best = max(best, min(l.oddsThrough(step, at, table), ceiling))
		}
	}
	if !step.Understood {
		return min(best, likely)
	}
	return best
}

func (l rowLock) oddsThatAReadLocks(step Step, pointed bool) odds {
	switch {
	case l.isolation == "SERIALIZABLE", step.MadeLock && step.Kind == sqltext.Read:
		return likely
	case step.Cut:
		return possible
	case step.Kind.LocksRows(), l.isolation == "" && !pointed: // a subquery may be merged into the locking query
		return unlikely
	}
	return never
}

// oddsThrough judges the table at one place in the statement, and all that its use leads to.
func (l rowLock) oddsThrough(step Step, at int, table sqltext.Table) odds {
	name, session := table.In(step.Schema), l.server.Session
	session.Schema, session.Isolation = step.Schema, "SERIALIZABLE" // the caller has judged whether a read locks
	linked := never
	for _, v := range footprint.Of(step.Statement, session).VisitsTo(l.Object) {
		switch way := v.Way(); {
		case v.From != at, way == footprint.Named, way == footprint.Parent && l.Wanted.Shared():
		case way == footprint.View, way == footprint.Parent:
			linked = max(linked, l.oddsByValues(table))
		default:
			linked = max(linked, possible)
		}
	}
	switch {
	case sqltext.SameTable(name, l.Object): // whose foreign key may point to itself
		return max(l.oddsOnTable(step, table), min(linked, unlikely))
	case linked > never:
		return linked
	case l.server.Catalog == nil && table.Use == sqltext.Writes, l.server.MayBeView != nil && l.server.MayBeView(name):
		return unlikely
	}
	return never
}

func (l rowLock) oddsOnTable(step Step, table sqltext.Table) odds {
	fit := l.compare(table)
	alone := len(step.Tables) == 1
	isPrimary := l.Index == "PRIMARY"
	foundEach := step.Succeeded && alone && fit.whole && step.Rows >= fit.rows && !step.Aggregates
	// With several values, the optimizer may prefer to read them all.
	readNoOther := fit.whole && !step.Steered && (fit.rows == 1 || step.Succeeded && alone && step.Examined <= step.Rows)
	plainInsert := step.Verb == "INSERT" && !step.Upsert
	if step.Inserts() && table.Use == sqltext.Writes {
		// A duplicate of another unique key leads to another row.
		readNoOther = fit.whole && plainInsert && isPrimary && !l.mayGenerateKey(table)
		foundEach = foundEach && plainInsert && (fit.rows == 1 || len(l.key) == 1)
	}
	if l.Wanted.InsertIntention() {
		return l.oddsOnGap(step, table, isPrimary && (readNoOther && foundEach || plainInsert && step.Succeeded && alone))
	}
	movesKey := slices.ContainsFunc(l.key, func(c sqltext.Column) bool { return sqltext.ContainsFold(step.Assigned, c.Name) })
	onlyByKey := len(table.Fixed) == len(l.key) && !step.Filtered || step.Inserts()
	usesThisIndex := (isPrimary || onlyByKey) && (fit.rows == 1 || table.Use > sqltext.Shares) && !step.Steered
	switch {
	case fit.differs && readNoOther && !movesKey:
		return never
	case fit.differs:
		return unlikely
	case fit.equal && foundEach && usesThisIndex:
		return sure
	case fit.equal && step.Succeeded && step.Rows == 0 && fit.whole && !step.Filtered && len(table.Fixed) == len(l.key):
		return unlikely // the row was not there yet
	}
	return l.oddsByValues(table)
}

// oddsOnGap is for a waiting insert. A lookup that finds no row locks the gap before the next.
func (l rowLock) oddsOnGap(step Step, table sqltext.Table, lockedOnlyRecords bool) odds {
	missed := step.Succeeded && step.Rows == 0 && len(table.Fixed) > 0
	switch {
	case lockedOnlyRecords:
		return never
	case step.Inserts() && table.Use == sqltext.Writes, missed && l.liesBeyondKey(table):
		return unlikely
	}
	return possible
}
