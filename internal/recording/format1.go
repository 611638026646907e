package recording

import (
	"bytes"
	"encoding/json"

	"locktop/model"
)

// Format 1 took everything for certain that was not marked, and kept its reasons as sentences. Those are read as quotations.

type entry1 struct {
	Reading *struct {
		Incomplete bool
		Sessions   []session1
		Waits      []wait1
		Kills      []kill1
		Samples    []struct{ Charges []charge1 }
	}
	Deadlock struct {
		VictimInferred bool `json:"victim_inferred"`
	}
	Kill kill1
}

type (
	session1 struct{ Holds []hold1 }
	wait1    struct{ Evidence string }
	kill1    struct {
		Inferred bool
		Target   struct{ Session session1 }
	}
	hold1 struct {
		Inferred bool
		Doubt    model.Code
		AtLeast  bool `json:"at_least"`
	}
	charge1 struct {
		Hold       hold1
		Transcript hold1
		Exhibit    struct {
			Holder session1
			Wait   wait1
		}
	}
)

// decodeEntry reads a line of either format. Only a later one has a coverage or a certainty.
func decodeEntry(line []byte, e *Entry) error {
	if err := json.Unmarshal(line, e); err != nil || bytes.Contains(line, []byte(`"coverage":`)) || bytes.Contains(line, []byte(`"certainty":`)) {
		return err
	}
	var old entry1
	if err := json.Unmarshal(line, &old); err != nil {
		return err
	}
	switch {
	case e.Reading != nil:
		old.upgradeReading(e.Reading)
	case e.Deadlock != nil && e.Deadlock.Victim != "":
		e.Deadlock.Certainty = sureUnless(old.Deadlock.VictimInferred, model.Reason{})
	case e.Kill != nil:
		old.Kill.upgrade(e.Kill)
	}
	return nil
}

func sureUnless(inferred bool, evidence model.Reason) model.Certainty {
	if inferred {
		return model.Guess(evidence)
	}
	return model.Sure
}

// pair visits the two decodings of one list.
func pair[Old, New any](old []Old, upgraded []New, upgrade func(Old, *New)) {
	for i := range min(len(old), len(upgraded)) {
		upgrade(old[i], &upgraded[i])
	}
}

func (old entry1) upgradeReading(s *model.Snapshot) {
	switch {
	case s.Blind() != nil:
	case old.Reading.Incomplete:
		s.Coverage = model.Partial
	default:
		s.Coverage = model.Whole
	}
	pair(old.Reading.Sessions, s.Sessions, session1.upgrade)
	pair(old.Reading.Waits, s.Waits, wait1.upgrade)
	pair(old.Reading.Kills, s.Kills, kill1.upgrade)
	for i := range min(len(old.Reading.Samples), len(s.Samples)) {
		pair(old.Reading.Samples[i].Charges, s.Samples[i].Charges, charge1.upgrade)
	}
	g := model.Link(s)
	for i := range s.Sessions {
		s.Sessions[i].GoesOn = g.Wait(s.Sessions[i].ID) == nil
	}
}

func (old session1) upgrade(s *model.Session) {
	fillInZero(&s.Time)
	if s.Trx != nil {
		fillInZero(&s.Trx.Age)
	}
	pair(old.Holds, s.Holds, hold1.upgrade)
}

// fillInZero is for an age of 0, which was left out.
func fillInZero(age *model.Interval) {
	if !age.Known() {
		*age = model.Clocked(0)
	}
}

func (old wait1) upgrade(w *model.Wait) {
	if len(w.Blockers) > 0 {
		w.Certainty = sureUnless(old.Evidence != "", model.Quote(old.Evidence))
	}
}

func (old kill1) upgrade(k *model.Kill) {
	k.Certainty = sureUnless(old.Inferred, model.Reason{})
	old.Target.Session.upgrade(&k.Target.Session)
}

func (old hold1) upgrade(h *model.Hold) {
	doubt := model.Reason{Code: old.Doubt}
	if h.Certainty.Reason = doubt; h.Statement != "" || old.Inferred {
		h.Certainty = sureUnless(old.Inferred, doubt)
	}
	old.upgradeTime(&h.Held)
}

func (old hold1) upgradeTime(held *model.Interval) {
	if old.AtLeast {
		*held = model.AtLeast(held.About())
	}
}

func (old charge1) upgrade(c *model.Charge) {
	old.Hold.upgrade(&c.Hold)
	if c.Transcript != nil {
		old.Transcript.upgradeTime(&c.Transcript.Held)
	}
	if c.Exhibit != nil {
		old.Exhibit.Holder.upgrade(&c.Exhibit.Holder)
		old.Exhibit.Wait.upgrade(&c.Exhibit.Wait)
	}
}
