package monitor

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/model"
	"locktop/source"
)

// slowServer takes its time on the test's own clock.
type slowServer struct {
	source.Watched
	cost  time.Duration
	err   error
	polls int
}

func (s *slowServer) Snapshot(context.Context) (*model.Snapshot, error) {
	time.Sleep(s.cost)
	s.polls++
	return sample.Reading(s.polls, 1), s.err
}

func (*slowServer) KillSome(_ context.Context, targets []model.Target, mode model.KillMode) []model.Kill {
	return []model.Kill{{Target: targets[0], Mode: mode, Outcome: model.Refused, Detail: model.Quote("it has moved on")}}
}

func TestPace(t *testing.T) {
	for name, c := range map[string]struct {
		server slowServer
		polls  int
	}{
		"cheap polls keep the interval":       {slowServer{cost: 5 * time.Millisecond}, 100},
		"dear polls take a tenth of the time": {slowServer{cost: 500 * time.Millisecond}, 20},
		"failures back off":                   {slowServer{err: errors.New("down")}, 14},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, stop := context.WithTimeout(t.Context(), 100*time.Second-time.Millisecond)
			defer stop()
			New(&c.server, Options{Interval: time.Second}).Run(ctx, func(source.Status) {})
			// Staggering moves each poll that succeeds by chance.
			allowed := 2 + c.polls/50
			if c.server.err != nil {
				allowed = 0
			}
			if drift := c.server.polls - c.polls; max(drift, -drift) > allowed {
				t.Errorf("%s: %d polls in 100 s, want %d", name, c.server.polls, c.polls)
			}
		})
	}
}

func TestHoldStopsPolling(t *testing.T) {
	server := &slowServer{}
	m := New(server, Options{Interval: time.Second})
	release, done := m.Hold(), make(chan error)
	go func() { done <- m.Poll(t.Context()) }()
	time.Sleep(20 * time.Millisecond)
	held := server.polls
	release()
	if err := <-done; err != nil || held != 0 || server.polls != 1 {
		t.Errorf("%d polls while held, %d after: %v", held, server.polls, err)
	}
}

func TestFilesFollowTheMask(t *testing.T) {
	dir := t.TempDir()
	file, err := recording.Create(filepath.Join(dir, "recording"), 1<<20)
	labtest.Check(t, err)
	log := filepath.Join(dir, "state", "kills.log")
	m := New(&slowServer{}, Options{File: file, KillLog: log})
	m.SetMasked(true)
	labtest.Check(t, m.Poll(t.Context()))
	target := diagnose.Analyze(sample.Reading(0, 1), model.DefaultLimits()).Target("4711")
	m.KillSome(t.Context(), []model.Target{target}, model.KillQuery)
	m.KillSome(t.Context(), []model.Target{target}, model.KillConnection)
	labtest.Check(t, file.Close())

	text, _ := os.ReadFile(log)
	labtest.Contains(t, string(text), `{"by":"`, `"address":"db1:3306"`, `"id":"4711"`, `"mode":"query","outcome":"refused"`, `"mode":"connection"`)
	if info, _ := os.Stat(log); info.Mode().Perm() != 0o600 {
		t.Errorf("the log's mode is %v", info.Mode())
	}
	saved, _ := os.Open(filepath.Join(dir, "recording"))
	defer saved.Close()
	r, err := recording.Open(saved)
	labtest.Check(t, err)
	s, err := r.Reading(0)
	labtest.Check(t, err)
	labtest.Lacks(t, string(text)+string(s.Sessions[0].Latest()+r.Journal().Kills[0].Target.Session.Latest()), "secret")
}
