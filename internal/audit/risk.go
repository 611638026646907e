package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/model"
)

// The kinds of risk, the worst first. All but a deadlock are the codes of findings.
const (
	Deadlock         = "deadlock"
	LockingScan      = "locking-scan"
	IdleTransaction  = "idle-transaction"
	LargeTransaction = "large-transaction"
)

// Risk is one bug.
type Risk struct {
	// ID does not depend on values, on line numbers or on the name of a test's database.
	ID, Kind string
	// Pattern is that of a deadlock.
	Pattern string
	Tables  []string
	// Origins are comments with the tags that name its code.
	Origins []model.SQL
	// Count is how many transactions have it.
	Count int
	// Inferred is set where the log does not show all that it needs. Known is set where the baseline has it.
	Inferred, Known bool
	// Cause is that of any risk but a deadlock.
	Cause model.Reason
	Fix   remedy.Advice
	Steps []Step
}

// Step is a statement of a risk's example.
type Step struct {
	Place
	// Transaction is First or Second in a deadlock.
	Transaction string
	Statement   model.SQL
	Cut         bool
	// Lock is what it takes, or what it Waits for, and Via the way there.
	Lock  model.Lock
	Waits bool
	Via   []footprint.Step
}

func (r *Risk) involve(table, site string) {
	if table != "" && !slices.Contains(r.Tables, table) {
		r.Tables = append(r.Tables, table)
		slices.Sort(r.Tables)
	}
	if site != "" && !slices.Contains(r.Origins, model.SQL(site)) {
		r.Origins = append(r.Origins, model.SQL(site))
		slices.Sort(r.Origins)
	}
}

func bareNames(tables []string) (names []string) {
	for _, table := range tables {
		names = append(names, table[strings.IndexByte(table, '.')+1:])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

var lineNumber = regexp.MustCompile(`:\d+$`)

// placeOf names a site's code without its line, which moves with every edit.
func placeOf(tags sqltext.Tags) string {
	return lineNumber.ReplaceAllString(tags.File(), "") + " " + tags.Handler()
}

func (r Risk) places() (places []string) {
	for _, site := range r.Origins {
		places = append(places, placeOf(sqltext.Parse(site, false).Tags))
	}
	return slices.Compact(slices.Sorted(slices.Values(places)))
}

// identified gives it its ID. The details tell apart two of one kind, on the same tables, at the same places.
func (r Risk) identified(details ...string) Risk {
	sum := sha256.Sum256([]byte(strings.Join(slices.Concat([]string{r.Kind, r.Pattern}, bareNames(r.Tables), r.places(), details), "\n")))
	r.ID = hex.EncodeToString(sum[:6])
	return r
}

func worstFirst(a, b Risk) int {
	rank := func(r Risk) int {
		return slices.Index([]string{Deadlock, LockingScan, IdleTransaction, LargeTransaction}, r.Kind)
	}
	guess := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(guess[a.Inferred], guess[b.Inferred]), cmp.Compare(b.Count, a.Count), cmp.Compare(a.ID, b.ID))
}

// Accepted is a risk of an earlier run.
type Accepted struct {
	ID, Kind, Pattern string
	Tables            []string
	Origins           []map[string]string
}

// Accept marks the risks that a baseline has. A deadlock that has been mended in some of its places is still the same.
func (r *Result) Accept(baseline []Accepted) {
	for i := range r.Risks {
		risk := &r.Risks[i]
		risk.Known = slices.ContainsFunc(baseline, func(old Accepted) bool { return old.ID == risk.ID || old.covers(risk) })
	}
}

func (old Accepted) covers(risk *Risk) bool {
	var places []string
	for _, origin := range old.Origins {
		var tags sqltext.Tags
		for key, value := range origin {
			tags = append(tags, sqltext.Tag{Key: key, Value: value})
		}
		places = append(places, placeOf(tags))
	}
	isNew := func(place string) bool { return !slices.Contains(places, place) }
	sameBug := risk.Kind == Deadlock && old.Pattern == risk.Pattern && slices.Equal(bareNames(old.Tables), bareNames(risk.Tables))
	return sameBug && risk.Origins != nil && !slices.ContainsFunc(risk.places(), isNew)
}
