package present

import (
	"fmt"
	"slices"
	"strings"

	"locktop/model"
)

var flavors = map[model.Flavor]string{model.MySQL: "MySQL", model.MariaDB: "MariaDB", model.TiDB: "TiDB"}

// Product is the server's name and version.
func Product(s model.Server) string { return strings.TrimSpace(flavors[s.Flavor] + " " + s.Version) }

// Connections warns when the server is close to its limit.
func Connections(s model.Server, limits model.Limits) Span {
	switch {
	case s.MaxConnections == 0:
		return Plain.Span(fmt.Sprintf("conns %d", s.Connections))
	case limits.Crowded(s):
		return Bad.Span(fmt.Sprintf("conns %d/%d HIGH", s.Connections, s.MaxConnections))
	}
	return Plain.Span(fmt.Sprintf("conns %d/%d", s.Connections, s.MaxConnections))
}

// Who names a session and its account.
func Who(s *model.Session) string {
	if s.Account() == "" {
		return s.ID
	}
	return s.ID + " (" + s.Account() + ")"
}

// Blame says how many a root blocks, and why.
func Blame(g *model.Graph, root *model.Root) string {
	count := fmt.Sprint(root.Blocked)
	if g.Snapshot.Incomplete {
		count = "at least " + count
	}
	who := Who(g.Session(root.ID))
	peers, more := 0, ""
	for _, w := range g.Waiters(root.ID) {
		if w.Inferred() != root.Inferred() {
			continue
		}
		if peers = max(peers, len(w.Blockers)); w.More {
			more = "+"
		}
	}
	if guessed := g.Guessed(root.ID); guessed > 0 && !root.Inferred() {
		who += fmt.Sprintf(", %d of them inferred", guessed)
	}
	switch {
	case root.ID == model.Unknown:
		who = "an unknown holder"
	case root.Inferred() && peers > 1:
		who += fmt.Sprintf(", inferred, one of %d%s candidates", peers, more)
	case root.Inferred():
		who += ", inferred"
	case peers > 1:
		who += fmt.Sprintf(", one of %d%s holders", peers, more)
	}
	return fmt.Sprintf("%s blocked by %s: %s", count, who, root.Cause.Summary)
}

// Headline is the answer in one sentence.
func Headline(g *model.Graph, limits model.Limits) Span {
	s := g.Snapshot
	if len(g.Roots) > 0 {
		tone := Strong
		if len(s.Waits) > limits.MostWaiters(s.Server.Flavor) || slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return limits.Overdue(&w) }) {
			tone = Bad
		}
		return tone.Span(Blame(g, &g.Roots[0]))
	}
	switch blind := s.Blind(); {
	case blind != nil:
		return Warn.Span("Could not look: " + blind.Problem)
	case s.Incomplete:
		return Warn.Span("Could not list the waiters")
	}
	return Good.Span("No lock waits")
}

// Advice is the next step, or "" when there is nothing to do.
func Advice(g *model.Graph) string {
	if len(g.Roots) > 0 {
		return g.Roots[0].Cause.Now
	}
	if blind := g.Snapshot.Blind(); blind != nil {
		return blind.Fix
	}
	return ""
}

// Notices lists the notices of some sections, or of all, once each with its fix.
func Notices(s *model.Snapshot, width int, sections ...model.Section) []Line {
	var lines []Line
	for _, n := range Distinct(s, sections...) {
		lines = append(lines, Wrap(Warn.Span("! "), Warn.Span(Sentence(n.Problem)), width)...)
		if n.Fix != "" {
			lines = append(lines, Wrap(Plain.Span("  "), Plain.Span(n.Fix), width)...)
		}
	}
	return lines
}

// Distinct is the notices of some sections, or of all, without repeats and with the gravest first.
func Distinct(s *model.Snapshot, sections ...model.Section) []model.Notice {
	var grave, others []model.Notice
	seen := map[string]bool{}
	for _, n := range s.Notices {
		if seen[n.Problem] || len(sections) > 0 && !slices.Contains(sections, n.Section) {
			continue
		}
		if seen[n.Problem] = true; n.Blind || n.Section == model.SectionWaits || n.Section == model.SectionTransactions {
			grave = append(grave, n)
		} else {
			others = append(others, n)
		}
	}
	return append(grave, others...)
}

// Findings is a root's cause first, then every other finding.
func Findings(root *model.Root) []model.Finding {
	others := slices.DeleteFunc(slices.Clone(root.Findings), func(f model.Finding) bool { return f.Code == root.Cause.Code })
	return append([]model.Finding{root.Cause}, others...)
}

// Remedies tells a root's findings, each with what to do now and for good.
func Remedies(root *model.Root, width int) []Line {
	var lines []Line
	for _, f := range Findings(root) {
		cause := Sentence(f.Summary)
		if f.Code != "" {
			cause += " [" + f.Code + "]"
		}
		lines = append(lines, Field("Cause", Strong.Span(cause), width)...)
		lines = append(lines, Field("  now", Plain.Span(f.Now), width)...)
		lines = append(lines, Field("  for good", Plain.Span(f.ForGood), width)...)
	}
	return append(lines, Field("Inferred", Warn.Span(Sentence(root.Evidence)), width)...)
}

// Field is a labelled paragraph, or nothing when there is no text.
func Field(label string, text Span, width int) []Line {
	if text.Text == "" {
		return nil
	}
	return Wrap(Faint.Span(fmt.Sprintf("%-12s", label)), text, width)
}
