package recording

import (
	"bytes"
	"encoding/json"
	"fmt"

	"locktop/internal/words"
	"locktop/model"
)

// These limits bound the memory that a file can ask for, however small it is when packed.
const (
	// Ten thousand waiters with long statements and fifty blockers each take half of an entry's limits.
	maxLine    = 32 << 20
	maxTexts   = 1_000_000
	maxObjects = 200_000
	// maxEntries is 46 days at one reading a second.
	maxEntries = 4_000_000
	// Past denseEntries, a file must be no denser than locktop can write it.
	denseEntries     = 1_000_000
	minBytesPerEntry = 6
	// maxJournal bounds the deadlocks, plans, details and kills that are kept in memory.
	maxJournal = 256 << 20
)

// pastLimit is the refusal of a whole file.
type pastLimit string

func (p pastLimit) Error() string { return string(p) }

var (
	errLongEntry = pastLimit(fmt.Sprintf("it holds an entry of more than %d MB, which is the limit", maxLine>>20))
	errManyItems = pastLimit(fmt.Sprintf("it holds an entry that lists more than %s or %s, which is the limit",
		words.Count(maxObjects, "object"), words.Count(maxTexts, "string")))
	errManyEntries = pastLimit("it holds more than " + words.Count(maxEntries, "reading") + ", which is the limit for one file; record to a folder with --dir")
	errDense       = pastLimit(fmt.Sprintf("it holds more than %s at under %d bytes each, which is past the limit and which locktop never writes",
		words.Count(denseEntries, "reading"), minBytesPerEntry))
	errLargeJournal = pastLimit(fmt.Sprintf("its deadlocks, plans and kills pass the limit of %d MB", maxJournal>>20))
)

// checkItems refuses an entry whose lists would take far more memory than its text does.
func checkItems(line []byte) error {
	if len(line) < maxObjects {
		return nil
	}
	if objects, texts := countItems(line); objects > maxObjects || texts > maxTexts {
		return errManyItems
	}
	return nil
}

// countItems counts what follows a comma in the lists of some JSON.
func countItems(text []byte) (objects, texts int) {
	var open []byte
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[', c == '{':
			open = append(open, c)
		case len(open) == 0:
		case c == ']', c == '}':
			open = open[:len(open)-1]
		case c != ',' || open[len(open)-1] != '[':
		case bytes.HasPrefix(text[i+1:], []byte(`"`)):
			texts++
		default:
			objects++
		}
	}
	return objects, texts
}

// weigh estimates the memory that some JSON takes once it is decoded.
func weigh(text []byte) int {
	const perObject, perText = 256, 32
	objects, texts := countItems(text)
	return len(text) + perObject*objects + perText*texts
}

func checkJournal(j model.Journal) error {
	text, _ := json.Marshal(j) // the model holds nothing that cannot be encoded
	if weigh(text) > maxJournal {
		return errLargeJournal
	}
	return nil
}
