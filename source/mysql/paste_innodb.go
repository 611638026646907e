package mysql

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/internal/paste"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// pastedTrx is a transaction whose times are still the server's own.
type pastedTrx struct {
	facts.Trx
	started, waiting time.Time
	// thread is performance_schema's, where data_locks has it.
	thread string
	// counted is set where its rows are.
	counted bool
}

func serverTime(text string) time.Time {
	t, _ := time.Parse(time.DateTime, text) // zero for none
	return t
}

// trx is by id. All of MariaDB's readers have the id 0, and are known by their connections.
func (p *pasted) trx(id, connection string) *pastedTrx {
	key := id
	if id == facts.ReaderID {
		key = "of " + connection
	}
	if p.transactions[key] == nil {
		p.transactions[key] = &pastedTrx{Trx: facts.Trx{ID: id}}
	}
	t := p.transactions[key]
	t.Connection = cmp.Or(t.Connection, connection)
	return t
}

func (p *pasted) readTransactions() {
	if p.Status != nil {
		p.clock = serverTime(p.Status.Stamp)
		for _, listed := range p.Status.Transactions {
			p.addListed(listed)
		}
	}
	p.Each(paste.InnoDBTrx, func(row link.Row) {
		t := p.trx(row.Text("trx_id"), row.Text("trx_mysql_thread_id"))
		t.Statement, t.Isolation, t.Request = row.Text("trx_query"), row.Text("trx_isolation_level"), row.Text("trx_requested_lock_id")
		t.Locked, t.Changed, t.counted = row.Int("trx_rows_locked"), row.Int("trx_rows_modified"), row.Text("trx_rows_locked") != ""
		t.Cut, t.RollingBack = fills(t.Statement, facts.PollText), row.Text("trx_state") == "ROLLING BACK"
		t.started, t.waiting = serverTime(row.Text("trx_started")), serverTime(row.Text("trx_wait_started"))
		if row.Text("trx_state") == "LOCK WAIT" && t.Request == "" { // the column was not selected
			t.Request = p.madeUpID(t.ID, t.Statement)
		}
		if t.Connection != "0" && p.hasColumn(paste.InnoDBTrx, "trx_query") {
			p.thread(t.Connection).runs(t.Statement, t.Cut)
		}
		if t.Connection != "0" && row.Text("trx_state") != "" && t.Request == "" {
			p.thread(t.Connection).waitsForNoRow = true
		}
	})
}

func (p *pasted) addListed(listed innodb.Transaction) {
	if listed.Connection == "" {
		return
	}
	t := p.thread(listed.Connection)
	t.waitsForNoRow = listed.Wants == nil
	if t.runs(listed.Statement, listed.Cut); !t.listed {
		t.User, t.Host, t.State, t.Time = listed.User, listed.Host, listed.State, model.AtLeast(listed.Waited)
	}
}

// madeUpID has the form of the server's ids, and is on the same record as any other that is made for the same place.
func (p *pasted) madeUpID(trx, place string) string {
	if p.places[place] == 0 {
		p.places[place] = len(p.places) + 1
	}
	if p.hasTablesOfMySQL8() {
		return fmt.Sprintf("%s:0:0:%d:0", trx, p.places[place])
	}
	return fmt.Sprintf("%s:0:0:%d", trx, p.places[place])
}

func (p *pasted) readRowLocks() {
	p.Each(paste.InnoDBLocks, func(row link.Row) { p.locks[row.Text("lock_id")] = scanInnoDBLock(row) })
	// These edges need innodb_trx to name their connections, and a join has done that already.
	if p.has(paste.InnoDBTrx) || !p.has(paste.SysLockWaits) {
		p.Each(paste.InnoDBLockWaits, func(row link.Row) {
			p.addEdge(facts.Edge{Request: row.Text("requested_lock_id"), RequestTrx: row.Text("requesting_trx_id"), Lock: row.Text("blocking_lock_id"), Trx: row.Text("blocking_trx_id")})
		})
	}
	p.Each(paste.DataLockWaits, func(row link.Row) {
		e := facts.Edge{RequestTrx: row.Text("requesting_engine_transaction_id"), Trx: row.Text("blocking_engine_transaction_id"), Lock: row.Text("blocking_engine_lock_id")}
		e.Request = cmp.Or(row.Text("requesting_engine_lock_id"), p.trx(e.RequestTrx, "").Request, p.madeUpID(e.RequestTrx, e.RequestTrx))
		p.addEdge(e)
	})
	p.readJoinedWaits()
	p.readDataLocks()
}

func (p *pasted) addEdge(e facts.Edge) {
	p.edges, p.edgesKnown = append(p.edges, e), true
	if e.RequestTrx != facts.ReaderID {
		p.trx(e.RequestTrx, "").Request = e.Request
	}
	if e.Trx != facts.ReaderID {
		p.trx(e.Trx, "")
	}
}

// readDataLocks also works out the edges, where their table is missing: each request waits for the granted locks on its record that conflict with it.
func (p *pasted) readDataLocks() {
	type owned struct {
		facts.Lock
		trx string
	}
	granted := map[string][]owned{}
	var waiting []owned
	recordOf := func(l facts.Lock) string { return fmt.Sprint(l.Index, l.Partition, l.Data) }
	p.Each(paste.DataLocks, func(row link.Row) {
		l := owned{scanDataLock(row), row.Text("engine_transaction_id")}
		waits, t := row.Text("lock_status") == "WAITING", p.trx(l.trx, "")
		if l.ID == "" && waits {
			l.ID = cmp.Or(t.Request, p.madeUpID(l.trx, recordOf(l.Lock)))
		}
		if p.locks[l.ID] = l.Lock; waits {
			waiting, t.Request = append(waiting, l), l.ID
		} else {
			granted[recordOf(l.Lock)] = append(granted[recordOf(l.Lock)], l)
		}
		// A record's lock can be listed under a waiter's thread, but a table's cannot.
		if l.Data == "" && l.Index.Name == "" {
			t.thread = row.Text("thread_id")
		}
	})
	if p.edgesKnown || waiting == nil {
		return
	}
	p.requireColumns(model.KindRow, paste.DataLocks, "object_schema", "object_name", "index_name", "lock_data")
	for _, request := range waiting {
		for _, held := range granted[recordOf(request.Lock)] {
			// A record whose page is not in memory has no data to match.
			if held.trx != request.trx && request.Data != "" && held.Mode.Blocks(request.Mode) {
				p.addEdge(facts.Edge{Request: request.ID, RequestTrx: request.trx, Lock: held.ID, Trx: held.trx})
			}
		}
	}
}

// trxRows ages each transaction by the server's clock. Without one, the latest time that any row shows stands in for it.
func (p *pasted) trxRows() (rows []facts.Trx) {
	p.findConnections()
	var latest time.Time
	for _, t := range p.transactions {
		latest = slices.MaxFunc([]time.Time{latest, t.started, t.waiting}, time.Time.Compare)
	}
	p.clock = cmp.Or(p.clock, p.clockOfAWaiter())
	now := slices.MaxFunc([]time.Time{p.clock, latest}, time.Time.Compare)
	since := func(start time.Time) model.Interval {
		if p.clock.IsZero() {
			return model.AtLeast(now.Sub(start).Seconds())
		}
		return model.Clocked(now.Sub(start).Seconds())
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.transactions), model.CompareIDs) {
		t := p.transactions[key]
		if t.Started = 1; !t.started.IsZero() {
			t.Started, t.Age = t.started.Unix(), since(t.started)
		}
		thread := cmp.Or(p.threads[t.Connection], &pastedThread{})
		switch listed := p.listed[t.ID]; {
		case listed != nil && t.started.IsZero():
			t.Age, t.Waited = model.Clocked(listed.Age), model.Clocked(listed.Waited)
			t.Locked, t.Changed, t.counted = listed.Locked, listed.Changed, true
		case !t.waiting.IsZero():
			t.Waited = since(t.waiting)
		case t.Request != "":
			t.Waited = thread.Time
		}
		if thread.listed && thread.Command == "Sleep" { // whichever clock there was, it began before that
			t.Age = model.Longer(t.Age, model.AtLeast(thread.Time.About()))
		}
		if !thread.listed && t.Request != "" {
			thread.Time = model.AtLeast(t.Waited.About())
		}
		t.Uncounted, t.Doubt = !t.counted, cmp.Or(p.mixedUp[t.Connection], p.lacking[model.KindRow])
		rows = append(rows, t.Trx)
	}
	return rows
}

// findConnections names the transactions that no table has joined to one.
func (p *pasted) findConnections() {
	p.listed = map[string]*innodb.Transaction{}
	if p.Status != nil {
		for i, t := range p.Status.Transactions {
			p.listed[t.ID] = &p.Status.Transactions[i]
		}
	}
	byThread := map[string]string{}
	for connection, t := range p.threads {
		byThread[t.Thread.Thread] = connection
	}
	delete(byThread, "")
	for _, t := range p.transactions {
		if listed := p.listed[t.ID]; listed != nil {
			t.Connection = cmp.Or(t.Connection, listed.Connection, "0")
		}
		if t.Connection = cmp.Or(t.Connection, byThread[t.thread], model.SessionOfTrx(t.ID)); t.Connection != "0" {
			p.thread(t.Connection)
		}
	}
}

// clockOfAWaiter takes the wait that began soonest after its statement did to have begun with it.
func (p *pasted) clockOfAWaiter() (clock time.Time) {
	for _, t := range p.transactions {
		thread := p.threads[t.Connection]
		isTimed := thread != nil && thread.listed && thread.Time.Known() && !strings.EqualFold(thread.Command, "Sleep")
		if isTimed && !t.waiting.IsZero() {
			if by := t.waiting.Add(time.Duration(thread.Time.About()) * time.Second); clock.IsZero() || by.Before(clock) {
				clock = by
			}
		}
	}
	return clock
}
