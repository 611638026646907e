// Package sample makes up readings of any size, for tests and benchmarks that need no server.
package sample

import (
	"fmt"
	"strconv"
	"time"

	"locktop/model"
)

// Start is when the first reading of a made-up timeline is taken.
var Start = time.Date(2026, 1, 5, 14, 2, 11, 0, time.UTC)

// Reading is the nth of a timeline with one a second, in which session 4711 blocks the waiters.
func Reading(n, waiters int) *model.Snapshot {
	// Real times and costs are ragged, which matters to compression.
	jitter := time.Duration(uint64(n) * 2654435761 % 3_000_000)
	s := &model.Snapshot{Coverage: model.Whole,
		TakenAt: Start.Add(time.Duration(n)*time.Second + jitter), Cost: 4*time.Millisecond + jitter/3,
		Server: model.Server{
			Flavor: model.MySQL, Version: "8.4.2", Address: "db1:3306", Run: model.Run{ID: "3e11fa47-71ca-11e1-9e33-c80aa9429562", Started: 1767000000},
			MaxConnections: 151, Connections: 20 + n%3 + waiters,
		},
		Counters: model.Counters{
			RowWaits: new(int64(n / 7)), RowWaitMS: new(int64(n / 7 * 12)), Timeouts: new(int64(0)), Deadlocks: new(int64(0)), Waiting: new(int64(waiters)),
		},
	}
	if waiters == 0 {
		return s
	}
	session := func(id, seconds int) model.Session {
		return model.Session{
			ID: strconv.Itoa(id), User: "app", Host: "10.0.3.7", DB: "shop", Time: model.Clocked(float64(seconds + n%3600)),
			Trx: &model.Transaction{ID: strconv.Itoa(900_000 + id), Age: model.Clocked(float64(seconds + 2 + n%3600)), Isolation: "REPEATABLE READ", Locked: new(int64(1))},
		}
	}
	holder := session(4711, 134)
	holder.Idle, holder.Trx.Changed, holder.Earlier = true, 3, []model.Statement{{SQL: "UPDATE stock SET qty = qty - 1 WHERE id = 1 /* cart 'secret' */", Examined: 1, Rows: 1}}
	s.Sessions = []model.Session{holder}
	for i := range waiters {
		waiter := session(5000+i, 48-i*40/waiters)
		waiter.Statement = model.SQL(fmt.Sprintf("UPDATE stock SET qty = qty - %d WHERE id = 1", 1+i%9))
		s.Sessions = append(s.Sessions, waiter)
		s.Waits = append(s.Waits, model.Wait{
			Waiter: waiter.ID, Certainty: model.Sure, Blockers: []string{holder.ID}, Age: model.Clocked(waiter.Time.About()),
			Lock: model.Lock{Kind: model.KindRow, Object: "shop.stock", Index: "PRIMARY", Key: "id=1", Mode: "X,REC_NOT_GAP", Place: "2:4:2"},
		})
	}
	return s
}

// Deadlock is one of two transactions on two tables.
func Deadlock(id string) model.Deadlock {
	party := func(connection, table, other, blocker string) model.Party {
		lock := func(table string) model.Lock {
			return model.Lock{Kind: model.KindRow, Object: "shop." + table, Index: "PRIMARY", Key: "id=1001", Mode: "X,REC_NOT_GAP", Place: table}
		}
		return model.Party{
			Connection: connection, Trx: "8" + connection, User: "app", Host: "10.0.3.7", Statement: model.SQL("UPDATE " + table + " SET state = 'secret' WHERE id = 1001"),
			Wants: new(lock(table)), Holds: []model.Held{{Lock: lock(other)}}, Blocker: blocker,
		}
	}
	return model.Deadlock{
		ID: id, Stamp: "2026-01-05 13:59:11", At: Start.Add(-3 * time.Minute), Certainty: model.Sure, Victim: "4602", Raw: "*** (1) TRANSACTION:\nthe raw secret",
		Parties: []model.Party{party("4602", "orders", "pay_flow", "4605"), party("4605", "pay_flow", "orders", "4602")},
	}
}
