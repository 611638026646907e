package timeline

import (
	"testing"
	"time"

	"locktop/model"
)

// The job begins at 10, 20 and 30 s. Staggered readings see the second turn at once, and the others as late as they can.
func TestAJobIsRegularThoughItsTurnsAreSeenLate(t *testing.T) {
	var marks []model.Mark
	for _, reading := range []struct{ milliseconds, waiters int }{
		{9_990, 0}, {11_730, 20}, {13_000, 0}, {19_000, 0}, {20_000, 20}, {23_000, 0},
		{29_990, 0}, {31_730, 20}, {33_000, 0}, {34_000, 0}, {35_500, 0}, {37_000, 0}, {38_000, 0},
	} {
		marks = append(marks, model.Mark{At: time.UnixMilli(int64(reading.milliseconds)), Waiters: reading.waiters})
	}
	if from := Lately(marks)[0].At; from.Unix() != 19 {
		t.Errorf("it looks back to %d s, which leaves out a whole period", from.Unix())
	}
}
