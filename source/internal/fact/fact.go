// Package fact is how a source keeps reading apart from reasoning. A reader
// files the server's replies in tables of typed rows. A resolver is a pure
// function of those tables, and says which replies it still needs.
package fact

import (
	"slices"

	"locktop/internal/reason"
	"locktop/model"
)

// Name is the server's table or statement that a Table holds the replies of.
type Name string

// Words is the name as a part of a reason.
func (n Name) Words() model.Reason { return model.Quote(string(n)) }

// All is the key of a table that is read whole.
const All = ""

// Table holds one reply for each key that was asked for, such as a thread's id.
type Table[Row any] struct {
	Name    Name
	Replies map[string]Reply[Row] `json:",omitempty"`
}

// Reply is rows, or why there are none.
type Reply[Row any] struct {
	Rows []Row    `json:",omitempty"`
	Err  *Failure `json:",omitempty"`
	// Partial is set where rows are seen to be missing.
	Partial bool
	// Read is unset until the server has been asked.
	Read bool
}

// OK reports whether the server has answered with rows, or with none.
func (r Reply[Row]) OK() bool { return r.Read && r.Err == nil }

// NeverEmpty is for a list that must have the reader's own row. Without any row it has failed, whatever the server said.
func (r Reply[Row]) NeverEmpty() Reply[Row] {
	if r.OK() && len(r.Rows) == 0 {
		r.Err = &Failure{Why: reason.EmptyAnswer}
	}
	return r
}

// Failure is the server's refusal of a statement.
type Failure struct {
	Number uint16
	// Denied is set when a privilege is missing.
	Denied bool
	Why    model.Reason
}

// Put files a reply.
func (t *Table[Row]) Put(key string, rows []Row, err *Failure) {
	if t.Replies == nil {
		t.Replies = map[string]Reply[Row]{}
	}
	t.Replies[key] = Reply[Row]{Rows: rows, Err: err, Read: true}
}

// Withhold answers a need for this table with a failure, for a source that can read no more.
func (t *Table[Row]) Withhold(need Need) {
	for _, key := range need.Keys {
		if need.Table == t.Name {
			t.Put(key, nil, &Failure{Why: reason.NotInEvidence})
		}
	}
}

// Need is replies of one table that a resolver lacks.
type Need struct {
	Table Name
	Keys  []string
}

// Questions gathers what one pass of a resolver needs, and what it has to admit.
type Questions struct {
	Needs   []Need
	Notices []model.Notice
	// MissesWaiters is set when there may be more than could be listed.
	MissesWaiters bool
	// Grantee is locktop's account, as GRANT takes it.
	Grantee string
}

// Ask returns a reply. If that has not been read yet, it notes the need.
func Ask[Row any](q *Questions, t Table[Row], key string) Reply[Row] {
	reply := t.Replies[key]
	if reply.Read {
		return reply
	}
	at := slices.IndexFunc(q.Needs, func(n Need) bool { return n.Table == t.Name })
	if at < 0 {
		at, q.Needs = len(q.Needs), append(q.Needs, Need{Table: t.Name})
	}
	if need := &q.Needs[at]; !slices.Contains(need.Keys, key) {
		need.Keys = append(need.Keys, key)
	}
	return reply
}

// Add notes a notice once.
func (q *Questions) Add(n model.Notice) {
	if !slices.ContainsFunc(q.Notices, n.Same) {
		q.Notices = append(q.Notices, n)
	}
}

// Notice notes something that was skipped or inferred.
func (q *Questions) Notice(section model.Section, problem, fix model.Reason) {
	q.Add(model.Notice{Section: section, Problem: problem, Fix: fix})
}

// Grant is the statement that gives the account a privilege, such as "PROCESS ON *.*".
func (q *Questions) Grant(privilege string) model.Reason {
	return model.Quote("GRANT " + privilege + " TO " + q.Grantee + ";")
}

func (q *Questions) explain(err *Failure, what model.Reason, privilege string) model.Notice {
	if err.Denied {
		return model.Notice{Problem: reason.MayNotRead.Of(what), Fix: q.Grant(privilege)}
	}
	return model.Notice{Problem: reason.CannotRead.Of(what, err.Why)}
}

// Failed notes why something could not be read, if it failed.
func (q *Questions) Failed(err *Failure, section model.Section, what model.Reason, privilege string) {
	if err != nil {
		n := q.explain(err, what, privilege)
		n.Section = section
		q.Add(n)
	}
}

// Blind is Failed for something without which the sections prove nothing.
func (q *Questions) Blind(err *Failure, what model.Reason, privilege string, sections ...model.Section) {
	if err == nil {
		return
	}
	n := q.explain(err, what, privilege)
	n.Blind = true
	for _, n.Section = range sections {
		q.Add(n)
	}
}

// Conclude gives a reading its notices, and says how much of the waiting it covers.
func (q *Questions) Conclude(s *model.Snapshot) {
	if len(q.Needs) > 0 {
		q.MissesWaiters = true
		q.Notice(model.SectionWaits, reason.OutOfTime.Of(q.Needs[0].Table.Words()), reason.RunCloser)
	}
	switch s.Notices = q.Notices; {
	case s.Blind() != nil:
		s.Coverage = model.Absent
	case q.MissesWaiters:
		s.Coverage = model.Partial
	default:
		s.Coverage = model.Whole
	}
}
