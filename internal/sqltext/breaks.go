package sqltext

import "strings"

// MaskWrapped masks a statement whose line breaks may have been added by a mail or a terminal. Such a break can end a comment early,
// or split a literal or the word before a password. So where the mask would hide more without the breaks, only the first line is kept.
func MaskWrapped(sql string, mask func(string) string) string {
	masked := mask(sql)
	first, _, broken := strings.Cut(sql, "\n")
	if !broken || showsNoMoreThan(masked, mask(withoutBreaks(sql))) && showsNoMoreThan(masked, mask(strings.ReplaceAll(sql, "\n", " "))) {
		return masked
	}
	return strings.TrimSpace(mask(first)) + " ..."
}

// afterValues can begin a line just after a number, and are no part of it.
var afterValues = wordSet("AND OR WHERE FROM SET ORDER GROUP HAVING LIMIT OFFSET FOR LOCK UNION JOIN LEFT INNER ON WHEN THEN ELSE END")

func withoutBreaks(sql string) string {
	var joined strings.Builder
	for line := range strings.SplitSeq(sql, "\n") {
		if afterValues[strings.ToUpper(line[:span(line, isWordByte)])] {
			joined.WriteByte(' ')
		}
		joined.WriteString(line)
	}
	return joined.String()
}

// showsNoMoreThan reports whether all that one mask has left stands in the other too, in the same order.
func showsNoMoreThan(masked, other string) bool {
	for _, r := range masked {
		if r <= ' ' || r == '?' {
			continue
		}
		at := strings.IndexRune(other, r)
		if at < 0 {
			return false
		}
		other = other[at+1:]
	}
	return true
}
