package report

import (
	"fmt"
	"strings"

	"locktop/internal/present"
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

// worse ranks what is known to be critical above what could not be read.
func (s State) worse(other State) State {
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
			g.metadataWait = max(g.metadataWait, w.Seconds)
		} else {
			g.wait = max(g.wait, w.Seconds)
		}
	}
	for _, session := range s.Sessions {
		if session.Trx != nil {
			g.transactions, g.oldest = g.transactions+1, max(g.oldest, session.Trx.Age)
		}
	}
	return g
}

// Check compares a reading with the limits. Waits are critical; what only
// leads to waits is a warning.
func Check(g *model.Graph, limits model.Limits) (State, string) {
	s := g.Snapshot
	m, most := measure(s), limits.MostWaiters(s.Server.Flavor)
	state, parts := OK, []string{}
	over := func(breached bool, level State, format string, args ...any) {
		if breached {
			state, parts = state.worse(level), append(parts, fmt.Sprintf(format, args...))
		}
	}
	over(m.waiters > most, Critical, "%s (limit %d)", words.Count(m.waiters, "waiter"), most)
	over(m.wait > limits.Wait.Seconds(), Critical, "a wait of %s (limit %s)", words.Span(m.wait), limits.Wait)
	over(m.metadataWait > limits.MetadataWait.Seconds(), Critical, "a metadata wait of %s (limit %s)", words.Span(m.metadataWait), limits.MetadataWait)
	over(m.oldest > limits.Transaction.Seconds(), Warning, "a transaction open for %s (limit %s)", words.Span(m.oldest), limits.Transaction)
	over(limits.Crowded(s.Server), Warning, "%d of %d connections (limit %d%%)", s.Server.Connections, s.Server.MaxConnections, limits.Connections)
	over(s.Incomplete && state != Critical, Unknown, "could not list every waiter")
	if n := s.Blind(); n != nil {
		over(true, Unknown, "could not look: %s (%s)", n.Problem, n.Fix)
	}
	if state == OK {
		parts = append(parts, words.Count(m.waiters, "waiter")+", "+words.Count(m.transactions, "transaction"))
	} else if len(g.Roots) > 0 {
		parts = append(parts, present.Blame(g, &g.Roots[0]))
	}
	line := CheckLine(state, strings.Join(parts, "; "))
	if s.Blind() != nil && m.waiters == 0 {
		return state, line
	}
	return state, fmt.Sprintf("%s | waiters=%d;;%d wait=%.0fs;;%g metadata_wait=%.0fs;;%g transaction=%.0fs;%g connections=%d", line,
		m.waiters, most, m.wait, limits.Wait.Seconds(), m.metadataWait, limits.MetadataWait.Seconds(), m.oldest, limits.Transaction.Seconds(), s.Server.Connections)
}

// CheckLine is a plugin's one line, in which a bar would start the performance data.
func CheckLine(state State, text string) string {
	return "LOCKTOP " + state.String() + " - " + strings.ReplaceAll(present.Clean(text), "|", "/")
}

// Prometheus writes a check's gauges and the raw counters. What could not be
// read is left out, never given as zero. The graph is nil when there was no reading.
func Prometheus(g *model.Graph, state State) string {
	var out strings.Builder
	metric := func(name, kind, help string, value float64) {
		fmt.Fprintf(&out, "# HELP locktop_%[1]s %[3]s\n# TYPE locktop_%[1]s %[2]s\nlocktop_%[1]s %[4]g\n", name, kind, help, value)
	}
	counter := func(name, help string, value *int64, scale float64) {
		if value != nil {
			metric(name, "counter", help, float64(*value)/scale)
		}
	}
	up := 0.0
	if g != nil && g.Snapshot.Blind() == nil {
		up = 1
	}
	metric("up", "gauge", "Whether the locks could be read.", up)
	metric("check_state", "gauge", "The exit code of the check: 0 OK, 1 warning, 2 critical, 3 unknown.", float64(state))
	if g == nil {
		return out.String()
	}
	s := g.Snapshot
	metric("collect_seconds", "gauge", "How long the reading took.", s.Cost.Seconds())
	metric("connections", "gauge", "Open connections.", float64(s.Server.Connections))
	if s.Server.MaxConnections > 0 {
		metric("max_connections", "gauge", "The limit on connections.", float64(s.Server.MaxConnections))
	}
	// Where a section could not be read, what was seen is still a lower bound. Only a zero proves nothing.
	seen := func(name, help string, value float64) {
		if up == 1 || value > 0 {
			metric(name, "gauge", help, value)
		}
	}
	m := measure(s)
	seen("waiters", "Connections waiting for a lock of any kind.", float64(m.waiters))
	seen("roots", "Holders that block others and wait for nobody.", float64(len(g.Roots)))
	seen("longest_wait_seconds", "The longest wait for anything but a metadata lock.", m.wait)
	seen("longest_metadata_wait_seconds", "The longest wait for a metadata lock.", m.metadataWait)
	seen("transactions", "Open transactions.", float64(m.transactions))
	seen("oldest_transaction_seconds", "The age of the oldest open transaction.", m.oldest)
	counter("row_lock_waits_total", "Row lock waits begun.", s.Counters.RowWaits, 1)
	counter("row_lock_wait_seconds_total", "Time spent in row lock waits that have ended.", s.Counters.RowWaitMS, 1000)
	counter("lock_timeouts_total", "Lock wait timeouts.", s.Counters.Timeouts, 1)
	counter("deadlocks_total", "Deadlocks.", s.Counters.Deadlocks, 1)
	return out.String()
}
