package present

import (
	"fmt"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/words"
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

// Role is a server's part in replication, or "".
func Role(r *model.Replication) string {
	switch {
	case r == nil:
		return ""
	case r.Member != "":
		return r.Member
	case r.Cluster:
		return "cluster"
	case r.Replica && r.Source:
		return "relay"
	case r.Replica:
		return "replica"
	}
	return "source"
}

// Lag is a replica's lag. It is empty for any other server.
func Lag(r *model.Replication, limits model.Limits) Span {
	switch {
	case r == nil || !r.Replica:
		return Span{}
	case r.Stopped:
		return Bad.Span("lag: stopped")
	case r.Lag == nil:
		return Warn.Span("lag ?")
	}
	return alarm(*r.Lag > limits.Wait.Seconds()).Span("lag " + words.Span(*r.Lag))
}

// Stopped says that a replica has stopped, or is "".
func Stopped(r *model.Replication) string {
	switch {
	case r == nil || !r.Stopped:
		return ""
	case r.Errno != 0:
		return fmt.Sprintf("replication has stopped on error %d", r.Errno)
	}
	return "replication has stopped"
}

// Who names a session, its account and its program.
func Who(s *model.Session) string {
	if who := strings.TrimSpace(s.Account() + " " + s.Program); who != "" {
		return s.ID + " (" + who + ")"
	}
	return s.ID
}

// Notices lists the notices of some sections, or of all, once each with its fix.
func Notices(s *model.Snapshot, width int, sections ...model.Section) []Line {
	var lines []Line
	for _, n := range Distinct(s, sections...) {
		lines = append(lines, Wrap(Warn.Span("! "), Warn.Span(Sentence(Say(n.Problem))), width)...)
		if !n.Fix.IsZero() {
			lines = append(lines, Wrap(Plain.Span("  "), Plain.Span(Say(n.Fix)), width)...)
		}
	}
	return lines
}

// Distinct is the notices of some sections, or of all, without repeats and with the gravest first.
func Distinct(s *model.Snapshot, sections ...model.Section) []model.Notice {
	var grave, others []model.Notice
	seen := map[string]bool{}
	for _, n := range s.Notices {
		if seen[Say(n.Problem)] || len(sections) > 0 && !slices.Contains(sections, n.Section) {
			continue
		}
		if seen[Say(n.Problem)] = true; n.Blind || n.Section == model.SectionWaits || n.Section == model.SectionTransactions || n.Section == model.SectionReplication {
			grave = append(grave, n)
		} else {
			others = append(others, n)
		}
	}
	return append(grave, others...)
}

// Findings is a root's cause first, then every other finding.
func Findings(root *diagnose.Root) []diagnose.Finding {
	others := slices.DeleteFunc(slices.Clone(root.Findings), func(f diagnose.Finding) bool { return f.Code == root.Cause.Code })
	return append([]diagnose.Finding{root.Cause}, others...)
}

// Remedies tells a root's findings, each with what to do now and for good.
func Remedies(root *diagnose.Root, width int) []Line {
	return append(findingLines(Findings(root), width), Field("Inferred", Warn.Span(Sentence(Evidence(root.Certainty))), width)...)
}

func findingLines(findings []diagnose.Finding, width int) (lines []Line) {
	for _, f := range findings {
		lines = append(lines, Field("Cause", Strong.Span(cause(f)), width)...)
		lines = append(lines, Field("  now", Plain.Span(Say(f.Now)), width)...)
		lines = append(lines, Field("  for good", Plain.Span(Advice(f.ForGood)), width)...)
	}
	return lines
}

func cause(f diagnose.Finding) string {
	if f.Code == "" || f.Summary.IsZero() {
		return Sentence(Summary(f))
	}
	return Sentence(Summary(f)) + " [" + f.Code + "]"
}

// Field is a labelled paragraph, or nothing when there is no text.
func Field(label string, text Span, width int) []Line {
	if text.Text == "" {
		return nil
	}
	return Wrap(Faint.Span(fmt.Sprintf("%-12s", label)), text, width)
}

// LeadingRoots lists the worst roots, with one to stand for each group and each set of candidates.
func LeadingRoots(g *diagnose.Graph, most int) (roots []*diagnose.Root) {
	spokenFor := map[string]bool{}
	for _, group := range g.Groups {
		for _, id := range group.Roots[1:] {
			spokenFor[id] = true
		}
	}
	for _, candidates := range g.Candidates {
		for _, id := range candidates.Roots[1:] {
			spokenFor[id] = true
		}
	}
	for i := range g.Roots {
		if !spokenFor[g.Roots[i].ID] && len(roots) < most {
			roots = append(roots, &g.Roots[i])
		}
	}
	return roots
}

// LeadingRoot is the root that the headline speaks of, or the first of its group. The graph must have one.
func LeadingRoot(g *diagnose.Graph) *diagnose.Root {
	stays := func(id string) bool { return g.Motion(id) != model.Moving }
	worst := &g.Roots[max(slices.IndexFunc(g.Roots, func(r diagnose.Root) bool { return stays(r.ID) }), 0)]
	if len(g.Groups) > 0 && g.Groups[0].Blocked > worst.Blocked && stays(g.Groups[0].Roots[0]) {
		return g.RootOf(g.Groups[0].Roots[0])
	}
	return worst
}
