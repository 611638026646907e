package model

import (
	"cmp"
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
}

// rules lists every finding, worst first. A rule returns nil when it does not apply.
var rules = []struct {
	code  string
	apply func(suspect) *Finding
}{
	{"rolling-back", rollingBack},
	{"prepared-xa", preparedXA},
	{"stuck-flush", stuckFlush},
	{"global-read-lock", globalReadLock},
	{"backup-lock", backupLock},
	{"table-lock", tableLock},
	{"named-lock", namedLock},
	{"large-transaction", largeTransaction},
	{"locking-scan", lockingScan},
	{"gap-lock", gapLock},
	{"duplicate-key", duplicateKey},
	{"idle-transaction", idleTransaction},
	{"ddl-queue", ddlQueue},
	{"hot-row", hotRow},
	{"long-transaction", longTransaction},
}

// diagnose gives a root its own findings, then one of each other code that
// applies further down.
func (g *Graph) diagnose(root *Root, below []*Wait, limits Limits) {
	examine := func(id, who string) {
		s := suspect{g.Session(id), g, g.waiters[id], limits, who}
		for _, rule := range rules {
			if slices.ContainsFunc(root.Findings, func(f Finding) bool { return f.Code == rule.code }) {
				continue
			}
			if f := rule.apply(s); f != nil {
				f.Code = rule.code
				root.Findings = append(root.Findings, *f)
				if s.Trx != nil && s.Trx.RollingBack { // every other remedy would be to end it
					return
				}
			}
		}
	}
	examine(root.ID, "")
	own := len(root.Findings)
	for _, w := range below {
		if s := g.Session(w.Waiter); len(g.waiters[s.ID]) > 0 || s.Trx.RowsLocked() >= scanRows {
			examine(s.ID, s.ID+" ")
		}
	}
	root.Cause = g.plainCause(root)
	if own > 0 && root.Cycle == nil && root.ID != Unknown {
		root.Cause = root.Findings[0]
	}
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
	case root.Cycle != nil:
		changed := func(id string) int64 { return cmp.Or(g.Session(id).Trx, &Transaction{}).Changed }
		cheapest := slices.MinFunc(root.Cycle, func(a, b string) int { return cmp.Compare(changed(a), changed(b)) })
		return Finding{
			Summary: words.List(root.Cycle) + " wait for each other, and no deadlock check has ended it",
			Now:     "Kill " + cheapest + ", which has the least to roll back.",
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
