package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/keymap"
	"locktop/model"
)

// header says which server and which moment this is, and whether that is now.
func (a *app) header() []present.Line {
	lines := []present.Line{a.titleLine()}
	if a.scene == nil {
		if a.status.Err != nil {
			lines = append(lines, present.Bad.Paragraph(present.Sentence(a.status.Err.Error()), a.width)...)
		}
		return lines
	}
	if trouble := a.staleness(); trouble != "" {
		wrapped := present.Bad.Paragraph(trouble, a.width)
		lines = append(lines, wrapped[:min(len(wrapped), 2)]...)
	}
	if a.status.Warning != "" {
		lines = append(lines, present.Bad.Say(present.Sentence(a.status.Warning)))
	}
	if !a.scene.current {
		lines = append(lines, a.timeline())
	}
	return lines
}

func (a *app) titleLine() present.Line {
	if a.scene == nil {
		return present.Strong.Say("locktop")
	}
	s := a.scene.Snapshot
	pace := "every " + words.Duration(a.Interval)
	if a.status.Err == nil && a.status.Next > a.Interval*5/4 {
		pace = "slowed to " + words.Duration(a.status.Next.Round(100*time.Millisecond))
	}
	stamp := s.TakenAt.Local().Format(time.TimeOnly)
	if !a.live() {
		pace, stamp = "", s.TakenAt.Local().Format(time.DateTime)
	}
	parts := present.Line{present.Plain.Span(present.Product(s.Server)), present.Connections(s.Server, a.Limits)}
	for _, text := range []string{pace, fmt.Sprintf("poll %-5s", millis(float64(max(s.Cost.Milliseconds(), 1))))} {
		if text != "" && a.live() {
			parts = append(parts, present.Faint.Span(text))
		}
	}
	if a.masked {
		parts = slices.Insert(parts, 0, present.Warn.Span("MASKED"))
	}
	rest := present.Line{}
	for _, part := range parts {
		rest = append(rest, present.Plain.Span("  "), part)
	}
	// The program's name gives way first, and then the far end of the address.
	name, room := "locktop  ", max(a.width-rest.Width()-len(stamp)-1, 12)
	if room < len(name)+len(s.Server.Address) {
		name = ""
	}
	line := slices.Concat(present.Strong.Say(name), present.Plain.Say(s.Server.Address).Fit(room), rest)
	return append(line.Pad(a.width-len(stamp)-1), present.Plain.Span(" "+stamp))
}

// staleness says how old the newest reading is, when that is older than it should be.
func (a *app) staleness() string {
	if !a.live() {
		return ""
	}
	age := a.now.Sub(a.marks[len(a.marks)-1].At)
	switch old := "STALE, " + words.Span(age.Seconds()) + " old"; {
	case a.status.Err != nil:
		return old + ", reconnecting: " + a.status.Err.Error()
	case age > max(a.status.Next, a.Interval)+2*time.Second:
		return old + ": the server has not answered yet"
	}
	return ""
}

// timeline marks the past as the past, and shows where the trouble was.
func (a *app) timeline() present.Line {
	label := a.Label + " paused"
	switch {
	case a.live():
		label = "PAST, " + words.Span(a.now.Sub(a.scene.Snapshot.TakenAt).Seconds()) + " ago"
	case a.playing:
		label = a.Label + " playing"
	case a.following:
		label = a.Label + " at its end"
	}
	if a.speed != 1 {
		label += fmt.Sprintf(" ×%g", a.speed)
	}
	label = fmt.Sprintf(" %-17s ", label)
	values := make([]float64, max(a.width-present.Width(label)-1, 1))
	if a.live() {
		values = values[:min(len(values), len(a.marks))]
	}
	column := func(i int) int { return i * len(values) / len(a.marks) }
	for i, m := range a.marks {
		for c := column(i); c < max(column(i+1), column(i)+1); c++ {
			if values[c] = max(values[c], float64(m.Waiters)); m.Blind && values[c] == 0 {
				values[c] = -1
			}
		}
	}
	cells, at := spark(values), column(min(max(a.seq-a.marks[0].Seq, 0), len(a.marks)-1))
	return present.Line{
		present.Chosen.Span(label), present.Plain.Span(" "), present.Faint.Span(strings.Join(cells[:at], "")),
		present.Bad.Span("│"), present.Faint.Span(strings.Join(cells[at+1:], "")),
	}
}

// answer is the headline and the next step.
func (a *app) answer() []present.Line {
	g := a.scene.Graph
	headline, advice := a.scene.headline, present.Advice(g)
	// A busy server always has some. A wait that crosses a second's boundary reads as one second.
	if waits := g.Snapshot.Waits; headline.Tone == present.Strong && len(present.Distinct(g.Snapshot, model.SectionWaits)) == 0 &&
		!slices.ContainsFunc(waits, func(w model.Wait) bool { return w.Seconds >= 2 }) {
		headline, advice = present.Strong.Span(words.Count(len(waits), "brief wait")+", under 2s so far"), ""
	}
	if a.scene.current && a.staleness() != "" && headline.Tone == present.Good {
		headline = present.Warn.Span("No lock waits when last read")
	}
	lines := clip(present.Wrap(present.Span{}, headline, a.width), 2, a.width)
	if advice != "" {
		lines = append(lines, clip(present.Wrap(present.Faint.Span("fix: "), present.Plain.Span(advice), a.width), 2, a.width)...)
	}
	return exactly(lines, min(a.top.fit(len(lines), a.now, a.following), max(a.height/5, 1)))
}

// clip keeps the first lines, and marks the cut.
func clip(lines []present.Line, most, width int) []present.Line {
	if len(lines) <= most {
		return lines
	}
	last := slices.Concat(lines[most-1], lines[most][1].Tone.Say(" "+strings.TrimSpace(lines[most].Text())+strings.Repeat(" ", width)))
	return append(lines[:most-1], last.Fit(width))
}

// noticeLine is the gravest notice that no pane shows.
func (a *app) noticeLine() []present.Line {
	notices := present.Distinct(a.scene.Snapshot, model.SectionWaits, model.SectionTransactions, model.SectionServer)
	notices = slices.DeleteFunc(notices, func(n model.Notice) bool {
		return n.Blind && n.Problem == strings.TrimPrefix(a.scene.headline.Text, "Could not look: ")
	})
	if len(notices) == 0 {
		return nil
	}
	more := "  (! for more)"
	return []present.Line{append(present.Warn.Say("! "+present.Sentence(notices[0].Problem)).Fit(a.width-len(more)), present.Faint.Span(more))}
}

type hint struct {
	action keymap.Action
	word   string
}

func (a *app) footer() present.Line {
	hints := []hint{{keymap.Details, "details"}, {keymap.Explain, "explain"}}
	switch a.panes[a.focus].pane.(type) {
	case deadlockPane:
		hints = []hint{{keymap.Details, "whole story"}, {keymap.Raw, "raw text"}}
	case counterPane:
		hints = nil
	default:
		if a.following {
			hints = append(hints, hint{keymap.Kill, "kill"})
		}
	}
	switch {
	case a.zoomed && a.panes[a.focus].content.orders == nil:
		hints = append(hints, hint{keymap.Back, "back"})
	case a.zoomed:
		hints = append(hints, hint{keymap.Back, "back"}, hint{keymap.Filter, "filter"}, hint{keymap.Sort, "sort"})
	case !a.live():
		hints = append(hints, hint{keymap.Pause, map[bool]string{true: "pause", false: "play"}[a.playing || a.following]}, hint{keymap.NextIncident, "next incident"})
	case a.following:
		hints = append(hints, hint{keymap.Filter, "filter"}, hint{keymap.Pause, "pause"})
	default:
		hints = append(hints, hint{keymap.Earlier, "back"}, hint{keymap.Later, "forward"}, hint{keymap.Now, "now"})
	}
	line := a.hints(append(hints, hint{keymap.Help, "help"}, hint{keymap.Quit, "quit"})...)
	if a.filter != "" {
		return slices.Concat(present.Warn.Say("/"+a.filter+"  "), a.hints(hint{keymap.Back, "clear"}), line)
	}
	return line
}

func (a *app) hints(hints ...hint) present.Line {
	var line present.Line
	for _, h := range hints {
		if key := a.keys.Key(h.action); key != "" {
			line = append(line, present.Strong.Span(key), present.Faint.Span(" "+h.word+"  "))
		}
	}
	return line
}
