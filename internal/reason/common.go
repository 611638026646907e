package reason

import (
	"math"

	"locktop/model"
)

// Witness is what a reading's facts came from.
func Witness(s model.Server) model.Reason {
	if s.Pasted {
		return TheEvidence
	}
	return TheServer
}

// UndoLeft is the rest of a rollback.
func UndoLeft(t *model.Transaction) model.Reason {
	if t.UndoSeconds > 0 {
		return RowsAndTimeToUndo.With(model.Args{Count: t.Changed, Time: model.Exactly(math.Ceil(t.UndoSeconds))})
	}
	return RowsToUndo.With(model.Args{Count: t.Changed})
}
