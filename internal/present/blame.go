package present

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// Chronic says how much time is lost to short waits, and behind what.
func Chronic(rate float64, blame model.Blame) string {
	return words.Seconds(rate) + " of waiting a second; " + Culprit(blame)
}

// Culprit names the statement that costs the others the most.
func Culprit(blame model.Blame) string {
	at := slices.IndexFunc(blame.Blockers, func(b model.Blocker) bool { return !b.Uncharged })
	if at < 0 {
		return "the holders were not caught"
	}
	b := blame.Blockers[at]
	what := "locks on " + tableOf(b.Lock)
	if b.Statement != "" {
		what = sqltext.Parse(string(b.Statement), false).Gist()
	}
	text := fmt.Sprintf("%s is behind %s from %s", words.Percent(b.Share), what, cmp.Or(b.Program, b.User, "nobody connected"))
	if b.Inferred {
		text += ", inferred"
	}
	return text
}

var remedies = map[model.Remedy]string{
	model.MoveWorkOut:      "Move the work between that statement and its COMMIT out of the transaction.",
	model.AddIndex:         "Add an index for that statement: it locks far more rows than it uses.",
	model.SplitHotRow:      "Each hold is short, but too many want that row: split it, or batch the changes.",
	model.ShortenStatement: "The statement itself holds the lock: make it faster, or work in smaller batches.",
	model.ReleaseSooner:    "Release that lock sooner, or take one that covers less.",
}

// Remedy is what would shorten a blocker's holds.
func Remedy(b model.Blocker) string {
	if b.Uncharged {
		return "These waits ended too soon to read, or the server did not name their holders."
	}
	if b.Remedy == model.FindOut {
		return "The locking statement is " + Statement(holdOf(b)) + "."
	}
	return remedies[b.Remedy]
}

func bar(share float64, width int) string {
	eighths := int(share*float64(width)*8 + 0.5)
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func held(seconds float64) string {
	if seconds == 0 {
		return "?"
	}
	return words.Seconds(seconds)
}

func holdOf(b model.Blocker) model.Hold {
	return model.Hold{Statement: b.Statement, Inferred: b.Inferred, Doubt: b.Doubt}
}

func blockerWho(b model.Blocker) string { return strings.TrimSpace(b.User + " " + b.Program) }

func blockerLock(b model.Blocker) string {
	if b.Keys > 1 && b.Lock.Kind == model.KindRow {
		return tableOf(b.Lock) + ", " + words.Count(b.Keys, "key")
	}
	return b.Lock.Brief()
}

// BlockerKey stays the same from one reading to the next.
func BlockerKey(b model.Blocker) string {
	return fmt.Sprint(b.Statement, b.User, b.Program, b.Uncharged, cmp.Or(string(b.Statement), b.Lock.Object))
}

// Blame ranks the locking statements by the time that they cost the others.
func Blame(blame model.Blame, v View) List {
	blockers := slices.DeleteFunc(slices.Clone(blame.Blockers), func(b model.Blocker) bool {
		return !v.mentioned(string(b.Statement), b.User, b.Program, b.Lock.Object)
	})
	who, on, barWidth := len("WHO"), len("ON"), max(v.Width/13, 6)
	var list List
	for _, b := range blockers {
		who, on = max(who, Width(blockerWho(b))), max(on, Width(blockerLock(b)))
		list.Items = append(list.Items, Item{Key: BlockerKey(b)})
	}
	columns := []column{
		{"SHARE", barWidth, false}, {"", 4, true}, {"HELD", 5, true}, {"WORST", onlyIf(v.Width >= wide, 6), true}, {"IDLE", onlyIf(v.Width >= wide, 4), true},
		{"WHO", min(who, v.Width/5), false}, {"ON", min(on, v.Width/4), false}, {"LOCKED BY", 0, false},
	}
	list.Heading = heading(columns)
	list.Line = func(i int) Line {
		b, idle := blockers[i], ""
		share := []Line{Plain.Say(bar(b.Share, barWidth)), Plain.Say(words.Percent(b.Share))}
		if b.Uncharged {
			return row(columns, share[0], share[1], nil, nil, nil, nil, nil, Faint.Say("not charged to anyone"))
		}
		if b.Typical > 0 {
			idle = words.Percent(b.Idle)
		}
		return row(columns, share[0], share[1], Plain.Say(held(b.Typical)), Plain.Say(held(b.Worst)), Plain.Say(idle),
			Plain.Say(blockerWho(b)), Plain.Say(blockerLock(b)), lockedBy(holdOf(b)))
	}
	return list
}

// Blocker tells all about one row of the blame, with a sample transaction.
func Blocker(b model.Blocker, width int) (lines []Line) {
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("Share", words.Percent(b.Share)+" of all waiting")
	if !b.Uncharged {
		add("Locked by", Statement(holdOf(b)))
		add("Who", blockerWho(b))
		add("On", blockerLock(b))
	}
	if b.Typical > 0 {
		add("Held", fmt.Sprintf("typically %s, at worst %s; idle for %s of that", held(b.Typical), held(b.Worst), words.Percent(b.Idle)))
	}
	add("Remedy", Remedy(b))
	for i, sql := range b.Transaction {
		label, tone := fmt.Sprintf("%11d", i+1), Plain
		if i == 0 {
			label = "Sample    1"
		}
		if sql == b.Statement {
			sql, tone = sql+"   <- takes the lock", Strong
		}
		lines = append(lines, Field(label, tone.Span(string(sql)), width)...)
	}
	return lines
}

// Sureness says how far the shares can be trusted.
func Sureness(b model.Blame) string {
	text := fmt.Sprintf("From %s over %s", words.Count(b.Samples, "sample"), words.Span(math.Round(b.Seconds)))
	if b.Busy > 0 {
		text += fmt.Sprintf("; shares are good to about %.0f points", b.Margin()*100)
	}
	if b.Partial {
		text += "; some samples could not list every waiter"
	}
	return text + "."
}

// Rankings lists what was waited for, who waited, and who gave up.
func Rankings(b model.Blame, most int) (lines []Line) {
	section := func(title string, rows int, row func(i int) (figure, text string)) {
		for i := range min(rows, most) {
			if i == 0 {
				lines = append(lines, nil, Strong.Say(title))
			}
			figure, text := row(i)
			lines = append(lines, Plain.Say(fmt.Sprintf("%5s  %s", figure, text)))
		}
	}
	section("Waited for", len(b.Objects), func(i int) (string, string) { return words.Percent(b.Objects[i].Share), b.Objects[i].Of.Brief() })
	section("Who waited", len(b.Waiters), func(i int) (string, string) {
		return words.Percent(b.Waiters[i].Share), cmp.Or(string(b.Waiters[i].Of), "not known")
	})
	section("Who gave up", len(b.GaveUp), func(i int) (string, string) { return fmt.Sprintf("×%.0f", b.GaveUp[i].Share), GaveUp(b.GaveUp[i].Of) })
	return lines
}

// GaveUp says how a statement failed, and behind whom.
func GaveUp(g model.GaveUp) string {
	text := "timed out: " + string(g.Statement)
	if g.NoWait {
		text = "NOWAIT: " + string(g.Statement)
	}
	if behind := cmp.Or(string(g.LockedBy), g.Behind); behind != "" {
		text += ", behind " + behind
	}
	return text
}

// Retries lists the statements that TiDB has run again after waiting for a lock.
func Retries(retries []model.Retry) (lines []Line) {
	for _, r := range retries {
		lines = append(lines, Line{Faint.Span(fmt.Sprintf("retried ×%d, %s: ", r.Count, words.Seconds(r.Seconds))), Plain.Span(OneLine(string(r.Statement)))})
	}
	return lines
}
