package cli

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"locktop/internal/report"
	"locktop/source/replay"
	"locktop/tui"
)

// demo is made from a real server by "go run ./internal/cmd/lab demo".
//
//go:embed demo.jsonl.gz
var demo []byte

func (o *options) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo", Short: "Replay a built-in recording of real incidents", Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			recording, err := replay.Open(bytes.NewReader(demo))
			if err != nil {
				return err
			}
			return o.showRecording(cmd, recording, "DEMO RECORDING", false)
		},
	}
}

func (o *options) replayCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use: "replay FILE", Short: "Open a recording on the same screen", Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withRecording(args[0], func(recording replay.Recording) error { return o.showRecording(cmd, recording, "RECORDING", follow) })
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "start at the end, and follow a file that is still being written")
	return cmd
}

func withRecording(path string, use func(replay.Recording) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	recording, err := replay.Open(file)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", path, err)
	}
	return use(recording)
}

// showRecording opens the screen. A pipe gets the report instead.
func (o *options) showRecording(cmd *cobra.Command, recording replay.Recording, label string, follow bool) error {
	if err := o.settle(cmd, nil); err != nil {
		return err
	}
	if !hasScreen(cmd) {
		study, err := o.study(cmd, recording)
		if err == nil {
			_, err = io.WriteString(cmd.OutOrStdout(), report.Markdown(study, nil))
		}
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	return tui.Run(ctx, tui.Options{
		Timeline: recording, News: recording.Follow(ctx), Explainer: recording, Limits: o.limits, Label: label, Follow: follow, Redact: o.redact,
	})
}
