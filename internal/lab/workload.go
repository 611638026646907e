package lab

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"locktop/internal/link"
	"locktop/internal/remedy"
)

// Workload is a program with some advice followed to the letter, and what must stay true of its data.
// A case shows that the waiting stops. This shows that the program is still right.
type Workload struct {
	Name     string
	Remedies []*remedy.Remedy
	On       []string
	Schema   []string
	// Request is one unit of a worker's work. Several workers run it at once, several times each.
	Request func(*Worker)
	// Invariant says what must hold afterwards, and Holds is the condition for that in SQL.
	Invariant, Holds string
	// Guard has the advice's own words for what keeps the invariant, where it gives up a guarantee.
	// Without that part, which Worker.Careless leaves out, the invariant must break.
	Guard string
	// Options are those of the server, where the advice is a setting.
	Options []string
}

// Worker is one connection of a program. After an error its statements do nothing.
type Worker struct {
	// N numbers the workers from 0, and Round each one's requests.
	N, Round int
	Careless bool

	session *Session
	err     error
	// turn lets it send one statement, and paused says that it has another, or has ended.
	turn, paused chan struct{}
	ended        bool
}

// Four workers and six rounds meet each other in every step of a request.
const workers, rounds = 4, 6

// ID is different for each request.
func (w *Worker) ID() int { return 1 + w.Round*workers + w.N }

// Fails is true of the requests whose work outside the database goes wrong.
func (w *Worker) Fails() bool { return w.ID()%3 == 0 }

// Guarded is the part of a statement that a careless worker leaves out.
func (w *Worker) Guarded(part string) string {
	if w.Careless {
		return ""
	}
	return part
}

func (w *Worker) awaitTurn() bool {
	if w.err != nil {
		return false
	}
	w.paused <- struct{}{}
	<-w.turn
	return true
}

// Do sends a statement, and returns how many rows it changed.
func (w *Worker) Do(format string, args ...any) int {
	changed, _ := w.Try(nil, format, args...)
	return changed
}

// Try is Do for a statement that the program expects to fail with one of some errors.
func (w *Worker) Try(expected []uint16, format string, args ...any) (changed int, failed bool) {
	if !w.awaitTurn() {
		return 0, false
	}
	statement := fmt.Sprintf(format, args...)
	result, err := w.session.conn.ExecContext(w.session.connected, statement)
	switch {
	case err == nil:
		rows, _ := result.RowsAffected() // the driver always has it
		return int(rows), false
	case !slices.Contains(expected, link.Number(err)):
		w.err = fmt.Errorf("%s: %w", statement, err)
	}
	return 0, true
}

// List is the first column of a query's rows.
func (w *Worker) List(format string, args ...any) (values []int) {
	if !w.awaitTurn() {
		return nil
	}
	statement := fmt.Sprintf(format, args...)
	if values, w.err = numbersOf(w.session.conn.QueryContext(w.session.connected, statement)); w.err != nil {
		w.err = fmt.Errorf("%s: %w", statement, w.err)
	}
	return values
}

func numbersOf(rows *sql.Rows, err error) (values []int, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() && err == nil {
		var value int
		err = rows.Scan(&value)
		values = append(values, value)
	}
	return values, errors.Join(err, rows.Err())
}

// Value is the first of List, or 0.
func (w *Worker) Value(format string, args ...any) int { return append(w.List(format, args...), 0)[0] }

// Transaction commits if the work reports true, and otherwise rolls back.
func (w *Worker) Transaction(work func() (commit bool)) {
	w.Do("BEGIN")
	if work() {
		w.Do("COMMIT")
	} else {
		w.Do("ROLLBACK")
	}
}

// Atomically is a transaction that always commits.
func (w *Worker) Atomically(work func()) {
	w.Transaction(func() bool {
		work()
		return true
	})
}

// Run plays a program, and reports whether its invariant holds afterwards. Any error that it does not expect, a deadlock too, is the stage's.
//
// The workers send one statement at a time, so the order does not depend on the machine. With the seed 0 they go strictly
// in turn, which puts every other worker between any two statements of one. Any other seed shuffles the turns.
func (st *Stage) Run(p Workload, seed uint64, careless bool) (holds bool) {
	st.Do(p.Schema...)
	var all []*Worker
	var running sync.WaitGroup
	for n := range workers {
		w := &Worker{N: n, Careless: careless, session: st.Connect("app"), turn: make(chan struct{}), paused: make(chan struct{}, 1)}
		if st.Err != nil {
			return false
		}
		all = append(all, w)
	}
	for _, w := range all {
		running.Go(func() { w.work(p) })
	}
	st.schedule(all, seed)
	running.Wait()
	for _, w := range all {
		st.fail(w.err)
	}
	judge := st.Connect("report")
	if st.Err == nil {
		st.Err = judge.conn.QueryRowContext(judge.connected, "SELECT "+p.Holds).Scan(&holds)
	}
	return holds
}

func (w *Worker) work(p Workload) {
	for w.Round = range rounds {
		p.Request(w)
	}
	if w.err != nil {
		_ = w.session.Send("ROLLBACK") // so that the others can end
	}
	w.ended = true
	w.paused <- struct{}{}
}

func (st *Stage) schedule(all []*Worker, seed uint64) {
	random, left := rand.New(rand.NewPCG(seed, 0)), slices.Clone(all)
	isBusy := func(w *Worker) bool { return len(w.paused) == 0 }
	st.Until("the workers to begin", func() bool { return !slices.ContainsFunc(all, isBusy) })
	for at, moved := 0, time.Now(); len(left) > 0; at++ {
		if seed != 0 {
			at = random.IntN(len(left))
		}
		w := left[at%len(left)]
		if st.Err != nil || time.Since(moved) > patience {
			st.Err = cmp.Or(st.Err, errors.New("the workers have stopped"))
			w.session.cancel()
		}
		if isBusy(w) {
			time.Sleep(100 * time.Microsecond)
			continue
		}
		if <-w.paused; w.ended {
			left = slices.DeleteFunc(left, func(other *Worker) bool { return other == w })
			continue
		}
		w.turn <- struct{}{}
		moved = time.Now()
		st.untilAllRest(func() int {
			return len(slices.DeleteFunc(slices.Clone(left), func(w *Worker) bool { return !isBusy(w) }))
		})
	}
}

// untilAllRest returns once every statement that has been sent has ended or waits for a lock.
func (st *Stage) untilAllRest(busy func() int) {
	const usualStatement, longestLook = time.Millisecond, time.Second
	for began := time.Now(); busy() > 0 && st.Err == nil; time.Sleep(50 * time.Microsecond) {
		// The server's count can be too low. Going on early only makes the order less strict.
		if since := time.Since(began); since > longestLook || since > usualStatement && st.waiting() >= busy() {
			return
		}
	}
}

// waiting counts the connections that wait for a lock now.
func (st *Stage) waiting() int {
	return st.Count("SELECT `count` FROM information_schema.innodb_metrics WHERE name = 'lock_row_lock_current_waits'") + st.Connections(WaitsAboveInnoDB)
}
