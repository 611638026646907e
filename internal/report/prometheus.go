package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"locktop/internal/present"
)

// Metric is one gauge or counter.
type Metric struct {
	name, kind, help string
	value            float64
}

// Prometheus writes one server's metrics, with no label.
func Prometheus(a *present.Answer, state State) string {
	return Exposition(map[string][]Metric{"": Metrics(a, state)})
}

// Metrics are a check's gauges and the raw counters. What could not be
// read is left out, never given as zero. The answer is nil when there was no reading.
func Metrics(a *present.Answer, state State) (all []Metric) {
	metric := func(name, kind, help string, value float64) { all = append(all, Metric{name, kind, help, value}) }
	counter := func(name, help string, value *int64, scale float64) {
		if value != nil {
			metric(name, "counter", help, float64(*value)/scale)
		}
	}
	up := 0.0
	if a != nil && a.Snapshot.Blind() == nil {
		up = 1
	}
	metric("up", "gauge", "Whether the locks could be read.", up)
	metric("check_state", "gauge", "The exit code of the check: 0 OK, 1 warning, 2 critical, 3 unknown.", float64(state))
	if a == nil {
		return all
	}
	s := a.Snapshot
	metric("reading_timestamp_seconds", "gauge", "When the reading was taken. The other values are only as fresh as this.", float64(s.TakenAt.Unix()))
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
	seen("roots", "Holders that block others and wait for nobody.", float64(len(a.Roots)))
	seen("longest_wait_seconds", "The longest wait for anything but a metadata lock.", m.wait)
	seen("longest_metadata_wait_seconds", "The longest wait for a metadata lock.", m.metadataWait)
	seen("waiting_seconds_per_second", "Time lost to locks of any kind, over all connections.", a.Recent.Rate())
	seen("transactions", "Open transactions.", float64(m.transactions))
	seen("oldest_transaction_seconds", "The age of the oldest open transaction.", m.oldest)
	if r := s.Replication; r != nil && r.Lag != nil {
		metric("replica_lag_seconds", "gauge", "The lag of the slowest replication channel.", *r.Lag)
	}
	counter("row_lock_waits_total", "Row lock waits begun.", s.Counters.RowWaits, 1)
	counter("row_lock_wait_seconds_total", "Time spent in row lock waits that have ended.", s.Counters.RowWaitMS, 1000)
	counter("lock_timeouts_total", "Lock wait timeouts.", s.Counters.Timeouts, 1)
	counter("deadlocks_total", "Deadlocks.", s.Counters.Deadlocks, 1)
	return all
}

// RecordingGauge is what a recorder adds to those.
func RecordingGauge(writing bool) Metric {
	value := 0.0
	if writing {
		value = 1
	}
	return Metric{"recording", "gauge", "Whether the recorder's last write reached the disk.", value}
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// Exposition writes the metrics of some servers, each labelled with its name if it has one.
func Exposition(servers map[string][]Metric) string {
	var names []string
	families := map[string]*strings.Builder{}
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		label := ""
		if server != "" {
			label = `{server="` + labelEscapes.Replace(present.Clean(server)) + `"}`
		}
		for _, m := range servers[server] {
			if families[m.name] == nil {
				names, families[m.name] = append(names, m.name), &strings.Builder{}
				fmt.Fprintf(families[m.name], "# HELP locktop_%[1]s %[3]s\n# TYPE locktop_%[1]s %[2]s\n", m.name, m.kind, m.help)
			}
			fmt.Fprintf(families[m.name], "locktop_%s%s %g\n", m.name, label, m.value)
		}
	}
	return strings.Join(mapped(names, func(name string) string { return families[name].String() }), "")
}
