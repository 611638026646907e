package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/source"
)

func (o *options) profileCommand() *cobra.Command {
	var asJSON bool
	var asked part
	duration := 10 * time.Second
	cmd := &cobra.Command{
		Use: "profile [RECORDING|URL]", Short: "Name the statements that cost the others their time", Args: arguments(0, 1),
		Long: "profile samples who waits for whom about ten times a second, and charges each waiter's time to\n" +
			"the statement by which its root took the lock. Ctrl+C prints what it has so far.",
		Example: "  locktop profile -h db1 --duration 30s\n  locktop profile /var/lib/locktop --since 03:00 --until 04:00",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var s *study.Study
			if len(args) == 1 && !strings.Contains(args[0], "://") {
				s, err = o.studyRecording(cmd, args[0], asked)
			} else if err = o.settle(cmd, args); err == nil {
				s, err = o.profile(cmd, duration)
			}
			if err != nil {
				return err
			}
			return write(cmd, asJSON, func() []byte { return report.ProfileJSON(s) }, func() string { return report.Profile(s, textWidth(cmd)) })
		},
	}
	cmd.Flags().Var((*seconds)(&duration), "duration", "how long to sample a live server")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	asked.define(cmd)
	return cmd
}

func (o *options) profile(cmd *cobra.Command, duration time.Duration) (*study.Study, error) {
	if duration < time.Second {
		return nil, usage("--duration is at least 1s")
	}
	live, err := o.connect(cmd)
	if err != nil {
		return nil, err
	}
	defer live.Close()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	s := study.New(study.Options{Limits: o.limits, Mask: redact.Passwords})
	status := &progress{out: io.Discard}
	if isTerminal(cmd.ErrOrStderr()) {
		status.out = cmd.ErrOrStderr()
	}
	defer status.clear()
	start := time.Now()
	monitor.New(live, monitor.Options{Interval: time.Second, Redact: o.level(), File: studying{s}, AlwaysSample: true}).Run(ctx, func(news source.Status) {
		elapsed := time.Since(start)
		status.say(fmt.Sprintf("sampling: %.0f of %.0f s, %s", elapsed.Seconds(), duration.Seconds(), words.Waiters(s.Contention.Rate())))
		if err = news.Err; elapsed > duration-news.Next/2 {
			stop()
		}
	})
	if s.Readings == 0 {
		return nil, cmp.Or(err, context.Cause(ctx))
	}
	return s.Finish(), nil
}

// studying gives a study each entry as a monitor makes it.
type studying struct{ *study.Study }

func (s studying) Add(e recording.Entry) error {
	s.AddEntry(e)
	return nil
}
