package locking

import (
	"math/big"
	"slices"
	"strings"

	"locktop/internal/sqltext"
)

// fit is how the columns that a statement fixes compare with a key.
type fit struct {
	// whole is set when it fixes each of the key's columns, to values that compare with the key's. That makes so many rows.
	whole bool
	rows  int64
	// equal is set when one of those rows has the key, and differs when none can.
	equal, differs bool
}

func (l rowLock) compare(table sqltext.Table) fit {
	f := fit{whole: len(l.key) > 0, rows: 1, equal: len(l.key) > 0}
	for _, part := range l.key {
		values := valuesOf(table, part.Name)
		same, other := 0, 0
		for _, value := range values {
			switch compareValues(part.Values[0], value) {
			case equal:
				same++
			case different:
				other++
			}
		}
		f.whole = f.whole && len(values) > 0 && same+other == len(values)
		f.equal = f.equal && same > 0
		f.differs = f.differs || len(values) > 0 && other == len(values)
		f.rows = min(f.rows*int64(len(values)), 1<<30)
	}
	return f
}

func valuesOf(table sqltext.Table, column string) []sqltext.Value {
	for _, fixed := range table.Fixed {
		if column != "" && strings.EqualFold(fixed.Name, column) {
			return fixed.Values
		}
	}
	return nil
}

// mayGenerateKey reports whether an insert gives a zero, for which AUTO_INCREMENT puts another value.
func (l rowLock) mayGenerateKey(table sqltext.Table) bool {
	return slices.ContainsFunc(l.key, func(part sqltext.Column) bool {
		return slices.ContainsFunc(valuesOf(table, part.Name), func(v sqltext.Value) bool { return v.Text == "0" })
	})
}

// oddsByValues is for where the columns' names do not settle it: an account may not be allowed to read those of the key.
func (l rowLock) oddsByValues(table sqltext.Table) odds {
	var values []sqltext.Value
	for _, fixed := range table.Fixed {
		values = append(values, fixed.Values...)
	}
	found, open := 0, len(values) == 0 || len(l.key) == 0
	for _, part := range l.key {
		matches := func(v sqltext.Value) bool { return compareValues(part.Values[0], v) == equal }
		if slices.ContainsFunc(values, matches) {
			found++
		}
		// It picks its rows by other columns, or by values that are not known.
		own := valuesOf(table, part.Name)
		open = open || part.Name != "" && own == nil || slices.Contains(own, sqltext.Value{})
	}
	switch {
	case found > 0 && found == len(l.key):
		return likely
	case open, slices.Contains(values, sqltext.Value{}):
		return possible
	}
	return unlikely
}

// liesBeyondKey reports whether a lookup is for a number that comes after the key.
func (l rowLock) liesBeyondKey(table sqltext.Table) bool {
	if len(l.key) == 0 {
		return false
	}
	values := valuesOf(table, l.key[0].Name)
	if len(values) != 1 {
		return false
	}
	key, value := number(l.key[0].Values[0]), number(values[0])
	return key != nil && value != nil && value.Cmp(key) > 0
}

type comparison int

const (
	undecided comparison = iota
	equal
	different
)

// compareValues decides only what holds for every type and collation that the key could have.
func compareValues(key, value sqltext.Value) comparison {
	switch {
	case key.Type == sqltext.Number && number(key) != nil && number(value) != nil:
		if number(key).Cmp(number(value)) == 0 {
			return equal
		}
		return different
	case key.Type != sqltext.String || value.Type != sqltext.String: // text compared with a number uses no index
		return undecided
	case key.Text == value.Text:
		return equal
	}
	a, b := strings.ToLower(strings.TrimSpace(key.Text)), strings.ToLower(strings.TrimSpace(value.Text))
	mayBeDate := len(a) > 2 && strings.Trim(a, "0123456789-:. ") == "" && strings.ContainsAny(a, "-:")
	// An index may keep only a prefix.
	if !isPlainASCII(a+b) || mayBeDate || strings.HasPrefix(b, a) {
		return undecided
	}
	return different
}

func number(v sqltext.Value) *big.Rat {
	const maxDigits = 70
	if v.Text == "" || len(v.Text) > maxDigits || strings.Trim(strings.TrimPrefix(v.Text, "-"), "0123456789.") != "" {
		return nil
	}
	n, _ := new(big.Rat).SetString(v.Text)
	return n
}

func isPlainASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}
