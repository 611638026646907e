package paste

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// box is a result between bars and rules. A statement can have bars and line breaks of its own, so its cells go by the rule's widths.
type box struct {
	// widths are those of the cells, or nil where there is no rule that fits the heading.
	widths []int
	// wantsRule is set until the last rule, if the heading had a client's rule. Markdown has no last one.
	wantsRule bool
	// clipped is set where a pager has cut off the end of each line.
	clipped bool
}

func (b *box) closed() bool { return !b.wantsRule }

func isRule(text string) bool {
	return strings.Contains(text, "--") && strings.Trim(text, "+-|: ") == ""
}

func isClientsRule(text string) bool { return strings.HasPrefix(text, "+-") && isRule(text) }

// ruleAt joins the lines of a rule that may have been wrapped, up to a length if that is known.
func ruleAt(in *lines, at, length int) (rule string, next int) {
	var joined strings.Builder
	for next = at; next-at < maxRowLines && (length == 0 || joined.Len() < length); next++ {
		text := in.trimmed(next)
		if text == "" || strings.Trim(text, "+-") != "" {
			break
		}
		joined.WriteString(text)
	}
	return joined.String(), next
}

func beginBox(in *lines) (*Table, layout, int) {
	first := in.trimmed(0)
	cells := strings.Split(strings.Trim(first, "|"), "|")
	if t := headless(cells); t != nil {
		b := &box{}
		used, _ := b.row(in, t)
		return t, b, used
	}
	heading, ruleLine := wrappedHeading(in)
	rule, used := ruleAt(in, ruleLine, 0)
	if heading == "" {
		heading, used = first, 1
	}
	t := headed(strings.Split(strings.Trim(heading, "| "), "|"))
	if t == nil {
		return nil, nil, 0
	}
	b := &box{wantsRule: rule != "", clipped: rule != "" && !strings.HasSuffix(heading, "|")}
	if dashes := strings.Split(strings.Trim(rule, "+"), "+"); len(dashes) == len(t.Columns) && !b.clipped {
		for _, cell := range dashes {
			b.widths = append(b.widths, len(cell))
		}
	} else if len(dashes) > len(t.Columns) && ruleLine > 1 { // only the end of a wrapped heading
		return nil, nil, 0
	}
	return t, b, used
}

// wrappedHeading joins the lines up to a client's rule, and says where that is. It is "" if no rule comes.
func wrappedHeading(in *lines) (heading string, ruleLine int) {
	var joined strings.Builder
	for bars := 0; ruleLine < maxRowLines && bars <= maxColumns; ruleLine++ {
		line, found := in.peek(ruleLine)
		text := strings.TrimSpace(line)
		switch {
		case isClientsRule(text):
			return joined.String(), ruleLine
		case !found, isRule(text), ruleLine > 0 && strings.HasSuffix(joined.String(), "|") && strings.HasPrefix(text, "|") && text != "|":
			return "", 0
		}
		joined.WriteString(text)
		bars += strings.Count(text, "|")
	}
	return "", 0
}

func (b *box) row(in *lines, t *Table) (used int, ended bool) {
	switch text := in.trimmed(0); {
	case isClientsRule(text) && (t.Rows != nil || b.wantsRule):
		length := len(b.widths) + 1
		for _, cell := range b.widths {
			length += cell
		}
		_, used = ruleAt(in, 0, length)
		b.wantsRule = false
		return max(used, 1), true
	case isRule(text) && strings.HasPrefix(text, "|"):
		return 1, false
	case !strings.HasPrefix(text, "|"):
		return 0, false
	}
	for _, measure := range measures {
		for _, breaks := range lineBreaks {
			if cells, used := b.byWidths(in, t, measure, breaks); cells != nil && t.add(cells) {
				return used, false
			}
		}
	}
	if cells, used := b.byBars(in, t); cells != nil && t.add(cells) {
		return used, false
	}
	return 0, false
}

func (b *box) stray(line string, t *Table) bool {
	elided := strings.Trim(line, ".… ") == ""
	t.Partial = t.Partial || elided || strings.Contains(line, "|")
	return b.wantsRule || elided || strings.Contains(line, "|")
}

// measures are the ways in which clients count a character's width: as a byte each, or by the columns of a terminal, in two tables of those.
var measures = []func(r rune, bytes int) int{
	func(_ rune, bytes int) int { return bytes },
	func(r rune, _ int) int { return columnsOf(r) },
	func(r rune, _ int) int {
		if isEmoji := r >= 0x1F000 && r < 0x20000; isEmoji {
			return 1
		}
		return columnsOf(r)
	},
}

func columnsOf(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// lineBreak is what each break inside a cell has counted for, at least and at most.
type lineBreak struct{ least, most int }

// A statement's own break counts as one or, as CRLF, two. One that wrapping has added counts as none.
var lineBreaks = []lineBreak{{1, 1}, {0, 0}, {0, 2}}

// byWidths returns nil unless each of the row's bars stands where the rule has it.
func (b *box) byWidths(in *lines, t *Table, measure func(rune, int) int, counted lineBreak) (cells []string, used int) {
	var cell []byte
	size, breaks := 0, 0
	for ; b.widths != nil && used < maxRowLines; used++ {
		line, found := in.peek(used)
		if used == 0 {
			line = strings.TrimLeft(line, " \t")[1:]
		} else if t.isRow(line) {
			break
		} else if breaks++; counted.most > 0 {
			cell = append(cell, '\n')
		}
		for found && line != "" {
			r, bytes := utf8.DecodeRuneInString(line)
			want, isLast, rest := b.widths[len(cells)], len(cells) == len(b.widths)-1, line[bytes:]
			switch {
			case r == '|' && size+breaks*counted.least <= want && want <= size+breaks*counted.most && (!isLast || strings.TrimSpace(rest) == ""):
				if cells = append(cells, unbroken(t.Columns[len(cells)], string(cell), counted)); isLast {
					return cells, used + 1
				}
				cell, size, breaks = cell[:0], 0, 0
			case size >= want, r == '|' && !holdsSQL(t.Columns[len(cells)]):
				return nil, 0
			default:
				cell, size = append(cell, line[:bytes]...), size+measure(r, bytes)
			}
			line = rest
		}
		if !found {
			break
		}
	}
	return nil, 0
}

// isRow reports whether a line has the bars of a row of its own.
func (t *Table) isRow(line string) bool {
	return strings.HasPrefix(line, "| ") && strings.Count(line, "|") >= len(t.Columns)
}

// unbroken keeps the breaks of a statement. No other value has any of its own.
func unbroken(column, cell string, counted lineBreak) string {
	if !holdsSQL(column) {
		cell = strings.ReplaceAll(cell, "\n", strings.Repeat(" ", counted.least))
	}
	return strings.TrimSpace(cell)
}

// byBars is for a row whose spaces have been changed. It returns nil where spare bars could belong to more than one cell.
func (b *box) byBars(in *lines, t *Table) (cells []string, used int) {
	text, columns := in.trimmed(0), len(t.Columns)
	if b.clipped && !strings.HasSuffix(text, "|") {
		text += "|"
	}
	row, bars := []string{text}, strings.Count(text, "|")
	for used = 1; bars <= columns || !strings.HasSuffix(text, "|"); used++ {
		line, found := in.peek(used)
		text = strings.TrimSpace(line)
		if !found || used == maxRowLines || bars > 2*maxColumns || t.isRow(text) || isClientsRule(text) || afterResult.MatchString(text) {
			return nil, 0
		}
		row, bars = append(row, line), bars+strings.Count(line, "|")
	}
	// The rest of a row would follow one that had ended at a statement's own bar.
	if next := in.trimmed(used); used > 1 && strings.Contains(next, "|") && !strings.HasPrefix(next, "|") {
		return nil, 0
	}
	whole := strings.TrimSpace(strings.Join(row, "\n"))
	cells = strings.Split(whole[1:len(whole)-1], "|")
	if spare, at := len(cells)-columns, t.onlyText(); spare > 0 && at < 0 {
		return nil, 0
	} else if spare > 0 {
		cells = slices.Replace(cells, at, at+spare+1, strings.Join(cells[at:at+spare+1], "|"))
	}
	for i, cell := range cells {
		if cells[i] = strings.TrimSpace(cell); !holdsSQL(t.Columns[i]) {
			cells[i] = strings.Join(strings.Fields(cell), " ")
		}
	}
	return cells, used
}
