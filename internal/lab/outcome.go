package lab

import (
	"slices"
	"time"

	"locktop/model"
)

// Outcome is how an answer about the locking statement compares with the truth.
type Outcome int

// The outcomes. A guess is an answer that was marked as inferred.
const (
	Right Outcome = iota
	RightGuess
	NotKnown
	WrongGuess
	Wrong
)

// Outcomes lists them all.
var Outcomes = []Outcome{Right, RightGuess, NotKnown, WrongGuess, Wrong}

func (o Outcome) String() string {
	return []string{"right", "right guess", "not known", "wrong guess", "WRONG"}[o]
}

// OutcomeOf judges a hold, given whether its statement is the true one.
func OutcomeOf(hold model.Hold, isTrue bool) Outcome {
	switch {
	case hold.Statement == "":
		return NotKnown
	case isTrue && hold.Inferred():
		return RightGuess
	case isTrue:
		return Right
	case hold.Inferred():
		return WrongGuess
	}
	return Wrong
}

// Drain counts the waiting statements that end after a fix, other than its targets'. Each freed transaction commits, as an application's would.
func (st *Stage) Drain(waiters, targets []string, expected int) (freed int) {
	const settled = 400 * time.Millisecond
	var waiting []*Session
	for _, s := range st.sessions {
		if slices.Contains(waiters, s.ID) && !slices.Contains(targets, s.ID) {
			waiting = append(waiting, s)
		}
	}
	for changed := time.Now(); time.Since(changed) < settled || freed < expected && time.Since(changed) < 20*settled; time.Sleep(5 * time.Millisecond) {
		waiting = slices.DeleteFunc(waiting, func(s *Session) bool {
			if s.Waiting() {
				return false
			}
			freed, changed = freed+1, time.Now()
			s.Start("COMMIT")
			return true
		})
	}
	return freed
}
