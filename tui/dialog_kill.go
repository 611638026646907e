package tui

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/spinner"
	"charm.land/bubbles/v2/textinput"
	"charm.land/bubbles/v2/viewport"
	tea "charm.land/bubbletea/v2"

	"locktop/internal/killing"
	"locktop/internal/present"
	"locktop/keymap"
	"locktop/model"
	"locktop/source"
)

// killDialog holds its own reading, so nothing in it changes under the reader.
type killDialog struct {
	ctx     context.Context
	killer  source.Killer
	scene   *scene
	targets []model.Target
	mode    model.KillMode
	// effects say what each mode would do.
	effects map[model.KillMode]string

	// notes are the latest that colleagues have written on this incident.
	notes []present.LogLine

	// absent are the targets that the latest reading no longer shows.
	absent    map[string]bool
	confirmed bool
	// results has one for each target that has been tried.
	results []result

	size
	input   textinput.Model
	about   viewport.Model
	spinner spinner.Model
}

// killed is what came of a dialog's next few targets.
type killed struct {
	dialog  *killDialog
	results []result
}

type result struct {
	id      string
	outcome model.Outcome
	detail  model.Reason
	at      time.Time
}

func (k result) sentence() present.Span {
	detail := strings.TrimSuffix(present.Say(k.detail), ".") + "."
	switch k.outcome {
	case model.Refused:
		return present.Bad.Span("Refused, and " + k.id + " was not killed: " + detail)
	case model.Gone:
		return present.Good.Span(k.id + " gone: " + detail)
	}
	return present.Warn.Span(k.id + " " + string(k.outcome) + ": " + detail)
}

// toast tells the outcome once its dialog has closed, when another server may be on the screen.
func (k killed) toast() toast {
	said := k.results[0].sentence()
	if all := slices.Concat(k.dialog.results, k.results); len(k.dialog.targets) > 1 {
		said = present.Warn.Span(fmt.Sprintf("%s %d were not tried.", countOutcomes(all), len(k.dialog.targets)-len(all)))
	}
	return toast(said.Tone.Span(k.dialog.targets[0].Server.Address + ": " + said.Text))
}

// openKill answers with the dialog, or with the reason why there is none.
func openKill(ctx context.Context, killer source.Killer, r request) tea.Msg {
	if r.Candidates {
		r.Sessions = r.Sessions[:1]
	}
	if len(r.Sessions) > 1 && !r.Group {
		return toast(present.Plain.Span(fmt.Sprintf("That line is %d connections. Mark it with space, or unfold it with %s.", len(r.Sessions), allKeys.Key(keymap.Unfold))))
	}
	k := &killDialog{
		ctx: ctx, killer: killer, scene: r.scene, mode: cmp.Or(r.mode, model.KillConnection),
		input: newInput(""), about: viewport.New(), spinner: spinner.New(spinner.WithSpinner(spinner.Spinner{Frames: spinner.Line.Frames, FPS: time.Second / 4})),
	}
	for _, id := range r.Sessions {
		target := r.scene.Target(id)
		if why := killing.Protected(&target.Session); !why.IsZero() {
			return toast(present.Warn.Span("No kill of " + id + ": " + present.Say(why) + ". Enter shows what to do."))
		}
		if len(r.Sessions) > 1 && r.scene.IsGuess(id) {
			return toast(present.Warn.Span(id + " is a guess, and guesses are killed only one at a time."))
		}
		k.targets = append(k.targets, target)
	}
	k.effects = effectsOf(r.scene.Graph, r.Sessions)
	k.about.KeyMap = viewport.KeyMap{PageUp: binding(keymap.PageUp, ""), PageDown: binding(keymap.PageDown, "")}
	return k
}

// confirmation includes the count, so that habit cannot confirm a group.
func (k *killDialog) confirmation() string {
	if len(k.targets) == 1 {
		return "yes"
	}
	return fmt.Sprintf("yes %d", len(k.targets))
}

func (k *killDialog) killing() bool { return k.confirmed && len(k.results) < len(k.targets) }

func (k *killDialog) Update(msg tea.Msg) (answer tea.Msg, work tea.Cmd) {
	switch msg := msg.(type) {
	case size:
		k.size = msg
	case tea.KeyPressMsg:
		answer, work = k.press(msg)
	case killed:
		k.results = append(k.results, msg.results...)
		work = k.next()
	case *scene:
		answer = k.follow(msg.Snapshot)
	case spinner.TickMsg:
		if k.killing() {
			k.spinner, work = k.spinner.Update(msg)
		}
		return nil, work
	}
	k.arrange()
	return answer, work
}

func (k *killDialog) press(key tea.KeyPressMsg) (tea.Msg, tea.Cmd) {
	switch name := key.String(); {
	case name == "pgup", name == "pgdown":
		k.about, _ = k.about.Update(key)
	case k.killing() && name != "esc":
	case k.killing() && len(k.targets) > 1:
		return closed{toast(present.Warn.Span("Stopping after the kills that are under way."))}, nil
	case k.confirmed:
		return closed{}, nil
	case !k.fits():
		return closed{toast(present.Warn.Span("Nothing was killed: the terminal is too small."))}, nil
	case name == "enter" && k.allAbsent():
		return closed{toast(present.Plain.Span("Nothing was killed: " + k.absence()))}, nil
	case slices.Contains([]string{"tab", "shift+tab", "up", "down"}, name):
		k.mode = otherMode[k.mode]
	case name == "enter" && k.input.Value() == k.confirmation():
		k.confirmed = true
		return nil, tea.Batch(k.next(), k.spinner.Tick)
	case key.Text != "" && strings.HasPrefix(k.confirmation(), k.input.Value()+key.Text):
		k.input, _ = k.input.Update(key)
	default:
		return closed{toast(present.Plain.Span("Cancelled: nothing was killed."))}, nil
	}
	return nil, nil
}

var otherMode = map[model.KillMode]model.KillMode{model.KillConnection: model.KillQuery, model.KillQuery: model.KillConnection}

func (k *killDialog) next() tea.Cmd {
	if !k.killing() {
		return nil
	}
	rest, mode := k.targets[len(k.results):], k.mode
	return func() tea.Msg {
		done := killed{dialog: k}
		for _, kill := range k.killer.KillSome(k.ctx, rest, mode) {
			done.results = append(done.results, result{kill.Target.Session.ID, kill.Outcome, kill.Detail, time.Now()})
		}
		return done
	}
}

func (k *killDialog) allAbsent() bool { return len(k.absent) == len(k.targets) }

// follow keeps who is left, and each unfinished outcome, up to date with the readings.
func (k *killDialog) follow(s *model.Snapshot) tea.Msg {
	if !k.confirmed && !s.Server.Run.Same(k.scene.Snapshot.Server.Run) {
		return closed{toast(present.Bad.Span("Kill cancelled: the server has restarted, or is another one."))}
	}
	k.absent = map[string]bool{}
	for _, target := range k.targets {
		if s.Session(target.Session.ID) == nil && s.Coverage == model.Whole {
			k.absent[target.Session.ID] = true
		}
	}
	for i := range k.results {
		r := &k.results[i]
		if unfinished := r.outcome == model.RollingBack || r.outcome == model.Unconfirmed; unfinished && s.TakenAt.After(r.at) {
			r.outcome, r.detail = killing.OutcomeOf(k.targets[i], s, k.mode)
		}
	}
	return nil
}
