package model

// Level is how far something can be relied on.
type Level int8

// The levels, from the weakest.
const (
	NotKnown Level = iota
	Guessed
	Certain
)

// Certainty is how sure a conclusion is. Its zero value is not known, so that a case which was forgotten claims nothing.
type Certainty struct {
	Level Level `json:"level"`
	// Reason is what a guess goes by, or why there is not even one.
	Reason Reason `json:"reason,omitzero"`
}

// Sure is what the server itself says.
var Sure = Certainty{Level: Certain}

// Guess is a conclusion that goes by some evidence.
func Guess(evidence Reason) Certainty { return Certainty{Guessed, evidence} }

// IsSure is false of a guess too.
func (c Certainty) IsSure() bool { return c.Level == Certain }

// And is the certainty of a conclusion that needs both: the weaker, or else the first.
func (c Certainty) And(other Certainty) Certainty {
	if other.Level < c.Level {
		return other
	}
	return c
}

// Or is the certainty of a conclusion for which either is enough: the stronger, or else the first.
func (c Certainty) Or(other Certainty) Certainty {
	if other.Level > c.Level || c == (Certainty{}) {
		return other
	}
	return c
}

// Coverage is how much of a list is known.
type Coverage int8

// Only a Whole list proves anything by what it lacks.
const (
	Absent Coverage = iota
	Partial
	Whole
)
