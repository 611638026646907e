package present

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/locking"
	"locktop/internal/reason"
	"locktop/internal/words"
	"locktop/model"
)

// mostLocks bounds the locks that one session's details list.
const mostLocks = 10

// Details tells all about one session. It adds what was read on demand, if anything.
func Details(g *diagnose.Graph, id string, more model.Details, width int) []Line {
	s := g.Session(id)
	var lines []Line
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("Connection", Connection(s))
	lines = append(lines, causes(g, id, width)...)
	add("Program", cmp.Or(more.Program, Program(s)))
	hold := g.Locking(id)
	if len(g.Waiters(id)) > 0 && id != model.Unknown && s.Applier == "" {
		add("Locked by", LockedBy(hold))
		for _, field := range Source(hold, AllTags(hold), s.Transcript(hold)) {
			add(field[0], field[1])
		}
	}
	lines = append(lines, longHistoryOffer(g.Snapshot, hold, width)...)
	add("Transaction", Transaction(s.Trx, g.Snapshot.Server))
	lines = append(lines, Process(g, id, width)...)
	seen := transcriptOf(g, id, more)
	if len(seen.Statements) == 1 && seen.Running {
		running := seen.Statements[0]
		add("Running", Brief(running.SQL, running.Cut))
		if hold.Statement == "" {
			add("From", Origin(TagsOf(running.SQL)))
		}
	} else {
		lines = append(lines, Transcript(seen, hold.Inferred(), width)...)
	}
	if w := g.Wait(id); w != nil {
		holder := "held by "
		if w.Queued {
			holder = "queued behind "
		}
		holder += cmp.Or(words.List(w.Blockers), "a holder that "+Say(reason.Witness(g.Snapshot.Server))+" does not name")
		if w.Held != "" {
			holder += " [" + w.Held + "]"
		}
		add("Waits for", fmt.Sprintf("%s; %s, %s", Lock(w.Lock), timeCell(w.Age), holder))
		lines = append(lines, Field("  inferred", Warn.Span(Sentence(Evidence(w.Certainty))), width)...)
	}
	label := "Blocks"
	for _, text := range wantedFrom(g, id) {
		add(label, text)
		label = ""
	}
	for i, text := range heldLocks(g, id, more.Locks) {
		add(map[bool]string{true: "Holds"}[i == 0], text)
	}
	for _, note := range slices.Concat(more.LocksMissing, more.Notes) {
		lines = append(lines, Field("Note", Warn.Span(Say(note)), width)...)
	}
	if root := g.RootOf(id); root != nil && len(Findings(root)) > 1 {
		lines = slices.Concat(lines, []Line{nil}, findingLines(Findings(root)[1:], width))
	}
	if leak := Leak(g, id); leak != nil {
		add("Pool", LeakAdvice(leak))
	}
	return lines
}

// causes has the main one, with its fix. The lesser ones follow the evidence.
func causes(g *diagnose.Graph, id string, width int) (lines []Line) {
	root := g.RootOf(id)
	if hazard := g.Hazard(id); root == nil && hazard != nil {
		return findingLines([]diagnose.Finding{*hazard}, width)
	} else if root == nil {
		return nil
	}
	if root.ID != id {
		lines = Field("Root", Plain.Span(Who(g.Session(root.ID))), width)
	}
	main := Findings(root)
	return slices.Concat(lines, findingLines(main[:min(len(main), 1)], width), Field("Inferred", Warn.Span(Sentence(Evidence(root.Certainty))), width))
}

// heldLocks folds those that every statement takes, unless somebody waits for one.
func heldLocks(g *diagnose.Graph, id string, locks []model.LockCount) (texts []string) {
	var routine []string
	for _, count := range locks {
		l := count.Lock
		isRoutine := slices.Contains([]string{"IS", "IX", "SHARED_READ", "SHARED_WRITE"}, l.Mode) && l.Kind != model.KindRow && l.Object != ""
		if !isRoutine || slices.ContainsFunc(g.Waiters(id), func(w *model.Wait) bool { return w.Lock.Kind == l.Kind && w.Lock.Object == l.Object }) {
			texts = append(texts, lockCount(count))
		} else if !slices.Contains(routine, l.Object) {
			routine = append(routine, l.Object)
		}
	}
	if routine != nil {
		texts = append(texts, "the usual locks of a reader or writer on "+words.List(routine))
	}
	return texts
}

// longHistoryOffer repeats the reading's notice beside a statement that the long history would have kept.
func longHistoryOffer(s *model.Snapshot, hold model.Hold, width int) []Line {
	at := slices.IndexFunc(s.Notices, func(n model.Notice) bool { return n.Problem.Is(reason.LongHistoryOff) })
	if at < 0 || DoubtOf(hold) != locking.Forgotten {
		return nil
	}
	return Field("  next time", Plain.Span(Say(s.Notices[at].Fix)), width)
}

// transcriptOf prefers the reading's own statements, among which its locking one is marked.
func transcriptOf(g *diagnose.Graph, id string, more model.Details) model.Transcript {
	s, hold := *g.Session(id), g.Locking(id)
	if len(s.Earlier) == 0 && len(more.Earlier) > 0 {
		s.Earlier, hold.Step = more.Earlier, 0
	}
	if len(more.Statement) > len(s.LatestStatement().SQL) && s.Statement != "" {
		s.Whole = more.Statement
	}
	return s.Transcript(hold)
}

// DetailsInFull lists a session's statements whole, where Details has abridged them.
func DetailsInFull(g *diagnose.Graph, id string, more model.Details, width int) []Line {
	return inFull(transcriptOf(g, id, more), width)
}

// Program is the client's name and process, where the server has them.
func Program(s *model.Session) string {
	if s.PID == "" {
		return s.Program
	}
	return strings.TrimPrefix(s.Program+", pid "+s.PID, ", ")
}

// LockedBy is the statement that took a lock, and how long ago.
func LockedBy(h model.Hold) string {
	if !h.Held.Known() {
		return Statement(h)
	}
	return fmt.Sprintf("%s; held for %s, %s of it idle", Statement(h), Time(h.Held), words.Span(h.IdleSeconds))
}

func lockCount(c model.LockCount) string {
	if c.Lock.Kind != model.KindRow {
		return Lock(c.Lock)
	}
	return fmt.Sprintf("%s of %s [%s]", words.Count(c.Count, "record lock"), where(c.Lock), c.Lock.Mode)
}

// Connection says who a session is, and what it is doing.
func Connection(s *model.Session) string {
	parts := []string{Who(&model.Session{ID: s.ID, User: s.User, Host: s.Host, Applier: s.Applier, Channel: s.Channel})}
	if s.DB != "" {
		parts = append(parts, "schema "+s.DB)
	}
	if s.Node != "" {
		parts = append(parts, "node "+s.Node)
	}
	switch {
	case s.Role == model.Detached:
		parts = append(parts, "no connection")
	case s.RollsBack(): // its Time counts from its last statement
		parts = append(parts, "rolling back")
	case !s.Time.Bounded():
		parts = append(parts, cmp.Or(activity(s), "doing what is not known"))
	case activity(s) != "":
		parts = append(parts, activity(s)+" for "+words.Span(s.Time.About()))
	}
	if s.State != "" {
		parts = append(parts, `state "`+s.State+`"`)
	}
	return strings.Join(parts, ", ")
}

// Transaction sums up an open transaction, and is "" for none.
func Transaction(t *model.Transaction, server model.Server) string {
	if t == nil {
		return ""
	}
	parts := []string{strings.TrimSpace(t.ID + " open for " + Time(t.Age))}
	if t.Isolation != "" {
		parts = append(parts, t.Isolation)
	}
	if t.Locked != nil {
		parts = append(parts, words.Count(*t.Locked, "row")+" locked")
	}
	return strings.Join(append(parts, Changes(t, server.Flavor)), ", ")
}

// Changes is how much a rollback would undo.
func Changes(t *model.Transaction, flavor model.Flavor) string {
	if flavor == model.TiDB {
		return words.Count(t.Changed, "key") + " locked or written"
	}
	if t.Locked == nil {
		return "the rows it has changed are not known, because InnoDB did not list it"
	}
	return words.Count(t.Changed, "row") + " changed"
}

// Lock names a lock in full, with the server's own mode last.
func Lock(l model.Lock) string {
	text := where(l)
	if l.Kind != model.KindRow {
		text = strings.TrimSpace(string(l.Kind) + " lock " + text)
	}
	if mode := modeOf(l); mode != "" {
		text = strings.TrimPrefix(text+": "+mode, ": ")
	}
	if l.Mode != "" {
		text += " [" + l.Mode + "]"
	}
	return text
}

// wantedFrom lists the locks that others want from a session, the most wanted first.
func wantedFrom(g *diagnose.Graph, id string) []string {
	var locks []model.Lock
	waiters := map[model.Lock][]string{}
	for _, w := range g.Waiters(id) {
		if waiters[w.Lock] == nil {
			locks = append(locks, w.Lock)
		}
		waiters[w.Lock] = append(waiters[w.Lock], w.Waiter)
	}
	slices.SortStableFunc(locks, func(a, b model.Lock) int { return cmp.Compare(len(waiters[b]), len(waiters[a])) })
	var texts []string
	for _, l := range locks[:min(len(locks), mostLocks)] {
		who := waiters[l][0] + " wants "
		if n := len(waiters[l]); n > 1 {
			who = fmt.Sprintf("%d want ", n)
		}
		texts = append(texts, who+Lock(l))
	}
	if rest := len(locks) - mostLocks; rest > 0 {
		texts = append(texts, "and "+words.Count(rest, "more lock"))
	}
	return texts
}
