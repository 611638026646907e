package study

import (
	"cmp"
	"slices"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/model"
)

// Incident is one of a history's, masked and analysed.
type Incident struct {
	timeline.Incident
	// Number counts from 1 through the whole recording, and Track is the server's name in a fleet's folder.
	Number int
	Track  string
	// Graph is a pile-up's peak.
	Graph *diagnose.Graph
	// Root is the connection at the head of a pile-up, or a burst's latest victim.
	Root  string
	Cause Cause
	// Tables are all that were waited for, and Users the accounts of those who held them.
	Tables, Users []string
	// Origin is a comment with the tags of the statement that took the lock.
	Origin model.SQL
	// Fix keeps it from coming back.
	Fix   remedy.Advice
	Notes []model.Note
	// Times counts the incidents of its cause in the week that ends with it.
	Times int
}

// Cause is what recurring incidents have in common.
type Cause struct {
	Trouble timeline.Trouble
	// Code is that of a finding or of a deadlock's pattern, and Site the tags that name the code.
	Code, Table, Site, User string
	// Kind is the locking statement's verb and table where no tags name its code, or else the key of the deadlock's bug.
	Kind string
}

// Name is that of the incident's server.
func (i *Incident) Name() string { return cmp.Or(i.Track, i.Server.Address) }

// Worst is the moment that shows it best.
func (i *Incident) Worst() time.Time {
	switch {
	case i.Peak != nil:
		return i.Peak.TakenAt
	case i.Trouble == timeline.Contended: // by then the blame has something to show
		return i.From.Add(min(i.Until.Sub(i.From)/2, time.Minute))
	}
	return i.Until
}

// Summary names the root and the cause.
func (i *Incident) Summary() string { return present.Incident(i.Incident, i.Graph) }

func analyse(masked timeline.Incident, limits model.Limits) Incident {
	i := Incident{Incident: masked, Cause: Cause{Trouble: masked.Trouble}}
	switch {
	case i.Peak != nil:
		i.analysePileUp(limits)
	case len(i.Shapes) > 0:
		i.analyseDeadlocks()
	default:
		i.analyseBlame()
	}
	return i
}

func (i *Incident) analysePileUp(limits model.Limits) {
	i.Graph = diagnose.Analyze(i.Peak, limits)
	root := present.LeadingRoot(i.Graph)
	hold := i.Graph.Locking(root.ID)
	i.Root, i.Fix = root.ID, root.Cause.ForGood
	i.setCause(root.Cause.Code, hold.Statement, i.Graph.Waiters(root.ID)[0].Lock, i.Graph.Session(root.ID).User)
	for _, w := range i.Peak.Waits {
		i.involve(w.Lock, "")
	}
	for _, other := range i.Graph.Roots {
		if !other.Inferred() {
			i.involve(model.Lock{}, i.Graph.Session(other.ID).User)
		}
	}
}

func (i *Incident) analyseBlame() {
	if b, caught := present.LeadingBlocker(i.Blame); caught {
		i.setCause(b.Cause().Code, b.Origin+b.Statement, b.Lock, b.User)
		i.Fix = b.Cause().ForGood
	}
	const notable = 0.05
	for _, b := range i.Blame.Blockers {
		if b.Share >= notable {
			i.involve(b.Lock, b.User)
		}
	}
}

func (i *Incident) analyseDeadlocks() {
	commonest := &i.Shapes[0].Example
	for _, p := range commonest.Parties {
		if p.Wants != nil && i.Cause.Code == "" {
			i.setCause(diagnose.PatternOf(commonest).Code, p.Statement, *p.Wants, p.User)
		}
	}
	for _, shape := range i.Shapes {
		for _, p := range shape.Example.Parties {
			i.involve(*cmp.Or(p.Wants, &model.Lock{}), p.User)
		}
	}
	// Which party is listed first is chance.
	i.Root, i.Cause.Kind, i.Cause.Site, i.Cause.User = commonest.Victim, diagnose.BugOf(commonest).Key(), "", ""
	i.Fix = diagnose.PatternOf(commonest).Fix
	if len(i.Tables) > 0 {
		i.Cause.Table = slices.Min(i.Tables)
	}
}

func (i *Incident) setCause(code string, statement model.SQL, lock model.Lock, user string) {
	st := sqltext.Parse(statement, false)
	i.Cause = Cause{Trouble: i.Trouble, Code: code, Table: lock.Object, Site: st.Tags.Site(), User: user, Kind: timeline.KindOf(st)}
	i.Origin = model.SQL(st.Tags.Comment())
	i.involve(lock, user)
}

func (i *Incident) involve(lock model.Lock, user string) {
	if lock.Object != "" && lock.Kind != model.KindNamed && !slices.Contains(i.Tables, lock.Object) {
		i.Tables = append(i.Tables, lock.Object)
	}
	if user != "" && !slices.Contains(i.Users, user) {
		i.Users = append(i.Users, user)
	}
}

// isKnown is false where too little was seen to call two causes the same.
func (c Cause) isKnown() bool { return c.Kind != "" || c.Site != "" || c.Table != "" && c.User != "" }
