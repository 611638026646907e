// Package redact removes secrets from readings. It never changes its input.
package redact

import (
	"regexp"
	"slices"
	"strings"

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

func each[T any](items []T, mask func(T) T) []T {
	masked := slices.Clone(items)
	for i := range masked {
		masked[i] = mask(masked[i])
	}
	return masked
}

func (l Level) sql(statement string) string {
	if l == Values {
		return sqltext.Mask(statement)
	}
	return sqltext.HidePasswords(statement)
}

func (l Level) statement(s model.Statement) model.Statement {
	s.SQL = l.sql(s.SQL)
	return s
}

func (l Level) session(s model.Session) model.Session {
	s.Statement, s.Earlier = l.sql(s.Statement), each(s.Earlier, l.statement)
	return s
}

var columnName = regexp.MustCompile(`[^\s(,?]+=`)

func (l Level) lock(lock model.Lock) model.Lock {
	if l != Values {
		return lock
	}
	if lock.Kind == model.KindNamed {
		lock.Object = hidden
	}
	if lock.Key == "" || lock.Key == model.Supremum {
		return lock
	}
	names := columnName.FindAllString(sqltext.Mask(lock.Key), -1)
	if lock.Key, lock.Hex = hidden, ""; len(names) > 0 {
		lock.Key = innodb.Tuple(each(names, func(name string) string { return name + hidden }))
	}
	return lock
}

// Snapshot masks a reading, and with it the findings that are worked out from it.
func (l Level) Snapshot(original *model.Snapshot) *model.Snapshot {
	s := *original
	s.Sessions, s.Deadlocks = each(s.Sessions, l.session), each(s.Deadlocks, l.Deadlock)
	if l == Values {
		s.Prepared = each(s.Prepared, func(string) string { return hidden })
		s.Waits = each(s.Waits, func(w model.Wait) model.Wait {
			w.Lock = l.lock(w.Lock)
			return w
		})
	}
	return &s
}

// Deadlock masks a deadlock and its raw text.
func (l Level) Deadlock(d model.Deadlock) model.Deadlock {
	if l == Values {
		d.Raw = innodb.MaskReport(d.Raw)
	} else {
		for _, p := range d.Parties {
			if safe := l.sql(p.Statement); safe != p.Statement {
				d.Raw = strings.ReplaceAll(d.Raw, p.Statement, safe)
			}
		}
		if len(d.Problems) > 0 { // a statement may be among the lines that were not understood
			d.Raw = strings.Join(each(strings.Split(d.Raw, "\n"), l.sql), "\n")
		}
	}
	d.Parties = each(d.Parties, func(p model.Party) model.Party {
		p.Statement, p.Earlier = l.sql(p.Statement), each(p.Earlier, l.sql)
		p.Holds = each(p.Holds, func(h model.Held) model.Held {
			h.Lock = l.lock(h.Lock)
			return h
		})
		if p.Wants != nil {
			wants := l.lock(*p.Wants)
			p.Wants = &wants
		}
		return p
	})
	return d
}

// Details masks what was read on demand.
func (l Level) Details(d model.Details) model.Details {
	d.Statement, d.Earlier = l.sql(d.Statement), each(d.Earlier, l.statement)
	return d
}

// Plan masks a plan. TiDB prints values unquoted among an operator's information.
func (l Level) Plan(p model.Plan) model.Plan {
	original := p.Statement
	p.Statement = l.sql(original)
	if at := slices.Index(p.Columns, "operator info"); at >= 0 && (l == Values || p.Statement != original) {
		p.Steps = each(p.Steps, func(step model.PlanStep) model.PlanStep {
			if step.Cells = slices.Clone(step.Cells); at < len(step.Cells) {
				step.Cells[at] = hidden
			}
			return step
		})
	}
	return p
}

// Kill masks the target of a kill.
func (l Level) Kill(k model.Kill) model.Kill {
	k.Target.Session = l.session(k.Target.Session)
	return k
}
