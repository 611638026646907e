package timeline

import (
	"slices"
	"time"

	"locktop/model"
)

// This file says which kills belong to an incident, and what came of them.

const (
	// killSlack allows for a reading being timed at its start, and killSettles for the locks being let go.
	killSlack, killSettles = time.Second, 2 * time.Second
	// Kills that follow each other within killGroupSpan are one fix.
	killGroupSpan = 2 * time.Second
	mostKills     = 2000
)

// Credit adds those of the kills that were sent during the incident, once each, and notes if they ended it.
func (i *Incident) Credit(kills []model.Kill) {
	if len(kills) > 0 {
		i.Kills = slices.Clone(i.Kills)
		for _, kill := range model.JoinRollbacks(kills) {
			if i.covers(kill) {
				i.addKill(kill)
			}
		}
		slices.SortStableFunc(i.Kills, func(a, b model.Kill) int { return a.At.Compare(b.At) })
	}
	if i.EndingGuessed && slices.ContainsFunc(i.Kills, func(kill model.Kill) bool { return !kill.Inferred() }) {
		i.Ending, i.EndingGuessed = Released, false // its sender has told of it since
	}
	if i.Trouble != PileUp || i.Ending != Released && i.Ending != TimedOut && i.Ending != Subsided {
		return
	}
	for _, group := range KillGroups(i.Kills) {
		if i.Verdict(group).Result == Held && len(i.stallsAfter(group)) == 0 {
			i.Ending, i.EndingGuessed = Killed, !slices.ContainsFunc(group, func(kill model.Kill) bool { return !kill.Inferred() })
		}
	}
}

func (i *Incident) covers(kill model.Kill) bool {
	run := kill.Target.Server.Run
	if kill.Outcome == model.Refused || run != (model.Run{}) && !run.Same(i.Server.Run) || i.From.Sub(kill.At) > killSlack || kill.At.Sub(i.Until) > rootPatience {
		return false
	}
	if i.Trouble == DeadlockBurst { // the server has ended each of those itself
		return slices.ContainsFunc(i.Shapes, func(s DeadlockShape) bool { return s.Example.Party(kill.Target.Session.ID) != nil })
	}
	isTarget := func(stall Stall) bool { return stall.Root == kill.Target.Session.ID && stall.lastedUntil(kill.At) }
	return i.Calm.IsZero() || kill.At.Sub(i.Calm) <= killSlack || slices.ContainsFunc(i.Stalls, isTarget)
}

func (s Stall) lastedUntil(then time.Time) bool {
	return s.Gone.IsZero() || then.Sub(s.Gone) <= killSlack
}

func (s Stall) stoodAt(then time.Time) bool {
	return s.From.Sub(then) <= killSlack && s.lastedUntil(then)
}

// wasTargetOf is false of a later stall behind the same connection, which outlives a KILL QUERY.
func (s Stall) wasTargetOf(kill model.Kill) bool {
	return s.Root == kill.Target.Session.ID && s.stoodAt(kill.At)
}

// addKill joins the accounts of one kill: the sender's own, the end of its rollback, and what the server showed.
func (i *Incident) addKill(kill model.Kill) {
	const reportedWithin = 5 * time.Second
	at := slices.IndexFunc(i.Kills, func(known model.Kill) bool {
		sameMoment := kill.Mode == model.KillConnection || known.At.Sub(kill.At).Abs() <= reportedWithin
		return known.Target.Session.ID == kill.Target.Session.ID && known.Mode == kill.Mode && sameMoment
	})
	switch {
	case at < 0 && len(i.Kills) < mostKills:
		i.Kills = append(i.Kills, kill)
	case at < 0, kill.Observed && !i.Kills[at].Observed, kill.Inferred():
	case i.Kills[at].Observed:
		i.Kills[at] = kill
	case kill.Outcome == model.Gone:
		i.Kills[at].Outcome, i.Kills[at].Detail = model.Gone, kill.Detail
	}
}

// KillGroups splits kills that are in time order into those that were sent as one fix.
func KillGroups(kills []model.Kill) (groups [][]model.Kill) {
	for start, end := 0, 1; end <= len(kills); end++ {
		if end == len(kills) || kills[end].At.Sub(kills[end-1].At) > killGroupSpan {
			groups, start = append(groups, kills[start:end]), end
		}
	}
	return groups
}

// Verdict is what came of one fix. Every screen, list, ticket and page tells this one.
type Verdict struct {
	Kills  []model.Kill
	Result Result
	// Tables are those of the stalls that it was aimed at.
	Tables []string
	// Since is when it took effect: a rollback can keep the stall standing long after the kill.
	Since time.Time
	// Next is the stall that stood afterwards.
	Next Stall
	// Undoing is set while a rollback runs that may or may not end its transaction.
	Undoing bool
}

// Result is whether a fix has ended its stall for good.
type Result int

// The results. It is not known where the readings stop too soon after the kills, or where those were not aimed at a stall.
const (
	Undecided Result = iota
	Held
	// Futile is a kill after which its target still held the lock.
	Futile
	StoodAgain
)

// AsOf leaves out what a reading at that time could not have known.
func (i Incident) AsOf(then time.Time) Incident {
	i.Stalls = slices.DeleteFunc(slices.Clone(i.Stalls), func(stall Stall) bool { return stall.From.After(then) })
	i.Kills = slices.DeleteFunc(slices.Clone(i.Kills), func(kill model.Kill) bool { return !kill.At.Before(then) })
	for at, stall := range i.Stalls {
		if stall.Until.After(then) {
			i.Stalls[at].Until = then
		}
		if stall.Gone.After(then) {
			i.Stalls[at].Gone = time.Time{}
		}
		if stall.HeldOn.After(then) {
			i.Stalls[at].HeldOn = then
		}
	}
	if i.Until.After(then) {
		i.Until = then
	}
	if i.Calm.After(then) {
		i.Calm, i.Ending = time.Time{}, Ongoing
	}
	return i
}

// Verdict judges a group of the incident's kills.
func (i *Incident) Verdict(group []model.Kill) Verdict {
	var tables []string
	futile, since := true, group[0].At
	for _, kill := range group {
		shown := kill.Target.Shown
		for _, stall := range i.Stalls {
			inTheWay := stall.Root == kill.Target.Session.ID || shown != nil && len(shown.Blocks) > 0
			if !inTheWay || !stall.stoodAt(kill.At) {
				continue
			}
			// One that was not a root itself may have been in the way on any table.
			if futile = futile && kill.Futile(); stall.Root == kill.Target.Session.ID || !i.hasRoot(kill.Target.Session.ID) {
				tables = append(tables, stall.Table)
			}
			if stall.Root == kill.Target.Session.ID && stall.Until.After(since) {
				since = stall.Until
			}
		}
	}
	// A stall that already stood on another table is no failure of these kills.
	after := i.stallsAfter(group)
	next := slices.IndexFunc(after, func(stall Stall) bool { return slices.Contains(tables, stall.Table) || stall.From.After(group[0].At) })
	v := Verdict{Kills: group, Tables: tables, Since: since}
	switch {
	case tables == nil:
	case futile, next >= 0 && slices.ContainsFunc(group, after[next].wasTargetOf):
		v.Result = Futile
	case next >= 0:
		v.Result, v.Next = StoodAgain, after[next]
	case slices.ContainsFunc(i.Stalls, func(stall Stall) bool { return stall.awaitsRollbackOf(group) }):
		v.Undoing = true
	case i.outlasts(tables), !i.Calm.IsZero() && i.Ending != NotSeen:
		v.Result = Held
	}
	return v
}

// awaitsRollbackOf reports whether it is still being undone after a KILL QUERY, which leaves an open transaction its locks.
func (s Stall) awaitsRollbackOf(group []model.Kill) bool {
	endsIt := func(kill model.Kill) bool { return s.wasTargetOf(kill) && kill.Mode == model.KillConnection }
	return s.SeenRollingBack() && s.Gone.IsZero() && slices.ContainsFunc(group, s.wasTargetOf) && !slices.ContainsFunc(group, endsIt)
}

// SeenRollingBack reports whether it has done nothing else since it last blocked others.
func (s Stall) SeenRollingBack() bool { return s.HeldOn.Before(s.Until) }

// outlasts reports whether it has been seen with no stall on any of the tables.
func (i *Incident) outlasts(tables []string) bool {
	return !slices.ContainsFunc(i.Stalls, func(stall Stall) bool { return slices.Contains(tables, stall.Table) && !i.Until.After(stall.Until) })
}

func (i *Incident) hasRoot(id string) bool {
	return slices.ContainsFunc(i.Stalls, func(stall Stall) bool { return stall.Root == id })
}

// stallsAfter leaves out a killed root that goes on blocking while it rolls back.
func (i *Incident) stallsAfter(group []model.Kill) (after []Stall) {
	ended := map[string]bool{}
	for _, kill := range group {
		id := kill.Target.Session.ID
		ended[id] = ended[id] || kill.Mode == model.KillConnection && kill.Outcome != model.Unconfirmed
	}
	sent := group[len(group)-1].At
	for _, stall := range i.Stalls {
		until := stall.Until
		killsAgain := func(kill model.Kill) bool { return kill.At.After(sent) && stall.wasTargetOf(kill) }
		if stall.SeenRollingBack() && slices.ContainsFunc(group, stall.wasTargetOf) && !slices.ContainsFunc(i.Kills, killsAgain) {
			until = stall.HeldOn
		}
		if !ended[stall.Root] && until.Sub(sent) > killSettles && stall.Until.Sub(stall.From) >= time.Second {
			after = append(after, stall)
		}
	}
	return after
}
