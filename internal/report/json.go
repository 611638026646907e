// Package report writes readings for other programs and for tickets: text,
// JSON, Markdown, a monitoring check and Prometheus gauges.
package report

import (
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/safejson"
	"locktop/model"
)

// format is the version of the JSON output. Names are only ever added to it.
const format = 1

type snapshotJSON struct {
	Format    int       `json:"format"`
	TakenAt   time.Time `json:"taken_at"`
	CollectMS float64   `json:"collect_ms"`
	// Complete is false when empty lists prove nothing, or counts are lower bounds.
	Complete     bool              `json:"complete"`
	Server       serverJSON        `json:"server"`
	Roots        []rootJSON        `json:"roots"`
	Waits        []waitJSON        `json:"waits"`
	Transactions []transactionJSON `json:"transactions"`
	Counters     model.Counters    `json:"counters"`
	Deadlocks    []deadlockJSON    `json:"deadlocks"`
	Notices      []model.Notice    `json:"notices"`
}

type serverJSON struct {
	Flavor         model.Flavor `json:"flavor"`
	Version        string       `json:"version"`
	Address        string       `json:"address"`
	Connections    int          `json:"connections"`
	MaxConnections int          `json:"max_connections,omitempty"`
}

type sessionJSON struct {
	User          string   `json:"user,omitempty"`
	Host          string   `json:"host,omitempty"`
	Schema        string   `json:"schema,omitempty"`
	Node          string   `json:"node,omitempty"`
	IdleSeconds   *float64 `json:"idle_seconds,omitempty"`
	Statement     string   `json:"statement,omitempty"`
	LastStatement string   `json:"last_statement,omitempty"`
}

type rootJSON struct {
	ID       string   `json:"id"`
	Blocked  int      `json:"blocked"`
	Inferred bool     `json:"inferred"`
	Evidence string   `json:"evidence,omitempty"`
	Guessed  int      `json:"blocked_inferred"`
	Cycle    []string `json:"cycle,omitempty"`
	Cause    string   `json:"cause"`
	sessionJSON
	Findings []findingJSON `json:"findings"`
}

type findingJSON struct {
	Code    string `json:"code"`
	Summary string `json:"summary"`
	Remedy  string `json:"remedy"`
	Now     string `json:"remedy_now"`
	ForGood string `json:"remedy_for_good"`
}

type waitJSON struct {
	Waiter   string     `json:"waiter"`
	Blockers []string   `json:"blockers"`
	Kind     model.Kind `json:"kind"`
	Object   string     `json:"object"`
	Seconds  float64    `json:"seconds"`
	Inferred bool       `json:"inferred"`
	Evidence string     `json:"evidence,omitempty"`
	Queued   bool       `json:"queued,omitempty"`
	More     bool       `json:"more_blockers,omitempty"`
	lockJSON
	sessionJSON
}

type lockJSON struct {
	Partition string `json:"partition,omitempty"`
	Index     string `json:"index,omitempty"`
	Key       string `json:"key,omitempty"`
	// KeyHex is set when Key is only a best reading of these bytes.
	KeyHex string `json:"key_hex,omitempty"`
	Mode   string `json:"mode,omitempty"`
}

type transactionJSON struct {
	Connection  string   `json:"connection"`
	ID          string   `json:"id"`
	Age         float64  `json:"age_seconds"`
	WaitSeconds *float64 `json:"wait_seconds,omitempty"`
	Locked      *int64   `json:"rows_locked,omitempty"`
	Changed     *int64   `json:"rows_changed,omitempty"`
	Isolation   string   `json:"isolation,omitempty"`
	sessionJSON
}

func sessionOf(s *model.Session) sessionJSON {
	out := sessionJSON{User: s.User, Host: s.Host, Schema: s.DB, Node: s.Node, Statement: s.Statement}
	if s.Idle {
		out.IdleSeconds, out.LastStatement = &s.Seconds, s.Latest()
	}
	return out
}

func lockOf(l model.Lock) lockJSON { return lockJSON{l.Partition, l.Index, l.Key, l.Hex, l.Mode} }

// SnapshotJSON is one reading with its roots and findings.
func SnapshotJSON(g *model.Graph) []byte {
	s := g.Snapshot
	out := snapshotJSON{
		Format: format, TakenAt: s.TakenAt.UTC().Truncate(time.Second), CollectMS: float64(s.Cost.Microseconds()/100) / 10,
		Complete: s.Blind() == nil && !s.Incomplete, Counters: s.Counters, Notices: append([]model.Notice{}, s.Notices...),
		Server: serverJSON{s.Server.Flavor, s.Server.Version, s.Server.Address, s.Server.Connections, s.Server.MaxConnections},
		Roots:  []rootJSON{}, Waits: []waitJSON{}, Transactions: []transactionJSON{}, Deadlocks: []deadlockJSON{},
	}
	for _, r := range g.Roots {
		root := rootJSON{r.ID, r.Blocked, r.Inferred(), r.Evidence, g.Guessed(r.ID), r.Cycle, r.Cause.Summary, sessionOf(g.Session(r.ID)), []findingJSON{}}
		for _, f := range r.Findings {
			root.Findings = append(root.Findings, findingJSON{f.Code, f.Summary, strings.TrimSpace(f.Now + " " + f.ForGood), f.Now, f.ForGood})
		}
		out.Roots = append(out.Roots, root)
	}
	for _, w := range s.Waits {
		out.Waits = append(out.Waits, waitJSON{
			w.Waiter, append([]string{}, w.Blockers...), w.Lock.Kind, w.Lock.Object, w.Seconds, w.Inferred(), w.Evidence, w.Queued, w.More,
			lockOf(w.Lock), sessionOf(g.Session(w.Waiter)),
		})
	}
	for _, item := range present.Transactions(g, present.View{}).Items {
		session := g.Session(item.Key)
		t := session.Trx
		entry := transactionJSON{session.ID, t.ID, t.Age, nil, t.Locked, nil, t.Isolation, sessionOf(session)}
		if t.Locked != nil || s.Server.Flavor == model.TiDB {
			entry.Changed = &t.Changed
		}
		if w := g.Wait(session.ID); w != nil {
			entry.WaitSeconds = &w.Seconds
		}
		out.Transactions = append(out.Transactions, entry)
	}
	for i := range s.Deadlocks {
		out.Deadlocks = append(out.Deadlocks, deadlockOf(&s.Deadlocks[i]))
	}
	return append(safejson.Marshal(out, "  "), '\n')
}
