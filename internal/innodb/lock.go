// Package innodb reads the text that InnoDB prints: the transaction list of
// SHOW ENGINE INNODB STATUS, deadlock reports, and the records inside both.
package innodb

import (
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"locktop/internal/lockmode"
	"locktop/model"
)

// Index names one index.
type Index struct {
	Schema, Table, Name string
}

// Lock is a RECORD LOCKS or TABLE LOCK entry, with the records printed under it.
type Lock struct {
	Index
	Partition string
	Trx       string
	// Mode is spelled as in performance_schema.data_locks.
	Mode    string
	Waiting bool
	// Page is "space:page", and empty for a table lock.
	Page    string
	Records []Record
}

// Record is one locked index record.
type Record struct {
	Heap   string
	Fields []Field
	// Live is set when its info bits are printed, and do not mark it as deleted.
	Live bool
	// masked is set where the poster has written over its bytes.
	masked bool
}

var maskedHex = regexp.MustCompile(`^[^;]*; hex [0-9a-f]*[xX*#]`)

// Field is one stored column. InnoDB prints at most 30 bytes of it.
type Field struct {
	Bytes []byte
	Null  bool
	Cut   bool
}

// Place identifies the lock's nth record as data_locks does: space:page:heap.
// It is the page alone where the report prints no records.
func (l *Lock) Place(n int) string {
	if n >= len(l.Records) {
		return l.Page
	}
	return l.Page + ":" + l.Records[n].Heap
}

// WantsGap reports whether the lock is on the gap before its record.
func (l *Lock) WantsGap() bool { return lockmode.InnoDB(l.Mode).InsertIntention() }

// LastWriter is the id of the transaction that last changed the lock's first
// record. Only a clustered record carries one.
func (l *Lock) LastWriter() string {
	if len(l.Records) == 0 {
		return ""
	}
	fields := l.Records[0].Fields
	if n := len(keyFields(fields)); n < len(fields) {
		return strconv.FormatUint(unsigned(fields[n].Bytes), 10)
	}
	return ""
}

// Describe turns the lock on its nth record into the model's terms.
func (l *Lock) Describe(n int, columns ColumnSource) model.Lock {
	lock := model.Lock{Kind: model.KindRow, Object: l.Table, Partition: l.Partition, Index: l.Name, Mode: l.Mode, Place: l.Place(n)}
	if l.Schema != "" {
		lock.Object = l.Schema + "." + l.Table
	}
	if l.Page == "" {
		lock.Kind = model.KindTable
	}
	if n < len(l.Records) {
		lock.Key, lock.Hex = decodeKey(l.Index, l.Records[n], columns)
	}
	return lock
}

func isLockLine(line string) bool {
	return strings.HasPrefix(line, "RECORD LOCKS ") || strings.HasPrefix(line, "TABLE LOCK table")
}

func parseLock(line string) (*Lock, bool) {
	if strings.Contains(line, "  ") {
		line = strings.Join(strings.Fields(line), " ")
	}
	l := &Lock{}
	rest, isTable := strings.CutPrefix(line, "TABLE LOCK table ")
	if !isTable {
		head, tail, ok := strings.Cut(line, " of table ")
		_, name, named := strings.Cut(head, " index ")
		if !ok {
			return parseElidedLock(line)
		} else if !named {
			return nil, false
		}
		l.Page = wordAfter(head, "space id ") + ":" + wordAfter(head, "page no ")
		l.Name, rest = name, tail
		if unquoted, after := cutName(name); after == "" {
			l.Name = unquoted
		}
	}
	l.Schema, l.Table, l.Partition, rest = CutTable(rest)
	_, rest, _ = strings.Cut(rest, "trx id ")
	if l.Trx = l.cutMode(rest); l.Mode == "" || l.Table == "" {
		return nil, false
	}
	return l, true
}

// parseElidedLock reads what is left of a record's lock where dots stand for its table.
func parseElidedLock(line string) (*Lock, bool) {
	l := &Lock{Page: unknownPage}
	_, name, _ := strings.Cut(line, " index ")
	l.Name, _ = cutName(name)
	if l.cutMode(line); l.Mode == "" || !strings.Contains(line, "...") {
		return nil, false
	}
	return l, true
}

const unknownPage = ":"

// cutMode reads the end of a lock's line, and returns what came before it.
func (l *Lock) cutMode(line string) (before string) {
	before, mode, ok := strings.Cut(line, " lock_mode ")
	if !ok {
		before, mode, _ = strings.Cut(line, " lock mode ")
	}
	l.Waiting = strings.Contains(mode, " waiting")
	l.Mode = strings.ReplaceAll(wordAfter(mode, ""), "-", "_")
	for _, flag := range [...]struct{ words, name string }{
		{"gap before rec", ",GAP"}, {"rec but not gap", ",REC_NOT_GAP"}, {"insert intention", ",INSERT_INTENTION"},
	} {
		if strings.Contains(mode, flag.words) {
			l.Mode += flag.name
		}
	}
	return before
}

// CutTable reads `schema`.`table` /* Partition `p` */ from the start of s.
func CutTable(s string) (schema, table, partition, rest string) {
	table, rest = cutName(s)
	if after, ok := strings.CutPrefix(rest, "."); ok {
		schema = table
		table, rest = cutName(after)
	} else if before, after, ok := strings.Cut(table, "/"); ok { // MySQL 5.0
		schema, table = before, after
	}
	if after, ok := strings.CutPrefix(rest, " /* Partition "); ok {
		partition, rest = cutName(after)
	}
	return schema, table, partition, rest
}

// cutName reads one name, which is quoted as the reader's sql_mode has it.
func cutName(s string) (name, rest string) {
	if s == "" || s[0] != '`' && s[0] != '"' {
		end := strings.IndexAny(s+" ", " .")
		return s[:end], s[end:]
	}
	quote := s[:1]
	for i := 1; i < len(s); i++ {
		if s[i] != quote[0] {
			continue
		}
		if !strings.HasPrefix(s[i+1:], quote) {
			return strings.ReplaceAll(s[1:i], quote+quote, quote), s[i+1:]
		}
		i++
	}
	return "", ""
}

func isRecordLine(line string) bool { return strings.HasPrefix(line, "Record lock, heap no ") }

func isFieldLine(line string) bool {
	n := digits(line)
	rest := line[n:]
	return n > 0 && (strings.HasPrefix(rest, ": len ") || strings.HasPrefix(rest, ": SQL "))
}

// addRecordLine takes a record's heading or one of its fields. It reports
// false when the line does not fit.
func (l *Lock) addRecordLine(line string) bool {
	if isRecordLine(line) {
		const deleted = 32
		live := wordAfter(line, "info bits ") != "" && numberAfter(line, "info bits ")&deleted == 0
		l.Records = append(l.Records, Record{Heap: wordAfter(line, "heap no "), Live: live})
		return true
	}
	if len(l.Records) == 0 {
		return false
	}
	r := &l.Records[len(l.Records)-1]
	if r.masked = r.masked || maskedHex.MatchString(line); r.masked {
		r.Fields = nil
		return true
	}
	for more := true; more; {
		n := digits(line)
		if line[:n] != strconv.Itoa(len(r.Fields)) {
			return false // a field is missing, so later ones would be misread
		}
		var field string
		// MySQL 5.0 prints all of a record's fields on one line.
		next := strconv.Itoa(len(r.Fields) + 1)
		if field, line, more = strings.Cut(line[n:], "; "+next+": "); more {
			line = next + ": " + line
		}
		f, ok := parseField(field)
		if !ok {
			return false
		}
		r.Fields = append(r.Fields, f)
	}
	return true
}

func parseField(s string) (Field, bool) {
	if strings.HasPrefix(s, ": SQL ") {
		// SQL DEFAULT is an instantly added column, which is never in a key.
		return Field{Null: true}, true
	}
	_, digits, _ := strings.Cut(s, "; hex")
	digits, _, _ = strings.Cut(digits, ";")
	bytes, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	length := numberAfter(s, "len ")
	cut := int64(len(bytes)) < length || length == 30 && strings.Contains(s, "(total ") || strings.Contains(s, "...(truncated)")
	return Field{Bytes: bytes, Cut: cut}, err == nil
}

func digits(s string) int {
	n := 0
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}

func wordAfter(s, marker string) string {
	_, s, _ = strings.Cut(s, marker)
	if end := strings.IndexAny(s, " ,;"); end >= 0 {
		return s[:end]
	}
	return s
}

func numberAfter(s, marker string) int64 {
	n, _ := strconv.ParseInt(wordAfter(s, marker), 10, 64)
	return n
}

func numberBefore(s, marker string) int64 {
	s, _, _ = strings.Cut(s, marker)
	n, _ := strconv.ParseInt(s[strings.LastIndexByte(s, ' ')+1:], 10, 64)
	return n
}
