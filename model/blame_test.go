package model

import (
	"math"
	"testing"
	"time"
)

// queue is a reading in which some wait for a row that the holder took with the statement.
func queue(holder string, statement SQL, waiters int, evidence string) *Snapshot {
	lock := Lock{Kind: KindRow, Object: "shop.stock", Key: "id=1"}
	s := &Snapshot{Sessions: []Session{{ID: holder, User: "app", Idle: true, Holds: []Hold{{Lock: lock, Statement: statement, Seconds: 0.1, IdleSeconds: 0.09}}}}}
	for i := range waiters {
		s.Waits = append(s.Waits, Wait{Waiter: string(rune('a' + i)), Blockers: []string{holder}, Lock: lock, Evidence: evidence})
	}
	return s
}

func TestBlameChargesTheLockingStatementAndNeverAGuess(t *testing.T) {
	var tally Tally
	for _, s := range []*Snapshot{
		queue("1", "UPDATE stock SET qty = 1", 4, ""), queue("1", "", 1, ""), queue("2", "DELETE FROM stock", 2, ""), queue("3", "UPDATE stock SET qty = 7", 1, "it is old"),
	} {
		tally.Add([]Sample{s.Sample(1)}, nil)
	}
	blame := tally.Blame(2)
	for i, want := range []Blocker{{Statement: "UPDATE stock SET qty = ?", Share: 0.5, Remedy: MoveWorkOut}, {Uncharged: true, Share: 0.3}, {Statement: "DELETE FROM stock", Share: 0.2, Remedy: MoveWorkOut}} {
		got := blame.Blockers[i]
		if got.Statement != want.Statement || got.Uncharged != want.Uncharged || got.Remedy != want.Remedy || math.Abs(got.Share-want.Share) > 1e-9 {
			t.Errorf("row %d is %+v", i, got)
		}
	}
}

func TestShortWaitsAreChronicThoughNoReadingSeesOne(t *testing.T) {
	mark := func(second, waits, ms int64) Mark {
		return Mark{At: time.Unix(second, 0), Counters: Counters{RowWaits: &waits, RowWaitMS: &ms, Waiting: new(int64)}}
	}
	for want, last := range map[Condition]Mark{Quiet: mark(1, 0, 0), Brief: mark(1, 30, 100), Chronic: mark(1, 30, 3000)} {
		if got := new(Snapshot).Condition(Contend([]Mark{mark(0, 0, 0), last}), DefaultLimits()); got != want {
			t.Errorf("condition %d, want %d", got, want)
		}
	}
}
