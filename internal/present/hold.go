package present

import (
	"cmp"
	"strings"

	"locktop/internal/locking"
	"locktop/internal/sqltext"
	"locktop/model"
)

// doubtWords has each doubt for a table's cell, and as the end of a sentence.
var doubtWords = map[locking.Doubt]struct{ brief, because string }{
	locking.Pasted:    {"not in the paste", "the evidence does not have a transaction's earlier statements"},
	locking.NoHistory: {"no history", "this server shows no statement history"},
	locking.Forgotten: {"history too short", "the server has forgotten the transaction's earlier statements"},
	locking.Costly:    {"too costly", "with this many connections, reading the statement history for each sample would slow the server"},
	locking.Ended:     {"already ended", "the transaction ended while it was being read"},
	locking.Prepared:  {"prepared", "the server does not show the text of the prepared statements that it ran"},
	locking.Cut:       {"text cut", "the server has cut the text of a statement that may have taken the lock"},

	locking.NotUnderstood: {"not understood", "it ran a statement whose text does not say what it locks"},
	locking.Several:       {"several fit", "more than one of its statements could have taken the lock"},
	locking.Unconfirmed:   {"unconfirmed", "the server does not say which statement took the lock"},
	locking.ByWaiters:     {"as the waiters", "the row keeps changing hands among clients that all wait in this statement"},
	locking.Unexplained:   {"none fits", "none of the statements that the server shows explains the lock"},
}

// inferredMark follows or precedes what is a guess.
var inferredMark = Warn.Span("?")

// DoubtOf is why a hold's statement is inferred or not known, or "".
func DoubtOf(h model.Hold) locking.Doubt { return locking.Doubt(h.Certainty.Reason.Code) }

// Evidence is what a guess goes by, or "".
func Evidence(c model.Certainty) string {
	if c.Level != model.Guessed {
		return ""
	}
	return Say(c.Reason)
}

// unmarked is for a row whose connection has the mark of a guess already.
func unmarked(h model.Hold) model.Hold {
	h.Certainty.Level = model.Certain
	return h
}

func lockedBy(h model.Hold) Line {
	switch doubt, hasDoubt := doubtWords[DoubtOf(h)]; {
	case h.Statement == "" && hasDoubt:
		return Faint.Say("not known: " + doubt.brief)
	case h.Statement == "":
		return Faint.Say("not known: none seen")
	case h.Inferred():
		return Line{inferredMark, Plain.Span(" "), Plain.SQL(h.Statement, h.Cut)}
	}
	return Line{Plain.SQL(h.Statement, h.Cut)}
}

// Statement is a hold's, with the reason where it is inferred or not known.
func Statement(h model.Hold) string {
	because := ""
	if h.Statement == "" {
		because = ", because no statement that could have taken it was seen"
	}
	if doubt, hasDoubt := doubtWords[DoubtOf(h)]; hasDoubt {
		because = ", because " + doubt.because
	}
	switch {
	case h.Statement == "":
		return "not known" + because
	case h.Inferred():
		return Brief(h.Statement, h.Cut) + "  (inferred" + because + ")"
	}
	return Brief(h.Statement, h.Cut)
}

// Via names the stored code between a client's statement and its lock, or is "".
func Via(via *model.Via) string {
	if via == nil {
		return ""
	}
	var names []string
	for _, routine := range via.Routines {
		names = append(names, routineName(routine))
	}
	return strings.Join(names, " → ")
}

func routineName(routine model.Routine) string {
	if routine.Inferred {
		return routine.Kind + " " + routine.Name + " or another"
	}
	return routine.Kind + " " + routine.Name
}

// Source is the labelled lines that lead from a locking statement to the code, each as a label and its text.
func Source(h model.Hold, tags sqltext.Tags, t model.Transcript) [][2]string {
	via := Via(h.Via)
	if via != "" && h.Via.Statement != "" {
		via += ", by " + Brief(h.Via.Statement, false)
	}
	return [][2]string{{"Via", via}, {"From", cmp.Or(Origin(tags.Lasting()), Between(t))}, {"Trace", tags.Trace()}}
}

// AllTags are those of a hold's statement, with the ones of its own request.
func AllTags(h model.Hold) sqltext.Tags { return sqltext.Parse(h.Statement, h.Cut).Tags }

// lockedAt ends a sentence about a holder with the code that took its lock, or is "".
func lockedAt(h model.Hold) string {
	var text string
	if at := place(AllTags(h)); at != "" {
		text = " at " + at
	}
	if h.Via != nil && len(h.Via.Routines) > 0 {
		text += " via " + routineName(h.Via.Routines[len(h.Via.Routines)-1])
	}
	switch {
	case text == "":
		return ""
	case h.Inferred():
		return "; probably locked" + text
	}
	return "; locked" + text
}
