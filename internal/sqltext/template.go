package sqltext

import (
	"strconv"
	"strings"
)

// Template is a statement with a number in place of each literal, so that one parse serves every run of a line of code.
// It keeps its buffers from one statement to the next.
type Template struct {
	// Text has 1 for the first literal, or '1' if that is a string. It has no comments, but for hints and version comments.
	Text []byte
	// Literals are as they were written, without their quotes.
	Literals []string
	// Comments has the others, from which its tags can be read.
	Comments []byte
}

// Read replaces what the template holds. It takes a backslash for an escape, as drivers write it.
func (t *Template) Read(sql string) {
	t.Text, t.Literals, t.Comments = t.Text[:0], t.Literals[:0], t.Comments[:0]
	for copied, at := 0, 0; at <= len(sql); {
		// Most of a statement is words and spaces, which need no closer look.
		for at < len(sql) && (!startsLiteral[sql[at]] || isDigit(sql[at]) && at > 0 && isWordByte(sql[at-1])) {
			at++
		}
		if at == len(sql) {
			t.Text = append(t.Text, sql[copied:]...)
			return
		}
		class, length := next(sql[at:], backslashEscapes)
		token := sql[at : at+length]
		isRemark := class == comment && !isExecutable(token) && !strings.HasPrefix(token, "/*+")
		if class == text || class == number && strings.Trim(token, "0123456789.") == "" || isRemark {
			t.Text, copied = append(t.Text, sql[copied:at]...), at+length
			t.replace(class, token, sql[copied:])
		}
		at += length
	}
}

var startsLiteral = func() (starts [256]bool) {
	for _, b := range []byte("0123456789'\"`/#-") {
		starts[b] = true
	}
	return starts
}()

func (t *Template) replace(c class, token, rest string) {
	switch c {
	case comment:
		t.Text = append(t.Text, ' ')
		t.Comments = append(append(t.Comments, token...), rest[:span(rest, func(b byte) bool { return b <= ' ' })]...)
	case number:
		t.Literals = append(t.Literals, token)
		t.Text = strconv.AppendInt(t.Text, int64(len(t.Literals)), 10)
	default:
		t.Literals = append(t.Literals, token[1:len(token)-1])
		t.Text = append(t.Text, token[0])
		if token[1] == '%' || token[1] == '_' { // which decides whether an index serves a LIKE
			t.Text = append(t.Text, token[1])
		}
		t.Text = append(strconv.AppendInt(t.Text, int64(len(t.Literals)), 10), token[0])
	}
}

// Slot is where a template's parse has found a value: the place of its literal counted from 1, negated for one with a minus sign, or 0.
type Slot int

// SlotOf reads a value of a template's parse.
func SlotOf(v Value) Slot {
	place, _ := strconv.Atoi(strings.TrimLeft(v.Text, "%_")) // NULL and an expression have none
	return Slot(place)
}

// In is the value that one run of the template has there, and false if it has none.
func (s Slot) In(literals []string) (string, bool) {
	switch place := int(max(s, -s)); {
	case place == 0 || place > len(literals):
		return "", false
	case s < 0:
		return "-" + literals[place-1], true
	default:
		return literals[place-1], true
	}
}

// MayLockRows is false of a SELECT that has no locking clause. It is far quicker than a parse.
func MayLockRows(sql string) bool {
	for at := range max(len(sql)-len(" share")+1, 0) {
		if first := sql[at+1] | 0x20; sql[at] <= ' ' && (first == 'u' || first == 's') {
			if word := sql[at+1 : at+6]; strings.EqualFold(word, "updat") || strings.EqualFold(word, "share") {
				return true
			}
		}
	}
	return false
}
