package model

import "time"

// Details is what is read about one session on demand.
type Details struct {
	At      time.Time `json:"at"`
	Session string    `json:"session"`
	Program string    `json:"program,omitempty"`
	// Statement is the running statement, not cut to the length a poll reads.
	Statement SQL `json:"statement,omitempty"`
	// Earlier holds finished statements of the open transaction, oldest first.
	Earlier []Statement `json:"earlier,omitempty"`
	// Locks are those that it holds, as far as the server can say without a stall.
	Locks []LockCount `json:"locks,omitempty"`
	// LocksMissing says which locks are not listed, and why.
	LocksMissing []Reason `json:"locks_missing,omitempty"`
	// Notes say what could not be read.
	Notes []Reason `json:"notes,omitempty"`
}

// Plan is a statement's execution plan, or the reason why there is none.
type Plan struct {
	At        time.Time `json:"at"`
	Session   string    `json:"session"`
	Statement SQL       `json:"statement,omitempty"`
	// Origin says where the plan came from.
	Origin  Reason     `json:"origin,omitzero"`
	Columns []string   `json:"columns,omitempty"`
	Steps   []PlanStep `json:"steps,omitempty"`
	// Warnings hold advice that the server's warnings give rise to.
	Warnings []Reason `json:"warnings,omitempty"`
	// Refusal is set instead of Steps.
	Refusal Reason `json:"refusal,omitzero"`
}

// PlanStep is one row of a plan.
type PlanStep struct {
	Cells []string `json:"cells"`
	// Scan is set when the step reads a whole table or index.
	Scan Reason `json:"scan,omitzero"`
}

// LockCount is a session's locks of one mode on one object or index.
type LockCount struct {
	Lock  Lock  `json:"lock"`
	Count int64 `json:"count"`
}
