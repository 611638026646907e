package querylog

import (
	"bytes"
	"time"
)

// generalLog has a line for each command, as it begins: the time, the connection, the command and its text.
type generalLog struct {
	pending
	// last is the latest time. MariaDB writes one only when the second changes.
	last         time.Time
	wholeSeconds bool
}

// generalHead is the start of an entry's first line.
type generalHead struct {
	stamp, argument []byte
	connection      uint64
	command         Command
}

// MariaDB's times are 270102 16:37:56, with a space in place of an hour's first zero.
const shortStamp = "060102 15:04:05"

func cutGeneralHead(line []byte) (head generalHead, isEntry bool) {
	const longestStamp = len(time.RFC3339Nano)
	at := bytes.IndexByte(line[:min(len(line), longestStamp)], '\t')
	if at < 0 || at > 0 && (at < len(shortStamp) || line[0] < '0' || line[0] > '9') {
		return head, false
	}
	id, rest, _ := bytes.Cut(bytes.TrimLeft(line[at:], " \t"), []byte(" "))
	name, argument, _ := bytes.Cut(rest, []byte("\t"))
	head = generalHead{stamp: line[:at], argument: argument, connection: uint64(number(id))}
	head.command, isEntry = commands[string(bytes.TrimSpace(name))]
	return head, isEntry && len(id) > 0 && len(bytes.Trim(id, "0123456789")) == 0
}

func (l *generalLog) line(text []byte, number int) error {
	head, isEntry := cutGeneralHead(text)
	switch {
	case isBanner(text):
		return l.end()
	case !isEntry && l.open:
		return l.add(text, number)
	case !isEntry:
		return nil
	}
	if err := l.end(); err != nil {
		return err
	}
	l.readStamp(head.stamp)
	l.entry, l.open = Entry{Connection: head.connection, Command: head.command, Start: l.last, WholeSeconds: l.wholeSeconds}, true
	switch head.command {
	case InitDB:
		l.entry.Schema = string(bytes.TrimSpace(head.argument))
	case Connect, Reset: // shop@localhost on shop using TCP/IP
		_, schema, _ := bytes.Cut(head.argument, []byte(" on "))
		schema, _, _ = bytes.Cut(schema, []byte(" using "))
		l.entry.Schema = string(bytes.TrimSpace(schema))
	}
	return l.add(head.argument, number)
}

// readStamp leaves the time zero where it cannot read it.
func (l *generalLog) readStamp(stamp []byte) {
	if len(stamp) == 0 {
		return
	}
	if l.wholeSeconds = len(stamp) == len(shortStamp); l.wholeSeconds {
		l.last, _ = time.Parse(shortStamp, string(stamp))
	} else {
		_ = l.last.UnmarshalText(stamp)
	}
}
