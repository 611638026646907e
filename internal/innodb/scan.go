package innodb

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"locktop/model"
)

// maxLine holds the largest status text, 1 MB, on one line as batch mode prints it.
const maxLine = 4 << 20

// packers are how gzip, zstd, xz, bzip2 and zip files begin. A rotated log is often one.
var packers = []string{"\x1f\x8b", "\x28\xb5\x2f\xfd", "\xfd7zXZ", "BZh9", "PK\x03\x04"}

// ScanDeadlocks streams status output, an error log or a paste, and calls
// found for each deadlock in it. It stops at the first error from found.
// It fails when the input shows signs of a deadlock, and none could be read.
func ScanDeadlocks(r io.Reader, columns ColumnSource, found func(model.Deadlock) error) error {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 256<<10), maxLine)
	s := &salvager{columns: columns, found: found}
	p := parser{columns: columns, found: s.take}
	for p.err == nil && lines.Scan() {
		if p.number++; p.number == 1 && slices.ContainsFunc(packers, func(magic string) bool { return strings.HasPrefix(lines.Text(), magic) }) {
			return errors.New("it is compressed; unpack it first, as in: zcat FILE | locktop deadlock -")
		}
		line := lines.Text()
		s.text = append(append(s.text, line...), '\n')
		if p.physical(line); s.due(&p, line) {
			p.finish()
			p.err = cmp.Or(p.err, s.settle())
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MB, so this is not status output or an error log", p.number+1, maxLine>>20)
	} else if err != nil {
		return err
	}
	if p.finish(); p.err != nil {
		return p.err
	}
	return s.close()
}

// ParseDeadlock reads the deadlock section of a live server. Text that is not
// understood comes back raw, with a problem that says so.
func ParseDeadlock(section string, columns ColumnSource) model.Deadlock {
	var d model.Deadlock
	p := parser{columns: columns, found: func(found model.Deadlock) error {
		d = found
		return io.EOF
	}}
	p.open(true)
	for line := range strings.SplitSeq(section, "\n") {
		p.number++
		p.line(line)
	}
	p.finish()
	return d
}

var batchEscapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\t`, "\t", `\0`, "\x00")

// physical splits one line of a file into the lines that the server printed.
func (p *parser) physical(line string) {
	// A web page pastes no-break spaces, and a terminal its colours.
	if line = strings.ReplaceAll(line, "\u00a0", " "); strings.IndexByte(line, ansi.ESC) >= 0 {
		line = ansi.Strip(line)
	}
	if strings.Contains(line, `\n`) && (strings.Contains(line, `\nTRANSACTION `) || strings.Contains(line, `DETECTED DEADLOCK\n`)) {
		line = batchEscapes.Replace(line)
	} else if strings.IndexByte(line, '\r') < 0 {
		p.line(line)
		return
	}
	for part := range strings.SplitSeq(strings.ReplaceAll(line, "\r", "\n"), "\n") {
		p.line(part)
	}
}

// logLine is a line without the indentation, quoting or log prefix before it.
type logLine struct {
	text string
	// verbatim lacks only the margin that the report's own lines have.
	verbatim string
	// stamp is the time in the log prefix, if there was one.
	stamp string
	// foreign marks a log message from outside InnoDB.
	foreign bool
}

func cleanLine(line string) logLine {
	line = strings.TrimPrefix(trim(line), "... ")                              // where the poster has left something out
	if len(line) > 16 && line[3] == ' ' && line[9] == ':' && line[12] == ':' { // syslog and journalctl
		if _, message, ok := strings.Cut(line, "]:"); ok {
			line = trim(message)
		}
	}
	stamp, rest := cutStamp(line)
	level := strings.Index(rest, " [")
	if stamp == "" || level < 0 || level > 40 {
		return logLine{text: trim(strings.TrimPrefix(line, "InnoDB:"))}
	}
	for _, tag := range [...]string{"[InnoDB]", "InnoDB:"} {
		if at := strings.Index(rest, tag); at >= 0 && at < level+30 {
			return logLine{text: trim(rest[at+len(tag):]), stamp: stamp}
		}
	}
	return logLine{foreign: true}
}

func trim(line string) string {
	for {
		line = strings.TrimSpace(line)
		rest, quoted := strings.CutPrefix(line, ">")
		if !quoted {
			return line
		}
		line = rest
	}
}
