package paste

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// batchText is InnoDB's status as batch mode prints it: on one line, which may since have been wrapped.
type batchText struct {
	parts []string
	bytes int
	// tail is the end of the text so far, without spaces.
	tail   string
	isOver bool
}

func (b *batchText) add(part string) {
	if part == "" {
		return
	}
	const lastWords = "ENDOFINNODBMONITOROUTPUT"
	b.parts, b.bytes = append(b.parts, part), b.bytes+len(part)
	b.tail = b.tail[max(len(b.tail)-len(lastWords), 0):] + strings.ReplaceAll(part, " ", "")
	b.isOver = strings.Contains(b.tail, lastWords)
}

// text joins the parts, and puts back the space that a mail or a terminal drops at a break.
func (b *batchText) text() string {
	width, breaksWords := b.wrapping()
	var whole strings.Builder
	for i, part := range b.parts {
		whole.WriteString(part)
		inWord := utf8.RuneCountInString(part) == width && (breaksWords || !strings.Contains(part, " "))
		inWord = inWord || i+1 < len(b.parts) && splitsMark(part, b.parts[i+1])
		// After two dashes, the space is what begins a comment.
		if !inWord && !strings.HasSuffix(part, " ") || strings.HasSuffix(part, " --") {
			whole.WriteByte(' ')
		}
	}
	return batchEscapes.Replace(whole.String())
}

// wrapping goes by the parts before the last with an escaped line end. A status that is cut short can be followed by any text.
func (b *batchText) wrapping() (width int, breaksWords bool) {
	var lengths []int
	own := 0
	for i, part := range b.parts {
		lengths = append(lengths, utf8.RuneCountInString(part))
		if strings.Contains(part, `\n`) {
			own = i
		}
	}
	lengths = lengths[:max(own, 1)]
	slices.Sort(lengths)
	width = lengths[len(lengths)-1]
	// A terminal fills most of its lines. A mail breaks between words, unless one word is the whole line.
	return width, lengths[len(lengths)/2] == width
}

// splitsMark is true of a break inside an escape or the start of a comment, where a space would lay bare what --redact hides.
func splitsMark(part, next string) bool {
	backslashes := len(part) - len(strings.TrimRight(part, `\`))
	pair := part[len(part)-1:] + next[:1]
	return backslashes%2 == 1 || pair == "--" || pair == "/*" || pair == `\'` || pair == `\"`
}
