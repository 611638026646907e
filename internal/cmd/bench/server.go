//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"time"

	"locktop/internal/connect"
	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/terminal"
	"locktop/internal/link"
	"locktop/internal/words"
	"locktop/model"
	"locktop/source/mysql"
)

const (
	polls     = 10
	sysLimit  = 15 * time.Second
	toolLimit = 20 * time.Second
)

func ms(d time.Duration) string { return fmt.Sprintf("%.0f", d.Seconds()*1000) }

// stallDuring is the slowest UPDATE of an unrelated table while work runs.
func stallDuring(server *lab.Server, work func() error) (time.Duration, error) {
	pool := server.Pool("root", "", "shop")
	defer pool.Close()
	conn, err := pool.Conn(context.Background())
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	done := make(chan error, 1)
	go func() { done <- work() }()
	for worst := time.Duration(0); ; {
		start := time.Now()
		if _, err = conn.ExecContext(context.Background(), "UPDATE payments SET amount = amount + 1 WHERE id = 1"); err != nil {
			return 0, err
		}
		worst = max(worst, time.Since(start))
		select {
		case err = <-done:
			return worst, err
		case <-time.After(time.Millisecond):
		}
	}
}

func measureServer(version string) error {
	server, err := lab.Start(version, lab.Roomy...)
	if err != nil {
		return err
	}
	defer server.Stop()
	table("Server", "Case", "Tool", "Shows", "Time, ms", "Stall, ms", "Allocates, MB")
	cases := []lab.Incident{{Name: "quiet", Play: func(*lab.Stage) lab.Truth { return lab.Truth{} }}}
	for _, n := range []int{200, 500} {
		cases = append(cases, lab.Incident{Name: fmt.Sprint(n, "-waiters"), Play: func(st *lab.Stage) lab.Truth { return st.HotRow(n) }})
	}
	for _, incident := range append(cases, lab.PileUps...) {
		stage := server.NewStage()
		truth := incident.Play(stage)
		time.Sleep(2 * time.Second)
		c := staged{stage, incident.Name, truth}
		if err = errors.Join(stage.Err, c.locktop(), c.rivals(), stage.Close()); err != nil {
			return fmt.Errorf("%s %s: %w", version, incident.Name, err)
		}
	}
	return nil
}

type staged struct {
	*lab.Stage
	name  string
	truth lab.Truth
}

// locktop reports the median of ten polls, the first included, and the worst stall in any.
func (c staged) locktop() error {
	connector, err := connect.New(c.Settings())
	if err != nil {
		return err
	}
	l, err := link.Open(context.Background(), connector, false)
	if err != nil {
		return err
	}
	defer l.Close()
	live, shows := mysql.New(l), "right"
	poll := func() (time.Duration, error) {
		time.Sleep(200 * time.Millisecond)
		start := time.Now()
		snapshot, err := live.Snapshot(context.Background())
		if err != nil {
			return 0, err
		}
		g := diagnose.Analyze(snapshot, model.DefaultLimits())
		cost := time.Since(start)
		if err := c.truth.Compare(g, c.name == "both"); err != nil {
			shows = fmt.Sprintf("WRONG: %.80v", err)
		} else if shows == "right" && len(g.Roots) > 0 && g.Roots[0].Inferred() {
			shows = "right, inferred"
		}
		return cost, nil
	}
	var costs []time.Duration
	stall, err := stallDuring(c.Server, func() error {
		for range polls {
			cost, err := poll()
			if costs = append(costs, cost); err != nil {
				return err
			}
		}
		return nil
	})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, again := poll()
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	slices.Sort(costs)
	row(c.Version, c.name, "locktop", shows, ms(costs[len(costs)/2]), ms(stall), fmt.Sprintf("%.1f", float64(allocated)/1e6))
	return errors.Join(err, again)
}

func (c staged) rivals() error {
	var err error
	switch c.name {
	case "1000-waiters", "2m-locks":
		err = c.query("sys view", "SELECT * FROM sys.innodb_lock_waits")
	case "2000-waiters":
		err = c.query("innodb_trx", "SELECT * FROM information_schema.innodb_trx")
	default:
		return nil
	}
	if c.Version == "5.7" { // Debian's innotop knows no later MySQL
		err = errors.Join(err, c.innotop())
	}
	return err
}

// settle waits for what a tool has left running on the server.
func (c staged) settle() error {
	c.Until("the tool's statement to end", func() bool {
		var id string
		err := c.DB.QueryRow("SELECT id FROM information_schema.processlist WHERE user = 'root' AND id <> CONNECTION_ID() AND info LIKE '%innodb%'").Scan(&id)
		if err == nil {
			_ = c.Exec("KILL " + id)
		}
		return err != nil
	})
	return c.Err
}

func (c staged) query(tool, statement string) error {
	time.Sleep(200 * time.Millisecond)
	var cost, shows string
	stall, err := stallDuring(c.Server, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), sysLimit)
		defer cancel()
		start, count := time.Now(), 0
		rows, err := c.DB.QueryContext(ctx, statement)
		if err == nil {
			defer rows.Close()
			for rows.Next() {
				count++
			}
			err = rows.Err()
		}
		if cost, shows = ms(time.Since(start)), words.Count(count, "row"); ctx.Err() != nil {
			cost, shows = "over "+ms(sysLimit), "nothing"
			return c.settle()
		}
		return err
	})
	row(c.Version, c.name, tool, shows, cost, ms(stall), "")
	return err
}

func innotopCommand(server *lab.Server) *exec.Cmd {
	cmd := exec.Command("innotop", "--skipcentral", "--mode", "K", "--delay", "1", "--host", "127.0.0.1", "--port", strconv.Itoa(server.Port), "--user", "root")
	cmd.Env = []string{"HOME=" + server.Dir}
	return cmd
}

// showsHolder looks for the id among the columns of a row of innotop's lock waits.
func showsHolder(id string) func(string) bool {
	return regexp.MustCompile(`(?m)^.*UPDATE.* ` + id + ` `).MatchString
}

func (c staged) innotop() error {
	var cost, shows string
	stall, err := stallDuring(c.Server, func() error {
		start := time.Now()
		screen, err := terminal.Start(innotopCommand(c.Server), 200, 45)
		if err != nil {
			return err
		}
		if cost, shows = "over "+ms(toolLimit), "no holder"; screen.Await(toolLimit, showsHolder(c.truth.Roots[0])) == nil {
			cost, shows = ms(time.Since(start)), "the holder"
		}
		screen.Close()
		return c.settle()
	})
	row(c.Version, c.name, "innotop", shows, cost, ms(stall), "")
	return err
}
