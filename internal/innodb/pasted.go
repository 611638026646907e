package innodb

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"locktop/internal/sqltext"
)

// This file reads the list of transactions as people paste it: in part, and with its long lines wrapped.

// ParsePasted reads the line with the time, if there is one, and any part of the list. It also keeps the locks that are printed as held.
// It leaves out an entry that would mislead, such as a waiter's whose request is missing, and counts the waits that it has not read.
func ParsePasted(heading string, lines []string) (s Status, unreadWaits int) {
	s.Stamp, _ = cutStamp(heading)
	lines = unwrap(lines)
	if last := len(lines) - 1; last >= 0 && lines[last] == "--------" { // of the next heading
		lines = lines[:last]
	}
	list := "\n" + strings.Join(lines, "\n")
	s.readList(list, true)
	// Wrapping adds and drops spaces, so the signs of a wait are counted without them.
	squeeze := strings.NewReplacer(" ", "").Replace
	squeezed := squeeze(list)
	unreadWaits = max(strings.Count(squeezed, "\nLOCKWAIT"), strings.Count(squeezed, squeeze(waitHeading)))
	for _, t := range s.Transactions {
		if t.Wants != nil {
			unreadWaits--
		}
	}
	return s, max(unreadWaits, 0)
}

var (
	trxID        = regexp.MustCompile(`^(0x)?[0-9A-Fa-f ]+$`)
	connectionID = regexp.MustCompile(`^\d+$`)
)

// isWhole reports whether a pasted entry says who the transaction is, and what it waits for if it does.
func isWhole(t Transaction, entry string) bool {
	waits := strings.Contains(entry, "\nLOCK WAIT ") || strings.Contains(entry, waitHeading)
	named := connectionID.MatchString(t.Connection) || t.Connection == "" && (t.Prepared || t.RollingBack || strings.Contains(entry, "recovered trx"))
	return trxID.MatchString(t.ID) && named && waits == (t.Wants != nil)
}

// BeginsListLine reports whether a line can only be one of the list's own.
func BeginsListLine(line string) bool {
	return isLockLine(line) || isRecordLine(line) || isFieldLine(line) || isThreadLine(line) || strings.HasPrefix(line, "---") ||
		strings.Contains(line, " lock struct(s)") || strings.HasPrefix(line, "... truncated")
}

// unwrap joins each of the list's own lines to its rest. A line goes on below if the next word would not have fitted.
func unwrap(lines []string) (whole []string) {
	width := 0
	for _, line := range lines {
		width = max(width, utf8.RuneCountInString(line))
	}
	goesOn, breaksWords := make([]bool, len(lines)), true
	start := ""
	for i, line := range lines {
		if i > 0 && BeginsListLine(start) && !BeginsListLine(line) && !hasOwnLine(line) {
			word, _, _ := strings.Cut(line, " ")
			length := utf8.RuneCountInString(lines[i-1])
			goesOn[i] = length+1+utf8.RuneCountInString(word) > width && (!isThreadLine(start) || endsThreadLine(line))
			breaksWords = breaksWords && (!goesOn[i] || length == width)
		}
		if !goesOn[i] {
			start = line
		}
	}
	if whole = rejoin(lines, goesOn, breaksWords); breaksWords && slices.ContainsFunc(whole, isGarbledLock) {
		return rejoin(lines, goesOn, false)
	}
	return whole
}

var wellFormedLock = regexp.MustCompile(`^(RECORD LOCKS space id \d+ page no \d+ n bits \d+ index .+ of|TABLE LOCK) table .+ trx id [0-9A-F ]+ ` +
	`lock[_ ]mode [A-Z-]+( locks (rec but not gap|gap before rec))?( insert intention)?( waiting)?$`)

func isGarbledLock(line string) bool { return isLockLine(line) && !wellFormedLock.MatchString(line) }

// rejoin puts back the space that a mail drops at each break, unless the breaks fall inside words.
func rejoin(lines []string, goesOn []bool, breaksWords bool) (whole []string) {
	for i, line := range lines {
		switch last := len(whole) - 1; {
		case !goesOn[i]:
			whole = append(whole, line)
		case breaksWords || strings.HasSuffix(whole[last], " "):
			whole[last] += line
		default:
			whole[last] += " " + line
		}
	}
	for i := range whole {
		whole[i] = strings.TrimSpace(whole[i])
	}
	return whole
}

func hasOwnLine(line string) bool {
	return strings.HasPrefix(line, "mysql tables in use") || strings.HasPrefix(line, "Trx read view")
}

var threadWords = regexp.MustCompile(`^[\w.:,/ -]*$`)

// endsThreadLine must be false of a statement, whose text would become the thread's state.
func endsThreadLine(line string) bool {
	isState := strings.TrimSpace(line) == "update"
	return threadWords.MatchString(line) && (isState || !slices.Contains(anyVerbs, sqltext.FirstWord(line)))
}

var anyVerbs = slices.Concat(statementVerbs, strings.Fields("SET DO SHOW KILL DROP TRUNCATE RENAME LOCK XA COMMIT ROLLBACK BEGIN EXECUTE GRANT OPTIMIZE ANALYZE"))
