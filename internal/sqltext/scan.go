// Package sqltext reads SQL as text: it masks values, parses what a statement
// locks and decides whether a statement is safe to EXPLAIN. The
// session's sql_mode is never known and statements are often cut off, so every
// doubt is settled on the safe side.
package sqltext

import (
	"iter"
	"slices"
	"strings"
)

type class int

const (
	space class = iota
	word
	quotedName
	text
	number
	comment
	symbol
	// unsure is the rest of a statement whose quoting cannot be followed.
	unsure
)

type token struct {
	class class
	text  string
}

func (t token) is(keyword string) bool {
	return (t.class == word || t.class == symbol) && strings.EqualFold(t.text, keyword)
}

func (t token) isName() bool { return t.class == word || t.class == quotedName }

// asName reads a string in double quotes as ANSI_QUOTES does.
func (t token) asName() token {
	if t.class == text && t.text[0] == '"' {
		return token{quotedName, QuoteName(strings.ReplaceAll(t.text[1:len(t.text)-1], `""`, `"`))}
	}
	return t
}

func (t token) name() string {
	if t.class == quotedName {
		return strings.ReplaceAll(t.text[1:len(t.text)-1], "``", "`")
	}
	return t.text
}

// scan yields tokens that, joined, are the statement again.
func scan(sql string) iter.Seq[token] {
	return func(yield func(token) bool) {
		for sql != "" {
			c, n := next(sql, eitherMode)
			if !yield(token{c, sql[:n]}) {
				return
			}
			sql = sql[n:]
		}
	}
}

// code is the statement without its spaces and comments.
func code(sql string) []token {
	tokens := make([]token, 0, 32)
	for t := range scan(sql) {
		if t.class != space && t.class != comment {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

// quoting says how to read a backslash before a quote, which ends the string under NO_BACKSLASH_ESCAPES.
type quoting int

const (
	// eitherMode gives up there. Masking must.
	eitherMode quoting = iota
	backslashEscapes
	noBackslashEscapes
)

func next(s string, how quoting) (class, int) {
	switch c := s[0]; {
	case c <= ' ':
		return space, span(s, func(b byte) bool { return b <= ' ' })
	case c == '\'' || c == '"':
		return quoted(s, text, how)
	case c == '`':
		return quoted(s, quotedName, how)
	case c == '#', strings.HasPrefix(s, "--") && (len(s) == 2 || s[2] <= ' '):
		return comment, span(s, func(b byte) bool { return b != '\n' })
	case strings.HasPrefix(s, "/*"):
		return blockComment(s)
	case isDigit(c), c == '.' && len(s) > 1 && isDigit(s[1]):
		return number, numberLength(s)
	case c == '?' && len(s) > 1 && isDigit(s[1]): // an alias from MaskWith
		return number, 1 + span(s[1:], isDigit)
	case isWordByte(c):
		n := span(s, isWordByte)
		if c == '$' && strings.Contains(s[1:n], "$") {
			return unsure, len(s) // a dollar-quoted routine body
		}
		return word, n
	}
	return symbol, 1
}

func quoted(s string, c class, how quoting) (class, int) {
	quote, backslashes := s[0], 0
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\\' && c == text:
			backslashes++
			continue
		case s[i] != quote:
		case backslashes%2 == 1 && how == eitherMode:
			return unsure, len(s)
		case backslashes%2 == 1 && how == backslashEscapes:
		case i+1 < len(s) && s[i+1] == quote:
			i++
		default:
			return c, i + 1
		}
		backslashes = 0
	}
	return unsure, len(s)
}

func blockComment(s string) (class, int) {
	body, _, closed := strings.Cut(s[2:], "*/")
	// The server parses these comments, so a quote in one can hide its end.
	parsed := isExecutable(s) || strings.HasPrefix(s, "/*+")
	if !closed || parsed && (strings.ContainsAny(body, "'\"#") || strings.Count(body, "`")%2 == 1 || strings.Contains(body, "/*")) {
		return unsure, len(s)
	}
	return comment, len(body) + 4
}

func isExecutable(comment string) bool {
	return strings.HasPrefix(comment, "/*!") || strings.HasPrefix(comment, "/*M!") || strings.HasPrefix(comment, "/*T!")
}

func numberLength(s string) int {
	n := span(s, func(b byte) bool { return isWordByte(b) || b == '.' })
	if last := s[n-1]; (last == 'e' || last == 'E') && n+1 < len(s) && (s[n] == '+' || s[n] == '-') && isDigit(s[n+1]) {
		n += 1 + span(s[n+1:], isDigit)
	}
	return n
}

func span(s string, in func(byte) bool) int {
	n := 0
	for n < len(s) && in(s[n]) {
		n++
	}
	return n
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isWordByte(b byte) bool {
	return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'z' || b == '_' || b == '$' || b >= 0x80
}

// Unclosed reports whether the text may end inside a string, a quoted name or a comment.
func Unclosed(sql string) bool {
	if !strings.ContainsAny(sql, "'\"`/$") {
		return false
	}
	for t := range scan(sql) {
		if t.class == unsure {
			return true
		}
	}
	return false
}

// FirstWord is a text's first keyword in upper case, for telling SQL from other lines.
func FirstWord(sql string) string {
	for t := range scan(sql) {
		if t.class == word {
			return strings.ToUpper(t.text)
		}
		if t.class != space && t.class != comment && !t.is("(") {
			break
		}
	}
	return ""
}

func find(tokens []token, keywords ...string) int {
	for i := 0; i+len(keywords) <= len(tokens); i++ {
		if slices.EqualFunc(tokens[i:i+len(keywords)], keywords, token.is) {
			return i
		}
	}
	return -1
}
