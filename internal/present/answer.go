package present

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// Answer is a reading with all that its first two lines are made from.
type Answer struct {
	*model.Graph
	Limits model.Limits
	Fixes  []model.Fix
	// Recent is the contention of the last few seconds, and Blame may go further back.
	Recent    model.Contention
	Blame     model.Blame
	Condition model.Condition
}

// NewAnswer analyses a reading.
func NewAnswer(s *model.Snapshot, limits model.Limits, recent model.Contention, blame model.Blame) *Answer {
	g := model.Analyze(s, limits)
	recent.Waiters = len(s.Waits)
	return &Answer{Graph: g, Limits: limits, Fixes: g.Fixes(), Recent: recent, Blame: blame, Condition: s.Condition(recent, limits)}
}

// Headline is the answer in one sentence.
func (a *Answer) Headline() Span {
	s := a.Snapshot
	switch blind := s.Blind(); {
	case a.Condition == model.Blocked:
		overdue := slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return a.Limits.Overdue(&w) })
		return grave(overdue || len(s.Waits) > a.Limits.MostWaiters(s.Server.Flavor)).Span(Blocked(a.Graph))
	case a.Condition == model.Chronic:
		return grave(a.Recent.Rate() >= a.Limits.WaitingCritical).Span(Chronic(a.Recent.Rate(), a.Blame))
	case a.Condition == model.Brief && len(s.Waits) > 0:
		return Strong.Span(words.Count(len(s.Waits), "brief wait") + ", under 2s so far; " + Blocked(a.Graph))
	case a.Condition == model.Brief:
		return Strong.Span("Only brief waits: " + words.Seconds(a.Recent.Rate()) + " of waiting a second")
	case blind != nil:
		return Warn.Span("Could not look: " + blind.Problem)
	case a.Condition == model.Unseen:
		return Warn.Span("Could not list the waiters")
	}
	if at := slices.IndexFunc(s.Sessions, func(one model.Session) bool { return one.Awaits != "" && one.Awaits != model.TotalOrder }); at >= 0 {
		return Warn.Span("No lock waits, but the commit of " + s.Sessions[at].ID + " waits for other servers (" + string(s.Sessions[at].Awaits) + ")")
	}
	if r := s.Replication; r != nil && r.Lag != nil && *r.Lag > a.Limits.Wait.Seconds() {
		return Good.Span("No lock waits, so no lock explains the lag now")
	}
	return Good.Span("No lock waits")
}

func grave(is bool) Tone {
	if is {
		return Bad
	}
	return Strong
}

// Advice is the next step, or "" when there is nothing to do. The kill key is "" where there is none.
func (a *Answer) Advice(killKey string) string {
	switch blind := a.Snapshot.Blind(); {
	case a.Condition == model.Blocked && len(a.Fixes) > 0:
		return FixSummary(a.Graph, a.Fixes[0], killKey)
	case a.Condition == model.Blocked:
		return a.Roots[0].Cause.Now
	case a.Condition == model.Chronic && len(a.Blame.Blockers) > 0:
		return Remedy(a.Blame.Blockers[0])
	case blind != nil:
		return blind.Fix
	}
	for _, s := range a.Snapshot.Sessions {
		if hazard := a.Hazard(s.ID); hazard != nil {
			return Sentence(hazard.Summary) + " " + hazard.ForGood
		}
	}
	return ""
}

// Blocked says how many wait, on whom, and why. The graph must have a root.
func Blocked(g *model.Graph) string {
	root := &g.Roots[0]
	blocked, by := root.Blocked, byRoot(g, root)
	if len(g.Groups) > 0 && g.Groups[0].Blocked > blocked {
		blocked, by = g.Groups[0].Blocked, byGroup(g.Groups[0])
	}
	count, everyone := strconv.Itoa(blocked), len(g.Snapshot.Waits)
	if root.Cycle != nil {
		everyone--
	}
	if everyone > blocked {
		count = fmt.Sprintf("%d wait; %d", everyone, blocked)
	}
	if g.Snapshot.Incomplete {
		count = "at least " + count
	}
	return count + " blocked by " + by
}

func byGroup(group model.Group) string {
	by := words.Count(len(group.Roots), "connection") + " of " + strings.TrimSpace(group.User+" "+group.Program)
	if group.Inferred {
		by += ", inferred"
	}
	switch {
	case group.Statement == "" && group.Idle:
		return by + ", all idle"
	case group.Statement == "":
		return by
	case group.Idle:
		return by + ", all idle after " + string(group.Statement)
	}
	return by + ", each locked by " + string(group.Statement)
}

func byRoot(g *model.Graph, root *model.Root) string {
	who := Who(g.Session(root.ID))
	peers, more := 0, ""
	for _, w := range g.Waiters(root.ID) {
		if w.Inferred() != root.Inferred() {
			continue
		}
		if peers = max(peers, len(w.Blockers)); w.More {
			more = "+"
		}
	}
	if guessed := g.Guessed(root.ID); guessed > 0 && !root.Inferred() {
		who += fmt.Sprintf(", %d of them inferred", guessed)
	}
	switch {
	case root.ID == model.Unknown:
		who = "an unknown holder"
	case root.Inferred() && peers > 1:
		who += fmt.Sprintf(", inferred, one of %d%s candidates", peers, more)
	case root.Inferred():
		who += ", inferred"
	case peers > 1:
		who += fmt.Sprintf(", one of %d%s holders", peers, more)
	}
	return who + ": " + root.Cause.Summary
}

// FixSummary says what to do, what that frees and what it costs.
func FixSummary(g *model.Graph, fix model.Fix, killKey string) string {
	first, whom := g.Session(fix.Targets[0]), words.List(fix.Targets)
	if fix.KillMode() == "" {
		return withoutKill(g, fix)
	}
	if len(fix.Targets) > 3 {
		whom = fmt.Sprintf("the %d", len(fix.Targets))
	}
	verb := map[bool]string{true: "Kill", false: killKey + " kills"}[killKey == ""]
	if fix.Action == model.ActionKillQuery {
		verb = map[bool]string{true: "Cancel", false: killKey + " cancels"}[killKey == ""]
		whom = "the " + cmp.Or(sqltext.Verb(first.Statement), "query") + " of " + whom
	}
	cost := "rolls back " + words.Count(fix.RollsBackRows, "row")
	switch {
	case fix.WorkLost > 0:
		cost = "loses " + words.Span(fix.WorkLost) + " of its work"
	case fix.RollsBackRows >= slowRollback:
		cost += " first, which is slow"
	case fix.RollsBackRows == 0:
		cost = "rolls back nothing"
	}
	summary := fmt.Sprintf("%s %s: frees %d, %s.", verb, whom, fix.Frees, cost)
	if fix.Inferred && fix.Action == model.ActionKill {
		summary += " It is inferred."
	}
	if leak := Leak(g, first.ID); leak != nil && killKey != "" {
		summary += " They will return: see enter."
	} else if leak != nil {
		summary += " They will return."
	}
	return summary
}

const slowRollback = 10_000

func withoutKill(g *model.Graph, fix model.Fix) string {
	for _, id := range fix.Targets {
		s := g.Session(id)
		if root := g.RootOf(id); root != nil && (id == model.Unknown || s.Role != model.Client || s.Awaits != "" || s.Trx != nil && (s.Trx.Prepared || s.Trx.RollingBack)) {
			return root.Cause.Now
		}
	}
	return fmt.Sprintf("Not every candidate need be a holder: read the details of %s before you end any.", words.List(fix.Targets))
}

// Leak is the session's group, if that looks like a pool that forgets to commit.
func Leak(g *model.Graph, id string) *model.Group {
	const fewest = 3
	for i, group := range g.Groups {
		if group.Idle && !group.Inferred && len(group.Roots) >= fewest && slices.Contains(group.Roots, id) {
			return &g.Groups[i]
		}
	}
	return nil
}

// LeakAdvice offers a statement to copy. locktop never runs it.
func LeakAdvice(group *model.Group) string {
	return "The pool will open new connections and leak again. Until the code is fixed, this keeps it out, if '%' is its account's host: " +
		"ALTER USER " + sqltext.QuoteAccount(group.User, "%") + " ACCOUNT LOCK;"
}

// Fixes lists the first few ways out.
func Fixes(g *model.Graph, fixes []model.Fix, width int) (lines []Line) {
	const most = 5
	for i, fix := range fixes[:min(len(fixes), most)] {
		lines = append(lines, Wrap(Faint.Span(fmt.Sprintf("%d. ", i+1)), Plain.Span(FixSummary(g, fix, "")), width)...)
	}
	return lines
}
