package diagnose

import (
	"slices"

	"locktop/internal/locking"
	"locktop/model"
)

// HoldOf is how a blocker took the lock of a wait. Where the reading does not
// say, it is inferred from the blocker's statements, or else from those of the waiters.
func (g *Graph) HoldOf(id string, w *model.Wait) model.Hold {
	hold := ownHold(g.Session(id), w)
	if common := g.Snapshot.QueueOf(w).WaitedIn; hold.Statement == "" && common != "" && len(w.Blockers) == 1 {
		hold.Statement, hold.Cut = common, g.Session(w.Waiter).Running().Cut
		hold.Certainty = model.Guess(model.Reason{Code: model.Code(locking.ByWaiters)})
	}
	return hold
}

func ownHold(s *model.Session, w *model.Wait) model.Hold {
	if w.Queued {
		return model.Hold{Statement: model.SQL(s.Running().Text), Cut: s.Running().Cut, Certainty: model.Sure}
	}
	if at := slices.IndexFunc(s.Holds, func(h model.Hold) bool { return h.Covers(w.Lock) }); at >= 0 {
		return s.Holds[at]
	}
	trx := locking.Transaction{Gap: locking.Unconfirmed}
	for _, st := range s.Transcript(model.Hold{}).Statements {
		trx.Steps = append(trx.Steps, locking.Step{Statement: st.Parsed(), Schema: s.DB})
	}
	l := w.Lock
	wanted := locking.Lock{
		Object: l.Object, Row: l.Kind == model.KindRow, Named: l.Kind == model.KindNamed, Index: l.Index, Key: l.Key, Wanted: l.InnoDB(),
	}
	choice := locking.Pick(trx, wanted, locking.Server{})
	if choice.At < 0 {
		return model.Hold{}
	}
	step := trx.Steps[choice.At]
	return model.Hold{Statement: model.SQL(step.Text), Cut: step.Cut, Step: choice.At + 1, Certainty: model.Guess(choice.Certainty().Reason)}
}

// Locking is the hold that the most of a session's waiters wait for. It is zero if it has none.
func (g *Graph) Locking(id string) model.Hold {
	var commonest *model.Wait
	counts := map[model.Lock]int{}
	for _, w := range g.Waiters(id) {
		if counts[w.Lock]++; commonest == nil || counts[w.Lock] > counts[commonest.Lock] {
			commonest = w
		}
	}
	if commonest == nil {
		return model.Hold{}
	}
	return g.HoldOf(id, commonest)
}

// Held is how long a blocker has had the lock that most of its waiters want.
func (g *Graph) Held(id string) model.Interval {
	s, held := g.Session(id), model.Interval{}
	if !g.Certainty(id).IsSure() && g.CandidatesOf(id) != nil { // what a candidate has done may have nothing to do with the lock
		return held
	}
	if held = g.Locking(id).Held; held.Bounded() && !held.Wide() {
		return held
	}
	least := max(held.Least(), s.IdleFor().About())
	if waits := g.Waiters(id); len(waits) > 0 {
		least = max(least, g.Snapshot.QueueOf(waits[0]).Held)
	}
	return model.AtLeast(least)
}
