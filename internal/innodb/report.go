package innodb

import (
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/reason"
	"locktop/model"
)

// report is a deadlock as printed, before its cycle is worked out.
type report struct {
	// announced is set when a heading said that this is a deadlock.
	announced bool
	stamp     string
	tooDeep   bool
	// conflict is set for Galera's, whose first side has priority.
	conflict bool
	sides    []*side
	// victim is a side's number or, on some forks, its transaction id.
	victim   string
	raw      strings.Builder
	problems []model.Reason
	strays   int
}

type side struct {
	number, trx       string
	thread            Thread
	statement         string
	rowLocks, changed int64
	holds             []*Lock
	wants             *Lock
	conflicts         []*Lock
	// byLocksAlone is set when its own lines are missing, and only its locks name it.
	byLocksAlone bool
}

// add gives a lock to the last side. Where a paste has only locks, each transaction's begin another.
func (r *report) add(l *Lock, conflicting bool) {
	s := r.last()
	if s.byLocksAlone && s.number == "" && s.trx != l.Trx && !conflicting {
		if s = r.byTrx(l.Trx); s == nil {
			s = &side{}
			r.sides = append(r.sides, s)
		}
	}
	if s.trx == "" && !conflicting {
		s.trx, s.byLocksAlone = l.Trx, true
	}
	switch {
	case conflicting:
		s.conflicts = append(s.conflicts, l)
	case l.Waiting:
		// MySQL 8 lists a request that is ahead in the queue as held, and
		// prints the real wait last.
		if s.wants != nil {
			s.holds = append(s.holds, s.wants)
		}
		s.wants = l
	default:
		s.holds = append(s.holds, l)
	}
}

func (r *report) last() *side { return r.sides[len(r.sides)-1] }

func (r *report) byTrx(id string) *side {
	if i := slices.IndexFunc(r.sides, func(s *side) bool { return s.trx == id }); i >= 0 {
		return r.sides[i]
	}
	return nil
}

func (r *report) problem(text model.Reason) {
	switch {
	case len(r.problems) < maxProblems:
		r.problems = append(r.problems, text)
	case len(r.problems) == maxProblems:
		r.problems = append(r.problems, reason.MoreNotUnderstood)
	}
}

// closed reports whether the last side waits for a lock of the first.
func (r *report) closed() bool {
	wants := r.last().wants
	return len(r.sides) > 1 && wants != nil && slices.ContainsFunc(r.sides[0].holds, func(l *Lock) bool { return covers(l, wants) >= 0 })
}

// covers returns which of held's records is the one wanted, or -1.
func covers(held, wanted *Lock) int {
	switch {
	case held.Page != wanted.Page || held.Table != wanted.Table:
		return -1
	case len(held.Records) == 0 || len(wanted.Records) == 0:
		return 0
	}
	return slices.IndexFunc(held.Records, func(r Record) bool { return r.Heap == wanted.Records[0].Heap })
}

// orderConflict gives the side with priority the wait. The lock that is printed last is the one that it met.
func (r *report) orderConflict() {
	winner, loser := r.sides[0], r.sides[1]
	if loser.wants != nil {
		loser.holds, loser.wants = append(loser.holds, loser.wants), nil
	}
	if r.victim = loser.trx; len(loser.holds) > 0 {
		winner.wants = loser.holds[len(loser.holds)-1]
	}
}

func (r *report) deadlock(columns ColumnSource) model.Deadlock {
	d := model.Deadlock{Stamp: r.stamp, TooDeep: r.tooDeep, Raw: model.Report(strings.TrimRight(r.raw.String(), "-\n"))}
	if d.Conflict = r.conflict && len(r.sides) == 2; d.Conflict {
		r.orderConflict()
	}
	id := fnv.New64a()
	r.sides = slices.DeleteFunc(r.sides, func(s *side) bool { return s.trx == "" && s.thread.Connection == "" })
	cutOff := len(r.sides) == 1 && !r.tooDeep
	if cutOff {
		r.addConflicting()
	}
	for _, s := range r.sides {
		p := model.Party{
			Connection: s.thread.Connection, Trx: s.trx, QueryID: s.thread.QueryID,
			User: s.thread.User, Host: s.thread.Host, Statement: model.SQL(s.statement), RowLocks: s.rowLocks, Changed: s.changed,
		}
		if s.wants != nil {
			wants := s.wants.Describe(0, columns)
			p.Wants, p.WantsLive = &wants, len(s.wants.Records) > 0 && s.wants.Records[0].Live
		} else if !d.Conflict {
			r.problem(reason.WaitNotShown.With(model.Args{Connection: p.Name()}))
		}
		if r.tooDeep || r.victim != "" && (r.victim == s.number || r.victim == s.trx) {
			d.Victim, d.Certainty = p.Name(), model.Sure
		}
		_, _ = id.Write([]byte(s.trx + "/" + p.Connection + "/" + p.QueryID + " "))
		d.Parties = append(d.Parties, p)
	}
	switch {
	case len(r.sides) == 0:
		_, _ = id.Write([]byte(d.Raw))
		r.problem(reason.NoTransaction)
	case cutOff:
		r.problem(reason.ReportCutOff)
	case d.Victim == "":
		r.problem(reason.NoVictim)
	}
	d.ID = strconv.FormatUint(id.Sum64(), 36)
	r.link(d.Parties, columns)
	d.Problems = r.problems
	return d
}

// addConflicting makes a side of the one whom MariaDB names as in the way of the only side that was pasted.
func (r *report) addConflicting() {
	var others []string
	for _, l := range r.last().conflicts {
		if l.Trx != r.last().trx && l.Trx != "0" && !slices.Contains(others, l.Trx) {
			others = append(others, l.Trx)
		}
	}
	if len(others) == 1 {
		r.sides = append(r.sides, &side{trx: others[0]})
	}
}

// link finds whom each side waited for, and with which lock. Servers print a
// cycle in order, so that is the next side unless the report names another.
func (r *report) link(parties []model.Party, columns ColumnSource) {
	for i, s := range r.sides {
		if s.wants == nil || len(r.sides) == 1 {
			continue
		}
		next := (i + 1) % len(r.sides)
		other := r.sides[next]
		// MariaDB gives every read-only transaction the id 0.
		inWay := slices.Concat(other.holds, slices.DeleteFunc(slices.Clone(s.conflicts), func(l *Lock) bool {
			return l.Trx != other.trx && (l.Trx != "0" || !strings.HasPrefix(other.trx, "0"))
		}))
		parties[i].Blocker = parties[next].Name()
		parties[next].Holds = append(parties[next].Holds, heldAgainst(s.wants, inWay, *parties[i].Wants, columns))
	}
	for i, s := range r.sides {
		own := slices.DeleteFunc(slices.Clone(s.conflicts), func(l *Lock) bool { return l.Trx != s.trx || l.Waiting })
		if len(r.sides) == 1 {
			own = s.holds
		}
		for _, l := range own {
			n := 0
			if s.wants != nil {
				n = max(0, covers(l, s.wants))
			}
			held := model.Held{Lock: l.Describe(n, columns), Others: max(0, len(l.Records)-1)}
			if !slices.Contains(parties[i].Holds, held) {
				parties[i].Holds = append(parties[i].Holds, held)
			}
		}
	}
}

func heldAgainst(wants *Lock, candidates []*Lock, wanted model.Lock, columns ColumnSource) model.Held {
	for _, l := range candidates {
		if n := covers(l, wants); n >= 0 {
			return model.Held{Lock: l.Describe(n, columns), Queued: l.Waiting, Others: max(0, len(l.Records)-1)}
		}
	}
	if len(candidates) > 0 { // a paste whose record list was shortened
		return model.Held{Lock: candidates[0].Describe(0, columns), Queued: candidates[0].Waiting}
	}
	wanted.Mode = ""
	return model.Held{Lock: wanted, Implied: true}
}

// count reads "3 lock struct(s), heap size 1136, 2 row lock(s), undo log entries 1".
func (s *side) count(line string) {
	if before, _, found := strings.Cut(line, " row lock(s)"); found {
		s.rowLocks, _ = strconv.ParseInt(before[strings.LastIndexByte(before, ' ')+1:], 10, 64)
	}
	if _, after, found := strings.Cut(line, "undo log entries "); found {
		s.changed, _ = strconv.ParseInt(after[:digits(after)], 10, 64)
	}
}
