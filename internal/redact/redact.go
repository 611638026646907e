// Package redact removes secrets from the model's values. It never changes its input.
//
// It finds the application's text by its type.
package redact

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strconv"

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

// Masker is a level, or the Aliases of one output.
type Masker interface {
	level() Level
	alias(value string) string
}

func (l Level) level() Level      { return l }
func (Level) alias(string) string { return hidden }

// Wrapped is a level for pasted text, whose line breaks may not be the application's own.
type Wrapped struct{ Level }

// Aliases masks every value, and gives equal ones the same number: ?1, ?2. They
// are numbered as they come, so no amount of trying values undoes it.
type Aliases map[string]string

func (Aliases) level() Level { return Values }

func (a Aliases) alias(value string) string {
	const most = 100_000
	if a[value] == "" && len(a) < most {
		a[value] = hidden + strconv.Itoa(len(a)+1)
	}
	return cmp.Or(a[value], hidden)
}

var byType = map[reflect.Type]func(Masker, string) string{
	reflect.TypeFor[model.SQL](): maskSQL, reflect.TypeFor[model.Value](): maskValue, reflect.TypeFor[model.Report](): maskReport,
}

func maskSQL(m Masker, statement string) string {
	if pasted, is := m.(Wrapped); is {
		return sqltext.MaskWrapped(statement, func(text string) string { return maskSQL(pasted.Level, text) })
	}
	if m.level() == Values {
		return sqltext.MaskWith(statement, m.alias)
	}
	return sqltext.HidePasswords(statement)
}

func maskValue(m Masker, text string) string {
	if text != "" && (m.level() == Values || sqltext.HoldsPassword(text)) {
		return m.alias(text)
	}
	return text
}

func maskReport(m Masker, raw string) string {
	if m.level() == Values {
		return innodb.MaskReport(raw)
	}
	return innodb.HideReportPasswords(raw)
}

var keyPart = regexp.MustCompile(`[^\s(,?]+=-?\w?\?\d*`)

// maskLock keeps the names of a key's columns.
func maskLock(m Masker, lock *model.Lock) {
	if lock.Kind == model.KindNamed {
		lock.Object = maskValue(m, lock.Object)
	}
	if lock.Key == model.Supremum || m.level() == Passwords && !sqltext.HoldsPassword(lock.Key) {
		return
	}
	if parts := keyPart.FindAllString(sqltext.MaskWith(lock.Key, m.alias), -1); len(parts) > 0 {
		lock.Key = innodb.Tuple(parts)
	} else {
		lock.Key = maskValue(m, lock.Key)
	}
	lock.Hex = ""
}

// maskSteps runs before the plan's statement is masked. TiDB prints values unquoted among an operator's information.
func maskSteps(m Masker, p *model.Plan) {
	at := slices.Index(p.Columns, "operator info")
	if at < 0 || m.level() == Passwords && maskSQL(m, string(p.Statement)) == string(p.Statement) {
		return
	}
	p.Steps = slices.Clone(p.Steps)
	for i := range p.Steps {
		if p.Steps[i].Cells = slices.Clone(p.Steps[i].Cells); at < len(p.Steps[i].Cells) {
			p.Steps[i].Cells[at] = hidden
		}
	}
}
