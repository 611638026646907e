package scene

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/model"
	"locktop/source"
)

// Fault is a way in which a reading can be wrong.
type Fault string

// The faults.
const (
	MissedWaiter Fault = "a waiter missed"
	FalseWaiter  Fault = "a false waiter"
	UnknownRoot  Fault = "an unknown root"
	// InnocentRoot is one whose waiters all moved before it was ended.
	InnocentRoot Fault = "an innocent root"
	// MissedHolder leaves a waiter where it was, after all the roots were ended.
	MissedHolder Fault = "a holder missed"
	// WrongStatement is a locking statement that is not marked as inferred, and did not take the lock.
	WrongStatement Fault = "a wrong statement"
	// MoreSure is a reading that claims more after one kind of statement has failed.
	MoreSure Fault = "surer with less evidence"
	// Disagrees is an answer whose parts contradict each other.
	Disagrees Fault = "an answer at odds with itself"
)

// Verdict is the server's judgement of one reading.
type Verdict struct {
	Waiters int
	// Inferred is set when a holder was marked as a guess, and Ranked when it was one of several candidates.
	Inferred, Ranked bool
	// Misranked is set when the likeliest of those held nothing in the way.
	Misranked bool
	// Statements has the outcome for each locking statement that could be judged.
	Statements []lab.Outcome
	Fault      Fault
	Detail     string

	sent   Scene
	claims []claim
}

// Options are the server options by which the judge sees more than a default server shows.
var Options = []string{"--performance-schema=ON", "--performance-schema-instrument=wait/lock/metadata/sql/mdl=ON"}

// AsDefault rewrites locktop's statements so that it sees only what a default server of the version shows.
func AsDefault(version string) func(statement string) string {
	switch version {
	case "5.7":
		return strings.NewReplacer("'wait/lock/metadata/sql/mdl'", "'off'").Replace
	case lab.MariaDB:
		return strings.NewReplacer("'performance_schema',", "").Replace
	}
	return nil
}

func look(ctx context.Context, live source.Source) (*diagnose.Graph, error) {
	lab.RefreshTrx()
	snapshot, err := live.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return diagnose.Analyze(snapshot, model.DefaultLimits()), nil
}

// Read takes a reading during which no statement returned.
func (p *Playing) Read(ctx context.Context, live source.Source) (*diagnose.Graph, []*lab.Session) {
	for slow := false; ; {
		waiters := p.Waiters()
		g, err := look(ctx, live)
		if p.Err = cmp.Or(p.Err, err); p.Err != nil {
			return nil, nil
		}
		switch {
		case !slices.Equal(waiters, p.Waiters()):
			p.Settle()
		case len(g.Snapshot.Waits) != len(waiters) && !slow: // a statement may only be slow
			slow = true
			time.Sleep(time.Second)
		default:
			return g, waiters
		}
	}
}

// Judge checks a reading by ending its roots one at a time, in an order that
// depends on the scene. With guessesMayErr, an inferred root may be innocent.
func (p *Playing) Judge(ctx context.Context, live source.Source, guessesMayErr bool) Verdict {
	if len(p.Waiters()) == 0 {
		return Verdict{}
	}
	g, waiters := p.Read(ctx, live)
	if p.Err != nil {
		return Verdict{}
	}
	v := Verdict{Waiters: len(waiters), Inferred: slices.ContainsFunc(g.Snapshot.Waits, func(w model.Wait) bool { return w.Inferred() })}
	v.claims = p.claims(g)
	misrank := func(id string) {
		v.Misranked, v.Detail = true, p.letter(id)+" is ranked first; locktop said: "+p.Describe(g)
	}
	firstFor := likeliestCandidates(g)
	v.Ranked = len(firstFor) > 0
	for id, waiters := range firstFor {
		if g.Wait(id) != nil && !p.sharesAnObject(id, waiters[0]) { // it is no root, so it will not be ended
			misrank(id)
		}
	}
	fail := func(fault Fault, id string) Verdict {
		v.Fault, v.Detail = fault, p.letter(id)+"; locktop said: "+p.Describe(g)
		return v
	}
	for _, s := range waiters {
		if g.Wait(s.ID) == nil {
			return fail(MissedWaiter, s.ID)
		}
	}
	for _, w := range g.Snapshot.Waits {
		if !slices.Contains(waiters, p.session(w.Waiter)) {
			return fail(FalseWaiter, w.Waiter)
		} else if len(w.Blockers) == 0 {
			return fail(UnknownRoot, w.Waiter)
		}
	}
	stuck, roots := p.positions(), slices.Clone(g.Roots)
	order := rand.New(rand.NewPCG(uint64(len(p.scene.String())), 0))
	order.Shuffle(len(roots), func(i, j int) { roots[i], roots[j] = roots[j], roots[i] })
	// The likeliest candidates go last: if their waiters are still there, they were holders.
	isLikeliest := func(root diagnose.Root) bool { return firstFor[root.ID] != nil }
	others := slices.DeleteFunc(slices.Clone(roots), isLikeliest)
	likeliest := slices.DeleteFunc(roots, func(root diagnose.Root) bool { return !isLikeliest(root) })
	for _, root := range append(others, likeliest...) {
		needed := slices.ContainsFunc(g.Waiters(root.ID), func(w *model.Wait) bool { return stuck[w.Waiter] != "" })
		excused := p.deadlocked || root.Cycle != nil || guessesMayErr && root.Inferred()
		if !needed && !excused {
			return fail(InnocentRoot, root.ID)
		}
		holdsUp := slices.ContainsFunc(firstFor[root.ID], func(waiter string) bool { return stuck[waiter] != "" })
		if isLikeliest(root) && !holdsUp && !p.deadlocked {
			misrank(root.ID)
		}
		for _, id := range append([]string{root.ID}, root.Cycle...) {
			if !p.end(g.Session(id)) {
				return v
			}
		}
		p.drain(stuck)
	}
	if len(stuck) > 0 { // a busy machine may only be slow
		time.Sleep(time.Second)
		p.drain(stuck)
	}
	for id := range stuck {
		return fail(MissedHolder, id)
	}
	return v
}

// likeliestCandidates lists the waiters for which each connection is the first of several guesses.
func likeliestCandidates(g *diagnose.Graph) map[string][]string {
	firstFor := map[string][]string{}
	for _, w := range g.Snapshot.Waits {
		if w.Inferred() && !w.Queued && len(w.Blockers) > 1 {
			firstFor[w.Blockers[0]] = append(firstFor[w.Blockers[0]], w.Waiter)
		}
	}
	return firstFor
}

// sharesAnObject reports whether the server lists a lock of the holder's on what the waiter wants, or lists no request.
func (p *Playing) sharesAnObject(holder, waiter string) bool {
	objects := func(id, status string) map[string]string {
		return p.Pairs(`SELECT CONCAT_WS(' ', object_type, object_name), '' FROM performance_schema.metadata_locks
			JOIN performance_schema.threads ON thread_id = owner_thread_id WHERE lock_status = '` + status + "' AND processlist_id = " + id)
	}
	held := objects(holder, "GRANTED")
	for wanted := range objects(waiter, "PENDING") {
		_, holds := held[wanted]
		return holds
	}
	return true
}

// end reports false if the root cannot be ended.
func (p *Playing) end(root *model.Session) bool {
	if s := p.session(root.ID); s != nil {
		p.kill(s)
	}
	return root.Trx == nil || !root.Trx.Prepared || p.rollBackXA()
}

// kill gives up after a while: MariaDB cannot end a connection in some waits until their holder has gone.
func (p *Playing) kill(s *lab.Session) {
	if !s.Waiting() {
		s.Leave()
		return
	}
	deadline := time.Now().Add(2 * time.Second)
	p.Until("a connection to end", func() bool {
		_ = p.Exec("KILL " + s.ID) // it may have gone already
		return p.Connections("id = "+s.ID) == 0 || time.Now().After(deadline)
	})
}

// drain ends each waiter that has moved, so that those behind it get their turn, and forgets it.
func (p *Playing) drain(stuck map[string]string) {
	for before := -1; len(stuck) != before && len(stuck) > 0 && p.Err == nil; {
		before = len(stuck)
		p.Settle()
		now := p.positions()
		for id, position := range stuck {
			if now[id] != position {
				delete(stuck, id)
				p.kill(p.session(id))
			}
		}
	}
}

func (p *Playing) letter(id string) string {
	if s := p.session(id); s != nil {
		return string(rune('A' + slices.Index(p.Sessions, s)))
	}
	kind, _, _ := strings.Cut(id, ":")
	return kind
}

// Describe writes the waits as "B>A C>B,D". Inferred blockers have the likeliest first, and a question mark after them.
func (p *Playing) Describe(g *diagnose.Graph) string {
	var waits []string
	for _, w := range g.Snapshot.Waits {
		var blockers []string
		for _, id := range w.Blockers {
			blockers = append(blockers, p.letter(id))
		}
		if !w.Inferred() {
			slices.Sort(blockers)
		}
		text := p.letter(w.Waiter) + ">" + cmp.Or(strings.Join(blockers, ","), model.Unknown)
		if w.Inferred() {
			text += "?"
		}
		waits = append(waits, text)
	}
	slices.Sort(waits)
	return strings.Join(waits, " ")
}
