package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"locktop/internal/audit"
	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/words"
	"locktop/model"
)

type auditJSON struct {
	Format        int        `json:"format"`
	Transactions  int        `json:"transactions"`
	Complete      bool       `json:"complete"`
	NotUnderstood int        `json:"not_understood"`
	Problem       sentence   `json:"problem,omitempty"`
	Risks         []riskJSON `json:"risks"`
}

type riskJSON struct {
	ID       string         `json:"id"`
	Kind     string         `json:"kind"`
	Pattern  string         `json:"pattern,omitempty"`
	Tables   []string       `json:"tables"`
	Origins  []originJSON   `json:"origins"`
	Count    int            `json:"count"`
	Inferred bool           `json:"inferred"`
	New      bool           `json:"new"`
	Summary  sentence       `json:"summary"`
	Remedy   sentence       `json:"remedy"`
	Steps    []riskStepJSON `json:"steps"`
}

type riskStepJSON struct {
	Transaction string     `json:"transaction,omitempty"`
	File        string     `json:"file,omitempty"`
	Line        int        `json:"line,omitempty"`
	Statement   model.SQL  `json:"statement"`
	Origin      originJSON `json:"origin,omitempty"`
	Waits       bool       `json:"waits,omitempty"`
	Table       string     `json:"table,omitempty"`
	lockJSON
}

func newRisks(r audit.Result) []audit.Risk {
	return slices.DeleteFunc(slices.Clone(r.Risks), func(risk audit.Risk) bool { return risk.Known })
}

// AuditState is OK only when a whole log has no new risk.
func AuditState(r audit.Result) State {
	switch {
	case len(newRisks(r)) > 0:
		return Critical
	case !r.Complete():
		return Unknown
	}
	return OK
}

// AuditJSON can be the baseline of a later run.
func AuditJSON(r audit.Result) []byte {
	out := auditJSON{Format: format, Transactions: r.Transactions, Complete: r.Complete(), NotUnderstood: r.NotUnderstood, Problem: said(r.Partial)}
	if len(r.Unknown) > 0 {
		out.Problem = cmp.Or(out.Problem, said(r.Unknown[0].Why))
	}
	out.Risks = mapped(r.Risks, func(risk audit.Risk) riskJSON {
		return riskJSON{
			ID: risk.ID, Kind: risk.Kind, Pattern: risk.Pattern, Tables: risk.Tables, Count: risk.Count, Inferred: risk.Inferred, New: !risk.Known,
			Origins: slices.DeleteFunc(mapped(risk.Origins, originOf), func(origin originJSON) bool { return len(origin) == 0 }),
			Summary: sentence(present.RiskSummary(risk)), Remedy: sentence(present.Advice(risk.Fix)),
			Steps: mapped(risk.Steps, func(s audit.Step) riskStepJSON {
				return riskStepJSON{s.Transaction, s.File, s.Line, s.Statement, originOf(s.Statement), s.Waits, s.Lock.Object, lockOf(s.Lock)}
			}),
		}
	})
	return document(out)
}

// Baseline reads what AuditJSON has written.
func Baseline(text []byte) ([]audit.Accepted, error) {
	var earlier struct {
		Format int
		Risks  *[]audit.Accepted
	}
	if err := json.Unmarshal(text, &earlier); err != nil || earlier.Format != format || earlier.Risks == nil {
		return nil, errors.New("it is not the JSON of an audit; make one with locktop audit --json")
	}
	return *earlier.Risks, nil
}

// Audit tells each new risk. Those of the baseline are only counted.
func Audit(r audit.Result, manyFiles bool, width int) string {
	risks := newRisks(r)
	lines := present.Strong.Paragraph(auditHeadline(r, len(risks)), width)
	if r.Partial.Is(reason.OnlySlowStatements) || r.Partial.Is(reason.LogIsSampled) {
		lines = append(lines, present.Plain.Paragraph(present.Say(reason.LogEverything), width)...)
	}
	for at, risk := range risks {
		lines = slices.Concat(lines, blank, present.Risk(at+1, risk, manyFiles, width))
	}
	if r.NotUnderstood > 0 {
		title := "The locks of " + words.Count(r.NotUnderstood, "statement") + " are not known, such as:"
		lines = slices.Concat(lines, blank, present.Plain.Paragraph(title, width), present.NotUnderstood(r, manyFiles, width))
	}
	return present.Text(lines)
}

func auditHeadline(r audit.Result, risks int) string {
	read := fmt.Sprintf("%s of %s.", words.Count(r.Transactions, "transaction"), words.Count(r.Kinds, "kind"))
	noun, accepted := "risk", ""
	if known := len(r.Risks) - risks; known > 0 {
		noun, accepted = "new risk", fmt.Sprintf(" The baseline accepts %d.", known)
	}
	switch {
	case risks > 0 && !r.Partial.IsZero():
		return read + " " + words.Count(risks, noun) + "." + accepted + " There may be more: " + present.Say(r.Partial) + "."
	case risks > 0:
		return read + " " + words.Count(risks, noun) + "." + accepted
	case !r.Partial.IsZero():
		return "Cannot tell: " + present.Say(r.Partial) + "."
	case !r.Complete():
		return "Cannot tell: " + read + " No " + noun + " was found, but some statements were not understood." + accepted
	}
	return read + " No " + noun + "." + accepted
}
