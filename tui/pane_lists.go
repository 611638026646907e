package tui

import (
	"fmt"
	"slices"

	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

func waitTree(s *scene, v present.View, _ bool) content {
	c := content{title: "Wait tree", List: present.Tree(s.Graph, v), orders: present.TreeOrders, least: 6}
	if len(s.Roots) > 1 {
		roots := "roots"
		if slices.ContainsFunc(c.Items, func(item present.Item) bool { return item.Candidates }) {
			roots = "possible roots"
		}
		c.title += fmt.Sprintf(" (%d waiting, %d %s)", len(s.Snapshot.Waits), len(s.Roots), roots)
	}
	if slices.ContainsFunc(s.Snapshot.Waits, func(w model.Wait) bool { return w.Inferred() }) {
		c.title += ", ? is inferred"
	}
	none := "Nobody waits for a lock."
	switch {
	case s.Snapshot.Coverage == model.Partial:
		none = "The waiters could not be listed."
	case s.Condition != timeline.Quiet:
		none = "Nobody was waiting at the instant of this reading."
	}
	return c.orEmpty(s, v, none, model.SectionWaits, model.SectionMetadata)
}

func transactions(s *scene, v present.View, _ bool) content {
	c := content{title: "Transactions", List: present.Transactions(s.Graph, v), orders: present.TransactionOrders, least: 3}
	if len(c.Items) > 0 {
		c.title += " " + present.CountTransactions(s.Graph, v)
	}
	return c.orEmpty(s, v, "None is open.", model.SectionTransactions)
}

func metadata(s *scene, v present.View, full bool) content {
	c := content{title: "Metadata locks", List: present.Metadata(s.Graph, v), least: 1}
	waiting := 0
	for i := range s.Snapshot.Waits {
		if present.AboveInnoDB(&s.Snapshot.Waits[i]) {
			waiting++
		}
	}
	if waiting > 0 {
		c.title += fmt.Sprintf(" (%d waiting)", waiting)
	}
	c = c.orEmpty(s, v, "Nobody waits.", model.SectionMetadata)
	notices := present.Notices(s.Snapshot, v.Width, model.SectionMetadata)
	// Beside an incident of rows, "holders are inferred" would cast doubt on the wrong holder.
	besideThePoint := !full && waiting == 0 && len(s.Snapshot.Waits) > 0 && !slices.ContainsFunc(s.Snapshot.Notices, isOfAWaitingJob)
	if len(notices) == 0 || besideThePoint || s.Snapshot.Blind(model.SectionMetadata) != nil {
		return c
	}
	// Half of a statement to copy is worse than none.
	c.notes = func(_, room int) []present.Line {
		const pointer = " (press 3)"
		if full || room == 0 || room >= len(notices) {
			return notices
		}
		return []present.Line{append(notices[0].Fit(v.Width-len(pointer)), present.Faint.Span(pointer))}
	}
	return c
}

func isOfAWaitingJob(n model.Notice) bool { return n.Problem.Is(reason.JobWaitsForNobody) }

func blame(s *scene, v present.View, full bool) content {
	if s.Snapshot.Server.Pasted {
		return content{title: "Blame", empty: oneMoment}
	}
	c := content{title: "Blame, last minute", List: present.Blame(s.Blame, v), least: 2}
	if s.Blame.Seconds > 0 && s.Blame.Seconds < 0.9*blameWindow.Seconds() {
		c.title = "Blame, last " + words.Span(s.Blame.Seconds)
	}
	blockers := present.Blockers(s.Blame, v)
	c.details = func(row, width int) []present.Line {
		b := blockers[row]
		return append(present.Blocker(b, width), present.BlockerInFull(b, width)...)
	}
	if full {
		c.notes = fixed(append(present.Rankings(s.Blame, 5), nil, present.Faint.Say(present.Sureness(s.Blame)))...)
	}
	return c.orEmpty(s, v, "Nobody has been seen to wait.", model.SectionWaits)
}
