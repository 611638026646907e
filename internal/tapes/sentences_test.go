package tapes

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"locktop/internal/lab/frozen"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/timeline"
	"locktop/model"
)

const columns = 80

// These are as long as MediaWiki's, on a server that has been up for months.
const (
	longID      = "48211937"
	longAccount = "(wikiuser@10.64.132.117 php-fpm8.2)"
	longTable   = "enwiki.categorylinks"
)

var (
	anAccount = regexp.MustCompile(`\(\w+@[^)]+\)`)
	aTable    = regexp.MustCompile(`\b(shop\.\w+|stock|orders|hits)\b`)
	aNumber   = regexp.MustCompile(`\d[\d.,]*(ms|s|m\d*s?)?`)
	// What follows a number tells a count from a connection's id.
	anID = regexp.MustCompile(`\b(by|behind|kills|only|Kill|Cancel|End|end|kill|connection|of|with|waiter|DROP|ALTER|FLUSH|RENAME|^) ?(\d+)\b([^\w%.]|\.$|\. |$)`)
)

// lengthen puts long names in place of the lab's.
func lengthen(a *present.Answer, text string) string {
	text = anID.ReplaceAllStringFunc(text, func(match string) string {
		id := anID.FindStringSubmatch(match)[2]
		if !slices.ContainsFunc(a.Snapshot.Sessions, func(s model.Session) bool { return s.ID == id }) || strings.HasPrefix(text, match) {
			return match
		}
		return strings.Replace(match, id, longID[:len(longID)-len(id)]+id, 1)
	})
	return aTable.ReplaceAllString(anAccount.ReplaceAllString(text, longAccount), longTable)
}

// sheet keeps one paragraph of each shape.
type sheet map[string]string

func (s sheet) add(paragraphs ...string) {
	var lines []present.Line
	for _, text := range paragraphs {
		if text != "" {
			lines = append(lines, present.Plain.Paragraph(text, columns)...)
		}
	}
	shape := aNumber.ReplaceAllString(strings.Join(paragraphs, "\n"), "0")
	s[shape] = cmp.Or(s[shape], present.Text(lines))
}

func (s sheet) under(title string) string {
	text := "======== " + title + "\n\n"
	for _, shape := range slices.Sorted(maps.Keys(s)) {
		if s[shape] != "" {
			text += s[shape] + "\n"
		}
	}
	return text
}

func TestEverySentenceAt80Columns(t *testing.T) {
	all, err := loaded()
	labtest.Check(t, err)
	headlines, steps, findings := sheet{}, sheet{}, sheet{}
	for _, server := range servers {
		for _, one := range all[server] {
			told := tell(t, one)
			for i, a := range told.answers {
				headline, step := lengthen(a, a.Headline().Text), lengthen(a, a.Advice("K"))
				headlines.add(headline)
				steps.add(step)
				steps.add(lengthen(a, a.Aftermath(told.fixes[i]).Text))
				checkFits(t, a, headline, step)
			}
			for _, root := range told.worst().Roots {
				for _, f := range present.Findings(&root) {
					findings.add(lengthen(told.worst(), present.Sentence(present.Summary(f))), lengthen(told.worst(), present.Say(f.Now)))
				}
			}
		}
	}
	frozen.Text(t, "testdata/sentences.txt",
		headlines.under("Headlines")+steps.under("Next steps")+findings.under("Findings, and what to do now")+everyCode())
}

// A screen of 24 rows has three for the headline, and eight for the next step.
func checkFits(t *testing.T, a *present.Answer, headline, step string) {
	lines := present.Plain.Paragraph(headline, columns)
	if len(lines) > 3 || len(present.Plain.Paragraph(step, columns)) > 8 {
		t.Errorf("the screen would cut this:\n%s\n%s", headline, step)
	}
	names := a.Condition == timeline.Blocked || a.Condition == timeline.Brief && len(a.Roots) > 0
	if names && len(a.Groups) == 0 && present.LeadingRoot(a.Graph).ID != model.Unknown {
		if first := lines[0].Text(); !strings.Contains(first, " blocked") || !strings.Contains(first, present.LeadingRoot(a.Graph).ID) {
			t.Errorf("the first line lacks the fact: %s", first)
		}
	}
}

// everyCode has the words of each code, whether or not a tape draws them. A … stands for the words of another code.
func everyCode() string {
	args := model.Args{
		Connection: longID, Table: longTable, Column: "cl_timestamp", Verb: "UPDATE", Name: "NAME", Other: "OTHER", Said: "TEXT",
		List: []string{longID, "48212054"}, Count: 3610914, Total: 12, Time: model.Exactly(754),
		Lock:  model.Lock{Kind: model.KindRow, Object: longTable, Index: "PRIMARY", Key: "cl_from=73918241"},
		Parts: []model.Reason{model.Quote("…"), model.Quote("…")},
	}
	codes := slices.Clone(reason.All())
	for _, r := range remedy.All() {
		codes = append(codes, r.Code)
	}
	slices.Sort(codes)
	text := "======== Every finding, remedy, notice and reason\n"
	for _, code := range codes {
		text += "\n[" + string(code) + "]\n" + present.Text(present.Plain.Paragraph(present.Say(model.Reason{Code: code, Args: &args}), columns))
	}
	return text
}
