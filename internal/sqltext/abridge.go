package sqltext

import (
	"iter"
	"slices"
	"strings"
)

// piece is a token of code, with what it takes to write it again.
type piece struct {
	token
	// depth counts the parentheses around it.
	depth  int
	spaced bool
}

type pieces []piece

const ellipsis = "…"

// Abridged yields ever shorter forms of the statement, each on one line and without comments. The
// table, the WHERE and the locking clause go last. That clause is apart, for whoever must cut the rest.
func (st *Statement) Abridged() iter.Seq2[string, string] {
	return func(yield func(body, lockingClause string) bool) {
		body, clause := piecesOf(st.Text, st.Cut).cutLockingClause()
		shorter := []func(pieces) pieces{
			slices.Clone[pieces], pieces.withBareNames, st.withoutLists, pieces.withTightOperators, pieces.withoutDetails,
		}
		if clause != nil {
			shorter = append(shorter, pieces.withoutVerb)
		}
		for i, shorten := range shorter {
			body = shorten(body)
			if i == 1 {
				clause = clause.withBareNames()
			}
			if !yield(body.String(), clause.String()) {
				return
			}
		}
	}
}

func piecesOf(text string, cut bool) (ps pieces) {
	if cut {
		text = strings.TrimSuffix(text, "...")
	}
	tokens, _ := lex(text, cut)
	depth, spaced := 0, false
	for _, t := range tokens {
		if t.class == space || t.class == comment {
			spaced = true
			continue
		}
		if t.is(")") {
			depth = max(depth-1, 0)
		}
		ps = append(ps, piece{t, depth, spaced})
		spaced = false
		if t.is("(") {
			depth++
		}
	}
	return ps
}

func (ps pieces) String() string {
	var text strings.Builder
	for _, p := range ps {
		if p.spaced {
			text.WriteByte(' ')
		}
		text.WriteString(p.text)
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

// at is an empty piece past either end.
func (ps pieces) at(i int) piece {
	if i < 0 || i >= len(ps) {
		return piece{}
	}
	return ps[i]
}

func (ps pieces) cutLockingClause() (body, clause pieces) {
	for i, p := range ps {
		next := ps.at(i + 1)
		locks := p.is("FOR") && (next.is("UPDATE") || next.is("SHARE")) || p.is("LOCK") && next.is("IN")
		if locks && p.depth == 0 && ps[0].is("SELECT") {
			return ps[:i], ps[i:]
		}
	}
	return ps, nil
}

// withBareNames drops backticks, and the table before a column.
func (ps pieces) withBareNames() (bare pieces) {
	for _, p := range ps {
		if name := p.name(); p.class == quotedName && name != "" && span(name, isWordByte) == len(name) {
			p.text = name
			p.class = word
		}
		last := len(bare) - 1
		if bare.at(last).is(".") && bare.at(last-1).isName() && (p.isName() || p.is("*")) {
			p.spaced = bare[last-1].spaced
			bare = bare[:last-1]
		}
		bare = append(bare, p)
	}
	return bare
}

// endOf is where a clause that begins at a position ends: at one of the keywords, or with its parentheses.
func (ps pieces) endOf(start, depth int, keywords map[string]bool) int {
	for i := start; i < len(ps); i++ {
		p := ps[i]
		if p.depth < depth || p.depth == depth && p.class == word && keywords[strings.ToUpper(p.text)] {
			return i
		}
	}
	return len(ps)
}

var (
	afterColumns     = wordSet("FROM")
	afterAssignments = wordSet("WHERE ORDER LIMIT")
	afterRows        = wordSet("ON AS RETURNING")
	afterCondition   = wordSet("JOIN INNER LEFT RIGHT CROSS STRAIGHT_JOIN WHERE SET GROUP ORDER LIMIT")
)

// withoutLists puts an ellipsis for the columns that are selected, set or inserted.
func (st *Statement) withoutLists(ps pieces) (kept pieces) {
	for i := 0; i < len(ps); i++ {
		p, end := ps[i], 0
		kept = append(kept, p)
		switch {
		case p.is("SELECT"):
			end = ps.endOf(i+1, p.depth, afterColumns)
			if !ps.at(end).is("FROM") && !st.Cut { // what it selects is all that it does
				end = 0
			}
		case p.is("SET") && st.Kind == Write, p.is("UPDATE") && ps.at(i-1).is("KEY"):
			end = ps.endOf(i+1, p.depth, afterAssignments)
		case p.is("(") && st.Inserts() && ps.at(i-2).is("INTO"):
			end = ps.endOf(i+1, p.depth+1, nil)
		}
		if end > i+2 {
			kept = append(kept, piece{token{symbol, ellipsis}, p.depth, !p.is("(")})
			i = end - 1
		}
	}
	return kept
}

func (ps pieces) withTightOperators() pieces {
	isOperator := func(p piece) bool { return p.class == symbol && strings.ContainsAny(p.text, "=<>!") }
	for i := range ps {
		if isOperator(ps[i]) || isOperator(ps.at(i-1)) || ps.at(i-1).is(",") {
			ps[i].spaced = false
		}
	}
	return ps
}

// withoutDetails drops the rows of an insert, the conditions of joins, long lists of values, and the order and the limit.
func (ps pieces) withoutDetails() (kept pieces) {
	const longList = 7
	for i := 0; i < len(ps); i++ {
		switch p := ps[i]; {
		case p.is("VALUES") && p.depth == 0 && ps.at(i-1).is(")"):
			i = ps.endOf(i, 0, afterRows) - 1
		case p.is("ON") && !ps.at(i+1).is("DUPLICATE") && (ps[0].is("SELECT") || ps[0].is("UPDATE") || ps[0].is("DELETE")):
			i = ps.endOf(i+1, p.depth, afterCondition) - 1
		case p.is("ORDER") && ps.at(i+1).is("BY"), p.is("LIMIT") && ps.at(i+1).class != word:
			if !slices.ContainsFunc(kept, func(before piece) bool { return before.is(ellipsis) }) || !ps[0].is("SELECT") { // one mark is enough for a read
				kept = append(kept, piece{token{symbol, ellipsis}, p.depth, true})
			}
			i = ps.endOf(i, p.depth, nil) - 1
		case p.is("(") && ps.at(i-1).is("IN") && !ps.at(i+1).is("SELECT") && ps.endOf(i+1, p.depth+1, nil) > i+longList:
			kept = append(kept, p, piece{token: token{symbol, ellipsis}})
			i = ps.endOf(i+1, p.depth+1, nil) - 1
		case p.is("SET") && ps.at(i+1).is(ellipsis):
		default:
			kept = append(kept, p)
		}
	}
	return kept
}

// withoutVerb is for a SELECT, which its locking clause still shows to be one.
func (ps pieces) withoutVerb() pieces {
	if len(ps) < 4 || !ps[0].is("SELECT") || !ps[2].is("FROM") {
		return ps
	}
	ps[3].spaced = false
	return append(pieces{{token: token{symbol, ellipsis}}}, ps[3:]...)
}
