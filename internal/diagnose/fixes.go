package diagnose

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/model"
)

// Action is what a fix does.
type Action string

// The actions.
const (
	ActionKill      Action = "kill"
	ActionKillQuery Action = "kill-query"
	// ActionWait is for what ends by itself, and cannot be hurried.
	ActionWait Action = "wait"
	// ActionManual is for what takes a decision, or a statement that locktop never sends.
	ActionManual Action = "manual"
)

// Fix is one way out of the waits.
type Fix struct {
	Action  Action
	Targets []string
	// Frees counts the connections that stop waiting, not the targets themselves.
	Frees         int
	RollsBackRows int64
	// WorkLost is how long the targets' statements had worked before they waited, in seconds.
	WorkLost float64
	// LosesBackup is set when it ends a backup, and RetriedBy names a tool that will only send the cancelled statement again.
	LosesBackup bool
	RetriedBy   string
	// FreesGlobalReadLock is set when it lets a FLUSH TABLES WITH READ LOCK go on, which then stops every write.
	FreesGlobalReadLock bool
	// Certainty is that of the least sure of its targets.
	Certainty model.Certainty
	// OneAtATime is set on a manual fix whose targets include a guess. They are listed the likeliest first.
	OneAtATime bool
	// Motion is set on a wait that stands in for a kill, because the holder has changed or may be about to.
	Motion model.Motion
}

// Inferred reports whether it rests on a guess at who holds a lock.
func (f Fix) Inferred() bool { return !f.Certainty.IsSure() }

// KillMode is how the fix kills its targets. It is "" for one that kills nothing.
func (f Fix) KillMode() model.KillMode {
	return map[Action]model.KillMode{ActionKill: model.KillConnection, ActionKillQuery: model.KillQuery}[f.Action]
}

// mostRootSets bounds the waits for which all the roots above are looked for.
const mostRootSets = 20

// Fixes lists the ways out, the one that frees the most for the least harm first. None frees nobody,
// but for taking a DDL from behind a backup.
func (g *Graph) Fixes() []Fix {
	var fixes []Fix
	tried := map[string]bool{}
	try := func(mode model.KillMode, targets []string) {
		targets = slices.SortedFunc(slices.Values(targets), model.CompareIDs)
		key := string(mode) + strings.Join(targets, " ")
		if len(targets) == 0 || tried[key] {
			return
		}
		tried[key] = true
		fix := g.fixOf(mode, targets)
		if fix.Frees > 0 || fix.Action == ActionKillQuery && g.waitsForBackup(targets[0]) {
			fixes = append(fixes, fix)
		}
	}
	for _, targets := range g.rootSets() {
		try(model.KillQuery, targets)
		try(model.KillConnection, targets)
	}
	for _, targets := range g.cancellable() {
		try(model.KillQuery, targets)
	}
	// Ending a query is enough where ending its connection frees no more.
	byQuery := map[string]int{}
	for _, fix := range fixes {
		if fix.Action == ActionKillQuery {
			byQuery[strings.Join(fix.Targets, " ")] = fix.Frees
		}
	}
	fixes = slices.DeleteFunc(fixes, func(fix Fix) bool {
		return fix.Action == ActionKill && byQuery[strings.Join(fix.Targets, " ")] >= fix.Frees
	})
	slices.SortStableFunc(fixes, g.compareFixes)
	// Guesses that start from the same one are the same advice.
	begun := map[string]bool{}
	fixes = slices.DeleteFunc(fixes, func(fix Fix) bool {
		if !fix.OneAtATime {
			return false
		}
		repeated := begun[fix.Targets[0]]
		begun[fix.Targets[0]] = true
		return repeated
	})
	for i, fix := range fixes {
		if fix.Motion != model.Standing {
			fixes[i] = Fix{Action: ActionWait, Targets: fix.Targets, Frees: fix.Frees, Certainty: fix.Certainty, Motion: fix.Motion}
		}
	}
	return fixes
}

// rootSets lists each root alone, each group, and the roots that hold up one wait together.
func (g *Graph) rootSets() (sets [][]string) {
	for _, group := range g.Groups {
		// A member whose queue moves is only passing through.
		sets = append(sets, slices.DeleteFunc(slices.Clone(group.Roots), func(id string) bool { return g.Motion(id) == model.Moving }))
	}
	for _, candidates := range g.Candidates {
		sets = append(sets, candidates.Roots)
	}
	for _, root := range g.Roots {
		sets = append(sets, []string{g.toEnd(root)})
	}
	tried := map[*model.Node]bool{}
	for _, root := range g.Roots[:min(len(g.Roots), mostRootSets)] {
		below := g.Below(true, root.ID)
		if len(below) == 0 {
			continue
		}
		for _, waiter := range []*model.Node{below[0], below[len(below)-1]} {
			if tried[waiter] {
				continue
			}
			tried[waiter] = true
			above := g.Above(waiter.ID)
			var roots []string
			for _, other := range g.Roots {
				if above[other.ID] {
					roots = append(roots, g.toEnd(other))
				}
			}
			// A DDL goes on to want its table to itself.
			for _, id := range waiter.Wait.Next {
				if g.Wait(id) == nil && !slices.Contains(roots, id) {
					roots = append(roots, id)
				}
			}
			sets = append(sets, roots)
		}
	}
	return sets
}

// toEnd is the root itself, or the member that breaks its cycle with the least to roll back.
func (g *Graph) toEnd(root Root) string {
	if root.Cycle == nil {
		return root.ID
	}
	cost := func(id string) int64 {
		if g.Session(id).Role != model.Client {
			return math.MaxInt64
		}
		return g.Session(id).Trx.RowsChanged()
	}
	cheapest := slices.SortedStableFunc(slices.Values(root.Cycle), func(a, b string) int { return cmp.Compare(cost(a), cost(b)) })
	// Where two members wait side by side, ending either leaves the cycle whole.
	const maxTried = 20
	for _, id := range cheapest[:min(len(cheapest), maxTried)] {
		if slices.ContainsFunc(g.Freed(model.KillConnection, id), func(freed string) bool { return slices.Contains(root.Cycle, freed) }) {
			return id
		}
	}
	return cheapest[0]
}

// cancellable lists the waiting statements that others only queue behind, alone and as they stand together.
func (g *Graph) cancellable() (sets [][]string) {
	var last []string
	for i := range g.Snapshot.Waits {
		w := &g.Snapshot.Waits[i]
		if w.Queued && w.Lock.Kind != model.KindRow && !slices.Equal(w.Blockers, last) {
			sets, last = append(sets, w.Blockers), w.Blockers
		}
		if len(g.Waiters(w.Waiter)) > 0 && g.Waiters(w.Waiter)[0].Lock.Kind != model.KindRow || g.waitsForBackup(w.Waiter) {
			sets = append(sets, []string{w.Waiter})
		}
	}
	return sets
}

// waitsForBackup is true of a DDL that can as well run later.
func (g *Graph) waitsForBackup(id string) bool {
	w := g.Wait(id)
	return w != nil && w.Lock.Kind != model.KindRow && g.Session(id).Running().Kind == sqltext.DDL && slices.ContainsFunc(w.Blockers, g.isBackup)
}

func (g *Graph) isBackup(id string) bool {
	holdsBackupLock := func(w *model.Wait) bool { return w.Lock.Kind == model.KindBackup && !wantsReadLock(w) }
	return g.Session(id).RunsAs().BacksUp() || slices.ContainsFunc(g.Waiters(id), holdsBackupLock)
}

func (g *Graph) fixOf(mode model.KillMode, targets []string) Fix {
	fix := Fix{Action: ActionKill, Targets: targets, Certainty: model.Sure}
	if mode == model.KillQuery {
		fix.Action = ActionKillQuery
	}
	for _, id := range targets {
		s := g.Session(id)
		instead := g.insteadOfKill(s)
		switch {
		case mode == model.KillQuery && (instead != "" || s.Statement == "" || s.Idle):
			return Fix{}
		case instead != "" && fix.Action != ActionManual:
			fix.Action = instead
		}
		if mode == model.KillConnection || s.Autocommit {
			fix.RollsBackRows += s.Trx.RowsChanged()
		}
		fix.WorkLost += g.workDone(s)
		fix.LosesBackup = fix.LosesBackup || g.isBackup(id)
		if tool := s.RunsAs(); tool.Kind == tools.Migration && g.Wait(id) != nil {
			fix.RetriedBy = tool.Name
		}
		if id != model.Unknown {
			fix.Certainty = fix.Certainty.And(g.Certainty(id))
		}
	}
	freed := g.Freed(mode, targets...)
	fix.Frees, fix.FreesGlobalReadLock = len(freed), slices.ContainsFunc(freed, g.wantsGlobalReadLock)
	if fix.KillMode() != "" {
		g.weighDoubts(&fix)
	}
	if fix.KillMode() == "" {
		fix.RollsBackRows, fix.WorkLost = 0, 0
		if slices.ContainsFunc(targets, func(id string) bool { return g.Session(id).Trx != nil && g.Session(id).Trx.Prepared }) {
			fix.Frees = len(g.freedByCommit(targets))
		}
	}
	return fix
}

// weighDoubts holds back a kill that could reach an innocent: one of several guesses, or a holder that is passing through.
func (g *Graph) weighDoubts(fix *Fix) {
	for _, id := range fix.Targets {
		if g.Wait(id) == nil {
			fix.Motion = max(fix.Motion, g.Motion(id))
		}
	}
	// A live server shows all who could hold the lock, so a single candidate is a fair target. A paste may not.
	onlyCandidate := len(fix.Targets) == 1 && g.CandidatesOf(fix.Targets[0]) == nil && !g.Snapshot.Server.Pasted
	if !fix.Inferred() || onlyCandidate {
		return
	}
	fix.Action, fix.OneAtATime = ActionManual, true
	rank := map[string]int{}
	for i, root := range g.Roots {
		rank[root.ID] = i
	}
	slices.SortStableFunc(fix.Targets, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })
	fix.LosesBackup = g.isBackup(fix.Targets[0])
	// A list that was cut short frees nobody for certain, and is still the place to start.
	if candidates := g.CandidatesOf(fix.Targets[0]); candidates != nil && slices.Equal(candidates.Roots, fix.Targets) {
		fix.Frees = cmp.Or(fix.Frees, candidates.Blocked)
	}
}

func (g *Graph) freedByCommit(targets []string) []string {
	ended := *g.Snapshot
	ended.Sessions = slices.DeleteFunc(slices.Clone(ended.Sessions), func(s model.Session) bool { return slices.Contains(targets, s.ID) })
	return link(&ended).Freed(model.KillConnection, targets...)
}

// insteadOfKill is the action for a session that a kill would not help with, or "".
func (g *Graph) insteadOfKill(s *model.Session) Action {
	switch {
	case s.RollsBack(), s.Role == model.System && s.Awaits == "":
		return ActionWait
	case s.ID == model.Unknown, s.Role != model.Client, s.Awaits != "", s.StuckInCommit(), s.Trx != nil && s.Trx.Prepared:
		return ActionManual
	}
	return ""
}

// workDone is how long a DDL or a dump has worked. A DDL cannot have waited for longer than its blockers have existed.
func (g *Graph) workDone(s *model.Session) float64 {
	switch w := g.Wait(s.ID); {
	case s.RunsAs().BacksUp() && s.Trx != nil:
		return s.Trx.Age.About()
	case s.Running().Kind != sqltext.DDL:
		return 0
	case w == nil:
		return s.Time.About()
	default:
		waited := 0.0
		for _, id := range model.BlockersOf(w) {
			blocker := g.Session(id)
			if blocker.Trx == nil {
				return 0
			}
			waited = max(waited, blocker.Trx.Age.About(), blocker.Time.About())
		}
		return math.Floor(max(s.Time.About()-waited-2, 0))
	}
}

// costlyWork is the lost work, in seconds, that halves a fix's worth. So do LargeRows rolled back.
const costlyWork = 600

// worth counts a cancelled waiter with the freed, for it stops waiting too.
func (g *Graph) worth(fix Fix) float64 {
	ended := fix.Frees
	for _, id := range fix.Targets {
		if g.Wait(id) != nil {
			ended++
		}
	}
	// In steps, so that a few rows do not decide between two fixes.
	harm := float64(fix.RollsBackRows/(model.LargeRows/10))/10 + math.Floor(fix.WorkLost/(costlyWork/10))/10
	if fix.OneAtATime { // it may well cost an innocent first
		harm++
	}
	if fix.LosesBackup {
		harm++
	}
	if fix.RetriedBy != "" || g.LeavesTablesFlushed(fix) { // the queue is back within seconds
		return 0
	}
	return float64(ended) / (1 + harm)
}

// gentlestFirst orders the actions of fixes that are worth the same.
var gentlestFirst = []Action{ActionKillQuery, ActionKill, ActionWait, ActionManual}

func (g *Graph) compareFixes(a, b Fix) int {
	if movesA, movesB := a.Motion == model.Moving, b.Motion == model.Moving; movesA != movesB {
		return cmp.Compare(a.Motion, b.Motion)
	}
	return cmp.Or(
		cmp.Compare(g.worth(b), g.worth(a)),
		cmp.Compare(slices.Index(gentlestFirst, a.Action), slices.Index(gentlestFirst, b.Action)),
		cmp.Compare(len(a.Targets), len(b.Targets)),
		cmp.Compare(a.RollsBackRows, b.RollsBackRows),
		cmp.Compare(b.Frees, a.Frees),
	)
}

func (g *Graph) wantsGlobalReadLock(id string) bool {
	return g.Wait(id).Lock.Kind != model.KindRow && g.Session(id).Running().Kind == sqltext.GlobalReadLock
}

// LeavesTablesFlushed is true of a fix that ends a FLUSH behind a query. Nobody can open that query's tables until it ends, even so.
func (g *Graph) LeavesTablesFlushed(fix Fix) bool {
	return slices.ContainsFunc(fix.Targets, func(id string) bool {
		w := g.Wait(id)
		return w != nil && w.Lock.Kind == model.KindFlush && g.Session(id).Running().Verb == "FLUSH"
	})
}
