package model

import (
	"slices"
	"time"
)

// Gap is time in which locktop could not look, or was not running.
type Gap struct {
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Reason Reason    `json:"reason"`
}

// WithGap adds a gap to a list in time order, and joins it to the last if they touch. The list is not changed.
func WithGap(gaps []Gap, gap Gap) []Gap {
	last := len(gaps) - 1
	if last < 0 || gap.From.After(gaps[last].Until) {
		return append(slices.Clip(gaps), gap)
	}
	joined := gaps[last]
	if gap.Until.After(joined.Until) {
		joined.Until = gap.Until
	}
	return append(slices.Clone(gaps[:last]), joined)
}

// Note is a line that a person has added to the record.
type Note struct {
	At   time.Time `json:"at"`
	By   string    `json:"by"`
	Text Value     `json:"text"`
	// It is about that Run of a server, and there about the Incident with that ID, or else about the moment.
	Run      Run       `json:"run"`
	Incident string    `json:"incident,omitempty"`
	About    time.Time `json:"about"`
}
