package report

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/model"
)

// Why is what some evidence comes to.
type Why struct {
	// Answer is of the moment that the evidence shows, or of the recording at its last error.
	Answer *present.Answer
	// ShowsAMoment is unset where there are only deadlocks and errors.
	ShowsAMoment bool
	// Read names the kinds of evidence, and Next has the statements that would settle what is open.
	Read, Next []string
	Errors     []diagnose.Traced
	// EarlierErrors counts those that were left out.
	EarlierErrors int
	// Replay is the command that opens the recording at the last error that was found in it.
	Replay string
}

type whyJSON struct {
	snapshotJSON
	Read          []string    `json:"read"`
	Next          []string    `json:"next"`
	Errors        []errorJSON `json:"errors"`
	EarlierErrors int         `json:"earlier_errors,omitempty"`
}

type errorJSON struct {
	Code      int        `json:"code"`
	At        *time.Time `json:"at"`
	Statement model.SQL  `json:"statement"`
	// Root is null where it is not known, and Doubt then says why.
	Root             *string    `json:"root"`
	Inferred         bool       `json:"inferred"`
	Doubt            sentence   `json:"doubt,omitempty"`
	TimeDoubt        sentence   `json:"time_doubt,omitempty"`
	Others           []string   `json:"other_candidates,omitempty"`
	Server           string     `json:"server,omitempty"`
	Waiter           string     `json:"waiter,omitempty"`
	LockingStatement model.SQL  `json:"locking_statement,omitempty"`
	LockingInferred  bool       `json:"locking_statement_inferred,omitempty"`
	Origin           originJSON `json:"origin,omitempty"`
	Summary          sentence   `json:"summary"`
	Meaning          sentence   `json:"meaning"`
}

func errorOf(t diagnose.Traced) errorJSON {
	out := errorJSON{
		Code: t.Code, Statement: t.Statement, Doubt: said(t.Certainty.Reason), TimeDoubt: said(t.Clock), Others: t.Others, Server: t.Server,
		LockingStatement: t.Hold.Statement, LockingInferred: t.Hold.Inferred(), Origin: originOf(t.Hold.Statement),
		Summary: sentence(present.Verdict(&t)), Meaning: sentence(present.Meaning(t.Failure)),
	}
	if !t.At.IsZero() {
		out.At = new(t.At.UTC())
	}
	if t.Holder != nil {
		out.Root, out.Inferred = &t.Holder.ID, !t.Certainty.IsSure()
	}
	if t.Wait != nil {
		out.Waiter = t.Wait.Waiter
	}
	return out
}

// JSON is a snapshot's, with what was read, what to run next, and the errors.
func (w Why) JSON() []byte {
	return document(whyJSON{snapshotOf(w.Answer), w.Read, append([]string{}, w.Next...), mapped(w.Errors, errorOf), w.EarlierErrors})
}

// Text tells the moment as a snapshot would, and then the rest.
func (w Why) Text(width int) string {
	s := w.Answer.Snapshot
	title := "locktop  read: " + strings.Join(w.Read, ", ")
	var lines []present.Line
	if w.ShowsAMoment {
		lines = reading(w.Answer, width)
	}
	if w.ShowsAMoment && !s.Server.Undated {
		title += "  " + s.TakenAt.Format(time.DateTime)
	}
	// Beside a pile-up, a deadlock is only the server's latest, and may be weeks old.
	if len(s.Waits) == 0 && s.Server.Pasted {
		for i := range s.Deadlocks {
			lines = slices.Concat(lines, []present.Line{nil}, present.Deadlock(&s.Deadlocks[i], width))
		}
	}
	return present.Text(append([]present.Line{present.Plain.Say(title)}, lines...)) + w.Rest(width)
}

// Rest is what the screen does not show: the errors, and statements to copy.
func (w Why) Rest(width int) string {
	var lines []present.Line
	if w.EarlierErrors > 0 {
		lines = append(lines, nil, present.Plain.Say("These are the last errors, after "+words.Count(w.EarlierErrors, "other")+"."))
	}
	for i := range w.Errors {
		t := &w.Errors[i]
		toldBefore := slices.ContainsFunc(w.Errors[:i], func(other diagnose.Traced) bool { return other.Code == t.Code && other.Holder == nil })
		lines = slices.Concat(lines, []present.Line{nil}, present.Failure(t, !toldBefore, width))
	}
	if len(w.Next) > 0 {
		lines = append(lines, nil, present.Strong.Say("Run next, while it is happening, and give locktop why all of it:"))
	}
	for _, statement := range w.Next {
		lines = append(lines, present.Plain.Say("  "+statement))
	}
	if w.Replay != "" {
		lines = append(lines, nil, present.Plain.Say("To see that moment: "+w.Replay))
	}
	if lines == nil {
		return ""
	}
	return present.Text(lines)
}
