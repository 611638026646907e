package diagnose

import (
	"slices"

	"locktop/internal/sqltext"
	"locktop/model"
)

// heldLock is one root's lock.
type heldLock struct {
	root string
	lock model.Lock
}

// SampleOf charges each of the reading's waiters to the statement by which its root took the lock.
func SampleOf(s *model.Snapshot, seconds float64) model.Sample {
	sample := model.Sample{Seconds: seconds, Partial: s.Coverage != model.Whole, Worst: s.WorstHold()}
	if len(s.Waits) == 0 {
		return sample
	}
	c := charging{graph: link(s), tops: map[*model.Wait][]top{}}
	type chargeKey struct {
		root   string
		lock   model.Lock
		waiter model.SQL
		row    bool
	}
	position := map[chargeKey]int{}
	c.roots = map[heldLock]model.Charge{}
	for i := range s.Waits {
		w := &s.Waits[i]
		if w.Lock.Kind == model.KindCommitOrder {
			continue
		}
		for _, top := range c.topsOf(w) {
			lock := model.Lock{Kind: top.wait.Lock.Kind, Object: top.wait.Lock.Object, Key: top.wait.Lock.Key}
			key := chargeKey{top.root, lock, model.SQL(c.graph.Session(w.Waiter).Running().Shape), w.Lock.Kind == model.KindRow}
			at, known := position[key]
			if !known {
				at, position[key] = len(sample.Charges), len(sample.Charges)
				charge, known := c.roots[heldLock{top.root, lock}]
				if !known {
					charge = c.chargeTo(top)
					c.roots[heldLock{top.root, lock}] = charge
				}
				charge.Waiter, charge.Row, charge.Hold.Lock = key.waiter, key.row, lock
				sample.Charges = append(sample.Charges, charge)
			}
			sample.Charges[at].Waiters += top.share
		}
	}
	return sample
}

// top is the wait at the top of a chain, its root, and the part of a waiter's time that falls to it.
type top struct {
	wait  *model.Wait
	root  string
	share float64
}

type charging struct {
	graph *Graph
	tops  map[*model.Wait][]top
	roots map[heldLock]model.Charge
}

// mostTops bounds the roots that one waiter's time is shared among.
const mostTops = 64

func (c charging) topsOf(w *model.Wait) []top {
	if tops, known := c.tops[w]; known {
		return tops
	}
	// Candidates are not holders, and a cycle has no root.
	uncharged := []top{{wait: w, share: 1}}
	// The true holder of a young row wait may have gone between two reads, and left only a bystander to guess at.
	doubtful := len(w.Blockers) > 1 || w.Lock.Kind == model.KindRow && w.Age.About() < 1
	if c.tops[w] = uncharged; len(w.Blockers) == 0 || w.Inferred() && !w.Queued && doubtful {
		return uncharged
	}
	var tops []top
	for _, id := range w.Blockers {
		above := []top{{w, id, 1}}
		if next := c.graph.Wait(id); next != nil {
			above = c.topsOf(next)
		}
		for _, t := range above {
			t.share /= float64(len(w.Blockers))
			if at := slices.IndexFunc(tops, func(other top) bool { return other.root == t.root && other.wait.Lock == t.wait.Lock }); at >= 0 {
				tops[at].share += t.share
			} else {
				tops = append(tops, t)
			}
		}
	}
	if len(tops) <= mostTops {
		c.tops[w] = tops
	}
	return c.tops[w]
}

func (c charging) chargeTo(t top) model.Charge {
	if t.root == "" {
		return model.Charge{}
	}
	s, hold := c.graph.Session(t.root), c.graph.HoldOf(t.root, t.wait)
	charge := model.Charge{Root: s.ID, User: s.User, Program: s.Program, Hold: hold, Ended: c.graph.Snapshot.QueueOf(t.wait).Ended}
	if s.Applier != "" {
		charge.User = s.Account()
	}
	// The blame has words only for a doubt about the statement.
	if t.wait.Inferred() {
		charge.Hold.Certainty.Level = model.Guessed
	}
	charge.Hold.Statement, charge.Hold.Pause.After = taggedShape(hold.Statement, hold.Cut), taggedShape(hold.Pause.After, hold.Pause.Cut)
	if hold.Via != nil {
		charge.Hold.Via = &model.Via{Routines: hold.Via.Routines, Statement: taggedShape(hold.Via.Statement, false)}
	}
	charge.Transcript = new(s.Transcript(hold))
	charge.Exhibit, charge.Scan = c.graph.exhibit(t.root, t.wait, charge.Hold), scanOf(s) != nil
	for i, st := range charge.Transcript.Statements {
		charge.Transaction = append(charge.Transaction, model.SQL(st.Parsed().Shape))
		charge.Transcript.Statements[i].SQL = model.SQL(st.Parsed().TaggedShape())
	}
	return charge
}

func taggedShape(statement model.SQL, cut bool) model.SQL {
	return model.SQL(sqltext.Parse(statement, cut).TaggedShape())
}

func (g *Graph) exhibit(id string, w *model.Wait, hold model.Hold) *model.Exhibit {
	brief := func(s *model.Session) model.Session {
		return model.Session{
			ID: s.ID, Role: s.Role, User: s.User, Host: s.Host, DB: s.DB, Program: s.Program, Tool: s.Tool, PID: s.PID, Idle: s.Idle, GoesOn: s.GoesOn, Time: s.Time,
			Autocommit: s.Autocommit, Applier: s.Applier, Awaits: s.Awaits, Trx: s.Trx, Access: s.Access, Statement: model.SQL(s.Running().Shape), Cut: s.Running().Cut,
		}
	}
	server := g.Snapshot.Server
	e := &model.Exhibit{
		Holder: brief(g.Session(id)), Waiter: brief(g.Session(w.Waiter)), Wait: *w, Others: len(g.Waiters(id)) > 1,
		Server: model.Server{Flavor: server.Flavor, NoWait: server.NoWait, SkipLocked: server.SkipLocked},
	}
	e.Wait.Blockers, e.Wait.Behind, e.Wait.Next, e.Wait.Queue = []string{id}, nil, nil, 0
	e.Holder.Holds = []model.Hold{
		{Lock: w.Lock, Statement: hold.Statement, Cut: hold.Cut, Certainty: hold.Certainty, Via: hold.Via, ForeignKey: hold.ForeignKey},
	}
	return e
}
