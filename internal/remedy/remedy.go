// Package remedy lists every piece of lasting advice that locktop gives. The lab
// follows each one to the letter, and a test fails for any that it has not.
package remedy

import (
	"slices"

	"locktop/model"
)

// Remedy is one change to an application or a server.
type Remedy struct{ Code model.Code }

// Advice is remedies for one incident. Its zero value advises nothing.
type Advice struct{ steps []model.Reason }

var all []*Remedy

func define(code model.Code) *Remedy {
	all = append(all, &Remedy{code})
	return all[len(all)-1]
}

// All lists every remedy.
func All() []*Remedy { return all }

// For fills in the parts that come from the incident.
func (r *Remedy) For(parts ...model.Reason) Advice {
	return Advice{[]model.Reason{model.Reason{Code: r.Code}.Of(parts...)}}
}

// On is For with names or statements.
func (r *Remedy) On(names ...string) Advice {
	parts := make([]model.Reason, len(names))
	for i, name := range names {
		parts[i] = model.Quote(name)
	}
	return r.For(parts...)
}

// And puts more advice after it.
func (a Advice) And(more Advice) Advice { return Advice{slices.Concat(a.steps, more.steps)} }

// Or is the other advice where this one is empty.
func (a Advice) Or(other Advice) Advice {
	if a.steps == nil {
		return other
	}
	return a
}

// Steps are its remedies, in order.
func (a Advice) Steps() []model.Reason { return a.steps }

// PartsOf finds a remedy in the advice.
func (a Advice) PartsOf(r *Remedy) (parts []model.Reason, found bool) {
	at := slices.IndexFunc(a.steps, func(step model.Reason) bool { return step.Code == r.Code })
	if at < 0 {
		return nil, false
	}
	return a.steps[at].Args.Parts, true
}

// Has reports whether it includes the remedy.
func (a Advice) Has(r *Remedy) bool {
	_, found := a.PartsOf(r)
	return found
}
