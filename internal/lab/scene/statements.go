package scene

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source/mysql"
)

// claim is what a reading says of how one holder took one lock.
type claim struct {
	hold model.Hold
	lock model.Lock
	// holder is all that the holder has sent, and waiter the statement that waits.
	holder Scene
	waiter Step
}

func (p *Playing) claims(g *diagnose.Graph) (claims []claim) {
	if p.hadVictim { // whose statements have been undone
		return nil
	}
	for i := range g.Snapshot.Waits {
		w := &g.Snapshot.Waits[i]
		waiter := p.sentBy(w.Waiter)
		if w.Queued || len(waiter) == 0 {
			continue
		}
		for _, id := range w.Blockers {
			c := claim{g.HoldOf(id, w), w.Lock, p.sentBy(id), waiter[len(waiter)-1]}
			known := slices.ContainsFunc(claims, func(other claim) bool { return other.hold.Covers(w.Lock) && slices.Equal(other.holder, c.holder) })
			if !known && c.holder != nil && g.CandidatesOf(id) == nil {
				claims = append(claims, c)
			}
		}
	}
	return claims
}

func (p *Playing) sentBy(id string) (steps Scene) {
	for _, step := range p.sent {
		if p.Sessions[step.Connection].ID == id {
			steps = append(steps, step)
		}
	}
	return steps
}

// judgeStatements needs the server to itself, for it plays each holder's statements again.
func (c *Court) judgeStatements(ctx context.Context, v *Verdict) error {
	for _, claim := range v.claims {
		truth, found, err := c.lockingStep(ctx, claim)
		if err != nil {
			return err
		}
		if !found {
			continue
		}
		said := string(claim.hold.Statement)
		isTrue := said == truth.text() || claim.hold.Cut && strings.HasPrefix(truth.text(), strings.TrimSuffix(said, "..."))
		outcome := lab.OutcomeOf(claim.hold, isTrue)
		v.Statements = append(v.Statements, outcome)
		if outcome == lab.Wrong && v.Fault == "" {
			v.Fault, v.Detail = WrongStatement, fmt.Sprintf("%s was taken by %s, not by %.80s", present.LockBrief(claim.lock), truth.SQL, said)
		}
	}
	return nil
}

// lockingStep is the holder's last step before which the waiter would not have waited for that lock.
// There is none where the wait also depends on what other connections did.
func (c *Court) lockingStep(ctx context.Context, claim claim) (step Step, found bool, err error) {
	var working []int
	for i, step := range claim.holder {
		if !slices.Contains(openings, step.SQL) && step.SQL != chatter && step.SQL != savepoint {
			working = append(working, i)
		}
	}
	if len(working) == 1 {
		return claim.holder[working[0]], true, nil
	}
	for n, at := range slices.Backward(working) {
		if n > 0 {
			waitsAlready, err := c.waitsAfter(ctx, claim, at)
			if err != nil {
				return Step{}, false, err
			}
			if waitsAlready {
				continue
			}
		}
		found, err = c.waitsAfter(ctx, claim, at+1)
		return claim.holder[at], found, err
	}
	return Step{}, false, nil
}

// waitsAfter plays so many of the holder's steps, and then the waiter's.
func (c *Court) waitsAfter(ctx context.Context, claim claim, steps int) (bool, error) {
	var scene Scene
	for _, step := range claim.holder[:steps] {
		scene = append(scene, Step{0, step.SQL})
	}
	p := c.Play(append(scene, Step{1, "BEGIN"}, Step{1, claim.waiter.SQL}))
	waits := false
	if len(p.Waiters()) == 1 && p.Sessions[1].Waiting() {
		if g, _ := p.Read(ctx, mysql.New(c.link)); g != nil && len(g.Snapshot.Waits) == 1 {
			lock := g.Snapshot.Waits[0].Lock
			sameRecord := lock.Index == claim.lock.Index && lock.Key == claim.lock.Key
			waits = lock.Kind == claim.lock.Kind && lock.Object == claim.lock.Object && (sameRecord || lock.Kind != model.KindRow)
		}
	}
	return waits, p.Close()
}
