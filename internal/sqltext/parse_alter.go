package sqltext

import "slices"

var (
	columnWord   = wordSet("COLUMN")
	tableOptions = wordSet(`ALGORITHM LOCK ENGINE DEFAULT CHARSET CHARACTER COLLATE COMMENT AUTO_INCREMENT ROW_FORMAT KEY_BLOCK_SIZE
		STATS_PERSISTENT STATS_AUTO_RECALC STATS_SAMPLE_PAGES PARTITION`)
)

func (d *definer) alterTable(ns nodes) {
	if ns = ns.skip(waitWords); ns.startsWith("WAIT") {
		ns = ns.from(2)
	}
	for len(ns) > 0 {
		clause := ns.until(comma)
		// These take a list of names, and so all the rest.
		if clause.at(1).keyword == "PARTITION" || clause.startsWith("ORDER", "BY") {
			clause = ns
		}
		ns = ns.from(len(clause) + 1)
		if at := clause.index("PARTITION", "BY"); at > 0 {
			d.clause(clause[:at])
			clause = clause[at:]
		}
		d.clause(clause)
	}
}

func (d *definer) clause(clause nodes) {
	rest := clause.from(1)
	switch verb := clause.at(0).keyword; {
	case rest.startsWith("PARTITION"), rest.startsWith("PARTITIONING"):
		d.add(Change{Action: Partition, Name: verb}, clause)
	case verb == "ADD":
		d.addition(rest.skip(columnWord).skip(ifExists), clause)
	case verb == "DROP":
		d.add(dropOf(rest), clause)
	case verb == "MODIFY":
		rest = rest.skip(columnWord).skip(ifExists)
		d.column(ModifyColumn, nameOf(rest.at(0)), rest, clause)
	case verb == "CHANGE":
		rest = rest.skip(columnWord).skip(ifExists)
		d.column(ModifyColumn, nameOf(rest.at(0)), rest.from(1), clause)
	case verb == "RENAME":
		d.add(renameOf(rest), clause)
	case verb == "ALTER":
		d.add(alterationOf(rest), clause)
	case verb == "CONVERT" && rest.startsWith("TO"):
		charset := slices.Concat(rest.after("CHARACTER", "SET"), rest.after("CHARSET"))
		d.add(Change{Action: Convert, Name: optionValue(charset), To: optionValue(rest.after("COLLATE"))}, clause)
	case verb == "FORCE":
		d.add(Change{Action: Rebuild}, clause)
	case verb == "ORDER":
		d.add(Change{Action: Reorder}, clause)
	case tableOptions[verb]:
		d.options(clause)
	default:
		d.add(Change{}, clause)
	}
}

func (d *definer) addition(ns, clause nodes) {
	if !ns.at(0).isGroup {
		d.element(ns, clause)
		return
	}
	for _, part := range ns[0].inner.split(comma) {
		d.element(part, clause)
	}
}

func dropOf(ns nodes) Change {
	name := func(after int) string { return nameOf(ns.from(after).skip(ifExists).at(0)) }
	switch ns.at(0).keyword {
	case "PRIMARY":
		return Change{Action: DropIndex, Name: Primary}
	case "INDEX", "KEY":
		return Change{Action: DropIndex, Name: name(1)}
	case "FOREIGN":
		return Change{Action: DropForeignKey, Name: name(2)}
	case "CHECK":
		return Change{Action: DropCheck, Name: name(1)}
	case "CONSTRAINT":
		return Change{Action: DropConstraint, Name: name(1)}
	case "COLUMN":
		return Change{Action: DropColumn, Name: name(1)}
	case "SYSTEM", "PERIOD":
		return Change{}
	}
	return Change{Action: DropColumn, Name: name(0)}
}

func renameOf(ns nodes) Change {
	c := Change{Name: nameOf(ns.from(1).skip(ifExists).at(0)), To: nameOf(ns.after("TO").at(0))}
	switch ns.at(0).keyword {
	case "COLUMN":
		c.Action = RenameColumn
	case "INDEX", "KEY":
		c.Action = RenameIndex
	default:
		c = Change{Action: RenameTable}
	}
	return c
}

func alterationOf(ns nodes) Change {
	switch first := ns.at(0).keyword; {
	case first == "CHECK", first == "CONSTRAINT":
		return Change{}
	case first != "INDEX" && first != "KEY":
		return Change{Action: SetDefault, Name: nameOf(ns.skip(columnWord).at(0))}
	case ns.has("VISIBLE"), ns.has("NOT", "IGNORED"):
		return Change{Action: ShowIndex, Name: nameOf(ns.at(1))}
	}
	return Change{Action: HideIndex, Name: nameOf(ns.at(1))}
}
