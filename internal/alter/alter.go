// Package alter foresees how a server will carry out a migration's statements, and whether each will block writes.
// The rules are judged by real servers, in "lab alters".
package alter

import (
	"cmp"
	"slices"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Server is all that decides, beside the table and the statement.
type Server struct {
	footprint.Dialect
	// AtLeast compares its version with a release.
	AtLeast func(release ...int) bool
	// Charsets are by name, with utf8mb3 for utf8.
	Charsets map[string]Charset
	// Charset and Collation are those of a new table that names none.
	Charset, Collation string
	// AlwaysCopies is set by old_alter_table, or by MariaDB's alter_algorithm.
	Strict, ChecksKeys, AlwaysCopies bool
	Isolation                        string
}

// Charset is a character set.
type Charset struct {
	Collation string
	MostBytes int
}

// Migration follows a file's statements, so that each is judged on the tables as the earlier ones leave them.
type Migration struct {
	Server
	Catalog *catalog.Catalog
	// SizeOf is nil where that is not known, and WhyHidden says why the catalog lacks a table.
	SizeOf    func(table string) *model.TableSize
	WhyHidden func(table string) model.Reason

	// sizes has each table that was asked about, as the file has left it so far.
	sizes map[string]*model.TableSize
	// locksTables is set between a LOCK TABLES and its UNLOCK.
	locksTables bool
}

// Next is nil for a statement that does no long work on a table.
func (m *Migration) Next(st *sqltext.Statement, schema string) (effect *model.Effect) {
	if m.sizes == nil {
		m.sizes = map[string]*model.TableSize{}
	}
	m.ChecksKeys, m.Strict, m.AlwaysCopies = st.ChecksKeys.Or(m.ChecksKeys), st.Strict.Or(m.Strict), st.CopiesTables.Or(m.AlwaysCopies)
	m.Isolation = cmp.Or(st.SetsIsolation, m.Isolation)
	m.locksTables = st.Kind == sqltext.LockTables || m.locksTables && st.Verb != "UNLOCK" && st.Kind != sqltext.Begin
	switch isTemporary := st.Kind == sqltext.DDL && !st.Commits; {
	case isTemporary && !st.Copies:
		return nil
	case isTemporary:
		return m.scan(st, schema)
	case len(st.Tables) == 0, st.Kind == sqltext.LockTables:
	case st.AltersTable():
		effect = m.alterEach(st, schema)
	case st.Kind.LocksRows() || st.Copies:
		effect = m.scan(st, schema)
	}
	m.followSizes(st, schema)
	m.Catalog.Apply(st, schema)
	return effect
}

// alterEach has the worst of the tables that an OPTIMIZE lists.
func (m *Migration) alterEach(st *sqltext.Statement, schema string) *model.Effect {
	worst := m.alter(st.Tables[0].In(schema), st.Definition())
	for _, table := range st.Tables[1:] {
		if st.Verb != "OPTIMIZE" || worst.Stops() {
			break
		}
		if next := m.alter(table.In(schema), st.Definition()); next.Stops() || next.MayStop() {
			worst = next
		}
	}
	return worst
}

func (m *Migration) alter(name string, d sqltext.Definition) *model.Effect {
	table := m.Catalog.Find(name)
	var work cost
	if table == nil {
		work = m.costOnAnyTable(d.Changes, m.WhyHidden(name))
	} else {
		work = m.costOf(table, d)
	}
	e := m.effectOf(work, d)
	e.Table, e.Size = name, m.size(name)
	switch {
	case e.BlocksWrites != nil && !*e.BlocksWrites:
	case e.BlocksWrites == nil, table == nil:
		e.Safer = model.LockNone
	case !work.blocks():
		e.Safer = model.AskLess
	case m.splitsUp(table, d):
		e.Safer = model.SplitUp
	case m.toolCanDo(table, d):
		e.Safer, e.ToolOptions = model.WithTool, m.toolOptions(table)
	default:
		e.Safer = model.LockNone
	}
	return e
}

// effectOf adds what the statement itself asks for.
func (m *Migration) effectOf(work cost, d sqltext.Definition) *model.Effect {

	takesLock := d.Lock == "SHARED" || d.Lock == "EXCLUSIVE"
	asksForCopy := d.Algorithm == "COPY" || m.AlwaysCopies && d.Algorithm == ""
	if asksForCopy && !work.renamesOnly {
		work = copies(reason.AsksForCopy)
	}
	known := work.unknown.IsZero() || work.copy
	e := &model.Effect{Why: work.unknown}
	if known {
		e = &model.Effect{Why: work.why, Algorithm: work.algorithm(), Rebuilds: new(work.rebuilds()), BlocksWrites: new(work.blocks())}
	}
	switch {
	case m.locksTables && !work.instant && !work.blocks():
		e.BlocksWrites, e.Why = new(true), reason.UnderLockTables
	case d.Lock == "NONE", d.Algorithm == "INSTANT":
		e.Refused = known && (work.blocks() || d.Algorithm == "INSTANT" && !work.instant)
		e.BlocksWrites = new(false)
	case work.copy && (d.Algorithm == "INPLACE" || d.Algorithm == "NOCOPY"):
		e.Refused, e.BlocksWrites = true, new(false)
	case takesLock && !work.blocks() && !work.instant:
		e.BlocksWrites, e.Why = new(true), reason.AsksForLock.With(model.Args{Name: d.Lock})
	case work.copy && m.MariaDB && m.AtLeast(11, 2) && !takesLock:
		e.BlocksWrites, e.Why = nil, reason.MayCopyOnline
	case work.lock:
		e.BlocksWrites, e.Why = new(true), work.why
	}
	return e
}

// splitsUp reports whether no clause would block in a statement of its own.
func (m *Migration) splitsUp(table *catalog.Table, d sqltext.Definition) bool {
	table = table.Clone()
	for _, clause := range d.Clauses() {
		own := slices.DeleteFunc(slices.Clone(d.Changes), func(c sqltext.Change) bool { return c.Text != clause })
		// Between two statements, a key that is dropped would guard nothing.
		dropsGuard := own[0].Action == sqltext.DropIndex || own[0].Action == sqltext.DropForeignKey || own[0].Action == sqltext.DropConstraint
		work := m.costOf(table, sqltext.Definition{Changes: own})
		if work.blocks() || !work.unknown.IsZero() || dropsGuard || own[0].Action == sqltext.RenameTable {
			return false
		}
		for _, c := range own {
			table.Change(c)
		}
	}
	return true
}

func (m *Migration) size(table string) *model.TableSize {
	if size, known := m.sizes[table]; known {
		return size
	}
	m.sizes[table] = m.SizeOf(table)
	return m.sizes[table]
}

func (m *Migration) followSizes(st *sqltext.Statement, schema string) {
	if len(st.Tables) == 0 {
		return
	}
	target := st.Tables[0].In(schema)
	switch creates := st.Verb == "CREATE" && st.Object == "TABLE"; {
	case st.Copies || st.Verb == "LOAD": // with any number of rows
		m.sizes[target] = nil
	case creates && (!st.IfExists || m.SizeOf(target) == nil), st.Verb == "TRUNCATE":
		m.sizes[target] = &model.TableSize{}
	case st.Kind == sqltext.DDL && !creates:
		for i, to := range st.Makes {
			m.sizes[to.In(schema)] = m.size(st.OldName(i).In(schema))
		}
	}
}
