package present

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// Chronic says how much time is lost to short waits, and behind what.
func Chronic(rate float64, blame timeline.Blame) string {
	return words.Waiters(rate) + "; " + culprit(blame, "that")
}

// LeadingBlocker is the one that costs the others the most, of those that were caught.
func LeadingBlocker(blame timeline.Blame) (timeline.Blocker, bool) {
	at := slices.IndexFunc(blame.Blockers, func(b timeline.Blocker) bool { return !b.Uncharged })
	if at < 0 {
		return timeline.Blocker{Uncharged: true}, false
	}
	return blame.Blockers[at], true
}

// Culprit names the line of code, or else the statement, that costs the others the most.
func Culprit(blame timeline.Blame) string { return culprit(blame, "the waiting") }

func culprit(blame timeline.Blame, whole string) string {
	b, caught := LeadingBlocker(blame)
	if !caught {
		return "the holders were not caught"
	}
	what := "locks on " + tableOf(b.Lock)
	if b.Statement != "" {
		what = sqltext.Parse(b.Statement, b.Cut).Gist()
	}
	what = cmp.Or(place(TagsOf(b.Origin)), what+" from "+cmp.Or(b.Program, b.User, "nobody connected"))
	if b.Via != nil {
		what += ", via " + Via(b.Via)
	}
	behind := " is behind "
	if b.Hold().Inferred() {
		behind = " is probably behind "
	}
	return words.Percent(b.Share) + " of " + whole + behind + what
}

// Holding says how long the leading blocker keeps its lock, where that time goes, and what to do.
func Holding(blame timeline.Blame) string { return sayHolding("It", blame) }

func sayHolding(subject string, blame timeline.Blame) string {
	b, _ := LeadingBlocker(blame)
	if cause := b.Cause(); cause.Code == diagnose.WaiterScan { // how long it holds is then beside the point
		return Sentence(Summary(cause)) + " " + Remedy(b)
	}
	if !b.Typical.Known() {
		return Remedy(b)
	}
	held := " holds " + blockerLock(b)
	switch wholeTable := b.Lock.Kind == model.KindMetadata || b.Lock.Kind == model.KindTable && !b.Lock.InnoDB().AutoInc(); {
	case b.Keys > 1 && b.Lock.Kind == model.KindRow:
		held = " holds a row of " + tableOf(b.Lock)
	case wholeTable && b.Lock.Object != "":
		held = " locks the table " + tableOf(b.Lock)
	}
	text := subject + held + " for " + typicalHold(b)
	if b.Pause.Seconds > 0 {
		text += ", and idles " + Pause(b.Pause)
	}
	return text + ". " + Remedy(b)
}

func typicalHold(b timeline.Blocker) string {
	if b.Typical.Wide() && b.Typical.Most() >= 0.001 {
		return fineTime(b.Typical)
	}
	return heldFor(b.Typical.About())
}

// heldCell is a figure of a blocker's, with a mark where its holds are not known closely.
func heldCell(seconds float64, b timeline.Blocker) Line {
	switch {
	case !b.Typical.Known() && seconds < 0.001:
		return Plain.Say("?")
	case !b.Typical.Wide():
	case seconds < 0.001 && b.Typical.Bounded():
		return Plain.Say("<" + words.Millis(max(b.Typical.Max, 0.001)))
	default:
		return Plain.Say(words.Millis(seconds) + "+")
	}
	return Plain.Say(held(seconds))
}

func heldFor(seconds float64) string { return strings.Replace(held(seconds), "<", "under ", 1) }

// Remedy is what would shorten a blocker's holds.
func Remedy(b timeline.Blocker) string {
	switch advice := b.Cause().ForGood; {
	case b.Uncharged:
		return "These waits ended too soon to read, or the server did not name their holders."
	case advice.Steps() != nil:
		return Advice(advice)
	case b.Statement != "":
		return "Where its time goes is not known, because the server did not show how long it held the lock."
	}
	return "The locking statement is " + Statement(b.Hold()) + "."
}

func bar(share float64, width int) string {
	eighths := int(share*float64(width)*8 + 0.5)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func held(seconds float64) string {
	if seconds == 0 {
		return "?"
	}
	if seconds < 0.001 {
		return "<1ms"
	}
	return words.Seconds(seconds)
}

func blockerWho(b timeline.Blocker) string { return strings.TrimSpace(b.User + " " + b.Program) }

func blockerLock(b timeline.Blocker) string {
	if b.Keys > 1 && b.Lock.Kind == model.KindRow {
		return tableOf(b.Lock) + ", " + words.Count(b.Keys, "key")
	}
	return LockBrief(b.Lock)
}

// BlockerKey stays the same from one reading to the next.
func BlockerKey(b timeline.Blocker) string {
	return fmt.Sprint(b.Statement, TagsOf(b.Origin).Site(), Via(b.Via), b.User, b.Program, b.Uncharged, cmp.Or(string(b.Statement), b.Lock.Object))
}

// blockerFrom is the place in the code, or else the account.
func blockerFrom(b timeline.Blocker, isWide bool) string {
	if isWide {
		return cmp.Or(place(TagsOf(b.Origin)), blockerWho(b))
	}
	return cmp.Or(briefPlace(TagsOf(b.Origin)), b.User)
}

// Blockers are those that the view's filter keeps.
func Blockers(blame timeline.Blame, v View) []timeline.Blocker {
	return slices.DeleteFunc(slices.Clone(blame.Blockers), func(b timeline.Blocker) bool {
		return !v.mentioned(string(b.Statement), b.User, b.Program, b.Lock.Object, Origin(TagsOf(b.Origin)), Via(b.Via))
	})
}

// Blame ranks the locking statements by the time that they cost the others.
func Blame(blame timeline.Blame, v View) List {
	blockers, isWide := Blockers(blame, v), v.Width >= wide
	from, on, barWidth := len("FROM"), len("ON"), max(v.Width/16, 5)
	heldWidth := len("150ms")
	var list List
	for _, b := range blockers {
		heldWidth = max(heldWidth, heldCell(b.Typical.Figure(), b).Width())
		from, on = max(from, Width(Clean(blockerFrom(b, isWide)))), max(on, Width(blockerLock(b)))
		list.Items = append(list.Items, Item{Key: BlockerKey(b)})
	}
	columns := []column{
		{"SHARE", barWidth + len(" 100%"), false}, {"HELD", heldWidth, true}, {"WORST", onlyIf(isWide, 6), true}, {"IDLE", onlyIf(isWide, 4), true},
		{"FROM", min(from, v.Width/4), false}, {"ON", onlyIf(isWide, min(on, v.Width/5)), false}, {"LOCKED BY", 0, false},
	}
	list.Heading = heading(columns)
	list.Line = func(i int) Line {
		b, idle := blockers[i], ""
		share := append(Plain.Say(bar(b.Share, barWidth)).Pad(barWidth), Plain.Span(fmt.Sprintf(" %4s", words.Percent(b.Share))))
		if b.Uncharged {
			return row(columns, share, nil, nil, nil, nil, nil, Faint.Say("not charged to anyone"))
		}
		if b.Idle > 0 { // none may only mean that none was seen
			idle = words.Percent(b.Idle)
		}
		statement := lockedBy(b.Hold())
		if b.Statement == "" && !isWide {
			statement = append(Plain.Say(blockerLock(b)+"  "), statement...)
		}
		if b.Statement == "" && b.Hold().Inferred() {
			statement = append(Line{inferredMark, Plain.Span(" ")}, statement...)
		}
		return row(columns, share, heldCell(b.Typical.Figure(), b), heldCell(b.Worst, b), Plain.Say(idle),
			Plain.Say(blockerFrom(b, isWide)), Plain.Say(blockerLock(b)), statement)
	}
	return list
}

// Blocker tells all about one row of the blame, with a sample transaction.
func Blocker(b timeline.Blocker, width int) (lines []Line) {
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("Share", words.Percent(b.Share)+" of all waiting")
	if !b.Uncharged {
		add("Locked by", Statement(b.Hold()))
		for _, field := range Source(b.Hold(), TagsOf(b.Origin), b.Transcript) {
			add(field[0], field[1])
		}
		add("Who", blockerWho(b))
		add("On", blockerLock(b))
		add("Held", HoldTimes(b))
		add("Cause", cause(b.Cause()))
	}
	add(map[bool]string{true: "Remedy", false: "Note"}[b.Cause().ForGood.Steps() != nil && !b.Uncharged], Remedy(b))
	if len(b.Transcript.Statements) > 0 {
		lines = slices.Concat(lines, []Line{Faint.Say("A sample transaction")}, Transcript(b.Transcript, b.Hold().Inferred(), width))
	}
	return lines
}

// BlockerInFull lists the sample's statements whole, where Blocker has abridged them.
func BlockerInFull(b timeline.Blocker, width int) []Line {
	t := b.Transcript
	t.Statements = slices.Clone(t.Statements)
	for i, st := range t.Statements { // a sample's tags are not as the application wrote them
		t.Statements[i].SQL = model.SQL(sqltext.Shape(st.SQL))
	}
	return inFull(t, width)
}

// HoldTimes says how long a blocker keeps its lock, and where that time goes.
func HoldTimes(b timeline.Blocker) string {
	if !b.Typical.Known() {
		return "not known, because the server did not show when the lock was granted"
	}
	text := "typically " + typicalHold(b)
	if b.Worst > b.Typical.About() && !b.Typical.Wide() {
		text += ", at worst " + heldFor(b.Worst)
	}
	if b.Pause.Seconds > 0 {
		return text + "; idle " + Pause(b.Pause)
	}
	if b.Idle > 0 {
		text += "; idle for " + words.Percent(b.Idle) + " of that"
	}
	return text
}

// Sureness says how far the shares can be trusted.
func Sureness(b timeline.Blame) string {
	text := fmt.Sprintf("From %s over %s", words.Count(b.Samples, "sample"), words.Span(math.Round(b.Seconds)))
	if b.Busy > 0 {
		text += fmt.Sprintf("; shares are good to about %.0f points", b.Margin()*100)
	}
	if b.Partial {
		text += "; some samples could not list every waiter"
	}
	return text + "."
}

// UnseenWaiter stands for a waiter's statement.
const UnseenWaiter = "not known, because the wait was too short to read its statement"

// Rankings lists what was waited for, who waited, and who gave up.
func Rankings(b timeline.Blame, most int) (lines []Line) {
	section := func(title string, rows int, row func(i int) (figure string, text Span)) {
		for i := range min(rows, most) {
			if i == 0 {
				lines = append(lines, nil, Strong.Say(title))
			}
			figure, text := row(i)
			lines = append(lines, Line{Plain.Span(fmt.Sprintf("%5s  ", figure)), text})
		}
	}
	section("Waited for", len(b.Objects), func(i int) (string, Span) {
		return words.Percent(b.Objects[i].Share), Plain.Span(LockBrief(b.Objects[i].Of))
	})
	section("Who waited", len(b.Waiters), func(i int) (string, Span) {
		statement := Plain.SQL(model.SQL(string(b.Waiters[i].Of)), false)
		if statement.Text == "" {
			statement = Faint.Span(UnseenWaiter)
		}
		return words.Percent(b.Waiters[i].Share), statement
	})
	section("Who gave up", len(b.GaveUp), func(i int) (string, Span) {
		return fmt.Sprintf("×%.0f", b.GaveUp[i].Share), Plain.Span(GaveUp(b.GaveUp[i].Of))
	})
	return lines
}

// GaveUp says how a statement failed, and behind whom.
func GaveUp(g model.GaveUp) string {
	text := "timed out: " + Brief(g.Statement, false)
	if g.NoWait {
		text = "NOWAIT: " + Brief(g.Statement, false)
	}
	if behind := cmp.Or(Brief(g.LockedBy, false), g.Behind); behind != "" {
		text += ", behind " + behind
	}
	return text
}

// Retries lists the statements that TiDB has run again after waiting for a lock.
func Retries(retries []model.Retry) (lines []Line) {
	for _, r := range retries {
		lines = append(lines, Line{Faint.Span(fmt.Sprintf("retried ×%d, %s: ", r.Count, words.Seconds(r.Seconds))), Plain.SQL(r.Statement, false)})
	}
	return lines
}
