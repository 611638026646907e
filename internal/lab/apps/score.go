package apps

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"locktop/internal/connect"
	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/link"
	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/server"
	"locktop/internal/sqltext"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// Judge compares a hold with what the application says. The hold may have only the shape of its statement, or its start.
func (c Checkout) Judge(hold model.Hold) lab.Outcome {
	said, truth := sqltext.Parse(hold.Statement, hold.Cut), sqltext.Parse(c.Statement, false)
	isTrue := said.Shape == truth.Shape
	if hold.Cut {
		const compared = 500
		isTrue = len(said.Shape) > compared && strings.HasPrefix(truth.Shape, said.Shape[:compared])
	}
	hasValues := !strings.Contains(said.Text, "?") && !strings.Contains(truth.Text, "?")
	if isTrue && !hold.Cut && hasValues {
		isTrue = reflect.DeepEqual(said.Tables, truth.Tables)
	}
	line := fileOf(hold.Statement)
	return lab.OutcomeOf(hold, isTrue && (line == "" || line == c.Line))
}

// watcher is a locktop that has only the README's grants, and has seen nothing yet.
func watcher(ctx context.Context, on *lab.Server) (live source.Live, disconnect func(), err error) {
	settings, err := on.Watcher()
	if err != nil {
		return nil, nil, err
	}
	connector, err := connect.New(settings)
	if err != nil {
		return nil, nil, err
	}
	l, err := link.Open(ctx, connector, false)
	if err != nil {
		return nil, nil, err
	}
	l.Slack = time.Minute // other tests may share the machine
	return server.SourceOf(l), l.Close, nil
}

// record polls once a second for some time.
func record(ctx context.Context, live source.Live, length time.Duration, options monitor.Options) *recording.Memory {
	ctx, stop := context.WithTimeout(ctx, length)
	defer stop()
	options.Interval, options.Memory = time.Second, &recording.Memory{}
	monitor.New(live, options).Run(ctx, func(source.Status) {})
	return options.Memory
}

// watched runs an application, and lets a watcher look at it.
func (a App) watched(ctx context.Context, on *lab.Server, workers int, hold time.Duration, look func(*Running, source.Live) error) error {
	live, disconnect, err := watcher(ctx, on)
	if err != nil {
		return err
	}
	defer disconnect()
	running, err := a.Start(on, workers, hold)
	if err != nil {
		return err
	}
	lab.RefreshTrx() // the locktop before this one may just have read that table
	return errors.Join(look(running, live), running.Stop())
}

// Hung lets one checkout stop before its commit, and judges the first reading.
func (a App) Hung(ctx context.Context, on *lab.Server) (hold model.Hold, outcome lab.Outcome, err error) {
	err = a.watched(ctx, on, 2, time.Hour, func(running *Running, live source.Live) error {
		snapshot, err := live.Snapshot(ctx)
		if err != nil {
			return err
		}
		g := diagnose.Analyze(snapshot, model.DefaultLimits())
		if len(g.Roots) != 1 || g.Roots[0].Inferred() || !g.Session(g.Roots[0].ID).Idle {
			return fmt.Errorf("%s on %s: the roots are %+v", a.Name, on.Version, g.Roots)
		}
		hold = g.Locking(g.Roots[0].ID)
		outcome = running.Checkouts()[0].Judge(hold)
		return nil
	})
	return hold, outcome, err
}

// Handed lets a checkout hang that one reading has seen wait. It judges the next reading, and gives the line that this names.
func (a App) Handed(ctx context.Context, on *lab.Server) (outcome lab.Outcome, line string, err error) {
	err = a.watched(ctx, on, 3, time.Hour, func(running *Running, live source.Live) error {
		var g *diagnose.Graph
		for reading := range 2 {
			snapshot, err := live.Snapshot(ctx)
			if err != nil {
				return err
			}
			if g = diagnose.Analyze(snapshot, model.DefaultLimits()); len(g.Roots) != 1 {
				return fmt.Errorf("%s on %s: the roots are %+v", a.Name, on.Version, g.Roots)
			}
			if reading == 0 {
				running.Do("KILL " + g.Roots[0].ID)
				running.Until("the next checkout to hang", func() bool { return len(running.Checkouts()) == 2 })
				lab.RefreshTrx()
			}
		}
		hold := g.Locking(g.Roots[0].ID)
		outcome, line = running.Checkouts()[1].Judge(hold), fileOf(hold.Statement)
		return nil
	})
	return outcome, line, err
}

// Profile is how locktop shared out the waiting of a busy application.
type Profile struct {
	// Shares has each outcome's part of the waiting, and Line the part that went to the true statement at its true line.
	Shares map[lab.Outcome]float64
	Line   float64
	// Wrong has the statements that were wrongly named as certain, in any sample.
	Wrong []model.SQL
	Blame timeline.Blame
	Truth Timed
}

// Right is the part of the waiting that went to the true statement, marked as a guess or not.
func (p Profile) Right() float64 { return p.Shares[lab.Right] + p.Shares[lab.RightGuess] }

// Busy samples four clients, whose checkouts each hold the lock for 150 ms, as profile does.
func (a App) Busy(ctx context.Context, on *lab.Server, length time.Duration) (p Profile, err error) {
	const workers, hold = 4, 150 * time.Millisecond
	err = a.watched(ctx, on, workers, hold, func(running *Running, live source.Live) error {
		memory := record(ctx, live, length, monitor.Options{AlwaysSample: true})
		time.Sleep(workers * hold) // for the last waits to end
		if p, err = profileOf(ctx, memory, running.Checkouts()[0].Judge); err == nil {
			marks := memory.Marks()
			p.Truth = running.Between(marks[0].At, marks[len(marks)-1].At)
		}
		return err
	})
	return p, err
}

func profileOf(ctx context.Context, memory *recording.Memory, judge func(model.Hold) lab.Outcome) (p Profile, err error) {
	if n := len(memory.Marks()); n < 2 {
		return p, fmt.Errorf("only %d readings", n)
	}
	whole, err := study.Of(ctx, memory, study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords})
	if err != nil {
		return p, err
	}
	p = Profile{Shares: map[lab.Outcome]float64{}, Blame: whole.Blame}
	p.score(judge)
	for _, mark := range memory.Marks() {
		reading, err := memory.Reading(mark.Seq)
		if err != nil {
			return p, err
		}
		p.findWrong(reading.Samples, judge)
	}
	return p, nil
}

func (p *Profile) score(judge func(model.Hold) lab.Outcome) {
	for _, b := range p.Blame.Blockers {
		if b.User != "shop" && !b.Uncharged { // a restocking client holds the row too, for an instant
			continue
		}
		outcome := judge(model.Hold{Statement: b.Origin + b.Statement, Cut: b.Cut, Certainty: b.Certainty})
		p.Shares[outcome] += b.Share
		if (outcome == lab.Right || outcome == lab.RightGuess) && fileOf(b.Origin) != "" {
			p.Line += b.Share
		}
	}
}

func (p *Profile) findWrong(samples []model.Sample, judge func(model.Hold) lab.Outcome) {
	for _, sample := range samples {
		for _, charge := range sample.Charges {
			if charge.User == "shop" && judge(charge.Hold) == lab.Wrong {
				p.Wrong = append(p.Wrong, charge.Hold.Statement)
			}
		}
	}
}

// fileOf leaves out the slash that marginalia puts first.
func fileOf(statement model.SQL) string {
	return strings.TrimPrefix(sqltext.Parse(statement, false).Tags.File(), "/")
}
