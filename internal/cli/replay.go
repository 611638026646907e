package cli

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/model"
	"locktop/source"
	"locktop/source/replay"
	"locktop/tui"
)

// demo is made from a real server by "go run ./internal/cmd/lab demo".
//
//go:embed demo.jsonl.gz
var demo []byte

func (o *options) demoCommand() *cobra.Command {
	var savePath string
	cmd := &cobra.Command{
		Use: "demo", Short: "Replay a built-in recording of real incidents", Args: arguments(0, 0),
		Example: "  locktop demo\n  locktop demo --save demo.jsonl.gz && locktop incidents demo.jsonl.gz",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if savePath != "" {
				return recording.WriteNew(savePath, demo)
			}
			player, err := replay.Open(bytes.NewReader(demo))
			if err = cmp.Or(err, o.settle(cmd, nil)); err != nil {
				return err
			}
			if hasScreen(cmd) {
				return o.play(cmd, player, tui.Options{Timeline: player, Label: "DEMO RECORDING"})
			}
			s, err := study.Of(cmd.Context(), player, study.Options{Limits: o.limits, Mask: o.mask()})
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), report.Markdown(s, nil))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&savePath, "save", "", "write it to this new `file`, to try the other commands on")
	return cmd
}

func (o *options) replayCommand() *cobra.Command {
	var follow bool
	var times typedTimes
	cmd := &cobra.Command{
		Use: "replay RECORDING", Short: "Open a recording on the same screen", Args: arguments(1, 1),
		Long:    "replay opens on the worst moment, or at the time that is given. Of a recorder's folder it loads three\nhours to each side of that, unless --since or --until says otherwise. Into a pipe it prints the report.",
		Example: "  locktop replay /var/lib/locktop --at 03:12\n  locktop replay --follow night.jsonl.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], times)
			if err != nil {
				return err
			}
			at, err := parseTime(times.at, r.end)
			if err != nil {
				return err
			}
			if hasScreen(cmd) {
				return r.replay(at, follow)
			}
			if !at.IsZero() {
				r.loadAround(at, false)
			}
			text, err := r.longForm("")
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "start at the end, and follow a recording that is still being written")
	cmd.Flags().StringVar(&times.at, "at", "", "open at this `time`: 03:12, 2h, or 2026-01-05 03:12")
	cmd.MarkFlagsMutuallyExclusive("at", "follow")
	times.define(cmd)
	return cmd
}

// loaded is how much of a folder a replay has to each side of where it opens.
const loaded = 3 * time.Hour

// loadAround bounds a folder's window, so that weeks open as quickly as hours.
func (r *opened) loadAround(at time.Time, follow bool) {
	if r.segments[0].Start.IsZero() || r.window != (recording.Window{}) {
		return
	}
	if at.IsZero() {
		at = r.end()
		if list, _ := r.list(); !follow && len(list.Incidents) > 0 { // opening it reports a failure
			at = slices.MaxFunc(list.Incidents, func(a, b study.Incident) int { return cmp.Compare(a.MostWaiters, b.MostWaiters) }).From
		}
	}
	if r.window = (recording.Window{From: at, Until: at}).Widened(loaded); follow {
		r.window.Until = time.Time{}
	}
}

func (r *opened) replay(at time.Time, follow bool) error {
	r.loadAround(at, follow)
	joined := recording.Join(r.window.Segments(r.segments)...)
	defer joined.Close()
	joined.Follow = r.window.Until.IsZero()
	player, err := replay.Open(joined)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", r.path, err)
	}
	timeline := windowed{player, r.window}
	if len(timeline.Marks()) == 0 && r.window != (recording.Window{}) && !follow {
		return r.errEmpty()
	}
	return r.play(r.cmd, player, tui.Options{Timeline: timeline, Label: "RECORDING", Follow: follow, At: at})
}

// windowed is a part of a timeline.
type windowed struct {
	source.Timeline
	window recording.Window
}

func (w windowed) Marks() []model.Mark { return w.window.Marks(w.Timeline.Marks()) }

func (o *options) play(cmd *cobra.Command, player replay.Recording, screen tui.Options) error {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	screen.News, screen.Explainer, screen.Limits, screen.Redact = player.Follow(ctx), player, o.limits, o.redact
	return tui.Run(ctx, screen)
}
