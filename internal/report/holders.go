package report

import (
	"fmt"
	"slices"

	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/model"
)

type holdersJSON struct {
	Format   int          `json:"format"`
	Clear    bool         `json:"clear"`
	Complete bool         `json:"complete"`
	Tables   []string     `json:"tables"`
	Holders  []holderJSON `json:"holders"`
	Problem  string       `json:"problem,omitempty"`
	Caveat   string       `json:"caveat,omitempty"`
}

type holderJSON struct {
	Connection       string     `json:"connection"`
	Object           string     `json:"object"`
	Kind             model.Kind `json:"kind"`
	Seconds          float64    `json:"seconds"`
	Inferred         bool       `json:"inferred"`
	Evidence         string     `json:"evidence,omitempty"`
	LockingStatement model.SQL  `json:"locking_statement,omitempty"`
	sessionJSON
}

// HoldersState is OK only when the way is known to be clear.
func HoldersState(h model.Holders) State {
	switch {
	case len(h.Holders) > 0:
		return Critical
	case h.Blind != nil:
		return Unknown
	}
	return OK
}

// HoldersJSON lists those whom a DDL would wait for.
func HoldersJSON(h model.Holders) []byte {
	out := holdersJSON{Format: format, Clear: HoldersState(h) == OK, Complete: h.Blind == nil, Tables: append([]string{}, h.Tables...)}
	out.Holders = mapped(h.Holders, func(h model.Holder) holderJSON {
		return holderJSON{h.Session.ID, h.Hold.Lock.Object, h.Hold.Lock.Kind, h.Seconds, h.Evidence != "", h.Evidence, h.Hold.Statement, sessionOf(&h.Session)}
	})
	out.Caveat = h.Caveat
	if h.Blind != nil {
		out.Problem = h.Blind.Problem
	}
	return document(out)
}

// Holders is HoldersJSON as text.
func Holders(h model.Holders, width int) string {
	tables := words.List(h.Tables)
	headline := "Clear: nothing would make a DDL on " + tables + " wait."
	if n := len(h.Holders); n > 0 {
		would := "could wait for any of"
		if slices.ContainsFunc(h.Holders, func(h model.Holder) bool { return h.Evidence == "" }) {
			would = "would wait for"
		} else if n == 1 {
			would = "could wait for"
		}
		const notClear = "Not clear: a DDL on %s %s %s, and all later statements would queue behind it."
		headline = fmt.Sprintf(notClear, tables, would, words.Count(n, "connection"))
	} else if h.Blind != nil {
		headline = "Not known whether " + tables + " is clear."
	}
	lines := slices.Concat(present.Plain.Paragraph(headline, width), present.Holders(h.Holders, width).Lines(mostTreeRows))
	if at := slices.IndexFunc(h.Holders, func(h model.Holder) bool { return h.Evidence != "" }); at >= 0 {
		lines = append(lines, present.Plain.Paragraph("? marks a candidate that is inferred: "+h.Holders[at].Evidence+".", width)...)
	}
	if h.Blind != nil {
		lines = append(lines, present.Notices(&model.Snapshot{Notices: []model.Notice{*h.Blind}}, width)...)
	}
	if HoldersState(h) == OK && h.Caveat != "" {
		lines = append(lines, present.Plain.Paragraph(h.Caveat+" Give the DDL a short lock_wait_timeout all the same.", width)...)
	}
	return fitted(lines, width)
}
