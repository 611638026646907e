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
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = l.comma, true, true
	cells, _ := reader.Read() // nil for a row that it cannot read
	return cells
}

// row goes on for as many lines as a quote stays open.
func (l *separated) row(in *lines, t *Table) (used int, ended bool) {
	var text []string
	for quotes := 0; len(text) == 0 || quotes%2 == 1; {
		line, found := in.peek(len(text))
		if !found || len(text) == maxRowLines {
			return 0, false
		}
		text, quotes = append(text, line), quotes+strings.Count(line, `"`)-strings.Count(line, `\"`)
	}
	cells := l.cells(strings.ReplaceAll(strings.Join(text, "\n"), `\"`, `""`))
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
	return len(text), false
}

func (l *separated) stray(line string, t *Table) bool {
	t.Partial = t.Partial || strings.ContainsRune(line, l.comma)
	return strings.ContainsRune(line, l.comma)
}
