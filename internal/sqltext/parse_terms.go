package sqltext

import "strings"

// Test is what a WHERE asks of one column.
type Test struct {
	Column string
	Form   Form
	// WithNumber is set when the column is compared with one, and WithNull for IS NULL.
	WithNumber, WithNull bool
}

// Form is a test's shape, as far as it matters to an index.
type Form int

// The forms.
const (
	// Mention is any part in a term that fits no other form. An index may or may not serve it.
	Mention Form = iota
	// Equality is also IN with a list.
	Equality
	// Range is also a LIKE whose pattern begins with a plain character.
	Range
	// Percent and Underscore are a LIKE whose pattern begins with that wildcard.
	Percent
	Underscore
	// Wrapped is a column inside a function.
	Wrapped
)

var (
	rangeOperators = wordSet("< > BETWEEN")
	// termWords are the words of a condition that name no column.
	termWords = wordSet(`AND OR XOR NOT IS NULL TRUE FALSE IN LIKE BETWEEN ESCAPE REGEXP RLIKE INTERVAL BINARY COLLATE AS CASE WHEN THEN ELSE END
		EXISTS DIV MOD SECOND MINUTE HOUR DAY WEEK MONTH YEAR CURRENT_TIMESTAMP CURRENT_DATE`)
)

// testsIn reads a condition term by term.
func testsIn(condition nodes) (tests []Test) {
	if isLoose(condition) {
		return mentions(condition, Mention)
	}
	for _, term := range condition.split(conjunctions) {
		if len(term) == 1 && term[0].isGroup && !isQuery(term) {
			tests = append(tests, testsIn(term[0].inner)...)
		} else {
			tests = append(tests, testsInTerm(term)...)
		}
	}
	return tests
}

func testsInTerm(term nodes) []Test {
	first, operator, operand := term.at(0), term.at(1).keyword, term.from(2).skip(comparisons)
	if first.isName() && term.at(1).isGroup && !termWords[first.keyword] && first.keyword != "MATCH" && len(term) > 2 {
		return append(mentions(term[1].inner, Wrapped), mentions(operand, Mention)...)
	}
	if !isColumn(term, 0) || len(mentions(term.from(1), Mention)) > 0 || isQuery(operand) {
		return mentions(term, Mention)
	}
	test := Test{Column: first.name(), WithNumber: operand.at(0).class == number && len(operand) == 1}
	switch {
	case operator == "=", term.from(1).startsWith("<", "=", ">"):
		test.Form = Equality
	case operator == "IN":
		test.Form, test.WithNumber = Equality, operand.at(0).inner.at(0).class == number
	case term.from(1).startsWith("IS", "NULL"):
		test.Form, test.WithNull = Equality, true
	case term.from(1).startsWith("<", ">"):
	case rangeOperators[operator]:
		test.Form = Range
	case operator == "LIKE":
		test.Form = formOfPattern(operand.at(len(operand.until(escapeWord)) - 1))
	}
	return []Test{test}
}

var (
	comparisons = wordSet("< = >")
	escapeWord  = wordSet("ESCAPE")
)

func formOfPattern(pattern node) Form {
	switch {
	case pattern.class != text:
		return Mention
	case strings.HasPrefix(pattern.text[1:], "%"):
		return Percent
	case strings.HasPrefix(pattern.text[1:], "_"):
		return Underscore
	}
	return Range
}

// isColumn is false of a function's name, a variable and a string's character set.
func isColumn(ns nodes, at int) bool {
	n, next := ns.at(at), ns.at(at+1)
	introduces := next.class == text && isIntroducer(n.token)
	return n.isName() && !termWords[n.keyword] && !next.isGroup && ns.at(at-1).keyword != "@" && !introduces
}

// mentions gives one form to every column of an expression, outside its subqueries.
func mentions(ns nodes, form Form) (tests []Test) {
	for i, n := range ns {
		switch {
		case isColumn(ns, i):
			tests = append(tests, Test{Column: n.name(), Form: form})
		case n.isGroup && !isQuery(n.inner):
			tests = append(tests, mentions(n.inner, form)...)
		}
	}
	return tests
}
