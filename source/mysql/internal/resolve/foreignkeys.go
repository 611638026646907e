package resolve

import (
	"locktop/internal/lockmode"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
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
	for _, key := range r.foreignKeys() {
		switch {
		case key.Parent != w.Lock.Object:
		case unseen:
			return key.Name + " of " + key.Child + " (inferred)"
		case st.names(key.Child):
			return key.Name + " of " + key.Child
		}
	}
	return ""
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
		var names []string
		for _, key := range r.foreignKeys() {
			onChild := key.Child == w.Lock.Object && st.names(key.Parent)
			if onChild || key.Parent == w.Lock.Object && st.names(key.Child) {
				names = append(names, key.Name)
				w.ForeignKey, w.OnChild = words.Either(names)+" of "+key.Child, onChild
			}
		}
	}
}
