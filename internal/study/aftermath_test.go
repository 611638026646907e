package study

import (
	"testing"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/timeline"
	"locktop/model"
)

// A connection outlives a KILL QUERY, so what it does afterwards may be other work.
func TestWhatCameOfAKilledStatement(t *testing.T) {
	stalled := func() *sample.Night { return night().Stall(checkout, 3, 10) }
	later := sample.Hold{ID: checkout.ID, Table: checkout.Table, Since: 23}
	ownRollback := stalled().Idle(checkout, 10).RollBack(checkout, 0, 1)
	ownRollback.Readings[30].Sessions[0].Time = model.Clocked(0.5)
	answered := stalled().RollBack(checkout, 3, 10).TimeOut().RollBack(checkout, 0, 20)
	for at, s := range answered.Readings[21:] {
		s.Sessions[0].Time = model.Clocked(float64(at))
	}
	for name, c := range map[string]struct {
		night *sample.Night
		asOf  int
		want  string
	}{
		"it is being undone":                 {stalled().RollBack(checkout, 3, 10), 29, "frees nobody until the rollback has ended"},
		"and its waiters have gone":          {stalled().RollBack(checkout, 0, 10), 29, "is not over"},
		"and its transaction then holds on":  {stalled().RollBack(checkout, 3, 10).Stall(checkout, 3, 5), 34, "has had no effect"},
		"which a replay does not know early": {stalled().RollBack(checkout, 3, 10).Stall(checkout, 3, 5), 29, "frees nobody until"},
		"the program rolls back later":       {ownRollback, 30, "has held"},
		"the program answers with ROLLBACK":  {answered, 45, "frees nobody until the rollback has ended"},
		"a later transaction rolls back":     {stalled().Quiet(3).RollBack(later, 0, 2), 24, "has held"},
		"a later transaction blocks":         {stalled().Quiet(3).Stall(later, 3, 6), 28, "did not hold: 3 waiting on"},
	} {
		t.Run(name, func(t *testing.T) {
			kill, memory, reading := sample.Kill(checkout.ID, 19), inMemory(c.night.Readings), c.night.Readings[c.asOf]
			kill.Mode = model.KillQuery
			memory.Add(recording.Entry{Kill: &kill})
			fix, err := NewWatch(memory, options.Limits).LastFix(t.Context(), reading.TakenAt)
			labtest.Check(t, err)
			labtest.Contains(t, present.NewAnswer(reading, options.Limits, timeline.Contention{}, timeline.Blame{}).Aftermath(fix).Text, c.want)
		})
	}
}
