package sqltext

import (
	"slices"
	"strings"
)

// node is a token, a dotted name, or all that stands in a pair of parentheses.
type node struct {
	token
	// keyword is a bare word in upper case, or a symbol.
	keyword string
	// qualifiers stand before the last dot of a name.
	qualifiers []string
	isGroup    bool
	inner      nodes
	// start and end are its place in the statement's text.
	start, end int
}

type nodes []node

// maxDepth is more nesting than the servers allow of queries.
const maxDepth = 128

// lex is the tokens of a statement as the server ran it. It reports false where the quoting cannot be followed to the end.
func lex(sql string, cut bool) (tokens []token, followed bool) {
	tokens = lexAs(sql, eitherMode)
	// The server has accepted it. So if only one sql_mode makes it valid, that was the session's.
	if !cut && !isValid(tokens) && strings.Contains(sql, `\`) {
		if escaped := lexAs(sql, backslashEscapes); isValid(escaped) && !isValid(lexAs(sql, noBackslashEscapes)) {
			tokens = escaped
		}
	}
	return tokens, isValid(tokens)
}

func isValid(tokens []token) bool {
	return !slices.ContainsFunc(tokens, func(t token) bool { return t.class == unsure || t.is(`\`) })
}

// lexAs takes what is inside a version comment for code.
func lexAs(sql string, how quoting) (tokens []token) {
	inVersionComment := false
	for sql != "" {
		class, length := next(sql, how)
		switch {
		case isExecutable(sql):
			opening := strings.IndexByte(sql, '!') + 1
			class, length, inVersionComment = space, opening+span(sql[opening:], isDigit), true
		case inVersionComment && strings.HasPrefix(sql, "*/"):
			class, length, inVersionComment = space, 2, false
		}
		tokens = append(tokens, token{class, sql[:length]})
		sql = sql[length:]
	}
	return tokens
}

// nest reports false if the parentheses do not match.
func nest(tokens []token) (tree nodes, balanced bool) {
	var open []nodes
	var opened []int
	at := 0
	closeGroup := func() {
		last := len(open) - 1
		group := node{token: token{class: symbol}, isGroup: true, inner: tree, start: opened[last], end: at}
		tree, open, opened = open[last], open[:last], opened[:last]
		tree = append(tree, group)
	}
	balanced = true
	for _, t := range tokens {
		switch at += len(t.text); {
		case t.class == space, t.class == comment:
		case t.is("(") && len(open) < maxDepth:
			open, opened, tree = append(open, tree), append(opened, at-1), nil
		case t.is(")") && len(open) > 0:
			closeGroup()
		case t.is("("), t.is(")"):
			balanced = false
		default:
			tree = appendToken(tree, t, at)
		}
	}
	for len(open) > 0 {
		balanced = false
		closeGroup()
	}
	return tree, balanced
}

// appendToken joins the parts of a dotted name. Double quotes there can only be ANSI_QUOTES.
func appendToken(tree nodes, t token, end int) nodes {
	last := len(tree) - 1
	startsWithDigit := t.class == number && t.text[0] == '.' && strings.Trim(t.text, "0123456789.eE+-") != ""
	if startsWithDigit && tree.at(last).isName() {
		return appendToken(appendToken(tree, token{symbol, "."}, end), token{word, t.text[1:]}, end)
	}
	if before := tree.at(last - 1); tree.at(last).keyword == "." && before.asName().isName() && t.asName().isName() {
		tree[last-1] = node{token: t.asName(), qualifiers: append(before.qualifiers, before.asName().name()), start: before.start, end: end}
		return tree[:last]
	}
	n := node{token: t, start: end - len(t.text), end: end}
	if t.class == word || t.class == symbol {
		n.keyword = strings.ToUpper(t.text)
	}
	return append(tree, n)
}

// at is an empty node past either end.
func (ns nodes) at(i int) node {
	if i < 0 || i >= len(ns) {
		return node{}
	}
	return ns[i]
}

// in is the part of a statement's text from the first of them to the last.
func (ns nodes) in(text string) string {
	if len(ns) == 0 {
		return ""
	}
	return text[ns[0].start:ns[len(ns)-1].end]
}

func (ns nodes) from(i int) nodes { return ns[min(i, len(ns)):] }

func (ns nodes) startsWith(keywords ...string) bool {
	return len(ns) >= len(keywords) && slices.EqualFunc(ns[:len(keywords)], keywords, func(n node, keyword string) bool { return n.keyword == keyword })
}

// index is where the keywords first stand in a row, or -1.
func (ns nodes) index(keywords ...string) int {
	for i := range ns {
		if ns[i:].startsWith(keywords...) {
			return i
		}
	}
	return -1
}

func (ns nodes) has(keywords ...string) bool { return ns.index(keywords...) >= 0 }

// count includes those inside parentheses.
func (ns nodes) count(keyword string) (n int) {
	for _, node := range ns {
		if n += node.inner.count(keyword); node.keyword == keyword {
			n++
		}
	}
	return n
}

// after is what follows the keywords, or nothing.
func (ns nodes) after(keywords ...string) nodes {
	at := ns.index(keywords...)
	if at < 0 {
		return nil
	}
	return ns[at+len(keywords):]
}

// until is what stands before the first keyword of a set.
func (ns nodes) until(set map[string]bool) nodes {
	at := slices.IndexFunc(ns, func(n node) bool { return set[n.keyword] })
	if at < 0 {
		return ns
	}
	return ns[:at]
}

// skip drops the keywords of a set from the start.
func (ns nodes) skip(set map[string]bool) nodes {
	for len(ns) > 0 && set[ns[0].keyword] {
		ns = ns[1:]
	}
	return ns
}

func (ns nodes) split(set map[string]bool) (parts []nodes) {
	for len(ns) > 0 {
		part := ns.until(set)
		parts = append(parts, part)
		ns = ns.from(len(part) + 1)
	}
	return parts
}

var comma = wordSet(",")

// objectName reads a node in a place where no string can stand.
func (n node) objectName() (Name, bool) {
	t := n.asName()
	name := Name{Name: t.name()}
	if count := len(n.qualifiers); count > 0 {
		name.Schema = n.qualifiers[count-1]
	}
	startsWithDigit := t.class == number && strings.Trim(t.text, "0123456789.?") != ""
	return name, t.isName() || startsWithDigit
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}
