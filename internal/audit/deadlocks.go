package audit

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/footprint"
	"locktop/model"
)

// This file tells each cycle as the deadlock that it would be, and joins those of one bug.

// The names of a foreseen deadlock's parties.
const (
	First  = "first"
	Second = "second"
)

// bug is the cycles of one kind, on the same tables, that share a place in the code.
type bug struct {
	Risk
	key   string
	kinds map[*kind]bool
}

func (all *kinds) deadlocks() (risks []Risk, err error) {
	found, err := all.edges()
	if err != nil {
		return nil, err
	}
	var bugs []*bug
	for _, c := range found.cycles() {
		one := c.bug()
		bugs = slices.DeleteFunc(bugs, func(other *bug) bool {
			if !one.joins(other) {
				return false
			}
			one.takeIn(other)
			return true
		})
		bugs = append(bugs, one)
	}
	for _, b := range bugs {
		for k := range b.kinds {
			b.Count += k.count
		}
		risks = append(risks, b.identified())
	}
	return risks, nil
}

func (c cycle) bug() *bug {
	d := c.deadlock()
	pattern := diagnose.PatternOf(d)
	b := &bug{kinds: map[*kind]bool{}}
	b.Risk = Risk{Kind: Deadlock, Pattern: pattern.Code, Fix: pattern.Fix, Inferred: c.level < model.Certain, Steps: c.steps()}
	for _, w := range []witness{c.first, c.second} {
		b.involve(w.wants().Table, w.steps[w.wants().step].site)
	}
	b.key = pattern.Code + " " + strings.Join(bareNames(b.Tables), " ")
	for _, k := range c.kinds {
		b.kinds[k] = true
	}
	return b
}

// joins takes code that no comment names for one place.
func (b *bug) joins(other *bug) bool {
	shares := slices.ContainsFunc(b.Origins, func(site model.SQL) bool { return slices.Contains(other.Origins, site) })
	return b.key == other.key && (shares || b.Origins == nil || other.Origins == nil)
}

// takeIn keeps the surer example, or else the earlier.
func (b *bug) takeIn(earlier *bug) {
	if b.Inferred || !earlier.Inferred {
		b.Fix, b.Inferred, b.Steps = earlier.Fix, earlier.Inferred, earlier.Steps
	}
	for _, site := range earlier.Origins {
		b.involve("", string(site))
	}
	for k := range earlier.kinds {
		b.kinds[k] = true
	}
}

// steps has each take its lock, and then each ask for the other's. A statement that does both stands once.
func (c cycle) steps() (steps []Step) {
	sides := map[string]witness{First: c.first, Second: c.second}
	for _, wants := range []bool{false, true} {
		for _, name := range []string{First, Second} {
			w := sides[name]
			l := w.holds()
			if wants {
				l = w.wants()
			}
			if wants || l.step != w.wants().step {
				step := w.steps[l.step].told()
				step.Transaction, step.Waits, step.Lock, step.Via = name, wants, l.described(), l.Via
				steps = append(steps, step)
			}
		}
	}
	return steps
}

func (s *step) told() Step {
	return Step{Place: s.Place, Statement: model.SQL(s.sql[:min(len(s.sql), maxSampleText)]), Cut: len(s.sql) > maxSampleText}
}

// described is the lock as InnoDB would report it. It has no key: a step's statement shows that.
func (l *lock) described() model.Lock {
	mode := map[bool]string{true: "X", false: "S"}[l.exclusive] + [...]string{
		record: ",REC_NOT_GAP", span: "", gap: ",GAP", entry: ",REC_NOT_GAP", newEntry: ",GAP,INSERT_INTENTION",
	}[l.part]
	return model.Lock{Kind: model.KindRow, Object: l.Table, Index: l.Index, Mode: mode}
}

// deadlock is the report that InnoDB would print, so that the same patterns name it and give its fix.
func (c cycle) deadlock() *model.Deadlock {
	d := &model.Deadlock{Parties: []model.Party{c.first.party(First, Second), c.second.party(Second, First)}}
	first, second := &d.Parties[0], &d.Parties[1]
	first.Wants.Place, second.Holds[0].Place = "1", "1"
	second.Wants.Place, first.Holds[0].Place = "2", "2"
	if order, _ := c.first.orderOf(c.first.holds(), c.first.wants()); order == same {
		second.Wants.Place, first.Holds[0].Place = "1", "1"
	}
	for _, s := range c.steps() {
		step := model.Step{Connection: s.Transaction, Statement: s.Statement, Cut: s.Cut, Waits: s.Waits}
		if !s.Waits {
			step.Took = []model.Lock{s.Lock}
		}
		if !s.Waits && s.Lock.Shared() && step.Parsed().Inserts() && s.Via == nil && step.Parsed().Targets("", s.Lock.Object) {
			step.Error = errDuplicate
		}
		d.Steps = append(d.Steps, step)
	}
	return d
}

func (w witness) party(name, other string) model.Party {
	held, wanted := w.holds(), w.wants()
	waitsIn := &w.steps[wanted.step]
	p := model.Party{Connection: name, Blocker: other, Statement: waitsIn.told().Statement, Wants: new(wanted.described())}
	if held.part == newEntry && wanted.part == newEntry { // it meets the other's row with the same key
		p.Wants.Mode = "S,REC_NOT_GAP"
	}
	p.Holds, p.Access = []model.Held{{Lock: held.described()}}, cmp.Or(waitsIn.shape.scan, w.steps[held.step].shape.scan)
	if held.part == newEntry { // which it has now made
		p.Holds[0].Mode, p.Changed, p.WantsLive = "X,REC_NOT_GAP", 1, true
	}
	if held.step != wanted.step {
		p.Earlier = []model.SQL{w.steps[held.step].told().Statement}
	}
	for _, l := range []*lock{held, wanted} {
		if n := len(l.Via); n > 0 && l.Via[n-1].Way == footprint.Parent {
			p.ForeignKey, p.Changed = l.Via[n-1].Name, 1
		}
	}
	if wanted.part == newEntry && wanted.Unique && waitsIn.shape.LooksUp != nil {
		p.UniqueKey = wanted.Index
	}
	return p
}
