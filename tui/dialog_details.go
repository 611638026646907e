package tui

import (
	"context"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/model"
)

// details shows a session as one reading saw it, and adds what the server says when asked.
type details struct {
	scene *scene
	item  present.Item
	more  model.Details
}

func newDetails(s *scene, item present.Item) *details { return &details{scene: s, item: item} }

func (d *details) lines(_ *app, width int) []present.Line {
	lines := present.Details(d.scene.Graph, d.item.Sessions[0], d.more, width)
	if n := len(d.item.Sessions); n > 1 {
		return append(present.Faint.Paragraph(fmt.Sprintf("The longest waiting of %d: %s.", n, words.List(d.item.Sessions)), width), lines...)
	}
	return lines
}

// ask runs a question off the UI loop, until it is answered or the page closes.
func (a *app) ask(p *page, question func(context.Context) (apply func())) tea.Cmd {
	var ctx context.Context
	ctx, p.cancel = context.WithCancel(a.ctx)
	return func() tea.Msg {
		apply := question(ctx)
		return reply(func(*app) tea.Cmd {
			apply()
			return nil
		})
	}
}

// sessionKeys lets a page go on to the session's plan or its kill.
func (p *page) sessionKeys(s *scene, item present.Item) {
	p.act = func(a *app, action keymap.Action) tea.Cmd {
		switch action {
		case keymap.Explain:
			p.close(a)
			return a.openPlan(s, item.Sessions[0])
		case keymap.Kill:
			p.close(a)
			a.openKill(s, item)
		}
		return nil
	}
	if s.current {
		p.hints = append(p.hints, hint{keymap.Kill, "kill"})
	}
}

func (a *app) openDetails(item present.Item) tea.Cmd {
	d := newDetails(a.scene, item)
	p := &page{title: "Details of " + item.Sessions[0], lines: d.lines, hints: []hint{{keymap.Explain, "explain"}}}
	p.sessionKeys(a.scene, item)
	a.dialog = p
	target, explainer := a.scene.Target(item.Sessions[0]), a.Explainer
	// The server can speak only of the present.
	if target.Protected() != "" && target.Session.Role != model.System || a.live() && !a.scene.current {
		return nil
	}
	return a.ask(p, func(ctx context.Context) func() {
		more := redact.Apply(d.scene.level, explainer.Details(ctx, target))
		return func() { d.more = more }
	})
}

func (a *app) openPlan(s *scene, id string) tea.Cmd {
	if a.live() && !s.current {
		a.toast = present.Warn.Span("This is the past. Press " + a.keys.Key(keymap.Now) + " for now, and EXPLAIN from there.")
		return nil
	}
	var plan *model.Plan
	p := &page{title: "Plan of " + id, lines: func(_ *app, width int) []present.Line {
		if plan == nil {
			return []present.Line{present.Faint.Say("Asking for the plan…")}
		}
		return present.Plan(*plan, width)
	}}
	p.sessionKeys(s, present.Item{Key: id, Sessions: []string{id}})
	a.dialog = p
	target, explainer := s.Target(id), a.Explainer
	return a.ask(p, func(ctx context.Context) func() {
		answer := redact.Apply(s.level, explainer.Explain(ctx, target))
		return func() { plan = &answer }
	})
}
