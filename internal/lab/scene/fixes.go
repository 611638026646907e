package scene

import (
	"context"
	"fmt"
	"slices"

	"locktop/internal/diagnose"
	"locktop/model"
	"locktop/source"
)

// The faults of a fix.
const (
	NoFix      Fault = "no fix"
	FreedFewer Fault = "a fix freed fewer than it said"
	FreedMore  Fault = "a fix freed more than it said"
)

// Fixes is the trial of a reading's first fix. A fix that rests on a guess promises nothing.
func (*Court) Fixes(ctx context.Context) Trial {
	return func(p *Playing, live source.Live) Verdict {
		if len(p.Waiters()) == 0 {
			return Verdict{}
		}
		g, waiters := p.Read(ctx, live)
		if p.Err != nil || len(g.Roots) == 0 {
			return Verdict{}
		}
		fixes := g.Fixes()
		v := Verdict{Waiters: len(waiters), Inferred: slices.ContainsFunc(g.Snapshot.Waits, func(w model.Wait) bool { return w.Inferred() || len(w.Blockers) == 0 })}
		switch {
		case v.Inferred:
		case len(fixes) == 0:
			v.Fault, v.Detail = NoFix, p.Describe(g)
		case fixes[0].KillMode() != "":
			v.Fault, v.Detail = p.carryOut(g, fixes[0])
		}
		return v
	}
}

func (p *Playing) carryOut(g *diagnose.Graph, fix diagnose.Fix) (Fault, string) {
	before := p.positions()
	for _, id := range fix.Targets {
		delete(before, id)
		if s := p.session(id); s != nil && fix.Action == diagnose.ActionKill {
			p.kill(s)
		} else {
			p.Do("KILL QUERY " + id)
		}
	}
	freed := 0
	for again := true; again && p.Err == nil; {
		p.Settle()
		again = false
		for id := range before {
			if s := p.session(id); !s.Waiting() {
				delete(before, id)
				freed, again = freed+1, true
				s.Start("COMMIT")
			}
		}
	}
	// One that has gone on to wait for its next lock was freed, but may keep others waiting.
	movedOn, now := false, p.positions()
	for id, position := range now {
		was, waited := before[id]
		movedOn = movedOn || position != was || !waited
	}
	detail := fmt.Sprintf("%s of %s freed %d, not %d; locktop said: %s", fix.Action, p.letter(fix.Targets[0]), freed, fix.Frees, p.Describe(g))
	switch {
	case freed > fix.Frees && !p.deadlocked:
		return FreedMore, detail
	case freed < fix.Frees && !movedOn:
		return FreedFewer, detail
	}
	return "", ""
}
