package lab

import (
	"slices"
	"strconv"
	"strings"

	"locktop/internal/remedy"
)

// Case is trouble as people report it, what locktop must say of it, and the same with its advice followed.
type Case struct {
	Name string
	// On lists the servers on which it can be staged and told. The first stands for the others outside the matrix.
	On []string
	// Schema runs before either form.
	Schema   []string
	Reported func(*Stage)

	// Seen is where locktop tells it.
	Seen View
	// Code is the finding or the pattern. With Also, the finding need not be the cause.
	// Or is its code on a server that shows more.
	Code, Or string
	Also     bool
	// Says must be in its words, and Never must not.
	Says, Never []string
	// Remedies must all be advised.
	Remedies []*remedy.Remedy

	// Tool is the real program that it runs, if any. Its first fix is then carried out, and must read as Fix does.
	Tool *Tool
	Fix  string

	// Mended has the parts of the first remedy, so that a statement to copy is run as it stands.
	Mended func(st *Stage, parts []string)
	// Options are those of the server on which the mended form runs, where the advice is a setting.
	Options []string
}

// View is a part of locktop that tells a cause.
type View int

// The views.
const (
	InTree View = iota
	// InTreeWithFewGrants is the same, to an account that has only the README's.
	InTreeWithFewGrants
	InBlame
	InDeadlock
)

// Cases are all of them.
var Cases = slices.Concat(rowCases, scanCases, tableCases, deadlockCases, libraryCases, toolCases)

// FindCase returns the reported form of the case with the name, or nil.
func FindCase(name string) *Incident {
	at := slices.IndexFunc(Cases, func(c Case) bool { return c.Name == name })
	if at < 0 {
		return nil
	}
	c := Cases[at]
	return &Incident{Name: name, About: name, Play: func(st *Stage) Truth {
		st.Do(c.Schema...)
		c.Reported(st)
		return Truth{}
	}}
}

var (
	everywhere = []string{"5.7", "8.0", "8.4", "9", MariaDB}
	// onMySQL is for a cause that is told from an idle holder's statements, which a default MariaDB does not keep.
	onMySQL  = []string{"5.7", "8.0", "8.4", "9"}
	onMySQL8 = []string{"8.4", "8.0", "9"}
	on57     = []string{"5.7"}
)

func advises(remedies ...*remedy.Remedy) []*remedy.Remedy { return remedies }

func says(parts ...string) []string { return parts }

func steps(list ...string) func(*Stage) { return func(st *Stage) { st.Script(list...) } }

func incident(name string) func(*Stage) { return func(st *Stage) { Find(name).Play(st) } }

// filled puts the advice's parts in place of {0}, {1} and so on.
func filled(list, parts []string) []string {
	list = slices.Clone(list)
	for i := range list {
		for n, part := range parts {
			list[i] = strings.ReplaceAll(list[i], "{"+strconv.Itoa(n)+"}", part)
		}
	}
	return list
}

// neverWaits is a mended form in which no step may wait.
func neverWaits(list ...string) func(*Stage, []string) {
	return func(st *Stage, parts []string) { st.Script(filled(list, parts)...) }
}

// takesTurns is a mended deadlock, in which steps may wait.
func takesTurns(list ...string) func(*Stage, []string) {
	return func(st *Stage, parts []string) { st.Interleave(filled(list, parts)...) }
}

const (
	readCommitted  = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
	repeatableRead = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"
	serializable   = "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE"
	// slowWork stands for whatever else a transaction does.
	slowWork = "DO SLEEP(3600)"
)

// Unproved are the remedies that have no case, each with the reason.
var Unproved = map[*remedy.Remedy]string{
	remedy.TiDBIdleTimeout: "it needs a live TiDB",
	remedy.TiDBLockTTL:     "it needs a live TiDB",
	remedy.CheckMigration:  "the server judges each form that holders gives, in the tests of alters",
	remedy.MoreReplicas:    "it is about how many machines there are, and no statement or script changes",
	remedy.MoreAppliers:    "it needs a Galera cluster of several nodes",
	remedy.RollingDDL:      "it needs a Galera cluster of several nodes",
	remedy.OneWriter:       "it needs a Galera cluster of several nodes",
	remedy.KeepMajority:    "it needs a replication group of three",
	remedy.SmallOnSource:   "an applier always holds its locks while it applies, so smaller transactions shorten the wait and do not end it",
	remedy.BackUpReplica:   "the mended form is a server on which no backup runs",
	remedy.QuietReplica:    "the mended form is a replica on which the reader does not run",
	remedy.QuietCutOver:    "the mended form is a cut-over with no traffic beside it",
	remedy.Retry:           "it advises no change, so the deadlock stays",
}
