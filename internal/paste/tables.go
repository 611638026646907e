package paste

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// layout is a way in which a client prints a result: in a box, with tabs, a column a line, or as CSV.
type layout interface {
	// row reads what comes next of an open table, and returns how many lines that was. It is 0 for a line that is none of the table's.
	row(in *lines, t *Table) (used int, ended bool)
	// stray is told of such a line, and reports whether the table may go on after it.
	stray(line string, t *Table) (goesOn bool)
	// closed reports whether the table has had the end that its layout gives it.
	closed() bool
}

// tableReader follows the results in an input.
type tableReader struct {
	found  func(*Table)
	table  *Table
	layout layout
	// previous is the line before, if no table had it.
	previous string
}

func (r *tableReader) size() int {
	if r.table == nil {
		return 0
	}
	return r.table.bytes
}

var (
	// afterResult matches what a client, a shell or pt-stalk prints between results.
	afterResult = regexp.MustCompile(`^(\d+ rows? in set|Empty set|mysql( \[.*\])?>|MariaDB \[|MySQL \[|TS \d+\.|` + "```" + `|\$ |ERROR)`)
	rowCount    = regexp.MustCompile(`^(\d+) rows? in set`)
	command     = regexp.MustCompile(`^(Sleep|Query|Execute|Prepare|Connect|Daemon|Killed|Binlog Dump( GTID)?|Slave_\w+)$`)
)

// These bound a row whose end is missing.
const maxRowLines, maxColumns = 2000, 100

// read returns how many of the next lines are part of a table.
func (r *tableReader) read(in *lines) (used int) {
	line, _ := in.peek(0)
	previous := r.previous
	r.previous = ""
	if r.table != nil {
		used, ended := r.layout.row(in, r.table)
		if ended {
			r.end(in.trimmed(used))
		}
		if used > 0 {
			return used
		}
	}
	if table, layout, used := begin(in, previous); table != nil {
		r.end("")
		r.table, r.layout = table, layout
		return used
	}
	text := strings.TrimSpace(line)
	if r.previous = line; text == "" {
		r.previous = previous
	} else if r.table != nil && (afterResult.MatchString(text) || !r.layout.stray(line, r.table)) {
		r.end(text)
	}
	return 0
}

// begin takes a table's heading or its first row.
func begin(in *lines, previous string) (*Table, layout, int) {
	switch line, _ := in.peek(0); {
	case strings.HasPrefix(strings.TrimSpace(line), "***"):
		return beginVertical(in)
	case strings.HasPrefix(strings.TrimSpace(line), "|"):
		return beginBox(in)
	case strings.Contains(line, "\t"):
		return beginTabbed(in, previous)
	}
	return beginSeparated(in)
}

// end takes the line after the table, which may count its rows.
func (r *tableReader) end(next string) {
	if t := r.table; t != nil {
		count := rowCount.FindStringSubmatch(next)
		t.Partial = t.Partial || !r.layout.closed() || count != nil && count[1] != strconv.Itoa(len(t.Rows))
		r.found(t)
	}
	r.table, r.layout = nil, nil
}

// headed is nil for a heading of no known kind.
func headed(names []string) *Table {
	columns := make([]string, len(names))
	for i, name := range names {
		columns[i] = strings.ToLower(strings.Trim(name, " \t\r\n#\"`"))
	}
	if kindOf(columns) == "" {
		return nil
	}
	return &Table{Kind: kindOf(columns), Columns: columns}
}

// headless is the table of a row of a process list that has lost its heading, or nil. Rows may have been lost with it.
func headless(cells []string) *Table {
	columns := []string{"id", "user", "host", "db", "command", "time", "state", "info"}
	cell := func(i int) string { return strings.TrimSpace(cells[i]) }
	if len(cells) < len(columns) || !isNumber(cell(0)) || !command.MatchString(cell(4)) || !isNumber(cell(5)) {
		return nil
	}
	if len(cells) > len(columns) && progress.MatchString(cell(len(cells)-1)) {
		columns = append(columns, "progress")
	}
	return &Table{Kind: Processlist, Columns: columns, Partial: true, headless: true}
}

var progress = regexp.MustCompile(`^\d+\.\d{3}$`)

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// onlyText is the place of the table's one column of SQL, or -1 where it has none or several.
func (t *Table) onlyText() int {
	at := slices.IndexFunc(t.Columns, holdsSQL)
	if at >= 0 && slices.ContainsFunc(t.Columns[at+1:], holdsSQL) {
		return -1
	}
	return at
}
