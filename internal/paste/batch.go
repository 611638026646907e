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
	lengths := make([]int, len(b.parts))
	for i, part := range b.parts {
		lengths[i] = utf8.RuneCountInString(part)
	}
	sorted := slices.Sorted(slices.Values(lengths))
	width := sorted[len(sorted)-1]
	// A terminal fills most of its lines. A mail breaks between words, unless one word is the whole line.
	breaksWords := sorted[len(sorted)/2] == width
	var whole strings.Builder
	for i, part := range b.parts {
		whole.WriteString(part)
		inWord := lengths[i] == width && (breaksWords || !strings.Contains(part, " "))
		// After two dashes, the space is what begins a comment.
		if !inWord && !strings.HasSuffix(part, " ") || strings.HasSuffix(part, " --") {
			whole.WriteByte(' ')
		}
	}
	return batchEscapes.Replace(whole.String())
}
