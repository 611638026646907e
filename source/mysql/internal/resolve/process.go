package resolve

import (
	"cmp"
	"slices"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// This file finds what leads from a holder to its process: its port, the tables that it has written, and how far it is.

// standing are the blockers that somebody has waited a second for, or that have been at one thing for so long.
func (r *resolver) standing(blockers []*session) []*session {
	waitedFor := map[string]bool{}
	for _, s := range r.all {
		if s.wait != nil && s.wait.Age.About() >= 1 {
			for _, id := range s.wait.Blockers {
				waitedFor[id] = true
			}
		}
	}
	return first(slices.DeleteFunc(slices.Clone(blockers), func(s *session) bool {
		return r.Purpose != Poll || s.Role != model.Client || s.wait != nil || !waitedFor[s.ID] && s.Time.About() < 1
	}), mostPrograms)
}

// readPorts asks once for each connection. Only the processlist has the port.
func (r *resolver) readPorts(holders []*session) {
	if !r.threadsRead || len(holders) == 0 {
		return
	}
	r.next.ports = map[string]int{}
	for _, s := range holders {
		port, known := r.Memory.ports[s.ID]
		if !known {
			for _, t := range ask(r, r.Facts.Processlist, s.ID).Rows { // a failure leaves it out
				port = t.Port
			}
		}
		s.Port, r.next.ports[s.ID] = port, port
	}
}

// readProgress leaves out a DDL that has passed the server's estimate of its rows.
func (r *resolver) readProgress(holders []*session) {
	for _, s := range holders {
		if !s.isRunning() || !r.running(s).AltersTable() || !r.isMariaDB() && !r.threadsRead {
			continue
		}
		// The server counts only the first part of the work on such an index.
		if slices.ContainsFunc(r.running(s).Definition().Changes, func(c sqltext.Change) bool { return c.Index.Special != "" }) {
			continue
		}
		for _, stage := range ask(r, r.Facts.Stages, s.ID).Rows { // a failure leaves it out
			if seconds := cmp.Or(stage.Seconds, s.Time.About()); stage.Done > 0 && stage.Done < 1 {
				s.Progress = &model.Progress{Done: stage.Done, Left: seconds * (1 - stage.Done) / stage.Done}
			}
		}
	}
}

// findWritten goes by the holder's statements. Where some are lost, its metadata locks still show the tables that it opened to write.
func (r *resolver) findWritten(s *session) {
	if s.Trx.RowsChanged() == 0 {
		return
	}
	var tables []string
	whole, exact := !s.Unseen, true
	for _, st := range s.Transcript(model.Hold{}).Statements {
		parsed := r.parse(statementKey{string(st.SQL), s.DB, st.Cut})
		whole = whole && !st.AfterGap && (parsed.Understood || parsed.Tables != nil || parsed.Verb == "SELECT")
		exact = exact && (parsed.Verb != "ROLLBACK" || parsed.Savepoint == "")
		if st.Error == 0 && parsed.Kind == sqltext.Write {
			own := r.tablesOf(parsed, sqltext.Writes)
			tables, exact = append(tables, own...), exact && len(own) == 1 && st.Rows > 0
		}
	}
	certainty := model.Sure
	if !exact && len(slices.Compact(slices.Sorted(slices.Values(tables)))) > 1 {
		certainty = model.Guess(reason.OpenedToWrite)
	}
	if !whole || tables == nil {
		certainty = model.Guess(reason.OnlyWritesSeen)
		if opened := r.openedToWrite(s); opened != nil {
			tables, certainty = append(tables, opened...), model.Guess(reason.OpenedToWrite)
		}
	}
	if slices.Sort(tables); tables != nil {
		s.Written = &model.Written{Tables: slices.Compact(tables), Certainty: certainty}
	}
}

func (r *resolver) openedToWrite(s *session) (tables []string) {
	if on := r.readInstruments(false); !on.Metadata && !on.Plugin || r.Purpose != Poll {
		return nil
	}
	for _, locks := range r.listMetadataLocks().locks {
		for _, l := range locks {
			if l.owner == s && l.granted && l.namespace == lockmode.TableSpace && l.mode == lockmode.SharedWrite {
				tables = append(tables, l.name)
			}
		}
	}
	return tables
}
