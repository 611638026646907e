package tui

import (
	"errors"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/timeline"
	"locktop/keymap"
	"locktop/model"
	"locktop/source"
)

// logbook is the kills and notes of everyone who shares the server. It is read by the clock, so it
// stays current while the server does not answer.
type logbook struct {
	kills []model.Kill
	notes []model.Note
}

// readLogbook answers only when there is something new.
func readLogbook(timeline source.Timeline, known logbook) tea.Cmd {
	return func() tea.Msg {
		if journal := timeline.Journal(); len(journal.Kills) != len(known.kills) || len(journal.Notes) != len(known.notes) {
			return logbook{journal.Kills, journal.Notes}
		}
		return nil
	}
}

func (l logbook) lines(level redact.Level) []present.LogLine {
	return present.Logbook(l.kills, redact.Apply(level, l.notes))
}

func logLine(entry present.LogLine, layout string, width int) []present.Line {
	return present.Wrap(present.Faint.Span(entry.At.Local().Format(layout)+"  "), present.Plain.Span(entry.Text), width)
}

// current are the entries of the incident that is going on. With none, they are those of the last minutes since one ended.
func current(entries []present.LogLine, s *scene, now time.Time) []present.LogLine {
	var lastWait, firstWait time.Time
	for _, m := range slices.Backward(s.marks) {
		switch {
		case m.Waiters == 0:
			continue
		case lastWait.IsZero():
			lastWait = m.At
		}
		if !firstWait.IsZero() && firstWait.Sub(m.At) > model.Lull {
			break
		}
		firstWait = m.At
	}
	since := firstWait.Add(-model.Lull)
	for _, w := range s.Snapshot.Waits { // which may have begun before this screen did
		began := s.Snapshot.TakenAt.Add(-time.Duration(w.Age.About() * float64(time.Second)))
		if earliest := began.Add(-model.Lull); earliest.Before(since) {
			since = earliest
		}
	}
	if s.Snapshot.TakenAt.Sub(lastWait) > model.Lull {
		since = slices.MaxFunc([]time.Time{lastWait.Add(model.Lull), now.Add(-timeline.NoteReach)}, time.Time.Compare)
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e present.LogLine) bool { return e.At.Before(since) || e.At.After(now.Add(time.Second)) })
}

// latest is the last entry, for the header. It is a note where the header tells of the kills already.
func latest(entries []present.LogLine, onlyNotes bool, width int) []present.Line {
	for _, entry := range slices.Backward(entries) {
		if entry.IsNote || !onlyNotes {
			more := "  (" + allKeys.Key(keymap.Logbook) + " for all)"
			return []present.Line{append(logLine(entry, time.TimeOnly, unwrapped)[0].Fit(width-len(more)), present.Faint.Span(more))}
		}
	}
	return nil
}

func logbookText(entries []present.LogLine) text {
	return func(width int) (lines []present.Line) {
		for _, entry := range slices.Backward(entries) {
			lines = append(lines, logLine(entry, time.DateTime, width)...)
		}
		if lines == nil {
			return present.Plain.Paragraph("Nobody has recorded a kill or a note. "+allKeys.Key(keymap.Note)+" adds a note.", width)
		}
		return lines
	}
}

// noteInput answers with the note when it is finished.
type noteInput struct{ input textinput.Model }

type noted string

func newNoteInput(width int) *noteInput {
	const prompt = "Note: "
	n := &noteInput{newInput(prompt)}
	n.input.CharLimit = 1000
	n.input.SetWidth(max(width-len(prompt)-1, 1))
	return n
}

func (n *noteInput) Update(msg tea.Msg) (tea.Msg, tea.Cmd) {
	text := strings.TrimSpace(n.input.Value())
	switch code := typeInto(&n.input, msg); {
	case code == tea.KeyEscape, code == tea.KeyEnter && text == "":
		return closed{}, nil
	case code == tea.KeyEnter:
		return noted(text), nil
	}
	return nil, nil
}

func (n *noteInput) View() []string { return []string{n.input.View()} }

func addNote(keep func(model.Note) error, note model.Note) tea.Cmd {
	return func() tea.Msg {
		switch err := keep(note); {
		case errors.Is(err, recording.ErrNotShared):
			return toast(present.Warn.Span("Kept for this screen's ticket only: no recorder's folder has this server. See --dir."))
		case err != nil:
			return toast(present.Bad.Span(present.Sentence(err.Error())))
		}
		return toast(present.Good.Span("The note is in the logbook."))
	}
}
