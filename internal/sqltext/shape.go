package sqltext

import (
	"regexp"
	"strings"
)

var (
	valueList = regexp.MustCompile(`\?(?: ?, ?(?:\?|\.\.\.))+`)
	oneChoice = regexp.MustCompile(`(?i)\b(IN ?\()\?\)`)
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
		case spaced && !last.is("(") && !t.is(")"):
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
		isDefault := t.is("DEFAULT") && (last.is("(") || last.is(",") || last.is("="))
		return last.is("SAVEPOINT") || isDefault || !isTest && (t.is("NULL") || t.is("TRUE") || t.is("FALSE"))
	}
	return t.is("?")
}

func isSign(t, before token) bool {
	afterOperator := before.class == symbol && !before.is(")") || before.class == word && beforeValue[strings.ToUpper(before.text)]
	return (t.is("-") || t.is("+")) && afterOperator
}

func foldLists(shape string) string {
	if strings.Contains(shape, "?,") || strings.Contains(shape, "? ,") {
		shape = valueList.ReplaceAllString(shape, "?, ...")
	}
	if strings.Contains(shape, "?)") {
		shape = oneChoice.ReplaceAllString(shape, "$1?, ...)")
	}
	return foldRows(shape)
}

// foldRows keeps one of each run of equal rows of values.
func foldRows(shape string) string {
	var folded []byte
	var opened []int
	for shape != "" {
		folded, shape = append(folded, shape[0]), shape[1:]
		switch last := len(opened) - 1; {
		case folded[len(folded)-1] == '(':
			opened = append(opened, len(folded)-1)
		case folded[len(folded)-1] == ')' && last >= 0:
			row := folded[opened[last]:]
			opened = opened[:last]
			for {
				next := strings.TrimLeft(shape, ", ")
				if len(next) == len(shape) || len(next) < len(row) || next[:len(row)] != string(row) {
					break
				}
				shape = next[len(row):]
			}
		}
	}
	return string(folded)
}
