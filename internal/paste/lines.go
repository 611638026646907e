package paste

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// lines is an input in which a reader can look ahead, since only later lines tell where a row ends.
type lines struct {
	scanner *bufio.Scanner
	ahead   []string
	// read counts the bytes of all the evidence's inputs.
	read *int
	err  error
}

func linesOf(input io.Reader, read *int) *lines {
	const start = 64 << 10
	text := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), start)
	scanner := bufio.NewScanner(text)
	scanner.Buffer(make([]byte, start), maxLine)
	// Among other line ends, a CR is a statement's own, which the clients print as it is.
	if first, _ := text.Peek(start); !bytes.Contains(bytes.TrimSpace(first), []byte("\n")) { // the scanner meets the same error
		scanner.Split(scanAnyLineEnd)
	}
	return &lines{scanner: scanner, read: read}
}

// scanAnyLineEnd is bufio.ScanLines, for which a lone CR ends a line too.
func scanAnyLineEnd(data []byte, atEOF bool) (advance int, line []byte, err error) {
	switch at := bytes.IndexAny(data, "\r\n"); {
	case at < 0, data[at] == '\n', at == len(data)-1, data[at+1] == '\n':
		return bufio.ScanLines(data, atEOF)
	default:
		return at + 1, data[:at], nil
	}
}

// peek returns the line that is n after the next one.
func (l *lines) peek(n int) (line string, found bool) {
	for len(l.ahead) <= n && l.err == nil && l.scanner.Scan() {
		if *l.read += len(l.scanner.Bytes()) + 1; *l.read > maxBytes {
			l.err = fmt.Errorf("the evidence passes the limit of %d MB; keep only the time in question, or give a large error log to locktop deadlock", maxBytes>>20)
		}
		l.ahead = append(l.ahead, plain(l.scanner.Text()))
	}
	if n >= len(l.ahead) || l.err != nil {
		return "", false
	}
	return l.ahead[n], true
}

// trimmed is peek without the spaces around the line. It is "" past the end.
func (l *lines) trimmed(n int) string {
	line, _ := l.peek(n)
	return strings.TrimSpace(line)
}

// take returns lines that have been peeked at, and moves past them.
func (l *lines) take(n int) []string {
	taken := l.ahead[:n]
	l.ahead = l.ahead[n:]
	return taken
}

func (l *lines) failure() error {
	if errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line passes the limit of %d MB, so this is not what a client prints", maxLine>>20)
	}
	return errors.Join(l.err, l.scanner.Err())
}

// plain drops what a terminal, a web page or a mail has added.
func plain(line string) string {
	if strings.IndexByte(line, ansi.ESC) >= 0 {
		line = ansi.Strip(line)
	}
	line = strings.ReplaceAll(line, "\u00a0", " ")
	if text := strings.Trim(line, "` "); text != "" && text != "sql" && text != "text" { // a fence that is glued to it
		line = strings.TrimSuffix(strings.TrimPrefix(line, "```"), "```")
	}
	for strings.HasPrefix(line, ">") {
		line = strings.TrimPrefix(line[1:], " ")
	}
	return line
}
