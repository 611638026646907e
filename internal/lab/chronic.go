package lab

import (
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// The statements by which Chronic's two culprits take their locks.
const (
	Checkout = "SELECT qty FROM stock WHERE id = 1 FOR UPDATE"
	Annotate = "UPDATE orders SET status = 'seen' WHERE id = 10"
)

// Losses are what Chronic's clients have timed for themselves, in nanoseconds.
type Losses struct {
	BehindCheckout, BehindAnnotate atomic.Int64
}

// Chronic starts two culprits that each run an innocent statement after the locking one, with clients behind them.
// A slow query and an old transaction block nobody.
func (st *Stage) Chronic() *Losses { return st.chronic(150 * time.Millisecond) }

// chronic lets the checkout keep its lock for so long after its last statement.
func (st *Stage) chronic(hold time.Duration) *Losses {
	losses := &Losses{}
	st.Connect("report", "BEGIN", "UPDATE stock SET qty = 7 WHERE id = 999")
	st.Connect("report").Start("SELECT SLEEP(3600) FROM payments WHERE id = 1")
	culprit := func(account, locking string, hold, rest time.Duration) {
		s := st.Connect(account)
		go s.repeat(rest, func(run func(string)) {
			run("BEGIN")
			run(locking)
			run("SELECT COUNT(*) FROM digits")
			time.Sleep(hold)
			run("COMMIT")
		})
	}
	culprit("app", Checkout, hold, 180*time.Millisecond-hold)
	culprit("batch", Annotate, 60*time.Millisecond, 40*time.Millisecond)
	victims := func(n int, statement string, lost *atomic.Int64) {
		for range n {
			go st.Connect("app").repeat(30*time.Millisecond, func(run func(string)) {
				start := time.Now()
				run(statement)
				lost.Add(int64(time.Since(start)))
			})
		}
	}
	victims(4, Sell, &losses.BehindCheckout)
	victims(3, "UPDATE orders SET user_id = user_id WHERE id = 10", &losses.BehindAnnotate)
	return losses
}

// repeat runs a transaction at uneven intervals until a statement fails, as it does once the stage has closed.
func (s *Session) repeat(meanRest time.Duration, transaction func(run func(string))) {
	var err error
	for s.conn != nil && err == nil {
		transaction(func(statement string) {
			if err == nil {
				err = s.Send(statement)
			}
		})
		time.Sleep(rand.N(2 * meanRest))
	}
}

// TakeTurns starts n connections that each hold a named lock for a while, over and over.
func (st *Stage) TakeTurns(n int, name string, hold time.Duration) {
	for range n {
		go st.Connect("batch").repeat(time.Millisecond, func(run func(string)) {
			run("DO GET_LOCK('" + name + "', 60)")
			time.Sleep(hold)
			run("DO RELEASE_LOCK('" + name + "')")
		})
	}
}

// TakeRows starts n connections that each run a locking statement and commit a while later, over and over.
func (st *Stage) TakeRows(n int, statement string, hold time.Duration) {
	for range n {
		go st.Connect("app").repeat(time.Millisecond, func(run func(string)) {
			run("BEGIN")
			run(statement)
			time.Sleep(hold)
			run("COMMIT")
		})
	}
}
