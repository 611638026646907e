package model

import (
	"fmt"
	"slices"

	"locktop/internal/words"
)

// Finding is a cause, told from the evidence, with its remedies.
type Finding struct {
	Code    string
	Summary string
	// Now ends this incident. ForGood keeps it from coming back.
	Now     string
	ForGood string
}

// suspect is a session in a root's tree, with the waits that name it.
type suspect struct {
	*Session
	graph  *Graph
	waits  []*Wait
	limits Limits
	// who opens a sentence. It is empty for the root, whom the headline names.
	who string
	// holds spares each rule from inferring them again.
	holds map[*Wait]Hold
}

// rules lists every finding, worst first. A rule returns nil when it does not apply.
var rules = []struct {
	code  string
	apply func(suspect) *Finding
}{
	{"rolling-back", rollingBack},
	{"semi-sync", awaiting(Acknowledgement)},
	{"flow-control", awaiting(FlowControl)},
	{"total-order", awaiting(TotalOrder)},
	{"group-consensus", awaiting(GroupConsensus)},
	{"busy-applier", busyApplier},
	{"prepared-xa", preparedXA},
	{"cut-over", cutOver},
	{"dump", dump},
	{"read-only-switch", readOnlySwitch},
	{"flushed-table-lock", flushedTableLock},
	{"stuck-flush", stuckFlush},
	{"global-read-lock", globalReadLock},
	{"backup-lock", backupLock},
	{"table-lock", tableLock},
	{"named-lock", namedLock},
	{"foreign-key", foreignKey},
	{"insert-select", insertSelect},
	{"large-transaction", largeTransaction},
	{"job-queue", jobQueue},
	{"locking-scan", lockingScan},
	{"gap-lock", gapLock},
	{"duplicate-key", duplicateKey},
	{"idle-transaction", idleTransaction},
	{"ddl-queue", ddlQueue},
	{"hot-row", hotRow},
	{"long-transaction", longTransaction},
	{"replica-lag", replicaLag},
}

// diagnosis examines each session once, however many roots it is under.
type diagnosis struct {
	graph *Graph
	// further is by node, for the sessions that are not roots.
	further []*examined
}

// examined is a session's findings, and a bit for the rule of each.
type examined struct {
	findings []Finding
	rules    uint64
}

func (g *Graph) examine(id, who string) *examined {
	e := &examined{}
	s := suspect{g.Session(id), g, g.Waiters(id), g.limits, who, map[*Wait]Hold{}}
	for i, rule := range rules {
		f := rule.apply(s)
		if f == nil {
			continue
		}
		f.Code = rule.code
		e.findings, e.rules = append(e.findings, *f), e.rules|1<<i
		if s.Trx != nil && s.Trx.RollingBack || s.Awaits != "" || s.Applier != "" { // every other remedy would be to end it
			break
		}
	}
	return e
}

// diagnose gives a root its own findings, then one of each other code that applies further down.
func (d diagnosis) diagnose(root *Root, below []*node) {
	g := d.graph
	own := g.examine(root.ID, "")
	if root.Findings = own.findings; len(own.findings) > 0 && root.Cycle == nil && root.ID != Unknown {
		root.Cause = own.findings[0]
	} else {
		root.Cause = g.plainCause(root)
	}
	for _, n := range below {
		if d.further[n.index] == nil {
			d.further[n.index] = &examined{}
			if s := g.Session(n.id); len(n.waiters) > 0 || s.Trx.RowsLocked() >= scanRows || s.Applier != "" {
				d.further[n.index] = g.examine(n.id, n.id+" ")
			}
		}
		further := d.further[n.index]
		if further.rules&^own.rules == 0 {
			continue
		}
		own.rules |= further.rules
		for _, f := range further.findings {
			if !slices.ContainsFunc(root.Findings, func(known Finding) bool { return known.Code == f.Code }) {
				root.Findings = append(root.Findings, f)
			}
		}
	}
}

// Hazard is the finding for a transaction that nobody waits for, but that keeps others from their work. It may be nil.
func (g *Graph) Hazard(id string) *Finding {
	s := g.Session(id)
	if !slices.ContainsFunc(s.Earlier, func(st Statement) bool { return st.LockingScan() && st.parsed().SkipLocked }) {
		return nil
	}
	f := jobQueue(suspect{s, g, nil, g.limits, id + " ", nil})
	if f != nil {
		f.Code = "job-queue"
	}
	return f
}

// locking is the first of the suspect's holds that matches, with a wait for it.
func (s suspect) locking(match func(Hold, *Wait) bool) (Hold, *Wait) {
	var tried Lock
	for i, w := range s.waits {
		if w.Queued || i > 0 && w.Lock == tried {
			continue
		}
		hold, known := s.holds[w]
		if !known {
			hold = s.graph.HoldOf(s.ID, w)
			s.holds[w] = hold
		}
		if match(hold, w) {
			return hold, w
		}
		tried = w.Lock
	}
	return Hold{}, nil
}

func (g *Graph) plainCause(root *Root) Finding {
	s := g.Session(root.ID)
	switch {
	case root.ID == Unknown:
		now := "Look among the oldest transactions and the idle connections."
		if at := slices.IndexFunc(g.Snapshot.Notices, func(n Notice) bool { return n.Fix != "" && n.Section == SectionMetadata }); at >= 0 {
			now += " To have it say next time: " + g.Snapshot.Notices[at].Fix
		}
		return Finding{Summary: "the server does not say who holds the lock", Now: now}
	case root.Inferred() && root.Cycle == nil:
		return g.candidateCause(root.ID)
	case root.Cycle != nil:
		return Finding{
			Summary: words.List(root.Cycle) + " wait for each other, and no deadlock check has ended it",
			Now:     "Kill " + g.toEnd(*root) + ", which ends that with the least to roll back.",
			ForGood: "Take locks in one order everywhere, and keep deadlock detection on.",
		}
	}
	doing := "holds the lock between two statements"
	if s.Statement != "" {
		doing = fmt.Sprintf("holds the lock while its statement runs (%s so far)", words.Span(s.Seconds))
	}
	return Finding{Summary: doing, Now: "Let it finish, or kill " + s.ID + " if the waiters matter more.", ForGood: "Keep transactions short."}
}

// first returns the first of the suspect's waits that matches, or nil.
func (s suspect) first(match func(*Wait) bool) *Wait {
	if i := slices.IndexFunc(s.waits, match); i >= 0 {
		return s.waits[i]
	}
	return nil
}

// end is the remedy of ending the suspect, by its owner's statement or a kill.
func (s suspect) end(statement string) string {
	if s.ID == Unknown || s.Role != Client {
		return "Have the holder " + statement + "."
	}
	if s.graph.Evidence(s.ID) != "" {
		return fmt.Sprintf("If connection %s is the holder, have it %s, or kill it.", s.ID, statement)
	}
	return fmt.Sprintf("Have connection %s %s, or kill it.", s.ID, statement)
}

// since is a lower bound on how long the suspect has held its lock.
func (s suspect) since() string {
	longest := s.Seconds
	if !s.Idle {
		longest = 0
	}
	for _, w := range s.waits {
		longest = max(longest, w.Seconds)
	}
	return "for at least " + words.Span(longest)
}
