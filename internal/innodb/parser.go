package innodb

import (
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// A report past these limits is cut short, and says so.
const (
	maxReportBytes = 2 << 20
	maxProblems    = 5
)

// element is a logical line, which a paste may have wrapped over several.
type element int

const (
	nothing element = iota
	// filler is a heading, or a line of counts.
	filler
	trxLine
	threadLine
	statement
	lockLine
	recordLine
)

// parser turns lines into reports. Between reports it costs one prefix test a line.
type parser struct {
	columns ColumnSource
	found   func(model.Deadlock) error
	err     error
	number  int
	// A log repeats its latest deadlock in each status dump.
	inDump bool
	lastID string
	// lastStamp is the time on the line above, for a paste that lacks the heading.
	lastStamp string

	report  *report
	current element
	pending []string
	started int
	lock    *Lock
	// conflicting is set under MariaDB's CONFLICTING WITH, which lists others' locks.
	conflicting bool
	sql         statementLines
	// margin is what stood before the last thread line, such as a mail's quote marks.
	margin string
}

func (p *parser) line(raw string) {
	l := cleanLine(raw)
	l.verbatim = strings.TrimRight(strings.TrimPrefix(raw, p.margin), " \t")
	if p.margin != "" && strings.TrimSpace(raw) == strings.TrimSpace(p.margin) {
		l.verbatim = ""
	}
	if p.current == statement && p.report != nil {
		if p.sql.inLiteral(l.text) {
			p.sql.lines = append(p.sql.lines, l.verbatim)
			p.keep(l.verbatim)
			return
		}
		if p.sql.ownsLock(l.text) {
			p.resumeAfterStatement()
		}
	}
	if isThreadLine(l.text) {
		p.margin, _, _ = strings.Cut(raw, l.text)
	}
	if l.foreign {
		if p.report != nil && p.report.conflict { // Galera's own account of it follows
			p.finish()
		}
		return
	}
	text := l.text
	if l.stamp != "" {
		p.lastStamp = l.stamp
		if p.report != nil && p.report.stamp == "" {
			p.report.stamp = l.stamp
		}
	}
	switch {
	case strings.EqualFold(text, "LATEST DETECTED DEADLOCK"), strings.HasPrefix(text, "Transactions deadlock detected"):
		p.finish()
		p.open(true)
		p.report.stamp = l.stamp
		return
	case strings.HasPrefix(text, "***") && p.heading(text):
		return
	case isTransactionLine(text):
		p.transaction(text)
	case p.report == nil:
		if text != "" {
			p.lastStamp, _ = cutStamp(text)
		}
		p.inDump = p.inDump || strings.HasSuffix(text, " INNODB MONITOR OUTPUT") && p.lastStamp != ""
		if strings.Contains(text, tooDeep) {
			p.open(true)
			p.body(l)
		}
	default:
		p.body(l)
	}
	if p.current == statement {
		text = l.verbatim
	}
	if p.report != nil {
		p.keep(text)
	}
}

// resumeAfterStatement ends a statement that was cut off inside a literal.
func (p *parser) resumeAfterStatement() {
	trailer := p.sql.cutTrailer()
	p.flush()
	for _, line := range trailer {
		if text := cleanLine(line).text; isLockLine(text) { // the first half of one that a paste has wrapped
			p.begin(lockLine, text)
		}
	}
}

const tooDeep = "TOO DEEP OR LONG SEARCH"

func isTransactionLine(text string) bool {
	return strings.HasPrefix(text, "TRANSACTION ") && strings.Contains(text, "ACTIVE")
}

func transactionID(line string) string {
	id, _, _ := strings.Cut(strings.TrimPrefix(line, "TRANSACTION "), ",")
	return strings.Trim(id, "()")
}

func (p *parser) open(announced bool) {
	p.report = &report{announced: announced}
	p.current, p.lock = nothing, nil
}

func (p *parser) keep(text string) {
	r := p.report
	if r.raw.Len()+len(text) > maxReportBytes {
		r.problem(reason.ReportTooLong.With(model.Args{Count: int64(maxReportBytes >> 20), Total: int64(p.number)}))
		p.finish()
		return
	}
	if r.raw.Len() == 0 {
		if strings.Trim(text, "-") == "" {
			return
		}
		r.raw.Grow(4096)
	}
	r.raw.WriteString(text)
	r.raw.WriteByte('\n')
}

// heading handles a "***" line, and reports false for one that it does not know.
func (p *parser) heading(text string) bool {
	upper := strings.ToUpper(text)
	number := ""
	if _, after, ok := strings.Cut(upper, "("); ok {
		number = after[:digits(after)]
	}
	switch {
	case strings.HasSuffix(upper, " TRANSACTION:"):
		p.flush()
		priority := strings.Contains(upper, "PRIORITY")
		if r := p.report; priority || r != nil && number != "" && slices.ContainsFunc(r.sides, func(s *side) bool { return s.number == number }) {
			p.finish()
		}
		if p.report == nil {
			p.open(true)
			p.report.stamp = p.lastStamp
		}
		p.report.sides = append(p.report.sides, &side{number: number})
		p.conflicting, p.report.conflict = false, p.report.conflict || priority
	case p.report == nil:
		return false
	case strings.Contains(upper, "WE ROLL BACK"):
		p.flush()
		p.report.victim = strings.Trim(wordAfter(upper, "TRANSACTION "), "()`*_")
		p.keep(text)
		p.finish()
		return true
	case strings.Contains(upper, "WAITING FOR"), strings.Contains(upper, "HOLDS THE"), strings.Contains(upper, "CONFLICTING WITH"):
		p.flush()
		p.conflicting = strings.Contains(upper, "CONFLICTING WITH")
		if r := p.report; number != "" && (len(r.sides) == 0 || r.last().number != "" && r.last().number != number) { // its first lines were cut out
			r.sides = append(r.sides, &side{number: number})
		}
	default:
		return false
	}
	p.lock, p.current = nil, filler
	p.keep(text)
	return true
}

func (p *parser) transaction(text string) {
	p.flush()
	id := transactionID(text)
	// Below log_error_verbosity 3, MySQL 8 logs no headings at all.
	if r := p.report; r != nil && len(r.sides) > 0 && r.last().trx != "" && (r.closed() || r.byTrx(id) != nil) {
		p.finish()
	}
	if p.report == nil {
		p.open(false)
	}
	r := p.report
	if len(r.sides) == 0 || r.last().trx != "" {
		r.sides = append(r.sides, &side{})
	}
	r.last().trx = id
	p.lock, p.conflicting = nil, false
	p.begin(trxLine, text)
}

func (p *parser) body(l logLine) {
	r, text := p.report, l.text
	switch {
	case len(r.sides) == 0 && r.announced && isLockLine(text): // all but the locks was cut out
		r.sides = append(r.sides, &side{})
		p.begin(lockLine, text)
	case len(r.sides) == 0:
		r.tooDeep = r.tooDeep || strings.Contains(text, tooDeep)
		if stamp, _ := cutStamp(text); r.stamp == "" {
			r.stamp = stamp
		}
		if text == "TRANSACTIONS" {
			p.finish()
		}
	case isLockLine(text):
		p.begin(lockLine, text)
	case p.current == statement && l.stamp == "" && text != "TRANSACTIONS" && !strings.HasPrefix(text, "```"):
		p.sql.lines = append(p.sql.lines, l.verbatim)
	case isRecordLine(text), isFieldLine(text):
		p.begin(recordLine, text)
	case isThreadLine(text):
		p.begin(threadLine, text)
	case text == "" && p.current != threadLine:
		p.flush()
	case text == "":
	case strings.HasPrefix(text, "----"), text == "TRANSACTIONS", strings.HasPrefix(text, "```"):
		p.finish() // the next status section, or the end of a Markdown paste
	case strings.HasPrefix(text, "mysql tables in use"), strings.Contains(text, " lock struct(s)"), strings.HasPrefix(text, "[bitmap"),
		strings.HasPrefix(text, ", undo log entries"):
		p.begin(filler, text)
	case p.current == threadLine && !p.continuesThread(text), p.lacksThreadLine(text):
		p.begin(statement, text)
		p.sql = statementLines{trx: r.last().trx, lines: append(p.sql.lines[:0], strings.TrimPrefix(strings.TrimSpace(l.verbatim), "... "))}
	case p.current != nothing && l.stamp == "" && len(p.pending) < 8:
		p.pending = append(p.pending, text)
	case !r.announced:
		p.finish()
	default:
		r.problem(reason.LineNotUnderstood.With(model.Args{Count: int64(p.number)}))
		if r.strays++; r.strays > 20 {
			p.finish()
		}
	}
}

var statementVerbs = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE", "WITH", "CALL", "LOAD", "ALTER", "CREATE"}

// continuesThread tells the wrapped end of a thread line from the statement after it.
func (p *parser) continuesThread(text string) bool {
	if parseThread(strings.Join(p.pending, " ")).State != "" {
		return false
	}
	return text == "update" || !strings.HasPrefix(text, "/*") && !slices.Contains(statementVerbs, sqltext.FirstWord(text))
}

// lacksThreadLine is true of a statement that stands where its thread's line should.
func (p *parser) lacksThreadLine(text string) bool {
	s := p.report.last()
	atStart := s.thread.Connection == "" && s.statement == "" && s.wants == nil && s.holds == nil
	return atStart && p.current == filler && slices.Contains(statementVerbs, sqltext.FirstWord(text))
}

func (p *parser) begin(e element, text string) {
	p.flush()
	p.current, p.started, p.pending = e, p.number, append(p.pending, text)
}

// flush interprets the logical line that has just ended.
func (p *parser) flush() {
	kind, lines := p.current, p.pending
	p.current, p.pending = nothing, p.pending[:0]
	if len(lines) == 0 || p.report == nil || len(p.report.sides) == 0 {
		return
	}
	s, understood := p.report.last(), true
	switch kind {
	case threadLine:
		s.thread = parseThread(strings.Join(lines, " "))
	case statement:
		s.statement = p.sql.text()
	case filler:
		s.count(strings.Join(lines, " "))
	case lockLine:
		if p.lock, understood = parseLock(strings.Join(lines, " ")); understood {
			p.report.add(p.lock, p.conflicting)
		}
	case recordLine:
		understood = p.lock != nil && p.lock.addRecordLine(strings.Join(lines, " "))
	case nothing, trxLine:
	}
	if !understood {
		p.report.problem(reason.LineNotUnderstood.With(model.Args{Count: int64(p.started)}))
	}
}

func (p *parser) finish() {
	p.flush()
	r := p.report
	p.report = nil
	// A foreign key error also prints a transaction, but none that waits.
	if r == nil || p.err != nil || !r.announced && !slices.ContainsFunc(r.sides, func(s *side) bool { return s.wants != nil }) {
		return
	}
	p.lastStamp = ""
	d := r.deadlock(p.columns)
	if !p.inDump || d.ID != p.lastID {
		p.err = p.found(d)
	}
	p.inDump, p.lastID = false, d.ID
}
