// Package tui is the screen. It sees only timelines of snapshots, so a live
// server and a recording look the same.
package tui

import (
	"context"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"locktop/model"
	"locktop/source"
)

// Options say what the screen shows, and what it may do.
type Options struct {
	Timeline source.Timeline
	// News tells when the timeline has grown, or could not.
	News      <-chan source.Status
	Explainer source.Explainer
	// Killer is nil when nothing may be killed.
	Killer source.Killer
	// Poller is nil for a recording.
	Poller   Poller
	Interval time.Duration
	Limits   model.Limits
	// Label names a recording.
	Label string
	// Follow starts a recording at its end, and At at that time, and not at its worst moment.
	Follow bool
	At     time.Time
	// Redact masks values, with no key to show them.
	Redact bool
	// Note signs a note and keeps it, so that the Timeline's journal has it. It is nil where none can be added.
	Note func(model.Note) error
}

// Poller is the screen's hold on live polling.
type Poller interface {
	SetInterval(time.Duration)
	// SetMasked makes files mask values while the screen does.
	SetMasked(bool)
	// Hold returns once nothing runs on the server, and starts nothing until release is called.
	Hold() (release func())
}

// Member is one server of a fleet.
type Member struct {
	Name string
	Options
	// Opened is told when the server's own screen opens and closes.
	Opened func(open bool)
}

// Run shows the screen until the user quits or ctx ends, and restores the terminal.
func Run(ctx context.Context, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return run(newRoot(ctx, newScreen(ctx, options), options), screenFPS)
}

// RunFleet is Run for a list of live servers, each of which opens to its own screen.
func RunFleet(ctx context.Context, members []Member) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	servers := make([]Options, len(members))
	for i, m := range members {
		servers[i] = m.Options
	}
	return run(newRoot(ctx, newFleet(ctx, members), servers...), fleetFPS)
}

// The renderer wakes this often for half a second after each change, and the first screen waits for one frame.
// A fleet has news all the time, so its renderer never rests.
const screenFPS, fleetFPS = 25, 12

func run(r *root, framesPerSecond int) error {
	r.ascii, r.suspends = !utf8Locale(), canSuspend()
	settings := []tea.ProgramOption{tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond)}
	if os.Getenv("NO_COLOR") != "" { // Bubble Tea honours only some values
		settings = append(settings, tea.WithColorProfile(colorprofile.ASCII))
	}
	program := tea.NewProgram(r, settings...)
	defer context.AfterFunc(r.ctx, program.Quit)()
	if _, err := program.Run(); err != nil {
		return err
	}
	_, _ = os.Stdout.WriteString(wholeWindow) // the terminal may have hung up
	return nil
}
