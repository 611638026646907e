package report

import (
	"slices"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/present"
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
		"before a smaller stall": {idleFor(10).RollBack(stock, 40, 10).Stall(next, 4, 5), "rolled back; at other times they waited behind 12"},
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

// longKill is the sender's two accounts of a kill at second 19: that it rolls back, and that this has ended.
func longKill(mode model.KillMode, end int) (sent, ended model.Kill) {
	sent = sample.Kill(stock.ID, 19)
	sent.Mode, sent.Outcome, sent.Detail, sent.Target.SeenAt = mode, model.RollingBack, model.Quote("rows left to undo"), sample.At(18)
	ended = sent
	ended.At, ended.Outcome, ended.Detail = sample.At(end), model.Gone, model.Quote("its locks are released")
	return sent, ended
}

func TestAKillQueryHasHeldOnlyIfItsRollbackLetsGo(t *testing.T) {
	sent, ended := longKill(model.KillQuery, 40)
	gaveUp := func() *sample.Night { return idleFor(10).RollBack(stock, 3, 10).TimeOut().RollBack(stock, 0, 10) }
	for want, n := range map[string]*sample.Night{
		"That held.\n- Ended: by the kill":                                                  idleFor(10).RollBack(stock, 3, 20).Quiet(20),
		"That held.\n- Ended: the waiters timed out, and the holder was then ended by the":  gaveUp().Quiet(20),
		"That did not hold: others stood still afterwards.\n- Ended: the waiters timed out": gaveUp().Idle(stock, 30).Quiet(20),
	} {
		labtest.Contains(t, ticketsOf(t, n, recording.Entry{Kill: &sent}, recording.Entry{Kill: &ended})[0], want)
	}
}

func TestALaterKillsRollbackDoesNotExcuseAnEarlierKill(t *testing.T) {
	query, connection := sample.Kill(stock.ID, 19), sample.Kill(stock.ID, 21)
	query.Mode, connection.At = model.KillQuery, connection.At.Add(time.Second/5)
	ticket := ticketsOf(t, idleFor(12).RollBack(stock, 3, 20).Quiet(20), recording.Entry{Kill: &query}, recording.Entry{Kill: &connection})[0]
	labtest.Contains(t, ticket, "KILL QUERY 11 by dba@bastion. That did not hold", "KILL CONNECTION 11 by dba@bastion. That held")
}

func TestTheEndOfARollbackIsNoKillOfALaterIncident(t *testing.T) {
	sent, ended := longKill(model.KillQuery, 55)
	n := idleFor(10).RollBack(stock, 3, 5).TimeOut().RollBack(stock, 0, 25).Stall(sample.Hold{ID: "13", Table: "orders", Since: 30}, 3, 20).Quiet(20)
	labtest.Contains(t, ticketsOf(t, n, recording.Entry{Kill: &sent}, recording.Entry{Kill: &ended})[1], "no kill was recorded")
}

func TestTwoKillsFromOneReadingAreTwo(t *testing.T) {
	first, second := longKill(model.KillQuery, 40)
	first.Outcome = model.Unconfirmed
	ticket := ticketsOf(t, idleFor(31).Quiet(20), recording.Entry{Kill: &first}, recording.Entry{Kill: &second})[0]
	labtest.Contains(t, ticket, "(unconfirmed). That did not hold", "That held")
}

func TestAKillWithALongRollbackIsOneKill(t *testing.T) {
	for _, mode := range []model.KillMode{model.KillQuery, model.KillConnection} {
		for _, n := range []*sample.Night{idleFor(10).RollBack(stock, 3, 20).Quiet(20), new(sample.Night).Quiet(60)} {
			sent, ended := longKill(mode, 40)
			memory := memoryOf(n, recording.Entry{Kill: &sent}, recording.Entry{Kill: &ended})
			s, err := study.Of(t.Context(), memory, study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords})
			labtest.Check(t, err)
			if len(s.Kills) != 1 || !s.Kills[0].At.Equal(sent.At) {
				t.Errorf("%s: %d kills are listed", mode, len(s.Kills))
			}
			labtest.Contains(t, Markdown(s, nil), "gone: its locks are released")
			if lines := present.Logbook([]model.Kill{sent, ended}, nil); len(lines) != 1 {
				t.Errorf("%s: the logbook has %v", mode, lines)
			}
		}
	}
}
