package model

import (
	"slices"
)

// Sample is who waited for whom at one instant.
type Sample struct {
	// Seconds is the time that it stands for: that since the sample before.
	Seconds float64  `json:"seconds"`
	Charges []Charge `json:"charges,omitempty"`
	// Began counts the waits above InnoDB that the sample before did not have. No counter shows those.
	Began int `json:"began,omitempty"`
	// Partial is set when there may have been more waiters.
	Partial bool `json:"partial,omitempty"`
}

// Charge is waiters of one statement, and the root that they wait on.
type Charge struct {
	// Waiters is shared out where one waits on several roots.
	Waiters float64 `json:"waiters"`
	Waiter  SQL     `json:"waiter,omitempty"`
	// Row is set when they wait inside InnoDB.
	Row bool `json:"row,omitempty"`
	// Root is empty when they cannot be charged to anyone.
	Root    string `json:"root,omitempty"`
	User    string `json:"user,omitempty"`
	Program string `json:"program,omitempty"`
	// Hold has the root's lock, with its key, and the shape of its statement.
	Hold Hold `json:"hold"`
	// Scan is set when that statement locked far more rows than it used.
	Scan bool `json:"scan,omitempty"`
	// Transaction is what the root's had run so far.
	Transaction []SQL `json:"transaction,omitempty"`
}

// GaveUp is a statement that timed out, or met a lock with NOWAIT.
type GaveUp struct {
	Statement SQL    `json:"statement"`
	User      string `json:"user,omitempty"`
	NoWait    bool   `json:"nowait,omitempty"`
	// Behind is the connection that it was seen to wait for, which had locked with LockedBy.
	Behind   string `json:"behind,omitempty"`
	LockedBy SQL    `json:"locked_by,omitempty"`
}

// Sample charges each of the reading's waiters to the statement by which its root took the lock.
func (s *Snapshot) Sample(seconds float64) Sample {
	sample := Sample{Seconds: seconds, Partial: s.Incomplete || s.Blind() != nil}
	if len(s.Waits) == 0 {
		return sample
	}
	c := charging{graph: link(s), tops: map[*Wait][]top{}}
	type chargeKey struct {
		root   string
		lock   Lock
		waiter SQL
		row    bool
	}
	position := map[chargeKey]int{}
	for i := range s.Waits {
		w := &s.Waits[i]
		if w.Lock.Kind == KindCommitOrder {
			continue
		}
		for _, top := range c.topsOf(w) {
			lock := Lock{Kind: top.wait.Lock.Kind, Object: top.wait.Lock.Object, Key: top.wait.Lock.Key}
			key := chargeKey{top.root, lock, SQL(c.graph.Session(w.Waiter).running().Shape), w.Lock.Kind == KindRow}
			at, known := position[key]
			if !known {
				at, position[key] = len(sample.Charges), len(sample.Charges)
				charge := c.chargeTo(top)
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
	wait  *Wait
	root  string
	share float64
}

type charging struct {
	graph *Graph
	tops  map[*Wait][]top
}

// mostTops bounds the roots that one waiter's time is shared among.
const mostTops = 64

func (c charging) topsOf(w *Wait) []top {
	if tops, known := c.tops[w]; known {
		return tops
	}
	// Candidates are not holders, and a cycle has no root.
	uncharged := []top{{wait: w, share: 1}}
	// The true holder of a young row wait may have gone between two reads, and left only a bystander to guess at.
	doubtful := len(w.Blockers) > 1 || w.Lock.Kind == KindRow && w.Seconds < 1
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

func (c charging) chargeTo(t top) Charge {
	if t.root == "" {
		return Charge{}
	}
	s, hold := c.graph.Session(t.root), c.graph.HoldOf(t.root, t.wait)
	charge := Charge{Root: s.ID, User: s.User, Program: s.Program, Hold: hold}
	if s.Applier != "" {
		charge.User = s.Account()
	}
	charge.Hold.Statement, charge.Hold.Inferred = SQL(hold.parsed().Shape), hold.Inferred || t.wait.Inferred()
	statements := slices.Clone(s.Earlier)
	if n := len(statements); n == 0 || statements[n-1].SQL != s.Statement { // it can end between the two reads
		statements = append(statements, Statement{SQL: s.Statement, Cut: s.Cut})
	}
	for _, st := range statements {
		if charge.Scan = charge.Scan || st.SQL == string(hold.Statement) && st.LockingScan(); st.SQL != "" {
			charge.Transaction = append(charge.Transaction, SQL(st.parsed().Shape))
		}
	}
	return charge
}
