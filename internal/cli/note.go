package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

const longestNote = 1000

func (o *options) noteCommand() *cobra.Command {
	var asked part
	cmd := &cobra.Command{
		Use: "note DIR TEXT", Short: "Add a line to the incident that is open in a recorder's folder", Args: arguments(2, longestNote),
		Long:    "note adds a line that each screen of the server shows, and the incident's ticket keeps. It goes to the\nincident that is open, or that ended in the last ten minutes, or else to --incident.",
		Example: "  locktop note /var/lib/locktop 'rolling back the deploy'\n  locktop note /var/lib/locktop --incident 20260105T031204Z 'fixed in release 41'",
		RunE: func(cmd *cobra.Command, args []string) error {
			text := strings.TrimSpace(strings.Join(args[1:], " "))
			if text == "" || utf8.RuneCountInString(text) > longestNote {
				return usage("a note has from 1 to 1,000 characters")
			}
			r, err := o.openRecording(cmd, args[0], asked)
			if err != nil {
				return err
			}
			if !r.isFolder() {
				return usage("a note goes into a recorder's folder, and %s is a file", args[0])
			}
			incident, err := r.subject()
			if err != nil {
				return err
			}
			if err = r.addNote(model.Note{Text: model.Value(text), Run: incident.Server.Run, Incident: incident.ID, About: incident.From}); err == nil {
				warn(cmd, "added to incident "+incident.ID+" of "+incident.Name())
			}
			return err
		},
	}
	asked.defineIncident(cmd, "add it to")
	asked.defineServer(cmd)
	return cmd
}

func (r *opened) subject() (*study.Incident, error) {
	if r.incident != "" {
		_, incident, err := r.chosen()
		return incident, err
	}
	history, err := r.history()
	if err != nil {
		return nil, err
	}
	current := history.Only(study.Filter{Server: r.part.server}).Current(time.Now())
	var ongoing []*study.Incident
	var names []string
	for _, i := range current {
		if names = append(names, i.Name()); i.Ending == timeline.Ongoing {
			ongoing = append(ongoing, i)
		}
	}
	switch {
	case len(ongoing) == 1:
		return ongoing[0], nil
	case len(current) == 1:
		return current[0], nil
	case len(current) > 1:
		return nil, usage("%s each have an incident; choose one with --server or --incident", words.Few(names))
	}
	return nil, fmt.Errorf("no incident is open; name one with --incident, as locktop incidents %s lists them", r.path)
}

func signed(note model.Note) model.Note {
	note.At, note.By = time.Now(), monitor.Person()
	return redact.Apply(redact.Passwords, note)
}

func (r *opened) addNote(note model.Note) error {
	entry := recording.Entry{Note: new(signed(note))}
	err := r.logbook.Add(note.Run, entry)
	if !errors.Is(err, recording.ErrNotShared) {
		return err
	}
	if err = r.logbook.Begin(note.Run); err != nil {
		return fmt.Errorf("cannot add to %s; its recorder shares it only with the members of its --group: %w", r.path, err)
	}
	return r.logbook.Add(note.Run, entry)
}
