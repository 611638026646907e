package diagnose

import (
	"cmp"
	"slices"

	"locktop/internal/indexing"
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Finding is a cause, told from the evidence, with its remedies.
type Finding struct {
	Code string
	// Subject is the connection that it is about. It is empty for a root, whom the headline names.
	Subject string
	Summary model.Reason
	// Now ends this incident. ForGood keeps it from coming back.
	Now     model.Reason
	ForGood remedy.Advice
}

func (f Finding) withCode(code string) Finding {
	f.Code = code
	return f
}

// suspect is a session in a root's tree, with the waits that name it.
type suspect struct {
	*model.Session
	graph  *Graph
	waits  []*model.Wait
	limits model.Limits
	// who is the Subject of its findings.
	who string
	// holds spares each rule from inferring them again.
	holds map[*model.Wait]model.Hold
	scan  *scan
	// recurs is set when it stands for the many holders of a row of the blame, and quick when those let go at once.
	recurs, quick bool
}

func (g *Graph) suspect(id, who string) suspect {
	s := g.Session(id)
	return suspect{Session: s, graph: g, waits: g.Waiters(id), limits: g.limits, who: who, holds: map[*model.Wait]model.Hold{}, scan: scanOf(s)}
}

// rules lists every finding, worst first. A rule returns nil when it does not apply. Of two with one code, the first counts.
var rules = []struct {
	code  string
	apply func(suspect) *Finding
}{
	{"rolling-back", rollingBack},
	{"semi-sync", awaiting(model.Acknowledgement)},
	{"flow-control", awaiting(model.FlowControl)},
	{"total-order", awaiting(model.TotalOrder)},
	{"group-consensus", awaiting(model.GroupConsensus)},
	{"stuck-commit", stuckCommit},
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
	{runningDDLCode, runningDDL},
	{"failed-statement", failedStatement},
	{"foreign-key", foreignKey},
	{"serializable", serializable},
	{"locking-join", lockingJoin},
	{"insert-select", insertSelect},
	{"job-queue", jobQueue},
	{"large-transaction", largeTransaction},
	{"locking-scan", lockingScan},
	{WaiterScan, waitersScanAlways},
	{"gap-lock", gapLock},
	{"self-block", selfBlock},
	{"foreign-key", foreignKeyCheck},
	{"duplicate-key", duplicateKey},
	{"hot-row", idTable},
	{"idle-transaction", idleTransaction},
	{WaiterScan, waitersScan},
	{"self-block", maybeSelfBlock},
	{"ddl-queue", ddlQueue},
	{"hot-row", hotRow},
	{"trigger", trigger},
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

func (s suspect) examine() *examined {
	e := &examined{}
	for i, rule := range rules {
		f := rule.apply(s)
		if f == nil || hasCode(e.findings, rule.code) {
			continue
		}
		f.Subject = s.who
		e.findings, e.rules = append(e.findings, f.withCode(rule.code)), e.rules|1<<i
		cannotBeEnded := s.RollsBack() || s.Awaits != "" || s.Applier != "" || s.StuckInCommit()
		if cannotBeEnded || rule.code == runningDDLCode { // no other remedy fits those
			break
		}
	}
	return e
}

func hasCode(findings []Finding, code string) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Code == code })
}

// diagnose gives a root its own findings, then one of each other code that applies further down.
func (d diagnosis) diagnose(root *Root, below []*model.Node) {
	g := d.graph
	suspect := g.suspect(root.ID, "")
	own := suspect.examine()
	if root.Findings = own.findings; len(own.findings) > 0 && root.Cycle == nil && root.ID != model.Unknown {
		root.Cause = own.findings[0]
	} else {
		root.Cause = suspect.plainCause(root)
	}
	for _, n := range below {
		if d.further[n.Index] == nil {
			d.further[n.Index] = &examined{}
			if s := g.Session(n.ID); len(n.Waiters) > 0 || s.Trx.RowsLocked() >= indexing.ManyRows || s.Applier != "" {
				d.further[n.Index] = g.suspect(n.ID, n.ID).examine()
			}
		}
		further := d.further[n.Index]
		if further.rules&^own.rules == 0 {
			continue
		}
		own.rules |= further.rules
		for _, f := range further.findings {
			if !hasCode(root.Findings, f.Code) {
				root.Findings = append(root.Findings, f)
			}
		}
	}
}

// Hazard is the finding for a transaction that nobody waits for, but that keeps others from their work. It may be nil.
func (g *Graph) Hazard(id string) *Finding {
	if !slices.ContainsFunc(g.Session(id).Earlier, func(st model.Statement) bool { return st.Parsed().SkipLocked }) {
		return nil
	}
	s := g.suspect(id, id)
	if s.scan == nil || !s.scan.statement.SkipLocked {
		return nil
	}
	f := s.sortedQueue()
	f.Code, f.Subject = "job-queue", id
	return &f
}

// locking is the first of the suspect's holds that matches, with a wait for it.
func (s suspect) locking(match func(model.Hold, *model.Wait) bool) (model.Hold, *model.Wait) {
	var tried model.Lock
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
	return model.Hold{}, nil
}

// plainCause is for a root to which no rule applies.
func (s suspect) plainCause(root *Root) Finding {
	switch g := s.graph; {
	case root.ID == model.Unknown && g.Snapshot.Server.Pasted:
		return Finding{Summary: reason.EvidenceNamesNoHolder, Now: cmp.Or(toRunNext(g.Snapshot), reason.RunWhileTheyWait)}
	case root.ID == model.Unknown:
		now := reason.LookAmongOldest
		if at := slices.IndexFunc(g.Snapshot.Notices, func(n model.Notice) bool { return !n.Fix.IsZero() && n.Section == model.SectionMetadata }); at >= 0 {
			now = reason.SayNextTime.Of(now, g.Snapshot.Notices[at].Fix)
		}
		return Finding{Summary: reason.ServerNamesNoHolder, Now: now}
	case root.Cycle != nil:
		id := g.toEnd(*root)
		now := reason.KillCheapest.With(model.Args{Connection: id})
		if g.Snapshot.Server.Pasted && (s.Role == model.Unnamed || s.Trx == nil || s.Trx.Locked == nil) {
			now = reason.EndOneOfCycle
		}
		return Finding{
			Summary: reason.WaitForEachOther.With(model.Args{List: root.Cycle}),
			Now:     now,
			ForGood: remedy.RowOrder.For(cmp.Or(model.Quote(s.waits[0].Lock.Object), reason.EachTable), orderOf(s.waits[0].Lock.Index)),
		}.withCode("")
	case root.Inferred() && !root.Certainty.Reason.Is(reason.MayItselfWait):
		return g.candidateCause(root.ID)
	}
	return s.atWork().withCode("")
}

// atWork is a holder that is getting on with it.
func (s suspect) atWork() Finding {
	f := Finding{Summary: reason.BetweenStatements, Now: reason.FinishOrKill.With(model.Args{Connection: s.ID})}
	switch {
	case !s.Time.Bounded() && s.Statement == "":
		return Finding{Summary: reason.DoingWhatIsNotKnown, Now: s.end(reason.LetGo)}
	case !s.Time.Bounded():
		f.Summary = reason.WhileItRuns
	case s.Statement != "":
		f.Summary = reason.WhileItRunsFor.With(model.Args{Time: s.Time})
	}
	f.ForGood = s.letGoSooner()
	return f
}

// letGoSooner goes by whether the time passes in the locking statement or after it. It is empty where that is not known.
func (s suspect) letGoSooner() remedy.Advice {
	hold := s.graph.Locking(s.ID)
	t := s.Transcript(hold)
	switch {
	case s.first((*model.Wait).HeldByTransaction) == nil:
		return remedy.Advice{}
	case s.Autocommit, t.Running && t.Locking == len(t.Statements) && !hold.Inferred():
		return remedy.ShortStatement.For()
	case s.inTransaction() && (s.Idle || t.Locking > 0 && t.Locking < len(t.Statements)):
		return remedy.MoveWorkOut.For()
	}
	return remedy.Advice{}
}

// inTransaction reports whether there is evidence of a transaction that is more than the running statement.
func (s suspect) inTransaction() bool {

	if s.Autocommit {
		return false
	}
	ranOthers := slices.ContainsFunc(s.Earlier, func(st model.Statement) bool { return st.Depth == 0 })
	beganEarlier := s.Trx != nil && s.Trx.Age.Exceeds(s.Time.Plus(model.Between(0, s.graph.Snapshot.Cost.Seconds())))
	return s.Statement == "" || ranOthers || beganEarlier || s.Trx.RowsChanged() > 0 && s.onlyReads()
}

// onlyReads is true of a running SELECT that calls no stored function, which could write.
func (s suspect) onlyReads() bool {
	running := sqltext.Parse(s.Statement, s.Cut)
	return running.Kind == sqltext.Read && len(running.Routines) == 0
}

// most returns the first wait that matches, if at least half of them do.
func (s suspect) most(match func(*model.Wait) bool) *model.Wait {
	matches := 0
	for _, w := range s.waits {
		if match(w) {
			matches++
		}
	}
	if 2*matches < len(s.waits) {
		return nil
	}
	return s.first(match)
}

func (s suspect) waiter(w *model.Wait) *model.Session { return s.graph.Session(w.Waiter) }

func (s suspect) server() model.Server { return s.graph.Snapshot.Server }

// commit is the remedy of ending the suspect's transaction.
func (s suspect) commit() model.Reason {
	if !s.inTransaction() {
		return reason.LetStatementFinish.With(model.Args{Connection: s.ID})
	}
	return s.end(reason.CommitOrRollBack)
}

// first returns the first of the suspect's waits that matches, or nil.
func (s suspect) first(match func(*model.Wait) bool) *model.Wait {
	if i := slices.IndexFunc(s.waits, match); i >= 0 {
		return s.waits[i]
	}
	return nil
}

// end is the remedy of ending the suspect, by its owner's statement or a kill.
func (s suspect) end(statement model.Reason) model.Reason {
	if s.ID == model.Unknown || s.Role != model.Client {
		return reason.HaveTheHolder.Of(statement)
	}
	if s.graph.IsGuess(s.ID) {
		return reason.IfItIsTheHolder.With(model.Args{Connection: s.ID, Parts: []model.Reason{statement}})
	}
	return reason.HaveConnection.With(model.Args{Connection: s.ID, Parts: []model.Reason{statement}})
}

// held is how long the suspect has had its lock. A waiter's age says nothing of that: it may have seen many holders come and go.
func (s suspect) held() model.Interval {
	if holds := s.Holds; s.recurs && len(holds) > 0 {
		return holds[0].Held
	}
	return s.graph.Held(s.ID)
}
