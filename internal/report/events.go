package report

import (
	"cmp"
	"fmt"
	"slices"

	"locktop/internal/study"
	"locktop/internal/words"
)

// Event is what a page tells.
type Event string

// The events.
const (
	Started  Event = "start"
	Ended    Event = "end"
	HeldBack Event = "held-back"
)

type eventJSON struct {
	Format int   `json:"format"`
	Event  Event `json:"event"`
	incidentJSON
	HeldBack []incidentJSON `json:"held_back,omitempty"`
}

func pagedIncidentOf(i study.Incident) incidentJSON {
	i.Times = 0 // a recorder does not look back
	return incidentOf(i)
}

// EventJSON tells that an incident has started or ended.
func EventJSON(event Event, i study.Incident) []byte {
	return document(eventJSON{Format: format, Event: event, incidentJSON: pagedIncidentOf(i)})
}

// HeldBackJSON lists incidents that had no page. It has the fields of the worst, so that a command can treat it like any other page.
func HeldBackJSON(incidents []study.Incident) []byte {
	worst := slices.MaxFunc(incidents, func(a, b study.Incident) int { return cmp.Compare(a.Waited, b.Waited) })
	out := eventJSON{Format: format, Event: HeldBack, incidentJSON: pagedIncidentOf(worst), HeldBack: mapped(incidents, pagedIncidentOf)}
	out.Summary = sentence(fmt.Sprintf("No page was sent for %s, no worse than those already told. The worst: %s",
		words.Count(len(incidents), "more incident"), out.Summary))
	return document(out)
}
