package paste

import (
	"encoding/csv"
	"strings"
)

// separated is a result as a database's GUI exports it.
type separated struct{ comma rune }

func (*separated) closed() bool { return true }

func beginSeparated(in *lines) (*Table, layout, int) {
	line := in.trimmed(0)
	for _, comma := range ",;" {
		l := &separated{comma}
		if !strings.ContainsRune(line, comma) || strings.ContainsAny(line, "(:=") { // which spares a log's lines the parser
			continue
		}
		if t := headed(l.cells(line)); t != nil {
			return t, l, 1
		}
	}
	return nil, nil, 0
}

func (l *separated) cells(text string) []string {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.TrimLeadingSpace = l.comma, true
	cells, err := reader.Read()
	if err != nil {
		return nil
	}
	return cells
}

// next reads as many lines as a quote stays open. Workbench puts a backslash before a quote, where the standard has another quote.
func (l *separated) next(in *lines, escape string) (cells []string, used int) {
	var text []string
	for quotes := 0; len(text) == 0 || quotes%2 == 1; {
		line, found := in.peek(len(text))
		if !found || len(text) == maxRowLines {
			return nil, 0
		}
		line = strings.ReplaceAll(line, escape, `""`)
		text, quotes = append(text, line), quotes+strings.Count(line, `"`)
	}
	return l.cells(strings.Join(text, "\n")), len(text)
}

func (l *separated) row(in *lines, t *Table) (used int, ended bool) {
	cells, used := l.next(in, `""`)
	if len(cells) != len(t.Columns) {
		cells, used = l.next(in, `\"`)
	}
	if len(cells) != len(t.Columns) {
		return 0, false
	}
	for i, cell := range cells {
		if cell == "[NULL]" || cell == `\N` || cell == "null" {
			cells[i] = "NULL"
		} else if strings.Contains(cell, ",") && formOfValues(t.Columns[i]) == wholeNumber { // as in 5,120
			cells[i] = strings.ReplaceAll(cell, ",", "")
		}
	}
	if !t.add(cells) {
		return 0, false
	}
	return used, false
}

func (l *separated) stray(line string, t *Table) bool {
	t.Partial = t.Partial || strings.ContainsRune(line, l.comma)
	return strings.ContainsRune(line, l.comma)
}
