package audit

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/model"
)

// checklist finds the risks that one transaction shows by itself.
type checklist struct {
	maxIdle time.Duration
	found   map[checkKey]*finding
	// holds counts the transactions by the statement that took their first lock.
	holds map[checkKey]int
}

type checkKey struct{ kind, table, site, detail string }

type finding struct {
	Risk
	// worst is the figure of the example that it has.
	worst int64
}

// maxPlaces bounds the list. An application with more has enough to mend.
const maxPlaces = 5000

func newChecklist(maxIdle time.Duration) checklist {
	return checklist{maxIdle: maxIdle, found: map[checkKey]*finding{}, holds: map[checkKey]int{}}
}

// note counts a transaction, and returns the finding if this one is its worst so far.
func (c *checklist) note(key checkKey, figure int64) *finding {
	f := c.found[key]
	if f == nil && len(c.found) < maxPlaces {
		f = &finding{Risk: Risk{Kind: key.kind}, worst: -1}
		f.involve(key.table, key.site)
		c.found[key] = f
	}
	if f == nil {
		return nil
	}
	if f.Count++; figure <= f.worst {
		return nil
	}
	f.worst = figure
	return f
}

func (c *checklist) check(t *transaction) {
	c.checkScans(t)
	c.checkSize(t)
	if first := slices.IndexFunc(t.locks, func(l lock) bool { return l.part <= gap }); first >= 0 {
		c.checkPauses(t, &t.locks[first])
	}
}

func (c *checklist) checkScans(t *transaction) {
	var seen []checkKey
	for i := range t.steps {
		s := &t.steps[i]
		if s.shape == nil || s.shape.scan == nil {
			continue
		}
		scan := s.shape.scan
		key := checkKey{LockingScan, scan.Table, s.site, s.shape.Verb + " " + scan.Obstacle + " " + scan.Column + " " + strings.Join(scan.Columns, " ")}
		if slices.Contains(seen, key) {
			continue
		}
		seen = append(seen, key)
		if f := c.note(key, 0); f != nil {
			because, fix := diagnose.WhyItScans(*scan)
			f.Cause, f.Fix, f.Steps = reason.LocksEveryRow.With(model.Args{Verb: s.shape.Verb, Table: scan.Table, Parts: []model.Reason{because}}), fix, []Step{s.told()}
		}
	}
}

// checkSize leaves out inserts, which is how a test loads its data.
func (c *checklist) checkSize(t *transaction) {
	var rows int64
	var largest *step
	for i := range t.steps {
		if s := &t.steps[i]; s.shape != nil && (!s.shape.Inserts() || s.shape.Copies) && s.shape.scan == nil {
			if rows += s.rows; largest == nil || s.rows > largest.rows {
				largest = s
			}
		}
	}
	if rows < model.LargeRows {
		return
	}
	if f := c.note(checkKey{LargeTransaction, largest.shape.claims[0].Table, largest.site, largest.shape.Verb}, rows); f != nil {
		f.Cause, f.Fix, f.Steps = reason.LocksManyRows.With(model.Args{Count: rows, Table: f.Tables[0]}), remedy.Batches.For(), []Step{largest.told()}
	}
}

func (c *checklist) checkPauses(t *transaction, first *lock) {
	locking := &t.steps[first.step]
	key := checkKey{IdleTransaction, first.Table, locking.site, locking.shape.Verb}
	if len(c.holds) < maxPlaces || c.holds[key] > 0 {
		c.holds[key]++
	}
	var longest pause
	for _, s := range t.steps[first.step:] {
		if s.pause.length > longest.length {
			longest = s.pause
		}
	}
	if longest.length < c.maxIdle {
		return
	}
	f := c.note(key, int64(longest.length))
	if f == nil {
		return
	}
	cause := map[bool]model.Reason{true: reason.IdlesWithLock, false: reason.SlowWithLock}[longest.measured]
	f.Cause = cause.With(model.Args{Table: first.Table, Time: model.Exactly(longest.length.Seconds())})
	f.Fix, f.Inferred, f.Steps = remedy.MoveWorkOut.For(), !longest.measured || t.guessed, []Step{locking.told()}
	if longest.after != locking.sql {
		f.Steps = append(f.Steps, (&step{sql: longest.after}).told())
	}
}

// risks joins those of one id, which differ only in a line number or a test's database.
func (c *checklist) risks() (risks []Risk) {
	byID := map[string]*Risk{}
	for key, f := range c.found {
		// A test machine pauses anywhere now and then. A call to a service pauses every time, so the rest is left out.
		if key.kind == IdleTransaction && 2*f.Count < c.holds[key] {
			continue
		}
		risk := f.identified(key.detail)
		if other := byID[risk.ID]; other != nil {
			if other.Steps[0].Line < risk.Steps[0].Line {
				risk, *other = *other, risk
			}
			risk.Count += other.Count
			for _, site := range other.Origins {
				risk.involve("", string(site))
			}
		}
		byID[risk.ID] = &risk
	}
	for _, id := range sortedKeys(byID) {
		risks = append(risks, *byID[id])
	}
	return risks
}
