package present

import (
	"cmp"

	"locktop/internal/words"
	"locktop/model"
)

// Holders lists those whom a DDL would wait for.
func Holders(holders []model.Holder, width int) List {
	cells := func(h model.Holder) []Line {
		id, on := Plain.Say(HolderName(h)), cmp.Or(h.Hold.Lock.Object, LockBrief(h.Hold.Lock))
		if !h.Certainty.IsSure() {
			id, h.Hold = append(id, inferredMark), unmarked(h.Hold)
		}
		by := lockedBy(h.Hold)
		if h.Breaks {
			on, by = "a snapshot", Plain.Say(cmp.Or(h.Session.Program, "a dump"))
		}
		return []Line{
			id, Plain.Say(words.Span(h.Age.About())), Plain.Say(activity(&h.Session)), Plain.Say(user(&h.Session, width >= wide)), Plain.Say(on), by,
		}
	}
	rows := make([][]Line, len(holders))
	for i, h := range holders {
		rows[i] = cells(h)
	}
	return table([]string{"ID", "FOR", "STATE", "USER", "HOLDS", "LOCKED BY"}, rows, width)
}

// HolderName is the connection's id, with its server if that is a replica.
func HolderName(h model.Holder) string {
	if h.Replica != "" {
		return h.Session.ID + "@" + h.Replica
	}
	return h.Session.ID
}
