package sqltext

import (
	"regexp"
	"strings"
)

var (
	valueList = regexp.MustCompile(`\?(?: ?, ?(?:\?|\.\.\.))+`)
	rowList   = regexp.MustCompile(`(\(\?(?:, \.\.\.)?\))(?: ?, ?\(\?(?:, \.\.\.)?\))+`)
	oneChoice = regexp.MustCompile(`(?i)\b(IN ?\() ?\? ?\)`)
	// beforeValue are the words after which a sign belongs to the value.
	beforeValue = wordSet("SELECT WHERE AND OR NOT BETWEEN WHEN THEN ELSE LIMIT OFFSET INTERVAL DIV MOD")
)

func shapeOf(tokens []token) string {
	var shape []byte
	// The last two tokens of code, and where the last begins in the shape.
	var last, beforeLast token
	lastAt, spaced := 0, false
	for _, t := range tokens {
		if t.class == space || t.class == comment {
			spaced = len(shape) > 0
			continue
		}
		isValue := standsForValue(t, last)
		prefixed := isValue && (isIntroducer(last) && (!spaced || last.text[0] == '_') || isSign(last, beforeLast))
		switch {
		case prefixed:
			shape = shape[:lastAt]
		case spaced:
			shape = append(shape, ' ')
		}
		lastAt, spaced = len(shape), false
		if isValue {
			t = token{number, "?"}
		}
		shape = append(shape, t.text...)
		beforeLast, last = last, t
	}
	return foldLists(strings.Join(strings.Fields(string(shape)), " "))
}

// standsForValue is also true of a savepoint's name, which frameworks make up for each use.
func standsForValue(t, last token) bool {
	switch t.class {
	case text, number, unsure:
		return true
	case word, quotedName:
		isTest := last.is("IS") || last.is("NOT") || last.is(".")
		return last.is("SAVEPOINT") || !isTest && (t.is("NULL") || t.is("TRUE") || t.is("FALSE"))
	}
	return t.is("?")
}

func isSign(t, before token) bool {
	afterOperator := before.class == symbol && !before.is(")") || before.class == word && beforeValue[strings.ToUpper(before.text)]
	return (t.is("-") || t.is("+")) && afterOperator
}

func foldLists(shape string) string {
	if strings.Contains(shape, "?,") || strings.Contains(shape, "? ,") || strings.Contains(shape, "?),") {
		shape = rowList.ReplaceAllString(valueList.ReplaceAllString(shape, "?, ..."), "$1")
	}
	if strings.Contains(shape, "?)") || strings.Contains(shape, "? )") {
		shape = oneChoice.ReplaceAllString(shape, "$1?, ...)")
	}
	return shape
}
