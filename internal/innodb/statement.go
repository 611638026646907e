package innodb

import (
	"regexp"
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// statementLines gathers the SQL under a thread line. InnoDB prints it as it
// is, so a literal can hold lines that look like the report's own.
type statementLines struct {
	// trx is the id of the transaction that ran it.
	trx   string
	lines []string
}

// mostOpenLines bounds the search for the end of a literal. InnoDB prints at most 3,000 bytes.
const mostOpenLines = 3000

// inLiteral reports whether the next line is inside a string or a comment. A
// statement that InnoDB cut off never closes its literal, so that also ends at
// the first lock of the statement's own transaction, whose id no client knows.
func (s *statementLines) inLiteral(next string) bool {
	if len(s.lines) > mostOpenLines || !sqltext.Unclosed(strings.Join(s.lines, "\n")) {
		return false
	}
	return !s.ownsLock(next)
}

func (s *statementLines) ownsLock(line string) bool {
	// MariaDB shows a read-only transaction by its address, and gives its locks the id 0.
	return strings.Contains(line, "trx id "+s.trx+" lock") || strings.HasPrefix(s.trx, "0x") && strings.Contains(line, "trx id 0 lock")
}

// cutTrailer removes and returns the report's own lines that were gathered
// after a statement whose literal was cut off.
func (s *statementLines) cutTrailer() []string {
	end := len(s.lines)
	for end > 0 && isTrailer(cleanLine(s.lines[end-1]).text) {
		end--
	}
	trailer := slices.Clone(s.lines[end:])
	s.lines = s.lines[:end]
	return trailer
}

func isTrailer(line string) bool {
	return line == "" || heading.MatchString(line) || strings.HasPrefix(line, "RECORD LOCKS ") && !strings.Contains(line, "trx id ")
}

var heading = regexp.MustCompile(`^\*\*\* +(?:\(\d\d?\d?\) )?(?:TRANSACTION:|HOLDS THE LOCK\(S\):|WAITING FOR THIS LOCK TO BE GRANTED:|CONFLICTING WITH:` +
	`|WE ROLL BACK TRANSACTION \(?\d+\)?)$`)

func (s *statementLines) text() string { return strings.TrimRight(strings.Join(s.lines, "\n"), "-\n") }
