package present

import (
	"cmp"
	"strconv"
	"strings"

	"locktop/internal/timeline"
	"locktop/internal/words"
)

// Member is one server of a fleet. It has neither an answer nor an error until it has replied.
type Member struct {
	// Name is the address, or the option group that gave it.
	Name, Address string
	Answer        *Answer
	Err           error
}

// Problem says why the server cannot be read, or is "".
func (m Member) Problem() string {
	switch {
	case m.Err != nil:
		return m.Err.Error()
	case m.Answer == nil:
		return "it has not answered yet"
	case m.Answer.Condition == timeline.Unseen:
		return m.Answer.Headline().Text
	}
	return ""
}

// WorstFirst puts servers with waiters first, then those that cannot be read or have stopped replicating, and then the quiet ones.
func WorstFirst(a, b Member) int {
	rank := func(m Member) (class int, waiting float64) {
		switch {
		case m.Problem() != "":
			return 1, 0
		case len(m.Answer.Snapshot.Waits) > 0, m.Answer.Condition == timeline.Chronic:
			return 2, max(m.Answer.Recent.Rate(), float64(len(m.Answer.Snapshot.Waits)))
		case Stopped(m.Answer.Snapshot.Replication) != "":
			return 1, 0
		}
		return 0, 0
	}
	classA, waitingA := rank(a)
	classB, waitingB := rank(b)
	return cmp.Or(cmp.Compare(classB, classA), cmp.Compare(waitingB, waitingA))
}

// Fleet has a row for each server, in the order given.
func Fleet(members []Member, width int) List {
	rows := make([][]Line, len(members))
	for i, m := range members {
		if m.Err != nil || m.Answer == nil {
			rows[i] = []Line{Plain.Say(m.Name), nil, nil, nil, nil, Warn.Say(m.Problem())}
			continue
		}
		a := m.Answer
		lag := Lag(a.Snapshot.Replication, a.Limits)
		lag.Text = strings.TrimLeft(strings.TrimPrefix(lag.Text, "lag"), ": ")
		rows[i] = []Line{
			Plain.Say(m.Name), Plain.Say(Role(a.Snapshot.Replication)), Plain.Say(strconv.Itoa(len(a.Snapshot.Waits))),
			Plain.Say(words.Seconds(a.Recent.Rate())), {lag}, {a.Headline()},
		}
	}
	list := table([]string{"SERVER", "ROLE", "WAIT", "LOST/S", "LAG", "WHY"}, rows, width)
	for i, m := range members {
		list.Items[i].Key = m.Name
	}
	return list
}
