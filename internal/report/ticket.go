package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/model"
)

// mostEvidence keeps a ticket under 80 lines.
const mostEvidence = 55

// Ticket writes up one incident: ten lines to paste as they are, and then the evidence, folded.
func Ticket(s *study.Study, i *study.Incident) string {
	t := ticketOf(s, i)
	var p page
	fmt.Fprintf(&p, "**Lock incident on %s (%s)**\n", plain(s.Server.Address), plain(present.Product(s.Server)))
	for _, line := range [][2]string{
		{"When", fmt.Sprintf("%s %s, seen for %s", local(i.From), zone(i.From), length(i.From, i.Until))},
		{"Impact", impact(i)}, {"Root", plain(t.root)}, {"Locked by", t.lockedBy()}, {"Cause", plain(present.Sentence(t.cause))},
		{"Done", done(s.Kills, i)}, {"Ended", endings[i.Ending]}, {"Prevent", plain(t.prevent)}, {"Coverage", coverage(s.Gaps)},
	} {
		fmt.Fprintf(&p, "- %s: %s\n", line[0], line[1])
	}
	if rest := len(t.evidence) - mostEvidence; rest > 0 {
		t.evidence = append(t.evidence[:mostEvidence], present.Plain.Say("and "+words.Count(rest, "more line")))
	}
	p.say("\n<details><summary>Evidence</summary>")
	p.block(t.evidence)
	p.WriteString("</details>\n")
	return p.String()
}

// ticket is what differs between the kinds of incident.
type ticket struct {
	root, statement, cause, prevent string
	// source leads from the statement to the code.
	source   [][2]string
	evidence []present.Line
}

func (t ticket) lockedBy() string {
	text := code(cmp.Or(t.statement, "not known, because no reading caught the holders"))
	for _, field := range t.source {
		if field[1] != "" {
			text += "; " + strings.ToLower(field[0]) + " " + code(field[1])
		}
	}
	return text
}

func ticketOf(s *study.Study, i *study.Incident) ticket {
	v, blank := present.View{Width: pageWidth, Limits: s.Limits}, []present.Line{nil}
	switch blame, deadlocks := i.Whole.Blame, s.DeadlocksDuring(*i); {
	case i.Graph != nil:
		g, root := i.Graph, present.LeadingRoot(i.Graph)
		hold := g.Locking(root.ID)
		return ticket{
			source: present.Source(hold, present.AllTags(hold)),
			root:   i.Summary, statement: present.Statement(hold), cause: root.Cause.Summary, prevent: cmp.Or(root.Cause.ForGood, root.Cause.Now),
			evidence: slices.Concat([]present.Line{present.Plain.Say("At its worst, " + local(g.Snapshot.TakenAt) + ":")}, present.Tree(g, v).Lines(mostRows+mostRows), blank,
				present.Details(g, root.ID, model.Details{}, pageWidth), blank, present.Fixes(g, g.Fixes(), pageWidth)),
		}
	case len(blame.Blockers) > 0:
		top, _ := present.LeadingBlocker(blame)
		return ticket{
			source: present.Source(present.HoldOf(top), present.TagsOf(top.Origin)),
			root:   present.Culprit(blame), statement: present.Statement(present.HoldOf(top)), cause: "many short waits, and no single pile-up", prevent: present.Remedy(top),
			evidence: slices.Concat(present.Blame(blame, v).Lines(mostRows), blank, present.Blocker(top, pageWidth), present.Rankings(blame, mostRows/2)),
		}
	case len(deadlocks) > 0 && len(deadlocks[0].Latest.Parties) > 0:
		d := &deadlocks[0].Latest
		return ticket{
			root: i.Summary, statement: d.Parties[0].Statement, cause: present.DeadlockSummary(d), prevent: d.Pattern().Fix, evidence: present.Deadlock(d, pageWidth),
		}
	}
	return ticket{root: i.Summary, cause: "no reading caught the holders", prevent: "Record at a shorter interval, to catch them next time."}
}

func impact(i *study.Incident) string {
	return fmt.Sprintf("up to %s waited at once, for %s in all and %s at the longest; %s, %s", words.Count(i.MostWaiters, "connection"),
		words.Span(math.Round(i.Waited)), words.Span(i.Whole.Longest), words.Count(i.Whole.Timeouts, "timeout"), words.Count(i.Deadlocks, "deadlock"))
}

var endings = map[model.Ending]string{
	model.Ongoing: "it was still going on at the last reading", model.Released: "the holder committed, rolled back or was ended",
	model.Subsided: "it died down", model.Killed: "by a kill from locktop", model.TimedOut: "the waiters timed out",
	model.Restarted: "the server restarted", model.NotSeen: "not seen, because a gap begins there",
}

func done(kills []model.Kill, i *study.Incident) string {
	kills = slices.DeleteFunc(slices.Clone(kills), func(k model.Kill) bool { return k.At.Before(i.From) })
	if len(kills) == 0 {
		return "no kill was recorded"
	}
	return plain(words.List(mapped(kills, func(k model.Kill) string {
		return fmt.Sprintf("%s at %s (%s)", k.Target.KillStatement(k.Mode), k.At.Local().Format(time.TimeOnly), k.Outcome)
	})))
}

func coverage(gaps []model.Gap) string {
	if len(gaps) == 0 {
		return "no gap in the readings"
	}
	return plain(words.Count(len(gaps), "gap") + ". " + gapLine(gaps[0]))
}
