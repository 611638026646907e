package resolve

import (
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
	names := r.nameForeignKeys(func(key facts.ForeignKey) bool { return key.Parent == w.Lock.Object && (unseen || st.names(key.Child)) })
	if unseen && names != "" {
		return names + " (inferred)"
	}
	return names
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
		w.ForeignKey = r.nameForeignKeys(func(key facts.ForeignKey) bool { return key.Parent == w.Lock.Object && st.names(key.Child) })
		if w.ForeignKey == "" {
			w.ForeignKey = r.nameForeignKeys(func(key facts.ForeignKey) bool { return key.Child == w.Lock.Object && st.names(key.Parent) })
			w.OnChild = w.ForeignKey != ""
		}
	}
}
