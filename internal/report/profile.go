package report

import (
	"math"
	"slices"

	"locktop/internal/present"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

type profileJSON struct {
	Format   int     `json:"format"`
	Seconds  float64 `json:"seconds"`
	Samples  int     `json:"samples"`
	Complete bool    `json:"complete"`
	Waited   float64 `json:"waited_seconds"`
	// Deadlocks is left out where the server does not count them.
	Deadlocks      *float64 `json:"deadlocks_per_second,omitempty"`
	OtherDeadlocks float64  `json:"metadata_deadlocks_per_second,omitempty"`
	// Margin is how far a share may be out.
	Margin   float64       `json:"share_margin"`
	Blockers []blockerJSON `json:"blockers"`
	Objects  []objectJSON  `json:"objects"`
	Waiters  []waiterJSON  `json:"waiters"`
	GaveUp   []gaveUpJSON  `json:"gave_up"`
	Notices  []sentence    `json:"notices"`
}

type blockerJSON struct {
	Statement   model.SQL   `json:"statement"`
	User        string      `json:"user"`
	Program     string      `json:"program,omitempty"`
	Share       float64     `json:"share"`
	Inferred    bool        `json:"inferred"`
	Doubt       string      `json:"doubt,omitempty"`
	Uncharged   bool        `json:"uncharged,omitempty"`
	Object      string      `json:"object,omitempty"`
	Typical     float64     `json:"typical_hold_seconds,omitempty"`
	AtMost      float64     `json:"typical_hold_at_most_seconds,omitempty"`
	Worst       float64     `json:"worst_hold_seconds,omitempty"`
	AtLeast     bool        `json:"hold_at_least,omitempty"`
	Idle        float64     `json:"idle_share,omitempty"`
	Cause       string      `json:"cause"`
	Remedy      sentence    `json:"remedy"`
	Transaction []model.SQL `json:"transaction,omitempty"`
	codeJSON
}

type objectJSON struct {
	Object string     `json:"object"`
	Key    string     `json:"key"`
	Kind   model.Kind `json:"kind"`
	Share  float64    `json:"share"`
}

type waiterJSON struct {
	Statement model.SQL `json:"statement"`
	Share     float64   `json:"share"`
}

type gaveUpJSON struct {
	model.GaveUp
	Count int `json:"count"`
}

// ProfileJSON is a study's blame.
func ProfileJSON(s *study.Study) []byte {
	b := s.Blame
	var deadlocks *float64
	if s.Growth.Deadlocks.Known() {
		deadlocks = new(rounded(s.Growth.Deadlocks.Rate()))
	}
	return document(profileJSON{
		Deadlocks: deadlocks, OtherDeadlocks: rounded(s.Growth.MetadataDeadlocks().Rate()),
		Format: format, Seconds: rounded(b.Seconds), Samples: b.Samples, Complete: !b.Partial && len(s.Gaps) == 0 && b.Samples > 0,
		Waited: rounded(b.Waited), Margin: rounded(b.Margin()), Notices: sentences(s.Notices),
		Blockers: mapped(b.Blockers, func(b timeline.Blocker) blockerJSON {
			return blockerJSON{
				Statement: b.Statement, User: b.User, Program: b.Program, Share: rounded(b.Share), Inferred: b.Hold().Inferred(), Doubt: string(present.DoubtOf(b.Hold())),
				Uncharged: b.Uncharged, Object: b.Lock.Object, Cause: b.Cause().Code,
				codeJSON: codeOfBlocker(b),
				Typical:  fine(b.Typical.Figure()), AtMost: fine(b.Typical.Max), Worst: fine(b.Worst), AtLeast: b.Typical.Known() && b.Typical.Wide(),
				Idle: rounded(b.Idle), Remedy: sentence(present.Remedy(b)), Transaction: b.Transaction,
			}
		}),
		Objects: mapped(b.Objects, func(o timeline.Share[model.Lock]) objectJSON {
			return objectJSON{o.Of.Object, o.Of.Key, o.Of.Kind, rounded(o.Share)}
		}),
		Waiters: mapped(b.Waiters, func(w timeline.Share[model.SQL]) waiterJSON { return waiterJSON{w.Of, rounded(w.Share)} }),
		GaveUp:  mapped(b.GaveUp, func(g timeline.Share[model.GaveUp]) gaveUpJSON { return gaveUpJSON{g.Of, int(g.Share)} }),
	})
}

// fine keeps a hold of under a millisecond from reading as none.
func fine(seconds float64) float64 { return math.Round(seconds*1e5) / 1e5 }

// Profile is a study's blame as text.
func Profile(s *study.Study, width int) string {
	b, v := s.Blame, present.View{Width: width}
	headline := "No lock waits."
	switch {
	case b.Waited > 0:
		headline = present.Chronic(b.Waited/b.Seconds, b)
	case len(s.Gaps) > 0, b.Partial, b.Samples == 0:
		headline = "No lock wait was seen, but locktop could not look all the time."
	}
	lines := present.Plain.Paragraph(headline, width)
	if b.Waited > 0 {
		lines = append(lines, present.Plain.Paragraph(present.Holding(b), width)...)
	}
	for _, sentence := range append(deadlocksDuring(s), present.Sureness(b)) {
		lines = append(lines, present.Plain.Paragraph(sentence, width)...)
	}
	for _, gap := range s.Gaps[:min(len(s.Gaps), mostRows)] {
		lines = append(lines, present.Plain.Paragraph(gapLine(gap), width)...)
	}
	if len(b.Blockers) > 0 {
		lines = slices.Concat(lines, []present.Line{nil}, present.Blame(b, v).Lines(mostRows))
	}
	const mostTold, leastTold = 3, 0.05
	for _, blocker := range b.Blockers[:min(len(b.Blockers), mostTold)] {
		if blocker.Share >= leastTold && !blocker.Uncharged {
			lines = slices.Concat(lines, []present.Line{nil}, present.Blocker(blocker, width))
		}
	}
	lines = append(lines, present.Rankings(b, mostRows)...)
	if s.Latest != nil && len(s.Latest.Notices) > 0 {
		lines = slices.Concat(lines, []present.Line{nil}, present.Notices(s.Latest, width))
	}
	return fitted(lines, width)
}

func deadlocksDuring(s *study.Study) (sentences []string) {
	often := func(d model.Delta, noun string) string {
		if d.Rate() >= 2 && d.Seconds >= 1 {
			return words.Count(int(math.Round(d.Rate())), noun) + " a second"
		}
		return words.Count(d.Amount, noun) + " in " + words.Seconds(d.Seconds)
	}
	if counted := s.Growth.Deadlocks; counted.Amount > 0 {
		text := "The server counted " + often(counted, "deadlock") + "."
		if len(s.Deadlocks) > 0 {
			text += " In one, " + present.DeadlockSummary(&s.Deadlocks[0].Latest) + "."
		}
		sentences = append(sentences, text+" locktop deadlock tells the latest.")
	}
	if others := s.Growth.MetadataDeadlocks(); others.Amount > 0 {
		sentences = append(sentences, "InnoDB did not count "+often(others, "deadlock error")+": probably metadata deadlocks, between a DDL and the application.")
	}
	return sentences
}

func fitted(lines []present.Line, width int) string {
	return present.Text(mapped(lines, func(line present.Line) present.Line { return line.Fit(width) }))
}
