package sqltext

import (
	"slices"
	"strings"
)

var (
	endsAssignments = wordSet("WHERE ORDER LIMIT RETURNING ON AS")
	endsRows        = wordSet("ON AS RETURNING")
)

func (p *parser) insert(ns nodes) {
	p.Kind, p.Ignores = Write, ns[:len(ns)-len(ns.skip(modifiers))].has("IGNORE")
	ns = ns.skip(modifiers)
	if !p.addTable(ns.at(0), Writes) {
		return
	}
	ns = ns[1:]
	if ns.startsWith("PARTITION") {
		ns = ns.from(2)
	}
	var columns []nodes
	if ns.at(0).isGroup && !isQuery(ns) {
		columns, ns = ns[0].inner.split(comma), ns[1:]
	}
	if at := ns.index("ON", "DUPLICATE", "KEY", "UPDATE"); at >= 0 {
		p.Upsert = true
		defer p.assignments(ns[at+4:]) // so that the source's tables come first
		ns = ns[:at]
	}
	switch {
	case ns.startsWith("VALUES"), ns.startsWith("VALUE"):
		rows := ns[1:].until(endsRows)
		p.Tables[0].Fixed = inserted(columns, rows)
		p.expressions(rows)
	case ns.startsWith("SET"):
		for _, assignment := range ns[1:].until(endsRows).split(comma) {
			column, _ := assignment.at(0).objectName()
			p.Tables[0].Fixed = append(p.Tables[0].Fixed, Column{column.Name, []Value{valueOf(assignment.from(2), false)}})
		}
		p.expressions(ns)
	case isQuery(ns):
		p.Copies = true
		p.query(ns, false)
	default:
		p.Understood = false
	}
}

// inserted gives each column its value in every row.
func inserted(columns []nodes, rows nodes) []Column {
	fixed := make([]Column, max(len(columns), 1))
	for i, column := range columns {
		name, _ := column.at(0).objectName()
		fixed[i].Name = name.Name
	}
	for _, row := range rows {
		for i, value := range row.inner.split(comma) {
			column := &fixed[min(i, len(fixed)-1)]
			column.Values = append(column.Values, valueOf(value, false))
		}
	}
	return fixed
}

func (p *parser) assignments(ns nodes) {
	for _, assignment := range ns.split(comma) {
		column, _ := assignment.at(0).objectName()
		p.Assigned = append(p.Assigned, column.Name)
		sum := assignment.after("=")
		p.Sets = append(p.Sets, valueOf(sum, false))
		if len(sum) == 1 && sum[0].isGroup {
			sum = sum[0].inner
		}
		if sum.at(1).keyword == "+" && strings.EqualFold(sum[0].name(), column.Name) && isLiteral(sum.from(2)) {
			p.Raised = append(p.Raised, column.Name)
		}
	}
	p.expressions(ns)
}

var signs = wordSet("+ -")

func (p *parser) update(ns nodes) {
	p.Kind = Write
	own, rest := p.tableReferences(ns.skip(modifiers), Writes)
	if !rest.startsWith("SET") {
		p.Understood = false
	}
	assignments := rest.from(1).until(endsAssignments)
	p.assignments(assignments)
	computes := func(assignment nodes) bool { return len(assignment.after("=").skip(signs)) != 1 }
	p.Overwrites = !slices.ContainsFunc(assignments.split(comma), computes)
	p.clauses(rest.from(1+len(assignments)), own, true)
}

func (p *parser) delete(ns nodes) {
	p.Kind = Write
	ns = ns.skip(modifiers)
	// In DELETE FROM o USING orders o, the names before USING only point at those after it.
	tables := ns.after("FROM")
	if ns.startsWith("FROM") && ns.has("USING") {
		tables = ns.after("USING")
	}
	own, rest := p.tableReferences(tables, Writes)
	if len(own) == 0 {
		p.Understood = false
	}
	p.clauses(rest, own, true)
}
