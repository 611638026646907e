package alter

import (
	"regexp"
	"slices"
	"strconv"

	"locktop/internal/footprint"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

var (
	lastLimit = regexp.MustCompile(`(?i)\bLIMIT\s+(\d+)\s*$`)
	between   = regexp.MustCompile(`(?i)\bBETWEEN\b|>.*<|<.*>`)
	narrows   = regexp.MustCompile(`(?i)\b(WHERE|JOIN)\b`)
)

// scan is for a statement that locks most rows of a table, which stops writes as a copy does.
func (m *Migration) scan(st *sqltext.Statement, schema string) (worst *model.Effect) {
	if limit := lastLimit.FindStringSubmatch(st.Text); limit != nil {
		if rows, err := strconv.ParseInt(limit[1], 10, 64); err == nil && (&model.TableSize{Rows: rows}).IsSmall() {
			return nil
		}
	}
	session := footprint.Session{Dialect: m.Dialect, Catalog: m.Catalog, Schema: schema, Isolation: m.Isolation}
	claims := slices.DeleteFunc(footprint.Of(st, session).Claims(), func(c footprint.Claim) bool {
		return c.Via != nil || c.Span > footprint.Scan || c.Index == ""
	})
	// Of one table's claims, the first finds the rows. A key leads to few of them, and so does a join that begins with one.
	claims = slices.CompactFunc(claims, func(a, b footprint.Claim) bool { return a.Visit == b.Visit })
	if slices.ContainsFunc(claims, func(c footprint.Claim) bool { return c.Keys != nil }) || st.Inserts() && !st.Copies {
		return nil
	}
	for _, claim := range claims {
		e := &model.Effect{Table: claim.Table, Why: reason.MayLockManyRows, Size: m.size(claim.Table), Safer: model.InBatches}
		switch {
		case claim.Span == footprint.Scan && claim.Gaps, !narrows.MatchString(st.Shape):
			e.BlocksWrites, e.Why = new(true), reason.LocksAllRows
		case between.MatchString(st.Shape):
			continue
		}
		if worst == nil || !worst.Stops() && (e.Stops() || e.MayStop()) {
			worst = e
		}
	}
	return worst
}
