package tui

import (
	"cmp"
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/keymap"
	"locktop/model"
)

const confirmation = "yes"

type killStage int

const (
	asking killStage = iota
	killing
	reported
)

// killDialog holds its own reading, so nothing in it changes under the reader.
type killDialog struct {
	scene  *scene
	target model.Target
	mode   model.KillMode
	stage  killStage
	typed  string
	result present.Span
}

func (a *app) openKill(s *scene, item present.Item) {
	target := s.Target(item.Sessions[0])
	switch why := target.Protected(); {
	case !s.current || !a.following:
		a.toast = present.Warn.Span("Nothing can be killed from the past. Press " + a.keys.Key(keymap.Now) + " for now.")
	case !target.Server.Run.Same(a.marks[len(a.marks)-1].Run):
		a.toast = present.Warn.Span("The server has restarted, or is another one.")
	case len(item.Sessions) > 1:
		a.toast = present.Plain.Span(fmt.Sprintf("That line is %d connections. Unfold it with %s, and choose one.", len(item.Sessions), a.keys.Key(keymap.Unfold)))
	case why != "":
		a.toast = present.Warn.Span("No kill: " + why + ". Enter shows what to do.")
	default:
		a.dialog = &killDialog{scene: s, target: target, mode: model.KillConnection}
	}
}

func (k *killDialog) key(a *app, key tea.KeyPressMsg) tea.Cmd {
	switch name := key.String(); {
	case k.stage != asking:
		a.dialog = nil
	case name == "tab", name == "shift+tab", name == "up", name == "down":
		k.mode = map[model.KillMode]model.KillMode{model.KillConnection: model.KillQuery, model.KillQuery: model.KillConnection}[k.mode]
	case name == "enter" && k.typed == confirmation:
		return k.confirm(a)
	case key.Text != "" && strings.HasPrefix(confirmation, k.typed+key.Text):
		k.typed += key.Text
	default:
		a.dialog, a.toast = nil, present.Plain.Span("Cancelled: nothing was killed.")
	}
	return nil
}

func (k *killDialog) confirm(a *app) tea.Cmd {
	k.stage = killing
	ctx, killer, target, mode := a.ctx, a.Killer, k.target, k.mode
	return func() tea.Msg {
		outcome, detail := killer.Kill(ctx, target, mode)
		return reply(func(a *app) tea.Cmd {
			k.stage, k.result = reported, present.Warn.Span(fmt.Sprintf("%s: %s.", present.Sentence(string(outcome))[:len(outcome)], strings.TrimSuffix(detail, ".")))
			switch outcome {
			case model.Gone:
				k.result.Tone = present.Good
			case model.Refused:
				k.result = present.Bad.Span("Refused, and nothing was killed: " + detail)
			}
			if a.dialog != k {
				a.toast = k.result
			}
			return nil
		})
	}
}

func (k *killDialog) draw(a *app, height int) ([]present.Line, present.Line) {
	s, width := &k.target.Session, a.width
	field := func(label string, text present.Span) []present.Line { return present.Field(label, text, width) }
	top := []present.Line{rule("Kill "+s.ID+" on "+k.target.Server.Address, present.Bad, width)}
	top = append(top, field("Connection", present.Strong.Span(present.Connection(s)))...)
	top = append(top, field("Transaction", present.Plain.Span(present.Transaction(s.Trx, k.target.Server.Flavor)))...)
	if evidence := k.scene.Evidence(s.ID); evidence != "" {
		top = append(top, field("Inferred", present.Warn.Span("That it blocks anyone is inferred: "+evidence+"."))...)
	} else if guessed := k.scene.Guessed(s.ID); guessed > 0 {
		top = append(top, field("Inferred", present.Warn.Span(fmt.Sprintf("%d of those counted below wait on it only by inference.", guessed)))...)
	}
	bottom := append([]present.Line{nil}, k.choices(width)...)
	footer := present.Faint.Say("Any key goes back.")
	switch k.stage {
	case asking:
		bottom = append(bottom, nil, present.Line{
			present.Bad.Span("Type yes and enter to kill the " + string(k.mode) + ": "), present.Strong.Span(k.typed), present.Chosen.Span(" "),
		})
		footer = present.Faint.Say("tab chooses connection or query; any other key cancels")
	case killing:
		bottom = append(bottom, nil, present.Strong.Say("Checking that it is still the same, then killing…"))
	case reported:
		bottom = append(append(bottom, nil), present.Wrap(present.Span{}, k.result, width)...)
	}
	label := "Statement"
	if s.Statement == "" {
		label = "Last ran"
	}
	statement := field(label, present.Plain.Span(cmp.Or(s.Latest(), "not known")))
	return append(append(top, clip(statement, max(height-len(top)-len(bottom), 1), width)...), bottom...), footer
}

func (k *killDialog) choices(width int) []present.Line {
	s, g := &k.target.Session, k.scene.Graph
	frees := func(n int, candidate bool) string {
		if blocked := g.Blocked(s.ID); blocked > n && candidate {
			return fmt.Sprintf("Frees up to %d, if it is the holder.", blocked)
		} else if blocked > n {
			return fmt.Sprintf("Frees %d of the %d that wait on it.", n, blocked)
		}
		return fmt.Sprintf("Frees %d.", n)
	}
	connection, query := frees(g.Frees(s.ID), g.Evidence(s.ID) != ""), "It is running nothing, so this frees nobody."
	if s.Trx != nil {
		connection += " Rolls back its transaction: " + present.Changes(s.Trx, k.target.Server.Flavor) + "."
	}
	if !s.Idle {
		query = frees(g.FreesByCancel(s.ID), false)
	}
	query += " Killing a query frees nothing that an open transaction holds."
	var lines []present.Line
	for _, choice := range [][2]string{{string(model.KillConnection), connection}, {string(model.KillQuery), query}} {
		label, text := present.Faint.Span(fmt.Sprintf("( ) %-12s", choice[0])), present.Faint.Span(choice[1])
		if choice[0] == string(k.mode) {
			label, text.Tone = present.Strong.Span(fmt.Sprintf("(*) %-12s", choice[0])), present.Plain
		}
		lines = append(lines, present.Wrap(label, text, width)...)
	}
	return lines
}
