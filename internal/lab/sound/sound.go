// Package sound has two rules that every answer must keep, whatever the incident.
package sound

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/lab/tape"
	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/model"
)

type faults []error

func (f *faults) add(format string, args ...any) { *f = append(*f, fmt.Errorf(format, args...)) }

// NoSurer compares what locktop made of a tape with what it made of less of it. Each answer must stay, or become less sure.
// The function says how many of a reading's waits must be found without a table.
func NoSurer(whole, less tape.Played, expected func(*model.Snapshot) int) error {
	var f faults
	for _, mark := range whole.Memory.Marks() {
		all, err := whole.Memory.Reading(mark.Seq)
		fewer, alsoErr := less.Memory.Reading(mark.Seq)
		if err := errors.Join(err, alsoErr); err != nil {
			return err
		}
		f.compareReadings(diagnose.Analyze(all, model.DefaultLimits()), diagnose.Analyze(fewer, model.DefaultLimits()), expected(all))
	}
	for i, fewer := range less.Holders[:min(len(less.Holders), len(whole.Holders))] {
		if len(fewer.Holders) == 0 && fewer.Coverage == model.Whole && len(whole.Holders[i].Holders) > 0 {
			f.add("%v has become clear", fewer.Tables)
		}
	}
	for _, kill := range less.Memory.Journal().Kills {
		wasRefused := func(was model.Kill) bool {
			return was.Target.Session.ID == kill.Target.Session.ID && was.Outcome == model.Refused && !was.Detail.Is(reason.TiDBKilledNothing)
		}
		if kill.Outcome != model.Refused && slices.ContainsFunc(whole.Memory.Journal().Kills, wasRefused) {
			f.add("the kill of %s is no longer refused", kill.Target.Session.ID)
		}
	}
	return errors.Join(f...)
}

// NoSurerReading compares two readings of one state of a server, of which the second had less to go by.
func NoSurerReading(all, fewer *diagnose.Graph) error {
	var f faults
	f.compareReadings(all, fewer, AllWaits(all.Snapshot))
	return errors.Join(f...)
}

func (f *faults) compareReadings(all, fewer *diagnose.Graph, waits int) {
	if s := fewer.Snapshot; s.Coverage == model.Whole && len(s.Waits) < waits {
		f.add("it has %d of %d waits, and is complete", len(s.Waits), waits)
	}
	for _, root := range fewer.Roots {
		if !root.Certainty.IsSure() {
			continue
		}
		isIt := func(was diagnose.Root) bool { // a transaction can lose its connection's name
			trx := all.Session(was.ID).Trx
			if trx != nil && trx.Prepared && root.ID == model.SessionOfTrx("xa") { // and a prepared one its id
				return true
			}
			return was.ID == root.ID || trx != nil && model.SessionOfTrx(trx.ID) == root.ID
		}
		if !slices.ContainsFunc(all.Roots, isIt) && len(all.Roots) > 0 {
			f.add("%s has become a certain root, in place of %s", root.ID, all.Roots[0].ID)
		}
		is, was := fewer.Locking(root.ID), all.Locking(root.ID)
		if is.Certainty.IsSure() && was.Certainty.IsSure() && is.Lock == was.Lock && !is.Cut && is.Statement != was.Statement {
			f.add("%s is now certain to have locked by %q, and not by %q", root.ID, is.Statement, was.Statement)
		}
	}
}

// AllWaits counts a reading's waits.
func AllWaits(s *model.Snapshot) int { return len(s.Waits) }

// LastingWaits counts those that any table of a reading must show. If one began during the reading,
// its tables show different moments, and only the waits that are older than the reading are in all.
func LastingWaits(s *model.Snapshot) (waits int) {
	took := s.Cost.Seconds()
	changed := slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return w.Age.Known() && w.Age.Most() < took })
	for _, w := range s.Waits {
		if !changed || w.Age.Least() >= took {
			waits++
		}
	}
	return waits
}

// Agrees checks the parts of one answer against each other.
func Agrees(a *present.Answer) error {
	var f faults
	for _, root := range a.Roots {
		s := a.Session(root.ID)
		if s.Trx == nil || !a.Waiters(root.ID)[0].HeldByTransaction() {
			continue
		}
		// The two were timed at different moments of the reading.
		if held := a.Locking(root.ID).Held; held.Least() > s.Trx.Age.Most()+a.Snapshot.Cost.Seconds() {
			f.add("%s has held its lock for %v, in a transaction of %v", root.ID, held, s.Trx.Age)
		}
	}
	if a.Condition == timeline.Blocked {
		root, headline := present.LeadingRoot(a.Graph), a.Headline().Text
		if !strings.Contains(headline, root.ID) && len(a.Groups) == 0 {
			f.add("the headline does not name the root %s: %s", root.ID, headline)
		}
		if root.Inferred() != (strings.Contains(headline, ", possibly by") || strings.Contains(headline, "probably by")) && len(a.Groups) == 0 {
			f.add("the root is inferred: %t, and the headline is: %s", root.Inferred(), headline)
		}
	}
	for _, b := range a.Blame.Blockers {
		f.checkBlocker(b)
	}
	return errors.Join(f...)
}

func (f *faults) checkBlocker(b timeline.Blocker) {
	statements := b.Transcript.Statements
	for i, st := range statements {
		parsed := st.Parsed()
		if i < len(statements)-1 && parsed.Verb == "COMMIT" || i > 0 && parsed.Kind == sqltext.Begin {
			f.add("a sample transaction has %s in its middle", st.SQL)
		}
	}
	if b.Typical.Least() > b.Worst {
		f.add("a typical hold of %v is longer than the worst, %v", b.Typical, b.Worst)
	}
}
