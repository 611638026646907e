package present

import (
	"cmp"

	"locktop/internal/words"
	"locktop/model"
)

// Holders lists those whom a DDL would wait for.
func Holders(holders []model.Holder, width int) List {
	cells := func(h model.Holder) []Line {
		id, on := Plain.Say(h.Session.ID), cmp.Or(h.Hold.Lock.Object, h.Hold.Lock.Brief())
		if h.Evidence != "" {
			id, h.Hold.Inferred = append(id, inferredMark), false
		}
		return []Line{id, Plain.Say(words.Span(h.Seconds)), Plain.Say(activity(&h.Session)), Plain.Say(user(&h.Session, width >= wide)), Plain.Say(on), lockedBy(h.Hold)}
	}
	rows := make([][]Line, len(holders))
	for i, h := range holders {
		rows[i] = cells(h)
	}
	return table([]string{"ID", "FOR", "STATE", "USER", "HOLDS", "LOCKED BY"}, rows, width)
}
