package present

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// A fix is reported on for so long.
const aftermathSpan = time.Minute

// Aftermath says whether the last fix has held. It is empty when there has been none lately.
func (a *Answer) Aftermath(kills []model.Kill) Span {
	fix := lastFix(kills, a.Snapshot)
	if len(fix) == 0 {
		return Span{}
	}
	verdict := a.verdictOn(fix)
	if verdict.Text != "" && fix[0].By != "" {
		verdict.Text += " Sent by " + fix[0].By + "."
	}
	return verdict
}

func (a *Answer) verdictOn(fix []model.Kill) Span {
	s := a.Snapshot
	name := "The kill of " + fix[0].Target.Session.ID
	if len(fix) > 1 {
		name = "The kill of " + words.Count(len(fix), "connection")
	}
	since := s.TakenAt.Sub(fix[0].At).Seconds()
	waits := waitsForLocksOf(fix, s)
	if len(waits) == 0 {
		if s.Blind() != nil || s.Coverage == model.Partial {
			return Span{}
		}
		return Good.Span(fmt.Sprintf("%s has held for %s.", name, words.Span(math.Ceil(since))))
	}
	longest := slices.MaxFunc(waits, func(x, y *model.Wait) int { return cmp.Compare(x.Age.About(), y.Age.About()) })
	root := a.RootOf(longest.Waiter)
	rollingBack := a.Session(root.ID).Trx != nil && a.Session(root.ID).Trx.RollingBack
	switch {
	case rollingBack:
		return Warn.Span(name + " frees nobody until the rollback has ended.")
	case a.Condition == timeline.Draining:
		return Good.Span(name + " has held so far: the queue is moving again.")
	case a.Moving() || a.Motion(root.ID) != model.Standing || longest.Age.About() < 2:
		return Warn.Span(name + " has not ended the waiting: the lock is changing hands.")
	case slices.ContainsFunc(fix, func(k model.Kill) bool { return k.Outcome == model.Unconfirmed && k.Target.Session.ID == root.ID }):
		return Bad.Span(name + " has had no effect yet: it still holds the lock.")
	case root.Inferred() && longest.Age.About() > since:
		return Bad.Span(name + " freed nobody: another connection holds the lock.")
	case root.Inferred():
		return Bad.Span(fmt.Sprintf("%s did not hold: %d waiting on %s.", name, len(waits), tableOf(longest.Lock)))
	}
	return Bad.Span(fmt.Sprintf("%s did not hold: %d waiting on %s, behind %s.", name, len(waits), tableOf(longest.Lock), root.ID))
}

// lastFix lists the latest kills that were sent to free others, each target once and the latest first.
func lastFix(kills []model.Kill, s *model.Snapshot) (fix []model.Kill) {
	kills = slices.DeleteFunc(slices.Clone(kills), func(kill model.Kill) bool {
		age, target := s.TakenAt.Sub(kill.At), kill.Target
		blocked := target.Shown != nil && len(target.Shown.Blocks) > 0
		return age <= 0 || age > aftermathSpan || !blocked || kill.Outcome == model.Refused || !target.Server.Run.Same(s.Server.Run)
	})
	slices.SortStableFunc(kills, func(a, b model.Kill) int { return a.At.Compare(b.At) })
	groups, listed := timeline.KillGroups(kills), map[string]bool{}
	if len(groups) == 0 {
		return nil
	}
	for _, kill := range slices.Backward(groups[len(groups)-1]) {
		if id := kill.Target.Session.ID; !listed[id] {
			listed[id], fix = true, append(fix, kill)
		}
	}
	return fix
}

// waitsForLocksOf lists the waits for what the targets held, whoever holds that now.
func waitsForLocksOf(fix []model.Kill, s *model.Snapshot) (waits []*model.Wait) {
	held := map[model.Lock]bool{}
	for _, kill := range fix {
		for _, lock := range kill.Target.Shown.Blocks {
			held[lock] = true
		}
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		if held[model.Lock{Kind: w.Lock.Kind, Object: w.Lock.Object, Place: w.Lock.Place}] {
			waits = append(waits, w)
		}
	}
	return waits
}
