package paste

import (
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/sqltext"
)

// Status is the transaction list of SHOW ENGINE INNODB STATUS, or a part of it.
type Status struct {
	innodb.Status
	// Whole is set when the list has its start and its end, and all of it could be read.
	Whole bool
	// Damaged is set when it has a wait that could not be read.
	Damaged bool
}

func (s *Status) showsWait() bool {
	return slices.ContainsFunc(s.Transactions, func(t innodb.Transaction) bool { return t.Wants != nil })
}

// statusReader gathers the list's lines, wherever it begins.
type statusReader struct {
	found func(*Status)
	// heading is the line with the time.
	heading    string
	list       []string
	bytes      int
	open, head bool
	hasEntry   bool
	// blanks counts those just before. After one, a part of the list may be followed by anything, unless the paste is doubleSpaced.
	blanks       int
	doubleSpaced bool
	// aside are the lines since then, and statementFrom is where the last statement begins in the list.
	aside         []string
	statementFrom int
	batch         batchText
}

func (r *statusReader) size() int { return r.bytes + r.batch.bytes }

var batchSigns = []string{`\n---TRANSACTION `, `INNODB MONITOR OUTPUT\n`, `FOR EACH SESSION:\n`, `\nTrx id counter `}

// line reports whether the line was part of the list.
func (r *statusReader) line(line string) bool {
	if r.batch.bytes > 0 && afterResult.MatchString(line) {
		r.end()
	}
	if r.batch.bytes == 0 && !slices.ContainsFunc(batchSigns, func(sign string) bool { return strings.Contains(line, sign) }) {
		return r.take(line)
	}
	if r.batch.add(line); r.batch.isOver {
		r.end()
	}
	return true
}

func (r *statusReader) take(line string) bool {
	text, blanks := strings.TrimSpace(line), r.blanks
	switch {
	case text == "":
		r.blanks++
	case strings.HasSuffix(text, " INNODB MONITOR OUTPUT") && !strings.HasPrefix(text, "END"):
		r.finish(false)
		r.heading = text
	case strings.HasPrefix(text, "Trx id counter"), strings.HasPrefix(text, "LIST OF TRANSACTIONS"):
		if r.hasEntry { // one list has both of these lines
			r.finish(false)
		}
		r.open, r.head = true, true
	case r.open && text == "FILE I/O":
		r.finish(r.head)
	case r.open && afterResult.MatchString(text):
		r.finish(false)
	case strings.HasPrefix(text, "---TRANSACTION "), r.open && (blanks == 0 || blanks == 1 && r.doubleSpaced || innodb.BeginsListLine(text)):
		if r.aside != nil && r.statementGoesOn(text) {
			r.list = append(r.list, r.aside...)
		}
		if r.aside = nil; strings.Contains(text, " thread id ") {
			// InnoDB prints no blank line before a thread's.
			r.doubleSpaced, r.statementFrom = r.doubleSpaced || blanks > 0, len(r.list)+1
		}
		r.open, r.blanks, r.hasEntry = true, 0, r.hasEntry || strings.HasPrefix(text, "---TRANSACTION ")
		r.list, r.bytes = append(r.list, strings.TrimLeft(line, " \t")), r.bytes+len(line)
		return true
	case r.open && len(r.aside) < maxRowLines:
		r.aside, r.bytes = append(r.aside, line), r.bytes+len(line)
	}
	return false
}

// statementGoesOn reports whether the lines after a blank one were the rest of a statement, given the list's next own line.
func (r *statusReader) statementGoesOn(next string) bool {
	statement := r.list[min(r.statementFrom, len(r.list)):]
	return strings.Contains(next, "TRX HAS BEEN WAITING") || r.statementFrom > 0 && len(statement) < maxRowLines && sqltext.Unclosed(strings.Join(statement, "\n"))
}

// end is for the end of the input, and for the start of a table.
func (r *statusReader) end() {
	if r.batch.bytes > 0 {
		for line := range strings.SplitSeq(r.batch.text(), "\n") {
			r.take(line)
		}
		r.batch = batchText{}
	}
	r.finish(false)
}

func (r *statusReader) finish(whole bool) {
	if r.open {
		status, unread := innodb.ParsePasted(r.heading, r.list)
		r.found(&Status{Status: status, Whole: whole && !status.Truncated && unread == 0, Damaged: unread > 0})
		r.heading = ""
	}
	r.list, r.aside, r.bytes, r.statementFrom = nil, nil, 0, 0
	r.open, r.head, r.hasEntry, r.doubleSpaced = false, false, false, false
}
