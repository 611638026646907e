package timeline

import (
	"slices"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/internal/track"
	"locktop/model"
)

// spell is an incident that may yet go on. Its Ending is how it stands.
type spell struct {
	Incident
	// Over is set once nothing can continue it.
	Over bool
	// Lead is how long before its first reading it is known to have begun.
	Lead time.Duration

	// Sums are those of contention, which a pile-up has last Hidden at that time.
	Sums   sums
	Hidden time.Time

	// Causes are those of a pile-up's roots. PeakStuck is set if it stood still at its Peak.
	Causes []stallCause

	PeakStuck bool
	// GaveUp is set when its last waiters timed out.
	GaveUp bool

	// Caught has the ids of a burst's latest deadlocks.
	Caught []string
}

// stallCause is what two roots have in common if the same code made them.
type stallCause struct{ Table, Kind, Site, User string }

// KindOf stands for a statement's place in the code, where no tags name that. One line can send many forms of a statement.
func KindOf(st *sqltext.Statement) string {
	if st.Tags.Site() != "" {
		return ""
	}
	return sqltext.Parse(st.Shape, st.Cut).Gist()
}

func causeOf(g *diagnose.Graph, root string) stallCause {
	hold := g.Locking(root)
	st := sqltext.Parse(hold.Statement, hold.Cut)
	return stallCause{g.Waiters(root)[0].Lock.Object, KindOf(st), st.Tags.Site(), g.Session(root).User}
}

const (
	// A root that nobody waits for keeps its incident open for so long. One with no transaction cannot be seen meanwhile.
	rootPatience, unseenRootPatience   = 5 * time.Minute, time.Minute
	mostStalls, mostCauses, mostShapes = 500, 50, 10
)

func (sp *spell) mayGoOn(s *step) bool {
	return sp.Trouble.Continues(sp.Until, s.At) || sp.Trouble.Continues(sp.Hidden, s.At)
}

// concerns reports whether the contention was mostly for the tables on which someone now stands still, as far as that is known.
func (sp *spell) concerns(s *model.Snapshot) bool {
	standing := slices.DeleteFunc(slices.Clone(s.Waits), func(w model.Wait) bool { return s.MotionOf(&w) == model.Moving })
	if len(standing) == 0 {
		standing = s.Waits
	}
	var all, forThose float64
	for lock, waited := range sp.Sums.Objects {
		if all += waited; slices.ContainsFunc(standing, func(w model.Wait) bool { return w.Lock.Object == lock.Object }) {
			forThose += waited
		}
	}
	return 2*forThose >= all
}

// claims reports whether a reading's waiters are this pile-up's.
func (sp *spell) claims(s *step) bool {
	if s.graph == nil {
		return false
	}
	unbroken := sp.Calm.IsZero() && !s.followsGap()
	drains := s.longest() >= model.StuckSeconds
	if unbroken && (s.isPileUp() || drains) {
		return true
	}
	return slices.ContainsFunc(s.standingRoots(), func(root string) bool {
		sameCause := s.isPileUp() && sp.mayGoOn(s) && slices.Contains(sp.Causes, causeOf(s.graph, root))
		return sameCause || sp.stallOf(s.graph.Session(root), s) != nil
	})
}

// standingRoots leaves out those that are only passing through a queue.
func (s *step) standingRoots() (roots []string) {
	for _, root := range s.graph.Roots[:min(len(s.graph.Roots), mostStalls)] {
		if s.graph.Motion(root.ID) != model.Moving {
			roots = append(roots, root.ID)
		}
	}
	return roots
}

// stallOf finds the stall that a session is still in.
func (sp *spell) stallOf(session *model.Session, s *step) *Stall {
	at := slices.IndexFunc(sp.Stalls, func(stall Stall) bool {
		switch {
		case stall.Root != session.ID:
			return false
		case stall.Trx != nil:
			return stall.goesOnIn(session)
		}
		return s.At.Sub(stall.Until) <= unseenRootPatience || stall.Gone.IsZero() && session.Idle && session.Time.About() >= s.At.Sub(stall.Until).Seconds()
	})
	if at < 0 {
		return nil
	}
	return &sp.Stalls[at]
}

// goesOnIn takes a transaction that cannot be told apart for the same.
func (s Stall) goesOnIn(session *model.Session) bool {
	return track.Transaction(s.Trx, session.Trx) != track.Different
}

func (sp *spell) take(s *step) {
	if sp.Until.IsZero() && sp.Trouble == Contended {
		sp.Lead = s.sinceSeen()
	}
	sp.Until, sp.Calm, sp.Ending = s.At, time.Time{}, Ongoing
	sp.Waited += s.waited
	sp.countFailures(s)
	sp.MostWaiters, sp.Longest = max(sp.MostWaiters, s.MostWaiters()), max(sp.Longest, s.longest())
}

func (sp *spell) takeWaiting(s *step) {
	sp.take(s)
	s.waited = 0 // it has found its owner
	if sp.Trouble == Contended {
		sp.Sums.add(samplesSince(s.snapshot, s.before), s.snapshot.GaveUp)
		return
	}
	sp.takePeak(s)
	for _, root := range s.standingRoots() {
		sp.takeRoot(s, root)
	}
	sp.followRoots(s)
}

func (sp *spell) takeRoot(s *step, root string) {
	session := s.graph.Session(root)
	if stall := sp.stallOf(session, s); stall != nil {
		stall.see(session, s.At)
		return
	}
	if s.condition != Blocked {
		return
	}
	if len(sp.Stalls) == mostStalls { // the first is what began it, and the last say how it ended
		sp.Stalls = slices.Delete(sp.Stalls, 1, 2)
	}
	stall := Stall{Root: root, Table: s.graph.Waiters(root)[0].Lock.Object, From: s.At, Trx: session.Trx}
	stall.see(session, s.At)
	sp.Stalls = append(sp.Stalls, stall)
	if cause := causeOf(s.graph, root); len(sp.Causes) < mostCauses && !slices.Contains(sp.Causes, cause) {
		sp.Causes = append(sp.Causes, cause)
	}
}

func (s *Stall) see(root *model.Session, at time.Time) {
	s.Until, s.Gone = at, time.Time{}
	if !root.RollsBack() {
		s.HeldOn = at
	}
}

// followRoots notes each one that no longer has its transaction open.
func (sp *spell) followRoots(s *step) {
	for i := range sp.Stalls {
		stall := &sp.Stalls[i]
		if !stall.Gone.IsZero() || stall.Until.Equal(s.At) {
			continue
		}
		switch session := s.snapshot.Session(stall.Root); {
		case stall.Trx == nil || session == nil || !stall.goesOnIn(session):
			stall.Gone = s.At
		case stall.SeenRollingBack() && !session.RollsBack(): // only a statement was undone
			stall.HeldOn = s.At
		}
	}
}

// holds reports whether those who last made others wait are still there. Where one has gone and the waiters got through, the rest were not in their way.
func (sp *spell) holds() bool {
	last := sp.LastStalls()
	staying := len(slices.DeleteFunc(slices.Clone(last), func(stall Stall) bool { return !stall.Gone.IsZero() }))
	return staying > 0 && (sp.GaveUp || staying == len(last))
}

// LastStalls are those of the last reading in which a pile-up stood still.
func (i *Incident) LastStalls() (last []Stall) {
	for _, stall := range i.Stalls {
		switch {
		case len(last) == 0 || stall.Until.After(last[0].Until):
			last = []Stall{stall}
		case stall.Until.Equal(last[0].Until):
			last = append(last, stall)
		}
	}
	return last
}

// pause takes a reading in which the spell had no part.
func (sp *spell) pause(s *step) {
	justStopped, inLull := sp.Calm.IsZero(), sp.mayGoOn(s)
	if justStopped {
		sp.Calm = s.At
	}
	if sp.Over = !inLull; sp.Trouble != PileUp {
		if sp.Over && sp.Ending == Ongoing {
			sp.Ending = Subsided
		}
		return
	}
	if justStopped && sp.Ending != NotSeen {
		timeouts := sp.countFailures(s)
		sp.Waited += s.waited
		s.waited = 0 // another that has just stopped does not count it again
		sp.GaveUp = timeouts > 0 && timeouts >= int64(s.before.Waiters)
	}
	sp.followRoots(s)
	holds := sp.holds()
	switch {
	case sp.Ending != Ongoing:
	case sp.GaveUp && (holds || justStopped):
		sp.Ending = TimedOut
	case holds:
		sp.Ending = Subsided
	default:
		sp.Ending = Released
	}
	sp.Credit(s.snapshot.Kills)
	if sp.Ending == Killed {
		return
	}
	// Whoever has given up may come back.
	quiet := s.At.Sub(sp.Until)
	if holds && inLull && sp.Ending != NotSeen {
		sp.Ending = Ongoing
	}
	unseenRoot := sp.GaveUp && slices.ContainsFunc(sp.Stalls, func(stall Stall) bool { return stall.Trx == nil })
	sp.Over = !inLull && (!holds || quiet > rootPatience) && (!unseenRoot || quiet > unseenRootPatience)
}

// countFailures returns the step's timeouts. InnoDB counts only those for rows, and only the history shows the others.
func (sp *spell) countFailures(s *step) (timeouts int64) {
	timeouts = max(s.growth.Timeouts.Amount, int64(len(s.snapshot.GaveUp)))
	sp.Timeouts += timeouts
	sp.Deadlocks += s.growth.Deadlocks.Amount
	sp.MetadataDeadlocks += s.growth.MetadataDeadlocks().Amount
	return timeouts
}

// catch counts each of a burst's deadlocks once.
func (sp *spell) catch(deadlocks []model.Deadlock) {
	const remembered = 20
	for _, d := range deadlocks {
		if slices.Contains(sp.Caught, d.ID) {
			continue
		}
		sp.Caught = append(sp.Caught[max(len(sp.Caught)-remembered, 0):], d.ID)
		bug := diagnose.BugOf(&d).Key()
		switch at := slices.IndexFunc(sp.Shapes, func(other DeadlockShape) bool { return diagnose.BugOf(&other.Example).Key() == bug }); {
		case at >= 0 && diagnose.IsBetterExample(&d, &sp.Shapes[at].Example):
			sp.Shapes[at] = DeadlockShape{sp.Shapes[at].Caught + 1, d}
		case at >= 0:
			sp.Shapes[at].Caught++
		case len(sp.Shapes) < mostShapes:
			sp.Shapes = append(sp.Shapes, DeadlockShape{1, d})
		}
	}
}
