package sqltext

import (
	"slices"
	"strings"
)

var (
	conjunctions = wordSet("AND &")
	// With one of these among its terms, a condition need not hold term by term.
	loosening = wordSet("OR XOR | CASE")
)

func isLoose(condition nodes) bool {
	return len(condition.until(loosening)) < len(condition) || condition.has("&") && !condition.has("&", "&")
}

// fix notes the columns that a condition fixes, on the tables at the positions.
func (p *parser) fix(condition nodes, own []int) {
	if isLoose(condition) {
		p.Filtered = true
		return
	}
	for _, term := range condition.split(conjunctions) {
		switch {
		case len(term) == 0:
		case len(term) == 1 && term[0].isGroup && !isQuery(term):
			p.fix(term[0].inner, own)
		case !p.fixTerm(term, own):
			p.Filtered = true
		}
	}
}

// columnsFixedBy is nil unless the condition only gives each of some columns one value, other than NULL.
func columnsFixedBy(condition nodes, table Table) (columns []string) {
	alone := parser{Statement: &Statement{Tables: []Table{table}}}
	if alone.fix(condition, []int{0}); alone.Filtered {
		return nil
	}
	for _, column := range alone.Tables[0].Fixed {
		if len(column.Values) != 1 || column.Values[0].Type == Null {
			return nil
		}
		columns = append(columns, column.Name)
	}
	return columns
}

// fixTerm reads a = 1, 1 = a, a IS NULL, a IN (1, 2) and the same of (a, b).
func (p *parser) fixTerm(term nodes, own []int) bool {
	last := len(term) - 1
	if term.at(last-1).keyword == "=" && term[last].isName() && !isValueWord(term[last].keyword) {
		term = slices.Concat(term[last:], term[last-1:last], term[:last-1])
	}
	var choices []nodes
	switch comparison := term[1:]; {
	case comparison.startsWith("="), comparison.startsWith("IS", "NULL"):
		choices = []nodes{comparison[1:]}
	case comparison.startsWith("<", "=", ">"):
		choices = []nodes{comparison[3:]}
	case comparison.startsWith("IN") && len(comparison) == 2 && !isQuery(comparison[1:]):
		choices = comparison[1].inner.split(comma)
	}
	columns := []nodes{term[:1]}
	if term[0].isGroup {
		columns = term[0].inner.split(comma)
	}
	for i, column := range columns {
		values := make([]Value, len(choices))
		for n, choice := range choices {
			if term[0].isGroup {
				choice = element(choice, i)
			}
			if !isLiteral(choice) {
				return false
			}
			values[n] = valueOf(choice, false)
		}
		if len(column) != 1 || len(values) == 0 || !p.fixColumn(column[0], values, own) {
			return false
		}
	}
	return true
}

func element(row nodes, i int) nodes {
	elements := row.at(0).inner.split(comma)
	if len(row) != 1 || i >= len(elements) {
		return nil
	}
	return elements[i]
}

// fixColumn gives a column with no table's name to every table. The server has made sure that only one has it.
func (p *parser) fixColumn(n node, values []Value, own []int) bool {
	column, isName := n.objectName()
	if !isName {
		return false
	}
	for _, at := range own {
		if table := &p.Tables[at]; column.Schema == "" || table.isCalled(column.Schema) {
			table.Fixed = append(table.Fixed, Column{column.Name, values})
		}
	}
	return true
}

func isValueWord(keyword string) bool {
	return keyword == "NULL" || keyword == "TRUE" || keyword == "FALSE"
}

func isIntroducer(t token) bool {
	return t.class == word && (t.text[0] == '_' || len(t.text) == 1 && strings.ContainsAny(t.text, "xXbBnN"))
}

// isLiteral is also true of a placeholder.
func isLiteral(ns nodes) bool {
	if first := ns.at(0); len(ns) == 2 && (first.keyword == "-" || first.keyword == "+" || isIntroducer(first.token)) {
		ns = ns[1:]
	}
	return len(ns) == 1 && (ns[0].class == number || ns[0].class == text || ns[0].keyword == "?" || isValueWord(ns[0].keyword))
}

var unescaper = strings.NewReplacer(`\'`, `'`, `\"`, `"`)

// valueOf decodes a literal. Double quotes may stand around a column, unless only a string can be meant.
func valueOf(ns nodes, onlyString bool) Value {
	sign := ""
	if ns.startsWith("-") {
		sign, ns = "-", ns[1:]
	}
	if len(ns) != 1 {
		return Value{}
	}
	switch n := ns[0]; {
	case n.class == number && strings.Trim(n.text, "0123456789.") == "":
		return Value{Number, sign + n.text}
	case n.keyword == "NULL":
		return Value{Type: Null}
	case n.class == text && sign == "" && (n.text[0] == '\'' || onlyString):
		quote := n.text[:1]
		content := unescaper.Replace(strings.ReplaceAll(n.text[1:len(n.text)-1], quote+quote, quote))
		if !strings.Contains(content, `\`) || onlyString { // what other escapes mean depends on the sql_mode
			return Value{String, content}
		}
	}
	return Value{}
}

// ParseKey reads a lock's key as locktop writes it: id=1, (tenant=7, code='A1'), or the values alone.
func ParseKey(key string) (columns []Column) {
	tokens, _ := lex(key, false)
	tree, _ := nest(tokens)
	if len(tree) == 1 && tree[0].isGroup {
		tree = tree[0].inner
	}
	for _, part := range tree.split(comma) {
		column := Column{}
		if at := part.index("="); at >= 0 {
			column.Name, part = part[0].text, part[at+1:]
		}
		column.Values = []Value{valueOf(part, false)}
		columns = append(columns, column)
	}
	return columns
}
