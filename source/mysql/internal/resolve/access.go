package resolve

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/indexing"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// This file asks the catalog why a statement has had to scan.

// indexesLife is short, so that locktop stops advising an index once it has been made.
const indexesLife = 3 * time.Second

// findAccess looks at the session's locking statements, and then at any that its counts make suspect.
func (r *resolver) findAccess(s *session) {
	t := s.Transcript(model.Hold{})
	var steps []int
	for _, hold := range s.Holds {
		if at := s.Transcript(hold).Locking; hold.Lock.Kind == model.KindRow && at > 0 && at <= len(t.Statements) {
			steps = append(steps, at)
		}
	}
	for i, st := range t.Statements {
		if st.LockingScan() || t.Running && i == len(t.Statements)-1 && s.Trx.RowsLocked() >= indexing.ManyRows {
			steps = append(steps, i+1)
		}
	}
	for _, step := range steps {
		st := t.Statements[step-1]
		suspect := st.LockingScan() || st.Examined == 0 && s.Trx.RowsLocked() >= indexing.ManyRows
		if access := r.accessOf(statementKey{string(st.SQL), s.DB, st.Cut}, suspect); access != nil {
			s.Access, access.Step = access, step
			return
		}
	}
}

// findWaitersScans marks each wait whose own statement scans, and so meets rows that it does not want.
func (r *resolver) findWaitersScans() {
	const mostShapes = 8
	byShape := map[statementKey]*model.Access{}
	for _, s := range r.all {
		if s.wait == nil || s.wait.Lock.Kind != model.KindRow || s.wait.Lock.InsertIntention() {
			continue
		}
		st := r.running(s)
		// Below REPEATABLE READ, an UPDATE passes over a locked row that it does not want.
		if !st.names(s.wait.Lock.Object) || st.Verb == "UPDATE" && s.Trx.ReadsCommitted() {
			continue
		}
		// The holder's very statement wants the very rows that the holder has, so no index would keep it away.
		isSame := func(h model.Hold) bool { return h.Statement == s.Statement }
		if len(s.wait.Blockers) > 0 && slices.ContainsFunc(r.sessions[s.wait.Blockers[0]].Holds, isSame) {
			continue
		}
		shape := statementKey{sql: st.Shape, schema: s.DB}
		if _, known := byShape[shape]; !known && len(byShape) < mostShapes {
			// A lookup by key locks the record alone, and a scan its gap too.
			walks := s.wait.Lock.IsClustered() && s.wait.Lock.NextKey() && indexing.IsScan(s.Trx.RowsLocked(), s.Trx.RowsChanged())
			byShape[shape] = r.accessOf(s.statementKey(), walks)
		}
		s.wait.Scan = byShape[shape]
	}
}

// accessOf is nil for a statement that an index may well serve, unless it is suspect.
func (r *resolver) accessOf(key statementKey, suspect bool) *model.Access {
	st := r.parse(key)
	if !indexing.CanExplain(st.Statement) {
		return nil
	}
	v := indexing.Explain(st.Statement, r.tableOf(st.tables[0], catalogLife))
	if v.Mend != "" && (v.Certain || suspect) {
		v = indexing.Explain(st.Statement, r.tableOf(st.tables[0], indexesLife))
	}
	if v.Obstacle == "" || !v.Certain && !suspect {
		return nil
	}
	return model.AccessOf(st.tables[0], v)
}

func (r *resolver) tableOf(qualified string, life time.Duration) indexing.Table {
	schema, name, _ := strings.Cut(qualified, ".")
	t := indexing.Table{Name: qualified, Types: map[string]string{}, Descends: r.server.DataLocks}
	enable := "VISIBLE"
	if r.isMariaDB() {
		enable = "NOT IGNORED"
	}
	for _, c := range askCatalogEvery(r, life, &r.next.columns, r.Facts.Columns, facts.TableKey(schema, name)) {
		at := slices.IndexFunc(t.Indexes, func(index indexing.Index) bool { return index.Name == c.Index })
		switch {
		case c.Index == "":
			t.Types[strings.ToLower(c.Name)] = c.Type
		case c.Special:
		case at >= 0:
			t.Indexes[at].Columns = append(t.Indexes[at].Columns, c.Name)
		case c.Disabled:
			t.Indexes = append(t.Indexes, indexing.Index{Name: c.Index, Columns: []string{c.Name}, Unique: c.Unique, Enable: enable})
		default:
			t.Indexes = append(t.Indexes, indexing.Index{Name: c.Index, Columns: []string{c.Name}, Unique: c.Unique})
		}
	}
	// A view has columns, and no index of its own.
	if len(t.Indexes) == 0 && len(t.Types) > 0 && len(r.onServer().WithBaseTables([]string{qualified})) > 1 {
		t.Types = nil
	}
	return t
}

// findDeadlockAccess looks at each party's waiting statement, and at those that took its locks.
func (r *resolver) findDeadlockAccess(d *model.Deadlock) {
	for i := range d.Parties {
		p := &d.Parties[i]
		if p.Wants == nil {
			continue
		}
		schema, _, _ := strings.Cut(p.Wants.Object, ".")
		p.Access = r.accessOf(statementKey{sql: string(p.Statement), schema: schema}, true)
		for _, step := range d.Steps {
			if step.Connection != p.Name() || step.Took == nil || p.Access != nil && p.Access.Certain {
				continue
			}
			if took := r.accessOf(statementKey{string(step.Statement), schema, step.Cut}, false); took != nil {
				p.Access = took
			}
		}
	}
}
