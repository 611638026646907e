package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/model"
)

// kindOfState says which kind of lock above InnoDB a thread waits for, if any.
func kindOfState(state string) model.Kind {
	switch state {
	case "Waiting for global read lock":
		return model.KindGlobal
	case "Waiting for commit lock":
		return model.KindCommit
	case "Waiting for backup lock":
		return model.KindBackup
	case "Waiting for table flush":
		return model.KindFlush
	case "Waiting for table level lock":
		return model.KindTable
	case "User lock", "Waiting for locking service lock":
		return model.KindNamed
	}
	if strings.HasPrefix(state, "Waiting for ") && strings.HasSuffix(state, " metadata lock") {
		return model.KindMetadata
	}
	return ""
}

// findMetadataWaits covers every lock above InnoDB. Thread states show the
// waits on any server, so the lists of locks are read only when there is one.
func (r *reading) findMetadataWaits(ctx context.Context) {
	waiters := r.where(func(s *session) bool { return s.wait == nil && kindOfState(s.State) != "" })
	if len(waiters) > 0 || r.memory.instruments == nil {
		r.readInstruments(ctx)
	}
	if len(waiters) == 0 {
		return
	}
	claims, listed := r.readClaims(ctx)
	table, requests := claimTable{}, map[*session]claim{}
	slices.SortStableFunc(claims, func(a, b claim) int { return rootsFirst(a.owner, b.owner) })
	for _, c := range claims {
		if table.add(c); !c.granted {
			requests[c.owner] = c
		}
	}
	var inUse, unplaced []*session
	for _, s := range waiters {
		switch kind := kindOfState(s.State); {
		case kind == model.KindFlush || kind == model.KindTable:
			inUse = append(inUse, s)
		case requests[s].owner == nil && (!listed || s.Seconds >= settledSeconds):
			unplaced = append(unplaced, s)
		}
	}
	for _, c := range r.guessRequests(unplaced, table) {
		table.add(c)
		requests[c.owner] = c
	}
	guesses := holderGuesses{reading: r}
	for _, s := range waiters {
		if request, ok := requests[s]; ok {
			r.blameClaims(ctx, request, table, &guesses, listed)
		}
	}
	r.findTableUsers(ctx, inUse, claims)
}

// readClaims also reports whether pending requests are listed.
func (r *reading) readClaims(ctx context.Context) (claims []claim, pendingListed bool) {
	if r.memory.instruments.plugin { // MariaDB's performance_schema misses the upgrade of a lock
		return r.dialect.grantedLocks(r, ctx), false
	}
	if !r.memory.instruments.metadata {
		return nil, false
	}
	prepared := r.where(func(s *session) bool { return s.Role == model.Detached && s.Trx.Prepared })
	err := r.conn.Each(ctx, `SELECT object_type, object_schema, object_name, lock_type, lock_status, owner_thread_id
		FROM performance_schema.metadata_locks WHERE lock_status IN ('GRANTED', 'PENDING')`, func(row link.Row) {
		c := newClaim(row.Text("object_type"), row.Text("object_schema"), row.Text("object_name"), row.Text("lock_type"))
		c.owner, c.granted = r.byThread[row.Text("owner_thread_id")], row.Text("lock_status") == "GRANTED"
		if c.owner != nil {
			claims = append(claims, c)
			return
		}
		if c.granted && c.space == spaceTable {
			c.evidence = "the lock's owner has no connection, and neither has this prepared transaction"
			for _, c.owner = range prepared {
				claims = append(claims, c)
			}
		}
	})
	if err != nil {
		r.add(r.conn.Failure(model.SectionMetadata, "metadata_locks, so holders are inferred", err, needPerformanceSchema))
	}
	return claims, err == nil
}

func (r *reading) blameClaims(ctx context.Context, request claim, table claimTable, guesses *holderGuesses, listed bool) {
	s := request.owner
	wait := &model.Wait{Waiter: s.ID, Lock: request.lock(), Seconds: s.Seconds}
	inWay := table.against(request, true)
	if len(inWay) == 0 {
		inWay = table.against(request, false)
	}
	if len(inWay) == 0 {
		if listed && s.Seconds < settledSeconds {
			return
		}
		inWay = guesses.against(ctx, request)
	}
	s.wait = wait
	if len(inWay) == 0 {
		return
	}
	owners := make([]*session, len(inWay))
	for i, c := range inWay {
		owners[i] = c.owner
	}
	first := inWay[0]
	wait = blockedBy(*wait, owners, s)
	s.wait, wait.Held, wait.Queued, wait.Evidence = wait, first.mode, !first.granted, first.evidence
	if wait.Queued {
		wait.Evidence = cmp.Or(first.evidence, request.evidence)
	}
	if first.backupStage {
		wait.Lock.Kind = model.KindBackup
	}
}
