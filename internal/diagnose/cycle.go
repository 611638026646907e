package diagnose

import (
	"slices"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// This file reads the evidence of a deadlock, for its patterns.

// cycle is a deadlock with what its parties waited for.
type cycle struct {
	*model.Deadlock
	// waiting are the parties whose wait the report shows.
	waiting                 []model.Party
	tables, indexes, places []string
}

func cycleOf(d *model.Deadlock) cycle {
	c := cycle{Deadlock: d}
	for _, p := range d.Parties {
		if w := p.Wants; w != nil {
			c.waiting = append(c.waiting, p)
			c.tables, c.indexes, c.places = addNew(c.tables, w.Object), addNew(c.indexes, w.Index), addNew(c.places, w.Place)
		}
	}
	return c
}

func (c cycle) on() model.Reason { return reason.Tables.With(model.Args{List: c.tables}) }

// isUnplaced is true where a paste leaves out both the tables and the records.
func (c cycle) isUnplaced() bool {
	return slices.Contains(c.tables, "") && len(c.places) == 1 && len(c.waiting) > 1
}

func (c cycle) find(match func(model.Party) bool) *model.Party {
	if at := slices.IndexFunc(c.waiting, match); at >= 0 {
		return &c.waiting[at]
	}
	return nil
}

func (c cycle) every(match func(model.Party) bool) bool {
	return c.find(func(p model.Party) bool { return !match(p) }) == nil
}

// ran reports whether a party is known to have run such a statement on a table, before the one that waited.
func (c cycle) ran(table string, match func(*sqltext.Statement) bool) bool {
	return slices.ContainsFunc(c.Parties, func(p model.Party) bool {
		return slices.ContainsFunc(p.Earlier, func(sql model.SQL) bool {
			st := sqltext.Parse(sql, false)
			return st.Names("", table) && match(st)
		})
	})
}

// readsPlainly reports whether a plain SELECT is all that can have locked a table's rows, in steps that are whole.
func (c cycle) readsPlainly(table string) bool {
	writes := func(step model.Step) bool {
		return !step.Waits && step.Parsed().Kind.LocksRows() && step.Parsed().Names("", table)
	}
	return c.ran(table, isPlainRead) && !slices.ContainsFunc(c.Steps, writes) && c.NoSteps.IsZero()
}

// commonOrder is that in which every party first came to two tables, or nil if they differed.
func (c cycle) commonOrder() (common []string) {
	if len(c.tables) != 2 {
		return nil
	}
	for _, p := range c.waiting {
		var order []string
		for _, sql := range append(slices.Clip(p.Earlier), p.Statement) {
			st := sqltext.Parse(sql, false)
			if at := slices.IndexFunc(c.tables, func(table string) bool { return st.Targets("", table) }); at >= 0 && st.Kind.LocksRows() {
				order = addNew(order, c.tables[at])
			}
		}
		if len(order) < 2 || common != nil && !slices.Equal(order, common) {
			return nil
		}
		common = order
	}
	return common
}

func (c cycle) holdsShared() bool {
	return c.find(func(p model.Party) bool {
		return slices.ContainsFunc(p.Holds, func(h model.Held) bool { return h.Shared() })
	}) != nil
}

// insertOneKey reports whether the waiting statements all insert the same key. Where
// the index's columns are not known, it goes by their having most of their values in common.
func (c cycle) insertOneKey() bool {
	if !c.every(func(p model.Party) bool { return p.Running().Inserts() && len(p.Running().Tables) == 1 }) {
		return false
	}
	first, last := c.waiting[0], c.waiting[len(c.waiting)-1]
	a, b := first.Running().Tables[0].Fixed, last.Running().Tables[0].Fixed
	if len(c.Steps) > 0 && c.NoSteps.IsZero() && !c.ran(first.Wants.Object, func(*sqltext.Statement) bool { return true }) {
		return true // nothing else can have locked the gap
	}
	key := sqltext.ParseKey(first.Wants.Key)
	var same, compared int
	for i, column := range a[:min(len(a), len(b))] {
		inKey := len(key) == 0 || key[0].Name == "" || column.Name == "" || strings.EqualFold(key[0].Name, column.Name)
		for n, value := range column.Values[:min(len(column.Values), len(b[i].Values))] {
			if !inKey || value.Type == sqltext.Null {
				continue
			}
			if compared++; value == b[i].Values[n] {
				same++
			}
		}
	}
	return 2*same > compared
}

const errDuplicate = 1062

func upgrades(p model.Party) bool {
	return !p.Wants.Shared() && !p.Wants.InsertIntention() && slices.ContainsFunc(p.Holds, func(h model.Held) bool {
		return h.Shared() && !h.Queued && !h.InnoDB().GapOnly() && h.Object == p.Wants.Object && h.Place == p.Wants.Place
	})
}

// insertsIfAbsent is true of an INSERT ... SELECT that reads its own table.
func insertsIfAbsent(p model.Party) bool {
	st := p.Running()
	isTarget := func(table sqltext.Table) bool { return table.Name.Name == st.Tables[0].Name.Name }
	return st.Copies && len(st.Tables) > 1 && slices.ContainsFunc(st.Tables[1:], isTarget)
}

// holdsAnotherRow proves two different rows where a report names only the page: nobody waits for a lock that it has.
func holdsAnotherRow(p model.Party) bool {
	return slices.ContainsFunc(p.Holds, func(h model.Held) bool {
		return h.Place == p.Wants.Place && !h.Queued && h.InnoDB().Exclusive() && h.InnoDB().RecordOnly() == p.Wants.InnoDB().RecordOnly()
	})
}

// widensOwnLock reports whether it already has the record that it waits for to itself, and now wants its gap too.
func widensOwnLock(p model.Party) bool {
	return p.Wants.NextKey() && slices.ContainsFunc(p.Holds, func(h model.Held) bool {
		sameRecord := h.Object == p.Wants.Object && h.Place == p.Wants.Place && h.Key == p.Wants.Key
		return sameRecord && !h.Queued && h.InnoDB().Exclusive() && h.InnoDB().RecordOnly()
	})
}

// checksForeignKey looks for a shared lock that no statement asked for, on a table that a write does not name.
func checksForeignKey(p model.Party) bool {
	names := func(sql model.SQL) bool { return sqltext.Parse(sql, false).Names("", p.Wants.Object) }
	elsewhere := func(sql model.SQL) bool {
		st := sqltext.Parse(sql, false)
		return st.Kind == sqltext.Write && len(st.Tables) == 1 && !names(sql)
	}
	locksIt := func(sql model.SQL) bool { return names(sql) && sqltext.Parse(sql, false).Kind.LocksRows() }
	if p.Wants.Shared() {
		return elsewhere(p.Statement)
	}
	return upgrades(p) && slices.ContainsFunc(p.Earlier, elsewhere) && !slices.ContainsFunc(p.Earlier, locksIt)
}

func scans(p model.Party) bool {
	walks := func(l model.Lock) bool { return l.NextKey() && l.IsClustered() }
	if p.Access != nil && p.Access.Certain {
		return walks(*p.Wants) || slices.ContainsFunc(p.Holds, func(h model.Held) bool { return walks(h.Lock) })
	}
	st := p.Running()
	// A lookup of a whole primary key locks the record alone, and so does one through another index.
	looksUp := len(st.Tables) == 1 && len(st.Tests) > 0 && len(st.Tested(sqltext.Equality)) == len(st.Tests) && !st.Inserts()
	strayed := looksUp && walks(*p.Wants) && len(sqltext.ParseKey(p.Wants.Key)) == 1 && p.WantsLive
	many := indexing.IsScan(p.RowLocks, p.Changed)
	return strayed || many && p.Wants.NextKey() && changesByWhere(st)
}

// namesPrimaryKey reports whether a scan's statement seems to pick its rows by that key, so that no index is missing.
func namesPrimaryKey(p model.Party) bool {
	return slices.ContainsFunc(p.Running().Tested(sqltext.Equality), keyName.MatchString)
}
