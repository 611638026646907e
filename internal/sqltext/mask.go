package sqltext

import (
	"regexp"
	"slices"
	"strings"
)

// Mask replaces every literal and comment with a question mark.
func Mask(sql string) string { return MaskWith(sql, func(string) string { return "?" }) }

// MaskWith is Mask with an alias for each literal. The function gets it without its quotes.
func MaskWith(sql string, alias func(value string) string) string {
	var out strings.Builder
	for t := range scan(sql) {
		switch t.class {
		case text:
			out.WriteString(alias(t.text[1 : len(t.text)-1]))
		case number:
			out.WriteString(alias(t.text))
		case unsure:
			out.WriteByte('?')
		case comment:
			out.WriteString("/* ? */")
		default:
			out.WriteString(t.text)
		}
	}
	return out.String()
}

// secretWords come before a secret. The last are parts of the names of RDS's,
// Azure's and Cloud SQL's procedures that take a replication password.
var secretWords = []string{
	"identified", "passw", "pwd", "secret", "crypt",
	"set_external_", "setup_external", "setupexternal", "change_master", "change_source", "start_group_replication",
}

func hintsAtSecret(s string) bool {
	s = strings.ToLower(s)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(s, word) })
}

var embeddedSecret = regexp.MustCompile(`(?is)identified\s.*\b(by|as|using)\b|(passw(or)?d|pwd)\\?["']?\s*(=|:|\(|for\b|['"])|set_external_` +
	// A URL with a password, whole or cut off, and a Go DSN.
	`|:\\*/\\*/[^/@\s]*:(\S*@|[^\d\s/][^\s/]*$)|:[^\s@]+@(tcp|unix)\(`)

// HoldsPassword reports whether free text has a password clause, or a URL with one.
func HoldsPassword(text string) bool { return mayHoldSecret(text) && embeddedSecret.MatchString(text) }

func mayHoldSecret(text string) bool {
	return hintsAtSecret(text) || strings.Contains(text, ":") && strings.ContainsAny(text, "@/")
}

// HidePasswords masks each string that follows a word such as IDENTIFIED or
// PASSWORD, and any string or comment with such a clause or a URL's password inside it.
func HidePasswords(sql string) string {
	if !mayHoldSecret(sql) && (!strings.Contains(sql, "/*") || !strings.Contains(sql, "%")) {
		return sql
	}
	var out strings.Builder
	secret := false
	for t := range scan(sql) {
		holdsValue := t.class == text || t.class == unsure || t.class == number && strings.HasPrefix(t.text, "0x")
		switch {
		case holdsValue && (secret || HoldsPassword(t.text)):
			out.WriteByte('?')
		case t.class == comment && commentHoldsPassword(t):
			out.WriteString("/* ? */")
		default:
			secret = secret || (t.isName() || isExecutable(t.text)) && hintsAtSecret(t.text)
			out.WriteString(t.text)
		}
	}
	return out.String()
}

// commentHoldsPassword reads tags one by one, decoded: a route can end in "password", and a URL can hide one behind percent signs.
func commentHoldsPassword(t token) bool {
	if tags := pairsIn(t); tags != nil && callerIn(blockBody(t)) == "" {
		return slices.ContainsFunc(tags, Tag.holdsPassword)
	}
	return HoldsPassword(t.text) || HoldsPassword(decodeTag(t.text))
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

// QuoteTable writes schema.table with each part in backticks.
func QuoteTable(qualified string) string {
	if schema, table, found := strings.Cut(qualified, "."); found {
		return QuoteName(schema) + "." + QuoteName(table)
	}
	return QuoteName(qualified)
}

var bareName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Spell writes a name as the statement in which it was found has it.
func (st *Statement) Spell(name string) string {
	if bareName.MatchString(name) && !strings.Contains(st.Text, QuoteName(name)) {
		return name
	}
	return QuoteName(name)
}

// QuoteAccount writes 'user'@'host', safely in any sql_mode.
func QuoteAccount(user, host string) string {
	quote := func(name string) string {
		if quoted := Quote(name); quoted[0] == '\'' {
			return quoted
		}
		return QuoteName(name)
	}
	return quote(user) + "@" + quote(host)
}
