package sqltext

import (
	"regexp"
	"strings"
)

// Piece is one statement of a script, and the line on which it begins.
type Piece struct {
	Line int
	Text string
}

// The client's own commands end with their line.
var (
	delimiterCommand = regexp.MustCompile(`^(?i)delimiter[ \t]+(\S+)`)
	useCommand       = regexp.MustCompile(`^(?i)use[ \t]+[^\s;]+[ \t\r]*\n`)
)

// sandboxLine begins MariaDB's dumps. No server has that version, so it is only a comment.
const sandboxLine = "/*M!999999"

// Split cuts a script into statements as the mysql client does, with its DELIMITER command. It drops the comments between them.
func Split(script string) (pieces []Piece) {
	delimiter, start := ";", -1
	line, counted := 1, 0
	finish := func(end int) {
		if start >= 0 {
			line, counted = line+strings.Count(script[counted:start], "\n"), start
			pieces = append(pieces, Piece{line, strings.TrimSpace(script[start:end])})
		}
		start = -1
	}
	for at := 0; at < len(script); {
		rest := script[at:]
		class, length := next(rest, backslashEscapes)
		switch {
		case strings.HasPrefix(rest, delimiter):
			finish(at)
			length = len(delimiter)
		case class == space, class == comment && (!isExecutable(rest) || strings.HasPrefix(rest, sandboxLine)):
		case start < 0 && useCommand.MatchString(rest):
			start, length = at, len(useCommand.FindString(rest))
			finish(at + length)
		case start < 0 && delimiterCommand.MatchString(rest):
			command := delimiterCommand.FindStringSubmatch(rest)
			delimiter, length = command[1], len(command[0])
		default:
			if start < 0 {
				start = at
			}
			if isWordByte(rest[0]) { // as in END$$
				word, _, _ := strings.Cut(rest[:span(rest, isWordByte)], delimiter)
				length = len(word)
			}
			if strings.HasPrefix(rest, "/*") && (class == unsure || isExecutable(rest)) { // what is inside is code
				length = len("/*")
			}
		}
		at += length
	}
	finish(len(script))
	return pieces
}
