package present

import (
	"locktop/internal/locking"
	"locktop/model"
)

// doubtWords has each doubt for a table's cell, and as the end of a sentence.
var doubtWords = map[locking.Doubt]struct{ brief, because string }{
	locking.NoHistory: {"no history", "this server shows no statement history"},
	locking.Forgotten: {"history too short", "the server has forgotten the transaction's earlier statements"},
	locking.Ended:     {"already ended", "the transaction ended while it was being read"},
	locking.Prepared:  {"prepared", "the server does not show the text of the prepared statements that it ran"},
	locking.Cut:       {"text cut", "the server has cut the text of a statement that may have taken the lock"},

	locking.NotUnderstood: {"not understood", "it ran a statement whose text does not say what it locks"},
	locking.Several:       {"several fit", "more than one of its statements could have taken the lock"},
	locking.Unconfirmed:   {"unconfirmed", "the server does not say which statement took the lock"},
	locking.Unexplained:   {"none fits", "none of the statements that the server shows explains the lock"},
}

// inferredMark follows or precedes what is a guess.
var inferredMark = Warn.Span("?")

func lockedBy(h model.Hold) Line {
	switch doubt, hasDoubt := doubtWords[locking.Doubt(h.Doubt)]; {
	case h.Statement == "" && hasDoubt:
		return Faint.Say("not known: " + doubt.brief)
	case h.Statement == "":
		return Faint.Say("not known")
	case h.Inferred:
		return Line{inferredMark, Plain.Span(" " + OneLine(string(h.Statement)))}
	}
	return Plain.Say(OneLine(string(h.Statement)))
}

// Statement is a hold's, with the reason where it is inferred or not known.
func Statement(h model.Hold) string {
	because := ""
	if doubt, hasDoubt := doubtWords[locking.Doubt(h.Doubt)]; hasDoubt {
		because = ", because " + doubt.because
	}
	switch {
	case h.Statement == "":
		return "not known" + because
	case h.Inferred:
		return markCut(string(h.Statement), h.Cut) + "  (inferred" + because + ")"
	}
	return markCut(string(h.Statement), h.Cut)
}
