// Package model holds what was recorded of a server, and its wait graph. It has no SQL, sentence, terminal or clock.
//
// The JSON names in this package are the recording format.
package model

import (
	"cmp"
	"slices"
	"time"
)

// Snapshot is one reading. It holds raw facts only, so that a recording gains
// from later analysis.
type Snapshot struct {
	TakenAt time.Time `json:"taken_at"`
	// Cost is how long the reading took.
	Cost   time.Duration `json:"cost_ns"`
	Server Server        `json:"server"`
	// Sessions are those that have a transaction or take part in a wait.
	Sessions []Session `json:"sessions,omitempty"`
	// Waits has one entry per waiter.
	Waits []Wait `json:"waits,omitempty"`
	// Coverage is that of the Waits.
	Coverage Coverage `json:"coverage"`
	// Prepared lists prepared XA transactions, each as XA COMMIT takes it.
	Prepared []Value  `json:"prepared,omitempty"`
	Counters Counters `json:"counters"`
	// Deadlocks are those the server still remembers, oldest first.
	Deadlocks []Deadlock `json:"deadlocks,omitempty"`
	Notices   []Notice   `json:"notices,omitempty"`
	// Samples were taken since the reading before, and end with this one's. There are none unless waits were coming and going.
	Samples []Sample `json:"samples,omitempty"`
	// GaveUp are the statements that have stopped waiting with an error since the reading before.
	GaveUp []GaveUp `json:"gave_up,omitempty"`
	// Kills are those that any client has sent since the reading before, to a connection that had a part in it.
	Kills       []Kill       `json:"kills,omitempty"`
	Replication *Replication `json:"replication,omitempty"`
	// Retries are TiDB's most retried statements, in its current summary window.
	Retries []Retry `json:"retries,omitempty"`
	// Queues are what the readings so far have shown of each contended lock. Wait.Queue points into it.
	Queues []Queue `json:"queues,omitempty"`

	// Stall is set, while nobody waits, if somebody has lately done so.
	Stall *PastStall `json:"stall,omitempty"`

	// unmasked is this reading before any value was masked. It is never written out.
	unmasked *Snapshot
}

// KeepFacts is called on a copy whose values are about to be masked. The check
// before a kill then still compares the true values.
func (s *Snapshot) KeepFacts() {
	if s.unmasked == nil {
		s.unmasked = new(*s)
	}
}

// Facts is the reading as every check must see it.
func (s *Snapshot) Facts() *Snapshot { return cmp.Or(s.unmasked, s) }

// Retry is how often a pessimistic statement had to run again, and what that took.
type Retry struct {
	Statement SQL     `json:"statement"`
	Count     int64   `json:"count"`
	Seconds   float64 `json:"seconds"`
}

// Flavor is a family of servers.
type Flavor string

// The supported flavors.
const (
	MySQL   Flavor = "mysql"
	MariaDB Flavor = "mariadb"
	TiDB    Flavor = "tidb"
)

// Service is one that runs servers for others, and grants nobody SUPER.
type Service string

// The services.
const (
	RDS      Service = "RDS"
	Aurora   Service = "Aurora"
	Azure    Service = "Azure"
	CloudSQL Service = "Cloud SQL"
)

// Server says which server was read, and what it can do.
type Server struct {
	Flavor  Flavor `json:"flavor"`
	Version string `json:"version"`
	Address string `json:"address"`
	Run     Run    `json:"run"`
	// MaxConnections is 0 when there is no limit or it is not known.
	MaxConnections int `json:"max_connections,omitempty"`
	Connections    int `json:"connections"`
	// AtWork is set when some client has run a statement in the last second or two.
	AtWork     bool    `json:"at_work,omitempty"`
	NoWait     bool    `json:"nowait,omitempty"`
	SkipLocked bool    `json:"skip_locked,omitempty"`
	Managed    Service `json:"managed,omitempty"`
	// KillProcedure is rds_kill or az_kill where a managed server offers it in KILL's place.
	KillProcedure string `json:"kill_procedure,omitempty"`
	// Pasted is set where locktop has only what someone else read of it, and Undated where that has no time.
	Pasted  bool `json:"pasted,omitempty"`
	Undated bool `json:"undated,omitempty"`
}

// Run identifies one server from its start to its stop. Connection ids and
// counters mean something only within a run.
type Run struct {
	ID string `json:"id"`
	// Started is in Unix seconds on the server's clock.
	Started int64 `json:"started"`
}

// Same allows for Started being the difference of two whole-second readings.
func (r Run) Same(other Run) bool {
	return r.ID == other.ID && max(r.Started-other.Started, other.Started-r.Started) <= 1
}

// Section is the part of a reading that a notice concerns.
type Section string

// The sections.
const (
	SectionServer       Section = "server"
	SectionWaits        Section = "waits"
	SectionTransactions Section = "transactions"
	SectionMetadata     Section = "metadata"
	SectionCounters     Section = "counters"
	SectionDeadlocks    Section = "deadlocks"
	SectionReplication  Section = "replication"
)

// Notice says what was skipped, inferred or refused, and how to mend that.
type Notice struct {
	Section Section `json:"section"`
	Problem Reason  `json:"problem"`
	Fix     Reason  `json:"fix,omitzero"`
	// Blind means that an empty section proves nothing.
	Blind bool `json:"blind,omitempty"`
}

// Blind returns a notice that one of the sections could not be read, or nil.
// With none named, it looks at those in which a wait could hide.
func (s *Snapshot) Blind(sections ...Section) *Notice {
	if len(sections) == 0 {
		sections = []Section{SectionWaits, SectionTransactions, SectionMetadata}
	}
	for i, n := range s.Notices {
		if n.Blind && slices.Contains(sections, n.Section) {
			return &s.Notices[i]
		}
	}
	return nil
}

// Same compares the arguments too.
func (n Notice) Same(other Notice) bool {
	return n.Section == other.Section && n.Blind == other.Blind && n.Problem.Same(other.Problem)
}

// Session returns the session with the id, or nil.
func (s *Snapshot) Session(id string) *Session {
	for i := range s.Sessions {
		if s.Sessions[i].ID == id {
			return &s.Sessions[i]
		}
	}
	return nil
}
