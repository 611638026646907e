// Package report writes readings for other programs and for tickets: text,
// JSON, Markdown, a monitoring check and Prometheus gauges.
package report

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/internal/safejson"
	"locktop/internal/timeline"
	"locktop/model"
)

// format is the version of the JSON output. Names are only ever added to it.
const format = 1

// sentence is text for a person. A script prints it as it is, so it must be safe for a terminal even once the JSON is decoded.
type sentence string

func (s sentence) MarshalText() ([]byte, error) { return []byte(present.Clean(string(s))), nil }

func said(r model.Reason) sentence { return sentence(present.Say(r)) }

func sentences(reasons []model.Reason) []sentence {
	return mapped(reasons, said)
}

type countersJSON struct {
	model.Counters
	Scope sentence `json:"scope,omitempty"`
}

type noticeJSON struct {
	Section model.Section `json:"section"`
	Problem sentence      `json:"problem"`
	Fix     sentence      `json:"fix"`
	Blind   bool          `json:"blind,omitempty"`
}

func noticeOf(n model.Notice) noticeJSON {
	return noticeJSON{n.Section, said(n.Problem), said(n.Fix), n.Blind}
}

type snapshotJSON struct {
	Format    int       `json:"format"`
	TakenAt   time.Time `json:"taken_at,omitzero"`
	CollectMS float64   `json:"collect_ms"`
	// Complete is false when empty lists prove nothing, or counts are lower bounds.
	Complete     bool              `json:"complete"`
	Server       serverJSON        `json:"server"`
	Roots        []rootJSON        `json:"roots"`
	Groups       []groupJSON       `json:"groups"`
	Fixes        []fixJSON         `json:"fixes"`
	Contention   contentionJSON    `json:"contention"`
	Replication  *replicationJSON  `json:"replication,omitempty"`
	Waits        []waitJSON        `json:"waits"`
	Transactions []transactionJSON `json:"transactions"`
	Counters     countersJSON      `json:"counters"`
	Deadlocks    []deadlockJSON    `json:"deadlocks"`
	Notices      []noticeJSON      `json:"notices"`
	Retries      []model.Retry     `json:"retries,omitempty"`
}

type groupJSON struct {
	Roots     []string  `json:"roots"`
	Blocked   int       `json:"blocked"`
	User      string    `json:"user"`
	Program   string    `json:"program,omitempty"`
	Statement model.SQL `json:"statement"`
	Inferred  bool      `json:"inferred"`
}

type fixJSON struct {
	Action        diagnose.Action `json:"action"`
	Targets       []string        `json:"targets"`
	Frees         int             `json:"frees"`
	RollsBackRows int64           `json:"rolls_back_rows"`
	Inferred      bool            `json:"inferred"`
	Summary       sentence        `json:"summary"`
}

type contentionJSON struct {
	// Seconds is 0 for a pile-up that was reported at once. Waits is then null.
	Seconds float64  `json:"seconds"`
	Waits   *float64 `json:"waits_per_second"`
	Waiting float64  `json:"waiting_seconds_per_second"`
}

func contentionOf(c timeline.Contention) contentionJSON {
	out := contentionJSON{Seconds: rounded(c.Seconds), Waiting: rounded(c.Rate())}
	if c.Seconds > 0 {
		out.Waits = new(rounded(float64(c.Waits) / c.Seconds))
	}
	return out
}

func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }

type replicationJSON struct {
	Role      string   `json:"role"`
	Lag       *float64 `json:"lag_seconds"`
	BlockedBy []string `json:"blocked_by"`
	Stopped   bool     `json:"stopped,omitempty"`
}

type serverJSON struct {
	Flavor         model.Flavor `json:"flavor"`
	Version        string       `json:"version"`
	Address        string       `json:"address"`
	Connections    int          `json:"connections"`
	MaxConnections int          `json:"max_connections,omitempty"`
}

type sessionJSON struct {
	User          string        `json:"user,omitempty"`
	Host          string        `json:"host,omitempty"`
	Port          int           `json:"port,omitempty"`
	Program       string        `json:"program,omitempty"`
	PID           string        `json:"pid,omitempty"`
	Applier       model.Applier `json:"applier,omitempty"`
	Channel       string        `json:"channel,omitempty"`
	Schema        string        `json:"schema,omitempty"`
	Node          string        `json:"node,omitempty"`
	IdleSeconds   *float64      `json:"idle_seconds,omitempty"`
	Statement     string        `json:"statement,omitempty"`
	LastStatement string        `json:"last_statement,omitempty"`
}

type rootJSON struct {
	ID               string    `json:"id"`
	Blocked          int       `json:"blocked"`
	Inferred         bool      `json:"inferred"`
	Evidence         sentence  `json:"evidence,omitempty"`
	Guessed          int       `json:"blocked_inferred"`
	Cycle            []string  `json:"cycle,omitempty"`
	Cause            sentence  `json:"cause"`
	LockingStatement model.SQL `json:"locking_statement,omitempty"`
	LockingInferred  bool      `json:"locking_statement_inferred,omitempty"`
	LockingDoubt     string    `json:"locking_statement_doubt,omitempty"`
	HeldSeconds      float64   `json:"held_seconds,omitempty"`
	Trace            string    `json:"trace_id,omitempty"`
	codeJSON
	processJSON
	sessionJSON
	Findings []findingJSON `json:"findings"`
}

type findingJSON struct {
	Code    string   `json:"code"`
	Summary sentence `json:"summary"`
	Remedy  sentence `json:"remedy"`
	Now     sentence `json:"remedy_now"`
	ForGood sentence `json:"remedy_for_good"`
}

type waitJSON struct {
	Waiter   string     `json:"waiter"`
	Blockers []string   `json:"blockers"`
	Kind     model.Kind `json:"kind"`
	Object   string     `json:"object"`
	Seconds  float64    `json:"seconds"`
	Inferred bool       `json:"inferred"`
	Evidence sentence   `json:"evidence,omitempty"`
	Queued   bool       `json:"queued,omitempty"`
	More     bool       `json:"more_blockers,omitempty"`
	Untimed  bool       `json:"untimed,omitempty"`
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
	Findings []findingJSON `json:"findings,omitempty"`
}

func sessionOf(s *model.Session) sessionJSON {
	out := sessionJSON{
		User: s.User, Host: s.Host, Port: s.Port, Program: s.Program, PID: s.PID,
		Applier: s.Applier, Channel: s.Channel, Schema: s.DB, Node: s.Node, Statement: string(s.Statement),
	}
	if s.Whole != "" {
		out.Statement = string(s.Whole)
	}
	if s.Idle {
		out.LastStatement = string(s.Latest())
	}
	if s.Idle && s.Time.Bounded() {
		out.IdleSeconds = new(s.Time.About())
	}
	return out
}

func lockOf(l model.Lock) lockJSON { return lockJSON{l.Partition, l.Index, l.Key, l.Hex, l.Mode} }

func findingOf(f diagnose.Finding) findingJSON {
	now, forGood := present.Say(f.Now), present.Advice(f.ForGood)
	return findingJSON{f.Code, sentence(present.Summary(f)), sentence(strings.TrimSpace(now + " " + forGood)), sentence(now), sentence(forGood)}
}

// mapped is never nil, so that an empty list is written as one.
func mapped[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

func document(value any) []byte { return append(safejson.Marshal(value, "  "), '\n') }

// SnapshotJSON is one reading with its roots, findings and fixes.
func SnapshotJSON(a *present.Answer) []byte { return document(snapshotOf(a)) }

func snapshotOf(a *present.Answer) snapshotJSON {
	g, s := a.Graph, a.Snapshot
	out := snapshotJSON{
		Format: format, TakenAt: s.TakenAt.UTC().Truncate(time.Second), CollectMS: float64(s.Cost.Microseconds()/100) / 10,
		Complete: s.Coverage == model.Whole, Counters: countersJSON{s.Counters, said(s.Counters.Scope)},
		Notices: mapped(s.Notices, noticeOf), Retries: s.Retries,
		Server:     serverJSON{s.Server.Flavor, s.Server.Version, s.Server.Address, s.Server.Connections, s.Server.MaxConnections},
		Contention: contentionOf(a.Recent), Transactions: transactionsOf(g),
	}
	out.Roots = mapped(g.Roots, func(r diagnose.Root) rootJSON {
		hold := g.Locking(r.ID)
		return rootJSON{
			ID: r.ID, Blocked: r.Blocked, Inferred: r.Inferred(), Evidence: sentence(present.Evidence(r.Certainty)), Guessed: g.Guessed(r.ID), Cycle: r.Cycle, Cause: sentence(present.Summary(r.Cause)),
			LockingStatement: hold.Statement, LockingInferred: hold.Inferred(), LockingDoubt: string(present.DoubtOf(hold)), HeldSeconds: hold.Held.About(),
			Trace: present.AllTags(hold).Trace(), codeJSON: codeOfRoot(g.Session(r.ID), hold), processJSON: processOf(g.Session(r.ID)),
			sessionJSON: sessionOf(g.Session(r.ID)), Findings: mapped(r.Findings, findingOf),
		}
	})
	out.Groups = mapped(g.Groups, func(group diagnose.Group) groupJSON {
		return groupJSON{group.Roots, group.Blocked, group.User, group.Program, group.Statement, false} // guesses form no group
	})
	out.Fixes = mapped(a.Fixes, func(fix diagnose.Fix) fixJSON {
		return fixJSON{fix.Action, fix.Targets, fix.Frees, fix.RollsBackRows, fix.Inferred(), sentence(present.FixSummary(g, fix, ""))}
	})
	out.Waits = mapped(s.Waits, func(w model.Wait) waitJSON {
		return waitJSON{
			w.Waiter, append([]string{}, w.Blockers...), w.Lock.Kind, w.Lock.Object, w.Age.About(), w.Inferred(), sentence(present.Evidence(w.Certainty)), w.Queued, w.More, !w.Age.Bounded(),
			lockOf(w.Lock), sessionOf(g.Session(w.Waiter)),
		}
	})
	out.Deadlocks = mapped(s.Deadlocks, func(d model.Deadlock) deadlockJSON { return deadlockOf(&d) })
	if r := s.Replication; r != nil {
		out.Replication = &replicationJSON{present.Role(r), r.Lag, append([]string{}, g.BlockingAppliers()...), r.Stopped}
	}
	if s.Server.Undated {
		out.TakenAt = time.Time{}
	}
	return out
}

func transactionsOf(g *diagnose.Graph) []transactionJSON {
	open := slices.DeleteFunc(slices.Clone(g.Snapshot.Sessions), func(s model.Session) bool { return s.Trx == nil })
	slices.SortStableFunc(open, func(a, b model.Session) int { return cmp.Compare(b.Trx.Age.About(), a.Trx.Age.About()) })
	return mapped(open, func(s model.Session) transactionJSON {
		t := s.Trx
		entry := transactionJSON{Connection: s.ID, ID: t.ID, Age: t.Age.About(), Locked: t.Locked, Isolation: t.Isolation, sessionJSON: sessionOf(&s)}
		if t.Locked != nil || g.Snapshot.Server.Flavor == model.TiDB {
			entry.Changed = &t.Changed
		}
		if w := g.Wait(s.ID); w != nil {
			entry.WaitSeconds = new(w.Age.About())
		}
		if hazard := g.Hazard(s.ID); hazard != nil {
			entry.Findings = []findingJSON{findingOf(*hazard)}
		}
		return entry
	})
}
