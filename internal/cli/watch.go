package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"

	"locktop/internal/connect"
	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/server"
	"locktop/model"
	"locktop/source"
	"locktop/tui"
)

func hasScreen(cmd *cobra.Command) bool { return isTerminal(cmd.OutOrStdout()) }

// watch is the bare command: the live screen, or one reading for a pipe.
func (o *options) watch(cmd *cobra.Command, args []string) error {
	bare := len(args) == 0 && cmd.Flags().NFlag() == 0
	if err := cmp.Or(catchMistypedCommand(cmd, args), o.settle(cmd, args)); err != nil {
		return err
	}
	var err error
	switch {
	case hasScreen(cmd):
		err = o.showLive(cmd)
	case o.record != "":
		return usage("--record needs a terminal; without one, use locktop record FILE")
	default:
		err = o.snapshot(cmd, false)
	}
	if _, unreachable := errors.AsType[*connect.Failure](err); unreachable && bare {
		return fmt.Errorf("%w (locktop demo needs no server)", err)
	}
	return err
}

// catchMistypedCommand refuses a word that is close to a command's name. Any other is taken for a database, as mysql takes it.
func catchMistypedCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	// Two changes would turn most short words into a command.
	cmd.SuggestionsMinimumDistance = min(1+len(args[0])/5, 2)
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usage("that is not a command; did you mean locktop %s? For a database of that name, use --database", near[0])
	}
	return nil
}

func (o *options) showLive(cmd *cobra.Command) (err error) {
	// Connect first: a screen that closes at once leaks the terminal's replies to the shell.
	s, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer s.Close()
	s.Reserve(true)
	settings, err := o.monitoring()
	if err != nil {
		return err
	}
	if o.record != "" {
		var file *recording.Writer
		if file, err = recording.Create(o.record, o.maxSize.bytes); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		settings.File = file
	}
	p := newPollers(cmd.Context())
	defer p.finish()
	return tui.Run(p.ctx, o.screenOf(p, s, settings))
}

func (o *options) monitoring() (monitor.Options, error) {
	logbook, err := o.sharedLogbook()
	return monitor.Options{Interval: o.interval, Redact: o.level(), Memory: &recording.Memory{}, KillLog: monitor.KillLogPath(), Logbook: logbook}, err
}

// screenOf starts polling a server, and returns what its screen needs.
func (o *options) screenOf(p *pollers, s *server.Server, settings monitor.Options) tui.Options {
	m := monitor.New(s, settings)
	screen := tui.Options{
		Timeline: withLogbook{settings.Memory, settings.Logbook}, News: p.start(m), Explainer: m, Poller: m, Interval: settings.Interval, Limits: o.limits, Redact: o.redact,
	}
	screen.Note = func(note model.Note) error {
		note = signed(note)
		m.Note(redact.Apply(o.level(), note))
		return settings.Logbook.Add(note.Run, recording.Entry{Note: &note})
	}
	if !o.readOnly {
		screen.Killer = m
	}
	return screen
}

// pollers run monitors behind a screen.
type pollers struct {
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	monitors []*monitor.Monitor
	crash    atomic.Value
}

func newPollers(ctx context.Context) *pollers {
	p := &pollers{}
	p.ctx, p.stop = context.WithCancel(ctx)
	return p
}

func (p *pollers) start(m *monitor.Monitor) <-chan source.Status {
	news := make(chan source.Status)
	p.monitors = append(p.monitors, m)
	p.running.Go(func() {
		// A panic here must not leave the terminal raw, so the screen closes first.
		defer func() {
			if cause := recover(); cause != nil {
				p.crash.Store(fmt.Sprintf("%v\n\n%s", cause, debug.Stack()))
				p.stop()
			}
		}()
		m.Run(p.ctx, func(status source.Status) {
			select {
			case news <- status:
			case <-p.ctx.Done():
			}
		})
	})
	return news
}

// finish follows the screen's end.
func (p *pollers) finish() {
	p.stop()
	if p.running.Wait(); p.crash.Load() != nil {
		panic(p.crash.Load())
	}
	for _, m := range p.monitors {
		m.Hold()() // a kill that was under way gets logged
	}
}
