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
	{model.Timeout, []string{"lock wait timeout exceeded", "er_lock_wait_timeout", "lockwaittimeout"}},
	{model.Deadlocked, []string{"deadlock found when trying", "er_lock_deadlock", "activerecord::deadlocked"}},
	{model.Refusal, []string{"nowait is set", "er_lock_nowait"}},
}

var bareCode = regexp.MustCompile(`(?:error|errno|code)\W{0,4}(1205|1213|3572)\b`)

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
}

const (
	longestTrace = 200
	// A driver prints the statement within so many lines.
	statementLines = 12
)

func (r *errorReader) line(line string) {
	r.since, r.after = r.since+1, r.after+1
	start := line[:min(len(line), 300)]
	if mayHaveStamp(start) {
		// A time inside a statement is the application's own.
		if before := statementStart.Split(start, 2)[0]; mayHaveStamp(before) {
			r.stamped, r.since = before, 0
		}
	}
	code := codeIn(line)
	if r.open != nil && (r.after > longestTrace || code != 0 && (code != r.open.Code || r.since < r.after)) {
		r.end()
	}
	if code != 0 && r.open == nil {
		if r.open = (&Error{Code: code}); r.since <= longestTrace {
			r.open.Stamp = stampIn(r.stamped)
		}
	}
	if code != 0 {
		r.after = 0
	}
	if r.open != nil && r.open.Statement == "" && r.after <= statementLines && (code != 0 || r.since >= r.after) {
		r.open.Statement = statementIn(line)
	}
}

func (r *errorReader) end() {
	if r.open != nil {
		r.found(*r.open)
	}
	r.open = nil
}

var statementStart = regexp.MustCompile("(?i)\\b(?:(?:insert|replace)\\s+(?:ignore\\s+)?into\\s|update\\s+[\\w`\".]+\\s+(?:(?:as\\s+)?\\w+\\s+)?set\\s|delete\\s+from\\s|select\\s.*?\\sfrom\\s|alter\\s+table\\s)")

// statementIn ends a statement at the bracket or the quote that closes one from before it.
func statementIn(line string) model.SQL {
	at := statementStart.FindStringIndex(line)
	if at == nil {
		return ""
	}
	before, rest := strings.TrimRight(line[:at[0]], " "), line[at[0]:]
	if quote := before[max(len(before)-1, 0):]; quote == `"` || quote == "'" {
		rest = rest[:max(strings.LastIndex(rest, quote), 0)]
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
	return model.SQL(strings.TrimSpace(rest))
}

// Stamp is a time as a log wrote it.
type Stamp struct {
	// Time is in UTC unless it is Zoned, and in the year 0 where the log has none. It is zero where there is no time.
	Time  time.Time
	Zoned bool
}

// In reads a stamp with no zone in that one, and one with no year as the latest such by then.
func (s Stamp) In(zone *time.Location, latest time.Time) time.Time {
	t := s.Time
	if s.Zoned || t.IsZero() {
		return t
	}
	in := func(year int) time.Time {
		return time.Date(year, t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
	}
	switch year := latest.Year(); {
	case t.Year() > 0:
		return in(t.Year())
	case in(year).After(latest.AddDate(0, 1, 0)):
		return in(year - 1)
	default:
		return in(year)
	}
}

// stampForm has a day, a time of day and perhaps a zone. A value in quotes is the application's own.
var stampForm = regexp.MustCompile(`(?:^|[^'\w])(\d{4}[-/]\d\d[-/]\d\d|\d\d[-/][A-Z][a-z]{2}[-/]\d{4}|[A-Z][a-z]{2} [ \d]\d)[T :](\d\d:\d\d:\d\d(?:[.,]\d+)?) ?(Z|UTC|GMT|[+-]\d\d:?\d\d)?`)

// mayHaveStamp spares most lines the search: it looks for 0:00:0.
func mayHaveStamp(line string) bool {
	for i := 1; i+4 < len(line); i++ {
		if line[i] == ':' && line[i+3] == ':' && isNumber(line[i+1:i+3]) && isNumber(line[i-1:i]) {
			return !strings.Contains(line[max(i-14, 0):i], "'")
		}
	}
	return false
}

func stampIn(line string) Stamp {
	match := stampForm.FindStringSubmatch(line)
	if match == nil {
		return Stamp{}
	}
	day, zone := strings.ReplaceAll(match[1], "/", "-"), strings.ReplaceAll(match[3], ":", "")
	if !strings.ContainsAny(zone, "+-") {
		zone = "+0000"
	}
	for _, layout := range []string{time.DateOnly, "02-Jan-2006", "Jan _2"} {
		if t, err := time.Parse(layout+" 15:04:05 -0700", day+" "+match[2]+" "+zone); err == nil {
			return Stamp{t.UTC(), match[3] != "" && t.Year() > 0}
		}
	}
	return Stamp{}
}
