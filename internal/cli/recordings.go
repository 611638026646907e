package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
	"locktop/internal/study"
	"locktop/internal/words"
)

// part is which of a recording a command is asked about.
type part struct {
	typedTimes
	server, incident string
}

func (p *part) define(cmd *cobra.Command) {
	p.typedTimes.define(cmd)
	p.defineServer(cmd)
}

func (p *part) defineServer(cmd *cobra.Command) {
	cmd.Flags().StringVar(&p.server, "server", "", "of a fleet's folder, only the server with this `name`")
}

func (p *part) defineIncident(cmd *cobra.Command, purpose string) {
	cmd.Flags().StringVar(&p.incident, "incident", "", purpose+" the incident with this `id` or number, as locktop incidents gives them")
}

// opened is a recording, a file or a folder, and the part of it that was asked for.
type opened struct {
	*options
	part
	cmd  *cobra.Command
	path string
	// tracks are those of the servers that were asked for.
	tracks  []recording.Track
	window  recording.Window
	logbook *recording.Logbook
	// history indexes the whole of it, once.
	history func() (study.History, error)
}

func (o *options) openRecording(cmd *cobra.Command, path string, asked part) (*opened, error) {
	if err := o.settle(cmd, nil); err != nil {
		return nil, err
	}
	all, err := recording.Tracks(path)
	switch hidden := recording.Hidden(path); {
	case err != nil:
		return nil, err
	case len(all) == 0:
		return nil, cmp.Or(hidden, fmt.Errorf("%s holds no recording; locktop record --dir makes one", path))
	case hidden != nil:
		warn(cmd, hidden.Error())
	}
	r := &opened{options: o, part: asked, cmd: cmd, path: path, logbook: recording.LogbookOf(path)}
	r.tracks = slices.DeleteFunc(slices.Clone(all), func(t recording.Track) bool {
		return t.Server != "" && !study.Filter{Server: asked.server}.NamesServer(t.Server)
	})
	if len(r.tracks) == 0 {
		return nil, fmt.Errorf("%s has no server %s; it has %s", path, asked.server, namesOf(all))
	}
	r.history = sync.OnceValues(func() (study.History, error) { return study.HistoryOf(cmd.Context(), all, r.studyOptions()) })
	r.window, err = asked.window(r.end)
	return r, err
}

func namesOf(tracks []recording.Track) string {
	var names []string
	for _, track := range tracks {
		names = append(names, cmp.Or(track.Server, "one that was recorded by itself"))
	}
	return words.Few(names)
}

func (r *opened) studyOptions() study.Options {
	return study.Options{Limits: r.limits, Window: r.window, Mask: r.mask(), Logbook: r.logbook.All()}
}

func (r *opened) isFolder() bool { return !r.tracks[0].Segments[0].Start.IsZero() }

// end is the last moment that the recording accounts for.
func (r *opened) end() time.Time {
	history, _ := r.history() // whoever reads it next reports a failure
	return cmp.Or(history.Last, time.Now())
}

// segments are the files that may have something of the window, for a command that reads one server.
func (r *opened) segments() ([]recording.Segment, error) {
	if len(r.tracks) > 1 {
		return nil, usage("%s has %s; choose one with --server", r.path, namesOf(r.tracks))
	}
	all := r.tracks[0].Segments
	if r.window == (recording.Window{}) {
		return all, nil
	}
	return study.SegmentsIn(r.cmd.Context(), all, r.window, r.limits)
}

func (r *opened) study() (*study.Study, error) {
	segments, err := r.segments()
	if err != nil {
		return nil, err
	}
	s := study.New(r.studyOptions())
	damage, err := s.Each(r.cmd.Context(), segments)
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

func (o *options) studyRecording(cmd *cobra.Command, path string, asked part) (*study.Study, error) {
	r, err := o.openRecording(cmd, path, asked)
	if err != nil {
		return nil, err
	}
	return r.study()
}

// chosen is the incident that --incident names.
func (r *opened) chosen() (study.History, *study.Incident, error) {
	history, err := r.history()
	if err != nil {
		return history, nil, err
	}
	named := slices.DeleteFunc(history.Only(study.Filter{Server: r.part.server}).Incidents, func(i study.Incident) bool {
		return i.ID != r.incident && strconv.Itoa(i.Number) != r.incident
	})
	// A screen beside the recorder has its own readings, so its ticket's id can be a moment off.
	if seen, err := time.Parse("20060102T150405Z", r.incident); err == nil && len(named) == 0 {
		const aMoment = 5 * time.Second
		named = slices.DeleteFunc(history.Only(study.Filter{Server: r.part.server}).Incidents, func(i study.Incident) bool {
			return i.From.Sub(seen) > aMoment || seen.After(i.Until)
		})
	}
	switch len(named) {
	case 0:
		return history, nil, fmt.Errorf("there is no incident %s: the recording has %s, which locktop incidents lists", r.incident, words.Count(len(history.Incidents), "incident"))
	case 1:
		return history, &named[0], nil
	}
	return history, nil, usage("%s and %s both had an incident %s; choose one with --server", named[0].Name(), named[1].Name(), r.incident)
}

// narrowTo keeps only one incident's server.
func (r *opened) narrowTo(i *study.Incident) {
	r.tracks = slices.DeleteFunc(r.tracks, func(t recording.Track) bool { return t.Server != i.Track })
}
