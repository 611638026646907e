package innodb

import (
	"regexp"
	"strings"

	"locktop/internal/sqltext"
)

// structure matches the whole of each line that holds only ids, counts and names.
var structure = regexp.MustCompile(`^(?:-*|\d[\d :-]+(?: (?:0x)?[0-9a-f]+)?` +
	`|\*\*\* +(?:\(\d+\) )?[A-Z ,():]+(?:\(?\d+\)?:?)?` +
	`|TRANSACTION [0-9a-fA-Fx ()]+, ACTIVE [\w ,()-]+` +
	`|mysql tables in use \d+, locked \d+` +
	`|[A-Z ]*\d+ lock struct\(s\)[\w ,()]*` +
	`|(?:MySQL|MariaDB) thread id \d+, [\w ,.:%-]+` +
	`|(?:RECORD LOCKS space id|TABLE LOCK table) [^']+ trx id [\w -]+` +
	`|Record lock, heap no \d+[\w :;]*)$`)

// MaskReport hides the values in a raw report: the statements' literals, the
// records' bytes, and every line that is not known to be harmless.
func MaskReport(raw string) string {
	var out, sql []string
	inStatement := false
	endStatement := func() {
		if len(sql) > 0 {
			out = append(out, sqltext.Mask(strings.Join(sql, "\n")))
		}
		sql, inStatement = nil, false
	}
	for line := range strings.SplitSeq(raw, "\n") {
		known := structure.MatchString(line)
		if inStatement && (!known || !strings.HasPrefix(line, "***") && !isLockLine(line)) {
			sql = append(sql, line)
			continue
		}
		endStatement()
		switch {
		case isFieldLine(line):
			line = line[:digits(line)] + ": ?"
		case !known:
			line = "?"
		default:
			inStatement = isThreadLine(line)
		}
		out = append(out, line)
	}
	endStatement()
	return strings.Join(out, "\n")
}
