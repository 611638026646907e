package sqltext

import (
	"slices"
	"strings"
)

var (
	beforeTable = wordSet("FROM JOIN STRAIGHT_JOIN INTO TABLE TABLES VIEW")
	verbOfTable = wordSet("UPDATE INSERT REPLACE TRUNCATE")
	modifiers   = wordSet("LOW_PRIORITY HIGH_PRIORITY DELAYED IGNORE IF NOT EXISTS INTO TABLE")
	notTable    = wordSet("SELECT WITH DUAL FOR OUTFILE DUMPFILE LATERAL VALUES")
	endOfList   = wordSet("WHERE SET ON USING GROUP ORDER HAVING LIMIT VALUES VALUE SELECT ADD DROP MODIFY CHANGE ALTER UNION FOR WINDOW ENGINE ALGORITHM")
)

// Tables lists the tables that a statement names, as schema.table, with its
// target first. Tables behind views, triggers and foreign keys are not seen.
func Tables(sql, schema string) []string {
	tokens := code(sql)
	onNamesTable := IsDDL(sql) && (find(tokens, "INDEX") > 0 || find(tokens, "TRIGGER") > 0)
	var tables []string
	expect, inList := false, false
	for i := 0; i < len(tokens); i++ {
		t, keyword := tokens[i], ""
		if expect { // no string can stand here, so double quotes are ANSI_QUOTES
			t = t.asName()
		}
		if t.class == word {
			keyword = strings.ToUpper(t.text)
		}
		switch {
		case expect && modifiers[keyword], expect && t.is("("): // a view's definition has its joins in parentheses
		case expect && t.isName() && !notTable[keyword]:
			table := qualify(schema, t.name())
			if i+2 < len(tokens) && tokens[i+1].is(".") && tokens[i+2].asName().isName() {
				table = qualify(t.name(), tokens[i+2].asName().name())
				i += 2
			}
			if !slices.Contains(tables, table) {
				tables = append(tables, table)
			}
			expect, inList = false, true
		case beforeTable[keyword], i == 0 && verbOfTable[keyword], keyword == "TO" && tokens[0].is("RENAME"), inList && t.is(","):
			expect = true
		case onNamesTable && keyword == "ON" && len(tables) == 0:
			expect = true
		default:
			expect = false
			inList = inList && !endOfList[keyword] && !t.is("(") && !t.is(")")
		}
	}
	return tables
}

// WriteLocked lists the tables that a LOCK TABLES statement locks for writing.
func WriteLocked(sql, schema string) []string {
	var tables []string
	for part := range strings.SplitSeq(sql, ",") {
		if Verb(part) != "LOCK" {
			part = "LOCK TABLES " + part
		}
		if Has(part, "WRITE") {
			tables = append(tables, Tables(part, schema)...)
		}
	}
	return tables
}

// Routines lists what may be stored programs in a statement, as schema.name:
// the one that a DDL or a CALL names, and each call that is no known built-in.
func Routines(sql, schema string) []string {
	tokens := code(sql)
	var names []string
	for i, t := range tokens {
		if !t.isName() || i == 0 || i+1 < len(tokens) && tokens[i+1].is(".") {
			continue
		}
		owner, start := schema, i
		if i >= 3 && tokens[i-1].is(".") {
			owner, start = tokens[i-2].name(), i-2
		}
		named := beforeRoutine[strings.ToUpper(tokens[start-1].text)] && !modifiers[strings.ToUpper(t.text)]
		called := i+1 < len(tokens) && tokens[i+1].is("(") && !harmlessCalls[strings.ToUpper(t.text)] && i != insertTarget(tokens)
		if named || called {
			names = append(names, qualify(owner, t.name()))
		}
	}
	return names
}

var beforeRoutine = wordSet("FUNCTION PROCEDURE TRIGGER EVENT CALL EXISTS")

func qualify(schema, table string) string {
	if schema == "" {
		return table
	}
	return schema + "." + table
}

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

// SameTable compares two names that may differ in case or lack a schema.
func SameTable(a, b string) bool {
	if len(a) < len(b) {
		a, b = b, a
	}
	cut := len(a) - len(b)
	return b != "" && strings.EqualFold(a[cut:], b) && (cut == 0 || a[cut-1] == '.' && !strings.Contains(b, "."))
}
