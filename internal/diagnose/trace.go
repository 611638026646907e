package diagnose

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/internal/track"
	"locktop/model"
)

// Traced is a failure with who was in its way.
type Traced struct {
	model.Failure
	// Holder is the root, or a deadlock's other side. It is nil where that is not known.
	Holder *model.Session
	Hold   model.Hold
	Cause  Finding
	// Others may have been in the way instead.
	Others []string
	// Certainty is that of the holder. Clock says how the time was read, where that is in doubt.
	Certainty model.Certainty
	Clock     model.Reason
	// Wait is the failed statement's own, as Reading has it.
	Wait     *model.Wait
	Deadlock *model.Deadlock
	Reading  *model.Snapshot
	// Server is its name in a fleet.
	Server string
}

// Doubt leaves the holder a guess at best. The first reason stays.
func (t *Traced) Doubt(why model.Reason) {
	t.Certainty = model.Certainty{Level: min(t.Certainty.Level, model.Guessed), Reason: cmp.Or(t.Certainty.Reason, why)}
}

// Skew is how far a log's time may be from the server's: it drops the fraction, is written later, and has its own clock.
const Skew = 2500 * time.Millisecond

type failure struct{ model.Failure }

// Trace looks for the failure in the readings around its time, oldest first.
func Trace(failed model.Failure, readings []*model.Snapshot, limits model.Limits) Traced {
	f := failure{failed}
	var found []Traced
	var unseen model.Reason
	switch f.Code {
	case model.Deadlocked:
		if found = f.inDeadlocks(readings); found == nil || f.Statement == "" {
			found = append(found, f.besideDDL(readings)...)
		}
		unseen = reason.NoSuchDeadlock
	case model.Timeout, model.Changed, model.Cancelled, model.Conflict:
		found = f.inWaits(readings, limits)
		unseen = reason.NoSuchWait
	}
	// MariaDB gives 1205 for NOWAIT too.
	if f.Code == model.Refusal || found == nil && f.Parsed().NoWait {
		found = f.inTransactions(readings)
		unseen = reason.NoOpenTransaction
	}
	if found == nil {
		return Traced{Failure: f.Failure, Certainty: model.Certainty{Reason: unseen}}
	}
	best := found[0]
	for _, other := range found {
		if id := other.Holder.ID; id != best.Holder.ID && !slices.Contains(best.Others, id) {
			best.Others = append(best.Others, id)
		}
	}
	if best.Others != nil {
		best.Doubt(reason.SeveralInTheWay)
	}
	if best.Holder.ID == model.Unknown {
		best.Holder, best.Certainty = nil, model.Certainty{Reason: reason.WaitSeenNoHolder}
	}
	return best
}

// likeness is 2 for the same statement, 1 for one that may be, and 0 for another.
// A log may spell its values as the server never saw them, so only its verb, its table and its numbers can rule one out.
func (f failure) likeness(statement model.SQL, cut bool, schema string) int {
	logged, seen := f.Parsed(), sqltext.Parse(statement, cut)
	switch {
	case f.Statement == "" || statement == "":
		return 1
	case logged.Verb != seen.Verb, len(logged.Tables) > 0 && len(seen.Tables) > 0 && wantsOtherRows(logged.Tables[0], seen.Tables[0], schema):
		return 0
	case logged.Shape == seen.Shape:
		return 2
	}
	return 1
}

// wantsOtherRows reports whether two statements name different tables, or fix a column to different numbers.
func wantsOtherRows(logged, seen sqltext.Table, schema string) bool {
	schema = cmp.Or(seen.Schema, schema)
	if !strings.EqualFold(logged.Name.Name, seen.Name.Name) || logged.Schema != "" && schema != "" && !strings.EqualFold(logged.Schema, schema) {
		return true
	}
	numbers := func(values []sqltext.Value) bool {
		return len(values) > 0 && !slices.ContainsFunc(values, func(v sqltext.Value) bool { return v.Type != sqltext.Number })
	}
	for _, a := range logged.Fixed {
		for _, b := range seen.Fixed {
			inBoth := func(v sqltext.Value) bool { return slices.Contains(b.Values, v) }
			if a.Name != "" && strings.EqualFold(a.Name, b.Name) && numbers(a.Values) && numbers(b.Values) && !slices.ContainsFunc(a.Values, inBoth) {
				return true
			}
		}
	}
	return false
}

// likeliest keeps those of the highest rank above 0.
type likeliest struct {
	rank  int
	found []Traced
}

func (l *likeliest) add(rank int, t Traced) {
	if rank > l.rank {
		l.rank, l.found = rank, nil
	}
	if rank == l.rank && rank > 0 {
		l.found = append(l.found, t)
	}
}

func (f failure) inDeadlocks(readings []*model.Snapshot) []Traced {
	var best likeliest
	for _, s := range readings {
		for i := range s.Deadlocks {
			d := &s.Deadlocks[i]
			victim := d.Party(d.Victim)
			if victim == nil || d.Party(victim.Blocker) == nil || d.At.Sub(f.At).Abs() > Skew {
				continue
			}
			other := d.Party(victim.Blocker)
			t := Traced{Failure: f.Failure, Holder: &model.Session{
				ID: other.Name(), User: other.User, Host: other.Host,
			}, Deadlock: d, Reading: s, Certainty: d.Certainty}
			t.Hold, t.Cause.ForGood = holdOf(d, other), PatternOf(d).Fix
			best.add(f.likeness(victim.Statement, true, ""), t)
		}
	}
	slices.SortStableFunc(best.found, func(a, b Traced) int {
		return cmp.Compare(a.Deadlock.At.Sub(f.At).Abs(), b.Deadlock.At.Sub(f.At).Abs())
	})
	return best.found
}

// holdOf is the step by which a party took its lock. The report itself has only the statement in which it waited.
func holdOf(d *model.Deadlock, p *model.Party) model.Hold {
	for _, step := range d.Steps {
		if step.Connection == p.Connection && len(step.Took) > 0 {
			return model.Hold{Statement: step.Statement, Cut: step.Cut, Certainty: model.Guess(model.Reason{})}
		}
	}
	return model.Hold{}
}

// inWaits prefers a wait that ended at that time, while the server counted a timeout or the holder stayed.
func (f failure) inWaits(readings []*model.Snapshot, limits model.Limits) []Traced {
	var best likeliest
	for i, s := range readings {
		after := readings[min(i+1, len(readings)-1)]
		if len(s.Waits) == 0 || s.TakenAt.Sub(f.At) > Skew || after != s && f.At.Sub(after.TakenAt) > Skew {
			continue
		}
		g, next := Analyze(s, limits), link(after)
		counted := model.Grow([]model.Mark{s.Mark(), after.Mark()}).Timeouts.Amount > 0
		for j := range s.Waits {
			w := &s.Waits[j]
			waiter, still := g.Session(w.Waiter), next.Wait(w.Waiter)
			likeness := f.likeness(waiter.Statement, waiter.Cut, waiter.DB)
			if likeness == 0 || w.Lock.Kind == model.KindNamed { // GET_LOCK returns 0, and raises no error
				continue
			}
			ended := still == nil || !track.Between(s.TakenAt, s.Cost, after).Wait(w, still)
			for _, t := range f.behind(g, w) {
				holderStayed := after.Session(t.Holder.ID) != nil
				rank := likeness
				switch {
				case f.Code != model.Timeout: // no counter shows those
					if t.Doubt(reason.WaitedThen); ended {
						rank += 2
					}
				case ended && counted && w.Lock.Kind == model.KindRow, ended && holderStayed && w.Lock.Kind != model.KindRow:
					rank += 2
				case ended && w.Lock.Kind == model.KindRow && s.Counters.Timeouts != nil: // it got its lock
					rank = 0
				default:
					t.Doubt(reason.NoTimeoutSeen)
				}
				best.add(rank, t)
			}
		}
	}
	return best.found
}

// behind has one for each root that a wait leads to, likeliest first.
func (f failure) behind(g *Graph, w *model.Wait) (found []Traced) {
	above := g.Above(w.Waiter)
	for _, root := range g.Roots {
		if !above[root.ID] {
			continue
		}
		waits := g.Waiters(root.ID)
		onTheWay := waits[max(slices.IndexFunc(waits, func(other *model.Wait) bool { return other == w || above[other.Waiter] }), 0)]
		t := Traced{
			Failure: f.Failure, Holder: g.Session(root.ID), Hold: g.HoldOf(root.ID, onTheWay), Cause: root.Cause, Wait: w, Reading: g.Snapshot,
		}
		t.Certainty = onTheWay.Certainty.And(w.Certainty).And(root.Certainty)
		found = append(found, t)
	}
	return found
}

// inTransactions guesses among the open ones, by the table and then the row that they were seen to lock.
func (f failure) inTransactions(readings []*model.Snapshot) []Traced {
	if len(readings) == 0 {
		return nil
	}
	s := slices.MinFunc(readings, func(a, b *model.Snapshot) int {
		return cmp.Compare(a.TakenAt.Sub(f.At).Abs(), b.TakenAt.Sub(f.At).Abs())
	})
	var graphs []*Graph
	for _, reading := range readings {
		graphs = append(graphs, link(reading))
	}
	var best likeliest
	for i := range s.Sessions {
		session := &s.Sessions[i]
		if session.Trx.RowsLocked()+session.Trx.RowsChanged() == 0 {
			continue
		}
		t := Traced{Failure: f.Failure, Holder: session, Reading: s, Certainty: model.Guess(reason.OpenWithLocks)}
		rank := 1
		for _, wanted := range f.Parsed().Tables[:min(len(f.Parsed().Tables), 1)] {
			object := cmp.Or(wanted.Schema, session.DB) + "." + wanted.Name.Name
			if t.Hold = holdOn(object, session, graphs); t.Hold.Statement == "" {
				continue
			}
			rank = 2
			if slices.ContainsFunc(t.Hold.Parsed().Tables, func(held sqltext.Table) bool { return reflect.DeepEqual(held.Fixed, wanted.Fixed) }) {
				rank = 3
			}
		}
		best.add(rank, t)
	}
	slices.SortStableFunc(best.found, func(a, b Traced) int { return cmp.Compare(b.Holder.Trx.Age.About(), a.Holder.Trx.Age.About()) })
	return best.found
}

// holdOn looks in each reading of the session's transaction, since only some have its statements.
func holdOn(table string, s *model.Session, graphs []*Graph) model.Hold {
	for _, g := range graphs {
		if !track.Transaction(s.Trx, g.Session(s.ID).Trx).Holds() {
			continue
		}
		if hold := g.HoldOf(s.ID, &model.Wait{Lock: model.Lock{Kind: model.KindRow, Object: table}}); hold.Statement != "" {
			return hold
		}
	}
	return model.Hold{}
}
