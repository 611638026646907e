package study

import (
	"context"
	"slices"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/recording"
	"locktop/model"
)

// reach is how far from a moment a reading can be and still speak for it.
const reach = 30 * time.Second

// Around has, for each moment, the readings within a log's skew of it, with the one before and the one after.
func Around(ctx context.Context, segments []recording.Segment, moments []time.Time, limits model.Limits) (map[time.Time][]*model.Snapshot, error) {
	hull := recording.Window{From: slices.MinFunc(moments, time.Time.Compare), Until: slices.MaxFunc(moments, time.Time.Compare)}
	segments, err := SegmentsIn(ctx, segments, hull.Widened(reach), limits)
	around := map[time.Time][]*model.Snapshot{}
	for _, segment := range segments {
		if err != nil {
			return nil, err
		}
		_, err = readSegment(segment, func(reader *recording.Reader) error { // the history reports damage
			marks := reader.Marks()
			for _, then := range moments {
				from, until := model.MarksUntil(marks, then.Add(-diagnose.Skew)), model.MarksUntil(marks, then.Add(diagnose.Skew))
				for _, mark := range marks[max(from-1, 0):min(until+1, len(marks))] {
					if mark.At.Sub(then).Abs() > reach || mark.Blind {
						continue
					}
					reading, err := reader.Reading(mark.Seq)
					if err != nil {
						return err
					}
					around[then] = append(around[then], reading)
				}
			}
			return ctx.Err()
		})
	}
	return around, err
}
