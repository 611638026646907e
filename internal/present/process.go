package present

import (
	"cmp"
	"fmt"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/internal/tools"
	"locktop/model"
)

// Process leads from a holder to the program behind it. locktop runs none of the commands.
func Process(g *diagnose.Graph, id string, width int) (lines []Line) {
	s := g.Session(id)
	if s.Role != model.Client || len(g.Waiters(id)) == 0 || g.Wait(id) != nil {
		return nil
	}
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("Wrote to", written(s.Written))
	add("Last at", place(s.Transcript(model.Hold{}).LastPlace()))
	process := tools.Process{Program: s.Program, PID: s.PID, Library: s.Library, Port: s.Port}
	if process.Find() == "" {
		return lines
	}
	where := "on " + cmp.Or(s.Host, "the client's host")
	if s.Port > 0 {
		where += fmt.Sprint(", from port ", s.Port)
	}
	if s.Library != "" {
		where += ", through " + s.Library
	}
	add("Process", where)
	add("  find it", process.Find())
	add("  its stack", process.DumpStack())
	return lines
}

func written(w *model.Written) string {
	switch {
	case w == nil:
		return ""
	case w.Certainty.IsSure():
		return strings.Join(w.Tables, ", ")
	}
	return strings.Join(w.Tables, ", ") + " (" + Evidence(w.Certainty) + ")"
}

// Between places a locking statement that has lost its own tags by those of its neighbours, or is "".
func Between(t model.Transcript) string {
	before, after := t.AroundLocking()
	switch from, until := exactPlace(before), exactPlace(after); {
	case from != "" && until != "":
		return "between " + from + " and " + until
	case from != "":
		return "after " + from
	case until != "":
		return "before " + until
	}
	return ""
}

func exactPlace(tags sqltext.Tags) string { return place(tags.Lasting()) }
