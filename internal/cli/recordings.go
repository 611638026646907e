package cli

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/words"
)

// opened is a recording, a file or a folder, and the part of it that was asked for.
type opened struct {
	*options
	cmd      *cobra.Command
	path     string
	segments []recording.Segment
	window   recording.Window
	// list indexes the whole of it, once.
	list func() (study.List, error)
}

func (o *options) openRecording(cmd *cobra.Command, path string, times typedTimes) (*opened, error) {
	if err := o.settle(cmd, nil); err != nil {
		return nil, err
	}
	r := &opened{options: o, cmd: cmd, path: path}
	var err error
	if r.segments, err = recording.Segments(path); err != nil {
		return nil, err
	} else if len(r.segments) == 0 {
		return nil, fmt.Errorf("%s holds no recording; locktop record --dir makes one", path)
	}
	r.list = sync.OnceValues(func() (study.List, error) { return study.ListOf(cmd.Context(), r.segments, o.limits) })
	r.window, err = times.window(r.end)
	return r, err
}

// end is the last moment that the recording accounts for.
func (r *opened) end() time.Time {
	list, _ := study.Index(r.cmd.Context(), r.segments[len(r.segments)-1], r.limits) // whoever reads it next reports a failure
	return cmp.Or(list.Last, time.Now())
}

func (r *opened) study() (*study.Study, error) {
	s := study.New(study.Options{Limits: r.limits, Window: r.window, Mask: r.mask()})
	damage, err := s.Each(r.cmd.Context(), r.window.Segments(r.segments))
	if damage != nil {
		warn(r.cmd, damage.Error())
	}
	if s.Finish(); err == nil && s.Readings == 0 && len(s.Gaps) == 0 {
		err = r.errEmpty()
	}
	return s, err
}

func (r *opened) errEmpty() error {
	if r.window == (recording.Window{}) {
		return errors.New("the recording holds no reading")
	}
	return fmt.Errorf("the recording holds no reading in that time; locktop incidents %s shows what it covers", r.path)
}

func (o *options) studyRecording(cmd *cobra.Command, path string, times typedTimes) (*study.Study, error) {
	r, err := o.openRecording(cmd, path, times)
	if err != nil {
		return nil, err
	}
	return r.study()
}

// around is how much of the time before and after an incident belongs with it.
const around = 10 * time.Second

// narrowTo makes the window that of one incident.
func (r *opened) narrowTo(number int) (study.Incident, error) {
	list, err := r.list()
	if err != nil {
		return study.Incident{}, err
	}
	if number < 1 || number > len(list.Incidents) {
		return study.Incident{}, fmt.Errorf("there is no incident %d: the recording has %s, which locktop incidents lists", number, words.Count(len(list.Incidents), "incident"))
	}
	incident := list.Incidents[number-1]
	r.window = recording.Window{From: incident.From, Until: incident.Until}.Widened(around)
	return incident, nil
}

func (o *options) incidentsCommand() *cobra.Command {
	var asJSON bool
	var times typedTimes
	cmd := &cobra.Command{
		Use: "incidents RECORDING", Short: "List what happened in a recording, a line each", Args: arguments(1, 1),
		Long:    "incidents lists pile-ups, spells of chronic contention and bursts of deadlocks, and the gaps in which\nlocktop could not look. A RECORDING is a file or a recorder's folder.",
		Example: "  locktop incidents /var/lib/locktop --since 12h",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], times)
			if err != nil {
				return err
			}
			list, err := r.list()
			if err != nil {
				return err
			}
			if list.Damage != "" {
				warn(cmd, list.Damage)
			}
			if !r.window.From.IsZero() && r.window.Until.IsZero() && !r.segments[0].Start.IsZero() {
				r.window.Until = time.Now() // so that a recorder that has stopped shows
			}
			list = list.Within(r.window)
			for i := range list.Incidents {
				if o.redact {
					list.Incidents[i].Summary = list.Incidents[i].Masked
				}
			}
			return write(cmd, asJSON, func() []byte { return report.IncidentsJSON(list) }, func() string { return report.Incidents(list) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	times.define(cmd)
	return cmd
}
