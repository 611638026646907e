package cli

import (
	"cmp"
	"context"
	"time"

	"locktop/internal/monitor"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/server"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
)

// look samples between readings, since short waits can hide from one. It
// reports a stuck pile-up as soon as that is sure, and anything else after a second. While
// clients are at work and all seems well, it goes on for the longest time:
// a job that takes a lock every few seconds may be between two turns.
func (o *options) look(ctx context.Context, s *server.Server, longest time.Duration) (answer *present.Answer, failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	memory, start := &recording.Memory{}, time.Now()
	options := monitor.Options{Interval: time.Second, Redact: o.level(), Memory: memory, AlwaysSample: true}
	monitor.New(s, options).Run(ctx, func(status source.Status) {
		if failure = status.Err; failure != nil {
			stop()
			return
		}
		first := answer == nil
		answer = o.answerFrom(memory)
		state, _ := report.Check(answer)
		calm := answer.Condition <= timeline.Stalled
		goOn := calm && state != report.Critical && answer.Snapshot.Server.AtWork && time.Since(start)+status.Next/2 < longest
		switch {
		case answer.Unwatched() && time.Since(start) < maxQueueWatch:
			goOn = status.Next <= maxPauseToWatch
		case first:
			goOn = goOn || state != report.Critical && status.Next <= maxPauseToSample
		}
		if !goOn {
			stop()
		}
	})
	if answer == nil {
		return nil, cmp.Or(failure, context.Cause(ctx))
	}
	return answer, nil
}

// maxQueueWatch is long enough for a holder to count as stuck.
const maxQueueWatch = 3 * time.Second

// Unless it is at work and seems well, a slow server gets a second reading only if the pause before it is no longer than these.
const (
	maxPauseToSample = 2 * time.Second
	maxPauseToWatch  = 6 * time.Second
)

// answerFrom adds up the whole look, and shows its last reading.
func (o *options) answerFrom(memory *recording.Memory) *present.Answer {
	const whole = 24 * time.Hour
	marks := memory.Marks()
	now, _ := study.NewWatch(memory, o.limits).At(marks, study.Span{Contention: whole, Blame: whole}) // it has just been added
	// Of short waits, the reading before may be the only one with something to show. Its holders have let go since.
	before, err := memory.Reading(marks[len(marks)-1].Seq - 1)
	if err == nil && len(now.Snapshot.Waits) == 0 && len(before.Waits) > 0 && !before.Stuck() && before.Server.Run.Same(now.Snapshot.Server.Run) {
		now.Snapshot = before
		for i := range before.Queues {
			before.Queues[i] = model.Queue{Handovers: 1}
		}
	}
	return present.NewAnswer(now.Snapshot, o.limits, now.Recent, now.Blame)
}
