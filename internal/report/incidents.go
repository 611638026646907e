package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

type incidentsJSON struct {
	Format    int             `json:"format"`
	Incidents []incidentJSON  `json:"incidents"`
	Gaps      []gapJSON       `json:"gaps"`
	Recurring []recurringJSON `json:"recurring"`
}

type gapJSON struct {
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Reason sentence  `json:"reason"`
	Server string    `json:"server,omitempty"`
}

type incidentJSON struct {
	Number        int              `json:"number,omitempty"`
	ID            string           `json:"id"`
	Server        string           `json:"server"`
	Kind          timeline.Trouble `json:"kind"`
	From          time.Time        `json:"from"`
	Until         time.Time        `json:"until"`
	Seconds       float64          `json:"seconds"`
	Root          string           `json:"root,omitempty"`
	MostWaiters   int              `json:"most_waiters"`
	Waited        float64          `json:"waited_seconds"`
	Deadlocks     int64            `json:"deadlocks"`
	Ended         timeline.Ending  `json:"ended"`
	EndedInferred bool             `json:"ended_inferred,omitempty"`
	Summary       sentence         `json:"summary"`
	Cause         string           `json:"cause"`
	Tables        []string         `json:"tables"`
	Users         []string         `json:"users"`
	Origin        originJSON       `json:"origin,omitempty"`
	Times         int              `json:"times_this_week,omitempty"`
	Kills         []killJSON       `json:"kills"`
	Notes         []noteJSON       `json:"notes"`
}

type killJSON struct {
	At       time.Time      `json:"at"`
	Target   string         `json:"target"`
	By       string         `json:"by"`
	Mode     model.KillMode `json:"mode,omitempty"`
	Outcome  model.Outcome  `json:"outcome"`
	Inferred bool           `json:"inferred,omitempty"`
	// Held is left out where that is not known.
	Held *bool `json:"held,omitempty"`
}

type noteJSON struct {
	At   time.Time `json:"at"`
	By   string    `json:"by"`
	Text sentence  `json:"text"`
}

type recurringJSON struct {
	Server    string   `json:"server"`
	Cause     string   `json:"cause"`
	Count     int      `json:"count"`
	Waited    float64  `json:"waited_seconds"`
	Incidents []string `json:"incidents"`
	Summary   sentence `json:"summary"`
	Fix       sentence `json:"fix"`
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

func incidentOf(i study.Incident) incidentJSON {
	out := incidentJSON{
		Number: i.Number, ID: i.ID, Server: i.Name(), Kind: i.Trouble, From: wholeSeconds(i.From), Until: wholeSeconds(i.End()), Root: i.Root,
		Seconds: rounded(i.Length().About()), EndedInferred: i.EndingGuessed,
		MostWaiters: i.MostWaiters, Waited: rounded(i.Waited), Deadlocks: i.Deadlocks + i.MetadataDeadlocks, Ended: i.Ending, Summary: sentence(i.Summary()),
		Cause: cmp.Or(i.Cause.Code, "unknown"), Tables: append([]string{}, i.Tables...), Users: append([]string{}, i.Users...), Origin: originOf(i.Origin), Times: i.Times,
		Kills: []killJSON{}, Notes: mapped(i.Notes, func(n model.Note) noteJSON { return noteJSON{wholeSeconds(n.At), n.By, sentence(n.Text)} }),
	}
	for _, group := range timeline.KillGroups(i.Kills) {
		result := i.Verdict(group).Result
		for _, kill := range group {
			one := killJSON{At: wholeSeconds(kill.At), Target: kill.Target.Session.ID, By: kill.By, Mode: kill.Mode, Outcome: kill.Outcome, Inferred: kill.Inferred()}
			if result != timeline.Undecided {
				one.Held = new(result == timeline.Held)
			}
			if kill.Inferred() {
				one.Mode = ""
			}
			out.Kills = append(out.Kills, one)
		}
	}
	return out
}

// IncidentsJSON lists a recording's incidents and gaps.
func IncidentsJSON(h study.History) []byte {
	return document(incidentsJSON{
		Format: format, Incidents: mapped(h.Incidents, incidentOf),
		Gaps: mapped(h.Gaps, func(g study.Gap) gapJSON {
			return gapJSON{wholeSeconds(g.From), wholeSeconds(g.Until), said(g.Reason), g.Track}
		}),
		Recurring: mapped(h.Recurring(), func(r study.Recurring) recurringJSON {
			ids := mapped(r, func(i *study.Incident) string { return i.ID })
			return recurringJSON{
				Server: r[0].Name(), Cause: cmp.Or(r[0].Cause.Code, "unknown"), Count: len(r), Waited: rounded(r.Waited()),
				Incidents: ids, Summary: sentence(recurrence(r, h)), Fix: sentence(present.Advice(r[len(r)-1].Fix)),
			}
		}),
	})
}

func local(t time.Time) string { return t.Local().Format(time.DateTime) }

func zone(t time.Time) string {
	if name := t.Local().Format("MST"); name == "UTC" {
		return name
	}
	return t.Local().Format("MST (UTC-07:00)")
}

func length(from, until time.Time) string {
	return words.Span(until.Sub(from).Round(time.Second).Seconds())
}

func gapLine(g model.Gap) string {
	return fmt.Sprintf("Not seen for %s from %s %s: %s", length(g.From, g.Until), local(g.From), zone(g.From), present.Say(g.Reason))
}

func recurrence(r study.Recurring, h study.History) string {
	first, last := r[0], r[len(r)-1]
	during := "this week"
	if h.Last.Sub(first.From) > 7*24*time.Hour {
		during = "since " + first.From.Local().Format(time.DateOnly)
	}
	what := cmp.Or(last.Cause.Code, string(last.Trouble))
	if len(last.Tables) > 0 {
		what += " on " + last.Tables[0]
	}
	if from := cmp.Or(present.Origin(present.TagsOf(last.Origin)), last.Cause.User); from != "" {
		what += ", from " + from
	}
	if h.IsFleet() {
		what += ", on " + last.Name()
	}
	numbers := mapped(r, func(i *study.Incident) string { return strconv.Itoa(i.Number) })
	return fmt.Sprintf("The same cause, %d times %s: %s. %s lost, in incidents %s.", len(r), during, what, words.Span(math.Round(r.Waited())), words.Few(numbers))
}

// Incidents has each cause that recurs with its fix, and then a line for each incident and gap. Ranked ones keep their order, and the gaps follow.
// No line is cut. With a width, what does not fit goes on below.
func Incidents(h study.History, ranked bool, leftOut, width int) string {
	type entry struct {
		at    time.Time
		cells []string
	}
	var entries []entry
	for _, i := range h.Incidents {
		entries = append(entries, entry{i.From, []string{
			strconv.Itoa(i.Number), i.ID, local(i.From), length(i.From, i.End()), words.Span(math.Round(i.Waited)),
			strconv.Itoa(i.MostWaiters), present.Ending(i.Incident), i.Track, i.Summary(),
		}})
	}
	for _, g := range h.Gaps {
		entries = append(entries, entry{g.From, []string{
			"gap", "", local(g.From), length(g.From, g.Until), "?", "?", "", g.Track, present.Say(g.Reason),
		}})
	}
	if !ranked {
		slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	}
	count := words.Count(len(h.Incidents), "incident")
	if leftOut > 0 {
		count += fmt.Sprintf(" of %d", len(h.Incidents)+leftOut)
	}
	width = cmp.Or(width, math.MaxInt32)
	lines := present.Plain.Paragraph(fmt.Sprintf("%s and %s. The recording runs from %s to %s; times are in %s.",
		count, words.Count(len(h.Gaps), "gap"), local(h.First), local(h.Last), zone(h.Last)), width)
	recurring := h.Recurring()
	for _, r := range recurring {
		lines = slices.Concat(lines, blank, present.Plain.Paragraph(recurrence(r, h), width))
		if fix := present.Advice(r[len(r)-1].Fix); fix != "" {
			lines = append(lines, present.Wrap(present.Plain.Span("  Fix  "), present.Plain.Span(fix), width)...)
		}
	}
	if len(recurring) > 0 {
		lines = append(lines, nil)
	}
	if len(entries) > 0 {
		heading := []string{"N", "ID", "FROM", "FOR", "LOST", "MOST", "ENDED", "SERVER", "WHAT"}
		lines = append(lines, incidentRows(append([][]string{heading}, mapped(entries, func(e entry) []string { return e.cells })...), width)...)
	}
	return present.Text(lines)
}

// incidentRows leaves out the server's column where only the heading has one.
func incidentRows(rows [][]string, width int) (lines []present.Line) {
	const id, server = 1, 7
	idWidth, serverWidth := 0, 0
	for _, row := range rows[1:] {
		idWidth, serverWidth = max(idWidth, len(row[id]), len("ID")), max(serverWidth, len(row[server]))
	}
	for at, row := range rows {
		text := fmt.Sprintf("%4s  %-*s  %-19s  %6s  %6s  %5s  %-9s  ", row[0], idWidth, row[id], row[2], row[3], row[4], row[5], row[6])
		if serverWidth > 0 {
			text += fmt.Sprintf("%-*s  ", max(serverWidth, len("SERVER")), row[server])
		}
		const leastRoom = 40
		what := present.Plain.Span(row[server+1])
		if width-len(text) >= leastRoom {
			lines = append(lines, present.Wrap(present.Plain.Span(text), what, width)...)
			continue
		}
		if lines = append(lines, present.Plain.Say(strings.TrimRight(text, " "))); at > 0 {
			lines = append(lines, present.Wrap(present.Plain.Span("      "), what, width)...)
		}
	}
	return lines
}
