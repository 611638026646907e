package sqltext

import (
	"slices"
	"strings"
)

// definer fills in a Definition from a statement's text.
type definer struct {
	Definition
	text string
}

// Definition reads a DDL closely. It is empty for any other statement.
func (st *Statement) Definition() Definition {
	if st.Kind != DDL {
		return Definition{}
	}
	tokens, _ := lex(st.Text, st.Cut)
	tree, _ := nest(tokens)
	d := definer{text: st.Text}
	before := tree.until(ddlObjects)
	named := tree.from(len(before) + 1).skip(ifExists)
	switch rest := named.from(1).until(semicolon); {
	case st.Verb == "CREATE" && st.Object == "TRIGGER":
		d.trigger(named)
	case st.Object == "VIEW":
		d.Query = rest.after("AS").in(st.Text)
	case st.Verb == "CREATE" && st.Object == "INDEX":
		d.createIndex(before, named.until(semicolon))
	case st.Verb == "DROP" && st.Object == "INDEX":
		d.Changes = []Change{{Action: DropIndex, Name: nameOf(named.at(0)), Text: "DROP INDEX " + named.at(0).text}}
		d.options(rest.from(2).skip(waitWords))
	case st.Object != "TABLE":
	case st.Verb == "CREATE":
		d.createTable(rest)
	case st.Verb == "OPTIMIZE":
		d.Changes = []Change{{Action: Rebuild, Text: "FORCE"}}
	case st.Verb == "ALTER":
		d.alterTable(rest)
		if before.has("ONLINE") {
			d.Lock = "NONE"
		}
		if before.has("IGNORE") { // which copies the table, to drop the rows that no longer fit
			d.Algorithm = "COPY"
		}
	}
	return d.Definition
}

var waitWords = wordSet("NOWAIT")

func nameOf(n node) string {
	name, _ := n.objectName()
	return name.Name
}

func (d *definer) add(c Change, clause nodes) {
	c.Text = clause.in(d.text)
	d.Changes = append(d.Changes, c)
}

func (d *definer) trigger(ns nodes) {
	body := ns.after("FOR", "EACH", "ROW")
	if body.startsWith("FOLLOWS") || body.startsWith("PRECEDES") {
		body = body.from(2)
	}
	d.Trigger = Trigger{Name: nameOf(ns.at(0)), Before: ns.at(1).keyword == "BEFORE", Event: ns.at(2).keyword, Body: body.in(d.text)}
}

func (d *definer) createIndex(before, ns nodes) {
	on := ns.after("ON").from(1)
	index := indexOf(slices.Concat(before, ns.at(0).alone(), on))
	index.Name = nameOf(ns.at(0))
	parts := on.until(algorithmWords)
	kind := before.from(1).skip(orReplace).in(d.text)
	text := strings.Join(strings.Fields("ADD "+kind+" INDEX"), " ") + " " + ns.until(onWord).in(d.text) + " " + parts.in(d.text)
	d.Changes = []Change{{Action: AddIndex, Index: index, Text: text}}
	d.options(on[len(parts):])
}

var algorithmWords, orReplace, onWord = wordSet("ALGORITHM LOCK"), wordSet("OR REPLACE"), wordSet("ON")

func (n node) alone() nodes { return nodes{n} }

func (d *definer) createTable(ns nodes) {
	parts := ns.at(0).inner
	if ns.startsWith("LIKE") {
		parts = ns
	}
	if parts.startsWith("LIKE") {
		d.Like, _ = parts.at(1).objectName()
		return
	}
	if ns.at(0).isGroup && !isQuery(parts) {
		for _, part := range parts.split(comma) {
			d.element(part, part)
		}
		ns = ns[1:]
	}
	d.options(ns.until(startsQuery))
}

var (
	startsQuery = wordSet("AS SELECT WITH")
	indexWords  = wordSet("PRIMARY UNIQUE FULLTEXT SPATIAL INDEX KEY")
	checkWords  = wordSet("PRIMARY UNIQUE FOREIGN CHECK")
)

// element is a column, an index or a constraint.
func (d *definer) element(ns, clause nodes) {
	var constraint string
	if ns.startsWith("CONSTRAINT") {
		if ns = ns[1:].skip(ifExists); !checkWords[ns.at(0).keyword] {
			constraint, ns = nameOf(ns.at(0)), ns.from(1)
		}
	}
	switch {
	case indexWords[ns.at(0).keyword]:
		index := indexOf(ns)
		if index.Name == "" {
			index.Name = constraint
		}
		d.add(Change{Action: AddIndex, Index: index}, clause)
	case ns.startsWith("FOREIGN"):
		d.add(Change{Action: AddForeignKey, ForeignKey: foreignKeyOf(constraint, ns)}, clause)
	case ns.startsWith("CHECK"):
		d.add(Change{Action: AddCheck, Name: constraint}, clause)
	case ns.startsWith("PERIOD"), ns.startsWith("SYSTEM"), len(ns) < 2:
		d.add(Change{}, clause)
	default:
		d.column(AddColumn, "", ns, clause)
	}
}

func (ns nodes) firstGroup() int { return slices.IndexFunc(ns, func(n node) bool { return n.isGroup }) }

func indexOf(ns nodes) Index {
	at := max(ns.firstGroup(), 0)
	head, tail := ns[:at], ns.from(at+1)
	index := Index{Unique: head.has("UNIQUE") || head.has("PRIMARY"), Hidden: tail.has("INVISIBLE") || tail.has("IGNORED") && !tail.has("NOT")}
	if name := head.skip(indexWords).skip(ifExists).at(0); name.keyword != "USING" {
		index.Name = nameOf(name)
	}
	if head.has("PRIMARY") {
		index.Name = Primary
	}
	for _, special := range []string{"FULLTEXT", "SPATIAL"} {
		if head.has(special) {
			index.Special = special
		}
	}
	for _, part := range ns.at(at).inner.split(comma) {
		index.Columns, index.Prefixed = append(index.Columns, nameOf(part.at(0))), index.Prefixed || part.at(1).isGroup
	}
	return index
}

func namesIn(group node) (names []string) {
	for _, part := range group.inner.split(comma) {
		names = append(names, nameOf(part.at(0)))
	}
	return names
}

func foreignKeyOf(name string, ns nodes) ForeignKey {
	parent := ns.after("REFERENCES")
	key := ForeignKey{Name: name, Columns: namesIn(ns.at(ns.firstGroup())), ParentColumns: namesIn(parent.at(1))}
	key.Parent, _ = parent.at(0).objectName()
	action := func(event string) string {
		switch then := parent.after("ON", event); {
		case then.startsWith("CASCADE"):
			return "CASCADE"
		case then.startsWith("SET", "NULL"):
			return "SET NULL"
		}
		return ""
	}
	key.OnDelete, key.OnUpdate = action("DELETE"), action("UPDATE")
	return key
}

var typeNames = map[string]string{
	"integer": "int", "int4": "int", "int8": "bigint", "serial": "bigint", "bool": "tinyint", "boolean": "tinyint",
	"numeric": "decimal", "dec": "decimal", "fixed": "decimal", "real": "double", "character": "char",
}

// column adds the changes that a column's definition makes: its own, and the keys and checks that it declares.
func (d *definer) column(action Action, oldName string, ns, clause nodes) {
	c := ColumnDefinition{Name: nameOf(ns.at(0)), Type: strings.ToLower(ns.at(1).text)}
	serial, rest := c.Type == "serial", ns.from(2)
	if name, isAlias := typeNames[c.Type]; isAlias {
		c.Type = name
	}
	if rest.startsWith("VARYING") {
		c.Type, rest = "varchar", rest[1:]
	}
	for _, argument := range rest.at(0).inner.split(comma) {
		c.Arguments = append(c.Arguments, argument.in(d.text))
	}
	rest = rest.until(referencesWord)
	c.Unsigned, c.NotNull, c.AutoIncrement = serial || rest.has("UNSIGNED"), serial || rest.has("NOT", "NULL"), serial || rest.has("AUTO_INCREMENT")
	c.Unsigned, c.Binary = c.Unsigned || rest.has("ZEROFILL"), rest.has("BINARY") && !rest.has("SET", "BINARY")
	c.Charset, c.Collation = optionValue(slices.Concat(rest.after("CHARACTER", "SET"), rest.after("CHARSET"))), optionValue(rest.after("COLLATE"))
	if expression := rest.after("AS").at(0); expression.isGroup {
		c.Expression, c.Stored = expression.alone().in(d.text), rest.has("STORED") || rest.has("PERSISTENT")
	}
	value := rest.after("DEFAULT")
	c.ComputedDefault = value.at(0).isGroup || value.at(1).isGroup && !clockWords[value.at(0).keyword]
	c.Moves, c.After = rest.has("FIRST") || rest.has("AFTER"), nameOf(rest.after("AFTER").at(0))
	d.add(Change{Action: action, Name: oldName, Column: c}, clause)
	switch {
	case rest.has("UNIQUE"), serial:
		d.add(Change{Action: AddIndex, Index: Index{Columns: []string{c.Name}, Unique: true}}, clause)
	case rest.has("KEY"):
		d.add(Change{Action: AddIndex, Index: Index{Name: Primary, Columns: []string{c.Name}, Unique: true}}, clause)
	}
	if rest.has("CHECK") {
		d.add(Change{Action: AddCheck}, clause)
	}
	// Only some servers make a foreign key of this.
	if ns.has("REFERENCES") {
		d.add(Change{}, clause)
	}
}

var (
	referencesWord = wordSet("REFERENCES")
	clockWords     = wordSet("CURRENT_TIMESTAMP NOW LOCALTIME LOCALTIMESTAMP")
	equalsSign     = wordSet("=")
)

func optionValue(ns nodes) string {
	return strings.ToLower(strings.Trim(ns.skip(equalsSign).at(0).text, "'\"`"))
}

// options reads such pairs as ENGINE=InnoDB, which need no commas between them.
func (d *definer) options(ns nodes) {
	for ns = ns.skip(optionFillers); len(ns) > 0; ns = ns.skip(optionFillers) {
		name, value := ns[0].keyword, ns[1:]
		switch name {
		case "PARTITION":
			d.add(Change{Action: Partition, Name: "BY", To: ns.at(2).keyword}, ns)
			return
		case "CHARACTER":
			name, value = "CHARSET", ns.from(2)
		}
		rest := value.skip(equalsSign).from(1)
		switch name {
		case "ALGORITHM":
			d.Algorithm = strings.ToUpper(optionValue(value))
		case "LOCK":
			d.Lock = strings.ToUpper(optionValue(value))
		default:
			d.add(Change{Action: SetOption, Name: name, To: optionValue(value)}, ns[:len(ns)-len(rest)])
		}
		ns = rest
	}
}

var optionFillers = wordSet("DEFAULT ,")
