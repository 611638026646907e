package apps

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"locktop/internal/lab"
)

// Checkout is what an application says of one transaction. Its times are in Unix seconds.
type Checkout struct {
	Line, Statement string
	Asked, Granted  float64
	// Released is 0 while it holds the lock.
	Released float64
}

// Running is an application's workers on a fresh schema.
type Running struct {
	*lab.Stage
	workers []*exec.Cmd
	ended   sync.WaitGroup

	mu        sync.Mutex
	checkouts []Checkout
	// restocks are the waits of the other clients.
	restocks []Checkout
	stopping bool
	failure  error
}

// Start runs so many workers, each of which spends the hold outside the database.
// It returns once one has reached its pause and all the others wait for it.
func (a App) Start(server *lab.Server, workers int, hold time.Duration) (*Running, error) {
	r := &Running{Stage: server.NewStageOf(schema())}
	waitsBefore := r.Count(rowLockWaits)
	started := workers
	if a.alone {
		started = 1
	}
	for worker := 0; worker < started && r.Err == nil; worker++ {
		cmd := exec.Command(a.command[0], a.command[1:]...)
		cmd.Dir = filepath.Join(programs(), a.folder)
		cmd.Env = slices.Concat(os.Environ(), a.settings, []string{
			"PORT=" + strconv.Itoa(server.Port), fmt.Sprint("HOLD=", hold.Seconds()), "WORKER=" + strconv.Itoa(worker),
			"PYTHONPATH=" + programs(), "PYTHONDONTWRITEBYTECODE=1",
		})
		r.Err = r.start(cmd)
	}
	mustQueue := hold > 0
	r.Until("the workers to queue", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.Err = r.failure; len(r.checkouts) == 0 {
			return false
		}
		for ; started < workers; started++ {
			r.restock()
		}
		return r.Count(rowLockWaits) > waitsBefore && r.Count(currentRowLockWaits) >= workers-1 || workers == 1 || !mustQueue
	})
	if r.Err != nil {
		return nil, fmt.Errorf("%s on %s: %w", a.Name, server.Version, r.Stop())
	}
	return r, nil
}

// restock starts a client that changes the checkout's row, only ever while the checkout pauses.
func (r *Running) restock() {
	client, served := r.Connect("batch"), 0
	r.ended.Go(func() {
		for ; !r.isStopping(); time.Sleep(5 * time.Millisecond) {
			reports := r.Checkouts()
			if len(reports) == served || reports[len(reports)-1].Released != 0 {
				continue
			}
			served = len(reports)
			asked := time.Now()
			if client.Send("UPDATE inventory SET qty = qty + 1 WHERE id = 1") != nil {
				return
			}
			r.mu.Lock()
			r.restocks = append(r.restocks, Checkout{Asked: unixSeconds(asked), Granted: unixSeconds(time.Now())})
			r.mu.Unlock()
		}
	})
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

func (r *Running) isStopping() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stopping
}

const (
	rowLockWaits        = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_waits'"
	currentRowLockWaits = "SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"
)

func (r *Running) start(cmd *exec.Cmd) error {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	r.workers = append(r.workers, cmd)
	r.ended.Go(func() {
		lines := json.NewDecoder(output)
		var c Checkout
		for lines.Decode(&c) == nil {
			r.mu.Lock()
			r.checkouts = append(r.checkouts, c)
			r.mu.Unlock()
		}
		_ = cmd.Process.Kill() // it may have printed an error in place of JSON
		err := cmd.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.stopping {
			r.failure = fmt.Errorf("a worker ended: %w\n%s", err, &complaints)
		}
	})
	return nil
}

// Checkouts lists what the workers have reported. There is at least one.
func (r *Running) Checkouts() []Checkout {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.checkouts)
}

// Stop ends the workers, and reports any that had ended by itself.
func (r *Running) Stop() error {
	r.mu.Lock()
	r.stopping = true
	r.mu.Unlock()
	for _, worker := range r.workers {
		_ = worker.Process.Kill() // it may have ended
	}
	r.ended.Wait()
	failure := r.Err
	r.Err = nil
	r.Until("the workers' connections to end", func() bool { return r.Connections("user = 'shop'") == 0 })
	if failure == nil {
		failure = r.failure
	}
	return errors.Join(failure, r.Close())
}

// Timed is the clients' own account of some time.
type Timed struct {
	// Waited adds up everyone's waiting for the lock, and Held is the average hold, in seconds.
	Waited, Held float64
}

// Between adds up the checkouts that have finished.
func (r *Running) Between(from, until time.Time) (t Timed) {
	start, end := unixSeconds(from), unixSeconds(until)
	holds := 0
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range slices.Concat(r.checkouts, r.restocks) {
		if c.Released == 0 {
			t.Waited += max(min(c.Granted, end)-max(c.Asked, start), 0)
		} else if c.Granted >= start && c.Granted <= end {
			t.Held += c.Released - c.Granted
			holds++
		}
	}
	t.Held /= float64(max(holds, 1))
	return t
}
