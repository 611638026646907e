package sqltext

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Explainable is a statement that passed the text checks for a plain EXPLAIN.
type Explainable struct {
	// SQL is the statement without comments and without locking clauses,
	// which do not change the plan but can make EXPLAIN wait for the row.
	SQL string
	// Names holds every identifier, for the server to check against its views.
	Names []string
	// Calls holds every word before a parenthesis, for the server to check
	// against its stored functions: one may carry a newer release's built-in name.
	Calls []string
	// Subquery is set when a SELECT stands inside the statement.
	Subquery bool
}

var (
	explainVerbs = wordSet("SELECT INSERT REPLACE UPDATE DELETE WITH")
	// The optimizer may evaluate any of these, and none has a side effect.
	harmlessCalls = wordSet(`SELECT FROM WHERE JOIN ON USING AND OR XOR NOT IN EXISTS AS BY SET VALUES VALUE ROW
		ALL ANY SOME UNION DISTINCT HAVING WHEN THEN ELSE CASE BETWEEN LIKE IS DIV MOD INDEX KEY PARTITION OVER
		INTERVAL MATCH AGAINST LATERAL BINARY CHAR DECIMAL DATETIME
		ABS ADDDATE ASCII AVG BIN_TO_UUID CAST CEIL CEILING CHAR_LENGTH COALESCE CONCAT CONCAT_WS CONV CONVERT
		CONVERT_TZ COUNT CRC32 CURDATE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURTIME DATE DATEDIFF DATE_ADD
		DATE_FORMAT DATE_SUB DAY DAYOFWEEK DENSE_RANK ELT EXTRACT FIELD FIND_IN_SET FLOOR FORMAT FROM_UNIXTIME
		GREATEST GROUP_CONCAT HEX HOUR IF IFNULL INET_ATON INET_NTOA INSTR ISNULL JSON_ARRAY JSON_CONTAINS
		JSON_EXTRACT JSON_OBJECT JSON_SET JSON_UNQUOTE LAG LAST_DAY LEAD LEAST LEFT LENGTH LOCATE LOWER LPAD LTRIM
		MAX MD5 MIN MINUTE MONTH NOW NULLIF POW POWER RAND RANK REPLACE RIGHT ROUND ROW_NUMBER RPAD RTRIM SECOND
		SHA1 SHA2 SIGN SQRT STR_TO_DATE SUBDATE SUBSTR SUBSTRING SUBSTRING_INDEX SUM SYSDATE TIME TIMEDIFF
		TIMESTAMP TIMESTAMPADD TIMESTAMPDIFF TO_DAYS TRIM TRUNCATE UNHEX UNIX_TIMESTAMP UPPER UTC_TIMESTAMP UUID
		UUID_TO_BIN WEEK YEAR`)
)

// ForExplain accepts one complete SELECT or DML statement that calls only
// known built-in functions. Otherwise the error says why not.
func ForExplain(sql string) (Explainable, error) {
	if !explainVerbs[FirstWord(sql)] {
		return Explainable{}, errors.New("only SELECT, INSERT, REPLACE, UPDATE and DELETE have a plan")
	}
	plain, err := withoutComments(sql)
	if err != nil {
		return Explainable{}, err
	}
	tokens := code(plain)
	if err := checkEffects(tokens); err != nil {
		return Explainable{}, err
	}
	e := Explainable{SQL: withoutLockingClauses(plain), Subquery: find(tokens[1:], "SELECT") >= 0 || find(tokens, "(", "TABLE") >= 0}
	target := insertTarget(tokens)
	for i, t := range tokens {
		if t.class == text && t.text[0] == '"' { // a name under ANSI_QUOTES
			t = token{word, t.text[1 : len(t.text)-1]}
		}
		if !t.isName() && t.class != number { // a name may start with a digit
			continue
		}
		if !slices.Contains(e.Names, t.name()) && strings.Trim(t.text, "0123456789.") != "" {
			e.Names = append(e.Names, strings.Split(t.name(), ".")...)
		}
		if i == target || i+1 == len(tokens) || !tokens[i+1].is("(") {
			continue
		}
		if tokens[i].class != word || !harmlessCalls[strings.ToUpper(t.text)] || i > 0 && tokens[i-1].is(".") {
			return Explainable{}, fmt.Errorf("it calls %s(), which EXPLAIN could run and which is not a known harmless function", Mask(tokens[i].text))
		}
		e.Calls = append(e.Calls, t.text)
	}
	return e, nil
}

func withoutComments(sql string) (string, error) {
	var out strings.Builder
	for t := range scan(sql) {
		hint := strings.HasPrefix(t.text, "/*+") && !strings.Contains(strings.ToUpper(t.text), "SET_VAR") &&
			!strings.Contains(strings.ToUpper(t.text), "MAX_EXECUTION_TIME")
		switch {
		case t.class == unsure:
			return "", errors.New("its text is cut off, or its quoting depends on the session's sql_mode")
		case t.class == comment && isExecutable(t.text):
			return "", errors.New("it holds a version comment, which the server would execute")
		case t.class == comment && !hint:
			out.WriteByte(' ')
		default:
			out.WriteString(t.text)
		}
	}
	return strings.TrimRight(out.String(), "; \t\r\n"), nil
}

func checkEffects(tokens []token) error {
	switch {
	case find(tokens, ";") >= 0:
		return errors.New("it is more than one statement")
	case find(tokens, "?") >= 0:
		return errors.New("it is a prepared statement, and its values are not known")
	case find(tokens, ".", ".", ".") >= 0:
		return errors.New("its text is cut off")
	case find(tokens, ":", "=") >= 0, find(tokens, "INTO") >= 0 && insertTarget(tokens) < 0:
		return errors.New("it assigns to a variable or writes a file")
	case find(tokens, "NEXT", "VALUE") >= 0, find(tokens, "NEXTVAL") >= 0:
		return errors.New("it advances a sequence")
	}
	return nil
}

// insertTarget is the position of an INSERT's table name, which may stand
// before a parenthesis without being a call.
func insertTarget(tokens []token) int {
	if !tokens[0].is("INSERT") && !tokens[0].is("REPLACE") {
		return -1
	}
	i := 1
	for i < len(tokens) && tokens[i].class == word && modifiers[strings.ToUpper(tokens[i].text)] {
		i++
	}
	if i+2 < len(tokens) && tokens[i+1].is(".") {
		i += 2
	}
	return i
}

// withoutLockingClauses leaves every other token, in each subquery and each half of a UNION.
func withoutLockingClauses(sql string) string {
	tokens := code(sql)
	var out strings.Builder
	at, skipping := 0, 0
	for t := range scan(sql) {
		isCode := t.class != space && t.class != comment
		if isCode && skipping == 0 {
			skipping = lockingClauseLength(tokens[at:])
		}
		if skipping == 0 {
			out.WriteString(t.text)
		}
		if isCode {
			at, skipping = at+1, max(skipping-1, 0)
		}
	}
	return strings.TrimSpace(out.String())
}

// lockingClauseLength counts the tokens of a locking clause at the start, with its options.
func lockingClauseLength(tokens []token) int {
	n := 0
	next := func(keywords ...string) bool {
		end := min(n+len(keywords), len(tokens))
		if find(tokens[n:end], keywords...) != 0 {
			return false
		}
		n = end
		return true
	}
	if !next("FOR", "UPDATE") && !next("FOR", "SHARE") && !next("LOCK", "IN", "SHARE", "MODE") {
		return 0
	}
	for more := next("OF"); more && n < len(tokens); more = next(",") || next(".") {
		n++
	}
	if next("WAIT") {
		return min(n+1, len(tokens))
	}
	if !next("NOWAIT") {
		next("SKIP", "LOCKED")
	}
	return n
}
