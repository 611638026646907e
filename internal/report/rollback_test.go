package report

import (
	"slices"
	"testing"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/model"
)

var stock = sample.Hold{ID: "11", Table: "stock"}

func idleFor(seconds int) *sample.Night { return new(sample.Night).Quiet(10).Stall(stock, 3, seconds) }

// besideAnother moves two waiters behind connection 12, which rolls back from the tenth reading on.
func besideAnother(n *sample.Night) *sample.Night {
	for at, s := range n.Readings[10:] {
		other, trx := s.Sessions[0], *s.Sessions[0].Trx
		other.ID, other.Trx, other.Holds = "12", &trx, slices.Clone(other.Holds)
		trx.ID, trx.RollingBack, other.Idle = "912", at >= 10, at < 10
		for i := range 2 {
			w := &s.Waits[i]
			w.Blockers, w.Lock.Place, w.Lock.Key = []string{"12"}, "other", "id=2"
			other.Holds[0].Lock = w.Lock
		}
		s.Sessions = append(s.Sessions, other)
	}
	return n
}

func TestARollbackDoesNotBecomeTheCause(t *testing.T) {
	next := sample.Hold{ID: "12", Table: "stock", Since: 29}
	for name, c := range map[string]struct {
		night *sample.Night
		root  string
	}{
		"with as many waiters":   {idleFor(10).RollBack(stock, 3, 10), "idle for 19s in an open transaction; locked at stock.py:12\n"},
		"as more waiters come":   {idleFor(10).RollBack(stock, 40, 10), "locked at stock.py:12; 40 waited while 11 rolled back\n"},
		"before a smaller stall": {idleFor(10).RollBack(stock, 40, 10).Stall(next, 4, 5), "while 11 rolled back; at other times they waited behind 12\n"},
		"after only one reading": {idleFor(1).RollBack(stock, 3, 10), "idle for 10s in an open transaction; locked at stock.py:12\n"},
		"of the lesser root":     {besideAnother(new(sample.Night).Quiet(10).Stall(stock, 10, 20)), "10 blocked by 2 connections"},
	} {
		t.Run(name, func(t *testing.T) {
			ticket := ticketsOf(t, c.night.Quiet(20))[0]
			labtest.Contains(t, ticket, "Cause: Idle for", c.root)
			labtest.Lacks(t, ticket, "Rolling back")
		})
	}
}

func TestAWorseStallAfterARollbackIsThePeak(t *testing.T) {
	n := idleFor(10).RollBack(stock, 40, 10).Stall(sample.Hold{ID: "12", Table: "stock", Since: 29}, 50, 5).Quiet(20)
	ticket := ticketsOf(t, n)[0]
	labtest.Contains(t, ticket, "Impact: 50 or more connections waited at once", "Root: 50 blocked by 12")
	labtest.Lacks(t, ticket, "while 11 rolled back")
}

func TestALaterTransactionsRollbackHasItsOwnCause(t *testing.T) {
	n := idleFor(10).RollBack(sample.Hold{ID: "11", Table: "orders", Since: 20}, 40, 30).Quiet(20)
	labtest.Contains(t, ticketsOf(t, n)[0], "Root: 40 blocked", "orders.py")
}

func TestAKilledStatementsRollbackIsNoFailure(t *testing.T) {
	kill := sample.Kill(stock.ID, 19)
	kill.Mode = model.KillQuery
	ticket := ticketsOf(t, idleFor(10).RollBack(stock, 3, 10).Quiet(20), recording.Entry{Kill: &kill})[0]
	labtest.Contains(t, ticket, "That held", "Ended: by the kill")
}

// The sender tells of a kill again when its rollback has ended.
func TestAKillWithALongRollbackIsOneKill(t *testing.T) {
	for _, mode := range []model.KillMode{model.KillQuery, model.KillConnection} {
		for _, n := range []*sample.Night{idleFor(10).RollBack(stock, 3, 20).Quiet(20), new(sample.Night).Quiet(60)} {
			sent := sample.Kill(stock.ID, 19)
			sent.Mode, sent.Outcome, sent.Detail, sent.Target.SeenAt = mode, model.RollingBack, model.Quote("rows left to undo"), sample.At(18)
			ended := sent
			ended.At, ended.Outcome, ended.Detail = sample.At(40), model.Gone, model.Quote("its locks are released")
			memory := memoryOf(n, recording.Entry{Kill: &sent}, recording.Entry{Kill: &ended})
			s, err := study.Of(t.Context(), memory, study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords})
			labtest.Check(t, err)
			if len(s.Kills) != 1 || !s.Kills[0].At.Equal(sent.At) {
				t.Errorf("%s: %d kills are listed", mode, len(s.Kills))
			}
			labtest.Contains(t, Markdown(s, nil), "gone: its locks are released")
		}
	}
}
