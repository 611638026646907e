package innodb

import (
	"regexp"
	"strings"

	"locktop/internal/sqltext"
)

// structure matches the whole of each line that holds only ids, counts and names.
var structure = regexp.MustCompile(`^(?:-*|\d[\d :-]+(?: (?:0x)?[0-9a-f]+)?` +
	`|TRANSACTION [0-9a-fA-Fx ()]+, ACTIVE [\w ,()-]+` +
	`|mysql tables in use \d+, locked \d+` +
	`|[A-Z ]*\d+ lock struct\(s\)[\w ,()]*` +
	`|(?:MySQL|MariaDB) thread id \d+, [\w ,.:%-]+` +
	`|(?:RECORD LOCKS space id|TABLE LOCK table) [^']+ trx id [\w -]+` +
	`|Record lock, heap no \d+[\w :;]*)$`)

// MaskReport hides the values in a raw report: the statements' literals, the
// records' bytes, and every line that is not known to be harmless.
func MaskReport(raw string) string {
	return rewriteReport(raw, sqltext.Mask, func(line string) string {
		switch {
		case isFieldLine(line):
			return maskField(line)
		case heading.MatchString(line), structure.MatchString(line):
			return line
		}
		return "?"
	})
}

// HideReportPasswords hides those of the statements. Where there was one, a
// record may hold it too, so their bytes are hidden as well.
func HideReportPasswords(raw string) string {
	if sqltext.HidePasswords(raw) == raw && !sqltext.HoldsPassword(raw) {
		return raw
	}
	return rewriteReport(raw, sqltext.HidePasswords, func(line string) string {
		if isFieldLine(line) {
			return maskField(line)
		}
		return sqltext.HidePasswords(line)
	})
}

func maskField(line string) string { return line[:digits(line)] + ": ?" }

// rewriteReport passes each whole statement through one function, and each other line through another.
func rewriteReport(raw string, statement, other func(string) string) string {
	var out []string
	var sql statementLines
	inStatement := false
	endStatement := func() {
		trailer := sql.cutTrailer()
		if len(sql.lines) > 0 {
			out = append(out, statement(strings.Join(sql.lines, "\n")))
		}
		for _, line := range trailer {
			out = append(out, other(cleanLine(line).text))
		}
		sql.lines, inStatement = nil, false
	}
	for line := range strings.SplitSeq(raw, "\n") {
		if inStatement && (sql.inLiteral(line) || !heading.MatchString(line) && !sql.ownsLock(line)) {
			sql.lines = append(sql.lines, line)
			continue
		}
		endStatement()
		if isTransactionLine(line) {
			sql.trx = transactionID(line)
		}
		inStatement = isThreadLine(line)
		out = append(out, other(line))
	}
	endStatement()
	return strings.Join(out, "\n")
}
