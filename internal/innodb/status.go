package innodb

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
)

// Status is what locktop uses of SHOW ENGINE INNODB STATUS.
type Status struct {
	// Stamp is the server's clock, in the same zone as a deadlock's.
	Stamp string
	// Deadlock is the text of the latest deadlock, if there was one.
	Deadlock string
	// Transactions are the active ones, newest first. MySQL leaves out those
	// that have written nothing and asked for no exclusive lock.
	Transactions []Transaction
	// NotStarted counts the connections that are listed as having no transaction.
	NotStarted int
	// TablesLockedIdle counts the tables that those connections have open all the same, as under LOCK TABLES.
	TablesLockedIdle int `json:",omitempty"`
	// Truncated is set when the 1 MB cap cut the newest transactions off.
	Truncated bool
}

// Transaction is one entry of the transaction list.
type Transaction struct {
	ID string
	Thread
	Age         float64
	Locked      int64
	Changed     int64
	Prepared    bool
	RollingBack bool
	Waited      float64
	// Statement is the one that it runs, if any. Cut is set when it is long enough to have been cut.
	Statement string `json:",omitempty"`
	Cut       bool   `json:",omitempty"`
	// Wants is nil unless it waits.
	Wants *Lock
	Holds []*Lock `json:",omitempty"`
}

// Thread is the connection behind a transaction.
type Thread struct {
	Connection, QueryID, Host, User, State string
}

const (
	deadlockHeading     = "LATEST DETECTED DEADLOCK\n------------------------\n"
	transactionsHeading = "\n------------\nTRANSACTIONS\n------------\n"
)

// ParseStatus reads the text as the server sends it.
func ParseStatus(text string) Status {
	var s Status
	head, list, _ := strings.Cut(text, transactionsHeading+"Trx id counter")
	if before, _, ok := strings.Cut(head, " INNODB MONITOR OUTPUT"); ok {
		s.Stamp, _ = cutStamp(before[strings.LastIndexByte(before, '\n')+1:])
	}
	_, s.Deadlock, _ = strings.Cut(head, deadlockHeading)
	end := strings.LastIndex(list, "\n--------\nFILE I/O\n")
	if end >= 0 {
		list = list[:end]
	}
	s.readList(list, false)
	s.Truncated = s.Truncated || end < 0
	return s
}

func (s *Status) readList(list string, pasted bool) {
	s.Truncated = strings.Contains(list, "\n... truncated...\n")
	for _, entry := range splitEntries(list) {
		switch trx, active := parseTransaction(entry); {
		case !active:
			s.NotStarted++
			s.TablesLockedIdle += int(numberAfter(entry, "\nmysql tables in use "))
		case !pasted:
			s.Transactions = append(s.Transactions, trx)
		case isWhole(trx, entry):
			trx.Holds = holdsIn(entry, trx.ID)
			s.Transactions = append(s.Transactions, trx)
		}
	}
}

// holdsIn has what innodb_status_output_locks prints.
func holdsIn(entry, trx string) (holds []*Lock) {
	var last *Lock
	isRequest := false // even if a paste has lost the word that ends its line
	for line := range strings.SplitSeq(entry, "\n") {
		if isLockLine(line) {
			if last, _ = parseLock(line); last != nil && last.Trx == trx && !last.Waiting && !isRequest && last.Page != "" {
				holds = append(holds, last)
			}
		} else if last != nil && isRecordLine(line) {
			last.addRecordLine(line)
		}
		isRequest = strings.HasPrefix(line, waitHeading[1:])
	}
	return holds
}

// Blocks reports whether one of the transaction's printed locks is in the way of a request.
func (t Transaction) Blocks(wanted *Lock) bool {
	return slices.ContainsFunc(t.Holds, func(held *Lock) bool {
		return covers(held, wanted) >= 0 && lockmode.InnoDB(held.Mode).Blocks(lockmode.InnoDB(wanted.Mode))
	})
}

// shortestCut is a little under the fewest bytes of a statement that any server prints in the list.
const shortestCut = 590

// splitEntries does not split inside a literal that looks like the list itself.
func splitEntries(list string) []string {
	const separator = "\n---TRANSACTION "
	var entries []string
	for _, part := range strings.Split(list, separator)[1:] {
		if last := len(entries) - 1; last >= 0 && endsInLiteral(entries[last]) {
			entries[last] += separator + part
		} else {
			entries = append(entries, part)
		}
	}
	return entries
}

func endsInLiteral(entry string) bool {
	if !strings.ContainsAny(entry, "'\"`/$") { // as an idle connection's has none, and there can be thousands
		return false
	}
	_, thread, _ := strings.Cut(entry, " thread id ")
	_, sql, _ := strings.Cut(thread, "\n")
	sql, _, _ = strings.Cut(sql, waitHeading)
	return len(sql) < shortestCut && !strings.Contains(sql, `\`) && sqltext.Unclosed(sql)
}

const waitHeading = "\n------- TRX HAS BEEN WAITING "

func parseTransaction(entry string) (Transaction, bool) {
	first, rest, _ := strings.Cut(entry, "\n")
	id, state, active := strings.Cut(first, ", ACTIVE ")
	if !active {
		return Transaction{}, false
	}
	t := Transaction{ID: strings.Trim(id, "()"), Age: float64(numberBefore(state, " sec")), Prepared: strings.HasPrefix(state, "(PREPARED)")}
	rest, wait, waits := strings.Cut(rest, waitHeading)
	for rest != "" {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if isThreadLine(line) { // the statement follows, and could look like anything
			t.Thread, t.Statement = parseThread(line), statementIn(rest)
			t.Cut = len(t.Statement) >= shortestCut
			break
		}
		if strings.Contains(line, " lock struct(s)") {
			t.Locked, t.Changed = numberBefore(line, " row lock(s)"), numberAfter(line, "undo log entries ")
			t.RollingBack = strings.HasPrefix(line, "ROLLING BACK")
		}
	}
	if waits {
		t.readWait(wait)
	}
	return t, true
}

// statementIn drops the lines that can follow a statement, or stand in its place.
func statementIn(text string) string {
	text = "\n" + text
	for _, next := range []string{"\nTrx read view ", "\nTABLE LOCK table ", "\nRECORD LOCKS space id "} {
		text, _, _ = strings.Cut(text, next)
	}
	return strings.TrimSpace(text)
}

func (t *Transaction) readWait(text string) {
	first, rest, _ := strings.Cut(text, "\n")
	t.Waited = float64(numberAfter(first, ""))
	// MariaDB counts microseconds, and before July 2024 called them ns.
	if strings.Contains(first, " us ") || strings.Contains(first, " ns ") {
		t.Waited /= 1e6
	}
	for line := range strings.SplitSeq(rest, "\n") {
		line = strings.TrimSpace(line)
		switch {
		case t.Wants == nil && isLockLine(line):
			t.Wants, _ = parseLock(line)
		case t.Wants != nil && (isRecordLine(line) || isFieldLine(line)):
			t.Wants.addRecordLine(line)
		default:
			return
		}
	}
}

func isThreadLine(line string) bool {
	return strings.HasPrefix(line, "MySQL thread id ") || strings.HasPrefix(line, "MariaDB thread id ")
}

// parseThread reads "... query id 24 [host] [ip] user state".
func parseThread(line string) Thread {
	line, _, _ = strings.Cut(line, `\n`) // where a paste has kept batch mode's escapes, the statement follows
	t := Thread{Connection: wordAfter(line, "thread id ")}
	_, tail, _ := strings.Cut(line, "query id ")
	words := strings.Fields(tail)
	if len(words) == 0 {
		return t
	}
	t.QueryID, words = words[0], words[1:]
	isAddress := func(i int) bool {
		if i >= len(words) || !strings.ContainsAny(words[i], ".:") {
			return false
		}
		_, err := netip.ParseAddr(words[i])
		return err == nil
	}
	if isAddress(1) {
		words = words[1:]
	}
	if len(words) > 0 && (words[0] == "localhost" || strings.ContainsAny(words[0], ".:")) {
		t.Host, words = words[0], words[1:]
		if len(words) > 0 {
			t.User, words = words[0], words[1:]
		}
	}
	t.State = strings.Join(words, " ")
	return t
}

// cutStamp reads a time from the start of a line, in any form that a server
// has printed, and returns it as 2006-01-02 15:04:05.
func cutStamp(line string) (stamp, rest string) {
	var day string
	switch n := digits(line); {
	case n == 4 && len(line) > 11 && line[4] == '-' && line[7] == '-':
		day, rest = line[:10], line[11:]
	case n == 6 && len(line) > 7 && line[6] == ' ': // before 5.6
		day, rest = "20"+line[:2]+"-"+line[2:4]+"-"+line[4:6], line[7:]
	default:
		return "", line
	}
	if rest = strings.TrimLeft(rest, " "); digits(rest) == 1 {
		rest = "0" + rest
	}
	if len(rest) < 8 || rest[2] != ':' || rest[5] != ':' {
		return "", line
	}
	return day + " " + rest[:8], rest[8:]
}

// Since is the time from one stamp to a later one from the same server.
func Since(earlier, later string) (time.Duration, bool) {
	a, errA := time.Parse(time.DateTime, earlier)
	b, errB := time.Parse(time.DateTime, later)
	return b.Sub(a), errA == nil && errB == nil
}
