package model

import (
	"math"
	"slices"
)

// Sample is who waited for whom at one instant.
type Sample struct {
	// Seconds is the time that it stands for: that since the sample before.
	Seconds float64  `json:"seconds"`
	Charges []Charge `json:"charges,omitempty"`
	// Began counts the waits above InnoDB that the sample before did not have. No counter shows those.
	Began int `json:"began,omitempty"`
	// RowWaits is InnoDB's count of waits since the reading before. Only a reading's last sample has it, where it was read.
	RowWaits *int64 `json:"row_waits,omitempty"`
	// Worst is the hold with the most waiters, and their count.
	Worst HoldShare `json:"worst,omitzero"`
	// Partial is set when there may have been more waiters.
	Partial bool `json:"partial,omitempty"`
}

// Counts counts those inside InnoDB, and those above it.
func (s *Sample) Counts() (row, other float64) {
	for _, c := range s.Charges {
		if c.Row {
			row += c.Waiters
		} else {
			other += c.Waiters
		}
	}
	return row, other
}

// Charge is waiters of one statement, and the root that they wait on.
type Charge struct {
	// Waiters is shared out where one waits on several roots.
	Waiters float64 `json:"waiters"`
	Waiter  SQL     `json:"waiter,omitempty"`
	// Row is set when they wait inside InnoDB.
	Row bool `json:"row,omitempty"`
	// Root is empty when they cannot be charged to anyone.
	Root    string `json:"root,omitempty"`
	User    string `json:"user,omitempty"`
	Program string `json:"program,omitempty"`
	// Hold has the root's lock, with its key. Its statements are shapes, each after the tags that do not differ from request to request.
	Hold Hold `json:"hold"`
	// Ended is as in the queue of the root's lock.
	Ended *int `json:"ended,omitempty"`
	// Scan is set when that statement locked far more rows than it used.
	Scan bool `json:"scan,omitempty"`
	// Transaction is what the root's had run so far. Transcript has the same against time, and is what newer recordings keep.
	Transaction []SQL       `json:"transaction,omitempty"`
	Transcript  *Transcript `json:"transcript,omitempty"`
	// Exhibit is kept wherever Transcript is.
	Exhibit *Exhibit `json:"exhibit,omitempty"`
}

// GaveUp is a statement that timed out, or met a lock with NOWAIT.
type GaveUp struct {
	Statement SQL    `json:"statement"`
	User      string `json:"user,omitempty"`
	NoWait    bool   `json:"nowait,omitempty"`
	// Behind is the connection that it was seen to wait for, which had locked with LockedBy.
	Behind   string `json:"behind,omitempty"`
	LockedBy SQL    `json:"locked_by,omitempty"`
}

// Exhibit is one hold in enough detail for the rules that find a root's cause. Its statements are shapes.
type Exhibit struct {
	// Holder's statements are those of the Transcript that is kept with it.
	Holder Session `json:"holder"`
	Waiter Session `json:"waiter"`
	Wait   Wait    `json:"wait"`
	// Others is set when the holder had more waiters.
	Others bool   `json:"others,omitempty"`
	Server Server `json:"server"`
}

// Sampled sums up the samples that came with a reading.
type Sampled struct {
	// Row and Other are seconds of waiting, inside InnoDB and above it.
	Row   float64 `json:"row,omitempty"`
	Other float64 `json:"other,omitempty"`
	Began int     `json:"began,omitempty"`
	// Most is the most waiters in one of them.
	Most int `json:"most,omitempty"`
	// Worst is the hold that cost the most seconds of waiting.
	Worst HoldShare `json:"worst,omitzero"`
}

// Seen makes do with the statements alone, which are all that older recordings have.
func (c Charge) Seen() (t Transcript) {
	if c.Transcript != nil {
		return *c.Transcript
	}
	for _, statement := range c.Transaction {
		t.Statements = append(t.Statements, Statement{SQL: SQL(string(statement))})
	}
	t.Locking = slices.Index(c.Transaction, c.Hold.Statement) + 1
	return t
}

func (s *Snapshot) sampled() *Sampled {
	if len(s.Samples) == 0 {
		return nil
	}
	sum, byHold := &Sampled{}, map[int64]float64{}
	for _, sample := range s.Samples {
		row, other := sample.Counts()
		sum.Began, sum.Most = sum.Began+sample.Began, max(sum.Most, int(math.Round(row+other)))
		sum.Row += row * sample.Seconds
		sum.Other += other * sample.Seconds
		hold := sample.Worst.Hold
		if byHold[hold] += sample.Worst.Amount * sample.Seconds; byHold[hold] > sum.Worst.Amount {
			sum.Worst = HoldShare{hold, byHold[hold]}
		}
	}
	return sum
}
