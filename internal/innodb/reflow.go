package innodb

import (
	"cmp"
	"encoding/json"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"locktop/internal/sqltext"
)

// token matches the words with which InnoDB begins each line of a report. A space stands for any white space.
var token = regexp.MustCompile(strings.ReplaceAll(
	`(?P<heading>(?:\*+\s*)?(?:(?:\(\d+\)|Priority|Victim) )?`+
		`(?:TRANSACTION:|HOLDS THE LOCK\(S\):|WAITING FOR THIS LOCK TO BE GRANTED:|CONFLICTING WITH:|WE ROLL BACK TRANSACTION \(?\w+\)?))`+
		`|TOO DEEP OR LONG SEARCH|LATEST DETECTED DEADLOCK|Transactions deadlock detected|-{12,} TRANSACTIONS -{12,}`+
		`|-*TRANSACTION [\w()]+(?: \d+)?, ACTIVE|mysql tables in use|(?:LOCK WAIT |ROLLING BACK )?\b\d+ lock struct\(s\)`+
		`|(?:MySQL|MariaDB) thread id|RECORD LOCKS space id|TABLE LOCK table|Record lock, heap no|\b\d+: (?:len \d+;|SQL NULL|SQL DEFAULT)`,
	" ", `\s+`))

// reflow rebuilds the lines that the server printed from a stretch of a paste,
// wherever its line breaks now are and whatever stands before them.
func reflow(text string) (lines []string) {
	text = withoutMargin(decode(text))
	starts := findTokens(text)
	for i, at := range starts {
		end := len(text)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		element, words := logPrefix.Split(text[at[0]:end], 2)[0], oneLine(text[at[0]:at[1]])
		switch isHeading := at[2] >= 0; {
		case isHeading:
			lines = append(lines, "*** "+strings.TrimLeft(words, "* "))
		case words == tooDeep:
			lines = append(lines, tooDeep)
		case strings.Contains(strings.ToLower(words), "deadlock"):
			// A status text has the time after its heading, and a log before it.
			after, _ := cutStamp(strings.Trim(oneLine(text[at[1]:end]), "-= "))
			before, _ := cutStamp(oneLine(logPrefix.FindString(text[max(at[0]-80, 0):at[0]])))
			lines = append(lines, "LATEST DETECTED DEADLOCK", cmp.Or(before, after))
		case strings.HasPrefix(words, "-"): // the status text's list of transactions
			lines = append(lines, "TRANSACTIONS")
		case strings.HasSuffix(words, "thread id"):
			lines = append(lines, splitThread(element)...)
		case !slices.Contains(lines[max(len(lines)-1, 0):], "TRANSACTIONS") || strings.HasPrefix(words, "TRANSACTION"):
			lines = append(lines, oneLine(element))
		}
	}
	return lines
}

// findTokens passes over those inside a statement's literal, if that closes within what InnoDB prints of a statement.
func findTokens(text string) (starts [][]int) {
	const longest = 4000
	all := token.FindAllStringSubmatchIndex(text, -1)
	for i := 0; i < len(all); i++ {
		at := all[i]
		if starts = append(starts, at); !strings.Contains(text[at[0]:at[1]], "thread") {
			continue
		}
		for next := i + 1; next < len(all) && all[next][0]-at[0] < longest; next++ {
			if !sqltext.Unclosed(text[at[0]:all[next][0]]) {
				i = next - 1
				break
			}
		}
	}
	return starts
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// The state "update" comes before an INSERT.
var statementStart = regexp.MustCompile(`\s(?:[Uu]pdate\s+)?(\(*\s*(?:/\*|(?i:` + strings.Join(statementVerbs, "|") + `)\s))`)

// splitThread parts a thread's line from the statement that has run into it.
func splitThread(element string) []string {
	at := statementStart.FindStringSubmatchIndex(element)
	if at == nil || sqltext.Unclosed(element[:at[2]]) { // a verb inside a literal does not begin it
		return []string{oneLine(element)}
	}
	return append([]string{oneLine(element[:at[2]])}, strings.Split(strings.TrimSpace(element[at[2]:]), "\n")...)
}

var (
	logPrefix = regexp.MustCompile(`\d{4}-\d\d-\d\d(?:T|\s+)[\d:.+Z-]+\s+\w+\s+\[\w+\](?:\s+(?:\[MY-\d+\]\s+\[InnoDB\]|InnoDB:))?`)
	logTag    = regexp.MustCompile(`\[(?:Note|InnoDB|MY-\d+)\]`)
	// A value, with its key if it has one. The JSON need be neither whole nor alone on its line.
	jsonString = regexp.MustCompile(`(?:("[\w@.-]+")\s*:\s*)?("(?:[^"\\\n]|\\.)*")`)
	// Only these are taken for tags, because a statement's own < may not have been escaped.
	breakTag  = regexp.MustCompile(`(?i)</?(?:br|p|div|pre|li|tr)(?:\s[^<>]*)?/?>\n?`)
	inlineTag = regexp.MustCompile(`(?i)</?(?:span|code|em|strong|b|i|td|font)(?:\s[^<>]*)?>`)
	entity    = regexp.MustCompile(`&(?:#\d+|#x[0-9a-fA-F]+|lt|gt|amp|quot|apos|nbsp|grave);`)
	escaped   = regexp.MustCompile(`\\([[:punct:]])`)
)

// decode undoes the escapes of JSON, HTML and Markdown, where the report's own words show them.
func decode(text string) string {
	for inner := messages(text); inner != ""; inner = messages(text) { // a shipper can wrap another's JSON
		text = inner
	}
	if strings.Contains(text, `\n`) && strings.Count(strings.TrimSpace(text), "\n") < strings.Count(text, "thread id") {
		text = batchEscapes.Replace(text)
	}
	text = inlineTag.ReplaceAllString(breakTag.ReplaceAllString(ansi.Strip(text), "\n"), "")
	if showsHTML(text) {
		text = html.UnescapeString(text)
	}
	if strings.Contains(text, `\*\*`) || strings.Contains(text, `lock\_mode`) {
		text = escaped.ReplaceAllString(text, "$1")
	}
	return strings.NewReplacer("\u00a0", " ", "\r\n", "\n", "\r", "\n").Replace(text)
}

// showsHTML looks for an entity outside the statements' literals. One inside is the application's own text.
func showsHTML(text string) bool {
	return slices.ContainsFunc(entity.FindAllStringIndex(text, 100), func(at []int) bool {
		start := max(strings.LastIndex(text[:at[0]], "thread id"), strings.LastIndex(text[:at[0]], "RECORD LOCKS"), 0)
		return !sqltext.Unclosed(text[start:at[0]])
	})
}

// messages joins the JSON values under the key whose values hold a report's tokens. It is "" if there is none.
func messages(text string) string {
	values, key, found := map[string][]string{}, "", false
	for _, match := range jsonString.FindAllStringSubmatch(text, -1) {
		var value string
		if json.Unmarshal([]byte(match[2]), &value) != nil {
			continue
		}
		values[match[1]] = append(values[match[1]], strings.TrimSuffix(value, "\n"))
		if !found && strings.Contains(value, "TRANSACTION") && token.MatchString(value) {
			key, found = match[1], true
		}
	}
	// Two quotes among a record's bytes make a string too, but not one that holds the whole report.
	if joined := strings.Join(values[key], "\n"); found && strings.Count(joined, "trx id") >= strings.Count(text, "trx id") {
		return joined
	}
	return ""
}

var varying = regexp.MustCompile(`\w*\d\w*`)

// withoutMargin learns what stands before most tokens, such as a container's name and a time.
// It cuts that from each line, and drops the lines of others that lack it.
func withoutMargin(text string) string {
	lines := strings.Split(text, "\n")
	var margins []string
	for _, line := range lines {
		if at := token.FindStringIndex(line); at != nil {
			margins = append(margins, strings.TrimRight(line[:at[0]], " \t"))
		}
	}
	const fewest, longest = 6, 300
	if len(margins) < fewest {
		return text
	}
	shortest := slices.MinFunc(margins, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	margin, err := regexp.Compile("^" + varying.ReplaceAllLiteralString(regexp.QuoteMeta(shortest[:min(len(shortest), longest)]), `\w+`))
	if err != nil || slices.ContainsFunc(margins, func(m string) bool { return !margin.MatchString(m) }) {
		return text
	}
	var kept []string
	for _, line := range lines {
		if at := margin.FindStringIndex(line); at != nil {
			kept = append(kept, strings.TrimPrefix(line[at[1]:], " "))
		}
	}
	return strings.Join(kept, "\n")
}

// outsideLiterals reports whether the pattern matches where SQL could not have it. The hint spares most statements the search.
func outsideLiterals(sql, hint string, pattern *regexp.Regexp) bool {
	if !strings.Contains(sql, hint) {
		return false
	}
	at := pattern.FindStringIndex(sql)
	return at != nil && !sqltext.Unclosed(sql[:at[0]])
}
