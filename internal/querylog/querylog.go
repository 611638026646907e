// Package querylog reads the slow log and the general log of MySQL, MariaDB and Percona Server.
package querylog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is a kind of log. It is "" for any other text.
type Format string

// The formats.
const (
	Slow    Format = "slow"
	General Format = "general"
)

// Command is what a client asked for.
type Command int

// The commands.
const (
	// Other changes nothing that matters to locks.
	Other Command = iota
	Query
	// Connect begins a session, and Quit ends one. Reset does both.
	Connect
	Quit
	Reset
	// InitDB only chooses the schema.
	InitDB
)

var commands = map[string]Command{
	"Query": Query, "Execute": Query, "Connect": Connect, "Quit": Quit, "Change user": Reset, "Reset Connection": Reset, "Reset connection": Reset,
	"Init DB": InitDB, "Prepare": Other, "Close stmt": Other, "Reset stmt": Other, "Long Data": Other, "Fetch": Other, "Ping": Other,
	"Statistics": Other, "Field List": Other, "Set option": Other, "Refresh": Other, "Kill": Other, "Shutdown": Other, "Processlist": Other,
	"Debug": Other, "Binlog Dump": Other, "Binlog Dump GTID": Other, "Register Slave": Other, "Register Replica": Other, "Bulk_execute": Other,
}

// Entry is one command of one connection.
type Entry struct {
	// Line is the one on which its statement begins.
	Line       int
	Connection uint64
	Command    Command
	SQL        string
	// Schema is the default one, where the entry tells.
	Schema string
	// Start is zero where it is not known. With WholeSeconds, the true time is up to a second later.
	Start        time.Time
	WholeSeconds bool

	// Only a slow log has Measured entries, with the rest. Rows is the most of those sent, examined and changed.
	Measured bool
	Duration time.Duration
	Rows     int64
	// Errno and ChangedNothing are zero where the server does not log them.
	Errno          int64
	ChangedNothing bool
	// Sampled is set where the server logs only one statement in so many.
	Sampled bool
}

// MaxStatement bounds one statement, and so one line.
const MaxStatement = 16 << 20

// format reads one kind of log, a line at a time.
type format interface {
	// line returns the error of an entry that the line has ended.
	line(text []byte, number int) error
	end() error
}

// Read calls each for every entry, in order. The entry is its own only until it returns. The input may be gzipped.
func Read(in io.Reader, each func(*Entry) error) (Format, error) {
	text, err := decode(in)
	if err != nil {
		return "", err
	}
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, 256<<10), MaxStatement)
	var kind Format
	var reader format
	number := 0
	for lines.Scan() {
		if number++; reader == nil {
			if kind = formatOf(lines.Bytes()); kind == "" {
				continue
			}
			reader = map[Format]format{Slow: &slowLog{pending: pending{each: each}}, General: &generalLog{pending: pending{each: each}}}[kind]
		}
		if err := reader.line(lines.Bytes(), number); err != nil {
			return kind, err
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return kind, tooLong(number + 1)
	case err != nil:
		return kind, fmt.Errorf("after line %d: %w", number, err)
	case reader == nil:
		return "", nil
	}
	return kind, reader.end()
}

func tooLong(line int) error {
	return fmt.Errorf("the statement on line %d is longer than the limit of %d MB; leave it out of the log", line, MaxStatement>>20)
}

func decode(in io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(in)
	in = buffered
	if magic, _ := buffered.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) { // a failure shows again in the next read
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		in = unzipped
	}
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop)), nil
}

func formatOf(line []byte) Format {
	if beginsSlowEntry(line) {
		return Slow
	}
	if _, isEntry := cutGeneralHead(line); isEntry {
		return General
	}
	return ""
}

// Sniff is the format of the log that a text begins, or "".
func Sniff(start []byte) Format {
	stop := errors.New("one entry is enough")
	if kind, err := Read(bytes.NewReader(start), func(*Entry) error { return stop }); errors.Is(err, stop) {
		return kind
	}
	return ""
}

// pending is an entry whose statement may go on in the next line.
type pending struct {
	each  func(*Entry) error
	entry Entry
	sql   []byte
	open  bool
}

func (p *pending) add(line []byte, number int) error {
	if len(p.sql) == 0 {
		p.entry.Line = number
	} else {
		p.sql = append(p.sql, '\n')
	}
	if p.sql = append(p.sql, line...); len(p.sql) > MaxStatement {
		return tooLong(p.entry.Line)
	}
	return nil
}

func (p *pending) end() error {
	if !p.open {
		return nil
	}
	if p.entry.Command == Query {
		p.entry.SQL = string(bytes.TrimRight(p.sql, "; \t\r\n"))
	}
	err := p.each(&p.entry)
	p.entry, p.sql, p.open = Entry{}, p.sql[:0], false
	return err
}

// isBanner is true of the first line that a server writes when it opens the log.
func isBanner(line []byte) bool {
	return bytes.HasSuffix(line, []byte("started with:")) && bytes.Contains(line, []byte(", Version: "))
}

// number reads the digits at the start.
func number(text []byte) (n int64) {
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			break
		}
		n = 10*n + int64(digit-'0')
	}
	return n
}
