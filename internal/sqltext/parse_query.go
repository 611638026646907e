package sqltext

import (
	"slices"
	"strings"
)

var (
	setOperators = wordSet("UNION EXCEPT INTERSECT")
	quantifiers  = wordSet("ALL DISTINCT")
	// endsTables are the keywords that can follow a list of tables.
	endsTables = wordSet("WHERE SET GROUP HAVING WINDOW ORDER LIMIT FETCH FOR LOCK INTO PROCEDURE RETURNING SELECT WITH")
	joins      = wordSet(", JOIN STRAIGHT_JOIN")
	hintVerbs  = wordSet("USE FORCE IGNORE")
	notAliases = wordSet("ON USING LEFT RIGHT INNER OUTER CROSS NATURAL USE FORCE IGNORE")
	modifiers  = wordSet("LOW_PRIORITY HIGH_PRIORITY DELAYED QUICK IGNORE INTO")
)

func isQuery(ns nodes) bool {
	first := ns.at(0)
	if first.isGroup {
		return isQuery(first.inner)
	}
	isWith := first.keyword == "WITH" && (ns.at(1).keyword == "RECURSIVE" || ns.at(2).keyword == "AS" || ns.at(2).isGroup)
	return first.keyword == "SELECT" || first.keyword == "TABLE" || isWith || ns.startsWith("VALUES", "ROW")
}

// commonTable is one query of a WITH.
type commonTable struct {
	query node
	// known counts the names of queries that it can use.
	known int
}

// cutWith takes the common table expressions off the start, and notes their names.
func (p *parser) cutWith(ns nodes) (with []commonTable, rest nodes) {
	if !ns.startsWith("WITH") {
		return nil, ns
	}
	rest, own := ns[1:], 0
	if rest.startsWith("RECURSIVE") {
		rest, own = rest[1:], 1
	}
	for {
		definition := rest.after("AS")
		with = append(with, commonTable{definition.at(0), len(p.commonTables) + own})
		name, _ := rest.at(0).objectName()
		p.commonTables = append(p.commonTables, name.Name)
		if definition.at(1).keyword != "," {
			return with, definition.from(1)
		}
		rest = definition[2:]
	}
}

// definitions come after the statement that uses them, so that its target stays the first table.
func (p *parser) definitions(with []commonTable) {
	names := p.commonTables
	for _, common := range with {
		p.commonTables = slices.Clip(names[:common.known])
		p.expressions(nodes{common.query})
	}
	p.commonTables = names
}

// query reads a SELECT with its unions. Only the outermost says how the statement sorts and limits.
func (p *parser) query(ns nodes, outermost bool) {
	with, ns := p.cutWith(ns)
	blocks := ns.split(setOperators)
	for _, block := range blocks {
		block = block.skip(quantifiers)
		first := len(p.Tables)
		if block.at(0).isGroup {
			p.query(block[0].inner, outermost && len(blocks) == 1)
			p.lockingClauses(block[1:], positions(first, len(p.Tables)))
		} else {
			p.selectBlock(block, outermost && len(blocks) == 1)
		}
	}
	p.definitions(with)
}

// positions counts from one up to another.
func positions(from, until int) (list []int) {
	for at := from; at < until; at++ {
		list = append(list, at)
	}
	return list
}

var fromWord = wordSet("FROM")

func (p *parser) selectBlock(ns nodes, outermost bool) {
	columns := ns.until(fromWord)
	tables := ns.from(len(columns) + 1)
	if ns.startsWith("SELECT") {
		p.selectsSeen++
	}
	if ns.startsWith("TABLE") {
		columns, tables = nil, ns[1:]
	}
	own, clauses := p.tableReferences(tables, p.nestedUse)
	p.expressions(columns)
	p.clauses(clauses, own, outermost)
	p.lockingClauses(clauses, own)
}

// tableReferences reads a list of tables and joins. It returns their positions in Tables, and what follows.
func (p *parser) tableReferences(ns nodes, use Use) (own []int, rest nodes) {
	ns = p.withoutIndexHints(ns)
	list := ns.until(endsTables)
	if ns[len(list):].startsWith("FOR", "SYSTEM_TIME") {
		p.Understood = false
	}
	var nested nodes
	for _, reference := range list.split(joins) {
		if reference.startsWith("LATERAL") {
			reference = reference[1:]
		}
		first := reference.at(0)
		switch {
		case first.isGroup && !isQuery(first.inner):
			joined, _ := p.tableReferences(first.inner, use)
			own, reference = append(own, joined...), reference[1:]
		case first.isGroup, reference.at(1).isGroup: // a derived table, or JSON_TABLE
		case p.addTable(first, use):
			last := len(p.Tables) - 1
			own, reference = append(own, last), reference[1:]
			p.Tables[last].Alias = aliasIn(reference)
			p.AsOf = p.AsOf || reference.has("AS", "OF")
		}
		nested = append(nested, reference...)
	}
	p.expressions(nested)
	return own, ns[len(list):]
}

// withoutIndexHints drops USE INDEX and its like, whose FOR JOIN and FOR ORDER BY begin no clause.
func (p *parser) withoutIndexHints(ns nodes) nodes {
	var kept nodes
	inHint := false
	for i, n := range ns {
		next := ns.at(i + 1).keyword
		if hintVerbs[n.keyword] && (next == "INDEX" || next == "KEY") {
			inHint, p.Steered = true, true
		}
		if !inHint {
			kept = append(kept, n)
		}
		inHint = inHint && !n.isGroup
	}
	return kept
}

func aliasIn(afterName nodes) string {
	if afterName.startsWith("PARTITION") {
		afterName = afterName.from(2)
	}
	if afterName.startsWith("AS") {
		afterName = afterName[1:]
	}
	alias, isName := afterName.at(0).objectName()
	if !isName || notAliases[afterName[0].keyword] {
		return ""
	}
	return alias.Name
}

// clauses reads from WHERE on.
func (p *parser) clauses(ns nodes, own []int, outermost bool) {
	p.expressions(ns)
	condition := ns.after("WHERE").until(endsTables)
	if !outermost {
		if p.Copies && len(own) == 1 && p.Tables[own[0]].Name.Name == p.Tables[0].Name.Name {
			p.LooksUp = columnsFixedBy(condition, p.Tables[own[0]])
		}
		return
	}
	p.fix(condition, own)
	p.Tests = testsIn(condition)
	for _, term := range ns.after("ORDER", "BY").until(endsTables).split(comma) {
		if !term.at(0).isName() || term.at(1).isGroup {
			continue
		}
		if p.OrderBy = append(p.OrderBy, term[0].name()); term.has("DESC") {
			p.Descending = append(p.Descending, term[0].name())
		}
	}
	p.Limited = ns.has("LIMIT") || ns.has("FETCH")
	p.Aggregates = p.Aggregates || ns.has("GROUP", "BY")
}

var endsOf = wordSet("FOR LOCK NOWAIT SKIP INTO")

func (p *parser) lockingClauses(ns nodes, own []int) {
	for i := range ns {
		kind, use := SharedRead, Shares
		switch clause := ns[i:]; {
		case clause.startsWith("FOR", "UPDATE"):
			kind, use = ExclusiveRead, Locks
		case !clause.startsWith("FOR", "SHARE") && !clause.startsWith("LOCK", "IN", "SHARE", "MODE"):
			continue
		}
		if p.Kind == Read || p.Kind == SharedRead {
			p.Kind = kind
		}
		p.clausesSeen++
		var only nodes
		if ns.at(i+2).keyword == "OF" {
			only, p.LocksSome = ns.from(i+3).until(endsOf), true
		}
		for _, at := range own {
			table := &p.Tables[at]
			if only == nil || slices.ContainsFunc(only, func(n node) bool { return table.isCalled(n.asName().name()) }) {
				table.Use, table.Clause = max(table.Use, use), p.clausesSeen
			}
		}
	}
	p.NoWait = p.NoWait || ns.has("NOWAIT")
	p.SkipLocked = p.SkipLocked || ns.has("SKIP", "LOCKED")
}

func (t *Table) isCalled(name string) bool {
	if t.Alias != "" {
		return strings.EqualFold(t.Alias, name)
	}
	return strings.EqualFold(t.Name.Name, name)
}

var (
	aggregates = wordSet("COUNT SUM AVG MIN MAX GROUP_CONCAT")
	// otherBuiltIns are not for EXPLAIN to run, but use no table.
	otherBuiltIns = wordSet(`SLEEP GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS IS_FREE_LOCK IS_USED_LOCK FOUND_ROWS ROW_COUNT
		CONNECTION_ID DATABASE SCHEMA VERSION USER CURRENT_USER JSON_TABLE COLUMNS REPEAT REGEXP DEFAULT LIMIT UPDATE`)
)

// expressions finds the subqueries and the calls.
func (p *parser) expressions(ns nodes) {
	for i, n := range ns {
		if ns[i:].startsWith("VALUE", "FOR") { // of a sequence
			p.addRoutine(ns.at(i + 2))
		}
		if !n.isGroup {
			continue
		}
		if isQuery(n.inner) && (!n.inner[0].isGroup || len(n.inner.split(setOperators)) > 1) {
			p.query(n.inner, false)
			continue
		}
		p.expressions(n.inner)
		switch function := ns.at(i - 1); {
		case function.keyword == "GET_LOCK":
			p.GetsLock = true
			if name := valueOf(n.inner.until(comma), true); name.Type == String && p.LockName == "" {
				p.LockName = name.Text
			}
		case function.keyword == "LAST_INSERT_ID":
			p.SetsInsertID = p.SetsInsertID || len(n.inner) > 0
		case aggregates[function.keyword]:
			p.Aggregates = true
		case function.isName() && !harmlessCalls[function.keyword] && !otherBuiltIns[function.keyword]:
			p.addRoutine(function)
		}
	}
}
