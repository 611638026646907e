package resolve

import (
	"slices"

	"locktop/internal/footprint"
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// foreignKeyBehind names the constraint whose check has locked a parent row, or returns "".
func (r *resolver) foreignKeyBehind(s *session, hold model.Hold, w *model.Wait) string {
	st := r.parse(statementKey{string(hold.Statement), s.DB, hold.Cut})
	if hold.Via != nil && hold.Via.Statement != "" {
		st = r.parse(statementKey{sql: string(hold.Via.Statement), schema: s.DB})
	}
	// With no statement to go by, a shared lock in a transaction that has written may be one.
	unseen := st.Text == "" && lockmode.InnoDB(w.Held).Shared() && s.Trx.RowsChanged() > 0
	if w.Lock.Kind != model.KindRow || !unseen && (st.Kind != sqltext.Write || st.names(w.Lock.Object)) {
		return ""
	}
	if !unseen {
		return r.nameChecks(st, w.Lock.Object, footprint.Parent)
	}
	if names := r.nameForeignKeys(func(key facts.ForeignKey) bool { return key.Parent == w.Lock.Object }); names != "" {
		return names + " (inferred)"
	}
	return ""
}

// nameChecks names the foreign keys by which a statement comes to a table in one of some ways.
func (r *resolver) nameChecks(st *statement, table string, ways ...footprint.Way) string {
	visits := r.reaches(st, table, ways...)
	return r.nameForeignKeys(func(key facts.ForeignKey) bool {
		leadsThere := func(v footprint.Visit) bool { return v.Via[len(v.Via)-1].Name == key.Name }
		return (key.Parent == table || key.Child == table) && slices.ContainsFunc(visits, leadsThere)
	})
}

// nameForeignKeys lists the first few that fit, since nothing shows which of them it was.
func (r *resolver) nameForeignKeys(fits func(facts.ForeignKey) bool) string {
	const most = 3
	var names []string
	for _, key := range r.foreignKeys() {
		if fits(key) {
			names = append(names, key.Name+" of "+key.Child)
		}
	}
	if len(names) > most {
		names = append(names[:most], "another")
	}
	return words.Either(names)
}

// findForeignKeyChecks marks each write that waits for a shared lock at the other end of a foreign key.
func (r *resolver) findForeignKeyChecks() {
	for _, s := range r.all {
		w := s.wait
		if w == nil || w.Lock.Kind != model.KindRow || w.Lock.Object == "" || lockmode.InnoDB(w.Lock.Mode).Exclusive() {
			continue
		}
		st := r.running(s)
		if st.Kind != sqltext.Write || st.names(w.Lock.Object) {
			continue
		}
		if w.ForeignKey = r.nameChecks(st, w.Lock.Object, footprint.Parent); w.ForeignKey == "" {
			w.ForeignKey = r.nameChecks(st, w.Lock.Object, footprint.Children, footprint.Cascaded)
			w.OnChild = w.ForeignKey != ""
		}
	}
}
