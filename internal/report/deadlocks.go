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

type deadlockJSON struct {
	Time string `json:"time,omitempty"`
	Node string `json:"node,omitempty"`
	// Victim is null when the report does not name one.
	Victim         *string     `json:"victim"`
	VictimInferred bool        `json:"victim_inferred,omitempty"`
	Pattern        string      `json:"pattern"`
	Summary        sentence    `json:"summary"`
	Fix            sentence    `json:"fix"`
	Transactions   []partyJSON `json:"transactions"`
	Problems       []sentence  `json:"problems,omitempty"`
	Steps          []stepJSON  `json:"steps"`
	NoSteps        sentence    `json:"no_steps,omitempty"`
	// Raw is given when a part was not understood, or on request.
	Raw string `json:"raw,omitempty"`
}

type partyJSON struct {
	Connection string      `json:"connection"`
	ID         string      `json:"id"`
	User       string      `json:"user,omitempty"`
	Host       string      `json:"host,omitempty"`
	Statement  string      `json:"statement"`
	Origin     originJSON  `json:"origin,omitempty"`
	Earlier    []model.SQL `json:"earlier,omitempty"`
	Holds      []heldJSON  `json:"holds"`
	WaitsFor   *heldJSON   `json:"waits_for"`
	Blocker    string      `json:"blocker,omitempty"`
	RowLocks   int64       `json:"row_locks,omitempty"`
}

type stepJSON struct {
	Connection string     `json:"connection"`
	Statement  model.SQL  `json:"statement"`
	Origin     originJSON `json:"origin,omitempty"`
	Error      int64      `json:"error,omitempty"`
	AfterGap   bool       `json:"after_gap,omitempty"`
	Seconds    float64    `json:"seconds"`
	Took       []heldJSON `json:"took,omitempty"`
	Waits      bool       `json:"waits,omitempty"`
}

type heldJSON struct {
	Table string `json:"table"`
	lockJSON
	Implied bool `json:"implied,omitempty"`
	Queued  bool `json:"queued,omitempty"`
}

func deadlockOf(d *model.Deadlock) deadlockJSON {
	pattern := diagnose.PatternOf(d)
	out := deadlockJSON{
		Time: d.Stamp, Node: d.Node, VictimInferred: d.VictimInferred(), Pattern: pattern.Code, Summary: sentence(present.DeadlockSummary(d)),
		Fix: sentence(present.Advice(pattern.Fix)), Transactions: []partyJSON{}, Problems: sentences(d.Problems), Steps: []stepJSON{}, NoSteps: said(d.NoSteps),
	}
	for _, s := range d.Steps {
		step := stepJSON{Connection: s.Connection, Statement: s.Statement, Origin: originOf(s.Statement), Error: s.Error, AfterGap: s.AfterGap, Seconds: s.Seconds, Waits: s.Waits}
		for _, lock := range s.Took {
			step.Took = append(step.Took, heldJSON{Table: lock.Object, lockJSON: lockOf(lock)})
		}
		out.Steps = append(out.Steps, step)
	}
	if d.Victim != "" {
		out.Victim = &d.Victim
	}
	if len(d.Problems) > 0 {
		out.Raw = string(d.Raw)
	}
	for _, p := range d.Parties {
		party := partyJSON{
			p.Name(), p.Trx, p.User, p.Host, string(p.Statement), originOf(p.Statement), p.Earlier, []heldJSON{}, nil, p.Blocker, p.RowLocks,
		}
		for _, h := range p.Holds {
			party.Holds = append(party.Holds, heldJSON{h.Object, lockOf(h.Lock), h.Implied, h.Queued})
		}
		if p.Wants != nil {
			party.WaitsFor = &heldJSON{Table: p.Wants.Object, lockJSON: lockOf(*p.Wants)}
		}
		out.Transactions = append(out.Transactions, party)
	}
	return out
}

// mostShapes bounds the summary, so that any log is read in fixed memory.
const mostShapes = 1000

type shapeJSON struct {
	Shape string `json:"shape"`
	Count int    `json:"count"`
}

// Deadlocks writes deadlocks one by one, and ends with a summary by shape.
type Deadlocks struct {
	Out       io.Writer
	JSON, Raw bool
	Width     int

	count  int
	shapes map[string]int
}

const deadlocksOpening = `{"format": 1, "deadlocks": [`

// Add writes one deadlock.
func (w *Deadlocks) Add(d model.Deadlock) error {
	if w.count++; w.shapes == nil {
		w.shapes = map[string]int{}
	}
	shape := diagnose.ShapeOf(&d)
	if shape = shape[:min(len(shape), 2000)]; len(w.shapes) >= mostShapes && w.shapes[shape] == 0 {
		shape = "other shapes"
	}
	w.shapes[string([]byte(shape))]++
	var out bytes.Buffer
	if w.JSON {
		entry := deadlockOf(&d)
		if w.Raw {
			entry.Raw = string(d.Raw)
		}
		out.WriteString(map[bool]string{true: deadlocksOpening, false: ","}[w.count == 1] + "\n  ")
		out.Write(safejson.Marshal(entry, ""))
	} else {
		lines := present.Deadlock(&d, w.Width)
		if w.Raw && len(d.Parties) > 0 {
			lines = append(append(lines, nil), present.Plain.Paragraph(string(d.Raw), 1<<20)...)
		}
		fmt.Fprintf(&out, "== Deadlock %d ==\n%s\n", w.count, present.Text(lines))
	}
	_, err := out.WriteTo(w.Out)
	return err
}

// Count is how many have been written.
func (w *Deadlocks) Count() int { return w.count }

// Close writes the summary. Where there was no deadlock, text output says none.
func (w *Deadlocks) Close(none string) error {
	shapes := []shapeJSON{}
	for _, shape := range slices.Sorted(maps.Keys(w.shapes)) {
		shapes = append(shapes, shapeJSON{shape, w.shapes[shape]})
	}
	slices.SortStableFunc(shapes, func(a, b shapeJSON) int { return cmp.Compare(b.Count, a.Count) })
	var text string
	switch {
	case w.JSON && w.count == 0:
		text = deadlocksOpening + `], "shapes": []}` + "\n"
	case w.JSON:
		text = fmt.Sprintf("\n], \"shapes\": %s}\n", safejson.Marshal(shapes, "  "))
	case w.count == 0:
		text = none + "\n"
	case w.count > 1:
		text = fmt.Sprintf("== %s in %s ==\n", words.Count(w.count, "deadlock"), words.Count(len(shapes), "shape"))
		for _, s := range shapes {
			text += present.Text(present.Wrap(present.Plain.Span(fmt.Sprintf("%7d  ", s.Count)), present.Plain.Span(s.Shape), w.Width))
		}
	}
	_, err := io.WriteString(w.Out, text)
	return err
}
