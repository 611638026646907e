package report

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"locktop/internal/present"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/model"
)

type incidentsJSON struct {
	Format    int            `json:"format"`
	Incidents []incidentJSON `json:"incidents"`
	Gaps      []model.Gap    `json:"gaps"`
}

type incidentJSON struct {
	Number      int           `json:"number"`
	Kind        model.Trouble `json:"kind"`
	From        time.Time     `json:"from"`
	Until       time.Time     `json:"until"`
	Root        string        `json:"root,omitempty"`
	MostWaiters int           `json:"most_waiters"`
	Waited      float64       `json:"waited_seconds"`
	Deadlocks   int64         `json:"deadlocks"`
	Ended       model.Ending  `json:"ended"`
	Summary     string        `json:"summary"`
}

func wholeSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// IncidentsJSON lists a recording's incidents and gaps.
func IncidentsJSON(list study.List) []byte {
	return document(incidentsJSON{
		Format: format,
		Incidents: mapped(list.Incidents, func(i study.Incident) incidentJSON {
			return incidentJSON{i.Number, i.Trouble, wholeSeconds(i.From), wholeSeconds(i.Until), i.Root, i.MostWaiters, rounded(i.Waited), i.Deadlocks, i.Ending, i.Summary}
		}),
		Gaps: mapped(list.Gaps, func(g model.Gap) model.Gap {
			return model.Gap{From: wholeSeconds(g.From), Until: wholeSeconds(g.Until), Reason: g.Reason}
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
	return fmt.Sprintf("Not seen for %s from %s %s: %s", length(g.From, g.Until), local(g.From), zone(g.From), g.Reason)
}

// Incidents has a line for each incident and gap, in time order. No line is cut.
func Incidents(list study.List) string {
	type entry struct {
		at   time.Time
		text string
	}
	const columns = "%4s  %-19s  %6s  %5s  %-9s  %s"
	var entries []entry
	for _, i := range list.Incidents {
		entries = append(entries, entry{i.From, fmt.Sprintf(columns, strconv.Itoa(i.Number), local(i.From), length(i.From, i.Until), strconv.Itoa(i.MostWaiters), i.Ending, i.Summary)})
	}
	for _, g := range list.Gaps {
		entries = append(entries, entry{g.From, fmt.Sprintf(columns, "gap", local(g.From), length(g.From, g.Until), "?", "", g.Reason)})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.at.Compare(b.at) })
	lines := []present.Line{present.Plain.Say(fmt.Sprintf("%s and %s. The recording runs from %s to %s; times are in %s.",
		words.Count(len(list.Incidents), "incident"), words.Count(len(list.Gaps), "gap"), local(list.First), local(list.Last), zone(list.Last)))}
	if len(entries) > 0 {
		lines = append(lines, present.Plain.Say(fmt.Sprintf(columns, "N", "FROM", "FOR", "MOST", "ENDED", "WHAT")))
	}
	for _, e := range entries {
		lines = append(lines, present.Plain.Say(e.text))
	}
	return present.Text(lines)
}
