package study

import (
	"math"
	"testing"
	"time"

	"locktop/model"
)

func TestAHotRowIsTimedAlikeWithAndWithoutSamples(t *testing.T) {
	const waitsPerSecond = 5000
	row := model.Lock{Kind: model.KindRow, Object: "shop.stock", Key: "id=1"}
	for _, sampledEvery := range []int{1, 2, 100} {
		var l ledger
		for i := range 10 {
			s := &model.Snapshot{
				TakenAt:  time.Unix(int64(100+i), 0),
				Counters: model.Counters{RowWaits: new(int64(i * waitsPerSecond))},
				Sessions: []model.Session{{ID: "1", Holds: []model.Hold{{Lock: row, Statement: "UPDATE stock SET qty = 1"}}}},
				Waits:    []model.Wait{{Waiter: "2", Blockers: []string{"1"}, Lock: row}},
			}
			if i > 1 && i%sampledEvery == 0 {
				s.Samples = []model.Sample{s.Sample(1)}
				s.Samples[0].RowWaits = waitsPerSecond
			}
			l.add(s.Mark(), sampledOf(s))
		}
		if got := l.blame().Blockers[0].Typical; math.Abs(got-1.0/waitsPerSecond) > 1e-9 {
			t.Errorf("with samples in one reading of %d, the hold is %v", sampledEvery, got)
		}
	}
}
