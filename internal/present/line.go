// Package present puts the model into words and rows, for the screen and for
// text output alike. Text reaches a terminal only through Fit, Wrap or Text,
// which clean it.
package present

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"locktop/internal/sqltext"
)

// Tone is a meaning that the screen may show as a colour.
type Tone uint8

// The tones.
const (
	Plain Tone = iota
	Strong
	Faint
	Good
	Warn
	Bad
	// Chosen is the cursor.
	Chosen
)

// Span is text in one tone.
type Span struct {
	Text string
	Tone Tone
	// statement is set when the text is SQL, which is abridged and not just cut.
	statement *sqltext.Statement
}

// Line is one row of output.
type Line []Span

// Say makes a line of one span.
func (t Tone) Say(text string) Line { return Line{t.Span(text)} }

// Span pairs the tone with text.
func (t Tone) Span(text string) Span { return Span{Text: text, Tone: t} }

// Clean makes text safe for a terminal: white space becomes spaces, and what
// could move the cursor or reorder the line becomes a replacement character.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r >= ' ' && r <= '~':
			return r
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r), unicode.Is(unicode.Variation_Selector, r):
			return utf8.RuneError
		}
		return r
	}, text)
}

// OneLine squeezes a statement's white space.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// Width is how many columns clean text takes.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return ansi.StringWidth(text)
		}
	}
	return len(text)
}

// Width is how many columns the line takes once it is clean.
func (l Line) Width() int {
	width := 0
	for _, s := range l {
		width += Width(Clean(s.Text))
	}
	return width
}

// Text is the line, clean and without its tones.
func (l Line) Text() string {
	var text strings.Builder
	for _, s := range l {
		text.WriteString(Clean(s.Text))
	}
	return strings.TrimRight(text.String(), " ")
}

// Text joins lines for a file or a pipe.
func Text(lines []Line) string {
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(l.Text())
		text.WriteByte('\n')
	}
	return text.String()
}

// Fit cleans the line, and cuts it with a mark if it is wider than width.
func (l Line) Fit(width int) Line {
	fitted, total := make(Line, 0, len(l)), 0
	for _, s := range l {
		s.Text = Clean(s.Text)
		fitted, total = append(fitted, s), total+Width(s.Text)
	}
	for i, s := range fitted {
		if total > width && s.statement != nil {
			total -= Width(s.Text)
			fitted[i].Text = abridge(s.statement, width-total)
			total += Width(fitted[i].Text)
		}
	}
	if total <= width {
		return fitted
	}
	if width <= 0 {
		return nil
	}
	for i, s := range fitted {
		if Width(s.Text) >= width {
			return append(fitted[:i], s.Tone.Span(ansi.Truncate(s.Text, width-1, "")+"…"))
		}
		width -= Width(s.Text)
	}
	return fitted
}

// Pad is Fit, filled with spaces to exactly the width.
func (l Line) Pad(width int) Line {
	fitted := l.Fit(width)
	return append(fitted, Span{Text: strings.Repeat(" ", max(width-fitted.Width(), 0))})
}

// Wrap sets text beside a label, with later lines indented under the first.
func Wrap(label Span, text Span, width int) []Line {
	var lines []Line
	label.Text = Clean(label.Text)
	indent := Span{Text: strings.Repeat(" ", Width(label.Text))}
	for paragraph := range strings.SplitSeq(text.Text, "\n") {
		for part := range strings.SplitSeq(wrap(Clean(paragraph), max(width-Width(label.Text), 8)), "\n") {
			lines, label = append(lines, Line{label, text.Tone.Span(part)}), indent
		}
	}
	return lines
}

// wrap breaks only at spaces, so that an option or a name stays whole.
func wrap(text string, width int) string {
	if Width(text) <= width {
		return text
	}
	var out strings.Builder
	used := 0
	for i, word := range strings.Split(text, " ") {
		size := Width(word)
		switch {
		case i == 0:
		case used+1+size > width:
			out.WriteByte('\n')
			used = 0
		default:
			out.WriteByte(' ')
			used++
		}
		if used += size; size > width {
			word = ansi.Hardwrap(word, width, true)
			used = Width(word[strings.LastIndexByte(word, '\n')+1:])
		}
		out.WriteString(word)
	}
	return out.String()
}

// Paragraph wraps text that has no label.
func (t Tone) Paragraph(text string, width int) []Line { return Wrap(Span{}, t.Span(text), width) }

// Sentence starts the text with a capital and ends it with a full stop.
func Sentence(text string) string {
	// A name such as innodb_trx keeps its case.
	if word, _, _ := strings.Cut(text, " "); word != "" && !strings.ContainsAny(word, "_.") {
		first, size := utf8.DecodeRuneInString(text)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if text == "" || strings.HasSuffix(text, ".") || strings.HasSuffix(text, ";") {
		return text
	}
	return text + "."
}
