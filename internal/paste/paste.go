// Package paste finds the evidence in what people copy from a client or a log: result tables, InnoDB's status and errors.
package paste

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/internal/reason"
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

	// signOfWait is set by any word that shows a wait, and unreadSign by one in a line that no reader has taken.
	signOfWait, unreadSign bool
	// lostRows is set by a table that could not be read at all.
	lostRows bool

	read, kept int
}

// Loss says why the evidence may show more waits than the given number that were read from it.
func (e *Evidence) Loss(waits int) model.Reason {
	partial := e.lostRows || e.Status != nil && e.Status.Damaged
	for _, t := range e.Tables {
		partial = partial || t.Partial
	}
	switch {
	case partial:
		return reason.RowsLost
	case e.unreadSign, e.signOfWait && waits == 0:
		return reason.SignsUnread
	}
	return model.Reason{}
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
	in := linesOf(input, &e.read)
	tables, status, log := tableReader{found: e.addTable}, statusReader{found: e.addStatus}, errorReader{found: e.addError}
	var all, unread signs
	for line, found := in.peek(0); found; line, found = in.peek(0) {
		e.MariaDB = e.MariaDB || strings.HasPrefix(line, "MariaDB [") || strings.Contains(line, "MariaDB thread id ")
		used := tables.read(in)
		switch {
		case used > 0:
			status.end()
		case !status.line(line):
			log.line(line)
			unread.add(line)
		}
		for _, line := range in.take(max(used, 1)) {
			all.add(line)
		}
		if e.kept+tables.size()+status.size() > maxKept {
			return fmt.Errorf("its tables and transactions pass the limit of %d MB; keep one moment's, and leave out the rows of data_locks that nobody waits for", maxKept>>20)
		}
	}
	tables.end("")
	status.end()
	log.end()
	e.signOfWait, e.unreadSign = all.end() || e.signOfWait, unread.end() || e.unreadSign
	return in.failure()
}

func (e *Evidence) addTable(t *Table) {
	if t.Partial = t.Partial || t.hidesStates(); len(t.Rows) == 0 || t.hidesIDs() { // a client prints no heading for an empty result
		e.lostRows = true
		return
	}
	if e.Tables == nil {
		e.Tables = map[Kind]*Table{}
	}
	known := e.Tables[t.Kind]
	if t.headless && known != nil { // the rest of it, after a break
		if known.Partial = true; len(known.Columns) == len(t.Columns) {
			known.Rows, e.kept = append(known.Rows, t.Rows...), e.kept+t.bytes
		}
		return
	}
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
