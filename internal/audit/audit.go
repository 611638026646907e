// Package audit finds in the log of a test run what can go wrong under contention: deadlocks, scans that lock,
// time spent outside the database with a lock, and very large transactions.
//
// It rebuilds each transaction, takes its locks from the footprint, and keeps a few of each kind. The
// deadlocks are then found among those, so its memory does not grow with the log.
package audit

import (
	"cmp"
	"io"
	"slices"
	"time"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/querylog"
	"locktop/internal/reason"
	"locktop/model"
)

// Options say what the log cannot.
type Options struct {
	Catalog *catalog.Catalog
	Dialect footprint.Dialect
	// Isolation is the server's default, and Schema that of a connection whose own the log does not show.
	Isolation, Schema string
	// MaxIdle is the time outside the database, with a lock, from which that is a risk.
	MaxIdle time.Duration
}

// Audit takes one or more logs.
type Audit struct {
	options  Options
	file     string
	sessions map[uint64]*session
	// openBytes is what their open transactions keep.
	openBytes int

	shapes    shapes
	locker    locker
	kinds     kinds
	checklist checklist

	transactions, notUnderstood int
	// unknown has the first statement that was not understood for each reason.
	unknown []Unknown
	// partial says why a log lacks statements.
	partial model.Reason
	// sawQuick is set once the log has a statement that only long_query_time=0 lets in.
	sawQuick, sampled bool
	// MySQL leaves each ALTER out of a slow log by default, so only one in the log shows that its tables are whole.
	sawAlter bool
}

// New has read nothing.
func New(options Options) *Audit {
	return &Audit{options: options, sessions: map[uint64]*session{}, shapes: newShapes(options), checklist: newChecklist(options.MaxIdle)}
}

// Read takes a log. One that has been rotated goes on in the next.
func (a *Audit) Read(name string, in io.Reader) (querylog.Format, error) {
	a.file = name
	format, err := querylog.Read(in, a.take)
	switch a.partial = (model.Reason{}); {
	case format == querylog.Slow && a.sampled:
		a.partial = reason.LogIsSampled
	case format == querylog.Slow && !a.sawQuick:
		a.partial = reason.OnlySlowStatements
	case format == querylog.Slow && !a.sawAlter && a.shapes.fromLog != "":
		a.partial = reason.MayLackKeys.With(model.Args{Table: a.shapes.fromLog})
	}
	return format, err
}

// Result is all that the logs show.
type Result struct {
	Transactions, Kinds int
	// Risks are sorted worst first.
	Risks []Risk
	// NotUnderstood counts the statements whose locks are not known. Unknown has an example of each reason.
	NotUnderstood int
	Unknown       []Unknown
	// Partial says why the logs cannot show that there is no risk.
	Partial model.Reason
}

// Unknown is a statement whose locks are not known.
type Unknown struct {
	Place
	Statement model.SQL
	Why       model.Reason
}

// Place is where a log has a statement.
type Place struct {
	File string
	Line int
}

// Complete reports whether a list of no risks would prove anything.
func (r Result) Complete() bool { return r.Partial.IsZero() && r.NotUnderstood == 0 }

// Finish ends the transactions that are still open, and looks for the risks.
func (a *Audit) Finish() (Result, error) {
	for _, id := range sortedKeys(a.sessions) {
		if err := a.close(a.sessions[id], unfinished); err != nil {
			return Result{}, err
		}
	}
	deadlocks, err := a.kinds.deadlocks()
	result := Result{
		Transactions: a.transactions, Kinds: len(a.kinds.all), Risks: slices.Concat(deadlocks, a.checklist.risks()),
		NotUnderstood: a.notUnderstood, Unknown: a.unknown, Partial: a.partial,
	}
	if a.transactions == 0 {
		result.Partial = cmp.Or(result.Partial, reason.NothingLocks)
	}
	slices.SortStableFunc(result.Risks, worstFirst)
	return result, err
}

func (a *Audit) admit(e *querylog.Entry, why model.Reason) {
	const mostExamples = 5
	a.notUnderstood++
	if len(a.unknown) < mostExamples && !slices.ContainsFunc(a.unknown, func(u Unknown) bool { return u.Why.Same(why) }) {
		a.unknown = append(a.unknown, Unknown{Place{a.file, e.Line}, model.SQL(e.SQL), why})
	}
}
