package source_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/monitor"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/model"
	"locktop/source"
)

// watch runs the real monitor for some polls, and then until what it has sampled passes a check.
func watch(t *testing.T, server *lab.Server, polls int, check func(*recording.Memory) error) {
	t.Helper()
	memory := watchUntil(t, server, func(memory *recording.Memory) bool { return len(memory.Marks()) >= polls && check(memory) == nil })
	labtest.Check(t, check(memory))
}

func watchUntil(t *testing.T, server *lab.Server, enough func(*recording.Memory) bool) *recording.Memory {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	memory := &recording.Memory{}
	monitor.New(open(t, server.Settings()), monitor.Options{Interval: time.Second, Memory: memory}).Run(ctx, func(source.Status) {
		if enough(memory) {
			stop()
		}
	})
	stop()
	return memory
}

func TestOverTime(t *testing.T) {
	labtest.Each(t, []string{"5.7", "8.4", lab.MariaDB}, nil, func(t *testing.T, server *lab.Server) {
		t.Run("blame", func(t *testing.T) { testBlame(t, server) })
		if server.Version != lab.MariaDB {
			t.Run("steps", func(t *testing.T) { testSteps(t, server) })
			t.Run("steps with autocommit off", func(t *testing.T) { testStepsWithAutocommitOff(t, server, open(t, server.Settings())) })
			t.Run("steps in a busy pool", func(t *testing.T) { testStepsInABusyPool(t, server) })
		}
	})
}

// testBlame checks what each user is blamed for most. The benchmark measures how close the shares are.
func testBlame(t *testing.T, server *lab.Server) {
	labtest.Stage(t, server).Chronic()
	want := "app shop.stock SELECT qty FROM stock WH, batch shop.orders UPDATE orders SET status"
	if server.Version == lab.MariaDB {
		want = "app shop.stock , batch shop.orders "
	}
	watch(t, server, 8, func(memory *recording.Memory) error {
		s, err := study.Of(t.Context(), memory, study.Options{Limits: model.DefaultLimits(), Mask: redact.Passwords})
		labtest.Check(t, err)
		var blamed []string
		for _, b := range s.Blame.Blockers {
			named := b.Statement != "" || server.Version == lab.MariaDB
			first := !slices.ContainsFunc(blamed, func(line string) bool { return strings.HasPrefix(line, b.User+" ") })
			if !b.Uncharged && named && first {
				blamed = append(blamed, fmt.Sprintf("%s %s %.24s", b.User, b.Lock.Object, b.Statement))
			}
		}
		slices.Sort(blamed)
		if got := strings.Join(blamed, ", "); got != want || s.Contention.Rate() < 1 {
			return fmt.Errorf("at %.1f s a second, blamed %s:\n%+v", s.Contention.Rate(), got, s.Blame.Blockers)
		}
		return nil
	})
}

func testSteps(t *testing.T, server *lab.Server) {
	stage := labtest.Stage(t, server)
	sell := func(id int) string { return fmt.Sprintf("UPDATE stock SET qty = 0 WHERE id = %d", id) }
	a, b := stage.Connect("app", sell(9), "BEGIN", sell(1)), stage.Connect("app", "BEGIN", sell(2))
	a.Run("SELECT 1").Block(sell(2))
	b.Collide(sell(1))
	for _, s := range []*lab.Session{a, b} {
		stage.Until("both to return", func() bool { return !s.Waiting() })
		s.Run("COMMIT", "BEGIN", sell(20), "COMMIT")
	}
	deadlocks := look(t, open(t, server.Settings())).Snapshot.Deadlocks
	var got string
	for _, step := range deadlocks[0].Steps {
		got += fmt.Sprintln(step.Connection, step.Statement, len(step.Took), step.Waits)
	}
	want := fmt.Sprintln(a.ID, sell(1), 1, false) + fmt.Sprintln(b.ID, sell(2), 1, false) + fmt.Sprintln(a.ID, "SELECT 1", 0, false) +
		fmt.Sprintln(a.ID, sell(2), 0, true) + fmt.Sprintln(b.ID, sell(1), 0, true)
	if got != want || !deadlocks[0].NoSteps.IsZero() {
		t.Errorf("the steps (%v):\n%vwant:\n%v", deadlocks[0].NoSteps, got, want)
	}
	for range 10 {
		a.Run("SELECT 2")
		b.Run("SELECT 2")
	}
	if d := look(t, open(t, server.Settings())).Snapshot.Deadlocks[0]; len(d.Steps) > 0 || !strings.Contains(present.Say(d.NoSteps), "no longer") {
		t.Errorf("once the history has gone: %v %+v", d.NoSteps, d.Steps)
	}
}

// Each of the pool's transactions carries its own number, so a later one's statement would show.
func testStepsInABusyPool(t *testing.T, server *lab.Server) {
	labtest.Stage(t, server).DeadlockingPool()
	watch(t, server, 6, func(memory *recording.Memory) error {
		err := errors.New("no deadlock was caught with all its steps")
		for _, group := range memory.Journal().Deadlocks {
			for _, d := range group.Kept {
				if stepsAreOfTheirParties(t, d); len(d.Steps) == 4 {
					err = nil
				}
			}
		}
		return err
	})
}

func stepsAreOfTheirParties(t *testing.T, d model.Deadlock) {
	for _, p := range d.Parties {
		_, number, _ := strings.Cut(string(p.Statement), "/*")
		for _, step := range d.Steps {
			if step.Connection == p.Connection && !strings.HasSuffix(string(step.Statement), "/*"+number) {
				t.Errorf("%s is not of the transaction of %s", step.Statement, p.Statement)
			}
		}
	}
}
