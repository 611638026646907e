package mysql

import (
	"context"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/resolve"
)

// Holders lists those whom a DDL on the tables would wait for. It takes no lock.
func (s *server) Holders(ctx context.Context, names []string) (holders model.Holders, err error) {
	err = s.Link.Use(ctx, link.Poll, func(ctx context.Context, conn *link.Conn) error {
		if holders.Tables, err = live.FindTables(ctx, conn, names); err != nil {
			return err
		}
		result := s.gather(ctx, conn, &resolve.Input{Purpose: resolve.Holders, Tables: holders.Tables, Memory: *s.memory.Load()})
		s.memory.Store(&result.Memory)
		holders.Holders, holders.Caveat, holders.Blind = result.Holders.Holders, result.Holders.Caveat, result.Snapshot.Blind()
		// Without the list of locks, a transaction that cannot be seen may be a holder.
		for _, n := range result.Snapshot.Notices {
			unseen := n.Section == model.SectionTransactions && holders.Caveat != ""
			if holders.Blind == nil && (result.Snapshot.Incomplete || unseen) {
				holders.Blind = &n
			}
		}
		return nil
	})
	return holders, err
}
