package lab

import (
	"fmt"
	"math/rand/v2"
	"time"

	"locktop/internal/link"
)

// Busy starts a dozen connections that fight briefly over a few rows, and
// sometimes deadlock, until the stage closes.
func (st *Stage) Busy() Truth {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		st.loop(6*time.Millisecond, func() []string {
			return []string{"BEGIN", take(1 + random.IntN(8)), "SELECT COUNT(*) FROM orders", take(1 + random.IntN(40)), "COMMIT"}
		})
	}
	return Truth{}
}

// FlashSale starts n connections that each take the hot row for a millisecond, over and over.
func (st *Stage) FlashSale(n int) Truth {
	for range n {
		st.loop(time.Millisecond, func() []string { return []string{"BEGIN", Sell, "COMMIT"} })
	}
	return Truth{}
}

func (st *Stage) loop(pause time.Duration, transaction func() []string) {
	if s := st.Connect("app"); st.Err == nil {
		go s.work(pause, transaction)
	}
}

func (s *Session) work(pause time.Duration, transaction func() []string) {
	for {
		for _, statement := range transaction() {
			if err := s.Send(statement); err != nil && link.Number(err) != 1213 {
				return
			}
			time.Sleep(pause)
		}
	}
}

// DeadlockingPool starts connections that take two of a few rows in any order. Each transaction's statements end with its own number.
func (st *Stage) DeadlockingPool() {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 2))
		st.loop(25*time.Millisecond, func() []string {
			number, rows := fmt.Sprintf(" /* %d */", random.Uint32()), random.Perm(4)
			return []string{"BEGIN", take(1+rows[0]) + number, take(1+rows[1]) + number, "COMMIT"}
		})
	}
}
