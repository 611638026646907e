package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/internal/safejson"
	"locktop/internal/words"
	"locktop/model"
)

// mostBugs bounds the list, so that any log is read in fixed memory.
const mostBugs = 200

// bug counts like deadlocks.
type bug struct {
	diagnose.Bug
	count   int
	example model.Deadlock
}

func (b *bug) fix() string { return present.Advice(diagnose.PatternOf(&b.example).Fix) }

type bugJSON struct {
	Shape   sentence     `json:"shape"`
	Count   int          `json:"count"`
	Pattern string       `json:"pattern"`
	Tables  []string     `json:"tables"`
	Origins []originJSON `json:"origins"`
	Fix     sentence     `json:"fix"`
}

// Deadlocks lists the bugs behind some deadlocks. JSON, and text with All, has each deadlock as it comes, and that list at the end.
type Deadlocks struct {
	Out            io.Writer
	JSON, Raw, All bool
	Width          int
	// Counted is how many the server had in all, where that is known.
	Counted int64

	count int
	bugs  map[string]*bug
}

const deadlocksOpening = `{"format": 1, "deadlocks": [`

// Add takes one deadlock.
func (w *Deadlocks) Add(d model.Deadlock) error {
	w.tally(d)
	var out bytes.Buffer
	switch {
	case w.JSON:
		entry := deadlockOf(&d)
		if w.Raw {
			entry.Raw = string(d.Raw)
		}
		out.WriteString(map[bool]string{true: deadlocksOpening, false: ","}[w.count == 1] + "\n  ")
		out.Write(safejson.Marshal(entry, ""))
	case w.All:
		out.WriteString(w.tell(fmt.Sprint("Deadlock ", w.count), &d))
	}
	_, err := out.WriteTo(w.Out)
	return err
}

func (w *Deadlocks) tally(d model.Deadlock) {
	if w.count++; w.bugs == nil {
		w.bugs = map[string]*bug{}
	}
	kind := diagnose.BugOf(&d)
	if len(w.bugs) >= mostBugs && w.bugs[kind.Key()] == nil {
		kind = diagnose.Bug{Pattern: "others"}
	}
	b := w.bugs[kind.Key()]
	if b == nil {
		b = &bug{Bug: kind, example: d}
		w.bugs[kind.Key()] = b
	}
	if b.count++; diagnose.IsBetterExample(&d, &b.example) {
		b.Bug, b.example = kind, d
	}
}

func (w *Deadlocks) tell(title string, d *model.Deadlock) string {
	lines := present.Deadlock(d, w.Width)
	if w.Raw && len(d.Parties) > 0 {
		lines = append(append(lines, nil), present.Plain.Paragraph(string(d.Raw), 1<<20)...)
	}
	return fmt.Sprintf("== %s ==\n%s\n", title, present.Text(lines))
}

// Count is how many it has taken.
func (w *Deadlocks) Count() int { return w.count }

// Close writes the list. Where there was no deadlock, text output says none.
func (w *Deadlocks) Close(none string) error {
	bugs := slices.SortedFunc(maps.Values(w.bugs), func(a, b *bug) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.Key(), b.Key()))
	})
	var text string
	switch {
	case w.JSON:
		text = w.closeJSON(bugs)
	case w.count == 0 && w.Counted > 0:
		text = "The server counted " + words.Count(w.Counted, "deadlock") + ", and none was caught.\n"
	case w.count == 0:
		text = none + "\n"
	case w.count == 1 && w.Counted <= 1 && !w.All:
		text = w.tell("Deadlock 1", &bugs[0].example)
	case w.count > 1 || w.Counted > 1:
		text = w.list(bugs)
		for at, b := range bugs {
			if !w.All {
				text += w.tell(fmt.Sprintf("Bug %d, an example", at+1), &b.example)
			}
		}
	}
	_, err := io.WriteString(w.Out, text)
	return err
}

func (w *Deadlocks) closeJSON(bugs []*bug) string {
	text := "\n]"
	if w.count == 0 {
		text = deadlocksOpening + "]"
	}
	if w.Counted > 0 {
		text += fmt.Sprint(`, "counted": `, max(w.Counted, int64(w.count)))
	}
	list := mapped(bugs, func(b *bug) bugJSON {
		return bugJSON{sentence(present.Bug(b.Bug)), b.count, b.Pattern, append([]string{}, b.Tables...), mapped(b.Sites, originOf), sentence(b.fix())}
	})
	return fmt.Sprintf("%s, \"shapes\": %s}\n", text, safejson.Marshal(list, "  "))
}

func (w *Deadlocks) list(bugs []*bug) string {
	caught := words.Count(w.count, "deadlock")
	if w.Counted > int64(w.count) {
		caught = fmt.Sprintf("Caught %d of %s", w.count, words.Count(w.Counted, "deadlock"))
	}
	lines := []present.Line{present.Strong.Say(caught + ", from " + words.Count(len(bugs), "bug") + ".")}
	for at, b := range bugs {
		entry := words.Count(b.count, "time") + ": " + present.Bug(b.Bug)
		lines = slices.Concat(lines, blank, present.Wrap(present.Plain.Span(fmt.Sprintf("%-3d", at+1)), present.Plain.Span(entry), w.Width),
			present.Wrap(present.Plain.Span("   Fix  "), present.Plain.Span(b.fix()), w.Width))
	}
	return present.Text(append(lines, nil))
}
