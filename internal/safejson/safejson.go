// Package safejson writes JSON that a terminal can show without acting on it.
package safejson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"unicode/utf8"
)

// encoding/json leaves these alone, and a terminal would act on them.
var unsafeInJSON = regexp.MustCompile(`[\x{7f}-\x{9f}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// Marshal encodes a value so that it is safe to print, on one line if indent is "".
func Marshal(value any, indent string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // the model holds nothing that cannot be encoded
	text := bytes.TrimSpace(out.Bytes())
	if !bytes.ContainsFunc(text, func(r rune) bool { return r > '~' }) {
		return text
	}
	return unsafeInJSON.ReplaceAllFunc(text, func(character []byte) []byte {
		r, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, r)
	})
}
