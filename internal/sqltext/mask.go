package sqltext

import (
	"regexp"
	"strings"
)

// Mask replaces every literal and comment with a question mark.
func Mask(sql string) string {
	var out strings.Builder
	for t := range scan(sql) {
		switch t.class {
		case text, number, unsure:
			out.WriteByte('?')
		case comment:
			out.WriteString("/* ? */")
		default:
			out.WriteString(t.text)
		}
	}
	return out.String()
}

var (
	valueList = regexp.MustCompile(`\?(?: ?, ?\?)+`)
	rowList   = regexp.MustCompile(`(\(\?(?:, \.\.\.)?\))(?: ?, ?\(\?(?:, \.\.\.)?\))+`)
)

// Shape is one line that is the same for statements that differ only in
// values, comments, spacing or the length of a list.
func Shape(sql string) string {
	shape := strings.Join(strings.Fields(strings.ReplaceAll(Mask(sql), "/* ? */", " ")), " ")
	if !strings.Contains(shape, "?,") && !strings.Contains(shape, "? ,") && !strings.Contains(shape, "?),") {
		return shape
	}
	return rowList.ReplaceAllString(valueList.ReplaceAllString(shape, "?, ..."), "$1")
}

var secretWords = []string{"identified", "passw", "pwd", "secret", "crypt", "://"}

func hintsAtSecret(s string) bool {
	s = strings.ToLower(s)
	for _, w := range secretWords {
		if strings.Contains(s, w) {
			return true
		}
	}
	return false
}

var embeddedSecret = regexp.MustCompile(`(?is)identified\s.*\b(by|as|using)\b|(passw(or)?d|pwd)\s*(=|\(|for\b|['"])|://[^/]*:.*@`)

// HidePasswords masks each string that follows a word such as IDENTIFIED or
// PASSWORD, and any string or comment with such a clause inside it.
func HidePasswords(sql string) string {
	if !hintsAtSecret(sql) {
		return sql
	}
	var out strings.Builder
	secret := false
	for t := range scan(sql) {
		holdsValue := t.class == text || t.class == unsure || t.class == number && strings.HasPrefix(t.text, "0x")
		switch {
		case holdsValue && (secret || embeddedSecret.MatchString(t.text)):
			out.WriteByte('?')
		case t.class == comment && embeddedSecret.MatchString(t.text):
			out.WriteString("/* ? */")
		default:
			secret = secret || (t.isName() || isExecutable(t.text)) && hintsAtSecret(t.text)
			out.WriteString(t.text)
		}
	}
	return out.String()
}

// Quote writes bytes as a literal that is safe in any sql_mode and on a terminal.
func Quote(value string) string {
	const digits = "0123456789abcdef"
	if span(value, func(b byte) bool { return ' ' <= b && b <= '~' && b != '\'' && b != '\\' }) == len(value) {
		return "'" + value + "'"
	}
	hex := []byte("X'")
	for _, b := range []byte(value) {
		hex = append(hex, digits[b>>4], digits[b&15])
	}
	return string(hex) + "'"
}

// QuoteName writes an identifier in backticks.
func QuoteName(name string) string {
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
