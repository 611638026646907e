// Package paste finds the evidence in what people copy from a client or a log: result tables, InnoDB's status and errors.
package paste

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

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
)

// Input past one of these is refused.
const (
	maxBytes = 256 << 20
	maxLine  = 4 << 20
	// maxKept bounds the text of the tables and the transactions that are kept.
	maxKept = 64 << 20
)

// Of a log's deadlocks and errors, only the latest are kept.
const mostDeadlocks, mostErrors = 20, 20

// Evidence is all that was found. Its zero value is empty, and it can read any number of inputs.
type Evidence struct {
	// Tables has one of each kind: the first that shows a wait, or else the first. Status is chosen likewise.
	Tables map[Kind]*Table
	Status *Status
	// Repeated is set when others of the same kind were passed over.
	Repeated bool

	Deadlocks []model.Deadlock
	// Unreadable says why signs of a deadlock led to none.
	Unreadable error
	Errors     []Error
	// EarlierErrors counts those that are no longer kept.
	EarlierErrors int
	// MariaDB is set where the text shows that server or its client's prompt.
	MariaDB bool

	read, kept int
}

// Kinds lists what was found, by the names of the JSON.
func (e *Evidence) Kinds() (kinds []string) {
	add := func(kind Kind, found bool) {
		if found && !slices.Contains(kinds, string(kind)) {
			kinds = append(kinds, string(kind))
		}
	}
	add(Processlist, e.Tables[Processlist] != nil)
	add(InnoDBStatus, e.Status != nil)
	for _, form := range forms {
		add(form.kind, e.Tables[form.kind] != nil)
	}
	add(DeadlockReport, len(e.Deadlocks) > 0)
	add(ApplicationError, len(e.Errors) > 0)
	return kinds
}

// ShowsAMoment reports whether any of it says how the server stood, rather than what had happened.
func (e *Evidence) ShowsAMoment() bool {
	onlyDeadlocks := len(e.Tables) == 1 && e.Tables[TiDBDeadlocks] != nil
	return len(e.Tables) > 0 && !onlyDeadlocks || e.Status != nil
}

// IsOfTiDB goes by its own tables, and by the flags that its process list has for a state.
func (e *Evidence) IsOfTiDB() bool {
	if e.Tables[TiDBLockWaits] != nil || e.Tables[TiDBTrx] != nil || e.Tables[TiDBDeadlocks] != nil {
		return true
	}
	list := e.Tables[Processlist]
	return list != nil && slices.ContainsFunc(list.Rows, func(row []string) bool {
		state := row[slices.Index(list.Columns, "state")]
		return state == "autocommit" || strings.HasPrefix(state, "in transaction")
	})
}

// Each visits the rows of one kind, if there are any.
func (e *Evidence) Each(kind Kind, visit func(link.Row)) {
	if table := e.Tables[kind]; table != nil {
		link.Rows(table.Columns, table.Rows, visit)
	}
}

// Read takes one input, line by line.
func (e *Evidence) Read(input io.Reader) error {
	forDeadlocks, tee := io.Pipe()
	scanned := make(chan error)
	go func() {
		err := innodb.ScanDeadlocks(forDeadlocks, nil, e.addDeadlock)
		_, _ = io.Copy(io.Discard, forDeadlocks) // the other reader has its own reasons to stop
		scanned <- err
	}()
	err := e.readLines(io.TeeReader(input, tee))
	_ = tee.Close()
	e.Unreadable = cmp.Or(e.Unreadable, <-scanned)
	return err
}

func (e *Evidence) addDeadlock(d model.Deadlock) error {
	if !slices.ContainsFunc(e.Deadlocks, func(known model.Deadlock) bool { return known.ID == d.ID }) {
		e.Deadlocks = append(e.Deadlocks[max(len(e.Deadlocks)+1-mostDeadlocks, 0):], d)
	}
	return nil
}

func (e *Evidence) readLines(input io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	tables, status, log := tableReader{found: e.addTable}, statusReader{found: e.addStatus}, errorReader{found: e.addError}
	for lines.Scan() {
		if e.read += len(lines.Bytes()) + 1; e.read > maxBytes {
			return fmt.Errorf("the evidence passes the limit of %d MB; keep only the time in question, or give a large error log to locktop deadlock", maxBytes>>20)
		}
		line := plain(lines.Text())
		e.MariaDB = e.MariaDB || strings.HasPrefix(line, "MariaDB [") || strings.Contains(line, "MariaDB thread id ")
		inStatus := status.line(line)
		if inTable := tables.line(line); !inTable && !inStatus {
			log.line(line)
		}
		if e.kept+tables.size()+status.size() > maxKept {
			return fmt.Errorf("its tables and transactions pass the limit of %d MB; keep one moment's, and leave out the rows of data_locks that nobody waits for", maxKept>>20)
		}
	}
	tables.end()
	status.end()
	log.end()
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line passes the limit of %d MB, so this is not what a client prints", maxLine>>20)
	}
	return lines.Err()
}

// plain drops what a terminal, a web page or a mail has added.
func plain(line string) string {
	if strings.IndexByte(line, ansi.ESC) >= 0 {
		line = ansi.Strip(line)
	}
	line = strings.ReplaceAll(strings.TrimRight(line, "\r"), "\u00a0", " ")
	for strings.HasPrefix(line, ">") {
		line = strings.TrimPrefix(line[1:], " ")
	}
	return line
}

func (e *Evidence) addTable(t *Table) {
	if e.Tables == nil {
		e.Tables = map[Kind]*Table{}
	}
	known := e.Tables[t.Kind]
	if e.Repeated = e.Repeated || known != nil; known == nil || t.trouble() > known.trouble() {
		e.Tables[t.Kind], e.kept = t, e.kept+t.bytes
	}
	e.MariaDB = e.MariaDB || slices.Contains(t.Columns, "progress") && t.Kind == Processlist && !slices.Contains(t.Columns, "conn_id")
}

func (e *Evidence) addStatus(s *Status) {
	if e.Repeated = e.Repeated || e.Status != nil; e.Status == nil || !e.Status.showsWait() && s.showsWait() {
		e.Status = s
	}
}

func (e *Evidence) addError(found Error) {
	if e.Errors = append(e.Errors, found); len(e.Errors) > mostErrors {
		e.Errors, e.EarlierErrors = e.Errors[1:], e.EarlierErrors+1
	}
}
