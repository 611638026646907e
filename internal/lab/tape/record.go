package tape

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"locktop/internal/connect"
	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/link"
	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/server"
	"locktop/model"
	"locktop/source"
)

// recorder is a source that takes one look at a time, and tapes it.
type recorder struct {
	source.Live
	tape *Tape
	turn sync.Mutex
	// polls are the readings so far. polled is told of each, unless it has yet to take the last.
	polls  []*model.Snapshot
	polled chan struct{}
	ctx    context.Context
}

// Record plays a story while a monitor watches.
func Record(ctx context.Context, settings connect.Settings, story lab.Story, stage *lab.Stage) (*Tape, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &recorder{tape: &Tape{Name: story.Name, Start: time.Now().UTC(), AlwaysSample: story.AlwaysSample}, polled: make(chan struct{}), ctx: ctx}
	c, err := connect.New(settings)
	if err != nil {
		return nil, err
	}
	c.Connector = connector{c.Connector, r.tap(c.Connector)}
	done := r.begin(Look{Call: Connect})
	l, err := link.Open(ctx, c, false)
	if done(); err != nil {
		return nil, err
	}
	defer l.Close()
	l.Slack = time.Minute
	r.Live = server.SourceOf(l)
	w := &watcher{recorder: r}
	w.monitor = monitor.New(r, monitor.Options{
		Interval: time.Second, Memory: &recording.Memory{}, AlwaysSample: story.AlwaysSample, KillLog: os.DevNull,
	})
	r.tape.Truth, r.tape.Measured = story.Play(stage, w)
	r.turn.Lock()
	whole := *r.tape
	stop()
	r.turn.Unlock()
	w.running.Wait()
	return &whole, errors.Join(stage.Err, w.err)
}

func (r *recorder) begin(look Look) (done func()) {
	r.turn.Lock()
	look.At = time.Since(r.tape.Start)
	r.tape.Looks = append(r.tape.Looks, look)
	return r.turn.Unlock
}

func (r *recorder) tap(inner driver.Connector) func(context.Context) (answerer, io.Closer, error) {
	return func(ctx context.Context) (answerer, io.Closer, error) {
		conn, err := inner.Connect(ctx)
		return func(ctx context.Context, query string, args []driver.NamedValue) (Exchange, error) {
			e, err := ask(ctx, conn.(driver.QueryerContext), query, args)
			e.SQL, e.Done = keyOf(query, args), time.Since(r.tape.Start)
			look := &r.tape.Looks[len(r.tape.Looks)-1]
			look.Exchanges = append(look.Exchanges, withNonce(e, nonce.FindString(query), anyNonce))
			return e, err
		}, conn, err
	}
}

func ask(ctx context.Context, conn driver.QueryerContext, query string, args []driver.NamedValue) (e Exchange, err error) {
	result, err := conn.QueryContext(ctx, query, args)
	if err == nil {
		defer result.Close()
		e.Columns = result.Columns()
	}
	for values := make([]driver.Value, len(e.Columns)); err == nil; {
		if err = result.Next(values); err == nil {
			e.Rows = append(e.Rows, cellsOf(values))
		}
	}
	if errors.Is(err, io.EOF) || errors.As(err, &e.Err) {
		return e, nil
	}
	return e, err
}

// cellsOf writes NULL as empty text, as a link does.
func cellsOf(values []driver.Value) []string {
	cells := make([]string, len(values))
	for i, value := range values {
		if text, isText := value.([]byte); isText {
			cells[i] = string(text)
		} else if value != nil {
			cells[i] = fmt.Sprint(value)
		}
	}
	return cells
}

func withNonce(e Exchange, old, replacement string) Exchange {
	if old == "" || replacement == "" {
		return e
	}
	e.Rows = slices.Clone(e.Rows)
	for i, row := range e.Rows {
		e.Rows[i] = slices.Clone(row)
		for j, cell := range row {
			e.Rows[i][j] = strings.ReplaceAll(cell, old, replacement)
		}
	}
	return e
}

func (r *recorder) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	defer r.begin(Look{Call: Poll})()
	s, err := r.Live.Snapshot(ctx)
	if err == nil {
		r.polls = append(r.polls, s)
	}
	return s, err
}

func (r *recorder) Sample(ctx context.Context) (*model.Snapshot, error) {
	defer r.begin(Look{Call: Sample})()
	return r.Live.Sample(ctx)
}

// watcher is the DBA of a story.
type watcher struct {
	*recorder
	monitor *monitor.Monitor
	started bool
	running sync.WaitGroup
	// seen is the number of the last poll that the story has waited for.
	seen int
	err  error
}

func (w *watcher) Look() *model.Snapshot {
	if !w.started {
		w.started = true
		w.running.Go(func() { w.monitor.Run(w.ctx, w.tell) })
	}
	<-w.polled
	w.turn.Lock()
	defer w.turn.Unlock()
	w.seen = len(w.polls) - 1
	return w.polls[w.seen]
}

func (w *watcher) tell(status source.Status) {
	w.err = errors.Join(w.err, status.Err)
	select {
	case w.polled <- struct{}{}:
	default:
	}
}

func (w *watcher) Kill(mode model.KillMode, ids ...string) {
	defer w.begin(Look{Call: Kill, Targets: ids, Poll: w.seen, Mode: mode})()
	w.monitor.KillSome(w.ctx, targetsIn(w.polls[w.seen], ids), mode)
}

func (w *watcher) Inspect(id string) {
	done := w.begin(Look{Call: Details, Targets: []string{id}, Poll: w.seen})
	target := targetsIn(w.polls[w.seen], []string{id})[0]
	w.Details(w.ctx, target)
	done()
	defer w.begin(Look{Call: Explain, Targets: []string{id}, Poll: w.seen})()
	w.Explain(w.ctx, target)
}

func (w *watcher) AskHolders(table string) {
	defer w.begin(Look{Call: Holders, Targets: []string{table}})()
	_, _ = w.Holders(w.ctx, []string{table}) // a refusal is an answer too
}

func targetsIn(s *model.Snapshot, ids []string) (targets []model.Target) {
	g := diagnose.Analyze(s, model.DefaultLimits())
	for _, id := range ids {
		targets = append(targets, g.Target(id))
	}
	return targets
}
