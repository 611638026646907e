package monitor

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// periodicServer has 20 waiters, which no counter shows, for three tenths of each period.
type periodicServer struct {
	source.Watched
	start         time.Time
	period, phase time.Duration
	looks         int
}

func (s *periodicServer) Snapshot(context.Context) (*model.Snapshot, error) {
	s.looks++
	reading := sample.Reading(0, 0)
	if s.period > 0 {
		if held := (time.Since(s.start) + s.phase) % s.period; held < s.period*3/10 {
			reading = sample.Reading(0, 20)
			job := &reading.Sessions[0]
			job.Trx, job.Time, job.StatementID = nil, model.Exactly(held.Seconds()), fmt.Sprint(int((time.Since(s.start)+s.phase)/s.period))
			for i := range reading.Waits {
				reading.Waits[i].Lock, reading.Waits[i].Age = model.Lock{Kind: model.KindNamed, Object: "job"}, model.Clocked(held.Seconds())
			}
		}
	}
	reading.TakenAt, reading.Counters = time.Now(), model.Counters{}
	return reading, nil
}

func (s *periodicServer) Sample(ctx context.Context) (*model.Snapshot, error) { return s.Snapshot(ctx) }

func (*periodicServer) SampleGap() time.Duration { return 0 }

func (s *periodicServer) watch(t *testing.T, duration time.Duration) []model.Mark {
	ctx, stop := context.WithTimeout(t.Context(), duration)
	defer stop()
	memory := &recording.Memory{}
	s.start = time.Now()
	m := New(s, Options{Interval: time.Second, Memory: memory})
	m.random = rand.New(rand.NewPCG(uint64(s.period), uint64(s.phase)))
	m.Run(ctx, func(source.Status) {})
	return memory.Marks()
}

func TestAPeriodicLockIsSeenAtAnyPhaseAndPeriod(t *testing.T) {
	for _, milliseconds := range []time.Duration{250, 333, 500, 700, 1000, 1001, 1618, 2000, 3000, 5000, 10_000} {
		period := milliseconds * time.Millisecond
		for quarter := range time.Duration(4) {
			synctest.Test(t, func(t *testing.T) {
				server := &periodicServer{period: period, phase: period * quarter / 4}
				marks := server.watch(t, 100*time.Second)
				const truth = 20 * 0.3
				if rate := timeline.Contend(timeline.Recent(marks, 30*time.Second)).Rate(); rate < truth/2 || rate > truth*1.5 {
					t.Errorf("every %v from %v: %.1f s of waiting a second, not %.1f", period, server.phase, rate, truth)
				}
				if isStall := (period * 3 / 10).Seconds() >= model.StuckSeconds; isStall {
					if !slices.ContainsFunc(marks, func(m model.Mark) bool { return m.Stuck }) {
						t.Errorf("every %v from %v: no stall was seen", period, server.phase)
					}
					return
				}
				for end := len(marks) - 15; end <= len(marks); end++ {
					if timeline.Contend(timeline.Lately(marks[:end])).Waited() == 0 {
						t.Errorf("every %v from %v: calm between two turns", period, server.phase)
						break
					}
				}
			})
		}
	}
}

func TestAQuietServerGetsOneLookAnInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &periodicServer{}
		if server.watch(t, 1000*time.Second); server.looks < 985 || server.looks > 1015 {
			t.Errorf("%d looks in 1,000 s", server.looks)
		}
	})
}
