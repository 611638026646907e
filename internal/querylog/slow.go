package querylog

import (
	"bytes"
	"fmt"
	"time"
)

// slowLog has some lines of figures before each statement, and then a SET timestamp.
type slowLog struct {
	pending
	inStatement bool
	// ended is when MySQL wrote the entry. MariaDB gives that only to the second.
	ended time.Time
	// schema is that of the last "use" line, which a server writes only where it differs from the entry before, whoever's that was.
	schema string
}

var (
	timeLine, userLine = []byte("# Time: "), []byte("# User@Host: ")
	commandLine        = []byte("# administrator command: ")
)

func beginsSlowEntry(line []byte) bool {
	return bytes.HasPrefix(line, timeLine) || bytes.HasPrefix(line, userLine)
}

func (l *slowLog) line(text []byte, number int) error {
	// A statement's own text can have any line, but the last ends with a semicolon.
	if l.inStatement && (beginsSlowEntry(text) || isBanner(text)) && bytes.HasSuffix(bytes.TrimSpace(l.sql), []byte(";")) {
		if err := l.end(); err != nil {
			return err
		}
	}
	switch {
	case l.inStatement:
		return l.add(text, number)
	case bytes.HasPrefix(text, timeLine):
		_ = l.ended.UnmarshalText(bytes.TrimSpace(text[len(timeLine):])) // any other spelling leaves it zero
	case bytes.HasPrefix(text, userLine):
		_, id, _ := bytes.Cut(text, []byte(" Id: "))
		l.entry, l.open = Entry{Connection: uint64(numberIn(id)), Command: Query}, true
	case !l.open && bytes.HasSuffix(text, []byte(";")):
		return fmt.Errorf("line %d is a statement with no heading above it; give the log as the server wrote it", number)
	case !l.open, len(bytes.TrimSpace(text)) == 0:
	case bytes.HasPrefix(text, commandLine):
		l.entry.Command, l.inStatement = commands[string(bytes.TrimRight(text[len(commandLine):], "; "))], true
		if l.entry.Command == Query { // an Execute that failed before it had a statement
			l.entry.Command = Other
		}
		return l.add(text, number)
	case text[0] == '#':
		l.figures(text)
	case l.entry.Start.IsZero() && bytes.HasPrefix(text, []byte("use ")):
		l.schema = string(bytes.Trim(text[len("use "):], "`; "))
	case l.entry.Start.IsZero() && bytes.HasPrefix(text, []byte("SET ")) && bytes.Contains(text, []byte("timestamp=")):
		_, seconds, _ := bytes.Cut(text, []byte("timestamp="))
		l.entry.Start, l.entry.WholeSeconds = time.Unix(numberIn(seconds), 0), true
	default:
		l.inStatement = true
		return l.add(text, number)
	}
	return nil
}

func numberIn(text []byte) int64 { return number(bytes.TrimLeft(text, " ")) }

// figures reads a line of names, each with a colon and a value.
func (l *slowLog) figures(text []byte) {
	e := &l.entry
	var name []byte
	for len(text) > 0 {
		var field []byte
		if field, text, _ = bytes.Cut(text, []byte(" ")); len(field) == 0 {
			continue
		}
		if field[len(field)-1] == ':' {
			name = field
			continue
		}
		switch string(name) {
		case "Query_time:":
			whole, fraction, _ := bytes.Cut(field, []byte("."))
			e.Measured, e.Duration = true, time.Duration(number(whole))*time.Second+time.Duration(number(fraction))*time.Microsecond
		case "Rows_affected:":
			e.Rows, e.ChangedNothing = max(e.Rows, number(field)), number(field) == 0
		case "Rows_sent:", "Rows_examined:":
			e.Rows = max(e.Rows, number(field))
		case "Thread_id:":
			e.Connection = uint64(number(field))
		case "Errno:", "Last_errno:":
			e.Errno = number(field)
		case "Schema:":
			if string(field) != l.schema {
				l.schema = string(field)
			}
		case "Log_slow_rate_limit:":
			e.Sampled = number(field) > 1
		}
		name = nil
	}
}

func (l *slowLog) end() error {
	if !l.ended.IsZero() {
		l.entry.Start, l.entry.WholeSeconds = l.ended.Add(-l.entry.Duration), false
	}
	// A log that is being written can end in the middle of an entry.
	l.open = l.open && bytes.HasSuffix(bytes.TrimSpace(l.sql), []byte(";"))
	l.entry.Schema, l.inStatement, l.ended = l.schema, false, time.Time{}
	return l.pending.end()
}
