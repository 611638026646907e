package timeline

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/model"
)

// queue is a reading in which some wait for a row that the holder took with the statement.
func queue(holder string, statement model.SQL, waiters int, evidence string) *model.Snapshot {
	lock := model.Lock{Kind: model.KindRow, Object: "shop.stock", Key: "id=1"}
	s := &model.Snapshot{Coverage: model.Whole, Sessions: []model.Session{{ID: holder, User: "app", Idle: true, Holds: []model.Hold{{Lock: lock, Certainty: model.Sure, Statement: statement, Held: model.Clocked(0.1), IdleSeconds: 0.09}}}}}
	for i := range waiters {
		s.Waits = append(s.Waits, model.Wait{Waiter: string(rune('a' + i)), Blockers: []string{holder}, Lock: lock, Certainty: map[bool]model.Certainty{true: model.Sure, false: model.Guess(model.Quote(evidence))}[evidence == ""]})
	}
	return s
}

func TestBlameChargesTheLockingStatementAndNeverAGuess(t *testing.T) {
	var tally Tally
	for _, s := range []*model.Snapshot{
		queue("1", "UPDATE stock SET qty = 1", 4, ""), queue("1", "", 1, ""), queue("2", "DELETE FROM stock", 2, ""), queue("3", "UPDATE stock SET qty = 7", 1, "it is old"),
	} {
		tally.Add([]model.Sample{diagnose.SampleOf(s, 1)}, nil)
	}
	blame := tally.Blame(2)
	for i, want := range []struct {
		Statement model.SQL
		Share     float64
		Uncharged bool
		Cause     string
	}{{"UPDATE stock SET qty = ?", 0.5, false, "idle-transaction"}, {"", 0.3, true, "unknown"}, {"DELETE FROM stock", 0.2, false, "idle-transaction"}} {
		got := blame.Blockers[i]
		if got.Statement != want.Statement || got.Uncharged != want.Uncharged || got.Cause().Code != want.Cause || math.Abs(got.Share-want.Share) > 1e-9 {
			t.Errorf("row %d is %+v", i, got)
		}
	}
}

func TestShortWaitsAreChronicThoughNoReadingSeesOne(t *testing.T) {
	mark := func(second, waits, ms int64) model.Mark {
		return model.Mark{At: time.Unix(second, 0), Counters: model.Counters{RowWaits: &waits, RowWaitMS: &ms, Waiting: new(int64)}}
	}
	// All the waiting of one step may have been a single stall.
	for want, later := range map[Condition][]model.Mark{
		Quiet: {mark(1, 0, 0)}, Brief: {mark(1, 30, 3000)}, Chronic: {mark(1, 30, 3000), mark(2, 60, 6000)},
	} {
		if got := ConditionOf(&model.Snapshot{Coverage: model.Whole}, Contend(append([]model.Mark{mark(0, 0, 0)}, later...)), model.DefaultLimits()); got != want {
			t.Errorf("condition %d, want %d", got, want)
		}
	}
}

func TestOneStatementFromTwoPlacesIsTwoBlockers(t *testing.T) {
	var tally Tally
	for i := range 90 {
		tags := fmt.Sprintf("application='shop',file='views.py%%3A%d',route='shop/item%d',customer='c%d',traceparent='t%d'", 40+min(i%3, 1), i, i, i)
		tally.Add([]model.Sample{diagnose.SampleOf(queue("1", model.SQL("UPDATE stock SET qty = 1 /*"+tags+"*/"), 1, ""), 1)}, nil)
	}
	var got []string
	for _, b := range tally.Blame(0).Blockers {
		got = append(got, fmt.Sprintf("%.2f %s %v", b.Share, b.Statement, tagsOf(b.Origin)))
	}
	want := []string{
		"0.67 UPDATE stock SET qty = ? [{application shop} {file views.py:41}]",
		"0.33 UPDATE stock SET qty = ? [{application shop} {file views.py:40}]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}

func TestAPauseCountsOnlyAfterTheLockAndNeverAcrossAGap(t *testing.T) {
	transcript := model.Transcript{Locking: 2, Idle: 0.5, Statements: []model.Statement{
		{SQL: "BEGIN", Ago: 20, Seconds: 1}, {SQL: "lock", Ago: 10, Seconds: 1}, {SQL: "third", Ago: 8, Seconds: 1}, {SQL: "last", Ago: 1, Seconds: 0.5, AfterGap: true},
	}}
	if total, longest := transcript.Pauses(); total != 1.5 || longest != (model.Pause{After: "lock", Seconds: 1}) {
		t.Errorf("%v in all, and %+v", total, longest)
	}
	transcript.Unseen, transcript.Idle = true, 3
	if _, longest := transcript.Pauses(); longest != (model.Pause{Seconds: 3}) {
		t.Errorf("after statements that were not seen: %+v", longest)
	}
}

func TestOneStallDoesNotChangeTheTypicalHold(t *testing.T) {
	var seen ages
	for i := range 50 {
		seen.add(0.003 * float64(i+1))
	}
	if seen.add(12); seen.typical() != 0.15 || seen.Worst != 12 {
		t.Errorf("typically %v, and %v at worst", seen.typical(), seen.Worst)
	}
}

func TestWhatFewSamplesMissByChanceIsSharedOut(t *testing.T) {
	for samples, want := range map[int]float64{9: 1, 100: 0.75} {
		var tally Tally
		for range samples {
			tally.Add([]model.Sample{diagnose.SampleOf(queue("1", "DELETE FROM stock", 3, ""), 1)}, nil)
		}
		if blame := tally.Blame(float64(samples)); blame.Blockers[0].Share != want || blame.Waited != 4*float64(samples) {
			t.Errorf("%d samples: %+v", samples, blame)
		}
	}
}
