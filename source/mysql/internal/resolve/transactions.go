package resolve

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// findTransactions joins the status text and innodb_trx to the sessions.
func (r *resolver) findTransactions() {
	rows, ok := r.readTransactions()
	if !ok {
		return
	}
	if r.status != nil {
		for _, t := range r.status.Transactions {
			r.addListed(t)
		}
	}
	// MariaDB runs DDL in a second transaction of the same connection. The one that waits counts.
	for _, waiting := range []bool{true, false} {
		for _, row := range rows {
			if (row.Request != "") == waiting && row.Started > 0 {
				r.addTrxRow(row)
			}
		}
	}
	if r.status == nil && r.next.settings.outputLocks && r.statusSafe() && r.Purpose == Poll {
		r.readStatus(0)
	}
	r.followRollbacks()
}

func (r *resolver) readTransactions() (rows []facts.Trx, ok bool) {
	if r.Purpose == Paste { // which costs the server nothing more, and has no cache to doubt
		if listed := r.Facts.InnoDBStatus.Replies["0"].Rows; listed != nil {
			r.status = &listed[0]
		}
		rows, r.trxRead = r.readTrx(0)
		return rows, !r.mustAsk()
	}
	if r.Purpose == Sample && !r.fromRoster && r.count((*session).mayWaitForRow) == 0 && r.count((*session).waitsForMetadata) == 0 {
		return nil, false
	}
	if r.startsWithStatus() || r.Facts.InnoDBStatus.Replies["0"].Read {
		// Aurora's readers answer it with no text, and still have innodb_trx.
		if !r.readStatus(0) && !r.Facts.InnoDBStatus.Replies["0"].OK() {
			return nil, false
		}
	}
	if r.mustAsk() {
		return nil, false
	}
	rows = r.trustedTrx()
	if r.status == nil && slices.ContainsFunc(rows, r.needsStatus) {
		r.readStatus(0)
	}
	if r.status == nil && !r.trxRead && r.Facts.InnoDBStatus.Replies["0"].OK() {
		for _, section := range []model.Section{model.SectionWaits, model.SectionTransactions} {
			r.Add(model.Notice{Section: section, Problem: reason.NoInnoDBStatus, Blind: true})
		}
	}
	return rows, !r.mustAsk()
}

// readStatus reports whether this attempt at the status text has been answered.
func (r *resolver) readStatus(attempt int) bool {
	reply := ask(r, r.Facts.InnoDBStatus, strconv.Itoa(attempt))
	what := reason.InnoDBLocks
	r.Blind(reply.Err, what, needProcess, model.SectionWaits, model.SectionTransactions, model.SectionDeadlocks)
	if !r.threadsRead { // the processlist shows only this account's own threads
		r.Blind(reply.Err, what, needProcess, model.SectionMetadata)
	}
	if len(reply.Rows) == 0 {
		return false
	}
	r.status = &reply.Rows[0]
	r.edges = r.estimateEdges(r.status)
	return true
}

func (r *resolver) addListed(t innodb.Transaction) {
	if strings.HasPrefix(t.ID, "0x") { // an address, which the connection's next transaction gets too
		t.ID = ""
	}
	s := r.connection(t.Connection)
	switch {
	case t.Connection == "" && t.Locked == 0 && t.Changed == 0 && !t.Prepared:
		return // InnoDB's own housekeeping
	case t.Connection == "":
		s = r.detached(t.ID)
	case slices.Contains(r.server.Own, t.Connection):
		return
	case s == nil: // it connected after the threads were read, or has been killed and is rolling back
		s = &session{Session: model.Session{ID: t.Connection, User: t.User, Host: t.Host, State: t.State}}
		r.add(s)
	}
	if t.ID != "" {
		r.byTrx[t.ID] = s
	}
	if s.listed && t.Wants == nil {
		return
	}
	s.listed, s.innoDBQuery = true, t.QueryID
	s.waitsInStatus = kindOfState(t.State) != ""
	if t.Holds != nil {
		r.printedHolds = append(r.printedHolds, t)
	}
	s.runsInInnoDB(t.Statement, t.Cut)
	s.Trx = &model.Transaction{
		ID: t.ID, Age: model.Clocked(t.Age), Locked: &t.Locked, Changed: t.Changed, Prepared: t.Prepared, RollingBack: t.RollingBack,
	}
	if t.Wants != nil {
		s.request = &request{resource: resourceOf(t.Wants), printed: t.Wants, age: model.Clocked(t.Waited)}
	}
}

func (r *resolver) detached(trx string) *session {
	id := model.SessionOfTrx(trx)
	if r.sessions[id] == nil {
		r.add(&session{Session: model.Session{ID: id, Role: model.Detached}})
	}
	return r.sessions[id]
}

// ownerOf returns nil for a transaction that is locktop's, InnoDB's own, or over.
func (r *resolver) ownerOf(row facts.Trx) *session {
	switch s := r.connection(row.Connection); {
	case row.Connection == "0" && r.status == nil && row.Changed > 0 && (row.Age.About() >= 1 || r.Purpose == Paste):
		return r.detached(row.ID)
	case row.Connection == "0":
		return r.sessions[model.SessionOfTrx(row.ID)]
	case s == nil && row.RollingBack:
		r.add(&session{Session: model.Session{ID: row.Connection}})
	}
	return r.sessions[row.Connection]
}

// addTrxRow lets the row replace the status text's entry, which has less.
func (r *resolver) addTrxRow(row facts.Trx) {
	s := r.ownerOf(row)
	if s == nil {
		return
	}
	if r.byTrx[row.ID] = s; s.Trx != nil && s.Trx.Started != 0 {
		return
	}
	trx := &model.Transaction{
		ID: row.ID, Started: row.Started, Age: row.Age, Isolation: row.Isolation, Locked: &row.Locked, Changed: row.Changed,
		RollingBack: row.RollingBack, Prepared: r.status == nil && s.Role == model.Detached && !row.RollingBack,
	}
	if row.AmbiguousTime {
		trx.Age, row.Waited = nearestHour(row.Age, s.Time), nearestHour(row.Waited, model.Interval{})
	}
	if listed := s.Trx; listed != nil && (listed.ID == row.ID || listed.ID == "") {
		trx.Prepared = listed.Prepared
		row.Locked = max(row.Locked, listed.RowsLocked()) // the count guards data_locks, and the row may be old
		if row.AmbiguousTime {
			trx.Age = listed.Age
		}
	}
	s.uncounted = row.Uncounted
	s.runsInInnoDB(row.Statement, row.Cut)
	printed := s.request
	if s.Trx, s.request = trx, nil; row.Request == "" {
		return
	}
	s.request = r.newRequest(row.Request, row.Waited)
	s.request.doubt = row.Doubt
	if place := s.request.lock.Place; printed != nil && (place == printed.resource || place == "" && printed.printed.Page == "") {
		s.request.resource, s.request.printed, s.request.age = printed.resource, printed.printed, printed.age
	}
	if s.Idle { // it began the statement after the threads were read
		s.Idle, s.Time = false, s.request.age
	}
	if s.Statement == "" {
		s.Statement, s.Cut = model.SQL(row.Statement), row.Cut
	}
}

// runsInInnoDB takes the statement that is listed with its transaction. The
// threads were read a moment before, and a busy connection has moved on since.
func (s *session) runsInInnoDB(statement string, cut bool) {
	switch {
	case statement == "" || s.Role != model.Client:
	case sameStart(s.Statement, statement):
		s.confirmed = true
		if s.Cut && len(statement) > len(s.Statement)+mangledEnd && len(s.Statement) < facts.PollText-mangledEnd {
			s.Statement, s.Cut = model.SQL(statement), cut
		}
	case s.executes && s.Statement == "":
		s.Statement, s.Cut, s.confirmed = model.SQL(statement), cut, true
	case s.Time.About() < 1 && s.waitKind == "":
		if s.Time.Known() {
			s.Time = justBegun
		}
		s.Idle, s.State, s.StatementID = false, "", ""
		s.Statement, s.Cut, s.confirmed = model.SQL(statement), cut, true
	}
}

// mangledEnd is how many bytes before a cut may differ between two copies of a statement.
const mangledEnd = 8

// sameStart allows for either text having been cut, with or without the server's three dots.
func sameStart[A, B ~string](one A, other B) bool {
	const shortestCut = 500
	a, b := strings.TrimSpace(string(one)), strings.TrimSpace(string(other))
	n := min(len(a), len(b))
	if n < shortestCut {
		return a == b && n > 0
	}
	return a[:n-mangledEnd] == b[:n-mangledEnd]
}

// nearestHour corrects an age that the repeated hour may have put an hour out.
// It chooses the youngest that is no less than what the session has spent since.
func nearestHour(age, atLeast model.Interval) model.Interval {
	const hour = 3600
	for _, seconds := range []float64{age.About() - hour, age.About()} {
		if candidate := model.Clocked(seconds); seconds >= 0 && !atLeast.Exceeds(candidate) {
			return candidate
		}
	}
	return model.Clocked(age.About() + hour)
}

// justBegun is the age of a statement that began during the reading.
var justBegun = model.Clocked(0)

func (r *resolver) followRollbacks() {
	r.next.rollbacks = map[string]dated[int64]{}
	for _, s := range r.all {
		if !s.RollsBack() {
			continue
		}
		s.Idle = false // a killed connection shows no statement, but the server is at work for it
		start, seen := r.Memory.rollbacks[s.Trx.ID]
		if !seen {
			start = dated[int64]{s.Trx.Changed, r.snap.TakenAt}
		}
		r.next.rollbacks[s.Trx.ID] = start
		if undone := start.value - s.Trx.Changed; undone > 0 {
			s.Trx.UndoSeconds = r.snap.TakenAt.Sub(start.at).Seconds() * float64(s.Trx.Changed) / float64(undone)
		}
	}
}
