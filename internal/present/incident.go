package present

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/killing"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// Incident names the root and the cause. The graph is that of a pile-up's peak.
func Incident(i timeline.Incident, peak *diagnose.Graph) string {
	switch {
	case peak != nil && i.Rollback.Waiters > len(peak.Snapshot.Waits):
		return fmt.Sprintf("%s; %d waited while %s rolled back", Blocked(peak), i.Rollback.Waiters, i.Rollback.Root)
	case peak != nil:
		return Blocked(peak)
	case i.Trouble == timeline.Contended:
		return Chronic(WaitingRate(i), i.Blame)
	case len(i.Shapes) > 1:
		story := Say(diagnose.PatternOf(&i.Shapes[0].Example).Story)
		return fmt.Sprintf("%s from %s; in the commonest, transactions %s", words.Count(i.Deadlocks, "deadlock"), words.Count(len(i.Shapes), "bug"), story)
	case len(i.Shapes) > 0:
		return words.Count(i.Deadlocks, "deadlock") + ", in which transactions " + Say(diagnose.PatternOf(&i.Shapes[0].Example).Story)
	}
	return words.Count(i.Deadlocks, "deadlock")
}

// Ending is how an incident ended, in a word or two.
func Ending(i timeline.Incident) string {
	if i.EndingGuessed {
		return string(i.Ending) + "?"
	}
	return string(i.Ending)
}

// Lasted is an incident's length, to the second.
func Lasted(length model.Interval) string {
	if length.Bounded() && length.Most()-length.Least() <= 2*model.StuckSeconds {
		return "about " + words.Span(max(math.Round(length.About()), 1))
	}
	return timeIn(length, func(seconds float64) string { return words.Span(math.Round(seconds)) })
}

// WaitingRate is how many waited on average.
func WaitingRate(i timeline.Incident) float64 {
	return i.Waited / max(i.Blame.Seconds, i.Until.Sub(i.From).Seconds(), 1)
}

// Kills says what one fix was aimed at, and who sent it.
func Kills(group []model.Kill) string {
	first := group[0]
	var senders, targets []string
	for _, kill := range group {
		if kill.By != "" && !slices.Contains(senders, kill.By) {
			senders = append(senders, kill.By)
		}
		targets = append(targets, kill.Target.Session.ID)
	}
	mixed := slices.ContainsFunc(group, func(kill model.Kill) bool { return kill.Mode != first.Mode })
	text := killing.Statement(first.Target, first.Mode)
	switch {
	case first.Inferred():
		return "probably a kill of " + words.Few(targets) + ", which went away as the server counted one; it does not show who sent it"
	case mixed:
		text = "kills of " + words.Few(targets)
	case len(group) > 1 && first.Mode == model.KillQuery:
		text = "KILL QUERY of " + words.Few(targets)
	case len(group) > 1:
		text = "KILL CONNECTION of " + words.Few(targets)
	}
	switch {
	case senders != nil:
		return text + " by " + words.List(senders)
	case first.Observed:
		return text + " by a client that the server no longer shows"
	}
	return text + " from locktop"
}

// LogLine is a fix or a note.
type LogLine struct {
	At     time.Time
	Text   string
	IsNote bool
}

// Logbook lists the kills that were sent and the notes, the oldest first. A screen's own are in its folder's logbook too.
func Logbook(kills []model.Kill, notes []model.Note) (lines []LogLine) {
	type identity struct {
		id  string
		run string
		at  int64
	}
	listed := map[identity]bool{}
	kills = model.JoinRollbacks(kills)
	slices.SortStableFunc(kills, func(a, b model.Kill) int { return a.At.Compare(b.At) })
	kills = slices.DeleteFunc(kills, func(kill model.Kill) bool {
		key := identity{kill.Target.Session.ID, kill.Target.Server.Run.ID, kill.Target.Server.Run.Started}
		if kill.Mode == model.KillQuery { // a connection goes only once
			key.at = kill.At.UnixNano()
		}
		if kill.Outcome == model.Refused || listed[key] {
			return true
		}
		listed[key] = true
		return false
	})
	for _, group := range timeline.KillGroups(kills) {
		lines = append(lines, LogLine{group[0].At, Sentence(Kills(group)), false})
	}
	for _, note := range notes {
		lines = append(lines, LogLine{note.At, note.By + ": " + OneLine(string(note.Text)), true})
	}
	slices.SortStableFunc(lines, func(a, b LogLine) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Text, b.Text)) })
	return slices.CompactFunc(lines, func(a, b LogLine) bool { return a.At.Equal(b.At) && a.Text == b.Text })
}
