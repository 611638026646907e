// Package locking picks the statement by which a transaction took a lock: the
// first after which it held what the waiter waits for. What is not understood excludes
// nobody, and makes nothing certain.
package locking

import (
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Step is one statement of a transaction. Its text is empty where the server has not kept that.
type Step struct {
	*sqltext.Statement
	Schema string
	// Succeeded is set once it has ended without an error. Only then do the counts mean anything.
	Succeeded      bool
	Rows, Examined int64
	// RanProgram is set when it set off a trigger or a function, some of whose steps have no text.
	RanProgram bool
	// MadeLock is set where the server says that the lock was made while this statement ran.
	MadeLock bool
	// Awaited is set when it was seen to wait for this very lock, and did not fail. Unsettled means that it may have.
	Awaited, Unsettled bool
	// GaveUp is set when it was seen to wait for this very lock, and failed.
	GaveUp bool
	// AfterGap is set when statements between the one before and this one may be missing.
	AfterGap bool
}

// Transaction is what a holder is known to have run, oldest first.
type Transaction struct {
	Steps []Step
	// Gap says why there may have been statements before those. It is empty if there were none.
	Gap Doubt
	// MadeInGap is set where the server says that a missing one made the lock, and WroteInGap unless those changed no row.
	MadeInGap, WroteInGap bool
	// Isolation is empty where it is not known.
	Isolation string
}

// Lock is what somebody waits for.
type Lock struct {
	// Object is a table, or a named lock's name. It is empty for a lock on the whole server.
	Object     string
	Row, Named bool
	// Index, Key and Wanted describe a row's lock, as far as they are known.
	Index, Key string
	Wanted     lockmode.InnoDB
}

// Server is what can be asked about the tables. At its zero value, there is only the statements' text.
type Server struct {
	footprint.Session
	// MayBeView is true of a name of which it is not known whether it is a table.
	MayBeView func(table string) bool
}

// Doubt says why a choice is a guess, or why there is none. The values are those of the JSON.
type Doubt string

// The doubts.
const (
	NoHistory Doubt = "no-history"
	// Pasted stands in its place where there is only a paste.
	Pasted    Doubt = "paste"
	Forgotten Doubt = "forgotten"
	// Costly means that the history was not read, for the server's sake.
	Costly Doubt = "costly"
	// Ended means that the transaction ended while it was being read.
	Ended    Doubt = "ended"
	Prepared Doubt = "prepared"
	Cut      Doubt = "cut"
	// NotUnderstood is a statement such as a CALL, whose text does not say what it locks.
	NotUnderstood Doubt = "not-understood"
	Several       Doubt = "several"
	// Unconfirmed fits the lock, though the server does not say so. Unexplained means that nothing fits.
	Unconfirmed Doubt = "unconfirmed"
	Unexplained Doubt = "unexplained"
	// ByWaiters is the statement in which all the row's clients wait, where the holder's own is not known.
	ByWaiters Doubt = "waiters"
)

// Choice is certain when it has no doubt.
type Choice struct {
	// At is the position of the step, or -1.
	At    int
	Doubt Doubt
}

// Pick chooses the step that took the lock.
func Pick(trx Transaction, lock Lock, server Server) Choice {
	var choice Choice
	if lock.Row {
		choice = rowLock{lock, sqltext.ParseKey(lock.Key), trx.Isolation, server}.pick(trx)
	} else {
		choice = pickAboveRows(trx, lock)
	}
	if choice.At >= 0 && trx.Steps[choice.At].Text == "" {
		return Choice{-1, Prepared}
	}
	return choice
}

func pickAboveRows(trx Transaction, lock Lock) Choice {
	if at := trx.maker(); at >= 0 {
		return Choice{At: at}
	}
	if trx.MadeInGap {
		return Choice{-1, trx.whyNone()}
	}
	at := slices.IndexFunc(trx.Steps, func(step Step) bool { return !lock.Named && step.Names(step.Schema, lock.Object) })
	for i, step := range trx.Steps {
		// These can be released without the transaction, so the latest counts.
		takesName := lock.Named && strings.EqualFold(step.LockName, lock.Object)
		takesServer := !lock.Named && lock.Object == "" && (step.Kind.KeepsLocks() || !step.Succeeded && i == len(trx.Steps)-1)
		if takesName || takesServer {
			at = i
		}
	}
	if at < 0 {
		return Choice{-1, trx.whyNone()}
	}
	return Choice{at, Unconfirmed}
}

func (trx Transaction) maker() int {
	return slices.IndexFunc(trx.Steps, func(step Step) bool { return step.MadeLock })
}

// undone marks the steps that a ROLLBACK TO SAVEPOINT has taken back. Some of their locks go with them, and some stay.
func (trx Transaction) undone() []bool {
	undone := make([]bool, len(trx.Steps))
	for i, step := range trx.Steps {
		if step.Verb != "ROLLBACK" || step.Savepoint == "" {
			continue
		}
		for back := i - 1; back >= 0 && (trx.Steps[back].Verb != "SAVEPOINT" || trx.Steps[back].Savepoint != step.Savepoint); back-- {
			undone[back] = true
		}
	}
	return undone
}

func (trx Transaction) whyNone() Doubt {
	if trx.Gap != "" {
		return trx.Gap
	}
	if slices.ContainsFunc(trx.Steps, func(step Step) bool { return step.AfterGap }) {
		return Forgotten
	}
	for _, step := range trx.Steps {
		if !step.Understood {
			return step.doubt()
		}
	}
	return Unexplained
}

// doubt is what keeps a step from being ruled in or out.
func (step Step) doubt() Doubt {
	switch {
	case step.Text == "":
		return Prepared
	case step.Cut:
		return Cut
	case !step.Understood:
		return NotUnderstood
	}
	return Several
}

// Certainty has the doubt as its reason's code.
func (c Choice) Certainty() model.Certainty {
	doubt := model.Reason{Code: model.Code(c.Doubt)}
	switch {
	case c.At < 0:
		return model.Certainty{Reason: doubt}
	case c.Doubt != "":
		return model.Guess(doubt)
	}
	return model.Sure
}
