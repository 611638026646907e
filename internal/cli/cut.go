package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/model"
)

func (o *options) cutCommand() *cobra.Command {
	var asked part
	cmd := &cobra.Command{
		Use: "cut RECORDING NEW-FILE", Short: "Copy one incident into a small recording, to hand over", Args: arguments(2, 2),
		Long:    "cut copies an incident, or the time from --since to --until. With --redact, every value becomes an\nalias such as ?1, which is the same wherever the value was.",
		Example: "  locktop cut /var/lib/locktop 0312.jsonl.gz --incident 3 --redact",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], asked)
			if err == nil && cmd.Flags().Changed("incident") {
				err = r.narrowToIncident()
			}
			if err != nil {
				return err
			}
			return r.cut(args[1])
		},
	}
	asked.defineIncident(cmd, "copy")
	asked.define(cmd)
	return cmd
}

// narrowToIncident makes the window that of the chosen incident, with enough around it to see how it began and ended.
func (r *opened) narrowToIncident() error {
	_, incident, err := r.chosen()
	if err != nil {
		return err
	}
	const around = 12 * time.Second
	r.narrowTo(incident)
	r.window = recording.Window{From: incident.From, Until: incident.Until}
	for _, kill := range incident.Kills {
		if kill.At.After(r.window.Until) {
			r.window.Until = kill.At
		}
	}
	r.window = r.window.Widened(around)
	return nil
}

// journalOf adds the logbook's entries about the server to those that were recorded.
func (r *opened) journalOf(reader *recording.Reader, marks []model.Mark) model.Journal {
	journal := reader.Journal()
	if len(marks) > 0 {
		shared := r.logbook.About(marks[0].Run)
		journal.Kills, journal.Notes = slices.Concat(journal.Kills, shared.Kills), slices.Concat(journal.Notes, shared.Notes)
	}
	return journal
}

func (r *opened) cut(path string) error {
	segments, err := r.segments()
	if err != nil {
		return err
	}
	joined := recording.Join(segments...)
	defer joined.Close()
	reader, err := recording.Open(joined)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", r.path, err)
	}
	if damage := reader.Damage(); damage != nil {
		warn(r.cmd, damage.Error())
	}
	marks := slices.DeleteFunc(slices.Clone(r.window.Marks(reader.Marks())), func(mark model.Mark) bool { return !r.window.Has(mark.At) })
	journal := r.journalOf(reader, marks)
	gaps := slices.DeleteFunc(journal.Gaps, func(g model.Gap) bool { return !r.window.Overlaps(g.From, g.Until) })
	if len(marks) == 0 && len(gaps) == 0 {
		return r.errEmpty()
	}
	file, err := recording.Create(path, r.maxSize.bytes)
	if err != nil {
		return err
	}
	mask := r.mask()
	add := func(e recording.Entry) { err = cmp.Or(err, file.Add(redact.Apply(mask, e))) }
	for _, e := range recording.EntriesOf(journal, r.window) {
		add(e)
	}
	var splitter recording.Splitter
	copied := 0
	for i := 0; i < len(marks) && err == nil; i++ {
		reading, unread := reader.Reading(marks[i].Seq)
		if unread != nil {
			gaps = append(gaps, model.Gap{From: marks[max(i-1, 0)].At, Until: marks[min(i+1, len(marks)-1)].At, Reason: reason.Damaged})
			continue
		}
		for _, e := range splitter.Split(reading) {
			add(e)
		}
		copied++
	}
	slices.SortStableFunc(gaps, func(a, b model.Gap) int { return a.From.Compare(b.From) })
	for _, gap := range gaps {
		add(recording.Entry{Gap: &gap})
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	wrote := words.Count(copied, "reading")
	if len(gaps) > 0 {
		wrote += " and " + words.Count(len(gaps), "gap")
	}
	warn(r.cmd, "wrote "+wrote+" to "+path)
	return nil
}
