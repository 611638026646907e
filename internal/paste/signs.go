package paste

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// signs looks for the words by which a server shows a wait. It drops the spaces and the line breaks first, so that no wrapping hides one.
type signs struct {
	found bool
	text  []byte
	// searched counts the bytes at the text's start that are only kept as what stands before a mark.
	searched int
	// inReport is set inside a deadlock's report, whose waits have ended.
	inReport bool
}

// mark is a word to look for. One regular expression for them all would take ten times as long on a large log.
type mark struct {
	word string
	// after, where it is set, has the characters of which one must stand before the word, and rest must match what follows it.
	after string
	rest  *regexp.Regexp
	// A mark that begins or ends a deadlock's report is no sign itself.
	beginsReport, endsReport bool
}

const cellStart = "|\t:,"

var marks = []mark{
	{word: "DETECTEDDEADLOCK", beginsReport: true}, {word: ")TRANSACTION:", beginsReport: true},
	{word: "WEROLLBACK", endsReport: true}, {word: "Trxidcounter", endsReport: true}, {word: "---TRANSACTION", endsReport: true},
	{word: "LOCKWAIT"}, {word: "TRXHASBEENWAITING"}, {word: "Userlock"},
	{word: "Waitingfor", rest: regexp.MustCompile(`^[a-z]{0,30}?(lock|flush)`)},
	{word: "PENDING", after: cellStart}, {word: "WAITING", after: cellStart}, {word: "LockWaiting", after: cellStart},
	// A client prints these headings only above a row, and each row is a wait.
	{word: "waiting_pid"}, {word: "waiting_query"}, {word: "requesting_"}, {word: "REQUESTING_"},
	{word: "current_holding_trx_id"}, {word: "CURRENT_HOLDING_TRX_ID"},
}

// standsAt is false of a word in quotes, which is part of a query.
func (m mark) standsAt(text []byte, at int) bool {
	before := byte('\t')
	if at > 0 {
		before = text[at-1]
	}
	inPlace := before != '\'' && before != '"' && (m.after == "" || strings.IndexByte(m.after, before) >= 0)
	return inPlace && (m.rest == nil || m.rest.Match(text[at+len(m.word):min(at+longestSign, len(text))]))
}

// longestSign is kept from one stretch of text to the next, so that a sign cannot fall between them.
const stretch, longestSign = 16 << 10, 64

func (s *signs) add(line string) {
	if s.found || isTyped(line) {
		return
	}
	for part := range strings.SplitSeq(line, " ") {
		s.text = append(s.text, part...)
	}
	if len(s.text) > stretch {
		s.search(len(s.text) - longestSign)
	}
}

// end reports whether the input had a sign.
func (s *signs) end() bool {
	s.search(len(s.text))
	return s.found
}

// search goes through the marks that begin before a place, and keeps the rest of the text with the character before it.
func (s *signs) search(until int) {
	standing := map[int]mark{}
	for _, m := range marks {
		for at := s.searched; at < until; at++ {
			next := bytes.Index(s.text[at:], []byte(m.word))
			if at += next; next < 0 || at >= until {
				break
			}
			if m.standsAt(s.text, at) {
				standing[at] = m
			}
		}
	}
	for _, at := range slices.Sorted(maps.Keys(standing)) {
		if m := standing[at]; m.beginsReport || m.endsReport {
			s.inReport = m.beginsReport
		} else if !s.inReport {
			s.found = true
		}
	}
	s.searched = min(until, 1)
	s.text = append(s.text[:0], s.text[until-s.searched:]...)
}

// isTyped is true of a client's prompt, after which stands what the person typed.
func isTyped(line string) bool {
	prompts := []string{"mysql>", "mysql [", "MySQL [", "MariaDB [", "    -> "}
	return slices.ContainsFunc(prompts, func(prompt string) bool { return strings.HasPrefix(line, prompt) })
}
