package recorder

import (
	"os"
	"sync"
	"time"

	"locktop/internal/present"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/source"
)

func (t *track) metrics(status source.Status) []report.Metric {
	recording := report.RecordingGauge(status.Warning == "")
	if status.Err != nil || t.Textfile == "" {
		return unknown(recording)
	}
	const scrape = 16 * time.Second
	now, _ := t.watch.At(t.memory.Marks(), study.Span{Contention: scrape}) // it has just been added
	answer := present.NewAnswer(now.Snapshot, t.Limits, now.Recent, now.Blame)
	state, _ := report.Check(answer)
	return append(report.Metrics(answer, state), recording)
}

func unknown(recording report.Metric) []report.Metric {
	return append(report.Metrics(nil, report.Unknown), recording)
}

// gauges keeps one file for all the servers.
type gauges struct {
	path    string
	log     func(string)
	changed chan struct{}
	done    chan struct{}
	trouble string

	mu      sync.Mutex
	servers map[string]served
}

// served are one server's metrics, which say nothing of it once they are overdue.
type served struct {
	metrics []report.Metric
	overdue time.Time
}

// keepGauges writes the file as it changes, about once an interval.
func keepGauges(path string, interval time.Duration, log func(string)) *gauges {
	g := &gauges{path: path, log: log, changed: make(chan struct{}, 1), done: make(chan struct{}), servers: map[string]served{}}
	go func() {
		defer close(g.done)
		for range g.changed {
			g.write()
			time.Sleep(min(interval*3/4, 2*time.Second))
		}
	}()
	return g
}

// expect lists a server that has yet to answer.
func (g *gauges) expect(server string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.servers[server] = served{}
}

func (g *gauges) set(server string, metrics []report.Metric, next time.Duration) {
	const slowPoll = 10 * time.Second
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.path == "" {
		return
	}
	g.servers[server] = served{metrics, time.Now().Add(next + slowPoll)}
	select {
	case g.changed <- struct{}{}:
	default:
	}
}

// stop leaves a file that cannot pass for calm servers.
func (g *gauges) stop() {
	close(g.changed)
	<-g.done
	for server := range g.servers {
		g.expect(server)
	}
	if g.path != "" {
		g.write()
	}
}

func (g *gauges) text() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := map[string][]report.Metric{}
	for server, s := range g.servers {
		if all[server] = s.metrics; time.Now().After(s.overdue) {
			all[server] = unknown(report.RecordingGauge(false))
		}
	}
	return report.Exposition(all)
}

// write replaces the file in one step, so that no scrape sees half of it.
func (g *gauges) write() {
	const readable = 0o644 // by node_exporter, whatever the umask
	err := os.WriteFile(g.path+".new", []byte(g.text()), readable)
	if err == nil {
		_ = os.Chmod(g.path+".new", readable)
		err = os.Rename(g.path+".new", g.path)
	}
	trouble := ""
	if err != nil {
		// Old gauges would pass for a calm server. Emptying the file needs neither room on the disk nor a right to the folder.
		_, _ = os.Truncate(g.path, 0), os.Remove(g.path+".new")
		trouble = "cannot write the gauges: " + err.Error()
	}
	if trouble != g.trouble && trouble != "" {
		g.log(trouble)
	}
	g.trouble = trouble
}
