package sqltext

import "sync"

// A pile-up is mostly one statement many times over, and each poll reads it again.
var parsed struct {
	sync.Mutex
	byText map[parsedKey]*Statement
	bytes  int
}

type parsedKey struct {
	text string
	cut  bool
}

const (
	maxParsedBytes = 4 << 20
	// statementBytes is about what a Statement takes beside its text.
	statementBytes = 600
)

// Parse reads a statement. Only the reader of the text knows whether it was cut.
func Parse[Text ~string](statement Text, cut bool) *Statement {
	text := string(statement)
	key := parsedKey{text, cut}
	parsed.Lock()
	st := parsed.byText[key]
	parsed.Unlock()
	if st != nil {
		return st
	}
	st = parse(text, cut)
	parsed.Lock()
	defer parsed.Unlock()
	if parsed.byText == nil || parsed.bytes > maxParsedBytes {
		parsed.byText, parsed.bytes = map[parsedKey]*Statement{}, 0
	}
	parsed.byText[key] = st
	parsed.bytes += 2*len(text) + statementBytes
	return st
}

// Shape is that of a statement of which only the text is at hand.
func Shape[Text ~string](text Text) string { return Parse(text, false).Shape }
