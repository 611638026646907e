package scene

import (
	"context"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/lab/sound"
	"locktop/internal/lab/tape"
	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
	"locktop/source/mysql"
)

// RootsAndRules checks the general rules on a scene, before the trial of its roots takes it apart.
func (c *Court) RootsAndRules(ctx context.Context) Trial { return c.RootsAndRulesWithout(ctx, "") }

// RootsAndRulesWithout withholds one of the statements that have that text in them.
func (c *Court) RootsAndRulesWithout(ctx context.Context, text string) Trial {
	trial := c.Roots(ctx)
	return func(p *Playing, live source.Live) Verdict {
		if len(p.Waiters()) == 0 {
			return trial(p, live)
		}
		c.proxy.Statements()
		all, waiters := p.Read(ctx, mysql.New(c.link))
		if p.Err != nil {
			return Verdict{}
		}
		if err := sound.Agrees(present.NewAnswer(all.Snapshot, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{})); err != nil {
			return Verdict{Fault: Disagrees, Detail: err.Error()}
		}
		sent := slices.DeleteFunc(c.proxy.Statements(), func(statement string) bool { return !strings.Contains(statement, text) })
		if len(sent) == 0 {
			return Verdict{Fault: Disagrees, Detail: "no statement has " + text}
		}
		withheld := tape.KindOf(sent[len(p.scene.String())%len(sent)])
		if fewer := c.readWithout(ctx, withheld); fewer != nil && slices.Equal(waiters, p.Waiters()) {
			if err := sound.NoSurerReading(all, fewer); err != nil {
				return Verdict{Fault: MoreSure, Detail: "without " + withheld + ": " + err.Error()}
			}
		}
		return trial(p, live)
	}
}

// readWithout takes a reading in which one kind of statement fails. It is nil if locktop then gives none.
func (c *Court) readWithout(ctx context.Context, kind string) *diagnose.Graph {
	usual := AsDefault(c.Version)
	defer c.proxy.Rewrite(usual)
	c.proxy.Rewrite(func(statement string) string {
		switch {
		case tape.KindOf(statement) == kind:
			return "SELECT withheld"
		case usual != nil:
			return usual(statement)
		}
		return statement
	})
	g, _ := look(ctx, mysql.New(c.link))
	return g
}
