package report

import (
	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/model"
)

type deadlockJSON struct {
	Time string `json:"time,omitempty"`
	Node string `json:"node,omitempty"`
	// Victim is null when the report does not name one.
	Victim         *string     `json:"victim"`
	VictimInferred bool        `json:"victim_inferred,omitempty"`
	Pattern        string      `json:"pattern"`
	Summary        sentence    `json:"summary"`
	Fix            sentence    `json:"fix"`
	Transactions   []partyJSON `json:"transactions"`
	Problems       []sentence  `json:"problems,omitempty"`
	Steps          []stepJSON  `json:"steps"`
	NoSteps        sentence    `json:"no_steps,omitempty"`
	// Raw is given when a part was not understood, or on request.
	Raw string `json:"raw,omitempty"`
}

type partyJSON struct {
	Connection string      `json:"connection"`
	ID         string      `json:"id"`
	User       string      `json:"user,omitempty"`
	Host       string      `json:"host,omitempty"`
	Statement  string      `json:"statement"`
	Origin     originJSON  `json:"origin,omitempty"`
	Earlier    []model.SQL `json:"earlier,omitempty"`
	Holds      []heldJSON  `json:"holds"`
	WaitsFor   *heldJSON   `json:"waits_for"`
	Blocker    string      `json:"blocker,omitempty"`
	RowLocks   int64       `json:"row_locks,omitempty"`
}

type stepJSON struct {
	Connection string     `json:"connection"`
	Statement  model.SQL  `json:"statement"`
	Origin     originJSON `json:"origin,omitempty"`
	Error      int64      `json:"error,omitempty"`
	AfterGap   bool       `json:"after_gap,omitempty"`
	Seconds    float64    `json:"seconds"`
	Took       []heldJSON `json:"took,omitempty"`
	Waits      bool       `json:"waits,omitempty"`
}

type heldJSON struct {
	Table string `json:"table"`
	lockJSON
	Implied bool `json:"implied,omitempty"`
	Queued  bool `json:"queued,omitempty"`
}

func deadlockOf(d *model.Deadlock) deadlockJSON {
	pattern := diagnose.PatternOf(d)
	out := deadlockJSON{
		Time: d.Stamp, Node: d.Node, VictimInferred: d.VictimInferred(), Pattern: pattern.Code, Summary: sentence(present.DeadlockSummary(d)),
		Fix: sentence(present.Advice(pattern.Fix)), Transactions: []partyJSON{}, Problems: sentences(d.Problems), Steps: []stepJSON{}, NoSteps: said(d.NoSteps),
	}
	for _, s := range d.Steps {
		step := stepJSON{Connection: s.Connection, Statement: s.Statement, Origin: originOf(s.Statement), Error: s.Error, AfterGap: s.AfterGap, Seconds: s.Seconds, Waits: s.Waits}
		for _, lock := range s.Took {
			step.Took = append(step.Took, heldJSON{Table: lock.Object, lockJSON: lockOf(lock)})
		}
		out.Steps = append(out.Steps, step)
	}
	if d.Victim != "" {
		out.Victim = &d.Victim
	}
	if len(d.Problems) > 0 {
		out.Raw = string(d.Raw)
	}
	for _, p := range d.Parties {
		party := partyJSON{
			p.Name(), p.Trx, p.User, p.Host, string(p.Statement), originOf(p.Statement), p.Earlier, []heldJSON{}, nil, p.Blocker, p.RowLocks,
		}
		for _, h := range p.Holds {
			party.Holds = append(party.Holds, heldJSON{h.Object, lockOf(h.Lock), h.Implied, h.Queued})
		}
		if p.Wants != nil {
			party.WaitsFor = &heldJSON{Table: p.Wants.Object, lockJSON: lockOf(*p.Wants)}
		}
		out.Transactions = append(out.Transactions, party)
	}
	return out
}
