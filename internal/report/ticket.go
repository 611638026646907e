package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// ticket is what differs between the kinds of incident. Its lines are Markdown.
type ticket struct {
	title    string
	what     [][2]string
	prevent  string
	evidence []present.Line
}

// Ticket writes up one of a history's incidents: about ten lines to paste as they are, and then the evidence, folded.
func Ticket(h study.History, i *study.Incident, limits model.Limits) string {
	t, view := deadlockTicket(i), present.View{Width: pageWidth, Limits: limits}
	switch i.Trouble {
	case timeline.PileUp:
		t = pileUpTicket(i, view)
	case timeline.Contended:
		t = contentionTicket(i, view)
	}
	when := [][2]string{{"When", fmt.Sprintf("%s %s, for %s (incident %s)", local(i.From), zone(i.From), present.Lasted(i.Length()), i.ID)}}
	lines := slices.Concat(when, t.what, [][2]string{
		{"Done", done(h, i)}, {"Ended", plain(ending(i))}, {"Prevent", plain(t.prevent)}, {"Coverage", coverage(h, i)}, {"Recurs", recurs(i)},
	})
	for _, note := range i.Notes {
		lines = append(lines, [2]string{
			"Note", plain(fmt.Sprintf("%s, %s: %s", timeOfDay(note.At, i.From), note.By, present.OneLine(string(note.Text)))),
		})
	}
	var p page
	fmt.Fprintf(&p, "**%s on %s (%s)**\n", t.title, plain(i.Name()), plain(present.Product(i.Server)))
	for _, line := range lines {
		if line[1] != "" {
			fmt.Fprintf(&p, "- %s: %s\n", line[0], line[1])
		}
	}
	if t.evidence != nil {
		p.say("\n<details><summary>Evidence</summary>")
		p.block(t.evidence)
		p.WriteString("</details>\n")
	}
	return p.String()
}

var blank = []present.Line{nil}

func pileUpTicket(i *study.Incident, view present.View) ticket {
	g, root := i.Graph, present.LeadingRoot(i.Graph)
	hold := g.Locking(root.ID)
	impact := fmt.Sprintf("%d or more connections waited at once, for %s in all and at least %s at the longest; %s", i.MostWaiters,
		words.Span(math.Round(i.Waited)), words.Span(i.Longest), failures(i))
	return ticket{
		title: "Lock incident", prevent: cmp.Or(present.Advice(root.Cause.ForGood), present.Say(root.Cause.Now)),
		what: [][2]string{
			{"Impact", impact}, {"Root", plain(i.Summary() + otherRoots(i))},
			{"Locked by", lockedBy(hold, present.Source(hold, present.AllTags(hold), g.Session(root.ID).Transcript(hold)))}, {"Cause", plain(present.Sentence(present.Summary(root.Cause)))},
		},
		evidence: slices.Concat([]present.Line{present.Plain.Say("At " + local(g.Snapshot.TakenAt) + ":")},
			present.Tree(g, view).Lines(mostRows), blank,
			present.Details(g, root.ID, model.Details{}, pageWidth), blank, present.Fixes(g, g.Fixes(), pageWidth)),
	}
}

// otherRoots are those that the summary does not speak for.
func otherRoots(i *study.Incident) string {
	var beside, before []string
	for _, root := range present.LeadingRoots(i.Graph, mostRoots) {
		if root.ID != i.Root && !root.Inferred() {
			beside = append(beside, root.ID)
		}
	}
	for _, stall := range i.Stalls {
		if stall.Until.After(stall.From) && len(i.Graph.Waiters(stall.Root)) == 0 && !slices.Contains(before, stall.Root) {
			before = append(before, stall.Root)
		}
	}
	var text string
	if beside != nil {
		text = "; others waited behind " + words.Few(beside)
	}
	if before != nil {
		text += "; at other times they waited behind " + words.Few(before)
	}
	return text
}

func contentionTicket(i *study.Incident, view present.View) ticket {
	impact := fmt.Sprintf("%s, and %d or more at the peak; %s lost in all; %s",
		words.Waiters(present.WaitingRate(i.Incident)), i.MostWaiters, words.Span(math.Round(i.Waited)), failures(i))
	t := ticket{title: "Lock contention", what: [][2]string{{"Impact", impact}, {"Blame", plain(present.Sentence(present.Culprit(i.Blame)) + " " + present.Sureness(i.Blame))}}}
	top, caught := present.LeadingBlocker(i.Blame)
	if !caught {
		t.prevent = "Not known, because no reading caught the holders. Run locktop profile while it lasts."
		return t
	}
	hold := top.Hold()
	t.what = append(t.what, [2]string{"Locked by", lockedBy(hold, present.Source(hold, present.TagsOf(top.Origin), top.Transcript))}, [2]string{"Held", plain(present.HoldTimes(top))},
		[2]string{"Cause", plain(present.Sentence(present.Summary(top.Cause())))})
	t.prevent = present.Remedy(top)
	t.evidence = slices.Concat(present.Blame(i.Blame, view).Lines(mostRows), blank, present.Blocker(top, pageWidth), present.Rankings(i.Blame, mostRows/2))
	return t
}

func deadlockTicket(i *study.Incident) ticket {
	caught := 0
	for _, shape := range i.Shapes {
		caught += shape.Caught
	}
	impact := fmt.Sprintf("%s, each of which rolled a transaction back; %d caught, from %s", words.Count(i.Deadlocks, "deadlock"), min(int64(caught), i.Deadlocks), words.Count(len(i.Shapes), "bug"))
	t := ticket{title: "Deadlocks", what: [][2]string{{"Impact", impact}}}
	if caught == 0 {
		t.what[0][1] = words.Count(i.Deadlocks, "deadlock") + ", by the server's count"
		t.what, t.prevent = append(t.what, [2]string{"Cause", "not known, because no reading caught one"}), "Set innodb_print_all_deadlocks=ON, and give the error log to locktop deadlock."
		return t
	}
	d := &i.Shapes[0].Example
	t.what = append(t.what, [2]string{"Cause", plain(fmt.Sprintf("In the commonest, caught %s: %s.", words.Count(i.Shapes[0].Caught, "time"), present.DeadlockSummary(d)))})
	const mostSides = 4
	for _, party := range d.Parties[:min(len(d.Parties), mostSides)] {
		t.what = append(t.what, [2]string{"Side " + plain(party.Name()), side(d, party)})
	}
	t.prevent, t.evidence = present.Advice(diagnose.PatternOf(d).Fix), present.Deadlock(d, pageWidth)
	return t
}

// side tells how a party took the lock that was in the other's way, and in which statement it then waited.
func side(d *model.Deadlock, p model.Party) string {
	withOrigin := func(statement model.SQL, cut bool) string {
		return lockedBy(model.Hold{Statement: statement, Cut: cut}, [][2]string{{"From", present.Origin(present.TagsOf(statement))}})
	}
	text := "waited in " + withOrigin(p.Statement, false)
	if at := slices.IndexFunc(d.Steps, func(step model.Step) bool { return step.Connection == p.Name() && step.Took != nil }); at >= 0 {
		return "locked with " + withOrigin(d.Steps[at].Statement, d.Steps[at].Cut) + " (inferred); then " + text
	}
	return text + "; the statement that took its own lock was not seen"
}

func lockedBy(hold model.Hold, source [][2]string) string {
	text := code(present.Statement(hold))
	for _, field := range source {
		if field[1] != "" {
			text += "; " + strings.ToLower(field[0]) + " " + code(field[1])
		}
	}
	return text
}

func failures(i *study.Incident) string {
	timeouts := words.Count(i.Timeouts, "timeout")
	if mayHaveTimedOutUnseen(i) {
		timeouts += " for rows (this server does not count the others)"
	}
	deadlocks := words.Count(i.Deadlocks+i.MetadataDeadlocks, "deadlock")
	isDDL := func(s model.Session) bool { return s.Running().AltersTable() }
	switch {
	case i.MetadataDeadlocks > 0:
		deadlocks += fmt.Sprintf(" (%d among metadata locks)", i.MetadataDeadlocks)
	case i.Peak != nil && i.Peak.Counters.DeadlockErrors == nil && i.Server.Flavor != model.TiDB && slices.ContainsFunc(i.Peak.Sessions, isDDL):
		deadlocks += " for rows (this server does not count those with a DDL)"
	}
	return timeouts + ", " + deadlocks
}

// A default MariaDB has no history in which a timeout above InnoDB would show.
func mayHaveTimedOutUnseen(i *study.Incident) bool {
	return i.Server.Flavor == model.MariaDB && i.Peak != nil && slices.ContainsFunc(i.Peak.Waits, func(w model.Wait) bool { return present.AboveInnoDB(&w) })
}

func endingByKill(i *study.Incident) string {
	last, text := i.Kills[len(i.Kills)-1], "by the kill"
	if i.EndingGuessed {
		text = "probably by a kill"
	}
	rolledBackOn := slices.ContainsFunc(i.Stalls, func(stall timeline.Stall) bool {
		return stall.Root == last.Target.Session.ID && stall.SeenRollingBack() && (stall.Gone.IsZero() || stall.Gone.After(i.Calm))
	})
	switch late := !i.Calm.IsZero() && last.At.Sub(i.Calm) > time.Second; {
	case (late || rolledBackOn) && i.Timeouts > 0:
		return "the waiters timed out, and the holder was then ended " + text
	case late:
		return "the waiters went away, and the holder was then ended " + text
	}
	return text
}

func ending(i *study.Incident) string {
	var stayed []string
	followed := false
	for _, stall := range i.LastStalls() {
		if followed = followed || stall.Trx != nil; stall.Trx != nil && (stall.Gone.IsZero() || stall.Gone.After(i.Calm)) {
			stayed = append(stayed, stall.Root)
		}
	}
	still := ""
	if stayed != nil {
		still = ", while the transaction of " + words.Few(stayed) + " was still open"
	}
	switch pileUp := i.Trouble == timeline.PileUp; {
	case i.Ending == timeline.Killed:
		return endingByKill(i)
	case i.Ending == timeline.Restarted:
		return "the server restarted"
	case i.Ending == timeline.NotSeen:
		return "not seen, because a gap begins there"
	case i.Ending == timeline.Ongoing && i.Calm.IsZero():
		return "it was still going on at the last reading"
	case i.Ending == timeline.Ongoing:
		return "not yet known: it had only just paused at the last reading" + still
	case i.Ending == timeline.TimedOut:
		return "the waiters timed out" + still
	case i.Ending == timeline.Subsided && pileUp:
		return "the waiters went away" + still
	case i.Ending == timeline.Subsided:
		return "it died down"
	case len(i.Stalls) == 0:
		return "the queue drained"
	case !followed && mayHaveTimedOutUnseen(i):
		return "the waiting stopped; this server does not show whether the holder let go or the waiters timed out"
	case !followed:
		return "the waiting stopped, probably because the holder let go; it had no transaction by which to follow it"
	}
	if last := i.LastStalls()[0].Root; !slices.ContainsFunc(i.LastStalls(), func(stall timeline.Stall) bool { return stall.Root == i.Root }) {
		return "the last holder, " + last + ", committed, rolled back or was ended"
	}
	return "the holder committed, rolled back or was ended"
}

func done(h study.History, i *study.Incident) string {
	groups := timeline.KillGroups(i.Kills)
	if len(groups) == 0 && i.Trouble == timeline.PileUp {
		return "no kill was recorded"
	}
	const mostFixes = 6
	var fixes []string
	for at, group := range groups {
		switch {
		case at < mostFixes-1 || at == len(groups)-1:
			fixes = append(fixes, fmt.Sprintf("%s, %s%s.", timeOfDay(group[0].At, i.From), present.Kills(group), outcome(h, i, group)))
		case at == mostFixes-1:
			fixes = append(fixes, words.Count(len(groups)-mostFixes, "more round")+" of kills followed.")
		}
	}
	return plain(strings.Join(fixes, " "))
}

func outcome(h study.History, i *study.Incident, group []model.Kill) (text string) {
	if at := slices.IndexFunc(group, func(kill model.Kill) bool { return kill.Outcome != model.Gone }); at >= 0 {
		text = " (" + string(group[at].Outcome) + ")"
	}
	switch result := i.Verdict(group).Result; {
	case result == timeline.Undecided:
		return text
	case result == timeline.Futile && slices.ContainsFunc(group, model.Kill.Futile):
		return text + ". That did not hold: a KILL QUERY leaves an idle transaction its locks"
	case result != timeline.Held:
		return text + ". That did not hold: others stood still afterwards"
	}
	if next := h.Relapse(i); next != nil {
		return text + fmt.Sprintf(". That held for %s, and then the same cause came back, as %s", length(group[0].At, next.From), next.ID)
	}
	return text + ". That held"
}

// timeOfDay has the date too where that is not the incident's.
func timeOfDay(then, incident time.Time) string {
	if then.Local().Format(time.DateOnly) != incident.Local().Format(time.DateOnly) {
		return local(then)
	}
	return then.Local().Format(time.TimeOnly)
}

func recurs(i *study.Incident) string {
	if i.Times < 2 {
		return ""
	}
	return fmt.Sprintf("the same cause, %d times this week", i.Times)
}

func coverage(h study.History, i *study.Incident) string {
	text := "no gap in the readings"
	if gaps := h.GapsIn(i); len(gaps) > 0 {
		text = plain(words.Count(len(gaps), "gap") + ". " + gapLine(gaps[0]))
	}
	if missed := h.MissedOf(i); missed >= time.Second {
		late := present.Lasted(model.Exactly(missed.Seconds()))
		text = fmt.Sprintf("the recording begins %s into it, and the totals lack any wait that had ended by then; after that, %s", late, text)
	}
	return text
}
