package model

import (
	"encoding/json"
	"math"
)

// Interval is a length of time in seconds, as closely as it is known. Its zero value says nothing.
type Interval struct {
	// Min is below zero for a young age that a clock has rounded. Max is 0 where there is no bound.
	Min, Max float64
}

// AtLeast is a time with no upper bound.
func AtLeast(seconds float64) Interval { return Interval{Min: max(seconds, 0)} }

// Between is a time with both bounds.
func Between(least, most float64) Interval {
	const instant = 1e-6
	if most <= 0 {
		return Interval{-instant, instant}
	}
	return Interval{min(least, most), most}
}

// Exactly is a time that a fine timer has measured.
func Exactly(seconds float64) Interval { return Between(seconds, seconds) }

// Clocked is a server's figure for an age. A whole number is the difference of two rounded times, and may be a second out.
// After a step of the server's clock it can be below zero, or have wrapped around.
func Clocked(seconds float64) Interval {
	switch {
	case seconds <= -2 || seconds >= math.MaxInt32:
		return Interval{}
	case seconds <= 0:
		return Interval{-1, 1}
	case seconds == math.Floor(seconds):
		return Interval{seconds - 1, seconds + 1}
	}
	return Exactly(seconds)
}

// Known reports whether it has either bound.
func (i Interval) Known() bool { return i != Interval{} }

// Bounded reports whether it has an upper bound.
func (i Interval) Bounded() bool { return i.Max > 0 }

// Least is the lower bound.
func (i Interval) Least() float64 { return max(i.Min, 0) }

// Most is the upper bound, which may be infinite.
func (i Interval) Most() float64 {
	if !i.Bounded() {
		return math.Inf(1)
	}
	return i.Max
}

// About is the middle, or else the lower bound. For a server's figure it is that figure.
func (i Interval) About() float64 {
	if !i.Bounded() {
		return i.Min
	}
	return max((i.Min+i.Max)/2, 0)
}

// Exceeds reports whether it is surely the longer.
func (i Interval) Exceeds(other Interval) bool { return i.Min >= other.Most() && i != other }

// Plus is the sum of two times.
func (i Interval) Plus(other Interval) Interval {
	if !i.Bounded() || !other.Bounded() {
		return AtLeast(i.Least() + other.Least())
	}
	return Between(i.Min+other.Min, i.Max+other.Max)
}

// Longer is the one of two times that seems so.
func Longer(a, b Interval) Interval {
	if b.About() > a.About() || !a.Known() {
		return b
	}
	return a
}

// MarshalJSON writes a server's figure as that number, and any other time as its two bounds.
func (i Interval) MarshalJSON() ([]byte, error) {
	if figure := i.About(); Clocked(figure) == i {
		return json.Marshal(figure)
	}
	return json.Marshal([2]float64{i.Min, i.Max})
}

// UnmarshalJSON reads either form.
func (i *Interval) UnmarshalJSON(text []byte) error {
	var bounds [2]float64
	if text[0] == '[' {
		err := json.Unmarshal(text, &bounds)
		*i = Interval{bounds[0], bounds[1]}
		return err
	}
	err := json.Unmarshal(text, &bounds[0])
	*i = Clocked(bounds[0])
	return err
}

// Figure is the one number to give for it: the lower bound where it is Wide.
func (i Interval) Figure() float64 {
	if i.Wide() {
		return i.Least()
	}
	return i.About()
}

// Wide reports whether one figure would mislead: it could be out by more than half, and by more than a server's rounding.
func (i Interval) Wide() bool {
	return i.Most() > 2*i.Min && i != Clocked(i.About()) && i != Exactly(0)
}
