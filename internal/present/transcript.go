package present

import (
	"fmt"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

const (
	clockWidth = 9
	// A transcript of more statements than this shows only those that matter.
	mostUnfolded = 10
)

// transcript sets a transaction against time.
type transcript struct {
	model.Transcript
	// inferred is set when the locking statement is a guess.
	inferred bool
	width    int
	// placeWidth is that of the column of origins.
	placeWidth int
}

// Transcript shows when each statement ran, which took the lock, and where the time went.
func Transcript(seen model.Transcript, inferred bool, width int) (lines []Line) {
	const widest = 130
	t := transcript{Transcript: seen, inferred: inferred, width: min(width, widest)}
	if t.Locking < 0 || t.Locking > len(t.Statements) { // a recording can say anything
		t.Locking = 0
	}
	for _, st := range t.Statements {
		t.placeWidth = min(max(t.placeWidth, Width(Clean(briefPlace(TagsOf(st.SQL))))), max(t.width/4, t.width-90))
	}
	for at := 0; at < len(t.Statements); at++ {
		folded := 0
		for at+folded < len(t.Statements) && !t.matters(at+folded) {
			folded++
		}
		if folded > 1 {
			lines = append(lines, t.note(Faint, "⋯ "+words.Count(folded, "more statement"))...)
			at += folded - 1
			continue
		}
		lines = append(lines, t.step(at)...)
	}
	if t.Unseen && len(t.Statements) > 0 {
		lines = slices.Concat(lines, t.gap(), t.pause(t.Idle, true))
	}
	return lines
}

func (t transcript) matters(at int) bool {
	st, last := t.Statements[at], len(t.Statements)-1
	return last < mostUnfolded || at == 0 || at >= last-1 || at == t.Locking-1 || st.AfterGap || t.notable(t.IdleAfter(at)) || t.notable(st.Seconds)
}

// notable is a fair part of the hold, or else of the transaction.
func (t transcript) notable(seconds float64) bool {
	whole := t.Held.About()
	if whole == 0 {
		whole = t.Statements[0].Ago
	}
	return seconds >= max(whole/10, 0.005)
}

func (t transcript) note(tone Tone, text string) []Line {
	return Wrap(Plain.Span(strings.Repeat(" ", clockWidth)), tone.Span(text), t.width)
}

func (t transcript) gap() []Line { return t.note(Faint, "⋯ statements not seen") }

func (t transcript) step(at int) (lines []Line) {
	st, tone, locks := t.Statements[at], Plain, at == t.Locking-1
	if st.AfterGap {
		lines = t.gap()
	}
	if locks {
		tone = Strong
	}
	clock := ""
	if first := t.Statements[0]; first.Ago > 0 && st.Ago > 0 {
		clock = "+" + words.Millis(first.Ago-st.Ago)
	}
	line := Line{Faint.Span(fmt.Sprintf("%*s  %s", clockWidth-2, clock, strings.Repeat("  ", min(max(st.Depth, 0), 4)))), tone.SQL(st.SQL, st.Cut)}
	remark, origin := t.remark(at), briefPlace(TagsOf(st.SQL))
	// The statements leave room for the remark, unless the locking one needs it.
	column := t.width - t.placeWidth - len("    takes the lock")
	parsed, room := sqltext.Parse(st.SQL, st.Cut), column-clockWidth
	isCramped := !fitsWhole(parsed, room) || strings.HasPrefix(abridge(parsed, room), "…")
	if locks && isCramped || t.placeWidth == 0 && remark == "" {
		column = t.width - t.placeWidth - 2
	}
	line = line.Fit(column)
	if origin != "" {
		line = slices.Concat(line.Pad(column), Plain.Say("  "), Plain.Say(origin).Fit(t.placeWidth))
	}
	switch {
	case remark == "":
		lines = append(lines, line)
	case line.Width()+2+Width(remark) <= t.width:
		lines = append(lines, append(line, tone.Span("  "+remark)))
	default:
		lines = append(append(lines, line), t.note(tone, "└ "+remark)...)
	}
	return append(lines, t.pause(t.IdleAfter(at), t.Locking > 0 && at >= t.Locking-1-t.Statements[t.Locking-1].Depth)...)
}

func (t transcript) remark(at int) string {
	st := t.Statements[at]
	var parts []string
	switch {
	case at == t.Locking-1 && t.inferred:
		parts = append(parts, "takes the lock (inferred)")
	case at == t.Locking-1:
		parts = append(parts, "takes the lock")
	}
	switch waited := st.Ago - t.Held.About(); {
	case at == t.Locking-1 && t.Held.Bounded() && t.notable(waited):
		parts = append(parts, "after waiting "+words.Millis(waited))
	case t.Running && at == len(t.Statements)-1 && !t.notable(st.Seconds):
		parts = append(parts, "running")
	case t.Running && at == len(t.Statements)-1:
		parts = append(parts, "running for "+words.Millis(st.Seconds))
	case t.notable(st.Seconds):
		parts = append(parts, "ran for "+words.Millis(st.Seconds))
	}
	return strings.Join(parts, ", ")
}

func (t transcript) pause(seconds float64, holding bool) []Line {
	if !t.notable(seconds) {
		return nil
	}
	const longestBar = 24
	text, share := "idle for "+words.Seconds(seconds), 0.25
	if t.Held.Bounded() && holding {
		share = min(seconds/t.Held.About(), 1)
		text += ", " + words.Percent(share) + " of the hold"
	}
	return t.note(Warn, strings.Repeat("░", max(int(share*longestBar), 1))+" "+text)
}

// inFull lists a transcript's statements whole, if it has been shown with anything left out.
func inFull(t model.Transcript, width int) (lines []Line) {
	shown := Text(Transcript(t, false, width))
	isShown := func(st model.Statement) bool {
		return strings.Contains(shown, Clean(OneLine(markCut(string(st.SQL), st.Cut))))
	}
	if !slices.ContainsFunc(t.Statements, func(st model.Statement) bool { return !isShown(st) }) {
		return nil
	}
	lines = []Line{nil, Faint.Say("The statements in full")}
	for i, st := range t.Statements {
		lines = append(lines, Wrap(Faint.Span(fmt.Sprintf("%3d  ", i+1)), Plain.Span(markCut(string(st.SQL), st.Cut)), width)...)
	}
	return lines
}

// Pause says where a transaction spends its time outside the database, or is "".
func Pause(p model.Pause) string {
	if p.Seconds == 0 {
		return ""
	}
	text := "for " + words.Seconds(p.Seconds)
	st := sqltext.Parse(p.After, p.Cut)
	switch {
	case st.Tags.File() != "":
		return text + " after " + briefPlace(st.Tags)
	case st.Verb != "":
		return text + " after " + st.Gist()
	}
	return text
}
