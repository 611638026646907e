package report

import (
	"slices"
	"strings"

	"locktop/internal/doctor"
	"locktop/internal/present"
	"locktop/internal/words"
)

type checkJSON struct {
	Name  string   `json:"name"`
	OK    bool     `json:"ok"`
	Hides sentence `json:"hides"`
	// Fix can have several lines.
	Fix     string `json:"fix"`
	Restart bool   `json:"restart"`
}

// DoctorJSON is all the checks, those that fail first.
func DoctorJSON(checks []doctor.Check) []byte {
	failed, passed := splitChecks(checks)
	return document(struct {
		Format int         `json:"format"`
		Checks []checkJSON `json:"checks"`
	}{format, mapped(append(failed, passed...), func(c doctor.Check) checkJSON {
		return checkJSON{c.Name, c.OK, said(c.Hides), present.Say(c.Fix), c.Restart}
	})})
}

func splitChecks(checks []doctor.Check) (failed, passed []doctor.Check) {
	for _, check := range checks {
		if check.OK {
			passed = append(passed, doctor.Check{Name: check.Name, OK: true})
		} else {
			failed = append(failed, check)
		}
	}
	return failed, passed
}

// Doctor says what each blind spot hides, and what would lift it.
func Doctor(address string, checks []doctor.Check, width int) string {
	failed, passed := splitChecks(checks)
	headline := address + " hides nothing that locktop checks for."
	if len(failed) > 0 {
		headline = address + " has " + words.Count(len(failed), "blind spot") + " for this account. locktop works without these fixes, and has changed nothing."
	}
	if slices.ContainsFunc(failed, func(check doctor.Check) bool { return check.Name == "process-privilege" }) {
		headline = address + " shows this account almost nothing. locktop has changed nothing."
	}
	lines := present.Plain.Paragraph(headline, width)
	for _, check := range failed {
		lines = append(lines, nil, present.Strong.Say(check.Name))
		lines = append(lines, present.Field("  hides", present.Plain.Span(present.Sentence(present.Say(check.Hides))), width)...)
		restart := "Not needed."
		if check.Managed {
			restart = "Needed."
		} else if check.Restart {
			restart = "Needed, with those lines under [mysqld] in the server's option file."
		}
		lines = append(lines, present.Field("  fix", present.Plain.Span(present.Say(check.Fix)), width)...)
		lines = append(lines, present.Field("  restart", present.Plain.Span(restart), width)...)
	}
	if len(passed) > 0 {
		names := mapped(passed, func(check doctor.Check) string { return check.Name })
		lines = slices.Concat(lines, []present.Line{nil}, present.Plain.Paragraph("In order: "+strings.Join(names, ", ")+".", width))
	}
	return present.Text(lines)
}
