package innodb

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"locktop/model"
)

// Column describes one column of an index, as information_schema has it.
type Column struct {
	Name string
	// Type is COLUMN_TYPE, such as "int(10) unsigned" or "decimal(8,2)".
	Type    string
	Charset string
	// Prefix is how many characters the index stores, or 0 for all.
	Prefix int
}

// ColumnSource returns the columns that identify a record of an index, or
// nil when they are not known. A nil ColumnSource knows none.
type ColumnSource func(Index) []Column

const hiddenIndex = "GEN_CLUST_INDEX"

// decodeKey returns the record's key. When that is only a best reading, it
// also returns the bytes in hex.
func decodeKey(index Index, r Record, source ColumnSource) (key, guessedFrom string) {
	switch {
	case r.Heap == "1":
		return model.Supremum, ""
	case len(r.Fields) == 0:
		return "", ""
	case index.Name == hiddenIndex:
		return "row_id=" + strconv.FormatUint(unsigned(r.Fields[0].Bytes), 10), ""
	}
	var columns []Column
	if source != nil {
		columns = source(index)
	}
	if key, ok := decodeColumns(columns, r.Fields); ok {
		return key, ""
	}
	var values, hexes []string
	for _, f := range keyFields(r.Fields) {
		values = append(values, guessValue(f))
		if !f.Null {
			hexes = append(hexes, hex.EncodeToString(f.Bytes))
		}
	}
	// 5.7 can show an account the names of an index's columns, and not their types.
	if len(columns) == len(values) && len(columns) > 0 && columns[0].Type == "" {
		for i, c := range columns {
			values[i] = c.Name + "=" + values[i]
		}
	}
	return Tuple(values), strings.Join(hexes, " ")
}

// decodeColumns fails when the bytes do not fit, as after an ALTER.
func decodeColumns(columns []Column, fields []Field) (string, bool) {
	if len(columns) == 0 || len(columns) > len(fields) {
		return "", false
	}
	pairs := make([]string, len(columns))
	for i, c := range columns {
		value, ok := decodeValue(c, fields[i])
		if !ok {
			return "", false
		}
		pairs[i] = c.Name + "=" + value
	}
	return Tuple(pairs), true
}

// Tuple writes one part bare, and several in parentheses.
func Tuple(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// keyFields drops what follows the key in a clustered record: the 6-byte
// transaction id, the 7-byte roll pointer and the other columns.
func keyFields(fields []Field) []Field {
	for i := 1; i+1 < len(fields); i++ {
		if len(fields[i].Bytes) == 6 && len(fields[i+1].Bytes) == 7 && !isText(fields[i].Bytes) {
			return fields[:i]
		}
	}
	return fields
}

func guessValue(f Field) string {
	b := f.Bytes
	if f.Cut {
		b = wholeCharacters(b)
	}
	switch n := len(f.Bytes); {
	case f.Null:
		return "NULL"
	case isText(b):
		return quoteText(strings.TrimRight(string(b), " "), f.Cut)
	case n == 5 && b[0] == 0x99: // the years 1989 to 2028
		return quoteText(datetime(b, 0), false)
	case n == 3 && b[0] == 0x8f && b[1] >= 0x64: // the years 1970 to 2047
		return quoteText(date(b), false)
	case f.Cut || n > 4 && n != 8:
		return hexValue(f.Bytes, f.Cut)
	case b[0] >= 0x7f: // a signed integer is stored with its sign bit flipped
		return strconv.FormatInt(signed(b), 10)
	}
	return strconv.FormatUint(unsigned(b), 10)
}

func isText(b []byte) bool {
	return utf8.Valid(b) && !strings.ContainsFunc(string(b), func(r rune) bool { return !unicode.IsGraphic(r) })
}

// wholeCharacters drops a last character that was cut in the middle.
func wholeCharacters(b []byte) []byte {
	for i := len(b) - 1; i >= 0 && i >= len(b)-utf8.UTFMax; i-- {
		if utf8.RuneStart(b[i]) && !utf8.FullRune(b[i:]) {
			return b[:i]
		}
	}
	return b
}

func quoteText(s string, cut bool) string {
	s = "'" + strings.ReplaceAll(s, "'", "''") + "'"
	if cut {
		return s + "..."
	}
	return s
}

func hexValue(b []byte, cut bool) string {
	s := "0x" + hex.EncodeToString(b)
	if cut {
		return s + "..."
	}
	return s
}
