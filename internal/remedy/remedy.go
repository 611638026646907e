// Package remedy has every piece of lasting advice that locktop gives. The lab
// follows each one to the letter, and a test fails for any that it has not.
package remedy

import (
	"fmt"
	"regexp"
	"strings"
)

// Remedy is a sentence or two, with a %s for each part that comes from the incident.
type Remedy struct{ form string }

// Advice is a remedy for one incident. Its zero value advises nothing.
type Advice struct{ text string }

var all []*Remedy

func define(form string) *Remedy {
	r := &Remedy{form}
	all = append(all, r)
	return r
}

// All lists every remedy.
func All() []*Remedy { return all }

func (r *Remedy) String() string { return r.form }

// For fills in the parts.
func (r *Remedy) For(parts ...any) Advice { return Advice{fmt.Sprintf(r.form, parts...)} }

// PartsIn finds the remedy in some advice, and returns what was filled in.
func (r *Remedy) PartsIn(advice string) (parts []string, found bool) {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(r.form), "%s", "(.+?)")
	if strings.HasSuffix(r.form, "%s") { // a statement, which ends with a semicolon
		pattern = strings.TrimSuffix(pattern, "(.+?)") + "(.+?;)"
	}
	match := regexp.MustCompile(pattern).FindStringSubmatch(advice)
	if match == nil {
		return nil, false
	}
	return match[1:], true
}

// And puts more advice after it.
func (a Advice) And(more Advice) Advice { return Advice{strings.TrimSpace(a.text + " " + more.text)} }

func (a Advice) String() string { return a.text }
