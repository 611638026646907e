package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/model"
)

type holdersJSON struct {
	Format     int           `json:"format"`
	Clear      bool          `json:"clear"`
	Complete   bool          `json:"complete"`
	Tables     []string      `json:"tables"`
	Holders    []holderJSON  `json:"holders"`
	Statements []plannedJSON `json:"statements,omitempty"`
	Replicas   []string      `json:"replicas,omitempty"`
	Problem    sentence      `json:"problem,omitempty"`
	Caveat     sentence      `json:"caveat,omitempty"`
}

type holderJSON struct {
	Connection       string     `json:"connection"`
	Object           string     `json:"object"`
	Kind             model.Kind `json:"kind"`
	Seconds          float64    `json:"seconds"`
	Inferred         bool       `json:"inferred"`
	Evidence         sentence   `json:"evidence,omitempty"`
	LockingStatement model.SQL  `json:"locking_statement,omitempty"`
	Breaks           bool       `json:"would_break,omitempty"`
	Replica          string     `json:"replica,omitempty"`
	sessionJSON
}

type plannedJSON struct {
	Line       int       `json:"line"`
	Statement  model.SQL `json:"statement"`
	Schema     string    `json:"schema,omitempty"`
	Understood bool      `json:"understood"`
	Clear      bool      `json:"clear"`
	Problem    sentence  `json:"problem,omitempty"`
	// Holders are connections, with @ and the address for those of a replica.
	Holders []string `json:"holders"`
	effectJSON
}

type effectJSON struct {
	Algorithm    *model.Algorithm `json:"algorithm"`
	Rebuilds     *bool            `json:"rebuilds"`
	BlocksWrites *bool            `json:"blocks_writes"`
	TableRows    *int64           `json:"table_rows"`
	TableBytes   *int64           `json:"table_bytes"`
	Effect       sentence         `json:"effect,omitempty"`
	Safer        *string          `json:"safer"`
}

func effectOf(step model.Planned, address string) (out effectJSON) {
	e := step.Effect
	if e == nil {
		return out
	}
	if out.Rebuilds, out.BlocksWrites, out.Effect = e.Rebuilds, e.BlocksWrites, sentence(present.Effect(e)); e.Algorithm != "" {
		out.Algorithm = &e.Algorithm
	}
	if e.Size != nil {
		out.TableRows, out.TableBytes = &e.Size.Rows, &e.Size.Bytes
	}
	if advice, commands := present.Safer(step, address); advice != "" {
		out.Safer = new(cmp.Or(strings.Join(commands, "\n"), advice))
	}
	return out
}

// stopping are the statements that would stop writes for long, and doubtful those of which that is not known.
func stopping(h model.Holders) (stop, doubtful []model.Planned) {
	for _, step := range h.Plan {
		if step.Effect.Stops() {
			stop = append(stop, step)
		} else if step.Effect.MayStop() && step.Unchecked.IsZero() {
			doubtful = append(doubtful, step)
		}
	}
	return stop, doubtful
}

// inWayOf names the holders that stop one statement of the plan.
func inWayOf(h model.Holders, step int) []string {
	names := []string{}
	for _, holder := range h.Holders {
		if slices.Contains(holder.Stops, step) {
			names = append(names, present.HolderName(holder))
		}
	}
	return names
}

func unchecked(h model.Holders) (n int) {
	for _, step := range h.Plan {
		if !step.Unchecked.IsZero() {
			n++
		}
	}
	return n
}

// HoldersState is OK only when the way is known to be clear.
func HoldersState(h model.Holders) State {
	switch stop, doubtful := stopping(h); {
	case len(h.Holders) > 0, stop != nil:
		return Critical
	case h.Coverage != model.Whole, unchecked(h) > 0, doubtful != nil:
		return Unknown
	}
	return OK
}

// HoldersJSON lists those whom a DDL would wait for.
func HoldersJSON(h model.Holders) []byte {
	_, doubtful := stopping(h)
	out := holdersJSON{Format: format, Clear: HoldersState(h) == OK, Tables: append([]string{}, h.Tables...)}
	out.Complete = h.Coverage == model.Whole && unchecked(h) == 0 && doubtful == nil
	out.Holders = mapped(h.Holders, func(h model.Holder) holderJSON {
		return holderJSON{h.Session.ID, h.Hold.Lock.Object, h.Hold.Lock.Kind, h.Age.About(), !h.Certainty.IsSure(), sentence(present.Evidence(h.Certainty)), h.Hold.Statement, h.Breaks, h.Replica, sessionOf(&h.Session)}
	})
	for i, step := range h.Plan {
		holders, understood := inWayOf(h, i), step.Unchecked.IsZero()
		isClear := understood && h.Coverage == model.Whole && len(holders) == 0 && !step.Effect.Stops() && !step.Effect.MayStop()
		out.Statements = append(out.Statements, plannedJSON{
			step.Line, step.Statement, step.Schema, understood, isClear, said(step.Unchecked), holders, effectOf(step, h.Address),
		})
	}
	out.Caveat, out.Replicas = said(h.Caveat), h.Replicas
	if h.Blind != nil {
		out.Problem = said(h.Blind.Problem)
	}
	return document(out)
}

// Holders is HoldersJSON as text.
func Holders(h model.Holders, width int) string {
	lines := slices.Concat(present.Plain.Paragraph(holdersHeadline(h), width), present.Holders(h.Holders, width).Lines(mostTreeRows))
	if at := slices.IndexFunc(h.Holders, func(h model.Holder) bool { return !h.Certainty.IsSure() }); at >= 0 {
		lines = append(lines, present.Plain.Paragraph("? marks a candidate that is inferred: "+present.Evidence(h.Holders[at].Certainty)+".", width)...)
	}
	text := fitted(lines, width) + planText(h, width)
	if lines = nil; h.Blind != nil {
		lines = append(lines, present.Notices(&model.Snapshot{Notices: []model.Notice{*h.Blind}}, width)...)
	}
	if HoldersState(h) == OK && !h.Caveat.IsZero() {
		lines = append(lines, present.Plain.Paragraph(present.Say(h.Caveat)+" Give the DDL a short lock_wait_timeout all the same.", width)...)
	}
	if stop, doubtful := stopping(h); stop != nil || doubtful != nil {
		lines = slices.Concat(lines, blank, present.Plain.Paragraph("If writes may stop for that long, add --allow-blocking.", width))
	}
	return text + fitted(lines, width)
}

func holdersHeadline(h model.Holders) string {
	ddl := "a DDL on " + words.List(h.Tables)
	if h.Plan != nil {
		ddl = "this migration"
	}
	var waited, broken []model.Holder
	for _, holder := range h.Holders {
		if holder.Breaks {
			broken = append(broken, holder)
		} else {
			waited = append(waited, holder)
		}
	}
	var dangers []string
	stop, doubtful := stopping(h)
	if stop != nil {
		dangers = append(dangers, present.WouldBlock(stop, "would"))
	}
	if len(waited) > 0 {
		dangers = append(dangers, waitFor(ddl, waited))
	}
	if len(broken) > 0 {
		dangers = append(dangers, present.HolderName(broken[0])+" is a dump in progress. If it has yet to read the table, "+ddl+" would break it, with error 1412.")
	}
	for at := 1; at < len(dangers); at++ {
		dangers[at] = present.Sentence(dangers[at])
	}
	switch {
	case dangers != nil:
		return "Not clear: " + strings.Join(dangers, " ")
	case h.Plan != nil && h.Coverage == model.Whole && unchecked(h) > 0:
		return "Not known whether this migration is clear: " + words.Count(unchecked(h), "statement") + " could not be checked."
	case doubtful != nil:
		return "Not known whether this migration is clear: " + present.WouldBlock(doubtful, "may")
	case h.Plan != nil && h.Coverage != model.Whole:
		return "Not known whether this migration is clear."
	case h.Coverage != model.Whole:
		return "Not known whether " + words.List(h.Tables) + " is clear."
	case h.Replicas != nil:
		return "Clear: nothing would make " + ddl + " wait, here or on " + words.Count(len(h.Replicas), "replica") + "."
	}
	return "Clear: nothing would make " + ddl + " wait."
}

func waitFor(ddl string, holders []model.Holder) string {
	would := "could wait for any of"
	if slices.ContainsFunc(holders, func(h model.Holder) bool { return h.Certainty.IsSure() }) {
		would = "would wait for"
	} else if len(holders) == 1 {
		would = "could wait for"
	}
	effect := "later statements could queue behind it"
	if holders[0].Replica != "" { // those of the source come first
		effect = "replication would wait with it"
	}
	return fmt.Sprintf("%s %s %s, and %s.", ddl, would, words.Count(len(holders), "connection"), effect)
}

// planText has each statement that is not clear, and the clear ones too where they are few.
func planText(h model.Holders, width int) string {
	if len(h.Plan) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(fitted(slices.Concat(blank, present.Field("schema", present.Plain.Span(h.Plan[0].Schema), width)), width))
	for i, step := range h.Plan {
		var verdicts []string
		if holders := inWayOf(h, i); len(holders) > 0 {
			verdicts = append(verdicts, "not clear of "+words.List(holders))
		}
		if !step.Unchecked.IsZero() {
			verdicts = append(verdicts, "not checked: "+present.Say(step.Unchecked))
		}
		harms := step.Effect.Stops() || step.Effect.MayStop()
		if verdicts == nil && !harms && (len(h.Plan) > mostTreeRows || h.Blind != nil) {
			continue
		}
		if verdicts == nil && !harms {
			verdicts = []string{"clear"}
		}
		if step.Effect != nil && step.Unchecked.IsZero() {
			verdicts = append(verdicts, present.Effect(step.Effect))
		}
		lines := []present.Line{{present.Faint.Span(fmt.Sprintf("line %-7d", step.Line)), present.Plain.SQL(step.Statement, false)}}
		lines = append(lines, present.Field("", present.Plain.Span(strings.Join(verdicts, "; ")), width)...)
		text.WriteString(fitted(lines, width))
		if advice, commands := present.Safer(step, h.Address); harms && step.Unchecked.IsZero() {
			text.WriteString(fitted(present.Field("  safer", present.Plain.Span(advice), width), width))
			for _, command := range commands { // never wrapped, cut or indented inside, since it is to be copied
				for line := range strings.Lines("            " + command) {
					text.WriteString(present.Text([]present.Line{present.Plain.Say(strings.TrimRight(line, "\r\n"))}))
				}
			}
		}
	}
	return text.String()
}
