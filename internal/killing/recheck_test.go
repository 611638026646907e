package killing

import (
	"testing"
	"time"

	"locktop/internal/reason"
	"locktop/model"
)

// scene is 8 behind 7, some seconds after it was first shown.
func scene(later float64, idle bool) *model.Snapshot {
	holder := model.Session{ID: "7", User: "app", Idle: idle, Time: model.Clocked(30 + later), StatementID: "100"}
	if holder.Trx = &(model.Transaction{ID: "50", Started: 1000, Changed: 1}); !idle {
		holder.Statement = "UPDATE stock SET qty = 0"
	}
	return &model.Snapshot{
		TakenAt: time.Unix(int64(later), 0), Server: model.Server{Run: model.Run{ID: "db1"}}, Coverage: model.Whole,
		Sessions: []model.Session{holder, {ID: "8", Statement: "DELETE FROM stock", Time: model.Clocked(20 + later)}},
		Waits: []model.Wait{{
			Waiter: "8", Blockers: []string{"7"}, Certainty: model.Sure, Lock: model.Lock{Kind: model.KindRow, Object: "shop.stock"}, Age: model.Clocked(20 + later),
		}},
	}
}

func TestEachGuardOfTheRecheck(t *testing.T) {
	type change func(s *model.Snapshot, holder *model.Session)
	nothing := func(*model.Snapshot, *model.Session) {}
	movedOn := func(_ *model.Snapshot, h *model.Session) { h.StatementID, h.Time = "101", model.Clocked(0) }
	noTransaction := func(_ *model.Snapshot, h *model.Session) { h.Trx = nil }
	lockTables := func(grant int64) change {
		return func(s *model.Snapshot, h *model.Session) {
			s.Waits[0].Lock.Kind, s.Waits[0].Held, h.Trx = model.KindMetadata, "SHARED_NO_READ_WRITE", nil
			h.Holds = []model.Hold{{Lock: s.Waits[0].Lock, Grant: grant}}
		}
	}
	newWaiter := func(s *model.Snapshot, _ *model.Session) { s.Waits[0].Age = model.Clocked(1) }
	timeless := func(_ *model.Snapshot, h *model.Session) { h.StatementID, h.Time = "", model.Interval{} }
	youngWaiter := func(s *model.Snapshot, _ *model.Session) { s.Waits[0].Age = model.AtLeast(0.1) }
	slowReading := func(s *model.Snapshot, _ *model.Session) { s.Cost, s.Waits[0].Age = 3*time.Second, model.Clocked(22) }
	idleSoonAfter := func(s *model.Snapshot, h *model.Session) {
		h.Time, s.Waits[0].Age = model.Exactly(300.2), model.Exactly(300.5)
	}
	for name, c := range map[string]struct {
		running, query, ofWaiter bool
		before                   change
		since                    []change
		want                     model.Reason
	}{
		"unchanged":          {},
		"unchanged, running": {running: true, query: true},
		"a batch goes on":    {running: true, since: []change{movedOn}},
		"its waiter stayed":  {running: true, before: lockTables(0), since: []change{lockTables(0), movedOn}},
		"the same grant":     {running: true, before: lockTables(5), since: []change{lockTables(5), movedOn, newWaiter}},

		"no time, a query":  {running: true, query: true, since: []change{timeless}, want: reason.OtherStatement},
		"no time, idle":     {since: []change{timeless}, want: reason.NoLongerIdle},
		"woken, fine timer": {before: idleSoonAfter, since: []change{movedOn}, want: reason.NoLongerIdle},
		"a young waiter":    {running: true, before: lockTables(0), since: []change{lockTables(0), movedOn, youngWaiter}, want: reason.MayHaveTakenAgain},
		"a slow reading":    {running: true, before: lockTables(0), since: []change{lockTables(0), movedOn, slowReading}, want: reason.MayHaveTakenAgain},

		"restarted":     {since: []change{func(s *model.Snapshot, _ *model.Session) { s.Server.Run.Started = 9 }}, want: reason.OtherServer},
		"gone":          {since: []change{func(s *model.Snapshot, _ *model.Session) { s.Sessions = s.Sessions[1:] }}, want: reason.AlreadyGone},
		"another user":  {since: []change{func(_ *model.Snapshot, h *model.Session) { h.User = "ops" }}, want: reason.IDReused},
		"another host":  {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Host = "web2" }}, want: reason.IDReused},
		"another node":  {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Node = "far" }}, want: reason.IDReused},
		"another id":    {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Trx.ID = "51" }}, want: reason.OtherTransaction},
		"another start": {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Trx.Started += 5 }}, want: reason.OtherTransaction},
		"no id":         {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Trx.ID, h.Trx.Started = "", 0 }, movedOn}, want: reason.TransactionUnchecked},
		"committed":     {since: []change{noTransaction}, want: reason.TransactionEnded},
		"begun":         {before: noTransaction, since: []change{movedOn}, want: reason.BeganTransaction},
		"idle query":    {query: true, want: reason.RunsNothing},
		"next query":    {running: true, query: true, since: []change{movedOn}, want: reason.OtherStatement},
		"grown":         {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Trx.Changed = 50_000 }}, want: reason.HasGrown},
		"woken":         {since: []change{movedOn}, want: reason.NoLongerIdle},
		"new grant":     {running: true, before: lockTables(5), since: []change{lockTables(6), movedOn}, want: reason.TookAgain},
		"new waiter":    {running: true, before: lockTables(0), since: []change{lockTables(0), movedOn, newWaiter}, want: reason.MayHaveTakenAgain},
		"served":        {ofWaiter: true, since: []change{func(s *model.Snapshot, _ *model.Session) { s.Waits = nil }}, want: reason.NoLongerWaits},
		"another lock":  {since: []change{func(s *model.Snapshot, _ *model.Session) { s.Waits[0].Lock.Object = "shop.orders" }}, want: reason.OtherLock},
		"no waiter":     {since: []change{func(s *model.Snapshot, _ *model.Session) { s.Waits = nil }}, want: reason.BlocksNobody},
		"system":        {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Role = model.System }}, want: reason.SystemThread},
		"detached":      {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Role = model.Detached }}, want: reason.HasNoConnection},
		"job":           {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Role = model.Job }}, want: reason.IsAJob},
		"rolling back":  {since: []change{func(_ *model.Snapshot, h *model.Session) { h.Trx.RollingBack = true }}, want: reason.AlreadyRollingBack},
	} {
		shown, fresh := scene(0, !c.running), scene(5, !c.running)
		if c.before == nil {
			c.before = nothing
		}
		c.before(shown, &shown.Sessions[0])
		for _, change := range c.since {
			change(fresh, &fresh.Sessions[0])
		}
		id, mode := map[bool]string{false: "7", true: "8"}[c.ofWaiter], map[bool]model.KillMode{false: model.KillConnection, true: model.KillQuery}[c.query]
		if got := Changed(model.Link(shown).Target(id), fresh, mode); !got.Is(c.want) {
			t.Errorf("%s: the recheck says %q, not %q", name, got.Code, c.want.Code)
		}
	}
}
