package source_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// The clients' own clocks judge what the readings add up to.
func TestPeriodicLocksAreSeen(t *testing.T) {
	if !labtest.Full() {
		t.Skip("a statistical claim, for lab matrix")
	}
	labtest.EachAlone(t, lab.Versions, nil, func(t *testing.T, server *lab.Server) {
		settings, err := server.Watcher()
		labtest.Check(t, err)
		random := rand.New(rand.NewPCG(uint64(server.Version[len(server.Version)-1]), 0))
		locks, periods := lab.PeriodicLocks, []time.Duration{250, 500, 700, 1000, 1000, 1000, 2000, 5000}

		for _, lock := range locks {
			for _, period := range periods {
				period *= time.Millisecond
				phase := time.Duration(random.Int64N(int64(period))).Round(time.Millisecond)
				t.Run(fmt.Sprint(lock.Name, " every ", period, " from ", phase), func(t *testing.T) {
					judgePeriodic(t, open(t, settings), labtest.Stage(t, server).Periodic(lock, period, phase, 8), period)
				})
			}
		}
	})
}

func judgePeriodic(t *testing.T, live source.Live, clients *lab.Waited, period time.Duration) {
	var marks []model.Mark
	// It takes three turns to know a slow job's period.
	settled := 2 * period
	if period <= timeline.RecentWindow {
		settled = 0
	}
	watchAnswers(t, live, func(a *present.Answer) bool {
		if len(marks) == 0 && len(a.Snapshot.Waits) == 0 {
			return true
		}
		marks = append(marks, a.Snapshot.Mark())
		watched := a.Snapshot.TakenAt.Sub(marks[0].At)
		if a.Condition == timeline.Quiet && watched > settled {
			t.Errorf("%v after the first wait was seen: %s", watched, a.Headline().Text)
		}
		if a.Condition == timeline.Chronic || period < 2*time.Second {
			advisesNoKill(t, a)
		}
		return watched < max(6*time.Second, 4*period)
	})
	time.Sleep(period / 2) // for the last waits to end
	seen, truth := timeline.Contend(marks).Waited(), clients.Between(marks[0].At, marks[len(marks)-1].At)
	t.Logf("seen %.1f s of the clients' %.1f s", seen, truth)
	if seen < truth/2 || seen > truth*2 {
		t.Errorf("the clients waited for %.1f s, and locktop saw %.1f s", truth, seen)
	}
}
