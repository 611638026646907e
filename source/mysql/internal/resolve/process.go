package resolve

import (
	"slices"

	"locktop/internal/lockmode"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// This file finds what leads from a holder to its process: its port, and the tables that it has written.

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

// findWritten goes by the holder's statements. Where some are lost, its metadata locks still show the tables that it opened to write.
func (r *resolver) findWritten(s *session) {
	if s.Trx.RowsChanged() == 0 {
		return
	}
	var tables []string
	whole := !s.Unseen
	for _, st := range s.Transcript(model.Hold{}).Statements {
		parsed := r.parse(statementKey{string(st.SQL), s.DB, st.Cut})
		if whole = whole && !st.AfterGap && (parsed.Understood || parsed.Tables != nil || parsed.Verb == "SELECT"); st.Error == 0 && parsed.Kind == sqltext.Write {
			tables = append(tables, first(r.tablesOf(parsed, sqltext.Writes), 1)...)
		}
	}
	certainty := model.Sure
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
