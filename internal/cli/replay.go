package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
	"locktop/internal/study"
	"locktop/model"
	"locktop/source"
	"locktop/source/replay"
	"locktop/tui"
)

func (o *options) replayCommand() *cobra.Command {
	var follow bool
	var asked part
	cmd := &cobra.Command{
		Use: "replay RECORDING", Short: "Open a recording on the same screen", Args: arguments(1, 1),
		Long:    "replay opens on the worst moment, or at the time that is given. Of a recorder's folder it loads three\nhours to each side of that, unless --since or --until says otherwise. Of a fleet it opens the server that\nhad that moment, or --server. Into a pipe it prints the report.",
		Example: "  locktop replay /var/lib/locktop --at 03:12\n  locktop replay --follow night.jsonl.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], asked)
			if err != nil {
				return err
			}
			at, err := parseTime(asked.at, r.end)
			if err != nil {
				return err
			}
			whole := at.IsZero() && asked.incident == ""
			if at, err = r.opening(at, follow); err != nil {
				return err
			}
			if hasScreen(cmd) {
				return r.replay(at, follow)
			}
			if !whole {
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
	cmd.Flags().StringVar(&asked.at, "at", "", "open at this `time`: 03:12, 2h, or 2026-01-05 03:12")
	asked.define(cmd)
	asked.defineIncident(cmd, "open at the worst moment of")
	cmd.MarkFlagsMutuallyExclusive("at", "follow", "incident")
	return cmd
}

// loaded is how much of a folder a replay has to each side of where it opens.
const loaded = 3 * time.Hour

// opening chooses the moment at which a folder opens, and of a fleet the server. The moment stays zero where the screen can choose.
func (r *opened) opening(at time.Time, follow bool) (time.Time, error) {
	if r.incident == "" && (!r.isFolder() || len(r.tracks) == 1 && (follow || !at.IsZero())) {
		return at, nil
	}
	history, err := r.history()
	history = history.Only(study.Filter{Server: r.part.server}).Within(r.window)
	var incident *study.Incident
	switch {
	case err != nil:
	case r.incident != "":
		_, incident, err = r.chosen()
	case follow:
		incident = history.Nearest(history.Last)
	case !at.IsZero():
		incident = history.Nearest(at)
	case len(history.Incidents) > 0:
		incident = new(slices.MaxFunc(history.Incidents, func(a, b study.Incident) int { return cmp.Compare(a.MostWaiters, b.MostWaiters) }))
	}
	if incident == nil {
		r.tracks = r.tracks[:1]
		return at, err
	}
	if r.narrowTo(incident); at.IsZero() && !follow {
		at = incident.Worst()
	}
	return at, nil
}

// loadAround bounds a folder's window, so that weeks open as quickly as hours.
func (r *opened) loadAround(at time.Time, follow bool) {
	if !r.isFolder() || r.window != (recording.Window{}) {
		return
	}
	if at.IsZero() {
		at = r.end()
	}
	if r.window = (recording.Window{From: at, Until: at}).Widened(loaded); follow {
		r.window.Until = time.Time{}
	}
}

func (r *opened) replay(at time.Time, follow bool) error {
	r.loadAround(at, follow)
	segments, err := r.segments()
	if err != nil {
		return err
	}
	joined := recording.Join(segments...)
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
	screen := tui.Options{Timeline: timeline, Label: "RECORDING", Follow: follow, At: at}
	if r.isFolder() {
		screen.Timeline, screen.Note = withLogbook{timeline, r.logbook}, r.addNote
	}
	return r.play(r.cmd, player, screen)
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
