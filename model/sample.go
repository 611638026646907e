package model

import (
	"slices"

	"locktop/internal/sqltext"
)

// Sample is who waited for whom at one instant.
type Sample struct {
	// Seconds is the time that it stands for: that since the sample before.
	Seconds float64  `json:"seconds"`
	Charges []Charge `json:"charges,omitempty"`
	// Began counts the waits above InnoDB that the sample before did not have. No counter shows those.
	Began int `json:"began,omitempty"`
	// RowWaits is InnoDB's count of waits since the reading before. Only a reading's last sample has it, where it was read.
	RowWaits *int64 `json:"row_waits,omitempty"`
	// Partial is set when there may have been more waiters.
	Partial bool `json:"partial,omitempty"`
}

// waiters counts those inside InnoDB, and those above it.
func (s *Sample) waiters() (row, other float64) {
	for _, c := range s.Charges {
		if c.Row {
			row += c.Waiters
		} else {
			other += c.Waiters
		}
	}
	return row, other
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
	// Hold has the root's lock, with its key. Its statements are shapes, each after the tags that do not differ from request to request.
	Hold Hold `json:"hold"`
	// Scan is set when that statement locked far more rows than it used.
	Scan bool `json:"scan,omitempty"`
	// Transaction is what the root's had run so far. Transcript has the same against time, and is what newer recordings keep.
	Transaction []SQL       `json:"transaction,omitempty"`
	Transcript  *Transcript `json:"transcript,omitempty"`
	// Exhibit is kept wherever Transcript is.
	Exhibit *Exhibit `json:"exhibit,omitempty"`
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
	c.roots = map[heldLock]Charge{}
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
	wait  *Wait
	root  string
	share float64
}

type charging struct {
	graph *Graph
	tops  map[*Wait][]top
	roots map[heldLock]Charge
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
	charge.Hold.Inferred = hold.Inferred || t.wait.Inferred()
	charge.Hold.Statement, charge.Hold.Pause.After = taggedShape(hold.Statement, hold.Cut), taggedShape(hold.Pause.After, hold.Pause.Cut)
	if hold.Via != nil {
		charge.Hold.Via = &Via{hold.Via.Routines, taggedShape(hold.Via.Statement, false)}
	}
	charge.Transcript = new(s.Transcript(hold))
	charge.Exhibit, charge.Scan = c.graph.exhibit(t.root, t.wait, charge.Hold), scanOf(s) != nil
	for i, st := range charge.Transcript.Statements {
		charge.Transaction = append(charge.Transaction, SQL(st.parsed().Shape))
		charge.Transcript.Statements[i].SQL = st.parsed().TaggedShape()
	}
	return charge
}

func taggedShape(statement SQL, cut bool) SQL {
	return SQL(sqltext.Parse(string(statement), cut).TaggedShape())
}
