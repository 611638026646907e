package present

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// Answer is a reading with all that its first two lines are made from.
type Answer struct {
	*diagnose.Graph
	Limits model.Limits
	Fixes  []diagnose.Fix
	// Recent is the contention of the last few seconds, and Blame may go further back.
	Recent    timeline.Contention
	Blame     timeline.Blame
	Condition timeline.Condition
}

// NewAnswer analyses a reading.
func NewAnswer(s *model.Snapshot, limits model.Limits, recent timeline.Contention, blame timeline.Blame) *Answer {
	g := diagnose.Analyze(s, limits)
	recent.Waiters = len(s.Waits)
	a := &Answer{Graph: g, Limits: limits, Fixes: g.Fixes(), Recent: recent, Blame: blame, Condition: timeline.ConditionOf(s, recent, limits)}
	// Whoever holds the lock at this instant is only the latest of many.
	if a.Moving() {
		for i, fix := range a.Fixes {
			a.Fixes[i] = diagnose.Fix{
				Action: diagnose.ActionWait, Targets: fix.Targets, Frees: fix.Frees, Certainty: fix.Certainty, Motion: model.Moving,
			}
		}
	}
	return a
}

// Moving reports whether the holders come and go, so that no kill would help.
func (a *Answer) Moving() bool {
	return a.Condition == timeline.Chronic || a.Condition == timeline.Draining
}

// Unwatched reports whether the first fix must wait for another reading.
func (a *Answer) Unwatched() bool { return len(a.Fixes) > 0 && a.Fixes[0].Motion == model.Unwatched }

// Offer is whom the kill key asks about when the reader has chosen nobody, and how. Advice says the same.
func (a *Answer) Offer() (ids []string, mode model.KillMode) {
	if a.Condition != timeline.Blocked || len(a.Fixes) == 0 {
		return nil, ""
	}
	switch fix := a.Fixes[0]; {
	case fix.KillMode() != "":
		return fix.Targets, fix.KillMode()
	case fix.OneAtATime && a.Wait(fix.Targets[0]) != nil:
		return fix.Targets[:1], model.KillQuery
	case fix.OneAtATime:
		return fix.Targets[:1], model.KillConnection
	}
	return nil, ""
}

// Headline is the answer in one sentence.
func (a *Answer) Headline() Span {
	s := a.Snapshot
	switch blind := s.Blind(); {
	case a.Condition == timeline.Blocked:
		overdue := slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return a.Limits.Overdue(&w) })
		return grave(overdue || len(s.Waits) > a.Limits.MostWaiters(s.Server.Flavor)).Span(Blocked(a.Graph))
	case a.Condition == timeline.Chronic:
		return grave(a.Recent.Rate() >= a.Limits.WaitingCritical).Span("Chronic contention: " + Chronic(a.Recent.Rate(), a.Blame))
	case a.Condition == timeline.Draining:
		return Strong.Span(draining(s))
	case a.Condition == timeline.Stalled:
		return Strong.Span(stalled(s.Stall))
	case a.Condition == timeline.Brief && len(s.Waits) > 0:
		return Strong.Span(blockedHow(a.Graph, briefly(s)))
	case a.Condition == timeline.Brief:
		return Strong.Span("Only brief waits: " + words.Waiters(a.Recent.Rate()))
	case blind != nil && s.Server.Pasted:
		return Warn.Span("Cannot tell: " + Say(blind.Problem))
	case blind != nil:
		return Warn.Span("Could not look: " + Say(blind.Problem))
	case a.Condition == timeline.Unseen:
		return Warn.Span("Could not list the waiters")
	}
	if s.Server.Pasted {
		return Good.Span("No lock waits at the moment that the evidence shows")
	}
	if stopped := Stopped(s.Replication); stopped != "" {
		return Bad.Span(strings.TrimSuffix(Sentence(stopped), ".") + "; nobody waits for a lock")
	}
	if at := slices.IndexFunc(s.Sessions, func(one model.Session) bool { return one.Awaits != "" && one.Awaits != model.TotalOrder }); at >= 0 {
		return Warn.Span("No lock waits, but the commit of " + s.Sessions[at].ID + " waits for other servers (" + string(s.Sessions[at].Awaits) + ")")
	}
	if r := s.Replication; r != nil && r.Lag != nil && *r.Lag > a.Limits.Wait.Seconds() {
		return Good.Span("No lock waits, so no lock explains the lag now")
	}
	return Good.Span("No lock waits")
}

func briefly(s *model.Snapshot) string {
	switch {
	case slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return w.Age.About() >= model.StuckSeconds }):
		return " in a moving queue"
	case s.Server.Pasted:
		return ""
	}
	return " just now"
}

func stalled(stall *model.PastStall) string {
	behind := "behind "
	if !stall.Certainty.IsSure() {
		behind = "probably behind "
	}
	// It ended between two readings, so its end is as open as its length.
	earliest := stall.Ago + stall.Lasted.Most() - stall.Lasted.Least()
	ago := Time(model.Between(max(math.Round(stall.Ago), 1), max(math.Round(earliest), 1)))
	text := fmt.Sprintf("%d waited for %s, until %s ago, %s%s", stall.Waiters, fineTime(stall.Lasted), ago, behind, Who(&stall.Holder))
	if stall.HolderStays {
		return "Nobody waits now, but " + text + "; its transaction is still open"
	}
	return "One stall, now over: " + text
}

func draining(s *model.Snapshot) string {
	backlog := s.Backlog()
	return fmt.Sprintf("A backlog of %d is draining: %d got through in the last %s", len(s.Waits), backlog.Served, words.Seconds(backlog.Seconds))
}

func drainingAdvice(s *model.Snapshot) string {
	backlog := s.Backlog()
	left := float64(len(s.Waits)) * backlog.Seconds / float64(backlog.Served-backlog.Joined)
	return "The queue is moving, so wait: at this pace it is gone in about " + words.Span(math.Ceil(left)) + "."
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
	case a.Condition == timeline.Blocked && len(a.Fixes) > 0:
		return FixSummary(a.Graph, a.Fixes[0], killKey)
	case a.Condition == timeline.Blocked:
		return Say(LeadingRoot(a.Graph).Cause.Now)
	case a.Condition == timeline.Draining:
		return drainingAdvice(a.Snapshot)
	case a.Condition == timeline.Chronic && len(a.Blame.Blockers) > 0:
		return "No kill would help. " + sayHolding("That code", a.Blame)
	case blind != nil:
		return Say(blind.Fix)
	}
	for _, s := range a.Snapshot.Sessions {
		if hazard := a.Hazard(s.ID); hazard != nil {
			return Sentence(Summary(*hazard)) + " " + Advice(hazard.ForGood)
		}
	}
	return ""
}

// Blocked says how many wait, on whom, and why. The graph must have a root.
func Blocked(g *diagnose.Graph) string { return blockedHow(g, "") }

func blockedHow(g *diagnose.Graph, how string) string {
	root := LeadingRoot(g)
	blocked, by := root.Blocked, byRoot(g, root)
	if len(g.Groups) > 0 && g.Groups[0].Roots[0] == root.ID && g.Groups[0].Blocked > blocked {
		blocked, by = g.Groups[0].Blocked, byGroup(g, g.Groups[0])
	}
	count, everyone := strconv.Itoa(blocked)+" blocked"+how, len(g.Snapshot.Waits)
	if root.Cycle != nil {
		everyone--
	}
	if everyone > blocked {
		count = fmt.Sprintf("%d wait; %s", everyone, count)
	}

	if g.Snapshot.Coverage == model.Partial {
		count = "at least " + count
	}
	return count + by + lockedAt(g.Locking(root.ID))
}

func byGroup(g *diagnose.Graph, group diagnose.Group) string {
	const room = 60
	statement := abridge(sqltext.Parse(group.Statement, g.Locking(group.Roots[0]).Cut), room)
	by := " by " + words.Count(len(group.Roots), "connection") + " of " + strings.TrimSpace(group.User+" "+group.Program)
	switch {
	case group.Statement == "" && group.Idle:
		return by + ", all idle"
	case group.Statement == "":
		return by
	case group.Idle:
		return by + ", all idle after " + statement
	}
	return by + ", each locked by " + statement
}

func byRoot(g *diagnose.Graph, root *diagnose.Root) string {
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
	// Doubt costs one word. The details have its reason, and the tree the other candidates.
	by, cause := " by ", ": "+Summary(root.Cause)
	switch {
	case root.ID == model.Unknown:
		who = "an unknown holder"
	case root.Inferred() && peers > 2:
		by = ", possibly by "
	case root.Inferred():
		by = ", probably by "
	case peers > 1:
		cause += fmt.Sprintf("; one of %d%s holders", peers, more)
	}
	if guessed := g.Guessed(root.ID); guessed > 0 && !root.Inferred() {
		cause += fmt.Sprintf("; %d of the waits are inferred", guessed)
	}
	return by + who + cause
}

// FixSummary says what to do, what that frees and what it costs.
func FixSummary(g *diagnose.Graph, fix diagnose.Fix, killKey string) string {
	first, whom := g.Session(fix.Targets[0]), words.List(fix.Targets)
	if fix.KillMode() == "" {
		return withoutKill(g, fix, killKey)
	}
	if len(fix.Targets) > 3 {
		whom = words.Count(len(fix.Targets), "connection")
	}
	verb := "Kill"
	if fix.Action == diagnose.ActionKillQuery {
		verb = "Cancel"
		whom = "the " + cmp.Or(sqltext.Parse(first.Statement, first.Cut).Verb, "query") + " of " + whom
	}
	if killKey != "" {
		verb = killKey + " " + strings.ToLower(verb) + "s"
	}
	cost := "rolls back " + words.Count(fix.RollsBackRows, "row")
	switch {
	case fix.LosesBackup && fix.WorkLost >= 1:
		cost = "loses its backup, which has run for " + words.Span(fix.WorkLost)
	case fix.LosesBackup:
		cost = "loses its backup"
	case fix.WorkLost > 0:
		cost = "loses " + words.Span(fix.WorkLost) + " of its work"
	case fix.RollsBackRows >= model.LargeRows:
		cost += " first, which is slow"
	case fix.RollsBackRows == 0 && g.Snapshot.Server.Pasted && fix.Action == diagnose.ActionKill && (first.Trx == nil || first.Trx.Locked == nil):
		cost = "at a cost that the evidence does not show"
	case fix.RollsBackRows == 0:
		cost = "rolls back nothing"
	}
	frees := "frees"
	// A DDL that waits is in the way of its queue, whoever is in its own.
	if fix.Inferred() && (fix.Action == diagnose.ActionKill || g.Wait(first.ID) == nil) {
		frees = "probably frees"
	}
	summary := fmt.Sprintf("%s %s: %s %d, %s.", verb, whom, frees, fix.Frees, cost)
	if fix.Frees == 0 {
		summary = fmt.Sprintf("%s %s. Run it after the backup: if it stays, others will queue behind it.", verb, whom)
	}
	if g.LeavesTablesFlushed(fix) {
		summary += " But whoever opens a table of the query in its way will still wait."
	}
	if fix.FreesGlobalReadLock {
		summary += " But the FLUSH then gets its lock, and writes wait for its UNLOCK TABLES."
	}
	if fix.RollsBackRows >= model.LargeRows && len(fix.Targets) == 1 && g.Wait(first.ID) == nil {
		summary += " Let it commit if you can."
	}
	if fix.RetriedBy != "" {
		summary += " But " + fix.RetriedBy + " will only try again."
	}

	if leak := Leak(g, first.ID); leak != nil && killKey != "" {
		summary += " The pool will leak again; press enter for how to stop it."
	} else if leak != nil {
		summary += " The pool will leak again."
	}
	return summary
}

func withoutKill(g *diagnose.Graph, fix diagnose.Fix, killKey string) string {
	first := fix.Targets[0]
	switch {
	case fix.Motion == model.Moving:
		return "The queue is moving, so wait: its holders come and go, and no kill would help."
	case fix.Motion == model.Unwatched:
		return "Wait a second: one reading cannot tell whether the holder is stuck or passing through."
	case fix.OneAtATime && fix.LosesBackup && g.RootOf(first) != nil && g.RootOf(first).Cause.Code == "backup-lock":
		return fmt.Sprintf("Wait for the backup: a kill would lose it, and %s is only the likeliest of its candidates.", first)
	case fix.OneAtATime && fix.LosesBackup && killKey != "":
		return fmt.Sprintf("%s kills only %s, which may be innocent, and that loses its backup.", killKey, first)
	case fix.OneAtATime && fix.LosesBackup:
		return fmt.Sprintf("Kill one guess at a time. Begin with %s, which may be innocent, and whose kill loses its backup.", first)
	case fix.OneAtATime && !g.IsGuess(first):
		verb := "End"
		if killKey != "" {
			verb = killKey + " kills"
		}
		return fmt.Sprintf("%s %s first. The others that may be in the way are guesses, and go only one at a time.", verb, first)
	case fix.OneAtATime && g.Wait(first) != nil:
		verb := "Cancel"
		if killKey != "" {
			verb = killKey + " cancels"
		}
		return fmt.Sprintf("%s the %s of %s, which others probably queue behind.", verb, cmp.Or(g.Session(first).Running().Verb, "query"), first)
	case fix.OneAtATime && killKey != "":
		return fmt.Sprintf("%s kills only %s, which may be innocent. %s", killKey, first, Say(g.Settles(first)))
	case fix.OneAtATime:
		return fmt.Sprintf("Kill one guess at a time. Begin with %s, which may be innocent. %s", first, Say(g.Settles(first)))
	}
	unkillable := slices.IndexFunc(fix.Targets, func(id string) bool {
		s := g.Session(id)
		return id == model.Unknown || s.Role != model.Client || s.Awaits != "" || s.StuckInCommit() || s.Trx != nil && (s.Trx.Prepared || s.Trx.RollingBack)
	})
	if root := g.RootOf(fix.Targets[max(unkillable, 0)]); root != nil {
		return Say(root.Cause.Now)
	}
	return "No kill would free them."
}

// Leak is the session's group, if that looks like a pool that forgets to commit.
func Leak(g *diagnose.Graph, id string) *diagnose.Group {
	const fewest = 3
	for i, group := range g.Groups {
		if group.Idle && len(group.Roots) >= fewest && slices.Contains(group.Roots, id) {
			return &g.Groups[i]
		}
	}
	return nil
}

// LeakAdvice offers a statement to copy. locktop never runs it.
func LeakAdvice(group *diagnose.Group) string {
	return "The pool will open new connections and leak again. Until the code is fixed, this keeps it out, if '%' is its account's host: " +
		"ALTER USER " + sqltext.QuoteAccount(group.User, "%") + " ACCOUNT LOCK;"
}

// Fixes lists the first few ways out.
func Fixes(g *diagnose.Graph, fixes []diagnose.Fix, width int) (lines []Line) {
	const most = 5
	for i, fix := range fixes[:min(len(fixes), most)] {
		lines = append(lines, Wrap(Faint.Span(fmt.Sprintf("%d. ", i+1)), Plain.Span(FixSummary(g, fix, "")), width)...)
	}
	return lines
}
