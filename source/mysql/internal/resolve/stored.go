package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/internal/sqltext"
	"locktop/model"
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
	visits := r.reaches(st, table, footprint.Cascaded)
	if len(visits) == 0 {
		return nil
	}
	var path []model.Routine
	for _, step := range slices.MinFunc(visits, func(a, b footprint.Visit) int { return cmp.Compare(len(a.Via), len(b.Via)) }).Via {
		otherKey := func(v footprint.Visit) bool { return v.Via[len(v.Via)-1] != step }
		if schema, _, _ := strings.Cut(step.To, "."); step.Way == footprint.Cascaded {
			inferred := slices.ContainsFunc(r.reaches(st, step.To, footprint.Cascaded), otherKey)
			path = append(path, model.Routine{Kind: string(step.Way), Name: schema + "." + step.Name, Inferred: inferred})
		}
	}
	return path
}
