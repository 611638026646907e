package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/mysql/internal/facts"
)

// This file follows a client's statement through stored code to its lock.

// around lists the statements in which a step of a stored program ran, from the outside in.
func (h history) around(step event) (outer history) {
	if !step.Nested {
		return nil
	}
	for _, e := range h {
		encloses := e.ID < step.ID && (e.EndID == 0 || step.EndID > 0 && step.EndID <= e.EndID)
		if encloses && runsSQL(e) {
			outer = append(outer, e)
		}
	}
	slices.SortFunc(outer, func(a, b event) int { return cmp.Compare(a.ID, b.ID) })
	return outer
}

// withoutSeenCalls leaves out each CALL whose own steps are there. Those say what it locks.
func (h history) withoutSeenCalls() history {
	return slices.DeleteFunc(slices.Clone(h), func(call event) bool {
		isStep := func(e event) bool { return e.Nested && e.ID > call.ID && (call.EndID == 0 || e.ID <= call.EndID) }
		return !call.ranProgram && slices.ContainsFunc(h, isStep) && sqltext.Parse(call.SQL, call.Cut).Verb == "CALL"
	})
}

// via is the client's own statement for the one that took a lock, and the stored code between them, if any.
// An event has no client, so its own statement stands in.
func (r *resolver) via(events history, locker event, lock model.Lock) (client event, via *model.Via) {
	chain := append(events.around(locker), locker)
	var routines []model.Routine
	for _, e := range chain {
		if e.Nested && e.RoutineType != "" {
			routines = append(routines, model.Routine{Kind: strings.ToLower(e.RoutineType), Name: e.Routine})
		}
	}
	st := r.ran(locker)
	if st.Verb == "CALL" && len(st.Routines) > 0 {
		routines = append(routines, model.Routine{Kind: "procedure", Name: st.Routines[0].In(st.schema)})
	}
	if lock.Kind == model.KindRow && st.Kind == sqltext.Write && !st.names(lock.Object) {
		routines = append(routines, r.cascadeTo(st, lock.Object)...)
	}
	if len(routines) == 0 {
		return locker, nil
	}
	via = &model.Via{Routines: routines}
	if chain[0].SQL == "" || len(chain) == 1 {
		return locker, via
	}
	via.Statement = model.SQL(locker.SQL)
	return chain[0], via
}

// cascadeTo is the shortest run of foreign keys by which a write changes a table that it does not name.
func (r *resolver) cascadeTo(st *statement, table string) []model.Routine {
	deletes := st.Verb == "DELETE" || st.Verb == "REPLACE"
	if !deletes && len(st.Assigned) == 0 {
		return nil
	}
	reached := r.tablesOf(st, sqltext.Writes)
	// ways has the keys by which the change can come to each table.
	ways := map[string][]facts.ForeignKey{}
	for i := 0; i < len(reached); i++ {
		for _, key := range r.foreignKeys() {
			cascades := deletes && key.OnDelete || !deletes && key.OnUpdate
			if !cascades || key.Parent != reached[i] {
				continue
			}
			ways[key.Child] = append(ways[key.Child], key)
			if !slices.Contains(reached, key.Child) {
				reached = append(reached, key.Child)
			}
		}
	}
	var path []model.Routine
	for at := table; len(ways[at]) > 0 && !st.names(at); at = ways[at][0].Parent {
		schema, _, _ := strings.Cut(at, ".")
		path = slices.Insert(path, 0, model.Routine{Kind: "cascade", Name: schema + "." + ways[at][0].Name, Inferred: len(ways[at]) > 1})
	}
	return path
}
