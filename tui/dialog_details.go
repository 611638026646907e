package tui

import (
	"context"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/killing"
	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/model"
	"locktop/source"
)

// detailsOf tells of a row's first session as the scene saw it, with what the server added when it was asked.
func detailsOf(s *scene, item present.Item, more model.Details, width int) []present.Line {
	if len(item.Sessions) == 0 {
		return nil
	}
	id := item.Sessions[0]
	lines := present.Details(s.Graph, id, more, width)
	if n := len(item.Sessions); n > 1 {
		which := "first"
		if item.Candidates {
			which = "likeliest"
		}
		lines = slices.Concat(present.Faint.Paragraph(fmt.Sprintf("The %s of %d: %s.", which, n, words.List(item.Sessions)), width), lines)
	}
	if s.RootOf(id) != nil && len(s.Fixes) > 0 {
		lines = slices.Concat(lines, []present.Line{nil, present.Faint.Say("Fixes, the best first")}, present.Fixes(s.Graph, s.Fixes, width))
	}
	return append(lines, present.DetailsInFull(s.Graph, id, more, width)...)
}

// links let a page go on to other requests for the same row.
func (r request) links(canKill bool) (links []link) {
	to := func(action keymap.Action) link {
		next := r
		next.action = action
		return link{binding(action, string(action)), func() tea.Msg { return next }}
	}
	if r.action != keymap.Explain {
		links = append(links, to(keymap.Explain))
	}
	if canKill {
		links = append(links, to(keymap.Kill))
	}
	return links
}

// detailsPage asks for more only if the server can still speak of that moment.
func detailsPage(ctx context.Context, explainer source.Explainer, r request, mayAsk, canKill bool) (*page, tea.Cmd) {
	with := func(more model.Details) text {
		return func(width int) []present.Line { return detailsOf(r.scene, r.Item, more, width) }
	}
	p := newPage("Details of "+r.Sessions[0], with(model.Details{}), r.links(canKill)...)
	target := r.scene.Target(r.Sessions[0])
	if connected := killing.Protected(&target.Session).IsZero() || target.Session.Role == model.System; !connected || !mayAsk {
		return p, nil
	}
	return p, p.ask(ctx, func(ctx context.Context) text {
		return with(redact.Apply(r.scene.level, explainer.Details(ctx, target)))
	})
}

func planPage(ctx context.Context, explainer source.Explainer, r request, canKill bool) (*page, tea.Cmd) {
	id := r.Sessions[0]
	r.Item = present.Item{Key: id, Sessions: []string{id}}
	asking := func(int) []present.Line { return []present.Line{present.Faint.Say("Asking for the plan…")} }
	p, target := newPage("Plan of "+id, asking, r.links(canKill)...), r.scene.Target(id)
	return p, p.ask(ctx, func(ctx context.Context) text {
		plan := redact.Apply(r.scene.level, explainer.Explain(ctx, target))
		return func(width int) []present.Line { return present.Plan(plan, width) }
	})
}
