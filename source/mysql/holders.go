package mysql

import (
	"context"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/resolve"
)

// Holders lists those who are in the way of a DDL on the tables, or else of a plan's statements. It takes no lock.
func (s *server) Holders(ctx context.Context, names []string, plan ...model.Planned) (holders model.Holders, err error) {
	err = s.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		if holders, err = live.Question(ctx, conn, names, plan); err != nil {
			return err
		}
		followPlan(ctx, conn, holders.Plan)
		in := resolve.Input{Purpose: resolve.Holders, Plan: holders.Plan, Memory: *s.memory.Load()}
		if plan == nil {
			for _, table := range holders.Tables {
				in.Plan = append(in.Plan, model.Planned{Statement: model.SQL("ALTER TABLE " + sqltext.QuoteTable(table) + " FORCE")})
			}
		}
		result := s.gather(ctx, conn, &in)
		s.memory.Store(&result.Memory)
		holders.Holders, holders.Caveat, holders.Blind = result.Holders.Holders, result.Holders.Caveat, result.Snapshot.Blind()
		if !holders.Caveat.IsZero() {
			markRoutineChanges(holders.Plan)
		}
		// Without the list of locks, a transaction that cannot be seen may be a holder.
		for _, n := range result.Snapshot.Notices {
			unseen := n.Section == model.SectionTransactions && !holders.Caveat.IsZero()
			if holders.Blind == nil && (result.Snapshot.Coverage != model.Whole || unseen) {
				holders.Blind = &n
			}
		}
		if holders.Blind == nil {
			holders.Coverage = result.Snapshot.Coverage
		}
		return nil
	})
	return holders, err
}
