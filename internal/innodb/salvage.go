package innodb

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/model"
)

// salvager stands behind the line parser. It passes on what that has read whole, and
// has any other stretch that shows signs of a deadlock read again by its tokens.
type salvager struct {
	columns ColumnSource
	found   func(model.Deadlock) error
	// text is the input since the last deadlock, and doubtful what the line parser made of it.
	text     []byte
	doubtful []model.Deadlock
	// between is how much of the text came before the report that is open.
	between int
	// unread are reports with no transaction in them. They are shown raw once there is a good one to show.
	unread []model.Deadlock
	sign   string
	lastID string
}

func (s *salvager) take(d model.Deadlock) error {
	if !whole(d) {
		s.doubtful = append(s.doubtful, d)
		return nil
	}
	if s.text = s.text[:s.between]; bytes.Contains(s.text, []byte("TRANSACTION")) {
		if err := s.settle(); err != nil {
			return err
		}
	}
	s.text, s.between = s.text[:0], 0
	return s.pass(append(s.doubtful, d))
}

func whole(d model.Deadlock) bool {
	missing := func(p model.Party) bool { return p.Connection == "" || p.Wants == nil || garbled(p) }
	misread := func(problem model.Reason) bool {
		return problem.Is(reason.LineNotUnderstood) || problem.Is(reason.MoreNotUnderstood)
	}
	return d.Conflict || len(d.Parties) > 1 && !slices.ContainsFunc(d.Parties, missing) && !slices.ContainsFunc(d.Problems, misread)
}

// garbled looks for escapes, and for the report's own words in a statement.
func garbled(p model.Party) bool {
	if p.Wants != nil && strings.ContainsAny(p.Wants.Object, `&\<`) {
		return true
	}
	return outsideLiterals(string(p.Statement), "&", entity) || outsideLiterals(string(p.Statement), " LOCK", token) || outsideLiterals(string(p.Statement), "]", logTag)
}

// due reports whether the text so far can be judged, without cutting a report in two.
func (s *salvager) due(p *parser, line string) bool {
	const enough, tail, most = 1 << 20, 16 << 10, 8 << 20
	if p.report == nil {
		s.between = len(s.text)
	}
	// With more on the line, the next report may begin there.
	if _, after, _ := strings.Cut(line, "ROLL BACK"); len(after) < 20 && strings.HasSuffix(after, ")") && p.current != statement {
		return len(s.text) > 0
	}
	return len(s.text) > most || len(s.text) > enough && p.report == nil && !bytes.Contains(s.text[len(s.text)-tail:], []byte("TRANSACTION"))
}

// signs are words that only a deadlock leaves behind, each with the reason why it may not be readable.
var signs = []struct{ words, cause string }{
	{"wait_hold", "this is pt-deadlock-logger's summary, which leaves out the locks; use SHOW ENGINE INNODB STATUS or the error log"},
	{"WE ROLL BACK", damaged}, {"HOLDS THE LOCK", damaged}, {"WAITING FOR THIS LOCK", damaged}, {"DETECTED DEADLOCK", damaged},
	{"deadlock detected", damaged}, {") TRANSACTION:", damaged},
	{"CONFLICT DETECTED", "this is Galera's note of a conflict, without InnoDB's part; set wsrep_log_conflicts=ON and paste the lines above it too"},
	{"Deadlock found when", "this is the error that a client got, and not InnoDB's report; run locktop deadlock against the server, or set innodb_print_all_deadlocks=ON"},
}

const damaged = "the report's transactions are missing or damaged; paste it again as plain text, from LATEST DETECTED DEADLOCK to WE ROLL BACK"

// mayHaveReport is false of a status whose locks are all in its list of transactions. Reading those again by their tokens is slow.
func mayHaveReport(text []byte) bool {
	beforeList, _, hasList := bytes.Cut(text, []byte("\n---TRANSACTION "))
	// A long list comes in parts, each of which can begin with the lock of the entry before.
	locks := bytes.Count(beforeList, []byte("LOCKS"))
	return locks > 1 || locks == 1 && !hasList || bytes.Contains(text, []byte("LOCKS")) && bytes.Contains(text, []byte("***"))
}

func signIn(text []byte) string {
	for _, sign := range signs {
		switch {
		case !bytes.Contains(text, []byte(sign.words)):
		case bytes.Contains(text, []byte(`"subsystem"`)):
			return "MySQL's JSON log gets only a deadlock's headings; the plain error log has the rest"
		default:
			return sign.cause
		}
	}
	return ""
}

func (s *salvager) settle() error {
	best, text, sign := s.doubtful, s.text, signIn(s.text)
	s.text, s.between, s.sign = s.text[:0], 0, cmp.Or(s.sign, sign)
	if sign == "" && len(best) == 0 && !mayHaveReport(text) {
		return nil
	}
	var again []model.Deadlock
	p := parser{columns: s.columns, found: func(d model.Deadlock) error {
		if repeated := d.ID == s.lastID && bytes.Contains(text, []byte("MONITOR OUTPUT")); !repeated {
			again = append(again, d)
		}
		return nil
	}}
	for _, line := range reflow(string(text)) {
		p.number++
		p.line(line)
	}
	if p.finish(); worth(again) > worth(best) {
		best = again
	}
	return s.pass(best)
}

// worth counts the facts that a reading has found.
func worth(deadlocks []model.Deadlock) (facts int) {
	for _, d := range deadlocks {
		for _, p := range d.Parties {
			for _, has := range []bool{p.Connection != "", p.Statement != "", p.Wants != nil, p.Wants != nil && p.Wants.Key != "", p.Name() == d.Victim, !garbled(p)} {
				if has {
					facts += 2
				}
			}
		}
		facts -= min(len(d.Problems), len(d.Parties))
	}
	return facts
}

func (s *salvager) pass(deadlocks []model.Deadlock) error {
	const mostUnread = 10
	s.doubtful = nil
	for _, d := range deadlocks {
		if len(s.unread) < mostUnread || len(d.Parties) > 0 {
			s.unread = append(s.unread, d)
		}
		if len(d.Parties) == 0 && s.lastID == "" {
			continue
		}
		for _, ready := range s.unread {
			if err := s.found(ready); err != nil {
				return err
			}
		}
		s.unread, s.lastID = s.unread[:0], d.ID
	}
	return nil
}

func (s *salvager) close() error {
	if err := s.settle(); err != nil || s.lastID != "" {
		return err
	}
	if s.sign == "" && len(s.unread) == 0 {
		return nil
	}
	return errors.New("there was a deadlock, but it cannot be read: " + cmp.Or(s.sign, damaged))
}
