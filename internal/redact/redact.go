// Package redact removes secrets from the model's values. It never changes its input.
//
// It finds the application's text by type: model.SQL and model.Lock. The fields
// that were released as plain strings must stay so, and have a mask tag instead.
package redact

import (
	"regexp"
	"slices"

	"locktop/internal/innodb"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Level says how much is hidden.
type Level bool

// The levels.
const (
	// Passwords hides the secrets of statements such as CREATE USER.
	Passwords Level = false
	// Values hides every literal, comment and key.
	Values Level = true
)

const hidden = "?"

// byTag masks a string by the mask tag of its field.
var byTag = map[string]func(Level, string) string{"sql": Level.sql, "value": Level.value, "report": Level.report}

func (l Level) sql(statement string) string {
	if l == Values {
		return sqltext.Mask(statement)
	}
	return sqltext.HidePasswords(statement)
}

func (l Level) value(text string) string {
	if text != "" && (l == Values || sqltext.HoldsPassword(text)) {
		return hidden
	}
	return text
}

func (l Level) report(raw string) string {
	if l == Values {
		return innodb.MaskReport(raw)
	}
	return innodb.HideReportPasswords(raw)
}

var columnName = regexp.MustCompile(`[^\s(,?]+=`)

// lock keeps the names of a key's columns.
func (l Level) lock(lock *model.Lock) {
	if lock.Kind == model.KindNamed {
		lock.Object = l.value(lock.Object)
	}
	if lock.Key == model.Supremum || l.value(lock.Key) == lock.Key && l == Passwords {
		return
	}
	names := columnName.FindAllString(sqltext.Mask(lock.Key), -1)
	for i := range names {
		names[i] += hidden
	}
	if lock.Key, lock.Hex = l.value(lock.Key), ""; len(names) > 0 {
		lock.Key = innodb.Tuple(names)
	}
}

// planSteps runs before the plan's statement is masked. TiDB prints values unquoted among an operator's information.
func (l Level) planSteps(p *model.Plan) {
	at := slices.Index(p.Columns, "operator info")
	if at < 0 || l == Passwords && l.sql(p.Statement) == p.Statement {
		return
	}
	p.Steps = slices.Clone(p.Steps)
	for i := range p.Steps {
		if p.Steps[i].Cells = slices.Clone(p.Steps[i].Cells); at < len(p.Steps[i].Cells) {
			p.Steps[i].Cells[at] = hidden
		}
	}
}
