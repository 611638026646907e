package present

import (
	"locktop/internal/words"
	"locktop/model"
)

// Time is an age, a wait or a hold in a sentence: "4s", "at least 4s" or "20ms to 110ms".
func Time(i model.Interval) string { return timeIn(i, words.Span) }

// fineTime has a decimal under ten seconds.
func fineTime(i model.Interval) string { return timeIn(i, words.Millis) }

func timeIn(i model.Interval, spell func(float64) string) string {
	switch {
	case !i.Known():
		return "a time that is not known"
	case !i.Bounded():
		return "at least " + spell(i.Min)
	case i.Wide() && i.Least() == 0:
		return "up to " + spell(i.Max)
	case i.Wide():
		return spell(i.Min) + " to " + spell(i.Max)
	}
	return spell(i.About())
}

// timeCell is Time for a table's column.
func timeCell(i model.Interval) string {
	switch {
	case !i.Known():
		return "?"
	case i.Wide():
		return words.Span(i.Least()) + "+"
	}
	return words.Span(i.About())
}
