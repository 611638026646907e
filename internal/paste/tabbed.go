package paste

import (
	"regexp"
	"strings"
)

// tabbed is a result as a client prints it into a pipe. Nothing shows where a wrapped line went on, so a row is one line with all its cells.
type tabbed struct {
	// interrupted is set once a line that is no row has come.
	interrupted bool
}

func (*tabbed) closed() bool { return true }

var (
	batchEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\0`, "\x00")
	anyHeading   = regexp.MustCompile(`^[A-Za-z_]\w*(\t[A-Za-z_]\w*)+$`)
	// partOfHeading has at least two names such as trx_id.
	partOfHeading = regexp.MustCompile(`^(\w*\t)*\w*_\w*\t(\w*\t)*\w*_\w*(\t\w*)*$`)
	endOfValue    = regexp.MustCompile(`^\d[\w:.]*$`)
)

func beginTabbed(in *lines, previous string) (*Table, layout, int) {
	line, _ := in.peek(0)
	cells, l := strings.Split(line, "\t"), &tabbed{}
	if t := headless(cells); t != nil {
		used, _ := l.row(in, t)
		return t, l, used
	}
	t := headed(cells)
	if t == nil || partOfHeading.MatchString(previous) {
		return nil, nil, 0
	}
	return t, l, 1
}

func (l *tabbed) row(in *lines, t *Table) (used int, ended bool) {
	line, _ := in.peek(0)
	cells, last := t.tabbedCells(line), len(t.Columns)-1
	switch {
	case cells == nil:
		return 0, false
	// The line may be the end of a wrapped statement, or its last value may go on below.
	case l.interrupted && holdsSQL(t.Columns[0]), !holdsSQL(t.Columns[last]) && endOfValue.MatchString(in.trimmed(1)):
		return 0, false
	}
	if used = 1; holdsSQL(t.Columns[last]) && cells[last] != "NULL" {
		rest := t.restOfStatement(in)
		cells[last], used = strings.Join(append([]string{cells[last]}, rest...), "\n"), used+len(rest)
	}
	for i := range cells {
		cells[i] = batchEscapes.Replace(cells[i])
	}
	cells[last] = strings.TrimRight(cells[last], "\n")
	t.Partial = t.Partial || l.interrupted
	t.add(cells)
	return used, false
}

// tabbedCells is nil unless the line is a row of the table.
func (t *Table) tabbedCells(line string) []string {
	if strings.Count(line, "\t") != len(t.Columns)-1 {
		return nil
	}
	cells := strings.Split(line, "\t")
	if strings.EqualFold(cells[0], t.Columns[0]) || !t.fits(cells) {
		return nil
	}
	return cells
}

// restOfStatement is the lines between a row and the next. After the last row they could be anything.
func (t *Table) restOfStatement(in *lines) (rest []string) {
	for at := 1; at < maxRowLines; at++ {
		line, found := in.peek(at)
		if t.tabbedCells(line) != nil {
			return rest
		}
		if !found || strings.Contains(line, "\t") || afterResult.MatchString(line) || strings.HasPrefix(line, "---") || strings.HasPrefix(line, "***") {
			break
		}
		rest = append(rest, line)
	}
	return nil
}

func (l *tabbed) stray(line string, t *Table) bool {
	if t.Rows == nil { // the heading itself may have been wrapped
		t.Partial = true
		return false
	}
	if anyHeading.MatchString(line) {
		return false
	}
	l.interrupted = true
	t.Partial = t.Partial || strings.Contains(line, "\t") || strings.Trim(line, ".… ") == ""
	return true
}
