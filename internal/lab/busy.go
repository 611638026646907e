package lab

import (
	"context"
	"math/rand/v2"
	"time"

	"locktop/internal/link"
)

// Busy starts a dozen connections that fight briefly over a few rows, and
// sometimes deadlock, until the stage closes.
func (st *Stage) Busy() Truth {
	for seed := range uint64(12) {
		if s := st.Connect("app"); st.Err == nil {
			go s.work(rand.New(rand.NewPCG(seed, 1)))
		}
	}
	return Truth{}
}

func (s *Session) work(random *rand.Rand) {
	for {
		for _, statement := range []string{"BEGIN", take(1 + random.IntN(8)), "SELECT COUNT(*) FROM orders", take(1 + random.IntN(40)), "COMMIT"} {
			if _, err := s.conn.ExecContext(context.Background(), statement); err != nil && link.Number(err) != 1213 {
				return
			}
			time.Sleep(time.Duration(random.IntN(12)) * time.Millisecond)
		}
	}
}
