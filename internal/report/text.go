package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/model"
)

// What the text of one reading lists. The JSON has everything.
const (
	mostTreeRows     = 200
	mostTransactions = 20
	mostRoots        = 5
)

// Text is one reading, as the screen would tell it.
func Text(a *present.Answer, width int) string {
	s := a.Snapshot
	server := strings.TrimSpace(present.Product(s.Server) + "  " + present.Lag(s.Replication, a.Limits).Text)
	title := fmt.Sprintf("locktop  %s  %s  %s  %s", s.Server.Address, server, present.Connections(s.Server, a.Limits).Text, s.TakenAt.Format(time.RFC3339))
	return present.Text(append([]present.Line{present.Plain.Say(title)}, reading(a, width)...))
}

func reading(a *present.Answer, width int) []present.Line {
	g, s, v := a.Graph, a.Snapshot, present.View{Width: width, Limits: a.Limits}
	lines := present.Plain.Paragraph(a.Headline().Text, v.Width)
	if advice := a.Advice(""); advice != "" {
		lines = append(lines, present.Plain.Paragraph(advice, v.Width)...)
	}
	section := func(title string, body []present.Line) {
		if len(body) > 0 {
			lines = append(lines, nil, present.Strong.Say(title))
		}
		for _, line := range body {
			lines = append(lines, line.Fit(v.Width))
		}
	}
	if a.Condition == timeline.Chronic {
		section("Blame, over one second; locktop profile looks for longer", present.Blame(a.Blame, v).Lines(mostRoots))
	}
	section("Wait tree", present.Tree(g, v).Lines(mostTreeRows))
	if a.Condition == timeline.Blocked {
		section("Fixes", present.Fixes(g, a.Fixes, v.Width))
	}
	for _, root := range present.LeadingRoots(g, mostRoots) {
		section("Root "+present.Who(g.Session(root.ID)), append(present.Remedies(root, v.Width), present.Process(g, root.ID, v.Width)...))
	}
	section("Transactions "+present.CountTransactions(g, v), present.Transactions(g, v).Lines(mostTransactions))
	section("Metadata locks", present.Metadata(g, v).Lines(mostTransactions))
	if !s.Server.Pasted {
		section("Row locks", present.Plain.Paragraph(counters(s.Counters), v.Width))
	}
	if n := len(s.Deadlocks); n > 0 {
		d := &s.Deadlocks[n-1]
		section("Latest deadlock ("+d.Stamp+")", append(present.Plain.Paragraph(present.DeadlockSummary(d), v.Width), present.DeadlockSides(d)...))
	}
	noticed := model.Snapshot{Notices: slices.Clone(s.Notices)}
	for i := range noticed.Notices {
		if s.Server.Pasted { // whose statements to run next follow
			noticed.Notices[i].Fix = model.Reason{}
		}
	}
	section("Notices", present.Notices(&noticed, v.Width))
	return lines
}

func counters(c model.Counters) string {
	known := func(format string, value *int64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, *value)
	}
	totals := known(", waits %d", c.RowWaits) + known(", %d ms in waits that have ended", c.RowWaitMS) + known(", timeouts %d", c.Timeouts) + known(", deadlocks %d", c.Deadlocks)
	parts := []string{known("waiting now %d.", c.Waiting)}
	if totals != "" {
		parts = append(parts, "Since the server started:"+totals[1:]+".")
	}
	return present.Sentence(strings.TrimSpace(strings.Join(append(parts, present.Sentence(present.Say(c.Scope))), " ")))
}
