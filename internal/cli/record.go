package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/words"
	"locktop/source"
)

func (o *options) recordCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use: "record FILE [URL]", Short: "Record to a new file, without a screen", Args: arguments(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.settle(cmd, args[1:]); err != nil {
				return err
			}
			return o.recordTo(cmd, args[0], duration)
		},
	}
	cmd.Flags().Var((*seconds)(&duration), "duration", "stop after this long (default: at Ctrl+C)")
	cmd.Flags().Lookup("duration").DefValue = "0"
	return cmd
}

func (o *options) recordTo(cmd *cobra.Command, path string, duration time.Duration) error {
	live, closeLink, err := o.open(cmd, false)
	if err != nil {
		return err
	}
	defer closeLink()
	file, err := recording.Create(path, o.maxSize)
	if err != nil {
		return err
	}
	warn(cmd, "recording to "+path+"; Ctrl+C stops")
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if duration > 0 {
		defer time.AfterFunc(duration, stop).Stop()
	}
	readings, failing := 0, false
	monitor.New(live, monitor.Options{Interval: o.interval, Redact: o.level(), File: file}).Run(ctx, func(status source.Status) {
		switch {
		case status.Warning != "":
			err = errors.New(status.Warning)
			stop()
		case status.Err != nil && !failing:
			warn(cmd, time.Now().Format(time.DateTime)+" reconnecting: "+status.Err.Error())
		case status.Err == nil:
			if readings++; failing {
				warn(cmd, time.Now().Format(time.DateTime)+" reconnected")
			}
		}
		failing = status.Err != nil
	})
	warn(cmd, "recorded "+words.Count(readings, "reading"))
	return errors.Join(err, file.Close())
}
