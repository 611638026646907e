package cli

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"locktop/internal/connect"
	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/source"
	"locktop/tui"
)

func hasScreen(cmd *cobra.Command) bool { return isTerminal(cmd.OutOrStdout()) }

// watch is the bare command: the live screen, or one reading for a pipe.
func (o *options) watch(cmd *cobra.Command, args []string) error {
	bare := len(args) == 0 && cmd.Flags().NFlag() == 0
	if err := o.settle(cmd, args); err != nil {
		return err
	}
	if err := o.catchMistypedCommand(cmd, args); err != nil {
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

// catchMistypedCommand refuses a word that is close to a command's name, unless
// it is a database. Any other word is taken for one, as mysql takes it.
func (o *options) catchMistypedCommand(cmd *cobra.Command, args []string) error {
	cmd.SuggestionsMinimumDistance = 2
	if len(args) == 0 || len(cmd.SuggestionsFor(args[0])) == 0 {
		return nil
	}
	suggestion := "did you mean locktop " + cmd.SuggestionsFor(args[0])[0] + "?"
	l, err := o.connect(cmd, false)
	if err != nil {
		return usage("%w (%s)", err, suggestion)
	}
	defer l.Close()
	if !l.HasSchema(cmd.Context(), args[0]) {
		return usage("that is neither a command nor a database; %s", suggestion)
	}
	return nil
}

func (o *options) showLive(cmd *cobra.Command) (err error) {
	// Connect first: a screen that closes at once leaks the terminal's replies to the shell.
	live, closeLink, err := o.open(cmd, true)
	if err != nil {
		return err
	}
	defer closeLink()
	settings := monitor.Options{Interval: o.interval, Redact: o.level(), Memory: &recording.Memory{}, KillLog: monitor.KillLogPath()}
	if o.record != "" {
		if settings.File, err = recording.Create(o.record, o.maxSize); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, settings.File.Close()) }()
	}
	m, news, crashed := monitor.New(live, settings), make(chan source.Status), make(chan any, 1)
	ctx, stop := context.WithCancel(cmd.Context())
	go func() {
		// A panic here must not leave the terminal raw, so the screen closes first.
		defer func() {
			if cause := recover(); cause != nil {
				crashed <- fmt.Sprintf("%v\n\n%s", cause, debug.Stack())
			}
			stop()
			close(crashed)
		}()
		m.Run(ctx, func(status source.Status) {
			select {
			case news <- status:
			case <-ctx.Done():
			}
		})
	}()
	screen := tui.Options{Timeline: settings.Memory, News: news, Explainer: m, Poller: m, Interval: o.interval, Limits: o.limits, Redact: o.redact}
	if !o.readOnly {
		screen.Killer = m
	}
	err = tui.Run(ctx, screen)
	stop()
	if cause := <-crashed; cause != nil {
		panic(cause)
	}
	m.Hold()() // a kill that was under way gets logged
	return err
}
