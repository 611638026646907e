package present

import (
	"fmt"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/words"
	"locktop/model"
)

var meanings = map[int]string{
	model.Timeout: "The statement waited for another connection's lock until innodb_lock_wait_timeout, or lock_wait_timeout for a table, had passed. " +
		"It is the victim, and the error does not name the holder. By default only the statement is rolled back, so its transaction keeps its other locks.",
	model.Deadlocked: "Transactions waited for each other, and the server rolled back the whole of this one, so it can be run again from its start. " +
		"The error does not name the other side.",
	model.Changed: "Another transaction changed the row after this one's first read, and innodb_snapshot_isolation is on, as it is from MariaDB 11.6.2. " +
		"Run the whole transaction again. To avoid it, make the locking read of that row the transaction's first statement.",
	model.Conflict: "Another transaction committed a change of the same key after this one began, so TiDB refused this one. " +
		"Run it again from its start. A pessimistic transaction would wait in its place.",
	model.Cancelled: "The driver gave up at its own command timeout, which in MySqlConnector is 30 s, and so before InnoDB's 50 s. " +
		"The statement may have waited for a lock, or only been slow.",
	model.Refusal: "The statement said NOWAIT, and another transaction had locked one of its rows. It never waited, so the server keeps no note of the holder.",
}

// Meaning says what an application's error tells by itself.
func Meaning(f model.Failure) string { return meanings[f.Code] }

// Verdict says in one sentence who was in a failed statement's way, or why that is not known.
func Verdict(t *diagnose.Traced) string {
	if t.Holder == nil {
		return "Who held the lock is not known, because " + Say(t.Certainty.Reason) + "."
	}
	who := Who(t.Holder)
	if len(t.Others) > 0 {
		who += ", the likeliest of " + words.Count(len(t.Others)+1, "candidate")
	}
	deadlocked, blocked := "It deadlocked with ", "It was blocked by "
	if !t.Certainty.IsSure() {
		deadlocked, blocked = "It probably deadlocked with ", "It was probably blocked by "
	}
	if t.Deadlock != nil {
		return deadlocked + who + lockedAt(t.Hold) + "."
	}
	if t.Code == model.Deadlocked {
		return deadlocked + who + ": " + Summary(t.Cause) + "."
	}
	if !t.Cause.Summary.IsZero() {
		who += ": " + Summary(t.Cause)
	}
	return blocked + who + lockedAt(t.Hold) + "."
}

// Failure tells an application's error, and what a recording has of it.
func Failure(t *diagnose.Traced, withMeaning bool, width int) []Line {
	title := fmt.Sprint("Error ", t.Code)
	if !t.At.IsZero() {
		title += " at " + t.At.Local().Format(time.DateTime+" MST")
	}
	if t.Server != "" {
		title += " on " + t.Server
	}
	lines := append([]Line{Strong.Say(title)}, Plain.Paragraph(Verdict(t), width)...)
	add := func(label, text string) { lines = append(lines, Field(label, Plain.Span(text), width)...) }
	add("Statement", Brief(t.Statement, false))
	if t.Holder == nil && withMeaning {
		add("Meaning", Meaning(t.Failure))
	}
	if t.Holder != nil {
		if w := t.Wait; w != nil {
			add("Waited", fmt.Sprintf("as %s for %s, behind %s; %s when last seen", w.Waiter, Lock(w.Lock), words.Few(w.Blockers), timeCell(w.Age)))
		}
		add("Locked by", Statement(t.Hold))
		for _, field := range Source(t.Hold, AllTags(t.Hold), model.Transcript{}) {
			add(field[0], field[1])
		}
		add("For good", Advice(t.Cause.ForGood))
		add("Or else", words.Few(t.Others))
		lines = append(lines, Field("Inferred", Warn.Span(Sentence(Evidence(t.Certainty))), width)...)
	}
	return append(lines, Field("Time", Warn.Span(Sentence(Say(t.Clock))), width)...)
}
