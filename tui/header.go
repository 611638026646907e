package tui

import (
	"fmt"
	"slices"
	"time"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
	"locktop/source"
)

// header says which server and which moment this is, whether that is now, and what is wrong.
type header struct {
	*playhead
	status source.Status
	now    time.Time
	width  int
	height int
}

func (h header) lines() []present.Line {
	if h.scene == nil && h.status.Err != nil {
		return append([]present.Line{present.Strong.Say("locktop")}, present.Bad.Paragraph(present.Sentence(h.status.Err.Error()), h.width)...)
	} else if h.scene == nil {
		return []present.Line{present.Strong.Say("locktop")}
	}
	if h.scene.Snapshot.Server.Pasted {
		return []present.Line{h.titleOfPaste()}
	}
	lines := []present.Line{h.title()}
	if trouble := h.staleness(); trouble != "" {
		lines = append(lines, clip(present.Bad.Paragraph(trouble, h.width), 2, h.width)...)
	}
	if h.status.Warning != "" {
		lines = append(lines, present.Bad.Say(present.Sentence(h.status.Warning)))
	}
	if !h.scene.current {
		lines = append(lines, h.timeline())
	}
	return lines
}

func (h header) title() present.Line {
	s := h.scene.Snapshot
	parts := present.Line{present.Plain.Span(present.Product(s.Server)), present.Connections(s.Server, h.Limits)}
	if lag := present.Lag(s.Replication, h.Limits); lag.Text != "" {
		parts = append(parts, lag)
	}
	if h.level == redact.Values {
		parts = slices.Insert(parts, 0, present.Warn.Span("MASKED"))
	}
	stamp := s.TakenAt.Local().Format(time.DateTime + " MST")
	if h.live() {
		stamp = s.TakenAt.Local().Format(time.TimeOnly)
		parts = append(parts, present.Faint.Span(h.pace()), present.Faint.Span(fmt.Sprintf("poll %-5s", millis(float64(max(s.Cost.Milliseconds(), 1))))))
	}
	rest := present.Line{}
	for _, part := range parts {
		rest = append(rest, present.Plain.Span("  "), part)
	}
	// The program's name gives way first, and then the far end of the address.
	name, room := "locktop  ", max(h.width-rest.Width()-len(stamp)-1, 21)
	if room < len(name)+len(s.Server.Address) {
		name = ""
	}
	line := slices.Concat(present.Strong.Say(name), present.Plain.Say(s.Server.Address).Fit(room), rest)
	return append(line.Pad(h.width-len(stamp)-1), present.Plain.Span(" "+stamp))
}

// titleOfPaste has no server to name, and a time only where the evidence has one, in the server's own zone.
func (h header) titleOfPaste() present.Line {
	line, stamp := present.Line{present.Strong.Span("locktop  "), present.Chosen.Span(" PASTE "), present.Plain.Span("  ")}, ""
	if h.level == redact.Values {
		line = append(line, present.Warn.Span("MASKED  "))
	}
	if s := h.scene.Snapshot; !s.Server.Undated {
		stamp = " " + s.TakenAt.Local().Format(time.DateTime)
	}
	room := h.width - len(stamp)
	return append(append(line, present.Plain.Span(h.Label)).Fit(room).Pad(room), present.Plain.Span(stamp))
}

func (h header) pace() string {
	if h.status.Err == nil && h.status.Next > h.Interval*7/4 { // polls are staggered by up to that
		return "slowed to " + words.Duration(h.status.Next.Round(100*time.Millisecond))
	}
	return "every " + words.Duration(h.Interval)
}

// overdue reports whether a reading of this age should have been replaced by now.
func overdue(age time.Duration, status source.Status, interval time.Duration) bool {
	return age > max(status.Next, interval)+2*time.Second
}

// staleness says how old the newest reading is, when that is older than it should be.
func (h header) staleness() string {
	if !h.live() {
		return ""
	}
	age := h.now.Sub(h.newest().At)
	switch old := "STALE, " + words.Span(age.Seconds()) + " old"; {
	case h.status.Err != nil:
		return old + ", reconnecting: " + h.status.Err.Error()
	case overdue(age, h.status, h.Interval):
		return old + ": the server has not answered yet"
	}
	return ""
}

// timeline marks the past as the past, and shows where the trouble and the gaps were.
func (h header) timeline() present.Line {
	label, age := h.Label+" paused", h.now.Sub(h.scene.Snapshot.TakenAt).Round(time.Second)
	switch {
	case h.live():
		label = "PAST, " + words.Span(age.Seconds()) + " ago"
	case h.playing:
		label = h.Label + " playing"
	case h.following && (h.Follow || age < time.Minute):
		label = "FOLLOWING a recording, " + words.Span(max(age.Seconds(), 0)) + " behind"
	case h.following:
		label = h.Label + " at its end"
	}
	if h.speed != 1 {
		label += fmt.Sprintf(" ×%g", h.speed)
	}
	label = fmt.Sprintf(" %-17s ", label)
	span := " " + words.Span(h.newest().At.Sub(h.marks[0].At).Seconds())
	values, here := strip(h.marks, h.scene.journal.Gaps, h.scene.Snapshot.TakenAt, max(h.width-present.Width(label)-len(span)-1, 1))
	cells := []rune(chart(values, 1)[0])
	return present.Line{
		present.Chosen.Span(label), present.Plain.Span(" "), present.Faint.Span(string(cells[:here])),
		present.Bad.Span("│"), present.Faint.Span(string(cells[here+1:]) + span),
	}
}

// answer is the headline and the next step.
func (h header) answer(killKey string) []present.Line {
	headline := h.scene.Headline()
	if h.scene.current && h.staleness() != "" && headline.Tone == present.Good {
		headline = present.Warn.Span("No lock waits when last read")
	}
	lines := clip(present.Wrap(present.Span{}, headline, h.width), max(h.height/7, 2), h.width)
	if advice := h.scene.Advice(killKey); advice != "" {
		// Advice ends with what it gives up, so it may take a third of the screen.
		lines = append(lines, clip(present.Plain.Paragraph(advice, h.width), max(h.height/3, 2), h.width)...)
	}
	if h.scene.aftermath.Text != "" {
		lines = append(lines, clip(present.Wrap(present.Span{}, h.scene.aftermath, h.width), 2, h.width)...)
	}
	return lines
}

// notice is the gravest notice that no pane shows.
func (h header) notice() []present.Line {
	notices := present.Distinct(h.scene.Snapshot, model.SectionWaits, model.SectionTransactions, model.SectionServer, model.SectionReplication)
	if inHeadline := h.scene.Snapshot.Blind(); inHeadline != nil && h.scene.Condition == timeline.Unseen {
		notices = slices.DeleteFunc(notices, func(n model.Notice) bool { return n.Problem.Same(inHeadline.Problem) })
	}
	if len(notices) == 0 {
		return nil
	}
	more := "  (! for more)"
	return []present.Line{
		append(present.Warn.Say("! "+present.Sentence(present.Say(notices[0].Problem))).Fit(h.width-len(more)), present.Faint.Span(more)),
	}
}
