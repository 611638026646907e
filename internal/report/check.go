package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"locktop/internal/present"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

// State is a monitoring plugin's exit code.
type State int

// The states.
const (
	OK State = iota
	Warning
	Critical
	Unknown
)

func (s State) String() string { return [...]string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}[s] }

// Worse ranks what is known to be critical above what could not be read.
func (s State) Worse(other State) State {
	if s == Critical || other == Critical {
		return Critical
	}
	return max(s, other)
}

// gauges are what a check compares with the limits.
type gauges struct {
	waiters                    int
	wait, metadataWait, oldest float64
	transactions               int
}

func measure(s *model.Snapshot) gauges {
	g := gauges{waiters: len(s.Waits)}
	for _, w := range s.Waits {
		if w.Lock.Kind == model.KindMetadata {
			g.metadataWait = max(g.metadataWait, w.Age.About())
		} else {
			g.wait = max(g.wait, w.Age.About())
		}
	}
	for _, session := range s.Sessions {
		if session.Trx != nil {
			g.transactions, g.oldest = g.transactions+1, max(g.oldest, session.Trx.Age.About())
		}
	}
	return g
}

// Check compares a reading with the limits. Waits are critical; what only
// leads to waits is a warning.
func Check(a *present.Answer) (State, string) {
	s, limits := a.Snapshot, a.Limits
	m, most := measure(s), limits.MostWaiters(s.Server.Flavor)
	state, parts := OK, []string{}
	over := func(breached bool, level State, format string, args ...any) {
		if breached {
			state, parts = state.Worse(level), append(parts, fmt.Sprintf(format, args...))
		}
	}
	over(m.waiters > most, Critical, "%s (limit %d)", words.Count(m.waiters, "waiter"), most)
	over(m.wait > limits.Wait.Seconds(), Critical, "a wait of %s (limit %s)", words.Span(m.wait), limits.Wait)
	over(m.metadataWait > limits.MetadataWait.Seconds(), Critical, "a metadata wait of %s (limit %s)", words.Span(m.metadataWait), limits.MetadataWait)
	if rate := a.Recent.Rate(); a.Recent.Seconds > 0 {
		const waiting = "%s (limit %g)"
		over(rate >= limits.WaitingCritical, Critical, waiting, words.Waiters(rate), limits.WaitingCritical)
		over(rate >= limits.WaitingWarning && rate < limits.WaitingCritical, Warning, waiting, words.Waiters(rate), limits.WaitingWarning)
	}
	over(m.oldest > limits.Transaction.Seconds(), Warning, "a transaction open for %s (limit %s)", words.Span(m.oldest), limits.Transaction)
	over(limits.Crowded(s.Server), Warning, "%d of %d connections (limit %d%%)", s.Server.Connections, s.Server.MaxConnections, limits.Connections)
	if r := s.Replication; r != nil && r.Stopped {
		// One that was stopped by hand is no fault. Without the privilege to ask, that cannot be told.
		unexplained := len(present.Distinct(s, model.SectionReplication)) > 0
		over(r.Errno != 0 || unexplained, Warning, "%s", present.Stopped(r))
	}
	over(s.Coverage == model.Partial && state != Critical, Unknown, "could not list every waiter")
	if n := s.Blind(); n != nil {
		over(true, Unknown, "could not look: %s (%s)", present.Say(n.Problem), present.Say(n.Fix))
	}
	switch {
	case state == OK:
		parts = append(parts, words.Count(m.waiters, "waiter")+", "+words.Count(m.transactions, "transaction")+looked(a.Recent))
	case a.Condition == timeline.Chronic:
		parts = append(parts, present.Culprit(a.Blame))
	case a.Condition == timeline.Draining:
		parts = append(parts, "the backlog is draining")
	case len(a.Roots) > 0:
		parts = append(parts, present.Blocked(a.Graph))
	}
	line := CheckLine(state, strings.Join(parts, "; "))
	if s.Blind() != nil && m.waiters == 0 {
		return state, line
	}
	return state, fmt.Sprintf("%s | waiters=%d;;%d wait=%.0fs;;%s metadata_wait=%.0fs;;%s transaction=%.0fs;%s connections=%d waiting=%.2f;%s;%s", line,
		m.waiters, most, m.wait, decimal(limits.Wait.Seconds()), m.metadataWait, decimal(limits.MetadataWait.Seconds()), m.oldest, decimal(limits.Transaction.Seconds()),
		s.Server.Connections, a.Recent.Rate(), decimal(limits.WaitingWarning), decimal(limits.WaitingCritical))
}

// looked says what an OK is worth.
func looked(recent timeline.Contention) string {
	if recent.Seconds < 0.5 {
		return "; looked once"
	}
	span := words.Span(math.Round(recent.Seconds))
	return "; looked for " + span + ", which can miss a lock that is taken less often"
}

// decimal has no exponent, which a plugin's performance data may not.
func decimal(threshold float64) string { return strconv.FormatFloat(threshold, 'f', -1, 64) }

// CheckLine is a plugin's one line, in which a bar would start the performance data.
func CheckLine(state State, text string) string {
	return "LOCKTOP " + state.String() + " - " + strings.ReplaceAll(present.Clean(text), "|", "/")
}
