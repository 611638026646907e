package paste

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"locktop/model"
)

// Error is one that an application got from a lock.
type Error struct {
	Code int
	// Stamp is the time of its line, or of the last line before it that has one.
	Stamp     Stamp
	Statement model.SQL
}

// wordings have the server's own words, and the names that drivers give in their place. They are in lower case.
var wordings = []struct {
	code  int
	words []string
}{
	{model.Timeout, []string{"lock wait timeout exceeded", "er_lock_wait_timeout", "::lockwaittimeout"}},
	{model.Deadlocked, []string{"deadlock found when trying", "er_lock_deadlock", "activerecord::deadlocked", "write conflict or a deadlock"}},
	{model.Changed, []string{"record has changed since last read", "er_checkread"}},
	{model.Conflict, []string{"write conflict, txnstartts"}},
	{model.Cancelled, []string{"the command timeout expired before"}},
	{model.Refusal, []string{"nowait is set", "er_lock_nowait"}},
}

var bareCode = regexp.MustCompile(`(?:error|errno)(?:[ _]?code)?\W{0,4}(1205|1213|3572)\b`)

func codeIn(line string) int {
	lower := strings.ToLower(line)
	// Rails raises LockWaitTimeout for NOWAIT too, so the last that fits counts.
	code := 0
	for _, wording := range wordings {
		for _, words := range wording.words {
			if strings.Contains(lower, words) {
				code = wording.code
			}
		}
	}
	if code != 0 || !strings.Contains(line, "120") && !strings.Contains(line, "121") && !strings.Contains(line, "357") {
		return code
	}
	if match := bareCode.FindStringSubmatch(lower); match != nil {
		code, _ = strconv.Atoi(match[1])
	}
	return code
}

// errorReader takes a stack trace, which says its error several times, for one.
type errorReader struct {
	found func(Error)
	// stamped is the last line that may have a time, and since counts the lines after it.
	stamped string
	since   int
	open    *Error
	// after counts the lines since the open error was last mentioned.
	after int
	// first is the line that opened it. unclosed has the lines so far of a statement that SQLAlchemy prints over several.
	first    string
	unclosed []string
	// passed is set once another trace has begun, whose statements are not this error's.
	passed bool
}

const (
	longestTrace = 200
	// A driver prints the statement within so many lines.
	statementLines = 12
)

func (r *errorReader) line(line string) {
	r.since, r.after = r.since+1, r.after+1
	if stamped := stampedPart(line); stamped != "" {
		r.stamped, r.since = stamped, 0
	}
	code := codeIn(line)
	if r.open != nil && (r.after > longestTrace || code != 0 && (!r.repeats(code) || r.isAnother(line))) {
		r.end()
	}
	if code != 0 && r.open == nil {
		r.open, r.first = &Error{Code: code, Stamp: r.stamp()}, line
	}
	if r.passed = r.passed || nextTrace.MatchString(line); code != 0 {
		r.after, r.passed = 0, false
	}
	switch {
	case r.open == nil, r.passed:
	case r.unclosed != nil, r.open.Statement == "" && strings.HasPrefix(line, "[SQL: "):
		r.unclosed = append(r.unclosed, line)
		if strings.HasSuffix(strings.TrimSpace(line), "]") || len(r.unclosed) == longestTrace {
			bracketed := strings.TrimSpace(strings.Join(r.unclosed, " "))
			r.open.Statement, r.unclosed = withoutSecrets(strings.TrimSuffix(bracketed[len("[SQL:"):], "]")), nil
		}
	case r.open.Statement == "" && r.after <= statementLines && (code != 0 || r.since >= r.after):
		r.open.Statement = statementIn(line)
	}
}

// isAnother is for a log with no times. A trace says its error in other words each time, and has one statement.
func (r *errorReader) isAnother(line string) bool {
	const prefix = 12
	beginsAlike := len(line) > prefix && strings.HasPrefix(r.first, line[:prefix])
	return line == r.first || beginsAlike && statementIn(r.first) != "" && statementIn(line) != ""
}

// repeats allows for a framework that logs one failure in several entries, the last of which has the statement.
func (r *errorReader) repeats(code int) bool {
	const atOnce = 50 * time.Millisecond
	if sameEntry := r.since >= r.after; sameEntry || code != r.open.Code {
		return code == r.open.Code
	}
	hasFraction := r.open.Stamp.Time.Nanosecond() > 0
	return hasFraction && r.open.Statement == "" && r.stamp().Time.Sub(r.open.Stamp.Time).Abs() <= atOnce
}

var nextTrace = regexp.MustCompile(`^(Traceback \(|(ERROR|CRITICAL):\w)`)

var beginsATrace = regexp.MustCompile(`(?i)error|exception|warn|fatal|crit|severe|fail`)

func (r *errorReader) stamp() Stamp {
	if r.since > longestTrace {
		return Stamp{}
	}
	stamp := stampIn(r.stamped)
	stamp.Borrowed = r.since > 0 && !beginsATrace.MatchString(r.stamped)
	return stamp
}

func (r *errorReader) end() {
	if r.open != nil {
		r.found(*r.open)
	}
	r.open, r.unclosed = nil, nil
}

var (
	// statementStart wants a sign before it, so that "please select one from the list" is none.
	statementStart = regexp.MustCompile("(?i)(?:^|[^\\w\\s])\\s*((?:insert|replace)\\s+(?:ignore\\s+)?into\\s|update\\s+[\\w`\".]+\\s+(?:(?:as\\s+)?\\w+\\s+)?set\\s|" +
		`delete\s+from\s|select\s.*?\sfrom\s|alter\s+table\s)`)
	// secret may be of the statement, or of the log's own fields after it.
	secret = regexp.MustCompile(`(?i)\w*(?:passw|secret|token)\w*\W{0,2}[=:]`)
)

func upToQuote(text, quote string) string {
	const escaped = "\x00"
	text, _, _ = strings.Cut(strings.ReplaceAll(text, `\`+quote, escaped), quote)
	return strings.ReplaceAll(text, escaped, quote)
}

// statementIn ends a statement at the bracket or the quote that closes one from before it.
func statementIn(line string) model.SQL {
	at := statementStart.FindStringSubmatchIndex(line)
	if at == nil {
		return ""
	}
	before, rest := strings.TrimRight(line[:at[2]], " "), line[at[2]:]
	switch isOpen := (strings.Count(before, `"`)-strings.Count(before, `\"`))%2 == 1; {
	case strings.HasSuffix(before, `\"`): // a quoted statement inside a JSON string
		rest, _, _ = strings.Cut(rest, `\"`)
	case strings.HasSuffix(before, "'"):
		rest = upToQuote(rest, "'")
	case isOpen:
		rest = upToQuote(rest, `"`)
	}
	depth := 0
	for i, c := range rest {
		switch c {
		case '(', '[':
			depth++
		case ')', ']':
			depth--
		}
		if depth < 0 {
			rest = rest[:i]
			break
		}
	}
	return withoutSecrets(rest)
}

func withoutSecrets(rest string) model.SQL {
	if at := secret.FindStringIndex(rest); at != nil {
		rest = rest[:at[1]] + " …"
	}
	return model.SQL(strings.TrimSpace(rest))
}
