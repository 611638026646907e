package lab

import "locktop/model"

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
	case isTrue && hold.Inferred:
		return RightGuess
	case isTrue:
		return Right
	case hold.Inferred:
		return WrongGuess
	}
	return Wrong
}
