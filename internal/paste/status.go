package paste

import (
	"slices"
	"strings"

	"locktop/internal/innodb"
)

// Status is the transaction list of SHOW ENGINE INNODB STATUS, or a part of it.
type Status struct {
	innodb.Status
	// Whole is set when the list has its start and its end.
	Whole bool
}

func (s *Status) showsWait() bool {
	return slices.ContainsFunc(s.Transactions, func(t innodb.Transaction) bool { return t.Wants != nil })
}

// statusReader gathers the list's lines, wherever it begins.
type statusReader struct {
	found func(*Status)
	// heading is the line with the time.
	heading    string
	list       strings.Builder
	open, head bool
	// paused is set from a blank line, after which a part of the list may be followed by anything.
	paused bool
}

func (r *statusReader) size() int { return r.list.Len() }

// line reports whether the line was part of the list.
func (r *statusReader) line(line string) bool {
	if strings.Contains(line, `\n---TRANSACTION `) || strings.Contains(line, `INNODB MONITOR OUTPUT\n`) { // as batch mode prints it
		for inner := range strings.SplitSeq(batchEscapes.Replace(line), "\n") {
			r.take(inner)
		}
		return true
	}
	return r.take(line)
}

func (r *statusReader) take(line string) bool {
	switch text := strings.TrimSpace(line); {
	case strings.HasSuffix(text, " INNODB MONITOR OUTPUT") && !strings.HasPrefix(text, "END"):
		r.end()
		r.heading = text
	case strings.HasPrefix(text, "Trx id counter"), strings.HasPrefix(text, "LIST OF TRANSACTIONS"):
		if strings.Contains(r.list.String(), "\n---TRANSACTION ") { // one list has both of these lines
			r.end()
		}
		r.open, r.head = true, true
	case r.open && text == "FILE I/O":
		r.finish(r.head)
	case r.open && afterResult.MatchString(text):
		r.end()
	case text == "":
		r.paused = true
	case strings.HasPrefix(text, "---TRANSACTION "), r.open && (!r.paused || innodb.BeginsListLine(text)):
		r.open, r.paused = true, false
		r.list.WriteString("\n" + text)
		return true
	}
	return false
}

func (r *statusReader) end() { r.finish(false) }

func (r *statusReader) finish(whole bool) {
	if r.open {
		status := innodb.ParsePasted(r.heading, strings.TrimSuffix(r.list.String(), "\n--------"))
		r.found(&Status{status, whole && !status.Truncated})
		r.heading = ""
	}
	r.list.Reset()
	r.open, r.head = false, false
}
