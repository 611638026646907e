package present

import (
	"fmt"
	"math"
	"slices"

	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// Aftermath says what has come of the last fix, as of this reading. It is empty for none.
func (a *Answer) Aftermath(v timeline.Verdict) Span {
	if len(v.Kills) == 0 {
		return Span{}
	}
	told := a.tell(v)
	if by := v.Kills[0].By; told.Text != "" && by != "" {
		told.Text += " Sent by " + by + "."
	}
	return told
}

func (a *Answer) tell(v timeline.Verdict) Span {
	s, name := a.Snapshot, "The kill of "+v.Kills[0].Target.Session.ID
	if len(v.Kills) > 1 {
		name = "The kill of " + words.Count(len(v.Kills), "connection")
	}
	rollingBack := slices.ContainsFunc(v.Kills, func(kill model.Kill) bool { return a.stillUndoes(kill, v) })
	switch {
	case v.Result == timeline.Held && rollingBack: // its waiters can have timed out
		return Warn.Span(name + " is not over: locks are kept until the rollback has ended.")
	case v.Result == timeline.Held && a.Condition == timeline.Draining:
		return Good.Span(name + " has held so far: the queue is moving again.")
	case v.Result == timeline.Held && a.Condition == timeline.Blocked:
		return Good.Span(name + " ended its stall. Others still wait.")
	case v.Result == timeline.Held && (len(s.Waits) > 0 || a.Moving()):
		return Good.Span(name + " ended the stall. Short waits remain.")
	case v.Result == timeline.Held && s.Coverage == model.Whole:
		return Good.Span(fmt.Sprintf("%s has held for %s.", name, words.Span(math.Ceil(s.TakenAt.Sub(v.Since).Seconds()))))
	case v.Result == timeline.Futile && !rollingBack:
		return Bad.Span(name + " has had no effect: it still holds the lock.")
	case v.Result == timeline.StoodAgain && len(s.Waits) == 0:
		return Warn.Span("Nobody waits now, but the last kill did not hold: others have stood still since.")
	case v.Result == timeline.StoodAgain && a.IsGuess(v.Next.Root) && v.Next.From.Before(v.Kills[0].At):
		return Bad.Span(name + " freed nobody: another connection holds the lock.")
	case v.Result == timeline.StoodAgain:
		return Bad.Span(name + " did not hold: " + a.standing(v.Next) + ".")
	case rollingBack:
		return Warn.Span(name + " frees nobody until the rollback has ended.")
	case a.Moving():
		return Warn.Span(name + " was sent. Short waits go on, behind other holders.")
	case a.Condition == timeline.Blocked:
		return Warn.Span(name + " was sent; it is too soon to tell whether it holds.")
	}
	return Span{}
}

// stillUndoes is false of a later rollback that nobody has waited for, which a connection can have after a KILL QUERY.
func (a *Answer) stillUndoes(kill model.Kill, v timeline.Verdict) bool {
	target := a.Session(kill.Target.Session.ID)
	sameStatement := target.Time.Most() >= a.Snapshot.TakenAt.Sub(kill.At).Seconds()
	return target.RollsBack() && (kill.Mode == model.KillConnection || sameStatement || v.Undoing)
}

func (a *Answer) standing(stall timeline.Stall) string {
	table := tableOf(model.Lock{Object: stall.Table})
	switch waiters := a.Blocked(stall.Root); {
	case waiters == 0:
		return "others have stood still on " + table + " since"
	case a.IsGuess(stall.Root):
		return fmt.Sprintf("%d waiting on %s", waiters, table)
	default:
		return fmt.Sprintf("%d waiting on %s, behind %s", waiters, table, stall.Root)
	}
}
