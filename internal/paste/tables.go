package paste

import (
	"regexp"
	"slices"
	"strings"
)

// tableReader follows the three ways in which a client prints a result: in a box, with tabs, and a column a line.
type tableReader struct {
	found func(*Table)
	// table is the open one. Its rows are split at separator, or are vertical where that is empty.
	table     *Table
	separator string
	// pending is a box's row so far.
	pending []string
	bars    int

	// names and values are a vertical row so far. Where it is aligned, all its names end at that colon.
	names, values         []string
	colon                 int
	inRow, inSQL, aligned bool
}

func (r *tableReader) size() int {
	if r.table == nil {
		return 0
	}
	return r.table.bytes
}

var (
	rowMarker = regexp.MustCompile(`^\*{3,} *(\d+)\. row *\*{3,}$`)
	field     = regexp.MustCompile(`^\s*([A-Za-z]\w*):(?: |$)`)
	// afterResult matches what a client, a shell or pt-stalk prints between results.
	afterResult = regexp.MustCompile(`^(\d+ rows? in set|Empty set|mysql( \[.*\])?>|MariaDB \[|MySQL \[|TS \d+\.|` + "```" + `|\$ |ERROR)`)
	command     = regexp.MustCompile(`^(Sleep|Query|Execute|Prepare|Connect|Daemon|Killed|Binlog Dump( GTID)?|Slave_\w+)$`)
)

// These bound a row whose end is missing.
const mostRowLines, mostColumns, longestStatement = 2000, 100, 16 << 10

// line reports whether the line was part of a table.
func (r *tableReader) line(line string) bool {
	text := strings.TrimSpace(line)
	if strings.HasPrefix(text, "***") {
		if marker := rowMarker.FindStringSubmatch(text); marker != nil {
			if r.endRow(); marker[1] == "1" || r.separator != "" {
				r.end()
			}
			r.inRow = true
			return true
		}
	}
	switch {
	case r.inRow && r.vertical(line, text):
		return true
	case r.separator == "|" && r.boxed(line, text), r.separator == "\t" && r.tabbed(line):
		return true
	case r.separator != "":
		r.end()
	}
	return r.begin(line, text)
}

// begin takes a heading, or a row of a process list that has lost its heading.
func (r *tableReader) begin(line, text string) bool {
	const fewestColumns = 2
	separator, cells := "\t", []string(nil)
	if strings.HasPrefix(text, "|") {
		separator, line = "|", strings.Trim(text, "|")
	}
	if strings.Count(line, separator) < fewestColumns-1 {
		return false
	}
	for cell := range strings.SplitSeq(line, separator) {
		cells = append(cells, strings.TrimSpace(cell))
	}
	columns := strings.Split(strings.ToLower(strings.Join(cells, "\x00")), "\x00")
	listed := []string{"id", "user", "host", "db", "command", "time", "state", "info"}
	headless := len(cells) >= len(listed) && isNumber(cells[0]) && command.MatchString(cells[4]) && isNumber(cells[5])
	switch {
	case headless && len(cells) == len(listed)+1 && isNumber(strings.Replace(cells[8], ".", "", 1)):
		columns = slices.Concat(listed, []string{"progress"})
	case headless:
		columns = listed
	case kindOf(columns) == "":
		return false
	}
	r.end()
	r.table, r.separator = &Table{Kind: kindOf(columns), Columns: columns}, separator
	if headless && separator == "|" {
		r.boxed(text, text)
	} else if headless {
		r.tabbed(line)
	}
	return true
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func (r *tableReader) boxed(line, text string) bool {
	isRule := strings.Contains(text, "--") && strings.Trim(text, "+-|: ") == ""
	// A pager cuts long rows short, so that the next row or the last rule comes before their end.
	beginsRow := strings.HasPrefix(text, "| ") && strings.Count(text, "|") >= len(r.table.Columns)
	if r.pending != nil && r.bars >= len(r.table.Columns) && (beginsRow || isRule && strings.HasPrefix(text, "+-")) {
		r.addCells(strings.Split(strings.Join(r.pending, "\n")[1:], "|"))
		r.pending, r.bars = nil, 0
	}
	switch {
	case r.pending != nil && len(r.pending) < mostRowLines && !afterResult.MatchString(text):
	case isRule && r.table.Rows != nil:
		r.end()
		return true
	case isRule, r.pending == nil && strings.Trim(text, ".…") == "" && text != "": // where rows were left out
		return true
	case r.pending == nil && strings.HasPrefix(text, "|"):
		line = text
	default:
		return false
	}
	r.pending, r.bars = append(r.pending, line), r.bars+strings.Count(line, "|")
	if r.bars > len(r.table.Columns) && strings.HasSuffix(text, "|") {
		whole := strings.TrimSpace(strings.Join(r.pending, "\n"))
		r.addCells(strings.Split(whole[1:len(whole)-1], "|"))
		r.pending, r.bars = nil, 0
	}
	return true
}

// addCells gives the bars that are left over to the statement.
func (r *tableReader) addCells(cells []string) {
	if extra := len(cells) - len(r.table.Columns); extra > 0 {
		at := max(slices.IndexFunc(r.table.Columns, holdsSQL), 0)
		cells = slices.Replace(cells, at, at+extra+1, strings.Join(cells[at:at+extra+1], "|"))
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	r.table.add(cells)
}

var batchEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\0`, "\x00")

func (r *tableReader) tabbed(line string) bool {
	cells := strings.Split(line, "\t")
	if len(cells) != len(r.table.Columns) || strings.EqualFold(cells[0], r.table.Columns[0]) {
		return false
	}
	for i := range cells {
		cells[i] = batchEscapes.Replace(cells[i])
	}
	r.table.add(cells)
	return true
}

// vertical ends a statement at a blank line, after which may come anything. The row's other columns may still follow.
func (r *tableReader) vertical(line, text string) bool {
	last := len(r.names) - 1
	match, colon := field.FindStringSubmatch(line), strings.Index(line, ":")
	// A web page can lose the spaces that line the names up.
	inPlace := !r.inSQL || colon == r.colon || !r.aligned
	switch {
	case match != nil && inPlace && !slices.Contains(r.names, strings.ToLower(match[1])) && len(r.names) < mostColumns:
		name, value := strings.ToLower(match[1]), strings.TrimSpace(line[len(match[0]):])
		r.names, r.values = append(r.names, name), append(r.values, value)
		r.aligned, r.colon, r.inSQL = last < 0 || r.aligned && colon == r.colon, colon, holdsSQL(name) && value != "NULL"
		return true
	case afterResult.MatchString(text):
		r.endRow()
	case text == "" && last >= 0 && r.values[last] != "":
		r.inSQL = false
	case r.inSQL && len(r.values[last]) < longestStatement:
		r.values[last] = strings.TrimPrefix(r.values[last]+"\n"+line, "\n")
		return true
	}
	return false
}

func (r *tableReader) endRow() {
	names, values := r.names, r.values
	r.names, r.values, r.inRow, r.inSQL = nil, nil, false, false
	if r.table == nil && kindOf(names) != "" {
		r.table = &Table{Kind: kindOf(names), Columns: names}
	}
	if r.table == nil || r.separator != "" || len(names) == 0 || names[0] != r.table.Columns[0] {
		return
	}
	row := make([]string, len(r.table.Columns))
	for i, name := range names {
		if at := slices.Index(r.table.Columns, name); at >= 0 {
			row[at] = values[i]
		}
	}
	r.table.add(row)
}

func (r *tableReader) end() {
	if r.endRow(); r.table != nil {
		r.found(r.table)
	}
	r.table, r.separator, r.pending, r.bars = nil, "", nil, 0
}
