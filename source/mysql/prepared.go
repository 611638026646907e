package mysql

import (
	"context"
	"fmt"
	"slices"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

// readPrepared lists the prepared XA transactions, when one of them blocks somebody.
func (r *reading) readPrepared(ctx context.Context) {
	prepared := func(id string) bool { return r.sessions[id].Role == model.Detached && r.sessions[id].Trx.Prepared }
	if len(r.where(func(s *session) bool { return s.wait != nil && slices.ContainsFunc(s.wait.Blockers, prepared) })) == 0 {
		return
	}
	err := r.conn.Each(ctx, "XA RECOVER", func(row link.Row) {
		data := row.Text("data")
		split := min(max(int(row.Int("gtrid_length")), 0), len(data))
		r.snap.Prepared = append(r.snap.Prepared,
			fmt.Sprintf("%s,%s,%d", sqltext.Quote(data[:split]), sqltext.Quote(data[split:]), row.Int("formatid")))
	})
	if err == nil {
		return
	}
	// MySQL 8 reports the missing privilege as a fatal XA error.
	n := r.conn.Failure(model.SectionWaits, "XA RECOVER", err, r.dialect.xaPrivilege)
	if link.Number(err) == 1401 && r.dialect.xaPrivilege != "" {
		n.Problem, n.Fix = "this account may not run XA RECOVER", r.conn.Grant(r.dialect.xaPrivilege)
	}
	r.add(n)
}
