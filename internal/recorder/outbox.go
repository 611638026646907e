package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"locktop/internal/report"
)

const (
	commandLimit = 20 * time.Second
	// maxWaitingPages bounds the memory that a command which always hangs can cost.
	maxWaitingPages = 100
)

// retryDelays are the pauses after each failure. Together they outlast a short fault of the mail or the network.
var retryDelays = []time.Duration{time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute}

// page is one event of an incident.
type page struct {
	event report.Event
	id    string
	// input is worked out beside the recording, since that can take long in a large pile-up.
	input    func() []byte
	failures int
	due      time.Time
}

// outbox delivers one server's pages one at a time, and tries again those that fail.
type outbox struct {
	deliver func(context.Context, page) error
	log     func(string)
	wake    chan struct{}
	done    chan struct{}
	abandon context.CancelFunc

	mu      sync.Mutex
	waiting []*page
	closed  bool
}

func openOutbox(deliver func(context.Context, page) error, log func(string)) *outbox {
	ctx, abandon := context.WithCancel(context.Background())
	o := &outbox{deliver: deliver, log: log, wake: make(chan struct{}, 1), done: make(chan struct{}), abandon: abandon}
	go o.run(ctx)
	return o
}

func (o *outbox) add(p page) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.waiting) == maxWaitingPages {
		o.logFailure(o.waiting[0], "too many pages wait, so it is given up")
		o.waiting = o.waiting[1:]
	}
	o.waiting = append(o.waiting, &p)
	o.signal()
}

func (o *outbox) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// close gives the pages that are left one more try, and a few seconds in all.
func (o *outbox) close() {
	const patience = 3 * time.Second
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.signal()
	defer time.AfterFunc(patience, o.abandon).Stop()
	<-o.done
	o.abandon()
}

func (o *outbox) run(ctx context.Context) {
	defer close(o.done)
	for {
		switch p, closed := o.next(); {
		case p == nil && closed:
			return
		case p == nil:
			<-o.wake
		case closed || time.Until(p.due) <= 0:
			o.settle(p, o.deliver(ctx, *p), closed)
		default:
			select {
			case <-o.wake:
			case <-time.After(time.Until(p.due)):
			}
		}
	}
}

// next puts a new page before those that have failed, but never an incident's end before its start.
func (o *outbox) next() (soonest *page, closed bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	begun := map[string]bool{}
	for _, p := range o.waiting {
		if !begun[p.id] && (soonest == nil || p.due.Before(soonest.due)) {
			soonest = p
		}
		begun[p.id] = true
	}
	return soonest, o.closed
}

func (o *outbox) settle(p *page, err error, isLastTry bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err != nil && !isLastTry && p.failures < len(retryDelays) {
		delay := retryDelays[p.failures]
		p.failures, p.due = p.failures+1, time.Now().Add(delay)
		o.logFailure(p, fmt.Sprintf("%v; trying again in %v", err, delay))
		return
	}
	if err != nil {
		o.logFailure(p, fmt.Sprintf("%v; it is given up", err))
	}
	o.waiting = slices.DeleteFunc(o.waiting, func(other *page) bool { return other == p })
}

func (o *outbox) logFailure(p *page, why string) {
	o.log(fmt.Sprintf("--on-incident failed for the %s page of %s: %s", p.event, p.id, why))
}

// runCommand delivers a page through the user's shell command.
func (r *Recorder) runCommand(ctx context.Context, p page) error {
	ctx, stop := context.WithTimeoutCause(ctx, commandLimit, errors.New("it was ended after "+commandLimit.String()))
	defer stop()
	cmd := exec.CommandContext(ctx, "sh", "-c", r.OnIncident)
	cmd.Stdin = bytes.NewReader(p.input())
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stderr, os.Stderr, time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "MYSQL_PWD=") })
	cmd.Env = append(cmd.Env, "LOCKTOP_EVENT="+string(p.event))
	endWithItsChildren(cmd)
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrWaitDelay): // it succeeded, and left a child that has not read all of its input
		return nil
	default:
		return err
	}
}
