package paste

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/sqltext"
)

// vertical is a result as \G prints it.
type vertical struct {
	// number is that of the last row.
	number int
}

func (*vertical) closed() bool { return true }

var (
	rowMarker = regexp.MustCompile(`^\*{3,} *(\d+)\. row *\**$`)
	field     = regexp.MustCompile(`^\s*([A-Za-z]\w*):(?: |$)`)
)

// rowNumber is 0 for a line that begins no row.
func rowNumber(text string) (number int) {
	if !strings.HasPrefix(text, "***") {
		return 0
	}
	if marker := rowMarker.FindStringSubmatch(text); marker != nil {
		number, _ = strconv.Atoi(marker[1]) // 0 for one that is too large
	}
	return number
}

func beginVertical(in *lines) (*Table, layout, int) {
	if rowNumber(in.trimmed(0)) == 0 {
		return nil, nil, 0
	}
	row := readFields(in)
	t, v := headed(row.names), &vertical{}
	if t == nil {
		return nil, nil, 0
	}
	v.add(in, t, row)
	return t, v, row.used
}

func (v *vertical) row(in *lines, t *Table) (used int, ended bool) {
	switch rowNumber(in.trimmed(0)) {
	case 0:
		return 0, false
	case 1:
		return 0, true
	}
	row := readFields(in)
	if len(row.names) > 0 && row.names[0] != t.Columns[0] && kindOf(row.names) != "" && kindOf(row.names) != t.Kind {
		return 0, true
	}
	v.add(in, t, row)
	return row.used, false
}

func (*vertical) stray(string, *Table) bool { return true }

// add leaves out a row that has been cut short, since a missing statement would read as none.
func (v *vertical) add(in *lines, t *Table, row fields) {
	number := rowNumber(in.trimmed(0))
	whole, cells := true, make([]string, len(t.Columns))
	for i, column := range t.Columns {
		if at := slices.Index(row.names, column); at >= 0 {
			cells[i] = strings.TrimSpace(row.values[at])
			whole = whole && (cells[i] != "" || !holdsSQL(column) || at < len(row.names)-1)
		} else if holdsSQL(column) || isNeeded(t.Kind, column) {
			whole = false
		}
	}
	t.Partial = !whole || !t.add(cells) || t.Partial || number != v.number+1
	v.number = number
}

// fields are one row's names and values, from so many lines.
type fields struct {
	names, values []string
	used          int
}

// readFields gives a line that is no field to the value before it. After the row's last, only a statement goes on, and only up to a blank line.
func readFields(in *lines) fields {
	row, colon, aligned := fields{used: 1}, -1, false
	var strays []string
	for at := 1; at < maxRowLines; at++ {
		line, found := in.peek(at)
		text := strings.TrimSpace(line)
		if number := rowNumber(text); number > 1 && row.endsInStatement() {
			row.extend(strays)
			row.used = at
			return row
		} else if !found || number > 0 || afterResult.MatchString(text) && !row.isInLiteral(strays) || isClientsRule(text) {
			break
		}
		// A client lines the names up at their colons, but a web page can lose those spaces.
		match, here := field.FindStringSubmatch(line), strings.Index(line, ":")
		inPlace := aligned && here == colon || !aligned && !row.isInLiteral(strays) || !row.endsInStatement() && strays == nil
		if match == nil || !inPlace || slices.Contains(row.names, strings.ToLower(match[1])) || len(row.names) == maxColumns {
			strays = append(strays, line)
			continue
		}
		if !aligned && slices.ContainsFunc(strays, isBlank) && slices.ContainsFunc(strays, isProse) && !row.endsInStatement() {
			break
		}
		row.extend(strays)
		aligned, colon, strays = aligned || strings.HasPrefix(line, "  ") && (colon < 0 || colon == here), here, nil
		row.names, row.values, row.used = append(row.names, strings.ToLower(match[1])), append(row.values, line[len(match[0]):]), at+1
	}
	if row.endsInStatement() {
		begun := 0
		for isBlank(row.values[len(row.values)-1]) && begun < len(strays) && isBlank(strays[begun]) {
			begun++
		}
		if end := slices.IndexFunc(strays[begun:], func(line string) bool { return isBlank(line) || strings.HasPrefix(line, "---") }); end >= 0 {
			strays = strays[:begun+end]
		}
		row.extend(strays)
		row.used += len(strays)
	}
	return row
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func isProse(line string) bool { return !isBlank(line) }

func (f *fields) endsInStatement() bool {
	last := len(f.names) - 1
	return last >= 0 && holdsSQL(f.names[last]) && strings.TrimSpace(f.values[last]) != "NULL"
}

// isInLiteral reports whether the next line would be inside a string of the last statement. A long one may have been cut there by the server.
func (f *fields) isInLiteral(strays []string) bool {
	const shortestCut, maxLines = 60, 20
	if !f.endsInStatement() || len(strays) > maxLines {
		return false
	}
	statement := f.values[len(f.values)-1] + strings.Join(strays, "\n")
	return len(statement) < shortestCut && sqltext.Unclosed(statement)
}

// extend takes the lines after the last value. In any value but a statement they come from wrapping.
func (f *fields) extend(more []string) {
	last, separator := len(f.names)-1, ""
	if f.endsInStatement() {
		separator = "\n"
	}
	if last >= 0 {
		f.values[last] = strings.Join(append([]string{f.values[last]}, more...), separator)
	}
}
