package sqltext

import (
	"cmp"
	"slices"
	"strings"
)

// parser fills in a Statement. Whatever surprises it leaves the statement not understood.
type parser struct {
	*Statement
	// commonTables are the names that a WITH has given to queries.
	commonTables []string
	// nestedUse is what a subquery does to its tables: outside a SELECT, it locks what it reads.
	nestedUse Use
	// clausesSeen counts the locking clauses.
	clausesSeen int
	// selectsSeen counts the SELECTs that it has read.
	selectsSeen int
}

func parse(text string, cut bool) *Statement {
	tokens, followed := lex(text, cut)
	p := parser{Statement: &Statement{Text: text, Cut: cut, Shape: shapeOf(tokens), Tags: tagsOf(tokens)}}
	p.Steered = slices.ContainsFunc(tokens, func(t token) bool { return t.class == comment && strings.HasPrefix(t.text, "/*+") })
	endsInDots := len(tokens) > 0 && tokens[len(tokens)-1].class != comment && strings.HasSuffix(text, "...")
	if cut || endsInDots {
		tokens = withoutLastWord(tokens)
	}
	tree, balanced := nest(tokens)
	first := tree.until(semicolon)
	alone := len(tree) <= len(first)+1
	p.Understood = followed && balanced && alone && !cut && !endsInDots
	p.statement(first)
	p.Understood = p.Understood && p.selectsSeen >= first.count("SELECT")
	return p.Statement
}

var semicolon = wordSet(";")

// withoutLastWord drops the server's three dots, and what may be only the start of a name or a value.
func withoutLastWord(tokens []token) []token {
	end := len(tokens)
	for end > 0 && tokens[end-1].is(".") {
		end--
	}
	if end > 1 && tokens[end-1].class != symbol {
		end--
	}
	return tokens[:end]
}

// lockFreeVerbs begin statements that keep no lock.
var lockFreeVerbs = wordSet("SHOW UNLOCK PREPARE DEALLOCATE HELP GET SIGNAL")

func (p *parser) statement(ns nodes) {
	if ns.startsWith("SET", "STATEMENT") {
		ns = ns.after("FOR")
	}
	with, ns := p.cutWith(ns)
	p.Verb, p.nestedUse = ns.at(0).keyword, Shares
	switch rest := ns.from(1); {
	case isQuery(ns):
		p.Verb, p.Kind, p.nestedUse = "SELECT", Read, Reads
		p.query(ns, true)
	case p.Verb == "INSERT", p.Verb == "REPLACE":
		p.insert(rest)
	case p.Verb == "UPDATE":
		p.update(rest)
	case p.Verb == "DELETE":
		p.delete(rest)
	case p.Verb == "LOAD":
		p.Kind = Write
		p.addTable(rest.after("INTO", "TABLE").at(0), Writes)
	case p.Verb == "DO":
		p.Kind = Read
		p.expressions(rest)
	case p.Verb == "SET":
		p.set(rest)
	case p.Verb == "CALL":
		p.addRoutine(rest.at(0))
		p.Understood = false
	case p.Verb == "USE":
		name, _ := rest.at(0).objectName()
		p.Uses, p.Understood = name.Name, p.Understood && len(rest) == 1
	case p.Verb == "KILL":
		if target := rest.at(len(rest) - 1); target.class == number && !rest.has("ID") { // MariaDB's QUERY ID numbers a statement
			p.Kills, p.KillsQuery = target.text, rest.has("QUERY")
		}
	case ns.startsWith("DROP", "PREPARE"):
	case ddlVerbs[p.Verb]:
		p.ddl(rest)
	case !p.lockStatement(rest) && !p.transactionStatement(rest) && !lockFreeVerbs[p.Verb]:
		p.unknown(rest)
	}
	p.definitions(with)
}

var committingVerbs = wordSet("ANALYZE CHECK CACHE GRANT REVOKE INSTALL UNINSTALL RESET CHANGE START STOP")

// unknown makes out the tables of such statements as ANALYZE TABLE and EXPLAIN.
func (p *parser) unknown(ns nodes) {
	p.Understood, p.Commits = false, committingVerbs[p.Verb] && (p.Verb != "ANALYZE" || ns.has("TABLE"))
	p.tableList(ns.after("TABLE"), Reads)
	if at := ns.index("SELECT"); at >= 0 {
		p.query(ns[at:], false)
	}
}

func (p *parser) transactionStatement(ns nodes) bool {
	step := ns.at(0).keyword
	switch p.Verb {
	case "BEGIN", "START":
		if step == "NOT" || p.Verb == "START" && step != "TRANSACTION" { // BEGIN NOT ATOMIC, START REPLICA
			return false
		}
		p.Kind, p.AsOf = Begin, ns.has("AS", "OF")
	case "COMMIT":
		p.Kind = Commit
	case "ROLLBACK":
		p.Kind = Rollback
		if ns.has("TO") {
			p.Kind, p.Savepoint = Other, strings.ToLower(ns[len(ns)-1].name())
		}
	case "SAVEPOINT", "RELEASE":
		p.Savepoint = strings.ToLower(ns.at(len(ns) - 1).name())
	case "XA":
		switch step {
		case "START", "BEGIN":
			p.Kind = Begin
		case "COMMIT", "PREPARE", "ROLLBACK":
			p.Kind = Commit
		}
	default:
		return false
	}
	return true
}

var tableWords = wordSet("TABLE TABLES")

func backupObject(ns nodes) string {
	for _, object := range []string{"INSTANCE", "BINLOG"} {
		if ns.has(object) {
			return object
		}
	}
	return "TABLES"
}

func (p *parser) lockStatement(ns nodes) bool {
	tables := ns.from(len(ns.until(tableWords)) + 1)
	switch {
	case p.Verb == "LOCK" && ns.has("FOR", "BACKUP"):
		p.Kind, p.Object = BackupLock, backupObject(ns)
	case p.Verb == "LOCK":
		p.Kind = LockTables
		for _, part := range tables.split(comma) {
			use := Reads
			if part.has("WRITE") {
				use = Writes
			}
			p.addTable(part.at(0), use)
		}
	case p.Verb == "BACKUP":
		p.Kind, p.Stage = BackupStage, ns.after("STAGE").at(0).keyword
	case p.Verb == "FLUSH" && tables.startsWith("WITH"):
		p.Kind = GlobalReadLock
	case p.Verb == "FLUSH":
		p.Kind = Flush
		if tables.has("READ", "LOCK") || tables.has("FOR", "EXPORT") {
			p.Kind = FlushAndLock
		}
		p.tableList(tables, Reads)
	default:
		return false
	}
	return true
}

var (
	assignmentWords = wordSet("= :")
	globalScopes    = wordSet("GLOBAL PERSIST PERSIST_ONLY")
	accountSettings = wordSet("PASSWORD DEFAULT RESOURCE")
	switches        = map[string]Switch{"0": Off, "OFF": Off, "'OFF'": Off, "FALSE": Off, "1": On, "ON": On, "'ON'": On, "TRUE": On}
)

// Isolations are the levels, as InnoDB spells them.
var Isolations = []string{"READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"}

// IsolationIn reads a level as a statement or a variable spells it, and is "" for any other text.
func IsolationIn(text string) string {
	level := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), "-", " ")), " ")
	if !slices.Contains(Isolations, level) {
		return ""
	}
	return level
}

// IsStrict reads an sql_mode.
func IsStrict(mode string) bool {
	mode = strings.ToUpper(mode)
	return strings.Contains(mode, "STRICT_") || strings.Contains(mode, "TRADITIONAL")
}

func (p *parser) set(ns nodes) {
	for _, assignment := range ns.split(comma) {
		target := assignment.until(assignmentWords)
		variable, _ := target.at(len(target) - 1).objectName()
		global := globalScopes[target.at(0).keyword] || globalScopes[strings.ToUpper(variable.Schema)]
		userVariable := len(target) == 2 && target[0].keyword == "@"
		p.SetsGlobal = p.SetsGlobal || global || accountSettings[target.at(0).keyword]
		switch name := strings.ToUpper(variable.Name); {
		case userVariable:
		case global && (name == "READ_ONLY" || name == "SUPER_READ_ONLY"):
			p.Kind = SetReadOnly
		case !global && (name == "TRANSACTION_ISOLATION" || name == "TX_ISOLATION"):
			p.SetsIsolation = IsolationIn(strings.Trim(assignment.at(len(assignment)-1).text, `'"`))
		case !globalScopes[ns.at(0).keyword] && assignment.has("ISOLATION", "LEVEL"):
			p.SetsIsolation, p.Once = IsolationIn(assignment.after("LEVEL").in(p.Text)), ns.startsWith("TRANSACTION")
		case !global && name == "FOREIGN_KEY_CHECKS":
			p.ChecksKeys = cmp.Or(switches[strings.ToUpper(assignment.at(len(assignment)-1).text)], On)
		case !global && (name == "OLD_ALTER_TABLE" || name == "ALTER_ALGORITHM"):
			value := strings.ToUpper(strings.Trim(assignment.at(len(assignment)-1).text, `'"`))
			p.CopiesTables = map[bool]Switch{true: On, false: Off}[value == "COPY" || switches[value] == On]
		case !global && name == "SQL_MODE":
			p.Strict = map[bool]Switch{true: On, false: Off}[IsStrict(assignment.in(p.Text))]
		case !global && name == "AUTOCOMMIT":
			p.Autocommit = switches[strings.ToUpper(assignment.at(len(assignment)-1).text)]
			p.Understood = p.Understood && p.Autocommit != Untouched
		}
	}
	p.Commits = ns.startsWith("PASSWORD")
	p.expressions(ns)
	if slices.ContainsFunc(p.Tables, func(t Table) bool { return t.Use == Locks }) {
		p.Kind = ExclusiveRead
	}
}

var (
	ddlVerbs        = wordSet("ALTER CREATE DROP RENAME TRUNCATE OPTIMIZE REPAIR")
	ddlObjects      = wordSet("TABLE TABLES VIEW INDEX TRIGGER FUNCTION PROCEDURE EVENT DATABASE SCHEMA SEQUENCE USER ROLE")
	ifExists        = wordSet("IF NOT EXISTS")
	renameList      = wordSet(", TO")
	databaseOptions = wordSet("DEFAULT CHARACTER CHARSET COLLATE ENCRYPTION READ COMMENT")
)

func (p *parser) ddl(ns nodes) {
	before := ns.until(ddlObjects)
	rest := ns.from(len(before) + 1).skip(ifExists)
	p.Kind, p.Object, p.Commits = DDL, strings.TrimSuffix(ns.at(len(before)).keyword, "S"), !before.has("TEMPORARY")
	p.IfExists, p.OrReplace = ns.from(len(before)+1).startsWith("IF"), before.has("OR", "REPLACE")
	if p.Verb == "TRUNCATE" && p.Object == "" {
		p.Object, rest = "TABLE", ns
	}
	switch p.Object {
	case "DATABASE", "SCHEMA":
		name, _ := rest.at(0).objectName()
		p.Object, p.Database = "DATABASE", name.Name
		p.Understood = p.Understood && !databaseOptions[rest.at(0).keyword] // its name is left out
	case "FUNCTION", "PROCEDURE", "EVENT":
		p.addRoutine(rest.at(0))
	case "TRIGGER", "INDEX":
		if p.Object == "TRIGGER" {
			p.addRoutine(rest.at(0))
		}
		if rest.has("ON") {
			p.addTable(rest.after("ON").at(0), Writes)
		}
	case "TABLE", "VIEW", "SEQUENCE":
		p.tableDDL(rest)
	}
}

func (p *parser) tableDDL(ns nodes) {
	if p.Verb != "ALTER" && p.Verb != "CREATE" {
		for _, part := range ns.split(renameList) {
			p.addTable(part.at(0), Writes)
		}
		p.Makes = namesAfter(ns, "TO")
		return
	}
	p.addTable(ns.at(0), Writes)
	p.References, p.Makes = namesAfter(ns, "REFERENCES"), renamedTo(ns)
	if name, _ := ns.at(0).objectName(); p.Verb == "CREATE" {
		p.Makes = []Name{name}
	}
	ns = ns.from(1)
	p.Relinks = p.Verb == "ALTER" && (ns.has("FOREIGN") || ns.has("RENAME"))
	if p.Object == "VIEW" {
		p.nestedUse = Reads
	}
	for i, n := range ns {
		switch {
		case n.keyword == "TABLE" && p.Verb == "ALTER" && p.Object == "TABLE": // one that a partition is exchanged with, or converted from
			p.addTable(ns.at(i+1), Writes)
		case i == 0 && n.keyword == "LIKE":
			p.addTable(ns.at(1), Reads)
		case i == 0 && n.inner.startsWith("LIKE"):
			p.addTable(n.inner.at(1), Reads)
		case n.keyword == "UNION": // the parts of a MERGE table
			p.Understood = false
		case isQuery(ns[i:]) && n.keyword != "VALUES":
			p.Copies = p.Object == "TABLE"
			p.query(ns[i:], false)
			return
		}
	}
}

var (
	renameSigns  = wordSet("TO AS =")
	renamedParts = wordSet("COLUMN INDEX KEY")
)

// renamedTo is the new name that an ALTER gives its table, if any.
func renamedTo(ns nodes) (names []Name) {
	for _, change := range ns.split(comma) {
		target := change.after("RENAME").skip(renameSigns).at(0)
		if name, isName := target.objectName(); isName && !renamedParts[target.keyword] {
			names = append(names, name)
		}
	}
	return names
}

// namesAfter finds the name that follows each use of a keyword, inside parentheses too.
func namesAfter(ns nodes, keyword string) (names []Name) {
	for i, n := range ns {
		if name, isName := ns.at(i + 1).objectName(); isName && n.keyword == keyword {
			names = append(names, name)
		}
		names = append(names, namesAfter(n.inner, keyword)...)
	}
	return names
}

// tableList reads names between commas.
func (p *parser) tableList(ns nodes, use Use) {
	for _, part := range ns.split(comma) {
		p.addTable(part.at(0), use)
	}
}

// addTable reports false for the name of a query, and for what is no name.
func (p *parser) addTable(n node, use Use) bool {
	name, isName := n.objectName()
	isCommon := name.Schema == "" && slices.ContainsFunc(p.commonTables, func(common string) bool { return strings.EqualFold(common, name.Name) })
	switch {
	case !isName, endsTables[n.keyword]:
		p.Understood = false
	case n.keyword != "DUAL" && !isCommon:
		p.Tables = append(p.Tables, Table{Name: name, Use: use})
		return true
	}
	return false
}

func (p *parser) addRoutine(n node) {
	if name, isName := n.objectName(); isName {
		p.Routines = append(p.Routines, name)
	}
}
