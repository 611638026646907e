package sqltext

import (
	"slices"
	"strings"
)

// Verb is the statement's first keyword in upper case.
func Verb(sql string) string {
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

// IsDDL reports whether the statement changes a definition.
func IsDDL(sql string) bool {
	return slices.Contains([]string{"ALTER", "CREATE", "DROP", "RENAME", "TRUNCATE", "OPTIMIZE", "REPAIR"}, Verb(sql))
}

// IsInsert reports whether the statement adds rows.
func IsInsert(sql string) bool {
	return slices.Contains([]string{"INSERT", "REPLACE", "LOAD"}, Verb(sql))
}

// IsWrite reports whether the statement changes rows.
func IsWrite(sql string) bool {
	verb := Verb(sql)
	return verb == "UPDATE" || verb == "DELETE" || IsInsert(sql)
}

// LocksRows reports whether the statement writes or is a locking read.
func LocksRows(sql string) bool { return KindOf(sql).LocksRows() }

// Aggregates reports whether the statement sums up the rows that it reads.
func Aggregates(sql string) bool {
	tokens := code(sql)
	return slices.ContainsFunc([]string{"COUNT", "SUM", "AVG", "MIN", "MAX"}, func(name string) bool { return find(tokens, name, "(") >= 0 })
}

// Schema is the database that a statement such as DROP DATABASE names, or "".
func Schema(sql string) string {
	tokens := code(sql)
	if len(tokens) < 3 || !IsDDL(sql) || !tokens[1].is("DATABASE") && !tokens[1].is("SCHEMA") {
		return ""
	}
	for _, t := range tokens[2:] {
		if t.class != word || !modifiers[strings.ToUpper(t.text)] {
			return t.name()
		}
	}
	return ""
}

// Has reports whether the keywords appear in a row, outside strings and comments.
func Has(sql string, keywords ...string) bool {
	return find(code(sql), keywords...) >= 0
}

func find(tokens []token, keywords ...string) int {
	for i := 0; i+len(keywords) <= len(tokens); i++ {
		if slices.EqualFunc(tokens[i:i+len(keywords)], keywords, token.is) {
			return i
		}
	}
	return -1
}

// LockName is the literal name that a statement passes to GET_LOCK.
func LockName(sql string) (string, bool) {
	tokens := code(sql)
	i := find(tokens, "GET_LOCK", "(")
	if i < 0 || i+3 >= len(tokens) || tokens[i+2].class != text || !tokens[i+3].is(",") {
		return "", false
	}
	quote, literal := tokens[i+2].text[:1], tokens[i+2].text
	return strings.ReplaceAll(literal[1:len(literal)-1], quote+quote, quote), true
}
