package lockmode

import "strings"

// InnoDB is the mode of a record or table lock, as data_locks spells it: X,REC_NOT_GAP.
type InnoDB string

// Strength is the mode without its flags: S, X, IS, IX or AUTO_INC.
func (m InnoDB) Strength() InnoDB {
	strength, _, _ := strings.Cut(string(m), ",")
	return InnoDB(strength)
}

func (m InnoDB) has(flag string) bool { return strings.Contains(string(m), ","+flag) }

// Shared reports whether others may read-lock the same record or table.
func (m InnoDB) Shared() bool { return m.Strength() == "S" }

// Exclusive reports whether nobody else may lock the same record or table.
func (m InnoDB) Exclusive() bool { return m.Strength() == "X" }

// AutoInc reports whether it is a table's AUTO-INC lock.
func (m InnoDB) AutoInc() bool { return m == "AUTO_INC" }

// InsertIntention reports whether an insert wants the gap.
func (m InnoDB) InsertIntention() bool { return m.has("INSERT_INTENTION") }

// GapOnly reports whether it covers the gap before a record, and not the record.
func (m InnoDB) GapOnly() bool { return m.has("GAP") }

// RecordOnly reports whether it covers a record, and not the gap before it.
func (m InnoDB) RecordOnly() bool { return m.has("REC_NOT_GAP") }

// WeakestRival is the least that a request must ask for to wait for this lock.
func (m InnoDB) WeakestRival() InnoDB {
	switch {
	case m.GapOnly():
		return "X,GAP,INSERT_INTENTION"
	case m.Exclusive():
		return "S"
	}
	return "X"
}

// Blocks reports whether a request for the same record must wait for this lock.
func (m InnoDB) Blocks(request InnoDB) bool {
	switch {
	case m.InsertIntention():
		return false
	case request.InsertIntention():
		return !m.RecordOnly()
	}
	return !m.GapOnly() && (!m.Shared() || !request.Shared())
}
