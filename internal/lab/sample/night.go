package sample

import (
	"slices"
	"strconv"
	"time"

	"locktop/internal/diagnose"
	"locktop/model"
)

// Night makes up a timeline, a reading a second, from what happens in it.
type Night struct {
	Readings []*model.Snapshot
	// Second is that of the next reading.
	Second int

	timeouts, deadlocks, waits, waitedMS int64
	restarts                             int64
}

// Hold is a transaction that has been open since some second, and how it locked its table.
type Hold struct {
	ID, Table string
	Since     int
}

// At is the time of a second's reading.
func At(second int) time.Time { return Reading(second, 0).TakenAt }

func (n *Night) next(h Hold, waiters, waited int) *model.Snapshot {
	s := Reading(n.Second, max(waiters, 1))
	if s.Sessions, s.Waits = s.Sessions[:1+waiters], s.Waits[:waiters]; h.ID == "" {
		s.Sessions = nil
	} else {
		root := &s.Sessions[0]
		root.ID, root.Time, root.Earlier[0].SQL = h.ID, model.Clocked(float64(n.Second-h.Since)), model.SQL("UPDATE "+h.Table+" SET qty = 7 WHERE id = 1 /* file='"+h.Table+".py:12' */")
		root.Trx.ID, root.Trx.Started, root.Trx.Age = "9"+h.ID, Start.Unix()+int64(h.Since), model.Clocked(root.Time.About())
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		w.Blockers, w.Age, w.Lock.Object, w.Lock.Place = []string{h.ID}, model.Clocked(float64(waited)+0.5), "shop."+h.Table, h.Table
		s.Sessions[0].Holds = []model.Hold{{Lock: w.Lock, Certainty: model.Sure, Statement: s.Sessions[0].Earlier[0].SQL, Step: 1}}
	}
	s.Server.Run.Started += 100 * n.restarts
	s.Counters = model.Counters{RowWaits: new(n.waits), RowWaitMS: new(n.waitedMS), Timeouts: new(n.timeouts), Deadlocks: new(n.deadlocks), Waiting: new(int64(waiters))}
	n.Second++
	n.Readings = append(n.Readings, s)
	return s
}

// Quiet has no transaction.
func (n *Night) Quiet(seconds int) *Night { return n.Idle(Hold{}, seconds) }

// Idle has a transaction for which nobody waits.
func (n *Night) Idle(h Hold, seconds int) *Night {
	for range seconds {
		n.next(h, 0, 0)
	}
	return n
}

// Stall has waiters behind one holder.
func (n *Night) Stall(h Hold, waiters, seconds int) *Night {
	n.waits += int64(waiters)
	for waited := range seconds {
		n.next(h, waiters, waited)
	}
	return n
}

// RollBack has waiters behind a holder whose work is being undone.
func (n *Night) RollBack(h Hold, waiters, seconds int) *Night {
	n.Stall(h, waiters, seconds)
	for _, s := range n.Readings[len(n.Readings)-seconds:] {
		s.Sessions[0].Trx.RollingBack, s.Sessions[0].Idle = true, false
	}
	return n
}

// Drain serves the last reading's waiters, some each second.
func (n *Night) Drain(table string, perSecond int) *Night {
	last := n.Readings[len(n.Readings)-1]
	for left := len(last.Waits) - perSecond; left > 0; left -= perSecond {
		s := n.next(Hold{strconv.Itoa(7000 + left), table, n.Second}, left, int(last.Waits[0].Age.About())+1)
		s.Queues = []model.Queue{{Handovers: 3, Served: perSecond, Seconds: 1}}
		for i := range s.Waits {
			s.Waits[i].Queue = 1
		}
	}
	return n
}

// TimeOut ends the last reading's waits so.
func (n *Night) TimeOut() *Night {
	n.timeouts += int64(len(n.Readings[len(n.Readings)-1].Waits))
	return n
}

// Contend has three who wait on average, for holders that come and go between the readings.
func (n *Night) Contend(table string, seconds int) *Night {
	for range seconds {
		var busy Night
		busy.Second = n.Second
		sample := diagnose.SampleOf(busy.next(Hold{strconv.Itoa(100 + n.Second%7), table, n.Second}, 3, 0), 0.25)
		n.waits, n.waitedMS = n.waits+30, n.waitedMS+3000
		n.next(Hold{}, 0, 0).Samples = slices.Repeat([]model.Sample{sample}, 4)
	}
	return n
}

// Deadlocks has one each second.
func (n *Night) Deadlocks(count int) *Night {
	for range count {
		n.deadlocks++
		d := Deadlock(strconv.FormatInt(n.deadlocks, 10))
		d.At = At(n.Second)
		n.next(Hold{}, 0, 0).Deadlocks = []model.Deadlock{d}
	}
	return n
}

// Skip records nothing. Fewer than no seconds step the clock back.
func (n *Night) Skip(seconds int) *Night {
	n.Second += seconds
	return n
}

// Restart makes the server another run.
func (n *Night) Restart() *Night {
	n.restarts++
	return n
}

// Kill is one that a colleague has sent half a second after a reading.
func Kill(id string, second int) model.Kill {
	target := model.Target{Server: Reading(0, 0).Server, Session: model.Session{ID: id}}
	return model.Kill{Certainty: model.Sure, At: At(second).Add(time.Second / 2), Target: target, Mode: model.KillConnection, Outcome: model.Gone, By: "dba@bastion"}
}
