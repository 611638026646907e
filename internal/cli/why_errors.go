package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/diagnose"
	"locktop/internal/paste"
	"locktop/internal/present"
	"locktop/internal/reason"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

// traceErrors looks for each of an application's errors in a recording.
func (o *options) traceErrors(cmd *cobra.Command, path string, asked part, logged []paste.Error, why *report.Why) error {
	if len(logged) == 0 {
		return usage("--recording is for an application's error, and the input has none, such as 1205 or 1213; locktop replay opens a recording")
	}
	r, err := o.openRecording(cmd, path, asked)
	if err != nil {
		return err
	}
	history, err := r.history()
	if err != nil {
		return err
	}
	at, err := parseTime(asked.at, r.end)
	if err != nil {
		return err
	}
	if !at.IsZero() { // one time is of one error
		logged, why.EarlierErrors = logged[len(logged)-1:], why.EarlierErrors+len(logged)-1
		logged[0].Stamp = paste.Stamp{Time: at, Zoned: true}
	}
	local, err := r.trace(logged, time.Local)
	if err != nil {
		return err
	}
	inUTC, err := r.trace(logged, time.UTC)
	if err != nil {
		return err
	}
	why.Errors = nil
	for i, e := range logged {
		why.Errors = append(why.Errors, settleTime(e.Stamp, local[i], inUTC[i], history))
	}
	for _, t := range why.Errors {
		if t.Reading == nil {
			continue
		}
		why.Replay = fmt.Sprintf("locktop replay %s --at %s", shellWord(path, "RECORDING"), t.Reading.TakenAt.Add(time.Second-1).UTC().Format(time.RFC3339))
		if t.Server != "" {
			why.Replay += " --server " + shellWord(t.Server, "NAME")
		}
		if !why.ShowsAMoment {
			why.Answer, why.Next = present.NewAnswer(t.Reading, o.limits, timeline.Contention{}, timeline.Blame{}), nil
		}
	}
	return nil
}

var plainWord = regexp.MustCompile(`^[\w./][\w./:-]*$`)

// shellWord has a stand-in for text that a shell would read in another way.
func shellWord(text, standIn string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return standIn
}

// trace reads the times that name no zone in that one. In a fleet, the server with the surest answer counts.
func (r *opened) trace(logged []paste.Error, zone *time.Location) ([]diagnose.Traced, error) {
	traced := make([]diagnose.Traced, len(logged))
	var moments []time.Time
	for i, e := range logged {
		if traced[i].Failure = failureOf(e, zone, r.end()); !traced[i].At.IsZero() {
			moments = append(moments, traced[i].At)
		}
	}
	if moments == nil {
		return traced, nil
	}
	for _, track := range r.tracks {
		around, err := study.Around(r.cmd.Context(), track.Segments, slices.Compact(slices.SortedFunc(slices.Values(moments), time.Time.Compare)), r.limits)
		if err != nil {
			return nil, err
		}
		for i, known := range traced {
			readings := redact.Apply(r.level(), around[known.At])
			if len(readings) == 0 {
				continue
			}
			here := diagnose.Trace(known.Failure, readings, r.limits)
			if here.Holder != nil {
				here.Server = track.Server
			}
			switch {
			case sureness(here) > sureness(known):
				traced[i] = here
			case sureness(here) == sureness(known) && here.Holder != nil:
				traced[i].Doubt(reason.FitsAnotherServer.With(model.Args{Name: track.Server}))
			}
		}
	}
	return traced, nil
}

func sureness(t diagnose.Traced) int {
	switch {
	case t.Certainty == model.Certainty{}: // nothing was read then
		return 0
	case t.Holder == nil:
		return 1
	case !t.Certainty.IsSure():
		return 2
	}
	return 3
}

// settleTime chooses between the two readings of a line's time, and says what is in doubt.
func settleTime(stamp paste.Stamp, local, inUTC diagnose.Traced, history study.History) diagnose.Traced {
	t, twoZones := local, !local.At.Equal(inUTC.At)
	zone := local.At.Local().Format("MST")
	switch {
	case stamp.Time.IsZero():
		t.Certainty.Reason = reason.LineHasNoTime
		return t
	case stamp.Zoned, stamp.Zone == zone:
	case stamp.Zone != "":
		what := otherZone(t.At, history)
		t.Clock = reason.ZoneNotKnown.With(model.Args{Name: stamp.Zone, Other: zone, Parts: []model.Reason{what}})
		t.Doubt(reason.ZoneInDoubt)
	case twoZones && sureness(inUTC) > max(sureness(local), 1):
		t, t.Clock = inUTC, reason.FitsBetterInUTC.With(model.Args{Name: zone})
		t.Doubt(reason.ZoneInDoubt)
	case twoZones && inUTC.Holder != nil && sureness(inUTC) == sureness(local):
		t.Clock = reason.FitsInUTCToo.With(model.Args{Name: zone})
		t.Doubt(reason.ZoneInDoubt)
	case t.Holder == nil:
		t.Clock = reason.Continued.Of(reason.ReadInZone.With(model.Args{Name: zone}), otherZone(t.At, history))
	default:
		t.Clock = reason.ReadInZone.With(model.Args{Name: zone})
	}
	if stamp.Borrowed && t.Holder != nil {
		t.Doubt(reason.TimeBorrowed)
	}
	if gap := gapAt(t, history); !gap.IsZero() && t.Holder == nil {
		t.Certainty.Reason = gap
	} else if !gap.IsZero() {
		t.Doubt(gap)
	}
	return t
}

func gapAt(t diagnose.Traced, history study.History) model.Reason {
	show := func(at time.Time) string { return at.Local().Format(time.DateTime + " MST") }
	if t.At.Before(history.First.Add(-diagnose.Skew)) || t.At.After(history.Last.Add(diagnose.Skew)) {
		return reason.OutsideRecording.With(model.Args{Name: show(history.First), Other: show(history.Last)})
	}
	for _, gap := range history.Gaps {
		if t.At.After(gap.From) && t.At.Before(gap.Until) && (t.Holder == nil || gap.Track == t.Server) {
			return reason.InGap.With(model.Args{
				Name: show(gap.From), Other: show(gap.Until), Said: strings.TrimRight(" "+gap.Track, " "), Parts: []model.Reason{gap.Reason},
			})
		}
	}
	if sureness(t) == 0 {
		return reason.NoReadingNear
	}
	return model.Reason{}
}

// otherZone names the nearest incident that a log in another zone could mean.
func otherZone(at time.Time, history study.History) model.Reason {
	const widest = 24
	for halves := 1; halves <= 2*widest; halves++ {
		for _, shift := range []time.Duration{time.Duration(halves) * 30 * time.Minute, time.Duration(-halves) * 30 * time.Minute} {
			then := at.Add(shift)
			if i := history.Nearest(then); i != nil && !then.Before(i.From) && !then.After(i.Until.Add(diagnose.Skew)) {
				return reason.InAnotherZone.With(model.Args{Connection: i.ID, Name: then.UTC().Format(time.RFC3339)})
			}
		}
	}
	return reason.GiveTheTime
}
